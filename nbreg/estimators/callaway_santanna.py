"""Callaway and Sant'Anna's (2021) estimator: a two-by-two comparison for each cohort and period."""

from collections.abc import Iterator, Sequence

import numpy as np

from nbreg.design.sample import Sample
from nbreg.design.selection import Restriction
from nbreg.design.timeline import check_unique
from nbreg.engine.blocked import Array
from nbreg.engine.doubly_robust import TwoByTwo, compared
from nbreg.errors import NbregError, listing
from nbreg.estimators.cohorts import Panel, WithControls, shares_of, without_unmarked
from nbreg.estimators.staggered import ByUnit, Effects
from nbreg.language.terms import key_label


def _balanced(sample: Sample) -> Sample:
    """Leave out the units that lack some period."""
    (unit, time), line, rows = sample.needs.index, sample.timeline, sample.rows("did")
    assert line is not None
    check_unique(line, line.names, line.columns)
    periods = np.count_nonzero(np.bincount(line.ticks))
    is_whole = np.bincount(rows.codes(unit))[rows.codes(unit)] == periods
    if not is_whole.any():
        raise NbregError(
            f"did: callaway-santanna needs units with a row in every {time}, and no {unit} has "
            "one. did: imputation allows for gaps."
        )
    return without_unmarked(sample, unit, is_whole, "lacks a period")


class CallawaySantAnna(ByUnit):
    """Each cohort's change since its base period is compared with that of its controls."""

    title, controls = "Callaway-Sant'Anna", "the units that are not yet treated"
    only_never_treated, fits_effects = False, False

    def restrictions(self) -> Sequence[Restriction]:
        return [WithControls(self.factor, self.only_never_treated), _balanced]

    def estimate(self, panel: Panel) -> Effects:
        if others := [key for key in panel.effects if key not in (panel.unit, panel.time)]:
            raise NbregError(
                f"{self.noun} absorbs the effects of unit and period alone. Take out "
                f"{listing(map(key_label, others))}. For trends that differ between groups of "
                "units, write the groups as covariates, C(region)."
            )
        (starts, cohorts), (ticks, periods) = panel.cohorts, panel.periods
        units, targets = _Units(panel), panel.cell_targets
        cohort_weights = np.bincount(cohorts, units.weights)
        places, ranks, shares = shares_of(targets.ravel(), cohort_weights.repeat(len(ticks)))
        ranks, shares = ranks.reshape(targets.shape), shares.reshape(targets.shape)
        in_effects = np.zeros((len(starts), len(places)))  # each cohort's part of each effect
        by_unit = np.zeros((len(places), len(cohorts)))
        on_means = np.zeros((*targets.shape, len(places)))
        for cohort, period in np.argwhere(ranks >= 0):
            base = panel.base_periods[cohort]
            rank, share = ranks[cohort, period], shares[cohort, period]
            untreated_until = -1 if self.only_never_treated else max(period, base)
            is_control = starts > ticks[untreated_until]
            is_control[cohort] = False
            effect, influence = units.compare(cohort, is_control, base, period)
            in_effects[cohort, rank] += share * effect
            by_unit[rank] += share * influence
            signed = -share * is_control / cohort_weights[is_control].sum()
            signed[cohort] = share / cohort_weights[cohort]
            on_means[:, period, rank] += signed
            on_means[:, base, rank] -= signed

        # The cohorts' shares are estimates too.
        values, cohort_shares = in_effects.sum(axis=0), np.zeros_like(in_effects)
        np.add.at(cohort_shares, (np.indices(ranks.shape)[0], ranks), shares)
        by_cohort = (in_effects - cohort_shares * values) / cohort_weights[:, None]
        whole = by_unit.T + by_cohort[cohorts] * units.weights[:, None]
        on_cells = on_means.reshape(targets.size, -1)

        def weights(rows: slice | Array) -> Array:
            return on_cells[panel.cells[rows]] * units.weights[panel.units[rows], None]

        def on_first_rows(rows: slice | Array) -> Array:
            block = np.zeros((len(panel.units[rows]), len(places)))
            is_first = periods[rows] == 0
            block[is_first] = whole[panel.units[rows][is_first]]
            return block

        return Effects(
            places,
            values,
            weights,
            on_first_rows,
            rank=len(cohorts) + len(ticks) - 1,
            notes=[*units.notes(), *panel.cohort_notes()],
            controls=panel.is_never if self.only_never_treated else None,
        )


class NeverTreatedControls(CallawaySantAnna):
    """The controls are the never treated alone."""

    controls, only_never_treated = "the units that are never treated", True


class _Units:
    """These are the outcome and the covariates of a balanced panel, by period and unit."""

    def __init__(self, panel: Panel) -> None:
        self.panel, self.cohorts = panel, panel.cohorts[1]
        shape, places = (len(panel.periods[0]), len(self.cohorts)), (panel.periods[1], panel.units)
        self.outcomes, self.covariates = np.empty(shape), np.empty((*shape, len(panel.covariates)))
        self.outcomes[places], self.covariates[places] = panel.outcome, panel.covariate_values
        self.weights = np.bincount(panel.units, panel.weights) / shape[0]
        self._last: tuple[tuple[int, ...], TwoByTwo] | None = None

    def notes(self) -> Iterator[str]:
        panel = self.panel
        if panel.covariates:
            yield "Each comparison is doubly robust, with the covariates of its earlier period."
        if not np.allclose(panel.weights, self.weights[panel.units], rtol=1e-9, atol=0):
            yield f"The weights change over time, so each {panel.unit.label} has their mean."

    def compare(
        self, cohort: int, is_control: Array, base: int, period: int
    ) -> tuple[float, Array]:
        """Return the difference in differences of one cell, and each unit's influence on it."""
        earlier = min(base, period)
        key = (cohort, earlier if self.panel.covariates else 0, int(is_control.sum()))
        if not self._last or self._last[0] != key:
            self._last = key, self._comparison(cohort, is_control, earlier)
        return self._last[1].compare(self.outcomes[period] - self.outcomes[base])

    def _comparison(self, cohort: int, is_control: Array, period: int) -> TwoByTwo:
        treated = self.weights * (self.cohorts == cohort)
        controls = self.weights * is_control[self.cohorts]
        comparison = compared(treated, controls, self.covariates[period])
        if comparison is None:
            panel = self.panel
            rows = np.flatnonzero(panel.is_on & (self.cohorts[panel.units] == cohort))
            start = panel.adoption.place(1, rows[panel.periods[1][rows].argmin()])
            raise NbregError(
                f"The covariates set the cohort first treated in {start} apart from its controls, "
                "so some of its units have none like them. Use fewer, or did: imputation."
            )
        return comparison
