"""Estimates in rows, each beside its error, its test and its interval."""

import math
from collections.abc import Sequence

import pandas as pd

from nbreg.display import numbers
from nbreg.display.table import Cell, Row, Table
from nbreg.fitting import Fit


def digits_of(fit: Fit) -> int:
    """The significant digits in the output of a single fit."""
    return fit.spec.digits or 4


def letter(fit: Fit) -> str:
    return "z" if math.isinf(fit.covariance.df) else "t"


def estimate_header(fit: Fit, tested: bool = True) -> Row:
    names = ("", "Estimate", "Std. error", *(letter(fit), "p") * tested)
    return [*map(Cell, names), Cell(f"{numbers.percent(fit.spec.level)} interval", span=2)]


def estimate_cells(
    fit: Fit, columns: Sequence[float], stars: Sequence[float] = (), tested: bool = True
) -> Row:
    """From the estimate columns of one row, with a star for each level that p is below."""
    value, error, t, p, low, high = columns
    cells = numbers.same_decimals(
        [value, error, low, high], digits_of(fit), numbers.stars(p, stars)
    )
    return [*cells[:2], *[numbers.decimal(t), numbers.p_cell(p)] * tested, *cells[2:]]


def estimates_table(
    fit: Fit, frame: pd.DataFrame, title: str, notes: Sequence[str], tested: bool = True
) -> Table:
    """Of a frame of the estimate columns. What is not `tested` against zero has no t and p."""
    rows = [
        [Cell(name), *estimate_cells(fit, own, tested=tested)] for name, *own in frame.itertuples()
    ]
    return Table([estimate_header(fit, tested)], [rows], title, notes=notes)
