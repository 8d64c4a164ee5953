"""Least squares, and two-stage least squares, from the triangle of one pass."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import numpy as np

from nbreg.engine.absorb import Absorbed, absorb
from nbreg.engine.rank import independent
from nbreg.engine.tall import Array, Block, Grouping, Rows, Tall, times, times_triangle
from nbreg.errors import NbregError

S = TypeVar("S", bound="Solution")

_QR_PRECISION = 1e-13
_LARGEST = 1e150
_MOST_SAVED = 2**25  # values, which is 256 MiB


@dataclass(frozen=True, eq=False)
class Problem:
    """A regression among the columns of `tall`: 1, then others, then the outcome.

    Each column has had `shift` taken off, and is known to within `rounding`.
    """

    tall: Tall
    shift: Array
    rounding: Array
    regressors: Sequence[int]
    """Their columns. It holds 0 if the model has an intercept."""
    instruments: Sequence[int] | None = None
    """For two stages: all exogenous columns."""
    effects: Sequence[Grouping] = ()
    all_rows: Rows | None = None

    def pick(self, columns: Sequence[int]) -> Array:
        """Combinations that give these columns, with their shifts unless a constant has them."""
        picked = np.eye(self.tall.width)[:, columns]
        if not self.effects and 0 not in self.regressors:
            picked[0] += self.shift[list(columns)]
        return picked


@dataclass(frozen=True, eq=False)
class Solution:
    """An estimate in an orthonormal basis Q of the regressors, where every digit counts.

    This is all that the rest of nbreg knows of an estimator. The coefficients on Q are `target`,
    their errors are sums of `scores`, and their classical covariance is a multiple of I.
    """

    problem: Problem
    tall: Tall
    """The problem's, less any fixed effects."""
    absorbed: Absorbed | None
    triangle: Array
    noise: Array
    """The length of each column's rounding error."""
    kept: list[int]
    """Places in `problem.regressors` of those that are not collinear."""
    to_q: Array
    """block · to_q = Q."""
    coordinates: Array
    """Q'W · block: each column of the block in the basis."""
    target: Array
    """The outcome's coordinates, without any shift that a constant carries."""
    residual: Array
    """block · residual = the residuals."""

    asymptotic: ClassVar[bool] = False
    """Whether tests are z and chi², not t and F."""

    def extended(self, kind: type[S], **changes: Any) -> S:
        """The solution of an estimator that builds on this one."""
        return kind(**{field.name: getattr(self, field.name) for field in fields(self)} | changes)

    def variance(self, n: int) -> float | None:
        """The classical variance of each coefficient on Q, if the estimator has one."""
        return self.ss_resid / (n - self.rank)

    @property
    def effects(self) -> Sequence[Array]:
        """For each fixed effect the value of each level, given the shifted columns."""
        return self.absorbed.effects_of(self.residual) if self.absorbed else []

    @property
    def basis(self) -> Array:
        """block · basis is orthonormal, and spans all that the residuals are orthogonal to."""
        return self.to_q

    @cached_property
    def _to_scores(self) -> tuple[Array, bool]:
        """[0, to_q, residual] as a square, and whether that is a triangle, as in one stage."""
        width, k = self.to_q.shape
        square = np.zeros((width, width), order="F")
        square[:, -1 - k : -1], square[:, -1] = self.to_q, self.residual
        return square, not np.tril(square, -1).any()

    def factors(self, block: Block) -> tuple[Array, Array]:
        """Q and the residuals, both times the root of the weights. It overwrites the block."""
        (square, triangular), values = self._to_scores, block.weighted()
        both = times_triangle(values, square) if triangular else times(values, square)
        return both[:, -1 - self.to_q.shape[1] : -1], both[:, -1]

    def scores(self, block: Block) -> Array:
        q, residuals = self.factors(block)
        q *= residuals[:, None]
        return q

    def leverage(self, block: Block, q: Array) -> Array:
        own = np.einsum("ij,ij->i", q, q)
        return own + self.absorbed.leverage(block) if self.absorbed else own

    def residuals(self, rows: Rows) -> Array:
        """Unweighted, for rows of the sample."""
        return times(self.tall.block(rows).values, self.residual)

    @cached_property
    def lengths(self) -> Array:
        return np.hypot.reduce(self.triangle, axis=0)

    @property
    def total_weight(self) -> float:
        """The sum of the user's weights."""
        return float(self.triangle[0, 0] ** 2)

    @property
    def unidentified(self) -> int:
        """How many regressors were lost in the first stage, although they are not collinear."""
        columns = list(self.problem.regressors)
        own = independent(self.triangle @ self.problem.pick(columns), self.noise[columns])
        return len(own.kept) - len(self.kept)

    @property
    def rank(self) -> int:
        """The number of parameters, fixed effects included."""
        return len(self.kept) + (self.absorbed.solver.rank if self.absorbed else 0)

    @cached_property
    def ss_resid(self) -> float:
        return float(np.square(self.triangle @ self.residual).sum())

    @property
    def is_perfect(self) -> bool:
        """Whether the residuals are no more than rounding."""
        return bool(np.sqrt(self.ss_resid) <= self.noise @ np.abs(self.residual))


def least_squares(problem: Problem, triangle: Array | None = None, save_rows: int = 0) -> Solution:
    """Project the regressors on the instruments, if any, and the outcome on what comes of it.

    Without fixed effects, a `triangle` that is known already spares the pass over the rows.
    With them, `save_rows` is the number of rows, if they are in memory and a pass for the scores
    follows. The blocks are then saved for it, since the tables of the effects and of the clusters'
    sums crowd each other out of the cache.
    """
    absorbed = absorb(problem.tall, problem.effects, problem.all_rows) if problem.effects else None
    tall = absorbed.within(problem.tall) if absorbed else problem.tall
    if absorbed:
        saves = 0 < save_rows * tall.width <= _MOST_SAVED
        triangle = absorbed.triangle(tall.saving(save_rows) if saves else tall)
    elif triangle is None:
        triangle = tall.triangle()
    if not np.abs(triangle).max() < _LARGEST:
        raise NbregError(
            "Some values of the model are undefined or too large to square. Rescale the variable "
            "or the weight that is out of range."
        )
    lengths = np.hypot.reduce(triangle, axis=0)
    noise = problem.rounding * abs(triangle[0, 0]) + _QR_PRECISION * lengths
    if absorbed:
        noise += (
            absorbed.precision * np.sqrt(absorbed.between) + 1e-3 * absorbed.precision * lengths
        )
    x, y = problem.pick(problem.regressors), problem.pick([-1])[:, 0]
    space, to_space = triangle, x
    if problem.instruments is not None:
        z = problem.pick(problem.instruments)
        first = independent(triangle @ z, noise[list(problem.instruments)])
        space, to_space = first.q.T @ triangle, z[:, first.kept] @ first.inverse
    kept, q, inverse = independent(times(space, x), noise[list(problem.regressors)])
    coordinates = times(q.T, space)
    solved = times(x[:, kept], inverse)
    to_q = solved if problem.instruments is None else to_space @ q
    target = coordinates @ y
    return Solution(
        problem,
        tall,
        absorbed,
        triangle,
        noise,
        kept,
        to_q,
        coordinates,
        target,
        y - solved @ target,
    )
