"""Reading which columns of a model a request is about, and what the others leave of them."""

import numpy as np

from nbreg.analysis.coefficients.lookup import Coefficients
from nbreg.design.rows import Rows
from nbreg.engine.blocked import Array, times
from nbreg.errors import NbregError
from nbreg.fitting import Fit
from nbreg.language.parser import Parser


def read_slopes(parser: Parser, fit: Fit) -> list[int]:
    """Read names as places in `fit.estimates`: a coefficient, or else the simplest that hold it."""
    coefficients, places = Coefficients(fit), []
    coefficients.join_ratios(parser)
    names = list(fit.estimates.names)
    for node in parser.separated(parser.expression):
        named = [names.index(name) for name in coefficients.involving(node) if name in names]
        simplest = min((len(fit.columns[j].term.factors) for j in named), default=0)
        named = [j for j in named if len(fit.columns[j].term.factors) == simplest]
        if node.label in (*names, *fit.omitted) or not named:
            if (place := coefficients.place(node)) is None:
                raise NbregError(f"{node} is not a regressor. Put commas between names.", node.at)
            named = [place]
        if not fit.columns[named[0]].term.factors:
            raise NbregError("The intercept is no variable. Name a regressor.", node.at)
        places += named
    return list(dict.fromkeys(places))


def others_phrase(fit: Fit) -> str:
    """Return the words for all that is taken out of a regressor."""
    return "the other regressors" + (" and the fixed effects" if fit.spec.formula.effects else "")


def unexplained_variation(fit: Fit) -> Array:
    """Return, for each coefficient, the sum of squares that the others leave of its column.

    It is SSTⱼ·(1 − R²ⱼ), or 1/[(X'WX)⁻¹]ⱼⱼ, with the weights scaled to a mean of one.
    """
    lengths = fit.estimates.directions[0]
    return fit.n / fit.solution.total_weight / lengths**2


def total_variation(fit: Fit) -> Array:
    """Return SSTⱼ for each coefficient: about the weighted mean, or about zero with no intercept.

    Fixed effects count among the other regressors, so their share is in it. That takes a pass.
    """
    r_factor = fit.r_factor[int(fit.design.intercept) :]
    if fit.solution.absorbed:
        problem, reading = fit.solution.problem, fit.design.reparameterization()
        r_factor = (problem.matrix.r_factor() @ reading[:, fit.kept])[1:]
    return fit.n / fit.solution.total_weight * np.square(r_factor).sum(axis=0)


def left_over(fit: Fit, place: int, rows: Rows) -> Array:
    """Return x̃ and ỹ, the residuals of one regressor and of the outcome on the others.

    In the basis Q, x̃ is the coefficient's row g of R⁻¹ over g'g, and ỹ = β·x̃ + û.
    """
    solution, row = fit.solution, fit.estimates.jacobian[place]
    length = np.hypot.reduce(row, initial=0.0)
    x = solution.r_inverse @ (row / length) / length
    both = np.column_stack([x, fit.estimates.values[place] * x + solution.residual])
    return times(solution.matrix.block(rows).values, both)
