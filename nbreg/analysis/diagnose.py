"""`diagnose`: whether to trust the fit, and what to add to the cell if not."""

from collections.abc import Callable, Iterator
from math import isnan
from operator import methodcaller
from typing import NamedTuple

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.answers.verdicts import rejects, statistic_cells, statistic_headings
from nbreg.analysis.specification import (
    effect_tests,
    findings,
    instrument_tests,
    residual_tests,
    serial_tests,
)
from nbreg.analysis.specification.overdispersion import overdispersion
from nbreg.analysis.specification.residual_tests import Tests
from nbreg.analysis.specification.serial_tests import time_index
from nbreg.display.table import Cell, Report, Row, Table
from nbreg.errors import NbregError, as_sentence, listing, suggest
from nbreg.estimators.transformed import Transformed
from nbreg.fitting import Fit
from nbreg.fitting.negative_weights import negative_weights
from nbreg.fitting.support import obstacle
from nbreg.inference.distributions import Descriptive, tidy_tests
from nbreg.language.options import read_test_lags
from nbreg.language.parser import Parser
from nbreg.registry import NEEDS, Capability


class _Check(NamedTuple):
    """A test by its name in the table. `applies` tells whether it is run without being named."""

    name: str
    null: str
    run: Callable[..., Tests]
    applies: Callable[[Fit], object] = lambda fit: True
    takes_lags: bool = False


_is_instrumented = methodcaller("provides", Capability.FIRST_STAGE)
_has_random_effects = methodcaller("provides", Capability.RANDOM_EFFECTS)


def _negative_weights(fit: Fit) -> Tests:
    if not (weights := negative_weights(fit)):
        raise NbregError(
            "It is for least squares with a panel line, the effects of unit and period, and a 0/1 "
            "treatment that starts at different times and stays on."
        )
    return {"negative_weights": Descriptive(weights.negative / weights.treated, "share")}


_CONSTANT, _UNRELATED = "constant variance", "effects unrelated to regressors"
_UNCORRELATED = "no serial correlation"
_WITHOUT_ITS_RESIDUALS = {"hausman", "mundlak", "breusch_pagan_effects", "reset"}
CHECKS = {
    "first_stage_f": _Check(
        "First stage", "irrelevant instruments", instrument_tests.first_stage_f, _is_instrumented
    ),
    "conditional_f": _Check(
        "Conditional F",
        "not identified",
        instrument_tests.conditional_f,
        lambda fit: _is_instrumented(fit) and len(fit.first_stage.f) > 1,
    ),
    "wu_hausman": _Check(
        "Wu-Hausman", "exogenous regressors", instrument_tests.wu_hausman, _is_instrumented
    ),
    "sargan": _Check("Sargan", "valid instruments", instrument_tests.sargan, _is_instrumented),
    "hausman": _Check("Hausman", _UNRELATED, effect_tests.hausman, _has_random_effects),
    "mundlak": _Check("Mundlak", _UNRELATED, effect_tests.mundlak, _has_random_effects),
    "breusch_pagan_effects": _Check(
        "Breusch-Pagan for effects",
        "no effects",
        effect_tests.breusch_pagan_effects,
        _has_random_effects,
    ),
    "negative_weights": _Check("Negative weights", "", _negative_weights, negative_weights),
    "breusch_pagan": _Check("Breusch-Pagan", _CONSTANT, residual_tests.breusch_pagan),
    "white": _Check("White", _CONSTANT, residual_tests.white),
    "white_fitted": _Check("White on ŷ", _CONSTANT, residual_tests.white_fitted),
    "reset": _Check("RESET", "right functional form", residual_tests.reset),
    "jarque_bera": _Check("Jarque-Bera", "normal errors", residual_tests.jarque_bera),
    "overdispersion": _Check(
        "Overdispersion",
        "variance equals mean",
        overdispersion,
        lambda fit: fit.provides(Capability.COUNTS),
    ),
    "breusch_godfrey": _Check(
        "Breusch-Godfrey", _UNCORRELATED, serial_tests.breusch_godfrey, time_index, takes_lags=True
    ),
    "durbin_watson": _Check("Durbin-Watson", _UNCORRELATED, serial_tests.durbin_watson, time_index),
    "arch": _Check("ARCH", _CONSTANT, serial_tests.arch, time_index, takes_lags=True),
}
"""The tests in the order of the table, by the names that ask for them."""


def diagnose(fit: Fit, text: str = "") -> Answer:
    """Run the specification tests, and give each a verdict and the line that answers it.

    Breusch-Pagan, White   û² on q columns: the regressors; their products too; or ŷ and ŷ².
                           F = (R²/q)/((1 − R²)/(n − q − 1)), and LM = n·R²
    RESET                  the Wald F of ŷ² and ŷ³ added to the model
    Jarque-Bera            n/6 · (skewness² + (kurtosis − 3)²/4)
    Breusch-Godfrey        with a time index, or a frame indexed by dates or periods: n·R² of û
                           on the regressors and the lags of û
    Durbin-Watson, ARCH    with the same: Σ(ûₜ − ûₜ₋₁)²/Σû², and n·R² of û² on its lags
    Random effects         Hausman's and Mundlak's tests against fixed effects, and Breusch and
                           Pagan's against none
    Negative weights       with both effects of a panel and a staggered treatment, the share of
                           treated rows in which its residual on those effects is negative
    Overdispersion         for Poisson, the t of ((y − μ)² − y)/μ on μ; for the negative binomial,
                           the likelihood ratio against Poisson. Both are one-sided
    Two stages             the first-stage F, and with several endogenous regressors Sanderson
                           and Windmeijer's conditional F; Wu-Hausman, the F of the first-stage
                           residuals added to least squares; Sargan's n·R² of û on the
                           instruments, or Hansen's J

    `text` may name the only tests to run. One that the model cannot have is left out, and a note
    says why. If it was named, that is an error.
    """
    if fit.solution.is_perfect:
        raise NbregError("The fit is perfect, so there are no residuals to examine.")
    by_check: dict[_Check, Tests] = {}
    skipped: dict[str, list[str]] = {}
    named = Parser.read(text, _read) if text != "" else {}
    for key in named or [key for key, check in CHECKS.items() if check.applies(fit)]:
        check = CHECKS[key]
        if key == "sargan" and not fit.variance.is_classical:
            check = check._replace(name="Hansen's J")
        try:
            by_check[check] = _run(check, fit, named.get(key, ()))
        except NbregError as error:
            if named:
                raise NbregError(f"There is no {check.name} test. {error.message}") from None
            skipped.setdefault(error.message, []).append(check.name)
    tests = {key: test for results in by_check.values() for key, test in results.items()}

    def write() -> Report:
        header = [Cell(), Cell("Null hypothesis"), *statistic_headings(fit), Cell("Verdict")]
        rows = [row for check, results in by_check.items() for row in _rows(fit, check, results)]
        notes = [f"No {listing(names, 'or')} test. {why}" for why, names in skipped.items()]
        notes += _cautions(fit, tests)
        table = Table([header], [rows], "Diagnostics", notes=notes)
        return Report([table, *findings.findings(fit, tests, asked_all=not named)])

    return Answer(tidy_tests(tests), write)


def _cautions(fit: Fit, tests: Tests) -> Iterator[str]:
    """Yield the notes on how far these tests can be trusted for this model."""
    if "durbin_watson" in tests:
        yield (
            "Durbin-Watson's d has no p-value here. It is near 2 without serial correlation, and "
            "lower with a positive one. Gaps and the starts of units lower it too."
        )
    if "hausman" in tests and not fit.variance.is_classical:
        yield "Hausman's test assumes classical errors. Mundlak's uses those of the model."
    if isinstance(fit.solution, Transformed) and set(tests) - _WITHOUT_ITS_RESIDUALS:
        yield "Tests of the errors see the residuals of the transformed rows."
    if fit.is_weighted and fit.is_linear:
        yield f"The residuals are {'weighted' if fit.is_precision_weighted else 'unweighted'}."
    absorbed = fit.solution.rank - len(fit.kept)
    if absorbed > fit.n / 20 and fit.is_linear:
        yield (
            f"The fixed effects use up {absorbed:,} of {fit.n:,} degrees of freedom, so tests that "
            "do not use the model's standard errors may reject too often."
        )


def _read(parser: Parser) -> dict[str, tuple[int, ...]]:
    """Read the names of tests, and return the lags, if any, that follow each."""
    asked: dict[str, tuple[int, ...]] = {}
    while not asked or parser.accept(","):
        first = parser.advance()
        key = first.text.lower()
        while parser.accept("-"):
            key += f"_{parser.advance().text.lower()}"
        if key not in CHECKS:
            raise NbregError(
                f"There is no test {key[:40]}{suggest(key, CHECKS)} diagnose takes "
                f"{listing(CHECKS, 'or', most=30)}.",
                parser.span(first),
            )
        if key in asked:
            raise NbregError(f"{key} is given twice. Give each its own line.", parser.span(first))
        has_lags = CHECKS[key].takes_lags and (
            parser.accept("lags") or parser.token.kind == "number"
        )
        asked[key] = (read_test_lags(parser, 1),) if has_lags else ()
    if not parser.done:
        raise parser.unexpected("a comma between tests, as in diagnose: reset, breusch_godfrey 4")
    return asked


def _run(check: _Check, fit: Fit, lags: tuple[int, ...]) -> Tests:
    """Run one test, or raise the reason why the model cannot have it."""
    feature = f"diagnose: {check.name}"
    if feature in NEEDS and (cause := obstacle(feature, fit.spec)):
        raise NbregError(as_sentence(cause[1]))
    return check.run(fit, *lags)


def _rows(fit: Fit, check: _Check, tests: Tests) -> Iterator[Row]:
    """Yield a row for each of a check's tests. One without a p-value has no verdict."""
    for key, test in tests.items():
        _, bracket, regressor = key.partition("[")
        label = f"{check.name}{bracket}{regressor}, {test.name}"
        verdict = "rejected" if rejects(fit, test) else "not rejected"
        cells = [*statistic_cells(fit, test), Cell(verdict)]
        yield [Cell(label), Cell(check.null), *(cells[:1] if isnan(test.p_value) else cells)]
