"""The design term by term, in a block of rows as each of several cases would have it.

In any row at most one column of a term is not zero, so a term is that value and that column's
place, however many levels it has. Both have an axis for the cases and one for the rows, and an
axis along which nothing changes has length one. A category that the cases set is then a mere shift.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from math import prod
from typing import NamedTuple

import numpy as np

from nbreg.analysis.marginal.variables import is_step
from nbreg.design.rows import Rows
from nbreg.engine.blocked import gram, times
from nbreg.engine.responses import Response
from nbreg.fitting import Fit
from nbreg.language.expressions import Call, Expr, is_call
from nbreg.language.functions import Dual, differentiate, extreme, free_variables, parts
from nbreg.sources.columns import Array


class Layout(NamedTuple):
    """A layout says what a term is a product of, and where its columns are."""

    numbers: Sequence[Expr]
    """Each as often as its power."""
    categories: Sequence[Expr]
    places: Array
    """The column's place for each combination of levels. Past the design's columns comes the
    place of offsets, and last that of the levels that have no column."""
    columns: Sequence[int]
    """The places of its columns in the design. An offset has none."""
    parts: Set[Expr]
    """All that its value depends on."""

    def moves_with(self, nodes: Set[Expr]) -> bool:
        """Tell whether the term depends on any of these variables."""
        return not self.parts.isdisjoint(nodes)


class TermValues(NamedTuple):
    """For each case and row, a term's value and the place of the column that has it."""

    values: Array
    places: Array


def layouts(fit: Fit) -> list[Layout]:
    """List the layouts of the model's terms and of its offsets."""
    return fit.once("layouts", lambda: list(_layouts(fit)))


def _layouts(fit: Fit) -> Iterator[Layout]:
    design, width = fit.design, len(fit.design.columns)
    for node in fit.spec.formula.offsets:
        yield Layout([node], [], np.array(width), [], {*parts(node)})
    for _, group in groupby(enumerate(design.columns), lambda pair: pair[1].term):
        columns = list(group)
        powers, categories = columns[0][1].powers, [factor for factor, _ in columns[0][1].dummies]
        places = np.full([len(design.categories[c].texts) + 1 for c in categories], width + 1)
        for place, column in columns:
            places[tuple(level for _, level in column.dummies)] = place
        numbers = [x for x, power in powers for _ in range(power)]
        inside = {part for factor in (*numbers, *categories) for part in parts(factor)}
        yield Layout(numbers, categories, places, [place for place, _ in columns], inside)


@dataclass(frozen=True)
class Scenarios:
    """These are some rows as each of some `cases` would have them."""

    centres: Mapping[Expr, float]
    rows: Rows
    cases: Array
    given: Collection[Expr]
    """The variables that the cases set."""
    placed: Callable[[Rows, Array], Rows]
    """It takes rows and the case that each is in, and returns them with that case's values."""

    def terms(self, layouts: Sequence[Layout]) -> list[TermValues]:
        """Return the values of these terms."""
        return [
            TermValues(prod(self._numbers(term), start=np.ones((1, 1))), self._places(term))
            for term in layouts
        ]

    def slopes(self, layouts: Sequence[Layout], along: Expr, relative: bool) -> list[TermValues]:
        """Return ∂/∂x of these terms by the product rule, or x·∂/∂x if `relative`."""

        def rate(rows: Rows, node: Expr) -> Array:
            seed = rows.numbers(along) if relative else 1.0
            return dual(rows, node, along, seed)[1] + np.zeros(rows.n)

        slopes = []
        for term in layouts:
            value, slope = np.ones((1, 1)), np.zeros((1, 1))
            for node, factor in zip(term.numbers, self._numbers(term), strict=True):
                value, slope = value * factor, slope * factor + value * self._each(node, rate)
            slopes.append(TermValues(slope, self._places(term)))
        return slopes

    def _numbers(self, layout: Layout) -> list[Array]:
        centres = self.centres if layout.columns else {}  # An offset is never centred.
        return [self._each(x, Rows.numbers) - centres.get(x, 0.0) for x in layout.numbers]

    def _places(self, layout: Layout) -> Array:
        levels = (self._each(node, lambda rows, key: rows.codes(key)) for node in layout.categories)
        return np.atleast_2d(layout.places[tuple(levels)])

    def _each(self, node: Expr, read: Callable[[Rows, Expr], Array]) -> Array:
        """Read a node in each case and row, but only once along an axis that leaves it the same."""
        if not free_variables([node], self.given):
            first = np.zeros(len(self.cases), int)
            stand_ins = Rows(self.rows.sample, len(first), lambda x: self.rows.stored(x)[first])
            values = read(self.placed(stand_ins, self.cases), node)[:, None]
            return values[:1] if (values == values[0]).all() else values
        cases = self.cases if any(part in self.given for part in parts(node)) else self.cases[:1]
        in_cases = (self.placed(self.rows, np.full(self.rows.n, case)) for case in cases)
        return np.array([read(rows, node) for rows in in_cases])


class Sums(NamedTuple):
    """These are sums over a block's rows, which lack the gradient in its shared columns."""

    totals: Array
    """A row for each case, with the total and then its gradient in the parameters."""
    by_indexes: Array
    """The weighted gradient in the indexes, with axes for the index, the case and the row."""


class Block:
    """A block sums over some rows for many moves, which share the `shared` columns' part of x'β.

    A move marks the shared columns that it has `replaced` with terms of its own. Its `weights` are
    one for each row, or for each case and row, or None if they are equal.
    """

    def __init__(self, fit: Fit, rows: Rows, shared: list[int]) -> None:
        self.shared, self.ancillary = np.array(shared, int), fit.ancillary
        self.matrix = fit.design.matrix(rows, [fit.design.columns[place] for place in shared])
        self.shared_index = times(self.matrix, fit.betas[shared]).T[:, None]
        self.betas = np.column_stack([fit.betas.T, np.tile([1, 0], (fit.betas.shape[1], 1))])
        self._last_indexes, self._at_unit_rate = np.zeros(0), tuple[Array, ...]()

    def index_without(self, replaced: Array) -> Array:
        """Return the shared part of x'β, less that of the columns that are marked."""
        if not replaced.any():
            return self.shared_index
        taken_out = times(self.matrix[:, replaced], self.betas[:, self.shared[replaced]].T)
        return self.shared_index - taken_out.T[:, None]

    def means(
        self, response: Response, start: Array, terms: list[TermValues], weights: Array | None
    ) -> Sums:
        """Sum the response's mean, where x'β is `start` plus the terms' part."""
        terms = _where_counted(terms, weights)
        means, by_indexes = response.evaluate(_by_row(self._indexes(terms, start)), self.ancillary)
        return self._sums(means, by_indexes, terms, weights)

    def slopes(
        self,
        response: Response,
        start: Array,
        terms: list[TermValues],
        slopes: list[TermValues],
        weights: Array | None,
    ) -> Sums:
        """Sum the slope of the response's mean, where some terms have these `slopes`."""
        terms, slopes = _where_counted(terms, weights), _where_counted(slopes, weights)
        indexes, rates = self._indexes(terms, start), self._indexes(slopes, np.zeros(1))
        slope, by_indexes, by_rates = self._along(response, *np.broadcast_arrays(indexes, rates))
        sums = self._sums(slope, by_indexes, terms, weights)
        in_betas = self._column_sums(slopes, self._by_case(by_rates, weights))
        sums.totals[:, 1 : 1 + in_betas.shape[1]] += in_betas
        return sums

    def completed(self, sums: Sequence[Sums], replaced: Sequence[Array]) -> Array:
        """Stack the moves' totals, with the gradient in the shared columns from one product."""
        totals = np.concatenate([part.totals for part in sums])
        is_shared = ~np.repeat(replaced, [len(part.totals) for part in sums], axis=0)
        for index in range(len(self.betas) if is_shared.any() else 0):
            by_index = np.concatenate([part.by_indexes[index] for part in sums])
            places = 1 + index * (self.betas.shape[1] - 2) + self.shared
            totals[:, places] += is_shared * gram(by_index.T, self.matrix)
        return totals

    def _along(self, response: Response, indexes: Array, rates: Array) -> tuple[Array, ...]:
        """Return `response.along`. With one index, slopes at one point differ only in scale."""
        points, rates = _by_row(indexes), _by_row(rates)
        if len(indexes) > 1:
            return response.along(points, self.ancillary, rates)
        if not np.array_equal(indexes, self._last_indexes):
            self._last_indexes = indexes
            self._at_unit_rate = response.along(points, self.ancillary, np.ones_like(points))
        slope, by_indexes, by_rates = self._at_unit_rate
        return slope * rates[:, 0], by_indexes * rates, by_rates

    def _indexes(self, terms: list[TermValues], start: Array) -> Array:
        """Add the terms' part of x'β to `start`, with axes for the index, the case and the row."""
        summands = [start, *(values * self.betas[:, places] for values, places in terms)]
        return reduce(np.add, sorted(summands, key=np.size))

    def _by_case(self, columns: Array, weights: Array | None) -> Array:
        """Undo `_by_row`, and apply the weights."""
        by_case = columns.T.reshape(columns.shape[1], -1, len(self.matrix))
        return by_case if weights is None else by_case * weights

    def _sums(
        self, values: Array, gradient: Array, terms: list[TermValues], weights: Array | None
    ) -> Sums:
        """Sum values whose gradient is in the indexes and then in the ancillary parameters."""
        by_case, count = self._by_case(gradient, weights), len(self.betas)
        total = self._by_case(values[:, None], weights).sum(axis=2)
        in_betas = self._column_sums(terms, by_case[:count])
        totals = np.concatenate([total.T, in_betas, by_case[count:].sum(axis=2).T], axis=1)
        return Sums(totals, by_case[:count])

    def _column_sums(self, terms: list[TermValues], weights: Array) -> Array:
        """Sum each of the terms' columns over the rows, with each index's weights in turn."""
        (count, cases, _), width = weights.shape, self.betas.shape[1]
        sums = np.zeros((count, cases, width))
        for values, places in terms:
            if places.shape[1] == 1:
                sums[:, np.arange(cases), places[:, 0]] += np.einsum("...r,...r", weights, values)
            else:
                slots = places + width * np.arange(count * cases).reshape(count, cases, 1)
                by_slot = np.bincount(slots.ravel(), (weights * values).ravel(), sums.size)
                sums += by_slot.reshape(sums.shape)
        return sums[..., :-2].swapaxes(0, 1).reshape(cases, -1)


def _by_row(indexes: Array) -> Array:
    """Return a column for each index, with the cases' rows one below the other."""
    return indexes.reshape(len(indexes), -1).T


def _where_counted(terms: list[TermValues], weights: Array | None) -> list[TermValues]:
    """Put zero for an undefined value in a row of no weight, so that it spoils no sum."""
    return [
        term
        if weights is None or np.isfinite(term.values).all()
        else term._replace(values=np.where(weights > 0, term.values, 0))
        for term in terms
    ]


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
