"""Rows of totals, known by their numbers and by one rule.

A cell that equals a summary of a run of rows, to its last digit, gives odds of one over the chance
that an ordinary value of its column would do so. Odds multiply over cells and over rows, and are
divided by the number of places in which a match was looked for. Odds above `BEYOND_CHANCE` stop
the fit. They are held as logarithms, and then called evidence.
"""

from collections.abc import Mapping
from itertools import product

import numpy as np

from nbreg.errors import NbregError, grouped, listing
from nbreg.sources.columns import Array
from nbreg.sources.files.address import Address

BEYOND_CHANCE = np.log(1e4)
MISMATCH = np.log(1 / 100)  # the evidence of a cell that is no summary, as a rate among sums is
PLACES = 4  # what it costs to try one row: at either side of a run, as a sum or as a mean
PRECISION = 2e-7  # the relative error of a number that was stored in single precision
ALIKE = 0.99  # the rank correlation above which two columns count as one

# These bound the time and memory of the search.
FIRST_ROWS = 10_000  # the rows at the top that are all kept
END_ROWS = 8  # the most rows of totals at one end
LARGEST_ROWS = 200  # the later rows that are kept for each column, as a sum of many rows is large
STRETCH = 4096  # the rows among which one largest is looked for
SAMPLE = 200  # the most groups that are followed, gaps looked below, and rows correlated
SHORTLIST = 12  # the closest trials of a search, which alone are weighed

KINDS = ("sum", "sum", "mean", "standard deviation", "count", "minimum", "median", "maximum")
"""The first three may share a row, and the second is of numbers that were rounded afterwards. Any
other fills its whole row, and is looked for only at the ends."""

Summary = tuple[int, int, int]
"""A row, and the start and stop of the run that it summarises, as places among the kept rows."""


class Totals:
    """Keeps a file's first, last and largest rows, each with the running sums of the rows above."""

    def __init__(self, address: Address) -> None:
        self.address, self.rows = address, np.zeros(0, int)

    @np.errstate(all="ignore")
    def add(self, rows: Array, columns: Mapping[str, Array]) -> None:
        """Take the next part of the file: its rows' numbers and the model's numeric columns."""
        if not columns or not len(rows):
            return
        if not len(self.rows):
            self.names, self.values = list(columns), np.zeros((len(columns), 0))
            self.running = np.zeros((3, len(columns), 1))
        arrays = [np.asarray(columns[name], float) for name in self.names]
        new = _candidates(arrays, FIRST_ROWS - len(self.rows))
        moments = np.stack([_moments(array, new) for array in arrays], axis=1)
        running = np.dstack([self.running, self.running[..., -1:] + moments.cumsum(axis=2)])
        values = np.hstack([self.values, [array[new] for array in arrays]])
        values[np.isinf(values)] = np.nan
        kept = np.zeros(values.shape[1], bool)
        kept[FIRST_ROWS + np.argsort(-abs(values[:, FIRST_ROWS:]))[:, :LARGEST_ROWS]] = True
        kept = _with_neighbours(kept, FIRST_ROWS)
        self.rows, self.values = np.append(self.rows, rows[new])[kept], values.compress(kept, 1)
        self.running = running.compress(np.append(kept, True), 2)

    @np.errstate(all="ignore")
    def check(self) -> None:
        """Refuse totals at either end, subtotals, and the header of a second table."""
        address, rows = self.address, self.rows
        if len(rows) < 4:
            return
        table = _Table(self.values, self.running)
        start, stop, outer = table.ends()
        inner = table.subtotal(start, stop) or table.lone_total(start, stop)
        if not (summary := inner or outer):
            self._check_gaps()
            return
        row, first, last = summary
        kinds = table.weigh(np.array([summary]), every_kind=not inner)[1][:, 0]
        matched = np.argsort(kinds, kind="stable")[(kinds < 0).sum() :]
        names = grouped((KINDS[kinds[place]], self.names[place]) for place in matched)
        held = " and ".join(f"the {kind} in {listing(names[kind])}" for kind in names)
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

    def _check_gaps(self) -> None:
        """Refuse whole numbers below an empty row that are far from all values of their columns."""
        address, rows = self.address, self.rows[:FIRST_ROWS]
        if "rows" in address.options or len(self.names) < 2:
            return
        after_gaps = END_ROWS + 1 + np.flatnonzero(np.diff(rows[END_ROWS:-1]) > 1)
        others = np.delete(self.values, after_gaps, axis=1)
        for place in after_gaps[(self.values[:, after_gaps] % 1 == 0).all(axis=0)][:SAMPLE]:
            above = self.values[:, :place]
            extent = np.fmax.reduce(above, axis=1) - np.fmin.reduce(above, axis=1)
            if (np.fmin.reduce(abs(others - self.values[:, [place]]), axis=1) > 3 * extent).all():
                raise NbregError(
                    f"Row {rows[place]:,} of {address.name} has two readings, as it follows an "
                    "empty row and is far from all other rows. If it is the header of a second "
                    f"table, name the data {address.quoted(rows=f'{rows[0]}-{rows[place] - 1}')}. "
                    f"If it is data, name the data {address.quoted(rows=f'{rows[0]}-')}."
                )


class _Table:
    """The kept rows, as an array of columns, with running sums that include the rows not kept."""

    def __init__(self, values: Array, running: Array) -> None:
        self.values, self.size, self.running = values, values.shape[1], running
        self.sorted, self.counts = np.sort(values), (~np.isnan(values)).sum(axis=1, keepdims=True)
        gaps = np.diff(self.sorted)
        is_distinct = gaps > PRECISION * abs(self.sorted[:, 1:])
        self.most_varied = np.argsort(-is_distinct.sum(axis=1), kind="stable")[:3]
        deciles = self.ranked(np.linspace(0, 1, 11) * self.counts)
        self.unit = np.quantile(_last_place(deciles), 0.25, 1, method="lower", keepdims=True)
        # Values that repeat lie on a grid, whose step may exceed their unit, as with thirds.
        smallest_gap = gaps.min(axis=1, keepdims=True, where=is_distinct, initial=np.inf)
        self.step = np.where((gaps == 0).any(axis=1, keepdims=True), smallest_gap, 0)
        ranks = values[:, :: 1 + self.size // SAMPLE].argsort().argsort()
        likeness = abs(np.atleast_2d(np.corrcoef(ranks)))
        self.copies = (likeness > ALIKE).sum(axis=1, keepdims=True)
        # A match says less by what an earlier column already tells of this one.
        closest = np.tril(likeness, -1).max(axis=1, keepdims=True)
        self.foretold = 1 / np.sqrt(1 - np.fmin(closest, ALIKE) ** 2)

    def ranked(self, ranks: Array) -> Array:
        """Return the values that have these ranks in each column."""
        return np.take_along_axis(self.sorted, ranks.clip(0, self.counts - 1).astype(int), axis=1)

    def weigh(self, trials: Array, every_kind: bool = False) -> tuple[Array, Array]:
        """Return the evidence for each trial of a Summary, and each cell's place in KINDS or -1."""
        row, start, stop = trials.T
        cells = self.values[:, row]
        itself = _terms(cells) * ((start <= row) & (row < stop))
        count, total, squares = self.running[..., stop] - self.running[..., start] - itself
        mean = total / count
        deviation = np.sqrt(np.fmax(squares - total * mean, 0) / (count - 1))
        unit = np.fmin(_last_place(cells), np.fmax(self.unit, 1))
        tolerance = unit / 2 + PRECISION * abs(cells)
        below = np.array(list(map(np.searchsorted, self.sorted, cells - tolerance)))
        through = np.array(list(map(np.searchsorted, self.sorted, cells + tolerance)))
        ties = through - below - 1
        ranks = np.hstack([0 * self.counts, self.counts // 2, self.counts])
        least, median, most = self.ranked(ranks).T[..., None] + 0 * cells
        least[ties == 0] = most[ties == 0] = np.nan  # Each is the value of a row of data too.
        summaries = np.array([total, total, mean, deviation, count, least, median, most])
        tolerances = np.array([tolerance] * len(KINDS))
        tolerances[1] += np.fmin(np.fmax(unit, self.unit) * np.sqrt(count), abs(cells) / 100)

        # Ordinary values follow Cauchy's law around the run, whose tails are heavy, unless the
        # column's own values lie closer together there. A short run vouches for few digits.
        scale = deviation + unit
        width = np.fmax(2 * tolerances, scale * 0.1 ** (count - 1))
        width = np.fmax(width, np.where(unit < self.unit, 0, self.step))
        by_law = width * scale / (scale**2 + (cells - mean) ** 2) / np.pi
        low, high = (np.arctan((self.ranked(r) - mean) / scale) for r in (below - 3, through + 2))
        crowding = (ties + 5) / self.counts / ((high - low) / np.pi)
        chance = np.fmax(by_law * np.fmax(crowding, 1), ties / self.counts)
        chance[-3:] = np.fmax(chance[-3:], 1 / self.counts)  # Some row has each rank.
        is_match = abs(summaries - cells) <= tolerances
        evidence = np.where(is_match, -np.log(np.fmin(chance * self.foretold, 1)), MISMATCH)
        # It proves nothing that a series stands still or doubles.
        beside = self.values[:, np.where(row < start, row + 1, row - 1)]
        is_plain = (abs(cells - beside) <= tolerance) | (abs(cells - 2 * beside) <= tolerances)
        evidence = np.where(is_plain, evidence.clip(max=0), evidence)
        # Columns that rise together have their means and ends in the same rows. Not so their sums,
        # which lie far outside the data once a run has a few rows.
        evidence[2:] /= self.copies
        evidence[:2] /= np.where(count > 2, 1, self.copies)
        evidence[3:][~is_match[3:] | (not every_kind)] = -np.inf
        evidence[:, np.isnan(cells) | (count < 2)] = 0

        mixed = evidence[:3].argmax(axis=0)
        evidence[:3] = evidence[:3].max(axis=0)
        kind = evidence.sum(axis=1).argmax(axis=0)
        evidence = evidence[kind, :, np.arange(len(row))].T
        return evidence.sum(axis=0), np.where(evidence > 0, np.where(kind, kind, mixed), -1)

    def ends(self) -> tuple[int, int, Summary | None]:
        """Return the start and stop of the data, and the clearest row of totals outside them."""
        size, depths = self.size, range(END_ROWS + 1)
        cuts = [(a, size - b) for a in depths for b in depths if a * b <= 4 and size - a - b > 2]
        trials = [(row, a, b) for a, b in cuts for row in (*range(a), *range(b, size))]
        cut = np.array([cuts.index(trial[1:]) for trial in trials])
        evidence = self.weigh(np.array(trials), every_kind=True)[0]
        by_cut = np.bincount(cut, evidence.clip(0) - np.log(PLACES))
        if by_cut[best := by_cut.argmax()] < BEYOND_CHANCE:
            return 0, size, None
        return *cuts[best], trials[np.where(cut == best, evidence, -np.inf).argmax()]

    def likeliest(self, row: Array, start: Array, stop: Array) -> tuple[float, Summary]:
        """Return the best of many trials of a sum or a mean, with its evidence less its places."""
        distance = (stop - start).astype(float)
        for column in self.most_varied:
            counts, totals = self.running[:2, column]
            cells, total = self.values[column][row], totals[stop] - totals[start]
            error = np.fmin(abs(total - cells), abs(total / (counts[stop] - counts[start]) - cells))
            distance *= np.fmin((error + self.unit[column] / 100) / abs(cells), 1)
        closest = distance.argpartition(min(SHORTLIST, len(row) - 1))[:SHORTLIST]
        trials = np.array([row[closest], start[closest], stop[closest]]).T
        evidence = self.weigh(trials)[0] - np.log(PLACES * (trials[:, 2] - trials[:, 1]))
        return evidence.max(), tuple(trials[evidence.argmax()])

    def subtotal(self, start: int, stop: int) -> Summary | None:
        """Follow groups from the top, and return the first of their summaries that is clear."""
        for is_above in (False, True):
            tops, evidence, earliest = np.array([start, start + 1]), 0.0, None
            for _ in range(SAMPLE):
                if tops[0] >= stop - 2 or evidence < MISMATCH:
                    break
                first = tops.repeat(stop - tops[0] - 2)
                last = np.tile(np.arange(tops[0] + 2, stop), len(tops))
                trials = (first, first + 1, last + 1) if is_above else (last, first, last)
                gain, summary = self.likeliest(*trials)
                earliest = (earliest or summary) if gain > 0 else None
                tops, evidence = np.array([max(summary[0] + 1, summary[2])]), evidence + gain
                if evidence > BEYOND_CHANCE + np.log(PLACES):
                    return earliest
        return None

    def lone_total(self, start: int, stop: int) -> Summary | None:
        """Return one of the largest rows, if it summarises all others or a run beside it."""
        largest = np.argsort(-abs(self.values[self.most_varied[0], start:stop]))
        rows = start + largest[: 1 + FIRST_ROWS // self.size]
        row, edge = (grid.ravel() for grid in np.meshgrid(rows, np.arange(start, stop + 1)))
        trials = np.array([row, np.fmin(edge, row + 1), np.fmax(edge, row)])
        gain, summary = self.likeliest(*trials[:, trials[2] - trials[1] > 1])
        whole = self.weigh(np.array([(row, start, stop) for row in rows]))[0] - np.log(PLACES)
        if whole.max() > gain:
            gain, summary = whole.max(), (rows[whole.argmax()], start, stop)
        return summary if gain > BEYOND_CHANCE + np.log(self.size) else None


def _candidates(arrays: list[Array], first_rows: int) -> Array:
    """Return the places of a part's first and last rows, and of each stretch's largest."""
    chosen = np.zeros(len(arrays[0]), bool)
    for array, start in product(arrays, range(0, len(chosen), STRETCH)):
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
    """Return what each value adds to its column's count, sum and sum of squares."""
    filled = np.where(present := np.isfinite(values), values, 0)
    return np.array([present, filled, filled**2])


def _last_place(values: Array) -> Array:
    """Return the unit of each number's last digit that is not zero, such as 0.01 for 2.35."""
    units = 10.0 ** np.arange(-12, 7)
    multiples = values[..., None] / units
    # Differences that were taken in single precision have noise such as 0.29999971.
    noise = np.fmax(PRECISION * abs(multiples), np.fmin(abs(multiples), 1) * PRECISION**0.5)
    is_whole = abs(multiples - multiples.round()) <= noise
    return np.where(is_whole, units, units[0]).max(axis=-1)
