"""Maximum likelihood by Newton's method, each step a weighted least squares.

Nothing is kept for a row between passes, so it runs on any source.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from nbreg.engine.least_squares import Problem, Solution, least_squares
from nbreg.engine.likelihoods import Likelihood
from nbreg.engine.tall import Array, Block, Rows, Tall, times

MAX_STEPS = 100
_SETTLED = 1e-7  # the largest change of any row's η, as a share of 1 + |η|
_SEPARATED = 1e-9  # the largest change that lowers a row's ℓ, as a share of the largest of all
_FARTHEST = 1e8  # a working residual beyond this would cost the other rows their digits
_HALVINGS = 40


class Index(NamedTuple):
    """η = block · `slopes`, plus a value for the row's level of each fixed effect."""

    slopes: Array
    effects: Sequence[Array]

    @classmethod
    def fitted_by(cls, solution: Solution) -> "Index":
        slopes = -solution.residual
        slopes[-1] = 0
        return cls(slopes, solution.effects)

    def plus(self, other: "Index", share: float = 1) -> "Index":
        effects = [a + share * b for a, b in zip(self.effects, other.effects, strict=True)]
        return Index(self.slopes + share * other.slopes, effects)


class NoMaximum(Exception):
    """Newton's method is still moving by `step`: for ever if the outcomes are `separated`."""

    def __init__(self, step: Index, separated: bool) -> None:
        self.step, self.separated = step, separated


class _Trial(NamedTuple):
    """The likelihood after a step, and the largest values over the rows that tell where it leads."""

    kernel: float
    change: float
    relative_change: float
    harm: float
    """The largest change of η that works against a row's likelihood in the end."""
    miss: float
    """Negative if the sign of η foretells every outcome."""

    def merge(self, other: "_Trial") -> "_Trial":
        return _Trial(self.kernel + other.kernel, *map(max, self[1:], other[1:]))


@dataclass(frozen=True, eq=False)
class Glm:
    """A likelihood on the columns of `problem`, whose weights sum to `total_weight`."""

    problem: Problem
    likelihood: Likelihood
    mean: float
    total_weight: float

    def outcome(self, values: Array) -> Array:
        return values[:, -1] + self.problem.shift[-1]

    def index(self, index: Index, values: Array, rows: Rows) -> Array:
        result = times(values, index.slopes)
        for effect, levels in zip(self.problem.effects, index.effects, strict=True):
            result += levels.take(rows.codes(effect.key))
        return result

    def start(self) -> Solution:
        """The regression of the working outcome at means halfway from ȳ to each row's y."""

        def working(values: Array, rows: Rows) -> tuple[Array, Array]:
            y = self.outcome(values)
            index = self.likelihood.link((y + self.mean) / 2)
            score, information = self.likelihood.derivatives(y, index)
            return index + score / information, information

        return self._regress(working)

    def maximise(self, start: Solution) -> "Maximum":
        """Raises NoMaximum where there is none to be found."""
        index = self._null()
        step, best = Index.fitted_by(start).plus(index, -1), self._null_kernel(index)
        solution = start
        for _ in range(MAX_STEPS):
            index, trial = self._climb(index, step, best)
            if trial.relative_change < _SETTLED and solution is not start:
                return self._maximum(solution, index, trial.kernel)
            if trial.miss < 0:
                raise NoMaximum(index, separated=True)
            if trial.harm < _SEPARATED * trial.change and trial.change > 1e-3:
                raise NoMaximum(step, separated=True)
            solution, best = self._newton(index), trial.kernel
            if solution.kept != start.kept:
                break
            step = Index.fitted_by(solution)
        raise NoMaximum(step, separated=False)

    def _newton(self, index: Index) -> Solution:
        """The regression of score/information, weighted by the information: Newton's step."""

        def working(values: Array, rows: Rows) -> tuple[Array, Array]:
            at = self.index(index, values, rows)
            score, information = self.likelihood.derivatives(self.outcome(values), at)
            information = np.maximum(information, np.abs(score) / _FARTHEST + 1e-300)
            return score / information, information

        return self._regress(working)

    def _regress(self, working: Callable[[Array, Rows], tuple[Array, Array]]) -> Solution:
        """Least squares with the outcome and the weights that `working` makes of a block."""
        problem = self.problem

        def fill(rows: Rows, out: Array) -> Array:
            weights = problem.tall.fill(rows, out)
            out[:, -1], information = working(out, rows)
            return information if weights is None else information * weights

        shift, rounding = (np.append(own[:-1], 0) for own in (problem.shift, problem.rounding))
        tall = Tall(problem.tall.sample, problem.tall.width, fill)
        return least_squares(replace(problem, tall=tall, shift=shift, rounding=rounding))

    def _climb(self, index: Index, step: Index, best: float) -> tuple[Index, _Trial]:
        """Take the step, or as much of it as raises the likelihood above `best`."""
        whole = trial = self._try(index, step, 1)
        share = 1.0
        # A short step is safe, and what it gains may be less than the rounding of the sum.
        while not (trial.kernel >= best or trial.change < 0.01) and share > 2.0**-_HALVINGS:
            share /= 2
            trial = self._try(index, step, share)
        return index.plus(step, share), whole._replace(kernel=trial.kernel, miss=trial.miss)

    def _try(self, index: Index, step: Index, share: float) -> _Trial:
        def per_block(block: Block) -> _Trial:
            values, weights, rows = block
            y, change = self.outcome(values), share * self.index(step, values, rows)
            after = self.index(index, values, rows) + change
            size, side = np.abs(change), self.likelihood.side(y)
            return _Trial(
                _total(self.likelihood.kernel(y, after), weights),
                size.max(),
                (size / (1 + np.abs(after))).max(),
                (size * (side * change <= 0)).max(),
                -(side * after).min(),
            )

        def per_chunk(blocks: Iterator[Block]) -> _Trial:
            return reduce(_Trial.merge, map(per_block, blocks))

        return self.problem.tall.fold(per_chunk, _Trial.merge)

    def _null(self) -> Index:
        """The same mean for all rows: ȳ, if there is a constant to give it."""
        problem, constant = self.problem, self.likelihood.link(np.array(self.mean))
        null = Index(np.zeros(problem.tall.width), [np.zeros(e.size) for e in problem.effects])
        if problem.effects:
            null.effects[0][:] = constant
        elif 0 in problem.regressors:
            null.slopes[0] = constant
        return null

    def _null_kernel(self, null: Index) -> float:
        return self.kernel_at(null.effects[0][0] if null.effects else null.slopes[0])

    def kernel_at(self, constant: float) -> float:
        """Σ w·kernel where all rows have the same η. The kernel is linear in y."""
        top = max(self.mean, 1.0)
        at_zero, at_top = self.likelihood.kernel(np.array([0, top]), np.full(2, constant))
        return float(self.total_weight * (at_zero + (at_top - at_zero) * self.mean / top))

    def _maximum(self, last: Solution, index: Index, kernel: float) -> "Maximum":
        target = last.coordinates @ index.slopes
        return last.extended(Maximum, target=target, glm=self, index=index, kernel=kernel)


@dataclass(frozen=True, eq=False)
class Maximum(Solution):
    """The last of the regressions, whose weights are the observed information."""

    glm: Glm
    index: Index
    kernel: float

    asymptotic = True

    @property
    def effects(self) -> Sequence[Array]:
        return self.index.effects

    @property
    def total_weight(self) -> float:
        return self.glm.total_weight

    @property
    def is_perfect(self) -> bool:
        return bool(np.sqrt(self.ss_resid) <= 1e-10 * self.lengths[0])

    def variance(self, n: int) -> float:
        """The inverse information, with the user's weights scaled to a mean of one."""
        return self.total_weight / n

    def residuals(self, rows: Rows) -> Array:
        glm = self.glm
        values = glm.problem.tall.block(rows).values
        mean = glm.likelihood.family.mean(glm.index(self.index, values, rows))
        return glm.outcome(values) - mean

    @cached_property
    def log_likelihoods(self) -> Array:
        """Σ wℓ of this model, and of a constant alone."""
        glm, constant = self.glm, np.zeros(())
        if not glm.likelihood.binary:
            constant = glm.problem.tall.total(
                lambda b: _total(glm.likelihood.constant(glm.outcome(b.values)), b.weights)
            )
        null = glm.kernel_at(float(glm.likelihood.link(np.array(glm.mean))))
        return np.array([self.kernel, null]) + constant


def _total(values: Array, weights: Array | None) -> Any:
    return (values if weights is None else values * weights).sum()
