"""The lines that the first samples give over one regressor, and the population's."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from nbreg.data.evaluate import Scope
from nbreg.engine.tall import Array
from nbreg.errors import NbregError
from nbreg.language.expressions import Expr
from nbreg.simulation.repeats import Run
from nbreg.simulation.world import World

_SAMPLES = 40
_MOST_ROWS = 1_000_000
"""The samples are drawn again for this, so large ones get fewer lines."""


class Lines(NamedTuple):
    """The outcome over a `grid` of `base`. With `others`, more regressors are at their means."""

    base: Expr
    outcome: Expr
    grid: Array
    population: Array
    samples: dict[int, list[Array]]
    """By the model's place."""
    drawn: int
    others: bool


def sample_lines(world: World, runs: Sequence[Run], truth: Mapping[str, float]) -> Lines | None:
    """For the first regressor of the truth that enters a linear model by its own powers alone."""
    for name in truth:
        for run in runs:
            columns = (c for c in run.first.columns if c.name == name) if run.first else ()
            for base, _ in (power for column in columns for power in column.powers):
                if _powers(run, base, truth):
                    return _lines(world, runs, run, base, truth)
    return None


def _powers(run: Run, base: Expr, truth: Mapping[str, float]) -> dict[str, int]:
    if run.first is None or run.spec.family != "linear":
        return {}
    own = [c for c in run.first.design.columns if set(c.term.variables) & set(base.variables)]
    plain = all([b for b, _ in c.powers] == [base] and not c.dummies for c in own)
    known = all(np.isfinite(truth.get(column.name, np.nan)) for column in own)
    return {column.name: column.powers[0][1] for column in own} if plain and known else {}


def _lines(
    world: World, runs: Sequence[Run], lead: Run, base: Expr, truth: Mapping[str, float]
) -> Lines:
    """The population's line has the true slopes, and goes through the means of all drawn rows."""
    assert lead.first is not None
    outcome, (n, repeats, _) = lead.spec.formula.outcome, world.settings
    sources = [world.draw(at) for at in range(min(_SAMPLES, repeats, max(_MOST_ROWS // n, 2)))]
    x, y = np.hstack([_pairs(source.draws, base, outcome) for source in sources])
    grid = np.linspace(np.quantile(x, 0.005), np.quantile(x, 0.995), 40)
    centre, powers = lead.first.design.centres.get(base, 0.0), _powers(lead, base, truth)
    population = y.mean() + _bend(grid - centre, x - centre, powers, truth)
    if {column.name for column in lead.first.columns} == {"Intercept", *powers} <= set(truth):
        population = truth["Intercept"] + _bend(grid - centre, np.zeros(1), powers, truth)
    samples: dict[int, list[Array]] = {}
    others = False
    for at, run in enumerate(runs):
        if run.spec.formula.outcome != outcome or not (powers := _powers(run, base, truth)):
            continue
        others |= len(run.values.keys() - {"Intercept"}) > len(powers)
        for source in sources:
            with suppress(NbregError):  # the table counts the samples that could not be fitted
                fit = run.fit(source)
                rows, centre = fit.sample.rows("A line"), fit.design.centres.get(base, 0.0)
                slopes = dict(zip(fit.estimates.names, fit.estimates.values, strict=True))
                bend = _bend(grid - centre, rows.numbers(base) - centre, powers, slopes)
                samples.setdefault(at, []).append(fit.fitted(rows).mean() + bend)
    return Lines(base, outcome, grid, population, samples, len(sources), others)


def _pairs(scope: Scope, base: Expr, outcome: Expr) -> Array:
    both = np.array([scope.numbers(base), scope.numbers(outcome)])
    return both[:, np.isfinite(both).all(axis=0)]


def _bend(grid: Array, x: Array, powers: Mapping[str, int], slopes: Mapping[str, float]) -> Array:
    """Σ βₚ·(gridᵖ − the mean of xᵖ)."""
    parts = [slopes.get(name, np.nan) * (grid**p - np.mean(x**p)) for name, p in powers.items()]
    return np.sum(parts, axis=0)
