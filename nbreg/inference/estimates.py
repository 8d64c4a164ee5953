"""The one place for standard errors, intervals, p-values, Wald tests and the delta method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import numpy as np
import pandas as pd

from nbreg.engine.blocked import times
from nbreg.engine.qr import Array
from nbreg.inference.covariance import Covariance
from nbreg.inference.distributions import Statistic, t_critical

ESTIMATE_COLUMNS = ("estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high")


@dataclass(frozen=True, eq=False)
class Estimates:
    """Estimates are functions of the coefficients, with a Jacobian in the covariance's basis."""

    names: Sequence[str]
    values: Array
    jacobian: Array
    covariance: Covariance
    level: float = 0.95
    ratios: Mapping[str, float] = field(default_factory=dict)
    """By name, the estimates whose log is linear in the coefficients, as an odds ratio's is, each
    with its value under no effect. Their tests and intervals are those of the log."""
    ends: tuple[Array, Array] | None = None
    """The ends of the intervals, if they were made on another scale."""

    def transform(self, names: Sequence[str], values: Array, gradient: Array) -> "Estimates":
        """Apply the delta method to functions of these estimates, each with a row of `gradient`."""
        jacobian = (self.jacobian.T @ np.atleast_2d(gradient).T).T  # column-major, for many rows
        return replace(
            self, names=names, values=np.atleast_1d(values), jacobian=jacobian, ends=None
        )

    def each(self, values: Array, slopes: Array | float) -> "Estimates":
        """Apply the delta method to a function of each estimate alone, from values and slopes."""
        jacobian = self.jacobian * np.reshape(slopes, (-1, 1))
        return replace(self, values=values, jacobian=jacobian, ends=None)

    def take(self, places: Sequence[int]) -> "Estimates":
        """Return the estimates in these places."""
        rows = list(places)
        return replace(
            self,
            names=[self.names[place] for place in rows],
            values=self.values[rows],
            jacobian=self.jacobian[rows],
            ends=self.ends and (self.ends[0][rows], self.ends[1][rows]),
        )

    @cached_property
    def directions(self) -> tuple[Array, Array]:
        """Return the Jacobian's rows as lengths and unit vectors, whose squares cannot overflow."""
        lengths = np.sqrt(np.einsum("ij,ij->i", self.jacobian, self.jacobian))
        if (extreme := (lengths < 1e-100) | (lengths > 1e100)).any():  # hypot is safe, but slow
            lengths[extreme] = np.hypot.reduce(self.jacobian[extreme], axis=1, initial=0.0)
        return lengths, self.jacobian / np.where(lengths > 0, lengths, 1)[:, None]

    @cached_property
    def std_errors(self) -> Array:
        """Return the standard errors, which are NaN where the residuals cannot show the noise."""
        lengths, units = self.directions
        by_candidate = [
            np.einsum("ij,ij->i", units, times(units, m)) for m in self.covariance.candidates
        ]
        variances = reduce(np.maximum, by_candidate)
        errors = lengths * np.sqrt(np.maximum(variances, 0))
        errors[(variances < self.covariance.floor) & (lengths > 0)] = np.nan
        for groups in self.covariance.groups:
            errors[groups.decide(units)] = np.nan
        return errors

    @cached_property
    def distances(self) -> Array:
        """Return how far each estimate lies from its null, on the scale of its standard error."""
        distances = self.values.copy()
        for place, null in self._ratio_places:
            distances[place] *= np.log(self.values[place] / null)
        return distances

    @cached_property
    def statistics(self) -> Array:
        """Return the t or z statistic of each estimate."""
        return self.covariance.statistics(self)

    @property
    def _ratio_places(self) -> list[tuple[int, float]]:
        """Return the place of each estimate that is a ratio, with its value under no effect."""
        names = self.names if self.ratios else ()
        return [(i, self.ratios[name]) for i, name in enumerate(names) if name in self.ratios]

    @cached_property
    def p_values(self) -> Array:
        return self.covariance.p_values(self)

    @property
    def critical(self) -> float:
        """Return the number of standard errors by which an interval at `level` reaches out."""
        return t_critical((1 - self.level) / 2, self.covariance.df)

    @cached_property
    def interval(self) -> tuple[Array, Array]:
        """Return the lower and upper ends of the intervals at `level`."""
        if self.ends:
            return self.ends
        below, above = self.covariance.margins(self)
        low, high = self.values - below, self.values + above
        for place, _ in self._ratio_places:
            value, margins = self.values[place], np.array([-below[place], above[place]])
            with np.errstate(over="ignore"):
                low[place], high[place] = value * np.exp(margins / value)
        return low, high

    @property
    def vcov(self) -> Array:
        """Return the covariance matrix of the estimates.

        An indefinite two-way covariance takes its correlations from the one-way ones.
        """
        covariance, errors, units = self.covariance, self.std_errors, self.directions[1]
        matrix = np.add(*covariance.one_way) if covariance.indefinite else covariance.matrix
        vcov = units @ matrix @ units.T
        scales = errors / np.sqrt(np.where(vcov.diagonal() > 0, vcov.diagonal(), 1))
        return (vcov + vcov.T) / 2 * np.outer(scales, scales)

    def columns(self) -> dict[str, Array]:
        """Return the estimates, errors, tests and intervals, under their names in `tidy`."""
        columns = (self.values, self.std_errors, self.statistics, self.p_values, *self.interval)
        return dict(zip(ESTIMATE_COLUMNS, columns, strict=True))

    def tidy(self) -> pd.DataFrame:
        values = np.array(list(self.columns().values()))
        return pd.DataFrame(values.T, list(self.names), list(ESTIMATE_COLUMNS), copy=False)

    def wald(self, chi2: bool = False) -> Statistic:
        """Test that all are zero: by F, or by chi² on request and where tests are z."""
        return self.covariance.wald(self, chi2)


def joined(parts: Sequence[Estimates]) -> Estimates:
    """Return several estimates of one fit as one."""
    return replace(
        parts[0],
        names=[name for part in parts for name in part.names],
        values=np.concatenate([part.values for part in parts]),
        jacobian=np.vstack([part.jacobian for part in parts]),
    )
