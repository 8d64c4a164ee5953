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
from nbreg.engine.qr import upper
from nbreg.engine.singletons import surviving
from nbreg.errors import NbregError, listing, suggest
from nbreg.estimators import estimator_of
from nbreg.estimators.base import Task, Weighting
from nbreg.fitting.event_time import check_paths
from nbreg.fitting.fit import Fit, Solved
from nbreg.fitting.outcomes import reduced_together, without_outcome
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
    design: Design | None = None

    def designed(self) -> "Plan":
        """Return the plan with its columns, which are learnt from the sample."""
        if self.design:
            return self
        ranks_outcome = estimator_of(self.spec).takes_categories
        return self._replace(design=learn_design(self.spec, self.sample, ranks_outcome))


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
        """Draw the sample of each spec."""
        sharing = tuple(dict.fromkeys([*beside, *(s for s in specs if s.sample == "common")]))
        samples: dict[Spec, Sample] = {}
        for siblings in _groups_sharing_key(
            [s for s in specs if s.sample == "own"], without_outcome
        ):
            if sample := self._sample_for_all(siblings):
                samples |= dict.fromkeys(siblings, sample)
        plans = []
        for spec in specs:
            in_group = tuple(other for other in sharing if other.by == spec.by)
            companions = in_group if spec.sample == "common" else (spec,)
            sample = samples.get(spec) or self.sample(*companions, model=spec)
            plans.append(Plan(spec, sample, companions))
        return plans

    def _sample_for_all(self, siblings: Sequence[Spec]) -> Sample | None:
        """Return one sample for models of several outcomes, if no outcome costs it a row."""
        needs = list(map(self.needs, siblings))
        if len({part.restrictions for part in needs}) > 1:
            return None
        asked = [{*part.stored, *part.partial} for part in needs]
        particular = {node.label for node in set.union(*asked) - set.intersection(*asked)}
        try:
            sample = self.sample(*siblings)
        except NbregError:  # Perhaps no row has them all. Any other cause is met again.
            return None
        return None if any(cause.subject in particular for cause in sample.causes) else sample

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
            sample = self._samples[needs] = self._drawn(Sample(self.source, needs))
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
        waiting = {place: p.designed() for place, p in enumerate(plans) if place not in fits}
        known: dict[int, Reduction] = {}
        for places in _groups_sharing_key(waiting, lambda place: _pass_key(waiting[place])):
            known |= zip(places, self._shared_pass([waiting[p] for p in places]), strict=False)
        # A later model is often an earlier one with more terms, and then spares its pass.
        for place, plan in reversed(waiting.items()):
            fits[place] = self._reused(plan) or self._fresh(plan, known.get(place))
        return [fits[place] for place in range(len(plans))]

    def _shared_pass(self, plans: Sequence[Plan]) -> list[Reduction]:
        """Make one pass for linear models of several outcomes, if their rows are the same."""
        spec, sample = plans[0].spec, plans[0].sample
        is_linear = Capability.LINEAR in estimator_of(spec).provides
        if not is_linear or spec.formula.offsets or (spec.weights and not spec.weight):
            return []
        if any(plan.sample is not sample for plan in plans):
            try:
                sample = self.sample(
                    *(other for plan in plans for other in plan.companions), model=spec
                )
            except NbregError:  # No row has all the outcomes.
                return []
        if sample.n_rows != plans[0].sample.n_rows:  # It lies within each, so its size tells.
            return []
        designs = [plan.design for plan in plans if plan.design]
        weighting = weighting_of(spec, sample, self._pilot(spec, sample))
        return reduced_together(_problem(spec, sample, designs[0], weighting), designs)

    def _pilot(self, spec: Spec, sample: Sample) -> Callable[[Formula, Weighting | None], Fit]:
        """Return what fits the plain regressions from which weights are estimated."""

        def pilot(formula: Formula, weighting: Weighting | None) -> Fit:
            plain = replace(spec, formula=formula, se=VcovSpec(), weights=None).pruned()
            return self.auxiliary(plain, sample, weighting)

        return pilot

    def _fresh(self, plan: Plan, known: Reduction | None) -> Fit:
        spec, sample, _, design = plan
        assert design is not None
        check_stored_exogenous(spec.formula, sample, design.categories)
        fit = self._solve(plan, weighting_of(spec, sample, self._pilot(spec, sample)), known)
        check_paths(fit)
        self._solved.add(fit.solved)
        return fit

    def auxiliary(self, spec: Spec, sample: Sample, weighting: Weighting | None) -> Fit:
        """Fit a model that a request has built, with weights that are given."""
        check_model(spec)
        return self._solve(Plan(spec, sample, (spec,)).designed(), weighting)

    def _solve(
        self, plan: Plan, weighting: Weighting | None, known: Reduction | None = None
    ) -> Fit:
        spec, sample, companions, design = plan
        assert design is not None
        estimator = estimator_of(spec).suited_to(sample)
        task = replace(
            self.task(spec, sample, design, weighting),
            known=known or self._reduction_within(spec, sample, design),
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
        spec, sample, key = plan.spec, plan.sample, plan.spec.key("solve")
        for solved in sorted(self._solved, key=lambda other: other.sample is not sample):
            if solved.spec.key("solve") != key:
                continue
            if solved.sample is not sample:
                # Only a column to cluster by is new. Other estimators keep more of their sample.
                is_movable = _is_unweighted_ols(spec) and len(spec.formula.effects) < 2
                if not (is_movable and self.source.in_memory and sample.has_rows_of(solved.sample)):
                    continue
                solved = replace(
                    solved, sample=sample, solution=solved.solution.on(sample), memo={}
                )
                self._solved.add(solved)
            if design := solved.design.recentred(spec, sample):
                return Fit(spec, design, solved, self, plan.companions)
        return None

    def _reduction_within(self, spec: Spec, sample: Sample, design: Design) -> Reduction | None:
        """Take the R factor from that of a wider model on the same rows, which spares the pass."""
        for wider in self._solved if _is_unweighted_ols(spec) and not spec.formula.effects else ():
            if (
                wider.sample is not sample
                or not _is_unweighted_ols(wider.spec)
                or wider.solution.absorbed
            ):
                continue
            other = wider.design
            places = {column.shape: place for place, column in enumerate(other.slopes, 1)}
            is_same_outcome = (design.outcome, design.offset) == (other.outcome, other.offset)
            if is_same_outcome and all(c.shape in places for c in design.slopes):
                chosen = [0, *(places[column.shape] for column in design.slopes), -1]
                alike = all(design.pivots.get(b) == other.pivots.get(b) for b in spec.formula.bases)
                if alike and np.array_equal(design.shift, other.shift[chosen]):
                    return Reduction(upper(wider.solution.r_factor[:, chosen]))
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
    by_key: dict[Hashable, list[T]] = {}
    for item in items if len(items) > 1 else ():
        by_key.setdefault(key(item), []).append(item)
    return [alike for alike in by_key.values() if alike[1:]]


def _pass_key(plan: Plan) -> Hashable:
    """Return a key that plans share if one pass may serve them, as far as that shows at once."""
    assert plan.design
    pivots, shift = frozenset(plan.design.pivots.items()), plan.design.shift[:-1].tobytes()
    return without_outcome(plan.spec), plan.sample.n_rows, pivots, shift


def _is_unweighted_ols(spec: Spec) -> bool:
    return Capability.LEAST_SQUARES in estimator_of(spec).provides and not spec.weights


def _check_definitions(spec: Spec, source: Source) -> None:
    """Refuse a named variable that would hide a column, or that needs one which is not there."""
    for name, node in spec.definitions:
        if source.has(name):
            message = f"{source.title} has a column {name} already. Give the variable another name."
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
