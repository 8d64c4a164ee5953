"""The sentences for a product: two slopes or two gaps, and their difference."""

from dataclasses import replace

import numpy as np

from nbreg.analysis.marginal.scales import POINT
from nbreg.analysis.wording import qualifiers
from nbreg.analysis.wording.explanation import Estimate, Explanation
from nbreg.analysis.wording.groups import against
from nbreg.analysis.wording.phrases import Increment, OutcomeScale, observed, opening
from nbreg.analysis.wording.roles import Piece, Reader, Reading
from nbreg.analysis.wording.slopes import focal_move
from nbreg.analysis.wording.unreadable import unreadable
from nbreg.display import numbers
from nbreg.errors import listing
from nbreg.language.expressions import Expr


def product(reader: Reader, reading: Reading, estimate: Estimate) -> Explanation:
    """Read a product as the difference between two slopes or two gaps."""
    column, factors = reader.columns[reading.place], (*reading.focal, *reading.moderators)
    is_double_difference = len(factors) == 2 and all(
        reader.is_dummy(piece.node) and reader.has_without(column, piece) for piece in factors
    )
    if base := _base_reading(reader, reading):
        said = _both_sides(reader, base, reading.moderators[0], estimate, is_double_difference)
        reading = replace(reading, held=base.held)
    else:
        said = _difference_alone(reader, reading, estimate)
        said.remarks += ["That is a difference in differences."] if is_double_difference else []
    if is_double_difference:
        said.details.append(
            "If one factor marks the time after a change and the other the group that it reached, "
            "this is its effect, provided that the groups would otherwise have moved in parallel."
        )
    if reader.fit.response.index_name:
        noun = observed(reader.fit).noun
        said.details.append(f"For {noun}, the difference varies from row to row, even in sign.")
    return qualifiers.with_caveats(reader, reading, said)


def _base_reading(reader: Reader, reading: Reading) -> Reading | None:
    """Return the reading of the slope or gap that a lone moderator changes, if that is told."""
    moderator, *others = reading.moderators
    lower = reader.without(reader.columns[reading.place], moderator)
    if others or lower is None or lower not in reader.fit.kept or moderator.node in reading.held:
        return None
    base = reader.reading(lower)
    if base.focal != reading.focal or unreadable(reader, base):
        return None
    return replace(base, held=[node for node in base.held if node != moderator.node])


def _both_sides(
    reader: Reader, base: Reading, moderator: Piece, estimate: Estimate, is_double_difference: bool
) -> Explanation:
    """Give the slope or the gap of `base` at two values of a moderator, and their difference."""
    scale, (by, compared) = reader.scale, focal_move(reader, base)
    if reader.is_dummy(moderator.node):
        values = [0.0, 1.0]
        here, there = (
            qualifiers.setting(reader, base, [reader.state(moderator, on)]) for on in (False, True)
        )
    else:
        values, name = _round_values(reader, moderator.node), reader.name(moderator.node)
        here, there = ([f"at {name} = {numbers.text(value, 12)}"] for value in values)
        here = [*qualifiers.setting(reader, base), *here]
    centre = reader.fit.design.centres.get(moderator.node, 0.0)
    first, second = (reader.beta[base.place] + (x - centre) * estimate.value for x in values)
    other_side = ", ".join([*there, scale.gap(second, by)])
    claim = scale.sentence(here, f"{scale.gap(first, by)} {compared}; {other_side}.")
    points = OutcomeScale("", POINT) if scale.logs else scale
    difference = points.amount(scale.shown(second, by) - scale.shown(first, by))
    by = by._replace(size=by.size * (values[1] - values[0]))
    if is_double_difference and scale.logs:
        difference += f", or {scale.amount(scale.shown(estimate.value, by))} in relative terms"
    noun = "difference in differences" if is_double_difference else "difference"
    remark = f"The {noun} is {difference}{qualifiers.full_stop(reader.fit, estimate)}"
    return Explanation(claim, [remark], _certainty(reader, estimate, by))


def _round_values(reader: Reader, node: Expr) -> list[float]:
    """Return round values on either side of a number's mean, about a standard deviation apart."""
    seen = reader.fit.sample.summary(node)
    spacing = 10.0 ** np.round(np.log10(seen.sd))
    return [spacing * (np.floor(seen.mean / spacing) + steps) for steps in (0, 1)]


def _difference_alone(reader: Reader, reading: Reading, estimate: Estimate) -> Explanation:
    """Read a product where the model does not tell the two slopes or gaps that it sets apart."""
    scale, focal, (*inner, last) = reader.scale, reading.focal[0], reading.moderators
    by, compared = focal_move(reader, reading)
    subject = f"the change in {scale.noun} {compared}"
    if reader.is_dummy(focal.node):
        on, off = (reader.state(focal, flag).noun for flag in (True, False))
        subject = f"the gap in {scale.noun} between {on} and {off}"
    if inner:
        names = listing(
            reader.state(p).noun if reader.is_dummy(p.node) else f"a unit of {reader.name(p.node)}"
            for p in inner
        )
        subject = f"the difference that {names} makes to {subject}"
    moved = f"for each one-unit rise in {reader.name(last.node)}"
    if reader.is_dummy(last.node):
        moved = against([reader.state(last)], [reader.state(last, False)])
    gap = scale.gap(estimate.value, by)
    if scale.logs:
        gap = f"about {OutcomeScale('', POINT, 100 * scale.logs).gap(estimate.value, by)}"
    claim = f"{subject} is {gap} {moved}{qualifiers.full_stop(reader.fit, estimate)}"
    sentence = opening(qualifiers.setting(reader, reading), claim)
    return Explanation(sentence, details=_certainty(reader, estimate, by))


def _certainty(reader: Reader, estimate: Estimate, by: Increment) -> list[str]:
    """State a difference's interval, which for exact percentages is that of their ratio."""
    scale = reader.scale
    if not scale.logs or not by.compounds:
        scale = OutcomeScale("", POINT, 100 * scale.logs) if scale.logs else scale
        return qualifiers.certainty(reader.fit, estimate, scale, by)
    relative = scale.amount(scale.shown(estimate.value, by))
    interval = qualifiers.certainty(reader.fit, estimate, scale, by)[0]
    return [f"Percentages compound, so in relative terms the difference is {relative}.", interval]
