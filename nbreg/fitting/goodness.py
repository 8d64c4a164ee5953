"""How well a solution fits: sums of squares, R² and the test of all slopes."""

from dataclasses import dataclass
from functools import singledispatch

import numpy as np

from nbreg.engine.glm import Maximum
from nbreg.engine.least_squares import Solution
from nbreg.errors import NbregError
from nbreg.inference.covariance import Covariance
from nbreg.inference.distributions import Statistic
from nbreg.inference.estimates import Estimates


@dataclass(frozen=True)
class Goodness:
    """`statistics` are the measures of fit that apply, by their names in `glance()`."""

    statistics: dict[str, float]
    note: str = ""
    centred: bool = True
    """Whether R² and the total sum of squares are about the mean."""

    def __getitem__(self, name: str) -> float:
        return self.statistics[name]


@singledispatch
def goodness(solution: Solution, n: int) -> Goodness:
    """Weights count as scaled to a mean of one. R² is centred if the columns span a constant."""
    triangle, df = solution.triangle, n - solution.rank
    scale = n / solution.total_weight
    within = float(np.square(triangle[1:, -1]).sum())
    about_mean = within + (solution.absorbed.between[-1] if solution.absorbed else 0)
    centred = _spans_constant(solution)
    outcome = triangle @ solution.problem.pick([-1])[:, 0]
    total = about_mean if centred else float(np.square(outcome).sum())
    resid = solution.ss_resid
    resid = total if centred and solution.rank == 1 else resid
    statistics = {
        "n": n,
        "df_resid": df,
        "r2": 1 - resid / total,
        "adj_r2": 1 - resid / total * (n - centred) / df,
        "sigma": float(np.sqrt(scale * resid / df)),
        "ss_total": scale * total,
        "ss_model": scale * (total - resid),
        "ss_resid": scale * resid,
    }
    if solution.absorbed:
        statistics["within_r2"] = 1 - resid / within if within else np.nan
    if centred:
        return Goodness(statistics)
    fitted = (outcome - triangle @ solution.residual)[1:]
    spread = fitted @ fitted
    squared = (fitted @ outcome[1:]) ** 2 / spread / about_mean if spread else np.nan
    note = (
        f"With no intercept R² is uncentred. The centred R² is {1 - resid / about_mean:.3f}, and "
        f"corr(y, ŷ)² is {squared:.3f}."
    )
    return Goodness(statistics, note.replace("-", "−"), centred=False)


@goodness.register
def _by_likelihood(solution: Maximum, n: int) -> Goodness:
    """McFadden's pseudo-R² is 1 - ℓ/ℓ₀, with ℓ₀ from a constant alone."""
    own, null = solution.log_likelihoods * (n / solution.total_weight)
    statistics = {
        "n": n,
        "df_resid": n - solution.rank,
        "log_likelihood": own,
        "pseudo_r2": 1 - own / null,
    }
    return Goodness(statistics)


def _spans_constant(solution: Solution) -> bool:
    if solution.absorbed or 0 in solution.problem.regressors:
        return True
    triangle = solution.triangle
    left = triangle[:, 0] - triangle @ (solution.to_q @ solution.coordinates[:, 0])
    return bool(np.linalg.norm(left) < 1e-10 * abs(triangle[0, 0]))


def overall_test(solution: Solution, covariance: Covariance, n: int) -> Statistic | None:
    """Test that all slopes are zero, so that the fit has no part outside the constant's direction.

    A likelihood with classical errors is set against that of the constant alone. Any other model
    gets the Wald test.
    """
    directions = np.eye(len(solution.kept))
    if 0 in solution.problem.regressors:
        directions = directions[1:]
    elif not solution.absorbed and _spans_constant(solution):
        directions = np.linalg.qr(solution.coordinates[:, :1], "complete")[0].T[1:]
    if not len(directions):
        return None
    against_constant = len(directions) < len(solution.kept)
    if isinstance(solution, Maximum) and against_constant and not covariance.groups:
        fitted, null = solution.log_likelihoods * (n / solution.total_weight)
        return Statistic(2 * (fitted - null), "chi2", len(directions), method="LR")
    try:
        return Estimates([], directions @ solution.target, directions, covariance).wald()
    except NbregError:  # too few clusters, or a perfect fit: the notes say so
        return None
