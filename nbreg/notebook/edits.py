"""What the explorer's controls do: each takes a Spec and gives another."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from nbreg.design.centring import centring_obstacle
from nbreg.errors import NbregError
from nbreg.language.expressions import Call, Constant, Expr, is_call
from nbreg.language.formulas import checked, read_terms
from nbreg.language.parser import Parser
from nbreg.language.spec import Spec
from nbreg.language.terms import Formula, Term

PARTS = ("regressors", "effects", "instruments")
"""The lists of terms in a formula."""


def typed_terms(text: str) -> tuple[Term, ...]:
    if not (terms := Parser.read(text, read_terms)):
        raise NbregError("Type a column's name, or a term such as log(sales) or female:educ.")
    return terms


def placed(terms: Sequence[Term], new: Sequence[Term]) -> tuple[Term, ...]:
    """With new terms at the end, but ahead of their own products, so that centring is algebra."""
    order = list(terms)
    for term in (term for term in new if term not in order):
        higher = (at for at, other in enumerate(order) if term.powers < other.powers)
        order.insert(next(higher, len(order)), term)
    return tuple(order)


def with_terms(spec: Spec, part: str, terms: Sequence[Term], written: Formula) -> Spec:
    """With these terms as one of `PARTS`. What was `written` as endogenous stays so."""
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
    """With the outcome in logs, or out of them."""
    if on == is_logged(spec):
        return spec
    outcome = spec.formula.outcome
    outcome = Call("log", (outcome,)) if on else outcome.children[0]
    return replace(spec, formula=checked(replace(spec.formula, outcome=outcome)))


def centred(spec: Spec, base: Expr, where: Constant) -> Spec:
    """Centred at a number, "mean" or "median". Zero is no centre."""
    centres = {**dict(spec.center), base: where}
    return replace(spec, center=tuple(pair for pair in centres.items() if pair != (base, 0)))


def indexed(spec: Spec, text: str) -> Spec:
    """With a time index: `year`, `firm, year`, or none."""
    key = "panel" if "," in text else "time"
    return spec.with_options({"panel": None, "time": None, key: text or None})


def applicable(spec: Spec, categories: Collection[Expr]) -> Spec:
    """Without the centres and base groups that the formula has no place for at present."""
    spec = spec.pruned()
    free = (pair for pair in spec.center if not centring_obstacle(spec, pair[0], categories))
    return replace(spec, center=tuple(free))


def identity(spec: Spec) -> object:
    """What makes a specification another one. A centre does not, nor the order of terms."""
    formula = spec.formula
    terms = (frozenset(getattr(formula, part)) for part in PARTS)
    core = replace(spec, formula=Formula(formula.outcome), base=(), sample="own")
    return formula.intercept, *terms, core.key("sample"), core.key("solve"), core.key("variance")
