"""The weights of a fit: an expression of any kind, or feasible GLS."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nbreg.design.rows import Rows
from nbreg.design.sample import Sample
from nbreg.design.summary import Summary
from nbreg.engine.blocked import Array
from nbreg.errors import NbregError
from nbreg.estimators.base import Weighting
from nbreg.fitting.fit import Fit
from nbreg.language.expressions import Computed
from nbreg.language.options import Weights
from nbreg.language.spec import Spec
from nbreg.language.terms import Formula, Term

Pilot = Callable[[Formula, Weighting | None], Fit]
"""Fits a formula to the sample, with classical errors."""


def weighting_of(spec: Spec, sample: Sample, pilot: Pilot) -> Weighting | None:
    """Return the weights that a spec asks for, or None if it has none."""
    if weights := spec.weight:
        sample.head.numbers(weights)
        return Weighting(lambda rows: rows.numbers(weights))
    return _feasible(spec, sample, pilot) if spec.weights else None


def _feasible(spec: Spec, sample: Sample, pilot: Pilot) -> Weighting:
    """Regress log(û²) on the regressors, or on ŷ and ŷ², and weight by 1/exp of what is fitted."""
    ols = pilot(spec.formula, None)
    if ols.solution.is_perfect:
        raise NbregError("The fit is perfect, so fgls has no variance to model. Take out weights.")
    residuals, sigma = Computed("û", ols.residuals), ols.statistics["sigma"]
    # A row of leverage one has a residual of zero, whose log is rounding error.
    floor = sigma * max(1e-10, ols.solution.absorbed.precision if ols.solution.absorbed else 0)

    def log_square(rows: Rows) -> Array:
        return 2 * np.log(np.maximum(np.abs(rows.numbers(residuals)), floor) / sigma)

    outcome = Computed("log(û²)", log_square)
    formula = replace(spec.formula, outcome=outcome, intercept=True, offsets=())
    if spec.weights == Weights("fgls fitted"):
        fitted = Computed("ŷ", ols.index)
        formula = Formula(formula.outcome, (Term((fitted,)), Term((fitted, fitted))))
    usable = Weighting(lambda rows: (np.abs(rows.numbers(residuals)) > floor).astype(float))
    variance = pilot(formula, usable)

    def weights(rows: Rows) -> Array:
        return np.exp(-variance.index(rows))

    spread = sample.reduce(lambda rows: Summary.of(weights(rows)), Summary.merge)
    return Weighting(weights, (spread.min / spread.mean, spread.max / spread.mean))
