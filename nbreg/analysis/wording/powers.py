"""The sentences for a power: a square is read through its turning point."""

from collections.abc import Iterator

import numpy as np

from nbreg.analysis.marginal.variables import span
from nbreg.analysis.marginal.zero_points import inverse
from nbreg.analysis.wording import qualifiers
from nbreg.analysis.wording.phrases import DIGITS, OutcomeScale, response
from nbreg.analysis.wording.qualifiers import certainty, name, opening, piece_name
from nbreg.analysis.wording.roles import Piece, Reader, Reading
from nbreg.display import numbers
from nbreg.errors import listing
from nbreg.fitting import Fit
from nbreg.inference.estimates import Estimates
from nbreg.language.expressions import Expr
from nbreg.language.functions import free_variables
from nbreg.language.terms import subject

_PLAIN = OutcomeScale("")


def power(reader: Reader, place: int, reading: Reading, estimate: Estimates) -> Iterator[str]:
    """Yield the sentences for a square. A higher power, or a product with one, has no reading."""
    fit, focal = reader.fit, reading.focal[0]
    node, label, square = focal.node, name(fit, focal.node), estimate.values[0]
    if reading.moderators:
        others = listing(piece_name(fit, piece, level=False) for piece in reading.moderators)
        yield f"This is how the curvature in {label} changes with {others}."
    if reading.moderators or focal.power > 2 or node in reading.held:
        yield (
            f"This coefficient shapes the curve in {label} with the other powers, and has no "
            f"reading of its own. The line plot: effect {_variable(node)} draws the slope."
        )
        yield certainty(fit, estimate, _PLAIN, [end[0] for end in estimate.interval], "coefficient")
        return
    outcome = name(fit, fit.design.outcome) if fit.is_linear else response(fit).noun
    if fit.response.kind == "positive":
        outcome = f"the log of {outcome}"
    claim = (
        f"the slope of {outcome} on {label} "
        f"{'falls' if square < 0 else 'rises'} by {numbers.text(abs(2 * square), DIGITS)}, twice "
        f"the coefficient, with each unit of {label}."
    )
    yield opening(qualifiers.setting(reader, reading), claim)
    yield certainty(fit, estimate, _PLAIN, [2 * end[0] for end in estimate.interval])
    linear = reader.places.get(frozenset({*reading.within, Piece(node)}))
    if other := _shifter(reader, place, node):
        yield f"The turning point depends on {name(fit, other)}."
        if reader.advises:
            yield f"To find it, add the line turning: {_variable(node)} at {other} = ..."
    elif square and (linear is None or linear in fit.kept):
        slope = 0.0 if linear is None else reader.beta[linear]
        yield from _turn(
            fit, node, fit.design.centres.get(node, 0.0) - slope / (2 * square), square
        )
    yield from qualifiers.caveats(reader, place, reading)


def _variable(node: Expr) -> Expr:
    return variables[0] if len(variables := free_variables([node])) == 1 else node


def _shifter(reader: Reader, place: int, node: Expr) -> Expr | None:
    """Find something that multiplies the variable in this square's group, and so moves the turn."""
    levels = {piece.node: piece.place for piece in reader.columns[place]}
    for other in reader.columns:
        if Piece(node) in other and all(levels.get(p.node, p.place) == p.place for p in other):
            for piece in other:
                if piece.node not in levels:
                    return subject(piece.node)
    return None


def _turn(fit: Fit, node: Expr, place: float, square: float) -> Iterator[str]:
    """Describe where the parabola square·(node − place)² turns, and how that lies to the data."""
    with np.errstate(all="ignore"):
        value = inverse(fit, node, variable := _variable(node), np.array([place]))[0]
    if not np.isfinite(value):
        variable, value = node, place
    point = f"{name(fit, variable)} = {numbers.text(value, DIGITS)}"
    way, end, then = ("rises", "maximum", "falls") if square < 0 else ("falls", "minimum", "rises")
    height = response(fit).noun if fit.response.against else "the prediction"
    yield f"So {height} {way} to a {end} at {point}, the turning point, and then {then}."
    seen = fit.sample.summary(node)
    inside = seen.min <= place <= seen.max
    yield f"{span(fit, variable)}{'' if inside else ', so the turn lies outside the data'}."
    if fit.is_linear:
        heights = square * (np.clip([seen.min, place, seen.max], seen.min, seen.max) - place) ** 2
        yield f"Over that range the curve spans {qualifiers.spreads(fit, np.ptp(heights))}."
