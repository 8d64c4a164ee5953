"""`test ... using permutation`: a hypothesis read as a treatment with a known effect."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from nbreg.analysis.coefficients.hypotheses import Hypothesis
from nbreg.design.coding import Regressor
from nbreg.engine.blocked import Array
from nbreg.errors import NbregError, listing
from nbreg.fitting import Fit
from nbreg.fitting.sharing import Solved
from nbreg.fitting.support import require_support
from nbreg.inference.distributions import Statistic
from nbreg.inference.estimates import Estimates
from nbreg.language.expressions import Expr, Name, is_call
from nbreg.language.functions import SHIFTS
from nbreg.registry import Capability
from nbreg.variance.permutation import Assignments, Treatment


def permutation_test(
    fit: Fit, hypothesis: Hypothesis, gap: Estimates, gradients: Array
) -> tuple[Statistic, str]:
    """Return the usual statistic with the p-value of the permutations, and a note on those."""
    if not fit.spec.se.clusters:
        require_support("test using permutation between rows", fit.spec)
    places = np.flatnonzero(gradients.any(axis=0))
    tested = [fit.columns[place] for place in places]
    is_sharp = len(places) == len(gradients) and hypothesis.is_linear
    if not (is_sharp and all(map(_variables, tested))):
        raise NbregError(
            "A permutation test needs a value for each coefficient of a treatment, as in "
            "test: d = 0 using permutation."
        )
    assignments = Assignments.of(fit.sample, fit.spec, _treatment(fit, tested), hypothesis.block)
    outcome, task = _untreated_outcome(fit, tested, gap, gradients[:, places]), fit.task
    side = hypothesis.side * np.sign(gradients[0, places[0]])
    # The statistic is t or F, so the draws of a bootstrap within each assignment would be idle.
    variance = fit.variance.plain() if fit.variance.is_random else fit.variance

    def statistic(donors: Array) -> float:
        changed = assignments.task(task, outcome, donors)
        try:
            solution = fit.estimator.solve(changed)
            covariance = variance.covariance(solution, fit.sample, changed)
        except NbregError:
            return np.nan
        if solution.kept != fit.kept:
            return np.nan
        solved = Solved(fit.spec, fit.sample, fit.design, fit.weighting, solution)
        solved.memo_for(fit.spec.key("variance"))["covariance"] = covariance
        return _size(replace(fit, solved=solved).estimates.take(places.tolist()), side)

    p_value, note = assignments.p_value(statistic, fit.spec)
    if len(places) > 1:
        return replace(gap.wald(), drawn_p=p_value), note
    t, df = float(gap.statistics[0]), gap.covariance.df
    return Statistic(t, "t", 1, df, hypothesis.side, drawn_p=p_value), note


def _size(estimates: Estimates, side: float) -> float:
    """Return t towards a side, or the root of Wald's statistic, even if one cluster decides it."""
    lengths, units = estimates.directions
    variances, axes = np.linalg.eigh(np.nan_to_num(units @ estimates.covariance.matrix @ units.T))
    if not variances[0] > estimates.covariance.floor:
        return np.nan
    distances = estimates.values / lengths @ axes / np.sqrt(variances)
    return float(side * distances[0] if side else np.linalg.norm(distances))


def _variables(column: Regressor) -> frozenset[Name]:
    return frozenset(name for factor in column.term.factors for name in factor.variables)


def _treatment(fit: Fit, tested: Sequence[Regressor]) -> Treatment:
    """Return what moves: d for the coefficients of d and d:x, with all that is made of d alone."""
    sets = set(map(_variables, tested))
    smallest = [names for names in sets if not any(other < names for other in sets)]
    names = frozenset[Name]().union(*smallest)
    title = listing(sorted(name.label for name in names))
    for column in fit.design.slopes:
        if any(frozenset() < _variables(column) < together for together in smallest):
            raise NbregError(
                f"Permuting {title} together would also move {column.name}, which is not tested. "
                "Test the treatment together with its products, as in test: d using permutation."
            )

    def parts(node: Expr) -> Iterator[Expr]:
        if node.variables and names >= set(node.variables):
            yield node
        elif not is_call(node, SHIFTS):
            for child in node.children:
                yield from parts(child)

    made_of = (base for c in fit.design.slopes for base, _ in (*c.powers, *c.dummies))
    return Treatment(title, list(dict.fromkeys(part for base in made_of for part in parts(base))))


def _untreated_outcome(
    fit: Fit, tested: Sequence[Regressor], gap: Estimates, gradients: Array
) -> Array | None:
    """Return the outcome less the effect that the null states, or None if that is zero."""
    values = np.array([fit.estimate_of(column).values[0] for column in tested])
    nulls = values - np.linalg.solve(gradients, gap.values)
    if (np.abs(nulls) <= 1e-12 * np.abs(values)).all():
        return None
    if not fit.provides(Capability.LINEAR):
        raise NbregError(
            f"With {fit.estimator.noun}, only an effect of zero tells what each outcome would have "
            "been. Test against 0, or take out using permutation."
        )
    rows = fit.sample.rows("A permutation test")
    return rows.numbers(fit.design.outcome) - fit.design.matrix(rows, tested) @ nulls
