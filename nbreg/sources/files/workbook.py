"""A sheet of a workbook, from Excel or OpenDocument."""

import datetime
import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa

from nbreg.errors import NbregError, listing, require
from nbreg.sources.columns import Array, clean
from nbreg.sources.files.grid import HEAD_ROWS, GridSource, Row, find_header
from nbreg.sources.files.source import Part, fold_name

MOST_CELLS = 50_000_000

_BINARY = (".xls", ".xlsb")  # For the others, calamine would parse the sheet again to find merges.
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
_FORMULA = re.compile(
    rb'<(?:\w+:)?c [^>]*?r="([A-Z]+)(\d+)"([^>]*)>\s*<(?:\w+:)?f\b[^>]*?(?:/>|>[^<]*<[^>]*>)\s*'
    rb"(?:<(?:\w+:)?v ?/>|<(?:\w+:)?v>(0?)<[^>]*>)?\s*</"
)
"""A formula whose stored value is nothing or zero: its column, row, attributes and value."""


class WorkbookSource(GridSource):
    """The sheet is read once and kept, since one column costs as much time as all."""

    format_name = "a workbook"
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
        self._merged = sheet.merged_cell_ranges if self._suffix in _BINARY else []
        self._uncalculated: dict[int, list[int]] | None = None
        if several:
            others = {key: value for key, value in self.address.options.items() if key != "sheet"}
            self.address = replace(self.address, options={"sheet": sheet.name, **others})
        self.find_table(_head(self._cells), wanted)
        below_header = zip(self.header_cells, self.head[0][1] if self.head else (), strict=False)
        if any(header and not cell for header, cell in below_header):
            self._look_behind_blanks()  # The header may be merged with that row.
        return [clean(cell) or "" for cell in self.header_cells]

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
            sheet = book.get_sheet_by_name(name, load_merged_cells=self._suffix in _BINARY)
            head = _head(self._grid(sheet, 2 * HEAD_ROWS)) if len(names) > 1 else []
            (named, _), position = find_header(head, wanted)
            has_numbers = any(c[-1:].isdigit() for _, cells in head[position + 1 :] for c in cells)
            if has_numbers and 0 < named == len(wanted):
                return sheet
            rated.append(((has_numbers, named, sheet.height * sheet.width), sheet))
        return max(rated, key=lambda pair: pair[0])[1]

    def _grid(self, sheet: Any, most_rows: int | None = None) -> Array:
        """Return the cells from A1 on."""
        if (size := (sheet.total_height + 1) * (sheet.total_width + 1)) > MOST_CELLS:
            raise NbregError(
                f"The sheet {sheet.name} of {self.address.name} spans {size:,} cells, and the "
                f"limit is {MOST_CELLS:,}. Delete stray cells far from the table, or save a CSV."
            )
        rows = sheet.to_python(skip_empty_area=False, nrows=most_rows, preserve_errors=True)
        return np.array(rows or [[""]], object)

    @property
    def _suffix(self) -> str:
        return self.address.path.suffix.lower()

    @cached_property
    def _data_rows(self) -> Array:
        cells, rows = self._cells, np.arange(1, len(self._cells) + 1)
        filled, is_header = np.zeros(len(cells), int), np.ones(len(cells), bool)
        for column in cells.T:
            unsure = np.flatnonzero((filled < 2) | is_header)
            filled[unsure] += column[unsure] != ""
            is_header[unsure] &= column[unsure] == column[self.header_row - 1]
        return rows[self.data_rows(rows, filled, is_header, self.rows.start - 1)]

    def blocks(self, places: Sequence[int]) -> Iterator[Part]:
        columns = {place: self._array(place) for place in places}
        if self._uncalculated is None and any(map(_has_blanks, columns.values())):
            self._look_behind_blanks()
            columns = {place: self._array(place) for place in places} if self._merged else columns
        yield Part(self._data_rows, {i: pa.chunked_array([a]) for i, a in columns.items()})

    def _array(self, place: int) -> Any:
        """Return a column as numbers if it holds nothing else, and otherwise as text."""
        cells = self._cells[self._data_rows - 1, place]
        values = np.where(cells == "", np.nan, cells)
        if set(map(type, values)) <= {float, int}:
            return pa.array(values.astype(float), from_pandas=True)
        mark = "," if self.dialect.decimal_mark == "comma" else "."
        return pa.array([_text(cell, mark) or None for cell in cells], pa.string())

    def read(self, places: Sequence[int]) -> Iterator[Part]:
        parts = list(super().read(places))
        for place in places:
            if rows := [r for r in (self._uncalculated or {}).get(place, ()) if r in self.rows]:
                raise NbregError(
                    f"The column {self.headers[place]} of {self.address.name} has a formula in "
                    f"row {rows[0]:,} that was never calculated. Open the workbook in Excel, or "
                    "recalculate it in LibreOffice with Ctrl+Shift+F9, and save it."
                )
        return iter(parts)

    def _look_behind_blanks(self) -> None:
        """Fill in the cells that are merged over several rows, and find formulas with no value.

        Programs that write formulas store nothing for them, or a zero, and ask for a full
        calculation. Only the sheet's XML shows that.
        """
        book, xml = self._xml() if self._suffix in (".xlsx", ".xlsm") else (b"", b"")
        for left, top, bottom in _MERGED.findall(xml[xml.rfind(b"sheetData>") :]):
            self._merged.append(((int(top) - 1, _place(left)), (int(bottom) - 1, 0)))
        for (top, left), (bottom, _) in self._merged:
            if top >= self.header_row:
                column = self._cells[:, left : left + 1]
                column[top : bottom + 1] = column[top : top + 1]
            elif bottom + 1 >= self.rows.start:
                self.rows = range(bottom + 2, self.rows.stop)
                self.dialect = replace(self.dialect, first_row=self.rows.start)
        self._uncalculated, is_stale = {}, re.search(rb'fullCalcOnLoad="(1|true)"', book)
        for letters, row, attributes, zero in _FORMULA.findall(xml) if b"f>" in xml else ():
            if is_stale or not (zero or b't="str"' in attributes):
                self._uncalculated.setdefault(_place(letters), []).append(int(row))

    def _xml(self) -> tuple[bytes, bytes]:
        """Return the XML of the workbook's settings and of the sheet."""
        with zipfile.ZipFile(self.address.path) as archive:
            book, links = map(archive.read, ["xl/workbook.xml", "xl/_rels/workbook.xml.rels"])
            entries = ElementTree.fromstring(book).findall(".//{*}sheet")
            entry = next(entry for entry in entries if entry.get("name") == self._sheet_name)
            link = next(value for key, value in entry.items() if key.endswith("}id"))
            target = {e.get("Id"): e.get("Target", "") for e in ElementTree.fromstring(links)}[link]
            return book, archive.read(target[1:] if target.startswith("/") else f"xl/{target}")


def _has_blanks(array: Any) -> bool:
    zero = "0" if array.type == pa.string() else 0
    return bool(array.null_count) or array.index(zero).as_py() >= 0


def _place(letters: bytes) -> int:
    """Return the position of a column such as AB."""
    return sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1])) - 1


def _head(cells: Array) -> list[Row]:
    """Return the first rows that are not empty."""
    rows = ((n, list(map(_text, row))) for n, row in enumerate(cells, 1) if (row != "").any())
    return list(islice((row for row in rows if "".join(row[1]).strip()), HEAD_ROWS))


def _text(cell: Any, mark: str = ".") -> str:
    """Write a cell as text. A fraction gets this decimal mark, and never just three decimals."""
    if isinstance(cell, float):
        if cell.is_integer() and abs(cell) < 2**53:
            return str(int(cell))
        text = repr(cell)
        if re.search(r"\.\d{3}$", text):
            text += "0"
        return text.replace(".", mark)
    if isinstance(cell, datetime.date):
        return f"{cell:%Y-%m-%d %H:%M:%S}"
    return str(getattr(cell, "value", cell))  # an error has its text there
