"""How long one period is, from a column of times."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from nbreg.data.columns import Array, Column, Labels
from nbreg.data.evaluate import as_dates, as_numbers
from nbreg.errors import NbregError, count
from nbreg.language.expressions import Name

FEW = 0.2
"""A period that is the gap between less than this share of consecutive rows is not the data's."""
_SLIP = 0.25  # of a period, by which a date may miss the usual gap
_MONTH = 365.25 / 12
_SPELT = re.compile(r"(\d{4})[- ]?([hqmw])(\d\d?)", re.IGNORECASE)
_IN_YEAR = {"h": 2, "q": 4, "m": 12, "w": 53}
_CLOCK = {
    **{"day": "D", "hour": "h", "minute": "m", "second": "s"},
    **{"millisecond": "ms", "microsecond": "us"},
}


class Periods(NamedTuple):
    """Each row's period, counted from zero. `length` is in words, unless it goes without saying."""

    ticks: Array
    length: str = ""
    stated: bool = False


def periods(column: Column, units: Array, name: Name) -> Periods:
    """Unless stated, a period is the largest step that fits all gaps, or else the usual gap."""
    if isinstance(column, Labels):
        if (ordinals := _stated(column.levels)) is not None:
            ticks = ordinals.take(column.codes)
            return Periods(ticks - ticks.min(), stated=True)
        if not np.isfinite(column.numbers.take(column.codes)).all():
            return _from_dates(_times(column, name), units)
    elif column.dtype.kind == "M":
        return _from_dates(_times(column, name), units)
    elif column.dtype.kind == "m":
        return _exact(*_from_durations(column), units)
    return _from_numbers(as_numbers(column, name), units, name)


def _times(column: Column, name: Name) -> pd.DatetimeIndex:
    """Where the clock changes, time as it elapses, unless the rows keep to the clock.

    They do if a longer step fits the clock, as for 00:00, 06:00, 12:00 and 18:00 each day, and if
    they are a row a day without being whole days of 24 hours apart.
    """
    clock, utc = as_dates(column, name), as_dates(column, name, utc=True)
    offsets = clock - utc
    if offsets.min() == offsets.max():
        return clock
    own, elapsed = (np.gcd.reduce(times.asi8 - times.asi8[0]) for times in (clock, utc))
    whole_days = not pd.Timedelta(elapsed, utc.unit) % pd.Timedelta(days=1)
    if elapsed >= own and (whole_days or utc.nunique() > clock.normalize().nunique()):
        return utc + offsets.max()  # summer time all year: no midnight falls to the day before
    return clock


def _stated(levels: pd.Index) -> Array | None:
    """The count of each level, for pandas periods and text such as 2018q1, 2018M01 or 2018-W05."""
    if isinstance(levels, pd.PeriodIndex):
        return levels.asi8 // np.gcd.reduce(np.append(np.diff(levels.asi8), levels.freq.n))
    found = [match for level in levels if (match := _SPELT.fullmatch(str(level)))]
    if len(found) < len(levels) or len({match[2].lower() for match in found}) != 1:
        return None
    year, part = np.array([(int(match[1]), int(match[3])) for match in found]).T
    most = _IN_YEAR[found[0][2].lower()]
    return _through_years(year, part, most) if part.min() >= 1 and part.max() <= most else None


def _through_years(year: Array, part: Array, most: int) -> Array:
    """A year has a 53rd week only where the data shows one."""
    return year * min(most, 52) + part + np.searchsorted(np.unique(year[part == 53]), year)


def _exact(counts: Array, unit: str, units: Array) -> Periods:
    """By the largest step that fits every gap."""
    counts = counts - counts.min()
    step = max(int(np.gcd.reduce(counts)), 1)
    if unit == "month":  # fiscal years end in different months, so only a unit's own gaps count
        gaps = counts - pd.Series(counts).groupby(units).transform("min").to_numpy()
        step = int(np.gcd.reduce(gaps)) or step
    return Periods(counts // step, count(step, unit) if unit else str(step) * (step > 1))


def _from_numbers(values: Array, units: Array, name: Name) -> Periods:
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
            last = part.max()
            if part.min() < 1:
                continue
            if last == 4 or (scale == 10 and last < 4):  # also 202401 to 202404, year after year
                return _exact(_through_years(year, part, 4), "quarter", units)
            if scale == 100 and last <= 12:
                return _exact(_through_years(year, part, 12), "month", units)
            if last in (52, 53):
                return _exact(_through_years(year, part, 53), "week", units)
    return _exact(whole, "", units)


def _from_durations(durations: Array) -> tuple[Array, str]:
    """In the longest unit that measures them all."""
    for unit, code in _CLOCK.items():
        if ((whole := durations.astype(f"timedelta64[{code}]")) == durations).all():
            return whole.astype(np.int64), unit
    return durations.astype(np.int64), "nanosecond"


def _from_dates(dates: pd.DatetimeIndex, units: Array) -> Periods:
    """By the calendar in which most rows follow another by one period."""
    codes, distinct = pd.factorize(dates, sort=True)
    order = np.argsort(units.astype(np.int64) * len(distinct) + codes)
    follows = (np.diff(units[order]) == 0) & (np.diff(codes[order]) > 0) & (units[order][1:] >= 0)
    earlier, later = order[:-1][follows], order[1:][follows]

    def neighbours(found: Periods) -> int:
        return int(np.count_nonzero(found.ticks[later] - found.ticks[earlier] == 1))

    exact = (_exact(counts.take(codes), unit, units) for counts, unit in _calendars(distinct))
    best = max(exact, key=neighbours)
    if neighbours(best) >= FEW * len(later):
        return best
    days = ((distinct - distinct[0]) / pd.Timedelta(days=1)).to_numpy()
    gaps = days[codes[later]] - days[codes[earlier]]
    usual = float(np.quantile(gaps, 0.5, method="lower"))

    def agreement(found: Periods) -> float:
        steps = found.ticks[later] - found.ticks[earlier]
        return float(np.mean((steps > 0) & (np.abs(gaps / usual - steps) <= _SLIP)))

    rounded = max(_rounded(distinct, codes, days, usual), key=agreement)
    return rounded if agreement(rounded) >= 1 - FEW else best


def _calendars(dates: pd.DatetimeIndex) -> Iterator[tuple[Array, str]]:
    """The ways to count these distinct dates that keep apart what has to be."""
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


def _rounded(dates: pd.DatetimeIndex, codes: Array, days: Array, usual: float) -> Iterator[Periods]:
    """Each date in its nearest period of about `usual` days: of whole months, or gap by gap."""
    length = round(usual / _MONTH)
    if length and abs(usual - length * _MONTH) <= _SLIP * _MONTH:
        place = (dates.year * 12 + dates.month + dates.day / dates.days_in_month).to_numpy()
        tenth = np.bincount(np.rint(place * 10).astype(np.int64).take(codes) % 10).argmax()
        months = np.rint(place - tenth / 10).astype(np.int64).take(codes)
        # Half-way goes up: among December year ends, June's belongs to the same calendar year.
        ticks = (months - np.bincount(months % length).argmax() + length // 2) // length
        yield Periods(ticks - ticks.min(), f"about {count(length, 'month')}")
    ticks = np.append(0, np.rint(np.diff(days) / usual).astype(np.int64).cumsum())
    size, unit = _from_durations(np.array([round(usual * 86_400e6)], "timedelta64[us]"))
    yield Periods(ticks.take(codes), f"about {count(int(size[0]), unit)}")
