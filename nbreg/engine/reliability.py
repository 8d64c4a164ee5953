"""Least squares corrected for classical measurement error of a known share of the variance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nbreg.engine.least_squares import Solution
from nbreg.engine.tall import Array, Block, times


@dataclass(frozen=True, eq=False)
class Corrected(Solution):
    """β solves Σ w [x u + (1 - r)(x - x̄)² β] = 0, the last product only for the noisy columns.

    The terms of that sum are the scores, so the sandwich allows for the error variances being
    estimated from the sample too. The reliabilities count as known.
    """

    noisy: Sequence[int]
    bread: Array
    loadings: Array
    """(1 - r)β of each noisy column, times its direction in the basis Q."""

    def variance(self, n: int) -> None:
        """The errors share the noise with the regressors, so only a sandwich is valid."""

    def scores(self, block: Block) -> Array:
        means = self.triangle[0, self.noisy] / self.triangle[0, 0]
        squares = np.square(block.values[:, self.noisy] - means)
        if block.weights is not None:
            squares *= block.weights[:, None]
        return times(super().scores(block) + times(squares, self.loadings), self.bread)


def noise_root(ols: Solution, noisy: Sequence[int], reliabilities: Array) -> Array:
    """E, with X'WX - diag((1 - r)·SST) = R'(I - E'E)R.

    The squared length of its jth row is (1 - rⱼ)/(1 - R²ⱼ).
    """
    totals = np.square(ols.triangle[1:, noisy]).sum(axis=0)
    return ols.to_q[noisy] * np.sqrt((1 - reliabilities) * totals)[:, None]


def correct(ols: Solution, noisy: Sequence[int], reliabilities: Array) -> Corrected:
    """Take (1 - r)·SST from the diagonal of X'WX. What is left must be positive definite."""
    root = noise_root(ols, noisy, reliabilities)
    bread = np.linalg.inv(np.eye(len(ols.kept)) - root.T @ root)
    target, directions = bread @ ols.target, ols.to_q[noisy]
    return ols.extended(
        Corrected,
        target=target,
        residual=ols.residual - ols.to_q @ (target - ols.target),
        noisy=noisy,
        bread=bread,
        loadings=directions * ((1 - reliabilities) * (directions @ target))[:, None],
    )
