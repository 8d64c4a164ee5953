"""Maximum likelihood by Newton's method, each step a weighted least squares.

Nothing is kept for a row between passes, so it runs on any source.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nbreg.engine.blocked import Array, Block, BlockedMatrix, Rows, gram, times
from nbreg.engine.least_squares import Problem, Regression, least_squares
from nbreg.engine.likelihoods import Likelihood
from nbreg.engine.newton import Divergence, weighted

MAX_STEPS = 100
PILOT_ROWS = 10_000
_SHORT = 0.1  # a step that changes no η by more barely moves the weights, so it cannot overshoot
_SETTLED = 1e-6  # the largest change of any row's η, as a share of 1 + |η|
_SEPARATED = 1e-9  # the largest change that lowers a row's ℓ, as a share of the largest of all
_FLAT = 1e6  # how far η can move in a row, as a share of 1 + |η|, for a weighted spread of one
_FARTHEST = 1e12  # a working residual beyond this would cost the other rows their digits
_FAINT = 1e-10  # a row with less than this share of all weight may be lost on crossed effects
_HALVINGS = 40


class Index(NamedTuple):
    """An Index gives η as block · `slopes`, plus a value for the row's level of each effect."""

    slopes: Array
    effects: Sequence[Array]

    @classmethod
    def fitted_by(cls, solution: Regression) -> "Index":
        """Return the index whose η is a regression's fitted values."""
        slopes = -solution.residual
        slopes[-1] = 0
        return cls(slopes, solution.effects)

    def plus(self, other: "Index", share: float = 1) -> "Index":
        effects = [a + share * b for a, b in zip(self.effects, other.effects, strict=True)]
        return Index(self.slopes + share * other.slopes, effects)


class _Trial(NamedTuple):
    """A trial has the likelihood after a step, and maxima over rows that tell where it leads."""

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
    """A Glm is a likelihood on the `n` rows of `problem`, whose outcome has the weighted `mean`."""

    problem: Problem
    likelihood: Likelihood
    n: int
    mean: float
    total_weight: float
    offset: Callable[[Rows], Array] | None = None
    """It gives what each row's η has beside that of an Index."""

    def outcome(self, values: Array) -> Array:
        """Return the outcome of a block, with its shift put back."""
        return values[:, -1] + self.problem.shift[-1]

    def linear_predictor(self, index: Index, values: Array, rows: Rows) -> Array:
        """Return η for each row of a block."""
        return self._plus_offset(self._change(index, values, rows), rows)

    def _plus_offset(self, index: Array, rows: Rows, sign: int = 1) -> Array:
        return index + sign * self.offset(rows) if self.offset else index

    def _change(self, index: Index, values: Array, rows: Rows) -> Array:
        """Return η without the offset, which for a step is the change that it makes."""
        result = times(values, index.slopes)
        for effect, levels in zip(self.problem.effects, index.effects, strict=True):
            result += levels.take(rows.codes(effect.key))
        return result

    def start(self) -> Regression:
        """Run the first regression: a step from the pilot, or else a fit of η to each row's y."""
        if self._pilot:
            return self._newton(self._pilot)

        def working(values: Array, rows: Rows) -> tuple[Array, Array]:
            index = self.likelihood.link.inverse((self.outcome(values) + self.mean) / 2)
            residual, information = self._working(values, index)
            return self._plus_offset(index + residual, rows, -1), information

        return self._regress(working)

    def maximise(self, start: Regression) -> tuple[Regression, Index]:
        """Return the last regression and the maximum, or raise Divergence if there is none."""
        solution, index, best = start, self._pilot or self._null(), None
        step = Index.fitted_by(start).plus(index, 0 if self._pilot else -1)
        for done in range(MAX_STEPS):
            if (change := self._bound(step)) < _SHORT:
                index, best = index.plus(step), None
            else:
                index, best, change = self._climb(index, step, best)
            if change < _SETTLED and (done or self._pilot):
                self._check_curvature(solution, index)
                qty = solution.coordinates @ index.slopes
                return replace(solution, qty=qty), index
            if (following := self._newton(index)).kept != start.kept:
                break
            solution, step = following, Index.fitted_by(following)
        self._check_curvature(solution, index)
        raise Divergence(step, is_separated=False)

    def _check_curvature(self, solution: Regression, index: Index) -> None:
        """Raise Divergence for separation: a direction that only rows of certain outcome inform."""
        if not solution.kept:
            return
        slopes = solution.r_inverse[:, (self._extremes @ np.abs(solution.r_inverse)).argmax()]
        slopes = slopes * solution.lengths[0]
        flattest = Index(slopes, solution.absorbed.effects_of(-slopes) if solution.absorbed else [])
        if self._bound(flattest) > _FLAT and self._try(index, flattest, 1).relative_change > _FLAT:
            raise Divergence(flattest, is_separated=True)
        if len(self.problem.effects) > 1 and self._faintest(index) < _FAINT:
            self._check_effects()

    def _faintest(self, index: Index) -> float:
        """Return the least share of the weighted means that a count of zero has."""

        def per_block(block: Block) -> float:
            means = np.exp(self.linear_predictor(index, block.values, block.rows))
            return weighted(means, block)[self.outcome(block.values) == 0].min(initial=np.inf)

        return self.problem.matrix.reduce(per_block, min) / (self.mean * self.total_weight)

    def _check_effects(self) -> None:
        """Raise Divergence if the fixed effects separate the counts of zero from the others.

        That depends only on which counts are zero, so just that is fitted, without the regressors
        and weights that can hide a row from Newton's step.
        """
        matrix, zeros = self.problem.matrix, np.zeros(2)

        def fill(rows: Rows, out: Array) -> None:
            out[:, 0], out[:, 1] = 1, self.outcome(matrix.block(rows).values) > 0

        plain = BlockedMatrix(matrix.sample, 2, fill)
        mean = plain.total(lambda block: block.values[:, 1].sum()) / self.n
        problem = replace(self.problem, matrix=plain, shift=zeros, rounding=zeros, regressors=[])
        pattern = Glm(problem, self.likelihood, self.n, float(mean), self.n)
        try:
            pattern.maximise(pattern.start())
        except Divergence as failure:
            step = Index(np.zeros(matrix.width), failure.step.effects)
            raise Divergence(step, failure.is_separated) from None

    @cached_property
    def _pilot(self) -> Index | None:
        """For many rows, find a start so near the maximum that two regressions mostly suffice.

        It is the fit to a few of the rows, moved twice by the scores of all and the information
        of those few. Such a step costs about half a regression.
        """
        # The few rows would multiply out the many dummies that a whole pass only sums by level.
        has_groups = self.problem.effects or self.problem.matrix.dummies
        if has_groups or self.offset or self.n < 4 * PILOT_ROWS:
            return None
        matrix, values, weights = self.problem.matrix.thinned(min(self.n // PILOT_ROWS, 32) | 1)
        y = self.outcome(values)
        if y.min() == y.max():
            return None
        mean, problem = float(np.average(y, weights=weights)), replace(self.problem, matrix=matrix)
        few = Glm(
            problem, self.likelihood, len(y), mean, len(y) if weights is None else weights.sum()
        )
        try:
            last, index = few.maximise(few.start())
        except Divergence:
            return None
        before, share = 2.0, few.total_weight / self.total_weight
        for _ in range(2):
            step = share * times(last.r_inverse, times(last.r_inverse.T, self._gradient(index)))
            if not (change := np.abs(times(values, step)).max()) < before:
                return None
            index, before = index.plus(Index(step, [])), change
        return index

    def _gradient(self, index: Index) -> Array:
        """Return the gradient of the log likelihood in the block's columns."""

        def per_block(block: Block) -> Array:
            predictor = self.linear_predictor(index, block.values, block.rows)
            score = self.likelihood.derivatives(self.outcome(block.values), predictor)[0]
            return gram(block.values, weighted(score, block)[:, None])[:, 0]

        return self.problem.matrix.total(per_block)

    def _working(self, values: Array, index: Array) -> tuple[Array, Array]:
        """Return the working residuals at these values of η, and the information of each row."""
        score, information = self.likelihood.derivatives(self.outcome(values), index)
        information = np.maximum(information, np.abs(score) / _FARTHEST + 1e-300)
        return score / information, information

    def _newton(self, index: Index) -> Regression:
        """Find Newton's step, by regressing score/information with the information as weights."""
        return self._regress(
            lambda x, rows: self._working(x, self.linear_predictor(index, x, rows))
        )

    def _regress(self, working: Callable[[Array, Rows], tuple[Array, Array]]) -> Regression:
        """Run least squares with the outcome and the weights that `working` makes of a block."""
        problem = self.problem

        def fill(rows: Rows, out: Array) -> Array:
            weights = problem.matrix.fill(rows, out)
            out[:, -1], information = working(out, rows)
            return information if weights is None else information * weights

        shift, rounding = (
            np.append(by_column[:-1], 0) for by_column in (problem.shift, problem.rounding)
        )
        matrix = replace(problem.matrix, fill=fill)
        return least_squares(replace(problem, matrix=matrix, shift=shift, rounding=rounding))

    def _bound(self, step: Index) -> float:
        """Return the most that a step could change any η, which is known without a pass."""
        return np.abs(step.slopes) @ self._extremes + sum(
            abs(levels).max() for levels in step.effects
        )

    @cached_property
    def _extremes(self) -> Array:
        """Return the largest absolute value of each column."""

        def per_block(block: Block) -> Array:
            return np.abs(block.values, out=block.values).max(axis=0)

        return self.problem.matrix.reduce(per_block, np.maximum)

    def _climb(self, index: Index, step: Index, best: float | None) -> tuple[Index, float, float]:
        """Take as much of a step as raises the kernel from `best`, unless it shows separation.

        Returns where it ends, the kernel there, and the relative change that the whole step makes.
        """
        whole = trial = self._try(index, step, 1)
        if whole.miss < 0:
            raise Divergence(index.plus(step), is_separated=True)
        if whole.harm < _SEPARATED * whole.change and whole.change > 1e-3:
            raise Divergence(step, is_separated=True)
        share, best = 1.0, self._try(index, step, 0).kernel if best is None else best
        while not (trial.kernel >= best or trial.change < _SHORT) and share > 2.0**-_HALVINGS:
            share /= 2
            trial = self._try(index, step, share)
        return index.plus(step, share), trial.kernel, whole.relative_change

    def _try(self, index: Index, step: Index, share: float) -> _Trial:
        """Make a pass to see where a `share` of a step from `index` leads."""

        def per_block(block: Block) -> _Trial:
            values, _, rows = block
            y, change = self.outcome(values), share * self._change(step, values, rows)
            before, size = self.linear_predictor(index, values, rows), np.abs(change)
            after, side = before + change, self.likelihood.side(y)
            return _Trial(
                weighted(self.likelihood.kernel(y, after), block).sum(),
                size.max(),
                (size / (1 + np.abs(before))).max(),
                (size * (side * change <= 0)).max(),
                -(side * self._plus_offset(after, rows, -1)).min(),
            )

        return self.problem.matrix.reduce(per_block, _Trial.merge)

    def _null(self) -> Index:
        """Return the index that gives all rows one mean, which is ȳ if there is a constant."""
        problem, constant = self.problem, self.likelihood.link.inverse(np.array(self.mean))
        null = Index(np.zeros(problem.matrix.width), [np.zeros(e.size) for e in problem.effects])
        if problem.effects:
            null.effects[0][:] = constant
        elif 0 in problem.regressors:
            null.slopes[0] = constant
        return null

    def restricted(self, start: Index, free: Array) -> float:
        """Return the greatest log likelihood if the slopes may only move from `start` along `free`.

        It is NaN if Newton's method finds none.
        """
        whole, width = self.problem, free.shape[1] + 2
        ends = np.eye(whole.matrix.width)[:, [0, -1]]
        columns = np.column_stack([ends[:, 0], free, ends[:, 1]])

        def fill(rows: Rows, out: Array) -> Array | None:
            values, weights, _ = whole.matrix.block(rows)
            out[:] = times(values, columns)
            return weights

        def offset(rows: Rows) -> Array:
            return self.linear_predictor(start, whole.matrix.block(rows).values, rows)

        problem = replace(
            whole,
            matrix=BlockedMatrix(whole.matrix.sample, width, fill),
            shift=np.append(np.zeros(width - 1), whole.shift[-1]),
            rounding=np.zeros(width),
            regressors=range(1, width - 1),
        )
        narrower = replace(self, problem=problem, offset=offset)
        try:
            return sum(narrower._log_likelihood(narrower.maximise(narrower.start())[1]))
        except Divergence:
            return np.nan

    def log_likelihoods(self, index: Index) -> Array:
        """Return the weighted log likelihood at `index`, and that of a constant and any offset."""
        kernel, constant = self._log_likelihood(index)
        if self.offset:
            problem = replace(self.problem, regressors=[0], effects=(), all_rows=None)
            null = replace(self, problem=problem)
            baseline = null._log_likelihood(null.maximise(null.start())[1])[0]
        else:
            baseline = self.total_weight * self.likelihood.null(self.mean)
        return np.array([kernel, baseline]) + constant

    def _log_likelihood(self, index: Index) -> Array:
        """Return the weighted sums of the kernel at `index`, and of the rest of ℓ."""

        def per_block(block: Block) -> Array:
            values, _, rows = block
            y, predictor = self.outcome(values), self.linear_predictor(index, values, rows)
            parts = self.likelihood.kernel(y, predictor), self.likelihood.constant(y)
            return weighted(np.array(parts), block).sum(axis=1)

        return self.problem.matrix.total(per_block)
