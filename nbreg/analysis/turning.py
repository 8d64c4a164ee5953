"""`turning`: where a quadratic turns."""

from collections.abc import Iterator
from math import inf

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.marginal.averages import Move, touched
from nbreg.analysis.marginal.contrasts import named, read_variable
from nbreg.analysis.marginal.scales import outcome_phrase
from nbreg.analysis.marginal.stored_products import check_moves
from nbreg.analysis.marginal.variables import Cases, check_distinct, factors, read_cases
from nbreg.analysis.marginal.zero_points import Roots, carriers, roots
from nbreg.display import numbers
from nbreg.display.table import Paragraph
from nbreg.errors import NbregError, listing
from nbreg.fitting import Fit
from nbreg.language.expressions import ATOM, Binary, Call, Expr, Unary, number_of, quote_name
from nbreg.language.functions import parts
from nbreg.language.parser import Parser


def turning(fit: Fit, text: str) -> Answer:
    """Find where β₁x + β₂x² turns: x = −β₁/(2β₂), with its standard error by the delta method.

    "exper", or "exper at female = [0, 1]" where it is in a product too. The point is in the data's
    own units, whatever the centre, and also for a quadratic in log(x). `share_above` is the share
    of rows past it.
    """

    def read(parser: Parser) -> tuple[Expr, Cases]:
        node = read_variable(parser, fit)
        return node, read_cases(parser, fit) if parser.accept("at") else Cases()

    node, cases = Parser.read(text, read)
    check_distinct([node, *cases.values])
    check_moves(fit, [node, *cases.values])
    base = _squared(fit, node)
    points = roots(fit, Move(named([node.label], cases), along=base), base, node)
    return points.answer(fit, "Turning", "The curvature", _paragraphs(fit, points, cases))


def curve(fit: Fit, node: Expr) -> tuple[Expr, float]:
    """Return the variable or factor, such as log(x), that the model is a polynomial in.

    The degree comes with it, and is infinite if the model is no polynomial in any of them.
    """
    columns = [fit.design.columns[place] for place in touched(fit, [node])]

    def highest(base: Expr) -> float:
        return max(
            (
                sum(
                    dict(column.powers).get(f, inf) * d
                    for f in factors(column)
                    if (d := _degree(f, base, node))
                )
                for column in columns
            ),
            default=0,
        )

    degrees = ((base, highest(base)) for base in (node, *carriers(fit, [node], node)))
    return min(degrees, key=lambda pair: pair[1] == inf)


def _degree(node: Expr, base: Expr, variable: Expr) -> float:
    """Return a node's degree in `base`, or infinity if the variable enters in any other way."""
    if node == base:
        return 1
    if variable not in parts(node):
        return 0
    inner = [_degree(child, base, variable) for child in node.children]
    match node:
        case Call("I" | "zscore") | Unary("-") | Binary("+" | "-"):
            return max(inner)
        case Binary("*"):
            return sum(inner)
        case Binary("/") if not inner[1]:
            return inner[0]
        case Binary("^", _, right) if (power := number_of(right)) and power > 0 and not power % 1:
            return inner[0] * power
    return inf


def _squared(fit: Fit, node: Expr) -> Expr:
    """Return the one factor, such as x or log(x), in which the model is quadratic."""
    (base, power), through = curve(fit, node), carriers(fit, [node], node)
    if len(through) == 1 and (only := next(iter(through))) in fit.design.categories:
        base, power = only, 1
    if power > 2:
        how = listing(through) if power == inf else f"a power of {power:g}"
        raise NbregError(
            f"{node} enters through {how}, so the curve is no parabola and may turn more than "
            f"once. See it with plot: effect {node}.",
            node.at,
        )
    if power < 2:
        square = f"{base.within(ATOM, quote_name)}^2"
        fix = "" if base in fit.design.categories else f" Add {square} to the formula."
        raise NbregError(f"The model has no square of {node}, so it never turns.{fix}", node.at)
    return base


def _paragraphs(fit: Fit, points: Roots, cases: Cases) -> Iterator[Paragraph]:
    """Say, for each case, whether the curve has a maximum or a minimum, and where."""
    for case, place in enumerate(points.places.values):
        shape = "falls until {}, a minimum, and then rises"
        shape = shape if points.rising[case] else "rises until {}, a maximum, and then falls"
        point = f"{points.variable.label} = {numbers.text(place)}"
        text = f"The fitted curve of {outcome_phrase(fit)} {shape.format(point)}."
        yield Paragraph(f"{text} {points.position(fit, case)}", cases.names[case])
