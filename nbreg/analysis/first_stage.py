"""`first_stage`: each endogenous regressor on the instruments."""

from dataclasses import replace

import pandas as pd

from nbreg.analysis.answers.answer import Answer
from nbreg.design.centring import centring_obstacles
from nbreg.display import numbers
from nbreg.display.table import Cell, Paragraph, Part, Report, Table
from nbreg.fitting import Fit
from nbreg.language.expressions import Computed
from nbreg.language.options import Notes
from nbreg.tables.estimates import digits_of
from nbreg.tables.result import result_table
from nbreg.tables.strength import strength


def first_stage(fit: Fit) -> Answer:
    """Regress each endogenous regressor on the exogenous ones and the instruments.

    The errors are the model's. For x = w'γ + z'π + v with q instruments z, F = π'·Var(π)⁻¹·π/q.
    `tidy()` is by coefficient, and with several endogenous regressors by regressor first.
    """
    stages = {name: _stage(fit, name) for name in fit.first_stage.f}
    frames = {name: stage.estimates.tidy() for name, stage in stages.items()}

    def write() -> Report:
        tables: list[Part] = [_table(fit, name, stage) for name, stage in stages.items()]
        verdict = Paragraph(strength(fit), "Verdict", repeats_hint=bool(fit.first_stage.weak))
        return Report([*tables, verdict])

    return Answer(pd.concat(frames) if len(frames) > 1 else next(iter(frames.values())), write)


def _stage(fit: Fit, name: str) -> Fit:
    """Fit the first stage of the endogenous regressor that has this name."""
    design, formula = fit.design, fit.spec.formula
    place = [column.name for column in design.columns].index(name)
    outcome = Computed(name, lambda rows: design.matrix(rows)[:, place])
    terms = formula.terms + formula.instruments
    formula = replace(
        formula, outcome=outcome, terms=terms, endogenous=(), instruments=(), offsets=()
    )
    spec = replace(fit.spec, formula=formula)
    obstacles = centring_obstacles(spec, fit.sample, design.categories) if spec.center else {}
    center = tuple(pair for pair in spec.center if pair[0] not in obstacles)
    return fit.refit(formula, center=center, title="", notes=Notes(), keep=(), drop=())


def _table(fit: Fit, name: str, stage: Fit) -> Table:
    """Return the table of one first stage, with the tests of its instruments below."""
    table, f, digits = result_table(stage), fit.first_stage.f[name], digits_of(fit)
    tests = {f"Instruments' {f.name}": f}
    if len(fit.first_stage.f) > 1:
        conditional = fit.first_stage.conditional_f[name]
        tests[f"Conditional {conditional.name}"] = conditional
    rows = []
    for label, test in tests.items():
        value, p = numbers.statistic_cell(test.value, digits), numbers.p_cell(test.p_value, digits)
        rows.append([Cell(label), value, Cell(), Cell(), p])
    return replace(table, title=f"First stage: {name}", sections=[*table.sections, rows])
