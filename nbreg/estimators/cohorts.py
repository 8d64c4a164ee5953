"""The rows of a staggered design: which of them stay, and their cohorts and periods."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nbreg.design.adoption import Adoption
from nbreg.design.sample import Sample
from nbreg.design.selection import Cause
from nbreg.engine.blocked import Array
from nbreg.engine.contrasts import EffectsRegression
from nbreg.engine.least_squares import check_range
from nbreg.errors import NbregError, count, listing
from nbreg.estimators.base import Task
from nbreg.language.expressions import Expr, is_call
from nbreg.language.functions import BASE_PERIOD, TREATMENTS
from nbreg.language.terms import Term

_PURPOSE = "did"


def treatment_of(factor: Expr) -> Expr:
    """Return the d of `treated(d)` or `event(d)`, or else the factor itself."""
    return factor.children[0] if is_call(factor, TREATMENTS) else factor


def never_treated(adoption: Adoption) -> Array:
    """Mark the rows of the units that are not treated by the sample's last period."""
    return adoption.starts > adoption.line.ticks.max()


def without_unmarked(sample: Sample, key: Expr, marked: Array, problem: str) -> Sample:
    """Return the sample less the units or periods of `key` that have no `marked` row."""
    codes, size = sample.rows(_PURPOSE).codes(key), len(sample.groups(key))
    lacks = np.bincount(codes[marked], minlength=size) == 0
    if not lacks.any():
        return sample
    return sample.without([(key, lacks)], Cause(key.label, problem))


@dataclass(frozen=True)
class WithControls:
    """This rule leaves out the units and the periods that have no untreated row."""

    factor: Expr
    needs_never_treated: bool = False

    def __call__(self, sample: Sample) -> Sample:
        (unit, time), treatment = sample.needs.index, treatment_of(self.factor)
        adoption = sample.adoption(treatment)
        adoption.check_stays_on()
        is_on = adoption.is_on
        if treatment == self.factor and (sample.rows(_PURPOSE).numbers(treatment) != is_on).any():
            raise NbregError(
                f"did estimates the first term, and {treatment} is not a 0/1 treatment. If it is "
                f"the first treated period, write treated({treatment}).",
                treatment.at,
            )
        if not is_on.any():
            raise NbregError(
                f"No row treated by {treatment} is left to compare with untreated rows of its own "
                f"{unit} and of its own {time}. {' '.join(sample.losses)}".strip(),
                treatment.at,
            )
        if self.needs_never_treated and not never_treated(adoption).any():
            raise NbregError(
                f"Every {unit} of the sample is treated in the end, so none is a control that is "
                "never treated. Take out never, to compare with those that are not yet treated."
            )
        smaller = without_unmarked(sample, unit, ~is_on, "is always treated")
        if smaller is not sample:
            return smaller
        return without_unmarked(sample, time, ~is_on, "has no untreated row")


class Panel:
    """A Panel has the sample's rows as arrays, and knows which effect each row belongs to."""

    def __init__(self, task: Task, factor: Expr) -> None:
        self.sample, self.design, self.factor = task.sample, task.design, factor
        self.rows = rows = task.sample.rows(_PURPOSE)
        self.unit, self.time = task.sample.needs.index
        adoption = task.sample.adoption(treatment_of(factor))
        self.assigned, sources = task.reassigned or (rows, slice(None))
        """The rows with the treatment that a permutation test gives them, or else their own."""
        self.adoption = replace(adoption, starts=adoption.starts[sources])
        self.is_on, self.is_never = self.adoption.is_on, never_treated(self.adoption)
        self.units = rows.codes(self.unit).astype(np.intp)
        self.outcome = rows.numbers(self.design.outcome) - self.design.offsets(rows)
        self.weights = task.weighting.of(rows) if task.weighting else np.ones(rows.n)
        self.effects = {effect.key: rows.codes(effect.key) for effect in task.problem.effects}
        self.covariates = [c for c in self.design.columns if c.term != Term((factor,))]
        self._check()

    def _check(self) -> None:
        """Refuse a treatment that has another base, and an outcome that cannot be compared."""
        category = self.design.categories.get(self.factor)
        base = BASE_PERIOD if is_call(self.factor, ("event",)) else 0
        if category and self.sample.groups(self.factor).numbers[category.base] != base:
            raise NbregError(
                f"With did, the base of {self.factor} is {base}. Take it out of the line base.",
                self.factor.at,
            )
        check_range(np.append(self.outcome, self.covariate_values))
        some_outcome = np.zeros(self.units.max() + 1)
        some_outcome[self.units] = self.outcome
        if (self.outcome == some_outcome[self.units]).all():
            raise NbregError(
                f"The outcome {self.design.outcome} never changes within a {self.unit}, so there "
                "are no changes to compare.",
                self.design.outcome.at,
            )

    @cached_property
    def covariate_values(self) -> Array:
        return self.design.matrix(self.assigned, self.covariates)

    @cached_property
    def targets(self) -> Array:
        """Each row's place in the design's columns, if the treatment has a 1 there, or else −1."""
        if not (category := self.design.categories.get(self.factor)):
            return np.where(self.is_on, 0, -1)
        places = np.full(len(category.texts), -1)
        places[category.places(full=False)] = np.arange(len(category.texts) - 1)
        return np.where(self.is_never, -1, places[self.assigned.codes(self.factor)])

    @cached_property
    def periods(self) -> tuple[Array, Array]:
        """The timeline's periods that the sample has, and each row's place among them."""
        codes = self.rows.codes(self.time)
        ticks = np.zeros(len(self.sample.groups(self.time)), int)
        ticks[codes] = self.adoption.line.ticks
        distinct, places = np.unique(ticks, return_inverse=True)
        return distinct, places[codes]

    @cached_property
    def cohorts(self) -> tuple[Array, Array]:
        """The starts in rising order, with ∞ for the never treated, and each unit's place there."""
        starts = np.zeros(self.units.max() + 1)
        starts[self.units] = np.where(self.is_never, np.inf, self.adoption.starts)
        return np.unique(starts, return_inverse=True)

    @cached_property
    def cells(self) -> Array:
        """Each row's place in a table of cohorts by periods, counted along its rows."""
        return self.cohorts[1][self.units] * len(self.periods[0]) + self.periods[1]

    def by_cell(self, values: Array, empty: float) -> Array:
        """Return the table of cohorts by periods, for values that are constant within its cells."""
        table = np.full((len(self.cohorts[0]), len(self.periods[0])), empty)
        table.flat[self.cells] = values
        return table

    @cached_property
    def base_periods(self) -> Array:
        """The place of each cohort's last period before its start, among those that it has."""
        is_before = self.by_cell(~self.is_on, False)
        return is_before.shape[1] - 1 - is_before[:, ::-1].argmax(axis=1)

    @cached_property
    def cell_targets(self) -> Array:
        """The table of each cell's target. A cohort's base period is zero, and so has none."""
        table = self.by_cell(self.targets, -1)
        table[np.arange(len(table)), self.base_periods] = -1
        return table

    def rest_on_one_cluster(self, clusters: Array, is_control: Array) -> Array:
        """Mark the targets whose rows lie in one cluster, or whose controls do.

        A row's controls are the rows of `is_control` in its period that belong to later cohorts.
        """
        shape, size = (len(self.cohorts[0]), len(self.periods[0])), self.targets.max() + 1
        cell_targets, ends = self.by_cell(self.targets, -1), []
        for codes in clusters.astype(float), -clusters.astype(float):
            treated, controls = np.full((2, *shape), -np.inf)
            np.maximum.at(treated.reshape(-1), self.cells, codes)
            np.maximum.at(controls.reshape(-1), self.cells[is_control], codes[is_control])
            later = np.maximum.accumulate(controls[:0:-1])[::-1]
            largest = np.full((size + 1, 2), -np.inf)
            np.maximum.at(largest, cell_targets[:-1], np.dstack([treated[:-1], later]))
            ends.append(largest[:size])
        return (ends[0] == -ends[1]).any(axis=1)

    def cohort_notes(self) -> Iterator[str]:
        """Say what limits the estimators that compare each cohort with its own base period."""
        starts, cohorts = self.cohorts
        is_treated = np.isfinite(starts)
        if lone := int(np.count_nonzero((np.bincount(cohorts) == 1) & is_treated)):
            yield (
                f"The sample has {count(lone, 'cohort')} of a single {self.unit.label}. Residuals "
                "cannot show the noise of such a unit, so the standard errors may be too small."
            )
        if (self.periods[0][self.base_periods] != starts + BASE_PERIOD)[is_treated].any():
            yield "A cohort that lacks period −1 is measured against its last period before that."

    def absorbed_note(self, regression: EffectsRegression) -> Iterator[str]:
        """Name the covariates that a regression leaves out."""
        places = set(range(len(self.covariates))) - set(regression.kept)
        if names := [self.covariates[place].name for place in sorted(places)]:
            yield f"Omitted as collinear with the rest of the model: {listing(names)}."


def shares_of(targets: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Return the targets that occur, each item's place among them or −1, and its share there."""
    totals = np.bincount(targets + 1, weights)[1:]
    places = np.flatnonzero(totals)
    ranks = np.append(np.cumsum(totals > 0) - 1, -1)[targets]
    return places, ranks, weights / np.append(totals[places], np.inf)[ranks]
