"""The variables that a model's regressors are made of, and the values that requests give them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import prod

import numpy as np
import pandas as pd

from nbreg.analysis.marginal.subgroups import Subgroup
from nbreg.design.coding import Category, Regressor
from nbreg.design.evaluate import is_condition
from nbreg.design.rows import Rows
from nbreg.design.values import as_dates
from nbreg.display import numbers
from nbreg.errors import NbregError, grouped, listing, unknown_name
from nbreg.fitting import Fit
from nbreg.language.expressions import (
    COMPARISON,
    Constant,
    Expr,
    Literal,
    Name,
    is_call,
)
from nbreg.language.functions import (
    CATEGORIES,
    DATE_PARTS,
    SAME,
    differentiate,
    free_variables,
    parts,
)
from nbreg.language.parser import Parser
from nbreg.language.terms import without_c
from nbreg.sources.columns import Array, Column, Labels, level_text, read_number

MAX_CASES = 2_000
"""Combinations of given values in one request. Each may cost a sweep over the rows."""


def inputs(fit: Fit) -> list[Expr]:
    """List the columns and lags that a prediction is made of, in the order written."""
    return free_variables([*fit.spec.formula.factors, *fit.spec.formula.offsets])


def factors(column: Regressor) -> list[Expr]:
    """List what a column is a product of: its numbers without their powers, and its categories."""
    return [node for node, _ in (*column.powers, *column.dummies)]


def holders(fit: Fit, node: Expr) -> list[Expr]:
    """List the numbers and categories of the model that move with `node`."""
    pairs = ((part, base) for base in fit.spec.formula.predictors for part in {*parts(base)})
    return fit.once("holders", lambda: grouped(pairs)).get(node, [])


def is_step(node: Expr) -> bool:
    """Tell whether a node jumps from value to value, and so has no slope."""
    if is_call(node, ("if", SAME)):
        return all(is_step(branch) or not branch.variables for branch in node.children[-2:])
    return is_condition(node) or is_call(node, (*CATEGORIES, *DATE_PARTS, "floor"))


def category(fit: Fit, node: Expr) -> Category | None:
    """Return the levels of a node that the model reads as groups, or None for a number."""
    for factor, levels in fit.design.categories.items():
        if node in (factor, without_c(factor)):
            return levels
    is_grouped = any(_groups_by(base, node) for base in holders(fit, node))
    column = fit.sample.head.column(node)
    if is_grouped or (isinstance(column, Labels) and node not in fit.design.from_text):
        order = fit.sample.order(node)
        return Category(node, fit.sample.groups(node).texts, order, order[0], False)
    return None


def _groups_by(base: Expr, node: Expr) -> bool:
    """Tell whether `base` has a call of group() or mean() that forms its groups by `node`."""
    calls = (part for part in parts(base) if is_call(part, ("group", "mean")))
    return any(node in call.children[is_call(call, ("mean",)) :] for call in calls)


def check_input(fit: Fit, node: Expr, others: Sequence[Expr] = ()) -> None:
    """Refuse what cannot be given a value of its own. `others` may, though not regressors."""
    bases = fit.spec.formula.predictors
    if node in others:
        return
    if not isinstance(node, Literal) and holders(fit, node):
        inside, outside = free_variables([node]), free_variables(bases, [node])
        if inside and all(part in outside for part in inside):
            raise NbregError(
                f"{node} cannot move while the other terms of {listing(inside)} stay fixed. "
                f"Ask about {listing(inside, 'or')} itself.",
                node.at,
            )
        return
    if enclosing := [base for base in bases if node in base.walk() and node.variables]:
        message = f"{node} enters the model only as {listing(enclosing)}. Name that instead."
    elif node.variables and set(node.variables) <= set(inputs(fit)):
        message = f"{node} is not a variable of the model. Name {listing(node.variables, 'or')}."
    else:
        known = [str(variable) for variable in inputs(fit)]
        raise unknown_name(f"{node} is not among the model's regressors", str(node), known, node.at)
    raise NbregError(message, node.at)


@dataclass(frozen=True)
class Cases:
    """Cases are sets of values, with a name for each case and a column for each variable."""

    names: Sequence[str] = ("",)
    values: Mapping[Expr, Column] = field(default_factory=dict)
    among: Subgroup | None = None
    """The rows to average over, unless that is the whole sample."""

    def __len__(self) -> int:
        return len(self.names)

    def by(self, inner: "Cases") -> "Cases":
        """Return every combination of these cases with `inner`, which varies fastest."""
        outer_at, inner_at = np.divmod(np.arange(len(self) * len(inner)), len(inner))
        names = [", ".join(filter(None, (a, b))) for a in self.names for b in inner.names]
        return Cases(names, {**self.pick(outer_at), **inner.pick(inner_at)}, self.among)

    def pick(self, places: Array) -> dict[Expr, Column]:
        """Return each variable's values in the cases at these places."""
        return {node: column[places] for node, column in self.values.items()}

    def rows(self, fit: Fit) -> Rows:
        """Return a row for each case. What they leave open is as in the sample's first row."""
        head, first = fit.sample.head, np.zeros(len(self), int)
        rows = Rows(fit.sample, len(self), lambda node: head.stored(node)[first])
        return rows.changed(self.values)


def cases_of(fit: Fit, node: Expr, values: Sequence[Constant]) -> Cases:
    """Make a case of each value as typed: a label, a date, a number, mean, median, min or max."""
    if not len(values):
        raise NbregError(f"The list of values for {node} is empty.", node.at)
    column: Column
    stored = fit.sample.head.column(node)
    if levels := category(fit, node):
        groups = fit.sample.groups(levels.factor)
        places = np.array([groups.find(value, node) for value in values])
        column, shown = groups.labels(places), [groups.texts[place] for place in places]
    elif not isinstance(stored, Labels) and stored.dtype.kind == "M":
        shown = [level_text(value) for value in values]
        column = as_dates(Labels(np.arange(len(shown)), pd.Index(shown)), node).to_numpy()
    else:
        column = np.array([_number(fit, node, value) for value in values])
        pairs = zip(column.tolist(), values, strict=True)
        shown = [numbers.text(x, 4 if isinstance(value, str) else 7) for x, value in pairs]
    return Cases([f"{node.label} = {text}" for text in shown], {node: column})


def _number(fit: Fit, node: Expr, value: Constant) -> float:
    if not isinstance(value, str):
        return value
    if value == "median":
        return fit.sample.median(node)
    if value in ("mean", "min", "max"):
        return getattr(fit.sample.summary(node), value)
    if isinstance(fit.sample.head.column(node), Labels):  # such as "2020Q1" or "08:30"
        groups = fit.sample.groups(node)
        if np.isnan(read_number(value)) or value in groups.texts:
            return float(groups.numbers[groups.find(value, node)])
        return read_number(value)
    raise NbregError(
        f'{node} is a number, and "{value}" is not. Give a number, @name, or one of mean, median, '
        "min and max.",
        node.at,
    )


def in_sds(fit: Fit, node: Expr, amount: Expr) -> float:
    """Evaluate arithmetic in which sd is the variable's standard deviation."""

    def known(part: Expr) -> tuple[float, float] | None:
        return (fit.sample.summary(node).sd, 0.0) if part == Name("sd") else None

    value = float(differentiate(amount, known)[0])
    if not np.isfinite(value):
        raise NbregError(f"{amount} has no finite value.", amount.at)
    return value


def read_cases(parser: Parser, fit: Fit, others: Sequence[Expr] = ()) -> Cases:
    """Read `educ = [0, 12], region = "south"` as every combination of the values."""

    def assignment() -> tuple[Expr, Sequence[Constant]]:
        node = parser.expression(COMPARISON)
        check_input(fit, node, others)
        parser.expect("=", f"{node} = 1")
        start, given = parser.position, parser.expression(COMPARISON)
        if isinstance(given, Literal) and isinstance(given.value, tuple):
            return node, given.value
        parser.position = start
        return node, [parser.value()]

    pairs = parser.separated(assignment)
    check_distinct([node for node, _ in pairs])
    check_count(prod(len(values) for _, values in pairs))
    cases = Cases()
    for node, values in pairs:
        cases = cases.by(cases_of(fit, node, values))
    return cases


def check_distinct(nodes: Sequence[Expr]) -> None:
    """Refuse a variable that is named twice, or beside another that is made of it."""
    for position, node in enumerate(nodes):
        for other in nodes[:position]:
            if node in parts(other) or other in parts(node):
                twice = "is named twice" if node == other else f"and {other} move together"
                raise NbregError(f"{node} {twice}. Keep one of them.", node.at)


def check_count(n: int) -> None:
    if n > MAX_CASES:
        raise NbregError(
            f"That makes {n:,} combinations of values, and the limit is {MAX_CASES:,}. Give fewer, "
            "or pass predict a data frame."
        )


def outside(fit: Fit, cases: Cases) -> list[str]:
    """Write a note for each number that is set outside the sample's range."""
    notes = []
    for node, column in cases.values.items():
        if isinstance(column, Labels) or column.dtype.kind != "f":
            continue
        seen = fit.sample.summary(node)
        if column.min() < seen.min or column.max() > seen.max:
            notes.append(f"{span(fit, node)}, so a value outside that is an extrapolation.")
    return notes


def span(fit: Fit, node: Expr) -> str:
    """Say over what range a number runs in the sample, as a clause without a full stop."""
    seen = fit.sample.summary(node)
    ends = f"{numbers.text(seen.min)} to {numbers.text(seen.max)}"
    return f"In the sample {node.label} runs from {ends}"
