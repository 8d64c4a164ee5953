"""Score tests: whether residuals are uncorrelated with columns that they were not fitted to."""

from dataclasses import replace

import numpy as np

from nbreg.data.sample import Sample
from nbreg.engine.least_squares import Solution
from nbreg.engine.tall import Array
from nbreg.fitting.covariances import covariance
from nbreg.inference.distributions import Statistic
from nbreg.inference.estimates import Estimates
from nbreg.language.options import Errors
from nbreg.language.spec import Spec


def score_test(spec: Spec, sample: Sample, solution: Solution, directions: Array) -> Statistic:
    """s'·M⁻¹·s, for s = D'u and its meat M of the model's kind, with no small-sample factor.

    D = block · `directions` is orthonormal. With classical errors this is n·R² of u on D.
    """
    if spec.se.kind in ("hc2", "hc3"):
        spec = replace(spec, se=Errors("hc0"))
    meat = covariance(spec, sample, replace(solution, to_q=directions))
    # The residuals were not fitted to these directions, so they show every group's noise there.
    meat = replace(meat, groups=[way._replace(decisive=way.decisive[:0]) for way in meat.groups])
    sums = (solution.triangle @ directions).T @ (solution.triangle @ solution.residual)
    return Estimates([], sums * np.sqrt(meat.scale), np.eye(len(sums)), meat).wald(chi2=True)
