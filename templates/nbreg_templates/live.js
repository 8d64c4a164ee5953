// This runs in the browser when the stylesheet of a live output loads, and `this` is that element.
const root = this.closest('.nbreg-live');
const intercept = (type, listener) => root.addEventListener(type, listener, true);

// Jupyter would take a key on a tick box as its own, so that d d deletes the cell. A text field
// would keep every key from Jupyter, even those that save and run. Ctrl+Z must stay with it.
const isShortcut = key => key.ctrlKey || key.metaKey || key.altKey || (key.shiftKey && key.key == 'Enter');
intercept('keydown', key => {
  if (isShortcut(key) && ['s', 'S', 'Enter'].includes(key.key)) key.stopPropagation = () => {};
  if (key.key == 'Escape') root.closest('.jp-Cell')?.focus({preventScroll: true});
});
root.addEventListener('keydown', key => {
  if (!isShortcut(key) && key.key != 'Escape') key.stopPropagation();
});

// The kernel's answer to one entry may arrive while the next is being typed. It must not replace
// that text, so the field ignores writes until the text is entered.
const {get, set} = Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, 'value');
function write(text) {
  if (!text) this.unanswered = '';
  if (!this.isDraft) set.call(this, text);
}
intercept('input', ({target: field}) => {
  if (field.type != 'text') return;
  field.isDraft = true;
  Object.defineProperty(field, 'value', {get, set: write, configurable: true});
});
intercept('focusout', ({target: field}) => { field.isDraft = false });
intercept('change', ({target: field}) => {
  field.isDraft = false;
  // A busy kernel is sent only a field's latest text, so that repeats the terms still waiting.
  const control = field.closest('.nbreg-terms')?.parentElement;
  if (control) {
    const waiting = control.querySelector('[role=alert]') ? '' : field.unanswered;
    if (waiting && field.value) field.value = `${waiting} + ${field.value}`;
    field.unanswered = field.value;
  }
  if (field.matches(':is(.nbreg-terms, .nbreg-number) input:focus')) field.select();
});

// After a click removes a button, the second half of a double click would hit its neighbour.
intercept('click', click => {
  if (click.detail > 1 && click.target.closest('.nbreg-pins')) click.stopPropagation();
});
