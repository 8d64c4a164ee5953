"""Logit, probit and Poisson: the outcomes that they take, and why one may have no estimates."""

from functools import partial

import numpy as np

from nbreg.data.design import Design
from nbreg.data.rows import Rows
from nbreg.data.sample import Sample
from nbreg.data.survey import Cause
from nbreg.display.numbers import text
from nbreg.engine.glm import Glm, Index, Maximum, NoMaximum
from nbreg.engine.least_squares import Problem, Solution
from nbreg.engine.likelihoods import LIKELIHOODS
from nbreg.engine.tall import Array
from nbreg.errors import NbregError, listing
from nbreg.fitting.fit import Weighting
from nbreg.language.expressions import Expr
from nbreg.language.spec import Spec
from nbreg.language.terms import key_label


def without_zero_groups(sample: Sample) -> Sample:
    """Less the groups in which a count is always zero, whose fixed effect would be -∞."""

    def nonzero(outcome: Expr, key: Expr, size: int, rows: Rows) -> Array:
        return np.bincount(rows.codes(key)[rows.numbers(outcome) != 0], minlength=size)

    for outcome, key in sample.needs.counts:
        empty = sample.reduce(partial(nonzero, outcome, key, len(sample.groups(key)))) == 0
        if empty.any():
            cause = Cause(outcome.label, f"is zero throughout its {key_label(key)} group")
            return sample.without([(key, empty)], cause)
    return sample


def glm_of(spec: Spec, sample: Sample, problem: Problem, weighting: Weighting | None) -> Glm:
    outcome, likelihood = spec.formula.outcome, LIKELIHOODS[spec.family]
    summary = sample.summary(outcome)
    if likelihood.binary and not summary.binary:
        raise NbregError(
            f"{spec.family} needs an outcome of 0 or 1, and {outcome} has other values: it runs "
            f"from {text(summary.min)} to {text(summary.max)}. Make one that is, such as "
            f"I({outcome} > {summary.mean if summary.max <= 1 else summary.min:.3g}).",
            outcome.at,
        )
    if summary.min < 0:
        raise NbregError(
            f"poisson needs an outcome of zero or more, and {outcome} is negative in some rows, "
            f"such as {text(summary.min)}. Mend them, or add where: {outcome} >= 0.",
            outcome.at,
        )
    if summary.min == summary.max:
        raise constant_outcome(outcome, sample.n)
    if weighting is None:
        return Glm(problem, likelihood, sample.n, summary.mean, sample.n)

    def sums(rows: Rows) -> Array:
        weights = weighting.of(rows)
        return np.array([weights @ rows.numbers(outcome), weights.sum()])

    total, weight = sample.reduce(sums)
    return Glm(problem, likelihood, sample.n, total / weight, weight)


def constant_outcome(outcome: Expr, n: int) -> NbregError:
    return NbregError(
        f"The outcome {outcome} has the same value in all {n:,} rows of the sample, "
        "so there is nothing to explain.",
        outcome.at,
    )


def maximum(spec: Spec, sample: Sample, design: Design, glm: Glm, start: Solution) -> Maximum:
    try:
        return glm.maximise(start)
    except NoMaximum as failure:
        step, separated = failure.step, failure.separated
    alone = _separating_alone(sample, design, glm, start)
    names = alone or _moving(spec, design, start, step)
    if not (alone or separated):
        raise NbregError(
            f"The {spec.family} fit did not converge: the estimates for {listing(names)} keep "
            "moving. Look for extreme values there, or for groups in which the outcome never "
            "varies, or take them out."
        )
    one = len(names) == 1 and not names[0].endswith("fixed effects")
    who = (
        f"{names[0]} predicts"
        if one
        else f"{listing(names)} {'each' if alone else 'together'} predict"
    )
    what = design.outcome.label + ("" if glm.likelihood.binary else " = 0")
    raise NbregError(
        f"Separation: {who} {what} perfectly in some or all rows, so the {spec.family} estimates "
        f"would be infinite. Take {'it' if one else 'them'} out, merge rare categories, or leave "
        "those rows out with where."
    )


def _separating_alone(sample: Sample, design: Design, glm: Glm, start: Solution) -> list[str]:
    """The regressors on whose scale one kind of outcome ends before the other begins."""

    def extremes(rows: Rows) -> Array:
        side = glm.likelihood.side(rows.numbers(design.outcome))
        x = design.matrix(rows)
        kinds = (x[side >= 0], x[side <= 0])
        return np.array([(s * own).max(axis=0, initial=-np.inf) for own in kinds for s in (1, -1)])

    high_one, low_one, high_zero, low_zero = sample.reduce(extremes, lambda a, b: np.maximum(a, b))
    varies = np.maximum(high_one, high_zero) > -np.maximum(low_one, low_zero)
    apart = varies & ((high_zero <= -low_one) | (high_one <= -low_zero))
    return [design.columns[at].name for at in start.kept if apart[at]]


def _moving(spec: Spec, design: Design, start: Solution, step: Index) -> list[str]:
    """The terms that make up a step, the largest part first."""
    spreads = np.hypot.reduce(start.triangle[1:], axis=0) / start.lengths[0]
    sizes: dict[str, float] = {}
    for column, size in zip(design.slopes, np.abs(step.slopes * spreads)[1:], strict=False):
        sizes[column.term.label] = max(size, sizes.get(column.term.label, 0))
    for effect, values in zip(spec.formula.effects, step.effects, strict=True):
        sizes[f"the {effect.label} fixed effects"] = np.ptp(values)
    names = sorted(sizes, key=sizes.__getitem__, reverse=True)
    return [name for name in names if sizes[name] >= 1e-4 * sizes[names[0]]] or ["Intercept"]
