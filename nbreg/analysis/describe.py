"""`describe`: the variables of a sample, or their balance between groups."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.descriptive.balance import Balance, By
from nbreg.analysis.descriptive.balance_table import balance_table
from nbreg.analysis.descriptive.overview import STATISTICS, overview
from nbreg.analysis.descriptive.variables import Variable, variables_of
from nbreg.design.rows import Rows
from nbreg.design.sample import Sample
from nbreg.display import numbers
from nbreg.display.table import Cell, Report, Table
from nbreg.engine.blocked import Array, BlockedMatrix
from nbreg.errors import NbregError, listing
from nbreg.fitting import Fit, Fitter
from nbreg.language.expressions import Call, Expr, Name, is_call
from nbreg.language.formula_checks import checked_variable
from nbreg.language.functions import SHIFTS
from nbreg.language.parser import Parser
from nbreg.language.spec import Spec
from nbreg.language.terms import without_c
from nbreg.tables.estimates import digits_of

_MOST_CORRELATED = 12


def describe(fit: Fit, text: str = "") -> Answer:
    """Summarise variables over the rows that the model uses, or compare them between groups.

    ""                      the formula's raw variables, and their correlations
    "age, educ"             these, each over those of the model's rows that have it
    "age, educ by treat"    each one's regression on the group, with the model's weights and errors

    A category has a 0/1 row for each level, whose mean is its share. sd divides by n - 1.
    """
    named, by = Parser.read(text, read_description)
    nodes = named or _formula_variables(fit)
    sample = fit.sample.reading(nodes)
    variables = variables_of(sample, nodes, fit.design.from_text)
    if by:
        frame, table = balance(fit.fitter, fit.sample, fit.spec, variables, by, bool(named))
    else:
        frame, table = overview(sample, fit.spec, variables)
    if named or by:
        return Answer(frame, lambda: Report([table]))
    tables = [replace(table, title="The estimation sample")]
    varying = [node for node in nodes if frame.loc[node.label, "sd"] > 0]
    if 1 < len(varying) <= _MOST_CORRELATED:
        tables.append(_correlation_table(fit, varying))
    return Answer(frame[STATISTICS].dropna(subset="mean"), lambda: Report(tables))


def read_description(parser: Parser) -> tuple[list[Expr], By | None]:
    """Read the variables, and what follows `by`. Either may be left out."""
    starts_with_by = parser.sees("by") and parser.peek().kind in ("name", "quoted")
    nodes = [] if parser.done or starts_with_by else list(map(checked_variable, parser.listed()))
    by = None
    if parser.accept("by"):
        keys = tuple(
            without_c(checked_variable(key)) for key in parser.separated(parser.expression)
        )
        key = Call("group", keys, at=keys[0].at) if keys[1:] else keys[0]
        by = By(key, parser.value() if parser.accept("against") else None)
    return list(dict.fromkeys(nodes)), by


def balance(
    fitter: Fitter,
    sample: Sample,
    spec: Spec,
    variables: Sequence[Variable],
    by: By,
    are_named: bool,
) -> tuple[pd.DataFrame, Table]:
    """Compare the variables between groups. Unless they `are_named`, some may be passed over."""
    groups, key, hints = Balance(fitter, sample, spec, by), by.key, []
    if not are_named:
        variables = [v for v in variables if v.node != key and v.node not in key.variables]
        if meanless := [v for v in variables if not v.has_means]:
            hints = [f"No mean can be compared for {listing(v.node for v in meanless)}."]
        variables = [variable for variable in variables if variable.has_means]
    if not (lines := [line for variable in variables for line in groups.lines(variable)]):
        raise NbregError(f"There is nothing to compare. Name variables: describe: age by {key}.")
    table = balance_table(groups, lines)
    return groups.tidy(lines), replace(table, hints=[*table.hints, *hints])


def _formula_variables(fit: Fit) -> list[Expr]:
    """List the formula's columns, named variables and lags: wage, and not log(wage)."""

    def raw(node: Expr) -> list[Expr]:
        if node.alias or isinstance(node, Name) or is_call(node, SHIFTS):
            return [node]
        return [] if is_call(node, ("missing",)) else [v for c in node.children for v in raw(c)]

    formula = fit.spec.formula
    instruments = (factor for term in formula.instruments for factor in term.factors)
    factors = [formula.outcome, *formula.factors, *instruments]
    return list(dict.fromkeys(variable for factor in factors for variable in raw(factor)))


def _correlation_table(fit: Fit, variables: list[Expr]) -> Table:
    """Tabulate the correlations of the variables, weighted as the sample is."""
    means = [fit.sample.summary(node).mean for node in variables]

    def fill(rows: Rows, out: Array) -> Array | None:
        for node, mean, column in zip(variables, means, out.T, strict=True):
            np.subtract(rows.numbers(node), mean, out=column)
        return rows.weights

    r_factor = BlockedMatrix(fit.sample, len(variables), fill).r_factor()
    units = r_factor / np.hypot.reduce(r_factor, axis=0)
    decimals = numbers.decimals_in(digits_of(fit), 2)
    rows = [
        [
            Cell(node.label),
            *(numbers.decimal(r, decimals) if j <= i else Cell() for j, r in enumerate(row)),
        ]
        for i, (node, row) in enumerate(zip(variables, units.T @ units, strict=True))
    ]
    return Table([[Cell(), *(Cell(node.label) for node in variables)]], [rows], "Correlations")
