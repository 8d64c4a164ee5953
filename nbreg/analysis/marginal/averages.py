"""Predictions, slopes and changes, averaged over the sample's rows, with their gradients in β."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from math import ceil

import numpy as np

from nbreg.analysis.marginal.predictions import from_index, within_range
from nbreg.analysis.marginal.terms import Block, Scenarios, Sums, layouts
from nbreg.analysis.marginal.variables import Cases, factors
from nbreg.design.rows import Rows
from nbreg.design.sample import BLOCK
from nbreg.engine.blocked import times
from nbreg.engine.responses import LINEAR, Link, Response
from nbreg.errors import NbregError, grouped, listing
from nbreg.fitting import Fit
from nbreg.inference.estimates import Estimates
from nbreg.language.expressions import Expr
from nbreg.language.functions import free_variables, parts
from nbreg.sources.columns import Array, Column
from nbreg.tables.naming import naming_of

Measure = Callable[[Rows, Array], Sequence[Array]]
"""A measure takes rows and the case that each is in, and returns arrays with a row for each."""

_BATCH = 20 * BLOCK
"""Cases times rows that are worked on together, so few that they stay in the processor's cache."""

_PRODUCT = 50 * BLOCK
"""Cases times rows whose gradients are taken in one matrix product."""

_MOST_SHARED = 32
"""A term with more columns than this costs less to sum level by level, in each move."""


@dataclass(frozen=True, eq=False)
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

    def scenarios(self, fit: Fit, rows: Rows, cases: Array) -> tuple[Scenarios, Scenarios]:
        """Return the rows as each of these cases has them before the change, and after it."""

        def before(rows: Rows, case: Array) -> Rows:
            return rows.changed(self.start.pick(case))

        def after(rows: Rows, case: Array) -> Rows:
            ends = {node: column[case] for node, column in self.end.items()}
            stepped = {x: before(rows, case).numbers(x) + step for x, step in self.steps.items()}
            return rows.changed({**self.start.pick(case), **ends, **stepped})

        given = {*self.start.values, *self.end}
        placed_by = partial(Scenarios, fit.design.centres, rows, cases, given)
        return placed_by(before), placed_by(after)


def touched(fit: Fit, nodes: Collection[Expr]) -> list[int]:
    """Return the places of the design's columns that move with any of the nodes."""
    moved = set(nodes)
    return [place for term in layouts(fit) if term.moves_with(moved) for place in term.columns]


def moved_offsets(fit: Fit, nodes: Collection[Expr]) -> list[Expr]:
    """Return the offsets that move with any of the nodes."""
    return [x for x in fit.spec.formula.offsets if any(part in nodes for part in parts(x))]


def averaged_over(fit: Fit, move: Move, response: Response) -> list[Expr]:
    """List the variables whose values in each row the effect depends on."""
    return free_variables(_deciding(fit, move, response), move.start.values)


def _deciding(fit: Fit, move: Move, response: Response) -> Sequence[Expr]:
    """List the factors and offsets that the effect depends on."""
    nodes = fit.spec.formula.predictors
    if response is LINEAR:
        columns = [fit.design.columns[place] for place in touched(fit, move.moved)]
        alone = move.moved[0] if len(move.moved) == 1 and not move.relative else None
        nodes = [f for c in columns for f in factors(c) if f != alone or (f, 1) not in c.powers]
        nodes = [*nodes, *(x for x in moved_offsets(fit, move.moved) if x != alone)]
    return nodes


def averaging_note(fit: Fit, varying: Sequence[Expr], cases: Cases) -> str:
    rows = "those rows" if cases.among else f"the {fit.sample.counted}"
    if fit.is_weighted:
        rows += ", unweighted" if fit.is_precision_weighted else ", weighted"
    naming = naming_of(fit)
    names = listing((naming.within(node.label, node.variables) for node in varying), most=5)
    return f"Averaged over {rows}, each at its own {names}."


def mean_effect(fit: Fit, move: Move, response: Response) -> Estimates:
    """Average the slope or the change of a response. For LINEAR that is of x'β itself."""
    return estimated(fit, move, average_moves(fit, [move], response)[move])


def estimated(fit: Fit, move: Move, averages: Array) -> Estimates:
    """Turn a move's averages into estimates, or refuse a move that the data cannot tell."""
    _finite(move.start, [averages])
    return fit.combine(move.start.names, averages[:, 0], averages[:, 1:])


def average_moves(fit: Fit, moves: Iterable[Move], response: Response) -> dict[Move, Array]:
    """Return the effect of each of a request's moves and its gradient, with a row for each case."""

    def varies(move: Move) -> bool:
        return any(free_variables([x], move.start.values) for x in _deciding(fit, move, response))

    averages: dict[Move, Array] = {}
    for do_vary, alike in grouped((varies(move), move) for move in moves).items():
        ends = np.cumsum([len(move.start) for move in alike])
        stacked = _in_one_pass(fit, alike, response, do_vary)
        averages.update(zip(alike, np.split(stacked, ends[:-1]), strict=True))
    return averages


def _in_one_pass(fit: Fit, moves: Sequence[Move], response: Response, varies: bool) -> Array:
    """Average the cases of all the moves, each as a shift of an x'β that they share."""
    every, others = layouts(fit), [] if response is LINEAR else layouts(fit)
    changes = [{*move.start.values, *move.end, *move.steps} for move in moves]
    is_shared = [
        0 < len(term.columns) <= _MOST_SHARED and not all(map(term.moves_with, changes))
        for term in others
    ]
    shared = [place for term in compress(others, is_shared) for place in term.columns]
    moving, terms, replaced = {}, {}, {}
    for move, changed in zip(moves, changes, strict=True):
        moved, pairs = set(move.moved), zip(others, is_shared, strict=True)
        moving[move] = [term for term in every if term.moves_with(moved)]
        apart = [term for term, is_common in pairs if not is_common or term.moves_with(changed)]
        terms[move] = moving[move] if response is LINEAR else apart
        replaced[move] = np.isin(shared, [place for term in apart for place in term.columns])

    def of_batch(block: Block, rows: Rows, move: Move, batch: Array) -> tuple[Array, Sums]:
        weights, (before, after) = rows.weights, move.scenarios(fit, rows, batch)
        if varies and (among := move.start.among):
            members = np.array([among.members(rows, np.full(rows.n, case)) for case in batch])
            weights = members * (1.0 if weights is None else weights)
        slopes = before.slopes(moving[move], move.along, move.relative) if move.along else []
        start = block.index_without(replaced[move])
        if not move.along:
            at_end = block.means(response, start, after.terms(terms[move]), weights)
            at_start = block.means(response, start, before.terms(terms[move]), weights)
            sums = Sums(*map(np.subtract, at_end, at_start))
        elif response is LINEAR:
            sums = block.means(response, start, slopes, weights)
        else:
            sums = block.slopes(response, start, before.terms(terms[move]), slopes, weights)
        if len(sums.totals) < len(batch):  # The cases are all alike.
            sums = Sums(sums.totals.repeat(len(batch), 0), sums.by_indexes.repeat(len(batch), 1))
        return np.ones(len(batch)) * (rows.n if weights is None else weights.sum(axis=-1)), sums

    def of_block(rows: Rows) -> list[Array]:
        block, weights, effects = Block(fit, rows, shared), list[Array](), []
        batches = [(move, batch) for move in moves for batch in _batches(len(move.start), rows.n)]
        products = np.cumsum([len(batch) for _, batch in batches]) * rows.n // _PRODUCT
        for run in grouped(zip(products, batches, strict=True)).values():
            totals, sums = zip(*(of_batch(block, rows, *batch) for batch in run), strict=True)
            weights += totals
            effects.append(block.completed(sums, [replaced[move] for move, _ in run]))
        return [np.concatenate(weights), np.concatenate(effects)]

    return _averaged(fit, moves[0].start, of_block, varies)[0]


def _batches(cases: int, rows: int) -> list[Array]:
    return np.array_split(np.arange(cases), ceil(cases * rows / _BATCH))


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
        return _finite(cases, _averaged(fit, cases, sums, varies))
    with np.errstate(all="ignore"):
        return _finite(cases, list(measure(cases.rows(fit), np.arange(len(cases)))))


@np.errstate(all="ignore")
def _averaged(
    fit: Fit, cases: Cases, sums: Callable[[Rows], list[Array]], varies: bool
) -> list[Array]:
    """Add up the sums of all blocks, and divide by the first, which is that of the weights.

    Unless what is summed `varies` from row to row, one row stands for all.
    """
    sample = cases.among.sample if cases.among else fit.sample
    weights, *totals = (
        sample.reduce(sums, lambda a, b: list(map(np.add, a, b)))
        if varies
        else sums(Cases().rows(fit))
    )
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
