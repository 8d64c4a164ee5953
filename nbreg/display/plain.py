"""A report as text for a terminal."""

import textwrap
import unicodedata
from collections.abc import Iterator
from itertools import zip_longest

from nbreg.display.layout import (
    ColumnLayout,
    is_decimal_aligned,
    measure_columns,
    placed,
    split,
    stacked_rows,
    tidy,
)
from nbreg.display.table import (
    Cell,
    Code,
    Equation,
    Paragraph,
    Part,
    Picture,
    Piece,
    Report,
    Row,
    Table,
)

_LINE_WIDTH = 88
_CELL_WIDTH = 56
_GAP = 2


def width(text: str) -> int:
    """Return how many columns of a terminal the text fills."""
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide - sum(unicodedata.combining(character) > 0 for character in text)


def pad(text: str, room: int, left: bool) -> str:
    """Return the text flush `left` or centred in `room` columns."""
    spare = room - width(text)
    before = 0 if left else spare // 2
    return " " * before + text + " " * (spare - before)


def _lines(cell: Cell, position: int, column: ColumnLayout) -> list[str]:
    text = tidy(cell.text) + cell.stars
    if position and is_decimal_aligned(cell):
        indent = " " * int(column.before - len(split(cell.text)[0]))
        return [(indent + text).ljust(int(column.before + column.after))]
    return textwrap.wrap(text, _CELL_WIDTH) if column.wraps and text else [text]


def _table(table: Table) -> list[str]:
    """Return the lines of a table, with its title and notes."""
    columns = measure_columns(table)
    widths = [0] * len(columns)

    def room(position: int, cell: Cell) -> int:
        return sum(widths[position : position + cell.span]) + _GAP * (cell.span - 1)

    cells = [pair for row in (*table.header, *table.body) for pair in placed(row)]
    for position, cell in sorted(cells, key=lambda pair: pair[1].span):
        needed = max(map(width, _lines(cell, position, columns[position])), default=0)
        shortfall = max(0, needed - room(position, cell))
        for step in range(cell.span):
            widths[position + step] += (shortfall + step) // cell.span

    def row_lines(row: Row, continued: bool) -> Iterator[str]:
        stacks = [_lines(cell, position, columns[position]) for position, cell in placed(row)]
        if continued:
            height = max(map(len, stacks), default=0)
            stacks = [[""] * (height - len(stack)) + stack for stack in stacks]
        for texts in zip_longest(*stacks or [[""]], fillvalue=""):
            yield (" " * _GAP).join(
                pad(text, room(position, cell), columns[position].left)
                for text, (position, cell) in zip(texts, placed(row), strict=False)
            )

    total = sum(widths) + _GAP * (len(widths) - 1)
    body: list[str] = []
    for block in filter(None, (table.header, *table.sections)):
        body += ["─" * total if body else "━" * total]
        body += [line.rstrip() for pair in stacked_rows(block) for line in row_lines(*pair)]
    source = table.source and f"Data: {table.source}"
    above = [line for text in (table.title, table.subtitle, source) for line in _wrap(text, total)]
    below = [line for note in (*table.notes, *table.hints) for line in _wrap(note, total)]
    return [*above, *body, "━" * total, *below]


def _wrap(text: str, table_width: int = 0) -> list[str]:
    return textwrap.wrap(
        text, max(table_width, _LINE_WIDTH), break_on_hyphens=False, break_long_words=False
    )


def on_one_line(piece: Piece) -> Piece:
    """Return a piece with a slash for the rule of a fraction, and a word for a hat."""
    if piece.is_fraction:
        return Piece(piece.with_slash, before=piece.before, after=piece.after)
    return piece._replace(text=f"fitted {piece.text}") if piece.has_hat else piece


def equation_lines(equation: Equation) -> list[str]:
    """Return an equation as lines, each with a second one for what stands under its pieces."""
    lines = [["", ""]]
    for piece in map(on_one_line, equation.with_text(tidy).pieces):
        room = max(width(piece.text), width(piece.under))
        upper = piece.before + pad(piece.text, room, left=False) + piece.after
        lower = " " * width(piece.before) + pad(piece.under, room, left=False)
        if lines[-1][0] and width(lines[-1][0] + upper) > _LINE_WIDTH:
            lines.append(["    ", "    "])
        lines[-1][0] += upper + " "
        lines[-1][1] += pad(lower, width(upper) + 1, left=True)
    return [line.rstrip() for pair in lines for line in pair if line.strip()]


def _part(part: Part) -> list[str]:
    """Return the lines of any part of a report."""
    match part:
        case Table():
            return _table(part)
        case Paragraph() | Picture():
            return _wrap(str(part))
        case Equation():
            return equation_lines(part)
        case Code():
            return textwrap.indent(part.text, "    ").splitlines()
    return [part.summary, *(line for inner in part.parts for line in _part(inner))]


def text(report: Report) -> str:
    """Return the report for a fixed-width font, with its folded parts opened."""
    blocks = [report.title, *("\n".join(_part(part)) for part in report.parts)]
    return "\n\n".join(filter(None, blocks))
