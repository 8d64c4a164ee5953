// This runs in the browser when the stylesheet of a live output loads, and `this` is that element.
const root = this.closest('.nbreg-live');
const intercept = (type, listener) => root.addEventListener(type, listener, true);

// Jupyter would take a key on a tick box as its own, so that d d deletes the cell. A text field
// would keep every key from Jupyter, even Ctrl+S. So shortcuts pass, and plain keys do not.
const isShortcut = key => key.ctrlKey || key.metaKey || key.altKey || (key.shiftKey && key.key == 'Enter');
intercept('keydown', key => {
  if (isShortcut(key)) key.stopPropagation = () => {};
  if (key.key == 'Escape') root.closest('.jp-Cell')?.focus({preventScroll: true});
});
root.addEventListener('keydown', key => {
  if (!isShortcut(key) && key.key != 'Escape') key.stopPropagation();
});

// The kernel's answer to one entry may arrive while the next is being typed. It must not replace
// that text, so the field ignores writes until the text is entered.
const {get} = Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, 'value');
intercept('input', ({target}) => {
  if (target.type == 'text') Object.defineProperty(target, 'value', {get, set() {}, configurable: true});
});
intercept('focusout', ({target}) => delete target.value);
intercept('change', ({target}) => {
  delete target.value;
  if (target.matches('.nbreg-typed-over input:focus')) target.select();
});

// After a click removes a button, the second half of a double click would hit its neighbour.
intercept('click', click => {
  if (click.detail > 1 && click.target.closest('.nbreg-pins')) click.stopPropagation();
});
