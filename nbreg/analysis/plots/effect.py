"""An effect over the variable that it depends on, with its band."""

from typing import Any

import numpy as np

from nbreg.analysis.effect import effect_at
from nbreg.analysis.marginal.averages import Move, averaged_over, touched
from nbreg.analysis.marginal.contrasts import move_of
from nbreg.analysis.marginal.scales import outcome_phrase
from nbreg.analysis.marginal.variables import Cases, cases_of, factors, holders
from nbreg.analysis.plots.base import Plot, check_size
from nbreg.analysis.plots.curves import MOST_CURVES, Curve, group_spans, groups_of, is_continuous
from nbreg.analysis.plots.intervals import MOST_ROWS, Intervals, draw_intervals
from nbreg.display import numbers
from nbreg.display.figures import GREY, new_panels
from nbreg.engine.blocked import Array
from nbreg.errors import NbregError
from nbreg.fitting import Fit
from nbreg.inference.estimates import Estimates
from nbreg.language.expressions import Expr
from nbreg.language.functions import free_variables
from nbreg.language.terms import without_c
from nbreg.tables.naming import naming_of

_POINTS = 61
_FEWEST_POINTS = 9
_SWEPT_ROWS = 3_000_000
"""Where each point of the grid costs a sweep over the rows, large samples get fewer points."""


def effect_plot(fit: Fit, variable: Expr, over: Expr | None) -> Plot:
    """Plot an effect, by default over its variable if that is curved, else over a multiplier."""
    over = over or _default_axis(fit, variable)
    if over is None or not is_continuous(fit, over):
        return _by_group(fit, variable, over)
    move = move_of(fit, variable, Cases())
    names = move.start.names
    if (count := len(names)) > MOST_CURVES:
        raise NbregError(
            f"{variable} has {count} contrasts, and {MOST_CURVES} curves can be told apart. For "
            f"the numbers, ask effect: {variable} at {over} = [min, mean, max]."
        )
    seen, labels = fit.sample.summary(over), (naming_of(fit).of(over), _effect_label(fit, variable))
    grid = np.linspace(seen.min, seen.max, _affordable(fit, variable, over))
    effects = _along(fit, variable, over, grid)
    lines = {name: effects.take(range(j, len(grid) * count, count)) for j, name in enumerate(names)}
    curve = Curve(dict.fromkeys(names, grid), lines, *labels, _overlaps(fit, move, over))

    def draw() -> Any:
        figure, (panel,) = new_panels(1)
        panel.axhline(0, color=GREY, linewidth=0.8)
        curve.draw(panel)
        return figure

    notes = [f"The band is the {numbers.percent(fit.spec.level)} interval at each value."]
    if curve.spans:
        notes.append("A thin line with no band lies beyond the rows of one of the groups compared.")
    description = f"{curve.y_label}, over {curve.x_label}. {curve.course}"
    return Plot(curve.tidy(), draw, description, notes)


def _overlaps(fit: Fit, move: Move, over: Expr) -> dict[str, Array]:
    """Map each gap between groups to the stretch of the axis that both reach, if it is short."""
    if not move.end:
        return {}
    base, other = (
        group_spans(fit, over, g) for g in (move.start, Cases(move.start.names, move.end))
    )
    shared = np.column_stack([np.maximum(base, other)[:, 0], np.minimum(base, other)[:, 1]])
    seen, pairs = fit.sample.summary(over), zip(move.start.names, shared, strict=True)
    return {name: ends for name, ends in pairs if ends[0] > seen.min or ends[1] < seen.max}


def _by_group(fit: Fit, variable: Expr, over: Expr | None) -> Plot:
    """Plot an effect as an interval for each group of `over`, or as a single one."""
    groups = groups_of(fit, over) if over else Cases()
    if not len(groups):
        raise NbregError(
            f"{over} holds dates. Name a number or a category to draw the effect over."
        )
    effects, label = effect_at(fit, variable, groups), _effect_label(fit, variable)
    check_size(
        len(effects.names), "intervals", MOST_ROWS, f"Ask effect: {variable} for the numbers."
    )
    intervals = Intervals(effects.names, {"": (range(len(effects.names)), effects)})
    return Plot(
        effects.tidy(),
        lambda: draw_intervals(intervals, label),
        f"{label}: {intervals.summary}.",
        [f"Lines are {numbers.percent(fit.spec.level)} intervals."],
    )


def _effect_label(fit: Fit, variable: Expr) -> str:
    return f"Effect of {naming_of(fit).of(variable)} on {outcome_phrase(fit)}"


def _partners(fit: Fit, node: Expr) -> list[Expr]:
    """List what the node is multiplied by, as far as that can move by itself."""
    moving, partners = holders(fit, node), []
    for place in touched(fit, [node]):
        for other in factors(fit.design.columns[place]):
            inside = free_variables([other])
            alone = all(holders(fit, name) == [other] for name in inside)
            if other not in moving:
                partners += [without_c(other)] if alone else inside
    absorbed = {name for effect in fit.spec.formula.effects for name in effect.variables}
    return sorted(dict.fromkeys(partners), key=absorbed.__contains__)


def _default_axis(fit: Fit, variable: Expr) -> Expr | None:
    """Return the variable itself if its effect is curved, or else what it is multiplied by."""
    partners = sorted(_partners(fit, variable), key=lambda node: not is_continuous(fit, node))
    if not is_continuous(fit, variable):
        return partners[0] if partners else None
    return partners[0] if partners and _degree(fit, variable, variable) == 1 else variable


def _degree(fit: Fit, variable: Expr, over: Expr) -> int | None:
    """Return the highest power of `over` in `variable`'s terms, or None if it is no polynomial."""
    columns = [fit.design.columns[place] for place in touched(fit, [variable])]
    moving = holders(fit, over)
    if any(base != over and base in moving for column in columns for base in factors(column)):
        return None
    return max((dict(column.powers).get(over, 0) for column in columns), default=0)


def _sweeps(fit: Fit, variable: Expr, over: Expr) -> bool:
    """Tell whether the effect at each point of the axis takes a pass over the rows."""
    move = move_of(fit, variable, Cases(values={over: np.zeros(1)}))
    return bool(averaged_over(fit, move, fit.response))


def _affordable(fit: Fit, variable: Expr, over: Expr) -> int:
    """Return the number of points on the axis that the sample's size allows."""
    polynomial = fit.is_linear and _degree(fit, variable, over) is not None
    if polynomial or not _sweeps(fit, variable, over):
        return _POINTS
    return int(np.clip(_SWEPT_ROWS // fit.n, _FEWEST_POINTS, _POINTS))


def _along(fit: Fit, variable: Expr, over: Expr, grid: Array) -> Estimates:
    """Compute the effect on a grid. A polynomial is interpolated, which spares most passes."""
    cases = cases_of(fit, over, grid.tolist())
    degree = _degree(fit, variable, over) if fit.is_linear else None
    if degree is None or degree + 1 >= len(set(grid)) or not _sweeps(fit, variable, over):
        return effect_at(fit, variable, cases)
    knots = np.polynomial.chebyshev.chebpts1(degree + 1)
    middle, half = grid.mean(), np.ptp(grid) / 2
    known = effect_at(fit, variable, cases_of(fit, over, (middle + half * knots).tolist()))
    basis = [np.polynomial.chebyshev.chebvander(x, degree) for x in ((grid - middle) / half, knots)]
    weights = np.kron(basis[0] @ np.linalg.inv(basis[1]), np.eye(len(known.values) // len(knots)))
    names = move_of(fit, variable, cases).start.names
    return known.transform(names, weights @ known.values, weights)
