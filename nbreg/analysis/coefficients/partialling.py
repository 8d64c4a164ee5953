"""Reading which columns of a model a request is about, and what the others leave of them."""

import numpy as np

from nbreg.analysis.coefficients.lookup import Coefficients
from nbreg.design.rows import Rows
from nbreg.engine.blocked import Array, times
from nbreg.errors import NbregError
from nbreg.fitting import Fit
from nbreg.language.parser import Parser


def read_slopes(parser: Parser, fit: Fit) -> list[int]:
    """Places in `fit.estimates`. A name is its coefficient if it has one, else all that hold it."""
    coefficients, places = Coefficients(fit), []
    coefficients.join_ratios(parser)
    names = list(fit.estimates.names)
    for node in parser.separated(parser.expression):
        own = [names.index(name) for name in coefficients.involving(node) if name in names]
        simplest = min((len(fit.columns[at].term.factors) for at in own), default=0)
        own = [at for at in own if len(fit.columns[at].term.factors) == simplest]
        if node.label in (*names, *fit.omitted) or not own:
            if (place := coefficients.place(node)) is None:
                raise NbregError(f"{node} is not a regressor. Put commas between names.", node.at)
            own = [place]
        if not fit.columns[own[0]].term.factors:
            raise NbregError("The intercept is no variable. Name a regressor.", node.at)
        places += own
    return list(dict.fromkeys(places))


def others_phrase(fit: Fit) -> str:
    return "the other regressors" + " and the fixed effects" * bool(fit.spec.formula.effects)


def own_variation(fit: Fit) -> Array:
    """For each coefficient, the sum of squares that the other columns leave of its own.

    It is SSTⱼ·(1 − R²ⱼ), or 1/[(X'WX)⁻¹]ⱼⱼ, with the weights scaled to a mean of one.
    """
    lengths = fit.estimates.directions[0]
    return fit.n / fit.solution.total_weight / lengths**2


def total_variation(fit: Fit) -> Array:
    """SSTⱼ for each coefficient: about the weighted mean, or about zero with no intercept.

    Fixed effects count among the other regressors, so their share is in it. That takes a pass.
    """
    triangle = fit.r_factor[int(fit.design.intercept) :]
    if fit.solution.absorbed:
        problem, reading = fit.solution.problem, fit.design.reparameterization()
        triangle = (problem.matrix.r_factor() @ reading[:, fit.kept])[1:]
    return fit.n / fit.solution.total_weight * np.square(triangle).sum(axis=0)


def left_over(fit: Fit, place: int, rows: Rows) -> Array:
    """x̃ and ỹ, as two columns: the residuals of one regressor and of the outcome on the others.

    In the basis Q, x̃ is the coefficient's row g of R⁻¹ over g'g, and ỹ = β·x̃ + û.
    """
    solution, row = fit.solution, fit.estimates.jacobian[place]
    length = np.hypot.reduce(row, initial=0.0)
    x = solution.r_inverse @ (row / length) / length
    both = np.column_stack([x, fit.estimates.values[place] * x + solution.residual])
    return times(solution.matrix.block(rows).values, both)
