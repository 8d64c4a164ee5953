"""Each family's log-likelihood ℓ(y, η), row by row, with what Newton's method needs of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from nbreg.engine.blocked import Array
from nbreg.engine.responses import LOG, LOGIT, PROBIT, Link


@dataclass(frozen=True)
class Likelihood:
    """A Likelihood is a distribution of the outcome, given its mean."""

    link: Link
    kernel: Callable[[Array, Array], Array]
    """The part of ℓ that depends on η."""
    derivatives: Callable[[Array, Array], tuple[Array, Array]]
    """The score ∂ℓ/∂η and the observed information -∂²ℓ/∂η²."""
    side: Callable[[Array], Array]
    """1 where ℓ rises for ever with η, -1 where it does so as η falls, else 0."""
    constant: Callable[[Array], Array] = np.zeros_like
    """The rest of ℓ."""

    @property
    def binary(self) -> bool:
        return self.link.kind == "probability"

    def null(self, mean: float) -> float:
        """Return the average kernel where each row's mean is ȳ."""
        rest = special.xlogy(1 - mean, 1 - mean) if self.binary else -mean
        return float(special.xlogy(mean, mean) + rest)

    def of_shares(self) -> "Likelihood":
        """Turn the likelihood of a 0/1 outcome into the quasi-likelihood y·ℓ(1) + (1 − y)·ℓ(0)."""

        def mixed(function: Callable[[Array, Array], Any]) -> Callable[[Array, Array], Any]:
            return lambda y, index: (
                y * np.array(function(np.ones(1), index))
                + (1 - y) * np.array(function(np.zeros(1), index))
            )

        return Likelihood(
            replace(self.link, of_share=True),
            mixed(self.kernel),
            mixed(self.derivatives),
            # The shift that is taken off the outcome and put back may round a one.
            lambda y: 1.0 * (y > 1 - 1e-15) - (y <= 0),
        )


def _sign(y: Array) -> Array:
    return 2 * y - 1


def _logit_kernel(y: Array, index: Array) -> Array:
    margin = _sign(y) * index
    return np.minimum(margin, 0) - np.log1p(np.exp(-np.abs(margin)))


def _logit_derivatives(y: Array, index: Array) -> tuple[Array, Array]:
    sign = _sign(y)
    odds = np.exp(np.clip(sign * index, -700, 700))  # of the outcome that was seen
    miss = 1 / (1 + odds)
    return sign * miss, odds * miss * miss


def _probit_derivatives(y: Array, index: Array) -> tuple[Array, Array]:
    sign = _sign(y)
    margin = sign * index
    mills = np.sqrt(2 / np.pi) / special.erfcx(-margin / np.sqrt(2))  # φ/Φ, in either tail
    return sign * mills, mills * (mills + margin)


def _poisson_derivatives(y: Array, index: Array) -> tuple[Array, Array]:
    mean = np.exp(index)
    return y - mean, mean


BERNOULLI_LOGIT = Likelihood(LOGIT, _logit_kernel, _logit_derivatives, _sign)
BERNOULLI_PROBIT = Likelihood(
    PROBIT, lambda y, index: special.log_ndtr(_sign(y) * index), _probit_derivatives, _sign
)
POISSON = Likelihood(
    LOG,
    lambda y, index: y * index - np.exp(index),
    _poisson_derivatives,
    lambda y: np.sign(y) - 1,
    constant=lambda y: -special.gammaln(y + 1),
)
