"""Newton's method for a likelihood of one or more linear indexes and some further parameters.

Nothing is kept for a row between passes, so it runs on any source.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from nbreg.engine.blocked import Array, Block, BlockedMatrix, gram, times

T = TypeVar("T")

_MOST_STEPS = 200
_HALVINGS = 40
_SETTLED = 1e-7  # the length of a step, where a row's information is one: at the start, and now
_SHORT = 1e-3  # the rise after a shorter step may be lost in the rounding of the log likelihood
_LONGEST = 3.0  # the most that a further parameter, such as a log or a threshold, moves in a step
_FLAT = 1e-11  # the least curvature, as a share of that at the start


class Derivatives(NamedTuple):
    """This holds each row's log likelihood, and its derivatives in indexes and other parameters."""

    log_likelihood: Array
    scores: Array
    """A column for each index, and then one for each further parameter."""
    information: Mapping[tuple[int, int], Array]
    """Minus the second derivative in columns i ≤ j of `scores`. Pairs left out have none."""


class Divergence(Exception):
    """The likelihood still rises along `step`: for ever, if the outcome `is_separated`."""

    def __init__(self, step: Any, is_separated: bool) -> None:
        self.step, self.is_separated = step, is_separated


class Point(NamedTuple):
    """A Point has parameters, and the weighted log likelihood with its derivatives there."""

    parameters: Array
    log_likelihood: float
    gradient: Array
    information: Array


class _FewRows(NamedTuple):
    """These few rows stand in for a whole matrix."""

    block: Block

    def reduce(self, per_block: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        with np.errstate(all="ignore"):
            return per_block(self.block)


@dataclass(frozen=True, eq=False)
class Objective:
    """This is a likelihood whose `indexes` are each block · `basis` times some parameters.

    `derivatives` takes a block, its indexes as columns, and the parameters that are left over.
    `check` sees those after each step, and raises an error if they have run to their boundary.
    """

    matrix: BlockedMatrix | _FewRows
    basis: Array
    indexes: int
    derivatives: Callable[[Block, Array, Array], Derivatives]
    check: Callable[[Array], None]

    def split(self, parameters: Array) -> tuple[Array, Array]:
        """Return the coefficients, with a row for each index, and the further parameters."""
        size = self.indexes * self.basis.shape[1]
        return parameters[:size].reshape(self.indexes, -1), parameters[size:]

    def scores(self, block: Block, parameters: Array) -> Array:
        """Return each row's weighted scores in all the parameters."""
        carriers, derivatives = self._rows(block, parameters)
        scores = weighted(derivatives.scores.T, block)
        return np.vstack([c.T * score for c, score in zip(carriers, scores, strict=True)]).T

    def evaluate(self, parameters: Array) -> Point:
        """Make one pass over the rows."""

        def per_block(block: Block) -> list[Array]:
            carriers, derivatives = self._rows(block, parameters)
            starts = np.cumsum([0, *(carrier.shape[1] for carrier in carriers)])
            information = np.zeros((len(parameters), len(parameters)))
            for (i, j), curvatures in derivatives.information.items():
                part = gram(carriers[i], (carriers[j].T * weighted(curvatures, block)).T)
                first, second = slice(*starts[i : i + 2]), slice(*starts[j : j + 2])
                information[first, second], information[second, first] = part, part.T
            scores = weighted(derivatives.scores.T, block)
            gradient = [gram(c, s[:, None])[:, 0] for c, s in zip(carriers, scores, strict=True)]
            total = weighted(derivatives.log_likelihood, block).sum()
            return [total, np.concatenate(gradient), information]

        sums = self.matrix.reduce(per_block, lambda a, b: list(map(np.add, a, b)))
        return Point(parameters, float(sums[0]), sums[1], sums[2])

    def gradient(self, parameters: Array) -> Array:
        """Make a pass for the gradient alone, which costs about half as much."""
        slopes, further = self.split(parameters)

        def per_block(block: Block) -> Array:
            indexes = times(block.values, self.basis @ slopes.T)
            scores = weighted(self.derivatives(block, indexes, further).scores.T, block)
            in_slopes = gram(block.values, scores[: self.indexes].T).T @ self.basis
            return np.append(in_slopes, scores[self.indexes :].sum(axis=1))

        return self.matrix.reduce(per_block, np.add)

    def approach(self, start: Array, few: Block, total_weight: float) -> Array:
        """Return a point near the maximum, or raise Divergence if a `few` of the rows have none.

        It is their maximum, moved by the gradient of all rows and the information of those few.
        """
        weight = weighted(np.ones(len(few.values)), few).sum()
        near, _, _, information = replace(self, matrix=_FewRows(few)).maximise(start, weight)
        for _ in range(2):
            near = near + np.linalg.solve(information, self.gradient(near)) * weight / total_weight
        return near

    def _rows(self, block: Block, parameters: Array) -> tuple[list[Array], Derivatives]:
        """Return the columns by which each score reaches its parameters, and the derivatives."""
        slopes, further = self.split(parameters)
        regressors = times(block.values, self.basis)
        carriers = [regressors] * self.indexes + [np.ones((len(regressors), 1))] * len(further)
        return carriers, self.derivatives(block, times(regressors, slopes.T), further)

    def maximise(self, start: Array, total_weight: float, free: Array | None = None) -> Point:
        """Climb from `start` to the maximum, or raise Divergence.

        It moves only along the columns of `free`, if that is given.
        """
        point, step = self.evaluate(start), np.zeros(len(start))
        free = np.eye(len(start)) if free is None else free
        if not free.size:
            return point
        sizes = np.abs((point.information @ free * free).sum(axis=0))
        units = free / np.sqrt(np.maximum(sizes, 1e-300))
        for _ in range(_MOST_STEPS):
            if not np.isfinite(point.information + point.log_likelihood).all():
                break
            curvatures, axes = np.linalg.eigh(units.T @ point.information @ units)
            if np.abs(curvatures).min() < _FLAT:
                raise Divergence(units @ axes[:, np.abs(curvatures).argmin()], is_separated=True)
            # Where the likelihood is not concave, the size of its curvature still leads uphill.
            scaled = axes @ (point.gradient @ units @ axes / np.abs(curvatures))
            step = units @ scaled
            square = max(scaled @ scaled, point.gradient @ step)
            if curvatures[0] > 0 and square < _SETTLED**2 * total_weight:
                # So short a step changes nothing else by enough to be worth a pass.
                return point._replace(parameters=point.parameters + step)
            step /= np.abs(self.split(step)[1] / _LONGEST).max(initial=1)
            is_short = curvatures[0] > 0 and point.gradient @ step < _SHORT**2 * total_weight
            least = point.log_likelihood - (_SHORT * total_weight if is_short else 0)
            trials = (self.evaluate(point.parameters + step / 2**j) for j in range(_HALVINGS))
            if not (higher := next((t for t in trials if t.log_likelihood >= least), None)):
                break
            point = higher
            self.check(self.split(point.parameters)[1])
        raise Divergence(step, is_separated=False)


def weighted(values: Array, block: Block) -> Array:
    """Multiply values, whose last axis runs over a block's rows, by any weights."""
    return values if block.weights is None else values * block.weights
