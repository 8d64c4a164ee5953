"""Newton's method for a likelihood of one or more linear indexes and some further parameters.

Nothing is kept for a row between passes, so it runs on any source.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nbreg.engine.blocked import Array, Block, BlockedMatrix, gram, times

_MOST_STEPS = 200
_HALVINGS = 40
_SETTLED = 1e-8  # the length of a step, in units in which each row's information starts near one
_FLAT = 1e-11  # the least curvature, as a share of that at the start


class Derivatives(NamedTuple):
    """This holds each row's log likelihood, and its derivatives in indexes and other parameters."""

    log_likelihood: Array
    scores: Array
    """A column for each index, and then one for each further parameter."""
    information: Mapping[tuple[int, int], Array]
    """Minus the second derivative in columns i ≤ j of `scores`. Pairs left out have none."""


class Divergence(Exception):
    """The likelihood still rises along `direction`, for ever if it `is_flat` there."""

    def __init__(self, direction: Array, is_flat: bool) -> None:
        self.direction, self.is_flat = direction, is_flat


class Point(NamedTuple):
    """A Point has parameters, and the weighted log likelihood with its derivatives there."""

    parameters: Array
    log_likelihood: float
    gradient: Array
    information: Array


@dataclass(frozen=True, eq=False)
class Objective:
    """This is a likelihood whose `indexes` are each block · `basis` times some parameters.

    `derivatives` takes a block, its indexes as columns, and the parameters that are left over.
    """

    matrix: BlockedMatrix
    basis: Array
    indexes: int
    derivatives: Callable[[Block, Array, Array], Derivatives]

    def split(self, parameters: Array) -> tuple[Array, Array]:
        """Return the coefficients, with a row for each index, and the further parameters."""
        size = self.indexes * self.basis.shape[1]
        return parameters[:size].reshape(self.indexes, -1), parameters[size:]

    def scores(self, block: Block, parameters: Array) -> Array:
        """Return each row's weighted scores in all the parameters."""
        return _chained(*self._rows(block, parameters), block.weights)

    def evaluate(self, parameters: Array) -> Point:
        """Make one pass over the rows."""

        def per_block(block: Block) -> list[Array]:
            carriers, derivatives = self._rows(block, parameters)
            weights = np.ones(len(block.values)) if block.weights is None else block.weights
            starts = np.cumsum([0, *(carrier.shape[1] for carrier in carriers)])
            information = np.zeros((len(parameters), len(parameters)))
            for (i, j), curvatures in derivatives.information.items():
                part = gram(carriers[i] * (weights * curvatures)[:, None], carriers[j])
                first, second = slice(*starts[i : i + 2]), slice(*starts[j : j + 2])
                information[first, second], information[second, first] = part, part.T
            gradient = _chained(carriers, derivatives, block.weights).sum(axis=0)
            return [(weights * derivatives.log_likelihood).sum(), gradient, information]

        sums = self.matrix.reduce(per_block, lambda a, b: list(map(np.add, a, b)))
        return Point(parameters, float(sums[0]), sums[1], sums[2])

    def _rows(self, block: Block, parameters: Array) -> tuple[list[Array], Derivatives]:
        """Return the columns by which each score reaches its parameters, and the derivatives."""
        slopes, further = self.split(parameters)
        regressors = times(block.values, self.basis)
        carriers = [regressors] * self.indexes + [np.ones((len(regressors), 1))] * len(further)
        return carriers, self.derivatives(block, times(regressors, slopes.T), further)

    def maximise(self, start: Array, total_weight: float) -> Point:
        """Climb from `start` to the maximum, or raise Divergence."""
        point = self.evaluate(start)
        units = 1 / np.sqrt(np.maximum(np.abs(point.information.diagonal()), 1e-300))
        step = np.zeros(len(start))
        for _ in range(_MOST_STEPS):
            if not np.isfinite(point.information).all():
                break
            curvatures, axes = np.linalg.eigh(point.information * np.outer(units, units))
            if np.abs(curvatures).min() < _FLAT:
                raise Divergence(units * axes[:, np.abs(curvatures).argmin()], is_flat=True)
            # Where the likelihood is not concave, the size of its curvature still leads uphill.
            scaled = axes @ (axes.T @ (units * point.gradient) / np.abs(curvatures))
            if curvatures[0] > 0 and np.abs(scaled).max() < _SETTLED * np.sqrt(total_weight):
                return self.evaluate(point.parameters + units * scaled)
            step, least = units * scaled, point.log_likelihood - 1e-13 * abs(point.log_likelihood)
            trials = (self.evaluate(point.parameters + step / 2**j) for j in range(_HALVINGS))
            if not (higher := next((t for t in trials if t.log_likelihood >= least), None)):
                break
            point = higher
        raise Divergence(step, is_flat=False)


def _chained(carriers: list[Array], derivatives: Derivatives, weights: Array | None) -> Array:
    scores = derivatives.scores if weights is None else derivatives.scores * weights[:, None]
    return np.hstack([carrier * scores[:, [j]] for j, carrier in enumerate(carriers)])
