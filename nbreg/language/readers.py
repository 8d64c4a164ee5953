"""Readers of what follows an option's key. Each takes a parser, and returns the value."""

import math
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from nbreg.errors import NbregError, listing, suggest
from nbreg.language.expressions import COMPARISON, Constant, Expr, Name, is_call, write_constant
from nbreg.language.formula_checks import checked_variable
from nbreg.language.formulas import read_formula
from nbreg.language.functions import SHIFTS, STATISTICS
from nbreg.language.parser import Parser
from nbreg.language.terms import Formula

T = TypeVar("T")
Reader = Callable[[Parser], T]


def valid(read: Reader[T], holds: Callable[[T], object], message: str) -> Reader[T]:
    """Make a reader refuse a value for which a condition fails. The message may show it as {}."""

    def read_valid(parser: Parser) -> T:
        first = parser.token
        if not holds(value := read(parser)):
            raise NbregError(message.format(value), parser.span(first))
        return value

    return read_valid


def several(read: Reader[T], distinct: bool = False) -> Reader[tuple[T, ...]]:
    """Return a reader of items with commas between them, which may keep only `distinct` ones."""

    def read_all(parser: Parser) -> tuple[T, ...]:
        items = parser.separated(lambda: read(parser))
        return tuple(dict.fromkeys(items) if distinct else items)

    return read_all


def whole(low: int, high: int, what: str) -> Reader[int]:
    """Return a reader of a whole number in a range, whose refusal starts with `what`."""
    number = valid(
        lambda parser: math.nan if parser.done else parser.number(),
        lambda value: not value % 1 and low <= value <= high,
        f"{what}: a whole number from {low} to {high:,}.",
    )
    return lambda parser: int(number(parser))


def word(parser: Parser, key: str, words: Collection[str], advice: str = "") -> str:
    """Read one of `words`, which may have a hyphen or a space in it.

    A refusal gives the `advice`, or without any a word that is spelt like the one typed.
    """
    first = parser.advance()
    typed = first.text.lower()
    if any(known.startswith(f"{typed}-") for known in words) and parser.accept("-"):
        typed += f"-{parser.advance().text.lower()}"
    if any(known.startswith(f"{typed} ") for known in words) and not parser.done:
        typed += f" {parser.advance().text.lower()}"
    if typed not in words or first.kind != "name":
        raise NbregError(
            f"{key} cannot be {typed[:40] or 'empty'}{'.' if advice else suggest(typed, words)} "
            f"It takes {listing(words, 'or', most=20)}. {advice}".strip(),
            parser.span(first),
        )
    return typed


def pairs(read: Reader[Any], example: str, default: object = None) -> Reader[tuple[Any, ...]]:
    """Return a reader of `name = value, ...`, in which a name alone gets any `default`."""

    def read_pairs(parser: Parser) -> tuple[Any, ...]:
        values: dict[Expr, object] = {}
        while not values or parser.accept(","):
            name = parser.expression(COMPARISON)
            if name in values:
                raise NbregError(f"{name} is given twice. Keep one.", name.at)
            if default and not parser.sees("="):
                values[name] = default
            else:
                parser.expect("=", example)
                values[name] = read(parser)
        return tuple(values.items())

    return read_pairs


def of_data(parser: Parser) -> Expr:
    """Read an expression that has a value in each row."""
    return checked_variable(parser.expression())


def index_column(parser: Parser) -> Expr:
    """Read the column, or the named variable, that gives each row's unit or time."""
    node = parser.expression()
    if not (isinstance(node, Name) or node.alias):
        message = f"Expected a column's name. Name this first, in a line such as period = {node}."
        raise NbregError(message, node.at)
    if any(is_call(part, (*SHIFTS, *STATISTICS)) for part in node.walk()):
        raise NbregError(f"{node} depends on other rows, so it cannot index a row.", node.at)
    return node


def panel(parser: Parser) -> tuple[Expr, Expr]:
    unit = index_column(parser)
    parser.expect(",", "panel: firm, year")
    return unit, index_column(parser)


def centre(parser: Parser) -> Constant:
    if parser.token.kind == "name" and parser.peek().text != "(":
        return word(parser, "A centre", ("mean", "median"))
    return parser.number()


def label(parser: Parser) -> str:
    value = parser.value()
    return value if isinstance(value, str) else write_constant(value)


def _formula_if_any(parser: Parser) -> Formula | None:
    start = parser.position
    parser.expression()
    if not parser.sees("~"):
        return None
    parser.position = start
    return read_formula(parser)


def _share_or_percent(parser: Parser) -> float:
    number = parser.number()
    return number / 100 if parser.accept("%") or number >= 50 else number


def _p_values(parser: Parser) -> tuple[float, ...]:
    levels = () if parser.accept("none") else parser.separated(parser.number)
    return tuple(sorted(set(levels), reverse=True))


def _are_limits(ends: tuple[float | None, ...]) -> bool:
    numbers = [end for end in ends if end is not None]
    return len(ends) == 2 and bool(numbers) and numbers == sorted(set(numbers))


reliability = valid(
    Parser.number, lambda share: 0 < share <= 1, "A reliability lies above 0 and at most at 1."
)
quantile = valid(
    Parser.number,
    lambda share: 0 < share < 1,
    "A quantile lies between 0 and 1, and {:g} does not. The median is 0.5.",
)
selection = valid(
    _formula_if_any,
    lambda f: f and f.terms and f == Formula(f.outcome, f.terms, f.intercept),
    "selection takes who is selected and the plain terms that explain it, as in "
    "selection: inlf ~ educ + kids.",
)
limits = valid(
    several(lambda parser: None if parser.accept("none") else parser.number()),
    _are_limits,
    "limits takes the lower limit and then a larger upper one, as in limits: 0, 100. One of them "
    "may be none.",
)
bandwidth = valid(
    several(Parser.number),
    lambda widths: len(widths) <= 2 and min(widths) > 0,
    "bandwidth takes a positive number, and may take a second for the bias correction, as in "
    "bandwidth: 5, 8. For several bandwidths, give each formula its own line.",
)
level = valid(
    _share_or_percent,
    lambda share: 0.5 <= share < 1,
    "level is the confidence level, from 0.5 up. For tests at 5% write level: 0.95.",
)
stars = valid(
    _p_values,
    lambda levels: len(levels) <= 4 and all(0 < p < 1 for p in levels),
    "stars takes up to four p-values, as in stars: 0.1, 0.05, 0.01; or none.",
)
