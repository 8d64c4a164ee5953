"""A report as Markdown, with pipe tables as GitHub, Jupyter and pandoc read them."""

import re

from nbreg.display.layout import measure_columns, placed, tidy, unfolded
from nbreg.display.plain import equation_lines, pad, width
from nbreg.display.table import Cell, Code, Equation, Paragraph, Part, Picture, Report, Table

_MARKUP = re.compile(r"[\\`*_\[\]|$&#~^@]|<(?![ \d])|^[-+>=:]|(?<=^\d)[.)] |(?<=^\d\d)[.)] ")


def escape(text: str) -> str:
    """Return the text escaped, so that Markdown shows it as it is."""
    return _MARKUP.sub(r"\\\g<0>", tidy(text).strip())


def _bold(text: str) -> str:
    return f"**{escape(text)}**" if text.strip() else ""


def _cell(cell: Cell) -> str:
    return (_bold if cell.changed else escape)(cell.text + cell.stars)


def _table(table: Table) -> list[str]:
    """Return a table's title, subtitle, rows and notes, each as a block of Markdown."""
    columns = measure_columns(table)
    header = [""] * len(columns)  # Markdown has one header row, and no spans
    for position, cell in (pair for row in table.header for pair in placed(row)):
        for column in range(position, position + cell.span):
            header[column] = f"{header[column]} {_cell(cell)}".strip()
    rows = [header]
    for row in table.body:
        cells = (cell for _, cell in placed(row, len(columns)))
        rows.append([text for cell in cells for text in (_cell(cell), *[""] * (cell.span - 1))])
    # Pandoc shares out a page by the lengths of the rules, and a number must not be broken.
    rules = [
        ":" + "-" * (1 + max(map(width, " ".join(texts).split()), default=1)) + end
        for *texts, end in zip(*rows, ("-" if c.left else ":" for c in columns), strict=True)
    ]
    rows.insert(1, rules)
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
    lines = [
        "| " + " | ".join(map(pad, row, widths, (column.left for column in columns))) + " |"
        for row in rows
    ]
    notes = "*Notes:* " + escape(" ".join(table.notes)) if table.notes else ""
    return [_bold(table.title), escape(table.subtitle), "\n".join(lines), notes]


def _blocks(part: Part) -> list[str]:
    """Return the blocks of Markdown for any part of a report."""
    match part:
        case Table():
            return _table(part)
        case Paragraph():
            return [f"{_bold(part.heading)} {escape(part.text)}".strip()]
        case Equation():
            return _blocks(Code("\n".join(equation_lines(part))))
        case Code():
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", part.text))])
            return [f"{fence}\n{part.text}\n{fence}"]
        case Picture():
            return [f"![{escape(part.alt)}]({part.address})"]
    return []


def markdown(report: Report) -> str:
    """Return the report as Markdown."""
    blocks = (block for part in unfolded(report.parts, keep=False) for block in _blocks(part))
    return "\n\n".join(filter(None, (_bold(report.title), *blocks))) + "\n"
