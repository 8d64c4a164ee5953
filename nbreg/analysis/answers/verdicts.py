"""How a test is set out, and what may be said of it. No null is ever accepted."""

from collections.abc import Mapping, Sequence

from nbreg.display import numbers
from nbreg.display.table import Cell, Paragraph, Part, Report, Table
from nbreg.fitting import Fit
from nbreg.inference.distributions import Statistic


def alpha(fit: Fit) -> float:
    """The size of a test: what the model's `level` leaves."""
    return round(1 - fit.spec.level, 12)


def size_text(fit: Fit) -> str:
    return numbers.percent(alpha(fit))


def rejects(fit: Fit, statistic: Statistic) -> bool:
    return statistic.p_value < alpha(fit)


def lost_rows(fit: Fit, narrower: Fit) -> str:
    """The note for a test whose other variables cost rows."""
    note = (
        f"The test uses the {narrower.n:,} of the model's {fit.n:,} rows that have every variable."
    )
    return note * (narrower.n < fit.n)


def statistic_cells(fit: Fit, statistic: Statistic) -> list[Cell]:
    """Under `statistic_headings`."""
    critical = numbers.decimal(statistic.critical(alpha(fit)))
    if statistic.distribution == "t" and not statistic.side and statistic.drawn_p is None:
        critical = Cell(f"±{critical.text}", critical.value)
    return [numbers.decimal(statistic.value), critical, numbers.p_cell(statistic.p_value)]


def statistic_headings(fit: Fit) -> list[Cell]:
    return [Cell("Statistic"), Cell(f"{size_text(fit)} critical value"), Cell("p")]


def tests_table(
    fit: Fit, tests: Mapping[str, Statistic], title: str, notes: Sequence[str]
) -> Table:
    """A row for each test, under its label."""
    rows = [
        [Cell(label), Cell(test.name), *statistic_cells(fit, test)] for label, test in tests.items()
    ]
    header = [Cell(), Cell("Distribution"), *statistic_headings(fit)]
    return Table([header], [rows], title, notes=[*filter(None, notes)])


def one_test(
    fit: Fit,
    statistic: Statistic,
    title: str,
    hypotheses: tuple[str, str],
    finding: str,
    notes: Sequence[str],
) -> Report:
    """The null, the alternative, the numbers and the verdict. `finding` is what rejecting shows."""
    row = [Cell(statistic.name), *statistic_cells(fit, statistic)]
    at = f"at the {size_text(fit)} level ({numbers.p_clause(statistic.p_value)})"
    verdict = (
        f"Reject the null {at}. The data give evidence that {finding}."
        if rejects(fit, statistic)
        else f"Do not reject the null {at}. There is too little evidence that {finding}. That "
        "does not show that the null is true."
    )
    header = [Cell("Distribution"), *statistic_headings(fit)]
    parts: list[Part] = [
        Paragraph(hypotheses[0], "Null hypothesis"),
        Paragraph(hypotheses[1], "Alternative"),
        Table([header], [[row]], notes=[*filter(None, notes)]),
        Paragraph(verdict, "Verdict"),
    ]
    return Report(parts, title)
