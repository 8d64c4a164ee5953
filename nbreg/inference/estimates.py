"""The one place for standard errors, intervals, p-values, Wald tests and the delta method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import numpy as np
import pandas as pd
from scipy.linalg import lapack

from nbreg.engine.qr import Array, householder
from nbreg.engine.tall import times
from nbreg.errors import NbregError, count
from nbreg.inference.covariance import Covariance
from nbreg.inference.distributions import Statistic, t_critical, t_tail

_NAMES = ("estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high")
_SINGULAR = 1e-11


@dataclass(frozen=True, eq=False)
class Estimates:
    """Functions of the coefficients, with their Jacobian in the covariance's basis."""

    names: Sequence[str]
    values: Array
    jacobian: Array
    covariance: Covariance
    level: float = 0.95
    ratios: Mapping[str, float] = field(default_factory=dict)
    """By name, the estimates whose log is linear in the coefficients, as an odds ratio's is, each
    with its value under no effect. Their tests and intervals are those of the log."""

    def transform(self, names: Sequence[str], values: Array, gradient: Array) -> "Estimates":
        """The delta method: functions of these estimates, with a row of `gradient` for each."""
        jacobian = (self.jacobian.T @ np.atleast_2d(gradient).T).T  # column-major, for many rows
        return replace(self, names=names, values=np.atleast_1d(values), jacobian=jacobian)

    def each(self, values: Array, slopes: Array | float) -> "Estimates":
        """The delta method for a function of each estimate alone, from its values and slopes."""
        return replace(self, values=values, jacobian=self.jacobian * np.reshape(slopes, (-1, 1)))

    def take(self, places: Sequence[int]) -> "Estimates":
        names, places = [self.names[at] for at in places], list(places)
        return replace(
            self, names=names, values=self.values[places], jacobian=self.jacobian[places]
        )

    @cached_property
    def directions(self) -> tuple[Array, Array]:
        """The Jacobian's rows as lengths and unit vectors, whose squares cannot overflow."""
        lengths = np.sqrt(np.einsum("ij,ij->i", self.jacobian, self.jacobian))
        if (extreme := (lengths < 1e-100) | (lengths > 1e100)).any():  # hypot is safe, but slow
            lengths[extreme] = np.hypot.reduce(self.jacobian[extreme], axis=1, initial=0.0)
        return lengths, self.jacobian / np.where(lengths > 0, lengths, 1)[:, None]

    @cached_property
    def std_errors(self) -> Array:
        lengths, units = self.directions
        each = [np.einsum("ij,ij->i", units, times(units, m)) for m in self.covariance.candidates]
        variances = reduce(np.maximum, each)
        errors = lengths * np.sqrt(np.maximum(variances, 0))
        errors[(variances < self.covariance.floor) & (lengths > 0)] = np.nan
        for groups in self.covariance.groups:
            errors[groups.decide(units)] = np.nan
        return errors

    @cached_property
    def statistics(self) -> Array:
        distances = self.values.copy()
        for place, null in self._ratio_places:
            distances[place] *= np.log(self.values[place] / null)
        return distances / np.where(self.std_errors > 0, self.std_errors, np.nan)

    @property
    def _ratio_places(self) -> list[tuple[int, float]]:
        names = self.names if self.ratios else ()
        return [(i, self.ratios[name]) for i, name in enumerate(names) if name in self.ratios]

    @cached_property
    def p_values(self) -> Array:
        return 2 * t_tail(np.abs(self.statistics), self.covariance.df)

    @property
    def critical(self) -> float:
        """The t by which an interval at `level` reaches out."""
        return t_critical((1 - self.level) / 2, self.covariance.df)

    @cached_property
    def interval(self) -> tuple[Array, Array]:
        reach = self.critical * self.std_errors
        low, high = self.values - reach, self.values + reach
        for place, _ in self._ratio_places:
            value = self.values[place]
            with np.errstate(over="ignore"):
                low[place], high[place] = value * np.exp(np.array([-1, 1]) * reach[place] / value)
        return low, high

    @property
    def vcov(self) -> Array:
        """An indefinite two-way covariance takes its correlations from the one-way ones."""
        covariance, errors, units = self.covariance, self.std_errors, self.directions[1]
        matrix = np.add(*covariance.one_way) if covariance.indefinite else covariance.matrix
        vcov = units @ matrix @ units.T
        scales = errors / np.sqrt(np.where(vcov.diagonal() > 0, vcov.diagonal(), 1))
        return (vcov + vcov.T) / 2 * np.outer(scales, scales)

    def columns(self) -> dict[str, Array]:
        """The estimate columns."""
        columns = (self.values, self.std_errors, self.statistics, self.p_values, *self.interval)
        return dict(zip(_NAMES, columns, strict=True))

    def tidy(self) -> pd.DataFrame:
        values = np.array(list(self.columns().values()))
        return pd.DataFrame(values.T, list(self.names), list(_NAMES), copy=False)

    def wald(self, chi2: bool = False) -> Statistic:
        """The joint test that all are zero: F, or chi² on request and where errors are z.

        The rows must be independent. They are made orthonormal first, so nothing ill-conditioned
        is inverted.
        """
        covariance, m = self.covariance, len(self.values)
        if np.isnan(covariance.matrix).any():
            raise NbregError("The fit is perfect, so there is no sampling error to test against.")
        if (clusters := covariance.clusters) and m >= clusters.size:
            raise NbregError(
                f"{count(clusters.size, 'cluster')} of {clusters.name} can test at most "
                f"{count(clusters.size - 1, 'restriction')} at once, not {m}."
            )
        lengths, units = self.directions
        q, r = householder(units.T)
        for groups in covariance.groups:
            # The first right singular vector is the tested combination that they decide most.
            worst = np.linalg.svd(groups.decisive @ q, full_matrices=False)[2][:1]
            if groups.decide(worst @ q.T).any():
                raise NbregError(
                    f"What is tested rests on {groups}, whose residuals cannot show its noise, so "
                    "this kind of errors cannot tell its variance. Leave it out of the test, or "
                    "change se."
                )
        values = []
        for matrix in covariance.candidates if r.diagonal().all() else ():
            variances, axes, _ = lapack.dsyevd(q.T @ matrix @ q, lower=1)
            if variances[0] > max(_SINGULAR * variances[-1], covariance.floor):
                distances = axes.T @ lapack.dtrtrs(r, self.values / lengths, trans=1)[0]
                values.append(float(distances**2 @ (1 / variances)))
        if not values:
            raise NbregError(
                "These restrictions cannot be tested together: with this kind of errors some "
                "combination of them has no variance. Test fewer, or change se."
            )
        value = min(values)
        if chi2 or np.isinf(covariance.df):
            return Statistic(value, "chi2", m)
        return Statistic(value / m, "F", m, covariance.df)
