"""A report as LaTeX.

It needs booktabs alone, since nbconvert's preamble is not ours to add to. So numbers are
centred, and phantoms of the characters that each lacks bring the decimal points into line.
"""

import io
import textwrap
import zlib
from collections import Counter
from collections.abc import Iterator
from typing import Any

from nbreg.display import layout
from nbreg.display.layout import (
    footnote,
    is_decimal_aligned,
    placed,
    split,
    stacked_rows,
    template,
    unfolded,
)
from nbreg.display.table import Cell, Picture, Piece, Report, Row, Table
from nbreg.display.tex_text import escape

_LINE_LENGTH = 14  # characters in a line of words among the numbers of a wide table
_MAX_LINES = 38  # lines of a table that fit on a page, with room left for its notes
_RULE = r"\midrule"
_ZEROS = str.maketrans("123456789", "0" * 9, "()[]")  # brackets balance in a centred cell
_SYNTAX = {
    "block_start_string": "<%",
    "block_end_string": "%>",
    "variable_start_string": "<<",
    "variable_end_string": ">>",
    "comment_start_string": "<#",
    "comment_end_string": "#>",
}
Shape = list[Counter[str]]


def _shape(cell: Cell) -> Shape:
    """Count the characters before the decimal point and after it, with every digit as a zero."""
    return [Counter(side.translate(_ZEROS)) for side in split(cell.text)]


def _phantom(characters: Counter[str]) -> str:
    return rf"\phantom{{{escape(''.join(characters.elements()))}}}" if characters else ""


class _Typesetter:
    """A typesetter writes the rows of one table as LaTeX."""

    def __init__(self, table: Table) -> None:
        self.columns = layout.measure_columns(table)
        self.shapes: list[Shape] = [[Counter(), Counter()] for _ in self.columns]
        self.stars = [0] * len(self.columns)
        for start, cell in (pair for row in table.body for pair in placed(row)):
            self.stars[start] = max(self.stars[start], len(cell.stars))
            if start and is_decimal_aligned(cell):
                for widest, side in zip(self.shapes[start], _shape(cell), strict=True):
                    widest |= side
        wrapping = sum(column.wraps for column in self.columns)
        self.prose_width = max(0.3, 0.85 - 0.1 * (len(self.columns) - wrapping)) / max(wrapping, 1)

    def preamble(self) -> str:
        """Return the column specification. The gap after a column grows to hold its stars."""
        return "".join(
            ("l" if column.left else "c")
            + (rf"@{{\hspace{{{0.8 + 0.35 * n:.1f}em}}}}" if n else "")
            for column, n in zip(self.columns, self.stars, strict=True)
        )

    def cell(self, start: int, cell: Cell, continued: bool) -> str:
        anchor = "b" if continued else "t"
        tex = escape(cell.text)
        tex = rf"\underline{{{tex}}}" if cell.changed else tex
        tex += rf"\rlap{{$^{{{cell.stars}}}$}}" if cell.stars else ""
        if start and is_decimal_aligned(cell):
            missing = [a - b for a, b in zip(self.shapes[start], _shape(cell), strict=True)]
            return _phantom(missing[0]) + tex + _phantom(missing[1])
        if cell.span > 1:
            return rf"\multicolumn{{{cell.span}}}{{{'c' if start else 'l'}}}{{{tex}}}"
        if self.columns[start].wraps and tex:
            width = rf"{self.prose_width:.2f}\linewidth"
            return rf"\parbox[{anchor}]{{{width}}}{{\raggedright\strut {tex}\strut}}"
        if len(self.columns) > 5 and self.columns[start].before and cell.text[:1].isalpha():
            lines = textwrap.wrap(
                cell.text, _LINE_LENGTH, break_long_words=False, break_on_hyphens=False
            )
            if lines[1:] and not cell.changed:
                stack = r"\\{}".join(map(escape, lines))
                return rf"\begin{{tabular}}[{anchor}]{{@{{}}c@{{}}}}{stack}\end{{tabular}}"
        # After the \\ that ends the row above, LaTeX would take [ or * for its own.
        return "{}" + tex if tex.startswith(("[", "*")) and not start else tex

    def row(self, row: Row, continued: bool = False) -> str:
        cells = (self.cell(*pair, continued) for pair in placed(row, len(self.columns)))
        return " & ".join(cells) + r" \\"

    def heading(self, row: Row) -> str:
        spans = [
            f"{start + 1}-{start + cell.span}" for start, cell in placed(row) if start and cell.text
        ]
        return self.row(row) + "".join(rf" \cmidrule(lr){{{span}}}" for span in spans)

    def pages(self, table: Table) -> Iterator[list[str]]:
        """Yield the body's lines page by page. A row without a label stays with the one above."""
        lines: list[str] = []
        height = 0
        for section in filter(None, table.sections):
            lines += [_RULE] if lines else []
            for (row, continued), above in zip(
                stacked_rows(section), (None, *section), strict=False
            ):
                labelled = bool(row and row[0].text)
                may_break = labelled and (above is None or len(section) > _MAX_LINES / 3)
                if may_break and height >= _MAX_LINES:
                    yield lines[:-1] if lines[-1] == _RULE else lines
                    lines, height = [], 0
                elif labelled and above and not above[0].text:
                    lines[-1] += "[0.5ex]"
                lines.append(self.row(row, continued))
                prose = [len(cell.text) for start, cell in placed(row) if self.columns[start].wraps]
                height += 1 + int(max(prose, default=0) / (80 * self.prose_width))
        yield lines


def _table(table: Table) -> dict[str, Any]:
    setter = _Typesetter(table)
    return {
        "preamble": setter.preamble(),
        "header": [*map(setter.heading, table.header[:-1]), *map(setter.row, table.header[-1:])],
        "notes": escape(footnote(table)),
        "pages": list(setter.pages(table)),
    }


def _piece(piece: Piece) -> str:
    """Return a piece of an equation as one box. Its words are set as text, and never as maths."""
    text, under = (rf"\mbox{{{escape(words)}}}" for words in (piece.text, piece.under))
    if piece.has_hat:
        text = rf"$\widehat{{{text}}}$"
    elif piece.is_fraction:
        text = rf"$\displaystyle\frac{{{text}}}{{{under}}}$"
    elif piece.under:
        text = rf"\begin{{tabular}}[t]{{@{{}}c@{{}}}}{text}\\{{\small{under}}}\end{{tabular}}"
    return rf"\mbox{{{escape(piece.before)}{text}{escape(piece.after)}}}"


def _image(picture: Picture) -> dict[str, Any]:
    """Return a picture as the parts of a PDF inline image, which needs no file beside the text."""
    from PIL import Image

    data, inches = picture.image
    image = Image.open(io.BytesIO(data)).convert("RGB").quantize(128)
    palette = bytes(image.getpalette() or ())
    width = min(72 * inches, 450)
    return {
        "pixels": image.size,
        "points": (round(width), round(width * image.height / image.width)),
        "last_colour": len(palette) // 3 - 1,
        "palette": palette.hex(),
        "data": zlib.compress(image.tobytes()).hex("\n", -60),
    }


def latex(report: Report, floating: bool = True, label: str = "") -> str:
    """Return the report as LaTeX. A table that opens it floats, under its title as a caption."""
    parts = list(unfolded(report.parts, keep=False))
    return template("report.tex.j2", **_SYNTAX).render(
        title=report.title,
        parts=parts,
        floating=floating
        and isinstance(next(iter(parts), None), Table)
        and not (report.title and parts[1:]),
        label=label,
        tex=escape,
        table=_table,
        image=_image,
        piece=_piece,
    )
