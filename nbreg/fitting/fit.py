"""The Fit: a solution read as named coefficients, with their covariance."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from scipy.linalg import block_diag, lapack

from nbreg.design.coding import Regressor
from nbreg.design.design import Design
from nbreg.design.rows import Rows
from nbreg.design.sample import Sample
from nbreg.engine.blocked import Array, times
from nbreg.engine.responses import LINEAR, Response
from nbreg.errors import NbregError
from nbreg.estimators import estimator_of
from nbreg.estimators.base import Estimator, Solution, Task, Weighting
from nbreg.fitting.first_stage import FirstStage, reduced_form
from nbreg.fitting.omissions import Omission, absorbing, combinations
from nbreg.fitting.sharing import Solved
from nbreg.fitting.support import check_model, provided
from nbreg.inference.covariance import Covariance
from nbreg.inference.distributions import Statistic
from nbreg.inference.estimates import Estimates
from nbreg.language.options import VcovSpec
from nbreg.language.spec import Spec
from nbreg.language.terms import Formula
from nbreg.registry import Capability
from nbreg.variance import variance_of
from nbreg.variance.base import Variance

if TYPE_CHECKING:
    from nbreg.fitting.fitter import Fitter

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Fit:
    """Everything that requests and tables read. Only methods that take `rows` touch the data."""

    spec: Spec
    design: Design
    """The solution's design, read at this model's centres."""
    solved: Solved
    fitter: "Fitter"
    companions: tuple[Spec, ...]
    """All the models whose needs decided the sample's rows."""
    response_name: str = ""
    """Which of the solution's `named_responses` effects and predictions are about, if any."""

    def __post_init__(self) -> None:
        _ = self.covariance  # Errors that cannot be computed are refused at once.

    @property
    def sample(self) -> Sample:
        return self.solved.sample

    @property
    def scored_sample(self) -> Sample:
        """The rows that inform the estimates, which include any whose outcome is not seen."""
        return self.solution.scored_sample(self.sample)

    @property
    def solution(self) -> Solution:
        return self.solved.solution

    @property
    def weighting(self) -> Weighting | None:
        return self.solved.weighting

    @property
    def is_weighted(self) -> bool:
        """Whether observations differ in weight, which they do not under frequency weights."""
        return bool(self.weighting and not self.sample.needs.frequency)

    @property
    def is_precision_weighted(self) -> bool:
        """Whether the weights say how precise each row is, and so leave averages unweighted."""
        return bool(self.weighting and not self.sample.needs.counting)

    @property
    def n(self) -> int:
        return self.sample.n

    @property
    def df_resid(self) -> int:
        return self.n - self.solution.rank

    @cached_property
    def estimator(self) -> Estimator:
        return estimator_of(self.spec).suited_to(self.sample)

    @cached_property
    def variance(self) -> Variance:
        # Fixed effects alone leave no coefficient to have errors of any kind.
        return variance_of(self.estimator.se if self.kept else VcovSpec(), self.spec)

    def provides(self, capability: Capability) -> bool:
        """Tell whether the model has this capability."""
        return capability in provided(self.estimator)

    def once(self, key: Hashable, learn: Callable[[], T]) -> T:
        """Return what `learn` gives. It is kept for every fit that differs only in its centres."""
        memo = self.solved.memo_for(self.spec.key("variance"))
        if key not in memo:
            memo[key] = learn()
        return memo[key]

    @cached_property
    def covariance(self) -> Covariance:
        arguments = self.solution, self.sample, self.task
        return self.once("covariance", lambda: self.variance.covariance(*arguments))

    @property
    def task(self) -> Task:
        """What the estimator was given, which a resampling method changes and solves again."""
        return self.fitter.task(self.spec, self.sample, self.design, self.weighting)

    @property
    def response(self) -> Response:
        return self.solution.named_responses.get(self.response_name, self.solution.responses[-1])

    @property
    def is_linear(self) -> bool:
        """Whether the prediction is x'β itself."""
        return self.response is LINEAR

    def by_outcome(self) -> list["Fit"]:
        """Return this fit once for each level of the outcome that it gives a probability of."""
        if self.response_name or not self.response.level:
            return [self]
        return [replace(self, response_name=level) for level in self.solution.named_responses]

    # Other models on the same rows

    def with_errors(self, se: VcovSpec) -> "Fit":
        """Return the same solution with errors of another kind, whose columns the sample has."""
        check_model(spec := replace(self.spec, se=se))
        return replace(self, spec=spec)

    def refit(self, formula: Formula, **options: Any) -> "Fit":
        """Fit another formula to the same rows, with the same weights and, unless changed, options.

        The formula may hold `Computed` columns. One that needs more of a row than the sample
        ensures takes a `widened` fit.
        """
        spec = replace(self.spec, formula=formula, requests=(), **options).pruned()
        assert self.fitter.needs(spec).within(self.sample.needs)
        weighting = self.weighting if spec.weights else None
        return self.fitter.auxiliary(spec, self.sample, weighting)

    def widened(self, formula: Formula) -> "Fit":
        """Return the same model on those of its rows that also have all that `formula` needs."""
        other = replace(self.spec, formula=formula).pruned()
        if self.fitter.needs(other).within(self.sample.needs):
            return self
        return self.fitter.fit([replace(self.spec, sample="common")], [*self.companions, other])[0]

    def updated(self, spec: Spec) -> "Fit":
        """Fit a changed spec. Under `sample: common` it keeps to the rows that were shared.

        A new filter or time index takes the old one's place in all the models that shared it.
        """
        old, others = self.spec, []
        for other in self.companions if old.sample == "common" else ():
            if other.where == old.where:
                other = replace(other, where=spec.where)
            if other.by == old.by:
                other = replace(other, by=spec.by)
            if spec.time_index and other.time_index == old.time_index:
                other = replace(other, panel=spec.panel, time=spec.time)
            others.append(other)
        return self.fitter.fit([spec], others)[0]

    # The coefficients

    @property
    def kept(self) -> list[int]:
        """The places in `design.columns` of the regressors that are not omitted."""
        return self.solution.kept

    @cached_property
    def rows(self) -> Sequence[Regressor]:
        """The rows of the table, omitted coefficients included."""
        return self.solution.rows(self.design.columns)

    @cached_property
    def columns(self) -> list[Regressor]:
        """The rows of the table that are not omitted, in the order of `estimates`."""
        omitted = {self.design.columns[place].key for place in self.omitted_places}
        return [row for row in self.rows if row.key not in omitted]

    @cached_property
    def equations(self) -> list[str]:
        """The name of the equation that each index is, or [""] in a model of one."""
        return list(dict.fromkeys(row.equation for row in self.rows))

    @cached_property
    def omitted_places(self) -> list[int]:
        """The places in `design.columns` of the regressors that are collinear with earlier ones."""
        return sorted(set(range(len(self.design.columns))) - set(self.kept))

    def estimate_of(self, column: Regressor) -> Estimates:
        """Return the coefficient of one row that is not omitted."""
        return self.estimates.take([list(self.estimates.names).index(column.name)])

    @cached_property
    def _from_working_columns(self) -> Array:
        """The matrix that turns the columns that were fitted into those at the user's centres."""
        return self.design.reparameterization()

    @cached_property
    def _coordinates(self) -> Array:
        """Every column of the design, at the user's centres, on the orthonormal basis Q."""
        solution = self.solution
        coordinates = solution.coordinates * (solution.lengths > solution.noise)
        if solution.absorbed:
            coordinates[:, 0] = 0
        return times(coordinates, self._from_working_columns)

    @cached_property
    def r_factor(self) -> Array:
        """The R factor of the kept columns, after any weights, fixed effects and first stage."""
        return np.triu(self._coordinates[:, self.kept])

    @cached_property
    def _parameters(self) -> Estimates:
        """The kept regressors' coefficients, index by index, and then the ancillary parameters."""
        slopes, ancillary, root = self.solution.parameters
        if not self.kept:  # The model has fixed effects alone, and LAPACK takes no empty matrix.
            return Estimates([], np.zeros(0), np.zeros((0, 0)), self.covariance, self.spec.level)
        betas = [lapack.dtrtrs(self.r_factor, on_basis)[0] for on_basis in slopes]
        jacobian = lapack.dtrtri(self.r_factor)[0]
        if root is not None:
            jacobian = block_diag(*[jacobian] * len(slopes), np.eye(len(ancillary))) @ root
        values = np.concatenate([*betas, ancillary])
        return Estimates([], values, jacobian, self.covariance, self.spec.level)

    @cached_property
    def estimates(self) -> Estimates:
        """The coefficients as the table shows them."""
        names = [column.name for column in self.columns]
        return replace(self.solution.reported(self._parameters), names=names)

    @cached_property
    def betas(self) -> Array:
        """For each of `design.columns`, its coefficient in each index, or zero if it is omitted."""
        betas = np.zeros((len(self.design.columns), len(self.solution.parameters.slopes)))
        betas.T[:, self.kept] = self._parameters.values[: betas[self.kept].size].reshape(
            betas.shape[1], len(self.kept)
        )
        return betas

    @property
    def beta(self) -> Array:
        """The coefficients of the first index. Pass what is made of them to `combine`."""
        return self.betas[:, 0]

    @property
    def ancillary(self) -> Array:
        """The parameters that belong to no regressor, as the solution has them."""
        return self._parameters.values[len(self.kept) * self.betas.shape[1] :]

    @cached_property
    def aliases(self) -> dict[int, Array]:
        """For each omitted column's place, the combination of the kept ones that it equals."""
        if not self.omitted_places:
            return {}
        omitted = self._coordinates[:, self.omitted_places]
        weights = combinations(self.r_factor, omitted, self.design.intercept)
        return dict(zip(self.omitted_places, weights.T, strict=True))

    @cached_property
    def unidentified(self) -> Array:
        """For each omitted column, a direction of the coefficients that leaves the fit as it is."""
        directions = np.eye(len(self.design.columns))[:, self.omitted_places]
        for direction, weights in zip(directions.T, self.aliases.values(), strict=True):
            direction[self.kept] = -weights
        return directions

    @cached_property
    def omitted(self) -> dict[str, Omission]:
        """The name of each omitted coefficient, and why it is."""
        columns, absorbed = self.design.columns, self.solution.absorbed
        effects, reasons = [effect.label for effect in self.spec.formula.effects], {}
        for place, weights in self.aliases.items():
            twins = [columns[self.kept[j]].name for j in np.flatnonzero(weights)]
            parts = self._from_working_columns[:, place] != 0
            is_absorbed = bool(absorbed and (parts[0] or absorbed.between[parts].any()))
            is_cell = len(columns[place].dummies) > 1
            named = effects
            if absorbed and is_absorbed and not twins:
                named = absorbing(effects, absorbed, self._from_working_columns[:, place])
            reasons[columns[place].key] = Omission(twins, named, is_absorbed, is_cell)
        return {row.name: reasons[row.key] for row in self.rows if row.key in reasons}

    def combine(self, names: Sequence[str], values: Array, gradient: Array) -> Estimates:
        """Return functions of the parameters, from their gradients.

        Those are in all of `design.columns`, index by index, and then in any ancillary parameters.
        A function whose value depends on what an omitted coefficient is taken to be is refused.
        """
        gradient, (width, indexes) = np.atleast_2d(gradient), self.betas.shape
        size = width * indexes + len(self.ancillary)
        if gradient.shape[1] < size:
            gradient = np.pad(gradient, [(0, 0), (0, size - gradient.shape[1])])
        starts = range(0, width * indexes, width)
        for start, (place, weights) in product(starts, self.aliases.items()):
            direct, kept = gradient[:, start + place], gradient[:, np.add(start, self.kept)]
            scale = np.abs(direct) + np.abs(kept) @ np.abs(weights)
            if (np.abs(direct - kept @ weights) > 1e-6 * scale).any():
                name = next(r.name for r in self.rows if r.key == self.design.columns[place].key)
                raise NbregError(
                    f"The answer depends on the coefficient of {name}, which is omitted: "
                    f"{self.omitted[name]}. Ask test or estimate about those that remain."
                )
        if self.aliases:
            gradient = np.delete(gradient, np.add.outer(starts, self.omitted_places), axis=1)
        return self._parameters.transform(names, values, gradient)

    # The fit as a whole

    @cached_property
    def statistics(self) -> dict[str, float]:
        """The measures of fit, by their names in `glance`."""
        measures = {"n": self.n, "df_resid": self.df_resid, **self.solution.statistics(self.n)}
        if name := self.solution.logged:
            measures[f"{name}_std_error"] = float(measures[name] * self.log_scale.std_errors[0])
        return measures

    @property
    def log_scale(self) -> Estimates:
        """The log of the parameter that the solution calls `logged`, such as a Tobit's sigma."""
        last = np.eye(len(self._parameters.values))[-1:]
        return self._parameters.transform([self.solution.logged], self.ancillary[-1:], last)

    @cached_property
    def correctly_predicted(self) -> float | None:
        """For a 0/1 outcome, the share of rows in which it is the fitted value, rounded."""
        sample, outcome = self.sample, self.design.outcome
        if not self.provides(Capability.ONE_MEAN):
            return None
        if not (
            np.isin(sample.head.numbers(outcome), (0, 1)).all() and sample.summary(outcome).binary
        ):
            return None
        return float(sample.mean(lambda rows: (self.fitted(rows) >= 0.5) == rows.numbers(outcome)))

    @cached_property
    def overall(self) -> Statistic | None:
        """The test that all slopes are zero: by the likelihood ratio if it can be, else by Wald."""
        solution, (slopes, _, root) = self.solution, self.solution.parameters
        directions = solution.slope_directions()
        if not len(directions):
            return None
        is_against_constant = len(directions) < len(self.kept) and self.variance.is_classical
        if is_against_constant and (ratio := solution.likelihood_ratio(self.n)) is not None:
            return Statistic(ratio, "chi2", len(directions) * len(slopes), method="LR")
        values = (slopes @ directions.T).ravel()
        if root is not None:
            directions = block_diag(*[directions] * len(slopes)) @ root[: slopes.size]
        try:
            return Estimates([], values, directions, self.covariance).wald()
        except NbregError:  # too few clusters, or a perfect fit: the notes say so
            return None

    @cached_property
    def first_stage(self) -> FirstStage:
        """What the instruments say of the endogenous regressors, in a model that has some."""
        arguments = self.solution, self.design, self.variance, self.sample
        reduced = self.once("reduced form", lambda: reduced_form(*arguments))
        return FirstStage(self.solution, self.design, reduced, self.estimates)

    # Row by row

    def index(self, rows: Rows) -> Array:
        """Return x'β, with any fixed effects and offset, for rows of the sample or new ones."""
        pairs = zip(self.solution.problem.effects, self.fixed_effects, strict=True)
        absorbed = sum(values.take(rows.codes(effect.key)) for effect, values in pairs)
        return times(self.design.matrix(rows), self.beta) + absorbed + self.design.offsets(rows)

    @cached_property
    def fixed_effects(self) -> list[Array]:
        """For each fixed effect, the value of each level. Only their sum in a row is unique."""
        constant = self.solution.problem.shift[-1] - self._from_working_columns[0] @ self.beta
        return [
            levels if j else levels + constant for j, levels in enumerate(self.solution.effects)
        ]

    def residuals(self, rows: Rows) -> Array:
        """Return the outcome less its fitted mean, unweighted, for rows of the sample."""
        return self.solution.residuals(rows)

    def fitted(self, rows: Rows) -> Array:
        """Return the fitted mean, for rows of the sample."""
        return -self.residuals(rows) + rows.numbers(self.design.outcome)

    def precisions(self, rows: Rows) -> Array:
        """Return σ² over each row's error variance, as analytic weights or FGLS have it."""
        return self.weights(rows) if self.is_precision_weighted else np.ones(rows.n)

    def weights(self, rows: Rows) -> Array:
        """Return the weight of one observation of each row, scaled to a mean of one."""
        if not self.weighting or not self.is_weighted:
            return np.ones(rows.n)
        return self.weighting.of(rows) * (self.n / self.solution.total_weight)
