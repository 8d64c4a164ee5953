"""Which rows of a chunk are in the sample, and what each of the others was lost to."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import and_
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nbreg.design.unfiltered import Grouped, Subset, Unfiltered
from nbreg.design.values import absent
from nbreg.errors import NbregError
from nbreg.language.expressions import Binary, Computed, Expr, Name, is_call, number_of
from nbreg.language.functions import SHIFTS, STATISTICS, TREATMENTS
from nbreg.language.options import Weights
from nbreg.language.spec import ROWS, Spec
from nbreg.sources.checks import check_names
from nbreg.sources.columns import Array, Column, Labels, as_labels
from nbreg.sources.groups import look_up
from nbreg.sources.source import Chunk, Source, is_complete

_PARTIAL = ("log", "log1p", "log10", "sqrt", "exp")


class Cause(NamedTuple):
    """A Cause says why rows were dropped, as in "log(tenure)" "is undefined"."""

    subject: str
    problem: str
    kind: str = ""
    """What such rows are called, if not after the subject: "singletons"."""

    def __str__(self) -> str:
        return f"{self.subject} {self.problem}"

    @classmethod
    def unselected(cls, selector: Expr) -> "Cause":
        """Return the cause of the rows that a selection model sees no outcome in."""
        return cls(selector.label, "is 0", "selection")


Restriction = Callable[[Any], Any]
"""An estimator's rule, which returns a Sample as it is or smaller. It compares by value."""


@dataclass(frozen=True)
class Needs:
    """Needs are what one or more specs ask of a row. Equal needs give the same sample."""

    conditions: tuple[Expr, ...]
    stored: tuple[Expr, ...]
    """Columns and lags that must have a value."""
    partial: tuple[Expr, ...]
    """Arithmetic with a limited domain, and conditions that a missing value may leave open."""
    weights: tuple[Expr, ...]
    effects: tuple[tuple[Expr, ...], ...]
    index: tuple[Expr, ...]
    names: tuple[Name, ...]
    """Every column that is read."""
    whole: Expr | None
    """Something that cannot be computed a chunk at a time."""
    restrictions: tuple[Restriction, ...]
    keys: frozenset[str]
    """The columns that are read as groups, whatever they hold."""
    states_index: bool
    """Whether `index` comes from a line of the cell, and not from the frame."""
    counting: Weights | None = None
    """The sampling or frequency weights, which say how many each row stands for."""
    selection_steps: tuple[Spec, ...] = ()
    """The first steps of selection models. A row must be selected in each."""
    splits: tuple[Expr, ...] = ()
    """The conditions of `by` that use an average, which is of the rows that pass `where`."""

    @classmethod
    def of(
        cls,
        specs: Sequence[Spec],
        default_index: Sequence[str],
        restrictions: Iterable[Restriction],
    ) -> "Needs":
        """Gather the needs of these specs. `default_index` is the data's own time index."""
        values = _once(node for spec in specs for node in spec.expressions)
        conditions = _once(node for spec in specs for node in spec.filters)
        filters = [part for node in conditions for part in node.walk()]
        parts = [*(part for node in values for part in node.walk()), *filters]
        lags = [part for part in parts if is_call(part, SHIFTS)]
        stated = _once(spec.time_index for spec in specs if spec.time_index)
        if len(stated) > 1:
            raise NbregError("Models on a common sample must have the same panel or time line.")
        timed = [*lags, *filter(None, (spec.timed_line for spec in specs))]
        index = stated[0] if stated else tuple(map(Name, default_index if timed else ()))
        for node in lags:
            if is_call(node, TREATMENTS) and len(index) < 2:
                message = f"{node} needs the units and the periods. Add a line panel: firm, year."
                raise NbregError(message, node.at)
        if timed and not index:
            raise NbregError(
                f"{timed[0]} needs to know the order of time. Add the line time: year, or for a "
                "panel the line panel: firm, year. If the rows are in order, time: rows will do.",
                lags[0].at if lags else None,
            )
        nodes = [part for node in (*values, *index) for part in _needed(node)]
        partial = _once(node for node in reversed(nodes) if _is_partial(node))
        deciding = [*filters, *(part for node in partial for part in node.walk())]
        statistics = [node for node in deciding if is_call(node, STATISTICS)]
        keys = [
            *index[:-1],
            *(key for spec in specs if spec.by for key in spec.by.keys),
            *(f for s in specs for t in s.groupings for f in t.factors),
            *(key for part in parts if is_call(part, ("C", "group")) for key in part.children),
            *(key for part in parts if is_call(part, ("mean",)) for key in part.children[1:]),
        ]
        groups = (spec.by.condition for spec in specs if spec.by)
        return cls(
            conditions,
            _once(node for node in nodes if isinstance(node, Name) or is_call(node, SHIFTS)),
            tuple(sorted(partial, key=lambda node: not _known(node))),
            _once(s.weight for s in specs if s.weight and _known(s.weight)),
            _once(tuple(e.key for e in s.formula.effects) for s in specs if s.formula.effects),
            index,
            _once(part for part in (*parts, *index) if isinstance(part, Name)),
            next(iter(lags + statistics), None),
            _once(restrictions),
            frozenset(key.name for key in keys if isinstance(key, Name)),
            bool(stated),
            selection_steps=_once(spec.selection_step for spec in specs if spec.selection),
            splits=_once(group for group in groups if group and not _known(group)),
        )

    def counted_by(self, weights: Weights | None) -> "Needs":
        """Return these needs for a model with these sampling or frequency weights, or none."""
        if weights and weights.values and not _known(weights.values):
            raise NbregError(
                f"The weight {weights.values} uses an average, and {weights.kind} weights decide "
                "every average. Give the weight as it is in the data, without rescaling it.",
                weights.values.at,
            )
        return replace(self, counting=weights) if weights else self

    @property
    def frequency(self) -> Expr | None:
        """How many observations each row is, unless each is one."""
        return self.counting.values if self.counting and self.counting.kind == "frequency" else None

    def reading(self, nodes: Sequence[Expr]) -> "Needs":
        """Return needs for the same rows, which also read the columns of these expressions."""
        lags = [part for node in nodes for part in node.walk() if is_call(part, SHIFTS)]
        if lags and not self.index:
            message = f"{lags[0]} needs the order of time. Add a time line or a panel line."
            raise NbregError(message, lags[0].at)
        return replace(self, names=_once([*self.names, *(v for n in nodes for v in n.variables)]))

    def keeps_rows_of(self, other: "Needs", causes: Iterable[Cause]) -> bool:
        """Tell whether these needs are `other`'s, less some values that are not among its `causes`.

        The values that do cost rows must come in the same order, which the notes follow.
        """
        subjects = {cause.subject for cause in causes}
        ours, theirs = (
            [node for node in (*needs.stored, *needs.partial) if node.label in subjects]
            for needs in (self, other)
        )
        columns = ("stored", "partial", "names", "keys", "whole")
        is_alike = replace(self, **{part: getattr(other, part) for part in columns}) == other
        return is_alike and ours == theirs and self.keys <= other.keys and self.within(other)

    def within(self, other: "Needs") -> bool:
        """Tell whether every row of `other`'s sample has what this needs."""
        parts = ("conditions", "stored", "partial", "weights", "names", "restrictions")
        if self.index and self.index != other.index:  # its lags would be another's
            return False
        # Rows without singletons under several effects have none under some of them.
        covered = all(any({*ours} <= {*keys} for keys in other.effects) for ours in self.effects)
        return covered and all(set(getattr(self, p)) <= set(getattr(other, p)) for p in parts)


def columns_to_read(source: Source, names: Sequence[Name], index: Sequence[Expr]) -> list[str]:
    """List the columns of these names, and refuse a name that the source lacks."""
    is_counted = ROWS in index[-1:] and not source.has(ROWS.name)
    columns = [name for name in names if not (is_counted and name == ROWS)]
    check_names(source, columns)
    return list(dict.fromkeys(name.name for name in columns))


def _once(items: Iterable) -> tuple:
    """Return the items in order, without repeats."""
    return tuple(dict.fromkeys(items))


def _known(node: Expr) -> bool:
    """Tell whether the node has a value before the sample is settled."""
    parts = node.walk(SHIFTS)
    return not any(is_call(part, STATISTICS) or isinstance(part, Computed) for part in parts)


def _needed(node: Expr) -> Iterator[Expr]:
    """Yield the node and, parents first, all in it that must have a value for it to have one."""
    yield node
    if not is_call(node, (*SHIFTS, "missing")) and not _may_settle(node):
        for child in node.children:
            yield from _needed(child)


def _may_settle(node: Expr) -> bool:
    """Tell whether one side of the node can give the answer where the other side is missing."""
    if is_call(node, ("if", "fill")):
        return True
    return isinstance(node, Binary) and node.op in ("and", "or") and _known(node)


def _is_partial(node: Expr) -> bool:
    """Tell whether the node may be undefined in a row, as a log or a quotient may."""
    if isinstance(node, Binary) and node.op in ("/", "^"):
        number = number_of(node.right)
        safe = bool(number) if node.op == "/" else number in range(1, 100)
        return not safe and _known(node)
    return _may_settle(node) or (is_call(node, _PARTIAL) and _known(node))


@dataclass(eq=False)
class Selection:
    """A Selection is a chunk with a mask of its rows in the sample. None keeps all of them."""

    scope: Unfiltered
    keep: Array | None = None
    filtered: int = 0
    causes: Counter[Cause] = field(default_factory=Counter)
    keys: dict[Expr, Labels] = field(default_factory=dict)
    """Groupings of the kept rows, as far as they have been asked for."""
    codes: dict[Expr, Array] = field(default_factory=dict)

    @cached_property
    def positions(self) -> Array | None:
        return None if self.keep is None else np.flatnonzero(self.keep)

    @property
    def n(self) -> int:
        return self.scope.n if self.positions is None else len(self.positions)


class Tally(NamedTuple):
    """A Tally counts the rows of some chunks by their fate, and keeps a few as the head."""

    total: int
    n: int
    filtered: int
    causes: Counter[Cause]
    head: dict[Expr, Column]

    @classmethod
    def of(cls, selection: Selection, head_rows: int) -> "Tally":
        """Count a chunk's rows, and keep at most `head_rows` of them at even steps."""
        head = {}
        if selection.n and head_rows:
            rows = np.arange(0, selection.n, 1 + selection.n // head_rows)
            rows = rows if selection.positions is None else selection.positions[rows]
            head = {node: column[rows] for node, column in selection.scope.columns.items()}
        return cls(selection.scope.n, selection.n, selection.filtered, selection.causes, head)

    def merge(self, other: "Tally") -> "Tally":
        counts = self.total + other.total, self.n + other.n, self.filtered + other.filtered
        return Tally(*counts, self.causes + other.causes, self.head or other.head)


Exclusion = tuple[Expr, pd.Index, Cause]
"""The rows that have one of these levels of a grouping are dropped, for a cause."""


def select(
    chunk: Chunk, needs: Needs, exclusions: Sequence[Exclusion] = (), among: Array | None = None
) -> Selection:
    """Apply `where`, then drop the rows that lack something. Each is counted for all it lacks.

    With `among`, only the rows that it marks are looked at.
    """
    scope = Unfiltered(chunk, needs.index, needs.counting)
    causes: Counter[Cause] = Counter()
    truths = {node: scope.truth(node) for node in needs.conditions if node not in needs.splits}
    wanted = reduce(and_, (truth != 0 for truth in truths.values())) if truths else None
    for split in needs.splits:
        subset, truths[split] = Subset(scope, wanted), np.zeros(chunk.n)
        truths[split][subset.rows] = subset.truth(split) if subset.n else 0
        wanted = truths[split] != 0
    filtered = 0 if wanted is None else chunk.n - int(np.count_nonzero(wanted))
    if among is not None:
        wanted = among if wanted is None else wanted & among
    for selector in _once(step.formula.outcome for step in needs.selection_steps):
        subset = Subset(scope, wanted)
        is_zero = subset.numbers(selector) == 0
        wanted = _drop(wanted, subset, is_zero, Cause.unselected(selector), causes)
    lacking = {
        Cause(f"where: {condition.label}", "meets a missing value"): ~np.isfinite(truth)
        for condition, truth in truths.items()
    }
    for node in needs.stored:
        column = scope.stored(node)
        if not ((isinstance(node, Name) and node.name in chunk.complete) or is_complete(column)):
            infinite = not isinstance(column, Labels) and np.isinf(column).any()
            problem = "is missing or infinite" if infinite else "is missing"
            problem = "has no known start" if is_call(node, ("event",)) else problem
            lacking[Cause(node.label, problem)] = absent(column)
    keep = wanted
    for cause, lost in lacking.items():
        causes[cause] = int(np.count_nonzero(lost if wanted is None else lost & wanted))
        keep = ~lost if keep is None else keep & ~lost
    for node in needs.partial:
        subset = Subset(scope, keep)
        lost = absent(subset.column(node))
        problem = "meets a missing value" if _may_settle(node) else "is undefined"
        keep = _drop(keep, subset, lost, Cause(node.label, problem), causes)
    for node in needs.weights:
        subset = Subset(scope, keep)
        weights = subset.numbers(node)
        if (weights < 0).any():
            message = f"The weight {node} is negative in some rows, such as {weights.min():g}."
            raise NbregError(f"{message} Mend them, or add where: {node} > 0.", node.at)
        if node == needs.frequency and (fractions := weights[weights % 1 != 0]).size:
            raise NbregError(
                f"A frequency is a whole number, but {node} has values such as {fractions[0]:.10g}."
                f" For a survey's weights write weights: sampling {node}.",
                node.at,
            )
        keep = _drop(
            keep, subset, weights == 0, Cause(f"the weight {node.label}", "is zero"), causes
        )
    for node in needs.stored:
        if is_call(node, TREATMENTS):
            scope.adoption(node.children[0])[slice(None) if keep is None else keep].check_stays_on()
    for key, levels, cause in exclusions:
        subset = Grouped(scope, keep)
        labels = as_labels(subset.column(key))
        is_excluded = look_up(levels, labels.levels) >= 0
        keep = _drop(keep, subset, is_excluded.take(labels.codes), cause, causes)
    return Selection(scope, None if keep is None or keep.all() else keep, filtered, +causes)


def _drop(
    keep: Array | None, subset: Subset, lost: Array, cause: Cause, causes: Counter[Cause]
) -> Array | None:
    """Return `keep` without the `lost` rows of a subset, and count them under `cause`."""
    if not lost.any():
        return keep
    causes[cause] += int(np.count_nonzero(lost))
    keep = np.ones(subset.scope.n, bool) if keep is None else keep.copy()
    keep[subset.rows] = ~lost
    return keep
