"""The one exception that users meet, and the pieces its messages are made of."""

import importlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from types import ModuleType
from typing import NamedTuple, TypeVar

Key = TypeVar("Key")
Item = TypeVar("Item")
_QUOTED_LENGTH = 100  # characters of a long line that an error quotes


class Span(NamedTuple):
    """A span is the characters `start` to `end` of `text`, which is what the user typed."""

    text: str
    start: int
    end: int

    def quote(self) -> str:
        """Return the line that holds the span, with carets under the span."""
        line_start = self.text.rfind("\n", 0, self.start) + 1
        line = self.text[line_start:].partition("\n")[0].replace("\t", " ")
        column = self.start - line_start
        skip = max(0, column - _QUOTED_LENGTH // 2) if len(line) > _QUOTED_LENGTH else 0
        line, column = line[skip : skip + _QUOTED_LENGTH], column - skip
        carets = "^" * max(1, min(self.end - self.start, len(line) - column))
        line_number = self.text.count("\n", 0, line_start) + 1
        prefix = f"line {line_number}: " if "\n" in self.text.strip() else ""
        return f"  {prefix}{line}\n  {' ' * (len(prefix) + column)}{carets}"


class NbregError(ValueError):
    """nbreg raises this for a mistake in a model or its data, with the cause and the likely fix.

    >>> try:
    ...     nbreg.regress("wage ~ eudc", "wage1")
    ... except nbreg.NbregError as error:
    ...     print(error)
    """

    def __init__(self, message: str, at: Span | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.at = at
        self.fact = message
        """The message without any guess at a name that was meant."""

    def __str__(self) -> str:
        return f"{self.message}\n{self.at.quote()}" if self.at else self.message

    def _render_traceback_(self) -> list[str]:
        """Return what IPython shows in place of a traceback."""
        return [f"\x1b[31mNbregError\x1b[0m: {self}"]


@contextmanager
def brief_interrupt() -> Iterator[None]:
    """Have IPython show an interrupt of this work as one line. It stays a KeyboardInterrupt."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        lines = ["\x1b[31mKeyboardInterrupt\x1b[0m: nbreg was stopped before it had finished."]
        vars(interrupt)["_render_traceback_"] = lambda: lines
        raise


def suggest(word: str, known: Iterable[str]) -> str:
    """Return "; did you mean educ?" to end a sentence, or a full stop if no name is near."""
    folded = {name.casefold(): name for name in known}
    near = get_close_matches(word.casefold()[:_QUOTED_LENGTH], folded, n=3, cutoff=0.7)
    return f"; did you mean {listing([folded[n] for n in near], 'or')}?" if near else "."


def unknown_name(fact: str, name: str, known: Collection[str], at: Span | None) -> NbregError:
    """Return the error that states a `fact` about a name, and then the names that there are."""
    choices = f" It has {listing(known, most=12)}." if known else ""
    error = NbregError(f"{fact}{suggest(name, list(known)[:5000])}{choices}", at)
    error.fact = f"{fact}."
    return error


def listing(items: Iterable[object], last: str = "and", most: int = 8) -> str:
    """Join items as a sentence does, as in "a, b and c", and cut the list short after `most`."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def grouped(pairs: Iterable[tuple[Key, Item]]) -> dict[Key, list[Item]]:
    """Gather the items that go with each key, such as the columns that share a reason."""
    groups: dict[Key, list[Item]] = {}
    for key, item in pairs:
        groups.setdefault(key, []).append(item)
    return groups


def count(n: int, noun: str) -> str:
    """Return a number with its noun, such as "1 row" or "1,200 rows"."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def require(module: str, package: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise NbregError(f"{purpose} needs {package}. Run: %pip install {package}") from None


def as_sentence(phrase: str) -> str:
    """Return a phrase with a capital letter and a full stop, or nothing if it is empty."""
    return phrase and f"{phrase[0].upper()}{phrase[1:].removesuffix('.')}."
