"""What the explorer's controls do: each takes a Spec and gives another."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from nbreg.design.centring import centring_obstacle
from nbreg.errors import NbregError
from nbreg.language.expressions import Call, Constant, Expr, is_call
from nbreg.language.formula_checks import checked
from nbreg.language.keywords import read_keyword
from nbreg.language.spec import Spec
from nbreg.language.terms import Formula, Term

PARTS = ("regressors", "effects", "instruments")
"""These are the lists of terms in a formula."""


def typed_centre(text: str) -> Constant:
    """Read one number, "mean" or "median". No text is zero."""
    if "," in text:
        raise NbregError(
            f"The comma in {text.strip()} could set off thousands or decimals. Type the number "
            "without a comma, as in 2000 or 2.5."
        )
    ((_, centre),) = read_keyword("center", f"x = {text.strip() or 0}")
    return centre


def placed(terms: Sequence[Term], new: Sequence[Term]) -> tuple[Term, ...]:
    """Put new terms at the end, but ahead of their own products, so that centring is algebra."""
    order = list(terms)
    for term in (term for term in new if term not in order):
        higher = (place for place, other in enumerate(order) if term.powers < other.powers)
        order.insert(next(higher, len(order)), term)
    return tuple(order)


def sharing_variables(terms: Sequence[Term]) -> list[list[Term]]:
    """Group the terms that share a variable, so that a power or product stays with its parts."""
    groups: list[list[Term]] = []
    for term in terms:
        linked = [g for g in groups if any(set(term.variables) & set(t.variables) for t in g)]
        groups = [group for group in groups if group not in linked]
        groups.append([*(member for group in linked for member in group), term])
    return groups


def with_terms(spec: Spec, part: str, terms: Sequence[Term], written: Formula) -> Spec:
    """Make these terms one of `PARTS`. What was `written` as endogenous stays so."""
    changes: dict[str, Any] = {part: tuple(terms)}
    if part == "regressors":
        endogenous = tuple(term for term in terms if term in written.endogenous)
        changes = {
            "terms": tuple(term for term in terms if term not in endogenous),
            "endogenous": endogenous,
            "instruments": (spec.formula.instruments or written.instruments) if endogenous else (),
        }
    return replace(spec, formula=checked(replace(spec.formula, **changes)))


def is_logged(spec: Spec) -> bool:
    return is_call(spec.formula.outcome, ("log",))


def logged(spec: Spec, on: bool) -> Spec:
    """Put the outcome in logs, or take it out of them."""
    if on == is_logged(spec):
        return spec
    outcome = spec.formula.outcome
    outcome = Call("log", (outcome,)) if on else outcome.children[0]
    return replace(spec, formula=checked(replace(spec.formula, outcome=outcome)))


def centred(spec: Spec, base: Expr, where: Constant) -> Spec:
    """Centre a variable at a number, "mean" or "median". Zero is no centre."""
    centres = {**dict(spec.center), base: where}
    return replace(spec, center=tuple(pair for pair in centres.items() if pair != (base, 0)))


def applicable(spec: Spec, categories: Collection[Expr]) -> Spec:
    """Drop the centres and base groups that the formula has no place for at present."""
    spec = spec.pruned()
    free = (pair for pair in spec.center if not centring_obstacle(spec, pair[0], categories))
    return replace(spec, center=tuple(free))


def identity(spec: Spec) -> object:
    """Return what makes a specification another one, which is no centre or order of terms."""
    formula = spec.formula
    terms = (frozenset(getattr(formula, part)) for part in PARTS)
    core = replace(
        spec,
        formula=Formula(formula.outcome, random=formula.random, offsets=formula.offsets),
        base=(),
        sample="own",
    )
    return formula.intercept, *terms, core.key("sample"), core.key("solve"), core.key("variance")
