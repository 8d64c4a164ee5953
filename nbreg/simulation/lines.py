"""The lines that the first samples give over one regressor, and the population's."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from nbreg.engine.blocked import Array
from nbreg.errors import NbregError
from nbreg.language.expressions import Expr, is_call
from nbreg.language.functions import SHIFTS
from nbreg.simulation.draws import SimulatedSource
from nbreg.simulation.repeats import Run
from nbreg.simulation.world import World

_SAMPLES = 40
_MOST_ROWS = 1_000_000
"""The samples are drawn again for this, so large ones get fewer lines."""
_TRACED_ROWS = 4_000
"""The world's own curve is a mean over so many rows."""


class Lines(NamedTuple):
    """The outcome over a `grid` of `base`. With `others`, more regressors are at their means."""

    base: Expr
    outcome: Expr
    grid: Array
    population: Array
    samples: dict[int, Array]
    """For each model's position, this has a row for each sample. It may lack some models."""
    drawn: int
    others: bool


def sample_lines(world: World, runs: Sequence[Run]) -> Iterator[Lines]:
    """Yield the lines of each outcome, over the first regressor that has a true slope."""
    n, repeats, _ = world.settings
    sources: list[SimulatedSource] = []
    for outcome in dict.fromkeys(run.spec.formula.outcome for run in runs):
        models = {i: run for i, run in enumerate(runs) if run.spec.formula.outcome == outcome}
        columns = [column for run in models.values() if run.first for column in run.first.columns]
        named = [name for run in models.values() for name in _known(run)]
        bases = (b for name in named for c in columns if c.name == name for b, _ in c.powers)
        for base in bases:
            if drawable := {i: run for i, run in models.items() if _powers(run, base)}:
                repeats = min(_SAMPLES, repeats, max(_MOST_ROWS // n, 2))
                sources = sources or [world.draw(repeat) for repeat in range(repeats)]
                yield _lines(world, drawable, sources, base)
                break


def _powers(run: Run, base: Expr) -> dict[str, int]:
    """Return each coefficient's power, if `base` enters a linear model by its powers alone."""
    if run.first is None or not run.first.is_linear:
        return {}
    columns = [c for c in run.first.design.columns if set(c.term.variables) & set(base.variables)]
    plain = all([b for b, _ in c.powers] == [base] and not c.dummies for c in columns)
    return {column.name: column.powers[0][1] for column in columns} if plain else {}


def _known(run: Run) -> dict[str, float]:
    """Return the true values that are known for a model."""
    return {name: value for name, value in run.truth.items() if np.isfinite(value)}


def _lines(
    world: World, runs: Mapping[int, Run], sources: Sequence[SimulatedSource], base: Expr
) -> Lines:
    """Return the population's line over `base`, and those that these models fit to the samples."""
    fullest = max(runs.values(), key=lambda run: len(_powers(run, base).keys() & _known(run)))
    outcome, truth = fullest.spec.formula.outcome, _known(fullest)
    nodes = (base, outcome, *base.variables[:1])
    values = np.hstack([[source.draws.numbers(node) for node in nodes] for source in sources])
    x, y, variable = values[:, np.isfinite(values[:2]).all(axis=0)]
    grid = np.linspace(np.quantile(x, 0.005), np.quantile(x, 0.995), 40)

    # The population's line has the true slopes, and goes through the means of all drawn rows.
    assert fullest.first is not None
    centre = fullest.first.design.centres.get(base, 0.0)
    powers = {name: power for name, power in _powers(fullest, base).items() if name in truth}
    population = y.mean() + _bend(grid - centre, x - centre, powers, truth)
    if {column.name for column in fullest.first.columns} == {"Intercept", *powers} <= set(truth):
        population = truth["Intercept"] + _bend(grid - centre, np.zeros(1), powers, truth)
    # Where those slopes cannot describe the world's equations, the equations are traced.
    distinct, first_rows = np.unique(x, return_index=True)
    knots = first_rows[np.unique(np.searchsorted(distinct, [x.min(), *grid, x.max()]))]
    traces = _trace(world, base, outcome, variable[knots])
    if _departs(traces, (x[knots] - centre)[:, None] ** [0, *powers.values()]):
        on_grid, on_rows = (np.interp(v, x[knots], traces.mean(axis=1)) for v in (grid, x))
        population = y.mean() + on_grid - on_rows.mean()

    samples = {i: np.array([*_fitted_lines(run, sources, base, grid)]) for i, run in runs.items()}
    others = any(run.values.keys() - {"Intercept", *_powers(run, base)} for run in runs.values())
    return Lines(base, outcome, grid, population, samples, len(sources), others)


def _trace(world: World, base: Expr, outcome: Expr, values: Array) -> Array:
    """Return the outcome, values × rows, with the variable of `base` set to each value in turn.

    The luck is the same for each value. There are no rows if the variable cannot be set.
    """
    name, *more = base.variables
    if not more and not any(is_call(part, SHIFTS) for part in base.walk()):
        with suppress(NbregError):  # a draw may not allow its arguments at these values
            draws = (world.draw(0, _TRACED_ROWS, {name: value}).draws for value in values)
            traces = np.array([rows.numbers(outcome) for rows in draws])
            return traces[:, np.isfinite(traces).all(axis=0)]
    return np.empty((len(values), 0))


def _departs(traces: Array, shapes: Array) -> bool:
    """Return whether the mean trace lies further from any sum of `shapes` than luck explains."""
    rows = traces.shape[1]
    if rows < 2:
        return False
    basis = np.linalg.qr(shapes)[0]
    gaps = traces - basis @ (basis.T @ traces)
    luck = 5 * gaps.std(axis=1) / rows**0.5 + 1e-9 * np.abs(traces).mean()
    return bool(np.any(np.abs(gaps.mean(axis=1)) > luck))


def _fitted_lines(
    run: Run, sources: Sequence[SimulatedSource], base: Expr, grid: Array
) -> Iterator[Array]:
    for source in sources:
        with suppress(NbregError):  # the table counts the samples that could not be fitted
            fit = run.fit(source)
            rows, centre = fit.sample.rows("A line"), fit.design.centres.get(base, 0.0)
            slopes = dict(zip(fit.estimates.names, fit.estimates.values, strict=True))
            bend = _bend(grid - centre, rows.numbers(base) - centre, _powers(run, base), slopes)
            yield fit.fitted(rows).mean() + bend


def _bend(grid: Array, x: Array, powers: Mapping[str, int], slopes: Mapping[str, float]) -> Array:
    """Return Σ βₚ·(gridᵖ − the mean of xᵖ)."""
    parts = [slopes.get(name, np.nan) * (grid**p - np.mean(x**p)) for name, p in powers.items()]
    return sum(parts, np.zeros_like(grid))
