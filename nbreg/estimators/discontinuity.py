"""Regression discontinuity, sharp and fuzzy: the gap at a cutoff between two local lines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nbreg.design.coding import Regressor
from nbreg.design.rows import Rows
from nbreg.display.numbers import text
from nbreg.engine.blocked import Array
from nbreg.engine.local import (
    Bandwidths,
    Side,
    TooFewRowsError,
    Window,
    optimal_bandwidths,
    pilot_bandwidth,
    split,
)
from nbreg.errors import NbregError, listing
from nbreg.estimators.base import Estimator, Label, Solution, Task
from nbreg.inference.estimates import Estimates
from nbreg.language.expressions import Call, Expr
from nbreg.language.functions import constant
from nbreg.language.options import VcovSpec
from nbreg.language.spec import Spec
from nbreg.registry import Capability, capabilities

PURPOSE = "A regression discontinuity"
_NO_JUMP = 1e-10  # as a share of the treatment's largest value
_LEAST_ROWS_EACH = 5
"""Each covariate needs so many rows in the bandwidth, as the errors take its slope as known."""
_AT_CUTOFF = (
    "it estimates one gap at the cutoff, and no equation for the other rows. Ask explain or "
    "plot: fit, or write the lines as a plain regression, y ~ I(x >= 0)*x, with a where line."
)


class LocalEstimate(NamedTuple):
    """The estimate at one pair of bandwidths."""

    window: Window
    value: float
    adjusted: Array
    """The outcome and any treatment, as columns, less what the covariates predict of them."""
    linearised: Array
    """The column whose jump has the estimate's bias and variance."""
    kept: list[int]
    """The places of the covariates that vary apart from the two lines."""

    @property
    def counts(self) -> list[int]:
        """The number of observations within the main bandwidth, below the cutoff and above."""
        return [side.within(self.window.bandwidths.main).n for side in self.window.sides]


@dataclass(frozen=True, eq=False)
class CutoffData:
    """The rows of a sample, split at the cutoff."""

    running: Expr
    cutoff: float
    sides: Sequence[Side]
    outcomes: Array
    """The outcome and, in a fuzzy design, the treatment, as columns."""
    covariates: Array
    covariate_columns: Sequence[Regressor]
    treatment: Regressor | None

    def estimate(self, bandwidths: Bandwidths) -> LocalEstimate:
        """Estimate the outcome's jump or, in a fuzzy design, its ratio to the treatment's."""
        window = Window(self.sides, bandwidths)
        slopes, kept = window.slopes(self.covariates, self.outcomes)
        near = np.concatenate([side.places for side in window.sides])
        weights = np.concatenate([side.kernel(bandwidths.main) for side in window.sides])
        means = weights @ self.covariates[near] / weights.sum()
        adjusted = self.outcomes - (self.covariates - means) @ slopes
        jumps = [window.jump(column).estimate for column in adjusted.T]
        if not self.treatment:
            return LocalEstimate(window, jumps[0], adjusted, adjusted[:, 0], kept)
        if abs(jumps[1]) <= _NO_JUMP * np.abs(self.outcomes[near, 1]).max():
            raise NbregError(
                f"{self.treatment.name} does not jump at the cutoff of {self.running.label}, so "
                "the cutoff says nothing about its effect.",
                self.treatment.term.factors[0].at,
            )
        ratio = jumps[0] / jumps[1]
        return LocalEstimate(window, ratio, adjusted, adjusted @ [1, -ratio] / jumps[1], kept)

    def optimal_bandwidths(self) -> Bandwidths:
        """Choose the bandwidths for the estimate itself, with its covariates and its treatment."""
        pilot = pilot_bandwidth(self.sides)
        return optimal_bandwidths(self.sides, self.estimate(Bandwidths(pilot, pilot)).linearised)


@dataclass(frozen=True, eq=False)
class AtCutoff(Solution):
    """A solution with one coefficient. The regression that it extends plays no part in it."""

    asymptotic = True
    data: CutoffData
    local: LocalEstimate
    row: Regressor

    def rows(self, columns: Sequence[Regressor]) -> Sequence[Regressor]:
        return [self.row]

    def reported(self, parameters: Estimates) -> Estimates:
        return replace(parameters, values=np.array([self.local.value]), jacobian=np.eye(1))

    def slope_directions(self) -> Array:
        return np.zeros((0, 1))

    def classical_variance(self, n: int) -> float:
        return 0.0  # Only a perfect fit has no sampling error, and that is told apart.

    @property
    def is_perfect(self) -> bool:
        return self.local.window.is_on_lines(self.local.linearised)

    def residuals(self, rows: Rows) -> Array:
        return self._residuals if rows.at is None else self._residuals[rows.at]

    @cached_property
    def _residuals(self) -> Array:
        """What the lines and covariates leave of each outcome, or NaN past the bandwidth."""
        window, outcome = self.local.window, self.local.adjusted[:, 0]
        residuals = np.full(len(outcome), np.nan)
        for line in window.lines:
            side = line.side
            is_inside = side.kernel(window.bandwidths.main) > 0
            residuals[side.places[is_inside]] = line.residuals(outcome[side.places])[is_inside]
        return residuals

    def statistics(self, n: int) -> dict[str, float]:
        window, (below, above) = self.local.window, self.local.counts
        return {
            "df_resid": below + above - 4 - len(self.local.kept),
            "bandwidth": window.bandwidths.main,
            "bias_bandwidth": window.bandwidths.bias,
            "n_left": below,
            "n_right": above,
        }

    def notes(self, label: Label) -> Iterator[str]:
        columns = self.data.covariate_columns
        used = dict.fromkeys(label(columns[place].term.label) for place in self.local.kept)
        if used:
            yield f"Covariates, with the same slopes on both sides: {listing(used, most=30)}."
        if idle := [label(c.name) for j, c in enumerate(columns) if j not in self.local.kept]:
            yield (
                f"Omitted, as collinear within the bandwidth with the lines or with other "
                f"covariates: {listing(idle)}."
            )


class Discontinuity(Estimator):
    """This fits a line on each side of a cutoff, with weights that fall to zero further off."""

    title, noun = "Discontinuity", "a regression discontinuity"
    provides = capabilities("COEFFICIENTS WEIGHTS CUTOFF")
    equation = "{} = {} + a slope on each side of the cutoff + u"
    alone = "it fits its own lines, by least squares near the cutoff. Keep one of the two."
    reasons = {
        **dict.fromkeys(capabilities("MEANS ONE_MEAN LINEAR LEAST_SQUARES"), _AT_CUTOFF),
        **dict.fromkeys(
            capabilities("SCORES LEVERAGE SUM_OF_SQUARES"),
            "its tests allow for the bias of the lines, which that method would ignore. It takes "
            "se: robust, hc0 or cluster.",
        ),
        Capability.ADDED_TERMS: "it has one coefficient. To compare groups, add a by line.",
        "test using permutation": "the cutoff assigns the treatment, and chance does not.",
        "fixed effects": "few of a group's rows lie near the cutoff. Add dummies, C(x), instead.",
        "first_stage": "a fuzzy design's notes give the treatment's jump. For its table, make the "
        "treatment the outcome: d ~ jump(x, 0).",
        "weights: fgls": "the kernel sets the weights. Take that line out.",
    }
    statistic_labels = {
        "n_left": "N in bandwidth, below",
        "n_right": "N in bandwidth, above",
        "bandwidth": "Bandwidth",
        "bias_bandwidth": "Bandwidth for the bias",
    }

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        assert spec.jump
        self.jump: Call = spec.jump
        self.running, self.cutoff = self.jump.args[0], constant(self.jump.args[1])

    @property
    def se(self) -> VcovSpec:
        """Return the kind of errors. Kernel weights are no precisions, so none is classical."""
        return VcovSpec("robust") if self.spec.se == VcovSpec() else self.spec.se

    def notes(self, label: Label) -> Iterator[str]:
        chosen = "" if self.spec.bandwidth else " and the MSE-optimal bandwidth"
        yield (
            f"Local lines on each side of {label(self.running.label)} = {text(self.cutoff, 10)}, "
            f"with a triangular kernel{chosen}."
        )

    def solve(self, task: Task) -> Solution:
        data, given = self._data(task), self.spec.bandwidth
        try:
            bandwidths = Bandwidths(given[0], given[-1]) if given else data.optimal_bandwidths()
            estimate = data.estimate(bandwidths)
        except TooFewRowsError as error:
            fix = "Widen the bandwidth." if given else "Set one, as in bandwidth: 5."
            raise NbregError(
                f"{self.running.label} has too few values near {text(self.cutoff, 10)} to "
                f"{'fit the lines and their bias' if given else 'choose a bandwidth'}: "
                f"{error.message}. {fix}",
                self.jump.at,
            ) from None
        dummies = (column for column in task.design.slopes if column.plain == self.jump)
        row = data.treatment or replace(next(dummies), name="jump")
        if len(estimate.kept) > (near := sum(estimate.counts)) / _LEAST_ROWS_EACH:
            raise NbregError(
                f"The bandwidth holds {near:,} rows, too few for {len(estimate.kept)} covariates: "
                "they would fit the noise, and the errors would be too small. Take some out, or "
                "widen the bandwidth."
            )
        return task.regress().extended(AtCutoff, data=data, local=estimate, row=row)

    def _data(self, task: Task) -> CutoffData:
        design, rows = task.design, task.sample.rows(PURPOSE)
        x, is_above = rows.numbers(self.running), rows.numbers(self.jump) == 1
        if is_above.all() or not is_above.any():
            raise NbregError(
                f"{self.running.label} runs from {text(x.min())} to {text(x.max())} in the sample, "
                f"so no row lies on one side of the cutoff, {text(self.cutoff, 10)}.",
                self.jump.at,
            )
        if design.endogenous > 1:
            message = "A fuzzy design has one treatment, which is a number or has two levels."
            raise NbregError(message, self.jump.at)
        ones = np.ones(rows.n)
        weights = task.weighting.of(rows) if task.weighting else ones
        counts = ones if rows.frequencies is None else rows.frequencies
        treatment = design.slopes[-1] if design.endogenous else None
        covariates = [c for c in design.slopes if c is not treatment and c.plain != self.jump]
        treated = design.matrix(rows, [treatment] if treatment else [])
        return CutoffData(
            self.running,
            self.cutoff,
            split(x - self.cutoff, is_above, weights, counts),
            np.column_stack([rows.numbers(design.outcome) - design.offsets(rows), treated]),
            design.matrix(rows, covariates),
            covariates,
            treatment,
        )
