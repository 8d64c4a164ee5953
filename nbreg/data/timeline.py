"""Each row's place in time, by which lags and autocorrelation are measured."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from nbreg.data.columns import Array, Column, Labels, as_labels, level_text
from nbreg.data.evaluate import absent, as_dates, as_numbers
from nbreg.errors import NbregError, count
from nbreg.language.expressions import Name

_QUARTER = re.compile(r"\d{4}-?[Qq][1-4]")
_CLOCK = {
    **{"day": "D", "hour": "h", "minute": "m", "second": "s"},
    **{"millisecond": "ms", "microsecond": "us"},
}


@dataclass(frozen=True, eq=False)
class Timeline:
    """`units` and `ticks` count from zero, and one tick is one period. -1 is missing."""

    units: Array
    ticks: Array
    note: str = ""

    def __getitem__(self, rows: slice | Array) -> "Timeline":
        return Timeline(self.units[rows], self.ticks[rows], self.note)

    @cached_property
    def _sorted(self) -> tuple[Array, Array]:
        """The rows that have a place, in order of unit and time, and a key that sorts them so."""
        rows = np.flatnonzero((self.units >= 0) & (self.ticks >= 0))
        keys = self.units[rows].astype(np.int64) * self._span + self.ticks[rows]
        order = np.argsort(keys, kind="stable")
        return rows[order], keys[order]

    @cached_property
    def _span(self) -> int:
        return int(self.ticks.max(initial=0)) + 1

    def earlier(self, periods: int) -> Array:
        """For each row, the row of its unit that many periods before it, or -1."""
        rows, keys = self._sorted
        found = np.minimum(np.searchsorted(keys, keys - periods), len(keys) - 1)
        ticks = self.ticks[rows] - periods
        exists = (keys[found] == keys - periods) & (ticks >= 0) & (ticks < self._span)
        before = np.full(len(self.ticks), -1)
        before[rows[exists]] = rows[found[exists]]
        return before

    def repeated(self) -> int | None:
        """A row whose unit and period another row has too."""
        rows, keys = self._sorted
        twins = np.flatnonzero(keys[1:] == keys[:-1])
        return int(rows[twins[0]]) if len(twins) else None


def timeline(names: Sequence[Name], columns: Sequence[Column]) -> Timeline:
    """From the columns of `panel: unit, time` or `time: time`."""
    present = ~absent(columns[-1])
    ticks, note = np.full(len(present), -1), ""
    units = as_labels(columns[0]).codes if len(columns) == 2 else np.zeros(len(ticks), np.int8)
    if present.any():
        ticks[present], note = _ticks(columns[-1][present], units[present], names[-1])
    if (int(units.max(initial=0)) + 1) * (int(ticks.max(initial=0)) + 1) >= 2**62:
        raise NbregError(f"{names[-1]} has no regular period. Round it to one.", names[-1].at)
    return Timeline(units, ticks, note)


def check_unique(line: Timeline, names: Sequence[Name], columns: Sequence[Column]) -> None:
    if (row := line.repeated()) is None:
        return
    values = [as_labels(column[row : row + 1]) for column in columns]
    place = " and ".join(
        f"{name} = {level_text(value.levels[value.codes[0]])}"
        for name, value in zip(names, values, strict=True)
    )
    fix = "Keep one of them." if len(names) == 2 else f"For a panel write panel: unit, {names[0]}."
    raise NbregError(f"More than one row has {place}. {fix}", names[-1].at)


def _ticks(column: Column, units: Array, name: Name) -> tuple[Array, str]:
    """Periods since the first. Unless stated, a period is the largest step that fits all gaps."""
    if isinstance(column, Labels):
        periods = column.levels
        if len(periods) and all(_QUARTER.fullmatch(str(level)) for level in periods):
            periods = pd.PeriodIndex([str(level).upper() for level in periods], freq="Q")
        if isinstance(periods, pd.PeriodIndex):
            ordinals = periods.asi8.take(column.codes)
            return ordinals - ordinals.min(), ""
        dated = not np.isfinite(column.numbers.take(column.codes)).all()
    else:
        dated = column.dtype.kind == "M"
    counts, unit = _from_dates(as_dates(column, name)) if dated else _from_numbers(column, name)
    counts = counts - counts.min()
    step = max(int(np.gcd.reduce(counts)), 1)
    if unit == "month":  # fiscal years end in different months, so only a unit's own gaps count
        gaps = counts - pd.Series(counts).groupby(units).transform("min").to_numpy()
        step = int(np.gcd.reduce(gaps)) or step
    length = count(step, unit) if unit else str(step)
    return counts // step, f"One period of {name} is {length}." if unit or step > 1 else ""


def _from_numbers(column: Column, name: Name) -> tuple[Array, str]:
    if not isinstance(column, Labels) and column.dtype.kind == "m":
        return _from_durations(column)
    values = as_numbers(column, name)
    if (values % 1).any() or np.abs(values).max() > 2**53:
        raise NbregError(f"{name} must hold whole numbers, dates or periods.", name.at)
    whole = values.astype(np.int64)
    low, high = whole.min(), whole.max()
    # Codes such as 202412 would otherwise have a gap at each new year.
    if low > 1700_00_00 and high < 2200_00_00:
        codes, distinct = pd.factorize(whole)
        dates = pd.to_datetime(distinct.astype(str), format="%Y%m%d", errors="coerce")
        if not dates.hasnans:
            return _from_dates(dates.take(codes))
    for scale, periods, unit in ((100, 12, "month"), (10, 4, "quarter")):
        if 1700 * scale < low and high < 2200 * scale and low // scale < high // scale:
            year, part = np.divmod(whole, scale)
            if part.min() >= 1 and part.max() <= periods:
                quarterly = part.max() == 4  # 202401 to 202404, year after year
                return year * (4 if quarterly else periods) + part, "quarter" if quarterly else unit
    return whole, ""


def _from_durations(durations: Array) -> tuple[Array, str]:
    """In the longest unit that measures them all."""
    for unit, code in _CLOCK.items():
        if ((whole := durations.astype(f"timedelta64[{code}]")) == durations).all():
            return whole.astype(np.int64), unit
    return durations.astype(np.int64), "nanosecond"


def _from_dates(dates: pd.DatetimeIndex) -> tuple[Array, str]:
    codes, distinct = pd.factorize(dates)
    months = (distinct.year * 12 + distinct.month).to_numpy(np.int64)
    days = distinct.to_numpy().astype("datetime64[D]")
    # Units may report on different days of a month, as long as they keep to its last or first.
    if len(set(months)) == len(months) or (distinct.day >= 28).all():
        return months.take(codes), "month"
    if len(np.unique(days)) < len(days):
        return _from_durations((distinct - distinct.min()).to_numpy().take(codes))
    if (distinct.day_of_week < 5).all() and distinct.day_of_week.nunique() == 5:
        return np.busday_count(days.min(), days).take(codes), "weekday"
    return days.astype(np.int64).take(codes), "day"
