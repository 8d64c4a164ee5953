"""Analytic weights: an expression, or feasible GLS."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nbreg.data.rows import Rows
from nbreg.data.sample import Sample, Summary
from nbreg.display.numbers import text
from nbreg.engine.tall import Array
from nbreg.errors import NbregError
from nbreg.fitting.fit import Fit, Weighting
from nbreg.language.expressions import Computed, Expr
from nbreg.language.spec import Spec
from nbreg.language.terms import Formula, Term

Pilot = Callable[[Formula, Weighting | None], Fit]
"""Fits a formula to the sample, with classical errors."""


def weighting_of(spec: Spec, sample: Sample, pilot: Pilot) -> Weighting | None:
    weights = spec.weights
    if isinstance(weights, Expr):
        sample.head.numbers(weights)
        return Weighting(lambda rows: rows.numbers(weights), f"Weighted by {weights.label}.")
    return _feasible(spec, sample, pilot) if weights else None


def _feasible(spec: Spec, sample: Sample, pilot: Pilot) -> Weighting:
    """Regress log(û²) on the regressors, or on ŷ and ŷ², and weight by 1/exp of what is fitted."""
    ols = pilot(spec.formula, None)
    if ols.solution.is_perfect:
        raise NbregError("The fit is perfect, so fgls has no variance to model. Take out weights.")
    residuals, sigma = Computed("û", ols.residuals), ols.goodness["sigma"]
    # A row of leverage one has a residual of zero, whose log is rounding error.
    floor = sigma * max(1e-10, ols.solution.absorbed.precision if ols.solution.absorbed else 0)

    def log_square(rows: Rows) -> Array:
        return 2 * np.log(np.maximum(np.abs(rows.numbers(residuals)), floor) / sigma)

    formula = replace(spec.formula, outcome=Computed("log(û²)", log_square), intercept=True)
    if spec.weights == "fgls fitted":
        fitted = Computed("ŷ", ols.index)
        formula = Formula(formula.outcome, (Term((fitted,)), Term((fitted, fitted))))
    usable = Weighting(lambda rows: (np.abs(rows.numbers(residuals)) > floor).astype(float))
    variance = pilot(formula, usable)

    def weights(rows: Rows) -> Array:
        return np.exp(-variance.index(rows))

    spread = sample.reduce(lambda rows: Summary.of(weights(rows)), Summary.merge)
    low, high = (text(end / spread.mean, 3) for end in (spread.min, spread.max))
    on = "ŷ and ŷ²" if spec.weights == "fgls fitted" else "the regressors"
    return Weighting(
        weights,
        f"Feasible GLS, with the variance fitted from log(û²) on {on}. The weights run from "
        f"{low} to {high} times their mean.",
    )
