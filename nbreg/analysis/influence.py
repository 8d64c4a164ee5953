"""`influence`: the rows that move the fit."""

import numpy as np
import pandas as pd

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.answers.verdicts import alpha, size_text
from nbreg.design.rows import Rows
from nbreg.display import numbers
from nbreg.display.table import Cell, Code, Paragraph, Part, Report, Table, Unabridged
from nbreg.engine.blocked import Array, per_observation
from nbreg.engine.meats import LEVERAGE_ONE
from nbreg.errors import NbregError, count
from nbreg.fitting import Fit
from nbreg.inference.distributions import t_tail
from nbreg.language.expressions import Binary, Expr, Literal, Name
from nbreg.tables.estimates import digits_of

_SHOWN = 10
_LARGE = 0.5
"""A Cook's distance at which leaving the row out moves the estimates noticeably."""


def influence(fit: Fit) -> Answer:
    """Give every row's leverage h, its studentized residual and its Cook's distance.

    student = û/(s·√(1 - h)), with s from the fit without the row, and
    cooks = û²·h/(k·sigma²·(1 - h)²), where k counts any fixed effects. After weighting û is √w·û.
    A row of leverage one has neither. Under frequency weights all three are of one observation.
    """
    solution, df = fit.solution, fit.df_resid
    if solution.is_perfect:
        raise NbregError("The fit is perfect, so no row moves it.")

    def per_block(rows: Rows) -> Array:
        block = solution.matrix.block(rows)
        q, residuals = solution.factors(block)
        leverage = np.minimum(per_observation(solution.leverage(block, q), rows), 1)
        spare = np.where(leverage > LEVERAGE_ONE, np.nan, 1 - leverage)
        share = per_observation(residuals**2, rows) / spare / solution.ss_resid
        student = np.sign(residuals) * np.sqrt(share * (df - 1) / np.maximum(1 - share, 0))
        cooks = share * df * leverage / spare / solution.rank
        return np.column_stack([leverage, student if df > 1 else student * np.nan, cooks])

    values = fit.sample.collect(per_block, "influence")
    frame = pd.DataFrame(values, fit.sample.index("influence"), ["leverage", "student", "cooks"])
    return Answer(frame, lambda: _report(fit, frame))


def _report(fit: Fit, frame: pd.DataFrame) -> Report:
    """Tabulate the rows of the largest Cook's distance, and say whether any one matters."""
    order = np.argsort(-frame["cooks"].fillna(-1).to_numpy(), kind="stable")[:_SHOWN]
    digits = numbers.decimals_in(digits_of(fit), 3)
    rows = [
        [
            Cell(str(label)),
            numbers.number(h, digits),
            numbers.statistic_cell(t, digits),
            numbers.number(cooks, digits),
        ]
        for label, h, t, cooks in frame.iloc[order].itertuples()
    ]
    header = [*map(Cell, ("Row", "Leverage", "Studentized residual", "Cook's distance"))]
    notes = [
        f"The {len(rows)} of {count(len(frame), 'row')} with the largest Cook's distance.",
        f"The mean leverage is {numbers.text(fit.solution.rank / fit.n, 3)}.",
    ]
    if alone := int(frame["cooks"].isna().sum()):
        notes.append(f"Fitted exactly, with a leverage of one: {count(alone, 'row')}.")
    unabridged = Unabridged(frame, notes[0])
    table = Table([header], [rows], "Rows that move the fit", notes=notes, unabridged=unabridged)
    moves = _mover(fit, frame, int(order[0])) if fit.kept else []
    return Report([table, _outlier(fit, frame["student"]), *moves])


def _label(index: pd.Index, position: int) -> str:
    """Return a row's label with Python's numbers, where a MultiIndex would spell out numpy's."""
    return str(index[[position]].tolist()[0])


def _outlier(fit: Fit, student: pd.Series) -> Paragraph:
    """Test the largest studentized residual, with Bonferroni's correction for n rows."""
    row = int(student.abs().fillna(0).argmax())
    p = min(2 * fit.n * t_tail(abs(student.iloc[row]), fit.df_resid - 1), 1)
    if np.isnan(p):
        return Paragraph("There are too few rows to tell.", "Outliers")
    verb = "is larger than" if p < alpha(fit) else "is not clearly larger than"
    return Paragraph(
        f"The largest studentized residual, {numbers.fixed(student.iloc[row], 2)} in row "
        f"{_label(student.index, row)}, {verb} normal errors would give among "
        f"{fit.sample.counted}, at the {size_text(fit)} level "
        f"(Bonferroni {numbers.p_clause(p)}).",
        "Outliers",
    )


def _mover(fit: Fit, frame: pd.DataFrame, position: int) -> list[Part]:
    """Say how the coefficients would move without one row: to b - (X'X)⁻¹·x·û/(1 - h)."""
    row = fit.sample.row(position, "influence")
    q, residual = fit.solution.factors(fit.solution.matrix.block(row))
    leverage, _, cooks = frame.iloc[position]
    estimates, digits = fit.estimates, digits_of(fit)
    moves = estimates.jacobian @ q[0] * per_observation(residual, row)[0] / (1 - leverage)
    sizes = np.nan_to_num(
        np.abs(moves) / np.where(estimates.std_errors > 0, estimates.std_errors, np.nan)
    )
    first = int(fit.design.intercept and len(sizes) > 1)
    most = first + int(sizes[first:].argmax())
    before, after = numbers.same_decimals(
        [estimates.values[most], estimates.values[most] - moves[most]], digits
    )
    noun = "row" if row.frequencies is None else "one observation of row"
    text = (
        f"Without {noun} {_label(frame.index, position)}, the coefficient of "
        f"{estimates.names[most]} would go from {before.text} to {after.text}, "
        f"a move of {numbers.text(sizes[most], 2)} standard errors."
    )
    if cooks < _LARGE and sizes[most] < 1:
        return [Paragraph(f"No single row moves the fit much. {text}", "Influence")]
    advice = "Check the row for a mistake. If there is none, report the fit with and without it"
    if (condition := _without(fit, row, fit.columns[most].term.variables)) is None:
        return [Paragraph(f"{text} {advice}.", "Influence", text)]
    return [Paragraph(f"{text} {advice}:", "Influence", text), Code(f"where: {condition}")]


def _without(fit: Fit, row: Rows, suspects: list[Name]) -> Expr | None:
    """Return a filter that also drops this row, by a value that no other row has, or None."""
    stored = [node for node in fit.sample.needs.stored if isinstance(node, Name)]
    for name in sorted(stored, key=lambda name: name not in suspects):
        column = row.column(name)
        if not isinstance(column, np.ndarray) or column.dtype.kind not in "iuf":
            continue
        value = float(row.numbers(name)[0])
        if (fit.sample.rows("influence").numbers(name) == value).sum() == 1:
            condition = Binary("!=", name, Literal(value))
            return Binary("and", fit.spec.where, condition) if fit.spec.where else condition
    return None
