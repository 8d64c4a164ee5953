"""The estimation sample: its rows, block by block, and what is learnt from them."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import nullcontext
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from nbreg.design.adoption import Adoption
from nbreg.design.evaluate import winsor_bounds
from nbreg.design.rows import Rows, SampleRows
from nbreg.design.selection import (
    Cause,
    Exclusion,
    Needs,
    Selection,
    Tally,
    columns_to_read,
    select,
)
from nbreg.design.summary import Summary, weighted_median
from nbreg.design.timeline import Timeline
from nbreg.design.values import is_kind
from nbreg.errors import NbregError, count, listing
from nbreg.language.expressions import Call, Expr, Unary
from nbreg.sources.checks import check_labels
from nbreg.sources.columns import Array
from nbreg.sources.groups import Groups
from nbreg.sources.progress import working
from nbreg.sources.source import Chunk, Source

T = TypeVar("T")

BLOCK = 10_000
"""Rows that are worked on together. Past this, OpenBLAS would start threads for each column."""
_HEAD = 128
_MOST_OBSERVATIONS = 10**15


@dataclass(frozen=True, eq=False)
class Reordered:
    """These are the rows of a sample in memory, as one chunk in the order of `places`."""

    sample: "Sample"
    selection: Selection
    places: Array

    @property
    def n_rows(self) -> int:
        return len(self.places)

    def fold(self, per_chunk: Callable[[Iterator[Rows]], T], merge: Callable[[T, T], T]) -> T:
        spans = (self.places[start : start + BLOCK] for start in range(0, self.n_rows, BLOCK))
        blocks = (SampleRows(self.sample, self.selection, span) for span in spans)
        return self.sample.fold(lambda _: per_chunk(blocks), merge)


class Sample:
    """A Sample is the rows of a source that meet all of `needs`.

    `n_rows` of `total` rows are in it; `where` left out `filtered`, and `causes` cost the rest.
    They are `n` observations, which is more only under frequency weights. Every count and every
    average follows the sampling or frequency weights, so a formula takes `n` and an array `n_rows`.
    Whatever is learnt from it (levels, means) is learnt once, when first asked for.
    """

    def __init__(self, source: Source, needs: Needs, exclusions: Sequence[Exclusion] = ()) -> None:
        self.source, self.needs, self.exclusions = source, needs, tuple(exclusions)
        self._names = columns_to_read(source, needs.names, needs.index)
        source.group_by(needs.keys)
        self._wider: Sample | None = None  # It is held for the models that share a pass over it.
        self._learnt: dict[Hashable, Any] = {}
        self._selection: Selection | None = None
        if source.in_memory or needs.whole or needs.index:
            chunk = source.whole(self._names, str(needs.whole or "A time or panel index"))
            self._selection = self._select(chunk)
        count_rows = partial(Tally.of, head_rows=0 if self._selection else _HEAD)
        tally = self._fold_selections(count_rows, Tally.merge)
        self.total, self.n_rows, self.filtered, self.causes, self._head = tally
        check_labels(source, needs.conditions)
        if not self.n_rows:
            raise NbregError(
                f"No row is left to fit. {' '.join(self.losses) or 'The data has none.'}"
            )
        if needs.frequency and not self.total_weight <= _MOST_OBSERVATIONS:
            raise NbregError(
                f"The frequencies {needs.frequency} add up to {self.total_weight:.3g}, and at most "
                f"{_MOST_OBSERVATIONS:.0e} observations can be counted exactly.",
                needs.frequency.at,
            )
        if needs.index:
            _ = self.timeline  # A time that cannot be read is refused at once.

    @cached_property
    def total_weight(self) -> float:
        """The sum of the rows' weights in an average."""
        if not self.needs.counting:
            return self.n_rows
        return float(self.reduce(lambda rows: rows.total(np.ones(rows.n))))

    @property
    def n(self) -> int:
        return round(self.total_weight) if self.needs.frequency else self.n_rows

    @property
    def noun(self) -> str:
        """What `n` counts."""
        return "observation" if self.needs.frequency else "row"

    @property
    def counted(self) -> str:
        """The size of the sample in words, as in "526 rows"."""
        return count(self.n, self.noun)

    def without(self, groups: Sequence[tuple[Expr, Array]], cause: Cause) -> "Sample":
        """Return this sample less whole groups, which a mask of each key's levels marks."""
        more = [(key, self.groups(key).levels[mask], cause) for key, mask in groups if mask.any()]
        return Sample(self.source, self.needs, (*self.exclusions, *more))

    def reading(self, nodes: Sequence[Expr]) -> "Sample":
        """Return the same rows, able to evaluate these expressions too, which may have gaps."""
        if (needs := self.needs.reading(nodes)) == self.needs:
            return self
        wider = Sample(self.source, needs, self.exclusions)
        wider._learnt = dict(self._learnt)
        return wider

    def narrowed(self, needs: Needs) -> "Sample | None":
        """Return the sample of `needs` without a pass, if it only lacks values that cost no row."""
        if not needs.keeps_rows_of(self.needs, self.causes):
            return None
        narrower = copy(self)
        narrower.needs, narrower._wider = needs, self
        narrower._names = columns_to_read(self.source, needs.names, needs.index)
        return narrower

    @property
    def losses(self) -> list[str]:
        """Return sentences that say which variable cost how many rows."""
        sentences = []
        if self.filtered:
            where = listing(condition.label for condition in self.needs.conditions)
            sentences.append(
                f"The filter {where} leaves out {self.filtered:,} of {self.total:,} rows."
            )
        if lost := self.total - self.filtered - self.n_rows:
            # Ties go by name: the order in which they were met depends on the chunks.
            ranked = sorted(self.causes.items(), key=lambda item: (-item[1], item[0]))
            causes = [f"{cause} in {n:,}" for cause, n in ranked]
            sentences.append(f"{count(lost, 'row')} dropped: {listing(causes, most=30)}.")
        return sentences

    # Passes over the rows

    def fold(self, per_chunk: Callable[[Iterator[Rows]], T], merge: Callable[[T, T], T]) -> T:
        """Merge `per_chunk` of each chunk's blocks, in order. Chunks without rows are skipped.

        `per_chunk` may run in another process, so it returns all that it finds. What it needs the
        sample to have learnt is learnt beforehand by a trial on `head`.
        """

        def run(selection: Selection) -> list[T]:
            starts = range(0, selection.n, BLOCK)
            blocks = (SampleRows(self, selection, slice(start, start + BLOCK)) for start in starts)
            with np.errstate(all="ignore"):
                return [per_chunk(blocks)] if starts else []

        def join(a: list[T], b: list[T]) -> list[T]:
            return [merge(a[0], b[0])] if a and b else a or b

        return self._fold_selections(run, join)[0]

    def reduce(self, per_block: Callable[[Rows], T], merge: Callable[[T, T], T] = np.add) -> T:  # type: ignore[assignment]
        """Return the sum, or another `merge`, of `per_block` over all blocks."""
        if not self._selection:
            per_block(self.head)
        return self.fold(lambda blocks: reduce(merge, map(per_block, blocks)), merge)

    def mean(self, per_row: Callable[[Rows], Array]) -> Array:
        """Average over the sample whatever has a row for each of a block's rows."""
        return self.reduce(lambda rows: rows.total(per_row(rows))) / self.total_weight

    def collect(self, per_block: Callable[[Rows], Array], purpose: str) -> Array:
        """Return `per_block` of all rows in one array. Data past memory refuses `purpose`."""
        self._in_memory(purpose)
        return np.concatenate(self.fold(lambda blocks: list(map(per_block, blocks)), list.__add__))

    def rows(self, purpose: str) -> Rows:
        """Return all rows as one block."""
        return SampleRows(self, self._in_memory(purpose), slice(None))

    def in_order(self, places: Array, purpose: str) -> "Sample | Reordered":
        """Return the rows for a pass in another order, which `places` lists."""
        if (places[1:] > places[:-1]).all():
            return self
        return Reordered(self, self._in_memory(purpose), places)

    def row(self, place: int, purpose: str) -> Rows:
        """Return one row, by its place in the sample."""
        return SampleRows(self, self._in_memory(purpose), slice(place, place + 1))

    @property
    def head(self) -> Rows:
        """Return about a hundred rows, spread over the first chunk that has any."""
        return self.spread(_HEAD)

    def spread(self, most: int) -> Rows:
        """Return at most so many rows at even steps, or the head if the data is past memory."""
        if self._selection:
            return SampleRows(self, self._selection, slice(0, None, 1 + self.n_rows // most))
        return Rows(self, len(next(iter(self._head.values()))), self._head.__getitem__)

    def index(self, purpose: str) -> pd.Index:
        """Return the data's own labels of the sample's rows."""
        positions = self._in_memory(purpose).positions
        index = self.source.index(self.total)
        return index if positions is None else index[positions]

    def positions(self, purpose: str) -> Array:
        """Return the place of each of the sample's rows among all rows of the data."""
        positions = self._in_memory(purpose).positions
        return np.arange(self.total) if positions is None else positions

    def _in_memory(self, purpose: str) -> Selection:
        """Return the selection of all rows at once, or refuse `purpose` for data past memory."""
        if self._selection is None:
            self._selection = self._select(self.source.whole(self._names, purpose))
        self.source.check_unchanged(self._names)
        return self._selection

    def _select(self, chunk: Chunk) -> Selection:
        return select(chunk, self.needs, self.exclusions)

    def _fold_selections(self, run: Callable[[Selection], T], merge: Callable[[T, T], T]) -> T:
        """Merge `run` of each chunk's selection, in order."""
        if self._selection:
            with working(self.source.title) if self._selection.n > BLOCK else nullcontext():
                self.source.check_unchanged(self._names)
                return run(self._selection)
        return self.source.fold(self._names, lambda chunk: run(self._select(chunk)), merge)

    # What is learnt

    def once(self, key: Hashable, learn: Callable[[], T]) -> T:
        """Return what `learn` gives, and keep it under `key` for as long as the sample lives."""
        if key not in self._learnt:
            self._learnt[key] = learn()
        return self._learnt[key]

    def has_rows_of(self, other: "Sample") -> bool:
        """Tell whether the two samples are known to have the very same rows."""
        if self._learnt is other._learnt:  # One is narrowed from the other, or both from a third.
            return True
        ours, theirs = self._selection, other._selection
        if self.source is not other.source or self.needs.index != other.needs.index:
            return False
        complete = self.n_rows == other.n_rows == self.total
        return complete or bool(ours and theirs and np.array_equal(ours.keep, theirs.keep))  # type: ignore[arg-type]

    def learn_from(self, other: "Sample") -> None:
        """Take over the summaries and groups of another sample, if it has the very same rows."""
        if self.needs.counting != other.needs.counting or not self.has_rows_of(other):
            return
        kinds = ["summary", "median"]
        if self.needs.keys == other.needs.keys and self._selection and other._selection:
            kinds.append("groups")
            self._selection.codes.update(other._selection.codes)
        for key, learnt in other._learnt.items():
            if isinstance(key, tuple) and key[0] in kinds:
                self._learnt.setdefault(key, learnt)

    def groups(self, key: Expr) -> Groups:
        """Return the levels of any expression read as a category."""

        def per_chunk(blocks: Iterator[Any]) -> list[Groups]:
            block = next(blocks)
            labels, frequencies = block.labels(key), None
            if self.needs.frequency:
                frequencies = np.concatenate([rows.frequencies for rows in (block, *blocks)])
            if labels.codes.min() < 0:
                if key not in self.needs.names:  # A column inside a condition may have gaps.
                    message = f"{key} has no value in some rows of the sample."
                    message += f" Leave them out with where: not missing({key})."
                    raise NbregError(message, key.at)
                known = labels.codes >= 0
                labels = labels[known]
                frequencies = None if frequencies is None else frequencies[known]
            return [Groups.count(labels, frequencies)]

        def learn() -> Groups:
            if not self._selection:
                self.head.column(key)
            return Groups.merged(self.fold(per_chunk, Groups.gather)).present()

        return self.once(("groups", key), learn)

    def order(self, key: Expr) -> list[int]:
        """List the places of the levels in the category's own order, or else in sorted order."""
        groups = self.groups(key)
        if isinstance(key, Call) and key.function == "group" and len(key.args) > 1:
            ranks_by_part = [
                {self.groups(arg).levels[place]: rank for rank, place in enumerate(self.order(arg))}
                for arg in key.args
            ]
            ranks = [tuple(map(dict.get, ranks_by_part, level)) for level in groups.levels]
            return sorted(range(len(groups)), key=ranks.__getitem__)
        return groups.sorted_places()

    def ranks(self, key: Expr) -> Array:
        """Return each level's position in `order`, which the order of the rows does not affect."""
        return np.argsort(self.order(key))

    def is_nested(self, inner: Expr, outer: Expr) -> bool:
        """Tell whether `outer` has one value in each group of `inner`."""

        def per_chunk(blocks: Iterator[Rows]) -> Array | None:
            owners = np.full(size, np.nan)
            for rows in blocks:
                codes = rows.codes(inner)
                values = rows.numbers(outer) if measured else rows.codes(outer)
                before = owners[codes]
                owners[codes] = values
                if (owners[codes] != values).any() or (abs(before - values) > 0).any():
                    return None
            return owners

        def merge(a: Array | None, b: Array | None) -> Array | None:
            return None if a is None or b is None or (abs(a - b) > 0).any() else np.fmax(a, b)

        if inner == outer:
            return True
        size, column = len(self.groups(inner)), self.head.column(outer)
        measured = is_kind(column, "f")
        if not measured and len(self.groups(outer)) > size:
            return False
        return self.once(("nested", inner, outer), lambda: self.fold(per_chunk, merge) is not None)

    def summary(self, node: Expr) -> Summary:
        return self.once(
            ("summary", node),
            lambda: self.reduce(lambda rows: rows.summarise(rows.numbers(node)), Summary.merge),
        )

    def median(self, node: Expr) -> float:
        def learn() -> float:
            values = self.collect(lambda rows: rows.numbers(node), f"The median of {node}")
            if (weights := self.rows("A median").weights) is not None:
                return weighted_median(values, weights)
            return float(np.nanmedian(values, overwrite_input=True))

        return self.once(("median", node), learn)

    def bounds(self, node: Call) -> tuple[float, float]:
        """Return the values at which a call to `winsor` clips."""

        def learn() -> tuple[float, float]:
            values = self.collect(lambda rows: rows.numbers(node.args[0]), str(node))
            return winsor_bounds(values, self.rows(str(node)).weights, node)

        return self.once(("bounds", node), learn)

    def group_means(self, node: Expr, key: Expr) -> Array:
        """Return the mean of `node` in each group of `key`, over the rows that have both."""

        @np.errstate(invalid="ignore")
        def learn() -> Array:
            has_value = Unary("not", Call("missing", (node,)))
            return self.group_totals(key, node) / self.group_totals(key, has_value)

        return self.once(("group means", node, key), learn)

    def group_totals(self, key: Expr, node: Expr | None = None) -> Array:
        """Return the weighted sum of `node` in each group of `key`, or else that of the weights."""
        counts = self.groups(key).counts

        def sums(rows: Rows) -> Array:
            values, weights = rows.numbers(node) if node else 1.0, rows.weights
            terms = values if weights is None else values * weights
            terms = np.where(np.isfinite(terms), terms, 0)
            return np.bincount(rows.codes(key).astype(np.intp) + 1, terms, len(counts) + 1)[1:]

        return self.reduce(sums) if node or self.needs.counting else counts

    def adoption(self, treatment: Expr) -> Adoption:
        """Return when each row's unit takes up a treatment, as all rows of the data show it."""

        def learn() -> Adoption:
            selection = self._in_memory("A panel index")
            whole = selection.scope.adoption(treatment)
            return whole if selection.positions is None else whole[selection.positions]

        return self.once(("adoption", treatment), learn)

    @cached_property
    def timeline(self) -> Timeline | None:
        """Return each row's place in time, or None if the model has no time index."""
        if not self.needs.index:
            return None
        selection = self._in_memory("A time index")
        line = selection.scope.timeline
        if not self.needs.states_index:
            *unit, time = (name.label for name in self.needs.index)
            within = f", within each {unit[0]}" if unit else ""
            named = "" if time == "index" else f" {time}"
            line = replace(line, origin=f"Time is the frame's index{named}{within}.")
        return line if selection.positions is None else line[selection.positions]
