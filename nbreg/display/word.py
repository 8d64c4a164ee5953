"""A report as a Word document: Times, three rules and no grid, as journals ask.

Word's decimal tabs follow the reader's locale, so numbers are set flush right, with an indent
that makes up for the decimals that each lacks.
"""

import io
from typing import Any

from docx import Document
from docx.enum.section import WD_ORIENT
from docx.enum.table import WD_TABLE_ALIGNMENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Pt

from nbreg.display.layout import (
    Column,
    columns,
    footnote,
    on_point,
    placed,
    ruler,
    sides,
    tidy,
    unfolded,
)
from nbreg.display.table import Cell, Code, Paragraph, Picture, Report, Table

# Times New Roman, in digits, which are half an em wide.
_width = ruler(
    {"., ": 0.5, "()[]-:/Ifijlrt": 0.67, "−<+=×": 1.13, "mwMW%&": 1.75, "ACDGHNORSUY": 1.45}
)
_STAR = 0.66
_SIZE, _SMALLEST = 10.0, 7.0  # points
_PAGE = 45  # rows that stay together on a page
_GAP = 2.2  # digits between columns
_PROSE = 56  # digits in a line of a cell that wraps
_PORTRAIT, _LANDSCAPE, _NARROWEST = 468, 648, 240  # points between the margins


def _element(parent: Any, tag: str, **attributes: object) -> Any:
    child = OxmlElement(f"w:{tag}")
    for name, value in attributes.items():
        child.set(qn(f"w:{name}"), str(value))
    parent.append(child)
    return child


def _widths(table: Table, found: list[Column]) -> list[float]:
    """The width that each column needs, in digits."""
    widths = [column.before + column.after + _GAP for column in found]
    for row in (*table.header, *(row for section in table.sections for row in section)):
        for at, cell in placed(row, 0):
            need = (min(_width(cell.text), _PROSE) + _GAP) / cell.span
            for column in range(at, at + cell.span):
                widths[column] = max(widths[column], need)
    return widths


def _fill(paragraph: Any, cell: Cell, size: float) -> None:
    for text, raised in ((tidy(cell.text), None), (cell.stars, True)):
        run = paragraph.add_run(text)
        run.font.size, run.font.superscript = Pt(size), raised
        run.font.underline = cell.changed or None


def _rule(target: Any, top: int, bottom: int) -> None:
    """Rules above and below a cell, in eighths of a point."""
    if top or bottom:
        borders = _element(target._tc.get_or_add_tcPr(), "tcBorders")
        for side, weight in (("top", top), ("bottom", bottom)):
            if weight:
                _element(borders, side, val="single", sz=weight, space=0, color="000000")


def _spanner(paragraph: Any) -> None:
    """A rule under an upper heading, which stops short of the next one's."""
    style, borders = paragraph.paragraph_format, OxmlElement("w:pBdr")
    style.left_indent = style.right_indent = Pt(3)
    paragraph._p.pPr.find(qn("w:spacing")).addprevious(borders)
    _element(borders, "bottom", val="single", sz=4, space=2, color="000000")


def _align(style: Any, cell: Cell, column: Column, width: float, size: float) -> None:
    if on_point(cell) and column.before:
        spare = width - (column.before + column.after) * size / 2
        lacks = column.after - sides(cell.text, _width)[1] - _STAR * len(cell.stars)
        style.alignment = WD_ALIGN_PARAGRAPH.RIGHT
        style.right_indent = Pt(max(0, spare / 2) + lacks * size / 2)
    elif not column.left:
        style.alignment = WD_ALIGN_PARAGRAPH.CENTER


def _empty_grid(document: Any, widths: list[float]) -> Any:
    grid = document.add_table(0, len(widths))
    grid.alignment, grid.autofit = WD_TABLE_ALIGNMENT.CENTER, False
    margins = OxmlElement("w:tblCellMar")
    grid._tbl.tblPr.find(qn("w:tblLook")).addprevious(margins)
    for side in ("left", "right"):
        _element(margins, side, w=0, type="dxa")
    for column, width in zip(grid.columns, widths, strict=True):
        column.width = Pt(width)
    return grid


def _grid(document: Any, table: Table, room: float) -> float:
    """Add the table's rows, and give the points that it leaves free on either side."""
    found = columns(table, _width, _STAR)
    digits = _widths(table, found)
    size = max(_SMALLEST, min(_SIZE, int(4 * room / sum(digits)) / 2))
    total = min(room, max(_NARROWEST, sum(digits) * size / 2))
    widths = [total * width / sum(digits) for width in digits]
    grid = _empty_grid(document, widths)
    blocks = (table.header, *table.sections)
    rows = [(row, i == 0, i == len(block) - 1) for block in blocks for i, row in enumerate(block)]
    for number, (row, opens, closes) in enumerate(rows):
        line, heading = grid.add_row(), number < len(table.header)
        for tag in ("cantSplit", "tblHeader")[: 1 + heading]:
            _element(line._tr.get_or_add_trPr(), tag)
        targets, labelled = line.cells, bool(row and row[0].text)
        for at, cell in placed(row, len(found)):
            target = (
                targets[at].merge(targets[at + cell.span - 1]) if cell.span > 1 else targets[at]
            )
            _rule(target, 0 if number else 8, 8 if number == len(rows) - 1 else 4 * closes)
            paragraph = target.paragraphs[0]
            _fill(paragraph, cell, size)
            style = paragraph.paragraph_format
            style.space_before = Pt(2.5 * (labelled or opens or heading))
            style.space_after = Pt(2.5 * closes)
            style.keep_with_next = len(rows) < _PAGE or labelled
            _align(style, cell, found[at], widths[at], size)
            if heading and at and cell.text and not closes:
                _spanner(paragraph)
    return (room - total) / 2


def _heading(document: Any, text: str, size: float, bold: bool) -> None:
    if text:
        paragraph = document.add_paragraph()
        run = paragraph.add_run(tidy(text))
        run.bold, run.font.size = bold, Pt(size)
        paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER
        paragraph.paragraph_format.keep_with_next = True


def _table(document: Any, table: Table, room: float) -> None:
    _heading(document, table.title, 11, True)
    _heading(document, table.subtitle, 9, False)
    indent = _grid(document, table, room)
    notes = document.add_paragraph()
    style = notes.paragraph_format
    style.left_indent = style.right_indent = Pt(indent)
    style.space_before, style.space_after = Pt(4), Pt(12)
    if table.notes:
        notes.add_run("Notes: ").italic = True
        notes.add_run(footnote(table))
    for run in notes.runs:
        run.font.size = Pt(9)


def _document(wide: bool) -> Any:
    document = Document()
    document.core_properties.author = document.core_properties.comments = ""
    normal = document.styles["Normal"]
    normal.font.name, normal.font.size = "Times New Roman", Pt(_SIZE)
    normal.paragraph_format.space_after, normal.paragraph_format.line_spacing = Pt(5), 1
    page = document.sections[0]
    page.left_margin = page.right_margin = Inches(1)
    if wide:
        page.orientation = WD_ORIENT.LANDSCAPE
        page.page_width, page.page_height = page.page_height, page.page_width
    return document


def docx(report: Report) -> bytes:
    """The report as a .docx file, on its side if a table needs the room."""
    parts = list(unfolded(report.parts, keep=False))
    needs = [sum(_widths(p, columns(p, _width, _STAR))) for p in parts if isinstance(p, Table)]
    wide = max(needs, default=0) * 8.5 / 2 > _PORTRAIT  # at less than 8.5 points
    document = _document(wide)
    _heading(document, report.title, 12, True)
    for part in parts:
        match part:
            case Table():
                _table(document, part, _LANDSCAPE if wide else _PORTRAIT)
            case Paragraph():
                paragraph = document.add_paragraph()
                paragraph.add_run(tidy(part.heading) + " " * bool(part.lead)).bold = True
                paragraph.add_run(tidy(part.text))
            case Code():
                code = "\n".join(map(tidy, part.text.splitlines()))
                document.add_paragraph().add_run(code).font.name = "Courier New"
            case Picture():
                data, inches = part.image
                shape = document.add_picture(io.BytesIO(data), Pt(min(72 * inches, _PORTRAIT)))
                shape._inline.docPr.set("descr", tidy(part.alt))
    buffer = io.BytesIO()
    document.save(buffer)
    return buffer.getvalue()
