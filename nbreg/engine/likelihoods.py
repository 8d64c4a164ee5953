"""Each family's log-likelihood ℓ(y, η), row by row, with what Newton's method needs of it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from nbreg.engine.blocked import Array
from nbreg.engine.responses import LOG, LOGIT, PROBIT, Link, normal_density

_LEAST_TAIL = 1e-10  # Further out, a slower function keeps the digits of φ/Φ.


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

    def null(self, mean: float) -> float:
        """Return the average kernel where each row's mean is ȳ."""
        rest = -mean if self.link.kind == "positive" else special.xlogy(1 - mean, 1 - mean)
        return float(special.xlogy(mean, mean) + rest)


# The Bernoulli likelihoods are y·log F(η) + (1 − y)·log F(−η), which holds for a share y too.


def _side(y: Array) -> Array:
    return 1.0 * (y > 1 - 1e-15) - (y <= 0)  # A shift that is taken off and put back may round 1.


def _against(y: Array, index: Array) -> tuple[Array, Array]:
    """Return the weight of the outcome that η makes the less likely, and that of the other."""
    unlikely = np.abs(y - (index > 0))
    return unlikely, 1 - unlikely


def _logit_kernel(y: Array, index: Array) -> Array:
    size = np.abs(index)
    return -_against(y, index)[0] * size - np.log1p(np.exp(-size))


def _logit_derivatives(y: Array, index: Array) -> tuple[Array, Array]:
    odds = np.exp(np.clip(index, -700, 700))
    zero = 1 / (1 + odds)
    one = odds * zero
    return y * zero - (1 - y) * one, one * zero


def _probit_kernel(y: Array, index: Array) -> Array:
    (unlikely, likely), tail = _against(y, index), special.log_ndtr(-np.abs(index))
    return unlikely * tail + likely * np.log1p(-np.exp(tail))


def _probit_derivatives(y: Array, index: Array) -> tuple[Array, Array]:
    (unlikely, likely), size = _against(y, index), np.abs(index)
    # These are φ/Φ at −|η| and at |η|, which keep their digits in either tail.
    tail, density = special.ndtr(-size), normal_density(size)
    near, far = density / (1 - tail), density / np.maximum(tail, _LEAST_TAIL)
    if (lost := tail < _LEAST_TAIL).any():
        far[lost] = np.sqrt(2 / np.pi) / special.erfcx(size[lost] / np.sqrt(2))
    up, down = likely * near, unlikely * far
    return (up - down) * (2.0 * (index > 0) - 1), up * (near + size) + down * (far - size)


def _poisson_derivatives(y: Array, index: Array) -> tuple[Array, Array]:
    mean = np.exp(index)
    return y - mean, mean


BERNOULLI_LOGIT = Likelihood(LOGIT, _logit_kernel, _logit_derivatives, _side)
BERNOULLI_PROBIT = Likelihood(PROBIT, _probit_kernel, _probit_derivatives, _side)
POISSON = Likelihood(
    LOG,
    lambda y, index: y * index - np.exp(index),
    _poisson_derivatives,
    lambda y: np.sign(y) - 1,
    constant=lambda y: -special.gammaln(y + 1),
)
