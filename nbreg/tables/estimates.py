"""Estimates in rows, each beside its error, its test and its interval."""

import math
from collections.abc import Sequence

import pandas as pd

from nbreg.display import numbers
from nbreg.display.table import Cell, Row, Table
from nbreg.fitting import Fit
from nbreg.language.spec import Spec
from nbreg.tables.naming import naming_of


def precision(style: Spec, usual: int) -> int:
    """Return the `decimals` or the `digits` that are asked for, or else the usual digits."""
    return style.digits or usual if style.decimals is None else numbers.Decimals(style.decimals)


def digits_of(fit: Fit) -> int:
    """Return the precision of the output of a single fit."""
    return precision(fit.spec, 4)


def letter(fit: Fit) -> str:
    """Return the name of the statistic that tests a coefficient, which is t or z."""
    return "z" if math.isinf(fit.covariance.df) else "t"


def estimate_header(fit: Fit, tested: bool = True, name: str = "Estimate") -> Row:
    """Return the header over rows of `estimate_cells`."""
    names = ("", name, "Std. error", *((letter(fit), "p") if tested else ()))
    return [*map(Cell, names), Cell(f"{numbers.percent(fit.spec.level)} interval", span=2)]


def estimate_cells(
    fit: Fit, columns: Sequence[float], stars: Sequence[float] = (), tested: bool = True
) -> Row:
    """Format one estimate with its error, test and interval.

    It gets a star for each of the levels in `stars` that its p-value is below.
    """
    value, error, t, p, low, high = columns
    digits = digits_of(fit)
    cells = numbers.same_decimals([value, error, low, high], digits, numbers.stars(p, stars))
    test = [numbers.statistic_cell(t, digits), numbers.p_cell(p, digits)] if tested else []
    return [*cells[:2], *test, *cells[2:]]


def estimates_table(
    fit: Fit,
    frame: pd.DataFrame,
    title: str,
    notes: Sequence[str],
    tested: bool = True,
    hints: Sequence[str] = (),
) -> Table:
    """Lay out a tidy frame of estimates. What is not `tested` against zero has no t and p."""
    naming, variables = naming_of(fit), fit.spec.variables
    rows = [
        [naming.case(name, variables), *estimate_cells(fit, columns, tested=tested)]
        for name, *columns in frame.itertuples()
    ]
    return Table([estimate_header(fit, tested)], [rows], title, notes=notes, hints=hints)
