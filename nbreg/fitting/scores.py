"""Score tests: whether residuals are uncorrelated with columns that they were not fitted to."""

from dataclasses import replace

import numpy as np

from nbreg.engine.blocked import Array
from nbreg.estimators.base import Solution
from nbreg.fitting.fit import Fit
from nbreg.inference.distributions import Statistic
from nbreg.inference.estimates import Estimates


def score_test(fit: Fit, solution: Solution, directions: Array) -> Statistic:
    """Return s'·M⁻¹·s for s = D'u, with a meat M of the model's kind and no small-sample factor.

    D = block · `directions` is orthonormal. With classical errors this is n·R² of u on D.
    """
    meat = fit.variance.plain().covariance(replace(solution, r_inverse=directions), fit.sample)
    # The residuals were not fitted to these directions, so they show every group's noise there.
    meat = replace(meat, groups=[way._replace(decisive=way.decisive[:0]) for way in meat.groups])
    sums = (solution.r_factor @ directions).T @ (solution.r_factor @ solution.residual)
    return Estimates([], sums * np.sqrt(meat.scale), np.eye(len(sums)), meat).wald(chi2=True)
