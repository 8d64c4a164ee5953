"""The rows that two-stage least squares adds to a table."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from nbreg.display import numbers
from nbreg.display.table import Cell, Row
from nbreg.fitting import Fit
from nbreg.tables.naming import Naming


def instrument_rows(fits: Sequence[Fit], naming: Naming, digits: int = 0) -> list[Row]:
    """The first-stage F, and with `digits` the Anderson-Rubin interval if any F is weak.

    Rows name the endogenous regressor where the table has several. A model with several has the
    conditional F of each too.
    """
    staged = {at: fit for at, fit in enumerate(fits) if fit.design.endogenous}
    several = len({name for fit in staged.values() for name in fit.first_stage.f}) > 1
    weak = digits and any(fit.first_stage.weak for fit in staged.values())
    strengths: dict[str, dict[int, Cell]] = {}
    conditional: dict[str, dict[int, Cell]] = {}
    intervals: dict[str, dict[int, Cell]] = {}
    for at, fit in staged.items():
        for name, f in fit.first_stage.f.items():
            of = f", {naming.within(name, fit.spec.variables)}" if several else ""
            cell = replace(numbers.decimal(f.value), centred=True)
            strengths.setdefault(f"First-stage F{of}", {})[at] = cell
            if len(fit.first_stage.f) > 1:
                cell = numbers.decimal(fit.first_stage.conditional_f[name].value)
                conditional.setdefault(f"Conditional F{of}", {})[at] = replace(cell, centred=True)
            if weak and (pieces := fit.first_stage.anderson_rubin) is not None:
                label = f"{numbers.percent(fit.spec.level)} Anderson-Rubin interval{of}"
                text = " or ".join(_interval(fit, ends, digits) for ends in pieces)
                intervals.setdefault(label, {})[at] = Cell(text or "empty")
    return [
        [Cell(label), *(own.get(at, Cell()) for at in range(len(fits)))]
        for label, own in (strengths | conditional | intervals).items()
    ]


def _ends(fit: Fit, ends: Sequence[float], digits: int) -> Sequence[Cell]:
    """Rounded as the endogenous regressor's estimate is."""
    own = fit.estimates
    return numbers.same_decimals([own.values[-1], own.std_errors[-1], *ends], digits)[2:]


def _interval(fit: Fit, ends: Sequence[float], digits: int) -> str:
    low, high = _ends(fit, ends, digits)
    return f"{'[('[math.isinf(ends[0])]}{low.text}, {high.text}{'])'[math.isinf(ends[1])]}"


def anderson_rubin_rows(fit: Fit, digits: int) -> Iterator[Row]:
    """After a weak first stage: to stand under the endogenous regressor and its own interval."""
    weak = fit.design.endogenous and fit.first_stage.weak
    intervals = fit.first_stage.anderson_rubin if weak else None
    label = Cell("Anderson-Rubin", hover="An interval that holds however weak the instruments are")
    if intervals == []:
        yield [label, *[Cell()] * 4, Cell("empty", span=2)]
    for at, ends in enumerate(intervals or ()):
        yield [Cell("or") if at else label, *[Cell()] * 4, *_ends(fit, ends, digits)]
