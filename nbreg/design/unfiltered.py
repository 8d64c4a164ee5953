"""The rows of a chunk before a sample is drawn, in which lags and filters are evaluated."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from nbreg.design.adoption import Adoption, adoption
from nbreg.design.evaluate import Scope, winsor_bounds
from nbreg.design.summary import Summary
from nbreg.design.timeline import Timeline, timeline
from nbreg.design.values import is_single
from nbreg.errors import NbregError
from nbreg.language.expressions import Call, Expr, Name, number_of
from nbreg.language.functions import TREATMENTS
from nbreg.language.options import Weights
from nbreg.language.spec import ROWS
from nbreg.sources.columns import Array, Column, Labels, as_labels, picked
from nbreg.sources.source import Chunk


class _SelfContained(Scope):
    """These rows take their statistics from themselves, as no sample has been drawn yet."""

    counting: Weights | None = None

    def statistic(self, node: Call) -> Array:
        numbers = self.numbers(node.args[0])
        kind, weight = self.counting or ("", None)
        weights = self.numbers(weight) if weight else np.ones(self.n)
        if node.function == "winsor":
            return np.clip(numbers, *winsor_bounds(numbers, weights, node))
        known = np.isfinite(numbers) & np.isfinite(weights) & (weights > 0)
        if len(node.args) == 1:
            summary = Summary.of(numbers[known], weights[known], kind == "frequency")
            if node.function == "zscore":
                return (numbers - summary.mean) / summary.sd
            return np.full(self.n, summary.mean)
        labels = as_labels(self.column(node.args[1]))
        known &= labels.codes >= 0
        sums, totals = (
            np.bincount(labels.codes[known], terms[known], len(labels.levels))
            for terms in (weights * numbers, weights)
        )
        with np.errstate(invalid="ignore"):
            return labels.spread(sums / totals, np.nan)


class Unfiltered(_SelfContained):
    """These are all rows of a chunk. Lags, and any statistic that `where` uses, are taken here."""

    def __init__(
        self, chunk: Chunk, index: Sequence[Expr], counting: Weights | None = None
    ) -> None:
        self.n, self.by_name = chunk.n, chunk.columns
        self.index, self.counting = index, counting
        self.columns: dict[Expr, Column] = {Name(k): v for k, v in chunk.columns.items()}
        self._adoptions: dict[Expr, Adoption] = {}
        if ROWS in index[-1:] and ROWS not in self.columns:
            units = as_labels(self.column(index[0])).codes if index[1:] else np.zeros(self.n)
            self.columns[ROWS] = pd.Series(units).groupby(units).cumcount().to_numpy() + 1

    @cached_property
    def timeline(self) -> Timeline:
        return timeline(self.index, [self.column(node) for node in self.index])

    def stored(self, node: Expr) -> Column:
        if (column := self.columns.get(node)) is None:
            assert isinstance(node, Call)
            is_treatment = node.function in TREATMENTS
            column = (
                self.adoption(node.args[0]).column(node) if is_treatment else self._shifted(node)
            )
            self.columns[node] = column
        return column

    def adoption(self, treatment: Expr) -> Adoption:
        """Return when each row's unit takes up a treatment."""
        if treatment not in self._adoptions:
            self._adoptions[treatment] = adoption(treatment, self.column(treatment), self.timeline)
        return self._adoptions[treatment]

    def _shifted(self, node: Call) -> Column:
        """Evaluate a lag, a lead or a difference along the timeline."""
        periods = int(number_of(node.args[-1]) or 1)
        rows = self.timeline.earlier(-periods if node.function == "lead" else periods)
        self.timeline.check_reach(periods, node, self.index[-1])
        column = self.as_stored(node.args[0])
        if isinstance(column, Labels) and node.function != "diff":
            return replace(column, codes=np.where(rows < 0, -1, column.codes[rows]))
        values = self.numbers(node.args[0])
        other = np.where(rows < 0, np.nan, values[rows])
        if node.function == "diff":
            with np.errstate(invalid="ignore"):
                return values - other
        return other.astype(np.float32) if is_single(column) else other


class Subset(_SelfContained):
    """These are some rows of a chunk. Text in the others, which `where` left out, is never read."""

    def __init__(self, scope: Unfiltered, keep: Array | None) -> None:
        self.scope, self.counting = scope, scope.counting
        self.rows = slice(None) if keep is None else np.flatnonzero(keep)
        self.n = scope.n if isinstance(self.rows, slice) else len(self.rows)

    def stored(self, node: Expr) -> Column:
        return picked(self.scope.stored(node), self.rows)


class Grouped(Subset):
    """Whole groups of these rows are dropped, so the groups must not depend on which rows stay."""

    def statistic(self, node: Call) -> Array:
        raise NbregError(f"{node} comes from the sample, and cannot also define it.", node.at)
