"""Reading a formula. Text with two readings is refused, and the message spells both."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from nbreg.errors import NbregError, Span, listing
from nbreg.language import vocabulary
from nbreg.language.expressions import (
    POWER,
    Binary,
    Expr,
    Level,
    Literal,
    Name,
    Several,
    is_call,
    members,
    number_of,
)
from nbreg.language.functions import measurements
from nbreg.language.parser import MAX_OPERATORS, Parser, check_groups
from nbreg.language.terms import Formula, Term, unique, without_c
from nbreg.language.tokens import Token

MAX_TERMS = 2_000
MAX_FACTORS = 12

_OFFSET_ALONE = "An offset is a term of its own, left of any |: y ~ x + offset(log(pop))."
_JUMP_ALONE = (
    "A model has one jump, as a term of its own beside an intercept: y ~ jump(x, 0) + z, or for a "
    "fuzzy design y ~ z | d ~ jump(x, 0). For a jump in each group, add a by line."
)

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
    return [checked(replace(formula, outcome=outcome)) for outcome in outcomes]


def read_formula(parser: Parser, above: Formula | None = None) -> Formula:
    """Read a whole formula, in which a full stop repeats that part of the formula `above`."""
    return checked(_read_right_side(parser, _read_outcome(parser, above), above))


def _read_outcome(parser: Parser, above: Formula | None) -> Expr:
    parser.dot = above.outcome if above else None
    if parser.sees(".") and not above:
        raise _no_formula_above(parser)
    outcome = parser.expression()
    parser.dot = None
    return outcome


def _each_column(node: Expr) -> list[Expr]:
    """Return the columns that a `@name` or a range lists, or else the node itself."""
    if isinstance(node, Literal) and node.variable and number_of(node) is None:
        names = node.value if isinstance(node.value, tuple) else (node.value,)
        return [vocabulary.defined(str(name)) or Name(str(name), at=node.at) for name in names]
    return list(members(node))


def _read_right_side(parser: Parser, outcome: Expr, above: Formula | None) -> Formula:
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


def checked(formula: Formula) -> Formula:
    """Return the formula, or refuse it if its parts do not make sense together."""
    formula, outcome = _with_offsets_apart(formula), formula.outcome
    check_plain(outcome)
    if not outcome.variables:
        raise NbregError("The outcome, left of ~, must name a column.", outcome.at)
    if not (formula.regressors or formula.effects or formula.intercept):
        raise NbregError("The formula leaves nothing to estimate. Add a regressor.", outcome.at)
    for factor in (
        factor for effect in formula.effects + formula.random for factor in effect.factors
    ):
        check_groups(factor)
    absorbed = {effect.key for effect in formula.effects}
    for term in (*formula.regressors, *formula.instruments):
        span = term.factors[0].at
        if term.factors == (outcome,):
            message = f"{term} is the outcome, and cannot also explain it. Take it out."
            raise NbregError(message, span)
        if len(term.factors) == 1 and without_c(term.factors[0]) in absorbed:
            raise NbregError(
                f"{term} is both a regressor and a fixed effect. Keep it left of | to see its "
                "coefficients, or right of | to absorb it. For its product alone, as in an event "
                f"study, write {term}:treated rather than {term}*treated.",
                span,
            )
    if formula.endogenous or formula.instruments:
        _check_instruments(formula)
    if formula.jumps:
        _check_jump(formula)
    return formula


def _check_jump(formula: Formula) -> None:
    """Refuse a jump that is neither a term of its own nor the one instrument of one treatment."""
    jump, *others = formula.jumps
    is_sharp = Term((jump,)) in formula.terms and not formula.endogenous
    is_fuzzy = formula.instruments == (Term((jump,)),) and len(formula.endogenous) == 1
    if others or not formula.intercept or not (is_sharp or is_fuzzy):
        raise NbregError(_JUMP_ALONE, formula.jumps[-1].at)


def _with_offsets_apart(formula: Formula) -> Formula:
    """Move each offset(x) from the terms to the offsets, and refuse one that stands elsewhere."""
    moved = [t for t in formula.terms if len(t.factors) == 1 and is_call(t.factors[0], ["offset"])]
    offsets = dict.fromkeys([*formula.offsets, *(term.factors[0].children[0] for term in moved)])
    terms = tuple(term for term in formula.terms if term not in moved)
    for term in (*terms, *formula.effects, *formula.endogenous, *formula.instruments):
        for factor in term.factors:
            if is_call(factor, ["offset"]):
                raise NbregError(_OFFSET_ALONE, factor.at)
    return replace(formula, terms=terms, offsets=tuple(offsets))


def check_plain(node: Expr) -> None:
    """Refuse the notation for coefficients where data is meant."""
    for part in node.walk():
        if is_call(part, ["offset"]):
            raise NbregError(_OFFSET_ALONE, part.at)
        if is_call(part, ["jump"]):
            raise NbregError(_JUMP_ALONE, part.at)
        if isinstance(part, Several):
            raise NbregError(
                f"{part} stands for several terms, and one value is needed here. A range goes "
                "right of ~, alone or as the first argument of a function.",
                part.at,
            )
        if isinstance(part, Level):
            raise NbregError(
                f'{part} names a coefficient. For its dummy write I({part.owner} == "{part.text}"),'
                f" and for a slope in each group C({part.owner}):x.",
                part.at,
            )
        if isinstance(part, Binary) and part.op == ":":
            fix = f"a*b to multiply, or group({part.left}, {part.right}) for combinations"
            raise NbregError(f"A colon joins terms, and has no meaning here. Write {fix}.", part.at)


def _check_instruments(formula: Formula) -> None:
    if not formula.endogenous:
        raise NbregError("Name what is instrumented: y ~ x | educ ~ nearc4.", formula.outcome.at)
    if not formula.instruments:
        n = len(formula.endogenous)
        raise NbregError(f"There are 0 instruments for {n} endogenous.", formula.outcome.at)
    for term in formula.endogenous:
        if term in formula.terms:
            raise NbregError(
                f"{term} is among both the exogenous and the endogenous terms. Keep it in one "
                "place. A product a*b holds a and b too, and a:b is the product alone.",
                term.factors[0].at,
            )
    if clash := not_exogenous(formula):
        term, variables = clash
        raise NbregError(
            f"{term} contains the endogenous {listing(sorted(map(str, variables)))}, so it is not "
            f"exogenous. {exogeneity_advice(formula, term)}",
            term.factors[0].at,
        )


def not_exogenous(
    formula: Formula, sources: Callable[[Expr], set[Expr]] = measurements
) -> tuple[Term, set[Expr]] | None:
    """Find an exogenous term or instrument that holds endogenous variables, and return both.

    `sources` gives the variables of a factor. A lag is not its column, and may instrument it.
    """

    def variables(term: Term) -> set[Expr]:
        return {node for factor in term.factors for node in sources(factor)}

    exogenous = {term: variables(term) for term in (*formula.terms, *formula.instruments)}
    anywhere = {name for names in exogenous.values() for name in names}
    for names in map(variables, formula.endogenous):
        if names and names <= anywhere:
            # In educ:female, a variable that stands alone among the exogenous is not the culprit.
            suspects = {name for name in names if {name} not in exogenous.values()} or names
            culprit = next(term for term in exogenous if suspects & exogenous[term])
            return culprit, suspects & exogenous[culprit]
    return None


def exogeneity_advice(formula: Formula, term: Term) -> str:
    """Return a sentence that says what to do with a term that is not exogenous."""
    if term in formula.terms:
        return "Move it to the endogenous terms, left of the second ~, and give it an instrument."
    return "Take it out of the instruments."


class _TermReader:
    """This reader expands the sums, products and ratios of terms that stand right of ~."""

    def __init__(self, parser: Parser, above: _Sum | None) -> None:
        self.parser = parser
        self.above = above
        self.repeated = 0

    def sum(self, bracket: Span | None = None) -> _Sum:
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
                raise _no_formula_above(parser)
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
            check_plain(member.children[0] if is_call(member, ["offset", "jump"]) else member)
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


def _no_formula_above(parser: Parser) -> NbregError:
    message = "A full stop repeats the formula above, and there is none. Write out the columns."
    return NbregError(message, parser.span())
