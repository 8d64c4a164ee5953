"""`across`: whether a coefficient is the same in the columns of a comparison."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.answers.verdicts import one_test
from nbreg.analysis.coefficients.lookup import Coefficients
from nbreg.engine.blocked import Array
from nbreg.errors import NbregError, listing
from nbreg.fitting import Fit
from nbreg.fitting.joint import Stack
from nbreg.inference.covariance import Covariance
from nbreg.inference.distributions import Statistic
from nbreg.inference.estimates import Estimates
from nbreg.language.expressions import Expr, is_call
from nbreg.language.functions import STATISTICS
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
    note: str

    @property
    def omissions(self) -> list[str]:
        pairs = self.skipped.items()
        return [f"across leaves out {columns_named([name])}. {reason}" for name, reason in pairs]

    def answer(self) -> Answer:
        where = columns_named(self.columns)
        null, finding = f"{self.subject} equal in {where}", f"the columns differ in {self.subject}"
        title, notes = "Test of equality across columns", [self.note, *self.omissions]
        return one_test(self.fit, self.statistic, title, null, finding, lambda: notes)


def across(fits: Mapping[str, Fit], text: str) -> Equality:
    """Test that coefficients, or functions of them, are equal in all the columns that have them.

    It is the Wald test of each column's difference from the first. The covariance between two
    columns is a sandwich of their scores, matched by row or by cluster.
    """
    # A pooled column differs from its groups only if they differ from each other.
    fits = {k: fit for k, fit in fits.items() if not any(_is_part(g, fit) for g in fits.values())}
    readings = [Parser.read(text, Coefficients(fit).read_list) for fit in fits.values()]
    nodes = max(readings, key=readings.count)
    tested: dict[str, tuple[Fit, Estimates]] = {}
    errors: dict[str, NbregError] = {}
    for name, fit in fits.items():
        try:
            robust = fit.with_errors(fit.variance.robust)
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
    factor = differing_base(used, [name for node in nodes for name in node.variables])
    if len({fit.response.against for fit in used} - {""}) > 1:
        factor = used[0].design.outcome
    if factor:
        raise NbregError(
            f"The columns measure {factor} against different base groups, so its coefficients "
            f"mean different things. Name one that all have, with base: {factor} = ..."
        )
    members = np.array([(j, k) for j in range(len(used)) for k in range(len(nodes))])
    (correlations,) = Stack(used, "across").correlations(estimates, [members])
    statistic = _wald(estimates, correlations)
    skipped = {name: error.fact for name, error in errors.items()}
    subject = listing((node.label for node in nodes), most=30)
    note = f"The Wald test of equality uses {used[0].variance.phrase()}."
    if unlike := _measured_differently(used, nodes):
        note += (
            f" Each column takes {listing(unlike)} from its own rows, so the coefficients are not "
            "measured alike, and can differ for that reason alone. Write numbers in the formula "
            "or in center to measure them alike."
        )
    return Equality(subject, list(tested), statistic, used[0], skipped, note)


def _measured_differently(fits: Sequence[Fit], nodes: list[Expr]) -> list[str]:
    """Name what the fits learnt from their rows and disagree on, if the coefficients rest on it."""
    learnt: dict[str, list[tuple[float, ...]]] = {}
    for fit in fits:
        coefficients = Coefficients(fit, with_scale=True)
        gradients = coefficients.functions(nodes)[1]
        terms = {column.term for column in compress(fit.columns, np.abs(gradients).sum(axis=0))}
        # A coefficient is read where the other factors of any product that holds it are zero.
        holders = [
            column.term
            for column in fit.design.columns
            if any(set(term.factors) <= set(column.term.factors) for term in terms)
        ]
        for node in {fit.design.outcome, *(factor for term in holders for factor in term.factors)}:
            for call in (part for part in node.walk() if is_call(part, STATISTICS)):
                summary = fit.sample.summary(call.children[0])
                learnt.setdefault(call.label, []).append((summary.mean, summary.sd))
        for base in coefficients.shifted_by(gradients) & fit.design.centres.keys():
            learnt.setdefault(f"the centre of {base}", []).append((fit.design.centres[base],))
    return sorted(
        name for name, values in learnt.items() if not np.allclose(values, values[0], 1e-9, 0)
    )


def _is_part(group: Fit, pooled: Fit) -> bool:
    """Tell whether one fit is a `by` group of the other."""
    return bool(group.spec.by) and replace(group.spec, by=None) == pooled.spec


def _estimates(fit: Fit, nodes: list[Expr]) -> Estimates:
    estimates = Coefficients(fit, with_scale=True).functions(nodes)[0]
    for name, error in zip(estimates.names, estimates.std_errors, strict=True):
        if not error > 0:
            raise NbregError(f"{name} has no standard error from a sandwich.")
    return estimates


def _wald(estimates: tuple[Estimates, ...], correlations: Array) -> Statistic:
    """Test that each column's estimates equal the first's, given how they all correlate."""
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
