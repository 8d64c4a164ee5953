"""The one exception that users meet, and the pieces its messages are made of."""

import importlib
from collections.abc import Iterable
from difflib import get_close_matches
from types import ModuleType
from typing import NamedTuple

_SHOWN = 100  # characters of a long line that an error quotes


class Span(NamedTuple):
    """Characters `start` to `end` of `text`, which is what the user typed."""

    text: str
    start: int
    end: int

    def quote(self) -> str:
        """The line that holds the span, with carets under it."""
        first = self.text.rfind("\n", 0, self.start) + 1
        line = self.text[first:].partition("\n")[0].replace("\t", " ")
        skip = max(0, self.start - first - _SHOWN // 2) if len(line) > _SHOWN else 0
        line, column = line[skip : skip + _SHOWN], self.start - first - skip
        carets = "^" * max(1, min(self.end - self.start, len(line) - column))
        number = self.text.count("\n", 0, first) + 1
        lead = f"line {number}: " if "\n" in self.text.strip() else ""
        return f"  {lead}{line}\n  {' ' * (len(lead) + column)}{carets}"


class NbregError(ValueError):
    """Something that the user can mend. The message gives the cause and the likely fix."""

    def __init__(self, message: str, at: Span | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.at = at

    def __str__(self) -> str:
        return f"{self.message}\n{self.at.quote()}" if self.at else self.message

    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of a traceback."""
        return [f"\x1b[31mNbregError\x1b[0m: {self}"]


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a sentence: "; did you mean educ?", or a full stop where nothing is near."""
    folded = {name.casefold(): name for name in known}
    near = get_close_matches(word.casefold()[:_SHOWN], folded, n=3, cutoff=0.7)
    return f"; did you mean {listing([folded[n] for n in near], 'or')}?" if near else "."


def listing(items: Iterable[object], last: str = "and", most: int = 8) -> str:
    """Items as in a sentence: "a, b and c", cut short after `most`."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def count(n: int, noun: str) -> str:
    """ "1 row", "1,200 rows"."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def require(module: str, package: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise NbregError(f"{purpose} needs {package}. Run: %pip install {package}") from None
