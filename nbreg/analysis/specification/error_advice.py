"""Advice on errors that are correlated or of changing variance: which `se`, and when none helps."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nbreg.analysis.answers.verdicts import alpha, size_text
from nbreg.analysis.specification.panels import Unit, allows_for, lagged_outcomes, next_lag, unit_of
from nbreg.analysis.specification.residual_tests import Tests
from nbreg.display import numbers
from nbreg.errors import count, listing
from nbreg.estimators.transformed import Transformed
from nbreg.fitting import Fit
from nbreg.language.expressions import Call, Expr, Literal
from nbreg.language.options import VcovSpec

_VARIANCE = {"breusch_pagan": "Breusch-Pagan", "white": "White", "white_fitted": "White on ŷ"}
_FEW_UNITS = 30


class Advice(NamedTuple):
    """Advice is a paragraph, with the line for the cell that answers it if there is one."""

    text: str
    line: str = ""


def error_advice(
    fit: Fit, tests: Tests, rejected: set[str], asked_all: bool
) -> Iterator[tuple[str, Advice]]:
    """Advise on the errors, with at most one `se`: clusters, else Newey-West, else robust."""
    if not asked_all and not any(f"{key}_f" in tests for key in _VARIANCE):
        return
    unit = unit_of(fit)
    needs_clusters = unit is not None and not allows_for(fit, unit)
    if unit and needs_clusters:
        yield "Clustering", _clusters(fit, unit)
    if unit and unit.has_effects and (lagged := lagged_outcomes(fit, unit)):
        yield "Lagged outcome", _nickell(fit, unit, lagged)
    offers_robust = not needs_clusters and "breusch_godfrey" not in rejected
    if (variance := _variance(fit, tests, rejected, offers_robust)).text:
        yield "Variance", variance


def serial_advice(fit: Fit) -> Advice:
    """Say what errors that are correlated over time mean here, and give the line that answers."""
    se, unit = fit.estimator.se, unit_of(fit)
    text = "There is evidence that the errors are correlated over time."
    if lagged := lagged_outcomes(fit, unit):
        periods = next_lag(fit)
        depth = (Literal(float(periods)),) if periods > 1 else ()
        return Advice(
            f"{text} The outcome's past ({listing(x.label for x in lagged)}) is then correlated "
            "with the error, so least squares is inconsistent, and no choice of se mends that. "
            "Instrument it, or add lags until the correlation is gone:",
            f"versus: . ~ . + {Call('lag', (fit.design.outcome, *depth))}",
        )
    if allows_for(fit, unit) if unit else fit.variance.allows_serial_correlation:
        return Advice(f"{text} The standard errors (se: {se}) allow for it.")
    if unit:
        return Advice(f"{text} Clustering by {unit.term.label} allows for it.")
    lags = max(1, int(4 * (fit.n / 100) ** (2 / 9)))  # Newey and West's rule
    return Advice(
        f"{text} The standard errors do not allow for it, and these do:", f"se: hac {lags}"
    )


def _clusters(fit: Fit, unit: Unit) -> Advice:
    """Advise clusters by unit, and say which verdicts they would change."""
    name, errors = unit.term.label, fit.variance.clustered_by(unit.term)
    beyond = ", even beside its fixed effect" if unit.has_effects else ""
    if isinstance(fit.solution, Transformed):
        beyond = " in more ways than the model states"
    text = (
        f"Errors within the same {name} are likely to be correlated{beyond}. The standard errors "
        f"(se: {fit.estimator.se}) do not allow for that, and those clustered by {name} do."
    )
    if unit.size:
        text += f" {_comparison(fit, 'they', _changed_verdicts(fit, errors))}"
        if unit.size < _FEW_UNITS:
            text += f" With only {count(unit.size, 'cluster')}, they too may be too small."
    if not unit.stated:
        text += f" This takes {name} for the unit. If it is not, add a line panel: unit, time."
        text += " If the rows are a cross-section, drawn one by one, robust errors are enough."
    return Advice(text, f"se: {errors}")


def _nickell(fit: Fit, unit: Unit, lagged: list[Expr]) -> Advice:
    """Warn of the bias from a lagged outcome beside the effects of the units."""
    assert unit.size
    name, periods = unit.term.label, numbers.text(fit.n / unit.size, 3)
    return Advice(
        f"Beside the {name} effects, the outcome's past ({listing(x.label for x in lagged)}) is "
        "correlated with the error. That is Nickell's bias: the persistence comes out too low, and "
        f"the other coefficients are biased with it. It shrinks as 1/T, where T is the {periods} "
        f"rows for each {name}, and neither more units nor another se removes it. The usual remedy "
        "is to take differences, and to instrument the lagged difference with an earlier level.",
    )


def _variance(fit: Fit, tests: Tests, rejected: set[str], offers_robust: bool) -> Advice:
    """Say what the tests find of the error variance, and whether robust errors would matter."""
    names = [name for key, name in _VARIANCE.items() if rejected & {f"{key}_f", f"{key}_lm"}]
    text = line = ""
    if names:
        text = f"There is evidence that the error variance is not constant ({listing(names)}). "
    elif any(f"{key}_f" in tests for key in _VARIANCE):
        text = "No test finds that the error variance changes. "
    if not fit.variance.is_classical:
        text += f"The standard errors (se: {fit.estimator.se}) allow for a variance that changes."
        return Advice(text)
    if names:
        text += "That makes the classical standard errors wrong, but adds no bias. "
    if offers_robust:
        changes = _changed_verdicts(fit, fit.variance.robust)
        text += _comparison(fit, "robust errors", changes)
        line = f"se: {fit.variance.robust}" if names or changes else ""
    elif names:
        text += "Clustered and Newey-West errors allow for it too."
    return Advice(text.strip(), line)


def _changed_verdicts(fit: Fit, errors: VcovSpec) -> list[str]:
    """List the coefficients that are significant with only one of the model's errors and these."""
    other = fit.with_errors(errors)
    pairs = zip(fit.estimates.names, fit.estimates.p_values, other.estimates.p_values, strict=True)
    return [
        f"{name} (no standard error)"
        if np.isnan(new)
        else f"{name} (p from {numbers.p_text(old)} to {numbers.p_text(new)})"
        for name, old, new in pairs
        if (old < alpha(fit)) != (new < alpha(fit)) and not np.isnan(old)
    ]


def _comparison(fit: Fit, subject: str, changes: list[str]) -> str:
    which = f"the verdict on {listing(changes)}" if changes else "no coefficient's verdict"
    return f"At the {size_text(fit)} level, {subject} would change {which}."
