"""What the diagnostics mean, each with the line to add to the cell."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from nbreg.analysis.answers.verdicts import alpha, rejects
from nbreg.analysis.marginal.contrasts import is_dummy
from nbreg.analysis.specification.added_terms import with_terms
from nbreg.analysis.specification.error_advice import Advice, error_advice, serial_advice
from nbreg.analysis.specification.residual_tests import Tests
from nbreg.design.coding import is_held
from nbreg.display.table import Code, Paragraph, Part
from nbreg.errors import NbregError, listing
from nbreg.fitting import Fit
from nbreg.fitting.negative_weights import negative_weights
from nbreg.fitting.support import obstacle
from nbreg.language.expressions import Binary, Literal
from nbreg.language.terms import Term
from nbreg.tables.idle_instruments import used_instruments
from nbreg.tables.strength import strength

_LARGE_SAMPLE = 100
"""From so many residual degrees of freedom on, t and F are taken not to rest on normal errors."""


def findings(fit: Fit, tests: Tests, asked_all: bool) -> Iterator[Part]:
    """Yield a paragraph on each topic of the tests, with any line to add to the cell."""
    rejected = {key for key, test in tests.items() if rejects(fit, test)}
    if fit.design.endogenous and (asked_all or any("first_stage" in key for key in tests)):
        is_weak = bool(fit.first_stage.weak)
        yield Paragraph(strength(fit), "Instruments", in_paper="", repeats_hint=is_weak)
        if is_weak:
            yield Code("first_stage", repeats_hint=True)
    for topic, advice in _advice(fit, tests, rejected, asked_all):
        yield Paragraph(advice.text, topic, in_paper="")
        if advice.line:
            yield Code(advice.line)


def _advice(
    fit: Fit, tests: Tests, rejected: set[str], asked_all: bool
) -> Iterator[tuple[str, Advice]]:
    """Yield each topic that the tests bear on, with what to make of them."""
    if judge := next((key for key in ("mundlak", "hausman") if key in tests), ""):
        yield "Random or fixed effects", _related_effects(fit, judge.title(), judge in rejected)
    if "negative_weights" in tests:
        yield "Staggered treatment", Advice(str(negative_weights(fit)))
    yield from error_advice(fit, tests, rejected, asked_all)
    for key, (topic, passed, failed) in _TOPICS.items():
        if key in tests:
            yield topic, failed(fit) if key in rejected else Advice(passed)


def _form(fit: Fit) -> Advice:
    """Say what to try when RESET rejects."""
    text = "RESET finds curvature that the model misses. Try logs, squares or products."
    if square := _best_square(fit):
        return Advice(f"{text} Of the squares, {square} adds most:", f"versus: . ~ . + {square}")
    return Advice(text, "plot: residuals")


def _best_square(fit: Fit) -> Term | None:
    """Add all the squares that the model lacks, and return the most significant, if any is.

    One that a single row decides shows an outlier and no curve. It has no robust error.
    """
    columns = fit.columns
    curved = {base for column in columns for base, power in column.powers if power > 1}
    plain = [c.powers[0][0] for c in columns if len(c.powers) == 1 and not c.dummies]
    squares = [Term((Binary("^", b, Literal(2.0)),)) for b in plain if b not in curved]
    try:
        wider = with_terms(fit, squares)
    except NbregError:  # too few rows for them all
        return None
    pairs = zip(wider.columns, np.nan_to_num(wider.estimates.p_values, nan=1), strict=True)
    robust = wider.with_errors(wider.variance.robust).estimates.std_errors
    significant = {
        column.term: p
        for (column, p), error in zip(pairs, robust, strict=True)
        if column.term in squares and p < alpha(fit) and error > 0
    }
    return min(significant, key=significant.__getitem__, default=None)


def _normality(fit: Fit) -> Advice:
    """Say whether residuals that are not normal matter for this model."""
    if is_dummy(fit, fit.design.outcome):
        return Advice(
            f"{fit.design.outcome.label} is 0 or 1, so its errors cannot be normal, and no row is "
            "at fault. In a large sample, tests with robust standard errors are still about right.",
        )
    matters = (
        "With so many rows t and F tests are still about right, but prediction intervals are not."
        if fit.df_resid >= _LARGE_SAMPLE
        else f"With {fit.sample.counted}, p-values and intervals are only approximate."
    )
    text = f"The residuals do not look normal. {matters}"
    if fit.sample.source.in_memory and not obstacle("influence", fit.spec):
        return Advice(f"{text} A few rows may be the cause:", "influence")
    return Advice(text)


def _related_effects(fit: Fit, test: str, is_rejected: bool) -> Advice:
    """Say whether a test of random effects finds them related to the regressors."""
    formula = fit.spec.formula
    claim = f"that the {listing(formula.random)} effects are related to the regressors"
    if not is_rejected:
        return Advice(f"{test}'s test finds too little evidence {claim}. They may still be.")
    estimated = dict.fromkeys(column.term for column in fit.columns if column.term.factors)
    constant = [term for term in estimated if is_held(term.factors, formula.random, fit.sample)]
    varying = [term for term in formula.terms if term not in constant]
    # A constant term stays where it is part of a product, whose coding depends on it.
    terms = tuple(t for t in formula.terms if any(t.unordered <= v.unordered for v in varying))
    cost = (
        f", but what is constant within each {listing(formula.random)} loses its coefficient "
        f"(here {listing(constant)})"
    )
    return Advice(
        f"{test}'s test gives evidence {claim}, which biases random effects. Fixed effects allow "
        f"for that{cost if constant else ''}:",
        str(replace(formula, terms=terms, effects=formula.random, random=())),
    )


def _overdispersed(fit: Fit) -> Advice:
    """Say what a variance above the mean implies for this model."""
    text = "There is evidence that the variance exceeds the mean."
    if fit.estimator.without_dispersion:
        return Advice(f"{text} This model allows for that, and a Poisson model does not.")
    if not fit.variance.is_classical:
        return Advice(f"{text} That adds no bias, and the standard errors allow for it.")
    return Advice(
        f"{text} That adds no bias, but makes the classical standard errors too small. Robust "
        "ones allow for it, and family: negbin models it.",
        f"se: {fit.variance.robust}",
    )


def _overidentified(fit: Fit) -> Advice:
    """Say what it means that the instruments disagree, and offer the model with one fewer."""
    formula = fit.spec.formula
    text = (
        "The instruments give different answers, so at least one may be correlated with the "
        "error, or the effect may differ between rows."
    )
    instruments = used_instruments(fit)
    if len(instruments) <= fit.design.endogenous:
        return Advice(text)
    fewer = replace(formula, instruments=tuple(instruments[:-1]))
    return Advice(f"{text} See what happens without one of them:", str(fewer))


_TOPICS: dict[str, tuple[str, str, Callable[[Fit], Advice]]] = {
    "breusch_pagan_effects": (
        "Effects of the units",
        "There is too little evidence that the units have effects at all.",
        lambda fit: Advice(
            f"The errors of the same {listing(fit.spec.random)} go together, so pooled least "
            "squares with classical errors would overstate its precision."
        ),
    ),
    "wu_hausman": (
        "Endogeneity",
        "Least squares and two stages do not differ significantly. That does not show that least "
        "squares is unbiased: the test has little power unless the instruments are strong.",
        lambda fit: Advice(
            "If the instruments are valid, there is evidence that "
            f"{listing(fit.first_stage.f, 'or')} is endogenous, so least squares would be biased."
        ),
    ),
    "sargan": (
        "Validity",
        "The instruments do not disagree significantly. They could still share a fault.",
        _overidentified,
    ),
    "reset": (
        "Functional form",
        "RESET finds no missed curvature. It says nothing about omitted variables.",
        _form,
    ),
    "overdispersion": ("Dispersion", "No variance in excess of the mean is found.", _overdispersed),
    "jarque_bera": ("Normality", "No departure from normal errors is found.", _normality),
    "breusch_godfrey": (
        "Serial correlation",
        "No correlation with earlier periods' errors is found.",
        serial_advice,
    ),
    "arch": (
        "Volatility",
        "The errors' sizes are not found to persist.",
        lambda fit: Advice(
            "Large errors follow large errors. That adds no bias, but intervals for one outcome "
            "are too narrow in turbulent times, and if a regressor is the outcome's past, "
            "classical standard errors are wrong."
        ),
    ),
}
"""Each test has a topic, what to say if it does not reject, and a function for when it does."""
