"""`estimate`: functions of the coefficients, by the delta method."""

from dataclasses import replace

import numpy as np

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.coefficients.lookup import Coefficients
from nbreg.display import numbers
from nbreg.display.table import Report
from nbreg.errors import NbregError
from nbreg.fitting import Fit
from nbreg.language.expressions import Expr
from nbreg.language.parser import Parser
from nbreg.tables.estimates import estimates_table


def estimate(fit: Fit, text: str) -> Answer:
    """Estimate functions of the coefficients: "jc - univ, 100*(exp(female) - 1)".

    The variance of g(b) is G·V·G', for the exact gradient G and the model's covariance V.
    exper^2 and log(sales) name terms; b[exper]^2 is the square of a coefficient. A ratio such
    as exp(educ) has the interval of its log, and is tested against no effect: a ratio of one.
    So has a Tobit's sigma or a negative binomial's alpha, which may be named like a coefficient.
    """
    coefficients = Coefficients(fit, with_scale=True)

    def read(parser: Parser) -> list[Expr]:
        nodes = coefficients.read_list(parser)
        if parser.sees("="):
            raise NbregError("estimate takes no equation. To test one, write test.", parser.span())
        return nodes

    nodes = Parser.read(text, read)
    estimates, gradients = coefficients.functions(nodes)
    for node, gradient in zip(nodes, gradients, strict=True):
        if not gradient.any():
            raise NbregError(f"{node.label} does not depend on any coefficient.", node.at)
    nulls = {node.label: _ratio_null(coefficients, node) for node in nodes}
    ratios = {name: null for name, null in nulls.items() if null is not None}
    estimates = replace(estimates, ratios=ratios)

    def write() -> Report:
        notes = [fit.variance.sentence(), *fit.variance.notes(fit.covariance)]
        if not all(map(coefficients.is_linear, nodes)):
            notes.append("By the delta method.")
        notes += [
            f"The interval of {name} is that of its log, and p tests {name} = {numbers.text(null)}."
            for name, null in ratios.items()
        ]
        notes += coefficients.centre_notes(gradients)
        title = "Estimates" if len(nodes) > 1 else "Estimate"
        return Report([estimates_table(fit, estimates.tidy(), title, notes)])

    return Answer(estimates.tidy(), write, estimates)


def _ratio_null(coefficients: Coefficients, node: Expr) -> float | None:
    """Return the value at zero coefficients of an expression whose log is linear in them."""
    value, gradient = coefficients.at_estimates(node)
    null, null_gradient = coefficients.evaluate(node, 0 * gradient)
    if coefficients.is_linear(node) or not 0 < value * null < np.inf:
        return None
    return null if np.allclose(gradient / value, null_gradient / null, 1e-9, 0) else None
