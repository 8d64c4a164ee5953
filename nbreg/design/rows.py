"""A block of rows in which expressions have values, by what the sample has learnt."""

from collections.abc import Callable, Mapping
from typing import Protocol

import numpy as np

from nbreg.design.evaluate import Scope
from nbreg.design.selection import Needs, Selection
from nbreg.design.summary import Summary
from nbreg.design.values import absent
from nbreg.language.expressions import Call, Expr, Name
from nbreg.sources.columns import Array, Column, Labels, as_labels, picked
from nbreg.sources.groups import Groups


class Learnt(Protocol):
    """This is what rows need to know of the whole sample."""

    needs: Needs

    def groups(self, key: Expr) -> Groups: ...
    def summary(self, node: Expr) -> Summary: ...
    def group_means(self, node: Expr, key: Expr) -> Array: ...
    def bounds(self, node: Call) -> tuple[float, float]: ...


class Rows(Scope):
    """These are rows of the sample, the same rows with some values changed, or new ones.

    `at` is their place among the sample's rows, where the sample is in memory.
    """

    def __init__(
        self,
        sample: Learnt,
        n: int,
        stored: Callable[[Expr], Column],
        span: slice | Array | None = None,
    ) -> None:
        self.sample = sample
        self.n = n
        self.at = span
        self._stored = stored
        self._known: dict[Expr, Column] = {}

    def stored(self, node: Expr) -> Column:
        return self._stored(node)

    def column(self, node: Expr) -> Column:
        if type(node) is Name:
            return self._stored(node)
        if (column := self._known.get(node)) is None:
            column = self._known[node] = super().column(node)
        return column

    def statistic(self, node: Call) -> Array:
        operand = node.args[0]
        if node.function == "winsor":
            return np.clip(self.numbers(operand), *self.sample.bounds(node))
        if len(node.args) == 2:
            codes = self.codes(node.args[1])
            return np.where(codes < 0, np.nan, self.sample.group_means(*node.args)[codes])
        summary = self.sample.summary(operand)
        if node.function == "mean":
            return np.full(self.n, summary.mean)
        return (self.numbers(operand) - summary.mean) / summary.sd

    @property
    def weights(self) -> Array | None:
        """Each row's weight in an average: its sampling weight or frequency, if it has one."""
        counting = self.sample.needs.counting
        return self._weight(counting.values if counting else None)

    @property
    def frequencies(self) -> Array | None:
        """How many observations each row is, or None if each is one."""
        return self._weight(self.sample.needs.frequency)

    def _weight(self, node: Expr | None) -> Array | None:
        return self.numbers(node) if node else None

    def total(self, values: Array) -> Array:
        """Add up values that have a row for each of these rows, by their `weights`."""
        weights = self.weights
        return values.sum(axis=0) if weights is None else np.tensordot(weights, values, 1)

    def summarise(self, values: Array) -> Summary:
        """Summarise a value for each of these rows, by their `weights`."""
        return Summary.of(values, self.weights, bool(self.sample.needs.frequency))

    def codes(self, key: Expr) -> Array:
        """Return each row's place in `sample.groups(key).levels`, or -1. A new level is refused."""
        return self.sample.groups(key).locate(as_labels(self.column(key)), key)

    def changed(self, values: Mapping[Expr, Column]) -> "Rows":
        """Return these rows with other values of some columns, lags or whole expressions."""

        def stored(node: Expr) -> Column:
            return values[node] if node in values else self._stored(node)

        rows = Rows(self.sample, self.n, stored, self.at)
        rows._known.update(values)
        return rows

    def complete(self, nodes: list[Expr]) -> Array:
        """Mark the rows in which all of these expressions have a value."""
        return ~np.any([absent(self.column(node)) for node in nodes], axis=0)


class SampleRows(Rows):
    """These are some of a chunk's kept rows. Groupings are coded once for the chunk."""

    def __init__(self, sample: Learnt, selection: Selection, span: slice | Array) -> None:
        pick = span if selection.positions is None else selection.positions[span]
        whole = selection.scope.stored
        n = len(range(*span.indices(selection.n)) if isinstance(span, slice) else span)
        super().__init__(sample, n, lambda node: picked(whole(node), pick), span)
        self.selection, self._columns, self._pick = selection, selection.scope.by_name, pick

    def numbers(self, node: Expr) -> Array:
        # Every pass asks this for each column of each block, so plain numbers go the short way.
        column = self._columns.get(node.name) if type(node) is Name else None
        if type(column) is np.ndarray and column.dtype.kind in "fiu":
            return np.asarray(picked(column, self._pick), float)
        return super().numbers(node)

    def labels(self, key: Expr) -> Labels:
        """Return the grouping of all the chunk's kept rows."""
        keys = self.selection.keys
        if key not in keys:
            keys[key] = as_labels(SampleRows(self.sample, self.selection, slice(None)).column(key))
        return keys[key]

    def codes(self, key: Expr) -> Array:
        coded = self.selection.codes
        if key not in coded:
            coded[key] = self.sample.groups(key).locate(self.labels(key), key)
        return coded[key][self.at]
