"""What the estimators for staggered adoption share: effects in place of slopes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from nbreg.design.coding import Regressor
from nbreg.design.rows import Rows
from nbreg.design.sample import BLOCK
from nbreg.design.selection import Restriction
from nbreg.engine.blocked import Array, Block, BlockedMatrix, Grouping
from nbreg.engine.leverage import Directions
from nbreg.errors import NbregError, listing
from nbreg.estimators.base import Estimator, Label, Parameters, Solution, Task
from nbreg.estimators.cohorts import Panel, WithControls, treatment_of
from nbreg.language.expressions import Expr
from nbreg.language.options import VcovSpec
from nbreg.language.terms import Term, key_label
from nbreg.registry import Capability, capabilities

_NO_EQUATION = (
    "it estimates average effects on the treated, and no equation for the outcome. Its table has "
    "those effects. Ask the rest of the model without did."
)
_WHOLE_UNITS = "it compares whole units, so its errors must keep each unit together."


OfRows = Callable[[slice | Array], Array]
"""Gives some rows' values, with a column for each effect."""


def times_residuals(weights: OfRows, residuals: Array) -> OfRows:
    """Return the influence of the rows on effects that are weighted sums of their outcomes."""
    return lambda rows: weights(rows) * residuals[rows, None]


class Effects(NamedTuple):
    """Effects are what an estimator found, each for one of the design's columns at `places`."""

    places: Array
    values: Array
    weights: OfRows
    """The weight of these rows' outcomes in each effect, which shows what few clusters decide."""
    influence: OfRows
    """What these rows add to the error of each effect."""
    rank: int
    """The number of parameters behind them."""
    notes: Sequence[str] = ()
    controls: Array | None = None
    """The rows that all treated rows are compared with, if those are the same for all."""
    slopes: int = 0
    """The parameters beyond the effects of unit and period, for the scale of clustered errors."""
    whole_influence: OfRows | None = None
    """The influence with the cohorts' shares as estimates, if `influence` takes them as fixed."""


@dataclass(frozen=True, eq=False)
class AverageEffects(Solution):
    """Its basis Q spans the rows' weights in the effects, and its scores are their influence."""

    panel: Panel
    estimated: Effects
    root: Array
    to_basis: Array

    asymptotic, is_scaled = True, False

    @property
    def parameters(self) -> Parameters:
        return Parameters(self.estimated.values[None], root=self.root)

    def rows(self, columns: Sequence[Regressor]) -> Sequence[Regressor]:
        return [columns[place] for place in self.kept]

    def notes(self, label: Label) -> Iterator[str]:
        yield from self.estimated.notes

    def scores(self, block: Block) -> Array:
        return self.estimated.influence(block.rows.at) @ self.to_basis

    def factors(self, block: Block) -> tuple[Array, Array]:
        return block.values, np.zeros(block.rows.n)  # No one residual serves all effects.

    def with_estimated_shares(self) -> "AverageEffects":
        """Return the solution whose scores show the noise of a cohort of a single unit too."""
        influence = self.estimated.whole_influence or self.estimated.influence
        return replace(self, estimated=self.estimated._replace(influence=influence))

    def decided_alone(self, way: Grouping, notable: Directions) -> Array:
        """Return what is particular to the effects whose rows or controls lie in one cluster."""
        panel, controls = self.panel, self.estimated.controls
        if not panel.sample.is_nested(panel.unit, way.key):
            raise NbregError(
                f"Clusters of {key_label(way.key)} cannot go with did: {_WHOLE_UNITS} Cluster by "
                f"{panel.unit}, or by groups of them."
            )
        is_control = ~panel.is_on if controls is None else controls
        is_alone = panel.rest_on_one_cluster(panel.rows.codes(way.key), is_control)[self.kept]
        basis = np.linalg.qr(self.root[np.argsort(is_alone)].T)[0]
        return basis.T[np.count_nonzero(~is_alone) :]

    @property
    def rank(self) -> int:
        return self.estimated.rank

    @property
    def slope_count(self) -> int:
        return self.estimated.slopes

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
        Capability.SUM_OF_SQUARES: "that method rests on least-squares residuals. For few "
        "clusters, write se: cluster using wild.",
    }
    refusals: Mapping[str, str] = {
        "se: classical": "effects that differ between units make their errors differ. Take out "
        "se, to cluster by unit.",
        "se: driscoll-kraay": "it sums each period's residuals, and the comparisons within periods "
        "make those sums zero. Take out se, to cluster by unit.",
        "se: bootstrap": "it compares whole units, so draw those: se: cluster using bootstrap.",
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
        estimated = self.estimate(panel)
        size = len(estimated.places)

        def unweighted(rows: slice | Array) -> Array:
            return estimated.weights(rows) / np.sqrt(panel.weights[rows, None])

        blocks = (unweighted(slice(row, row + BLOCK)) for row in range(0, panel.rows.n, BLOCK))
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
            kept=estimated.places.tolist(),
            r_inverse=np.eye(size),
            coordinates=np.eye(width)[estimated.places + 1],
            qty=estimated.values,
            residual=np.eye(width)[-1],
            panel=panel,
            estimated=estimated,
            root=root,
            to_basis=to_basis,
        )

    def notes(self, label: Label) -> Iterator[str]:
        covariates = [label(term.label) for term in self.spec.formula.terms[1:]]
        given = f", given {listing(covariates)}" if covariates else ""
        yield f"Estimates are average effects on the treated, against {self.controls}{given}."


class ByUnit(Staggered):
    """The noise of a unit's untreated rows is in all its effects, and single rows hide that."""

    refusals = {**Staggered.refusals, "se: hac": f"{_WHOLE_UNITS} Take out se."}

    @property
    def se(self) -> VcovSpec:
        """The kind of errors. Robust ones take each unit as one observation, and so cluster."""
        if self.spec.se.kind in ("robust", "hc0"):
            return VcovSpec("cluster", (Term(self.spec.panel[:1]),))
        return self.spec.se
