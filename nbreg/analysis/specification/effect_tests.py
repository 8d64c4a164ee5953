"""Tests of random effects: whether there are any, and whether they are unrelated to x."""

from dataclasses import replace

import numpy as np

from nbreg.analysis.specification.residual_tests import Tests
from nbreg.design.rows import Rows
from nbreg.engine.blocked import Array, per_observation
from nbreg.errors import NbregError
from nbreg.estimators.base import Solution
from nbreg.estimators.random_effects import QuasiDemeaned, rounding_of_means
from nbreg.estimators.transformed import regression_on
from nbreg.fitting import Fit
from nbreg.inference.distributions import Statistic
from nbreg.inference.estimates import Estimates

_NEGLIGIBLE = 1e-8
_ALIKE = "No regressor varies both within and between units, so the two estimators agree."


class _BelowZero(Statistic):
    """The data point to a variance below zero, which is no evidence for one above it."""

    @property
    def p_value(self) -> float:
        return 1.0


def breusch_pagan_effects(fit: Fit) -> Tests:
    """Test for effects by how much the pooled residuals of a unit go together.

    This is Baltagi and Li's form for unbalanced panels: n²(Σᵢ(Σₜû)²/Σû² − 1)²/(2(ΣTᵢ² − n)).
    """
    solution = _solution(fit)
    panel, total = solution.panel, solution.total_weight
    pooled = regression_on(solution.problem, total, panel.summary(panel.means))
    sums = panel.weights * (panel.means @ pooled.residual)

    def squares(rows: Rows) -> Array:
        block = solution.problem.matrix.block(rows)
        weights = np.ones(rows.n) if block.weights is None else block.weights
        pulls = weights[:, None] * np.column_stack(
            [block.values @ pooled.residual, np.ones(rows.n)]
        )
        return per_observation(pulls**2, rows).sum(axis=0)

    # What is left are the sums over pairs of different rows of a unit.
    pairs = np.array([sums @ sums, panel.weights @ panel.weights]) - fit.sample.reduce(squares)
    value = (fit.n * pairs[0] / pooled.ss_resid) ** 2 / (2 * pairs[1])
    kind = Statistic if pairs[0] > 0 else _BelowZero
    return {"breusch_pagan_effects": kind(float(value), "chi2", side=1)}


def hausman(fit: Fit) -> Tests:
    """Compare what fixed effects estimate with the same by random effects, with classical errors.

    If the difference of their covariances is not positive definite, both take the error variance
    of fixed effects, and what the two estimate alike is left out.
    """
    solution = _solution(fit)
    within = solution.panel.within
    shared = within.coordinates @ solution.r_inverse
    # Along each axis, random effects have this share of the variance of fixed effects.
    shares, axes = np.linalg.eigh(shared @ shared.T)
    gaps, differs = axes.T @ within.coordinates @ solution.residual, shares < 1 - _NEGLIGIBLE
    if not differs.any():
        raise NbregError(_ALIKE)
    row_variance = within.ss_resid / (fit.n - within.rank)
    variances = row_variance - solution.classical_variance(fit.n) * shares
    if variances.min() <= _NEGLIGIBLE * row_variance:
        gaps, variances = gaps[differs], row_variance * (1 - shares[differs])
    return {"hausman": Statistic(float(np.sum(gaps**2 / variances)), "chi2", len(gaps))}


def mundlak(fit: Fit) -> Tests:
    """Add the units' means of the regressors at the same θ, and test them by the model's errors."""
    solution = _solution(fit)
    panel, problem, width = solution.panel, solution.problem, solution.matrix.width
    slopes = [column for column in problem.regressors if column]
    source = [*range(width - 1), *slopes, -1]
    means = (panel.means * (1 - solution.thetas)[:, None])[:, source]

    def fill(rows: Rows, out: Array) -> Array | None:
        block = solution.matrix.block(rows)
        out[:, : width - 1], out[:, -1] = block.values[:, :-1], block.values[:, -1]
        out[:, width - 1 : -1] = means[rows.codes(panel.unit.key), width - 1 : -1]
        return block.weights

    wider_problem = replace(
        problem,
        shift=problem.shift[source],
        rounding=rounding_of_means(panel)[source],
        regressors=[*problem.regressors, *range(width - 1, len(source) - 1)],
    )
    regression = regression_on(wider_problem, solution.total_weight, panel.summary(means), fill)
    if (added := regression.rank - solution.rank) < 1:
        raise NbregError(_ALIKE)
    covariance = fit.variance.covariance(regression.extended(Solution), fit.sample)
    directions = np.eye(regression.rank)[-added:]
    return {"mundlak": Estimates([], regression.qty[-added:], directions, covariance).wald()}


def _solution(fit: Fit) -> QuasiDemeaned:
    assert isinstance(fit.solution, QuasiDemeaned)
    return fit.solution
