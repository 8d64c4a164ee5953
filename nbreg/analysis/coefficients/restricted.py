"""The tests that rest on the fit under linear restrictions: LM and the likelihood ratio."""

from dataclasses import replace

import numpy as np

from nbreg.engine.blocked import Array
from nbreg.errors import NbregError
from nbreg.fitting import Fit
from nbreg.fitting.scores import score_test
from nbreg.inference.distributions import Statistic
from nbreg.inference.estimates import Estimates


def restricted_step(gap: Estimates) -> tuple[Array, Array, Array]:
    """Return the shortest step, in the basis of the scores, after which every `gap` is zero.

    With it come orthonormal bases of the directions that the null fixes and that it leaves free.
    """
    size = len(gap.values)
    basis, triangle = np.linalg.qr(gap.jacobian.T, "complete")
    fixed, free = basis[:, :size], basis[:, size:]
    return -fixed @ np.linalg.solve(triangle[:size].T, gap.values), fixed, free


def lagrange_multiplier(fit: Fit, gap: Estimates) -> Statistic:
    """Test the restricted residuals against the directions that the null takes out of the model.

    With classical errors this is n·R². Otherwise it is Wooldridge's robust form.
    """
    solution, (step, fixed, _) = fit.solution, restricted_step(gap)
    restricted = replace(solution, residual=solution.residual - solution.r_inverse @ step)
    return score_test(fit, restricted, solution.r_inverse @ fixed)


def likelihood_ratio(fit: Fit, gap: Estimates) -> Statistic:
    """Maximise the likelihood again where every `gap` is zero, and return twice what is lost."""
    if not fit.variance.is_classical:
        raise NbregError(
            f"test using lr cannot go with se: {fit.estimator.se}: the likelihood ratio takes the "
            "whole distribution to be right, and is not robust. Take out using lr for the Wald "
            "test, or write se: classical."
        )
    step, _, free = restricted_step(gap)
    if not np.isfinite(ratio := fit.solution.ratio_against(step, free, fit.n)):
        raise NbregError(
            "The fit under the null did not converge, as happens when the null is very far from "
            "the estimates. Take out using lr for the Wald test."
        )
    return Statistic(ratio, "chi2", len(gap.values), method="LR")
