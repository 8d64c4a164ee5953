"""The words for a group of rows, and for one group against another."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from nbreg.analysis.marginal.scales import meaning
from nbreg.design.evaluate import is_condition
from nbreg.errors import listing
from nbreg.fitting import Fit
from nbreg.language.expressions import Binary, Expr, is_call
from nbreg.language.terms import subject
from nbreg.tables.naming import naming_of

_COMPARISONS = {
    "==": ("not {}", "{}"),
    "!=": ("{}", "not {}"),
    "<": ("at least {}", "below {}"),
    "<=": ("above {}", "at most {}"),
    ">": ("at most {}", "above {}"),
    ">=": ("below {}", "at least {}"),
    "in": ("not in {}", "in {}"),
}
"""The words for a comparison's right side where it is false, and where it is true."""


class State(NamedTuple):
    """In a group, a `variable` has a `value`. A label "=1 if married" gives the value alone."""

    variable: str
    value: str
    holds: bool = True
    """Whether the group is the rows that have the label, rather than those that do not."""

    @property
    def noun(self) -> str:
        if self.variable:
            return f"{self.variable} being {self.value}"
        return f"“{self.value}”" if self.holds else f"“not {self.value}”"


def dummy_state(fit: Fit, node: Expr, on: bool) -> State:
    """Return the state of the rows in which a dummy is 1, or else 0."""
    naming, label = naming_of(fit), meaning(fit, node).state
    if written := re.fullmatch(r"(\w+) ?([<>]=?|[=!]=) ?([\w.-]+)", label):  # "=1 if age < 30"
        return State(written[1], _COMPARISONS[written[2]][on].format(written[3]))
    match node.children[0] if is_call(node, ("I",)) else node:
        case Binary(op, left, right) if op in _COMPARISONS and node not in dict(fit.spec.labels):
            return State(naming.of(left), _COMPARISONS[op][on].format(naming.of(right)))
    return State("", label, on) if label else State(naming.of(node), str(int(on)))


def level_state(fit: Fit, factor: Expr, place: int) -> State:
    """Return the state of the rows at one level of a category."""
    texts, node = fit.design.categories[factor].texts, subject(factor)
    is_binary = len(texts) == 2 and set(texts) in ({"False", "True"}, {"0", "1"})
    if is_binary and (is_condition(node) or meaning(fit, node).state):
        return dummy_state(fit, node, texts[place] in ("True", "1"))
    value = f"in {texts[place]}" if is_call(factor, ("cut",)) else texts[place]
    return State(naming_of(fit).category(factor), value)


def where(states: Sequence[State]) -> str:
    """Word a group: "for “married”", or "where female is 1 and job is clerk"."""
    labelled = [state for state in states if not state.variable]
    labels = listing(state.noun for state in labelled)
    if len(labelled) > 1 and not any(state.holds for state in labelled):
        labels = "neither " + listing((f"“{state.value}”" for state in labelled), "nor")
    values = listing(f"{state.variable} is {state.value}" for state in states if state.variable)
    return " ".join(filter(None, (labels and f"for {labels}", values and f"where {values}")))


def against(group: Sequence[State], base: Sequence[State]) -> str:
    """Word a comparison: "if married than if not", "where job is clerk than where it is cook"."""
    match group, base:
        case [State("", label, True)], [State("", same, False)] if same == label:
            return f"if {label} than if not"
        case [State(variable, _)], [State(same, value)] if variable and same == variable:
            return f"{where(group)} than where it is {value}"
    return f"{where(group)} than in the base group ({listing(state.noun for state in base)})"
