"""Comparisons of numbers, dates and labels, with each other or with typed values."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nbreg.design.values import (
    ZONED,
    absent,
    as_dates,
    as_numbers,
    is_kind,
    is_single,
    iso_dates,
    to_single,
)
from nbreg.errors import NbregError
from nbreg.language.expressions import (
    Expr,
    Literal,
)
from nbreg.sources.columns import Array, Column, Labels, as_labels, clean, level_text, read_number

if TYPE_CHECKING:
    from nbreg.design.evaluate import Scope

_COMPARE: dict[str, Callable[[Any, Any], Any]] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
_MIRROR = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


def compare(scope: "Scope", op: str, left: Expr, right: Expr) -> Array:
    """Evaluate a comparison to 1 or 0, or NaN where either side is missing."""
    if _is_typed(left) and not isinstance(right, Literal):
        op, left, right = _MIRROR.get(op, op), right, left
    column = scope.as_stored(left) if _is_typed(right) else scope.column(left)
    if (missing := absent(column)).all():  # a chunk without values does not know its kind
        return np.full(scope.n, np.nan)
    if isinstance(right, Literal):
        if isinstance(right.value, tuple) and op != "in":
            raise NbregError(f"A list follows in: {left} in {right}.", right.at)
        holds = _against(column, op, left, right)
    else:
        other = scope.column(right)
        if is_single(column) and _is_typed(right):
            other = to_single(other)
        missing = missing | absent(other)
        if isinstance(column, Labels) and isinstance(other, Labels) and op in ("==", "!="):
            holds = _same_labels(column, other) ^ (op == "!=")
        elif is_kind(column, "M") and is_kind(other, "M"):
            holds = _COMPARE[op](
                as_dates(column, left).to_numpy(), as_dates(other, right).to_numpy()
            )
        elif is_kind(column, "iu") and is_kind(other, "iu"):
            holds = _COMPARE[op](column, other)
        else:
            holds = _COMPARE[op](as_numbers(column, left), as_numbers(other, right))
    return np.where(missing, np.nan, holds)


def _same_labels(a: Labels, b: Labels) -> Array:
    """Mark the rows with equal labels.

    Levels of two kinds match as numbers, as True does 1, or else as they are spelt.
    """
    if a.levels.dtype != b.levels.dtype:
        if not np.isnan([*a.numbers, *b.numbers]).any():
            return a.spread(a.numbers) == b.spread(b.numbers)
        a, b = a.relabel(level_text), b.relabel(level_text)
    return a.spread(b.levels.get_indexer(a.levels), -1) == b.codes


def _is_typed(node: Expr) -> bool:
    """Tell whether the node is a constant, such as 0.1 or 1/10."""
    return all(isinstance(part, Literal) or part.children for part in node.walk())


def _is_long(value: Any) -> bool:
    """Tell whether this is a number, such as an id, that float64 confuses with its neighbours."""
    return 2**53 <= abs(read_number(value) if isinstance(value, str) else value) < np.inf


def _against(column: Column, op: str, left: Expr, right: Literal) -> Array:
    """Compare a column with a typed number, text or list."""
    values: Any = list(right.value) if isinstance(right.value, tuple) else [right.value]
    if not values:
        return np.zeros(len(column), bool)
    long = op in ("in", "==", "!=") and not is_kind(column, "fMm") and any(map(_is_long, values))
    if long and any(_is_long(value) for value in values if not isinstance(value, str)):
        raise NbregError(
            f"A number this long cannot be told from its neighbours in {left}. Put it in quotes, "
            "or give a list as text.",
            right.at,
        )
    column = as_labels(column) if long else column
    if not any(isinstance(value, str) for value in values):
        compared = as_numbers(column, left)
        values = to_single(values) if is_single(column) else np.array(values, float)
    elif isinstance(column, Labels) and not isinstance(column.levels.dtype, pd.DatetimeTZDtype):
        return column.spread(_levels_against(column, op, left, values), False)
    elif isinstance(column, Labels) or is_kind(column, "M"):
        if zoned := next(filter(ZONED.search, map(str, values)), None):
            raise NbregError(
                f"Times are compared as the clock of {left} shows them. Write {zoned} in that "
                "column's time zone, and leave the zone off.",
                right.at,
            )
        compared = as_dates(column, left).to_numpy()
        values = iso_dates([str(value) for value in values], right).to_numpy()
    else:
        raise NbregError(f"{left} holds numbers, not text. Take the quotes off {right}.", right.at)
    return np.isin(compared, values) if op == "in" else _COMPARE[op](compared, values[0])


def _levels_against(column: Labels, op: str, left: Expr, values: list[Any]) -> Array:
    """Compare each level of a category with typed values."""
    texts = pd.Index([level_text(level) for level in column.levels], dtype=object)
    wanted = [clean(level_text(value)) or "" for value in values]
    if op in ("in", "==", "!="):
        return texts.isin(wanted) ^ (op == "!=")
    if column.ordered and wanted[0] in texts:
        return _COMPARE[op](np.arange(len(texts)), texts.get_loc(wanted[0]))
    dated = isinstance(column.levels, pd.PeriodIndex)
    number = np.nan if dated else read_number(wanted[0])
    if np.isfinite(number) and np.isfinite(column.numbers).all():
        return _COMPARE[op](column.numbers, number)
    if dated or wanted[0][:4].isdigit():
        utc = bool(ZONED.search(wanted[0]))
        dates = as_dates(Labels(np.arange(len(texts)), column.levels), left, utc)
        return np.asarray(_COMPARE[op](dates, iso_dates(wanted, left)[0]))
    raise NbregError(f'{left} has no order in which "{wanted[0]}" stands. Use == or in.', left.at)
