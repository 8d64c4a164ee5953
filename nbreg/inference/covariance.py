"""The covariance of the coefficients, and what it cannot tell."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from nbreg.engine.leverage import Directions
from nbreg.engine.qr import Array, householder
from nbreg.errors import NbregError, count
from nbreg.inference.distributions import Statistic, t_critical, t_tail

if TYPE_CHECKING:
    from nbreg.inference.estimates import Estimates

_SINGULAR = 1e-11
MOST_UNSEEN = 0.1
"""The share of an estimate's variance that may come from noise that no residual shows."""


class IndependentUnits(NamedTuple):
    """These are the rows, clusters or periods from whose residuals a sandwich learns variance."""

    noun: str
    decisive: Array
    """A row for each direction that one of them decides alone, so that its noise goes unseen."""
    name: str = ""
    """The column that they are the values of. Single rows have none."""
    size: int = 0
    notable: Directions | None = None
    """The directions in which one of them has much of the leverage."""
    strata: int = 1
    """The number of strata in which they were drawn, each of which costs a degree of freedom."""

    def __str__(self) -> str:
        return f"one {self.noun} of {self.name}" if self.name else f"one {self.noun}"

    def turned(self, turn: Callable[[Array], Array]) -> "IndependentUnits":
        """Return these units with `turn` applied to their directions, which it may repeat."""
        if notable := self.notable:
            vectors = turn(notable.vectors)
            notable = Directions(vectors, np.resize(notable.groups, len(vectors)))
        return self._replace(decisive=turn(self.decisive), notable=notable)

    def decide(self, contrasts: Array) -> Array:
        """Tell which of these unit contrasts rest on what one group decides alone."""
        return np.square(contrasts @ self.decisive.T).sum(axis=1) > MOST_UNSEEN


@dataclass(frozen=True, eq=False)
class Covariance:
    """This is the coefficients' covariance on an orthonormal basis, or NaN after a perfect fit.

    It also makes the tests and intervals, which a kind of error such as a bootstrap overrides.
    """

    matrix: Array
    df: float
    """For t and F. Infinite for z and chi²."""
    groups: Sequence[IndependentUnits] = ()
    one_way: Sequence[Array] = ()
    """With two-way clusters, the covariance clustered by each way alone."""
    floor: float = 0.0
    """A variance below this comes from residuals that are all zero, and is no estimate."""
    scale: float = 1.0
    """The small-sample factor that `matrix` includes."""

    @property
    def ways_of_clusters(self) -> list[IndependentUnits]:
        """List the ways in which the errors are clustered."""
        return [way for way in self.groups if way.noun == "cluster"]

    @property
    def clusters(self) -> IndependentUnits | None:
        """Return the way of clustering that has the fewest clusters, if errors are clustered."""
        return min(self.ways_of_clusters, key=lambda way: way.size, default=None)

    @cached_property
    def indefinite(self) -> bool:
        """Tell whether this two-way covariance gives some contrast a negative variance."""
        if not self.one_way or np.isnan(self.matrix).any():
            return False
        variances = np.linalg.eigvalsh(self.matrix)
        return bool(variances[0] < -1e-10 * variances[-1])

    @property
    def candidates(self) -> list[Array]:
        """Return the matrices from which each contrast takes its largest variance."""
        return [self.matrix, *self.one_way] if self.indefinite else [self.matrix]

    def mapped(self, change: Callable[[Array], Array]) -> "Covariance":
        """Return this covariance with `change` applied to each of its matrices."""
        return replace(self, matrix=change(self.matrix), one_way=list(map(change, self.one_way)))

    def analytic(self) -> "Covariance":
        """Return this covariance with tests and intervals from the t distribution."""
        return self.extended(Covariance)

    def extended(self, kind: type["Covariance"], **changes: Any) -> "Covariance":
        """Return this covariance as one of a kind that makes its own tests and intervals."""
        return kind(**{f.name: getattr(self, f.name) for f in fields(Covariance)} | changes)

    def statistics(self, estimates: "Estimates") -> Array:
        """Return each estimate's distance from its null, in standard errors."""
        errors = estimates.std_errors
        return estimates.distances / np.where(errors > 0, errors, np.nan)

    def p_values(self, estimates: "Estimates") -> Array:
        """Return the two-sided p-value of each estimate's null."""
        return 2 * t_tail(np.abs(estimates.statistics), self.df)

    def margins(self, estimates: "Estimates") -> tuple[Array, Array]:
        """Return how far each estimate's interval reaches below it and above it."""
        reach = t_critical((1 - estimates.level) / 2, self.df) * estimates.std_errors
        return reach, reach

    def t_test(self, estimate: "Estimates", side: int = 0) -> Statistic:
        """Test that one estimate is zero, against the alternative on this `side`."""
        self.wald(estimate)  # It names the cause if there is no standard error.
        return Statistic(float(estimate.statistics[0]), "t", 1, self.df, side)

    def wald(self, estimates: "Estimates", chi2: bool = False) -> Statistic:
        """Test that all the estimates are zero: by F, or chi² on request and where errors are z.

        The rows must be independent. They are made orthonormal first, so nothing ill-conditioned
        is inverted.
        """
        m = len(estimates.values)
        if np.isnan(self.matrix).any():
            raise NbregError("The fit is perfect, so there is no sampling error to test against.")
        if (clusters := self.clusters) and m > clusters.size - clusters.strata:
            raise NbregError(
                f"{count(clusters.size, 'cluster')} of {clusters.name} can test at most "
                f"{count(clusters.size - clusters.strata, 'restriction')} at once, not {m}."
            )
        lengths, units = estimates.directions
        q, r = householder(units.T)
        for groups in self.groups:
            # The first right singular vector is the tested combination that they decide most.
            worst = np.linalg.svd(groups.decisive @ q, full_matrices=False)[2][:1]
            if groups.decide(worst @ q.T).any():
                raise NbregError(
                    f"What is tested rests on {groups}, whose residuals cannot show its noise, so "
                    "this kind of errors cannot tell its variance. Leave it out of the test, or "
                    "change se."
                )
        values = []
        for matrix in self.candidates if r.diagonal().all() else ():
            variances, axes, _ = lapack.dsyevd(q.T @ matrix @ q, lower=1)
            if variances[0] > max(_SINGULAR * variances[-1], self.floor):
                distances = axes.T @ lapack.dtrtrs(r, estimates.values / lengths, trans=1)[0]
                values.append(float(distances**2 @ (1 / variances)))
        if not values:
            raise NbregError(
                "These restrictions cannot be tested together: with this kind of errors some "
                "combination of them has no variance. Test fewer, or change se."
            )
        value = min(values)
        if chi2 or np.isinf(self.df):
            return Statistic(value, "chi2", m)
        return Statistic(value / m, "F", m, self.df)
