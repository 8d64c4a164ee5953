"""The explorer's slider for the bandwidth of a discontinuity, with the estimate drawn over it."""

from collections.abc import Hashable
from dataclasses import replace

import ipywidgets as widgets
import numpy as np

from nbreg.engine.blocked import Array
from nbreg.engine.local import Bandwidths
from nbreg.errors import NbregError
from nbreg.estimators.discontinuity import AtCutoff
from nbreg.fitting import Fit
from nbreg.inference.estimates import Estimates
from nbreg.notebook import curve, edits
from nbreg.notebook.controls import Knob, Panel
from nbreg.notebook.live import reveal
from nbreg.sources.progress import working
from nbreg.tables.naming import naming_of, row_labels
from nbreg.variance.bias_corrected import BiasCorrected


class Bandwidth(Knob):
    """This is in view while the model has a jump. The bias's bandwidth keeps its proportion."""

    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        self._optimal = self.button(
            "optimal", lambda: self.state.set("bandwidth", ""), "Minimise the mean squared error"
        )
        self._picture = self.kit.make(widgets.HTML, "nbreg-picture")
        self._readout = self.kit.make(widgets.HTML)
        self._heading = self.kit.box("nbreg-row nbreg-centre", self._readout, self._optimal)
        self.row = self.kit.box("nbreg-ruler")  # In this the slider spans the picture's axis.
        self.widget = self.stack(self.row, self._picture)
        self._steps: list[float] = []
        self._ratio = 1.0
        self._curve: tuple[Hashable, Array] | None = None

    def show(self) -> None:
        fit = self.state.fit
        reveal(self.widget, isinstance(fit.solution, AtCutoff))
        if not isinstance(fit.solution, AtCutoff):
            return
        main, bias = fit.solution.local.window.bandwidths
        if not (self._steps and self._steps[0] <= main <= self._steps[-1]):
            step = curve.round_step(main / 20)
            first = np.ceil(main / 4 / step)
            self._steps = [_rounded(step * (first + j)) for j in range(curve.POINTS)]
            self._ratio = bias / main
        self.slide("Bandwidth", self._steps, _rounded(main), self._moved)
        self.row.children = [self._heading, self._slider]
        self._slider.readout, self._readout.value = False, f"{_rounded(main):g}&ensp;"
        self._optimal.disabled = not fit.spec.bandwidth

    def _bandwidths(self, main: float) -> Bandwidths:
        return Bandwidths(main, _rounded(main * self._ratio))

    def _moved(self, main: float) -> None:
        self.state.set("bandwidth", ", ".join(map(str, dict.fromkeys(self._bandwidths(main)))))

    def draw(self) -> None:
        """Draw the estimate at every step. A move of the slider alone estimates nothing again."""
        fit = self.state.fit
        if not isinstance(fit.solution, AtCutoff):
            return
        key = edits.identity(replace(fit.spec, bandwidth=())), fit.n, fit.spec.level, *self._steps
        if not self._curve or self._curve[0] != key:
            with working("the bandwidths"):
                rows = [_estimate_with(fit, self._bandwidths(main)) for main in self._steps]
            self._curve = key, np.array(rows)
        self._picture.value = curve.band_svg(
            (self._steps[0], self._steps[-1]),
            fit.solution.local.window.bandwidths.main,
            np.vstack([self._curve[1], _with_interval(fit.estimates)]).T,
            fit.spec.level,
            title=row_labels(fit, [0])[0].text,
            setting="bandwidth",
            axis=naming_of(fit).of(fit.solution.data.running),
        )


def _rounded(bandwidth: float) -> float:
    return float(f"{bandwidth:.4g}")


def _with_interval(estimates: Estimates) -> Array:
    return np.concatenate([estimates.values, *estimates.interval])


def _estimate_with(fit: Fit, bandwidths: Bandwidths) -> Array:
    """Return the estimate and its interval at other bandwidths, or NaN if there is none."""
    assert isinstance(fit.solution, AtCutoff)
    assert isinstance(fit.variance, BiasCorrected)
    try:
        local = fit.solution.data.estimate(bandwidths)
        covariance = fit.variance.of(local, fit.sample)
    except NbregError:
        return np.full(3, np.nan)
    estimates = replace(fit.estimates, values=np.array([local.value]), covariance=covariance)
    return _with_interval(estimates)
