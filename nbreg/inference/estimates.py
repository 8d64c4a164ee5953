"""The one place for standard errors, intervals, p-values, Wald tests and the delta method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.linalg import lapack

from nbreg.engine.qr import Array, householder
from nbreg.engine.tall import times
from nbreg.errors import NbregError, count
from nbreg.inference.distributions import Statistic, t_critical, t_tail

_NAMES = ("estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high")
_COLUMNS = pd.Index(_NAMES)
_SINGULAR = 1e-11


@dataclass(frozen=True, eq=False)
class Covariance:
    """The covariance of the coefficients on an orthonormal basis. NaN after a perfect fit."""

    matrix: Array
    df: float
    """For t and F. Infinite for z and chi²."""
    description: str
    """The sentence for a table's footer."""
    clusters: int | None = None
    cluster_name: str = ""
    blind: Array | None = None
    """The projection on the directions that one row decides, whose variance is unknown."""
    floor: float = 0.0
    """A variance below this is zero by construction, as that of a cluster's own mean is."""
    indefinite: bool = False
    scale: float = 1.0
    """The small-sample factor that `matrix` includes."""


@dataclass(frozen=True, eq=False)
class Estimates:
    """Functions of the coefficients, with their Jacobian in the covariance's basis."""

    names: Sequence[str]
    values: Array
    jacobian: Array
    covariance: Covariance
    level: float = 0.95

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
        variances = np.einsum("ij,ij->i", units, times(units, self.covariance.matrix))
        errors = lengths * np.sqrt(np.maximum(variances, 0))
        errors[(variances < self.covariance.floor) & (lengths > 0)] = np.nan
        if (blind := self.covariance.blind) is not None:
            errors[((units @ blind) * units).sum(axis=1) > 1e-12] = np.nan
        return errors

    @cached_property
    def statistics(self) -> Array:
        return self.values / np.where(self.std_errors > 0, self.std_errors, np.nan)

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
        return self.values - reach, self.values + reach

    @property
    def vcov(self) -> Array:
        vcov = self.jacobian @ self.covariance.matrix @ self.jacobian.T
        unknown = np.isnan(self.std_errors)
        return np.where(unknown | unknown[:, None], np.nan, (vcov + vcov.T) / 2)

    def columns(self) -> dict[str, Array]:
        """The estimate columns."""
        columns = (self.values, self.std_errors, self.statistics, self.p_values, *self.interval)
        return dict(zip(_NAMES, columns, strict=True))

    def tidy(self) -> pd.DataFrame:
        values = np.array(list(self.columns().values()))
        return pd.DataFrame(values.T, list(self.names), _COLUMNS, copy=False)

    def wald(self, chi2: bool = False) -> Statistic:
        """The joint test that all are zero: F, or chi² on request and where errors are z.

        The rows must be independent. They are made orthonormal first, so nothing ill-conditioned
        is inverted.
        """
        covariance, m = self.covariance, len(self.values)
        if np.isnan(covariance.matrix).any():
            raise NbregError("The fit is perfect, so there is no sampling error to test against.")
        if covariance.clusters and m >= covariance.clusters:
            raise NbregError(
                f"{count(covariance.clusters, 'cluster')} of {covariance.cluster_name} can test at "
                f"most {count(covariance.clusters - 1, 'restriction')} at once, not {m}."
            )
        if np.isnan(self.std_errors).any():
            raise NbregError(
                "This kind of errors cannot tell the variance of what is tested: it rests on a row "
                "of leverage one, or on clusters' own means. Leave it out, or change se."
            )
        lengths, units = self.directions
        q, r = householder(units.T)
        variances, axes, _ = lapack.dsyevd(q.T @ covariance.matrix @ q, lower=1)
        if variances[0] <= _SINGULAR * variances[-1] or not r.diagonal().all():
            raise NbregError(
                "These restrictions cannot be tested together: with this kind of errors some "
                "combination of them has no variance. Test fewer, or change se."
            )
        distances = axes.T @ lapack.dtrtrs(r, self.values / lengths, trans=1)[0]
        value = float(distances**2 @ (1 / variances))
        if chi2 or np.isinf(covariance.df):
            return Statistic(value, "chi2", m)
        return Statistic(value / m, "F", m, covariance.df)
