"""The functions of the language, and arithmetic with its derivative."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from nbreg.errors import NbregError
from nbreg.language.expressions import Binary, Call, Expr, Name, Unary, is_call, number_of


class Smooth(NamedTuple):
    value: Callable[[Any], Any]
    slope: Callable[[Any], Any]


SMOOTH = {
    "I": Smooth(np.positive, np.ones_like),
    "log": Smooth(np.log, lambda x: 1 / x),
    "log1p": Smooth(np.log1p, lambda x: 1 / (1 + x)),
    "log10": Smooth(np.log10, lambda x: 1 / (x * np.log(10))),
    "exp": Smooth(np.exp, np.exp),
    "sqrt": Smooth(np.sqrt, lambda x: 0.5 / np.sqrt(x)),
    "abs": Smooth(np.abs, np.sign),
    "floor": Smooth(np.floor, np.zeros_like),
    "asinh": Smooth(np.arcsinh, lambda x: 1 / np.hypot(1, x)),
}
STATISTICS = ("zscore", "mean", "winsor")
"""These functions learn from the sample, and what they learn is then frozen."""
LAGS = ("lag", "lead", "diff")
TREATMENTS = ("treated", "event")
BASE_PERIOD = -1
"""The periods of `event` are measured against this one, the last before the start."""
SHIFTS = (*LAGS, *TREATMENTS)
"""These functions are taken along the time index before any row is dropped."""
CATEGORIES = ("C", "cut", "group", "lower")
SAME = ""
"""This function gives its argument as it is. It carries the name in a line `school = educ`."""
CHOICES = ("if", "fill", SAME)
"""These functions give one of their arguments in each row, and the others may be missing."""
EXTREMES = ("min", "max", "clip")
DATE_PARTS = ("year", "quarter", "month")
ALIASES = {"ln": "log", "arcsinh": "asinh", "factor": "C", "as.factor": "C"}

USAGE: dict[str, tuple[int, int, str]] = {
    **{name: (1, 1, f"{name}(x)") for name in (*SMOOTH, *DATE_PARTS, "zscore", "C", "lower")},
    **{name: (1, 2, f"{name}(x) or {name}(x, 2)") for name in LAGS},
    "treated": (1, 1, "treated(d)"),
    "event": (1, 3, "event(d), or event(d, -4, 4) to pool the periods beyond those ends"),
    "missing": (1, 1, "missing(x)"),
    "mean": (1, 2, "mean(x, by=industry)"),
    **{name: (2, 100, f"{name}(a, b), for each row") for name in ("min", "max")},
    "clip": (3, 3, "clip(x, 0, 100)"),
    "fill": (2, 2, "fill(x, 0)"),
    "winsor": (2, 2, "winsor(x, 0.01)"),
    "if": (3, 3, "if(x > 0, a, b)"),
    "offset": (1, 1, "offset(log(pop))"),
    "jump": (2, 2, "jump(x, 0), with the running variable and its cutoff"),
    "starts_with": (1, 1, 'starts_with("reg")'),
    "cut": (2, 1000, "cut(x, 10, 25)"),
    "group": (1, 10, "group(female, married)"),
}
"""Each function has its fewest and its most arguments here, and how it is written."""

ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}

Dual = tuple[Any, Any]


def pooled_ends(event: Expr) -> tuple[float, float]:
    """Return the periods into which a call to `event` pools all earlier ones and all later ones."""
    first, last = [constant(end) for end in event.children[1:]] or (-np.inf, np.inf)
    return first, last


def measurements(node: Expr) -> set[Expr]:
    """Return the columns and lags that a node is a function of. A lag is not its column."""
    return {part for part in node.walk(SHIFTS) if isinstance(part, Name) or is_call(part, SHIFTS)}


def parts(node: Expr, given: Collection[Expr] = ()) -> Iterator[Expr]:
    """Yield the node and all that its value depends on, without entering the `given` nodes.

    A lag belongs to another row, and a mean is frozen: neither follows its variable.
    """
    yield node
    if node not in given and not is_call(node, SHIFTS):
        for child in node.children[1:] if is_call(node, ("mean",)) else node.children:
            yield from parts(child, given)


def free_variables(nodes: Iterable[Expr], given: Collection[Expr] = ()) -> list[Expr]:
    """Return the columns and lags that the nodes need for their values, beside those `given`."""
    needed = (part for node in nodes for part in parts(node, given) if part not in given)
    return list(dict.fromkeys(p for p in needed if isinstance(p, Name) or is_call(p, SHIFTS)))


def differentiate(node: Expr, known: Callable[[Expr], Dual | None]) -> Dual:
    """Return the value of arithmetic and its exact derivative, by the chain rule.

    `known` is asked first at every node, and gives (value, derivative) for those that it takes
    as variables. Derivatives broadcast, so they may be gradients, or one slope for each row.
    """
    if (dual := known(node)) is not None:
        return dual
    if (number := number_of(node)) is not None:
        return np.float64(number), np.float64(0)
    with np.errstate(all="ignore"):
        match node:
            case Unary("-", operand):
                value, slope = differentiate(operand, known)
                return -value, -slope
            case Call(function, (operand,)) if function in SMOOTH:
                value, slope = differentiate(operand, known)
                return SMOOTH[function].value(value), _chain(SMOOTH[function].slope(value), slope)
            case Call(function, args) if function in EXTREMES:
                return extreme(function, [differentiate(arg, known) for arg in args])
            case Call(function, args) if function in CHOICES:
                values, slopes = zip(*(differentiate(arg, known) for arg in args), strict=True)
                if function == "if":
                    return np.where(values[0], *values[1:]), np.where(values[0], *slopes[1:])
                has_value = np.isfinite(values[0])
                value = np.where(has_value, values[0], values[-1])
                return value, np.where(has_value, slopes[0], slopes[-1])
            case Binary(op, left, right) if op in ARITHMETIC:
                (a, da), (b, db) = differentiate(left, known), differentiate(right, known)
                value = ARITHMETIC[op](a, b)
                by_a, by_b = _PARTIALS[op](a, b, value)
                return value, _chain(by_a, da) + _chain(by_b, db)
    raise NbregError(f"{node} stands where a number is needed.", node.at)


def extreme(function: str, duals: list[Dual]) -> Dual:
    """Return the min, max or clip of values that have slopes. At a kink the slope is of a rise."""
    if function == "clip":
        return extreme("min", [extreme("max", duals[:2]), duals[2]])
    pick = np.minimum if function == "min" else np.maximum

    def of_two(first: Dual, second: Dual) -> Dual:
        (a, da), (b, db) = first, second
        value = pick(a, b)
        return value, np.where(a == b, pick(da, db), np.where(value == a, da, db))

    return reduce(of_two, duals)


_PARTIALS: dict[str, Callable[[Any, Any, Any], Dual]] = {
    "+": lambda a, b, value: (1.0, 1.0),
    "-": lambda a, b, value: (1.0, -1.0),
    "*": lambda a, b, value: (b, a),
    "/": lambda a, b, value: (1 / b, -value / b),
    "^": lambda a, b, value: (b * a ** (b - 1), value * np.log(a)),
}


def _chain(outer: Any, inner: Any) -> Any:
    """Apply the chain rule. An inner slope of 0 gives 0, even where the outer one is undefined."""
    return np.where(inner == 0, 0.0, outer * inner)


def constant(node: Expr) -> float:
    """Return the value of arithmetic on numbers alone, such as `log(100)`."""
    value = float(differentiate(node, lambda _: None)[0])
    if not np.isfinite(value):
        raise NbregError(f"{node} has no finite value.", node.at)
    return value
