"""A sheet of a workbook, from Excel or OpenDocument."""

import datetime
import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa

from nbreg.data.columns import Array
from nbreg.data.files.grid import HEAD_ROWS, Block, GridSource, Row, find_header
from nbreg.data.files.source import Part, fold_name
from nbreg.errors import NbregError, listing, require

MOST_CELLS = 50_000_000

_FORMULA = re.compile(
    rb'<(?:\w+:)?c [^>]*?r="([A-Z]+)(\d+)"([^>]*)>\s*<(?:\w+:)?f\b[^>]*?(?:/>|>[^<]*<[^>]*>)\s*'
    rb"(?:<(?:\w+:)?v ?/>|<(?:\w+:)?v>(0?)<[^>]*>)?\s*</"
)
"""A formula whose stored value is nothing or zero: its column, row, attributes and value."""


class WorkbookSource(GridSource):
    """The sheet is read once and kept, since one column costs as much time as all."""

    kind = "a workbook"
    options = ("sheet", "rows", "decimal", "dates", "years")

    def open(self, wanted: Collection[str]) -> Sequence[str]:
        calamine = require("python_calamine", "python-calamine", "Reading a workbook")
        self.damage = (OSError, calamine.CalamineError)
        try:
            with calamine.load_workbook(self.address.path) as book:
                sheet, several = self._choose(book, wanted), len(book.sheet_names) > 1
        except calamine.PasswordError:
            raise NbregError(
                f"{self.address.name} is protected by a password. Save a copy without one."
            ) from None
        self._sheet_name, self._cells = sheet.name, self._grid(sheet)
        if several:
            others = {key: value for key, value in self.address.options.items() if key != "sheet"}
            self.address = replace(self.address, options={"sheet": sheet.name, **others})
        self.find_table(_head(self._cells), wanted)
        return self.clean_headers()

    def _choose(self, book: Any, wanted: Collection[str]) -> Any:
        """Return the sheet that was named, or else the first with data under all of `wanted`.

        Failing that, it is the largest of those that name the most of them.
        """
        sheets = [entry for entry in book.sheets_metadata if str(entry.typ).endswith("WorkSheet")]
        names = [entry.name for entry in sheets if str(entry.visible).endswith("Visible")]
        if (asked := self.address.options.get("sheet")) is not None:
            names = [entry.name for entry in sheets if fold_name(entry.name) == fold_name(asked)]
        if not names:
            raise NbregError(
                f"{self.address.name} has no sheet called {asked}. "
                f"It has {listing(entry.name for entry in sheets)}."
            )
        rated = []
        for name in names:
            merges = self.address.path.suffix.lower() != ".ods"
            sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
            head = _head(self._grid(sheet, 2 * HEAD_ROWS)) if len(names) > 1 else []
            (named, _), position = find_header(head, wanted)
            has_numbers = any(c[-1:].isdigit() for _, cells in head[position + 1 :] for c in cells)
            if has_numbers and 0 < named == len(wanted):
                return sheet
            rated.append(((has_numbers, named, sheet.height * sheet.width), sheet))
        return max(rated, key=lambda pair: pair[0])[1]

    def _grid(self, sheet: Any, most_rows: int | None = None) -> Array:
        """Return the cells from A1 on. One that is merged over several rows belongs to each."""
        if (size := (sheet.total_height + 1) * (sheet.total_width + 1)) > MOST_CELLS:
            raise NbregError(
                f"The sheet {sheet.name} of {self.address.name} spans {size:,} cells, and the "
                f"limit is {MOST_CELLS:,}. Delete stray cells far from the table, or save a CSV."
            )
        rows = sheet.to_python(skip_empty_area=False, nrows=most_rows, preserve_errors=True)
        cells = np.array(rows or [[""]], object)
        merged = () if self.address.path.suffix.lower() == ".ods" else sheet.merged_cell_ranges
        for (top, left), (bottom, _) in merged:
            cells[top : bottom + 1, left : left + 1] = cells[top : top + 1, left : left + 1]
        return cells

    @cached_property
    def _data_rows(self) -> Array:
        cells, rows = self._cells, np.arange(1, len(self._cells) + 1)
        filled, is_header = np.zeros(len(cells), int), np.ones(len(cells), bool)
        for column in cells.T:
            unsure = np.flatnonzero((filled < 2) | is_header)
            filled[unsure] += [not isinstance(c, str) or bool(c.strip()) for c in column[unsure]]
            is_header[unsure] &= column[unsure] == column[self.header_row - 1]
        return rows[self.data_rows(rows, filled, is_header, self.rows.start - 1)]

    def blocks(self, places: Sequence[int]) -> Iterator[Block]:
        rows, mark = self._data_rows, "," if self.dialect.mark == "comma" else "."
        columns = {}
        for place in places:
            cells = self._cells[rows - 1, place]
            is_empty = cells == ""
            if set(map(type, cells[~is_empty])) <= {float, int}:
                array = pa.array(np.where(is_empty, np.nan, cells).astype(float))
            else:
                array = pa.array([_text(cell, mark) for cell in cells], pa.string())
            columns[place] = pa.chunked_array([array])
        yield Block(rows, columns)

    def read(self, places: Sequence[int]) -> Iterator[Part]:
        for place in places:
            cells = self._cells[self._data_rows - 1, place]
            suspect = ((cells == "") | (cells == 0)).any()
            if rows := suspect and [r for r in self._uncalculated.get(place, ()) if r in self.rows]:
                raise NbregError(
                    f"The column {self.headers[place]} of {self.address.name} has a formula in "
                    f"row {rows[0]:,} that was never calculated. Open the workbook in Excel, or "
                    "recalculate it in LibreOffice with Ctrl+Shift+F9, and save it."
                )
        return super().read(places)

    @cached_property
    def _uncalculated(self) -> dict[int, list[int]]:
        """By column, the rows of formulas that a program wrote with no value, or with a stand-in 0.

        calamine gives those as empty cells or zeros, so only the sheet's XML can tell.
        """
        rows: dict[int, list[int]] = {}
        if self.address.path.suffix.lower() not in (".xlsx", ".xlsm"):
            return rows
        with zipfile.ZipFile(self.address.path) as archive:
            book, links = map(archive.read, ["xl/workbook.xml", "xl/_rels/workbook.xml.rels"])
            entries = ElementTree.fromstring(book).findall(".//{*}sheet")
            entry = next(entry for entry in entries if entry.get("name") == self._sheet_name)
            link = next(value for key, value in entry.items() if key.endswith("}id"))
            target = {e.get("Id"): e.get("Target", "") for e in ElementTree.fromstring(links)}[link]
            xml = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
        is_stale = bool(re.search(rb'fullCalcOnLoad="(1|true)"', book))
        has_formulas = b"</f>" in xml or b":f>" in xml
        for letters, row, attributes, zero in _FORMULA.findall(xml) if has_formulas else ():
            if is_stale or not (zero or b't="str"' in attributes):
                place = sum((letter - 64) * 26**i for i, letter in enumerate(letters[::-1])) - 1
                rows.setdefault(place, []).append(int(row))
        return rows


def _head(cells: Array) -> list[Row]:
    """Return the first rows that are not empty."""
    head = []
    for number, row in enumerate(cells, 1):
        if (row != "").any() and "".join(texts := [_text(cell) for cell in row]).strip():
            head.append((number, texts))
        if len(head) == HEAD_ROWS:
            break
    return head


def _text(cell: Any, mark: str = ".") -> str:
    """Write a cell as text. A fraction gets this decimal mark, and never just three decimals."""
    if isinstance(cell, float):
        if cell.is_integer() and abs(cell) < 2**53:
            return str(int(cell))
        text = repr(cell) + "0" * (repr(cell)[-4:-3] == "." and "e" not in repr(cell))
        return text.replace(".", mark)
    if isinstance(cell, datetime.date):
        return f"{cell:%Y-%m-%d %H:%M:%S}"
    return str(getattr(cell, "value", cell))  # an error has its text there
