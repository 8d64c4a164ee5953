"""The middle of the sandwich, in the basis Q where the bread is the identity. Unscaled."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from nbreg.engine.blocked import Array, Block, Grouping, Rows, add_by_group, gram, per_observation
from nbreg.engine.least_squares import Regression
from nbreg.engine.leverage import Preview

T = TypeVar("T")
LEVERAGE_ONE = 1 - 1e-10


def fold_scores(
    solution: Regression,
    n: int,
    groupings: list[Grouping],
    per_chunk: Callable[[Iterator[tuple[Array, Rows]]], T],
    merge: Callable[[T, T], T],
) -> tuple[T, Preview]:
    """Make one pass over the scores of the `n` rows, taking a preview of the design too."""

    def with_preview(blocks: Iterator[Block]) -> tuple[T, list[Preview]]:
        parts = []

        def scores(block: Block) -> tuple[Array, Rows]:
            parts.append(Preview.of(solution, block, n, groupings))
            return solution.scores(block), block.rows

        return per_chunk(map(scores, blocks)), parts

    total, parts = solution.matrix.fold(with_preview, lambda a, b: (merge(a[0], b[0]), a[1] + b[1]))
    return total, Preview.joined(parts)


def heteroskedastic(solution: Regression, n: int) -> tuple[Array, Preview]:
    """Return Σ sᵢsᵢ', the sum of the observations' squared scores."""

    def per_chunk(blocks: Iterator[tuple[Array, Rows]]) -> Array:
        return sum((gram(per_observation(*block, 0.5)) for block in blocks), np.zeros(()))

    return fold_scores(solution, n, [], per_chunk, np.add)


def all_scores(solution: Regression, n: int) -> tuple[Array, Preview]:
    """Return the scores of every row, in the sample's order."""
    parts, preview = fold_scores(
        solution, n, [], lambda blocks: [scores.copy() for scores, _ in blocks], list.__add__
    )
    return np.concatenate(parts), preview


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

    def per_chunk(blocks: Iterator[tuple[Array, Rows]]) -> list[Array]:
        sums = [np.zeros((solution.size, grouping.size)) for grouping in groupings]
        for scores, rows in blocks:
            for grouping, total in zip(groupings, sums, strict=True):
                add_by_group(total, rows.codes(grouping.key), scores)
        return sums

    n = solution.matrix.sample.n_rows
    sums, preview = fold_scores(
        solution, n, groupings, per_chunk, lambda a, b: list(map(np.add, a, b))
    )
    return [total.T for total in sums], preview


def bartlett(scores: Array, earlier: Callable[[int], Array], lags: int) -> Array:
    """Newey-West: Γ₀ + Σ (1 - j/(L + 1))(Γⱼ + Γⱼ'). `earlier(j)` is each row's jth lag, or -1."""
    meat = gram(scores)
    for lag in range(1, lags + 1):
        before = earlier(lag)
        if (has := before >= 0).any():
            cross = gram(scores[has], scores[before[has]])
            meat += (1 - lag / (lags + 1)) * (cross + cross.T)
    return meat
