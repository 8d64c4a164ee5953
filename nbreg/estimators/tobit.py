"""Tobit and censored regression, in which a normal outcome is seen only up to a limit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from nbreg.design.rows import Rows
from nbreg.design.values import is_single
from nbreg.display.numbers import text
from nbreg.engine.blocked import Array
from nbreg.engine.likelihoods import BERNOULLI_PROBIT
from nbreg.engine.newton import Derivatives
from nbreg.engine.responses import LINEAR, Response, normal_density
from nbreg.errors import NbregError, count, listing
from nbreg.estimators.base import Estimator, Label, Solution, Task
from nbreg.estimators.likelihood import JOINT, NO_LEVERAGE, Distribution, maximise
from nbreg.language.spec import Spec
from nbreg.registry import Capability

_LEAST_SIGMA = 1e-7  # as a share of the outcome's standard deviation
_FAR = 1e100  # It stands for a limit that the outcome does not have.


class Tobit(Estimator):
    """A latent outcome is x'β plus a normal error. A censored row shows only a bound on it."""

    title, noun = "Tobit", "a Tobit model"
    equation, scale = "{}* = {} + u", "changes in the latent outcome, not in the observed one"
    caveat = (
        "It is a change in the latent outcome, which is what would be seen with no limit. It is "
        "neither the effect on the observed outcome nor that among the rows that are not censored. "
        "The line effect gives the first of those, and effect: on uncensored the second."
    )
    statistic_labels = {"sigma": "σ of the latent error", "sigma_std_error": "Std. error of σ"}
    provides, reasons = JOINT | {Capability.ONE_MEAN}, NO_LEVERAGE

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        if spec.censored:
            self.title = "Censored normal"
            self.caveat = (
                "It is a change in the outcome as it would be uncensored, not as recorded."
            )

    def solve(self, task: Task) -> Solution:
        distribution = _Censored(self.spec, task)
        outcome, summary = task.design.outcome, distribution.summary
        places = listing(distribution.places, "or") or "anywhere"
        censored = sum(distribution.places.values())
        if censored == summary.n:
            raise NbregError(
                f"{outcome} is censored in every row, {places}, and a Tobit model needs some "
                "values that are seen exactly. Check the limits and the filter.",
                outcome.at,
            )
        if not censored:
            raise NbregError(
                f"{outcome} is never censored {places}: it runs from {text(summary.min)} to "
                f"{text(summary.max)}. Say where it is cut off, as in limits: none, 100 or "
                "censored: cens == 1. If it is not, take out family: tobit.",
                outcome.at,
            )
        return maximise(task, distribution, "Tobit")


@dataclass(frozen=True, kw_only=True)
class _Limited(Response):
    """This is a response of a normal outcome that is seen between two limits."""

    low: float
    high: float

    def standardised(self, indexes: Array, ancillary: Array) -> tuple[float, Array, Array]:
        """Return σ, and how many σ the lower limit and the upper one lie above each index."""
        sigma = np.exp(ancillary[0])
        low, high = (np.array([[self.low], [self.high]]) - indexes[:, 0]) / sigma
        return sigma, np.maximum(low, -_FAR), np.minimum(high, _FAR)


def _log_between(low: Array, high: Array) -> Array:
    """Return log(Φ(high) − Φ(low)), from the tail in which it keeps its digits."""
    near, far = special.log_ndtr([np.minimum(high, -low), np.minimum(low, -high)])
    return near + np.log(-np.expm1(far - near))


class _ObservedMean(_Limited):
    """The mean of the latent outcome after it is clipped at the limits."""

    def evaluate(self, indexes: Array, ancillary: Array) -> tuple[Array, Array]:
        sigma, low, high = self.standardised(indexes, ancillary)
        spread = sigma * (normal_density(low) - normal_density(high))
        below, above = (abs(z) * special.ndtr(-abs(z)) for z in (low, high))
        mean = np.clip(indexes[:, 0], self.low, self.high) + spread - sigma * (below - above)
        return mean, np.array([np.exp(_log_between(low, high)), spread]).T


class _UncensoredProbability(_Limited):
    """The probability that the latent outcome lies between the limits."""

    def evaluate(self, indexes: Array, ancillary: Array) -> tuple[Array, Array]:
        sigma, low, high = self.standardised(indexes, ancillary)
        at_low, at_high = normal_density(low), normal_density(high)
        gradient = [(at_low - at_high) / sigma, low * at_low - high * at_high]
        return np.exp(_log_between(low, high)), np.array(gradient).T


class _UncensoredMean(_Limited):
    """The mean of the outcome, given that it lies between the limits."""

    def evaluate(self, indexes: Array, ancillary: Array) -> tuple[Array, Array]:
        sigma, low, high = self.standardised(indexes, ancillary)
        ends = np.array([low, high])
        densities = np.exp(-ends * ends / 2 - _log_between(low, high)) / np.sqrt(2 * np.pi)
        mills_ratio = densities[0] - densities[1]
        by_ends = densities * (mills_ratio - ends) * [[1], [-1]]
        gradient = [1 - by_ends.sum(axis=0), sigma * (mills_ratio - (ends * by_ends).sum(axis=0))]
        return indexes[:, 0] + sigma * mills_ratio, np.array(gradient).T


class _Censored(Distribution):
    """Its one ancillary parameter is log σ."""

    logged = "sigma"

    def __init__(self, spec: Spec, task: Task) -> None:
        self.outcome, self.marker, sample = task.design.outcome, spec.censored, task.sample
        low, high = spec.limits or (None if self.marker else 0.0, None)
        limits = np.array([-np.inf if low is None else low, np.inf if high is None else high])
        # A limit of 0.1 must meet the 0.1 of a column that is stored in single precision.
        precision = np.float32 if is_single(sample.head.column(self.outcome)) else float
        self.low, self.high = limits.astype(precision).tolist()
        self.summary = sample.summary(self.outcome)
        if self.summary.min == self.summary.max:
            raise task.constant_outcome()

        def tally(rows: Rows) -> Array:
            sides = np.array(self._sides(rows.numbers(self.outcome), rows))
            return sides.sum(axis=1) if rows.frequencies is None else sides @ rows.frequencies

        below, above = map(int, sample.reduce(tally))
        upper = [f"at {text(high)}"] if high is not None else []
        upper += [f"by the rule {self.marker}"] if self.marker else []
        self.places = {} if low is None else {f"from below at {text(low)}": below}
        """For each way to be censored, in words, the number of such rows."""
        if upper:
            self.places[f"from above {listing(upper, 'or')}"] = above
        self.statistics = {"n_censored": sum(self.places.values())}
        self.start = np.array([self.summary.mean]), np.log([self.summary.sd])
        self.named_responses = self._responses(low, high)
        self.responses = [self.named_responses.get("observed", LINEAR)]

    def _responses(self, low: float | None, high: float | None) -> dict[str, Response]:
        """Return the responses by name. All but the latent one need limits that all rows share."""
        latent = replace(LINEAR, phrase="the latent value of {}")
        if self.marker:
            return {"latent": latent}
        between = "{}" if high is None else f"{{}} < {text(high)}"
        if low is not None:
            between = f"{{}} > {text(low)}" if high is None else f"{text(low)} < {between}"
        shared: dict[str, Any] = {"low": self.low, "high": self.high, "unit": self.summary.sd}
        return {
            "observed": _ObservedMean(index_name="latent", **shared),
            "probability": _UncensoredProbability(
                kind="probability", phrase=f"the probability that {between}", **shared
            ),
            "uncensored": _UncensoredMean(phrase=f"the mean of {{}}, given {between}", **shared),
            "latent": latent,
        }

    def _sides(self, outcome: Array, rows: Rows) -> tuple[Array, Array]:
        """Mark the rows that are censored from below, and those that are from above."""
        above = outcome >= self.high
        if self.marker:
            above |= rows.truth(self.marker) == 1
        return (outcome <= self.low) & ~above, above

    def derivatives(
        self, outcome: Array, indexes: Array, ancillary: Array, rows: Rows
    ) -> Derivatives:
        # The working block's outcome has been shifted, which may round it off the limit.
        below, above = self._sides(rows.numbers(self.outcome), rows)
        censored, sigma = np.flatnonzero(below | above), np.exp(ancillary[0])
        z = (np.clip(outcome, self.low, self.high) - indexes[:, 0]) / sigma
        log_likelihood = -0.5 * z * z - (ancillary[0] + 0.5 * np.log(2 * np.pi))
        # These are minus the first and second derivatives in z. A censored row is a probit's.
        pull, curvature, is_seen = z.copy(), np.ones(len(z)), ~(below | above)
        bounds = below[censored].astype(float), z[censored]
        log_likelihood[censored] = BERNOULLI_PROBIT.kernel(*bounds)
        slope, curvature[censored] = BERNOULLI_PROBIT.derivatives(*bounds)
        pull[censored] = -slope
        mixed = curvature * z + pull
        return Derivatives(
            log_likelihood,
            np.array([pull / sigma, pull * z - is_seen]).T,
            {(0, 0): curvature / sigma**2, (0, 1): mixed / sigma, (1, 1): mixed * z},
        )

    def check(self, ancillary: Array) -> None:
        if np.exp(ancillary[0]) < _LEAST_SIGMA * self.summary.sd:
            raise NbregError(
                f"The Tobit's σ goes to zero: the model fits {self.outcome} exactly wherever it is "
                "not censored, so the likelihood has no maximum. Take out some terms, or use more "
                "rows that are not censored."
            )

    def notes(self, label: Label) -> Iterator[str]:
        places = (f"{label(place)} in {count(n, 'row')}" for place, n in self.places.items())
        yield f"The outcome is censored {listing(places)}."
        if self.summary.min < self.low or self.summary.max > self.high:
            yield "Values beyond a limit count as censored at it."
