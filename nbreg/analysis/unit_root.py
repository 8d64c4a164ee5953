"""`unit_root`: whether a series wanders without returning, and whether several wander together."""

from typing import NamedTuple

import numpy as np

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.answers.verdicts import one_test
from nbreg.analysis.specification.added_terms import with_terms
from nbreg.analysis.specification.serial_tests import complete_regression, lagged, sample_timeline
from nbreg.design.timeline import Timeline
from nbreg.display.numbers import text as number_text
from nbreg.engine.blocked import Array
from nbreg.engine.rank import independent
from nbreg.errors import NbregError, count, listing
from nbreg.fitting import Fit
from nbreg.fitting.support import require_support
from nbreg.inference.mackinnon import MOST_SERIES, Tau
from nbreg.language.expressions import Computed, Expr
from nbreg.language.formula_checks import check_plain
from nbreg.language.options import VcovSpec, read_test_lags
from nbreg.language.parser import Parser
from nbreg.language.spec import Spec
from nbreg.language.terms import Formula, Term
from nbreg.tables.naming import naming_of

_DETERMINISTIC = ("a constant", "a trend", "its square")
_VERB = "unit_root"


class _Question(NamedTuple):
    series: Expr | None
    """What is tested, or None for the model's residuals."""
    lags: int
    trend: bool


def unit_root(fit: Fit, text: str) -> Answer:
    """Run the augmented Dickey-Fuller test on a series, or Engle and Granger's on the residuals.

    τ is the classical t of yₜ₋₁ in the regression of Δyₜ on it, on `lags` earlier changes, and
    on a constant and any `trend`. For residuals those last two belong to the model instead.
    """
    question = Parser.read(text, _read)
    if question.series is None:
        return _engle_granger(fit, question)
    series, spec = question.series, fit.spec
    # The series keeps the rows that the model loses to its own lags and missing values.
    alone = Spec(Formula(series), where=spec.where, by=spec.by, panel=spec.panel, time=spec.time)
    (mean,) = fit.fitter.fit([alone])
    line, values = _one_series(mean), mean.sample.rows(_VERB).numbers(series)
    terms = 1 + question.trend
    ratio, notes = _dickey_fuller(values, line, question.lags, terms, series.label)
    test, name = Tau(ratio, "tau", deterministic=terms), naming_of(fit).of(series)
    finding = f"{name} returns to {'a trend' if question.trend else 'its mean'}"
    title = f"{'Augmented ' if question.lags else ''}Dickey-Fuller test"
    null = f"{name} has a unit root"
    return one_test(fit, test, title, null, finding, lambda: notes, series.label)


def series_of(text: str) -> Expr | None:
    """Return the series that a request names, or None for the residuals."""
    return Parser.read(text, _read).series


def _read(parser: Parser) -> _Question:
    """Read the series or the word "residuals", and then any lags and trend."""
    series = None if parser.accept("residuals") else parser.expression()
    if series is not None:
        check_plain(series)
        if not series.variables:
            raise NbregError(f"{series} names no column. Write unit_root: gdp.", series.at)
    trend = bool(parser.accept("trend"))
    lags = read_test_lags(parser, 0) if parser.accept("lags", "lag") else 0
    trend = trend or bool(parser.accept("trend"))
    if not parser.done:
        raise parser.unexpected("one series, then lags or trend, as in unit_root: gdp lags 2 trend")
    return _Question(series, lags, trend)


def _one_series(fit: Fit) -> Timeline:
    """Return the sample's timeline, or refuse the several series of a panel."""
    line = sample_timeline(fit, _VERB)
    if np.ptp(line.units):
        raise NbregError(
            f"{_VERB} tests one series, and the sample has one for each {line.names[0]}. Keep one "
            "with a where line."
        )
    return line


def _engle_granger(fit: Fit, question: _Question) -> Answer:
    """Test the residuals, allowing for least squares having made them as small as it can."""
    require_support("unit_root: residuals", fit.spec)
    if fit.weighting:
        raise NbregError("unit_root: residuals has p-values only for a model without weights.")
    line = _one_series(fit)
    time = Computed("the trend", lambda rows: line.ticks[rows.at].astype(float))
    powers = [Term((time,)), Term((time, time))]
    model = with_terms(fit, powers[:1], se=VcovSpec()) if question.trend else fit
    if model.solution.is_perfect:
        raise NbregError("The fit is perfect, so there are no residuals to examine.")
    # The model holds a power of time if adding that power adds nothing.
    terms, rank = int(model.solution.spans_constant), model.solution.rank
    if question.trend and not terms:
        raise NbregError("A trend needs a constant beside it. Take - 1 out of the formula.")
    terms += question.trend
    while 0 < terms <= len(powers):
        if with_terms(model, powers[terms - 1 : terms], se=VcovSpec()).solution.rank > rank:
            break
        terms += 1
    if (series := 1 + rank - terms) > MOST_SERIES:
        raise NbregError(
            f"MacKinnon's p-values go up to {MOST_SERIES - 1} regressors beside a constant and a "
            f"trend, and the model has {series - 1}. Take out some."
        )
    residuals = model.sample.collect(model.residuals, _VERB)
    ratio, notes = _dickey_fuller(residuals, line, question.lags, 0, "the residuals")
    test = Tau(ratio, "tau", series=series, deterministic=terms)
    null, finding = "the residuals have a unit root", "the residuals return to zero"
    if series > 1:
        finding = f"{naming_of(fit).of(fit.design.outcome)} is cointegrated with the regressors"
    allowance = listing([f"{series} series", *_DETERMINISTIC[:terms]])
    notes.append(
        f"They allow for {allowance} in the model, and assume that each series has a unit "
        "root of its own. If the residuals have one too, the regression may be spurious."
    )
    return one_test(fit, test, "Engle-Granger test", null, finding, lambda: notes, "residuals")


def _dickey_fuller(
    values: Array, line: Timeline, lags: int, deterministic: int, name: str
) -> tuple[float, list[str]]:
    """Regress the change on so many powers of time, on earlier changes, and on the last level.

    Return the t ratio of the last level, and the notes that describe the regression.
    """
    last = lagged(values, line, 1)
    change = values - last
    powers = (line.ticks.astype(float) ** power for power in range(deterministic))
    earlier_changes = (lagged(change, line, periods) for periods in range(1, lags + 1))
    r_factor, n = complete_regression([*powers, *earlier_changes, last, change], lags + 1)
    k = deterministic + lags + 1
    noise = np.full(k + 1, 1e-14 * np.sqrt(n) * np.abs(values).max())
    noise[:deterministic] = 0
    if len(independent(r_factor, noise).kept) <= k:
        raise NbregError(f"There is no noise to test in {name}: time and earlier values fix it.")
    slope, sigma = r_factor[-2, -1] / r_factor[-2, -2], r_factor[-1, -1] / np.sqrt(n - k)
    terms = [*_DETERMINISTIC[:deterministic], *([count(lags, "earlier change")] if lags else [])]
    beside = f", beside {listing(terms)}" if terms else ""
    return float(r_factor[-2, -1] / sigma), [
        f"The regression of the change has {count(n, 'row')}. The last level has the "
        f"coefficient {number_text(slope, 3)}{beside}, so ρ is "
        f"{number_text(1 + slope, 3)}.",
        "Values below the critical value reject. It and p are MacKinnon's, for large samples.",
    ]
