"""`derive`: the formula, then the same with this model's numbers, down to the table's number."""

from contextlib import suppress

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.coefficients.hypotheses import read_hypothesis
from nbreg.analysis.coefficients.lookup import Coefficients
from nbreg.analysis.derivations.coefficient import derive_coefficient
from nbreg.analysis.derivations.sums_of_squares import derive_f, derive_r2
from nbreg.analysis.derivations.working import Working
from nbreg.errors import NbregError
from nbreg.fitting import Fit
from nbreg.language.parser import Parser


def derive(fit: Fit, text: str) -> Answer:
    """Work out a coefficient's row ("educ"), R² ("r2"), or an F test ("a = b = 0").

    If a regressor is called r2, both readings are worked out.
    """
    coefficients, working, place = Coefficients(fit), Working(fit), None
    with suppress(NbregError):  # What names no coefficient is read as a hypothesis.
        place = coefficients.place(Parser.read(text, Parser.expression))
    if place is not None:
        derive_coefficient(working, place)
    if str(text).strip().lower() in ("r2", "adj_r2"):
        derive_r2(working)
    elif place is None:
        derive_f(working, read_hypothesis(text, coefficients))
    return working.answer()
