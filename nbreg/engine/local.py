"""Local polynomials on the two sides of a cutoff, after Calonico, Cattaneo and Titiunik (2014).

Every estimate is a weighted sum of the rows' outcomes, and its weights are called its map.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nbreg.engine.qr import Array
from nbreg.engine.rank import independent
from nbreg.errors import NbregError, count

_EDGE = 1 - 1e-12  # A row that is one bandwidth away is out, however the subtraction rounds.
_ROUNDING = 1e-11
_PILOT = 2.576  # the rule of thumb for the triangular kernel


class TooFewRowsError(NbregError):
    """A side cannot carry a polynomial. The message is a clause, for the caller to complete."""


class Bandwidths(NamedTuple):
    """How far from the cutoff the lines reach, and the quadratics that estimate their bias."""

    main: float
    bias: float


@dataclass(frozen=True, eq=False)
class Side:
    """The rows on one side of the cutoff, nearest first, so that any window is a slice."""

    name: str
    """Where they lie: "below the cutoff"."""
    sign: int
    places: Array
    """Each row's place among those of both sides."""
    distances: Array
    weights: Array
    counts: Array
    """How many observations each row is."""

    def within(self, bandwidth: float) -> "Side":
        """Return the rows that have a positive weight at this bandwidth."""
        end = np.searchsorted(self.distances, bandwidth * _EDGE)
        parts = self.places, self.distances, self.weights, self.counts
        return Side(self.name, self.sign, *(part[:end] for part in parts))

    @property
    def n(self) -> int:
        return round(self.counts.sum())

    @property
    def values(self) -> Array:
        """The distinct distances."""
        return self.distances[np.diff(self.distances, prepend=-1) > 0]

    def kernel(self, bandwidth: float) -> Array:
        """Return each row's own weight times its triangular one."""
        shares = self.distances / bandwidth
        return np.where(shares < _EDGE, self.weights * (1 - shares), 0)


def split(gaps: Array, is_above: Array, weights: Array, counts: Array) -> list[Side]:
    """Return the side below the cutoff and the side above, from each row's x less the cutoff."""
    order, sides = np.argsort(np.abs(gaps)), []
    for name, sign in (("below the cutoff", -1), ("at or above the cutoff", 1)):
        rows = order[is_above[order] == (sign > 0)]
        sides.append(Side(name, sign, rows, np.abs(gaps[rows]), weights[rows], counts[rows]))
    return sides


class Polynomial:
    """A polynomial in distance/bandwidth, fitted to a side by kernel-weighted least squares."""

    def __init__(self, side: Side, degree: int, bandwidth: float) -> None:
        inside = side.within(bandwidth)
        if len(inside.values) <= degree or inside.n <= degree + 1:
            raise TooFewRowsError(
                f"a bandwidth of {bandwidth:.4g} holds {count(inside.n, 'row')} {side.name}, at "
                f"{count(len(inside.values), 'value')}, and it needs {degree + 2} at {degree + 1}"
            )
        self.side, self.degree = side, degree
        self.powers = np.vander(side.distances / bandwidth, degree + 1, increasing=True)
        roots = np.sqrt(side.kernel(bandwidth))
        q, r = np.linalg.qr(self.powers * roots[:, None])
        self.maps = np.linalg.inv(r) @ (q.T * roots)
        """A row for each coefficient, from the constant up."""

    def residuals(self, values: Array) -> Array:
        return values - self.powers @ (self.maps @ values)

    def variance(
        self, map_: Array, values: Array, clusters: Array | None = None, is_scaled: bool = True
    ) -> float:
        """Return the sandwich variance of map · values, from this polynomial's residuals."""
        scores, n, k = map_ * self.residuals(values), self.side.n, self.degree + 1
        if clusters is None:
            return float(scores**2 @ (1 / self.side.counts)) * (n / (n - k) if is_scaled else 1)
        codes = np.unique(clusters[self.side.places], return_inverse=True)[1]
        sums = np.bincount(codes, scores)
        return float(sums @ sums) * len(sums) / (len(sums) - 1) * (n - 1) / (n - k)


class Jump(NamedTuple):
    """The gap between the two lines at the cutoff, and the same less its estimated bias."""

    estimate: float
    variance: float
    corrected: float
    corrected_variance: float

    @property
    def statistic(self) -> float:
        return self.corrected / self.corrected_variance**0.5 if self.corrected_variance else np.nan


class Window:
    """The lines and quadratics of both sides at some bandwidths, for any column of the rows."""

    def __init__(self, sides: Sequence[Side], bandwidths: Bandwidths) -> None:
        self.bandwidths = main, bias = bandwidths
        self.sides = [side.within(max(bandwidths)) for side in sides]
        self.lines = [Polynomial(side, 1, main) for side in self.sides]
        self.quadratics = [Polynomial(side, 2, bias) for side in self.sides]
        self.corrected_maps = [
            line.maps[0] - (line.maps[0] @ quadratic.powers[:, 2]) * quadratic.maps[2]
            for line, quadratic in zip(self.lines, self.quadratics, strict=True)
        ]
        """For each side, the map of its height at the cutoff, less the bias from its curvature."""

    def jump(self, column: Array, clusters: Array | None = None, is_scaled: bool = True) -> Jump:
        """Estimate the jump of a column. The two sides count as independent."""
        totals = np.zeros(4)
        for line, quadratic, map_ in zip(
            self.lines, self.quadratics, self.corrected_maps, strict=True
        ):
            sign, values = line.side.sign, column[line.side.places]
            totals += (
                sign * line.maps[0] @ values,
                line.variance(line.maps[0], values, clusters, is_scaled),
                sign * map_ @ values,
                quadratic.variance(map_, values, clusters, is_scaled),
            )
        return Jump(*totals.tolist())

    def _about_lines(self, columns: Array) -> tuple[Array, Array]:
        """Return the columns' weighted residuals from the lines, and their rounding errors."""
        residuals, lengths = [], np.zeros(columns.shape[1])
        for line in self.lines:
            roots = np.sqrt(line.side.kernel(self.bandwidths.main))
            values = columns[line.side.places]
            residuals.append(line.residuals(values) * roots[:, None])
            lengths += np.linalg.norm(values * roots[:, None], axis=0)
        return np.vstack(residuals), _ROUNDING * lengths

    def is_on_lines(self, column: Array) -> bool:
        """Tell whether the two lines fit a column exactly."""
        residuals, noise = self._about_lines(column[:, None])
        return bool(np.linalg.norm(residuals) <= noise[0])

    def slopes(self, covariates: Array, outcomes: Array) -> tuple[Array, list[int]]:
        """Return the slopes that both sides share, and the covariates that are not collinear."""
        slopes = np.zeros((covariates.shape[1], outcomes.shape[1]))
        if not len(slopes):
            return slopes, []
        residuals, noise = self._about_lines(covariates)
        q, r = np.linalg.qr(residuals)
        kept, turn, inverse = independent(r, noise)
        slopes[kept] = inverse @ turn.T @ (q.T @ self._about_lines(outcomes)[0])
        return slopes, kept


def spread(sides: Sequence[Side]) -> float:
    """Return the smaller of x's standard deviation and its interquartile range over 1.349."""
    below, above = sides
    gaps = np.concatenate([-below.distances[::-1], above.distances])
    counts = np.concatenate([below.counts[::-1], above.counts])
    n, ranks = counts.sum(), np.cumsum(counts)
    deviation = np.sqrt(counts @ (gaps - counts @ gaps / n) ** 2 / (n - 1))
    low, high = gaps[np.searchsorted(ranks, [n / 4, 3 * n / 4])]
    return float(min(deviation, (high - low) / 1.349 or deviation))


def _bounded(sides: Sequence[Side], bandwidth: float, degree: int) -> float:
    """Keep a bandwidth within the data, yet wide enough for a polynomial to leave residuals."""
    widest = max(side.distances[-1] for side in sides)
    narrowest = max(side.values[: degree + 2][-1] for side in sides) * 1.01
    return float(max(np.fmin(bandwidth, widest), narrowest))


def pilot_bandwidth(sides: Sequence[Side]) -> float:
    """Return the bandwidth at which the search for the best one estimates its variances."""
    distinct = sum(len(side.values) for side in sides)
    return _bounded(sides, _PILOT * spread(sides) * distinct**-0.2, 3)


def optimal_bandwidths(sides: Sequence[Side], column: Array) -> Bandwidths:
    """Return the bandwidths that minimise the mean squared error of a column's jump.

    The bias of each polynomial is estimated by one of the next degree, whose own bandwidth is
    chosen in the same way. So the search starts from a quartic on all the rows of each side.
    """
    pilot, chosen = pilot_bandwidth(sides), list[float]()
    for degree, power in ((3, 3), (2, 2), (1, 0)):
        variance = bias = regularisation = 0.0
        for side in sides:
            near = Polynomial(side.within(pilot), degree, pilot)
            variance += near.variance(near.maps[power], column[near.side.places])
            reach = chosen[-1] if chosen else side.distances[-1] * (1 + 1e-6)
            higher = Polynomial(side.within(reach), degree + 1, reach)
            # The coefficient of the next power carries over into this one by the share `leak`.
            leak = near.maps[power] @ (near.side.distances / reach) ** (degree + 1)
            values = column[higher.side.places]
            bias += side.sign ** (power + 1) * leak * (higher.maps[-1] @ values)
            if chosen:  # The noise in the estimated bias keeps the bandwidth finite.
                regularisation += 3 * leak**2 * higher.variance(higher.maps[-1], values)
        with np.errstate(all="ignore"):
            ratio = np.divide(
                (power + 0.5) * variance, (degree + 1 - power) * (bias**2 + regularisation)
            )
        chosen.append(_bounded(sides, pilot * ratio ** (1 / (2 * degree + 3)), degree))
    return Bandwidths(chosen[2], chosen[1])
