"""What goes with what. A pair outside this table is refused, never approximated."""

from nbreg.errors import NbregError
from nbreg.language.spec import Spec

TRAITS = {
    "effects": "absorbed fixed effects",
    "instruments": "two-stage least squares",
    "binary": "logit or probit",
    "poisson": "a Poisson model",
    "reliability": "reliability",
}
"""The ways in which a model can differ from least squares."""


def _each(traits: str, reason: str) -> dict[str, str]:
    return dict.fromkeys(traits.split(), reason)


_NOT_PLAIN = "instruments binary poisson reliability"
_LINEAR = "Take out family to ask it of the linear model."
_LEVERAGE = _each("instruments reliability", "leverage is not defined there. Use se: robust.")
_UNCORRECTED = "its regressions would need the correction too. Ask the model without reliability."
_FAMILY_ERRORS = _each("binary poisson", "the family sets the distribution of the errors.")
_ON_REGRESSORS = {
    **_FAMILY_ERRORS,
    "effects": "the fixed effects would explain the squared residuals even if the variance were "
    "constant. White on ŷ asks the same question.",
}
_ENDOGENOUS_FIT = "the fitted values hold the endogenous regressors."

REFUSED: dict[str, dict[str, str]] = {
    "fixed effects": {
        "binary": "their estimates would bias the slopes. Use dummies, C(x), if the groups are "
        "large, or a linear probability model."
    },
    "instruments": _each(
        "binary poisson reliability", "two stages are consistent only for the plain linear model."
    ),
    "reliability": {
        **_each("binary poisson", "the correction holds for a linear model only."),
        "effects": "they take out an unknown share of the noise. Use an instrument.",
    },
    "weights: fgls": _each(_NOT_PLAIN, "it models least-squares residuals. Use se: robust."),
    "se: hc2": _LEVERAGE,
    "se: hc3": _LEVERAGE,
    "effect of an absorbed variable": {
        "effects": "its levels have no coefficients. Move it left of the |, as C(x)."
    },
    "effect on a family's mean": {
        "effects": "its standard error needs those of the effects. Ask for it as percent or as "
        "elasticity, or write the effects as dummies, C(x)."
    },
    "effect relative to a level": {
        "effects": "its standard error needs those of the effects. Model the outcome's log, or "
        "write the effects as dummies, C(x)."
    },
    "predict": {
        "effects": "its intervals need the effects' own standard errors. Write the effects as "
        "dummies, C(x). The sample's fitted values are m.fitted.",
        "reliability": "the corrected slopes are for true values, and the data holds noisy ones. "
        "Take out reliability to predict from those, or ask effect.",
    },
    "standardize": {
        **_each(
            "binary poisson", "the slopes are not in the outcome's units. Ask effect: x += sd."
        ),
        "reliability": "noise inflates the standard deviations. Ask effect: x += 1.",
    },
    "partial": {
        "instruments": "the coefficient is a ratio of two slopes. Ask partial of the first stage "
        "and of the reduced form, each as a model of its own.",
        **_each("binary poisson", f"only least squares splits into two steps. {_LINEAR}"),
        "reliability": "the noise is in what is left over too. Take out reliability.",
    },
    "omit": _each(
        _NOT_PLAIN,
        "short = long + β·δ is an identity of least squares. Write both formulas in one cell, "
        "with sample: common.",
    ),
    "sensitivity": {
        "instruments": "its bounds are for least squares. Ask it of the instrument in the reduced "
        "form: what explains that away explains this away.",
        **_each("binary poisson", f"its bounds are for least squares. {_LINEAR}"),
        "reliability": "its bounds are for least squares. Take out reliability.",
    },
    "collinearity": {
        "instruments": "precision there rests on the instruments. Ask first_stage.",
        **_each("binary poisson", f"its variance formula is for least squares. {_LINEAR}"),
        "reliability": "its variance formula is for least squares. Take out reliability.",
    },
    "plot: residuals": _each(
        "binary poisson",
        "they are neither normal nor of one variance, even in the right model. Ask plot: fit.",
    ),
    "test using F": _each("binary poisson", "its tests are chi². Take out using F."),
    "chow": {
        "effects": "the groups would need effects of their own. Put the products in the formula, "
        "as in y ~ x + x:group | firm, and ask test: group.",
        "reliability": _UNCORRECTED,
    },
    "versus": {
        "instruments": "the two models would rest on different instruments. Fit the larger one, "
        "and ask test about the terms that it adds.",
        "reliability": "the rival would need reliabilities of its own. Ask test instead.",
    },
    "versus with a rival that is not nested": _each(
        "binary poisson", "its test is for least squares. Fit the terms of both, and ask test."
    ),
    "versus with other fixed effects": {
        "poisson": "absorbed effects have no standard errors. Write them as dummies: C(year)."
    },
    "influence": _each(
        _NOT_PLAIN,
        "its measures are those of least squares. Ask the plain linear model, or refit with a "
        "where line that leaves a row out.",
    ),
    "diagnose": {"reliability": _UNCORRECTED},
    "diagnose: Breusch-Pagan": _ON_REGRESSORS,
    "diagnose: White": _ON_REGRESSORS,
    "diagnose: White on ŷ": {**_FAMILY_ERRORS, "instruments": _ENDOGENOUS_FIT},
    "diagnose: RESET": {"instruments": _ENDOGENOUS_FIT},
    "diagnose: Jarque-Bera": _FAMILY_ERRORS,
    "diagnose: Breusch-Godfrey": {
        **_each(_NOT_PLAIN, "it is for least squares. se: hac allows for serial correlation."),
        "effects": "fixed effects make residuals correlated even if the errors are not. Cluster "
        "by unit to allow for serial correlation.",
    },
    "test using lm": {
        "effects": "n·R² overstates when the effects use up many rows. Take out using lm.",
        **_each(_NOT_PLAIN, "it rests on least-squares residuals. Take out using lm."),
    },
}
"""For a feature or a request, the traits that rule it out, each with the reason."""


def traits(spec: Spec) -> list[str]:
    has = {
        "effects": spec.formula.effects,
        "instruments": spec.formula.endogenous,
        "binary": spec.family in ("logit", "probit"),
        "poisson": spec.family == "poisson",
        "reliability": spec.reliability,
    }
    return [trait for trait in TRAITS if has[trait]]


def refusal(feature: str, spec: Spec) -> str:
    """Why the model cannot have this feature or answer this request, or "" if it can."""
    reasons = REFUSED.get(feature, {})
    for trait in traits(spec):
        if trait in reasons:
            return f"{feature} cannot go with {TRAITS[trait]}: {reasons[trait]}"
    return ""


def require_support(feature: str, spec: Spec) -> None:
    if reason := refusal(feature, spec):
        raise NbregError(reason)


def check_model(spec: Spec) -> None:
    features = {
        "fixed effects": spec.formula.effects,
        "instruments": spec.formula.endogenous,
        "reliability": spec.reliability,
        "weights: fgls": isinstance(spec.weights, str),
        f"se: {spec.se.kind}": True,
    }
    for feature, used in features.items():
        if used:
            require_support(feature, spec)
