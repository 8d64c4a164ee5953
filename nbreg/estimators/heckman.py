"""Heckman's two steps: a probit of who is selected, then least squares with its Mills ratio.

The model's sample is the selected rows, so effects and predictions average over those. The probit
and the standard errors take the other rows too.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nbreg.design.coding import Regressor
from nbreg.design.design import learn_design
from nbreg.design.rows import Rows
from nbreg.design.sample import Sample
from nbreg.design.unselected import WithUnselected
from nbreg.display.numbers import text
from nbreg.engine.blocked import Array, Block, BlockedMatrix, gram, times
from nbreg.engine.least_squares import Problem, Regression
from nbreg.errors import NbregError, listing
from nbreg.estimators.base import Estimator, Label, Parameters, Solution, Task, Undoing
from nbreg.estimators.glm import GlmSolution, Probit
from nbreg.language.functions import free_variables
from nbreg.language.spec import Spec
from nbreg.language.terms import Term
from nbreg.registry import Capability, capabilities

_COLLINEAR = 1e-12  # the share of a column's sum of squares that the regressors leave
_LAMBDA = Regressor(
    "lambda",
    Term(()),
    meaning="This is the coefficient of the inverse Mills ratio: the covariance of the errors of "
    "the two equations. Above zero, what makes a row likelier to be selected also raises its "
    "outcome. If it is zero, least squares on the selected rows has no selection bias, so its "
    "p-value tests for that bias. It is not the effect of being selected.",
)


@dataclass(frozen=True, eq=False)
class HeckmanSolution(Solution):
    """Its `matrix` has all rows, with zeros in those that are not selected."""

    asymptotic = True

    all_rows: WithUnselected
    probit: GlmSolution
    mills_slope: float
    bread: Array
    carried: Array
    """How the sums of the second step's scores follow those of the probit's."""
    root: Array
    """L, where L·L' is Heckman's covariance of the parameters if the weights are counts."""
    sigma: float
    rho: float
    remarks: Sequence[str]

    def scored_sample(self, sample: Sample) -> Sample:
        return self.all_rows

    @property
    def parameters(self) -> Parameters:
        return Parameters(super().parameters.slopes, np.array([self.mills_slope]), self.root)

    @property
    def size(self) -> int:
        return len(self.root)

    @property
    def rank(self) -> int:
        return self.size + self.probit.rank

    def rows(self, columns: Sequence[Regressor]) -> Sequence[Regressor]:
        return [*columns, _LAMBDA]

    def classical_variance(self, n: int) -> float:
        return self.probit.total_weight / n

    def scores(self, block: Block) -> Array:
        probit, glm = self.probit, self.probit.glm
        first = glm.problem.matrix.block(block.rows).values
        selected, index = glm.outcome(first), times(first, probit.index.slopes)
        pulls = glm.likelihood.derivatives(selected, index)[0]
        mills = pulls * selected
        residuals = times(block.values, self.residual) - self.mills_slope * mills
        scores = np.column_stack([times(block.values, self.r_inverse), mills]) * residuals[:, None]
        scores += times(first, probit.r_inverse @ self.carried.T) * pulls[:, None]
        scores = times(scores, self.bread @ np.linalg.inv(self.root).T)
        return scores if block.weights is None else scores * block.weights[:, None]

    def among_scores(self, directions: Array) -> Array:
        return self.parameters.among_scores(directions)

    def undoing(self, unit: float) -> Undoing:
        with np.errstate(over="ignore"):
            factor = float(np.exp((unit * self.sigma) ** 2 / 2))
        return Undoing(
            factor,
            "Undoing the log alone falls short of the mean, so that is scaled by exp(σ²/2) = "
            f"{text(factor)}, which holds for normal errors.",
        )

    def statistics(self, n: int) -> dict[str, float]:
        return {
            "n": self.all_rows.n,
            "df_resid": self.all_rows.n - self.rank,
            "n_selected": self.all_rows.selected.n,
            "rho": self.rho,
            "sigma": self.sigma,
        }

    def notes(self, label: Label) -> Iterator[str]:
        return iter(self.remarks)


class Heckman(Estimator):
    """The outcome is seen only where a probit's latent value is positive."""

    title, noun = "Heckman", "a selection model"
    provides = capabilities(
        "COEFFICIENTS SCORES WEIGHTS FULL_COVARIANCE MEANS ONE_MEAN EXOGENOUS EXACT_REGRESSORS"
    )
    needs_sandwich = "weighted"
    alone = "Heckman's correction is for the plain linear model."
    reasons = {
        "first_stage": "its first step is a probit. To see it, fit the formula of selection with "
        "family: probit.",
        "standardize": "the outcome's spread is seen only in selected rows. Ask effect: x += sd.",
        "plot: residuals": "selection itself shifts and skews them. Ask plot: fit.",
        Capability.ADDED_TERMS: "its test would leave the selection equation as it is. Add the "
        "terms to the model, and ask test.",
    }
    statistic_labels = {"n_selected": "Selected", "rho": "ρ", "sigma": "σ"}
    caveat = (
        "It holds for all rows, selected or not. It is not the difference that is seen among the "
        "selected rows, nor an effect on being selected."
    )

    def notes(self, label: Label) -> Iterator[str]:
        selection = self.spec.selection
        assert selection
        terms = listing((label(term.label) for term in selection.terms), most=30)
        yield (
            f"Heckman's two steps. The first is a probit of {label(selection.outcome.label)} on "
            f"{terms}, and lambda is the coefficient of its inverse Mills ratio. The standard "
            "errors allow for both steps."
        )

    def added_rows(self, sample: Sample) -> list[str]:
        return [_LAMBDA.name]

    def solve(self, task: Task) -> Solution:
        step, selected, design = self.spec.selection_step, task.sample, task.design
        assert step
        if any(column.name == _LAMBDA.name for column in design.columns):
            raise NbregError("Two coefficients would be called lambda. Write I(lambda) for yours.")
        all_rows = WithUnselected(selected, step)
        ols, first_task = task.regress(), _first_step(step, all_rows, task)
        probit = Probit(step).solve(first_task)
        squares, damped, mixed, (total_mills, total_delta) = _moments(ols, probit, first_task)
        k = ols.size
        mills_left, index_left = 1 - np.square(squares[:k, k:-1]).sum(0) / squares.diagonal()[k:-1]
        if not mills_left > _COLLINEAR:
            raise NbregError(
                "The inverse Mills ratio is collinear with the regressors, so selection cannot be "
                "told from their effects. Add a variable to selection that affects who is "
                "selected, and leave it out of the outcome's formula."
            )
        mills_spread = squares[k, k] - total_mills * (total_mills / ols.total_weight)
        mills_r2, second = 1 - mills_left * squares[k, k] / mills_spread, slice(k + 1)
        bread = np.linalg.inv(squares[second, second])
        change = bread @ squares[second, -1]
        mills_slope, to_residuals = change[-1], np.append(-change, [0, 1])
        ss_resid = to_residuals @ squares @ to_residuals
        sigma = np.sqrt((max(ss_resid, 0) + mills_slope**2 * total_delta) / ols.total_weight)
        rho, remarks = mills_slope / sigma, []
        if abs(rho) > 1:
            remarks.append(
                f"The errors' correlation ρ comes out as {text(rho, 3)}, which no correlation can "
                "be, so it is set to its bound. The model may be wrong, or weakly identified."
            )
            rho, sigma = np.sign(rho), abs(mills_slope)
        in_step, in_outcome = ({*free_variables(s.formula.factors)} for s in (step, self.spec))
        if in_step <= in_outcome or index_left < _COLLINEAR:
            remarks.append(
                "No variable of the selection equation is excluded from the outcome's, so only "
                "the curvature of the inverse Mills ratio identifies the model, and the estimates "
                f"rest on normal errors. The ratio's R² on the regressors is {mills_r2:.3f}."
            )
        meat = squares[second, second] - rho**2 * (
            damped[second, second] - mixed[second] @ mixed[second].T
        )
        carried = mills_slope * mixed[second]
        carried[-1] -= to_residuals @ mixed
        return ols.extended(
            HeckmanSolution,
            matrix=_zero_filled(task, all_rows),
            qty=ols.qty + change[:-1],
            residual=ols.residual - ols.r_inverse @ change[:-1],
            all_rows=all_rows,
            probit=probit,
            mills_slope=mills_slope,
            bread=bread,
            carried=carried,
            root=sigma * bread @ np.linalg.cholesky(meat),
            sigma=float(sigma),
            rho=float(rho),
            remarks=remarks,
        )


def _first_step(step: Spec, all_rows: Sample, task: Task) -> Task:
    """Return the probit's task, with the weights of the whole model."""
    selector, weighting = step.formula.outcome, task.weighting
    summary = all_rows.summary(selector)
    if not summary.binary:
        raise NbregError(
            f"selection needs a variable that is 1 in the selected rows and 0 in the others, and "
            f"{selector} runs from {text(summary.min)} to {text(summary.max)}. A condition will "
            f"do, as in selection: {selector} > {text(summary.min)} ~ ...",
            selector.at,
        )
    if summary.min == 1:
        raise NbregError(
            f"{selector} is 1 in every row of the sample, and the first step needs rows that are "
            f"not selected too. {' '.join(all_rows.losses)}".strip(),
            selector.at,
        )
    design = learn_design(step, all_rows)

    def fill(rows: Rows, out: Array) -> Array | None:
        design.fill(rows, out)
        return weighting.of(rows) if weighting else None

    regressors = range(1 - design.intercept, len(design.slopes) + 1)
    matrix = BlockedMatrix(all_rows, design.width, fill)
    problem = Problem(matrix, design.shift, design.rounding, regressors)
    return Task(all_rows, design, problem, weighting)


def _zero_filled(task: Task, all_rows: WithUnselected) -> BlockedMatrix:
    """Return the outcome's equation on all rows, with zeros in those that are not selected."""

    def fill(rows: Rows, out: Array) -> Array | None:
        places, selected = all_rows.selected_among(rows)
        out[:] = 0
        if len(places):
            out.T[:, places] = task.problem.matrix.block(selected).values.T
        return task.weighting.of(rows) if task.weighting else None

    return BlockedMatrix(all_rows, task.design.width, fill)


def _moments(ols: Regression, probit: GlmSolution, first_step: Task) -> list[Array]:
    """Return V'V, V'ΔV, V'ΔZ and [Σλ, Σδ] over the selected rows, under the weights.

    V is [Q, λ, z'γ, û] with the OLS residuals û, δ is λ(λ + z'γ), and Z is the probit's basis.
    """
    design, all_rows = first_step.design, first_step.sample
    to_columns = np.column_stack([ols.r_inverse, np.zeros((ols.matrix.width, 2)), ols.residual])

    def per_block(block: Block) -> list[Array]:
        n, columns = block.rows.n, times(block.values, to_columns)
        weights = np.ones(n) if block.weights is None else block.weights
        first = np.empty((n, design.width), order="F")
        design.fill(Rows(all_rows, n, block.rows.stored), first)
        columns[:, -2] = times(first, probit.index.slopes)
        columns[:, -3], deltas = probit.glm.likelihood.derivatives(np.ones(n), columns[:, -2])
        totals = np.array([weights @ columns[:, -3], weights @ deltas])
        damped = columns * (weights * deltas)[:, None]
        mixed = gram(damped, first) @ probit.r_inverse
        return [gram(columns * weights[:, None], columns), gram(damped, columns), mixed, totals]

    return ols.matrix.reduce(per_block, lambda a, b: list(map(np.add, a, b)))
