"""The rows that two-stage least squares adds to a table."""

from collections.abc import Iterator

from nbreg.display import numbers
from nbreg.display.table import Cell, Row
from nbreg.fitting import Fit


def first_stage_cells(fit: Fit) -> dict[str, Cell]:
    tests = fit.first_stage.f if fit.design.endogenous else {}
    return {
        "First-stage F" + f", {name}" * (len(tests) > 1): numbers.decimal(f.value)
        for name, f in tests.items()
    }


def anderson_rubin_rows(fit: Fit, digits: int) -> Iterator[Row]:
    """After a weak first stage: to stand under the endogenous regressor and its own interval."""
    weak = fit.design.endogenous and fit.first_stage.weak
    intervals, own = fit.first_stage.anderson_rubin if weak else None, fit.estimates
    label = Cell("Anderson-Rubin", hover="An interval that holds however weak the instruments are")
    if intervals == []:
        yield [label, *[Cell()] * 4, Cell("empty", span=2)]
    for at, ends in enumerate(intervals or ()):
        cells = numbers.alike([own.values[-1], own.std_errors[-1], *ends], digits)[2:]
        yield [Cell("or") if at else label, *[Cell()] * 4, *cells]
