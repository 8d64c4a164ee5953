"""The mean, spread and range of a variable, which can be merged from block to block."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from nbreg.sources.columns import Array


class Summary(NamedTuple):
    """A Summary holds unweighted moments. `ss` is the sum of squares about the mean."""

    n: int
    mean: float
    ss: float
    min: float
    max: float
    binary: bool

    @property
    def sd(self) -> float:
        return float(np.sqrt(self.ss / (self.n - 1))) if self.n > 1 else np.nan

    @classmethod
    def of(cls, values: Array) -> "Summary":
        """Summarise the values that are known, as a variable inside a condition may have gaps."""
        if np.isnan(total := float(values.sum())):
            values = values[np.isfinite(values)]
            total = float(values.sum())
        if not len(values):
            return cls(0, np.nan, np.nan, np.nan, np.nan, False)
        mean, low, high = total / len(values), values.min(), values.max()
        binary = bool(low >= 0 and high <= 1 and (values * values == values).all())
        gaps = values - mean
        return cls(len(values), mean, blas.ddot(gaps, gaps), float(low), float(high), binary)

    def merge(self, other: "Summary") -> "Summary":
        if not self.n or not other.n:
            return self if self.n else other
        n, gap = self.n + other.n, other.mean - self.mean
        return Summary(
            n,
            self.mean + gap * other.n / n,
            self.ss + other.ss + gap * gap * self.n * other.n / n,
            min(self.min, other.min),
            max(self.max, other.max),
            self.binary and other.binary,
        )
