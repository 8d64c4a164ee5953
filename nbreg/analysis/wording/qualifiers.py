"""What qualifies a coefficient's claim: where it holds, what stays fixed, how sure it is."""

from collections.abc import Sequence

import numpy as np

from nbreg.analysis.answers.verdicts import alpha, size_text
from nbreg.analysis.marginal.scales import meaning
from nbreg.analysis.marginal.variables import holders, is_step
from nbreg.analysis.wording.explanation import Estimate, Explanation
from nbreg.analysis.wording.groups import State, where
from nbreg.analysis.wording.phrases import Increment, OutcomeScale
from nbreg.analysis.wording.roles import Piece, Reader, Reading
from nbreg.design.centring import centring_obstacles
from nbreg.display import numbers
from nbreg.errors import listing
from nbreg.fitting import Fit
from nbreg.language.expressions import Expr
from nbreg.language.functions import free_variables
from nbreg.tables.idle_instruments import used_instruments
from nbreg.tables.naming import centre_text

_FAR = 3.0
"""A value at the end of the range is remote if it lies so many standard deviations out."""


def setting(reader: Reader, reading: Reading, also: Sequence[State] = ()) -> list[str]:
    """Write the clauses that say where a reading holds: "where x is 1", "at educ = 12"."""
    fit, states, points = reader.fit, reader.states(reading.within), []
    for node in reading.held:
        centre = fit.design.centres.get(node, 0.0)
        if reader.is_dummy(node) and centre in (0, 1):
            levels = fit.design.categories.get(node)
            states.append(
                reader.state(Piece(node, 1, levels.base if levels else None), bool(centre))
            )
        else:
            points.append(f"{reader.name(node)} = {centre_text(centre)}")
    clauses = [where([*states, *also])] if states or also else []
    return [*clauses, f"at {listing(points)}"] if points else clauses


def held_fixed(reader: Reader, reading: Reading) -> tuple[str, list[str]]:
    """Return the end of a claim that says that something stays fixed, and the details of what."""
    fit, node = reader.fit, reading.focal[0].node
    apart = {
        p.node for j in (reading.place, *reader.rivals(reading.place)) for p in reader.columns[j]
    }
    apart |= {x for piece in reading.within for x in reader.tied(piece.node) if reader.is_dummy(x)}
    apart.update(reading.held)
    others = [base for base in reader.bases if base not in apart]
    names = list(dict.fromkeys(map(reader.name, others)))
    names += ["the offset"] if fit.design.offset else []
    names += [f"the {effect.label} effects" for effect in fit.spec.formula.effects]
    if not names:
        return "", []
    # Holding a number that is made of the one that moves changes what is compared.
    moving = [] if reader.is_dummy(node) else free_variables([node])
    made_of_it = {x for variable in moving for x in holders(fit, variable) if not is_step(x)}
    sharing = [x for x in others if x in made_of_it]
    ending = f", holding {listing(map(reader.name, sharing))} fixed"
    return ending if sharing else ", other things equal", [f"It holds {listing(names)} fixed."]


def remoteness(reader: Reader, nodes: Sequence[Expr]) -> tuple[list[Expr], str]:
    """Pick the numbers that are read far from their data, and write a clause that says so."""
    outside, at_edge = [], []
    for node in (node for node in nodes if not reader.is_dummy(node)):
        seen, centre = reader.fit.sample.summary(node), reader.fit.design.centres.get(node, 0.0)
        if not seen.min <= centre <= seen.max:
            outside.append(node)
        elif centre in (seen.min, seen.max) and abs(centre - seen.mean) > _FAR * seen.sd:
            at_edge.append(node)
    names = listing(map(reader.name, outside or at_edge), most=4)
    clause = (
        f"That point lies {'outside' if outside else 'at the very edge of'} the data on {names}"
    )
    return [*outside, *at_edge], clause


def is_instrumented(fit: Fit, reading: Reading) -> bool:
    return fit.design.columns[reading.place].term in fit.spec.formula.endogenous


def with_caveats(reader: Reader, reading: Reading, said: Explanation) -> Explanation:
    """Add what limits a reading: instruments, a remote point, log1p or measurement error."""
    fit, node = reader.fit, reading.focal[0].node
    if is_instrumented(fit, reading):
        instruments = used_instruments(fit)
        valid = "are valid instruments" if len(instruments) > 1 else "is a valid instrument"
        said.remarks.append(f"That is a causal effect if {listing(instruments)} {valid}.")
        said.details.append(
            f"It rests on the variation that comes from {listing(instruments)}. A valid instrument "
            "is unrelated to the error, and matters only through what it is an instrument for. If "
            "the effect differs between rows, this is the effect on those that it moves."
        )
    remote, clause = remoteness(reader, reading.held)
    if remote:
        said.remarks.append(f"{clause}.")
        obstacles = centring_obstacles(fit.spec, fit.sample, fit.design.categories)
        if line := ", ".join(f"{x} = mean" for x in remote if x not in obstacles):
            said.advice.append(f"For a typical point, add the line center: {line}.")
    for logged in dict.fromkeys(meaning(fit, side) for side in (node, fit.design.outcome)):
        if logged.scale == "log1p":
            said.remarks.append(
                f"With the added 1, this is not a percentage of {logged.noun} itself."
            )
    if reliability := dict(fit.spec.reliability).get(node):
        said.remarks.append(
            f"It is corrected for measurement error, at a reliability of {reliability:g}."
        )
    return said


def full_stop(fit: Fit, estimate: Estimate) -> str:
    """End the sentence that gives an estimate, with a warning if it is not significant."""
    return (
        f" (not significant, {numbers.p_clause(estimate.p)})." if estimate.p >= alpha(fit) else "."
    )


def certainty(fit: Fit, estimate: Estimate, scale: OutcomeScale, by: Increment) -> list[str]:
    """State the interval and the test against zero, and any gap between 100·β and a percentage."""
    if np.isnan(estimate.p):
        return ["It has no standard error, so there is no interval."]
    exact, low, high = (scale.shown(value, by) for value in estimate[:3])
    verdict = "significant" if estimate.p < alpha(fit) else "not significant"
    sentences = [
        f"The {numbers.percent(fit.spec.level)} interval is {scale.amount(low, bare=True)} to "
        f"{scale.amount(high)}: {verdict} at the {size_text(fit)} level "
        f"({numbers.p_clause(estimate.p)})."
    ]
    rough = scale.amount(scale.shown(estimate.value, by._replace(compounds=False)))
    if rough != scale.amount(exact):
        sentences.append(f"{scale.amount(exact)} is exact; the usual approximation gives {rough}.")
    return sentences


def spreads(reader: Reader, change: float) -> str:
    """Word a change in the outcome in its standard deviations."""
    outcome = reader.fit.design.outcome
    ratio = numbers.text(abs(change) / reader.fit.sample.summary(outcome).sd, 2)
    return f"{ratio} standard deviations of {reader.name(outcome)}"
