"""`test`: hypotheses about the coefficients."""

from collections.abc import Iterator
from typing import Any

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.answers.verdicts import one_test
from nbreg.analysis.coefficients.hypotheses import (
    Hypothesis,
    Restriction,
    matrix_hypothesis,
    read_hypothesis,
)
from nbreg.analysis.coefficients.lookup import Coefficients
from nbreg.analysis.coefficients.restricted import lagrange_multiplier, likelihood_ratio
from nbreg.analysis.coefficients.sharp_null import permutation_test
from nbreg.display import numbers
from nbreg.engine.blocked import Array
from nbreg.errors import NbregError, listing
from nbreg.fitting import Fit
from nbreg.fitting.event_time import pre_periods
from nbreg.fitting.support import require_support
from nbreg.inference.distributions import Statistic
from nbreg.inference.estimates import Estimates
from nbreg.registry import Capability
from nbreg.tables.estimates import digits_of
from nbreg.variance.base import REFINEMENTS

_SIGNS = {"=": "=", "<=": "≤", ">=": "≥"}
_ALTERNATIVES = {0: "differs from", 1: "is above", -1: "is below"}
_WITH_NEEDS = {"f": "F", "lm": "lm", "lr": "lr", "permutation": "permutation"}
"""The methods that not every model can have, as the registry spells them."""


def test(fit: Fit, null: Any, q: Any = None) -> Answer:
    """Test a null hypothesis: "jc = univ", "a = b = 0", "a/b = 2", "educ <= 0", "occupation".

    For g(b) = left - right, one restriction gives t = g/se(g), and J of them give the Wald
    F = g'(G·V·G')⁻¹g/J, with the gradient G and the model's covariance V. "... using chi2" is
    J·F, "... using lm" is the LM test, and "... using lr" the likelihood ratio.
    "... using wild" takes the p-value from the wild cluster bootstrap, and "... using permutation"
    from dealing the treatment out again. "educ = 0 against educ > 0" names the alternative.
    "pre" says that all periods of `event` before the start are zero. `test(R, q)` tests R·b = q.
    """
    coefficients = Coefficients(fit)
    if not isinstance(null, str):
        hypothesis = matrix_hypothesis(null, q, coefficients)
    elif q is None:
        hypothesis = read_hypothesis(null, coefficients)
    else:
        raise NbregError('q goes with a matrix R. In text, write the values in: "a = 1, b = 0".')
    method = hypothesis.method
    if method in _WITH_NEEDS:
        require_support(f"test using {_WITH_NEEDS[method]}", fit.spec)
    if method in REFINEMENTS:
        if (se := fit.variance.using(method)) is None:
            raise NbregError(
                f"test using {method} needs clusters. Add a line like se: cluster firm."
            )
        fit = fit.with_errors(se)
    gap, gradients = hypothesis.gap(fit)
    statistic, title, method_notes = _run(fit, hypothesis, gap, gradients)

    def notes() -> Iterator[str]:
        if len(gap.values) == 1 and method not in ("lm", "lr"):
            yield _estimate_note(fit, hypothesis.restrictions[0], gap)
        yield from method_notes
        if not hypothesis.is_linear:
            yield "By the delta method: another way to write the null can give another p."
        yield from hypothesis.notes
        yield from coefficients.centre_notes(gradients)

    return one_test(fit, statistic, title, _null(hypothesis), _finding(fit, hypothesis), notes)


def _run(
    fit: Fit, hypothesis: Hypothesis, gap: Estimates, gradients: Array
) -> tuple[Statistic, str, list[str]]:
    """Return the statistic of the hypothesis's method, with the test's title and notes."""
    method, side, variance = hypothesis.method, hypothesis.side, fit.variance
    if method == "permutation":
        statistic, note = permutation_test(fit, hypothesis, gap, gradients)
        title = "One-sided permutation test" if side else "Permutation test"
        return statistic, title, [variance.sentence(), note]
    if method == "lm" and not fit.solution.is_perfect:
        title = "LM test" if variance.is_classical else "Robust LM test"
        return lagrange_multiplier(fit, gap), title, ["From the residuals of the restricted model."]
    if method == "lr" and not fit.solution.is_perfect:
        note = "Twice the log likelihood that is lost under the null, on the same rows."
        return likelihood_ratio(fit, gap), "Likelihood ratio test", [note]
    notes = [variance.sentence(), *variance.notes(fit.covariance)]
    prefers_chi2 = fit.solution.asymptotic and not fit.provides(Capability.TREATMENT_EFFECTS)
    is_signed = side or not (method in ("f", "chi2") or prefers_chi2)
    if len(gap.values) == 1 and is_signed:
        statistic = gap.covariance.t_test(gap, side)
        return statistic, f"{'One' if side else 'Two'}-sided {statistic.symbol} test", notes
    statistic = gap.wald(chi2=method == "chi2")
    return statistic, "F test" if statistic.distribution == "F" else "Wald test", notes


def _null(hypothesis: Hypothesis) -> str:
    """Write the null hypothesis, as one chain of equations if all have the same right side."""
    restrictions = hypothesis.restrictions
    if len(rights := {each.right for each in restrictions}) > 1:
        return listing(restrictions, most=30)
    lefts = [each.left for each in restrictions]
    if len(lefts) > 12:
        lefts = [*lefts[:2], "…", lefts[-1]]
    return f"{' = '.join(lefts)} {_SIGNS[hypothesis.relation]} {rights.pop()}"


def _finding(fit: Fit, hypothesis: Hypothesis) -> str:
    """Word the alternative as the end of "there is evidence that"."""
    first, *others = hypothesis.restrictions
    zeros = {each.left.strip("`") if each.right == "0" else "" for each in (first, *others)}
    if zeros <= set(pre_periods(fit)) and not hypothesis.side:
        return "the treated and their controls had different trends before the treatment"
    if not others:
        slopes = {column.name for column in fit.columns if column.term.factors}
        left, right = first.left, first.right
        if right in slopes:
            right = f"that of {right}" if left in slopes else f"the coefficient of {right}"
        subject = f"the coefficient of {left}" if left in slopes else left
        return f"{subject} {_ALTERNATIVES[hypothesis.side]} {right}"
    if zeros <= set(fit.estimates.names):
        return "one or more of these coefficients differ from 0"
    return "one or more of these restrictions are false"


def _estimate_note(fit: Fit, restriction: Restriction, gap: Estimates) -> str:
    """Say how far the estimates are from a single restriction."""
    left, right = restriction.left, restriction.right
    right = f"({right})" if " " in right or right[0] == "-" else right
    name = left if right == "0" else f"{left} − {right}"
    value, error = numbers.same_decimals([gap.values[0], gap.std_errors[0]], digits_of(fit))
    return f"The estimate of {name} is {value.text} (standard error {error.text})."
