"""The Fitter: sample, design, weights, solution and covariance, each made only once."""

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar
from weakref import WeakSet, WeakValueDictionary

import numpy as np

from nbreg.design.derived_columns import check_stored_exogenous
from nbreg.design.design import Design, learn_design
from nbreg.design.rows import Rows
from nbreg.design.sample import Sample
from nbreg.design.selection import Cause, Needs, columns_to_read
from nbreg.engine.blocked import Array, BlockedMatrix
from nbreg.engine.least_squares import Problem, Reduction
from nbreg.engine.singletons import surviving
from nbreg.errors import NbregError, grouped, listing, suggest
from nbreg.estimators import estimator_of
from nbreg.estimators.base import Task, Weighting
from nbreg.fitting.event_time import check_paths
from nbreg.fitting.fit import Fit
from nbreg.fitting.sharing import Solved, reduced_together, reduced_within, without_outcome
from nbreg.fitting.support import check_model
from nbreg.fitting.weights import weighting_of
from nbreg.language.expressions import Call, Name
from nbreg.language.options import VcovSpec
from nbreg.language.spec import Spec
from nbreg.language.terms import Formula, key_label
from nbreg.registry import Capability
from nbreg.sources.checks import check_levels
from nbreg.sources.columns import Labels
from nbreg.sources.progress import working
from nbreg.sources.source import Source
from nbreg.variance import variance_of
from nbreg.variance.cluster import grouping

T = TypeVar("T")
_SEVERAL = "Absorbing several fixed effects"


class Plan(NamedTuple):
    """A model on its sample, before it is fitted."""

    spec: Spec
    sample: Sample
    companions: tuple[Spec, ...]
    """All the models whose needs decide the sample's rows."""
    design: Design

    @classmethod
    def of(cls, spec: Spec, sample: Sample, companions: tuple[Spec, ...]) -> "Plan":
        """Plan a model with the columns that are learnt from its sample."""
        design = learn_design(spec, sample, estimator_of(spec).takes_categories)
        return cls(spec, sample, companions, design)


class Fitter:
    """Fits models to one source, and reuses whatever an earlier fit that is still alive holds.

    It is the only cache, and it holds nothing alive itself. What can be reused follows from the
    stage that each field of a Spec belongs to.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self._samples = WeakValueDictionary[Needs, Sample]()
        self._solved = WeakSet[Solved]()

    def __reduce__(self) -> tuple[Any, ...]:
        return Fitter, (self.source,)  # A Dask worker gets no cache.

    def fit(self, specs: Sequence[Spec], beside: Sequence[Spec] = ()) -> list[Fit]:
        """Fit each spec. Those with `sample: common` share their rows, also with `beside`."""
        return self.carry_out(self.plans(specs, beside))

    def plans(self, specs: Sequence[Spec], beside: Sequence[Spec] = ()) -> list[Plan]:
        """Draw the sample of each spec, and learn its columns."""
        sharing = tuple(dict.fromkeys([*beside, *(s for s in specs if s.sample == "common")]))
        # While the sample of several outcomes is held, each of them may take its rows from it.
        _held = list(map(self._joint_sample, _groups_sharing_key(specs, without_outcome)))
        plans = []
        for spec in specs:
            in_group = tuple(other for other in sharing if other.by == spec.by)
            companions = in_group if spec.sample == "common" else (spec,)
            plans.append(Plan.of(spec, self.sample(*companions, model=spec), companions))
        return plans

    def _joint_sample(self, specs: Sequence[Spec]) -> Sample | None:
        """Return the rows that serve all the specs, or None if there are none."""
        try:
            return self.sample(*specs)
        except NbregError:  # Any other cause is met again in a model's own sample.
            return None

    def needs(self, *specs: Spec) -> Needs:
        """Return what these specs ask of a row."""
        restrictions = (rule for spec in specs for rule in estimator_of(spec).restrictions())
        return Needs.of(specs, self.source.time_index(), restrictions)

    def sample(self, *specs: Spec, model: Spec | None = None) -> Sample:
        """Return the rows that serve all the specs, less those that their effects fit exactly.

        They count as the weights of `model` say, or else those of the first spec.
        """
        for spec in specs:
            check_model(spec)
            _check_definitions(spec, self.source)
            if spec.by and not spec.by.levels:
                raise NbregError(
                    "by makes several columns, and one model is needed here. Put the line in the "
                    f'cell, or write nbreg.compare(m, by="{spec.by}").'
                )
        needs = self.needs(*specs).counted_by((model or specs[0]).counting_weights)
        if (sample := self._samples.get(needs)) is None:
            narrowed = filter(None, (wider.narrowed(needs) for wider in self._samples.values()))
            sample = next(narrowed, None) or self._drawn(Sample(self.source, needs))
            self._samples[needs] = sample
        groupings = (term for spec in specs for term in spec.groupings)
        check_groups(sample, [factor for term in groupings for factor in term.factors])
        return sample

    def _drawn(self, sample: Sample) -> Sample:
        """Apply the estimators' restrictions and drop singletons, until no more rows go."""
        for other in list(self._samples.values()):
            sample.learn_from(other)
        for restrict in (*sample.needs.restrictions, _without_singletons):
            if (smaller := restrict(sample)) is not sample:
                return self._drawn(smaller)
        return sample

    @working()
    def carry_out(self, plans: Sequence[Plan]) -> list[Fit]:
        """Fit users' models to their samples."""
        fits = {place: fit for place, plan in enumerate(plans) if (fit := self._reused(plan))}
        waiting = {place: plan for place, plan in enumerate(plans) if place not in fits}
        known: dict[int, Reduction] = {}
        for places in _groups_sharing_key(waiting, lambda place: _pass_key(waiting[place])):
            known |= zip(places, self._shared_pass([waiting[p] for p in places]), strict=False)
        # A later model is often an earlier one with more terms, and then spares its pass.
        for place, plan in reversed(waiting.items()):
            fits[place] = self._reused(plan) or self._fresh(plan, known.get(place))
        return [fits[place] for place in range(len(plans))]

    def _shared_pass(self, plans: Sequence[Plan]) -> list[Reduction]:
        """Make one pass for linear models of several outcomes, if their rows are the same."""
        spec, own_sample, _, design = plans[0]
        is_linear = Capability.LINEAR in estimator_of(spec).provides
        if not is_linear or spec.formula.offsets or (spec.weights and not spec.weight):
            return []
        sample = self._joint_sample([spec, *(other for p in plans for other in p.companions)])
        if not sample or sample.n_rows != own_sample.n_rows:  # It lies within each model's.
            return []
        weighting = weighting_of(spec, sample, self._pilot(spec, sample))
        problem = _problem(spec, sample, design, weighting)
        return reduced_together(problem, [plan.design for plan in plans])

    def _pilot(self, spec: Spec, sample: Sample) -> Callable[[Formula, Weighting | None], Fit]:
        """Return what fits the plain regressions from which weights are estimated."""

        def pilot(formula: Formula, weighting: Weighting | None) -> Fit:
            plain = replace(spec, formula=formula, se=VcovSpec(), weights=None).pruned()
            return self.auxiliary(plain, sample, weighting)

        return pilot

    def _fresh(self, plan: Plan, known: Reduction | None) -> Fit:
        spec, sample, _, design = plan
        check_stored_exogenous(spec.formula, sample, design.categories)
        fit = self._solve(plan, weighting_of(spec, sample, self._pilot(spec, sample)), known)
        check_paths(fit)
        self._solved.add(fit.solved)
        return fit

    def auxiliary(self, spec: Spec, sample: Sample, weighting: Weighting | None) -> Fit:
        """Fit a model that a request has built, with weights that are given."""
        check_model(spec)
        return self._solve(Plan.of(spec, sample, (spec,)), weighting)

    def _solve(
        self, plan: Plan, weighting: Weighting | None, known: Reduction | None = None
    ) -> Fit:
        spec, sample, companions, design = plan
        nested = (reduced_within(wider, spec, sample, design, weighting) for wider in self._solved)
        design, known = next(filter(None, nested), (design, known))
        estimator = estimator_of(spec).suited_to(sample)
        task = replace(
            self.task(spec, sample, design, weighting),
            known=known,
            scores_follow=not variance_of(estimator.se, spec).is_classical,
        )
        solution = estimator.solve(task)
        return Fit(
            spec, design, Solved(spec, sample, design, weighting, solution), self, companions
        )

    @staticmethod
    def task(spec: Spec, sample: Sample, design: Design, weighting: Weighting | None) -> Task:
        """Return what an estimator is given to solve."""
        problem = _problem(spec, sample, design, weighting)
        if not design.offset:
            return Task(sample, design, problem, weighting)

        def fill_less_offset(rows: Rows, out: Array) -> Array | None:
            weights = problem.matrix.fill(rows, out)
            out[:, -1] -= design.offsets(rows)
            return weights

        less_offset = replace(problem, matrix=replace(problem.matrix, fill=fill_less_offset))
        return Task(sample, design, less_offset, weighting, with_offset_in_index=problem)

    def _reused(self, plan: Plan) -> Fit | None:
        """Read a solution that is at hand with the plan's centres and errors, if there is one."""
        spec, sample, companions, _ = plan
        for solved in self._solved:
            is_same = solved.sample is sample and solved.spec.key("solve") == spec.key("solve")
            if is_same and (design := solved.design.recentred(spec, sample)):
                return Fit(spec, design, solved, self, companions)
        return None


def _problem(spec: Spec, sample: Sample, design: Design, weighting: Weighting | None) -> Problem:
    """Return the regression among the columns of a design."""

    def fill(rows: Rows, out: Array) -> Array | None:
        design.fill(rows, out)
        return weighting.of(rows) if weighting else None

    effects = [grouping(sample, effect.key) for effect in spec.formula.effects]
    return Problem(
        BlockedMatrix(sample, design.width, fill, design.dummy_run),
        design.shift,
        design.rounding,
        regressors=range(1 - design.intercept, len(design.slopes) + 1),
        effects=effects,
        all_rows=sample.rows(_SEVERAL) if len(effects) > 1 else None,
    )


def _groups_sharing_key(items: Collection[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """Return each group of two items or more that have the same key."""
    by_key = grouped((key(item), item) for item in items) if len(items) > 1 else {}
    return [alike for alike in by_key.values() if alike[1:]]


def _pass_key(plan: Plan) -> Hashable:
    """Return a key that plans share if one pass may serve them, as far as that shows at once."""
    pivots, shift = frozenset(plan.design.pivots.items()), plan.design.shift[:-1].tobytes()
    return without_outcome(plan.spec), plan.sample.n_rows, pivots, shift


def _check_definitions(spec: Spec, source: Source) -> None:
    """Refuse a named variable that would hide a column, or that needs one which is not there."""
    for name, node in spec.definitions:
        if source.has(name):
            message = f"{name} is a column of {source.title} already. Choose another name."
            raise NbregError(message, node.at)
        columns_to_read(source, node.variables, spec.time_index)
    for column in spec.variables if spec.definitions else ():
        if not source.has(column.name):
            near = suggest(column.name, [*dict(spec.definitions), *source.names])
            message = f"{column} is neither a column of {source.title} nor a named variable{near}"
            raise NbregError(message, column.at)


def check_groups(sample: Sample, factors: list[Any]) -> None:
    """Refuse effects, clusters and units whose labels have two readings."""
    units = [unit for unit in sample.needs.index[:-1] if Call("C", (unit,)) not in factors]
    for name in dict.fromkeys([*units, *factors]):
        if isinstance(name, Name) and isinstance(column := sample.head.column(name), Labels):
            groups = sample.groups(name)
            check = partial(check_levels, sample.source, column, groups, name, name in units)
            sample.once(("checked", name), check)


def _without_singletons(sample: Sample) -> Sample:
    for keys in sample.needs.effects:
        if not any((sample.groups(key).counts == 1).any() for key in keys):
            continue
        stay: Any = [sample.groups(keys[0]).counts > 1]
        if len(keys) > 1:
            rows = sample.rows(_SEVERAL)
            codes = [rows.codes(key) for key in keys]
            if (frequencies := rows.frequencies) is not None:  # Two copies are as safe as more.
                codes = [np.append(code, code[frequencies > 1]) for code in codes]
            stay = surviving(codes, [len(sample.groups(key)) for key in keys])
        cause = Cause(listing(map(key_label, keys), "or"), "is a singleton", "singletons")
        return sample.without([(key, ~kept) for key, kept in zip(keys, stay, strict=True)], cause)
    return sample
