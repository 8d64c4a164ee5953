"""Predictions, slopes and changes, averaged over the sample's rows, with their gradients in β."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nbreg.analysis.marginal.predictions import from_index, within_range
from nbreg.analysis.marginal.variables import Cases, factors, is_step
from nbreg.design.coding import Regressor
from nbreg.design.rows import Rows
from nbreg.engine.blocked import times
from nbreg.engine.responses import LINEAR, Link, Response
from nbreg.errors import NbregError, listing
from nbreg.fitting import Fit
from nbreg.inference.estimates import Estimates
from nbreg.language.expressions import Call, Expr, is_call
from nbreg.language.functions import Dual, differentiate, extreme, free_variables, parts
from nbreg.sources.columns import Array, Column, Labels
from nbreg.tables.naming import naming_of

Measure = Callable[[Rows, Array], Sequence[Array]]
"""A measure takes rows and the case that each is in, and returns arrays with a row for each."""


@dataclass(frozen=True)
class Move:
    """A move starts from each of some cases, and is a slope `along` a variable or a change.

    A change puts variables at `end`, which has a row for each case, and adds `steps` to others.
    A `relative` slope is per proportional change: x · ∂/∂x.
    """

    start: Cases
    along: Expr | None = None
    relative: bool = False
    end: Mapping[Expr, Column] = field(default_factory=dict)
    steps: Mapping[Expr, float] = field(default_factory=dict)

    @property
    def moved(self) -> list[Expr]:
        return [self.along] if self.along else [*self.end, *self.steps]

    def after(self, rows: Rows, case: Array) -> Rows:
        """Return the rows as they are after the change, given the case that each is in."""
        ends = {node: column[case] for node, column in self.end.items()}
        stepped = {node: rows.numbers(node) + step for node, step in self.steps.items()}
        return rows.changed({**self.start.pick(case), **ends, **stepped})


class _Prediction(NamedTuple):
    """Each row's mean, its gradient in the indexes, and the design's columns at some `places`."""

    places: list[int]
    matrix: Array
    means: Array
    gradient: Array


def touched(fit: Fit, nodes: Collection[Expr]) -> list[int]:
    """Return the places of the design's columns that move with any of the nodes."""
    moving = {b for b in fit.spec.formula.bases if any(part in nodes for part in parts(b))}
    return [place for place, c in enumerate(fit.design.columns) if moving.intersection(factors(c))]


def moved_offsets(fit: Fit, nodes: Collection[Expr]) -> list[Expr]:
    """Return the offsets that move with any of the nodes."""
    return [x for x in fit.spec.formula.offsets if any(part in nodes for part in parts(x))]


def averaged_over(fit: Fit, move: Move, response: Response) -> list[Expr]:
    """List the variables whose values in each row the effect depends on."""
    nodes = fit.spec.formula.predictors
    if response is LINEAR:
        columns = [fit.design.columns[place] for place in touched(fit, move.moved)]
        alone = move.moved[0] if len(move.moved) == 1 and not move.relative else None
        nodes = [f for c in columns for f in factors(c) if f != alone or (f, 1) not in c.powers]
        nodes = [*nodes, *(x for x in moved_offsets(fit, move.moved) if x != alone)]
    return free_variables(nodes, move.start.values)


def averaging_note(fit: Fit, varying: Sequence[Expr], cases: Cases) -> str:
    rows = "those rows" if cases.among else f"the {fit.sample.counted}"
    if fit.is_weighted:
        rows += ", unweighted" if fit.is_precision_weighted else ", weighted"
    naming = naming_of(fit)
    names = listing((naming.within(node.label, node.variables) for node in varying), most=5)
    return f"Averaged over {rows}, each at its own {names}."


def mean_effect(fit: Fit, move: Move, response: Response) -> Estimates:
    """Average the slope or the change of a response. For LINEAR that is of x'β itself."""
    places = touched(fit, move.moved)
    columns, (width, count) = [fit.design.columns[place] for place in places], fit.betas.shape

    def on_index(rows: Rows, case: Array) -> list[Array]:
        """Return how the columns move, and how the offset does."""
        design, offsets = fit.design, moved_offsets(fit, move.moved)
        gradient = index_gradient(fit, move, columns, rows, case)
        if move.along:
            seed = rows.numbers(move.along) if move.relative else 1.0
            rate = sum((dual(rows, x, move.along, seed)[1] for x in offsets), np.zeros(rows.n))
            return [gradient, rate]
        return [gradient, design.offsets(move.after(rows, case)) - design.offsets(rows)]

    def on_mean(rows: Rows, case: Array) -> list[Array]:
        if not move.along:
            after, before = means(fit, move.after(rows, case)), means(fit, rows)
            return [a - b for a, b in zip(after, before, strict=True)]
        (slopes, offset_rate), matrix = on_index(rows, case), fit.design.matrix(rows)
        slope, by_indexes, by_rates = response.along(
            times(matrix, fit.betas) + fit.design.offsets(rows)[:, None],
            fit.ancillary,
            times(slopes, fit.betas[places]) + offset_rate[:, None],
        )
        gradient = _in_parameters(matrix, by_indexes, count)
        for j in range(count):
            gradient[:, np.array(places, int) + j * width] += by_rates[:, [j]] * slopes
        return [slope, gradient]

    varies = bool(averaged_over(fit, move, response))
    if response is not LINEAR and varies and not move.along:
        totals = _averaged(fit, move.start, _change_totals(fit, move))
        return fit.combine(move.start.names, *_finite(move.start, totals))
    if response is not LINEAR:
        return fit.combine(move.start.names, *average(fit, move.start, on_mean, varies))
    gradient = np.zeros((len(move.start), width))
    gradient[:, places], of_offset = average(fit, move.start, on_index, varies)
    return fit.combine(move.start.names, gradient @ fit.beta + of_offset, gradient)


def _change_totals(fit: Fit, move: Move) -> Callable[[Rows], list[Array]]:
    """Return what sums a block's weights, changes of the mean and their gradients, for each case.

    A category has a case and a column for each level. So that the work does not grow with the
    square of that, the columns that no case sets are made once, and the dummies of other levels
    than a case's are not made at all.
    """
    design, cases, (width, count) = fit.design, move.start, fit.betas.shape
    moving = touched(fit, [*move.moved, *cases.values])
    still = sorted(set(range(width)) - set(moving))
    numbers = [place for place in moving if not design.columns[place].dummies]
    by_level: dict[Expr, dict[int, list[int]]] = {}
    for place in moving:
        for factor, level in design.columns[place].dummies[:1]:
            by_level.setdefault(factor, {}).setdefault(level, []).append(place)
    starts = [c.codes if isinstance(c, Labels) else c for c in cases.values.values()]

    def totals(rows: Rows) -> list[Array]:
        shared = design.matrix(rows, [design.columns[place] for place in still])
        shared_index = times(shared, fit.betas[still])

        def predicted(changed: Rows) -> _Prediction:
            places = list(numbers)
            for factor, of_level in by_level.items():
                present = np.flatnonzero(np.bincount(changed.codes(factor) + 1)) - 1
                places += [place for level in present.tolist() for place in of_level.get(level, ())]
            matrix = design.matrix(changed, [design.columns[place] for place in places])
            index = shared_index + times(matrix, fit.betas[places])
            index += design.offsets(changed)[:, None]
            return _Prediction(places, matrix, *fit.response.evaluate(index, fit.ancillary))

        weights, by_case = np.ones(rows.n) if rows.weights is None else rows.weights, []
        for place in range(len(cases)):
            case = np.full(rows.n, place)
            at_case = rows.changed(cases.pick(case))
            if not place or any(start[place] != start[place - 1] for start in starts):
                before = predicted(at_case)
            after = predicted(move.after(at_case, case))
            used = cases.among.members(rows, case) if cases.among else slice(None)
            pulls = [side.gradient[used] * weights[used, None] for side in (after, before)]
            change, in_betas = pulls[0] - pulls[1], np.zeros((count, width))
            in_betas[:, still] = change[:, :count].T @ shared[used]
            in_betas[:, after.places] = pulls[0][:, :count].T @ after.matrix[used]
            in_betas[:, before.places] -= pulls[1][:, :count].T @ before.matrix[used]
            gradient = np.append(in_betas, change[:, count:].sum(axis=0))
            effect = weights[used] @ (after.means - before.means)[used]
            by_case.append([weights[used].sum(), effect, gradient])
        return [np.array(part) for part in zip(*by_case, strict=True)]

    return totals


def index_gradient(
    fit: Fit, move: Move, columns: Sequence[Regressor], rows: Rows, case: Array
) -> Array:
    """Return the slope or the change that a move gives these columns, from rows at its start."""
    if move.along:
        return _slopes(fit, columns, rows, move.along, move.relative)
    return fit.design.matrix(move.after(rows, case), columns) - fit.design.matrix(rows, columns)


def mean_outcome(fit: Fit, cases: Cases) -> Estimates:
    """Average the predictions. If all variables are given, the interval comes from x'β's."""
    varies = bool(free_variables(fit.spec.formula.predictors, cases.values))
    on_index = isinstance(fit.response, Link) and not varies
    measure = indexes if on_index else means
    totals = average(fit, cases, lambda rows, _: measure(fit, rows), varies)
    return (from_index if on_index else within_range)(fit, fit.combine(cases.names, *totals))


def indexes(fit: Fit, rows: Rows) -> list[Array]:
    """Return x'β in each row, and its gradient."""
    matrix = fit.design.matrix(rows)
    return [times(matrix, fit.beta) + fit.design.offsets(rows), matrix]


def means(fit: Fit, rows: Rows) -> list[Array]:
    """Return the response's mean in each row, and its gradient in the parameters."""
    if fit.is_linear:
        return indexes(fit, rows)
    matrix = fit.design.matrix(rows)
    predictors = times(matrix, fit.betas) + fit.design.offsets(rows)[:, None]
    values, gradient = fit.response.evaluate(predictors, fit.ancillary)
    return [values, _in_parameters(matrix, gradient, fit.betas.shape[1])]


def _in_parameters(matrix: Array, gradient: Array, count: int) -> Array:
    """Turn a gradient in `count` indexes and any ancillary parameters into one in them all."""
    parts = [*(matrix * gradient[:, [j]] for j in range(count)), gradient[:, count:]]
    return parts[0] if gradient.shape[1] == 1 else np.hstack(parts)


def average(fit: Fit, cases: Cases, measure: Measure, varies: bool) -> list[Array]:
    """Average a measure over the rows for each case, by any sampling or frequency weights.

    That takes one pass over the data, or none unless the measure `varies` from row to row.
    """

    def sums(rows: Rows) -> list[Array]:
        by_case = []
        for place in range(len(cases)):
            case = np.full(rows.n, place)
            at_case = rows.changed(cases.pick(case)) if cases.values else rows
            parts = [np.ones(rows.n), *measure(at_case, case)]
            if cases.among:
                members = cases.among.members(rows, case)
                parts = [np.where(members, part.T, 0).T for part in parts]
            by_case.append([rows.total(part) for part in parts])
        return [np.array(part) for part in zip(*by_case, strict=True)]

    if varies:
        return _finite(cases, _averaged(fit, cases, sums))
    with np.errstate(all="ignore"):
        return _finite(cases, list(measure(cases.rows(fit), np.arange(len(cases)))))


@np.errstate(all="ignore")
def _averaged(fit: Fit, cases: Cases, sums: Callable[[Rows], list[Array]]) -> list[Array]:
    """Add up the sums of all blocks, and divide by the first, which is that of the weights."""
    sample = cases.among.sample if cases.among else fit.sample
    weights, *totals = sample.reduce(sums, lambda a, b: list(map(np.add, a, b)))
    return [(total.T / weights).T for total in totals]


def _finite(cases: Cases, averages: list[Array]) -> list[Array]:
    """Return the averages, or refuse the first case that has none."""
    for part in averages:
        if not (finite := np.isfinite(part).reshape(len(cases), -1).all(axis=1)).all():
            name = cases.names[int(finite.argmin())] or "the sample"
            raise NbregError(
                f"For {name} a term of the model has no finite value or slope in some rows, as "
                "with the log of zero. Stay within the range where every term is defined."
            )
    return averages


def _slopes(
    fit: Fit, columns: Sequence[Regressor], rows: Rows, along: Expr, relative: bool
) -> Array:
    """Return ∂/∂x of each column, by the product rule over its powers. A step has slope zero."""
    seed = rows.numbers(along) if relative else 1.0
    out = np.zeros((rows.n, len(columns)), order="F")
    duals: dict[Expr, Dual] = {}
    for column, target in zip(columns, out.T, strict=True):
        value, slope = 1.0, 0.0
        for base, power in column.powers:
            if base not in duals:
                x, dx = dual(rows, base, along, seed)
                duals[base] = x - fit.design.centres.get(base, 0.0), dx
            x, dx = duals[base]
            for _ in range(power):
                value, slope = value * x, slope * x + value * dx
        target[:] = slope
        for factor, place in column.dummies:
            target *= rows.codes(factor) == place
    return out


def dual(rows: Rows, node: Expr, along: Expr, seed: Array | float = 1.0) -> Dual:
    """Return a node's value in each row, and its slope as `along` moves at the rate `seed`."""

    def known(part: Expr) -> Dual | None:
        if part == along:
            return rows.numbers(part), seed
        if along not in parts(part) or is_step(part) or is_call(part, ("mean",)):
            return rows.numbers(part), 0.0
        if is_call(part, ("zscore",)):
            operand = part.children[0]
            slope = differentiate(operand, known)[1] / rows.sample.summary(operand).sd
            return rows.numbers(part), slope
        if isinstance(part, Call) and part.function == "winsor":
            bounds = [(bound, 0.0) for bound in rows.sample.bounds(part)]
            return extreme("clip", [differentiate(part.args[0], known), *bounds])
        return None

    return differentiate(node, known)
