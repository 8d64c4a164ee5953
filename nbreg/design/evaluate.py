"""The value of an expression in each row. Arithmetic is float64, and NaN is missing."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from nbreg.errors import NbregError
from nbreg.language.expressions import (
    Binary,
    Call,
    Computed,
    Expr,
    Literal,
    Name,
    Unary,
    is_call,
    number_of,
    write_constant,
)
from nbreg.language.functions import (
    ARITHMETIC,
    CATEGORIES,
    CHOICES,
    DATE_PARTS,
    EXTREMES,
    SAME,
    SHIFTS,
    SMOOTH,
    extreme,
)
from nbreg.sources.checks import why_not_numbers
from nbreg.sources.columns import Array, Column, Labels, as_labels, clean, level_text, read_number

_COMPARE: dict[str, Callable[[Any, Any], Any]] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
_ZONED = re.compile(r"(:\d\d(?:\.\d+)?) ?(Z|[-+][\d:]+)$")
_MIRROR = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


class Scope(ABC):
    """A Scope is `n` rows in which expressions have values."""

    n: int
    sample: Any = None
    """The sample that these rows belong to or stand in for, once it is drawn."""

    @abstractmethod
    def stored(self, node: Expr) -> Column:
        """Return the values of a column or a lag."""

    @abstractmethod
    def statistic(self, node: Call) -> Array:
        """Return the values of a call to `zscore`, `mean` or `winsor`."""

    def column(self, node: Expr) -> Column:
        """Evaluate any expression, to numbers, dates or labels."""
        if isinstance(node, Name) or is_call(node, SHIFTS):
            return self.stored(node)
        if isinstance(node, Call) and node.function in CATEGORIES:
            return _categories(self, node)
        if isinstance(node, Call) and node.function in CHOICES:
            return self.column(node.args[0]) if node.function == SAME else _chosen(self, node)
        with np.errstate(all="ignore"):
            values = self._compute(node)
        return values if np.ndim(values) else np.full(self.n, values)

    def numbers(self, node: Expr) -> Array:
        """Evaluate an expression as float64, refusing text and dates. Never write to the array."""
        if is_call(node, CATEGORIES):
            raise NbregError(f"{node} is a category, and a number is needed here.", node.at)
        return as_numbers(self.column(node), node)

    def as_stored(self, node: Expr) -> Column:
        """Evaluate an expression, in single precision if it is a column that is stored so.

        A float32 0.1 is not the float64 0.1 that the user types, so the two meet in single
        precision. The sample's type counts too, for the values that a request gives the column.
        """
        column, inner = self.column(node), node
        while is_call(inner, ("I", "abs", SAME)) or (isinstance(inner, Unary) and inner.op == "-"):
            inner = inner.children[0]
        if is_kind(column, "f") and (isinstance(inner, Name) or is_call(inner, SHIFTS)):
            scopes = [self, self.sample.head] if self.sample else [self]
            if any(is_single(scope.stored(inner)) for scope in scopes):
                return _to_single(column)
        return column

    def truth(self, node: Expr) -> Array:
        """Evaluate a condition to 1, 0, or NaN where it cannot be told."""
        values = self.numbers(node)
        if not is_condition(node) and (np.isfinite(values) & (values != 0) & (values != 1)).any():
            raise NbregError(f"{node} is not true or false. Compare it: {node} > 0.", node.at)
        return values

    def _operand(self, node: Expr) -> Any:
        """Evaluate an operand of arithmetic, leaving a typed number as one value."""
        return self.numbers(node) if (number := number_of(node)) is None else np.float64(number)

    def _is_words(self, node: Expr) -> bool:
        """Tell whether the node is a category, or a column in which no level is a number."""
        if not isinstance(node, Name):
            return is_call(node, CATEGORIES)
        column = self.stored(node)
        return isinstance(column, Labels) and 0 < np.isnan(column.numbers).sum() == len(
            column.levels
        )

    def _compute(self, node: Expr) -> Any:
        match node:
            case Computed(_, function):
                return function(self)
            case Literal(float(number)):
                return number
            case Unary("-", operand):
                return -self._operand(operand)
            case Unary("not", operand):
                return 1 - self.truth(operand)
            case Binary("and" | "or" as op, left, right):
                # One side may settle the answer although the other is missing.
                a, b, settles = self.truth(left), self.truth(right), float(op == "or")
                return np.where((a == settles) | (b == settles), settles, a * b)
            case Binary("^", left, right) if number_of(right) == 2:
                return np.square(self._operand(left))
            case Binary("/", left, _) if self._is_words(left):
                raise category_in_arithmetic(node, left)
            case Binary(op, left, right) if op in ARITHMETIC:
                return ARITHMETIC[op](self._operand(left), self._operand(right))
            case Binary(op, left, right):
                return _compare(self, op, left, right)
            case Call("jump", (running, cutoff)):
                return _compare(self, ">=", running, cutoff)
            case Call("missing", (operand,)):
                return absent(self.column(operand)).astype(float)
            case Call(function, (operand,)) if function in SMOOTH:
                return SMOOTH[function].value(self._operand(operand))
            case Call(function, args) if function in EXTREMES:
                values = [self._operand(arg) for arg in args]
                if function == "clip" and np.any(values[1] > values[2]):
                    message = f"In {node} the lower bound, {args[1]}, lies above {args[2]}."
                    raise NbregError(message, node.at)
                return extreme(function, [(value, 0.0) for value in values])[0]
            case Call(function, (operand,)) if function in DATE_PARTS:
                return getattr(as_dates(self.column(operand), operand), function).to_numpy(float)
            case Call():
                return self.statistic(node)
        raise NbregError(f"{node} stands where a number is needed.", node.at)


def _chosen(scope: Scope, node: Call) -> Column:
    """Evaluate if or fill. Words give labels, unless the other branch is a typed number."""
    branches = node.args[-2:]
    columns = [
        Labels(np.zeros(scope.n, int), pd.Index([clean(branch.value) or ""], dtype=object))
        if isinstance(branch, Literal) and isinstance(branch.value, str)
        else scope.column(branch)
        for branch in branches
    ]
    condition = scope.truth(node.args[0]) if node.function == "if" else 1.0 - absent(columns[0])
    is_number = any(number_of(branch) is not None for branch in branches)
    if is_number or not any(isinstance(c, Labels) and np.isnan(c.numbers).any() for c in columns):
        numbers = map(as_numbers, columns, branches)
        return np.where(np.isfinite(condition), np.where(condition == 1, *numbers), np.nan)
    a, b = (as_labels(column).relabel(level_text) for column in columns)
    levels = a.levels.append(b.levels).unique()
    codes = np.where(condition == 1, a.codes, b.spread(levels.get_indexer(b.levels), -1))
    return Labels(np.where(np.isfinite(condition), codes, -1), levels, ordered=a.ordered)


def winsor_bounds(values: Array, weights: Array | None, node: Call) -> tuple[float, float]:
    """Return the values that lie next inward of the share that `winsor` takes from each tail."""
    weights = np.ones(len(values)) if weights is None else weights
    known = np.flatnonzero(np.isfinite(values) & (weights > 0))
    if not len(known):
        return np.nan, np.nan
    order = known[np.argsort(values[known])]
    tail = (number_of(node.args[1]) or 0) * weights[order].sum() * (1 + 1e-12)
    low, high = (rows[np.argmax(weights[rows].cumsum() > tail)] for rows in (order, order[::-1]))
    return values[low], values[high]


def category_in_arithmetic(node: Expr, category: Expr) -> NbregError:
    """Return the error for a category that stands where arithmetic needs a number."""
    return NbregError(
        f"{node} has two readings, as {category} is a category: a slope within each group, written "
        "a + a:b, or arithmetic on numbers, written inside I().",
        node.at,
    )


def is_condition(node: Expr) -> bool:
    """Tell whether the node is 0 or 1 by its form."""
    if isinstance(node, Call):
        wraps = node.function in ("I", SAME)
        return node.function == "missing" or (wraps and is_condition(node.args[0]))
    return isinstance(node, Unary | Binary) and node.op not in ARITHMETIC


def absent(column: Column) -> Array:
    """Mark the rows in which a value is missing or infinite."""
    return column.codes < 0 if isinstance(column, Labels) else ~np.isfinite(column)


def as_numbers(column: Column, node: Expr) -> Array:
    """Return a column as float64, or refuse `node` if it holds words or dates."""
    if isinstance(column, Labels):
        values = column.spread(column.numbers)
        if (words := np.isnan(values) & (column.codes >= 0)).any():
            word = level_text(column.levels[column.codes[words.argmax()]])
            raise NbregError(column.doubt or why_not_numbers(column, word, node), node.at)
        return values
    if column.dtype.kind in "Mm":
        raise NbregError(
            f"{node} holds dates or durations, which have no unit for a slope. Use a number such "
            f"as year({node}), or C({node}) for a dummy for each.",
            node.at,
        )
    return column.astype(float, copy=False)


def as_dates(column: Column, node: Expr, utc: bool = False) -> pd.DatetimeIndex:
    """Read a column of dates, of periods, or of text that has the year first.

    Times with a zone are as their own clock shows them, or else in `utc`.
    """
    if not isinstance(column, Labels):
        if column.dtype.kind != "M":
            raise NbregError(f"{node} holds numbers, and dates are needed here.", node.at)
        dates = pd.DatetimeIndex(column)
        return dates.tz_convert(None) if utc and dates.tz else dates.tz_localize(None)
    levels = column.levels
    if isinstance(levels, pd.PeriodIndex):
        dates = levels.to_timestamp()
    elif isinstance(levels, pd.DatetimeIndex):
        dates = as_dates(levels.array, node, utc)
    else:
        dates = _dates([str(t) if utc else _ZONED.sub(r"\1", str(t)) for t in levels], node)
    return dates.take(column.codes, allow_fill=True, fill_value=pd.NaT)


def _dates(texts: Any, node: Expr) -> pd.DatetimeIndex:
    """Parse ISO dates, and refuse any other text."""
    dates = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True).tz_localize(None)
    if dates.hasnans:
        raise NbregError(
            f'"{texts[dates.isna().argmax()]}" is not a date written as 2024-03-31. Write it so, '
            "or convert the column with pandas.to_datetime.",
            node.at,
        )
    return dates


def _compare(scope: Scope, op: str, left: Expr, right: Expr) -> Array:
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
            other = _to_single(other)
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


def is_kind(column: Column, kinds: str) -> bool:
    """Tell whether a column is an array of one of these numpy `kinds`."""
    return not isinstance(column, Labels) and column.dtype.kind in kinds


def is_single(column: Column) -> bool:
    """Tell whether a column is stored in single precision."""
    return not isinstance(column, Labels) and column.dtype == np.float32


@np.errstate(over="ignore")
def _to_single(numbers: Any) -> Array:
    return np.asarray(numbers, np.float32)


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
        values = _to_single(values) if is_single(column) else np.array(values, float)
    elif isinstance(column, Labels) and not isinstance(column.levels.dtype, pd.DatetimeTZDtype):
        return column.spread(_levels_against(column, op, left, values), False)
    elif isinstance(column, Labels) or is_kind(column, "M"):
        if zoned := next(filter(_ZONED.search, map(str, values)), None):
            raise NbregError(
                f"Times are compared as the clock of {left} shows them. Write {zoned} in that "
                "column's time zone, and leave the zone off.",
                right.at,
            )
        compared = as_dates(column, left).to_numpy()
        values = _dates([str(value) for value in values], right).to_numpy()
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
        utc = bool(_ZONED.search(wanted[0]))
        dates = as_dates(Labels(np.arange(len(texts)), column.levels), left, utc)
        return np.asarray(_COMPARE[op](dates, _dates(wanted, left)[0]))
    raise NbregError(f'{left} has no order in which "{wanted[0]}" stands. Use == or in.', left.at)


def _categories(scope: Scope, node: Call) -> Labels:
    """Evaluate a call that makes a category, such as C, cut or group."""
    if node.function == "cut":
        edges = [number_of(arg) or 0.0 for arg in node.args[1:]]
        values, column = scope.numbers(node.args[0]), scope.as_stored(node.args[0])
        if is_single(column):
            places = np.searchsorted(_to_single(edges), _to_single(values))
        else:
            places = np.searchsorted(edges, values)
        codes = np.where(np.isfinite(values), places, -1)
        ends = ["-inf", *map(write_constant, edges)]
        bands = [f"({a}, {b}]" for a, b in pairwise(ends)]
        return Labels(codes, pd.Index([*bands, f"({ends[-1]}, inf)"], dtype=object), ordered=True)
    parts = [as_labels(scope.as_stored(arg)) for arg in node.args]
    if node.function == "lower":
        return parts[0].relabel(lambda level: level_text(level).lower())
    return replace(parts[0], text=False) if len(parts) == 1 else combine(parts)


def combine(parts: list[Labels]) -> Labels:
    """Return a category with a level for each combination of the parts' levels."""
    codes, members = parts[0].codes, [np.arange(len(parts[0].levels))]
    for part in parts[1:]:
        width, missing = max(len(part.levels), 1), (codes < 0) | (part.codes < 0)
        pairs = as_labels(np.where(missing, 0, codes.astype(np.int64) * width + part.codes))
        outer, inner = np.divmod(pairs.levels.to_numpy(), width)
        if missing.all():
            outer = inner = outer[:0]
        members = [*(member[outer] for member in members), inner]
        codes = np.where(missing, -1, pairs.codes)
    levels = [part.levels.to_flat_index() for part in parts]
    return Labels(codes, pd.MultiIndex(levels, members, verify_integrity=False))
