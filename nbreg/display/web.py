"""A report as HTML.

An untrusted notebook drops the stylesheet, so rules, padding and alignment are inline. A number
stays one run of text, in a box whose right margin makes up for the decimals that it lacks.
"""

from typing import Any

from nbreg.display.layout import Column, columns, on_point, placed, ruler, split, template
from nbreg.display.table import Cell, Report, Row, Table

# Widths in digits. They differ little from one sans-serif font to the next.
_width = ruler({".,": 0.5, "()[] ": 0.6, "−<+": 1.3, "%": 1.5})
_STAR = 0.8


def _set(cell: Cell, at: int, column: Column) -> tuple[Cell, str, str, str]:
    """A cell with its alignment and, for a number, the width and the margin of its box."""
    if at and on_point(cell):
        after = _width(split(cell.text)[1])
        return cell, "center", f"{column.before + after + 0.2:.2f}", f"{column.after - after:.2f}"
    return cell, "left" if column.left and (cell.span == 1 or not at) else "center", "", ""


def _rows(table: Table) -> dict[str, Any]:
    found = columns(table, _width, _STAR)

    def row(cells: Row) -> list[tuple[Any, ...]]:
        return [(*_set(c, at, found[at]), found[at].wraps) for at, c in placed(cells, len(found))]

    return {
        "header": [row(cells) for cells in table.header],
        "sections": [[row(cells) for cells in section] for section in table.sections if section],
    }


def html(report: Report, page: bool = False) -> str:
    """The report as a fragment of HTML that carries its own styles, or as a whole `page`."""
    return template("report.html.j2").render(report=report, page=page, rows=_rows)
