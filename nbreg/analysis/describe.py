"""`describe`: the estimation sample."""

import numpy as np
import pandas as pd

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.specification.added_terms import dummy
from nbreg.design.rows import Rows
from nbreg.display import numbers
from nbreg.display.table import Cell, Report, Table
from nbreg.engine.blocked import Array, BlockedMatrix
from nbreg.fitting import Fit
from nbreg.language.expressions import Computed, Expr, Name, is_call
from nbreg.language.functions import SHIFTS
from nbreg.sources.columns import Labels
from nbreg.tables.estimates import digits_of

_HEADINGS = {
    "n": "N",
    "mean": "Mean",
    "sd": "Std. dev.",
    "min": "Min",
    "median": "Median",
    "max": "Max",
}
_MOST_LEVELS = 50
_MOST_CORRELATED = 12


def describe(fit: Fit) -> Answer:
    """Summarise the formula's variables over the rows that the model uses, and correlate them.

    Variables are raw: wage, not log(wage). A category has a 0/1 row for each level, whose mean
    is its share. Sampling and frequency weights count, and sd divides by n - 1. Data past memory
    has no median.
    """
    sample, variables = fit.sample, _variables(fit)
    summaries = [sample.summary(node) for node in variables]
    medians = [sample.median(node) if sample.source.in_memory else np.nan for node in variables]
    rows = [(s.n, s.mean, s.sd, s.min, m, s.max) for s, m in zip(summaries, medians, strict=True)]
    frame = pd.DataFrame(rows, [node.label for node in variables], list(_HEADINGS))
    varying = [
        node
        for node, summary in zip(variables, summaries, strict=True)
        if summary.max > summary.min and not isinstance(node, Computed)
    ]
    tables = [_summary_table(fit, frame)]
    if 1 < len(varying) <= _MOST_CORRELATED:
        tables.append(_correlation_table(varying, _correlations(fit, varying)))
    return Answer(frame, lambda: Report(tables))


def _variables(fit: Fit) -> list[Expr]:
    """List the formula's raw variables without dates, and with a dummy for each level."""
    formula, sample, variables = fit.spec.formula, fit.sample, []
    factors = [
        formula.outcome,
        *formula.factors,
        *(f for t in formula.instruments for f in t.factors),
    ]
    parts = (part for factor in factors for part in factor.walk((*SHIFTS, "missing")))
    for node in dict.fromkeys(p for p in parts if isinstance(p, Name) or is_call(p, SHIFTS)):
        column = sample.head.column(node)
        if not isinstance(column, Labels):
            if column.dtype.kind not in "Mm":
                variables.append(node)
        elif node in fit.design.from_text or column.levels.dtype == bool:
            variables.append(node)
        elif len(groups := sample.groups(node)) <= _MOST_LEVELS:
            variables += [dummy(node, level, groups.texts[level]) for level in sample.order(node)]
    return variables


def _correlations(fit: Fit, variables: list[Expr]) -> Array:
    means = [fit.sample.summary(node).mean for node in variables]

    def fill(rows: Rows, out: Array) -> Array | None:
        for node, mean, column in zip(variables, means, out.T, strict=True):
            np.subtract(rows.numbers(node), mean, out=column)
        return rows.weights

    r_factor = BlockedMatrix(fit.sample, len(variables), fill).r_factor()
    units = r_factor / np.hypot.reduce(r_factor, axis=0)
    return units.T @ units


def _summary_table(fit: Fit, frame: pd.DataFrame) -> Table:
    labels, digits = fit.sample.source.labels, digits_of(fit)
    rows = [
        [
            Cell(name, hover=labels.get(name, "")),
            numbers.count_cell(n),
            *(numbers.number(value, digits) for value in (mean, sd)),
            *(Cell(numbers.text(v, digits), v if np.isfinite(v) else None) for v in order),
        ]
        for name, n, mean, sd, *order in frame.itertuples()
    ]
    header = [Cell(), *map(Cell, _HEADINGS.values())]
    notes = ["Unweighted."] if fit.is_precision_weighted else []
    return Table([header], [rows], "The estimation sample", fit.sample.source.title, notes)


def _correlation_table(variables: list[Expr], correlations: Array) -> Table:
    rows = [
        [Cell(node.label), *(numbers.decimal(r) if j <= i else Cell() for j, r in enumerate(row))]
        for i, (node, row) in enumerate(zip(variables, correlations, strict=True))
    ]
    return Table([[Cell(), *(Cell(node.label) for node in variables)]], [rows], "Correlations")
