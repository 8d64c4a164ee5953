"""The sliders of a simulation."""

import math
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

import ipywidgets as widgets

from nbreg.display import render
from nbreg.display.table import Code, Folded, Report
from nbreg.language.expressions import Binary, Call, Name
from nbreg.notebook.curve import round_step
from nbreg.notebook.live import Live, WidgetFactory, attempt, banner, label
from nbreg.simulation import Simulation
from nbreg.simulation.pictures import Limits
from nbreg.simulation.world import World

_SIZES = (5, 10, 20, 30, 50, 100, 200, 500, 1_000, 2_000, 5_000, 10_000)


class SimulationExplorer(Live):
    """This shows a simulation under sliders for n and its constants. `result` is on screen.

    The seed stays, so what changes on screen is due to the slider and not to luck. The axes only
    ever widen until Reset, so a distribution is seen to narrow or to move.
    """

    def __init__(self, simulation: Simulation) -> None:
        self.result = self._original = simulation
        self._limits: Limits = {}
        self._shown = simulation.report_within(self._limits)
        self._placing_sliders = False

    @property
    def cell(self) -> str:
        """Return the `%%simulate` cell that gives what is on screen."""
        return self.result.cell

    def report(self) -> Report:
        cell = Folded("The cell for this simulation", [Code(self.cell)])
        return Report([*self._shown.parts, cell])

    def build(self, kit: WidgetFactory) -> widgets.Widget:
        world = self._original.world
        make_slider = partial(kit.make, classes="nbreg-slider nbreg-main", continuous_update=False)
        sizes = [(f"{n:,}", n) for n in sorted({*_SIZES, world.settings.n})]
        self._sliders = {"n": make_slider(widgets.SelectionSlider, options=sizes, **label("n"))}
        for name in world.knobs:
            traits = _scale(world, name) | label(name, name)
            decimals = max(_decimals(traits["step"]), _decimals(world.constants[name]))
            traits["readout_format"] = f".{decimals}f"
            self._sliders[name] = make_slider(widgets.FloatSlider, **traits)
        reset = kit.make(widgets.Button, description="Reset", tooltip="Back to the cell as written")
        reset.on_click(self._reset)
        self._status, self._message, self._view = (
            kit.make(widgets.HTML, f"nbreg-{name}") for name in ("small", "message", "table")
        )
        self._view.value = render.html(self._shown)
        self._place_sliders()
        for name, slider in self._sliders.items():
            slider.observe(partial(self._moved, name), "value")
        rows = [kit.box("nbreg-row nbreg-knob", slider) for slider in self._sliders.values()]
        knobs = kit.box("nbreg-row nbreg-knobs", *rows, reset, self._status)
        return kit.box("nbreg-stack", knobs, self._message, self._view)

    def _reset(self, _: object) -> None:
        self._limits = {}
        self._resimulate(lambda: self._original, "Reset failed.")

    def _moved(self, name: str, change: Any) -> None:
        # The browser's steps add up to the likes of 0.30000000000000004, or -2e-16 for zero.
        value = round(change.new, _decimals(getattr(change.owner, "step", 1)) + 9) + 0.0
        if not self._placing_sliders:
            self._resimulate(
                lambda: self.result.update(**{name: value}), f"{name} cannot be {value:g}."
            )

    def _resimulate(self, simulate: Callable[[], Simulation], refusal: str) -> None:
        failure = attempt(lambda: self._show(simulate()), self._status)
        self._message.value = banner(failure and f"{refusal} {failure}")
        self._place_sliders()
        self.changed()

    def _show(self, simulation: Simulation) -> None:
        report = simulation.report_within(self._limits)
        self._view.value, self._shown, self.result = render.html(report), report, simulation

    def _place_sliders(self) -> None:
        self._placing_sliders = True
        for name, slider in self._sliders.items():
            slider.value = self.result.world.constants[name]
        self._placing_sliders = False


def _decimals(value: float) -> int:
    """Return how many decimals show the value to four significant digits, or exactly."""
    return len(f"{Decimal(f'{value:.4g}'):f}".partition(".")[2])


def _scale(world: World, name: str) -> dict[str, Any]:
    """Return a slider's range and step: twice the value either way, within what its draw allows."""
    value = world.constants[name]
    reach = 2 * abs(value) or 2.0
    low, high = -reach, reach
    parts = ((defined, part) for defined, node in world.lines.items() for part in node.walk())
    for defined, part in parts:
        match part:
            case Binary("*", Name(factor), Call("lag", (lagged, *_))) if factor == name:
                if lagged == defined and abs(value) <= 1:  # Past these ends the series explodes.
                    low, high = -1, 1
            case Call("bernoulli", (Name(argument),)) if argument == name:
                low, high = 0, 1
            case Call("normal", (_, Name(argument))) if argument == name:
                low = 0
            case Call("chi2" | "t", (Name(argument),)) if argument == name:
                return {"min": min(value, 1), "max": max(reach, 30), "step": 1}
    step = round_step((high - low) / 50)
    return {"min": step * math.floor(low / step), "max": high, "step": step}
