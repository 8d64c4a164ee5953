"""The Fit: a solution read as named coefficients."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from nbreg.data.coding import Regressor
from nbreg.data.design import Design
from nbreg.data.rows import Rows
from nbreg.data.sample import Sample
from nbreg.engine.families import FAMILIES, Family
from nbreg.engine.least_squares import Solution
from nbreg.engine.tall import Array, times
from nbreg.errors import NbregError, listing
from nbreg.fitting.goodness import Goodness, goodness, overall_test
from nbreg.fitting.instruments import FirstStage
from nbreg.inference.covariance import Covariance
from nbreg.inference.distributions import Statistic
from nbreg.inference.estimates import Estimates
from nbreg.language.spec import Spec

_NEGLIGIBLE = 1e-7


class Weighting(NamedTuple):
    """The weights of any rows, up to scale, and the sentence that describes them."""

    of: Callable[[Rows], Array]
    note: str = ""


@dataclass(frozen=True, eq=False)
class Fit:
    """Everything that requests and tables read. Only methods that take `rows` touch the data."""

    spec: Spec
    sample: Sample
    design: Design
    weighting: Weighting | None
    solution: Solution
    covariance: Covariance

    @property
    def n(self) -> int:
        return self.sample.n

    @property
    def df_resid(self) -> int:
        return self.n - self.solution.rank

    @property
    def family(self) -> Family:
        return FAMILIES[self.spec.family]

    @property
    def kept(self) -> list[int]:
        """The places in `design.columns` of the coefficients that are estimated."""
        return self.solution.kept

    @cached_property
    def columns(self) -> list[Regressor]:
        """One for each of `estimates`."""
        return [self.design.columns[at] for at in self.kept]

    @cached_property
    def _reading(self) -> Array:
        return self.design.reading()

    @cached_property
    def _coordinates(self) -> Array:
        """Every column of the design, as it is read, in the solution's basis."""
        solution = self.solution
        coordinates = solution.coordinates * (solution.lengths > solution.noise)
        if solution.absorbed:
            coordinates[:, 0] = 0
        return times(coordinates, self._reading)

    @cached_property
    def triangle(self) -> Array:
        """R of the kept columns, after any weights, fixed effects and first stage."""
        return np.triu(self._coordinates[:, self.kept])

    @cached_property
    def estimates(self) -> Estimates:
        """The coefficients."""
        solution, target = self.solution, self.solution.target
        if self.design.intercept:
            target = target + solution.problem.shift[-1] * solution.coordinates[:, 0]
        root = lapack.dtrtri(self.triangle)[0]
        values = lapack.dtrtrs(self.triangle, target)[0]
        names = [column.name for column in self.columns]
        return Estimates(names, values, root, self.covariance, self.spec.level)

    @cached_property
    def beta(self) -> Array:
        """A value for each of `design.columns`, zero if omitted. Pass what uses it to `combine`."""
        beta = np.zeros(len(self.design.columns))
        beta[self.kept] = self.estimates.values
        return beta

    @cached_property
    def aliases(self) -> dict[int, Array]:
        """For each omitted column's place, the combination of the kept ones that it equals."""
        places = sorted(set(range(len(self.design.columns))) - set(self.kept))
        if not places:
            return {}
        own = self._coordinates[:, places]
        weights = self.estimates.jacobian @ own
        # Large means would hide what matters, so slopes are judged about their means.
        skip = int(self.design.intercept)
        sizes = (
            np.abs(weights) * np.hypot.reduce(self.triangle[skip:], axis=0, initial=0.0)[:, None]
        )
        matters = sizes > _NEGLIGIBLE * np.hypot.reduce(own[skip:], axis=0, initial=0.0)
        if skip:
            rest = np.abs(self.triangle[0, 1:]) @ np.abs(weights[1:]) + np.abs(own[0])
            matters[0] = np.abs(weights[0] * self.triangle[0, 0]) > _NEGLIGIBLE * rest
        return dict(zip(places, (weights * matters).T, strict=True))

    @cached_property
    def omitted(self) -> dict[str, str]:
        """The name of each omitted coefficient, and why it is."""
        effects = [effect.label for effect in self.spec.formula.effects]
        absorbers = [f"the {listing(effects)} fixed effects"] if effects else []
        reasons = {}
        for at, weights in self.aliases.items():
            column = self.design.columns[at]
            twins = [self.columns[j].name for j in np.flatnonzero(weights)]
            if twins == ["Intercept"]:
                reason = "it does not vary in the sample, so it repeats the Intercept"
            elif twins:
                reason = f"it is collinear with {listing(twins, most=12)}"
                reason += f", given {absorbers[0]}" if effects else ""
            elif effects and self._varies(at):
                reason = f"{absorbers[0]} absorb it"
            else:
                reason = (
                    "no row is in that cell" if len(column.dummies) > 1 else "it is always zero"
                )
            reasons[column.name] = reason
        return reasons

    def _varies(self, at: int) -> bool:
        assert self.solution.absorbed is not None
        reading = self._reading[:, at]
        return bool(reading[0] or self.solution.absorbed.between[reading != 0].any())

    def combine(self, names: Sequence[str], values: Array, gradient: Array) -> Estimates:
        """Functions of `beta`, from their gradient in all of `design.columns`.

        One whose value depends on what an omitted coefficient is taken to be is refused.
        """
        gradient = np.atleast_2d(gradient)
        kept = gradient[:, self.kept] if self.aliases else gradient
        for at, weights in self.aliases.items():
            scale = np.abs(gradient[:, at]) + np.abs(kept) @ np.abs(weights)
            if (np.abs(gradient[:, at] - kept @ weights) > 1e-6 * scale).any():
                name = self.design.columns[at].name
                raise NbregError(
                    f"The answer depends on the coefficient of {name}, which is omitted: "
                    f"{self.omitted[name]}. Ask test or estimate about those that remain."
                )
        return self.estimates.transform(names, values, kept)

    @cached_property
    def goodness(self) -> Goodness:
        return goodness(self.solution, self.n)

    @cached_property
    def overall(self) -> Statistic | None:
        """The test that all slopes are zero, where there is one."""
        return overall_test(self.solution, self.covariance, self.n)

    @cached_property
    def first_stage(self) -> FirstStage:
        """For a model with instruments."""
        return FirstStage(self)

    # Row by row

    def index(self, rows: Rows) -> Array:
        """x'β, with any fixed effects, for rows of the sample or new ones."""
        return times(self.design.matrix(rows), self.beta) + self.absorbed(rows)

    def absorbed(self, rows: Rows) -> Array | float:
        """The fixed effects' part of the index."""
        pairs = zip(self.solution.problem.effects, self.effects, strict=True)
        return sum((values.take(rows.codes(effect.key)) for effect, values in pairs), 0.0)

    @cached_property
    def effects(self) -> list[Array]:
        """For each fixed effect the value of each level. Only their sum in a row is unique."""
        constant = self.solution.problem.shift[-1] - self._reading[0] @ self.beta
        return [own if j else own + constant for j, own in enumerate(self.solution.effects)]

    def residuals(self, rows: Rows) -> Array:
        """The outcome less its fitted mean, unweighted, for rows of the sample."""
        return self.solution.residuals(rows)

    def fitted(self, rows: Rows) -> Array:
        """For rows of the sample."""
        return rows.numbers(self.design.outcome) - self.residuals(rows)

    def weights(self, rows: Rows) -> Array:
        """The analytic weights, scaled to a mean of one in the sample."""
        return self.weighting.of(rows) / self._mean_weight if self.weighting else np.ones(rows.n)

    @cached_property
    def _mean_weight(self) -> float:
        return self.solution.total_weight / self.n
