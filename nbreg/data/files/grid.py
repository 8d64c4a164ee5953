"""What CSV files and sheets share: a grid of cells, in which the table has to be found."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from math import isnan
from typing import Any

import numpy as np

from nbreg.data.checks import MANY_NUMBERS
from nbreg.data.columns import clean
from nbreg.data.files import spelling
from nbreg.data.files.cells import Cells, Evidence
from nbreg.data.files.margins import Row, Totals, check_column_numbers
from nbreg.data.files.source import Batch, Batches, FileSource, fold_name
from nbreg.data.files.subtotals import Subtotals, check_group_sums
from nbreg.errors import NbregError

HEAD_ROWS = 200
"""The rows in which the header and the decimal mark are looked for."""
_MARKED = re.compile(r"[.,]\d")
_PADDED = re.compile(r"0\d")  # as in the month 01.2024


def is_blank(cell: Any) -> bool:
    return isinstance(cell, str) and not cell.strip()


def find_header(head: Sequence[Row], wanted: Collection[str]) -> tuple[tuple[int, ...], int]:
    """The score and position of the row that names most of `wanted`, and then has most words."""
    folded = {fold_name(name) for name in wanted}
    scores = []
    for _, cells in head:
        texts = [fold_name(str(cell)) for cell in cells if not is_blank(cell)]
        scores.append((len(folded.intersection(texts)), sum(not t[0].isdigit() for t in texts)))
    best = max(scores, default=(0, 0))
    return best, scores.index(best) if scores else 0


class GridSource(FileSource):
    """Its `batches` give `Cells`, or plain numbers for the columns in `quick`."""

    commas = False
    """Whether commas part the cells, so that 1.234 is not in doubt."""
    tail: Sequence[Row] = ()
    """The last rows, once a pass has reached them."""
    scanned = False
    """Whether `subtotals` needs to see no more rows."""

    def find_table(self, head: Sequence[Row], wanted: Collection[str]) -> list[str]:
        """The headers, from the first rows that are not empty."""
        if not head:
            raise NbregError(f"{self.address.name} is empty. Save or download it again.")
        at = find_header(head, wanted)[1]
        headers = [clean(cell) or "" for cell in head[at][1]]
        while headers and not headers[-1]:
            headers.pop()
        rows = self.address.rows
        self.rows = range(max(rows.start, head[at][0] + 1), rows.stop)
        self.header_cells = head[at][1]
        self.head = self.data_rows(head)
        self.first_row = self.head[0][0] if self.head else self.rows.start
        if len(head) == at + 1 < HEAD_ROWS:
            raise NbregError(f"{self.address.name} has no rows below its header.")
        if self.head:
            check_column_numbers(self.head[0], self.address)
        stated = self.address.options.get("decimal")
        self.mark, self._sure = (stated, True) if stated else _decimal_mark(self.head)
        self.evidence: dict[int, Evidence] = {}
        self.quick: set[int] = set()
        self.keys: set[int] = set()
        self.subtotals, self.scanned = Subtotals(), "totals" in self.address.options
        return headers

    def group_by(self, names: Collection[str]) -> None:
        for i in set(map(self.place, names)) - self.keys:
            if (known := self.evidence.get(i)) and known.marks and known.has_fractions:
                # It was read as measurements, without its spelling, and has to be read again.
                self._check()
                del self.evidence[i]
                self._kept.pop(i, None)
            self.keys.add(i)

    def data_rows(self, rows: Sequence[Row]) -> list[Row]:
        """Without the header, which comes again where files were joined."""
        return [row for row in rows if row[0] in self.rows and row[1] != self.header_cells]

    def head_cells(self, place: int) -> Cells:
        cells = [row[place] if place < len(row) else "" for _, row in self.head]
        return Cells(cells, np.array([number for number, _ in self.head]))

    def _evidence(self, place: int) -> Evidence:
        name, is_key = self._headers[place], place in self.keys
        return Evidence(name, self.address, self.mark, self._sure, self.commas, is_key)

    def _weigh(self, places: Sequence[int], keep: bool, guess: bool = True) -> list[Batch]:
        """A pass that settles how each of these columns is read.

        The spelling of a column whose first rows are mostly distinct fractions is not needed,
        unless it groups the rows or a later cell proves to be no number.
        """
        found = {i: self._evidence(i) for i in places}
        self.quick.difference_update(places)
        for i in set(places) - self.keys if guess else ():
            head = self._evidence(i)
            head.add(self.head_cells(i))
            if (
                head.is_plain
                and head.marks == [self.mark]
                and 2 * len(head.spellings) > head.filled
            ):
                found[i] = head
                self.quick.add(i)
        if not self.scanned:
            self.subtotals = Subtotals()  # an interrupted pass has left some rows in it
        kept, totals = [], Totals(places, self.mark == "comma", self.address)
        for batch in self.chunks(places):
            for i, part in batch[1].items():
                if isinstance(part, Cells):
                    found[i].add(part)
                    part = part.spread(part.numbers[:, totals.side], np.nan)
                totals.add(i, part)
            if keep:
                kept.append(batch)
        self.scanned = True
        if any(i in self.quick and not found[i].marks for i in places):
            return self._weigh(places, keep, guess=False)
        if "totals" not in self.address.options:
            for cells in map(self.head_cells, places):
                values = cells.spread(cells.numbers[:, totals.side], np.nan)
                check_group_sums(values, cells.rows, self.address)
            totals.check(self.head, self.tail, self.subtotals, self._headers)
        self.evidence.update(found)
        self.quick.update(i for i in places if found[i].is_plain)
        return kept

    def _convert(self, batch: Batch) -> Batch:
        n, parts, done = batch
        for i, part in parts.items():
            if isinstance(part, Cells):
                parts[i] = self.evidence[i].convert(part, self.first_row)
        return n, parts, done

    def load(self, places: Sequence[int]) -> list[Batch]:
        return [self._convert(batch) for batch in self._weigh(places, keep=True)]

    def stream(self, places: Sequence[int]) -> Batches:
        if new := [i for i in places if i not in self.evidence]:
            self._weigh(new, keep=False)
        for batch in self.chunks(places):
            yield self._convert(batch)


def _decimal_mark(head: Sequence[Row]) -> tuple[str | None, bool]:
    """The mark of most of the cells that have only one reading, such as 12.5 or 1.234,5.

    It is sure where a column of measurements shows it, rather than a few codes such as 1.2.
    """
    lead = 0
    shown: dict[tuple[int, int], set[str]] = defaultdict(set)
    for _, row in head:
        for place, cell in enumerate(row):
            if isinstance(cell, str) and _MARKED.search(cell):
                point, comma = spelling.numbers(cell.strip())
                lead += (side := isnan(comma) - isnan(point))
                shown[place, side].add(cell.strip())
    if not lead:
        return None, False
    sides = {
        side
        for (_, side), cells in shown.items()
        if side
        and len(cells) >= min(MANY_NUMBERS, len(head) / 2)
        and not any(map(_PADDED.match, cells))
    }
    return "point" if lead > 0 else "comma", sides == {np.sign(lead)}
