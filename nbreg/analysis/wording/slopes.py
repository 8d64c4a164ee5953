"""The sentences for the slope on a number, and for the gap between two groups."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from nbreg.analysis.marginal.averages import average_moves, estimated
from nbreg.analysis.marginal.contrasts import move_of
from nbreg.analysis.marginal.percentages import growth_ratio
from nbreg.analysis.marginal.scales import DEVIATION, LOGS, meaning
from nbreg.analysis.marginal.variables import Cases
from nbreg.analysis.wording import qualifiers
from nbreg.analysis.wording.explanation import Estimate, Explanation, each_estimate
from nbreg.analysis.wording.phrases import DIGITS, Increment, OutcomeScale, observed, opening, step
from nbreg.analysis.wording.roles import Reader, Reading
from nbreg.display import numbers
from nbreg.engine.responses import LOGIT
from nbreg.errors import NbregError
from nbreg.fitting import Fit
from nbreg.language.expressions import Expr

_STEEP = 10
"""From this percentage on, a slope at one point is told in log points."""


def focal_move(reader: Reader, reading: Reading) -> tuple[Increment, str]:
    """Return how a reading's variable moves, and the words for that which follow "higher"."""
    node = reading.focal[0].node
    if reader.is_dummy(node):
        return Increment(), reader.comparison(reading)
    by = step(reader.fit, node)
    if node in reading.held:  # It has a higher power too, so this is a tangent.
        return by._replace(compounds=False), f"per {by.words}"
    return by, f"for each {by.words}"


def slope_or_gap(reader: Reader, reading: Reading, estimate: Estimate) -> Explanation:
    """Read a slope or a gap.

    A model such as logit or Tobit gives the average effect too. That takes the coefficient's place
    if it says all, unless the estimator warns against mistaking one for the other.
    """
    fit, scale, node = reader.fit, reader.scale, reading.focal[0].node
    clauses, (by, compared) = qualifiers.setting(reader, reading), focal_move(reader, reading)
    ending, details = qualifiers.held_fixed(reader, reading)
    on_index, is_tangent, remarks = bool(fit.response.index_name), node in reading.held, []
    if fit.response.index_name == LOGIT.index_name and not (fit.response.of_share or is_tangent):
        with np.errstate(over="ignore"):
            odds = numbers.text(float(np.exp(estimate.value * by.size)))
        details.append(f"The odds are multiplied by {odds}.")

    average = None
    if on_index and len(reading.focal) == 1:
        average = average_effects(fit, [node]).get(node, {}).get(reading.focal[0].place)
    if average and not (clauses or fit.estimator.caveat):
        clauses, scale, estimate = ["on average"], observed(fit), average
    elif average:
        gap = observed(fit).gap(average.value, by)
        remarks.append(observed(fit).sentence(["on average over all rows"], f"{gap}."))
    if is_tangent:
        clauses.append("and at that point only")
        if scale.logs and max(abs(scale.shown(x, by)) for x in estimate[:3]) > _STEEP:
            scale = OutcomeScale(scale.noun, "log point", 100 * scale.logs)
    elif average or not on_index:
        details += _size(reader, node, (average or estimate).value)

    ending += qualifiers.full_stop(fit, estimate)
    if qualifiers.is_instrumented(fit, reading) and by.words:
        claim = opening(clauses, f"each {by.words} {scale.effect(estimate.value, by)}{ending}")
    else:
        claim = scale.sentence(clauses, f"{scale.gap(estimate.value, by)} {compared}{ending}")
    details = [*qualifiers.certainty(fit, estimate, scale, by), *details]
    said = qualifiers.with_caveats(reader, reading, Explanation(claim, remarks, details))
    said.remarks += _known_as(reader, node, estimate.value)
    return said


def average_effects(fit: Fit, nodes: Iterable[Expr]) -> dict[Expr, dict[int | None, Estimate]]:
    """Return the average effects known so far, by factor and level, after one pass for new nodes.

    An effect that the data cannot tell, as where an omission hides it, is left out.
    """
    known: dict[Expr, dict[int | None, Estimate]]
    known, moves = fit.once(("average effects", fit.response.level, fit.spec.level), dict), {}
    for node in nodes:
        with suppress(NbregError):
            if node not in known:
                moves[node] = move_of(fit, node, Cases())
    try:
        by_move = average_moves(fit, moves.values(), fit.response)
    except NbregError:  # Some move leads to a new level. The others are asked for one by one.
        return known
    for node, move in moves.items():
        levels = fit.design.categories.get(node)
        places: list[int | None] = [*levels.places(full=False)] if levels else [None]
        effects = []
        with suppress(NbregError):
            effects = each_estimate(estimated(fit, move, by_move[move]))
        known[node] = dict(zip(places, effects, strict=True)) if len(places) == len(effects) else {}
    return known


def _known_as(reader: Reader, node: Expr, value: float) -> list[str]:
    """Name the coefficient, if it is an elasticity or a difference in differences."""
    fit, scale = reader.fit, meaning(reader.fit, node).scale
    is_log_on_log = scale in LOGS and meaning(fit, fit.design.outcome).scale != "log1p"
    if ratio := reader.scale.logs / LOGS[scale] if is_log_on_log else growth_ratio(fit, node):
        return [f"That is an elasticity of {numbers.text(ratio * value, DIGITS)}."]
    panel, absorbed = fit.spec.panel, {effect.key for effect in fit.spec.formula.effects}
    if panel and absorbed.issuperset(panel) and reader.is_dummy(node):
        return ["With effects for both units and periods, that is a difference in differences."]
    return []


def _size(reader: Reader, node: Expr, value: float) -> list[str]:
    """Set the effect against the outcome's spread. A Poisson slope is applied at its mean."""
    fit, dummy = reader.fit, reader.is_dummy(node)
    if fit.response.level:  # A probability is not in the units of such an outcome.
        return []
    sd = 1.0 if dummy else fit.sample.summary(node).sd
    change = value * sd
    if fit.response.kind == "positive":
        with np.errstate(over="ignore"):
            change = fit.sample.summary(fit.design.outcome).mean * np.expm1(change)
    spreads = qualifiers.spreads(reader, change)
    if dummy or (meaning(fit, node).unit == DEVIATION and np.isclose(sd, 1)):
        return [f"The gap amounts to {spreads}."]
    deviation = f"One standard deviation of {reader.name(node)} ({numbers.text(sd, DIGITS)})"
    return [f"{deviation} goes with {spreads}."]
