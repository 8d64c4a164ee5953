"""What a coefficient's sentence must add to be true: where it holds, and what stays fixed."""

from collections.abc import Iterator

from nbreg.analysis.inputs import factors, free, is_step, span
from nbreg.analysis.meanings import meaning
from nbreg.analysis.readings import Piece, Reader, Reading
from nbreg.data.centring import centring_obstacle
from nbreg.display import numbers
from nbreg.errors import listing
from nbreg.fitting import Fit
from nbreg.language.expressions import Expr
from nbreg.tables.naming import Naming, centre_text

_FAR = 3.0
"""Standard deviations from the mean at which a value at the end of the range is remote."""


def name(fit: Fit, node: Expr) -> str:
    """As the table calls it."""
    return Naming(fit.spec, []).of(node)


def setting(reader: Reader, reading: Reading) -> list[str]:
    """The clauses "for those not female" and "at educ = 12"."""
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
    clauses = [f"for those {listing(groups)}"] * bool(groups)
    return clauses + [f"at {listing(points)}"] * bool(points)


def fixed(reader: Reader, at: int, reading: Reading) -> str:
    """ ", holding the other regressors fixed", where there are any."""
    fit, own = reader.fit, {piece.node for piece in reader.columns[at]}
    apart = {at, *reader.rivals(at)}
    others = {f for j in fit.kept if j not in apart for f in factors(fit.design.columns[j])}
    others -= {*own, *reading.held}
    tied = [node for node in _sharing(reader, at, reading) if node in others]
    held = [name(fit, node) for node in tied if not _same(node, reading.focal[0].node)]
    held += ["the other regressors"] * bool(others - set(tied))
    if effects := fit.spec.formula.effects:
        held.append(f"the {listing(effect.label for effect in effects)} effects")
    return f", holding {listing(held)} fixed" if held else ""


def remoteness(reader: Reader, node: Expr) -> str:
    """How the point at which a number is read stands to the data, if it is not among them."""
    if reader.is_dummy(node):
        return ""
    seen, centre = reader.fit.sample.summary(node), reader.fit.design.centres.get(node, 0.0)
    if not seen.min <= centre <= seen.max:
        return "outside"
    at_end = centre in (seen.min, seen.max)
    return "at the very edge of" if at_end and abs(centre - seen.mean) > _FAR * seen.sd else ""


def caveats(reader: Reader, at: int, reading: Reading) -> Iterator[str]:
    fit, node = reader.fit, reading.focal[0].node
    if node in reading.held:
        yield "That is the slope at that point only."
    for held in reading.held:
        if where := remoteness(reader, held):
            point = centre_text(fit.design.centres.get(held, 0.0))
            yield f"{span(fit, held)}, so {point} lies {where} the data."
            if not centring_obstacle(fit.spec, held, fit.design.categories):
                yield f"The line center: {held} = mean reads it at a typical value."
    if twins := [other for other in _sharing(reader, at, reading) if _same(other, node)]:
        variable = node.variables[0]
        yield (
            f"But {listing(t.label for t in twins)} moves with it, so this is only a part: "
            f"effect: {variable} gives the whole."
        )
    for logged in dict.fromkeys(meaning(fit, own) for own in (node, fit.design.outcome)):
        if logged.scale == "log1p":
            yield f"A percentage of 1 + {logged.noun} is not a percentage of {logged.noun} itself."
    place, term = fit.kept.index(at), fit.design.columns[at].term
    carried = [
        column.name
        for j, weights in fit.aliases.items()
        if weights[place] and j not in reader.rivals(at)
        if (column := fit.design.columns[j]).term != term or len(reading.focal) == 1
    ]
    if carried:
        yield f"It cannot be told apart from {listing(carried)}, omitted as collinear, " + (
            "whose part it carries too."
        )
    if term in fit.spec.formula.endogenous:
        yield f"It rests on the variation that comes from {listing(fit.spec.formula.instruments)}."
    if reliability := dict(fit.spec.reliability).get(node):
        yield f"It is corrected for measurement error, at a reliability of {numbers.text(reliability)}."


def _sharing(reader: Reader, at: int, reading: Reading) -> list[Expr]:
    """The other numbers of the model that are made of the same variables as the one that moves."""
    node = reading.focal[0].node
    if reader.is_dummy(node):
        return []
    own = set(free([node]))
    bases = reader.fit.spec.formula.bases
    return [b for b in bases if b != node and not is_step(b) and own.intersection(free([b]))]


def _same(node: Expr, other: Expr) -> bool:
    return len(own := free([node])) == 1 and own == free([other])
