"""The likelihood ratio test of linear restrictions."""

import numpy as np

from nbreg.analysis.coefficients.hypotheses import Hypothesis
from nbreg.errors import NbregError
from nbreg.fitting import Fit
from nbreg.fitting.support import require_support
from nbreg.inference.distributions import Statistic
from nbreg.inference.estimates import Estimates


def likelihood_ratio(fit: Fit, hypothesis: Hypothesis, gap: Estimates) -> Statistic:
    """Maximise the likelihood again where every `gap` is zero, and return twice what is lost."""
    require_support("test using lr", fit.spec)
    if not fit.variance.is_classical:
        raise NbregError(
            f"test using lr cannot go with se: {fit.estimator.se}: the likelihood ratio takes the "
            "whole distribution to be right, and is not robust. Take out using lr for the Wald "
            "test, or write se: classical."
        )
    if curved := [each for each in hypothesis.restrictions if not each.linear]:
        message = "The LR test takes linear restrictions. Take out using lr for the Wald test."
        raise NbregError(message, curved[0].at)
    size = len(gap.values)
    basis, triangle = np.linalg.qr(gap.jacobian.T, "complete")
    nearest = -basis[:, :size] @ np.linalg.solve(triangle[:size].T, gap.values)
    ratio = fit.solution.ratio_against(nearest, basis[:, size:], fit.n)
    if not np.isfinite(ratio):
        raise NbregError(
            "The fit under the null did not converge, as happens when the null is very far from "
            "the estimates. Take out using lr for the Wald test."
        )
    return Statistic(ratio, "chi2", size, method="LR")
