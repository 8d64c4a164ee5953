"""A slider for each variable in a product or a power, and the picture of what it moves."""

from html import escape

import ipywidgets as widgets

from nbreg.analysis.explain import sentence
from nbreg.analysis.marginal.contrasts import is_dummy
from nbreg.design.centring import centring_obstacles
from nbreg.design.coding import Regressor
from nbreg.errors import NbregError
from nbreg.fitting import Fit
from nbreg.language.expressions import Expr
from nbreg.notebook import curve, edits
from nbreg.notebook.controls import Control, Panel
from nbreg.notebook.live import label, reveal
from nbreg.tables.naming import centre_text, naming_of

MAX_SLIDERS = 12


def slidable(fit: Fit) -> list[Expr]:
    """Return the continuous variables in a product or a power, and any that is centred."""
    curved = {
        base
        for column in fit.design.slopes
        for base, power in column.powers
        if power + len(column.powers) + len(column.dummies) > 2
    }
    return [
        base
        for base in fit.spec.formula.bases
        if base in fit.design.centres or (base in curved and not is_dummy(fit, base))
    ][:MAX_SLIDERS]


class Slider(Control):
    """A slider is slow to make, so it is made ahead of need and given a variable by `assign`."""

    def __init__(self, panel: Panel, owner: "Centres") -> None:
        super().__init__(panel)
        self._owner, kit = owner, self.kit
        self._slider = self._new_slider()
        classes = "nbreg-number nbreg-unlabelled"
        self._exact = kit.make(widgets.Text, classes, continuous_update=False, **label(""))
        self.on_change(self._exact, lambda text: self._centre(edits.typed_centre(text)))
        self._points = [
            self.button("zero", lambda: self._centre(0.0), "Centre it at zero"),
            self.button("mean", lambda: self._centre("mean"), "Centre it at its mean"),
            self.button("median", lambda: self._centre("median"), "Centre it at its median"),
        ]
        self._obstacle = kit.make(widgets.HTML, "nbreg-small")
        row = kit.box("nbreg-row nbreg-centre", self._exact, *self._points)
        self._ruler = kit.box("nbreg-ruler", row, self._slider)
        self.widget = self.stack(self._ruler, self._obstacle)

    def _new_slider(self) -> widgets.FloatSlider:
        # `label` also lets the description be markup, for when `assign` writes it.
        slider = self.kit.make(
            widgets.FloatSlider, "nbreg-slider nbreg-main", readout=False, **label("")
        )
        self.on_change(slider, self._dragged)
        return slider

    def assign(self, base: Expr) -> None:
        """Give the slider its variable, which must happen before it comes into view."""
        self.base, name, slider = base, f"Centre {base.label}", self._slider
        self.scale = scale = self._scale()
        with slider.hold_sync(), self._exact.hold_sync():
            slider.min, slider.max = min(slider.min, scale.low), max(slider.max, scale.high)
            slider.min, slider.max, slider.step = scale
            slider.description = label(name, name)["description"]
            self._exact.description = label(f"Exact centre of {base.label}")["description"]
            self.show()

    def _renew(self) -> None:
        """Replace the slider, since one in view reports a drag when its ends or steps change."""
        old, self._slider = self._slider, self._new_slider()
        self.assign(self.base)
        self._ruler.children = (self._ruler.children[0], self._slider)
        old.close()

    def _scale(self) -> curve.SliderRange:
        summary = self.state.fit.sample.summary(self.base)
        return curve.SliderRange.over(summary.min, summary.max)

    def _centre(self, where: float | str, dragged: bool = False) -> None:
        self.state.centre(self.base, where, dragged)
        self._owner.follow(self.base)

    def _dragged(self, value: float) -> None:
        # The browser's arithmetic may echo the kernel's own value with another last digit.
        if (value := self.scale.snap(value)) != self.scale.snap(self._current):
            self._centre(value, dragged=True)

    @property
    def _current(self) -> float:
        return self.state.fit.design.centres.get(self.base, 0.0)

    def show(self) -> None:
        if self._scale() != self.scale:
            self._renew()  # which shows the new one
            return
        slider, scale = self._slider, self.scale
        if (place := scale.snap(self._current)) != scale.snap(slider.value):
            slider.value = place
        self.fill(self._exact, centre_text(self._current).replace("−", "-").replace(",", ""))
        obstacle = self._owner.obstacles.get(self.base, "")
        self._obstacle.value = escape(obstacle)
        for widget in (slider, self._exact, *self._points):
            widget.disabled = bool(obstacle)


class Centres(Control):
    """This shows the sliders, then the coefficient that the last one moved, drawn and in words."""

    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        self._sliders: dict[Expr, Slider] = {}
        self._spare: Slider | None = None
        self._rows = self.kit.box("nbreg-stack")
        self._choice = self.kit.make(widgets.Dropdown, "nbreg-choice", **label("Draw"))
        self.on_change(self._choice, self._choose)
        self._picture = self.kit.make(widgets.HTML, "nbreg-picture")
        self._words = self.kit.make(widgets.HTML, "nbreg-sentence")
        self._pairs: dict[str, tuple[Regressor, Expr]] = {}
        self._chosen = ""
        self.obstacles: dict[Expr, str] = {}
        self.sentence = ""
        self.widget = self.stack(self._rows, self._picture, self._choice, self._words)

    def follow(self, base: Expr) -> None:
        """Draw something that moves with this variable's slider."""
        moving = [name for name, (_, over) in self._pairs.items() if over == base]
        if moving and self._chosen not in moving:
            self._chosen = moving[0]

    def prepare(self) -> None:
        """Make the next slider, and learn the medians ahead of a click if the rows are at hand."""
        self._spare = self._spare or Slider(self.panel, self)
        for base in slidable(self.state.fit) if self.state.source.in_memory else ():
            self.state.fit.sample.median(base)

    def _choose(self, name: str) -> None:
        self._chosen = name

    def show(self) -> None:
        fit = self.state.fit
        bases = slidable(fit)
        if bases:
            self.obstacles = centring_obstacles(fit.spec, fit.sample, fit.design.categories)
        for base in bases:
            if base not in self._sliders:
                slider = self._spare or Slider(self.panel, self)
                slider.assign(base)
                self._sliders[base], self._spare = slider, None
            self._sliders[base].show()
        self._rows.children = [self._sliders[base].widget for base in bases]
        naming = naming_of(fit)

        def title(column: Regressor) -> str:
            return naming.coefficient(column, fit.design, {}).text

        self._pairs = {
            f"{title(column)} over {naming.of(base)}": (column, base)
            for base in bases
            if base not in self.obstacles
            for column in curve.moderated(fit, base)
        }
        if self._chosen not in self._pairs:
            self._chosen = next(iter(self._pairs), "")
        with self._choice.hold_sync():
            if tuple(self._pairs) != self._choice.options:
                self._choice.options = tuple(self._pairs)
            self._choice.value = self._chosen or None
        reveal(self._choice, len(self._pairs) > 1)
        self.sentence = picture = ""
        if self._chosen:
            column, base = self._pairs[self._chosen]
            scale = self._sliders[base].scale
            try:
                self.sentence = sentence(fit, column.name)
                picture = curve.svg(fit, column, base, scale, title(column), naming.of(base))
            except NbregError as error:
                picture = f'<div class="nbreg-small">{escape(error.message)}</div>'
        self._picture.value, self._words.value = picture, escape(self.sentence)
