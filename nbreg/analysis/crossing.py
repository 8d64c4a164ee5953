"""`crossing`: where two groups' lines cross."""

from collections.abc import Iterator

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.marginal.contrasts import base_name, is_dummy, move_of, read_variable
from nbreg.analysis.marginal.stored_products import check_moves
from nbreg.analysis.marginal.variables import Cases, check_distinct, is_step, read_cases
from nbreg.analysis.marginal.zero_points import Roots, carriers, roots
from nbreg.display import numbers
from nbreg.display.table import Paragraph
from nbreg.errors import NbregError, listing
from nbreg.fitting import Fit
from nbreg.language.expressions import Expr
from nbreg.language.parser import Parser


def crossing(fit: Fit, text: str) -> Answer:
    """Find where the gap δ₀ + δ₁x between two groups is zero: x = −δ₀/δ₁, by the delta method.

    "female over educ". A category has a row for each level against the base, and "at" sets other
    variables. The point is in the data's own units, whatever the centre. `share_above` is the
    share of rows past it.
    """

    def read(parser: Parser) -> tuple[Expr, Expr, Cases]:
        group = read_variable(parser, fit)
        parser.expect("over", "crossing: female over educ")
        over = read_variable(parser, fit)
        return group, over, read_cases(parser, fit) if parser.accept("at") else Cases()

    group, over, cases = Parser.read(text, read)
    check_distinct([group, over, *cases.values])
    check_moves(fit, [group, over, *cases.values])
    move = move_of(fit, group, cases)
    if move.along:
        raise NbregError(
            f"{group} is a number, with no groups whose lines could cross. Name a 0/1 variable or "
            "a category first, as in crossing: female over educ.",
            group.at,
        )
    points = roots(fit, move, _straight(fit, move.moved[0], over), over)
    words = _paragraphs(fit, points, base_name(fit, move.moved[0]))
    return points.answer(fit, "Crossing", "The difference in slopes", words)


def _straight(fit: Fit, group: Expr, over: Expr) -> Expr:
    """Return the one factor, such as x or log(x), in which the gap is a straight line."""
    powers = carriers(fit, [group], over)
    if not powers:
        raise NbregError(
            f"The model has no product of {group} and {over}, so the lines are parallel and never "
            f"cross. Write {group}*{over} in the formula.",
            over.at,
        )
    if any(is_step(b) or b in fit.design.categories or is_dummy(fit, b) for b in powers):
        raise NbregError(
            f"{listing(powers)} jumps from group to group, so there is no line to follow. Ask "
            f"effect: {group} at {over} = ...",
            over.at,
        )
    if sum(powers.values()) > 1:
        raise NbregError(
            f"The gap is not a straight line in {over}, and may be zero more than once. Ask "
            f"effect: {group} at {over} = [...] for several values.",
            over.at,
        )
    return next(iter(powers))


def _paragraphs(fit: Fit, points: Roots, base: str) -> Iterator[Paragraph]:
    """Say, for each crossing, which line lies above the other before and after it."""
    for case, place in enumerate(points.places.values):
        name = points.places.names[case]
        name = f"{name} = 1" if base == f"{name} = 0" else name
        first, then = ("under", "over") if points.rising[case] else ("over", "under")
        yield Paragraph(
            f"The line for {name} lies {first} that for {base} until {points.variable.label} = "
            f"{numbers.text(place)}, and {then} it from there on. {points.position(fit, case)}"
        )
