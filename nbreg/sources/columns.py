"""The two forms that a column takes: an array of numbers or dates, or `Labels`."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nbreg.errors import NbregError

Array = NDArray[Any]

TIME_OF_DAY = re.compile(r"([01]?\d|2[0-4]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?: ?([ap])m)?", re.I)


@dataclass(frozen=True, eq=False)
class Labels:
    """Labels are a categorical column: row i has `levels[codes[i]]`, or is missing at code -1.

    `ordered` says that the levels stand in an order of their own, which is otherwise sorted.
    `values` holds the number behind each level, where it has one (True is 1).
    `text` marks plain text, which may turn out to spell numbers.
    `doubt` is a file reader's error for text that has numbers in it, with the row of a word.
    `spelt` marks numbers that keep their spelling, such as the id 1.10 or the quarter 2020Q1.
    """

    codes: Array
    levels: pd.Index
    ordered: bool = False
    values: Array | None = None
    text: bool = False
    doubt: str | None = None
    spelt: bool = False
    _parsed: list[Array] = field(default_factory=list, repr=False)  # shared by all slices

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Array) -> "Labels":
        return replace(self, codes=self.codes[rows])

    @property
    def numbers(self) -> Array:
        """Return each level as a number, or NaN where it is a word."""
        if self.values is not None:
            return self.values
        if self.levels.dtype.kind in "biuf":
            return self.levels.to_numpy(float)
        if not self._parsed:
            self._parsed.append(np.array([read_number(level) for level in self.levels], float))
        return self._parsed[0]

    def spread(self, per_level: Array, missing: float = np.nan) -> Array:
        """Return one value for each row, from one for each level."""
        return np.concatenate([per_level, [missing]]).take(self.codes)

    def relabel(self, change: Callable[[Any], Any]) -> "Labels":
        """Change each level. Levels that become equal merge, and None is missing."""
        old = self.levels.tolist()
        new = [change(level) for level in old]
        if new == old:
            return self
        merged, levels = pd.factorize(np.array(new, object))
        codes = self.spread(merged, -1).astype(np.int32)
        return Labels(codes, pd.Index(levels, dtype=object), self.ordered, text=self.text)


Column = Array | Labels
"""Times with a zone stay in pandas' own array, which knows both the instant and the clock."""


def picked(column: Column, rows: slice | Array) -> Column:
    """Return some rows of a column, by a slice or by their positions."""
    if isinstance(rows, slice) or not (isinstance(column, np.ndarray) and column.flags.contiguous):
        return column[rows]  # `take` would first copy all of a strided column
    return column.take(rows, mode="clip")  # twice as quick as indexing, which checks


def read_number(level: object) -> float:
    """Return the number that a label spells, or NaN. A time of day is hours since midnight."""
    text = str(level).replace("−", "-")
    if ":" in text and (time := TIME_OF_DAY.fullmatch(text)):
        hour = int(time[1]) % 12 + 12 * (time[4] in "pP") if time[4] else int(time[1])
        return hour + int(time[2]) / 60 + float(time[3] or 0) / 3600
    try:
        return np.nan if "_" in text or text.isalpha() else float(text)
    except ValueError:
        return np.nan


def clean(label: object) -> str | None:
    """Return a label as text, without outer spaces and in NFC. Blank text is missing."""
    return unicodedata.normalize("NFC", level_text(label).strip()) or None


def as_labels(column: Column) -> Labels:
    """Read any column as categories. Small whole numbers serve as their own codes."""
    if isinstance(column, Labels):
        return column
    if column.dtype.kind in "iu" and len(column):
        low, high = int(column.min()), int(column.max())
        if low >= 0 and high < 2 * len(column) + 4096:
            codes = column if column.dtype.kind == "i" else column.astype(np.int64)
            return Labels(codes, pd.RangeIndex(high + 1))
    if column.dtype.kind == "f":
        column = np.where(np.isfinite(column), column + 0.0, np.nan)
    codes, levels = pd.factorize(column)
    return Labels(codes.astype(np.int32), _as_typed(pd.Index(levels)))


def _as_typed(levels: pd.Index) -> pd.Index:
    """Return levels as the user knows them: 0.2, where single precision holds 0.20000000298."""
    if levels.dtype != np.float32:
        return levels
    return pd.Index(levels.to_numpy().astype(str).astype(float))


def truths(codes: Array) -> Labels:
    """Return a column of False (0), True (1) and missing (-1)."""
    return Labels(codes, pd.Index([False, True]), ordered=True, values=np.array([0.0, 1.0]))


def from_pandas(series: pd.Series, name: str) -> Column:
    """Read a pandas column of any dtype. Plain numbers are neither copied nor converted."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "iufMm":
        return series.to_numpy(np.float32 if dtype == np.float16 else None)
    if isinstance(dtype, pd.CategoricalDtype):
        labels = Labels(series.cat.codes.to_numpy(), _as_typed(dtype.categories), ordered=True)
        return labels if dtype.categories.dtype.kind in "biufM" else labels.relabel(clean)
    if isinstance(dtype, pd.PeriodDtype):
        codes, periods = pd.factorize(series, sort=True)
        return Labels(codes, periods)
    kind = pd.api.types.infer_dtype(series, skipna=True)
    if kind == "boolean":
        return truths(series.astype("boolean").to_numpy(np.int8, na_value=-1))
    try:
        if kind == "integer":
            return _whole_numbers(series)
        if kind in ("datetime64", "datetime", "date"):
            times = pd.DatetimeIndex(pd.to_datetime(series))
            return times.to_numpy() if times.tz is None else times.array.copy()
        if kind in ("floating", "mixed-integer-float", "decimal", "empty") or series.isna().all():
            single = getattr(dtype, "numpy_dtype", None) == np.float32
            return series.to_numpy(np.float32 if single else float, na_value=np.nan)
    except (ValueError, OverflowError) as error:
        raise NbregError(
            f"The column {name} cannot be read ({error}). Convert it with pandas.to_numeric or "
            "pandas.to_datetime."
        ) from None
    try:
        if kind == "complex":
            raise TypeError(kind)
        codes, levels = pd.factorize(series)
    except (TypeError, NotImplementedError):
        raise unusable(name) from None
    labels = Labels(codes.astype(np.int32), pd.Index(np.asarray(levels, object), object), text=True)
    return labels.relabel(clean)


def unusable(name: str) -> NbregError:
    """Return the error for a column whose values are of no kind that a model can use."""
    return NbregError(
        f"The column {name} holds neither numbers, text nor dates. Give it one plain value in "
        "each row."
    )


def _whole_numbers(series: pd.Series) -> Column:
    """Read nullable integers. Ids too long for a float64 are kept exact, as text is."""
    numbers = series.to_numpy(float, na_value=np.nan)
    if not (np.abs(numbers) >= 2**53).any():
        return numbers
    codes, levels = pd.factorize(series)
    return Labels(codes, pd.Index(levels.tolist(), dtype=object), text=True)


def level_text(level: object) -> str:
    """Write a level as it stands in a coefficient's name: 1981, not 1981.0."""
    if type(level) is str:
        return level
    if isinstance(level, bytes):  # bytes that are no text, as in a binary id, must stay apart
        text = level.decode(errors="surrogateescape")
        return text if text.isprintable() else f"0x{level.hex()}"
    if isinstance(level, tuple):
        return ", ".join(map(level_text, level))
    if isinstance(level, float | np.floating):
        return str(level).removesuffix(".0")
    if isinstance(level, pd.Timestamp) and not level.fold:  # a repeated hour needs its offset
        return str(level.tz_localize(None)).removesuffix(" 00:00:00")
    return str(level)
