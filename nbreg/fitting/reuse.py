"""Fits that start from an earlier one, and redo only what has changed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nbreg.data.design import Design, learn_design
from nbreg.data.progress import working
from nbreg.data.sample import Sample
from nbreg.data.source import Source
from nbreg.data.survey import Needs
from nbreg.engine.qr import upper
from nbreg.fitting.covariances import covariance
from nbreg.fitting.fit import Fit
from nbreg.fitting.steps import draw_sample, estimate, fit_on
from nbreg.fitting.support import check_model
from nbreg.language.spec import Spec
from nbreg.language.terms import Formula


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
    grouped = Needs.of([spec], sample.source.time_index()).keys <= sample.needs.keys
    if (*others,) == sample.specs and sample.serves(spec) and grouped:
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
            return estimate(spec, sample, design, None, triangle)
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


def refit(original: Fit, formula: Formula, **options: Any) -> Fit:
    """Another formula on the same rows, with the same weights and, unless changed, options.

    The formula may hold `Computed` columns. One that needs more of a row than the sample
    ensures takes a `widened` fit. `weights=None` drops the weights.
    """
    spec = replace(original.spec, formula=formula, requests=(), **options).pruned()
    check_model(spec)
    assert original.sample.serves(spec)
    weighting = original.weighting if spec.weights else None
    return estimate(spec, original.sample, learn_design(spec, original.sample), weighting)


def widened(original: Fit, formula: Formula) -> Fit:
    """The same model on those of its rows that also have all that `formula` needs."""
    sample, other = original.sample, replace(original.spec, formula=formula).pruned()
    if sample.serves(other):
        return original
    return fit_on(original.spec, draw_sample([*sample.specs, other], sample.source))
