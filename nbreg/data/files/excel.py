"""A sheet of a workbook. openpyxl reads it, as pandas takes #DIV/0! for a missing value."""

import datetime
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from nbreg.data.files.cells import Cells
from nbreg.data.files.grid import HEAD_ROWS, GridSource, Row, find_header, is_blank
from nbreg.data.files.source import Batches, fold_name
from nbreg.data.progress import one_pass
from nbreg.errors import NbregError, listing, require


class ExcelSource(GridSource):
    """The sheet is read once and kept, since one column costs as much time as all."""

    kind = "an Excel workbook"
    options = ("sheet", "rows", "decimal", "dates")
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
        if len(stated) > 1:
            others = {key: value for key, value in self.address.options.items() if key != "sheet"}
            self.address = replace(self.address, options={"sheet": sheet.title, **others})
        headers = self.find_table(rows[:HEAD_ROWS], wanted)
        self._table = [row for row in rows if row[0] in self.rows]
        if self._table:
            number, cells = self._table[-1]
            self.check_last((number, [*cells, *[""] * (len(headers) - len(cells))]))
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
        numbers = np.array([number for number, _ in self._table])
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


def _cell(value: object) -> str | float:
    """As text, but for a fraction, whose decimal mark must not come into doubt."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else value
    if isinstance(value, datetime.date):
        return f"{value:%Y-%m-%d %H:%M:%S}"
    return "" if value is None else str(value)
