"""How the estimates move if each cluster, or each row, counts some other number of times."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, lapack, null_space

from nbreg.design.rows import Rows, SampleRows
from nbreg.design.sample import Sample
from nbreg.engine.blocked import Array, Grouping
from nbreg.estimators import estimator_of
from nbreg.estimators.base import Solution, Task
from nbreg.language.spec import Spec
from nbreg.registry import Capability
from nbreg.sources.columns import as_labels
from nbreg.variance.cluster_rows import WholeBasis, condensed, split_effects

_MOST_DUMMIES = 100  # Past this, it is quicker to absorb the effects again.
_SINGULAR = 1e-10
_TRACE = 1e-12
"""The weight of a unit that is left out, where an estimator needs every cohort to have some. What
rests on such units alone shows by the growth of its variance."""
NEGLIGIBLE = 1e-5
"""An estimate is not lost if it has less than this part in a direction that is."""


class Move(NamedTuple):
    """The change in the estimates, in the basis of the scores."""

    step: Array
    lost: Array
    """A row for each direction about which the reweighted sample says nothing."""


def reweighting(solution: Solution, task: Task, spec: Spec, way: Grouping | None) -> "Refits":
    """Return the quickest way to estimate a model again. Without clusters, rows are the units."""
    sample = solution.scored_sample(task.sample)
    is_linear = Capability.SUM_OF_SQUARES in estimator_of(spec).provides
    dummies = sum(effect.size for effect in split_effects(solution, sample, way)[1])
    kind = _Updates if is_linear and dummies <= _MOST_DUMMIES else Refits
    return kind(solution, task, spec, sample, way)


class Refits:
    """Any estimator is run again, with each unit's weight multiplied and the same columns."""

    def __init__(
        self, solution: Solution, task: Task, spec: Spec, sample: Sample, way: Grouping | None
    ) -> None:
        self.solution, self.task, self.sample, self.way = solution, task, sample, way
        self.estimator = estimator_of(spec).suited_to(task.sample)

    def without(self, cluster: int) -> Move:
        """Return the move from leaving one cluster out."""
        assert self.way
        return self.move(1.0 * (np.arange(self.way.size) != cluster))

    def move(self, multipliers: Array) -> Move:
        """Return the move from counting each unit so many times, or raise the estimator's error."""
        compares_groups = Capability.TREATMENT_EFFECTS in self.estimator.provides
        least = _TRACE if compares_groups else 0
        refit = self.estimator.solve(self._reweighted(np.maximum(multipliers, least)))
        (slopes, ancillary, root), new = self.solution.parameters, refit.parameters
        columns = self.solution.problem.pick(self.solution.problem.regressors)
        kept = columns[:, self.solution.kept]
        ours, theirs = self.solution.coordinates @ kept, refit.coordinates @ kept
        to_new_basis = np.linalg.solve(ours.T, theirs.T).T
        steps = np.linalg.lstsq(to_new_basis, new.slopes.T - to_new_basis @ slopes.T)[0]
        step = np.append(steps.T, new.ancillary - ancillary)
        unknown = null_space(to_new_basis).T
        lost = block_diag(*[unknown] * len(slopes), np.zeros((0, len(ancillary))))
        if root is not None:
            step, lost = np.linalg.solve(root, step), np.linalg.solve(root, lost.T).T
        if compares_groups and root is not None and new.root is not None:
            axes, growths, _ = np.linalg.svd(np.linalg.solve(root, new.root))
            lost = np.vstack([lost, axes.T[growths > _TRACE**-0.25]])
        return Move(step, lost / np.linalg.norm(lost, axis=1, keepdims=True))

    def _reweighted(self, multipliers: Array) -> Task:
        sample, way = self.sample, self.way
        if way is None:  # An estimator may read other rows than the scores', so go by the data's.
            multipliers = np.bincount(sample.positions("se: bootstrap"), multipliers)

        def of(rows: Rows) -> Array:
            if way and rows.sample is sample:
                return multipliers[rows.codes(way.key)]
            if way:
                labels = as_labels(rows.column(way.key))
                return multipliers[sample.groups(way.key).locate(labels, way.key)]
            if not isinstance(rows, SampleRows):
                return np.ones(rows.n)
            positions, span = rows.selection.positions, slice(None) if rows.at is None else rows.at
            return multipliers[span if positions is None else positions[span]]

        weighting = self.task.weighting
        return self.task.weighted(lambda rows: of(rows) * (weighting.of(rows) if weighting else 1))


class _Updates(Refits):
    """Least squares needs only each unit's cross products, and no further pass over the data."""

    def __init__(
        self, solution: Solution, task: Task, spec: Spec, sample: Sample, way: Grouping | None
    ) -> None:
        super().__init__(solution, task, spec, sample, way)
        basis = WholeBasis.of(solution, sample, way)
        if way:
            self.parts = condensed(solution, way, basis.weighted)
        else:
            self.parts = solution.matrix.reduce(lambda b: [basis.weighted(b)], list.__add__)
        self.rows = np.vstack(self.parts)
        self.sizes = np.array([len(part) for part in self.parts]) if way else 1
        self.products = self.rows.T @ self.rows

    def without(self, cluster: int) -> Move:
        return self._solved(self.products - self.parts[cluster].T @ self.parts[cluster])

    def move(self, multipliers: Array) -> Move:
        return self._solved(self.rows.T * multipliers.repeat(self.sizes) @ self.rows)

    def _solved(self, products: Array) -> Move:
        """Regress the residuals, which come last, on the basis."""
        values, axes, _ = lapack.dsyevd(products[:-1, :-1])
        known, k = values > _SINGULAR, self.solution.size
        step = axes[:k, known] @ (products[-1, :-1] @ axes[:, known] / values[known])
        return Move(step, axes[:k, ~known].T)
