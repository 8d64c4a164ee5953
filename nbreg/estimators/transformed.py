"""Feasible GLS: least squares on rows that are transformed until their errors are uncorrelated."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from nbreg.design.rows import Rows
from nbreg.engine.blocked import Array, BlockedMatrix, times
from nbreg.engine.least_squares import Problem, Reduction, Regression, least_squares
from nbreg.engine.qr import upper
from nbreg.errors import NbregError
from nbreg.estimators.base import Estimator, Solution
from nbreg.language.expressions import is_call
from nbreg.registry import capabilities


@dataclass(frozen=True, eq=False)
class Transformed(Solution):
    """A solution whose `matrix`, scores and measures of fit are those of the transformed rows.

    Its `problem` and its residuals are those of the rows as they are in the data.
    """

    untransformed_weight: float

    @property
    def total_weight(self) -> float:
        return self.untransformed_weight

    def residuals(self, rows: Rows) -> Array:
        return times(self.problem.matrix.block(rows).values, self.residual)


class FeasibleGls(Estimator):
    """An estimator that models how the errors are correlated, and transforms that away."""

    provides = capabilities(
        "COEFFICIENTS SCORES LEVERAGE WEIGHTS FULL_COVARIANCE MEANS ONE_MEAN LINEAR "
        "SUM_OF_SQUARES EXOGENOUS EXACT_REGRESSORS ADDED_TERMS"
    )
    alone = (
        "its transformation of the rows is for the plain linear model. Let se allow for the "
        "correlation instead."
    )

    def uneven_weights(self, unit: str) -> NbregError:
        """Return the error for sampling weights that differ among the rows of a unit."""
        return NbregError(
            f"With {self.noun}, a sampling weight must be the same in all rows of {unit}: the "
            "estimator mixes those rows, so only the whole unit can stand for others. Give each "
            "unit one weight, or use least squares with an se that allows for the correlation."
        )

    def hints(self) -> Iterator[str]:
        formula = self.spec.formula
        for part in dict.fromkeys(part for base in formula.bases for part in base.walk()):
            if is_call(part, ("lag",)) and set(formula.outcome.variables) <= set(part.variables):
                yield (
                    f"{part.label} holds earlier errors, and this estimator needs regressors that "
                    "are unrelated to the errors of all periods. Do not trust its results."
                )


def regression_on(
    problem: Problem,
    total_weight: float,
    summary: Array,
    fill: Callable[[Rows, Array], Array | None] | None = None,
) -> Regression:
    """Regress among transformed columns, without a pass over the rows that `fill` would write.

    The few rows of `summary` have the same cross products as those. A transformation shrinks the
    constant, but not the rounding errors, which therefore go by the original `total_weight`.
    """
    r_factor = upper(np.array(summary, order="F"))
    rounding = problem.rounding * np.sqrt(total_weight) / abs(r_factor[0, 0])
    matrix = BlockedMatrix(problem.matrix.sample, len(r_factor), fill or problem.matrix.fill)
    regression = least_squares(
        replace(problem, matrix=matrix, rounding=rounding), Reduction(r_factor)
    )
    return replace(regression, problem=problem)
