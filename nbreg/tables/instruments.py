"""The rows that two-stage least squares adds to a table."""

from collections.abc import Iterator, Sequence
from functools import partial

from nbreg.display import numbers
from nbreg.display.table import Cell, Row
from nbreg.fitting import Fit
from nbreg.registry import Capability
from nbreg.tables.naming import Naming
from nbreg.tables.strength import intervals_text
from nbreg.tables.summary import centred


def instrument_rows(
    fits: Sequence[Fit], naming: Naming, digits: int, interval: bool = True
) -> list[Row]:
    """Return rows of the first-stage F and, if one is weak, of the Anderson-Rubin `interval`.

    Rows name the endogenous regressor where the table has several. A model with several has the
    conditional F of each too.
    """
    staged = {place: fit for place, fit in enumerate(fits) if fit.provides(Capability.FIRST_STAGE)}
    several = len({name for fit in staged.values() for name in fit.first_stage.f}) > 1
    weak = interval and any(fit.first_stage.weak for fit in staged.values())
    strengths: dict[str, dict[int, Cell]] = {}
    conditional: dict[str, dict[int, Cell]] = {}
    intervals: dict[str, dict[int, Cell]] = {}
    for place, fit in staged.items():
        for name, f in fit.first_stage.f.items():
            of = f", {naming.within(name, fit.spec.variables)}" if several else ""
            cell = centred(numbers.statistic_cell(f.value, digits))
            strengths.setdefault(f"First-stage F{of}", {})[place] = cell
            if len(fit.first_stage.f) > 1:
                cell = numbers.statistic_cell(fit.first_stage.conditional_f[name].value, digits)
                conditional.setdefault(f"Conditional F{of}", {})[place] = centred(cell)
            if weak and (pieces := fit.first_stage.anderson_rubin) is not None:
                label = f"{numbers.percent(fit.spec.level)} Anderson-Rubin interval{of}"
                text = intervals_text(pieces, partial(_ends, fit, digits))
                intervals.setdefault(label, {})[place] = Cell(text or "empty")
    return [
        [Cell(label), *(cells.get(place, Cell()) for place in range(len(fits)))]
        for label, cells in (strengths | conditional | intervals).items()
    ]


def _ends(fit: Fit, digits: int, ends: Sequence[float]) -> Sequence[Cell]:
    """Round the ends of an interval as the endogenous regressor's estimate is rounded."""
    estimate, error = fit.estimates.values[-1], fit.estimates.std_errors[-1]
    return numbers.same_decimals([estimate, error, *ends], digits)[2:]


def anderson_rubin_rows(fit: Fit, digits: int) -> Iterator[Row]:
    """Yield the rows that stand under the endogenous regressor if its first stage is weak."""
    weak = fit.provides(Capability.FIRST_STAGE) and fit.first_stage.weak
    intervals = fit.first_stage.anderson_rubin if weak else None
    label = Cell("Anderson-Rubin", hover="An interval that holds however weak the instruments are")
    if intervals == []:
        yield [label, *[Cell()] * 4, Cell("empty", span=2)]
    for place, ends in enumerate(intervals or ()):
        yield [Cell("or") if place else label, *[Cell()] * 4, *_ends(fit, digits, ends)]
