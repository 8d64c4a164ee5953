"""Rows of totals, known by their numbers: they summarise other rows more closely than chance would.

Evidence is minus the logarithm of a chance, so that it adds up over columns and over rows.
"""

from collections.abc import Mapping

import numpy as np

from nbreg.errors import NbregError, listing
from nbreg.sources.columns import Array
from nbreg.sources.files.address import Address

FIRST_ROWS = 10_000  # the rows at the top that are all kept
END_ROWS = 8  # the most rows of totals at one end
LARGEST_ROWS = 200  # the later rows that are kept for each column, as a sum of many rows is large
MOST_GAPS = 200  # the empty rows below which a header is looked for
STRETCH = 4096  # the rows among which one largest is looked for
BEYOND_CHANCE = np.log(1e5)
MISMATCH = np.log(1e3)  # the evidence that a cell costs if it is no summary
SINGLE_PRECISION = 1e-6  # the relative error that any stored number may have
DOUBLE_PRECISION = 1e-9  # the relative error of a match to the last digit
LEAST_CHANCE = 1e-4  # of an inexact match by an ordinary value, whose digits may be noise
FAR = 20  # the standard deviations from a run's mean beyond which a value is not ordinary
KINDS = ("sum", "mean", "standard deviation", "count", "minimum", "median", "maximum")
SUM, MEAN, DEVIATION, COUNT, MINIMUM, MEDIAN, MAXIMUM = range(len(KINDS))

Summary = tuple[int, int, int]
"""A row, and the start and stop of the run that it summarises, as places among the kept rows."""


class Totals:
    """Keeps a file's first, last and largest rows, each with the running sums of the rows above."""

    def __init__(self, address: Address) -> None:
        self.address, self.rows = address, np.zeros(0, int)
        self.after_gaps: dict[int, Array] = {}
        """The values of the first few rows that follow an empty one."""

    def add(self, rows: Array, columns: Mapping[str, Array]) -> None:
        """Take the next part of the file: its rows' numbers and the model's numeric columns."""
        if not columns or not len(rows):
            return
        if not len(self.rows):
            self.names, self.values = list(columns), np.zeros((len(columns), 0))
            self.running = np.zeros((3, len(columns), 1))
        arrays = [np.asarray(columns[name], float) for name in self.names]
        previous = self.rows[-1] if len(self.rows) else rows[0] - 1
        if rows[-1] - previous > len(rows):
            places = np.flatnonzero(np.diff(rows, prepend=previous) > 1)
            for place in places[: MOST_GAPS - len(self.after_gaps)]:
                self.after_gaps[rows[place]] = np.array([array[place] for array in arrays])
        new = _candidates(arrays, FIRST_ROWS - len(self.rows))
        with np.errstate(all="ignore"):
            moments = np.stack([_moments(array, new) for array in arrays], axis=1)
            running = np.dstack([self.running, self.running[..., -1:] + moments.cumsum(axis=2)])
        values = np.hstack([self.values, [array[new] for array in arrays]])
        values[np.isinf(values)] = np.nan
        kept = np.zeros(values.shape[1], bool)
        kept[FIRST_ROWS + np.argsort(-abs(values[:, FIRST_ROWS:]))[:, :LARGEST_ROWS]] = True
        kept = _with_neighbours(kept, FIRST_ROWS)
        self.rows, self.values = np.append(self.rows, rows[new])[kept], values.compress(kept, 1)
        self.running = running.compress(np.append(kept, True), 2)

    def check_gaps(self) -> None:
        """Refuse whole numbers below an empty row that are far from all values of their columns."""
        if "rows" in self.address.options or not self.after_gaps or len(self.names) < 2:
            return
        is_other = ~np.isin(self.rows, list(self.after_gaps)) & ~np.isnan(self.values).any(axis=0)
        rows, others = self.rows[is_other], self.values[:, is_other]
        for row, cells in self.after_gaps.items():
            above = others[:, : rows.searchsorted(row)]
            if above.shape[1] < END_ROWS or row == self.rows[-1] or (cells != cells.round()).any():
                continue
            if (abs(others - cells[:, None]).min(axis=1) > 3 * np.ptp(above, axis=1)).all():
                first, both = f"{self.rows[0]}-{row - 1}", f"{self.rows[0]}-"
                raise NbregError(
                    f"Row {row:,} of {self.address.name} has two readings, as it follows an empty "
                    "row and is far from all other rows. If it is the header of a second table, "
                    f"name the data {self.address.quoted(rows=first)} for the first. If it is "
                    f"data, name the data {self.address.quoted(rows=both)}."
                )

    def check(self) -> None:
        """Refuse totals at either end, subtotals, and a total of all other rows."""
        address, rows = self.address, self.rows
        if len(rows) < 4:
            return
        with np.errstate(all="ignore"):
            table = _Table(self.values, self.running)
            start, stop, outer = table.ends()
            inner = table.subtotal(start, stop) or table.lone_total(start, stop)
            if not (summary := inner or outer):
                return
            row, first, last = summary
            kinds = table.weigh(np.array([summary]), every_kind=not inner)[1][:, 0]
        names = {KINDS[i]: np.array(self.names)[kinds == i] for i in np.unique(kinds[kinds >= 0])}
        held = " and ".join(f"the {kind} in {listing(names[kind].tolist())}" for kind in names)
        run = f"rows {rows[first]:,} to {rows[last - 1]:,}"
        top = rows[start] if start else address.rows.start
        cut = f"{top}-{rows[stop] - 1}" if stop < len(rows) else address.rows_from(top)
        advice = f"Name the data {address.quoted(rows=cut)} to leave the totals out"
        raise NbregError(
            f"Row {rows[row]:,} of {address.name} looks like {'a subtotal' if inner else 'totals'}"
            f". Of {'all other rows' if first < row < last else run}, it holds {held}. "
            f"{'Delete all rows of totals' if inner else advice}, or name the data "
            f"{address.quoted(totals='keep')} if the row is data."
        )


class _Table:
    """The kept rows, as an array of columns, with running sums that include the rows not kept."""

    def __init__(self, values: Array, running: Array) -> None:
        self.values, self.size, self.running = values, values.shape[1], running
        self.sorted, self.counts = np.sort(values), (~np.isnan(values)).sum(axis=1, keepdims=True)
        gaps = np.diff(self.sorted)
        distinct = gaps > DOUBLE_PRECISION * abs(self.sorted[:, 1:])
        self.most_varied = np.argsort(-distinct.sum(axis=1), kind="stable")[:3]
        self.unit = np.sort(_last_place(self.ranked(np.linspace(0, 1, 9) * self.counts)))[:, 2:3]
        # The step between a column's possible values may exceed its unit, as with quarters.
        smallest_gap = np.where(distinct, gaps, np.inf).min(axis=1, keepdims=True)
        self.step = smallest_gap.clip(self.unit, 25 * self.unit)
        _, total, squares = running[..., -1]
        shape = total**2 / squares  # Multiples of one column count as one column.
        self.copies = (abs(shape[:, None] - shape) < 1e-12 * shape).sum(axis=1).clip(1)[:, None]

    def ranked(self, ranks: Array) -> Array:
        return np.take_along_axis(self.sorted, ranks.clip(0, self.counts - 1).astype(int), axis=1)

    def weigh(self, trials: Array, every_kind: bool = False) -> tuple[Array, Array]:
        """The evidence for each trial of a Summary, and each cell's place in KINDS, or -1."""
        row, start, stop = trials.T
        cells = self.values[:, row]
        itself = _terms(cells) * ((start <= row) & (row < stop))
        count, total, squares = self.running[..., stop] - self.running[..., start] - itself
        spread = np.sqrt(np.fmax(squares - total**2 / count, 0) / (count - 1))
        below = np.array(list(map(np.searchsorted, self.sorted, cells)))
        through = np.array(list(map(np.searchsorted, self.sorted, np.nextafter(cells, np.inf))))
        ties, error = through - below - 1, abs(np.array([total, total / count]) - cells)
        if every_kind:  # A minimum or a maximum is also the value of some row of data.
            median = (self.ranked((self.counts - 1) // 2) + self.ranked(self.counts // 2)) / 2
            least, most = np.where([below == 0, through == self.counts] & (ties > 0), 0, np.inf)
            others = [spread - cells, count - cells, least, median - cells, most]
            error = abs(np.array([*error, *others]))
        unit, size = _last_place(cells), abs(cells)
        allowed = np.fmin(unit, 1) / 2 + SINGLE_PRECISION * size
        matches = error <= allowed
        # A sum of numbers that were rounded afterwards is off by their rounding errors.
        matches[SUM] |= error[SUM] <= np.fmin(allowed * (1 + 2 * count**0.5), size / 200)

        # The chance of a match is its width times the density of the column's values near it.
        width = np.where(error > SINGLE_PRECISION * size, 2 * np.fmax(error, allowed), 0)
        width = np.fmax(width, np.where(unit < self.unit, unit, self.step))
        span = self.ranked(through + 1) - self.ranked(below - 2)
        chance = np.fmax(width * (ties + 3) / span, ties) / self.counts
        chance[SUM] = np.fmax(chance[SUM], width[SUM] / (3 * size * count))
        chance[MEAN] = np.fmax(chance[MEAN], width[MEAN] / (3 * spread))
        chance[MINIMUM:] = np.fmax(chance[MINIMUM:], 1 / self.counts)  # Some row has each rank.
        # The digits of an ordinary value may be noise, unless they match to the last.
        exact = error < DOUBLE_PRECISION * size
        exact[SUM] = False
        outlier = ((below == 0) | (through == self.counts)) & (span > size / 2)
        is_telling = exact | outlier
        is_telling[SUM] |= abs(cells - total / count) > FAR * spread
        chance = np.where(is_telling, chance, chance.clip(LEAST_CHANCE))
        chance[SUM] *= np.where(outlier, np.fmin(5 * spread / size, 1), 1)  # Tails thin out.
        # Zeros, constant runs, and series that stand still, double or climb evenly prove nothing.
        inwards = np.where(row < start, 1, -1)
        beside, beyond = (self.values.take(row + i * inwards, 1, mode="clip") for i in (1, 2))
        plain = (
            (cells == 0) | (spread <= SINGLE_PRECISION * abs(total / count)) | (squares == total**2)
        )
        chance[:, plain | (abs(cells - beside) < np.fmin(unit, self.step) / 2)] = 1
        bend = np.fmin(abs(cells - 2 * beside), abs(cells - 2 * beside + beyond))
        chance[SUM, bend < size / 50] = 1
        evidence = np.where(matches, -np.log(np.fmin(chance, 1)) / self.copies, -MISMATCH)
        evidence[:, np.isnan(cells)] = 0

        # A row may mix sums and means. Any other summary is the same in all its columns.
        sum_or_mean = np.where(evidence[MEAN] > evidence[SUM], MEAN, SUM)
        evidence[SUM] = evidence[MEAN] = np.maximum(evidence[SUM], evidence[MEAN])
        kind = evidence.sum(axis=1).argmax(axis=0)
        evidence = evidence[kind, :, np.arange(len(row))].T
        score, needs_two = evidence.sum(axis=0), (evidence < 0).any(axis=0) | (kind > DEVIATION)
        score[needs_two & ((evidence > 0).sum(axis=0) < 2)] = -MISMATCH
        for i in np.flatnonzero(score > 0):  # A row that others repeat is as likely as they are.
            same = (self.values == cells[:, i, None]) | np.isnan(cells[:, i, None])
            if (repeats := same.all(axis=0).sum() - 1) > (kind[i] == SUM):
                score[i] = min(score[i], np.log(self.size / repeats)) if kind[i] == SUM else 0
        return score, np.where(evidence > 0, np.where(kind == SUM, sum_or_mean, kind), -1)

    def ends(self) -> tuple[int, int, Summary | None]:
        """The start and stop of the data, and the clearest row of totals outside them."""
        size, depths = self.size, range(END_ROWS + 1)
        cuts = [(a, size - b) for a in depths for b in depths if a * b <= 4 and size - a - b > 2]
        trials = [(row, a, b) for a, b in cuts for row in (*range(a), *range(b, size))]
        cut = np.array([cuts.index(trial[1:]) for trial in trials])
        evidence = self.weigh(np.array(trials), every_kind=True)[0] - np.log(4)
        by_cut = np.bincount(cut, np.where(evidence > np.log(10), evidence, -np.log(10)))
        if by_cut[best := by_cut.argmax()] < BEYOND_CHANCE:
            return 0, size, None
        return *cuts[best], trials[np.where(cut == best, evidence, -np.inf).argmax()]

    def likeliest(self, row: Array, start: Array, stop: Array) -> tuple[float, Summary]:
        """The best of many trials of a sum or mean, with its evidence less what trying costs."""
        distance = (stop - start).astype(float)
        for column in self.most_varied:
            counts, totals = self.running[:2, column]
            cells, total = self.values[column, row], totals[stop] - totals[start]
            mean = total / (counts[stop] - counts[start])
            error = np.fmin(abs(total - cells), 3 * abs(mean - cells)) + self.step[column] / 100
            distance *= np.fmin(error / abs(cells), 1)
        trials = np.array([row, start, stop]).T[distance.argsort()[:12]]
        evidence = self.weigh(trials)[0] - np.log(3 * (trials[:, 2] - trials[:, 1]))
        return evidence.max(), tuple(trials[evidence.argmax()])

    def subtotal(self, start: int, stop: int) -> Summary | None:
        """The first summary of groups that follow each other from the first or second row."""
        for above in (False, True):
            tops, evidence = np.array([start, start + 1]), 0.0
            groups: list[tuple[float, Summary]] = []
            while tops[0] < stop - 2 and evidence > -4 and len(groups) < 30:
                first = tops.repeat(stop - tops[0] - 2)
                last = np.tile(np.arange(tops[0] + 2, stop), len(tops))
                trials = (first, first + 1, last + 1) if above else (last, first, last)
                gain, summary = self.likeliest(*trials)
                groups.append((gain, summary))
                tops, evidence = np.array([max(summary[0] + 1, summary[2])]), evidence + gain
                if evidence > BEYOND_CHANCE:
                    return next(summary for gain, summary in groups if gain > 0)
        return None

    def lone_total(self, start: int, stop: int) -> Summary | None:
        """A row that sums all others, or the largest row if it sums a run beside it."""
        values, needed = self.values[:, start:stop], BEYOND_CHANCE + np.log(self.size)
        half = (self.running[1, :, stop] - self.running[1, :, start])[:, None] / 2
        rows = start + np.fmin(abs(values - half), np.inf).argmin(axis=1)
        evidence = self.weigh(np.array([(row, start, stop) for row in rows]))[0]
        if evidence.max() > needed:
            return rows[evidence.argmax()], start, stop
        row = start + np.fmax(abs(values[self.most_varied[0]]), 0).argmax()
        edges = np.r_[start:row, row + 2 : stop + 1]
        trials = np.full_like(edges, row), np.fmin(edges, row + 1), np.fmax(edges, row)
        gain, summary = self.likeliest(*trials)
        return summary if gain > needed else None


def _candidates(arrays: list[Array], first_rows: int) -> Array:
    """Return the places of a part's first and last rows, and of each stretch's largest."""
    chosen = np.zeros(len(arrays[0]), bool)
    for start in range(0, len(chosen), STRETCH) if len(chosen) > first_rows else ():
        for array in arrays:
            sizes = abs(array[start : start + STRETCH])
            if not np.isfinite(sizes[largest := sizes.argmax()]):
                largest = np.where(np.isfinite(sizes), sizes, 0).argmax()
            chosen[start + largest] = True
    return np.flatnonzero(_with_neighbours(chosen, first_rows))


def _with_neighbours(chosen: Array, first_rows: int) -> Array:
    """Add the rows beside the chosen ones, where runs start and stop, and those at both ends."""
    wider = chosen.copy()
    wider[1:] |= chosen[:-1]
    wider[:-1] |= chosen[1:]
    wider[: max(first_rows, 1)] = wider[-END_ROWS - 1 :] = True
    return wider


def _moments(values: Array, starts: Array) -> Array:
    """Return the count, sum and sum of squares of the values from each start to the next."""
    totals = np.add.reduceat(values, starts)
    if not np.isfinite(totals).all():
        return np.add.reduceat(_terms(values), starts, axis=1)
    counts = np.diff(starts, append=len(values))
    return np.array([counts, totals, np.add.reduceat(values**2, starts)])


def _terms(values: Array) -> Array:
    """What each value adds to its column's count, sum and sum of squares."""
    filled = np.where(present := np.isfinite(values), values, 0)
    return np.array([present, filled, filled**2])


def _last_place(values: Array) -> Array:
    """The unit of each number's last digit that is not zero, such as 0.01 for 2.35."""
    units = 10.0 ** np.arange(-12, 7)
    multiples = values[..., None] / units
    # Single precision, and differences taken in it, leave noise such as 0.29999971.
    noise = np.fmax(1e-7 * abs(multiples), np.where(abs(multiples) > 0.5, 3e-4, 0))
    whole = abs(multiples - multiples.round()) <= noise
    return np.where(whole, units, units[0]).max(axis=-1)
