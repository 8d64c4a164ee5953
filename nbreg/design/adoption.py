"""When each unit of a panel takes up a treatment that then stays on."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from nbreg.design.timeline import Timeline
from nbreg.design.values import as_dates, as_numbers, is_kind
from nbreg.errors import NbregError
from nbreg.language.expressions import Call, Expr
from nbreg.language.functions import BASE_PERIOD, pooled_ends
from nbreg.sources.columns import Array, Column, Labels, as_labels, level_text


@dataclass(frozen=True, eq=False)
class Adoption:
    """An Adoption gives each row the period in which its unit's `treatment` starts."""

    treatment: Expr
    line: Timeline
    starts: Array
    """In the timeline's periods. It is ∞ for a unit that is never treated, −∞ for one whose start
    lies at an unknown time before its rows, and NaN in a row that lacks a value."""
    lapses: Array
    """The rows in which a 0/1 treatment is off again."""

    def __getitem__(self, rows: slice | Array) -> "Adoption":
        return replace(
            self, line=self.line[rows], starts=self.starts[rows], lapses=self.lapses[rows]
        )

    @property
    def is_on(self) -> Array:
        """Mark the rows from the start on."""
        return self.line.ticks >= self.starts

    def column(self, node: Call) -> Column:
        """Evaluate `treated` or `event`. The never treated stay in the base period for good."""
        if node.function == "treated":
            return np.where(np.isnan(self.starts), np.nan, self.is_on)
        if self.line.doubt:
            time = self.line.names[-1]
            raise NbregError(f"{node} counts periods of {time}. {self.line.doubt}", time.at)
        since = np.where(self.starts == np.inf, BASE_PERIOD, self.line.ticks - self.starts)
        since = np.where(np.isfinite(since), np.clip(since, *pooled_ends(node)), np.nan)
        codes, periods = pd.factorize(since, sort=True)
        return Labels(codes, pd.Index(periods.astype(np.int64)), ordered=True)

    def check_stays_on(self) -> None:
        """Refuse a treatment that switches off, and name the first place where it does."""
        if not self.lapses.any():
            return
        rows = np.flatnonzero(self.lapses)
        row = rows[np.lexsort((self.line.ticks[rows], self.line.units[rows]))[0]]
        unit, period = (self.place(index, row) for index in (0, 1))
        raise NbregError(
            f"{self.treatment} switches off again for {unit} in {period}, and this method needs a "
            "treatment that stays on once it starts. Leave out such units or their later periods "
            "with a where line, or give each unit's first treated period in its place.",
            self.treatment.at,
        )

    def place(self, index: int, row: int) -> str:
        """Name a row's unit (index 0) or period (index 1), as in "year = 2005"."""
        value = as_labels(self.line.columns[index][row : row + 1])
        return f"{self.line.names[index]} = {level_text(value.levels[value.codes[0]])}"


def adoption(treatment: Expr, column: Column, line: Timeline) -> Adoption:
    """Read a 0/1 treatment or, if it is constant within each unit, the first treated period."""
    time = line.columns[-1]
    is_dated = _holds_dates(column) and _holds_dates(time)
    if isinstance(column, Labels) and not is_dated:
        _check_words(treatment, column)
    values = _on_one_axis(column, treatment, is_dated)
    is_placed = (line.units >= 0) & (line.ticks >= 0)
    has_value = is_placed & np.isfinite(values)
    lowest, highest = _least(line, values, has_value), -_least(line, -values, has_value)
    is_binary = ((values == 0) | (values == 1) | ~has_value).all()
    if not (lowest < highest).any():
        starts = _first_periods(treatment, lowest, line, is_dated)[line.units]
        return Adoption(
            treatment, line, np.where(is_placed, starts, np.nan), np.zeros_like(is_placed)
        )
    if not is_binary:
        raise NbregError(
            f"{treatment} must be a 0/1 treatment, or each unit's first treated period. It has "
            f"other values than 0 and 1, and changes within a {line.names[0]}.",
            treatment.at,
        )
    first_on = _least(line, line.ticks, has_value & (values == 1))
    first_off = _least(line, line.ticks, has_value & (values == 0))
    starts = np.where(first_on < first_off, -np.inf, first_on)[line.units]
    lapses = has_value & (values == 0) & (line.ticks >= starts)
    return Adoption(treatment, line, np.where(has_value, starts, np.nan), lapses)


def _check_words(treatment: Expr, column: Labels) -> None:
    """Refuse a word among the starts, without the usual advice to leave its rows out."""
    is_word = np.isnan(column.spread(column.numbers, 0))
    if is_word.any():
        word = level_text(column.levels[column.codes[is_word.argmax()]])
        raise NbregError(
            f'{treatment} holds "{word}", and must be a 0/1 treatment or the first treated period. '
            "Units that are never treated have 0 or a missing value, and stay in as controls.",
            treatment.at,
        )


def _least(line: Timeline, values: Array, rows: Array) -> Array:
    """Return each unit's least value among these rows, or ∞ if it has none of them."""
    least = np.full(int(line.units.max(initial=0)) + 1, np.inf)
    np.minimum.at(least, line.units[rows], values[rows].astype(float, copy=False))
    return least


def _holds_dates(column: Column) -> bool:
    if isinstance(column, Labels):
        return isinstance(column.levels, pd.PeriodIndex) or bool(np.isnan(column.numbers).any())
    return is_kind(column, "M")


def _on_one_axis(column: Column, node: Expr, is_dated: bool) -> Array:
    """Return numbers as they are, and dates as days."""
    if not is_dated:
        return as_numbers(column, node)
    return ((as_dates(column, node) - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy(float)


def _first_periods(treatment: Expr, starts: Array, line: Timeline, is_dated: bool) -> Array:
    """Turn each unit's start into the first period at or after it."""
    unit, time = line.names
    rows = np.flatnonzero(line.ticks >= 0)
    times = _on_one_axis(line.columns[-1][rows], time, is_dated or _holds_dates(line.columns[-1]))
    ticks = pd.Series(line.ticks[rows]).groupby(times).first()
    times = ticks.index.to_numpy()
    is_given = np.isfinite(starts) & (starts != 0)
    is_numbered = not _holds_dates(line.columns[-1])
    if (starts[is_given] == 1).all() and not (is_given.any() and times[0] < 1 <= times[-1]):
        raise NbregError(
            f"{treatment} never changes within a {unit}, and holds no first treated period, so it "
            "does not say when the treatment starts. Give a column that turns from 0 to 1 then, "
            f"such as {treatment}*({time} >= ...), or one with that period.",
            treatment.at,
        )
    if not (is_numbered or is_dated):
        raise NbregError(f"{time} holds dates, so the start {treatment} must too.", treatment.at)
    if is_numbered and times[0] < 0 <= times[-1] and (starts == 0).any():
        raise NbregError(
            f"{treatment} = 0 has two readings, as {time} passes through 0: never treated, or "
            "treated from then on. Give a column that is 1 in the treated rows in its place.",
            treatment.at,
        )
    periods = np.interp(starts, times, ticks, left=-np.inf, right=np.inf)
    # Before the data begins, periods can be counted only if they all have one length.
    steps = np.diff(times) / np.maximum(np.diff(ticks), 1)
    if len(steps) and np.ptp(steps) == 0:
        periods = np.where(starts < times[0], (starts - times[0]) / steps[0], periods)
    return np.where(is_given, np.ceil(periods - 1e-9), np.inf)
