"""How the mean of the outcome follows the linear index η."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from nbreg.engine.tall import Array


@dataclass(frozen=True)
class Family:
    """The mean μ(η), and its first two derivatives."""

    mean: Callable[[Array], Array]
    slope: Callable[[Array], Array]
    curvature: Callable[[Array], Array]
    scale: str = ""
    """What the coefficients are, as the end of a sentence."""


def _logistic_density(index: Array) -> Array:
    return special.expit(index) * special.expit(-index)


def _normal_density(index: Array) -> Array:
    return np.exp(-0.5 * index**2) / np.sqrt(2 * np.pi)


FAMILIES = {
    "linear": Family(np.positive, np.ones_like, np.zeros_like),
    "logit": Family(
        special.expit,
        _logistic_density,
        lambda index: -np.tanh(index / 2) * _logistic_density(index),
        "in log-odds",
    ),
    "probit": Family(
        special.ndtr,
        _normal_density,
        lambda index: -index * _normal_density(index),
        "on the z scale, not changes in probability",
    ),
    "poisson": Family(np.exp, np.exp, np.exp, "on the log of the mean"),
}
