"""`plot`: pictures of a fit."""

from collections.abc import Callable
from functools import partial

from nbreg.analysis.answers.variants import answering
from nbreg.analysis.coefficients.partialling import read_slopes
from nbreg.analysis.marginal.contrasts import read_variable
from nbreg.analysis.marginal.responses import read_response
from nbreg.analysis.plots.base import Plot
from nbreg.analysis.plots.coefficients import coefficient_plot
from nbreg.analysis.plots.effect import effect_plot
from nbreg.analysis.plots.partial import partial_plot
from nbreg.analysis.plots.residuals import residual_plot
from nbreg.errors import NbregError, listing, suggest
from nbreg.fitting import Fit
from nbreg.fitting.support import require_support
from nbreg.language.parser import Parser

KINDS = ("residuals", "fit", "coefficients", "effect", "partial")


def plot(fit: Fit, text: str = "fit") -> Plot:
    """Draw a picture. Its `.figure` is the matplotlib Figure, and `.save("a.png")` writes it.

    "fit"              the data with the fitted curve, or against the fitted values
    "residuals"        against the fitted values, and their normal Q-Q plot
    "coefficients"     with intervals; over time for C(year)*treated with a base year;
                       over the quantiles, beside OLS, if the columns are several quantiles
    "effect educ"      with its band; "effect female over educ" chooses the axis, and
                       "effect educ on 2" a level of the outcome other than the last
    "partial educ"     what the other regressors leave of the outcome and of educ

    Past 5,000 rows, a scatter shows counts in cells.
    """
    if Parser(text).sees("effect"):
        fit, text = read_response(fit, text)
    return Parser.read(text, lambda parser: _read(parser, fit))()


def _read(parser: Parser, fit: Fit) -> Callable[[], Plot]:
    """Read which plot is wanted, and return the function that makes it."""
    if not (kind := parser.accept(*KINDS)):
        word = parser.token.text[:40] or "that"
        message = f"There is no plot of {word}{suggest(word, KINDS)} There are {listing(KINDS)}."
        raise NbregError(message, parser.span())
    require_support("partial" if kind == "partial" else f"plot: {kind}", fit.spec)
    if kind in ("effect", "partial") and parser.done:
        raise parser.unexpected(f"a variable, as in plot: {kind} educ")
    if kind == "partial":
        return partial(partial_plot, fit, read_slopes(parser, fit))
    if kind == "effect":
        variable = read_variable(parser, fit)
        over = read_variable(parser, fit) if parser.accept("over") else None
        return partial(effect_plot, fit.by_outcome()[-1], variable, over)
    if not parser.done:
        raise NbregError(f"plot: {kind} stands alone. Give each plot its own line.", parser.span())
    if kind == "coefficients":
        return partial(coefficient_plot, [fit])
    if kind == "fit":
        return partial(answering("plot: fit", fit, "plots.fitted.fit_plot"), fit)
    return partial(residual_plot, fit)
