"""Every estimator, kind of error and request, and what each needs of a model.

The parser, Tab completion, the help text, the explorer and the manual's table all read this file.
A pair is allowed only if the model provides every capability that the other side needs.
"""

from enum import Enum, auto
from typing import NamedTuple

FAMILIES = {
    "linear": "least_squares.LeastSquares",
    "logit": "glm.Logit",
    "probit": "glm.Probit",
    "poisson": "glm.Poisson",
    "ordered logit": "ordered.OrderedLogit",
    "ordered probit": "ordered.OrderedProbit",
    "multinomial": "multinomial.Multinomial",
    "negbin": "negbin.NegativeBinomial",
    "tobit": "tobit.Tobit",
}
"""For each value of the option `family`, the module in `estimators` and its class."""

FAMILY_OPTIONS = {"limits": "tobit", "censored": "tobit"}
"""The options that belong to one family. A comparison's other columns go without them."""

BASE_OUTCOMES = ("multinomial",)
"""The families in which `base` may name a level of the outcome."""

METHODS = {
    "jump": "discontinuity.Discontinuity",
    "instruments": "two_stage.TwoStage",
    "random": "random_effects.RandomEffects",
    "serial": "prais_winsten.PraisWinsten",
    "reliability": "errors_in_variables.ErrorsInVariables",
    "quantile": "quantile.QuantileRegression",
    "selection": "heckman.Heckman",
}
"""The estimators that a model calls for by having a value for this attribute of its Spec."""

DID = {
    "imputation": "imputation.Imputation",
    "callaway-santanna": "callaway_santanna.CallawaySantAnna",
    "callaway-santanna never": "callaway_santanna.NeverTreatedControls",
    "sun-abraham": "sun_abraham.SunAbraham",
}
"""The estimator for each value of the option `did`."""


class VarianceEntry(NamedTuple):
    """An entry has the class's path in `variance`, and an example of what follows the kind."""

    path: str
    argument: str = ""

    @property
    def takes_lags(self) -> bool:
        return self.argument.isdigit()

    @property
    def takes_clusters(self) -> bool:
        return bool(self.argument) and not self.takes_lags


VARIANCES = {
    "classical": VarianceEntry("classical.Classical"),
    "robust": VarianceEntry("robust.White"),
    "hc0": VarianceEntry("robust.White"),
    "hc2": VarianceEntry("robust.LeverageAdjusted"),
    "hc3": VarianceEntry("robust.LeverageAdjusted"),
    "bootstrap": VarianceEntry("bootstrap.RowBootstrap"),
    "cluster": VarianceEntry("cluster.Cluster", "firm"),
    "cluster within": VarianceEntry("strata.Stratified", "firm within region"),
    "cluster using cr2": VarianceEntry("cr2.BellMcCaffrey", "firm"),
    "cluster using wild": VarianceEntry("wild.WildCluster", "firm"),
    "cluster using jackknife": VarianceEntry("jackknife.Jackknife", "firm"),
    "cluster using bootstrap": VarianceEntry("bootstrap.ClusterBootstrap", "firm"),
    "hac": VarianceEntry("hac.NeweyWest", "4"),
    "driscoll-kraay": VarianceEntry("hac.DriscollKraay", "2"),
}
"""The values of the option `se`. One that ends in "using" and a word is a method of its kind."""


class Capability(Enum):
    """Something that holds for a model, and that a request or an option may rest on."""

    COEFFICIENTS = auto()
    """It has named coefficients with a covariance."""
    SCORES = auto()
    """Its estimates are, to first order, a sum of each row's scores."""
    LEVERAGE = auto()
    """Each row has a leverage."""
    WEIGHTS = auto()
    """Rows can be weighted."""
    SINGLE_ROWS = auto()
    """Each row is one observation, with its own place in time. Frequency weights take this away."""
    SMOOTH = auto()
    """Its estimates follow the rows' weights without jumps."""
    CAN_ABSORB = auto()
    """Its slopes stay consistent beside many fixed effects."""
    ABSORBS = auto()
    """It has absorbed fixed effects."""
    FULL_COVARIANCE = auto()
    """Nothing is absorbed, so every part of a prediction has a standard error."""
    MEANS = auto()
    """It gives the mean of the outcome, or the probability of each outcome."""
    ONE_MEAN = auto()
    """That is a single number, which rises with x'β."""
    LINEAR = auto()
    """The outcome is x'β plus an error."""
    LEAST_SQUARES = auto()
    """The coefficients minimise a sum of squares, so the identities of least squares hold."""
    SUM_OF_SQUARES = auto()
    """They minimise a sum of squares of the rows, which may have been transformed first."""
    RANDOM_EFFECTS = auto()
    """The rows of a unit share a part of their error."""
    EXOGENOUS = auto()
    """No regressor is instrumented."""
    FIRST_STAGE = auto()
    """Some regressor is instrumented."""
    EXACT_REGRESSORS = auto()
    """The data holds the regressors' true values."""
    ADDED_TERMS = auto()
    """It can be fitted again with further terms, which a Wald test then judges."""
    LIKELIHOOD = auto()
    """It maximises a likelihood, and can do so under restrictions."""
    TREATMENT_EFFECTS = auto()
    """Its estimates are average effects on the treated, and no slopes of an equation."""
    CUTOFF = auto()
    """It compares local lines on the two sides of a cutoff."""
    COUNTS = auto()
    """The outcome is a count, whose variance the model ties to its mean."""


_NO_METHOD = "nbreg has no method for that pair."


class Need(NamedTuple):
    """A need has what a feature rests on, and the reason to give if the estimator has none."""

    capabilities: tuple[Capability, ...]
    reason: str = _NO_METHOD


def _needs(names: str, reason: str = _NO_METHOD) -> Need:
    """Return a need of these capabilities. A refusal tells of the first that a model lacks."""
    return Need(tuple(Capability[name] for name in names.split()), reason)


def capabilities(names: str) -> frozenset[Capability]:
    """Return the capabilities of these names, which have spaces between them."""
    return frozenset(_needs(names).capabilities)


_NO_MEAN = "it needs one mean of the outcome. Ask effect or predict, which give each outcome's."
_PLAIN = "Ask it of the plain linear model."
_SET_ERRORS = "the family sets the distribution of the errors."
_SERIAL = "it is for least squares. se: hac allows for serial correlation."
_RANDOM = "it is a test of random effects. Ask it of y ~ x | random(firm)."

REQUESTS = {
    "test": _needs("COEFFICIENTS"),
    "estimate": _needs("COEFFICIENTS"),
    "chow": _needs("ADDED_TERMS"),
    "versus": _needs("ADDED_TERMS EXOGENOUS"),
    "effect": _needs("MEANS"),
    "turning": _needs("ONE_MEAN", _NO_MEAN),
    "crossing": _needs("ONE_MEAN", _NO_MEAN),
    "standardize": _needs(
        "LINEAR EXACT_REGRESSORS", "the slopes are not in the outcome's units. Ask effect: x += sd."
    ),
    "predict": _needs("MEANS EXACT_REGRESSORS"),
    "partial": _needs("LEAST_SQUARES", f"only least squares splits into two steps. {_PLAIN}"),
    "omit": _needs(
        "LEAST_SQUARES",
        "short = long + β·δ is an identity of least squares. Write both formulas in one cell, with "
        "sample: common.",
    ),
    "sensitivity": _needs("LEAST_SQUARES", f"its bounds are for least squares. {_PLAIN}"),
    "vary": _needs("COEFFICIENTS"),
    "equation": _needs("MEANS"),
    "derive": _needs("LEAST_SQUARES", f"its steps are those of OLS. {_PLAIN}"),
    "collinearity": _needs("LEAST_SQUARES", f"its variance formula is for least squares. {_PLAIN}"),
    "diagnose": _needs("ADDED_TERMS ONE_MEAN", "its tests need one residual for each row."),
    "unit_root": _needs("SINGLE_ROWS"),
    "influence": _needs(
        "LEAST_SQUARES",
        "its measures are those of least squares. Ask the plain linear model, or refit with a "
        "where line that leaves a row out.",
    ),
    "first_stage": _needs("FIRST_STAGE", "it has no first stage. Write y ~ x | educ ~ z for one."),
    "fixed_effects": _needs("ABSORBS", "it has no fixed effects. Absorb some: y ~ x | firm."),
    "describe": _needs("COEFFICIENTS"),
    "explain": _needs("COEFFICIENTS"),
    "plot": _needs("COEFFICIENTS"),
    "explore": _needs("COEFFICIENTS"),
}
"""The requests, each of which is a file in `analysis` and a method of the result."""

VERBS = (*REQUESTS, "across")
"""All requests of a cell. `across` asks the columns of a comparison together."""

WITHOUT_FORMULA = ("describe", "unit_root")
"""The requests that a cell may put to the data itself."""

NEEDS = REQUESTS | {
    "fixed effects": _needs(
        "CAN_ABSORB",
        "their estimates would bias the slopes. Use dummies, C(x), if the groups are large.",
    ),
    "weights": _needs("WEIGHTS"),
    "lag, lead or diff": _needs("SINGLE_ROWS"),
    "weights: fgls": _needs("LEAST_SQUARES", "it models least-squares residuals. Use se: robust."),
    "plot: coefficients": _needs("COEFFICIENTS"),
    "plot: effect": REQUESTS["effect"],
    "plot: fit": _needs("ONE_MEAN", _NO_MEAN),
    "plot: residuals": _needs(
        "LINEAR",
        "they are neither normal nor of one variance, even in the right model. Ask plot: fit.",
    ),
    "plot: partial": REQUESTS["partial"],
    "effect of an absorbed variable": _needs("FULL_COVARIANCE"),
    "effect on a family's mean": _needs("FULL_COVARIANCE"),
    "effect relative to a level": _needs("FULL_COVARIANCE"),
    "test using F": _needs("LINEAR", "its tests are chi². Take out using F."),
    "test using lm": _needs(
        "LEAST_SQUARES FULL_COVARIANCE", "it rests on least-squares residuals. Take out using lm."
    ),
    "test using permutation": _needs(
        "ADDED_TERMS EXOGENOUS",
        "a new assignment would not reach all that its estimates rest on. Test the treatment, or "
        "the instrument, in a plain regression.",
    ),
    "test using permutation between rows": _needs("SINGLE_ROWS"),
    "test using lr": _needs("LIKELIHOOD", "it maximises no likelihood. Take out using lr."),
    "versus with a rival that is not nested": _needs(
        "LINEAR", "its test is for least squares. Fit the terms of both, and ask test."
    ),
    "versus with other fixed effects": _needs(
        "LINEAR", "absorbed effects have no standard errors. Write them as dummies: C(year)."
    ),
    "diagnose: Breusch-Pagan": _needs("LINEAR FULL_COVARIANCE", _SET_ERRORS),
    "diagnose: White": _needs("LINEAR FULL_COVARIANCE", _SET_ERRORS),
    "diagnose: White on ŷ": _needs("LINEAR EXOGENOUS", _SET_ERRORS),
    "diagnose: RESET": _needs("EXOGENOUS ONE_MEAN", "it needs one fitted value for each row."),
    "diagnose: Overdispersion": _needs("COUNTS", "it is for family: poisson or negbin."),
    "diagnose: Jarque-Bera": _needs("LINEAR", _SET_ERRORS),
    "diagnose: Durbin-Watson": _needs("SUM_OF_SQUARES FULL_COVARIANCE SINGLE_ROWS", _SERIAL),
    "diagnose: ARCH": _needs("SUM_OF_SQUARES FULL_COVARIANCE SINGLE_ROWS", _SERIAL),
    "diagnose: Hausman": _needs("RANDOM_EFFECTS", _RANDOM),
    "diagnose: Mundlak": _needs("RANDOM_EFFECTS", _RANDOM),
    "diagnose: Breusch-Pagan for effects": _needs("RANDOM_EFFECTS", _RANDOM),
    "unit_root: residuals": _needs(
        "LEAST_SQUARES FULL_COVARIANCE", f"its p-values are for least squares. {_PLAIN}"
    ),
    "diagnose: Breusch-Godfrey": _needs("LEAST_SQUARES FULL_COVARIANCE SINGLE_ROWS", _SERIAL),
}
"""All that a model may be refused: requests, forms of them, and options."""

VARIANTS = {
    Capability.CUTOFF: {
        **dict.fromkeys(("se: robust", "se: hc0", "se: cluster"), "bias_corrected.BiasCorrected"),
        "diagnose": "cutoff.checks.diagnose",
        "explain": "cutoff.words.explain",
        "plot: fit": "cutoff.picture.plot",
    },
    Capability.TREATMENT_EFFECTS: {
        "se: cluster using wild": "wild.WildScores",
        "test using permutation": "coefficients.sharp_null.permutation_test",
    },
}
"""The features that a model with a capability has in a form of its own, whatever the usual form
needs. Each has a module in `variance` or `analysis`, and the class or function in it."""


def variant(feature: str, provides: frozenset[Capability]) -> str | None:
    """Return the path of a feature's form for a model with these capabilities, if it has one."""
    forms = (paths.get(feature) for needed, paths in VARIANTS.items() if needed in provides)
    return next(filter(None, forms), None)
