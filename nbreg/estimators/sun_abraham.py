"""Sun and Abraham's (2021) estimator: an effect for each cohort in each period, then averaged."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nbreg.design.sample import Sample
from nbreg.design.selection import Restriction
from nbreg.engine.blocked import Array
from nbreg.engine.contrasts import EffectsRegression
from nbreg.engine.crossed import Crossed
from nbreg.errors import NbregError, count
from nbreg.estimators.cohorts import Panel, never_treated, shares_of, treatment_of, without_unmarked
from nbreg.estimators.staggered import AverageEffects, Effects, Staggered, times_residuals
from nbreg.language.expressions import Expr


@dataclass(frozen=True)
class _WithLastCohort:
    """This rule leaves out the periods in which the control cohort has no row."""

    treatment: Expr

    def __call__(self, sample: Sample) -> Sample:
        adoption = sample.adoption(self.treatment)
        is_control = never_treated(adoption)
        if not is_control.any():
            is_control = (adoption.starts == adoption.starts.max()) & ~adoption.is_on
        return without_unmarked(sample, sample.needs.index[-1], is_control, "has no control")


class _Regressed(AverageEffects):
    """These effects are contrasts of one regression, and have its scales and its t tests."""

    asymptotic, is_scaled = False, True


class SunAbraham(Staggered):
    """The dummies of cohort × event time are absorbed, as one effect of cohort × period."""

    title, controls = "Sun-Abraham", "the units that stay untreated throughout the sample"
    solution = _Regressed

    def restrictions(self) -> Sequence[Restriction]:
        return [*super().restrictions(), _WithLastCohort(treatment_of(self.factor))]

    def estimate(self, panel: Panel) -> Effects:
        targets = panel.cell_targets
        cell_weights = np.bincount(panel.cells, panel.weights, targets.size)
        has_rows = cell_weights > 0
        others = [codes for key, codes in panel.effects.items() if key != panel.time]
        cells = (np.cumsum(has_rows) - 1)[panel.cells]
        regression = EffectsRegression([cells, *others], panel.covariate_values, panel.weights)
        dummies = int(has_rows.sum()) - sum(targets.shape) + 1
        _check_identified(panel, regression, dummies)

        # A cell's effect is its change since the base period, less that of the last cohort.
        places, ranks, shares = shares_of(targets.ravel(), cell_weights)
        is_in_effect = ranks[:, None] == np.arange(len(places))
        contrasts = (shares[:, None] * is_in_effect).reshape(*targets.shape, -1)
        contrasts[np.arange(len(targets)), panel.base_periods] -= contrasts.sum(axis=1)
        contrasts[-1] -= contrasts.sum(axis=0)
        on_levels = [np.zeros((size, len(places))) for size in regression.sizes]
        on_levels[0] = contrasts.reshape(targets.size, -1)[has_rows]
        on_covariates = np.zeros((len(panel.covariates), len(places)))
        weights = regression.contrast_weights(on_levels, on_covariates)
        table = np.zeros(targets.shape)
        table[has_rows.reshape(table.shape)] = regression.effects(panel.outcome)[0]
        table -= table[-1]
        table -= table[np.arange(len(table)), panel.base_periods, None]
        values = shares * table.ravel() @ is_in_effect
        by_cell = (table.reshape(-1, 1) - values) * is_in_effect / (cell_weights @ is_in_effect)
        influence = times_residuals(weights, regression.residuals(panel.outcome))

        def whole_influence(rows: slice | Array) -> Array:
            return influence(rows) + by_cell[panel.cells[rows]] * panel.weights[rows, None]

        return Effects(
            places,
            values,
            weights,
            influence,
            regression.rank,
            [*panel.absorbed_note(regression), *panel.cohort_notes()],
            controls=panel.is_never,
            slopes=dummies + len(regression.kept),
            whole_influence=whole_influence,
        )


def _check_identified(panel: Panel, regression: EffectsRegression, dummies: int) -> None:
    """Refuse a sample in which some of the cells' dummies are collinear, or fit every row."""
    codes = list(panel.effects.values())
    without_cells = Crossed(codes, [int(code.max()) + 1 for code in codes], None)
    if regression.solver.rank < without_cells.rank + dummies:
        raise NbregError(
            "Some cohort's effect is not identified: no units link one of its periods to the one "
            "before its start, or another fixed effect absorbs it. did: imputation asks less of "
            "the data."
        )
    if panel.sample.n <= regression.rank:
        raise NbregError(
            f"The sample has {panel.sample.counted}, too few for the "
            f"{count(regression.rank, 'parameter')} of all cohorts and periods."
        )
