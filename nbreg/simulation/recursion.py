"""A variable of a world that depends on its own past, as in `u = 0.5*lag(u) + normal()`."""

import math

import numpy as np

from nbreg.engine.blocked import Array
from nbreg.errors import NbregError
from nbreg.language.expressions import Binary, Call, Expr, Name, Unary, number_of
from nbreg.language.functions import ARITHMETIC
from nbreg.simulation.draws import Draws


@np.errstate(all="ignore")
def recursive_series(name: Name, node: Expr, draws: Draws) -> Array:
    """Work out the line `name = node` row by row. Where its own lag has no value, that is zero."""
    terms = _terms(name, node, draws)
    series = terms.pop(0, np.zeros(draws.n)).tolist()
    factors = [(periods, factor.tolist()) for periods, factor in terms.items()]
    past = [0.0] * draws.n
    for row, value in enumerate(series):
        for periods, factor in factors:
            if periods <= row:
                value += factor[row] * past[row - periods]
        series[row], past[row] = value, 0.0 if math.isnan(value) else value
    return np.array(series)


def _terms(name: Name, node: Expr, draws: Draws) -> dict[int, Array]:
    """Return what multiplies each lag of `name`, by its periods. The key 0 holds all the rest."""
    if name not in node.variables:
        return {0: draws.numbers(node)}
    match node:
        case Call("lag", (lagged, *_)) if lagged == name:
            return {int(number_of(node.args[-1]) or 1): np.ones(draws.n)}
        case Unary("-", operand):
            return {periods: -factor for periods, factor in _terms(name, operand, draws).items()}
        case Binary(op, left, right) if op in ARITHMETIC:
            first, second = _terms(name, left, draws), _terms(name, right, draws)
            apply = ARITHMETIC[op]
            if op in ("+", "-"):
                return {key: apply(first.get(key, 0), second.get(key, 0)) for key in first | second}
            if op in ("*", "/") and name not in right.variables:
                return {periods: apply(factor, second[0]) for periods, factor in first.items()}
            if op == "*" and name not in left.variables:
                return {periods: first[0] * factor for periods, factor in second.items()}
    raise NbregError(
        f"The line that defines {name} can use only its lags, and must be linear in them, as "
        f"{name} = 0.5*lag({name}) + normal() is.",
        node.at,
    )
