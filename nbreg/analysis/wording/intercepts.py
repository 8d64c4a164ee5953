"""The sentences for the intercept of the whole sample, or of one group."""

from dataclasses import replace

import numpy as np

from nbreg.analysis.marginal.scales import POINT, meaning
from nbreg.analysis.wording.explanation import Estimate, Explanation
from nbreg.analysis.wording.phrases import OutcomeScale, opening, probability
from nbreg.analysis.wording.qualifiers import remoteness, setting
from nbreg.analysis.wording.roles import Piece, Reader, Reading
from nbreg.display import numbers
from nbreg.errors import listing
from nbreg.language.expressions import Name, is_call

_LOG_NAMES = {"log10": "the base-10 log", "100log": "100 times the log"}
_MOST_LISTED = 3


def intercept(reader: Reader, reading: Reading, estimate: Estimate) -> Explanation:
    """Read an intercept as the prediction at one point."""
    fit, scale, ends = reader.fit, reader.scale, np.array(estimate[:3])
    outcome = meaning(fit, fit.design.outcome)
    if fit.response.kind != "level" and not fit.response.against:
        scale = OutcomeScale(outcome.noun, outcome.unit) if scale.logs else probability(fit)
        with np.errstate(over="ignore"):
            ends = fit.response.evaluate(ends[:, None], fit.ancillary)[0]
    elif scale.logs:
        scale = OutcomeScale(f"{_LOG_NAMES.get(outcome.scale, 'the log')} of {scale.noun}")
    is_probability = scale == probability(fit)
    what = scale.noun if is_probability else f"the prediction for {scale.noun}"
    value, low, high = (scale.amount(scale.scale * end, bare=j == 1) for j, end in enumerate(ends))
    if scale.unit == POINT and (outcome.growth or not is_call(fit.design.outcome, ("diff",))):
        value, low, high = (f"{scale.amount(scale.scale * end, bare=True)}%" for end in ends)
    said = Explanation(opening(_origin(reader, reading), f"{what} is {value}."))
    if is_probability and not 0 <= ends[0] <= 1:
        said.remarks.append("No probability can be that: a line does not stop at 0% or at 100%.")
    alone = [x for x in reading.held if frozenset({*reading.within, Piece(x)}) in reader.places]
    remote, clause = remoteness(reader, alone)
    if remote:
        said.remarks.append(f"{clause}, so this only anchors the equation.")
    if not np.isnan(ends).any():
        said.details.append(f"The {numbers.percent(fit.spec.level)} interval is {low} to {high}.")
    return said


def _origin(reader: Reader, reading: Reading) -> list[str]:
    """Write the clauses that say where an intercept is read."""
    design = reader.fit.design
    rivals = {piece.node for j in reader.rivals(reading.place) for piece in reader.columns[j]}
    held = [node for node in reading.held if node in reader.bases and node not in rivals]
    groups = [node for node in held if reader.is_dummy(node)]
    if len(groups) > _MOST_LISTED or not all(
        isinstance(node, Name) or node in design.categories for node in groups
    ):
        groups = [node for node in groups if node in design.categories]
    named = [node for node in held if design.centres.get(node) or node in groups]
    clauses = setting(reader, replace(reading, held=named))
    zeros = [reader.name(node) for node in held if node not in named]
    if len(zeros) > _MOST_LISTED:
        zeros = ["every other regressor" if clauses else "every regressor"]
    zeros += [f"the offset {design.offset.label}"] if design.offset else []
    return [*clauses, f"with {listing(zeros)} at zero"] if zeros else clauses
