"""Sample, design, weights, solution, covariance: the steps from a Spec to a Fit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nbreg.data.design import Design, learn_design
from nbreg.data.progress import working
from nbreg.data.rows import Rows
from nbreg.data.sample import Sample
from nbreg.data.source import Source
from nbreg.data.survey import Cause, Needs
from nbreg.engine.least_squares import Problem, Solution, least_squares
from nbreg.engine.qr import upper
from nbreg.engine.singletons import surviving
from nbreg.engine.tall import Array, Tall
from nbreg.errors import NbregError, count, listing
from nbreg.fitting.covariances import covariance, grouping
from nbreg.fitting.families import constant_outcome, glm_of, maximum, without_zero_groups
from nbreg.fitting.fit import Fit, Weighting
from nbreg.fitting.reliability import corrected
from nbreg.fitting.support import check_model
from nbreg.fitting.weights import weighting_of
from nbreg.language.expressions import Expr
from nbreg.language.options import Errors
from nbreg.language.spec import Spec
from nbreg.language.terms import Formula, key_label

_SEVERAL = "Absorbing several fixed effects"


@working()
def fit(spec: Spec, source: Source, previous: Fit | None = None) -> Fit:
    """Fit a spec. What it has in common with a `previous` fit to that source is not redone."""
    if previous is None or previous.sample.needs != Needs.of([spec], source.time_index()):
        return fit_on(spec, draw_sample([spec], source))
    return fit_again(spec, previous)


def updated(spec: Spec, previous: Fit) -> Fit:
    """Fit a change of `previous`. Under `sample: common` it keeps to the rows that were shared.

    A new filter or time index takes the old one's place in all the models that shared it.
    """
    old, sample = previous.spec, previous.sample
    if not spec.sample == old.sample == "common":
        return fit(spec, sample.source, previous)
    others = []
    for other in sample.specs:
        if other.where == old.where:
            other = replace(other, where=spec.where)
        if spec.time_index and other.time_index == old.time_index != spec.time_index:
            other = replace(other, panel=spec.panel, time=spec.time)
        others.append(other)
    if (*others,) == sample.specs and sample.serves(spec):
        return fit_again(spec, previous)
    return fit_on(spec, draw_sample([*others, spec], sample.source))


def fit_again(spec: Spec, previous: Fit) -> Fit:
    """Fit a spec to the sample of a `previous` fit. A new centre makes no pass over the rows."""
    check_model(spec)
    same = _solved_for(spec) == _solved_for(previous.spec)
    design = previous.design.recentred(spec, previous.sample) if same else None
    if design is None:
        return fit_on(spec, previous.sample)
    errors = previous.covariance
    if spec.se != previous.spec.se:
        errors = covariance(spec, previous.sample, previous.solution)
    return replace(previous, spec=spec, design=design, covariance=errors)


def fit_beside(spec: Spec, sample: Sample, others: Sequence[Fit]) -> Fit:
    """Fit a spec to a sample, without solving again what one of `others` solved on the same rows.

    That is so when a column to cluster by is all that is new, or another has all its regressors.
    """
    # Other estimators keep more of their sample than the two matrices that are moved here.
    movable = _is_plain(spec) and len(spec.formula.effects) < 2 and sample.source.in_memory
    for other in others if movable else ():
        if _solved_for(spec) == _solved_for(other.spec) and sample.has_rows_of(other.sample):
            old = other.solution
            problem = replace(old.problem, tall=replace(old.problem.tall, sample=sample))
            solution = replace(old, problem=problem, tall=replace(old.tall, sample=sample))
            return fit_again(spec, replace(other, sample=sample, solution=solution))
    design = learn_design(spec, sample)
    for other in others if movable else ():
        if other.sample is sample and (places := _places_in(other, spec, design)):
            triangle = upper(other.solution.triangle[:, places])
            solution = least_squares(_problem(spec, sample, design, None), triangle)
            _check(spec, sample, design, solution)
            return Fit(spec, sample, design, None, solution, covariance(spec, sample, solution))
    return fit_on(spec, sample, design)


def _is_plain(spec: Spec) -> bool:
    return spec.family == "linear" and not (spec.weights or spec.reliability)


def _places_in(other: Fit, spec: Spec, design: Design) -> list[int]:
    """Where the working block of `other` holds each column of this one's, if it holds them all."""
    wider, formulas = other.design, (spec.formula, other.spec.formula)
    if not _is_plain(other.spec) or any(f.effects or f.endogenous for f in formulas):
        return []
    at = {column.shape: j for j, column in enumerate(wider.slopes, 1)}
    if design.outcome != wider.outcome or not all(own.shape in at for own in design.slopes):
        return []
    places = [0, *(at[own.shape] for own in design.slopes), wider.width - 1]
    alike = all(design.pivots.get(b) == wider.pivots.get(b) for b in spec.formula.bases)
    return places if alike and np.array_equal(design.shift, wider.shift[places]) else []


def _solved_for(spec: Spec) -> tuple[object, ...]:
    return str(spec.formula), spec.weights, spec.base, spec.family, spec.reliability


def draw_sample(specs: Sequence[Spec], source: Source) -> Sample:
    """The rows that serve all the specs, less those that their fixed effects fit exactly."""
    for spec in specs:
        check_model(spec)
    sample = Sample(source, specs)
    while (smaller := _without_singletons(without_zero_groups(sample))) is not sample:
        sample = smaller
    return sample


def _without_singletons(sample: Sample) -> Sample:
    for keys in sample.needs.effects:
        if not any((sample.groups(key).counts == 1).any() for key in keys):
            continue
        stay: Any = [sample.groups(keys[0]).counts > 1]
        if len(keys) > 1:
            codes = [sample.rows(_SEVERAL).codes(key) for key in keys]
            stay = surviving(codes, [len(sample.groups(key)) for key in keys])
        cause = Cause(listing(map(key_label, keys), "or"), "is a singleton")
        return sample.without([(k, ~own) for k, own in zip(keys, stay, strict=True)], cause)
    return sample


def fit_on(spec: Spec, sample: Sample, design: Design | None = None) -> Fit:
    """Fit a spec to a sample that serves it."""

    def pilot(formula: Formula, weighting: Weighting | None) -> Fit:
        plain = replace(spec, formula=formula, se=Errors(), weights=None).pruned()
        return _estimate(plain, sample, learn_design(plain, sample), weighting)

    design = design or learn_design(spec, sample)
    return _estimate(spec, sample, design, weighting_of(spec, sample, pilot))


def refit(original: Fit, formula: Formula, **options: Any) -> Fit:
    """Another formula on the same rows, with the same weights and, unless changed, options.

    The formula may hold `Computed` columns. One that needs more of a row than the sample
    ensures takes a `widened` fit. `weights=None` drops the weights.
    """
    spec = replace(original.spec, formula=formula, requests=(), **options).pruned()
    check_model(spec)
    assert original.sample.serves(spec)
    weighting = original.weighting if spec.weights else None
    return _estimate(spec, original.sample, learn_design(spec, original.sample), weighting)


def widened(original: Fit, formula: Formula) -> Fit:
    """The same model on those of its rows that also have all that `formula` needs."""
    sample, other = original.sample, replace(original.spec, formula=formula).pruned()
    if sample.serves(other):
        return original
    return fit_on(original.spec, draw_sample([*sample.specs, other], sample.source))


def _estimate(spec: Spec, sample: Sample, design: Design, weighting: Weighting | None) -> Fit:
    """Every estimator starts from one regression, which shows whether there is anything to fit."""
    problem = _problem(spec, sample, design, weighting)
    glm = None if spec.family == "linear" else glm_of(spec, sample, problem, weighting)
    again = sample.source.in_memory and spec.se.kind not in ("classical", "hac")
    solution = glm.start() if glm else least_squares(problem, again=sample.n * again)
    _check(spec, sample, design, solution)
    if glm:
        solution = maximum(spec, sample, design, glm, solution)
    elif spec.reliability:
        solution = corrected(spec, design, solution)
    return Fit(spec, sample, design, weighting, solution, covariance(spec, sample, solution))


def _problem(spec: Spec, sample: Sample, design: Design, weighting: Weighting | None) -> Problem:
    def fill(rows: Rows, out: Array) -> Array | None:
        design.fill(rows, out)
        return weighting.of(rows) if weighting else None

    keys: list[Expr] = [effect.key for effect in spec.formula.effects]
    all_rows = sample.rows(_SEVERAL) if len(keys) > 1 else None
    k = len(design.slopes) + 1
    regressors, instruments = range(1 - design.intercept, k), None
    if design.endogenous:
        if len(design.instruments) < design.endogenous:
            raise _too_few_instruments(len(design.instruments), design.endogenous)
        instruments = [*regressors[: -design.endogenous], *range(k, design.width - 1)]
    tall, effects = Tall(sample, design.width, fill), [grouping(sample, key) for key in keys]
    return Problem(tall, design.shift, design.rounding, regressors, instruments, effects, all_rows)


def _check(spec: Spec, sample: Sample, design: Design, solution: Solution) -> None:
    outcome = spec.formula.outcome
    if sample.n <= solution.rank:
        k = len(design.columns) + solution.rank - len(solution.kept)
        raise NbregError(
            f"The sample has {count(sample.n, 'row')}, too few for {count(k, 'coefficient')}. "
            + (sample.losses or "Take out some terms.")
        )
    between = solution.absorbed.between[-1] if solution.absorbed else 0
    if np.sqrt(np.square(solution.triangle[1:, -1]).sum() + between) <= solution.noise[-1]:
        raise constant_outcome(outcome, sample.n)
    if design.endogenous:
        _check_identified(design, solution, sample.n)
    if not solution.kept:
        effects = listing(spec.formula.effects)
        why = f"the {effects} fixed effects absorb them" if effects else "they are always zero"
        names = listing(column.name for column in design.columns) or "no regressor that varies"
        raise NbregError(f"Nothing is left to estimate. The model has {names}, and {why}.")


def _check_identified(design: Design, solution: Solution, n: int) -> None:
    """A regressor may be omitted as collinear, but not because no instrument moves it."""
    if (lost := solution.unidentified) > 0:
        kept = sum(at >= len(design.columns) - design.endogenous for at in solution.kept)
        raise _too_few_instruments(
            kept, kept + lost, " of use: the rest are collinear or unrelated"
        )
    first = len(solution.problem.instruments or ()) + solution.rank - len(solution.kept)
    if n <= first:
        raise NbregError(
            f"The sample has {count(n, 'row')}, too few for a first stage with "
            f"{count(first, 'coefficient')}. Use fewer instruments."
        )


def _too_few_instruments(instruments: int, endogenous: int, which: str = "") -> NbregError:
    return NbregError(
        f"The model has {count(endogenous, 'endogenous regressor')} but "
        f"{count(instruments, 'instrument')}{which}. It needs at least one for each."
    )
