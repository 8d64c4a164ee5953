"""A report as HTML, in two forms that look alike.

An untrusted notebook drops stylesheets, so every style is inline. A number stays one run of text,
flush right in a box, with a figure space for each decimal that it lacks. Cells are written here
and not in the template, which takes twice as long over them.

A sanitised export of a notebook prints most tags as text, and drops all attributes but the class.
So the `basic` form, which a notebook saves, has only div, span, b, pre, code, table, tr and td.
"""

from functools import lru_cache
from html import escape

from nbreg.display import layout
from nbreg.display.layout import (
    ColumnLayout,
    is_decimal_aligned,
    placed,
    ruler,
    sides,
    stacked_rows,
    template,
)
from nbreg.display.table import Cell, Report, Row, Table

# Widths in digits. They differ little from one sans-serif font to the next.
_width = ruler({".,": 0.5, "()[] ": 0.6, "−<+": 1.3, "%": 1.5})
_STAR = 0.8
_DIGIT, _WIDEST_DIGIT = 0.6, 0.66  # in em, since an untrusted notebook drops lengths in ch
_HEADING = "padding:0.25em 0.6em;vertical-align:bottom;font-weight:normal;white-space:nowrap;"
_LABELLED_ROW = "padding:0.25em 0.6em 0.15em;"
_UNLABELLED_ROW = "padding:0 0.6em 0.25em;"
_CHANGED = ";background-color:rgba(255,190,0,0.25)"
_GREY = "rgba(128,128,128,0.6)"
_ROLES = {"": "", "row": ' role="rowheader"', "col": ' role="columnheader"'}


def _attributes(cell: Cell) -> str:
    attributes = f' colspan="{cell.span}"' if cell.span > 1 else ""
    attributes += f' title="{escape(cell.hover)}"' if cell.hover else ""
    return attributes + ' class="nbreg-changed"' if cell.changed else attributes


def _text(cell: Cell) -> str:
    text = escape(cell.text, quote=False)
    return f'<span style="text-decoration:underline">{text}</span>' if cell.changed else text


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


def _element(cell: Cell, content: str, style: str, scope: str, basic: bool) -> str:
    """Return a cell's tag. With a `scope` of "row" or "col", it is the heading of that."""
    rest = f'{_attributes(cell)} style="{style}">{content}'
    if not basic:
        return f'<th scope="{scope}"{rest}</th>' if scope else f"<td{rest}</td>"
    # An export that drops the span also drops the style that hides the cells which it covers.
    covered = f'<td style="display:none">{content if scope == "col" else ""}</td>'
    return f"<td{_ROLES[scope]}{rest}</td>" + covered * (cell.span - 1)


def _heading(row: Row, columns: list[ColumnLayout], last: bool, basic: bool) -> str:
    cells = []
    for position, cell in placed(row, len(columns)):
        text, style = _text(cell), _HEADING + _align(cell, position, columns[position])
        if basic and text:
            text = f'<b style="font-weight:normal">{text}</b>'
        if position and text and not last:
            text = f'<div style="border-bottom:1px solid {_GREY};padding-bottom:0.1em">{text}</div>'
        cells.append(_element(cell, text, style, "col", basic))
    return "".join(cells)


def _row(row: Row, columns: list[ColumnLayout], continued: bool, basic: bool) -> str:
    """Return the HTML cells of a row of the table's body."""
    cells, setting = [], _LABELLED_ROW if row and row[0].text else _UNLABELLED_ROW
    setting += "vertical-align:bottom;" if continued else "vertical-align:top;"
    for position, cell in placed(row, len(columns)):
        column = columns[position]
        if position and not (cell.text or cell.span > 1):
            cells.append('<td style="padding:0"></td>')
            continue
        breaks = "min-width:18em;max-width:46em" if column.wraps else "white-space:nowrap"
        style = f"{setting}{breaks};{_align(cell, position, column)}"
        style += _CHANGED if cell.changed else ""
        style += "" if position else ";font-weight:normal"
        content = _content(cell, position, column)
        cells.append(_element(cell, content, style, "" if position else "row", basic))
    return "".join(cells)


def _blocks(table: Table, basic: bool) -> list[tuple[str, list[str]]]:
    """Return the header and each section, as its tag and the HTML cells of each of its rows."""
    columns = layout.measure_columns(table, _width, _STAR)
    header = [_heading(row, columns, row is table.header[-1], basic) for row in table.header]
    sections = [
        [_row(row, columns, continued, basic) for row, continued in stacked_rows(section)]
        for section in table.sections
    ]
    blocks = [("thead", header), *(("tbody", rows) for rows in sections)]
    return [(tag, rows) for tag, rows in blocks if rows]


def _render(report: Report, page: bool, basic: bool) -> str:
    return template("report.html.j2").render(
        report=report, page=page, basic=basic, blocks=_blocks, grey=_GREY
    )


def html(report: Report, page: bool = False) -> str:
    """Return the report as a fragment of HTML that carries its own styles, or as a whole `page`."""
    return _render(report, page, basic=False)


def notebook_html(report: Report) -> str:
    """Return the report as HTML that stays readable when an export sanitises the notebook."""
    return _render(report, page=False, basic=True)
