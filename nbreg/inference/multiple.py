"""P-values adjusted for a family of tests."""

import numpy as np
from scipy import special

from nbreg.engine.qr import Array


def holm(p_values: Array) -> Array:
    """Holm's (1979) step-down p-values, which bound the chance of any false rejection."""
    order = np.argsort(p_values)
    steps = p_values[order] * np.arange(len(order), 0, -1)
    return np.minimum(np.maximum.accumulate(steps), 1)[np.argsort(order)]


def benjamini_hochberg(p_values: Array) -> Array:
    """Benjamini and Hochberg's (1995) p-values, which bound the share of false rejections."""
    order = np.argsort(p_values)[::-1]
    steps = p_values[order] * len(order) / np.arange(len(order), 0, -1)
    return np.minimum.accumulate(steps)[np.argsort(order)]


def romano_wolf(p_values: Array, correlations: Array, draws: int, seed: int) -> Array:
    """Romano and Wolf's (2005) step-down p-values, from the largest of the remaining statistics.

    A bootstrap that multiplies each row's or cluster's scores by a normal draw gives statistics
    that are normal with these `correlations`, so they are drawn as such. Each test enters by its
    own p-value, which keeps its degrees of freedom. The chance that is sought at a step lies
    between that p-value and Bonferroni's bound, so the share of draws is held between the two.
    """
    order = np.argsort(p_values)
    ranked = p_values[order]
    variances, axes = np.linalg.eigh(correlations)
    root = (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T
    drawn = np.abs(np.random.default_rng(seed).standard_normal((draws, len(order))) @ root)
    largest = np.maximum.accumulate(drawn[:, order[::-1]], axis=1)[:, ::-1]
    shares = (1 + (largest >= -special.ndtri(ranked / 2)).sum(axis=0)) / (draws + 1)
    steps = np.clip(shares, ranked, ranked * np.arange(len(order), 0, -1))
    return np.maximum.accumulate(steps)[np.argsort(order)]
