"""Fitting every model to every sample, by the same steps as any other fit."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from nbreg.design.design import Design
from nbreg.engine.blocked import Array
from nbreg.errors import NbregError
from nbreg.fitting import Fit, Fitter
from nbreg.fitting.fitter import Plan
from nbreg.inference.distributions import t_critical
from nbreg.language.spec import Spec
from nbreg.simulation import batch
from nbreg.simulation.draws import SimulatedSource
from nbreg.simulation.truth import check_truth, true_values
from nbreg.simulation.world import World
from nbreg.sources.progress import working

FIELDS = ("estimate", "std_error", "conf_low", "conf_high")
_BATCH = 20_000  # rows
_PATIENCE = 20
"""A model that fails in so many samples before its first fit is itself at fault."""


@dataclass(eq=False)
class Run:
    """A Run holds one model's estimates over all samples."""

    name: str
    spec: Spec
    sharing: list[Spec]
    """The models that must all have a row for this one to use it."""
    repeats: int
    values: dict[str, Array] = field(default_factory=dict)
    """For each coefficient, `FIELDS` × repeats. NaN where a sample gave none."""
    truth: dict[str, float] = field(default_factory=dict)
    """The true value of each coefficient that is shown, or NaN where none is known."""
    first: Fit | None = None
    failures: int = 0
    reason: str = ""
    design: Design | None = None
    """The first sample's, if it holds nothing that another sample would change."""

    def fit(self, source: SimulatedSource) -> Fit:
        """Fit the model to one sample."""
        fitter = Fitter(source)
        if self.design is None:
            return fitter.fit([self.spec], self.sharing)[0]
        sample = fitter.sample(*self.sharing, model=self.spec)
        return fitter.carry_out([Plan(self.spec, sample, tuple(self.sharing), self.design)])[0]

    def add(self, start: int, sources: Sequence[SimulatedSource]) -> None:
        """Fit the samples of consecutive repeats."""
        places, model = np.arange(len(sources)), self.first
        if model and len(sources) > 1 and batch.is_plain(model):
            ordinary, values, errors = batch.estimate(model, sources)
            df = len(sources[0]) - len(model.kept)
            reach = t_critical((1 - self.spec.level) / 2, df) * errors
            rows = np.array([values, errors, values - reach, values + reach])
            self._keep(start + places[ordinary], model.estimates.names, rows)
            places = places[~ordinary]
        for place in places.tolist():
            self._add_one(start + place, sources[place])

    def _add_one(self, repeat: int, source: SimulatedSource) -> None:
        """Fit one sample in the ordinary way, and count it if it fails."""
        try:
            fit = self.fit(source)
        except NbregError as error:
            self.failures, self.reason = self.failures + 1, self.reason or error.message
            if self.failures == repeat + 1 == min(_PATIENCE, self.repeats):
                raise
            return
        if self.first is None:
            self.first = fit
            learnt = fit.design.categories or any(isinstance(c, str) for _, c in self.spec.center)
            self.design = None if learnt or not fit.is_linear else fit.design
        estimates = fit.estimates
        rows = np.array([estimates.values, estimates.std_errors, *estimates.interval])
        self._keep(repeat, estimates.names, rows)

    def _keep(self, repeats: int | Array, names: Sequence[str], rows: Array) -> None:
        """Store the `FIELDS` of these coefficients for one or several repeats."""
        for place, name in enumerate(names):
            if name not in self.values:
                self.values[name] = np.full((len(FIELDS), self.repeats), np.nan)
            self.values[name][:, repeats] = rows[..., place]


def run_all(world: World) -> list[Run]:
    """Draw every sample of a simulation, and fit each model to it."""
    specs, repeats = world.cell.specs, world.settings.repeats
    common = [spec for spec in specs if spec.sample == "common"]
    runs = [
        Run(s.name or str(s.formula), s, common if s in common else [s], repeats) for s in specs
    ]
    if len({run.name for run in runs}) < len(runs):
        for number, run in enumerate(runs, 1):
            run.name = run.spec.name or f"({number})"
    # The first samples come singly, so that a mistake in the cell shows at once.
    size, singly = max(1, _BATCH // world.settings.n), min(_PATIENCE, repeats)
    with working("the simulation") as progress:
        for start, end in pairwise([*range(singly), *range(singly, repeats, size), repeats]):
            sources = [world.draw(repeat) for repeat in range(start, end)]
            for run in runs:
                run.add(start, sources)
            if end == singly:
                names = dict.fromkeys(name for run in runs for name in run.values)
                fits = (run.first for run in runs if run.first)
                check_truth(
                    world, names, {k: why for fit in fits for k, why in fit.omitted.items()}
                )
            progress.done = end / repeats
    for run in runs:
        run.truth = true_values(world, run.values)
    return runs
