"""What CSV files and sheets share: a grid of cells, in which the table has to be found."""

import re
from collections.abc import Collection, Sequence
from math import isclose, isnan
from typing import Any

import numpy as np

from nbreg.data.columns import clean
from nbreg.data.files import spelling
from nbreg.data.files.cells import Cell, Cells, Evidence
from nbreg.data.files.source import Batch, Batches, FileSource, fold_name
from nbreg.errors import NbregError

HEAD_ROWS = 200
"""The rows in which the header and the decimal mark are looked for."""
_MARKED = re.compile(r"[.,]\d")
_TOTAL = re.compile(
    r"((grand|sub) ?)?(totals?|totale|sum|summe|gesamt|average|mean)\W*|合計|合计", re.IGNORECASE
)

Row = tuple[int, Sequence[Any]]
"""A row's number, as a spreadsheet shows it, and its cells."""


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
        self.head = [row for row in head if row[0] in self.rows]
        self.first_row = self.head[0][0] if self.head else self.rows.start
        if len(head) == at + 1 < HEAD_ROWS:
            raise NbregError(f"{self.address.name} has no rows below its header.")
        self.mark = self.address.options.get("decimal") or _decimal_mark(self.head)
        self.evidence: dict[int, Evidence] = {}
        self.quick: set[int] = set()
        return headers

    def head_cells(self, place: int) -> Cells:
        cells = [row[place] if place < len(row) else "" for _, row in self.head]
        return Cells(cells, np.array([number for number, _ in self.head]))

    def _evidence(self, place: int) -> Evidence:
        return Evidence(self._headers[place], self.address, self.mark, self.commas)

    def _weigh(self, places: Sequence[int], keep: bool, guess: bool = True) -> list[Batch]:
        """A pass that settles how each of these columns is read.

        A column whose first rows have fractions holds no codes, so its spelling is not needed,
        unless a later cell proves the guess wrong.
        """
        found = {i: self._evidence(i) for i in places}
        self.quick.difference_update(places)
        for i in places if guess else ():
            head = self._evidence(i)
            head.add(self.head_cells(i))
            if head.marks == [self.mark] and head.has_fractions:
                found[i] = head
                self.quick.add(i)
        kept = []
        for batch in self.chunks(places):
            for i, part in batch[1].items():
                if isinstance(part, Cells):
                    found[i].add(part)
            if keep:
                kept.append(batch)
        if any(i in self.quick and not found[i].marks for i in places):
            return self._weigh(places, keep, guess=False)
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

    def check_last(self, last: Row) -> None:
        """Refuse a row of totals, unless the user has said where the data ends."""
        number, cells = last
        if not self.address.options.get("rows", "-").endswith("-"):
            return
        above = [row for at, row in self.head if at < number]
        place, label = next(((i, c) for i, c in enumerate(cells) if not is_blank(c)), (0, ""))
        named = _TOTAL.fullmatch(str(label).strip()) and not any(
            label in row[place : place + 1] for row in above
        )
        if named or (len(above) == len(self.head) - 1 and self._adds_up(cells, above)):
            first = self.first_row
            raise NbregError(
                f"The last row of {self.address.name}, with {Cell(number, str(label))}, looks like "
                f"totals. Name the data {self.address.quoted(rows=f'{first}-{number - 1}')} to "
                f"leave it out, or {self.address.quoted(rows=f'{first}-{number}')} to keep it."
            )

    def _adds_up(self, cells: Sequence[Any], above: list[Sequence[Any]]) -> bool:
        """Whether a last row has empty cells, and each of its numbers is its column's sum."""
        side = self.mark == "comma"
        sums = []
        for i, cell in enumerate(cells):
            if not is_blank(cell):
                values = [
                    spelling.numbers(spelling.bare(row[i]))[side] for row in above if i < len(row)
                ]
                values = [value for value in values if value and not isnan(value)]
                total = spelling.numbers(spelling.bare(cell))[side]
                sums.append(len(values) > 3 and isclose(total, sum(values), rel_tol=1e-6))
        return len(sums) < len(cells) and all(sums)


def _decimal_mark(head: Sequence[Row]) -> str | None:
    """The mark of most of the cells that have only one reading, such as 12.5 or 1.234,5."""
    lead = 0
    for _, row in head:
        for cell in row:
            if isinstance(cell, str) and _MARKED.search(cell):
                point, comma = spelling.numbers(cell.strip())
                lead += isnan(comma) - isnan(point)
    return None if not lead else "point" if lead > 0 else "comma"
