"""A column read as numbers or as dates, and what kind of values it holds."""

import re
from typing import Any

import numpy as np
import pandas as pd

from nbreg.errors import NbregError
from nbreg.language.expressions import (
    Expr,
)
from nbreg.sources.checks import why_not_numbers
from nbreg.sources.columns import Array, Column, Labels, level_text

ZONED = re.compile(r"(:\d\d(?:\.\d+)?) ?(Z|[-+][\d:]+)$")


def absent(column: Column) -> Array:
    """Mark the rows in which a value is missing or infinite."""
    return column.codes < 0 if isinstance(column, Labels) else ~np.isfinite(column)


def as_numbers(column: Column, node: Expr) -> Array:
    """Return a column as float64, or refuse `node` if it holds words or dates."""
    if isinstance(column, Labels):
        values = column.spread(column.numbers)
        if (words := np.isnan(values) & (column.codes >= 0)).any():
            word = level_text(column.levels[column.codes[words.argmax()]])
            raise NbregError(column.doubt or why_not_numbers(column, word, node), node.at)
        return values
    if column.dtype.kind in "Mm":
        raise NbregError(
            f"{node} holds dates or durations, which have no unit for a slope. Use a number such "
            f"as year({node}), or C({node}) for a dummy for each.",
            node.at,
        )
    return column.astype(float, copy=False)


def as_dates(column: Column, node: Expr, utc: bool = False) -> pd.DatetimeIndex:
    """Read a column of dates, of periods, or of text that has the year first.

    Times with a zone are as their own clock shows them, or else in `utc`.
    """
    if not isinstance(column, Labels):
        if column.dtype.kind != "M":
            raise NbregError(f"{node} holds numbers, and dates are needed here.", node.at)
        dates = pd.DatetimeIndex(column)
        return dates.tz_convert(None) if utc and dates.tz else dates.tz_localize(None)
    levels = column.levels
    if isinstance(levels, pd.PeriodIndex):
        dates = levels.to_timestamp()
    elif isinstance(levels, pd.DatetimeIndex):
        dates = as_dates(levels.array, node, utc)
    else:
        dates = iso_dates([str(t) if utc else ZONED.sub(r"\1", str(t)) for t in levels], node)
    return dates.take(column.codes, allow_fill=True, fill_value=pd.NaT)


def iso_dates(texts: Any, node: Expr) -> pd.DatetimeIndex:
    """Parse ISO dates, and refuse any other text."""
    dates = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True).tz_localize(None)
    if dates.hasnans:
        raise NbregError(
            f'"{texts[dates.isna().argmax()]}" is not a date written as 2024-03-31. Write it so, '
            "or convert the column with pandas.to_datetime.",
            node.at,
        )
    return dates


def is_kind(column: Column, kinds: str) -> bool:
    """Tell whether a column is an array of one of these numpy `kinds`."""
    return not isinstance(column, Labels) and column.dtype.kind in kinds


def is_single(column: Column) -> bool:
    """Tell whether a column is stored in single precision."""
    return not isinstance(column, Labels) and column.dtype == np.float32


@np.errstate(over="ignore")
def to_single(numbers: Any) -> Array:
    return np.asarray(numbers, np.float32)
