"""Least squares, and two-stage least squares, from the R factor of one pass."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from nbreg.engine.absorb import Absorbed, absorb
from nbreg.engine.blocked import Array, Block, BlockedMatrix, Grouping, Rows, times, times_triangle
from nbreg.engine.qr import upper
from nbreg.engine.rank import independent
from nbreg.errors import NbregError

S = TypeVar("S", bound="Regression")

_QR_PRECISION = 1e-13
_LARGEST = 1e150
_MOST_SAVED = 2**25  # values, which is 256 MiB


@dataclass(frozen=True, eq=False)
class Problem:
    """A Problem is a regression among the columns of `matrix`: 1, then others, then the outcome.

    Each column has had `shift` taken off, and is known to within `rounding`.
    """

    matrix: BlockedMatrix
    shift: Array
    rounding: Array
    regressors: Sequence[int]
    """Their columns. It holds 0 if the model has an intercept."""
    instruments: Sequence[int] | None = None
    """For two stages: all exogenous columns."""
    effects: Sequence[Grouping] = ()
    all_rows: Rows | None = None

    def pick(self, columns: Sequence[int]) -> Array:
        """Return combinations that give these columns, with any shift that no constant carries."""
        picked = np.eye(self.matrix.width)[:, columns]
        if not self.effects and 0 not in self.regressors:
            picked[0] += self.shift[list(columns)]
        return picked


@dataclass(frozen=True, eq=False)
class Regression:
    """This is a regression in an orthonormal basis Q of the regressors, which keeps every digit.

    The coefficients on Q are `qty`, their errors are sums of `scores`, and their classical
    covariance is a multiple of the identity.
    """

    problem: Problem
    matrix: BlockedMatrix
    """The problem's, less any fixed effects."""
    absorbed: Absorbed | None
    r_factor: Array
    noise: Array
    """The length of each column's rounding error."""
    kept: list[int]
    """Places in `problem.regressors` of those that are not collinear."""
    r_inverse: Array
    """block · r_inverse = Q."""
    coordinates: Array
    """Q'W · block: each column of the block in the basis."""
    qty: Array
    """The outcome's coordinates, without any shift that a constant carries."""
    residual: Array
    """block · residual = the residuals."""

    def extended(self, kind: type[S], **changes: Any) -> S:
        """Return this regression as the solution of an estimator that builds on it."""
        return kind(**{field.name: getattr(self, field.name) for field in fields(self)} | changes)

    @property
    def size(self) -> int:
        """Return the number of scores that each row has."""
        return self.r_inverse.shape[1]

    @property
    def effects(self) -> Sequence[Array]:
        """Return the value of each level of each fixed effect, given the shifted columns."""
        return self.absorbed.effects_of(self.residual) if self.absorbed else []

    @property
    def basis(self) -> Array:
        """Return B, for which block · B is an orthonormal basis of all exogenous columns."""
        return self.r_inverse

    @cached_property
    def _to_scores(self) -> tuple[Array, bool]:
        """Return [0, r_inverse, residual] as a square, and whether that is triangular."""
        width, k = self.r_inverse.shape
        square = np.zeros((width, width), order="F")
        square[:, -1 - k : -1], square[:, -1] = self.r_inverse, self.residual
        return square, not np.tril(square, -1).any()

    def factors(self, block: Block) -> tuple[Array, Array]:
        """Return Q and the residuals, both times the root of the weights, overwriting the block."""
        (square, triangular), values = self._to_scores, block.weighted()
        both = times_triangle(values, square) if triangular else times(values, square)
        return both[:, -1 - self.r_inverse.shape[1] : -1], both[:, -1]

    def scores(self, block: Block) -> Array:
        """Return each row of Q times its residual, overwriting the block."""
        q, residuals = self.factors(block)
        q *= residuals[:, None]
        return q

    @property
    def has_plain_scores(self) -> bool:
        """Tell whether the scores are those above, and not an estimator's own."""
        return type(self).scores is Regression.scores

    def leverage(self, block: Block, q: Array) -> Array:
        """Return the leverage of a block's rows, from their rows of Q and any fixed effects."""
        leverages = np.einsum("ij,ij->i", q, q)
        return leverages + self.absorbed.leverage(block) if self.absorbed else leverages

    def residuals(self, rows: Rows) -> Array:
        """Return the unweighted residuals of rows of the sample."""
        return times(self.matrix.block(rows).values, self.residual)

    @cached_property
    def lengths(self) -> Array:
        """Return the weighted length of each column of the block."""
        return np.hypot.reduce(self.r_factor, axis=0)

    @property
    def total_weight(self) -> float:
        """Return the sum of the user's weights."""
        return float(self.r_factor[0, 0] ** 2)

    @property
    def unidentified(self) -> int:
        """Count the regressors that the first stage lost, although they are not collinear."""
        if self.problem.instruments is None:
            return 0
        columns = list(self.problem.regressors)
        uninstrumented = independent(
            self.r_factor @ self.problem.pick(columns), self.noise[columns]
        )
        return len(uninstrumented.kept) - len(self.kept)

    @property
    def rank(self) -> int:
        """Return the number of parameters, fixed effects included."""
        return len(self.kept) + (self.absorbed.solver.rank if self.absorbed else 0)

    @cached_property
    def ss_resid(self) -> float:
        return float(np.square(self.r_factor @ self.residual).sum())

    @property
    def ss_about_mean(self) -> float:
        """Return the outcome's sum of squares about its mean, with any fixed effects left in."""
        between = self.absorbed.between[-1] if self.absorbed else 0
        return float(np.square(self.r_factor[1:, -1]).sum() + between)

    @property
    def outcome(self) -> Array:
        """Return the outcome in the coordinates of the R factor."""
        return self.r_factor @ self.problem.pick([-1])[:, 0]

    @cached_property
    def spans_constant(self) -> bool:
        """Tell whether some combination of the regressors and fixed effects is one in every row."""
        if self.absorbed or 0 in self.problem.regressors:
            return True
        left = self.r_factor[:, 0] - self.r_factor @ (self.r_inverse @ self.coordinates[:, 0])
        return bool(np.linalg.norm(left) < 1e-10 * abs(self.r_factor[0, 0]))

    def slope_directions(self) -> Array:
        """Return, as rows, the directions of Q that are orthogonal to a constant in the model."""
        if self.absorbed or not self.spans_constant:
            return np.eye(len(self.kept))
        if 0 in self.problem.regressors:
            return np.eye(len(self.kept))[1:]
        return np.linalg.qr(self.coordinates[:, :1], "complete")[0].T[1:]

    @property
    def is_perfect(self) -> bool:
        """Tell whether the residuals are no more than rounding."""
        return bool(np.sqrt(self.ss_resid) <= self.noise @ np.abs(self.residual))


class Reduction(NamedTuple):
    """All that least squares needs of the rows: any fixed effects, and the R factor of the rest."""

    r_factor: Array
    absorbed: Absorbed | None = None

    def of(self, columns: Sequence[int]) -> "Reduction":
        """Return the reduction of some columns, the constant first."""
        absorbed = self.absorbed.of(np.array(columns)) if self.absorbed else None
        return Reduction(upper(self.r_factor[:, columns]), absorbed)


def check_range(values: Array) -> None:
    """Refuse values whose squares would overflow."""
    if not np.abs(values).max() < _LARGEST:
        raise NbregError(
            "Some values of the model are undefined or too large to square. Rescale the variable "
            "or the weight that is out of range."
        )


def least_squares(
    problem: Problem, known: Reduction | None = None, save_rows: int = 0
) -> Regression:
    """Project the regressors on the instruments, if any, and the outcome on what comes of it.

    A reduction that is `known` already spares the passes over the rows. With fixed effects,
    `save_rows` is the number of rows, if they are in memory and a pass for the scores follows. The
    blocks are then saved for it, since the tables of the effects and of the clusters' sums crowd
    each other out of the cache.
    """
    r_factor, absorbed = known or (None, None)
    if problem.effects and not absorbed:
        absorbed = absorb(problem.matrix, problem.effects, problem.all_rows)
    matrix = absorbed.within(problem.matrix) if absorbed else problem.matrix
    if r_factor is None and absorbed:
        saves = 0 < save_rows * matrix.width <= _MOST_SAVED
        r_factor = absorbed.r_factor(matrix.saving(save_rows) if saves else matrix)
    elif r_factor is None:
        r_factor = matrix.r_factor()
    check_range(r_factor)
    lengths = np.hypot.reduce(r_factor, axis=0)
    noise = problem.rounding * abs(r_factor[0, 0]) + _QR_PRECISION * lengths
    if absorbed:
        noise += (
            absorbed.precision * np.sqrt(absorbed.between) + 1e-3 * absorbed.precision * lengths
        )
    x, y = problem.pick(problem.regressors), problem.pick([-1])[:, 0]
    space, to_space = r_factor, x
    if problem.instruments is not None:
        z = problem.pick(problem.instruments)
        first = independent(r_factor @ z, noise[list(problem.instruments)])
        space, to_space = first.q.T @ r_factor, z[:, first.kept] @ first.inverse
    kept, q, inverse = independent(times(space, x), noise[list(problem.regressors)])
    coordinates = times(q.T, space)
    solved = times(x[:, kept], inverse)
    r_inverse = solved if problem.instruments is None else to_space @ q
    qty = coordinates @ y
    return Regression(
        problem,
        matrix,
        absorbed,
        r_factor,
        noise,
        kept,
        r_inverse,
        coordinates,
        qty,
        y - solved @ qty,
    )
