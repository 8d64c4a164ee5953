"""How a test is set out, and what may be said of it. No null is ever accepted."""

from collections.abc import Mapping, Sequence

from nbreg.display import numbers
from nbreg.display.table import Cell, Paragraph, Part, Report, Table
from nbreg.fitting import Fit
from nbreg.inference.distributions import Statistic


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
    critical = numbers.decimal(statistic.critical(alpha(fit)))
    if statistic.distribution == "t" and not statistic.side and statistic.drawn_p is None:
        critical = Cell(f"±{critical.text}", critical.value)
    return [numbers.decimal(statistic.value), critical, numbers.p_cell(statistic.p_value)]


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
    fit: Fit,
    statistic: Statistic,
    title: str,
    hypotheses: tuple[str, str],
    finding: str,
    notes: Sequence[str],
) -> Report:
    """Report the null, the alternative, the numbers and the verdict. Rejecting shows `finding`."""
    row = [Cell(statistic.name), *statistic_cells(fit, statistic)]
    level = f"at the {size_text(fit)} level ({numbers.p_clause(statistic.p_value)})"
    verdict = (
        f"Reject the null {level}. The data give evidence that {finding}."
        if rejects(fit, statistic)
        else f"Do not reject the null {level}. There is too little evidence that {finding}. That "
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
