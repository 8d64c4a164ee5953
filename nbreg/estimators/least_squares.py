"""Ordinary, weighted and feasible generalised least squares."""

from nbreg.estimators.base import Estimator
from nbreg.language.spec import Spec
from nbreg.registry import Capability


class LeastSquares(Estimator):
    """It provides everything but a first stage and the units' effects."""

    noun = "least squares"
    provides = frozenset(Capability) - {
        Capability.FIRST_STAGE,
        Capability.ABSORBS,
        Capability.RANDOM_EFFECTS,
        Capability.COUNTS,
        Capability.CUTOFF,
        Capability.TREATMENT_EFFECTS,
    }

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        is_ordinary = not spec.weights or spec.has_frequency_weights
        self.title = "OLS" if is_ordinary else "WLS" if spec.weight else "FGLS"
