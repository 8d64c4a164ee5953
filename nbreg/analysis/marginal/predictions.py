"""Mean outcomes, with intervals that stay within the range that the outcome's family allows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from nbreg.fitting import Fit
from nbreg.inference.estimates import Array, Estimates

_QUANTILES = {"logit": special.logit, "probit": special.ndtri}


@dataclass(frozen=True, eq=False, kw_only=True)
class Predictions(Estimates):
    """Means μ(η). The ends of each interval are μ of the ends of the interval for η."""

    low: Array
    high: Array

    @cached_property
    def interval(self) -> tuple[Array, Array]:
        return self.low, self.high

    def take(self, places: Sequence[int]) -> Estimates:
        taken = super().take(places)
        assert isinstance(taken, Predictions)
        return replace(taken, low=self.low[list(places)], high=self.high[list(places)])


def from_index(fit: Fit, index: Estimates) -> Estimates:
    """The mean outcomes at these values of the linear index."""
    if fit.spec.family == "linear":
        return index
    with np.errstate(over="ignore", invalid="ignore"):
        means = index.each(fit.family.mean(index.values), fit.family.slope(index.values))
        low, high = map(fit.family.mean, index.interval)
    return Predictions(
        means.names, means.values, means.jacobian, means.covariance, means.level, low=low, high=high
    )


def to_index(fit: Fit, means: Estimates, complements: Array) -> Estimates:
    """The index η at which μ(η) is each of these averages.

    `complements` are the averages of μ(-η). They keep the digits that a probability near 1 lacks.
    """
    if fit.spec.family == "linear":
        return means
    tiny = np.finfo(float).tiny
    if quantile := _QUANTILES.get(fit.spec.family):
        index = quantile(np.maximum(np.minimum(means.values, complements), tiny))
        index = np.where(means.values > complements, -index, index)
    else:
        index = np.log(np.maximum(means.values, tiny))
    return means.each(index, 1 / fit.family.slope(index))
