"""How long one period is, from a column of times."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from nbreg.design.values import as_dates, as_numbers
from nbreg.errors import NbregError, count
from nbreg.language.expressions import Expr
from nbreg.sources.columns import Array, Column, Labels

FEW = 0.2
"""A period that is the gap between less than this share of consecutive rows is not the data's."""
HOW_TO_STATE = (
    "To state the period, take as the time a line such as period = 12*year(date) + month(date), "
    'or convert dates with .dt.to_period("M") ("Y", "Q", "W", "D").'
)
_SPELT = re.compile(r"(\d{4})[- ]?([hqmw])(\d\d?)", re.IGNORECASE)
_YEAR_AND_TERM = re.compile(r"\d{4}-[1-4]")
_IN_YEAR = {"h": 2, "q": 4, "m": 12, "w": 53}
_CODED = {(10, 4): "quarter", (100, 12): "month", (100, 52): "week", (100, 53): "week"}
"""What codes such as 20244 count, by the multiple of the year and the last period that is seen."""
_CLOCK = {
    **{"day": "D", "hour": "h", "minute": "m", "second": "s"},
    **{"millisecond": "ms", "microsecond": "us"},
}


class Periods(NamedTuple):
    """`ticks` has each row's period, counted from zero.

    `length` says in words how long one is, unless that goes without saying.
    """

    ticks: Array
    length: str = ""
    stated: bool = False
    doubt: str = ""
    """Why the length of a period is not known, which matters only to what counts periods."""


def periods(column: Column, units: Array, name: Expr) -> Periods:
    """Count each row's period. Unless stated, a period is the largest step that fits all gaps."""
    if isinstance(column, Labels):
        if (ordinals := _stated(column.levels)) is not None:
            ticks = ordinals.take(column.codes)
            return Periods(ticks - ticks.min(), stated=True)
        if all(_YEAR_AND_TERM.fullmatch(str(level)) for level in column.levels):
            terms = {str(level)[-1] for level in column.levels}
            if 1 < len(terms) < len(column.levels):
                doubt = _uneven_codes(name, ".str[:4].astype(int)", ".str[-1]", len(terms))
                return Periods(_from_dates(_times(column, name), units).ticks, doubt=doubt)
        if not np.isfinite(column.numbers.take(column.codes)).all():
            return _from_dates(_times(column, name), units)
    elif column.dtype.kind == "M":
        return _from_dates(_times(column, name), units)
    elif column.dtype.kind == "m":
        return _exact(*_from_durations(column), units)
    return _from_numbers(as_numbers(column, name), units, name)


def _times(column: Column, name: Expr) -> pd.DatetimeIndex:
    """Return times as they elapse across a change of the clock, unless the rows keep to it.

    They do if a longer step fits the clock, as for 00:00, 06:00, 12:00 and 18:00 each day, and if
    they are a row a day without being whole days of 24 hours apart.
    """
    clock, utc = as_dates(column, name), as_dates(column, name, utc=True)
    offsets = clock - utc
    if offsets.min() == offsets.max():
        return clock
    by_clock, elapsed = (np.gcd.reduce(times.asi8 - times.asi8[0]) for times in (clock, utc))
    whole_days = not pd.Timedelta(elapsed, utc.unit) % pd.Timedelta(days=1)
    if elapsed >= by_clock and (whole_days or utc.nunique() > clock.normalize().nunique()):
        return utc + offsets.max()  # summer time all year: no midnight falls to the day before
    return clock


def _stated(levels: pd.Index) -> Array | None:
    """Number the levels if they are pandas periods or text such as 2018q1 or 2018-W05."""
    if isinstance(levels, pd.PeriodIndex):
        return levels.asi8 // np.gcd.reduce(np.append(np.diff(levels.asi8), levels.freq.n))
    matches = [match for level in levels if (match := _SPELT.fullmatch(str(level)))]
    if len(matches) < len(levels) or len({match[2].lower() for match in matches}) != 1:
        return None
    year, part = np.array([(int(match[1]), int(match[3])) for match in matches]).T
    most = _IN_YEAR[matches[0][2].lower()]
    return _through_years(year, part, most) if part.min() >= 1 and part.max() <= most else None


def _through_years(year: Array, part: Array, most: int) -> Array:
    """Number periods across years. A year has a 53rd week only where the data shows one."""
    return year * min(most, 52) + part + np.searchsorted(np.unique(year[part == 53]), year)


def _exact(counts: Array, unit: str, units: Array) -> Periods:
    """Count periods by the largest step that fits every gap between `counts` of a `unit`."""
    counts = counts - counts.min()
    step = max(int(np.gcd.reduce(counts)), 1)
    if unit == "month":  # fiscal years end in different months, so only a unit's own gaps count
        gaps = counts - pd.Series(counts).groupby(units).transform("min").to_numpy()
        step = int(np.gcd.reduce(gaps)) or step
    if unit:
        return Periods(counts // step, count(step, unit))
    return Periods(counts // step, str(step) if step > 1 else "")


def _from_numbers(values: Array, units: Array, name: Expr) -> Periods:
    """Count periods from whole numbers, which may be codes such as 202412."""
    if (values % 1).any() or np.abs(values).max() > 2**53:
        raise NbregError(f"{name} must hold whole numbers, dates or periods.", name.at)
    whole = values.astype(np.int64)
    low, high = whole.min(), whole.max()
    # Codes such as 202412 would otherwise have a gap at each new year.
    if low > 1700_00_00 and high < 2200_00_00:
        codes, distinct = pd.factorize(whole)
        dates = pd.to_datetime(distinct.astype(str), format="%Y%m%d", errors="coerce")
        if not dates.hasnans:
            return _from_dates(dates.take(codes), units)
    for scale in (100, 10):
        if 1700 * scale < low and high < 2200 * scale and low // scale < high // scale:
            year, part = np.divmod(whole, scale)
            if part.min() < 1:
                continue
            seen = np.unique(part)
            last = int(seen[-1])
            if unit := _CODED.get((scale, last)):
                return _exact(_through_years(year, part, 53 if last > 12 else last), unit, units)
            # Periods 1 to 3 may be all that a year has, or the first three of a longer year.
            if len(seen) > 1 and (last <= 4 or last == len(seen) * np.gcd.reduce(seen)):
                doubt = _two_readings(name, int(whole[part.argmax()]), scale)
                return Periods(whole - low, doubt=doubt)
            if scale == 100 and last < 12:
                return _exact(_through_years(year, part, 12), "month", units)
            # Terms such as 1, 5 and 9 recur each year, but no one step fits them.
            gaps = np.diff(np.unique(whole))
            if len(gaps) + 1 >= 2 * len(seen) and np.median(gaps) > np.gcd.reduce(gaps):
                doubt = _uneven_codes(name, f" // {scale}", f" % {scale}", len(seen))
                return Periods(whole - low, doubt=doubt)
    return _exact(whole, "", units)


def _two_readings(name: Expr, code: int, scale: int) -> str:
    """Spell out both readings of period codes. `code` is the last period that any year has."""
    (year, last), years = divmod(code, scale), f"floor({name}/{scale})"
    return (
        f"The codes in {name} have two readings: {(year + 1) * scale + 1} follows {code} directly, "
        "or the year has later periods that the data lacks. To state the period, take as the "
        f"time the line period = {name} - ({scale} - k)*{years}, where k is {last} for the first "
        "reading, or else the periods in a whole year, such as 12 for months."
    )


def _uneven_codes(name: Expr, year: str, term: str, in_year: int) -> str:
    """Spell out both readings of codes for terms that are unevenly spaced in the year.

    `year` and `term` are the pandas code that takes each from the column.
    """
    column = f"data[{name.label!r}]"
    return (
        f"The codes in {name} have two readings: a year has only these {in_year} terms, or there "
        "are periods between them that the data lacks. To state the period, number the periods in "
        f"a column. For the first reading that is {column}{year} * {in_year} + "
        f"({column}{term}).rank(method='dense')."
    )


def _from_durations(durations: Array) -> tuple[Array, str]:
    """Return durations as counts of the longest unit that measures them all, and that unit."""
    for unit, code in _CLOCK.items():
        if ((whole := durations.astype(f"timedelta64[{code}]")) == durations).all():
            return whole.astype(np.int64), unit
    return durations.astype(np.int64), "nanosecond"


def _from_dates(dates: pd.DatetimeIndex, units: Array) -> Periods:
    """Count periods by the calendar in which most rows follow another by one period."""
    codes, distinct = pd.factorize(dates, sort=True)
    order = np.argsort(units.astype(np.int64) * len(distinct) + codes)
    follows = (np.diff(units[order]) == 0) & (np.diff(codes[order]) > 0) & (units[order][1:] >= 0)
    earlier, later = order[:-1][follows], order[1:][follows]

    def neighbours(calendar: Periods) -> int:
        return int(np.count_nonzero(calendar.ticks[later] - calendar.ticks[earlier] == 1))

    exact = (_exact(counts.take(codes), unit, units) for counts, unit in _calendars(distinct))
    best = max(exact, key=neighbours)
    if neighbours(best) >= FEW * len(later):
        return best
    doubt = "The dates are not evenly spaced, so the length of a period is not known."
    return Periods(best.ticks, doubt=f"{doubt} {HOW_TO_STATE}")


def _calendars(dates: pd.DatetimeIndex) -> Iterator[tuple[Array, str]]:
    """Yield each way to count these distinct dates that keeps their periods apart."""
    months = (dates.year * 12 + dates.month).to_numpy(np.int64)
    days = dates.to_numpy().astype("datetime64[D]")
    # Units may report on different days of a month, as long as they keep to its last.
    if len(set(months)) == len(months) or (dates.day >= 28).all():
        yield months, "month"
    if len(np.unique(days)) < len(days):
        yield _from_durations((dates - dates.min()).to_numpy())
    elif (dates.day_of_week < 5).all() and dates.day_of_week.nunique() == 5:
        yield np.busday_count(days.min(), days), "weekday"
    else:
        yield days.astype(np.int64), "day"
