"""A coefficient's reading, told in words."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from nbreg.analysis import qualifiers
from nbreg.analysis.averages import INDEX, mean_effect
from nbreg.analysis.inputs import Cases, span
from nbreg.analysis.meanings import meaning
from nbreg.analysis.moves import move_of
from nbreg.analysis.phrases import DIGITS, Response, Step, being, probability, response, step
from nbreg.analysis.readings import Piece, Reader, Reading
from nbreg.analysis.roots import inverse
from nbreg.display import numbers
from nbreg.errors import NbregError, listing
from nbreg.fitting import Fit
from nbreg.inference.estimates import Array, Covariance, Estimates
from nbreg.language.expressions import Expr

_SMALL = 0.1
"""Log points below which a difference of percentages adds up."""

_averages: WeakKeyDictionary[Covariance, dict[Expr, tuple[Array, Array]]] = WeakKeyDictionary()
"""Values and Jacobians of average effects. No centre changes them, so a slider finds them here."""


def told(reader: Reader, at: int, reading: Reading, own: Estimates) -> Iterator[str]:
    """The sentences for the column at that place of the design, whose coefficient is `own`."""
    if not reading.focal:
        return _intercept(reader, reading, own)
    if reading.focal[0].power > 1:
        return _power(reader, at, reading, own)
    return (_product if reading.moderators else _effect)(reader, at, reading, own)


def _intercept(reader: Reader, reading: Reading, own: Estimates) -> Iterator[str]:
    fit, scale = reader.fit, response(reader.fit)
    centred = [node for node in reading.held if fit.design.centres.get(node)]
    named = [node for node in reading.held if node in centred or node in fit.design.categories]
    clauses = qualifiers.setting(reader, replace(reading, held=named))
    if zeros := [node for node in reading.held if node not in named]:
        which = (
            f"every {'other ' * bool(clauses)}regressor"
            if len(zeros) > 3
            else listing(z.label for z in zeros)
        )
        clauses.append(f"with {which} at zero")
    ends = np.array([own.values[0], *np.ravel(own.interval)])
    outcome = meaning(fit, fit.design.outcome)
    if fit.family is not INDEX:
        scale = probability(fit) if not scale.logs else Response(scale.noun)
        with np.errstate(over="ignore"):
            ends = fit.family.mean(ends)
    elif scale.logs:
        scale = Response(f"the {'base-10 ' * (outcome.scale == 'log10')}log of {scale.noun}")
    chance = scale.scale != 1
    texts = [f"{numbers.text(100 * x, DIGITS)}%" if chance else scale.amount(x) for x in ends]
    yield _opening(clauses, f"the prediction for {scale.noun} is {texts[0]}.")
    if np.isfinite(ends).all():
        low = texts[1] if chance else scale.amount(ends[1], bare=True)
        yield f"The {_level(fit)} interval is {low} to {texts[2]}."
    if remote := [node.label for node in reading.held if qualifiers.remoteness(reader, node)]:
        yield f"The data has no rows, or hardly any, at that value of {listing(remote)}, so " + (
            "this only anchors the equation."
        )


def _effect(reader: Reader, at: int, reading: Reading, own: Estimates) -> Iterator[str]:
    """A slope, or a gap between groups."""
    fit, scale, node = reader.fit, response(reader.fit), reading.focal[0].node
    clauses, by = qualifiers.setting(reader, reading), _step(reader, reading.focal)
    if reader.is_dummy(node):
        clauses.append(f"compared with the base group ({reader.base(at, reading.focal)})")
    binary = fit.family is not INDEX and not scale.logs
    average = _average(fit, reading.focal[0]) if binary and len(reading.focal) == 1 else None
    odds = ""
    if average and not reading.held and not reading.within:
        if fit.spec.family == "logit":
            ratio = numbers.text(float(np.exp(min(own.values[0] * by.exact, 700))), 4)
            odds = f"The odds are multiplied by {ratio}."
        clauses, scale, own, average = ["on average", *clauses], probability(fit), average, None
    change = scale.change(own.values[0], by)
    yield _opening(
        clauses, f"{by.words} is associated with {change}{qualifiers.fixed(reader, at, reading)}."
    )
    exact = scale.is_off(own.values[0], by)
    yield _certainty(fit, own, scale, [scale.shown(end[0], by, exact) for end in own.interval])
    if average:
        change = probability(fit).change(average.values[0], by)
        yield f"Averaged over all rows and all its terms, it is associated with {change}."
    if not binary or scale.scale != 1 or average:
        yield _size(reader, node, (average or own).values[0])
    yield odds
    yield from qualifiers.caveats(reader, at, reading)


def _product(reader: Reader, at: int, reading: Reading, own: Estimates) -> Iterator[str]:
    """A change in a slope or in a gap."""
    fit, scale, focal = reader.fit, response(reader.fit), reading.focal[0]
    by, last = _step(reader, reading.focal), reading.moderators[-1]
    steps = [_step(reader, (piece,)) for piece in reading.moderators]
    size = by.size * np.prod([other.size for other in steps])
    lower = reader.without(reader.columns[at], last)
    pair = []
    if len(steps) == 1 and reader.is_dummy(last.node) and lower in fit.kept:
        base = fit.beta[lower] - fit.design.centres.get(last.node, 0.0) * own.values[0]
        pair = [base + own.values[0], base]
    gap = scale
    if scale.logs:
        small = max(abs(scale.logs * x * size) for x in (own.values[0], *pair)) < _SMALL
        gap = Response("", "percentage point" if small else "log point", 100 * scale.logs)
        pair = [scale.shown(x, by, not small) for x in pair]
    else:
        pair = [scale.shown(x, by, False) for x in pair]
    kind = "gap for" if reader.is_dummy(focal.node) else "slope on"
    what = f"the {kind} {_name(fit, focal)}"
    names = [_name(fit, piece, level=False) for piece in reading.moderators]
    yield _opening([], f"{what} depends on {listing(names)}{' together' * (len(names) > 1)}.")
    subject = f"the change in {scale.noun} associated with {by.words}"
    if len(steps) > 1:
        subject = f"the difference that {listing(s.words for s in steps[:-1])} makes to {subject}"
    clauses = qualifiers.setting(reader, reading)
    amount = gap.amount(abs(gap.scale * size * own.values[0]))
    claim = f"{subject} is {amount} {'lower' if own.values[0] < 0 else 'higher'}"
    if reader.is_dummy(last.node):
        claim += f" for those {reader.state(last)} than for those {reader.state(last, False)}"
    else:
        claim += f" after {steps[-1].words}"
    if pair:
        claim += f": {scale.amount(pair[0], bare=True)} against {scale.amount(pair[1], bare=True)}"
    yield _opening(clauses, f"{claim}.")
    yield _certainty(fit, own, gap, [gap.scale * size * end[0] for end in own.interval])
    if fit.family is not INDEX and not scale.logs:
        yield "In percentage points the difference varies from row to row, even in sign: see effect."
    yield from qualifiers.caveats(reader, at, reading)


def _power(reader: Reader, at: int, reading: Reading, own: Estimates) -> Iterator[str]:
    """A square through its turning point. Higher powers and products have no reading alone."""
    fit, focal = reader.fit, reading.focal[0]
    node, label = focal.node, qualifiers.name(fit, focal.node)
    variable = node.variables[0] if len(node.variables) == 1 else node
    if reading.moderators:
        yield f"The curvature in {label} depends on " + (
            f"{listing(_name(fit, piece, level=False) for piece in reading.moderators)}."
        )
    if reading.moderators or focal.power > 2 or node in reading.held:
        yield f"This coefficient shapes the curve in {label} with the other powers, and has no " + (
            f"reading of its own: plot: effect {variable} draws the slope."
        )
        yield _certainty(fit, own, Response(""), [end[0] for end in own.interval])
        return
    linear = reader.places.get(frozenset({*reading.within, focal._replace(power=1)}))
    curvature, scale = 2 * own.values[0], response(fit)
    outcome = fit.design.outcome.label if fit.family is INDEX else scale.noun
    outcome = f"the log of {outcome}" if fit.spec.family == "poisson" else outcome
    claim = f"the slope of {outcome} on {label} {'falls' if curvature < 0 else 'rises'} by "
    claim += (
        f"{numbers.text(abs(curvature), DIGITS)}, twice the coefficient, with each unit of {label}."
    )
    yield _opening(qualifiers.setting(reader, reading), claim)
    yield _certainty(fit, own, Response(""), [2 * end[0] for end in own.interval])
    if curvature and (linear is None or linear in fit.kept):
        slope = 0.0 if linear is None else fit.beta[linear]
        place = fit.design.centres.get(node, 0.0) - slope / curvature
        yield from _turn(reader, at, node, variable, place, curvature < 0)
    yield from qualifiers.caveats(reader, at, reading)


def _turn(
    reader: Reader, at: int, node: Expr, variable: Expr, place: float, peak: bool
) -> Iterator[str]:
    fit, square = reader.fit, set(reader.columns[at])
    for other in reader.columns:
        if any(p.node == node for p in other) and not any(
            p.node == node and p.power > 1 for p in other
        ):
            if extra := [p for p in other if p.node != node and p not in square]:
                where = listing(_name(fit, piece, level=False) for piece in extra)
                yield f"Where it turns depends on {where}: ask turning: {variable} at {extra[0].node} = ..."
                return
    with np.errstate(all="ignore"):
        own, step_up = inverse(fit, node, variable, np.array([place, place + 1e-6 * abs(place)]))
    if not np.isfinite(own):
        variable, own = node, place
    shape = "rises to a maximum at {} and falls" if peak else "falls to a minimum at {} and rises"
    point = f"{qualifiers.name(fit, variable)} = {numbers.text(own, DIGITS)}"
    yield f"So the prediction {shape.format(point)} beyond that turning point."
    seen = fit.sample.summary(variable)
    inside = seen.min <= own <= seen.max
    yield f"{span(fit, variable)}{'' if inside else ', so the curve does not turn within the data'}."


def _step(reader: Reader, focal: Sequence[Piece]) -> Step:
    if reader.is_dummy(focal[0].node):
        return Step(being(reader.states(tuple(focal))))
    return step(reader.fit, focal[0].node)


def _name(fit: Fit, piece: Piece, level: bool = True) -> str:
    if piece.place is None:
        return qualifiers.name(fit, piece.node)
    levels = fit.design.categories[piece.node]
    return f"{levels.name}[{levels.texts[piece.place]}]" if level else levels.name


def _average(fit: Fit, piece: Piece) -> Estimates | None:
    """A factor's average effect on the probability, unless an omitted coefficient hides it."""
    known = _averages.setdefault(fit.covariance, {})
    if piece.node not in known:
        try:
            found = mean_effect(fit, move_of(fit, piece.node, Cases()), fit.family)
        except NbregError:
            return None
        known[piece.node] = found.values, found.jacobian
    values, jacobian = known[piece.node]
    levels = fit.design.categories.get(piece.node)
    places = levels.places(full=False) if levels and piece.place is not None else [piece.place]
    if piece.place not in places or len(places) != len(values):
        return None
    row = [places.index(piece.place)]
    return replace(fit.estimates, names=[""], values=values[row], jacobian=jacobian[row])


def _certainty(fit: Fit, own: Estimates, scale: Response, ends: Sequence[float]) -> str:
    p, alpha = own.p_values[0], 1 - fit.spec.level
    if np.isnan(p):
        return "It has no standard error, so there is no interval."
    interval = f"{scale.amount(ends[0], bare=True)} to {scale.amount(ends[1])}"
    verdict = "significant" if p < alpha else "not significant"
    return (
        f"The {_level(fit)} interval is {interval}: {verdict} at the "
        f"{numbers.text(round(100 * alpha, 10))}% level ({numbers.p_clause(p)})."
    )


def _size(reader: Reader, node: Expr, value: float) -> str:
    """The effect against the outcome's spread. A Poisson slope is applied at the outcome's mean."""
    fit, dummy = reader.fit, reader.is_dummy(node)
    outcome, sd = (
        fit.sample.summary(fit.design.outcome),
        1.0 if dummy else fit.sample.summary(node).sd,
    )
    change = value * sd
    if fit.spec.family == "poisson":
        change = outcome.mean * np.expm1(min(change, 700))
    size = f"{numbers.text(abs(change) / outcome.sd, 2)} standard deviations of "
    size += qualifiers.name(fit, fit.design.outcome)
    if dummy:
        return f"The gap amounts to {size}."
    return f"One standard deviation of {qualifiers.name(fit, node)} ({numbers.text(sd, DIGITS)}) goes with {size}."


def _level(fit: Fit) -> str:
    return f"{numbers.text(round(100 * fit.spec.level, 10))}%"


def _opening(clauses: Sequence[str], claim: str) -> str:
    text = ", ".join([*clauses, claim])
    return text[0].upper() + text[1:]
