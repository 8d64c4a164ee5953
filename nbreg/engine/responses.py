"""How the mean of the outcome follows the linear index η = x'β, or several such indexes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from nbreg.engine.blocked import Array

_STEP = 1e-5  # A central difference is then right to about ten digits.


@dataclass(frozen=True, kw_only=True)
class Response:
    """The mean of an outcome, or the probability of one of its levels."""

    kind: Literal["level", "probability", "positive"] = "level"
    """The range that it stays in. For a positive mean, x'β is its log."""
    index_name: str = ""
    """What x'β is called, where it is neither the mean nor its log: "log-odds" or "latent"."""
    level: str = ""
    """The level of the outcome that this is the probability of, where the model has several."""
    against: str = ""
    """The base level, if this level has an equation of its own that sets it against that one."""
    phrase: str = ""
    """What it is called, with a place for the outcome, if it is not the model's usual response."""
    of_share: bool = False
    """Whether the outcome is a share, so that its mean has a probability's range but is none."""
    unit: float = 1.0
    """A change in η that is neither tiny nor huge."""

    def evaluate(self, indexes: Array, ancillary: Array) -> tuple[Array, Array]:
        """Return the mean in each row, and its gradient in the indexes and then in `ancillary`."""
        raise NotImplementedError

    def along(self, indexes: Array, ancillary: Array, rates: Array) -> tuple[Array, Array, Array]:
        """Return the mean's slope as the indexes move at these rates, and that slope's gradients.

        The first gradient is in the indexes and in `ancillary`, and the second in the rates.
        """
        by_rates = self.evaluate(indexes, ancillary)[1][:, : indexes.shape[1]]
        speeds = np.abs(rates).max(axis=1, keepdims=True) / (_STEP * self.unit)
        steps = rates / np.where(speeds > 0, speeds, 1)
        ahead, behind = (self.evaluate(indexes + s, ancillary)[1] for s in (steps, -steps))
        return (by_rates * rates).sum(axis=1), (ahead - behind) * speeds / 2, by_rates


@dataclass(frozen=True)
class Link(Response):
    """A mean μ(η) of one index, with its derivative and its inverse."""

    mean: Callable[[Array], Array]
    slope: Callable[[Array], Array]
    inverse: Callable[[Array], Array]

    def evaluate(self, indexes: Array, ancillary: Array) -> tuple[Array, Array]:
        gradient = self.slope(indexes)
        if len(ancillary):
            gradient = np.pad(gradient, [(0, 0), (0, len(ancillary))])
        return self.mean(indexes[:, 0]), gradient


@np.errstate(over="ignore")
def logistic(index: Array) -> Array:
    """Return the logistic function, which takes scipy's expit ten times as long."""
    return 1 / (1 + np.exp(-index))


@np.errstate(over="ignore")
def logistic_density(index: Array) -> Array:
    """Return the derivative of the logistic function."""
    return 0.5 / (1 + np.cosh(index))


def normal_density(index: Array) -> Array:
    """Return the standard normal density."""
    return np.exp(-0.5 * index**2) / np.sqrt(2 * np.pi)


LINEAR = Link(np.positive, np.ones_like, np.positive)
LOGIT = Link(logistic, logistic_density, special.logit, kind="probability", index_name="log-odds")
PROBIT = Link(
    special.ndtr, normal_density, special.ndtri, kind="probability", index_name="probit index"
)
LOG = Link(np.exp, np.exp, np.log, kind="positive")
