"""Permutation tests of a sharp null, by the t or F of the model's own errors (Young, 2019).

Under the null every row's outcome is known for any treatment. So the treatment is dealt out again
as the experiment could have dealt it, and the model is fitted to each such assignment.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import gammaln

from nbreg.design.rows import Rows
from nbreg.design.sample import Sample
from nbreg.engine.blocked import Array
from nbreg.errors import NbregError, count
from nbreg.estimators.base import Fill, Task
from nbreg.language.expressions import Expr
from nbreg.language.spec import Spec
from nbreg.language.terms import Term
from nbreg.sources.columns import as_labels
from nbreg.sources.progress import counted

_PURPOSE = "A permutation test"
_TIE = 1e-9


class Treatment(NamedTuple):
    """The expressions that move together, and what messages call them."""

    name: str
    nodes: Sequence[Expr]


@dataclass(frozen=True, eq=False)
class Assignments:
    """The ways in which units can swap treatments. An assignment names each unit's donor.

    A unit's treatment is one value, or else a path with a value for each of its periods.
    """

    treatment: Treatment
    between: str
    """The units in words, as in "between the clusters of village"."""
    units: Array
    offsets: Array
    """Each row's place in its unit's path."""
    starts: Array
    examples: Array
    """A row for each step of each unit's path, which begins at that unit's place in `starts`."""
    kinds: Array
    """Units of one kind have the same treatment."""
    pools: Array
    """Units swap within their pool."""

    @classmethod
    def of(
        cls, sample: Sample, spec: Spec, treatment: Treatment, block: Expr | None
    ) -> "Assignments":
        """Find the units between which the treatment moves, within each level of `block`."""
        rows = sample.rows(_PURPOSE)
        values = _codes(*(as_labels(rows.column(node)).codes for node in treatment.nodes))
        between, units, periods = _units(sample, spec, treatment, values)
        _, examples, steps = np.unique(
            _codes(units, periods), return_index=True, return_inverse=True
        )
        starts = np.searchsorted(units[examples], np.arange(units.max() + 1))
        kinds, pools = (_paths(part[examples], starts) for part in (values, periods))
        if pools.any():
            between += " that have the same periods"
        if block:
            blocks = as_labels(sample.reading([block]).rows(_PURPOSE).column(block)).codes
            if blocks.min() < 0 or not _is_constant(blocks, units):
                raise NbregError(
                    f"{treatment.name} moves {between}, so each of those needs one value of "
                    f"{block}, and some have {'none' if blocks.min() < 0 else 'several'}.",
                    block.at,
                )
            pools = _codes(pools, blocks[examples[starts]])
            between += f", within each {block}"
        if _is_constant(kinds, pools):
            raise NbregError(
                f"There is nothing to permute: {treatment.name} does not differ {between}."
            )
        return cls(treatment, between, units, steps - starts[units], starts, examples, kinds, pools)

    @property
    def size(self) -> float:
        """The number of distinct assignments, which is exact as far as they can be listed."""
        orders, repeats = (
            gammaln(np.bincount(codes) + 1).sum()
            for codes in (self.pools, _codes(self.pools, self.kinds))
        )
        return float(np.rint(np.exp(min(orders - repeats, 100))))

    def listed(self) -> Iterator[Array]:
        """Yield every distinct assignment."""
        frame = pd.DataFrame({"pool": self.pools, "kind": self.kinds})
        frame = frame[frame.groupby("pool").kind.transform("nunique") > 1]
        alike = [group.index.to_numpy() for _, group in frame.groupby(["pool", "kind"])]

        def completed(donors: Array, waiting: list[Array]) -> Iterator[Array]:
            if not waiting:
                yield donors
                return
            givers = waiting[0]
            free = np.flatnonzero((donors < 0) & (self.pools == self.pools[givers[0]]))
            for takers in combinations(free, len(givers)):
                extended = donors.copy()
                extended[list(takers)] = givers
                yield from completed(extended, waiting[1:])

        donors = np.arange(len(self.pools))
        donors[frame.index] = -1
        return completed(donors, alike)

    def drawn(self, draws: int, seed: int) -> Iterator[Array]:
        """Yield random assignments."""
        rng, places = np.random.default_rng(seed), np.argsort(np.argsort(self.pools, kind="stable"))
        for _ in range(draws):
            yield np.lexsort((rng.random(len(places)), self.pools))[places]

    def task(self, task: Task, outcome: Array | None, donors: Array) -> Task:
        """Return the task under an assignment, with another `outcome` if that is given."""
        rows = task.sample.rows(_PURPOSE)
        sources = self.examples[self.starts[donors[self.units]] + self.offsets]
        columns = {node: rows.column(node)[sources] for node in self.treatment.nodes}
        if outcome is not None:
            columns[task.design.outcome] = outcome

        def reassigned(fill: Fill, rows: Rows, out: Array) -> Array | None:
            span = slice(None) if rows.at is None else rows.at
            fill(rows.changed({node: column[span] for node, column in columns.items()}), out)
            return task.weighting.of(rows) if task.weighting else None

        refilled = task.refilled(lambda fill: partial(reassigned, fill))
        return replace(refilled, reassigned=(rows.changed(columns), sources))

    def p_value(self, statistic: Callable[[Array], float], spec: Spec) -> tuple[float, str]:
        """Return the share of assignments whose statistic is as large as the data's, and a note.

        One that has no statistic counts as that large, which can only raise the p-value.
        """
        observed, is_complete = statistic(np.arange(len(self.pools))), self.size <= spec.draws
        if np.isnan(observed):
            raise NbregError("What is tested has no variance with these errors. Change se.")
        size = int(min(self.size, spec.draws))
        assignments = self.listed() if is_complete else self.drawn(size, spec.seed)
        with counted(assignments, "the permutations", size) as steps:
            statistics = np.array(list(map(statistic, steps)))
        smaller = np.count_nonzero(statistics < observed - _TIE * abs(observed))
        tried = f"all {size:,} assignments" if is_complete else count(size, "random assignment")
        note = f"The p-value is from {tried} of {self.treatment.name} {self.between}."
        if failures := int(np.isnan(statistics).sum()):
            note += f" In {failures:,} the model has no statistic, and they count as extreme."
        total = size + (not is_complete)  # Random draws count the data as one more.
        return (total - smaller) / total, note


def _units(
    sample: Sample, spec: Spec, treatment: Treatment, values: Array
) -> tuple[str, Array, Array]:
    """Return the units in words, each row's unit, and its period if the treatment is a path."""
    rows, clusters, no_periods = sample.rows(_PURPOSE), spec.se.clusters, 0 * values
    if spec.did:  # A cohort is made of whole units, whatever the errors.
        clusters = clusters or (Term(spec.panel[:1]),)
    if not clusters:
        return "between rows", np.arange(rows.n), no_periods
    if clusters[1:]:
        raise NbregError("A permutation moves a treatment between clusters of one way. Name one.")

    def ranks(key: Expr) -> Array:
        return sample.ranks(key)[rows.codes(key)]

    name, units = clusters[0].label, ranks(clusters[0].key)
    if _is_constant(values, units):
        return f"between the clusters of {name}", units, no_periods
    if sample.timeline and spec.panel:
        periods = sample.timeline.ticks
        for label, owners in (name, units), (spec.panel[0].label, ranks(spec.panel[0])):
            if _is_constant(values, _codes(owners, periods)) and not _is_constant(periods, owners):
                return f"as whole paths between the units of {label}", owners, periods
    raise NbregError(
        f"{treatment.name} varies within the clusters of {name}, so it cannot move between them. "
        "If it changes over time, add a line like panel: state, year, and whole paths move. If it "
        f"was assigned to rows, use se: robust and using permutation within {name}."
    )


def _codes(first: Array, *others: Array) -> Array:
    """Number the combinations of some codes from zero, in sorted order."""
    codes = np.unique(first, return_inverse=True)[1]
    for other in map(_codes, others):
        codes = _codes(codes * (other.max() + 1) + other)
    return codes


def _paths(steps: Array, starts: Array) -> Array:
    """Number the distinct runs of `steps` that begin at `starts`."""
    if len(steps) == len(starts):
        return _codes(steps)
    return pd.factorize(pd.Series([run.tobytes() for run in np.split(steps, starts[1:])]))[0]


def _is_constant(values: Array, groups: Array) -> bool:
    return bool(_codes(groups, values).max() == _codes(groups).max())
