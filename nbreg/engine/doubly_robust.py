"""The gap between two groups' mean changes, given covariates, with each unit's influence."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, softmax

from nbreg.engine.qr import Array, upper
from nbreg.engine.rank import independent

_MOST_STEPS = 100
_CERTAIN = 1 - 1e-6


class _Models(NamedTuple):
    """These are the two models of a doubly robust comparison, with a row for each unit."""

    outcome_basis: Array
    """The covariates, orthonormal under the `control_weights`."""
    control_weights: Array
    logit_basis: Array
    logit_influence: Array
    """What each unit adds to the error of the logit's coefficients."""


class TwoByTwo(NamedTuple):
    """These are the units' weights among the treated and among the controls. Each sums to one."""

    treated: Array
    controls: Array
    models: _Models | None = None

    def compare(self, changes: Array) -> tuple[float, Array]:
        """Return the gap between the mean changes, and its derivative in each unit's log weight.

        With covariates this is Sant'Anna and Zhao's (2020) doubly robust estimator.
        """
        treated, controls, models = self
        if models:
            basis = models.outcome_basis
            changes = changes - basis @ ((models.control_weights * changes) @ basis)
        of_treated, of_controls = treated @ changes, controls @ changes
        control_part = controls * (changes - of_controls)
        influence = treated * (changes - of_treated) - control_part
        if models:
            influence -= models.control_weights * changes * (basis @ ((treated - controls) @ basis))
            influence -= models.logit_influence @ (control_part @ models.logit_basis)
        return float(of_treated - of_controls), influence


def compared(treated: Array, controls: Array, covariates: Array) -> TwoByTwo | None:
    """Prepare to compare two groups, given as weights that are zero outside each.

    It returns None if the covariates set some of the treated apart from all controls.
    """
    if not covariates.size:
        return TwoByTwo(treated / treated.sum(), controls / controls.sum())
    columns, weights = np.column_stack([np.ones(len(treated)), covariates]), treated + controls
    among_controls, among_both = _basis(columns, controls), _basis(columns, weights)
    if among_controls.shape != among_both.shape:
        return None
    if (log_odds := _log_odds(among_both, treated, controls)) is None:
        return None
    chances = expit(log_odds)
    odds = controls * softmax(np.where(controls > 0, log_odds, -np.inf))
    curvature = (among_both.T * weights * chances * (1 - chances)) @ among_both
    scores = among_both * (treated - weights * chances)[:, None]
    models = _Models(among_controls, controls, among_both, scores @ np.linalg.pinv(curvature))
    return TwoByTwo(treated / treated.sum(), odds / odds.sum(), models)


def _basis(columns: Array, weights: Array) -> Array:
    """Return the independent columns, made orthonormal under these weights."""
    triangle = upper(columns * np.sqrt(weights)[:, None])
    kept, _, inverse = independent(triangle, 1e-12 * np.hypot.reduce(triangle, axis=0))
    return columns[:, kept] @ inverse


def _log_odds(basis: Array, treated: Array, controls: Array) -> Array | None:
    """Fit the logit of being in the cohort, or return None if that is certain for some unit."""

    def log_likelihood(index: Array) -> float:
        return float(treated @ log_expit(index) + controls @ log_expit(-index))

    weights = treated + controls
    index = np.full(len(basis), np.log(treated.sum() / controls.sum()))
    reached = log_likelihood(index)
    for _ in range(_MOST_STEPS):
        chances = expit(index)
        gradient = (treated - weights * chances) @ basis
        step = np.linalg.pinv((basis.T * weights * chances * (1 - chances)) @ basis) @ gradient
        if gradient @ step < 1e-12 * treated.sum():
            index += basis @ step
            return index if chances[treated > 0].max() < _CERTAIN else None
        move, before = basis @ step, reached
        while (reached := log_likelihood(index + move)) < before + 1e-12 * before:
            move /= 2
        index += move
    return None
