"""What the advice needs to know of a model's panel units and of its outcome's past."""

from itertools import count
from typing import NamedTuple

import numpy as np

from nbreg.analysis.specification.serial_tests import sample_timeline, time_index
from nbreg.errors import NbregError
from nbreg.fitting import Fit
from nbreg.language.expressions import Expr, Name, is_call
from nbreg.language.terms import Term, without_c
from nbreg.registry import Capability
from nbreg.sources.columns import Array

_MANY_GROUPS = 30
"""From so many levels on, a set of effects is likelier to mark units than periods or kinds."""
_PURPOSE = "Looking for a lagged outcome"


class Unit(NamedTuple):
    """A unit is what rows are repeated observations of. Unless `stated`, effects suggest it."""

    term: Term
    stated: bool
    has_effects: bool
    size: int | None
    """The number of units, or None for a level of the frame's index that the model ignores."""


def unit_of(fit: Fit) -> Unit | None:
    """Find the panel's unit, which without a time index is the effect with the most levels."""
    sample = fit.sample
    dummies = [Term((without_c(factor),)) for factor in fit.design.categories]
    effects = [*fit.spec.formula.effects, *(t for t in dummies if isinstance(t.key, Name))]
    for term in fit.spec.random:
        return Unit(term, True, False, len(sample.groups(term.key)))
    if index := time_index(fit):
        if len(index) == 1:
            return None
        term, has_effects = Term((index[0],)), index[0] in [effect.key for effect in effects]
        size = len(sample.groups(term.key)) if has_effects or sample.needs.index else None
        return Unit(term, True, has_effects, size) if size not in (1, fit.n) else None
    sizes = {term: len(sample.groups(term.key)) for term in effects}
    many = [term for term in effects if sizes[term] >= _MANY_GROUPS]
    candidates = [term for term in (*many, *fit.spec.formula.effects) if sizes[term] > 1]
    if not candidates:
        return None
    term = min(candidates, key=lambda candidate: (len(candidate.factors), -sizes[candidate]))
    return Unit(term, False, True, sizes[term])


def allows_for(fit: Fit, unit: Unit) -> bool:
    """Tell whether the model's standard errors let the errors of a unit be correlated."""
    se = fit.spec.se
    if not se.clusters:
        return fit.variance.allows_serial_correlation
    if not unit.stated or unit.size is None:  # the user's own clusters say more than effects do
        return True
    return any(fit.sample.is_nested(unit.term.key, way.key) for way in se.clusters)


def lagged_outcomes(fit: Fit, unit: Unit | None) -> list[Expr]:
    """List the exogenous regressors that are the outcome's past, by their form or their values."""
    variables = set(fit.design.outcome.variables)
    written = [
        base
        for base in _exogenous(fit)
        if any(is_call(part, ("lag",)) and variables <= set(part.variables) for part in base.walk())
    ]
    return list(dict.fromkeys([*written, *_repeating(fit, unit, 1)]))


def next_lag(fit: Fit) -> int:
    """Return the shortest lag of the outcome that a model with a time index lacks."""
    return next(periods for periods in count(1) if not _repeating(fit, None, periods))


def _exogenous(fit: Fit) -> list[Expr]:
    columns = (column for column in fit.columns if column.term in fit.spec.formula.terms)
    return list(dict.fromkeys(base for column in columns for base, _ in column.powers))


def _repeating(fit: Fit, unit: Unit | None, periods: int) -> list[Expr]:
    """List the regressors that equal the outcome of so many periods before, wherever it has one."""
    earlier = _earlier_rows(fit, unit, periods)
    later = np.flatnonzero(earlier >= 0)
    if len(later) < 2:
        return []
    rows = fit.sample.rows(_PURPOSE)
    past = rows.numbers(fit.design.outcome)[earlier[later]]
    tolerance = 1e-4 * np.std(past)  # a stored lag may have been rounded
    return [
        base
        for base in _exogenous(fit)
        if (np.abs(rows.numbers(base)[later] - past) < tolerance).all()
    ]


def _earlier_rows(fit: Fit, unit: Unit | None, periods: int) -> Array:
    """Return each row's earlier row, or -1. Without a time index, a unit's rows go in order."""
    if not fit.provides(Capability.SINGLE_ROWS):
        return np.zeros(0, int)
    if fit.sample.source.in_memory and time_index(fit):
        try:
            return sample_timeline(fit).earlier(periods)
        except NbregError:  # a frame's index of dates need not be a regular one
            return np.zeros(0, int)
    if unit is None or not fit.sample.source.in_memory:
        return np.zeros(0, int)
    units = fit.sample.rows(_PURPOSE).codes(unit.term.key)
    order, earlier = np.argsort(units, kind="stable"), np.full(fit.n, -1)
    follows = units[order[periods:]] == units[order[:-periods]]
    earlier[order[periods:][follows]] = order[:-periods][follows]
    return earlier
