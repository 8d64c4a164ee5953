"""The middle of the sandwich, in the basis Q where the bread is the identity. Unscaled."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from nbreg.engine.blocked import (
    Array,
    Block,
    BlockedMatrix,
    ChunkSource,
    Grouping,
    add_by_group,
    cross_products,
    gram,
    per_observation,
    times,
)
from nbreg.engine.cholesky import FEW_ROWS, keeps_digits
from nbreg.engine.least_squares import Regression
from nbreg.engine.leverage import Preview

T = TypeVar("T")
LEVERAGE_ONE = 1 - 1e-10
_WINDOWS = 10_000  # that are summed at a time


def _fold_with_preview(
    solution: Regression,
    matrix: BlockedMatrix,
    groupings: list[Grouping],
    per_chunk: Callable[[Iterator[Block]], T],
    merge: Callable[[T, T], T],
) -> tuple[T, Preview]:
    """Make one pass over the solution's `matrix`, taking a preview of the design too."""
    n = matrix.sample.n_rows

    def with_preview(blocks: Iterator[Block]) -> tuple[T, list[Preview]]:
        parts = []

        def previewed(block: Block) -> Block:
            parts.append(Preview.of(solution, block, n, groupings))
            return block

        return per_chunk(map(previewed, blocks)), parts

    total, parts = matrix.fold(with_preview, lambda a, b: (merge(a[0], b[0]), a[1] + b[1]))
    return total, Preview.joined(parts)


def heteroskedastic(solution: Regression, n: int) -> tuple[Array, Preview]:
    """Return Σ sᵢsᵢ', the sum of the observations' squared scores in the `n` rows."""

    def in_basis(blocks: Iterator[Block]) -> Array:
        scores = (per_observation(solution.scores(block), block.rows, 0.5) for block in blocks)
        return sum(map(gram, scores), np.zeros(()))

    def in_columns(blocks: Iterator[Block]) -> Array:
        """Sum eᵢ²xᵢxᵢ' for as long as that keeps its digits, and turn only the sum to Q."""
        unit = np.sqrt(solution.total_weight / n)  # It keeps the squares of weights within range.
        to_basis, to_residual = solution.r_inverse[:-1] * unit, solution.residual / unit
        products, rest = np.zeros((len(to_basis),) * 2), np.zeros(())
        for values, weights, rows in blocks:
            pulls = times(values, to_residual)
            roots = per_observation(pulls if weights is None else pulls * weights, rows, 0.5)
            added, block = cross_products(values[:, :-1], roots, rows, solution.matrix.dummies)
            if not keeps_digits(extended := products + added):
                rest = gram(times(block.weighted(), to_basis)) + in_basis(blocks)
                break
            products = extended
        meat = gram(to_basis, times(products, to_basis))
        return (meat + meat.T) / 2 + rest

    per_chunk = in_columns if n > FEW_ROWS and solution.has_plain_scores else in_basis
    return _fold_with_preview(solution, solution.matrix, [], per_chunk, np.add)


def leverage_adjusted(solution: Regression, power: int) -> tuple[Array, Array]:
    """Return Σ sᵢsᵢ'/(1 - hᵢ)^power, and the rows of Q with leverage one, which add nothing."""

    def per_block(block: Block) -> tuple[Array, Array]:
        q, residuals = solution.factors(block)
        leverage = per_observation(solution.leverage(block, q), block.rows)
        alone = leverage > LEVERAGE_ONE
        decisive = q[alone]
        spare = 1 - leverage if power == 2 else np.sqrt(1 - leverage)
        q *= np.where(alone, 0, residuals / spare)[:, None]
        return gram(per_observation(q, block.rows, 0.5)), decisive

    return solution.matrix.reduce(per_block, lambda a, b: (a[0] + b[0], np.vstack([a[1], b[1]])))


def cluster_sums(solution: Regression, groupings: list[Grouping]) -> tuple[list[Array], Preview]:
    """For each grouping, sum the scores within its groups, as groups × coefficients."""

    def per_chunk(blocks: Iterator[Block]) -> list[Array]:
        sums = [np.zeros((solution.size, grouping.size)) for grouping in groupings]
        for block in blocks:
            scores = solution.scores(block)
            for grouping, total in zip(groupings, sums, strict=True):
                add_by_group(total, block.rows.codes(grouping.key), scores)
        return sums

    sums, preview = _fold_with_preview(
        solution, solution.matrix, groupings, per_chunk, lambda a, b: list(map(np.add, a, b))
    )
    return [total.T for total in sums], preview


def clustered_in_order(solution: Regression, by_group: ChunkSource, grouping: Grouping) -> Array:
    """Return the sum of the groups' squared sums of scores, without a table of those sums.

    `by_group` has the rows in one chunk, with those of each group next to each other.
    """

    def per_chunk(blocks: Iterator[Block]) -> Array:
        meat = np.zeros((solution.size,) * 2)
        open_group, open_sum = -1, np.zeros(solution.size)  # The next block may add to this group.
        for block in blocks:
            codes = block.rows.codes(grouping.key)
            places = np.cumsum(np.diff(codes, prepend=open_group) != 0)
            sums = np.zeros((solution.size, places[-1] + 1))
            sums[:, 0] = open_sum
            add_by_group(sums, places, solution.scores(block))
            open_group, open_sum = codes[-1], sums[:, -1].copy()
            sums[:, -1] = 0
            meat += gram(sums.T)
        return meat + np.outer(open_sum, open_sum)

    return solution.matrix.over(by_group).fold(per_chunk, np.add)


def newey_west(
    solution: Regression, in_order: ChunkSource, periods: Array, lags: int
) -> tuple[Array, Preview]:
    """Return `bartlett` of the scores. `in_order` has the rows in one chunk, in order of time."""

    def per_chunk(blocks: Iterator[Block]) -> Array:
        return bartlett(map(solution.scores, blocks), periods, lags)

    return _fold_with_preview(solution, solution.matrix.over(in_order), [], per_chunk, np.add)


def bartlett(blocks: Iterable[Array], periods: Array, lags: int) -> Array:
    """Return Γ₀ + Σ (1 - j/(L + 1))(Γⱼ + Γⱼ') of blocks of scores, whose rows' `periods` rise.

    Two rows that are j periods apart share L + 1 - j windows of L + 1 periods. So this is the sum
    of every window's squared sum of scores, over L + 1. That sum changes only when a row enters
    the window or leaves it, so the time does not depend on L. No block is longer than the first.
    """
    meat, window, entered = np.zeros(()), lags + 1, 0
    totals = np.zeros((0, 0))  # Column i, counted in a ring, has the sum of the first i scores.
    for scores in blocks:
        if not entered:
            most_in_window = (
                np.searchsorted(periods, periods + window) - np.arange(len(periods))
            ).max()
            totals = np.zeros((scores.shape[1], most_in_window + len(scores) + 1))
        before = totals[:, [entered % totals.shape[1]]]
        places = np.arange(entered + 1, entered + len(scores) + 1) % totals.shape[1]
        totals[:, places] = before + np.cumsum(scores.T, axis=1)
        entries, entered = periods[entered : entered + len(scores)], entered + len(scores)
        until = periods[entered] if entered < len(periods) else periods[-1] + window
        leaving = slice(*np.searchsorted(periods, [entries[0] - window, until - window]))
        changes = np.sort(np.append(entries, periods[leaving] + window), kind="stable")
        durations = np.diff(changes, append=until)
        changes, durations = changes[durations > 0], durations[durations > 0]
        for start in range(0, len(changes), _WINDOWS):
            ends = changes[start : start + _WINDOWS]
            sums = totals.take(np.searchsorted(periods, ends, "right") % totals.shape[1], axis=1)
            sums -= totals.take(np.searchsorted(periods, ends - lags) % totals.shape[1], axis=1)
            sums *= np.sqrt(durations[start : start + _WINDOWS])
            meat = meat + gram(sums.T)
    return meat / window
