"""The design term by term, in a block of rows as each of several cases would have it.

In any row at most one column of a term is not zero, so a term is that value and that column's
place, however many levels it has. Both have an axis for the cases and one for the rows, and an
axis along which nothing changes has length one. A category that the cases set is then a mere shift.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from math import prod
from typing import NamedTuple

import numpy as np

from nbreg.analysis.marginal.variables import is_step
from nbreg.design.rows import Rows
from nbreg.engine.blocked import times
from nbreg.engine.responses import Response
from nbreg.fitting import Fit
from nbreg.language.expressions import Call, Expr, is_call
from nbreg.language.functions import Dual, differentiate, extreme, free_variables, parts
from nbreg.sources.columns import Array


class Layout(NamedTuple):
    """A layout says what a term is a product of, and where its columns are."""

    numbers: Sequence[tuple[Expr, float]]
    """Each with its centre, and as often as its power."""
    categories: Sequence[Expr]
    places: Array
    """The column's place for each combination of levels. Past the design's columns comes the
    place of offsets, and last that of the levels that have no column."""
    is_plain: bool = False
    """Whether it is a single column of the design, with no category."""

    def moves_with(self, nodes: Collection[Expr]) -> bool:
        """Tell whether the term depends on any of these variables."""
        factors = [*(node for node, _ in self.numbers), *self.categories]
        return any(part in nodes for factor in factors for part in parts(factor))


class TermValues(NamedTuple):
    """For each case and row, a term's value and the place of the column that has it."""

    values: Array
    places: Array


def layouts(fit: Fit) -> list[Layout]:
    """List the layouts of the model's terms and of its offsets."""
    design, width = fit.design, len(fit.design.columns)
    listed = [Layout([(node, 0.0)], [], np.array(width)) for node in fit.spec.formula.offsets]
    for _, group in groupby(enumerate(design.columns), lambda pair: pair[1].term):
        columns = list(group)
        powers, categories = columns[0][1].powers, [factor for factor, _ in columns[0][1].dummies]
        places = np.full([len(design.categories[c].texts) + 1 for c in categories], width + 1)
        for place, column in columns:
            places[tuple(level for _, level in column.dummies)] = place
        numbers = [(x, design.centres.get(x, 0.0)) for x, power in powers for _ in range(power)]
        listed.append(Layout(numbers, categories, places, not categories))
    return listed


@dataclass(frozen=True)
class Scenarios:
    """These are some rows as each of some `cases` would have them."""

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
            for (node, _), factor in zip(term.numbers, self._numbers(term), strict=True):
                value, slope = value * factor, slope * factor + value * self._each(node, rate)
            slopes.append(TermValues(slope, self._places(term)))
        return slopes

    def _numbers(self, layout: Layout) -> list[Array]:
        return [self._each(node, Rows.numbers) - centre for node, centre in layout.numbers]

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


class Block:
    """A block sums over some rows, whose index is that of the `shared` columns plus some terms.

    Each sum has a row for each case, with the total and then its gradient in the parameters. Its
    `weights` are one for each row, or for each case and row, or None if they are equal.
    """

    def __init__(self, fit: Fit, rows: Rows, shared: list[int]) -> None:
        self.shared, self.ancillary = shared, fit.ancillary
        self.matrix = fit.design.matrix(rows, [fit.design.columns[place] for place in shared])
        self.shared_index = times(self.matrix, fit.betas[shared]).T[:, None]
        self.betas = np.column_stack([fit.betas.T, np.tile([1, 0], (fit.betas.shape[1], 1))])

    def means(self, response: Response, terms: list[TermValues], weights: Array | None) -> Array:
        """Sum the response's mean."""
        terms = _where_counted(terms, weights)
        indexes = self._indexes(terms, self.shared_index)
        means, by_indexes = response.evaluate(_by_row(indexes), self.ancillary)
        return self._sums(means, by_indexes, terms, weights)

    def slopes(
        self,
        response: Response,
        terms: list[TermValues],
        slopes: list[TermValues],
        weights: Array | None,
    ) -> Array:
        """Sum the slope of the response's mean, where some terms have these `slopes`."""
        terms, slopes = _where_counted(terms, weights), _where_counted(slopes, weights)
        indexes, rates = np.broadcast_arrays(
            self._indexes(terms, self.shared_index), self._indexes(slopes, np.zeros(1))
        )
        slope, by_indexes, by_rates = response.along(
            _by_row(indexes), self.ancillary, _by_row(rates)
        )
        sums = self._sums(slope, by_indexes, terms, weights)
        in_betas = self._column_sums(slopes, self._by_case(by_rates, weights), with_shared=False)
        sums[:, 1 : 1 + in_betas.shape[1]] += in_betas
        return sums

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
    ) -> Array:
        """Sum values whose gradient is in the indexes and then in the ancillary parameters."""
        by_indexes, by_ancillary = np.split(self._by_case(gradient, weights), [len(self.betas)])
        total = self._by_case(values[:, None], weights).sum(axis=2)
        in_betas = self._column_sums(terms, by_indexes, with_shared=True)
        return np.hstack([total.T, in_betas, by_ancillary.sum(axis=2).T])

    def _column_sums(self, terms: list[TermValues], weights: Array, with_shared: bool) -> Array:
        """Sum each of the design's columns over the rows, with each index's weights in turn."""
        (count, cases, _), width = weights.shape, self.betas.shape[1]
        sums = np.zeros((count, cases, width))
        if with_shared:
            sums[..., self.shared] = weights @ self.matrix
        for values, places in terms:
            if places.shape[1] == 1:
                sums[:, np.arange(cases), places[:, 0]] += np.einsum("...r,...r", weights, values)
            else:
                slots = places + width * np.arange(count * cases).reshape(count, cases, 1)
                by_slot = np.bincount(slots.ravel(), (weights * values).ravel(), sums.size)
                sums += by_slot.reshape(sums.shape)
        return np.hstack(list(sums[..., :-2]))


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
