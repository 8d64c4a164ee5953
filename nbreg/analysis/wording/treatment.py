"""The sentences for a period of an event study, and for an average effect on the treated."""

from collections.abc import Iterator

from nbreg.analysis.wording.phrases import Increment, response
from nbreg.analysis.wording.qualifiers import certainty
from nbreg.design.coding import Regressor
from nbreg.errors import count
from nbreg.fitting import Fit
from nbreg.fitting.event_time import period_of
from nbreg.language.functions import pooled_ends
from nbreg.registry import Capability


def treatment_sentences(fit: Fit, row: Regressor) -> Iterator[str]:
    """Say what the coefficient of a treatment measures, and what that rests on."""
    scale, estimate, by = response(fit), fit.estimate_of(row), Increment("")
    ends = [end[0] for end in estimate.interval]
    exact = scale.is_off([estimate.values[0], *ends], by)
    change, period = scale.change(estimate.values[0], by, exact), period_of(fit, row)
    if period is None:
        yield f"Over all treated periods, the average effect on the treated is {change}."
    elif period >= 0 and fit.provides(Capability.TREATMENT_EFFECTS):
        yield f"{_when(row, period)}, the average effect on the treated is {change}."
    else:
        yield f"{_when(row, period)}, the treated show {change}, {_against(fit, row)}."
    yield certainty(fit, estimate, scale, [scale.shown(end, by, exact) for end in ends])
    if period is not None and period < 0:
        yield "With parallel trends and no anticipation, that would be zero but for chance."
    elif period in (None, 0):
        yield "That rests on parallel trends."


def _when(row: Regressor, period: int) -> str:
    """Word a period: "3 periods or more after the start"."""
    pooled = " or more" if period in pooled_ends(row.dummies[0][0]) else ""
    if period == 0:
        return "From the start on" if pooled else "In the first treated period"
    return (
        f"At {count(abs(period), 'period')}{pooled} {'after' if period > 0 else 'before'} the start"
    )


def _against(fit: Fit, row: Regressor) -> str:
    category = fit.design.categories[row.dummies[0][0]]
    return f"relative to the controls and to period {category.texts[category.base]}"
