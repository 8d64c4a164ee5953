"""What all likelihoods share that have several indexes, or parameters beside the coefficients."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nbreg.design.coding import Regressor
from nbreg.design.design import Design
from nbreg.design.rows import Rows
from nbreg.engine.blocked import Array, Block, times
from nbreg.engine.least_squares import Regression
from nbreg.engine.newton import Derivatives, Divergence, Objective, Point
from nbreg.engine.responses import Response
from nbreg.errors import NbregError, listing
from nbreg.estimators.base import Label, LikelihoodSolution, Parameters, Task
from nbreg.inference.estimates import Estimates
from nbreg.language.terms import key_label
from nbreg.registry import Capability, capabilities
from nbreg.sources.columns import Labels, level_text

PILOT_ROWS = 10_000
JOINT = capabilities(
    "COEFFICIENTS SCORES WEIGHTS FULL_COVARIANCE MEANS EXOGENOUS EXACT_REGRESSORS ADDED_TERMS "
    "LIKELIHOOD"
)
"""What every estimator provides that is fitted by `maximise`."""
NO_LEVERAGE: Mapping[str | Capability, str] = {
    Capability.LEVERAGE: "a row has several scores, and no leverage. Use se: robust."
}


class Levels(NamedTuple):
    """The levels of an outcome in their order, their rows, and its categories that have none."""

    texts: list[str]
    counts: Array
    empty: list[str]

    @classmethod
    def of(cls, task: Task, name: str, most: int) -> "Levels":
        """Learn the levels, or refuse a single one or more than `most`."""
        outcome = task.design.outcome
        groups, order = task.sample.groups(outcome), task.sample.order(outcome)
        if len(order) == 1:
            raise task.constant_outcome()
        if len(order) > most:
            raise NbregError(
                f"{outcome} has {len(order):,} values, and {name} takes at most {most}. "
                f"Use a linear model, or make bands with cut({outcome}, ...).",
                outcome.at,
            )
        column = task.sample.head.column(outcome)
        declared = column.levels if isinstance(column, Labels) and column.ordered else []
        empty = [level_text(level) for level in declared if level not in groups.levels]
        return cls([groups.texts[place] for place in order], groups.counts[order], empty)

    def notes(self) -> Iterator[str]:
        if self.empty:
            yield f"The model leaves out the outcome's empty categories: {listing(self.empty)}."


class Distribution(ABC):
    """The distribution of the outcome, given its linear indexes and ancillary parameters."""

    responses: Sequence[Response]
    """How the mean, or the probability of each level, follows the parameters."""
    named_responses: Mapping[str, Response] = {}
    """What a request may pick with `on`, if that is not the levels."""
    start: tuple[Array, Array]
    """A constant for each index, and the ancillary parameters, that fit the outcome roughly."""
    logged: str = ""
    """The name in `glance` of the number whose log is the last ancillary parameter, if any is."""
    statistics: Mapping[str, float] = {}
    """What `glance` gains about the outcome."""

    @abstractmethod
    def derivatives(
        self, outcome: Array, indexes: Array, ancillary: Array, rows: Rows
    ) -> Derivatives:
        """Return each row's log likelihood, scores and observed information."""

    def check(self, ancillary: Array) -> None:  # noqa: B027
        """Raise an NbregError if the ancillary parameters have run to their boundary."""

    def rows(self, columns: Sequence[Regressor]) -> Sequence[Regressor]:
        """List the rows of the table, as `Solution.rows` does."""
        return columns

    def reported(self, parameters: Estimates) -> Estimates:
        """Turn the parameters into those of the table, which has no ancillary ones by default."""
        slopes = np.eye(len(parameters.values))[: len(parameters.values) - len(self.start[1])]
        return parameters.transform([], slopes @ parameters.values, slopes)

    def notes(self, label: Label) -> Iterator[str]:
        """Yield the sentences that a paper's reader needs about the outcome."""
        yield from ()


@dataclass(frozen=True, eq=False)
class JointSolution(LikelihoodSolution):
    """A maximum in all the parameters together."""

    distribution: Distribution
    objective: Objective
    maximum: Point
    null_log_likelihood: Callable[[], float]
    """It fits constants alone, which only the measures of fit need."""
    design: Design

    @cached_property
    def _root(self) -> Array:
        """L, where L·L' is the inverse of the information."""
        return np.linalg.inv(np.linalg.cholesky(self.maximum.information)).T

    @property
    def parameters(self) -> Parameters:
        return Parameters(*self.objective.split(self.maximum.parameters), self._root)

    @property
    def size(self) -> int:
        return len(self.maximum.parameters)

    @property
    def rank(self) -> int:
        return self.size

    @property
    def is_perfect(self) -> bool:
        return False

    @cached_property
    def log_likelihoods(self) -> Array:
        return np.array([self.maximum.log_likelihood, self.null_log_likelihood()])

    @property
    def responses(self) -> Sequence[Response]:
        return self.distribution.responses

    @property
    def named_responses(self) -> Mapping[str, Response]:
        return self.distribution.named_responses or super().named_responses

    def rows(self, columns: Sequence[Regressor]) -> Sequence[Regressor]:
        return self.distribution.rows(columns)

    def reported(self, parameters: Estimates) -> Estimates:
        return self.distribution.reported(parameters)

    def notes(self, label: Label) -> Iterator[str]:
        return self.distribution.notes(label)

    def statistics(self, n: int) -> dict[str, float]:
        statistics = super().statistics(n)
        if name := self.distribution.logged:
            statistics[name] = float(np.exp(self.maximum.parameters[-1]))
        return {**statistics, **self.distribution.statistics}

    @property
    def logged(self) -> str:
        return self.distribution.logged

    def restricted(self, nearest: Array, free: Array) -> float:
        start = self.maximum.parameters + self._root @ nearest
        try:
            point = self.objective.maximise(start, self.total_weight, self._root @ free)
        except Divergence:
            return np.nan
        return point.log_likelihood

    def scores(self, block: Block) -> Array:
        return times(self.objective.scores(block, self.maximum.parameters), self._root)

    def among_scores(self, directions: Array) -> Array:
        return self.parameters.among_scores(directions)

    def residuals(self, rows: Rows) -> Array:
        if len(self.responses) > 1:
            raise NbregError(
                "This model gives each level of the outcome a probability, so a row has no single "
                "fitted value or residual. Ask predict."
            )
        values, (slopes, ancillary, _) = self.matrix.block(rows).values, self.parameters
        indexes = times(values, self.r_inverse @ slopes.T) + self.design.offsets(rows)[:, None]
        mean = self.responses[0].evaluate(indexes, ancillary)[0]
        return values[:, -1] + self.problem.shift[-1] - mean


def maximise(task: Task, distribution: Distribution, name: str) -> JointSolution:
    """Fit the model, from the distribution's rough constants. Errors call it by `name`."""
    task, design = task.for_likelihood(), task.design
    regression, shift = task.regress(), task.problem.shift[-1]
    constants, weight = distribution.start[0], regression.total_weight
    if design.offset:
        if len(constants) > 1:
            message = f"The {name} model has several equations, and an offset belongs to one."
            raise NbregError(f"{message} Write {design.offset} as a plain term.", design.offset.at)
        constants = constants - task.sample.summary(design.offset).mean

    def derivatives(block: Block, indexes: Array, ancillary: Array) -> Derivatives:
        if design.offset:
            indexes = indexes + design.offsets(block.rows)[:, None]
        return distribution.derivatives(block.values[:, -1] + shift, indexes, ancillary, block.rows)

    def objective(basis: Array) -> Objective:
        return Objective(regression.matrix, basis, len(constants), derivatives, distribution.check)

    def null_log_likelihood() -> float:
        null = objective(np.eye(design.width)[:, :1])
        try:
            return _climb(null, task, np.append(constants, ancillary), weight).log_likelihood
        except Divergence:
            return np.nan

    whole, ancillary = objective(regression.r_inverse), distribution.start[1]
    start = np.append(np.outer(constants, regression.coordinates[:, 0]), ancillary)
    try:
        maximum = _climb(whole, task, start, weight)
    except Divergence as failure:
        slopes = whole.split(failure.step)[0] @ regression.r_inverse.T
        terms = moving_terms(design, regression, np.abs(slopes).max(axis=0))
        raise no_maximum(name, design.outcome.label, terms, failure.is_separated) from None
    return regression.extended(
        JointSolution,
        distribution=distribution,
        objective=whole,
        maximum=maximum,
        null_log_likelihood=null_log_likelihood,
        design=design,
    )


def _climb(objective: Objective, task: Task, start: Array, total_weight: float) -> Point:
    """Find the maximum. In a long sample, start from that of a few rows, if they have one."""
    if task.sample.source.in_memory and task.sample.n_rows > 3 * PILOT_ROWS:
        few = task.problem.matrix.block(task.sample.spread(PILOT_ROWS))
        with suppress(Divergence, NbregError):
            return objective.maximise(objective.approach(start, few, total_weight), total_weight)
    return objective.maximise(start, total_weight)


def moving_terms(
    design: Design, regression: Regression, slopes: Array, effects: Sequence[Array] = ()
) -> list[str]:
    """Name the terms and fixed effects that matter to the spread of a step, largest first."""
    spreads = np.hypot.reduce(regression.r_factor[1:], axis=0) / regression.lengths[0]
    sizes = {
        f"the {key_label(effect.key)} fixed effects": np.ptp(levels)
        for effect, levels in zip(regression.problem.effects, effects, strict=True)
    }
    for column, size in zip(design.slopes, np.abs(slopes * spreads)[1:], strict=False):
        sizes[column.term.label] = max(size, sizes.get(column.term.label, 0))
    names = sorted(sizes, key=sizes.__getitem__, reverse=True)
    return [name for name in names if sizes[name] >= 1e-4 * sizes[names[0]]] or ["Intercept"]


def no_maximum(
    name: str, outcome: str, terms: Sequence[str], is_separated: bool, how: str = "together"
) -> NbregError:
    """Return the error for estimates that run away. Several terms act "together" or "each"."""
    if not is_separated:
        return NbregError(
            f"The {name} fit did not converge: the estimates for {listing(terms)} keep moving. "
            "Look for extreme values there, or for groups in which the outcome never varies, or "
            "take them out."
        )
    is_one = len(terms) == 1 and not terms[0].endswith(" fixed effects")
    return NbregError(
        f"Separation: {listing(terms)} {'predicts' if is_one else f'{how} predict'} {outcome} "
        f"perfectly in some or all rows, so the {name} estimates would be infinite. Take "
        f"{'it' if is_one else 'them'} out, merge rare categories, or leave those rows out with "
        "where."
    )
