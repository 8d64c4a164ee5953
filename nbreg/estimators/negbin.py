"""The negative binomial model NB2: a count whose mean is μ = exp(x'β), with variance μ + α·μ²."""

import numpy as np
import pandas as pd
from scipy import special

from nbreg.design.rows import Rows
from nbreg.design.summary import Summary
from nbreg.engine.blocked import Array
from nbreg.engine.newton import Derivatives
from nbreg.engine.responses import LOG
from nbreg.errors import NbregError
from nbreg.estimators.base import Estimator, Solution, Task
from nbreg.estimators.glm import Poisson, check_count
from nbreg.estimators.likelihood import JOINT, NO_LEVERAGE, Distribution, maximise
from nbreg.language.expressions import Expr
from nbreg.registry import Capability

_LEAST_EXCESS = 1e-6  # α times the mean, which is the share by which the variance exceeds that mean
_SERIES_FROM = 50  # From this 1/α on, differences of gamma functions would lose their digits.


class NegativeBinomial(Estimator):
    """The mean is a Poisson model's, and the variance is larger."""

    title, noun = "Negative binomial", "a negative binomial model"
    equation, scale = Poisson.equation, Poisson.scale
    statistic_labels = {"alpha": "Overdispersion α", "alpha_std_error": "Std. error of α"}
    without_dispersion = "poisson"
    provides = JOINT | {Capability.ONE_MEAN, Capability.COUNTS}
    reasons = {
        **NO_LEVERAGE,
        Capability.CAN_ABSORB: "their estimates would bias α and the slopes. Use family: poisson "
        "with clustered errors, which allows any variance.",
    }

    def solve(self, task: Task) -> Solution:
        outcome = task.design.outcome
        check_count(self.spec.family, outcome, summary := task.sample.summary(outcome))
        if summary.min == summary.max:
            raise task.constant_outcome()
        return maximise(task, _NegativeBinomial(outcome, summary), "negative binomial")


def _rising(y: Array, size: float) -> Array:
    """Return log(Γ(y + size)/Γ(size)/sizeʸ), its slope in log α less y, and its curvature.

    The size is 1/α.
    """
    top = y + size
    if size < _SERIES_FROM:
        value = special.gammaln(top) - special.gammaln(size) - y * np.log(size)
        first = size * (special.digamma(top) - special.digamma(size))
        second = size**2 * (special.zeta(2, top) - special.zeta(2, size))
    else:
        growth, rest = np.log1p(y / size), _stirling(top) - _stirling(np.array([size]))
        value = (top - 0.5) * growth - y + rest[0]
        first = size * (growth + rest[1]) + y / (2 * top)
        second = size**2 * rest[2] - y * (size + (top + size) / (2 * top)) / top
    return np.array([value, -first, first + second])


def _stirling(x: Array) -> Array:
    """Return what log Γ(x) exceeds Stirling's formula by, and two derivatives, for a large x."""
    terms = np.array([1 / (12 * x), -1 / (360 * x**3), 1 / (1260 * x**5)])
    return np.array([[1, 1, 1], [-1, -3, -5], [2, 12, 30]]) @ terms / [x**0, x, x * x]


class _NegativeBinomial(Distribution):
    """Its one ancillary parameter is log α."""

    responses, logged = (LOG,), "alpha"

    def __init__(self, outcome: Expr, summary: Summary) -> None:
        self.outcome, self.mean = outcome, summary.mean
        excess = max(summary.sd**2 / self.mean - 1, 0.1)
        self.start = np.log([self.mean]), np.log([excess / self.mean])

    def derivatives(
        self, outcome: Array, indexes: Array, ancillary: Array, rows: Rows
    ) -> Derivatives:
        index, size = indexes[:, 0], np.exp(-ancillary[0])
        # Counts have few distinct values, and gamma functions are slow.
        codes, counts = pd.factorize(outcome)
        by_count = _rising(counts, size)
        by_count[0] -= special.gammaln(counts + 1)
        value, first, second = by_count.take(codes, axis=1)
        mean = np.exp(index)
        excess = mean / size
        log_ratio, share = np.log1p(excess), 1 / (1 + excess)
        score, shrunk, spread = (outcome - mean) * share, mean * share, size * log_ratio
        curvature = (outcome + size) * shrunk * share / size
        information = {
            (0, 0): curvature,
            (0, 1): score * shrunk / size,
            (1, 1): curvature + spread - 2 * shrunk - second,
        }
        return Derivatives(
            value + outcome * (index - log_ratio) - spread,
            np.array([score, first + spread + score]).T,
            information,
        )

    def check(self, ancillary: Array) -> None:
        if np.exp(ancillary[0]) * self.mean < _LEAST_EXCESS:
            raise NbregError(
                f"The negative binomial's α goes to zero, its boundary: given the regressors, "
                f"{self.outcome} shows no overdispersion. At α = 0 the model is Poisson's, so use "
                "family: poisson."
            )
