"""The explorer's controls. Each calls an action of the Exploration, and shows its Spec."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import ipywidgets as widgets

from nbreg.fitting.other_errors import alternatives
from nbreg.language.expressions import quote_name
from nbreg.language.options import OPTIONS, VcovSpec
from nbreg.language.spec import Spec
from nbreg.language.terms import Term
from nbreg.notebook import edits
from nbreg.notebook.exploration import Exploration
from nbreg.notebook.live import WidgetFactory, banner, label, reveal
from nbreg.registry import FAMILIES

Action = Callable[[], object]


class Panel(ABC):
    """A panel holds what the controls of one explorer share."""

    def __init__(self, state: Exploration, kit: WidgetFactory) -> None:
        self.state, self.kit = state, kit
        self.columns = tuple(quote_name(name) for name in state.source.names)

    @abstractmethod
    def act(self, control: "Control", action: Action) -> None:
        """Do what the user asked. If that fails, say why beside the control."""


class Control(ABC):
    """A control is some widgets, with room for a message under them."""

    widget: widgets.Box

    def __init__(self, panel: Panel) -> None:
        self.panel, self.state, self.kit = panel, panel.state, panel.kit
        self.failed = False
        self._message = self.kit.make(widgets.HTML, "nbreg-message")

    @abstractmethod
    def show(self) -> None:
        """Set the widgets to what the state says."""

    def stack(self, *children: widgets.Widget) -> widgets.Box:
        return self.kit.box("nbreg-stack", *children, self._message)

    def say(self, trouble: str) -> None:
        self.failed, self._message.value = bool(trouble), banner(trouble)

    def on_change(self, widget: widgets.Widget, action: Callable[[Any], object]) -> None:
        widget.observe(lambda change: self.panel.act(self, lambda: action(change.new)), "value")

    def tick_box(
        self, text: str, action: Callable[[bool], object], hover: str = "", ticked: bool = False
    ) -> Any:
        box = self.kit.make(widgets.Checkbox, value=ticked, indent=False, **label(text, hover))
        self.on_change(box, action)
        return box

    def button(self, text: str, action: Action, hover: str = "") -> Any:
        button = self.kit.make(widgets.Button, description=text, tooltip=hover)
        button.on_click(lambda _: self.panel.act(self, action))
        return button

    def field(self, text: str, example: str, action: Callable[[str], object]) -> Any:
        """Return a line of text that offers the columns, and acts on Enter."""
        field = self.kit.make(
            widgets.Combobox,
            "nbreg-field",
            options=self.panel.columns,
            placeholder=example,
            continuous_update=False,
            **label(text),
        )
        self.on_change(field, lambda text: action(self._spelled(text.strip())))
        return field

    def _spelled(self, text: str) -> str:
        """Put backticks around a column's name, so that the user need not."""
        return quote_name(text) if text in self.state.source.names else text

    def fill(self, field: widgets.Text, text: str) -> None:
        """Set a field's text, unless what it holds was refused and is still to be mended."""
        if not self.failed:
            field.value = text


class StandardErrors(Control):
    """This has a tick box for robust errors, the kinds that the model allows, and the clusters."""

    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        self._robust = self.tick_box("Robust SEs", self._toggle)
        self._robust.add_class("nbreg-main")
        self._kind = self.kit.make(widgets.Dropdown, "nbreg-unlabelled", **label("Kind of errors"))
        self.on_change(self._kind, lambda kind: self.state.set("se", kind))
        self._cluster = self.field("Cluster by", "cluster by…", self._clustered)
        self._cluster.add_class("nbreg-unlabelled")
        self._seen: dict[VcovSpec, None] = {}
        self._listed_for: object = None
        self.widget = self.stack(self.kit.box("nbreg-row", self._robust, self._kind, self._cluster))

    def _toggle(self, on: bool) -> None:
        written = self.state.written.se
        robust = "robust" if written == VcovSpec() else str(written)
        self.state.set("se", robust if on else "classical")

    def _clustered(self, text: str) -> None:
        se = self.state.fit.spec.se
        keeps_method = se.clusters and se.method and "using" not in text.split()
        method = f" using {se.method}" if keeps_method else ""
        if text or se.clusters:
            self.state.set("se", f"cluster {text}{method}" if text else "robust")

    def show(self) -> None:
        fit = self.state.fit
        se = fit.estimator.se
        if (model := edits.identity(fit.spec)) != self._listed_for:  # A drag changes no kind.
            self._listed_for, self._seen[se] = model, None
            if (kinds := tuple(map(str, alternatives(fit, self._seen)))) != self._kind.options:
                self._kind.options = kinds
        self._robust.value, self._kind.value = se != VcovSpec(), str(se)
        self.fill(self._cluster, se.clusters_text)


class Terms(Control):
    """This has a field that adds terms to one of `edits.PARTS`, and a tick box for each."""

    def __init__(self, panel: Panel, part: str, text: str, example: str) -> None:
        super().__init__(panel)
        self._part = part
        self.entry = self.field(text, example, self._add)
        self.entry.add_class("nbreg-terms")
        self._boxes: dict[str, widgets.Checkbox] = {}
        self._ticks = self.kit.box("nbreg-ticks")
        self.widget = self.stack(self.entry, self._ticks)

    def _add(self, text: str) -> None:
        if text:
            self.state.add(text, self._part)

    def show(self) -> None:
        present = set(getattr(self.state.fit.spec.formula, self._part))
        boxes = [self._box(term, term in present) for term in self.state.step.offered[self._part]]
        self._ticks.children = boxes
        self.fill(self.entry, "")

    def _box(self, term: Term, ticked: bool) -> widgets.Checkbox:
        if (key := str(term)) not in self._boxes:
            labels = self.state.source.labels
            hover = "\n".join(
                f"{v.name}: {labels[v.name]}" for v in term.variables if v.name in labels
            )
            self._boxes[key] = self.tick_box(
                term.label, lambda on: self.state.tick(term, on, self._part), hover, ticked
            )
        self._boxes[key].value = ticked
        return self._boxes[key]


class Setting(Control):
    """This sets an option from the text of its line."""

    def __init__(self, panel: Panel, key: str, text: str, example: str) -> None:
        super().__init__(panel)
        self._key = key
        self._field = self.field(text, example, self._typed)
        self.widget = self.stack(self._field)

    def _typed(self, text: str) -> None:
        self.state.set(self._key, text)

    def show(self) -> None:
        value = getattr(self.state.fit.spec, self._key)
        self.fill(self._field, OPTIONS[self._key].write(value) if value else "")


class TimeIndex(Setting):
    """This sets `time` from one column, or `panel` from two."""

    def _typed(self, text: str) -> None:
        key = "panel" if "," in text else "time"
        self.state.edit(Spec.with_options, {"panel": None, "time": None, key: text or None})

    def show(self) -> None:
        self.fill(self._field, ", ".join(map(str, self.state.fit.spec.time_index)))


class Outcome(Control):
    """This chooses the family, and whether the outcome is in logs."""

    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        self._logs = self.tick_box("Outcome in logs", partial(self.state.edit, edits.logged))
        self._family = self.kit.make(widgets.Dropdown, options=tuple(FAMILIES), **label("Family"))
        self.on_change(self._family, lambda family: self.state.set("family", family))
        self.widget = self.stack(self.kit.box("nbreg-row", self._family, self._logs))

    def show(self) -> None:
        spec = self.state.fit.spec
        self._logs.value, self._family.value = edits.is_logged(spec), spec.family


class Knob(Control):
    """This is a slider over some steps, which is made when first wanted and acts when let go."""

    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        self._slider: Any = None
        self._slider_steps: Sequence[float] = ()
        self.row = self.kit.box("nbreg-row nbreg-knob")
        self.widget = self.stack(self.row)

    def slide(
        self, text: str, steps: Sequence[float], value: float, action: Callable[[float], object]
    ) -> None:
        """Put the slider at a value, which becomes a step if it is none."""
        if steps != self._slider_steps or value not in self._slider.options:
            self._slider_steps = steps
            self._slider = self.kit.make(
                widgets.SelectionSlider,
                "nbreg-slider nbreg-main",
                options=sorted({*steps, value}),
                value=value,
                continuous_update=False,
                **label(text),
            )
            self.on_change(self._slider, action)
            self.row.children = [self._slider]
        self._slider.value = value


class Quantile(Knob):
    """This slider is in view while the model is of a quantile."""

    _STEPS = tuple(percent / 100 for percent in range(1, 100))

    def show(self) -> None:
        quantiles = self.state.fit.spec.quantile
        reveal(self.widget, bool(quantiles))
        if quantiles:
            self.slide("Quantile", self._STEPS, quantiles[0], partial(self.state.set, "quantile"))


class Vary(Control):
    """This button keeps a specification curve under the table, over the regressors tried."""

    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        self._toggle = self.kit.make(
            widgets.ToggleButton,
            description="Vary the controls",
            tooltip="Draw the first coefficient under every subset of the regressors tried",
        )
        self.on_change(self._toggle, self.state.vary)
        self.widget = self.stack(self.kit.box("nbreg-row", self._toggle))

    def show(self) -> None:
        reveal(self.widget, self.state.curve_request is not None)
        self._toggle.value = self.state.step.varies


class Fold(Control):
    """This folds away the controls that most visits do without. They are made when first wanted."""

    _TEXT = "Outcome, weights, fixed effects, filter"

    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        self._toggle = self.kit.make(widgets.ToggleButton, "nbreg-fold", description=self._TEXT)
        self.on_change(self._toggle, lambda _: None)
        self._inside = self.kit.box("nbreg-stack")
        self._controls: list[Control] = []
        self.widget = self.stack(self._toggle, self._inside)

    def show(self) -> None:
        reveal(self._inside, self._toggle.value)
        if self._toggle.value and not self._controls:
            self._controls = self._made()
            self._inside.children = [control.widget for control in self._controls]
        for control in self._controls:
            control.show()

    def _made(self) -> list[Control]:
        panel, instrumented = self.panel, self.state.written.formula.endogenous
        return [
            Outcome(panel),
            Terms(panel, "effects", "Fixed effects", "a column, or state:year"),
            *([Terms(panel, "instruments", "Instruments", "a column")] if instrumented else []),
            Setting(panel, "weights", "Weights", "a column, 1/inc or fgls"),
            Setting(panel, "where", "Filter", "a condition, such as age < 65"),
            Setting(panel, "quantile", "Quantile", "0.5 for the median"),
            Setting(panel, "selection", "Selection", "who is seen: inlf ~ educ + kids"),
            TimeIndex(panel, "time", "Time index", "for lags: year, or firm, year"),
        ]


# A click must reach the clipboard without a trip to the kernel, so this button is plain HTML.
_COPY = """<button class="jupyter-button" title="Copy the cell that gives this table" onclick="
const cell = this.closest('.nbreg-live').querySelector('.nbreg-cell pre');
getSelection().selectAllChildren(cell);
navigator.clipboard.writeText(cell.textContent).then(() => {
  this.textContent = 'Copied'; setTimeout(() => { this.textContent = 'Copy cell' }, 1500) })
">Copy cell</button>"""


class Toolbar(Control):
    """This has Pin, Undo, Reset and Copy, the tally, and a button to remove each pin."""

    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        self._pin = self.button("Pin", self.state.pin, "Keep this model as a column")
        self._undo = self.button("Undo", self.state.undo, "Step back")
        self._reset = self.button("Reset", self.state.reset, "Back to the model as written")
        copy = self.kit.make(widgets.HTML, "nbreg-copy", value=_COPY)
        self.status = self.kit.make(widgets.HTML, "nbreg-small")
        buttons = self._pin, self._undo, self._reset, copy
        self._resumed = self.kit.make(widgets.HTML, "nbreg-resumed")
        self._pins = self.kit.box("nbreg-row nbreg-pins")
        self._removers: dict[str, widgets.Button] = {}
        row = self.kit.box("nbreg-row nbreg-toolbar", *buttons, self.status)
        self.widget = self.stack(row, self._resumed, self._pins)

    def _remover(self, name: str) -> widgets.Button:
        if name not in self._removers:
            remove = partial(self.state.unpin, name)
            self._removers[name] = self.button(f"{name} ×", remove, f"Remove {name}")
        return self._removers[name]

    def show(self) -> None:
        state = self.state
        self._pin.disabled = not state.can_pin
        self._undo.disabled, self._reset.disabled = not state.can_undo, not state.can_reset
        self._pins.children = [self._remover(pin.name) for pin in state.step.pins]
        resumed = "Undo brings back the changes and pins from before this cell ran again."
        self._resumed.value = banner(resumed if state.just_resumed else "", "status")
        why = "The more are tried, the likelier it is that one has a small p-value by chance."
        self.status.value = f'<span title="{why}">{state.tally}</span>'
