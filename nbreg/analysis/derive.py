"""`derive`: the formula, then the same with this model's numbers, down to the table's number."""

from contextlib import suppress

import numpy as np

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.coefficients.hypotheses import Hypothesis, matrix_hypothesis, read_hypothesis
from nbreg.analysis.coefficients.lookup import Coefficients
from nbreg.analysis.derivations.coefficient import derive_coefficient
from nbreg.analysis.derivations.sums_of_squares import derive_f, derive_r2
from nbreg.analysis.derivations.working import Working
from nbreg.errors import NbregError
from nbreg.fitting import Fit
from nbreg.language.parser import Parser


def derive(fit: Fit, text: str) -> Answer:
    """Work out a coefficient's row ("educ"), R² ("r2"), the table's F ("F") or any ("a = b = 0").

    If a regressor is called r2 or F, both readings are worked out.
    """
    coefficients, working, place = Coefficients(fit), Working(fit), None
    with suppress(NbregError):  # What names no coefficient is read as a hypothesis.
        place = coefficients.place(Parser.read(text, Parser.expression))
    if place is not None:
        derive_coefficient(working, place)
    word = str(text).strip().lower()
    if word in ("r2", "r²", "r^2", "adj_r2"):
        derive_r2(working)
    elif word == "f" and (place is None or fit.variance.is_classical):
        derive_f(working, _all_slopes(coefficients))
    elif place is None:
        derive_f(working, read_hypothesis(text, coefficients))
    return working.answer()


def _all_slopes(coefficients: Coefficients) -> Hypothesis:
    """Return the null of the table's F: the model is no better than one without its slopes."""
    fit = coefficients.fit
    if not len(directions := fit.solution.slope_directions()):
        raise NbregError("The model has no slope, so its table has no F test.")
    is_slope = [bool(column.term.factors) for column in fit.columns]
    if len(directions) < sum(is_slope):
        raise NbregError(
            "The regressors add up to a constant, so the table's F does not set them all to zero. "
            "Write the restrictions, as in derive: a = b = c, or put the intercept back."
        )
    return matrix_hypothesis(np.eye(len(is_slope))[is_slope], None, coefficients)
