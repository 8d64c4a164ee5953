"""A report as a Word document: Times, three rules and no grid, as journals ask.

Word's decimal tabs follow the reader's locale, so numbers are set flush right, with an indent
that makes up for the decimals that each lacks.
"""

import io
import math
from typing import Any

from docx import Document
from docx.enum.section import WD_ORIENT
from docx.enum.table import WD_CELL_VERTICAL_ALIGNMENT, WD_TABLE_ALIGNMENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Pt

from nbreg.display import layout
from nbreg.display.layout import (
    ColumnLayout,
    footnote,
    is_decimal_aligned,
    placed,
    sides,
    stacked_rows,
    tidy,
)
from nbreg.display.plain import on_one_line
from nbreg.display.table import BARS, Cell, Equation, Paragraph, Picture, Piece, Report, Table

# Times New Roman, in digits, which are half an em wide.
_width = layout.ruler(
    {"., ": 0.5, "()[]-:/Ifijlrt": 0.67, "−<+=×": 1.13, "mwMW%&": 1.75, "ACDGHNORSUY": 1.45}
    | {"".join(BARS): 1.6}
)
_STAR = 0.66
_SIZE, _SMALL, _SMALLEST = 10.0, 8.0, 7.0  # points
_LEADING, _SKIP = 1.15, 2.5  # a line's height over its size, and points above a labelled row
_GAP = 2.2  # digits between columns
_PROSE = 56  # digits in a line of a cell that wraps
_LABEL, _WORDS = 26, 11  # and, where room is short, of a label and of any other text
_PORTRAIT, _LANDSCAPE, _NARROWEST = 468, 648, 240  # points between the margins


def _element(parent: Any, tag: str, **attributes: object) -> Any:
    child = OxmlElement(f"w:{tag}")
    for name, value in attributes.items():
        child.set(qn(f"w:{name}"), str(value))
    parent.append(child)
    return child


def _widths(table: Table, columns: list[ColumnLayout], tight: bool) -> list[float]:
    """Return the width that each column needs, in digits. If `tight`, more of its text wraps."""
    widths = [column.before + column.after + _GAP for column in columns]
    for row in (*table.header, *table.body):
        for start, cell in placed(row):
            word = max(map(_width, cell.text.split()), default=0)
            line = max(word, _LABEL if columns[start].left else _WORDS) if tight else _PROSE
            need = (min(_width(cell.text), line, _PROSE) + _GAP) / cell.span
            for column in range(start, start + cell.span):
                widths[column] = max(widths[column], need)
    return widths


def _height(table: Table, widths: list[float], size: float) -> float:
    """Estimate a table's height in points, with its title and notes, for these column widths."""

    def lines(text: str, room: float, size: float) -> int:
        return max(1, math.ceil(_width(text) * size / 2 / room))

    total = 30 + _LEADING * 11 * lines(table.title, _PORTRAIT, 11) + 5 * len(table.sections)
    total += _LEADING * (size - 1) * lines(footnote(table), sum(widths), size - 1)
    for row in (*table.header, *table.body):
        heights = (
            lines(cell.text, sum(widths[start : start + cell.span]), size)
            for start, cell in placed(row)
        )
        total += _LEADING * size * max(heights, default=1) + (_SKIP if row and row[0].text else 0)
    return total


def _choose_sizes(
    table: Table, columns: list[ColumnLayout], room: float
) -> tuple[float, list[float], bool]:
    """Return the type size, the columns' widths in points, and whether the table fits one page.

    Text wraps before the type goes under 9 points, and the type shrinks to save a second page.
    """
    loose, tight = _widths(table, columns, False), _widths(table, columns, True)

    def spread(size: float) -> list[float]:
        total = min(room, max(_NARROWEST, sum(loose) * size / 2))
        share = min(1, max(0, (2 * total / size - sum(tight)) / (sum(loose) - sum(tight) or 1)))
        digits = [low + share * (high - low) for low, high in zip(tight, loose, strict=True)]
        return [total * width / sum(digits) for width in digits]

    unwrapped, wrapped = (int(4 * room / sum(digits)) / 2 for digits in (loose, tight))
    largest = size = max(_SMALLEST, min(_SIZE, unwrapped), min(9, wrapped))
    while _height(table, spread(size), size) > _PORTRAIT + _LANDSCAPE - room:
        if (size := size - 0.5) < _SMALL:
            return largest, spread(largest), False
    return size, spread(size), True


def _add_text(paragraph: Any, cell: Cell, size: float) -> None:
    for text, raised in ((tidy(cell.text), None), (cell.stars, True)):
        run = paragraph.add_run(text)
        run.font.size, run.font.superscript = Pt(size), raised


def _add_rules(target: Any, top: int, bottom: int) -> None:
    """Add rules above and below a cell, with weights in eighths of a point."""
    if top or bottom:
        borders = _element(target._tc.get_or_add_tcPr(), "tcBorders")
        for side, weight in (("top", top), ("bottom", bottom)):
            if weight:
                _element(borders, side, val="single", sz=weight, space=0, color="000000")


def _underline_heading(paragraph: Any) -> None:
    """Add a rule under an upper heading, which stops short of the next heading's rule."""
    style, borders = paragraph.paragraph_format, OxmlElement("w:pBdr")
    style.left_indent = style.right_indent = Pt(3)
    paragraph._p.pPr.find(qn("w:spacing")).addprevious(borders)
    _element(borders, "bottom", val="single", sz=4, space=2, color="000000")


def _align(style: Any, cell: Cell, column: ColumnLayout, width: float, size: float) -> None:
    if is_decimal_aligned(cell) and column.before:
        spare = width - (column.before + column.after) * size / 2
        missing_decimals = column.after - sides(cell.text, _width)[1] - _STAR * len(cell.stars)
        style.alignment = WD_ALIGN_PARAGRAPH.RIGHT
        style.right_indent = Pt(max(0, spare / 2) + missing_decimals * size / 2)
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


def _add_grid(document: Any, table: Table, room: float) -> tuple[float, float]:
    """Add the table's rows, and return their type size and the points left free on either side."""
    columns = layout.measure_columns(table, _width, _STAR)
    size, widths, one_page = _choose_sizes(table, columns, room)
    grid = _empty_grid(document, widths)
    blocks = (table.header, *table.sections)
    rows = [
        (row, continued, i == 0, i == len(block) - 1)
        for block in blocks
        for i, (row, continued) in enumerate(stacked_rows(block))
    ]
    for number, (row, continued, opens, closes) in enumerate(rows):
        line, heading = grid.add_row(), number < len(table.header)
        for tag in ("cantSplit", "tblHeader") if heading else ("cantSplit",):
            _element(line._tr.get_or_add_trPr(), tag)
        top_rule = 8 if number == 0 else 0
        bottom_rule = 8 if number == len(rows) - 1 else 4 if closes else 0
        targets, labelled = line.cells, bool(row and row[0].text)
        for start, cell in placed(row, len(columns)):
            target = targets[start]
            if cell.span > 1:
                target = target.merge(targets[start + cell.span - 1])
            _add_rules(target, top_rule, bottom_rule)
            if continued:
                target.vertical_alignment = WD_CELL_VERTICAL_ALIGNMENT.BOTTOM
            paragraph = target.paragraphs[0]
            _add_text(paragraph, cell, size)
            style = paragraph.paragraph_format
            style.line_spacing = Pt(_LEADING * size)
            style.space_before = Pt(_SKIP if labelled or opens or heading else 0)
            style.space_after = Pt(_SKIP if closes else 0)
            style.keep_with_next = one_page or labelled
            _align(style, cell, columns[start], widths[start], size)
            if heading and start and cell.text and not closes:
                _underline_heading(paragraph)
    return size, (room - sum(widths)) / 2


def _heading(document: Any, text: str, size: float, bold: bool) -> None:
    if text:
        paragraph = document.add_paragraph()
        run = paragraph.add_run(tidy(text))
        run.bold, run.font.size = bold, Pt(size)
        paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER
        paragraph.paragraph_format.keep_with_next = True


def _table(document: Any, table: Table, room: float) -> None:
    """Add a table with its title and notes, in so many points of `room`."""
    _heading(document, table.title, 11, True)
    _heading(document, table.subtitle, 9, False)
    size, indent = _add_grid(document, table, room)
    notes = document.add_paragraph()
    style = notes.paragraph_format
    style.left_indent = style.right_indent = Pt(indent)
    style.space_before, style.space_after = Pt(4), Pt(12)
    if table.notes:
        notes.add_run("Notes: ").italic = True
        notes.add_run(footnote(table))
    for run in notes.runs:
        run.font.size = Pt(max(_SMALLEST, size - 1))


def _piece_widths(piece: Piece) -> list[float]:
    """Return the points that are needed before a piece's text, for that text, and after it."""
    texts = (piece.before, max(piece.text, piece.under, key=_width), piece.after)
    return [min((1.08 * _width(text) + 0.6) * _SIZE / 2, _NARROWEST) for text in texts]


def _equation_line(document: Any, pieces: list[Piece]) -> None:
    """Add a grid without rules, whose rows hold any hat, the text, and what stands under it."""
    grid = _empty_grid(document, [width for piece in pieces for width in _piece_widths(piece)])
    grid.alignment = WD_TABLE_ALIGNMENT.LEFT
    rows = (
        (9, [text for piece in pieces for text in ("", "^" if piece.has_hat else "", "")]),
        (12, [text for piece in pieces for text in (piece.before, piece.text, piece.after)]),
        (12, [text for piece in pieces for text in ("", piece.under, "")]),
    )
    for height, texts in rows:
        for target, text in zip(grid.add_row().cells, texts, strict=True):
            paragraph = target.paragraphs[0]
            paragraph.add_run(text.strip())
            style = paragraph.paragraph_format
            style.alignment, style.keep_with_next = WD_ALIGN_PARAGRAPH.CENTER, True
            style.line_spacing, style.space_after = Pt(height), Pt(0)
    # Word joins two tables unless a paragraph stands between them.
    gap = document.add_paragraph().paragraph_format
    gap.line_spacing, gap.space_after = Pt(2), Pt(0)


def _equation(document: Any, equation: Equation) -> None:
    """Add an equation as plain text, which shows even where there is no equation editor."""
    pieces = [on_one_line(p) if p.is_fraction else p for p in equation.with_text(tidy).pieces]
    if not any(piece.under for piece in pieces):
        text = " ".join(p.before + p.text + p.after for p in map(on_one_line, pieces))
        document.add_paragraph(text).paragraph_format.left_indent = Pt(18)
        return
    lines: list[list[Piece]] = [[]]
    for piece in pieces:
        if lines[-1] and sum(sum(_piece_widths(p)) for p in (*lines[-1], piece)) > _PORTRAIT:
            lines.append([])
        lines[-1].append(piece)
    for line in lines:
        _equation_line(document, line)


def _document(wide: bool) -> Any:
    """Return an empty document in Times, which is in landscape if `wide`."""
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
    """Return a report for a paper as a .docx file, in landscape if a table needs the room."""
    tables = (part for part in report.parts if isinstance(part, Table))
    needs = [
        sum(_widths(table, layout.measure_columns(table, _width, _STAR), True)) for table in tables
    ]
    wide = max(needs, default=0) * _SMALL / 2 > _PORTRAIT
    document = _document(wide)
    _heading(document, report.title, 12, True)
    for part in report.parts:
        match part:
            case Table():
                _table(document, part, _LANDSCAPE if wide else _PORTRAIT)
            case Paragraph():
                paragraph = document.add_paragraph()
                paragraph.add_run(tidy(part.heading) + (" " if part.lead else "")).bold = True
                paragraph.add_run(tidy(part.text))
            case Equation():
                _equation(document, part)
            case Picture():
                data, inches = part.image
                shape = document.add_picture(io.BytesIO(data), Pt(min(72 * inches, _PORTRAIT)))
                shape._inline.docPr.set("descr", tidy(part.alt))
    buffer = io.BytesIO()
    document.save(buffer)
    return buffer.getvalue()
