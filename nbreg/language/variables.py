"""Finding the user's variables: `@cutoff`, and a frame given by its name."""

import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from datetime import date
from types import FrameType
from typing import Any

import numpy as np

from nbreg.errors import NbregError, Span
from nbreg.language.expressions import Constant

MAX_LIST = 100_000
_INTERNAL_PACKAGES = ("nbreg", "contextlib", "functools")  # the last two wrap nbreg's functions
_current: ContextVar[Mapping[str, Any] | None] = ContextVar("variables", default=None)


@contextmanager
def setting(variable: ContextVar[Any], value: object) -> Iterator[None]:
    """Give a context variable a value for the length of a block."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def namespace(variables: Mapping[str, Any]) -> AbstractContextManager[None]:
    """Look names up in `variables`, rather than where nbreg was called."""
    return setting(_current, variables)


def lookup(name: str) -> Any:
    """Return the variable of that name as the caller of nbreg sees it, or None."""
    if (variables := _current.get()) is not None:
        return variables.get(name)
    if (caller := _caller()) is None:
        return None
    scopes = (frame.f_locals for frame in _enclosing(caller))
    return next((scope[name] for scope in scopes if name in scope), caller.f_globals.get(name))


def _enclosing(frame: FrameType) -> Iterator[FrameType]:
    """Yield a frame, and the frames of the running functions that its code is written inside.

    Python gives a comprehension or a lambda only those of their variables that its code names.
    """
    yield frame
    inner, outer = frame.f_code, frame.f_back
    while outer:
        if any(constant is inner for constant in outer.f_code.co_consts):
            yield outer
            inner = outer.f_code
        outer = outer.f_back


def name_of(value: object) -> str:
    """Return the global variable in which the caller of nbreg holds this very object, or ""."""
    known = list(frame.f_globals.items()) if (frame := _caller()) else []
    return next((name for name, held in known if held is value and not name.startswith("_")), "")


def _caller() -> FrameType | None:
    frame: FrameType | None = sys._getframe()
    while frame and str(frame.f_globals.get("__name__")).partition(".")[0] in _INTERNAL_PACKAGES:
        frame = frame.f_back
    return frame


def value_of(name: str, span: Span | None) -> Constant | tuple[Constant, ...]:
    """Return a frozen copy of the value of `@name`."""
    value = lookup(name)
    if value is None:
        raise NbregError(f"There is no variable {name}. Set it in a cell that runs earlier.", span)
    return frozen(value, f"@{name}", span)


def frozen(value: Any, name: str, span: Span | None = None) -> Constant | tuple[Constant, ...]:
    """Return a Python number, text or list as a value of the cell language."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Collection):
        return _constant(value, name, span)
    if len(value) > MAX_LIST or getattr(value, "ndim", 1) != 1:
        raise NbregError(f"{name} must be a flat list of at most {MAX_LIST:,} values.", span)
    items = [_constant(item, name, span) for item in value]
    return tuple(sorted(items, key=str) if isinstance(value, set | frozenset) else items)


def _constant(value: object, name: str, span: Span | None) -> Constant:
    if isinstance(value, str | date):
        return str(value)
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, int | float):
        if abs(value) <= sys.float_info.max:
            return float(value)
        raise NbregError(f"{name} holds a value that is missing or infinite.", span)
    kind = type(value).__name__
    raise NbregError(f"{name} holds a {kind}; it must be a number, a text or a list of them.", span)
