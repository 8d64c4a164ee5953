"""`test`: hypotheses about the coefficients."""

from dataclasses import replace
from typing import Any

import numpy as np

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.answers.verdicts import one_test
from nbreg.analysis.coefficients.hypotheses import (
    Hypothesis,
    gaps,
    matrix_hypothesis,
    read_hypothesis,
)
from nbreg.analysis.coefficients.likelihood_ratio import likelihood_ratio
from nbreg.analysis.coefficients.lookup import Coefficients
from nbreg.analysis.coefficients.sharp_null import permutation_test
from nbreg.display import numbers
from nbreg.display.table import Report
from nbreg.errors import NbregError, listing
from nbreg.fitting import Fit
from nbreg.fitting.scores import score_test
from nbreg.fitting.support import require_support
from nbreg.inference.distributions import Statistic, tidy_tests
from nbreg.inference.estimates import Estimates
from nbreg.language.options import SE_KINDS, VcovSpec, methods_of
from nbreg.tables.estimates import digits_of

_SIGNS = {"=": "=", "<=": "≤", ">=": "≥"}
_ALTERNATIVES = {0: "differs from", 1: "is above", -1: "is below"}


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
    if hypothesis.method in methods_of("cluster"):
        fit = _with_method(fit, hypothesis.method)
    values, gradients = gaps(hypothesis.restrictions, fit.estimates.values)
    gap = fit.estimates.transform(list(map(str, hypothesis.restrictions)), values, gradients)
    if hypothesis.method == "permutation":
        statistic, note = permutation_test(fit, hypothesis, gap, gradients)
        hypothesis = replace(hypothesis, notes=[note, *hypothesis.notes])
    else:
        statistic = _statistic(fit, hypothesis, gap)
    tests = {_null(hypothesis): statistic}

    def write() -> Report:
        notes = [*_notes(fit, hypothesis, gap), *coefficients.centre_notes(gradients)]
        title = _title(fit, hypothesis, statistic)
        return one_test(fit, statistic, title, _null(hypothesis), _finding(hypothesis), notes)

    return Answer(lambda: tidy_tests(tests), write, tests=tests)


def _with_method(fit: Fit, method: str) -> Fit:
    """Return the fit with a method of its kind of error, such as the wild bootstrap."""
    has_independent_rows = not (fit.spec.se.clusters or fit.variance.allows_serial_correlation)
    if method in SE_KINDS and has_independent_rows:
        return fit.with_errors(VcovSpec(method))
    if method not in methods_of(fit.spec.se.kind):
        raise NbregError(f"test using {method} needs clusters. Add a line like se: cluster firm.")
    return fit.with_errors(replace(fit.spec.se, method=method))


def _statistic(fit: Fit, hypothesis: Hypothesis, gap: Estimates) -> Statistic:
    if hypothesis.method == "f":
        require_support("test using F", fit.spec)
    if hypothesis.method == "lm" and not fit.solution.is_perfect:
        return _lagrange_multiplier(fit, hypothesis, gap)
    if hypothesis.method == "lr" and not fit.solution.is_perfect:
        return likelihood_ratio(fit, hypothesis, gap)
    is_signed = hypothesis.method not in ("f", "chi2") and not fit.solution.asymptotic
    if len(gap.values) == 1 and (is_signed or hypothesis.side):
        return gap.covariance.t_test(gap, hypothesis.side)
    return gap.wald(chi2=hypothesis.method == "chi2")


def _lagrange_multiplier(fit: Fit, hypothesis: Hypothesis, gap: Estimates) -> Statistic:
    """The restricted residuals against the directions that the null takes out of the model.

    With classical errors this is n·R². Otherwise it is Wooldridge's robust form.
    """
    require_support("test using lm", fit.spec)
    if curved := [each for each in hypothesis.restrictions if not each.linear]:
        message = "The LM test takes linear restrictions. Take out using lm for the Wald test."
        raise NbregError(message, curved[0].at)
    basis, triangle = np.linalg.qr(gap.jacobian.T)
    solution, directions = fit.solution, fit.solution.r_inverse @ basis
    restricted = solution.residual + directions @ np.linalg.solve(triangle.T, gap.values)
    return score_test(fit, replace(solution, residual=restricted), directions)


def _null(hypothesis: Hypothesis) -> str:
    restrictions = hypothesis.restrictions
    if len(rights := {each.right for each in restrictions}) > 1:
        return listing(restrictions, most=30)
    lefts = [each.left for each in restrictions]
    if len(lefts) > 12:
        lefts = [*lefts[:2], "…", lefts[-1]]
    return f"{' = '.join(lefts)} {_SIGNS[hypothesis.relation]} {rights.pop()}"


def _finding(hypothesis: Hypothesis) -> str:
    """Word the alternative as the end of "there is evidence that"."""
    first, *others = hypothesis.restrictions
    if not others:
        return f"{_subject(first.left)} {_ALTERNATIVES[hypothesis.side]} {first.right}"
    if all(each.right == "0" for each in hypothesis.restrictions):
        return "at least one of them is not 0"
    return "at least one of the restrictions fails"


def _subject(left: str) -> str:
    return f"the coefficient of {left}" if left.isidentifier() and left != "Intercept" else left


def _title(fit: Fit, hypothesis: Hypothesis, statistic: Statistic) -> str:
    if hypothesis.method == "lm":
        return "LM test" if fit.variance.is_classical else "Robust LM test"
    if hypothesis.method == "lr":
        return "Likelihood ratio test"
    if hypothesis.method == "permutation":
        return "One-sided permutation test" if hypothesis.side else "Permutation test"
    if statistic.distribution == "t":
        return f"{'One' if hypothesis.side else 'Two'}-sided {statistic.name[0]} test"
    return "F test" if statistic.distribution == "F" else "Wald test"


def _notes(fit: Fit, hypothesis: Hypothesis, gap: Estimates) -> list[str]:
    first, *others = hypothesis.restrictions
    notes = [fit.variance.sentence()]
    if hypothesis.method != "permutation":
        notes += fit.variance.notes(fit.covariance)
    if hypothesis.method == "lm":
        notes = ["From the residuals of the restricted model."]
    elif hypothesis.method == "lr":
        notes = ["Twice the log likelihood that is lost under the null, on the same rows."]
    elif not others:
        right = f"({first.right})" if " " in first.right or first.right[0] == "-" else first.right
        name = first.left if right == "0" else f"{first.left} − {right}"
        value, error = numbers.same_decimals([gap.values[0], gap.std_errors[0]], digits_of(fit))
        notes.insert(0, f"The estimate of {name} is {value.text} (standard error {error.text}).")
    if not all(each.linear for each in hypothesis.restrictions):
        notes.append("By the delta method: another way to write the null can give another p.")
    return [*notes, *hypothesis.notes]
