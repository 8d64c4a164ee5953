"""Coefficients that no sentence can read: why not, and the line that answers in their place."""

from collections.abc import Sequence
from itertools import combinations

from nbreg.analysis.marginal.stored_products import rewrite
from nbreg.analysis.marginal.variables import is_step
from nbreg.analysis.turning import curve
from nbreg.analysis.wording.explanation import Explanation
from nbreg.analysis.wording.roles import Piece, Reader, Reading, sources
from nbreg.errors import listing
from nbreg.language.expressions import Expr
from nbreg.language.functions import free_variables

_NONE = "so this coefficient has no reading of its own."


def unreadable(reader: Reader, reading: Reading) -> Explanation | None:
    """Say why a coefficient has no reading of its own, or return None if it has one."""
    for made in reader.stored_products:
        # A square is zero where its variable is, and a log is not.
        at_zero = not reading.focal and len(made.factors) == 1 and made.column in reading.held
        if at_zero or made.involves([piece.node for piece in reader.columns[reading.place]]):
            return Explanation(
                f"{made}, and one cannot move while the other stays fixed, {_NONE}",
                [f"The same fit can be explained when it is written {rewrite(reader.fit)}"],
            )
    return _entangled(reader, reading) or _leaning(reader, reading)


def _entangled(reader: Reader, reading: Reading) -> Explanation | None:
    """Say so if the reading would move or set one factor apart from another that is tied to it."""
    apart = {piece.node for j in reader.rivals(reading.place) for piece in reader.columns[j]}
    moving = [piece.node for piece in (*reading.focal, *reading.moderators)]
    # A slope holds between the jumps of a step, and a jump is measured from the line.
    pairs = [
        (a, b)
        for a in moving
        for b in reader.tied(a)
        if b not in apart
        if is_step(a) == is_step(b) or (reader.is_dummy(a) and reader.is_dummy(b))
    ]
    placed = [*(piece.node for piece in reading.within), *reading.held]
    shared = [node for node in dict.fromkeys(placed) if reader.tied(node)]
    pairs += [
        (a, b)
        for a, b in combinations(shared, 2)
        if b in reader.tied(a) and not _are_rivals(reader, a, b)
    ]
    if not pairs:
        return None
    first, second = pairs[0]
    variable = next(source for source in sources(first) if source in sources(second))
    terms = listing(base.label for base in reader.bases if variable in sources(base))
    advice = _line(reader, reading, variable, moving)
    return Explanation(f"The terms {terms} move together, {_NONE}", advice=[advice])


def _are_rivals(reader: Reader, a: Expr, b: Expr) -> bool:
    """Tell whether two dummies have columns that are never 1 in the same row."""
    places = [reader.places.get(frozenset({Piece(node)})) for node in (a, b)]
    return places[0] is not None and places[1] in reader.rivals(places[0])


def _line(reader: Reader, reading: Reading, variable: Expr, moving: Sequence[Expr]) -> str:
    """Suggest the request that answers in place of a coefficient's reading."""
    if not moving:
        return f"For the prediction at a point, add the line predict: {variable} = ..."
    focal = free_variables([reading.focal[0].node])
    if variable not in focal:
        return f"For the whole effect, add the line effect: {focal[0]} at {variable} = ..."
    holders = [base for base in reader.bases if variable in sources(base)]
    if variable not in holders or not reader.is_dummy(variable):
        if all(map(is_step, holders)):
            return f"For a whole step, add the line effect: {variable} += 1 at {variable} = ..."
        if curve(reader.fit, variable)[1] == 2:
            return (
                f"The lines effect: {variable} and turning: {variable} give the slope and the turn."
            )
    return f"For the whole effect, add the line effect: {variable}, or effect: {variable} at ..."


def _leaning(reader: Reader, reading: Reading) -> Explanation | None:
    """Say so if the reading would take an omitted coefficient for zero."""
    fit, place = reader.fit, reading.place
    among_kept, term = fit.kept.index(place), fit.design.columns[place].term

    def leans_on(other: int) -> bool:
        if not reading.focal:  # a factor that no kept column holds may take whatever value it must
            return all(piece.node in reader.bases for piece in reader.columns[other])
        is_base = len(reading.focal) > 1 and fit.design.columns[other].term == term
        return not is_base and other not in reader.rivals(place)

    twins = [other for other, weights in fit.aliases.items() if weights[among_kept]]
    names = [fit.design.columns[other].name for other in twins if leans_on(other)]
    if not names:
        return None
    text = f"It cannot be told apart from {listing(names)}, omitted as collinear, {_NONE}"
    pieces = (*reading.focal, *reading.moderators, *reading.within)
    nodes = free_variables([*(piece.node for piece in pieces), *reading.held])
    if not reading.focal or len(nodes) < 2:
        return Explanation(text)
    line = f"effect: {nodes[0]} at {nodes[1]} = ..."
    return Explanation(text, advice=[f"Where the data can tell, {line} gives the effect."])
