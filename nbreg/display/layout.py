"""What the formats share: how each column of a table is set, and the Jinja environment."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import jinja2

from nbreg.display.table import Cell, Folded, Part, Row, Table

_WHOLE_PART = re.compile(r"[^\d]*[\d,]*")
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]+")
_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)  # digits are equally wide
_WORDS = 24  # characters from which a column without numbers is set flush left
_PROSE = 44  # and from which its lines may break


@dataclass(slots=True)
class Column:
    """The room that numbers need `before` and `after` the point, and the longest other text."""

    before: float = 0
    after: float = 0
    longest: int = 0
    left: bool = False
    wraps: bool = False


def on_point(cell: Cell) -> bool:
    """Whether the cell is aligned on its decimal point."""
    return cell.value is not None and cell.span == 1 and not cell.centred


def split(text: str) -> tuple[str, str]:
    """A number before its decimal point, and from it on."""
    end = text.find(".")
    if end < 0:
        end = _WHOLE_PART.match(text).end()  # type: ignore[union-attr]
    return text[:end], text[end:]


def sides(text: str, measure: Callable[[str], float]) -> tuple[float, float]:
    """The widths of a number before its point and from it on."""
    return _sides(text.encode().translate(_ZEROS), measure)


@lru_cache(maxsize=1024)
def _sides(shape: bytes, measure: Callable[[str], float]) -> tuple[float, float]:
    before, after = split(shape.decode())
    return measure(before), measure(after)


def ruler(widths: dict[str, float]) -> Callable[[str], float]:
    """A function that measures text in digits, given the characters that have another width."""
    extra = {character: width - 1 for group, width in widths.items() for character in group}
    return lambda text: len(text) + sum([extra[c] for c in text if c in extra])


def tidy(text: str) -> str:
    """Text on one line, without the control characters that no format can hold."""
    return text if text.isprintable() else _CONTROLS.sub(" ", text)


def placed(row: Row, width: int) -> Iterator[tuple[int, Cell]]:
    """The cells of a row, filled out to `width` columns, each with the column where it starts."""
    at = 0
    for cell in row:
        yield at, cell
        at += cell.span
    for rest in range(at, width):
        yield rest, Cell()


def columns(table: Table, measure: Callable[[str], float] = len, star: float = 1) -> list[Column]:
    """How to set each column, where `measure` gives the width of a text and `star` of a star."""
    body = [row for section in table.sections for row in section]
    width = max((sum([cell.span for cell in row]) for row in (*table.header, *body)), default=1)
    found = [Column() for _ in range(width)]
    for row in body:
        for at, cell in placed(row, 0):
            column = found[at]
            if at and on_point(cell):
                before, after = sides(cell.text, measure)
                after += star * len(cell.stars)
                if before > column.before:
                    column.before = before
                if after > column.after:
                    column.after = after
            elif cell.span == 1 and len(cell.text) > column.longest:
                column.longest = len(cell.text)
    for at, column in enumerate(found):
        column.left = at == 0 or (not column.before and column.longest > _WORDS)
        column.wraps = column.left and column.longest > _PROSE
    return found


def footnote(table: Table) -> str:
    """The notes as one paragraph, in which no line breaks inside "** p < 0.01"."""
    text = tidy(" ".join(table.notes))
    return re.sub(r"\* p < ", lambda found: found[0].replace(" ", "\N{NO-BREAK SPACE}"), text)


def unfolded(parts: Sequence[Part], keep: bool) -> Iterator[Part]:
    """The parts of a page that cannot fold: what is folded is opened if `keep`, else left out."""
    for part in parts:
        if not isinstance(part, Folded):
            yield part
        elif keep:
            yield from unfolded(part.parts, keep)


@cache
def template(name: str, **syntax: Any) -> jinja2.Template:
    """A template of `nbreg_templates`, compiled when first used. HTML ones escape their values."""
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
