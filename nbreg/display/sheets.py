"""A report as a spreadsheet: numbers at full precision, and text that is never a formula."""

import csv as csv_module
import io
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

from nbreg.display.layout import columns, placed, tidy, unfolded
from nbreg.display.table import Cell, Code, Paragraph, Part, Picture, Report, Row, Table
from nbreg.errors import NbregError

AUTHOR, SHEET = "nbreg", "Table"
"""The author and the one sheet of a saved workbook, by which a later save knows it."""
_SHEET_ROWS = 1_048_576
_NUMBER = re.compile(r"([(\[]?)[−+]?([\d,]+)(\.\d+)?(e−?\d+)?([)\]%]*)")


def _sentences(part: Part) -> list[str]:
    """What is not a table, a line to a row."""
    match part:
        case Paragraph():
            return [f"{part.heading} {part.text}".strip()]
        case Code():
            return part.text.splitlines()
        case Picture():
            return [f"[Plot: {part.alt}]"]
    return []


def _is_number(cell: Cell) -> bool:
    return cell.value is not None and math.isfinite(cell.value)


def _inert(text: str) -> str:
    """A spreadsheet runs a field that starts like a formula, unless an apostrophe leads."""
    text = tidy(text)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _all_rows(table: Table) -> Iterator[tuple[str, list[float | None]]]:
    """The label and the numbers of each unabridged row. None is a number that is missing."""
    if table.unabridged:
        for label, *values in table.unabridged.frame.itertuples(name=None):
            yield str(label), [value if math.isfinite(value) else None for value in values]


def _sections(table: Table) -> Sequence[Sequence[Row]]:
    return () if table.unabridged else table.sections


def _notes(table: Table) -> list[str]:
    return [note for note in table.notes if not table.unabridged or note != table.unabridged.note]


def _digits(value: float | None) -> str:
    return "" if value is None else repr(float(value)).removesuffix(".0")


def _records(table: Table) -> Iterator[list[str]]:
    """The header comes first, for programs, and stars get a column beside their numbers."""
    width = len(columns(table))
    body = [row for section in _sections(table) for row in section]
    starred = {at for row in body for at, cell in placed(row, 0) if cell.stars}
    for number, row in enumerate((*table.header, *body)):
        heading, record = number < len(table.header), []
        for at, cell in placed(row, width):
            # Under a coefficient the brackets are gone, so the row's label says what it holds.
            text = _inert(cell.text or cell.hover)
            if _is_number(cell):
                text = _digits(cell.value or 0)
            for column in range(at, at + cell.span):
                record.append(text if heading or column == at else "")
                if column in starred:
                    record.append("stars" if number == len(table.header) - 1 else cell.stars)
        yield record
    yield from ([_inert(label), *map(_digits, values)] for label, values in _all_rows(table))
    yield from ([_inert(line)] for line in (table.title, table.subtitle, *_notes(table)) if line)


def csv(report: Report) -> bytes:
    """The report as a .csv file, with the byte order mark by which Excel knows UTF-8."""
    records: list[list[str]] = []
    for part in unfolded(report.parts, keep=True):
        records += [[]] if records else []
        records += _records(part) if isinstance(part, Table) else []
        records += ([_inert(line)] for line in _sentences(part))
    records += [[_inert(report.title)]] if report.title else []
    width = max(map(len, records), default=0)
    buffer = io.StringIO()
    csv_module.writer(buffer).writerows(row + [""] * (width - len(row)) for row in records)
    return buffer.getvalue().encode("utf-8-sig")


def _number_format(cell: Cell) -> str:
    """The Excel format that shows the cell's value as its text, brackets and stars included."""
    if cell.text == "<0.001":
        return '[<0.001]"<0.001";0.000'
    found = _NUMBER.fullmatch(cell.text)
    if not found:
        return "General"
    opening, whole, decimals, power, closing = found.groups("")
    digits = (
        ("#,##0" if "," in whole else "0") + re.sub(r"\d", "0", decimals) + "E+00" * bool(power)
    )
    before, after = (f'"{text}"' if text else "" for text in (opening, closing + cell.stars))
    return f"{before}{digits}{after};{before}-{digits}{after}"


def _write(sheet: Any, row: int, column: int, text: str) -> Any:
    target = sheet.cell(row, column, tidy(text) or None)
    if text:
        target.data_type, target.quotePrefix = "s", _inert(text) != tidy(text)
    return target


def _sheet_table(sheet: Any, table: Table, line: int) -> int:
    """Write the table's rows below `line`, and give the last line written."""
    from openpyxl.styles import Alignment, Border, Side
    from openpyxl.utils import get_column_letter

    found, thin, first = columns(table), Side("thin"), line + 1
    for block in filter(None, (table.header, *_sections(table))):
        for i, row in enumerate(block, 1):
            line += 1
            for at, cell in placed(row, len(found)):
                if _is_number(cell):
                    target = sheet.cell(line, at + 1, cell.value)
                    target.number_format = _number_format(cell)
                else:
                    target = _write(sheet, line, at + 1, cell.text + cell.stars)
                side = "left" if found[at].left else "center"
                target.alignment = Alignment(side, "top", wrap_text=found[at].wraps)
                target.border = Border(
                    top=thin if line == first else None, bottom=thin if i == len(block) else None
                )
                if cell.span > 1:
                    sheet.merge_cells(None, line, at + 1, line, at + cell.span)
                size = sheet.column_dimensions[get_column_letter(at + 1)]
                size.width = max(size.width, min(60, len(cell.text + cell.stars) / cell.span + 3))
    for label, values in _all_rows(table):
        _check_room(line := line + 1)
        _write(sheet, line, 1, label)
        for column, value in enumerate(values, 2):
            sheet.cell(line, column, value)
    return line


def _check_room(lines: int) -> None:
    if lines > _SHEET_ROWS:
        raise NbregError(
            f"An Excel sheet holds {_SHEET_ROWS:,} rows, and this output has more. Save it as .csv."
        )


def xlsx(report: Report) -> bytes:
    """The report as an .xlsx file of one sheet."""
    from openpyxl import Workbook
    from openpyxl.styles import Font

    parts = list(unfolded(report.parts, keep=True))
    _check_room(
        sum(len(p.unabridged.frame) for p in parts if isinstance(p, Table) and p.unabridged)
    )
    book = Workbook()
    sheet, line = book.active, 0
    book.properties.creator, sheet.title = AUTHOR, SHEET

    def say(*texts: str, bold: bool = False) -> None:
        nonlocal line
        for text in filter(None, texts):
            _check_room(line := line + 1)
            _write(sheet, line, 1, text).font = Font(name="Calibri", size=11, bold=bold)

    say(report.title, bold=True)
    for part in parts:
        if isinstance(part, Table):
            say(part.title, bold=True)
            say(part.subtitle)
            line = _sheet_table(sheet, part, line)
            say(*_notes(part))
        say(*_sentences(part))
        line += 1
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()
