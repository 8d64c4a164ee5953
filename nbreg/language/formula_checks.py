"""Refusing a formula whose parts do not make sense together."""

from collections.abc import Callable
from dataclasses import replace

from nbreg.errors import NbregError, listing
from nbreg.language.expressions import Binary, Call, Expr, Level, Several, is_call
from nbreg.language.functions import measurements
from nbreg.language.parser import check_groups
from nbreg.language.terms import Formula, Term, without_c

TERMS_ALONE = {
    "offset": "An offset is a term of its own, left of any |: y ~ x + offset(log(pop)).",
    "jump": "A model has one jump, as a term of its own beside an intercept: y ~ jump(x, 0) + z, "
    "or for a fuzzy design y ~ z | d ~ jump(x, 0). For a jump in each group, add a by line.",
}
"""The functions that stand only as whole terms, each with the refusal of any other place."""


def checked(formula: Formula) -> Formula:
    """Return the formula, or refuse it if its parts do not make sense together."""
    formula, outcome = _with_offsets_apart(formula), formula.outcome
    check_plain(outcome)
    if not outcome.variables:
        raise NbregError("The outcome, left of ~, must name a column.", outcome.at)
    if not (formula.regressors or formula.effects or formula.intercept):
        raise NbregError("The formula leaves nothing to estimate. Add a regressor.", outcome.at)
    for effect in formula.effects + formula.random:
        for factor in effect.factors:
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
        raise NbregError(TERMS_ALONE["jump"], formula.jumps[-1].at)


def _with_offsets_apart(formula: Formula) -> Formula:
    """Move each offset(x) from the terms to the offsets, and refuse one that stands elsewhere."""
    for term in (*formula.regressors, *formula.effects, *formula.instruments):
        for factor in (factor for factor in term.factors if is_call(factor, ["offset"])):
            if term.factors[1:] or term not in formula.terms:
                raise NbregError(TERMS_ALONE["offset"], factor.at)
            terms = tuple(other for other in formula.terms if other != term)
            offsets = tuple(dict.fromkeys([*formula.offsets, *factor.children]))
            formula = replace(formula, terms=terms, offsets=offsets)
    return formula


def check_plain(node: Expr) -> None:
    """Refuse the notation for coefficients where data is meant."""
    for part in node.walk():
        if isinstance(part, Call) and part.function in TERMS_ALONE:
            raise NbregError(TERMS_ALONE[part.function], part.at)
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


def checked_variable(node: Expr) -> Expr:
    """Return an expression that has a value in each row, or refuse any other."""
    check_plain(node)
    if not node.variables:
        raise NbregError(f"{node} names no column. Names stand bare or in backticks.", node.at)
    return node


def _check_instruments(formula: Formula) -> None:
    """Refuse instruments that are missing, or that hold what is endogenous."""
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
