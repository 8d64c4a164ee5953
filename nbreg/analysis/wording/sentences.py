"""The sentences for an intercept, a slope or a gap, and a product."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from nbreg.analysis.marginal.averages import mean_effect
from nbreg.analysis.marginal.contrasts import move_of
from nbreg.analysis.marginal.percentages import growth_ratio
from nbreg.analysis.marginal.scales import DEVIATION, meaning
from nbreg.analysis.marginal.variables import Cases
from nbreg.analysis.wording import qualifiers
from nbreg.analysis.wording.phrases import (
    DIGITS,
    Increment,
    OutcomeScale,
    being,
    observed,
    probability,
    response,
    step,
    those,
)
from nbreg.analysis.wording.qualifiers import certainty, opening, piece_name
from nbreg.analysis.wording.roles import Piece, Reader, Reading
from nbreg.display import numbers
from nbreg.engine.responses import LOGIT
from nbreg.errors import NbregError, listing
from nbreg.fitting import Fit
from nbreg.inference.estimates import Array, Estimates
from nbreg.language.expressions import Expr, Name, is_call

_STEEP = 10
"""From this percentage on, a slope at one point is told in log points."""
_LOG_NAMES = {"log10": "the base-10 log", "100log": "100 times the log"}
_MOST_LISTED = 3


def intercept(reader: Reader, place: int, reading: Reading, estimate: Estimates) -> Iterator[str]:
    """Yield the sentences for the intercept of the whole sample, or of one group."""
    fit, scale = reader.fit, response(reader.fit)
    outcome = meaning(fit, fit.design.outcome)
    ends = _with_ends(estimate)
    if fit.response.kind != "level" and not fit.response.against:
        scale = OutcomeScale(outcome.noun, outcome.unit) if scale.logs else probability(fit)
        with np.errstate(over="ignore"):
            ends = fit.response.evaluate(ends[:, None], fit.ancillary)[0]
    elif scale.logs:
        scale = OutcomeScale(f"{_LOG_NAMES.get(outcome.scale, 'the log')} of {scale.noun}")
    is_probability = scale == probability(fit)
    if not is_probability:
        what, ends = f"the prediction for {scale.noun}", scale.scale * ends
        value, low, high = (scale.amount(end, bare=j == 1) for j, end in enumerate(ends))
        is_difference = is_call(fit.design.outcome, ("diff",)) and not outcome.growth
        if scale.unit == "percentage point" and not is_difference:
            value, low, high = (f"{scale.amount(end, bare=True)}%" for end in ends)
    else:
        what = scale.noun.replace("the", "the predicted", 1)
        value, low, high = (f"{numbers.text(100 * end, DIGITS)}%" for end in ends)
    yield opening(_origin(reader, place, reading), f"{what} is {value}.")
    if is_probability and not 0 <= ends[0] <= 1:
        yield "No probability can be that: a straight line does not stop at 0% or at 100%."
    if not np.isnan(ends).any():
        yield f"The {numbers.percent(fit.spec.level)} interval is {low} to {high}."
    alone = (n for n in reading.held if frozenset({*reading.within, Piece(n)}) in reader.places)
    if remote := [node for node in alone if qualifiers.remoteness(reader, node)]:
        yield f"{qualifiers.distance(reader, remote)}, so this only anchors the equation."


def _with_ends(estimate: Estimates) -> Array:
    """Return one estimate and the two ends of its interval."""
    return np.array([estimate.values[0], *np.ravel(estimate.interval)])


def _origin(reader: Reader, place: int, reading: Reading) -> list[str]:
    """Write the clauses that say where an intercept is read."""
    design = reader.fit.design
    rivals = {piece.node for other in reader.rivals(place) for piece in reader.columns[other]}
    omitted = {p.node for j in reader.fit.aliases for p in reader.columns[j]}
    omitted -= {p.node for j in reader.fit.kept for p in reader.columns[j]}
    held = [node for node in reading.held if node not in rivals | omitted]
    groups = [node for node in held if reader.is_dummy(node)]
    if len(groups) > _MOST_LISTED or not all(
        isinstance(node, Name) or node in design.categories for node in groups
    ):
        groups = [node for node in groups if node in design.categories]
    named = [node for node in held if design.centres.get(node) or node in groups]
    clauses = qualifiers.setting(reader, replace(reading, held=named))
    zeros = [qualifiers.name(reader.fit, node) for node in held if node not in named]
    if len(zeros) > _MOST_LISTED:
        zeros = ["every other regressor" if clauses else "every regressor"]
    zeros += [f"the offset {design.offset.label}"] if design.offset else []
    return [*clauses, f"with {listing(zeros)} at zero"] if zeros else clauses


def slope_or_gap(
    reader: Reader, place: int, reading: Reading, estimate: Estimates
) -> Iterator[str]:
    """Yield the sentences for the slope on a number, or for the gap between two groups.

    A model such as logit or Tobit gives the average effect too. That takes the coefficient's place
    if it says all, unless the estimator warns against mistaking one for the other.
    """
    fit, scale, node = reader.fit, response(reader.fit), reading.focal[0].node
    clauses, by = qualifiers.setting(reader, reading), _step(reader, reading.focal)
    if reader.is_dummy(node):
        clauses.append(f"compared with the base group ({reader.base(place, reading.focal)})")
    on_index = bool(fit.response.index_name)
    average = _average(fit, reading.focal[0]) if on_index and len(reading.focal) == 1 else None
    has_odds = fit.response.index_name == LOGIT.index_name and not fit.response.of_share
    odds = _odds(estimate.values[0] * by.exact) if has_odds else ""
    if average and not (reading.held or reading.within or fit.estimator.caveat):
        clauses = ["on average", *clauses]
        scale = probability(fit)
        estimate = average
        on_index = False
    bends = node in reading.held
    steepest = max(abs(scale.shown(x, by, False)) for x in _with_ends(estimate))
    if bends and scale.logs and steepest > _STEEP:
        scale = scale.in_log_points
    exact = scale.is_off(_with_ends(estimate), by) and not bends
    change = scale.change(estimate.values[0], by, exact)
    fixed = qualifiers.fixed(reader, place, reading)
    yield opening(clauses, f"{by.words} is associated with {change}{fixed}.")
    yield "That is the slope at that point only." if bends else odds
    yield certainty(
        fit, estimate, scale, [scale.shown(end[0], by, exact) for end in estimate.interval]
    )
    if ratio := growth_ratio(fit, node):
        elasticity = numbers.text(ratio * estimate.values[0], DIGITS)
        yield f"Both are rates of growth, so that is an elasticity of {elasticity}."
    if on_index and fit.estimator.caveat:
        yield f"That is not the effect on {observed(fit).noun}."
    if on_index and average:
        change = observed(fit).change(average.values[0], by)
        yield f"On average over all rows, and through all its terms, {by.words} goes with {change}."
        yield _size(reader, node, average.values[0])
    elif not on_index and not bends:
        yield _size(reader, node, estimate.values[0])
    yield from qualifiers.caveats(reader, place, reading)


def product(reader: Reader, place: int, reading: Reading, estimate: Estimates) -> Iterator[str]:
    """Yield the sentences for a product, which is a change in a slope or in a gap."""
    fit, scale, focal = reader.fit, response(reader.fit), reading.focal[0]
    by, last = _step(reader, reading.focal), reading.moderators[-1]
    steps = [_step(reader, (piece,)) for piece in reading.moderators]
    size, value = by.size * np.prod([other.size for other in steps]), estimate.values[0]
    pair, exact = _both_groups(reader, place, reading, value, by)
    whole = Increment("", size, size)
    large = scale.is_off(_with_ends(estimate), whole) or any(exact)
    gap = scale.in_log_points if scale.logs else scale
    if scale.logs and not large:
        gap = replace(gap, unit="percentage point")

    kind = "gap for" if reader.is_dummy(focal.node) else "slope on"
    names = [piece_name(fit, piece, level=False) for piece in reading.moderators]
    moderators = f"{listing(names)} together" if len(names) > 1 else names[0]
    yield f"This is how the {kind} {piece_name(fit, focal)} changes with {moderators}."
    claim = f"the change in {scale.noun} associated with {by.words}"
    if len(steps) > 1:
        claim = f"the difference that {listing(s.words for s in steps[:-1])} makes to {claim}"
    claim += f" is {gap.amount(abs(gap.scale * size * value))} {'lower' if value < 0 else 'higher'}"
    if reader.is_dummy(last.node):
        on, off = (those([reader.state(last, flag)]) for flag in (True, False))
        claim += f" for {on} than for {off}"
    else:
        claim += f" after {steps[-1].words}"
    if pair:
        on, off = (
            scale.amount(scale.shown(slope, by, is_exact), bare=True)
            for slope, is_exact in zip(pair, exact, strict=True)
        )
        claim += f": {'about ' if scale.logs and not any(exact) else ''}{on} against {off}"
    yield opening(qualifiers.setting(reader, reading), f"{claim}.")
    told = scale if large else gap
    shown, *ends = (told.shown(x, whole, large) for x in _with_ends(estimate))
    if large:
        yield f"As an exact percentage, those log points are {told.amount(shown)}."
    yield certainty(fit, estimate, told, ends, "difference")
    if fit.response.index_name:
        where = "percentage points" if fit.response.kind == "probability" else observed(fit).noun
        yield f"In {where} the difference varies from row to row, even in sign."
    yield from qualifiers.caveats(reader, place, reading)


def _both_groups(
    reader: Reader, place: int, reading: Reading, value: float, by: Increment
) -> tuple[list[float], list[bool]]:
    """Return the slope with a lone moderating dummy on and off, if the model tells them.

    A second list says which are exact percentages. The slope with it off is as in its own sentence.
    """
    fit, (dummy, *others) = reader.fit, reading.moderators
    lower, scale = reader.without(reader.columns[place], dummy), response(reader.fit)
    if others or not reader.is_dummy(dummy.node) or lower not in fit.kept:
        return [], []
    if scale.logs and reading.focal[0].node in reading.held:  # a tangent has no exact percentage
        return [], []
    base = reader.beta[lower] - fit.design.centres.get(dummy.node, 0.0) * value
    exact = scale.is_off([base, *_with_ends(reader.estimate(lower))], by)
    return [base + value, base], [exact or scale.is_off([base + value], by), exact]


def _step(reader: Reader, focal: Sequence[Piece]) -> Increment:
    if reader.is_dummy(focal[0].node):
        return Increment(being(reader.states(tuple(focal))))
    return step(reader.fit, focal[0].node)


def _odds(change: float) -> str:
    with np.errstate(over="ignore"):
        return f"The odds are multiplied by {numbers.text(float(np.exp(change)))}."


def _average(fit: Fit, piece: Piece) -> Estimates | None:
    """Return a factor's average effect on the probability, or None if an omission hides it."""

    def learn() -> tuple[Array, Array]:
        try:
            average = mean_effect(fit, move_of(fit, piece.node, Cases()), fit.response)
        except NbregError:
            return np.zeros(0), np.zeros(0)
        return average.values, average.jacobian

    values, jacobian = fit.once(("average effect", piece.node, fit.response_name), learn)
    levels = fit.design.categories.get(piece.node)
    places: list[int | None] = [*levels.places(full=False)] if levels else [None]
    if piece.place not in places or len(places) != len(values):
        return None
    row = [places.index(piece.place)]
    return Estimates([""], values[row], jacobian[row], fit.covariance, fit.spec.level)


def _size(reader: Reader, node: Expr, value: float) -> str:
    """Set the effect against the outcome's spread. A Poisson slope is applied at its mean."""
    fit, dummy = reader.fit, reader.is_dummy(node)
    if fit.response.level:  # A probability is not in the units of such an outcome.
        return ""
    sd = 1.0 if dummy else fit.sample.summary(node).sd
    change = value * sd
    if fit.response.kind == "positive":
        with np.errstate(over="ignore"):
            change = fit.sample.summary(fit.design.outcome).mean * np.expm1(change)
    if dummy:
        return f"The gap amounts to {qualifiers.spreads(fit, change)}."
    if meaning(fit, node).unit == DEVIATION and np.isclose(sd, 1):
        return f"That is {qualifiers.spreads(fit, change)}."
    return (
        f"One standard deviation of {qualifiers.name(fit, node)} ({numbers.text(sd, DIGITS)}) "
        f"goes with {qualifiers.spreads(fit, change)}."
    )
