"""A sheet of a workbook. openpyxl reads it, as pandas takes #DIV/0! for a missing value."""

import datetime
import warnings
import zipfile
import zlib
from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import Any
from xml.etree.ElementTree import iterparse

import numpy as np

from nbreg.data.files.cells import Cells
from nbreg.data.files.grid import HEAD_ROWS, GridSource, find_header, is_blank
from nbreg.data.files.margins import TAIL_ROWS, Row
from nbreg.data.files.source import Batches, fold_name
from nbreg.data.progress import one_pass
from nbreg.errors import NbregError, listing, require


class ExcelSource(GridSource):
    """The sheet is read once and kept, since one column costs as much time as all."""

    kind = "an Excel workbook"
    options = ("sheet", "rows", "totals", "decimal", "dates")
    damage = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, SyntaxError, ValueError)

    def open(self, wanted: Collection[str]) -> Sequence[str]:
        openpyxl = require("openpyxl", "openpyxl", "Reading Excel")
        with (
            self.address.path.open("rb") as raw,
            warnings.catch_warnings(action="ignore"),  # of styles and validation, which go unread
            one_pass(self.address.path.name) as progress,
            closing(openpyxl.load_workbook(raw, read_only=True, data_only=True)) as book,
        ):
            stated = {sheet.title: sheet.max_row or 1 for sheet in book.worksheets}
            sheet = self._choose(book.worksheets, wanted)
            rows = []
            for row in _rows(sheet):
                rows.append(row)
                progress.done = min(1.0, row[0] / stated[sheet.title])
            merged, self._uncalculated = _not_really_empty(sheet)
        _fill_down(rows, merged)
        if len(stated) > 1:
            others = {key: value for key, value in self.address.options.items() if key != "sheet"}
            self.address = replace(self.address, options={"sheet": sheet.title, **others})
        headers = self.find_table(rows[:HEAD_ROWS], wanted)
        self._table = self.data_rows(rows)
        self.tail = [
            (number, [*cells, *[""] * (len(headers) - len(cells))])
            for number, cells in self._table[-TAIL_ROWS:]
        ]
        return headers

    def _choose(self, sheets: list[Any], wanted: Collection[str]) -> Any:
        """The sheet that was named, else the first that has most of the model's variables."""
        if (name := self.address.options.get("sheet")) is None:
            shown = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
            heads = [list(islice(_rows(sheet), HEAD_ROWS)) for sheet in shown]
            scores = [(find_header(head, wanted)[0][0], len(head) > 1) for head in heads]
            return shown[scores.index(max(scores))]
        for sheet in sheets:
            if fold_name(sheet.title) == fold_name(name):
                return sheet
        raise NbregError(
            f"{self.address.name} has no sheet called {name}. "
            f"It has {listing(sheet.title for sheet in sheets)}."
        )

    def batches(self, places: Sequence[int]) -> Batches:
        for row, place in self._uncalculated:
            if place in places and row in self.rows:
                raise NbregError(
                    f"The column {self._headers[place]} of {self.address.name} has a formula in "
                    f"row {row:,} that was never calculated. Open the workbook in Excel or "
                    "LibreOffice, and save it."
                )
        numbers = np.array([number for number, _ in self._table])
        if not self.scanned:
            lines = ["\0".join(map(str, cells)) + "\0" for _, cells in self._table]
            self.subtotals.scan(numbers.tolist(), lines, "\0", lambda line: line.split("\0"))
        columns = {
            i: Cells([cells[i] if i < len(cells) else "" for _, cells in self._table], numbers)
            for i in places
        }
        yield len(numbers), columns, 1.0


def _rows(sheet: Any) -> Iterator[Row]:
    """The rows that are not empty."""
    sheet.reset_dimensions()  # some writers state them wrongly, and openpyxl would stop there
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [_cell(value) for value in values]
        if not all(map(is_blank, cells)):
            yield number, cells


def _not_really_empty(sheet: Any) -> tuple[list[str], list[tuple[int, int]]]:
    """The merged ranges, and the row and place of each formula that has no value.

    openpyxl gives both as empty cells, unless it holds the whole workbook in memory twice.
    """
    from openpyxl.utils.cell import coordinate_to_tuple
    from openpyxl.xml.constants import SHEET_MAIN_NS

    row, formula, value, merge = (f"{{{SHEET_MAIN_NS}}}{t}" for t in ("row", "f", "v", "mergeCell"))
    merged, uncalculated = [], []
    with sheet._get_source() as xml:
        for _, node in iterparse(xml):
            if node.tag == merge:
                merged.append(node.attrib["ref"])
            elif node.tag == row:
                for cell in node:
                    empty = cell.find(formula) is not None and not cell.findtext(value)
                    if empty and cell.get("t") != "str" and (name := cell.get("r")):
                        number, column = coordinate_to_tuple(name)
                        uncalculated.append((number, column - 1))
                node.clear()
    return merged, uncalculated


def _fill_down(rows: list[Any], merged: list[str]) -> None:
    """A cell that is merged over several rows belongs to each."""
    from openpyxl.utils.cell import range_boundaries

    numbers = [number for number, _ in rows]
    for column, first, _, last in map(range_boundaries, merged):
        block = rows[bisect_left(numbers, first) : bisect_left(numbers, last + 1)]
        if block and block[0][0] == first and len(block[0][1]) >= column:
            for _, cells in block[1:]:
                cells.extend([""] * (column - len(cells)))
                cells[column - 1] = block[0][1][column - 1]


def _cell(value: object) -> str | float:
    """As text, but for a fraction, whose decimal mark must not come into doubt."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else value
    if isinstance(value, datetime.date):
        return f"{value:%Y-%m-%d %H:%M:%S}"
    return "" if value is None else str(value)
