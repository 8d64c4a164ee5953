"""The sentences for a period of an event study, and for an average effect on the treated."""

from nbreg.analysis.wording.explanation import Estimate, Explanation
from nbreg.analysis.wording.phrases import Increment
from nbreg.analysis.wording.qualifiers import certainty, full_stop
from nbreg.analysis.wording.roles import Reader
from nbreg.design.coding import Regressor
from nbreg.display.numbers import MINUS
from nbreg.errors import count
from nbreg.fitting.event_time import period_of
from nbreg.language.functions import pooled_ends
from nbreg.registry import Capability


def treatment(reader: Reader, row: Regressor, estimate: Estimate) -> Explanation:
    """Say what the coefficient of a treatment measures, and what that rests on."""
    fit, scale, by = reader.fit, reader.scale, Increment()
    period, stop = period_of(fit, row), full_stop(fit, estimate)
    when = "Over all treated periods" if period is None else _when(row, period)
    if period is None or (period >= 0 and fit.provides(Capability.TREATMENT_EFFECTS)):
        claim = f"{when}, the treatment {scale.effect(estimate.value, by)}{stop}"
    else:
        periods = fit.design.categories[row.dummies[0][0]]
        base = periods.texts[periods.base].replace("-", MINUS)
        compared = f"for the treated than for the controls, relative to period {base}"
        claim = scale.sentence([when], f"{scale.gap(estimate.value, by)} {compared}{stop}")
    remark = "That is the average effect on the treated, given parallel trends."
    if period is not None and period < 0:
        remark = "With parallel trends and no anticipation, that would be zero but for chance."
    return Explanation(claim, [remark], certainty(fit, estimate, scale, by))


def _when(row: Regressor, period: int) -> str:
    """Word a period: "3 periods or more after the start"."""
    pooled = " or more" if period in pooled_ends(row.dummies[0][0]) else ""
    if period == 0:
        return "From the start on" if pooled else "In the first treated period"
    return (
        f"At {count(abs(period), 'period')}{pooled} {'after' if period > 0 else 'before'} the start"
    )
