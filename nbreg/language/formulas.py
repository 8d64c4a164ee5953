"""Reading a formula. Text with two readings is refused, and the message spells both."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from nbreg.errors import NbregError, Span
from nbreg.language import vocabulary
from nbreg.language.expressions import POWER, Binary, Expr, Literal, Name, is_call, members
from nbreg.language.formula_checks import TERMS_ALONE, check_plain, checked
from nbreg.language.parser import MAX_OPERATORS, Parser
from nbreg.language.terms import Formula, Term, unique
from nbreg.language.tokens import Token

MAX_TERMS = 2_000
MAX_FACTORS = 12
_NONE_ABOVE = "A full stop repeats the formula above, and there is none. Write out the columns."

Terms = tuple[Term, ...]


class _Sum(NamedTuple):
    terms: Terms
    intercept: bool = True


def read_formulas(parser: Parser, above: Sequence[Formula] = ()) -> list[Formula]:
    """Read a line that has a formula for each outcome. A full stop repeats each outcome `above`."""
    outcomes: dict[Expr, None] = {}
    while not outcomes or parser.accept(","):
        start = parser.position
        for earlier in above or (None,):
            parser.position = start
            outcome = _read_outcome(parser, earlier)
            outcomes.update(dict.fromkeys(_each_column(outcome) or [outcome]))
            if earlier and earlier.outcome not in outcome.walk():
                break
    formula = _read_right_side(parser, next(iter(outcomes)), above[0] if above else None)
    return [checked(formula), *(checked(replace(formula, outcome=y)) for y in [*outcomes][1:])]


def read_formula(parser: Parser, above: Formula | None = None) -> Formula:
    """Read a whole formula, in which a full stop repeats that part of the formula `above`."""
    return checked(_read_right_side(parser, _read_outcome(parser, above), above))


def _read_outcome(parser: Parser, above: Formula | None) -> Expr:
    parser.dot = above.outcome if above else None
    if parser.sees(".") and not above:
        raise NbregError(_NONE_ABOVE, parser.span())
    outcome = parser.expression()
    parser.dot = None
    return outcome


def _each_column(node: Expr) -> list[Expr]:
    """Return the columns that a `@name` or a range lists, or else the node itself."""
    if isinstance(node, Literal) and node.variable and not isinstance(node.value, float):
        names = node.value if isinstance(node.value, tuple) else (node.value,)
        return [vocabulary.defined(str(name)) or Name(str(name), at=node.at) for name in names]
    return list(members(node))


def _read_right_side(parser: Parser, outcome: Expr, above: Formula | None) -> Formula:
    """Read from ~ on: the terms, then any effects and instruments after their bars."""
    if not parser.accept("~"):
        raise parser.unexpected("~ after the outcome, as in wage ~ educ + exper")
    reader = _TermReader(parser, _Sum(above.summands, above.intercept) if above else None)
    terms, intercept = reader.sum()
    inherited = above if above and reader.repeated else Formula(outcome)
    endogenous, instruments = inherited.endogenous, inherited.instruments
    effects, random, has_effects = inherited.effects, inherited.random, False

    def read_part(name: str) -> Terms:
        return _TermReader(parser, _Sum(getattr(above, name)) if above else None).sum().terms

    while parser.accept("|"):
        first = parser.token
        ahead = [t.text for t in parser.tokens[parser.position :] if t.text in ("|", "~")]
        if ahead[:1] == ["~"]:
            endogenous = read_part("endogenous")
            parser.expect("~")
            instruments = read_part("instruments")
            break
        if has_effects:
            raise NbregError("Put + between fixed effects: y ~ x | firm + year.", parser.span())
        random = _read_random(parser)
        effects = read_part("effects") if not random or parser.accept("+") else ()
        has_effects = True
        if len(effects) > MAX_FACTORS:
            raise NbregError(f"A model may absorb {MAX_FACTORS} effects.", parser.span(first))
    # A term that is its own instrument is exogenous, as w is in x*w ~ z*w.
    if shared := set(endogenous) & set(instruments):
        if shared == set(endogenous):
            message = f"{endogenous[0]} cannot be its own instrument. Take it out after the last ~."
            raise NbregError(message, endogenous[0].factors[0].at)
        terms = unique((*terms, *(term for term in endogenous if term in shared)))
        endogenous = tuple(term for term in endogenous if term not in shared)
        instruments = tuple(term for term in instruments if term not in shared)
    return Formula(outcome, terms, intercept, effects, endogenous, instruments, random=random)


def _read_random(parser: Parser) -> Terms:
    """Read `random(unit)` if it comes next, and return the unit."""
    if not (parser.sees("random") and parser.peek().text == "("):
        return ()
    parser.position += 2
    unit = read_term(parser)
    parser.expect(")", "random(firm), which takes one grouping of the rows")
    return (unit,)


def read_terms(parser: Parser) -> Terms:
    """Read what may stand right of ~, and return its terms with products expanded."""
    return _TermReader(parser, None).sum().terms


def read_sum(parser: Parser) -> Terms:
    """Read terms with + between them, as one item of a list that commas part."""
    reader = _TermReader(parser, None)
    terms = reader.product()
    while parser.accept("+"):
        terms += reader.product()
    return unique(terms)


def read_term(parser: Parser) -> Term:
    """Read one term, such as `firm` or `state:year`."""
    terms = _TermReader(parser, None).interaction()
    if len(terms) != 1:
        raise parser.unexpected("one column, or commas between two")
    return terms[0]


class _TermReader:
    """This reader expands the sums, products and ratios of terms that stand right of ~."""

    def __init__(self, parser: Parser, above: _Sum | None) -> None:
        self.parser = parser
        self.above = above
        self.repeated = 0

    def sum(self, bracket: Span | None = None) -> _Sum:
        """Read terms that + adds and - takes out. `bracket` is the one that opened them."""
        parser = self.parser
        terms: dict[Term, None] = {}
        intercept = True
        sign = parser.accept("+", "-") or "+"
        while sign:
            first = parser.token
            if sign == "-" and bracket:
                raise NbregError(
                    "A minus inside a formula's brackets has two readings: to subtract, written "
                    "I(educ - 12) or better the line center: educ = 12; or to leave out a term, "
                    "written with the minus outside the brackets.",
                    bracket._replace(end=parser.span().end),
                )
            alone = parser.peek().text not in ("*", ":", "/", "^")
            if first.kind == "number" and first.text in ("0", "1") and alone and not bracket:
                intercept = (parser.advance().text == "1") == (sign == "+")
            elif sign == "+":
                if self.above and parser.sees(".") and not bracket:
                    intercept = intercept and self.above.intercept
                terms.update(dict.fromkeys(self.product()))
                _check_size(len(terms), parser.span(first))
            else:
                for term in self.product():
                    if terms.pop(term, True):
                        raise NbregError(
                            f"- {term} has two readings: leave out a term, but there is no {term} "
                            f"before it; or subtract, which is written I(a - {term}).",
                            parser.span(first),
                        )
            sign = parser.accept("+", "-")
        if parser.sees("<", ">", "<=", ">=", "==", "!=", "in"):
            raise NbregError("A condition goes inside I(): I(x > 5).", parser.span())
        if not parser.done and not parser.sees("|", "~", ")"):
            raise parser.unexpected("+ between terms")
        return _Sum(tuple(terms), intercept)

    def product(self) -> Terms:
        """Read a*b, which is a + b + a:b, or the ratio a/b."""
        parser, first = self.parser, self.parser.token
        terms = self._power()
        if parser.sees("/"):
            ratio = _single_factor(terms, "/", parser.span(first))
            while parser.accept("/"):
                divisor = _single_factor(self._power(), "/", parser.span(first))
                ratio = _check_operators(Binary("/", ratio, divisor, at=parser.span(first)))
            terms = (Term((ratio,)),)
        else:
            terms = self._crossed(terms, first)
            while parser.accept("*"):
                right = self.interaction()
                terms = unique((*terms, *right, *_cross(terms, right, parser.span(first))))
        if parser.sees("*", ":", "/"):
            raise NbregError(
                "A product beside / has two readings: an interaction with a ratio, written "
                "a*(b/c), or one number, written I(a*b/c).",
                parser.span(),
            )
        for factor in {factor for term in terms for factor in term.factors}:
            if not factor.variables:
                raise NbregError(
                    f"{factor} is not a term. Write arithmetic inside I(), as in I(100*x) or "
                    "I(x - 12). A column's name stands bare or in backticks, not in quotes.",
                    factor.at,
                )
        return terms

    def interaction(self) -> Terms:
        first = self.parser.token
        return self._crossed(self._power(), first)

    def _crossed(self, terms: Terms, first: Token) -> Terms:
        while self.parser.accept(":"):
            terms = _cross(terms, self._power(), self.parser.span(first))
        return terms

    def _power(self) -> Terms:
        """Read a factor with any power, a sum in brackets, or a full stop."""
        parser, first = self.parser, self.parser.token
        if parser.accept("("):
            if parser.token.text == "1" and parser.peek().text == "|":
                message = "Random effects follow the terms and a bar: y ~ x | random(firm)."
                raise NbregError(message, parser.span(first))
            terms = self.sum(parser.span(first)).terms
            if parser.sees("|"):
                message = "Fixed effects stand outside brackets, after the terms: y ~ x | firm."
                raise NbregError(message, parser.span())
            parser.expect(")")
            if not parser.accept("^"):
                return terms
            base = _single_factor(terms, "^", parser.span(first))
            exponent = parser.expression(POWER - 1)
            node: Expr = _check_operators(Binary("^", base, exponent, at=parser.span(first)))
        elif parser.sees("."):
            if self.above is None:
                raise NbregError(_NONE_ABOVE, parser.span())
            self.repeated += 1
            if self.repeated > MAX_FACTORS:
                message = f"A formula may repeat the one above {MAX_FACTORS} times."
                raise NbregError(message, parser.span())
            parser.advance()
            return self.above.terms
        elif parser.sees("-", "+", "!") or first.text == "not":
            raise parser.unexpected("a term")
        else:
            node = parser.expression(POWER - 1)
        for member in members(node):
            check_plain(member.children[0] if is_call(member, TERMS_ALONE) else member)
        return unique(Term((column,)) for column in _each_column(node))


def _single_factor(terms: Terms, op: str, span: Span) -> Expr:
    """Return the one factor that may stand beside ^ or /."""
    if len(terms) == 1 and len(terms[0].factors) == 1:
        return terms[0].factors[0]
    if op == "^":
        message = (
            "A power of several terms has two readings: their interactions, written a*b, or "
            "the square of one number, written I((a + b)^2)."
        )
    else:
        message = (
            "/ beside several terms has two readings: nesting, written a + a:b, or one ratio, "
            "written I((a + b)/c)."
        )
    raise NbregError(message, span)


def _cross(left: Sequence[Term], right: Sequence[Term], span: Span) -> Terms:
    _check_size(len(left) * len(right), span)
    products = [a.factors + b.factors for a in left for b in right]
    for factors in products:
        if len(factors) > MAX_FACTORS:
            raise NbregError(f"A product may have {MAX_FACTORS} factors.", span)
        if len(set(factors)) < len(factors):
            twice = next(factor for factor in factors if factors.count(factor) > 1)
            raise NbregError(
                f"{twice} times itself has two readings: its square, written {twice}^2, or just "
                f"{twice}.",
                span,
            )
    return unique(map(Term, products))


def _check_size(n: int, span: Span) -> None:
    if n > MAX_TERMS:
        raise NbregError(f"This makes {n:,} terms or more, and the limit is {MAX_TERMS:,}.", span)


def _check_operators(node: Expr) -> Expr:
    if node.operators > MAX_OPERATORS:
        raise NbregError(f"One term may hold {MAX_OPERATORS} operators.", node.at)
    return node
