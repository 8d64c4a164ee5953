"""The sentences for a power: a square is read through its turning point."""

import numpy as np

from nbreg.analysis.marginal.variables import span
from nbreg.analysis.marginal.zero_points import inverse
from nbreg.analysis.wording import qualifiers
from nbreg.analysis.wording.explanation import Estimate, Explanation
from nbreg.analysis.wording.phrases import DIGITS, Increment, OutcomeScale, opening
from nbreg.analysis.wording.roles import Piece, Reader, Reading
from nbreg.display import numbers
from nbreg.errors import listing
from nbreg.language.expressions import Expr
from nbreg.language.functions import free_variables
from nbreg.language.terms import subject

_PLAIN = OutcomeScale("")


def power(reader: Reader, reading: Reading, estimate: Estimate) -> Explanation:
    """Read a square. A higher power, or a product with one, has no reading."""
    fit, focal = reader.fit, reading.focal[0]
    node, label, square = focal.node, reader.name(focal.node), estimate.value
    if reading.moderators or focal.power > 2 or node in reading.held:
        role = f"shapes the curve in {label} with the other powers"
        if others := listing(reader.name(piece.node) for piece in reading.moderators):
            role = f"is how the curvature in {label} changes with {others}"
        return Explanation(
            f"This {role}, and has no reading of its own.",
            details=qualifiers.certainty(fit, estimate, _PLAIN, Increment()),
            advice=[f"The line plot: effect {_variable(node)} draws the slope."],
        )
    outcome = reader.name(fit.design.outcome) if fit.is_linear else reader.scale.noun
    if fit.response.kind == "positive":
        outcome = f"the log of {outcome}"
    bend = (
        f"the slope of {outcome} {'falls' if square < 0 else 'rises'} by "
        f"{numbers.text(abs(2 * square), DIGITS)}, twice the coefficient, with each unit of "
        f"{label}{qualifiers.full_stop(fit, estimate)}"
    )
    clauses = qualifiers.setting(reader, reading)
    details = qualifiers.certainty(fit, estimate, _PLAIN, Increment(size=2))
    said = Explanation(opening(clauses, bend), details=details)
    linear = reader.places.get(frozenset({*reading.within, Piece(node)}))
    if other := _shifter(reader, reading.place, node):
        said.remarks.append(f"The turning point depends on {reader.name(other)}.")
        line = f"turning: {_variable(node)} at {subject(other)} = ..."
        said.advice.append(f"To find it, add the line {line}")
    elif square and (linear is None or linear in fit.kept):
        slope = 0.0 if linear is None else reader.beta[linear]
        turn = fit.design.centres.get(node, 0.0) - slope / (2 * square)
        shape, *extent = _shape(reader, node, turn, square)
        said = Explanation(opening(clauses, shape), [opening([], bend)], [*details, *extent])
    return qualifiers.with_caveats(reader, reading, said)


def _variable(node: Expr) -> Expr:
    return variables[0] if len(variables := free_variables([node])) == 1 else node


def _shifter(reader: Reader, place: int, node: Expr) -> Expr | None:
    """Find something that multiplies the variable in this square's group, and so moves the turn."""
    levels = {piece.node: piece.place for piece in reader.columns[place]}
    for other in reader.columns:
        if Piece(node) in other and all(levels.get(p.node, p.place) == p.place for p in other):
            for piece in other:
                if piece.node not in levels:
                    return piece.node
    return None


def _shape(reader: Reader, node: Expr, turn: float, square: float) -> list[str]:
    """Describe the parabola square·(node − turn)², and then how far it and the data reach."""
    fit, seen = reader.fit, reader.fit.sample.summary(node)
    with np.errstate(all="ignore"):
        value = inverse(fit, node, variable := _variable(node), np.array([turn]))[0]
    if not np.isfinite(value):
        variable, value = node, turn
    point = f"{reader.name(variable)} = {numbers.text(value, DIGITS)}"
    way, end, then = ("rises", "maximum", "falls") if square < 0 else ("falls", "minimum", "rises")
    shape = f"{way} with {reader.name(node)} to a {end} at {point}, and then {then}"
    if not seen.min <= turn <= seen.max:
        way, pace = (way, "more slowly") if turn > seen.max else (then, "faster")
        shape = (
            f"{way} ever {pace} with {reader.name(node)}: its {end}, at {point}, lies outside "
            "the data"
        )
    sentences = [f"the prediction for {reader.scale.noun} {shape}.", f"{span(fit, variable)}."]
    if fit.is_linear:
        heights = square * (np.clip([seen.min, turn, seen.max], seen.min, seen.max) - turn) ** 2
        spreads = qualifiers.spreads(reader, np.ptp(heights))
        sentences.append(f"Over that range the curve spans {spreads}.")
    return sentences
