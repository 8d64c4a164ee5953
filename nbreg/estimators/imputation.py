"""The imputation estimator of Borusyak, Jaravel and Spiess (2024), with Gardner's (2022) errors."""

from functools import partial

import numpy as np

from nbreg.engine.blocked import Array
from nbreg.engine.contrasts import EffectsRegression
from nbreg.engine.crossed import Crossed
from nbreg.errors import NbregError, listing
from nbreg.estimators.cohorts import Panel, shares_of, treatment_of
from nbreg.estimators.staggered import ByUnit, Effects, times_residuals


class Imputation(ByUnit):
    """The untreated rows predict what the treated rows' outcomes would have been."""

    title, controls = "Imputation", "outcomes imputed from all untreated rows"

    def estimate(self, panel: Panel) -> Effects:
        after = _from_the_start(panel)
        if not (panel.targets[~panel.is_on] >= 0).any():
            return after
        before = _before_the_start(panel)
        return Effects(
            np.concatenate([before.places, after.places]),
            np.concatenate([before.values, after.values]),
            lambda rows: np.hstack([before.weights(rows), after.weights(rows)]),
            lambda rows: np.hstack([before.influence(rows), after.influence(rows)]),
            after.rank,
            [*after.notes, *before.notes],
        )


def _from_the_start(panel: Panel) -> Effects:
    """Average the outcome less its prediction, over the treated rows of each effect."""
    untreated = EffectsRegression(
        list(panel.effects.values()), panel.covariate_values, panel.weights, ~panel.is_on
    )
    _check_predictable(panel, untreated)
    places, ranks, shares = shares_of(np.where(panel.is_on, panel.targets, -1), panel.weights)
    treated, size = np.flatnonzero(panel.is_on), len(places)

    def averages(values: Array) -> Array:
        return np.bincount(ranks[treated], (shares * values)[treated], size)

    gaps = untreated.residuals(panel.outcome)
    values = averages(gaps)
    residuals = gaps - np.append(values, 0)[ranks]
    on_levels = [
        np.bincount((code * size + ranks)[treated], -shares[treated], levels * size)
        for code, levels in zip(untreated.codes, untreated.sizes, strict=True)
    ]
    on_levels = [table.reshape(-1, size) for table in on_levels]
    on_covariates = np.reshape([averages(column) for column in untreated.centred.T], (-1, size))
    in_predictions = untreated.contrast_weights(on_levels, -on_covariates)

    def weights(rows: slice | Array) -> Array:
        block = in_predictions(rows)
        is_treated = ranks[rows] >= 0
        block[is_treated, ranks[rows][is_treated]] = shares[rows][is_treated]
        return block

    influence, notes = times_residuals(weights, residuals), list(panel.absorbed_note(untreated))
    return Effects(places, values, weights, influence, untreated.rank, notes)


def _check_predictable(panel: Panel, untreated: EffectsRegression) -> None:
    """Refuse effects and covariates that the untreated rows say nothing about."""
    if untreated.solver.rank < Crossed(untreated.codes, untreated.sizes, None).rank:
        raise NbregError(
            "Some treated rows cannot be imputed: no untreated rows link their fixed effects. "
            "Absorb fewer effects, or leave such rows out with a where line."
        )
    if places := untreated.unpredictable(panel.weights):
        names = listing(panel.covariates[place].name for place in places)
        raise NbregError(
            f"The untreated rows do not show the slope of {names}, which the predictions for the "
            "treated rows need. Take it out of the covariates."
        )


def _before_the_start(panel: Panel) -> Effects:
    """Regress the untreated rows alone on a dummy for each period before the start."""
    places = np.flatnonzero(np.bincount(panel.targets[~panel.is_on] + 1)[1:])
    columns = np.hstack([panel.covariate_values, panel.targets[:, None] == places])
    regression = EffectsRegression(
        list(panel.effects.values()), columns, panel.weights, ~panel.is_on
    )
    dummies = range(len(panel.covariates), columns.shape[1])
    if not set(dummies) <= set(regression.kept):
        raise NbregError(
            "The periods before the start are collinear with the rest of the model in the "
            f"untreated rows. Pool them, as in event({treatment_of(panel.factor)}, -1, 4).",
            panel.factor.at,
        )
    weights = partial(regression.slope_weights, dummies)
    influence = times_residuals(weights, regression.residuals(panel.outcome))
    values = regression.slopes(panel.outcome)[-len(places) :]
    note = "The periods before the start come from a regression on the untreated rows alone."
    return Effects(places, values, weights, influence, regression.rank, [note])
