"""The vertex that minimises Σ w·ρ(y − x'β), where ρ(u) = u·(τ − 1[u < 0]).

A vertex is a fit through as many rows as it has coefficients. The simplex method goes from one to
the next, as far along each edge as the loss falls. On many rows, Newton's method first comes so
close that only the rows near the fit can still change sides, and the simplex looks at those alone.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from nbreg.engine.blocked import Array, gram, times
from nbreg.errors import NbregError

_JITTER = 1e-10  # of the outcome's size
_NEWTON_STEPS = 12
_HALVINGS = 8
_PIVOTS = 1_000  # for each coefficient, where about five are usual
_REFRESH = 50  # pivots, after which the edges are computed afresh


class Vertex(NamedTuple):
    """A Vertex has coefficients, and the places of the rows that it passes through."""

    coefficients: Array
    rows: Array


class CheckLoss:
    """This is the loss of an outcome `y` on columns `x`, which are orthonormal under `weights`.

    Ties would stall the simplex, so it sees outcomes that are jittered in their tenth digit. The
    vertex that it finds is then computed from the true ones.
    """

    def __init__(self, x: Array, y: Array, weights: Array) -> None:
        (n, k), rng = x.shape, np.random.default_rng(0)
        self.x, self.y, self.weights = x, y, weights / weights.mean()
        sizes = np.abs(y[y != 0])
        self.resolution = _JITTER * float(np.median(sizes[:: 1 + len(sizes) // 1_000]))
        """A residual below this in size is rounding."""
        self._blur = _JITTER * np.abs(y) + self.resolution
        self._jittered = y + self._blur * rng.uniform(-1, 1, n)
        self._lengths = np.sqrt(np.einsum("ij,ij->i", x, x)) + 1e-150
        self._few = int(2 * np.sqrt(n) * max(k, 4) ** 0.75) + 500
        self.mean_row = _sums(x, self.weights) / n
        # A slope this slight decides only between fits whose losses are equal.
        self._slight = max(1e-8, 1e-12 * n)
        uneven = rng.uniform(0.01, 0.02, k) / np.sqrt(weights.sum())
        self._tilt = self._slight * (self.mean_row + uneven)

    def of(self, residuals: Array, quantile: float) -> float:
        """Return the mean loss of these residuals."""
        return blas.ddot(self.weights, residuals * (quantile - (residuals < 0))) / len(residuals)

    def about_constant(self, quantile: float) -> float:
        """Return the least mean loss that a constant alone reaches."""
        y, weights = self.y, self.weights
        if weights.min() == weights.max():
            place = int(quantile * len(y))
            return self.of(y - np.partition(y, place)[place], quantile)
        order = np.argsort(y)
        place = order[weights[order].cumsum().searchsorted(quantile * len(y))]
        return self.of(y - y[place], quantile)

    def minimise(self, quantile: float, start: Array) -> Vertex:
        """Return the best vertex. Of several it is the lowest, whatever the order of the rows."""
        return self._descend(quantile, self._approach(quantile, start), self._tilt)

    def is_unique(self, quantile: float, lowest: Vertex) -> bool:
        """Tell whether the highest of the best vertices is the lowest too."""
        highest = self._descend(quantile, lowest.coefficients, -self._tilt, lowest.rows)
        gaps = times(self.x[highest.rows], highest.coefficients - lowest.coefficients)
        return bool((np.abs(gaps) <= 100 * self._blur[highest.rows]).all())

    def _residuals(self, coefficients: Array) -> Array:
        return self._jittered - times(self.x, coefficients)

    def _approach(self, quantile: float, coefficients: Array) -> Array:
        """Take Newton's steps, with the density of the rows nearest the fit as the curvature."""
        x, weights, (n, k) = self.x, self.weights, self.x.shape
        if n <= 2 * self._few:
            return coefficients
        residuals = self._residuals(coefficients)
        loss = self.of(residuals, quantile)
        for _ in range(_NEWTON_STEPS):
            near, reach = _smallest(np.abs(residuals) / self._lengths, 2 * self._few)
            densities = weights[near] / (2 * reach * self._lengths[near])
            curvature = gram(x[near] * np.sqrt(densities)[:, None])
            curvature += np.eye(k) * (1e-3 * curvature.trace() / k)
            is_below = residuals < 0
            step = np.linalg.solve(curvature, _sums(x, weights * (quantile - is_below)))
            moves = times(x, step)
            for share in 0.25 ** np.arange(_HALVINGS):
                if (lower := self.of(trial := residuals - share * moves, quantile)) < loss:
                    break
            else:
                break
            coefficients, residuals, loss = coefficients + share * step, trial, lower
            if share == 1 and np.count_nonzero(is_below != (residuals < 0)) < self._few / 10:
                break
        return coefficients

    def _descend(
        self, quantile: float, start: Array, tilt: Array, through: Array | None = None
    ) -> Vertex:
        """Run the simplex on the rows nearest to `start`, and on more while others change sides."""
        x, size = self.x, self._few
        if through is not None:
            start = np.linalg.solve(x[through], self._jittered[through])
        residuals = self._residuals(start)
        is_below, distances = residuals < 0, np.abs(residuals) / self._lengths
        gradient = tilt - _sums(x, self.weights * (quantile - is_below))
        while True:
            near = _smallest(distances, size)[0]
            simplex = _Simplex(x[near], residuals[near], self.weights[near], quantile, gradient)
            if simplex.solve(1e-4 * self._slight):
                rows = near[simplex.basis]
                crossed = is_below != (
                    self._residuals(np.linalg.solve(x[rows], self._jittered[rows])) < 0
                )
                crossed[near] = False
                if not crossed.any():
                    return Vertex(np.linalg.solve(x[rows], self.y[rows]), rows)
            elif size >= len(x):
                raise NbregError(
                    "The quantile regression did not converge. Look for extreme values among the "
                    "regressors and the weights."
                )
            size *= 3


class _Simplex:
    """This holds a fit that moves from vertex to vertex, given the gradient of the whole loss.

    At the start no row is in the basis. Each place in it holds one coefficient still instead.
    """

    def __init__(
        self, x: Array, residuals: Array, weights: Array, quantile: float, gradient: Array
    ) -> None:
        self.x, self.weights, self.quantile = np.asfortranarray(x), weights, quantile
        self.residuals, self.gradient = residuals, gradient.copy()
        self.sides = np.where(residuals < 0, -1.0, 1.0)
        """1 for a row above the fit, -1 for one below it, and 0 for one in the basis."""
        self.basis = np.full(x.shape[1], -1)
        self.edges = np.eye(x.shape[1])
        """Each column raises the fit by one at one row of the basis, and at no other."""

    def solve(self, tolerance: float) -> bool:
        """Pivot until no edge leads down. Tell whether these rows were enough to get there."""
        k = len(self.basis)
        for pivots in range(_PIVOTS * k):
            if pivots >= k and (pivots - k) % _REFRESH == 0:
                self.edges = np.linalg.inv(self.x[self.basis])
            slopes, weights = self.gradient @ self.edges, self.weights[self.basis]
            if pivots < k:
                place, slope, sign = pivots, -abs(slopes[pivots]), 1 if slopes[pivots] < 0 else -1
            else:
                up, down = slopes + weights * (1 - self.quantile), weights * self.quantile - slopes
                best = np.minimum(up, down)
                if best.min() > -tolerance:
                    return True
                steepness = best / np.sqrt(np.einsum("ij,ij->j", self.edges, self.edges))
                place = int(np.where(best > -tolerance, 0, steepness).argmin())
                slope, sign = best[place], 1 if up[place] < down[place] else -1
            if not self._pivot(place, sign, slope):
                break
        return False

    def _pivot(self, place: int, sign: int, slope: float) -> bool:
        """Follow an edge to the row at which the loss stops falling, if there is one."""
        x, sides, edge = self.x, self.sides, self.edges[:, place].copy()
        moves = times(x, sign * edge)
        rates = moves * sides
        ahead = np.flatnonzero(rates > 1e-10 * np.abs(moves).max())
        distances = self.residuals[ahead] / moves[ahead]
        order = ahead[np.argsort(distances)]
        # Each row that the fit crosses makes the slope less steep.
        turn = np.searchsorted(np.cumsum(self.weights[order] * rates[order]), -slope)
        if turn == len(order):
            return False
        crossed, entering = order[:turn], order[turn]
        self.residuals = self.residuals - self.residuals[entering] / moves[entering] * moves
        self.gradient += (self.weights[crossed] * sides[crossed]) @ x[crossed]
        sides[crossed] *= -1
        self.gradient += self._pull(entering)
        if (leaving := self.basis[place]) >= 0:
            sides[leaving] = -sign
            self.gradient -= self._pull(leaving)
        sides[entering], self.basis[place] = 0, entering
        rises = x[entering] @ self.edges
        self.edges -= np.outer(edge / rises[place], rises)
        self.edges[:, place] = edge / rises[place]
        return True

    def _pull(self, row: int) -> Array:
        """Return what a row off the fit takes from the gradient."""
        return self.weights[row] * (self.quantile - (self.sides[row] < 0)) * self.x[row]


def _sums(x: Array, values: Array) -> Array:
    return blas.dgemv(1.0, x, values, trans=1)


def _smallest(values: Array, count: int) -> tuple[Array, float]:
    """Return the places of about so many of the smallest values, and the bound on them."""
    stride = max(1, count // 200) | 1
    some = np.sort(values[::stride]) if count < len(values) else values[:0]
    bound = some[count // stride] if count // stride < len(some) else np.inf
    return np.flatnonzero(values <= bound), bound
