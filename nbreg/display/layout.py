"""What the formats share: how each column of a table is set, and the Jinja environment."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import zip_longest
from typing import Any

import jinja2

from nbreg.display.table import Cell, Folded, Part, Row, Table

_WHOLE_PART = re.compile(r"[^\d]*[\d,]*")
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]+")
_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)  # digits are equally wide
_FLUSH_LEFT_FROM = 24  # characters from which a column without numbers is set flush left
_WRAP_FROM = 44  # and from which its lines may break


@dataclass(slots=True)
class ColumnLayout:
    """A column has room `before` and `after` its decimal points, and for its `longest` text."""

    before: float = 0
    after: float = 0
    longest: int = 0
    left: bool = False
    wraps: bool = False


def is_decimal_aligned(cell: Cell) -> bool:
    """Return whether the cell is aligned on its decimal point."""
    return cell.value is not None and cell.span == 1 and not cell.centred


def split(text: str) -> tuple[str, str]:
    """Split a number into the text before its decimal point and the text from the point on."""
    end = text.find(".")
    if end < 0:
        end = _WHOLE_PART.match(text).end()  # type: ignore[union-attr]
    return text[:end], text[end:]


def sides(text: str, measure: Callable[[str], float]) -> tuple[float, float]:
    """Return the widths of a number before its decimal point and from the point on."""
    return _sides(text.encode().translate(_ZEROS), measure)


@lru_cache(maxsize=1024)
def _sides(shape: bytes, measure: Callable[[str], float]) -> tuple[float, float]:
    before, after = split(shape.decode())
    return measure(before), measure(after)


def ruler(widths: dict[str, float]) -> Callable[[str], float]:
    """Return a function that measures text in digits, given the characters of other widths."""
    extra = {character: width - 1 for group, width in widths.items() for character in group}
    return lambda text: len(text) + sum([extra[c] for c in text if c in extra])


def tidy(text: str) -> str:
    """Return the text on one line, without the control characters that no format can hold."""
    return text if text.isprintable() else _CONTROLS.sub(" ", text)


def placed(row: Row, width: int = 0) -> Iterator[tuple[int, Cell]]:
    """Yield each cell with the column where it starts, and empty cells up to `width` columns."""
    position = 0
    for cell in row:
        yield position, cell
        position += cell.span
    for unfilled in range(position, width):
        yield unfilled, Cell()


def stacked_rows(rows: Sequence[Row]) -> Iterator[tuple[Row, bool]]:
    """Yield each row, and whether the next one continues it, as an error does its coefficient.

    Such a row is aligned at its foot, so that a label that wraps does not part the two.
    """
    for row, below in zip_longest(rows, rows[1:]):
        yield row, bool(below and not below[0].text)


def measure_columns(
    table: Table, measure: Callable[[str], float] = len, star: float = 1
) -> list[ColumnLayout]:
    """Return how to set each column. `measure` gives a text's width, and `star` is a star's."""
    width = max((sum(cell.span for cell in row) for row in (*table.header, *table.body)), default=1)
    columns = [ColumnLayout() for _ in range(width)]
    for position, cell in (pair for row in table.body for pair in placed(row)):
        column = columns[position]
        if position and is_decimal_aligned(cell):
            before, after = sides(cell.text, measure)
            column.before = max(column.before, before)
            column.after = max(column.after, after + star * len(cell.stars))
        elif cell.span == 1:
            column.longest = max(column.longest, len(cell.text))
    for position, column in enumerate(columns):
        column.left = position == 0 or (not column.before and column.longest > _FLUSH_LEFT_FROM)
        column.wraps = column.left and column.longest > _WRAP_FROM
    return columns


def footnote(table: Table) -> str:
    """Return the notes as one paragraph, in which no line breaks inside "** p < 0.01"."""
    text = tidy(" ".join(table.notes))
    return re.sub(r"\* p < ", lambda match: match[0].replace(" ", "\N{NO-BREAK SPACE}"), text)


def unfolded(parts: Sequence[Part], keep: bool) -> Iterator[Part]:
    """Yield the parts for a page that cannot fold. Folded ones are opened if `keep`, or dropped."""
    for part in parts:
        if not isinstance(part, Folded):
            yield part
        elif keep:
            yield from unfolded(part.parts, keep)


@cache
def template(name: str, **syntax: Any) -> jinja2.Template:
    """Return a compiled template of `nbreg_templates`. An HTML one escapes its values."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nbreg_templates", ""),
        autoescape=jinja2.select_autoescape(["html.j2"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        **syntax,
    )
    return environment.get_template(name)
