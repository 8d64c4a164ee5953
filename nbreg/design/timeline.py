"""Each row's place in time, by which lags and autocorrelation are measured."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nbreg.design.periods import FEW, HOW_TO_STATE, Periods, periods
from nbreg.design.values import absent
from nbreg.errors import NbregError, count
from nbreg.language.expressions import Expr
from nbreg.sources.columns import Array, Column, as_labels, level_text


@dataclass(frozen=True, eq=False)
class Timeline:
    """A Timeline gives each row's unit and period, counted from zero. -1 is missing."""

    units: Array
    ticks: Array
    note: str = ""
    stated: bool = False
    """Whether the column itself says how long a period is."""
    doubt: str = ""
    """Why the length of a period is not known, if it is not."""
    origin: str = ""
    """Where the time comes from, if the model does not say."""
    names: Sequence[Expr] = ()
    columns: Sequence[Column] = ()
    """The data's columns of these `names`, by which a message points to a repeated period."""

    def __getitem__(self, rows: slice | Array) -> "Timeline":
        columns = [column[rows] for column in self.columns]
        return replace(self, units=self.units[rows], ticks=self.ticks[rows], columns=columns)

    @cached_property
    def _sorted(self) -> tuple[Array, Array]:
        """Return the rows that have a place in order of unit and time, and their sorting keys."""
        rows = np.flatnonzero((self.units >= 0) & (self.ticks >= 0))
        keys = self.units[rows].astype(np.int64) * self._span + self.ticks[rows]
        order = np.argsort(keys, kind="stable")
        return rows[order], keys[order]

    @cached_property
    def _span(self) -> int:
        return int(self.ticks.max(initial=0)) + 1

    def earlier(self, periods: int) -> Array:
        """Return, for each row, the row of its unit that many periods before it, or -1.

        Rows may share a period until this is asked, which then refuses them.
        """
        check_unique(self, self.names, self.columns)
        rows, keys = self._sorted
        places = np.minimum(np.searchsorted(keys, keys - periods), len(keys) - 1)
        ticks = self.ticks[rows] - periods
        exists = (keys[places] == keys - periods) & (ticks >= 0) & (ticks < self._span)
        before = np.full(len(self.ticks), -1)
        before[rows[exists]] = rows[places[exists]]
        return before

    def end_to_end(self, reach: int) -> tuple[Array, Array]:
        """Return the rows in order of unit and time, and their periods on one line.

        On it each unit starts more than `reach` periods after the last one ends.
        """
        check_unique(self, self.names, self.columns)
        rows, keys = self._sorted
        return rows, keys + self.units[rows].astype(np.int64) * reach

    def check_reach(self, reach: int, what: object, time: Expr) -> None:
        """Refuse lags of up to `reach` periods that pair no rows, or few on a guessed period."""
        if reach and self.doubt:
            raise NbregError(f"{what} counts periods of {time}. {self.doubt}", time.at)
        rows, keys = self._sorted
        gaps = np.diff(keys)[np.diff(self.units[rows]) == 0]
        near = int(np.count_nonzero(gaps <= reach))
        if not reach or near == len(gaps) or (near and (self.stated or near >= FEW * len(gaps))):
            return
        usual = int(np.quantile(gaps, 0.5, method="lower"))
        message = (
            f"{what} looks {count(reach, 'period')} away, but rows are usually {usual:,} periods "
            f"of {time} apart, and {f'only {near:,}' if near else 'none'} of {len(gaps):,} gaps "
            f"{'are' if near > 1 else 'is'} that short."
        )
        raise NbregError(" ".join(filter(None, [message, self.note, HOW_TO_STATE])), time.at)

    def repeated(self) -> int | None:
        """Return a row whose unit and period another row has too, or None."""
        rows, keys = self._sorted
        twins = np.flatnonzero(keys[1:] == keys[:-1])
        return int(rows[twins[0]]) if len(twins) else None


def timeline(names: Sequence[Expr], columns: Sequence[Column]) -> Timeline:
    """Build the timeline from the columns of `panel: unit, time` or `time: time`."""
    present = ~absent(columns[-1])
    ticks = np.full(len(present), -1)
    counted = Periods(ticks)
    units = as_labels(columns[0]).codes if len(columns) == 2 else np.zeros(len(ticks), np.int8)
    if present.any():
        counted = periods(columns[-1][present], units[present], names[-1])
        ticks[present] = counted.ticks
    if (int(units.max(initial=0)) + 1) * (int(ticks.max(initial=0)) + 1) >= 2**62:
        raise NbregError(f"{names[-1]} has no regular period. Round it to one.", names[-1].at)
    note = counted.length and f"One period of {names[-1]} is {counted.length}."
    return Timeline(units, ticks, note, counted.stated, counted.doubt, names=names, columns=columns)


def check_unique(line: Timeline, names: Sequence[Expr], columns: Sequence[Column]) -> None:
    """Refuse two rows of one unit in the same period, and name their values in `columns`."""
    if (row := line.repeated()) is None:
        return
    values = [as_labels(column[row : row + 1]) for column in columns]
    place = " and ".join(
        f"{name} = {level_text(value.levels[value.codes[0]])}"
        for name, value in zip(names, values, strict=True)
    )
    fix = "Keep one of them." if len(names) == 2 else f"For a panel write panel: unit, {names[0]}."
    twins = (line.units == line.units[row]) & (line.ticks == line.ticks[row])
    if np.ptp(as_labels(columns[-1][twins]).codes):
        place, fix = f"the period of {place}", f"{line.note} {fix} {HOW_TO_STATE}"
    raise NbregError(f"More than one row has {place}. {fix}", names[-1].at)
