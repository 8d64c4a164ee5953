"""What qualifies a coefficient's sentence: where it holds, what stays fixed, how sure it is."""

from collections.abc import Iterator, Sequence

import numpy as np

from nbreg.analysis.answers.verdicts import alpha, size_text
from nbreg.analysis.marginal.scales import meaning
from nbreg.analysis.marginal.variables import factors, is_step, span
from nbreg.analysis.wording.phrases import OutcomeScale, those
from nbreg.analysis.wording.roles import Piece, Reader, Reading
from nbreg.design.centring import centring_obstacles
from nbreg.display import numbers
from nbreg.errors import listing
from nbreg.fitting import Fit
from nbreg.inference.estimates import Estimates
from nbreg.language.expressions import Expr
from nbreg.language.functions import free_variables
from nbreg.language.terms import subject
from nbreg.tables.idle_instruments import used_instruments
from nbreg.tables.naming import centre_text, naming_of

_FAR = 3.0
"""A value at the end of the range is remote if it lies so many standard deviations out."""


def name(fit: Fit, node: Expr) -> str:
    """Return a node's name as the table shows it."""
    return naming_of(fit).of(node)


def setting(reader: Reader, reading: Reading) -> list[str]:
    """Write the clauses that say where a reading holds: "for those with x = 1", "at educ = 12"."""
    fit, groups, points = reader.fit, reader.states(reading.within), []
    for node in reading.held:
        centre = fit.design.centres.get(node, 0.0)
        if reader.is_dummy(node) and centre in (0, 1):
            levels = fit.design.categories.get(node)
            groups.append(
                reader.state(Piece(node, 1, levels.base if levels else None), bool(centre))
            )
        else:
            points.append(f"{name(fit, node)} = {centre_text(centre)}")
    clauses = [f"for {those(groups)}"] if groups else []
    return [*clauses, f"at {listing(points)}"] if points else clauses


def fixed(reader: Reader, place: int, reading: Reading) -> str:
    """Write the clause ", holding the other regressors fixed", or "" if there are none."""
    fit, nodes = reader.fit, {piece.node for piece in reader.columns[place]}
    apart = {place, *reader.rivals(place)}
    others = {f for j in fit.kept if j not in apart for f in factors(fit.design.columns[j])}
    others -= {*nodes, *reading.held}
    others -= {x for piece in reading.within for x in reader.tied(piece.node) if reader.is_dummy(x)}
    tied = [node for node in _sharing(reader, reading) if node in others]
    held = [name(fit, node) for node in tied]
    rest = (base for base in fit.spec.formula.bases if base in others and base not in tied)
    named = list(dict.fromkeys(name(fit, subject(base)) for base in rest))
    held += named if len(named) <= 2 else ["the other regressors"]
    if fit.design.offset:
        held.append("the offset")
    if effects := fit.spec.formula.effects:
        held.append(f"the {listing(effect.label for effect in effects)} effects")
    return f", holding {listing(held)} fixed" if held else ""


def remoteness(reader: Reader, node: Expr) -> str:
    """Say whether a number is read "outside" or "at the very edge of" the data, or return ""."""
    if reader.is_dummy(node):
        return ""
    seen, centre = reader.fit.sample.summary(node), reader.fit.design.centres.get(node, 0.0)
    if not seen.min <= centre <= seen.max:
        return "outside"
    at_end = centre in (seen.min, seen.max)
    return "at the very edge of" if at_end and abs(centre - seen.mean) > _FAR * seen.sd else ""


def distance(reader: Reader, remote: Sequence[Expr]) -> str:
    """Say that the point at which a coefficient is read is far from the data on these numbers."""
    outside = [node for node in remote if remoteness(reader, node) == "outside"]
    names = listing((name(reader.fit, node) for node in outside or remote), most=4)
    return f"That point lies {'outside' if outside else 'at the very edge of'} the data on {names}"


def caveats(reader: Reader, place: int, reading: Reading) -> Iterator[str]:
    """Yield what limits a reading: a remote point, log1p, instruments or measurement error."""
    fit, node = reader.fit, reading.focal[0].node
    if remote := [held for held in reading.held if remoteness(reader, held)]:
        extent = span(fit, max(remote, key=lambda held: remoteness(reader, held) == "outside"))
        yield f"{distance(reader, remote)}: {extent[0].lower()}{extent[1:]}."
    if remote and reader.advises:
        obstacles = centring_obstacles(fit.spec, fit.sample, fit.design.categories)
        if movable := [x for x in remote if x not in obstacles]:
            line = ", ".join(f"{held} = mean" for held in movable)
            yield f"For a typical point, add the line center: {line}."
    for logged in dict.fromkeys(meaning(fit, side) for side in (node, fit.design.outcome)):
        if logged.scale == "log1p":
            yield f"With the added 1, this is not a percentage of {logged.noun} itself."
    if fit.design.columns[place].term in fit.spec.formula.endogenous:
        yield f"It rests on the variation that comes from {listing(used_instruments(fit))}."
    if reliability := dict(fit.spec.reliability).get(node):
        yield f"It is corrected for measurement error, at a reliability of {reliability:g}."


def _sharing(reader: Reader, reading: Reading) -> list[Expr]:
    """List the model's other numbers that are made of the same variables as the one that moves."""
    node = reading.focal[0].node
    if reader.is_dummy(node):
        return []
    variables = set(free_variables([node]))
    bases = reader.fit.spec.formula.bases
    return [
        b
        for b in bases
        if b != node and not is_step(b) and variables.intersection(free_variables([b]))
    ]


def piece_name(fit: Fit, piece: Piece, level: bool = True) -> str:
    """Name one factor of a column, with its level in brackets unless `level` is off."""
    if piece.place is None:
        return name(fit, piece.node)
    text = f"[{fit.design.categories[piece.node].texts[piece.place]}]"
    return name(fit, subject(piece.node)) + (text if level else "")


def certainty(
    fit: Fit, estimate: Estimates, scale: OutcomeScale, ends: Sequence[float], of: str = "change"
) -> str:
    """State the interval, whose `ends` are on the scale shown, and the test against zero."""
    p = estimate.p_values[0]
    if np.isnan(p):
        return "It has no standard error, so there is no interval."
    interval = f"{scale.amount(ends[0], bare=True)} to {scale.amount(ends[1])}"
    verdict = (
        f"{'significant' if p < alpha(fit) else 'not significant'} at the {size_text(fit)} level"
    )
    return (
        f"The {numbers.percent(fit.spec.level)} interval for the {of} is {interval}: {verdict} "
        f"({numbers.p_clause(p)})."
    )


def spreads(fit: Fit, change: float) -> str:
    """Word a change in the outcome in its standard deviations."""
    ratio = numbers.text(abs(change) / fit.sample.summary(fit.design.outcome).sd, 2)
    return f"{ratio} standard deviations of {name(fit, fit.design.outcome)}"


def opening(clauses: Sequence[str], claim: str) -> str:
    """Join the clauses and the claim into a sentence that starts with a capital."""
    text = ", ".join([*clauses, claim])
    return text[0].upper() + text[1:]
