"""What is shown, with no markup: every format renders these values."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from nbreg.display import figures

BARS = {"▁": 1, "▂": 2, "▃": 3, "▅": 5, "▆": 6, "▇": 7}
"""The characters that draw a small histogram in a cell, with their heights in eighths of a line.
The half and the full block are left out, as many fonts set them on another baseline."""


# Not frozen, since a frozen one takes four times as long to make and a table has a hundred.
@dataclass(slots=True)
class Cell:
    """A cell holds plain text. One with a `value` is set on its decimal point unless `centred`."""

    text: str = ""
    value: float | None = None
    stars: str = ""
    hover: str = ""
    span: int = 1
    changed: bool = False
    centred: bool = False


Row = Sequence[Cell]
"""The first cell of a row is its label."""


@dataclass(frozen=True, eq=False)
class Unabridged:
    """This holds all rows of a table that shows only some, and the `note` that says so.

    The index of `frame` has the rows' labels, and its columns are the table's other columns.
    """

    frame: pd.DataFrame
    note: str

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Unabridged) and self.frame.equals(other.frame)


@dataclass(frozen=True)
class Table:
    """A table has header rows, then sections of rows with a rule between them, then notes.

    `hints` and the data's `source` are for whoever sits at the notebook, and stay out of a table
    for a paper. `hover` belongs to the title. Data formats hold the `unabridged` rows in place of
    the sections.
    """

    header: Sequence[Row]
    sections: Sequence[Sequence[Row]]
    title: str = ""
    subtitle: str = ""
    notes: Sequence[str] = ()
    hints: Sequence[str] = ()
    source: str = ""
    hover: str = ""
    unabridged: Unabridged | None = None

    @property
    def body(self) -> list[Row]:
        """Return the rows of all sections."""
        return [row for section in self.sections for row in section]

    def with_cells(self, change: Callable[[Cell], Cell]) -> "Table":
        """Return the table with this change made to each cell."""
        header, *sections = (
            [[change(cell) for cell in row] for row in rows]
            for rows in (self.header, *self.sections)
        )
        return replace(self, header=header, sections=sections)


@dataclass(frozen=True)
class Paragraph:
    """A paragraph is running text, after a `lead` in bold such as "Null hypothesis".

    One with advice for whoever sits at the notebook has other text `in_paper`, or "" to stay out.
    """

    text: str
    lead: str = ""
    in_paper: str | None = None
    repeats_hint: bool = False
    """Whether the model's own table says the same, so that it is left out under that table."""

    @property
    def heading(self) -> str:
        """Return the lead with a colon, unless it ends in a stop of its own."""
        needs_colon = self.lead and self.text and not self.lead.endswith((".", ":", "?", "!"))
        return f"{self.lead}:" if needs_colon else self.lead

    def __str__(self) -> str:
        return f"{self.heading} {self.text}".strip()


@dataclass(frozen=True)
class Code:
    """This holds lines of a notebook cell, for the user to copy."""

    text: str
    repeats_hint: bool = False
    """Whether it is left out with the paragraph above it."""


class Piece(NamedTuple):
    """A piece of an equation is plain `text` with more `before` and `after` it, on one line."""

    text: str
    under: str = ""
    """What stands under the text: a standard error, or the denominator of a fraction."""
    before: str = ""
    after: str = ""
    is_fraction: bool = False
    has_hat: bool = False

    @property
    def with_slash(self) -> str:
        """Return a fraction on one line, with brackets around a side that has an operator."""
        sides = (self.text, self.under)
        return " / ".join(f"({side})" if " " in side or "/" in side else side for side in sides)


@dataclass(frozen=True)
class Equation:
    """An equation is set apart from the text. Its lines may break between its pieces."""

    pieces: Sequence[Piece]

    def with_text(self, change: Callable[[str], str]) -> "Equation":
        """Return the equation with this change made to all of its text."""
        return Equation(
            [
                Piece(change(text), change(under), change(before), change(after), fraction, hat)
                for text, under, before, after, fraction, hat in self.pieces
            ]
        )


@dataclass(frozen=True)
class Picture:
    """A picture is a plot. `draw` returns its Figure, and is not called until it is shown."""

    draw: Callable[[], Any]
    alt: str

    @cached_property
    def image(self) -> tuple[bytes, float]:
        """Return the PNG and its width in inches, drawn once for all formats."""
        figure = self.draw()
        return figures.png(figure), float(figure.get_figwidth())

    @property
    def screen_width(self) -> int:
        """Return the width at which the picture is shown, in CSS pixels."""
        return round(96 * self.image[1])

    @property
    def address(self) -> str:
        """Return the PNG as a data URL."""
        return "data:image/png;base64," + base64.b64encode(self.image[0]).decode()

    def __str__(self) -> str:
        return f"[Plot: {self.alt}]"


@dataclass(frozen=True)
class Folded:
    """Folded parts stay hidden behind their `summary` until the reader opens them."""

    summary: str
    parts: Sequence["Part"]


Part = Table | Paragraph | Code | Equation | Picture | Folded


@dataclass(frozen=True)
class Report:
    """A report is one output: its parts, under an optional title."""

    parts: Sequence[Part]
    title: str = ""
