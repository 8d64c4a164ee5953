"""What the words of a cell can mean: its named variables, and ranges of the data's columns."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import cache

from nbreg.errors import NbregError, Span, suggest
from nbreg.language.expressions import Expr, Name, Several, quote_name
from nbreg.language.variables import setting

Definitions = tuple[tuple[str, Expr], ...]
"""The lines `name = ...` of a cell, each after those that it uses."""

_definitions: ContextVar[Mapping[str, Expr] | None] = ContextVar("definitions", default=None)
_columns: ContextVar[Callable[[], Collection[str]]] = ContextVar("columns", default=tuple)


def defining(definitions: Iterable[tuple[str, Expr]]) -> AbstractContextManager[None]:
    """Read these names as their expressions, in all text that is parsed meanwhile."""
    return setting(_definitions, dict(definitions))


def ranging_over(columns: Callable[[], Collection[str]]) -> AbstractContextManager[None]:
    """Take ranges from these columns. They are asked for only if some text has a range."""
    return setting(_columns, cache(columns))


def defined(name: str) -> Expr | None:
    """Return what a named variable stands for, or None for any other name."""
    return (_definitions.get() or {}).get(name)


def is_column(name: str) -> bool:
    """Tell whether the data has a column of just this name."""
    return name in _columns.get()()


def column_range(first: str, last: str, span: Span) -> Several:
    """Return the columns from `first` to `last`, in the data's order."""
    columns = list(_columns.get()())
    for name in (first, last):
        if name not in columns:
            near = suggest(name, map(quote_name, columns))
            raise NbregError(
                f"A range runs from one column of the data to another, and there is no column "
                f"{quote_name(name)}{near}",
                span,
            )
    start, end = columns.index(first), columns.index(last)
    if start > end:
        turned = f"{quote_name(last)}..{quote_name(first)}"
        raise NbregError(f"In the data {last} comes before {first}. Write {turned}.", span)
    return Several(tuple(Name(name, at=span) for name in columns[start : end + 1]), at=span)


def columns_starting(prefix: str, span: Span) -> Several:
    """Return the columns whose names start with `prefix`, in the data's order."""
    columns = _columns.get()()
    if not (names := [name for name in columns if name.startswith(prefix)]):
        near = suggest(prefix, {name[: len(prefix)] for name in columns})
        raise NbregError(f'No column\'s name starts with "{prefix}"{near}', span)
    return Several(tuple(Name(name, at=span) for name in names), at=span)
