"""A report as HTML.

An untrusted notebook drops the stylesheet, so rules, padding and alignment are inline. A number
stays one run of text, flush right in a box, with a figure space for each decimal that it lacks.
Cells are written here and not in the template, which takes twice as long over them.
"""

from functools import lru_cache
from html import escape

from nbreg.display.layout import Column, columns, on_point, placed, ruler, sides, template
from nbreg.display.table import Cell, Report, Row, Table

# Widths in digits. They differ little from one sans-serif font to the next.
_width = ruler({".,": 0.5, "()[] ": 0.6, "−<+": 1.3, "%": 1.5})
_STAR = 0.8
_DIGIT, _WIDEST_DIGIT = 0.6, 0.66  # in em, since an untrusted notebook drops lengths in ch
_HEADING = "padding:0.25em 0.6em;vertical-align:bottom;font-weight:normal;white-space:nowrap;"
_UPPER = "padding:0.25em 0.6em 0.15em;vertical-align:top;"
_LOWER = "padding:0 0.6em 0.25em;vertical-align:top;"
_CHANGED = ";background-color:rgba(255,190,0,0.25)"


def _attributes(cell: Cell) -> str:
    found = f' colspan="{cell.span}"' if cell.span > 1 else ""
    found += f' title="{escape(cell.hover)}"' if cell.hover else ""
    return found + ' class="nbreg-changed"' if cell.changed else found


def _text(cell: Cell) -> str:
    text = escape(cell.text, quote=False)
    return f"<u>{text}</u>" if cell.changed else text


@lru_cache(maxsize=1024)
def _box(width: float, lacks: float) -> tuple[str, str]:
    """What goes before and after a number that `lacks` so many digits, in a box `width` wide."""
    spaces, rest = divmod(round(lacks, 2), 1)
    margin = round(rest * _DIGIT, 2)
    style = f"min-width:{width * _WIDEST_DIGIT - margin:.2f}em;margin-right:{margin:.2f}em"
    opening = f'<span style="display:inline-block;text-align:right;{style}">'
    return opening, "\N{FIGURE SPACE}" * int(spaces) + "</span>"


def _number(cell: Cell, column: Column) -> str:
    opening, closing = _box(
        column.before + column.after, column.after - sides(cell.text, _width)[1]
    )
    stars = cell.stars and f'<span style="display:inline-block;width:0">{cell.stars}</span>'
    return f"{opening}{_text(cell)}{stars}{closing}"


def _align(cell: Cell, at: int, column: Column) -> str:
    return "text-align:left" if column.left and (cell.span == 1 or not at) else "text-align:center"


def _heading(row: Row, found: list[Column], last: bool) -> str:
    cells = []
    for at, cell in placed(row, len(found)):
        text, style = _text(cell), _HEADING + _align(cell, at, found[at])
        if at and text and not last:
            text = f'<div style="border-bottom:1px solid;padding-bottom:0.1em">{text}</div>'
        cells.append(f'<th scope="col"{_attributes(cell)} style="{style}">{text}</th>')
    return "".join(cells)


def _row(row: Row, found: list[Column]) -> str:
    cells, padding = [], _UPPER if row and row[0].text else _LOWER
    for at, cell in placed(row, len(found)):
        column = found[at]
        if at and not (cell.text or cell.span > 1):
            cells.append('<td style="padding:0"></td>')
            continue
        breaks = "min-width:18em;max-width:46em" if column.wraps else "white-space:nowrap"
        style = f"{padding}{breaks};{_align(cell, at, column)}{_CHANGED * cell.changed}"
        text = _number(cell, column) if at and on_point(cell) else _text(cell) + cell.stars
        if at:
            cells.append(f'<td{_attributes(cell)} style="{style}">{text}</td>')
        else:
            style += ";font-weight:normal"
            cells.append(f'<th scope="row"{_attributes(cell)} style="{style}">{text}</th>')
    return "".join(cells)


def _rows(table: Table) -> tuple[list[str], list[list[str]]]:
    """The cells of each row of the header, and of each section, already escaped."""
    found = columns(table, _width, _STAR)
    sections = [[_row(row, found) for row in section] for section in table.sections if section]
    return [_heading(row, found, row is table.header[-1]) for row in table.header], sections


def html(report: Report, page: bool = False) -> str:
    """The report as a fragment of HTML that carries its own styles, or as a whole `page`."""
    return template("report.html.j2").render(report=report, page=page, rows=_rows)
