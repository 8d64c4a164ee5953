"""What the estimators for staggered adoption share: their rows, and their form of solution."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from nbreg.design.adoption import Adoption
from nbreg.design.coding import Regressor
from nbreg.design.rows import Rows
from nbreg.design.sample import BLOCK, Sample
from nbreg.design.selection import Cause, Restriction
from nbreg.engine.blocked import Array, Block, BlockedMatrix, Grouping
from nbreg.engine.contrasts import EffectsRegression
from nbreg.engine.leverage import Directions
from nbreg.errors import NbregError, count, listing
from nbreg.estimators.base import Estimator, Label, Parameters, Solution, Task
from nbreg.language.expressions import Expr, is_call
from nbreg.language.functions import BASE_PERIOD, TREATMENTS
from nbreg.language.terms import Term
from nbreg.registry import Capability, capabilities

_PURPOSE = "did"
_NO_EQUATION = (
    "it estimates average effects on the treated, and no equation for the outcome. Its table has "
    "those effects. Ask the rest of the model without did."
)


def treatment_of(factor: Expr) -> Expr:
    """Return the d of `treated(d)` or `event(d)`, or else the factor itself."""
    return factor.children[0] if is_call(factor, TREATMENTS) else factor


def never_treated(adoption: Adoption) -> Array:
    """Mark the rows of the units that are not treated by the sample's last period."""
    return adoption.starts > adoption.line.ticks.max()


def without_unmarked(sample: Sample, key: Expr, marked: Array, problem: str) -> Sample:
    """Return the sample less the units or periods of `key` that have no `marked` row."""
    codes, size = sample.rows(_PURPOSE).codes(key), len(sample.groups(key))
    lacks = np.bincount(codes[marked], minlength=size) == 0
    if not lacks.any():
        return sample
    return sample.without([(key, lacks)], Cause(key.label, problem))


@dataclass(frozen=True)
class WithControls:
    """This rule leaves out the units and the periods that have no untreated row."""

    factor: Expr
    needs_never_treated: bool = False

    def __call__(self, sample: Sample) -> Sample:
        (unit, time), treatment = sample.needs.index, treatment_of(self.factor)
        adoption = sample.adoption(treatment)
        adoption.check_stays_on()
        is_on = adoption.is_on
        if treatment == self.factor and (sample.rows(_PURPOSE).numbers(treatment) != is_on).any():
            raise NbregError(
                f"did estimates the first term, and {treatment} is not a 0/1 treatment. If it is "
                f"the first treated period, write treated({treatment}).",
                treatment.at,
            )
        if not is_on.any():
            raise NbregError(
                f"No row treated by {treatment} is left to compare with untreated rows of its own "
                f"{unit} and of its own {time}. {' '.join(sample.losses)}".strip(),
                treatment.at,
            )
        if self.needs_never_treated and not never_treated(adoption).any():
            raise NbregError(
                f"Every {unit} of the sample is treated in the end, so none is a control that is "
                "never treated. Take out never, to compare with those that are not yet treated."
            )
        smaller = without_unmarked(sample, unit, ~is_on, "is always treated")
        if smaller is not sample:
            return smaller
        return without_unmarked(sample, time, ~is_on, "has no untreated row")


class Panel:
    """A Panel has the sample's rows as arrays, and knows which effect each row belongs to."""

    def __init__(self, task: Task, factor: Expr) -> None:
        self.sample, self.design, self.factor = task.sample, task.design, factor
        self.rows = rows = task.sample.rows(_PURPOSE)
        self.unit, self.time = task.sample.needs.index
        self.adoption = task.sample.adoption(treatment_of(factor))
        self.is_on, self.is_never = self.adoption.is_on, never_treated(self.adoption)
        self.units = rows.codes(self.unit).astype(np.intp)
        self.outcome = rows.numbers(self.design.outcome) - self.design.offsets(rows)
        self.weights = task.weighting.of(rows) if task.weighting else np.ones(rows.n)
        self.effects = {effect.key: rows.codes(effect.key) for effect in task.problem.effects}
        self.covariates = [c for c in self.design.columns if c.term != Term((factor,))]

    def check(self) -> None:
        """Refuse a treatment that has another base, and an outcome that never changes."""
        category = self.design.categories.get(self.factor)
        base = BASE_PERIOD if is_call(self.factor, ("event",)) else 0
        if category and self.sample.groups(self.factor).numbers[category.base] != base:
            raise NbregError(
                f"With did, the base of {self.factor} is {base}. Take it out of the line base.",
                self.factor.at,
            )
        some_outcome = np.zeros(self.units.max() + 1)
        some_outcome[self.units] = self.outcome
        if (self.outcome == some_outcome[self.units]).all():
            raise NbregError(
                f"The outcome {self.design.outcome} never changes within a {self.unit}, so there "
                "are no changes to compare.",
                self.design.outcome.at,
            )

    @cached_property
    def covariate_values(self) -> Array:
        return self.design.matrix(self.rows, self.covariates)

    @cached_property
    def targets(self) -> Array:
        """Each row's place in the design's columns, if the treatment has a 1 there, or else −1."""
        if not (category := self.design.categories.get(self.factor)):
            return np.where(self.is_on, 0, -1)
        places = np.full(len(category.texts), -1)
        places[category.places(full=False)] = np.arange(len(category.texts) - 1)
        return np.where(self.is_never, -1, places[self.rows.codes(self.factor)])

    @cached_property
    def periods(self) -> tuple[Array, Array]:
        """The timeline's periods that the sample has, and each row's place among them."""
        codes = self.rows.codes(self.time)
        ticks = np.zeros(len(self.sample.groups(self.time)), int)
        ticks[codes] = self.adoption.line.ticks
        distinct, places = np.unique(ticks, return_inverse=True)
        return distinct, places[codes]

    @cached_property
    def cohorts(self) -> tuple[Array, Array]:
        """The starts in rising order, with ∞ for the never treated, and each unit's place there."""
        starts = np.zeros(self.units.max() + 1)
        starts[self.units] = np.where(self.is_never, np.inf, self.adoption.starts)
        return np.unique(starts, return_inverse=True)

    @cached_property
    def cells(self) -> Array:
        """Each row's place in a table of cohorts by periods, counted along its rows."""
        return self.cohorts[1][self.units] * len(self.periods[0]) + self.periods[1]

    def by_cell(self, values: Array, empty: float) -> Array:
        """Return the table of cohorts by periods, for values that are constant within its cells."""
        table = np.full((len(self.cohorts[0]), len(self.periods[0])), empty)
        table.flat[self.cells] = values
        return table

    @cached_property
    def base_periods(self) -> Array:
        """The place of each cohort's last period before its start, among those that it has."""
        is_before = self.by_cell(~self.is_on, False)
        return is_before.shape[1] - 1 - is_before[:, ::-1].argmax(axis=1)

    @cached_property
    def cell_targets(self) -> Array:
        """The table of each cell's target. A cohort's base period is zero, and so has none."""
        table = self.by_cell(self.targets, -1)
        table[np.arange(len(table)), self.base_periods] = -1
        return table

    def weighted_sums(self, weights: Callable[[slice | Array], Array]) -> Array:
        """Return the effects in which the rows' outcomes have these weights, which sum to zero."""
        outcome = self.outcome - self.outcome.mean()
        return np.sum([outcome[rows] @ weights(rows) for rows in self.blocks], axis=0)

    @property
    def blocks(self) -> list[slice]:
        return [slice(start, start + BLOCK) for start in range(0, self.rows.n, BLOCK)]

    def cohort_name(self, cohort: int) -> str:
        """Name a cohort that has treated rows by the period of the first."""
        rows = np.flatnonzero(self.is_on & (self.cohorts[1][self.units] == cohort))
        first = rows[self.periods[1][rows].argmin()]
        return f"the cohort first treated in {self.adoption.place(1, first)}"

    def cohort_notes(self) -> Iterator[str]:
        """Say what limits the estimators that compare each cohort with its own base period."""
        starts, cohorts = self.cohorts
        is_treated = np.isfinite(starts)
        if lone := int(np.count_nonzero((np.bincount(cohorts) == 1) & is_treated)):
            yield (
                f"There is a single {self.unit.label} in {count(lone, 'cohort')}. The residuals "
                "cannot show the noise of such a unit, so the standard errors may be too small."
            )
        if (self.periods[0][self.base_periods] != starts + BASE_PERIOD)[is_treated].any():
            yield "A cohort that lacks period −1 is measured against its last period before that."

    def absorbed_note(self, regression: EffectsRegression) -> Iterator[str]:
        """Name the covariates that a regression leaves out."""
        places = set(range(len(self.covariates))) - set(regression.kept)
        if names := [self.covariates[place].name for place in sorted(places)]:
            yield f"Omitted as collinear with the rest of the model: {listing(names)}."


class Effects(NamedTuple):
    """Effects are what an estimator found, each for one of the design's columns at `places`."""

    places: Array
    values: Array
    weights: Callable[[slice | Array], Array]
    """The weight of these rows' outcomes in each effect, which shows what few clusters decide."""
    influence: Callable[[slice | Array], Array]
    """What these rows add to the error of each effect."""
    rank: int
    """The number of parameters behind them."""
    notes: Sequence[str] = ()
    controls: Array | None = None
    """The rows that all treated rows are compared with, if those are the same for all."""
    slopes: int = 0
    """The parameters beyond the effects of unit and period, for the scale of clustered errors."""


@dataclass(frozen=True, eq=False)
class AverageEffects(Solution):
    """Its basis Q spans the rows' weights in the effects, and its scores are their influence."""

    panel: Panel
    found: Effects
    root: Array
    to_basis: Array

    asymptotic, is_scaled = True, False

    @property
    def parameters(self) -> Parameters:
        return Parameters(self.found.values[None], root=self.root)

    def rows(self, columns: Sequence[Regressor]) -> Sequence[Regressor]:
        return [columns[place] for place in self.kept]

    def notes(self, label: Label) -> Iterator[str]:
        yield from self.found.notes

    def scores(self, block: Block) -> Array:
        return self.found.influence(block.rows.at) @ self.to_basis

    def decided_alone(self, way: Grouping, notable: Directions) -> Array:
        """Return what is particular to the effects whose rows or controls lie in one cluster."""
        codes, targets = self.panel.rows.codes(way.key), self.panel.targets
        some_cluster = np.zeros(targets.max() + 2, int)
        some_cluster[targets] = codes
        others = np.bincount(targets + 1, codes != some_cluster[targets])[1:]
        is_alone = others[self.kept] == 0
        if (controls := self.found.controls) is not None:
            is_alone |= np.ptp(codes[controls]) == 0
        basis = np.linalg.qr(self.root[np.argsort(is_alone)].T)[0]
        return basis.T[np.count_nonzero(~is_alone) :]

    @property
    def rank(self) -> int:
        return self.found.rank

    @property
    def slope_count(self) -> int:
        return self.found.slopes

    @property
    def total_weight(self) -> float:
        return float(self.panel.weights.sum())

    @cached_property
    def ss_resid(self) -> float:
        """The outcome's sum of squares within units, which sets the scale of rounding errors."""
        panel = self.panel
        means = np.bincount(panel.units, panel.outcome) / np.bincount(panel.units)
        return float(panel.weights @ np.square(panel.outcome - means[panel.units]))

    def slope_directions(self) -> Array:
        return np.zeros((0, len(self.kept)))

    def statistics(self, n: int) -> dict[str, float]:
        return {}

    def residuals(self, rows: Rows) -> Array:
        raise NbregError(f"A model with did has no fitted values or residuals: {_NO_EQUATION}")


class Staggered(Estimator):
    """An estimator of average effects on the treated, which allows them to differ in any way."""

    provides = capabilities("COEFFICIENTS SCORES WEIGHTS CAN_ABSORB TREATMENT_EFFECTS")
    reasons: Mapping[str | Capability, str] = {
        **dict.fromkeys(Capability, _NO_EQUATION),
        Capability.LEVERAGE: "leverage is not defined there. Take out se, to cluster by unit.",
        Capability.SUM_OF_SQUARES: "that method rests on least-squares residuals. Take out using.",
    }
    refusals: Mapping[str, str] = {
        "se: classical": "effects that differ between units make their errors differ. Take out "
        "se, to cluster by unit.",
        "se: driscoll-kraay": "it sums each period's residuals, and the comparisons within periods "
        "make those sums zero. Take out se, to cluster by unit.",
        "fixed_effects": _NO_EQUATION,
    }
    alone = "its comparisons are of the outcome's plain means. Take out one of the two."
    caveat = (
        "It is causal if, without the treatment, the treated and their controls would have had "
        "parallel trends, and if the treatment has no effect before it starts."
    )
    controls: str
    """Who the treated are compared with, as the end of a sentence."""
    solution = AverageEffects

    @property
    def noun(self) -> str:  # type: ignore[override]
        return f"did: {self.spec.did}"

    @property
    def factor(self) -> Expr:
        """The first term of the formula, which is the treatment."""
        first, *others = self.spec.formula.terms or [Term(())]
        if len(first.factors) != 1:
            raise NbregError("did estimates the first term, which is d, treated(d) or event(d).")
        (factor,) = first.factors
        for term in others:
            if treatment_of(factor) in map(treatment_of, term.factors):
                raise NbregError(
                    f"With did, the terms after the first are covariates, and {term} holds the "
                    "treatment. For an effect in each group, add a line such as by: region.",
                    term.factors[0].at,
                )
        return factor

    def restrictions(self) -> Sequence[Restriction]:
        return [WithControls(self.factor)]

    def estimate(self, panel: Panel) -> Effects:
        """Estimate the effects."""
        raise NotImplementedError

    def solve(self, task: Task) -> Solution:
        panel, width = Panel(task, self.factor), task.design.width
        panel.check()
        found = self.estimate(panel)
        size = len(found.places)

        def unweighted(rows: slice | Array) -> Array:
            return found.weights(rows) / np.sqrt(panel.weights[rows, None])

        blocks = map(unweighted, panel.blocks)
        root = np.linalg.cholesky(sum(block.T @ block for block in blocks))
        to_basis = lapack.dtrtri(root, lower=1)[0].T

        def fill(rows: Rows, out: Array) -> None:
            assert rows.at is not None
            np.matmul(unweighted(rows.at), to_basis, out=out)

        # With the identity as their R factor, the kept columns' coefficients are the effects.
        return self.solution(
            task.problem,
            BlockedMatrix(task.sample, size, fill),
            absorbed=None,
            r_factor=np.eye(width),
            noise=np.zeros(width),
            kept=found.places.tolist(),
            r_inverse=np.eye(size),
            coordinates=np.eye(width)[found.places + 1],
            qty=found.values,
            residual=np.eye(width)[-1],
            panel=panel,
            found=found,
            root=root,
            to_basis=to_basis,
        )

    def notes(self, label: Label) -> Iterator[str]:
        covariates = [label(term.label) for term in self.spec.formula.terms[1:]]
        given = f", given {listing(covariates)}" if covariates else ""
        yield f"Estimates are average effects on the treated, against {self.controls}{given}."


def shares_of(targets: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Return the targets that occur, each item's place among them or −1, and its share there."""
    totals = np.bincount(targets + 1, weights)[1:]
    places = np.flatnonzero(totals)
    ranks = np.append(np.cumsum(totals > 0) - 1, -1)[targets]
    return places, ranks, weights / np.append(totals[places], np.inf)[ranks]
