"""What every estimator supplies. The defaults are those of least squares."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from nbreg.design.coding import Regressor
from nbreg.design.design import Design
from nbreg.design.rows import Rows
from nbreg.design.sample import Sample
from nbreg.design.selection import Restriction
from nbreg.engine.blocked import Array, Grouping
from nbreg.engine.least_squares import Problem, Reduction, Regression, least_squares
from nbreg.engine.leverage import Directions, decisive_directions
from nbreg.engine.responses import LINEAR, Response
from nbreg.errors import NbregError, count, listing
from nbreg.inference.estimates import Estimates
from nbreg.language.options import VcovSpec
from nbreg.language.spec import Spec
from nbreg.language.terms import key_label
from nbreg.registry import Capability

Label = Callable[[str], str]
"""Rewords a variable's name with the user's labels."""
Fill = Callable[[Rows, Array], Array | None]
"""Writes the working columns of some rows, and returns their weights."""


class Weighting(NamedTuple):
    """The weights of any rows, up to scale. Estimated ones have the range that they run over."""

    of: Callable[[Rows], Array]
    range: tuple[float, float] | None = None


class Undoing(NamedTuple):
    """The factor that turns exp(x'β) into a prediction in levels, and the sentence on why."""

    factor: float
    note: str


class Parameters(NamedTuple):
    """All that an estimator found."""

    slopes: Array
    """The coefficients on the orthonormal basis Q of the regressors, with a row for each index."""
    ancillary: Array = np.zeros(0)
    """The parameters that belong to no regressor, such as thresholds."""
    root: Array | None = None
    """How all of these follow the sums of the scores, unless they are those sums themselves."""

    def among_scores(self, directions: Array) -> Array:
        """Turn rows that are directions of Q through the `root`, and keep their lengths."""
        assert self.root is not None
        each_index = np.kron(np.eye(len(self.slopes)), directions)
        turned = each_index @ np.linalg.inv(self.root)[:, : self.slopes.size].T
        scales = np.hypot.reduce(each_index, axis=1) / np.hypot.reduce(turned, axis=1)
        return turned * scales[:, None]


@dataclass(frozen=True, eq=False)
class Solution(Regression):
    """An estimate, on top of the regression that settled which regressors are kept.

    Its `scores` are scaled so that the bread of a sandwich is the identity. A kind of error
    therefore needs nothing else of an estimator.
    """

    asymptotic: ClassVar[bool] = False
    """Whether tests are z and chi², rather than t and F."""
    is_scaled: ClassVar[bool] = True
    """Whether clustered errors take their usual factor for small samples."""

    @property
    def parameters(self) -> Parameters:
        shift = self.problem.shift[-1] if 0 in self.problem.regressors else 0
        return Parameters((self.qty + shift * self.coordinates[:, 0])[None])

    @property
    def responses(self) -> Sequence[Response]:
        """How the mean of the outcome follows the parameters, or each outcome's probability."""
        return [LINEAR]

    @property
    def named_responses(self) -> Mapping[str, Response]:
        """What a request may pick with `on`. Unless the estimator has others, it is the levels."""
        return {response.level: response for response in self.responses if response.level}

    def rows(self, columns: Sequence[Regressor]) -> Sequence[Regressor]:
        """List the rows of the table, omitted ones included, given the design's columns."""
        return columns

    def reported(self, parameters: Estimates) -> Estimates:
        """Turn the parameters, index by index and then the ancillary ones, into the table's."""
        return parameters

    @property
    def logged(self) -> str:
        """The name in `glance` of the number whose log is the last parameter, if any is."""
        return ""

    def notes(self, label: Label) -> Iterator[str]:
        """Yield the sentences that a paper's reader needs about what the estimator found."""
        yield from ()

    def among_scores(self, directions: Array) -> Array:
        """Turn rows that are directions of Q into those of the scores, once for each index."""
        return directions

    def scored_sample(self, sample: Sample) -> Sample:
        """Return the rows that have scores, given the sample that the outcome is fitted on."""
        return sample

    def for_independent_rows(self) -> "Solution":
        """Return the solution whose scores are squared row by row for robust errors."""
        return self

    def undoing(self, unit: float) -> Undoing | None:
        """Tell how to undo a log of the outcome, unless that is by smearing the residuals."""
        return None

    @property
    def slope_count(self) -> int:
        """The number of parameters beside the fixed effects."""
        return len(self.kept)

    def decided_alone(self, way: Grouping, notable: Directions) -> Array:
        """Return the directions of Q that one group decides, given those where one stands out."""
        return decisive_directions(self, way, notable)

    def classical_variance(self, n: int) -> float:
        """Return the variance of each sum of scores if the model's assumptions all hold."""
        return self.ss_resid / (n - self.rank)

    def error_variances(self, weights: Array, n: int) -> Array:
        """Return the variance of the outcome about x'β, for weights that have a mean of one."""
        return self.statistics(n)["sigma"] ** 2 / weights

    def likelihood_ratio(self, n: int) -> float | None:
        """Return the statistic against a constant alone, if the estimator has a likelihood."""
        return None

    def ratio_against(self, nearest: Array, free: Array, n: int) -> float:
        """Return the likelihood ratio statistic of linear restrictions, or NaN if none is found.

        They hold after the step `nearest`, in the basis of the scores, and along `free` from there.
        """
        return n * float(np.log1p(nearest @ nearest / self.ss_resid))

    def statistics(self, n: int) -> dict[str, float]:
        """Return the measures of fit by their names in `glance`. Weights have a mean of one."""
        scale, df = n / self.total_weight, n - self.rank
        within = float(np.square(self.r_factor[1:, -1]).sum())
        total = self.ss_about_mean if self.spans_constant else float(np.square(self.outcome).sum())
        resid = total if self.spans_constant and self.rank == 1 else self.ss_resid
        statistics = {
            "r2": 1 - resid / total,
            "adj_r2": 1 - resid / total * (n - self.spans_constant) / df,
            "sigma": float(np.sqrt(scale * resid / df)),
            "ss_total": scale * total,
            "ss_model": scale * (total - resid),
            "ss_resid": scale * resid,
        }
        if self.absorbed:
            statistics["within_r2"] = 1 - resid / within if within else np.nan
        return statistics


class LikelihoodSolution(Solution):
    """A maximum of a likelihood, whose information is the identity in the basis of its scores."""

    asymptotic = True

    @property
    def log_likelihoods(self) -> Array:
        """The weighted log likelihood of the model, and that of a model without slopes."""
        raise NotImplementedError

    def restricted(self, nearest: Array, free: Array) -> float:
        """Return the greatest log likelihood under restrictions, as `ratio_against` has them."""
        raise NotImplementedError

    def ratio_against(self, nearest: Array, free: Array, n: int) -> float:
        loss = self.log_likelihoods[0] - self.restricted(nearest, free)
        return float(2 * np.maximum(loss, 0) * n / self.total_weight)

    def classical_variance(self, n: int) -> float:
        return self.total_weight / n

    def likelihood_ratio(self, n: int) -> float:
        fitted, null = self.log_likelihoods * (n / self.total_weight)
        return 2 * (fitted - null)

    def statistics(self, n: int) -> dict[str, float]:
        """Return the log likelihood, McFadden's pseudo-R², and the information criteria."""
        fitted, null = self.log_likelihoods * (n / self.total_weight)
        return {
            "log_likelihood": fitted,
            "pseudo_r2": 1 - fitted / null,
            "aic": 2 * self.rank - 2 * fitted,
            "bic": self.rank * np.log(n) - 2 * fitted,
        }


@dataclass(frozen=True, eq=False)
class Task:
    """What an estimator is given: a design on a sample, as a regression problem."""

    sample: Sample
    design: Design
    problem: Problem
    weighting: Weighting | None
    known: Reduction | None = None
    """What the passes over the problem's matrix give, if they were made for another fit."""
    scores_follow: bool = False
    """Whether the kind of error will make a pass over the scores."""
    with_offset_in_index: Problem | None = None
    """Where `problem` has taken an offset off the outcome, the problem that leaves it as it is."""
    reassigned: tuple[Rows, Array] | None = None
    """In a permutation test, all rows with their new treatments, and the row that gave each."""

    def for_likelihood(self) -> "Task":
        """Return the task with the outcome as it is, for a model that adds the offset to x'β."""
        return replace(self, problem=self.with_offset_in_index or self.problem)

    def refilled(self, change: Callable[[Fill], Fill]) -> "Task":
        """Return the task with its blocks written by a changed `fill`."""

        def changed(problem: Problem) -> Problem:
            matrix = replace(problem.matrix, fill=change(problem.matrix.fill), dummies=None)
            return replace(problem, matrix=matrix)

        other = self.with_offset_in_index and changed(self.with_offset_in_index)
        return replace(self, problem=changed(self.problem), with_offset_in_index=other, known=None)

    def weighted(self, weights: Callable[[Rows], Array]) -> "Task":
        """Return the task with other weights, of which some may be zero."""

        def with_weights(fill: Fill, rows: Rows, out: Array) -> Array:
            fill(rows, out)
            return weights(rows)

        task = self.refilled(lambda fill: partial(with_weights, fill))
        return replace(task, weighting=Weighting(weights))

    def regress(self, problem: Problem | None = None) -> Regression:
        """Run least squares on the problem, or on a variant of it, and check the result."""
        saves = self.scores_follow and self.sample.source.in_memory
        rows = self.sample.n_rows if saves else 0
        problem = problem or self.problem
        known = self.known if problem.matrix is self.problem.matrix else None
        return self.checked(least_squares(problem, known, rows))

    def checked(self, regression: Regression) -> Regression:
        """Return a first regression, if it shows that there is anything to fit."""
        sample, design = self.sample, self.design
        if sample.n <= regression.rank:
            k = len(design.columns) + regression.rank - len(regression.kept)
            raise NbregError(
                f"The sample has {count(sample.n, 'row')}, too few for {count(k, 'coefficient')}. "
                + (" ".join(sample.losses) or "Take out some terms.")
            )
        if np.sqrt(regression.ss_about_mean) <= regression.noise[-1]:
            if design.offset and self.problem is not self.with_offset_in_index:
                raise NbregError(f"{design.outcome} less its offset is the same in every row.")
            raise self.constant_outcome()
        is_effects_alone = self.problem.effects and not design.columns
        if not (regression.kept or regression.unidentified or is_effects_alone):
            effects = listing(key_label(effect.key) for effect in self.problem.effects)
            why = f"the {effects} fixed effects absorb them" if effects else "they are always zero"
            names = listing(column.name for column in design.columns) or "no regressor that varies"
            raise NbregError(f"Nothing is left to estimate. The model has {names}, and {why}.")
        return regression

    def constant_outcome(self) -> NbregError:
        """Return the error for an outcome that never varies."""
        return NbregError(
            f"The outcome {self.design.outcome} has the same value in all {self.sample.n:,} rows "
            "of the sample, so there is nothing to explain.",
            self.design.outcome.at,
        )


class Estimator:
    """A way to estimate one model. It is refused whatever needs a capability that it lacks."""

    title: str
    """What a table calls it: "Logit"."""
    noun: str
    """What a refusal calls it, after "cannot go with"."""
    provides: frozenset[Capability] = frozenset()
    reasons: Mapping[str | Capability, str] = {}
    """Why it lacks a feature of `registry.NEEDS`, or a capability, and what would answer."""
    refusals: Mapping[str, str] = {}
    """The features that it lacks although it has the capabilities that they need, and why."""
    alone: str = "each of the two is an estimator of its own. Keep one."
    """Why it goes with no other estimator."""
    equation: str = "{} = {} + u"
    """The model, with places for the outcome and for x'β."""
    scale: str = ""
    """What the coefficients measure, as the end of "Coefficients are", if not the outcome."""
    caveat: str = ""
    """What `explain` adds about every slope: what it rests on, or what it is not."""
    statistic_labels: Mapping[str, str] = {}
    """The entries of `glance` that its table shows beside the usual ones, with their labels."""
    target: str = ""
    """What x'β is of the outcome, if not its mean: "median"."""
    without_dispersion: str = ""
    """The family that this one becomes when its dispersion is zero, if it estimates one."""
    needs_sandwich: Literal["never", "weighted", "always"] = "never"
    """When classical errors fail. "weighted" is under weights that are not counts."""
    is_smooth: bool = True
    """Whether it has the capability SMOOTH, as nearly every estimator does."""
    fits_effects: bool = True
    """Whether it fits the model's fixed effects, rather than comparing changes that lack them."""
    takes_categories: bool = False
    """Whether the outcome is read as levels. The working block then has each row's rank."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec

    def added_rows(self, sample: Sample) -> list[str]:
        """Name, before the fit, the coefficients that will belong to no term."""
        return []

    @property
    def se(self) -> VcovSpec:
        """The kind of errors that the model gets."""
        spec, when = self.spec, self.needs_sandwich
        is_weighted = spec.weights and not spec.has_frequency_weights
        fails = when == "always" or (when == "weighted" and is_weighted)
        return VcovSpec("robust") if fails and spec.se == VcovSpec() else spec.se

    def suited_to(self, sample: Sample) -> "Estimator":
        """Return this estimator, or the variant of it that the outcome's values call for."""
        return self

    def restrictions(self) -> Sequence[Restriction]:
        """List the rules by which whole groups leave the sample."""
        return ()

    def solve(self, task: Task) -> Solution:
        """Estimate the model, or raise an NbregError that says why it has no estimates."""
        return task.regress().extended(Solution)

    def notes(self, label: Label) -> Iterator[str]:
        """Yield the sentences that a paper's reader needs about the method."""
        yield from ()

    def hints(self) -> Iterator[str]:
        """Yield the sentences that only the author at the notebook needs."""
        yield from ()
