"""Least squares corrected for classical measurement error of a known share of the variance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nbreg.design.design import Design
from nbreg.display.numbers import text
from nbreg.engine.blocked import Array, Block, times
from nbreg.engine.least_squares import Regression
from nbreg.errors import NbregError, listing
from nbreg.estimators.base import Estimator, Label, Solution, Task
from nbreg.language.expressions import Expr
from nbreg.language.functions import measurements
from nbreg.registry import Capability, capabilities

_MARGIN = 1e-10


@dataclass(frozen=True, eq=False)
class Corrected(Solution):
    """This solution has slopes that are corrected for noise.

    β solves Σ w [x u + (1 - r)(x - x̄)² β] = 0, the last product only for the noisy columns.

    The terms of that sum are the scores, so the sandwich allows for the error variances being
    estimated from the sample too. The reliabilities count as known.
    """

    noisy: Sequence[int]
    bread: Array
    loadings: Array
    """(1 - r)β of each noisy column, times its direction in the basis Q."""

    def scores(self, block: Block) -> Array:
        means = self.r_factor[0, self.noisy] / self.r_factor[0, 0]
        squares = np.square(block.values[:, self.noisy] - means)
        if block.weights is not None:
            squares *= block.weights[:, None]
        return times(super().scores(block) + times(squares, self.loadings), self.bread)


class ErrorsInVariables(Estimator):
    """This estimator corrects least squares for regressors of a known reliability r.

    It takes (1 - r)·SST from the diagonal of X'WX, which must stay positive definite.
    """

    title, noun = "Errors-in-variables", "reliability"
    provides = capabilities(
        "COEFFICIENTS SCORES WEIGHTS FULL_COVARIANCE MEANS ONE_MEAN LINEAR EXOGENOUS"
    )
    needs_sandwich = "always"  # The errors share the noise with the regressors.
    alone = "the correction holds for plain least squares only."
    reasons = {
        "fixed effects": "they take out an unknown share of the noise. Use an instrument.",
        "predict": "the corrected slopes are for true values, and the data holds noisy ones. "
        "Take out reliability to predict from those, or ask effect.",
        "standardize": "noise inflates the standard deviations. Ask effect: x += 1.",
        "versus": "the rival would need reliabilities of its own. Ask test instead.",
        Capability.ADDED_TERMS: "its regressions would need the correction too. Ask the model "
        "without reliability.",
    }

    def notes(self, label: Label) -> Iterator[str]:
        noisy = listing(f"{label(x.label)} (reliability {r:g})" for x, r in self.spec.reliability)
        yield (
            "Estimates and standard errors are corrected for classical measurement error in "
            f"{noisy}."
        )

    def solve(self, task: Task) -> Solution:
        ols, pairs = task.regress(), self.spec.reliability
        noisy = [_column(target, task.design, ols) for target, _ in pairs]
        noise_shares = 1 - np.array([reliability for _, reliability in pairs])
        directions, totals = ols.r_inverse[noisy], np.square(ols.r_factor[1:, noisy]).sum(axis=0)
        # The corrected X'WX is R'(I - E'E)R, and row j of E has the square (1 - rⱼ)/(1 - R²ⱼ).
        root = directions * np.sqrt(noise_shares * totals)[:, None]
        for (target, share), inflation in zip(pairs, (root**2).sum(axis=1), strict=True):
            if inflation > 1 - _MARGIN:
                r2 = 1 - (1 - share) / inflation
                raise NbregError(
                    f"The reliability of {target}, {share:g}, must exceed {text(r2, 3)}, its R² on "
                    "the other regressors: they cannot explain its noise. Raise the reliability, "
                    "or take out a regressor.",
                    target.at,
                )
        if np.linalg.norm(root, 2) ** 2 > 1 - _MARGIN:
            raise NbregError(
                f"The reliabilities of {listing(target for target, _ in pairs)} are too low "
                "together: the true values would be more than perfectly correlated. Raise one."
            )
        bread = np.linalg.inv(np.eye(len(ols.kept)) - root.T @ root)
        slopes = bread @ ols.qty
        return ols.extended(
            Corrected,
            qty=slopes,
            residual=ols.residual - ols.r_inverse @ (slopes - ols.qty),
            noisy=noisy,
            bread=bread,
            loadings=directions * (noise_shares * (directions @ slopes))[:, None],
        )


def _column(target: Expr, design: Design, ols: Regression) -> int:
    """Return a regressor's working column, or refuse it if its noise reaches another term."""
    if target in design.categories:
        message = f"{target} is a category, and reliability corrects only numbers."
        raise NbregError(f"{message} Take it out of reliability.", target.at)
    plain = [c for c in design.slopes if c.powers == ((target, 1),) and not c.dummies][:1]
    others = [c.term for c in design.slopes if c not in plain]
    for label, factors in [*((t, t.factors) for t in others), (design.outcome, [design.outcome])]:
        if any(measurements(factor) & measurements(target) for factor in factors):
            raise NbregError(
                f"reliability cannot correct {target}, because its noise is also in {label}. It "
                "needs a regressor that stands alone, in no power, product or other term.",
                target.at,
            )
    column, regressors = design.slopes.index(plain[0]) + 1, ols.problem.regressors
    omitted = [position for place, position in enumerate(regressors) if place not in ols.kept]
    shares = np.abs(ols.r_inverse[column] @ ols.coordinates[:, omitted]) * ols.lengths[column]
    if column in omitted or (shares > 1e-7 * ols.lengths[omitted]).any():
        raise NbregError(
            f"reliability cannot correct {target}: it is collinear with other regressors, so its "
            "R² on them is 1. Take out one of them.",
            target.at,
        )
    return column
