"""The mean, spread and range of a variable, which can be merged from block to block."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from nbreg.sources.columns import Array


class Summary(NamedTuple):
    """A Summary holds the moments of `n` observations, whose weights add up to `weight`.

    `ss` is the weighted sum of squares about the mean.
    """

    n: int
    mean: float
    ss: float
    min: float
    max: float
    binary: bool
    weight: float

    @property
    def sd(self) -> float:
        if self.n < 2:
            return np.nan
        return float(np.sqrt(self.ss * (self.n / self.weight) / (self.n - 1)))

    @classmethod
    def of(
        cls, values: Array, weights: Array | None = None, are_frequencies: bool = False
    ) -> "Summary":
        """Summarise the values that are known, as a variable inside a condition may have gaps."""
        if not np.isfinite(total := float(values.sum())):
            known = np.isfinite(values)
            values, weights = values[known], None if weights is None else weights[known]
            total = float(values.sum())
        if not len(values):
            return cls(0, np.nan, np.nan, np.nan, np.nan, False, 0)
        weight = len(values) if weights is None else float(weights.sum())
        mean = (total if weights is None else blas.ddot(weights, values)) / weight
        low, high, gaps = float(values.min()), float(values.max()), values - mean
        binary = bool(low >= 0 and high <= 1 and (values * values == values).all())
        ss = blas.ddot(gaps, gaps if weights is None else gaps * weights)
        n = round(weight) if are_frequencies else len(values)
        return cls(n, mean, ss, low, high, binary, weight)

    def merge(self, other: "Summary") -> "Summary":
        if not self.n or not other.n:
            return self if self.n else other
        weight, gap = self.weight + other.weight, other.mean - self.mean
        return Summary(
            self.n + other.n,
            self.mean + gap * other.weight / weight,
            self.ss + other.ss + gap * gap * self.weight * other.weight / weight,
            min(self.min, other.min),
            max(self.max, other.max),
            self.binary and other.binary,
            weight,
        )


def weighted_median(values: Array, weights: Array) -> float:
    """Return the value with half the weight on each side, or the midpoint of two such values."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    if not len(order):
        return np.nan
    below = np.cumsum(weights[order])
    middle = np.searchsorted(below, below[-1] / 2 * np.array([1 - 1e-13, 1 + 1e-13]))
    return float(values[order[middle]].mean())
