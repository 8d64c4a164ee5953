"""A report as text for a terminal."""

import textwrap
import unicodedata

from nbreg.display.layout import Column, columns, on_point, placed, split, tidy
from nbreg.display.table import Cell, Code, Paragraph, Part, Picture, Report, Row, Table

_LINE = 88
_PROSE = 56
_GAP = 2


def width(text: str) -> int:
    """The columns of a terminal that a text fills."""
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide - sum(unicodedata.combining(character) > 0 for character in text)


def pad(text: str, room: int, left: bool) -> str:
    """The text flush `left` or centred in `room` columns."""
    spare = room - width(text)
    before = 0 if left else spare // 2
    return " " * before + text + " " * (spare - before)


def _lines(cell: Cell, at: int, column: Column) -> list[str]:
    text = tidy(cell.text) + cell.stars
    if at and on_point(cell):
        indent = " " * int(column.before - len(split(cell.text)[0]))
        return [(indent + text).ljust(int(column.before + column.after))]
    return textwrap.wrap(text, _PROSE) if column.wraps and text else [text]


def _table(table: Table) -> list[str]:
    found = columns(table)
    rows = [*table.header, *(row for section in table.sections for row in section)]
    widths = [0] * len(found)

    def room(at: int, cell: Cell) -> int:
        return sum(widths[at : at + cell.span]) + _GAP * (cell.span - 1)

    for at, cell in sorted((c for row in rows for c in placed(row, 0)), key=lambda c: c[1].span):
        lack = max(map(width, _lines(cell, at, found[at])), default=0) - room(at, cell)
        for step in range(cell.span if lack > 0 else 0):
            widths[at + step] += (lack + step) // cell.span

    def lines(row: Row) -> list[str]:
        cells = [(at, cell, _lines(cell, at, found[at])) for at, cell in placed(row, 0)]
        return [
            (" " * _GAP)
            .join(pad("".join(own[i : i + 1]), room(at, c), found[at].left) for at, c, own in cells)
            .rstrip()
            for i in range(max((len(own) for _, _, own in cells), default=1))
        ]

    total = sum(widths) + _GAP * (len(widths) - 1)
    body: list[str] = []
    for block in filter(None, (table.header, *table.sections)):
        body += ["─" * total if body else "━" * total]
        body += [line for row in block for line in lines(row)]
    source = table.source and f"Data: {table.source}"
    above = [line for text in (table.title, table.subtitle, source) for line in _wrap(text, total)]
    below = [line for note in (*table.notes, *table.hints) for line in _wrap(note, total)]
    return [*above, *body, "━" * total, *below]


def _wrap(text: str, least: int = 0) -> list[str]:
    return textwrap.wrap(text, max(least, _LINE), break_on_hyphens=False, break_long_words=False)


def _part(part: Part) -> list[str]:
    match part:
        case Table():
            return _table(part)
        case Paragraph():
            return _wrap(f"{part.heading} {part.text}".strip())
        case Code():
            return textwrap.indent(part.text, "    ").splitlines()
        case Picture():
            return _wrap(f"[Plot: {part.alt}]")
        case _:
            return [part.summary, *(line for inner in part.parts for line in _part(inner))]


def text(report: Report) -> str:
    """The report in a fixed-width font, with what is folded laid open."""
    blocks = [report.title, *("\n".join(_part(part)) for part in report.parts)]
    return "\n\n".join(filter(None, blocks))
