"""The middle of the sandwich, in the basis Q where the bread is the identity. Unscaled."""

from collections.abc import Callable, Iterator

import numpy as np

from nbreg.engine.least_squares import Solution
from nbreg.engine.tall import Array, Block, Grouping, add_by_group, gram

LEVERAGE_ONE = 1 - 1e-10


def heteroskedastic(solution: Solution) -> Array:
    """Σ sᵢsᵢ'."""
    return solution.tall.total(lambda block: gram(solution.scores(block)))


def leverage_adjusted(solution: Solution, power: int) -> tuple[Array, Array]:
    """Σ sᵢsᵢ'/(1 - hᵢ)^power, and Σ qᵢqᵢ' over the rows of leverage one, which add nothing."""

    def per_block(block: Block) -> Array:
        q, residuals = solution.factors(block)
        leverage = solution.leverage(block, q)
        alone = leverage > LEVERAGE_ONE
        blind = q[alone].T @ q[alone]
        spare = 1 - leverage if power == 2 else np.sqrt(1 - leverage)
        q *= np.where(alone, 0, residuals / spare)[:, None]
        return np.stack([gram(q), blind])

    meat, blind = solution.tall.total(per_block)
    return meat, blind


def cluster_sums(solution: Solution, *groupings: Grouping) -> list[Array]:
    """For each grouping, the scores summed within its groups: groups × coefficients."""

    def per_chunk(blocks: Iterator[Block]) -> list[Array]:
        sums = [np.zeros((solution.to_q.shape[1], grouping.size)) for grouping in groupings]
        for block in blocks:
            scores = solution.scores(block)
            for grouping, total in zip(groupings, sums, strict=True):
                add_by_group(total, block.rows.codes(grouping.key), scores)
        return sums

    return [sums.T for sums in solution.tall.fold(per_chunk, lambda a, b: list(map(np.add, a, b)))]


def bartlett(scores: Array, earlier: Callable[[int], Array], lags: int) -> Array:
    """Newey-West: Γ₀ + Σ (1 - j/(L + 1))(Γⱼ + Γⱼ'). `earlier(j)` is each row's jth lag, or -1."""
    meat = gram(scores)
    for lag in range(1, lags + 1):
        before = earlier(lag)
        if (has := before >= 0).any():
            cross = gram(scores[has], scores[before[has]])
            meat += (1 - lag / (lags + 1)) * (cross + cross.T)
    return meat
