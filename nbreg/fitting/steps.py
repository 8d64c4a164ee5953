"""Sample, design, weights, solution, covariance: the steps from a Spec to a Fit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nbreg.data.checks import check_levels
from nbreg.data.columns import Labels
from nbreg.data.design import Design, learn_design
from nbreg.data.ready_made import check_stored_exogenous
from nbreg.data.rows import Rows
from nbreg.data.sample import Sample
from nbreg.data.source import Source
from nbreg.data.survey import Cause
from nbreg.engine.least_squares import Problem, Solution, least_squares
from nbreg.engine.singletons import surviving
from nbreg.engine.tall import Array, Tall
from nbreg.errors import NbregError, count, listing
from nbreg.fitting.covariances import covariance, grouping
from nbreg.fitting.event_time import check_paths
from nbreg.fitting.families import constant_outcome, glm_of, maximum, without_zero_groups
from nbreg.fitting.fit import Fit, Weighting
from nbreg.fitting.reliability import corrected
from nbreg.fitting.support import check_model
from nbreg.fitting.weights import weighting_of
from nbreg.language.expressions import Call, Expr, Name
from nbreg.language.options import Errors
from nbreg.language.spec import Spec
from nbreg.language.terms import Formula, key_label

_SEVERAL = "Absorbing several fixed effects"


def draw_sample(specs: Sequence[Spec], source: Source) -> Sample:
    """The rows that serve all the specs, less those that their fixed effects fit exactly."""
    for spec in specs:
        check_model(spec)
    sample = Sample(source, specs)
    groupings = (term for spec in specs for term in (*spec.formula.effects, *spec.se.clusters))
    factors = [factor for term in groupings for factor in term.factors]
    units = [unit for unit in sample.needs.index[:-1] if Call("C", (unit,)) not in factors]
    for name in dict.fromkeys([*units, *factors]):
        if isinstance(name, Name) and isinstance(column := sample.head.column(name), Labels):
            check_levels(source, column, sample.groups(name), name, name in units)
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
        return estimate(plain, sample, learn_design(plain, sample), weighting)

    design = design or learn_design(spec, sample)
    check_stored_exogenous(spec.formula, sample, design.categories)
    fit = estimate(spec, sample, design, weighting_of(spec, sample, pilot))
    check_paths(fit)
    return fit


def estimate(
    spec: Spec,
    sample: Sample,
    design: Design,
    weighting: Weighting | None,
    triangle: Array | None = None,
) -> Fit:
    """Every estimator starts from one regression, which shows whether there is anything to fit.

    `triangle` is that of a linear model's working block, if it is known.
    """
    problem = _problem(spec, sample, design, weighting)
    glm = None if spec.family == "linear" else glm_of(spec, sample, problem, weighting)
    second_pass = spec.se.kind not in ("classical", "hac")
    save_rows = sample.n if second_pass and sample.source.in_memory else 0
    solution = glm.start() if glm else least_squares(problem, triangle, save_rows)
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
