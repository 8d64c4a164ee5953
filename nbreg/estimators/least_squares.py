"""Ordinary, weighted and feasible generalised least squares."""

from nbreg.estimators.base import Estimator
from nbreg.language.spec import Spec
from nbreg.registry import capabilities


class LeastSquares(Estimator):
    """The coefficients minimise the weighted sum of squared residuals."""

    noun = "least squares"
    provides = capabilities(
        "COEFFICIENTS SCORES LEVERAGE WEIGHTS CAN_ABSORB FULL_COVARIANCE MEANS ONE_MEAN "
        "LINEAR LEAST_SQUARES SUM_OF_SQUARES EXOGENOUS EXACT_REGRESSORS ADDED_TERMS LIKELIHOOD"
    )

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        is_ordinary = not spec.weights or spec.has_frequency_weights
        self.title = "OLS" if is_ordinary else "WLS" if spec.weight else "FGLS"
