"""How a test is set out, and what may be said of it. No null is ever accepted."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from nbreg.analysis.answers.answer import Answer
from nbreg.display import numbers
from nbreg.display.table import Cell, Report, Table
from nbreg.fitting import Fit
from nbreg.inference.distributions import Statistic, tidy_tests
from nbreg.tables.estimates import digits_of


def alpha(fit: Fit) -> float:
    """Return the size of a test, which is one less the model's confidence `level`."""
    return round(1 - fit.spec.level, 12)


def size_text(fit: Fit) -> str:
    """Return the size of a test as a percentage, such as "5%"."""
    return numbers.percent(alpha(fit))


def rejects(fit: Fit, statistic: Statistic) -> bool:
    """Tell whether a test rejects its null at the model's level."""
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
    fit: Fit, tests: Mapping[str, Statistic], title: str, notes: Sequence[str], corner: str = ""
) -> Table:
    """Tabulate tests, with a row for each under its label."""
    rows = [
        [Cell(label), Cell(test.name), *statistic_cells(fit, test)] for label, test in tests.items()
    ]
    header = [Cell(corner), Cell("Distribution"), *statistic_headings(fit)]
    return Table([header], [rows], title, notes=[*filter(None, notes)])


def one_test(
    fit: Fit,
    statistic: Statistic,
    title: str,
    null: str,
    finding: str,
    notes: Callable[[], Iterable[str]],
    name: str = "",
) -> Answer:
    """Answer with one test and its verdict. `finding` is what rejecting the null would show.

    The row of `tidy` is called by the null hypothesis, unless the test has a `name`.
    """
    tests = {name or null: statistic}

    def write() -> Report:
        level = f"the null at the {size_text(fit)} level"
        verdict = (
            f"Reject {level}: there is evidence that {finding}."
            if rejects(fit, statistic)
            else f"Do not reject {level}: there is too little evidence that {finding}."
        )
        lines = [verdict, " ".join(filter(None, notes()))]
        return Report([tests_table(fit, {null: statistic}, title, lines, "Null hypothesis")])

    return Answer(lambda: tidy_tests(tests), write, tests=tests)
