"""`across`: whether a coefficient is the same in the columns of a comparison."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.answers.verdicts import one_test
from nbreg.analysis.coefficients.lookup import Coefficients
from nbreg.display.table import Report
from nbreg.engine.blocked import Array
from nbreg.errors import NbregError, listing
from nbreg.fitting import Fit
from nbreg.fitting.joint import Stack
from nbreg.inference.covariance import Covariance
from nbreg.inference.distributions import Statistic, tidy_tests
from nbreg.inference.estimates import Estimates
from nbreg.language.expressions import Expr
from nbreg.language.options import VcovSpec
from nbreg.language.parser import Parser
from nbreg.tables.footer import columns_named
from nbreg.tables.naming import differing_base

_NO_VARIANCE = 1e-12


class Equality(NamedTuple):
    """A test that something is the same in the columns of these names."""

    subject: str
    columns: list[str]
    statistic: Statistic
    fit: Fit
    """One of those columns, with the errors that the test used."""
    skipped: dict[str, str]
    """Why each of the other columns takes no part."""

    @property
    def note(self) -> str:
        return f"The Wald test of equality uses {self.fit.variance.phrase()}."

    @property
    def omissions(self) -> list[str]:
        pairs = self.skipped.items()
        return [f"across leaves out {columns_named([name])}. {reason}" for name, reason in pairs]

    def answer(self) -> Answer:
        where = columns_named(self.columns)
        null, finding = f"{self.subject} equal in {where}", f"the columns differ in {self.subject}"
        notes = [self.note, *self.omissions]

        def write() -> Report:
            title = "Test of equality across columns"
            return one_test(self.fit, self.statistic, title, null, finding, notes)

        return Answer(tidy_tests({null: self.statistic}), write, tests={null: self.statistic})


def across(fits: Mapping[str, Fit], text: str) -> Equality:
    """Test that coefficients, or functions of them, are equal in all the columns that have them.

    It is the Wald test of each column's difference from the first. The covariance between two
    columns is a sandwich of their scores, matched by row or by cluster.
    """
    nodes = Parser.read(text, lambda parser: [*dict.fromkeys(parser.separated(parser.expression))])
    tested: dict[str, tuple[Fit, Estimates]] = {}
    errors: dict[str, NbregError] = {}
    for name, fit in fits.items():
        if any(_is_part(other, fit) for other in fits.values()):
            continue  # A pooled column differs from its groups only if they differ from each other.
        try:
            robust = fit.with_errors(VcovSpec("robust")) if fit.variance.is_classical else fit
            tested[name] = robust, _estimates(robust, nodes)
        except NbregError as error:
            errors[name] = error
    if errors and not tested:
        raise list(errors.values())[-1]
    if len(tested) < 2:
        reasons = " ".join(dict.fromkeys(error.fact for error in errors.values()))
        advice = "Add a formula, an outcome or a by line."
        raise NbregError(f"across needs {text} in two columns or more. {reasons or advice}")
    used, estimates = zip(*tested.values(), strict=True)
    if factor := differing_base(used, [name for node in nodes for name in node.variables]):
        raise NbregError(
            f"The columns measure {factor} against different base groups, so its coefficients "
            f"mean different things. Name one that all have, with base: {factor} = ..."
        )
    members = np.array([(j, k) for j in range(len(used)) for k in range(len(nodes))])
    (correlations,) = Stack(used, "across").correlations(estimates, [members])
    statistic = _wald(estimates, correlations)
    skipped = {name: error.fact for name, error in errors.items()}
    subject = listing((node.label for node in nodes), most=30)
    return Equality(subject, list(tested), statistic, used[0], skipped)


def _is_part(group: Fit, pooled: Fit) -> bool:
    return bool(group.spec.by) and replace(group.spec, by=None) == pooled.spec


def _estimates(fit: Fit, nodes: list[Expr]) -> Estimates:
    values, gradients = zip(*map(Coefficients(fit).at_estimates, nodes), strict=True)
    names = [node.label for node in nodes]
    estimates = fit.estimates.transform(names, np.array(values), np.array(gradients))
    for name, error in zip(names, estimates.std_errors, strict=True):
        if not error > 0:
            raise NbregError(f"{name} has no standard error from a sandwich.")
    return estimates


def _wald(estimates: tuple[Estimates, ...], correlations: Array) -> Statistic:
    values = np.concatenate([part.values for part in estimates])
    errors = np.concatenate([part.std_errors for part in estimates])
    others = len(estimates) - 1
    contrasts = np.kron(np.c_[-np.ones(others), np.eye(others)], np.eye(len(estimates[0].values)))
    covariance = Covariance(correlations, np.inf, floor=_NO_VARIANCE)
    try:
        return Estimates([], contrasts @ values, contrasts * errors, covariance).wald()
    except NbregError:
        raise NbregError(
            "Some difference between these columns has no variance: a column repeats others, or "
            "the clusters are too few for so many columns. Compare fewer."
        ) from None
