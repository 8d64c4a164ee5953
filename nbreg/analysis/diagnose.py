"""`diagnose`: whether to trust the fit, and what to add to the cell if not."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.answers.verdicts import rejects, statistic_cells, statistic_headings
from nbreg.analysis.specification import findings, instrument_tests, residual_tests
from nbreg.analysis.specification.residual_tests import Tests
from nbreg.display.table import Cell, Report, Row, Table
from nbreg.errors import NbregError, as_sentence, listing
from nbreg.fitting import Fit
from nbreg.fitting.support import obstacle
from nbreg.inference.distributions import tidy_tests
from nbreg.registry import NEEDS


class _Check(NamedTuple):
    name: str
    null: str
    run: Callable[[Fit], Tests]


_CONSTANT = "constant variance"
_ERRORS = [
    _Check("Breusch-Pagan", _CONSTANT, residual_tests.breusch_pagan),
    _Check("White", _CONSTANT, residual_tests.white),
    _Check("White on ŷ", _CONSTANT, residual_tests.white_fitted),
    _Check("RESET", "right functional form", residual_tests.reset),
    _Check("Jarque-Bera", "normal errors", residual_tests.jarque_bera),
]
_SERIAL = _Check("Breusch-Godfrey", "no serial correlation", residual_tests.breusch_godfrey)


def diagnose(fit: Fit) -> Answer:
    """Run the specification tests, and give each a verdict and the line that answers it.

    Breusch-Pagan, White   û² on q columns: the regressors; their products too; or ŷ and ŷ².
                           F = (R²/q)/((1 − R²)/(n − q − 1)), and LM = n·R²
    RESET                  the Wald F of ŷ² and ŷ³ added to the model
    Jarque-Bera            n/6 · (skewness² + (kurtosis − 3)²/4)
    Breusch-Godfrey        with a time index, or a frame indexed by dates or periods: n·R² of û
                           on the regressors and last period's û
    Two stages             the first-stage F, and with several endogenous regressors Sanderson
                           and Windmeijer's conditional F; Wu-Hausman, the F of the first-stage
                           residuals added to least squares; Sargan's n·R² of û on the
                           instruments, or Hansen's J

    A test that the model cannot have is left out, and a note says why.
    """
    if fit.solution.is_perfect:
        raise NbregError("The fit is perfect, so there are no residuals to examine.")
    by_check: dict[_Check, Tests] = {}
    skipped: dict[str, list[str]] = {}
    for check in _checks(fit):
        try:
            by_check[check] = _run(check, fit)
        except NbregError as error:
            skipped.setdefault(error.message, []).append(check.name)
    tests = {key: test for results in by_check.values() for key, test in results.items()}

    def write() -> Report:
        header = [Cell(), Cell("Null hypothesis"), *statistic_headings(fit), Cell("Verdict")]
        rows = [row for check, results in by_check.items() for row in _rows(fit, check, results)]
        notes = [f"No {listing(names, 'or')} test. {why}" for why, names in skipped.items()]
        notes += _cautions(fit)
        table = Table([header], [rows], "Diagnostics", notes=notes)
        return Report([table, *findings.findings(fit, tests)])

    return Answer(tidy_tests(tests), write)


def _cautions(fit: Fit) -> Iterator[str]:
    if fit.is_weighted and fit.is_linear:
        yield f"The residuals are {'weighted' if fit.is_precision_weighted else 'unweighted'}."
    absorbed = fit.solution.rank - len(fit.kept)
    if absorbed > fit.n / 20 and fit.is_linear:
        yield (
            f"The fixed effects use up {absorbed:,} of {fit.n:,} degrees of freedom, so tests that "
            "do not use the model's standard errors may reject too often."
        )


def _checks(fit: Fit) -> Iterator[_Check]:
    """Yield the tests that bear on this model, in the order of the table."""
    if fit.design.endogenous:
        overidentification = "Sargan" if fit.variance.is_classical else "Hansen's J"
        yield _Check("First stage", "irrelevant instruments", instrument_tests.first_stage_f)
        if len(fit.first_stage.f) > 1:
            yield _Check("Conditional F", "not identified", instrument_tests.conditional_f)
        yield _Check("Wu-Hausman", "exogenous regressors", instrument_tests.wu_hausman)
        yield _Check(overidentification, "valid instruments", instrument_tests.sargan)
    yield from _ERRORS
    if residual_tests.time_index(fit):
        yield _SERIAL


def _run(check: _Check, fit: Fit) -> Tests:
    """Run one test, or raise the reason why the model cannot have it."""
    feature = f"diagnose: {check.name}"
    if feature in NEEDS and (cause := obstacle(feature, fit.spec)):
        raise NbregError(as_sentence(cause[1]))
    return check.run(fit)


def _rows(fit: Fit, check: _Check, tests: Tests) -> Iterator[Row]:
    for key, test in tests.items():
        _, bracket, regressor = key.partition("[")
        label = f"{check.name}{bracket}{regressor}, {test.name}"
        verdict = "rejected" if rejects(fit, test) else "not rejected"
        yield [Cell(label), Cell(check.null), *statistic_cells(fit, test), Cell(verdict)]
