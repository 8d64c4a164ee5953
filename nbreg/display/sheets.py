"""A report as a spreadsheet: numbers at full precision, and text that is never a formula."""

import csv as csv_module
import io
import math
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from nbreg.display.layout import measure_columns, placed, stacked_rows, tidy, unfolded
from nbreg.display.numbers import MINUS
from nbreg.display.plain import on_one_line
from nbreg.display.table import Cell, Code, Equation, Part, Report, Row, Table
from nbreg.errors import NbregError

AUTHOR, SHEET = "nbreg", "Table"
"""The author and the one sheet of a saved workbook, by which a later save knows it."""
_SHEET_ROWS = 1_048_576
_NUMBER = re.compile(r"([(\[]?)−?([\d,]+(?:\.\d+)?)([)\]%*]*)")


def _sentences(part: Part) -> list[str]:
    """Return the lines of a part that is not a table, each of which takes a row."""
    if isinstance(part, Equation):
        pieces = map(on_one_line, part.pieces)
        return [" ".join(f"{p.before}{p.text} {p.under}".rstrip() + p.after for p in pieces)]
    return part.text.splitlines() if isinstance(part, Code) else [str(part)]


def _is_number(cell: Cell) -> bool:
    return cell.value is not None and math.isfinite(cell.value)


def _escape_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    text = tidy(text)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _unabridged_rows(table: Table) -> Iterator[tuple[str, list[float | None]]]:
    """Yield the label and the numbers of each unabridged row, with None for a missing one."""
    if table.unabridged:
        for label, *values in table.unabridged.frame.itertuples(name=None):
            yield str(label), [value if math.isfinite(value) else None for value in values]


def _sections(table: Table) -> Sequence[Sequence[Row]]:
    return () if table.unabridged else table.sections


def _notes(table: Table) -> list[str]:
    return [note for note in table.notes if not table.unabridged or note != table.unabridged.note]


def _full_precision(value: float | None) -> str:
    return "" if value is None else repr(float(value)).removesuffix(".0")


def _records(table: Table) -> Iterator[list[str]]:
    """Yield a table's CSV records, header first. Stars get a column beside their numbers."""
    width = len(measure_columns(table))
    body = [row for section in _sections(table) for row in section]
    starred = {position for row in body for position, cell in placed(row) if cell.stars}
    for number, row in enumerate((*table.header, *body)):
        heading, record = number < len(table.header), []
        for position, cell in placed(row, width):
            # Under a coefficient the brackets are gone, so the row's label says what it holds.
            text = _escape_formula(cell.text or cell.hover)
            if _is_number(cell):
                text = _full_precision(cell.value or 0)
            for column in range(position, position + cell.span):
                record.append(text if heading or column == position else "")
                if column in starred:
                    record.append("stars" if number == len(table.header) - 1 else cell.stars)
        yield record
    for label, values in _unabridged_rows(table):
        yield [_escape_formula(label), *map(_full_precision, values)]
    yield from _text_records(filter(None, (table.title, table.subtitle, *_notes(table))))


def _text_records(lines: Iterable[str]) -> list[list[str]]:
    return [[_escape_formula(line)] for line in lines]


def csv(report: Report) -> bytes:
    """Return the report as a .csv file, with the byte order mark by which Excel knows UTF-8."""
    records: list[list[str]] = []
    for part in unfolded(report.parts, keep=True):
        records += [[]] if records else []
        records += _records(part) if isinstance(part, Table) else _text_records(_sentences(part))
    records += [[_escape_formula(report.title)]] if report.title else []
    width = max(map(len, records), default=0)
    buffer = io.StringIO()
    csv_module.writer(buffer).writerows(row + [""] * (width - len(row)) for row in records)
    return buffer.getvalue().encode("utf-8-sig")


def _number_format(cell: Cell) -> str:
    """Return the Excel format that shows the cell's value as its text, brackets and stars too.

    Where Excel's own rounding would give other text, as for "<0.001", the format is that text.
    """
    text = cell.text + cell.stars
    if match := _NUMBER.fullmatch(text):
        opening, digits, closing = match.groups()
        shown = Decimal(digits.replace(",", ""))
        stored = Decimal(f"{abs(cell.value or 0):.15g}")
        if stored.quantize(shown, ROUND_HALF_UP) == shown:
            decimals = re.sub(r"\d", "0", "".join(digits.partition(".")[1:]))
            pattern = ("#,##0" if "," in digits else "0") + decimals
            return ";".join(
                _quoted(opening + sign) + pattern + _quoted(closing) for sign in ("", MINUS)
            )
    return f"{_quoted(text)};{_quoted(text)}"


def _quoted(text: str) -> str:
    return text and f'"{text}"'


def _write_text(sheet: Any, row: int, column: int, text: str) -> Any:
    _check_room(row)
    target = sheet.cell(row, column, tidy(text) or None)
    if text:
        target.data_type, target.quotePrefix = "s", _escape_formula(text) != tidy(text)
    return target


def _sheet_table(sheet: Any, table: Table, line: int) -> int:
    """Write the table's rows below `line`, and return the last line written."""
    from openpyxl.styles import Alignment, Border, Side
    from openpyxl.utils import get_column_letter

    columns, thin, first = measure_columns(table), Side("thin"), line + 1
    for block in filter(None, (table.header, *_sections(table))):
        for i, (row, continued) in enumerate(stacked_rows(block), 1):
            line += 1
            for position, cell in placed(row, len(columns)):
                if _is_number(cell):
                    target = sheet.cell(line, position + 1, cell.value)
                    target.number_format = _number_format(cell)
                else:
                    target = _write_text(sheet, line, position + 1, cell.text + cell.stars)
                side = "left" if columns[position].left else "center"
                target.alignment = Alignment(
                    side, "bottom" if continued else "top", wrap_text=columns[position].wraps
                )
                target.border = Border(
                    top=thin if line == first else None, bottom=thin if i == len(block) else None
                )
                if cell.span > 1:
                    sheet.merge_cells(None, line, position + 1, line, position + cell.span)
                size = sheet.column_dimensions[get_column_letter(position + 1)]
                size.width = max(size.width, min(60, len(cell.text + cell.stars) / cell.span + 3))
    on_screen = {
        (position + 1, cell.value): _number_format(cell)
        for row in (table.body if table.unabridged else ())
        for position, cell in placed(row)
        if _is_number(cell)
    }
    for label, values in _unabridged_rows(table):
        line += 1
        _write_text(sheet, line, 1, label)
        for column, value in enumerate(values, 2):
            sheet.cell(line, column, value).number_format = on_screen.get(
                (column, value), "General"
            )
    return line


def _check_room(lines: int) -> None:
    if lines > _SHEET_ROWS:
        raise NbregError(
            f"An Excel sheet holds {_SHEET_ROWS:,} rows, and this output has more. Save it as .csv."
        )


def xlsx(report: Report) -> bytes:
    """Return the report as an .xlsx file of one sheet."""
    from openpyxl import Workbook
    from openpyxl.styles import Font

    parts = list(unfolded(report.parts, keep=True))
    tables = (part for part in parts if isinstance(part, Table))
    _check_room(sum(len(table.unabridged.frame) for table in tables if table.unabridged))
    book = Workbook()
    sheet, line = book.active, 0
    book.properties.creator, sheet.title = AUTHOR, SHEET

    def write_lines(*texts: str, bold: bool = False) -> None:
        nonlocal line
        for text in filter(None, texts):
            line += 1
            _write_text(sheet, line, 1, text).font = Font(name="Calibri", size=11, bold=bold)

    write_lines(report.title, bold=True)
    for part in parts:
        if isinstance(part, Table):
            write_lines(part.title, bold=True)
            write_lines(part.subtitle)
            line = _sheet_table(sheet, part, line)
            write_lines(*_notes(part))
        else:
            write_lines(*_sentences(part))
        line += 1
    buffer = io.BytesIO()
    try:
        book.save(buffer)
    except Exception as error:  # The class depends on which XML library openpyxl has found.
        raise NbregError(
            f"Cannot save the workbook, which is put together in {tempfile.gettempdir()}: {error}. "
            "Check that the disk has room."
        ) from None
    return buffer.getvalue()
