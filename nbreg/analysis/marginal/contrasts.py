"""What it means to move a variable: a slope, a contrast of groups, or given steps."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from nbreg.analysis.marginal.averages import Move
from nbreg.analysis.marginal.variables import (
    Cases,
    category,
    check_count,
    check_distinct,
    check_input,
    holders,
    in_sds,
    is_step,
)
from nbreg.design.evaluate import is_condition
from nbreg.display import numbers
from nbreg.errors import NbregError, listing
from nbreg.fitting import Fit
from nbreg.fitting.support import require_support
from nbreg.language.expressions import COMPARISON, Expr
from nbreg.language.functions import parts
from nbreg.language.parser import Parser
from nbreg.language.terms import without_c

Steps = Mapping[Expr, float]


def read_variable(parser: Parser, fit: Fit) -> Expr:
    """Read a variable of the model, or an expression that stands for one, as log(sales) may."""
    node = without_c(parser.expression(COMPARISON))
    if any(node in parts(effect.key) for effect in fit.spec.formula.effects):
        require_support("effect of an absorbed variable", fit.spec)
    check_input(fit, node)
    return node


def read_steps(parser: Parser, fit: Fit, first: Expr) -> Steps:
    """Read the rest of `educ += 4, exper -= sd`, whose first variable has been read."""
    pairs: list[tuple[Expr, float]] = []
    while not pairs or parser.accept(","):
        node = read_variable(parser, fit) if pairs else first
        if not (sign := parser.accept("+=", "-=")):
            raise parser.unexpected(f"+= or -=, as in {node} += 1")
        if (levels := category(fit, node)) and np.isnan(
            fit.sample.groups(levels.factor).numbers
        ).any():
            raise NbregError(f"{node} is a category, with no steps. Write effect: {node}.", node.at)
        size = in_sds(fit, node, parser.expression(COMPARISON))
        pairs.append((node, size if sign == "+=" else -size))
    check_distinct([node for node, _ in pairs])
    return dict(pairs)


def stepping(fit: Fit, steps: Steps, cases: Cases) -> Move:
    """Return the move that adds these steps to their variables, from each case."""
    _check_apart(list(steps), cases)
    name = ", ".join(
        f"{node.label} {'−' if size < 0 else '+'} {numbers.text(abs(size))}"
        for node, size in steps.items()
    )
    return Move(named([name], cases), steps=steps)


def move_of(fit: Fit, node: Expr, cases: Cases) -> Move:
    """Return a variable's usual move: each level against the base, 0 to 1, or else the slope."""
    node = _movable(fit, node)
    _check_apart([node], cases)
    if levels := category(fit, node):
        groups, places = fit.sample.groups(levels.factor), levels.places(full=False)
        names = [f"{levels.name}[{levels.texts[place]}]" for place in places]
        if not places:
            raise NbregError(
                f"{node} has one level in the sample, so there is no contrast.", node.at
            )
        if set(groups.numbers) == {0, 1} and not groups.numbers[levels.base]:
            names = [node.label] if levels.factor not in fit.design.categories else names
        before = groups.labels(np.full(len(places), levels.base))
        after = groups.labels(np.array(places))
        contrast = Cases(names, {node: before}), Cases(names, {node: after})
    elif is_dummy(fit, node):
        contrast = Cases([node.label], {node: np.zeros(1)}), Cases([node.label], {node: np.ones(1)})
    else:
        return Move(named([node.label], cases), along=node)
    if node in cases.values:
        raise NbregError(
            f"The effect of {node} compares its groups, so it cannot be set too.", node.at
        )
    if len(cases) > 1:
        check_count(len(cases) * len(contrast[0]))
    start, end = (cases.by(side) for side in contrast)
    start = replace(start, names=named(list(contrast[0].names), cases).names)
    return Move(start, end={node: end.values[node]})


def is_dummy(fit: Fit, node: Expr) -> bool:
    """Tell whether a number is 0 or 1 in every row. The first rows settle it for most."""

    def learn() -> bool:
        values = fit.sample.head.numbers(node)
        return not (values * (1 - values)).any() and fit.sample.summary(node).binary

    return is_condition(node) or fit.sample.once(("dummy", node), learn)


def base_name(fit: Fit, node: Expr) -> str:
    """Name the group that a category or a dummy is measured against, as in "female = 0"."""
    levels = category(fit, node)
    return f"{levels.name} = {levels.texts[levels.base]}" if levels else f"{node.label} = 0"


def _movable(fit: Fit, node: Expr) -> Expr:
    """Return the variable or, if it enters through one step alone as in cut(x, 10), that step."""
    bases = holders(fit, node)
    if node in bases or not all(is_step(base) for base in bases):
        return node
    if len(bases) == 1 and bases[0].variables == [node] and without_c(bases[0]) != node:
        return node if is_condition(bases[0]) and category(fit, node) else bases[0]
    if category(fit, node) or is_dummy(fit, node):
        return node
    raise NbregError(
        f"{node} enters only through {listing(bases)}, which jump and have no slope. Give a "
        f"change: effect: {node} += 1.",
        node.at,
    )


def _check_apart(moved: list[Expr], cases: Cases) -> None:
    """Refuse to move a variable while the cases set something that is made of it."""
    for node in moved:
        check_distinct(
            [node, *(other for other in cases.values if other != node and node in parts(other))]
        )


def named(names: list[str], cases: Cases) -> Cases:
    """Return the cases with a name for each effect in each, as in "female at educ = 12"."""
    return replace(
        cases,
        names=[f"{name} at {case}" if case else name for case in cases.names for name in names],
    )
