"""How a test is set out, and what may be said of it. No null is ever accepted."""

from collections.abc import Mapping, Sequence

from nbreg.display import numbers
from nbreg.display.table import Cell, Report, Table
from nbreg.fitting import Fit
from nbreg.inference.distributions import Statistic
from nbreg.tables.estimates import digits_of


def alpha(fit: Fit) -> float:
    """Return the size of a test, which is one less the model's confidence `level`."""
    return round(1 - fit.spec.level, 12)


def size_text(fit: Fit) -> str:
    return numbers.percent(alpha(fit))


def rejects(fit: Fit, statistic: Statistic) -> bool:
    return statistic.p_value < alpha(fit)


def lost_rows(fit: Fit, narrower: Fit) -> str:
    """Write the note for a test whose other variables cost rows, or "" if they cost none."""
    if narrower.n >= fit.n:
        return ""
    return (
        f"The test uses the {narrower.n:,} of the model's {fit.sample.counted} that have every "
        "variable."
    )


def statistic_cells(fit: Fit, statistic: Statistic) -> list[Cell]:
    """Return a test's value, critical value and p, to stand under `statistic_headings`."""
    digits = digits_of(fit)
    critical = numbers.statistic_cell(statistic.critical(alpha(fit)), digits)
    if statistic.distribution == "t" and not statistic.side and statistic.drawn_p is None:
        critical = Cell(f"±{critical.text}", critical.value)
    value = numbers.statistic_cell(statistic.value, digits)
    return [value, critical, numbers.p_cell(statistic.p_value, digits)]


def statistic_headings(fit: Fit) -> list[Cell]:
    return [Cell("Statistic"), Cell(f"{size_text(fit)} critical value"), Cell("p")]


def tests_table(
    fit: Fit, tests: Mapping[str, Statistic], title: str, notes: Sequence[str]
) -> Table:
    """Tabulate tests, with a row for each under its label."""
    rows = [
        [Cell(label), Cell(test.name), *statistic_cells(fit, test)] for label, test in tests.items()
    ]
    header = [Cell(), Cell("Distribution"), *statistic_headings(fit)]
    return Table([header], [rows], title, notes=[*filter(None, notes)])


def one_test(
    fit: Fit, statistic: Statistic, title: str, null: str, finding: str, notes: Sequence[str]
) -> Report:
    """Tabulate one test, with the verdict under it. `finding` is what rejecting would show."""
    level = f"the null at the {size_text(fit)} level"
    verdict = (
        f"Reject {level}: there is evidence that {finding}."
        if rejects(fit, statistic)
        else f"Do not reject {level}: there is too little evidence that {finding}."
    )
    header = [Cell("Null hypothesis"), Cell("Distribution"), *statistic_headings(fit)]
    row = [Cell(null), Cell(statistic.name), *statistic_cells(fit, statistic)]
    return Report([Table([header], [[row]], title, notes=[verdict, " ".join(filter(None, notes))])])
