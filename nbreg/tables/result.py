"""The table of one fit."""

from collections.abc import Sequence

from nbreg.display import numbers
from nbreg.display.table import Cell, Report, Table
from nbreg.fitting import Fit
from nbreg.fitting.notes import notes


def result_report(fit: Fit, answers: Sequence[Report] = ()) -> Report:
    estimates = fit.estimates
    rows = [
        [Cell(name), *numbers.alike([value, error])]
        for name, value, error in zip(
            estimates.names, estimates.values, estimates.std_errors, strict=True
        )
    ]
    table = Table([[Cell(), Cell("Estimate"), Cell("Std. error")]], [rows], notes=notes(fit))
    return Report([table, *(part for answer in answers for part in answer.parts)])
