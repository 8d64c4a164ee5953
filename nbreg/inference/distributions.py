"""t, F and chi². Infinite denominator degrees of freedom give the normal and chi²/df."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special


def t_tail(statistic: Any, df: float) -> Any:
    """Return P(T > statistic) for Student's t with `df` degrees of freedom."""
    if np.isinf(df):
        return special.ndtr(-statistic)
    if df < 1e5 or np.size(statistic) < 1000:
        return special.stdtr(df, -statistic)
    # For a long column of predictions: Hill's (1970) normalizing series, ten times as quick.
    square = (df - 0.5) * np.log1p(np.square(statistic) / df)
    normal = np.sqrt(square) * (1 + (square + 3) / (48 * (df - 0.5) ** 2))
    return special.ndtr(-np.copysign(normal, statistic))


def t_critical(tail: float, df: float) -> float:
    """Return the value that T exceeds with probability `tail`."""
    return -float(special.ndtri(tail) if np.isinf(df) else special.stdtrit(df, tail))


@dataclass(frozen=True)
class Statistic:
    """This is a test statistic with its distribution under the null: "t", "F" or "chi2".

    `df1` counts the restrictions. `side` is a t test's alternative: 0 for either side, 1 for
    above and -1 for below. A chi² with a side tests a variance against zero, and has half the tail.
    """

    value: float
    distribution: str
    df1: int = 1
    df2: float = np.nan
    side: int = 0
    method: str = "Wald"
    """How a test of all slopes is made, which a chi² does not tell: "Wald" or "LR"."""
    drawn_p: float | None = None
    """The p-value, if it comes from random draws and not from the distribution."""

    @property
    def p_value(self) -> float:
        if self.drawn_p is not None:
            return self.drawn_p
        if self.distribution == "chi2":
            return float(special.chdtrc(self.df1, max(self.value, 0))) / (2 if self.side else 1)
        if self.distribution == "F":
            return float(special.fdtrc(self.df1, self.df2, max(self.value, 0)))
        if self.side:
            return float(t_tail(self.side * self.value, self.df2))
        return float(2 * t_tail(abs(self.value), self.df2))

    def critical(self, alpha: float) -> float:
        """Return the value beyond which the test rejects at the level `alpha`."""
        if self.drawn_p is not None:
            return np.nan
        if self.distribution == "chi2":
            return float(special.chdtri(self.df1, 2 * alpha if self.side else alpha))
        if self.distribution == "F":
            return float(special.fdtri(self.df1, self.df2, 1 - alpha))
        return (self.side or 1) * t_critical(alpha if self.side else alpha / 2, self.df2)

    @property
    def symbol(self) -> str:
        """Return the distribution without its degrees of freedom: χ², F, t or z."""
        is_normal = self.distribution == "t" and np.isinf(self.df2)
        return "z" if is_normal else {"chi2": "χ²"}.get(self.distribution, self.distribution)

    @property
    def name(self) -> str:
        """Return the distribution with its degrees of freedom, as in "F(2, 520)"."""
        if self.drawn_p is not None:
            return f"{self.symbol} (from draws)"
        if self.distribution == "chi2":
            return f"χ²({self.df1})"
        df2 = f"{self.df2:.1f}".removesuffix(".0")
        if self.distribution == "F":
            return f"F({self.df1}, {df2})"
        return "z" if np.isinf(self.df2) else f"t({df2})"


@dataclass(frozen=True)
class Descriptive(Statistic):
    """This statistic has no p-value here. What it is called stands in place of a distribution."""

    drawn_p: float = np.nan

    @property
    def name(self) -> str:
        return self.distribution


def tidy_tests(tests: dict[str, Statistic]) -> pd.DataFrame:
    """Return a frame with a row for each test."""
    rows = [(t.value, t.distribution, t.df1, t.df2, t.p_value) for t in tests.values()]
    return pd.DataFrame(rows, list(tests), ["statistic", "distribution", "df1", "df2", "p_value"])
