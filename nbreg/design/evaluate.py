"""The value of an expression in each row. Arithmetic is float64, and NaN is missing."""

from abc import ABC, abstractmethod
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from nbreg.design.comparisons import compare
from nbreg.design.values import absent, as_dates, as_numbers, is_kind, is_single, to_single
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
from nbreg.sources.columns import Array, Column, Labels, as_labels, clean, level_text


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
                return to_single(column)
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
                return compare(self, op, left, right)
            case Call("jump", (running, cutoff)):
                return compare(self, ">=", running, cutoff)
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


def _categories(scope: Scope, node: Call) -> Labels:
    """Evaluate a call that makes a category, such as C, cut or group."""
    if node.function == "cut":
        edges = [number_of(arg) or 0.0 for arg in node.args[1:]]
        values, column = scope.numbers(node.args[0]), scope.as_stored(node.args[0])
        if is_single(column):
            places = np.searchsorted(to_single(edges), to_single(values))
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
