"""What goes with what. A feature whose needs a model does not meet is refused, with the reason."""

from nbreg.errors import NbregError
from nbreg.estimators import estimator_of
from nbreg.estimators.base import Estimator
from nbreg.language.expressions import is_call
from nbreg.language.functions import LAGS
from nbreg.language.spec import Spec
from nbreg.registry import NEEDS, Capability, Need, capabilities, variant
from nbreg.variance import variance_of

_KEPT_BY_EFFECTS = capabilities(
    "COEFFICIENTS SCORES LEVERAGE WEIGHTS CAN_ABSORB MEANS ONE_MEAN LINEAR LEAST_SQUARES "
    "EXOGENOUS FIRST_STAGE EXACT_REGRESSORS ADDED_TERMS SUM_OF_SQUARES LIKELIHOOD COUNTS "
    "TREATMENT_EFFECTS"
)
"""The capabilities of an estimator that still hold when it absorbs fixed effects."""
_ON_REGRESSORS = (
    "the fixed effects would explain the squared residuals even if the variance were constant. "
    "White on ŷ asks the same question."
)
_REPEATED_ROWS = (
    "it needs a row for each observation, with its own place in the data. If the rows are "
    "averages of so many observations, take out the word frequency."
)
_OVER_TIME = (
    "fixed effects make residuals correlated even if the errors are not. Cluster by unit to allow "
    "for serial correlation."
)
_LOST_TO_EFFECTS = {
    "effect of an absorbed variable": "its levels have no coefficients. Move it left of the |, as "
    "C(x).",
    "effect on a family's mean": "its standard error needs those of the effects. Ask for it as "
    "percent or as elasticity, or write the effects as dummies, C(x).",
    "effect relative to a level": "its standard error needs those of the effects. Model the "
    "outcome's log, or write the effects as dummies, C(x).",
    "diagnose: Breusch-Pagan": _ON_REGRESSORS,
    "diagnose: White": _ON_REGRESSORS,
    "diagnose: Breusch-Godfrey": _OVER_TIME,
    "diagnose: Durbin-Watson": _OVER_TIME,
    "diagnose: ARCH": _OVER_TIME,
    "test using lm": "n·R² overstates when the effects use up many rows. Take out using lm.",
}


def provided(estimator: Estimator) -> frozenset[Capability]:
    """Return the capabilities of a model: its estimator's, as far as fixed effects leave them."""
    spec, provides = estimator.spec, estimator.provides
    if spec.formula.effects:
        provides = provides & _KEPT_BY_EFFECTS | {Capability.ABSORBS}
    if estimator.is_smooth:
        provides |= {Capability.SMOOTH}
    single = {Capability.SINGLE_ROWS}
    return provides - single if spec.has_frequency_weights else provides | single


def obstacle(feature: str, spec: Spec, need: Need | None = None) -> tuple[str, str] | None:
    """Return what rules a feature of `registry.NEEDS` out and why, or None if nothing does."""
    estimator, need = estimator_of(spec), need or NEEDS[feature]
    if feature in estimator.refusals:
        return estimator.noun, estimator.refusals[feature]
    if variant(feature, estimator.provides):
        return None
    for lacking in (c for c in need.capabilities if c not in provided(estimator)):
        if lacking is Capability.SINGLE_ROWS:
            return "frequency weights", _REPEATED_ROWS
        if lacking in estimator.provides:
            return "absorbed fixed effects", _LOST_TO_EFFECTS.get(feature, need.reason)
        return estimator.noun, estimator.reasons.get(
            feature, estimator.reasons.get(lacking, need.reason)
        )
    return None


def require_support(feature: str, spec: Spec, need: Need | None = None) -> None:
    """Refuse a feature that the model cannot have."""
    if cause := obstacle(feature, spec, need):
        # Other features begin with a word that the user types, which keeps its lower case.
        subject = feature.capitalize() if feature == "fixed effects" else feature
        raise NbregError(f"{subject} cannot go with {cause[0]}: {cause[1]}")


def check_model(spec: Spec) -> None:
    """Refuse a model whose own options do not go together."""
    se = estimator_of(spec).se
    if spec.formula.effects:
        require_support("fixed effects", spec)
    if spec.weights:
        require_support("weights" if spec.weight else "weights: fgls", spec)
    nodes = [*spec.expressions, *spec.filters] if spec.has_frequency_weights else []
    if any(is_call(part, LAGS) for node in nodes for part in node.walk()):
        require_support("lag, lead or diff", spec)
    require_support(f"se: {se.key}", spec, variance_of(se, spec).needs)
