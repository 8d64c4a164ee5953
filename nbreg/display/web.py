"""A report as HTML.

An untrusted notebook drops the stylesheet, so rules, padding and alignment are inline. A number
stays one run of text, flush right in a box, with a figure space for each decimal that it lacks.
Cells are written here and not in the template, which takes twice as long over them.
"""

from functools import lru_cache
from html import escape

from nbreg.display import layout
from nbreg.display.layout import ColumnLayout, is_decimal_aligned, placed, ruler, sides, template
from nbreg.display.table import Cell, Report, Row, Table

# Widths in digits. They differ little from one sans-serif font to the next.
_width = ruler({".,": 0.5, "()[] ": 0.6, "−<+": 1.3, "%": 1.5})
_STAR = 0.8
_DIGIT, _WIDEST_DIGIT = 0.6, 0.66  # in em, since an untrusted notebook drops lengths in ch
_HEADING = "padding:0.25em 0.6em;vertical-align:bottom;font-weight:normal;white-space:nowrap;"
_LABELLED_ROW = "padding:0.25em 0.6em 0.15em;vertical-align:top;"
_UNLABELLED_ROW = "padding:0 0.6em 0.25em;vertical-align:top;"
_CHANGED = ";background-color:rgba(255,190,0,0.25)"


def _attributes(cell: Cell) -> str:
    attributes = f' colspan="{cell.span}"' if cell.span > 1 else ""
    attributes += f' title="{escape(cell.hover)}"' if cell.hover else ""
    return attributes + ' class="nbreg-changed"' if cell.changed else attributes


def _text(cell: Cell) -> str:
    text = escape(cell.text, quote=False)
    return f"<u>{text}</u>" if cell.changed else text


@lru_cache(maxsize=1024)
def _box(width: float, missing_digits: float) -> tuple[str, str]:
    """Return the HTML before and after a number that lacks so many digits, in a box this wide."""
    spaces, fraction = divmod(round(missing_digits, 2), 1)
    margin = round(fraction * _DIGIT, 2)
    style = f"min-width:{width * _WIDEST_DIGIT - margin:.2f}em;margin-right:{margin:.2f}em"
    opening = f'<span style="display:inline-block;text-align:right;{style}">'
    return opening, "\N{FIGURE SPACE}" * int(spaces) + "</span>"


def _content(cell: Cell, position: int, column: ColumnLayout) -> str:
    if not (position and is_decimal_aligned(cell)):
        return _text(cell) + cell.stars
    missing_digits = column.after - sides(cell.text, _width)[1]
    opening, closing = _box(column.before + column.after, missing_digits)
    stars = cell.stars and f'<span style="display:inline-block;width:0">{cell.stars}</span>'
    return f"{opening}{_text(cell)}{stars}{closing}"


def _align(cell: Cell, position: int, column: ColumnLayout) -> str:
    left = column.left and (cell.span == 1 or position == 0)
    return "text-align:left" if left else "text-align:center"


def _heading(row: Row, columns: list[ColumnLayout], last: bool) -> str:
    cells = []
    for position, cell in placed(row, len(columns)):
        text, style = _text(cell), _HEADING + _align(cell, position, columns[position])
        if position and text and not last:
            text = f'<div style="border-bottom:1px solid;padding-bottom:0.1em">{text}</div>'
        cells.append(f'<th scope="col"{_attributes(cell)} style="{style}">{text}</th>')
    return "".join(cells)


def _row(row: Row, columns: list[ColumnLayout]) -> str:
    cells, padding = [], _LABELLED_ROW if row and row[0].text else _UNLABELLED_ROW
    for position, cell in placed(row, len(columns)):
        column = columns[position]
        if position and not (cell.text or cell.span > 1):
            cells.append('<td style="padding:0"></td>')
            continue
        breaks = "min-width:18em;max-width:46em" if column.wraps else "white-space:nowrap"
        style = f"{padding}{breaks};{_align(cell, position, column)}"
        style += _CHANGED if cell.changed else ""
        text = _content(cell, position, column)
        if position:
            cells.append(f'<td{_attributes(cell)} style="{style}">{text}</td>')
        else:
            style += ";font-weight:normal"
            cells.append(f'<th scope="row"{_attributes(cell)} style="{style}">{text}</th>')
    return "".join(cells)


def _rows(table: Table) -> tuple[list[str], list[list[str]]]:
    """Return the HTML cells of each row of the header, and of each row of each section."""
    columns = layout.measure_columns(table, _width, _STAR)
    sections = [[_row(row, columns) for row in section] for section in table.sections if section]
    return [_heading(row, columns, row is table.header[-1]) for row in table.header], sections


def html(report: Report, page: bool = False) -> str:
    """Return the report as a fragment of HTML that carries its own styles, or as a whole `page`."""
    return template("report.html.j2").render(report=report, page=page, rows=_rows)
