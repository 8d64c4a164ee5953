"""The instruments and their strength, in words."""

import math
from collections.abc import Callable, Iterator

from nbreg.display import numbers
from nbreg.errors import listing
from nbreg.fitting.fit import Fit
from nbreg.fitting.instruments import WEAK, Intervals


def instrument_notes(fit: Fit, label: Callable[[str], str] = str) -> Iterator[str]:
    """Which instruments the estimates rest on. `label` rewords a name."""
    formula = fit.spec.formula
    if formula.endogenous:
        endogenous, instruments = (
            listing((label(term.label) for term in terms), most=30)
            for terms in (formula.endogenous, formula.instruments)
        )
        yield f"Instruments for {endogenous}: {instruments}."


def strength(fit: Fit) -> str:
    """Whether the instruments are weak, and what can be said even if they are."""
    stage = fit.first_stage
    if any(math.isnan(f.value) for f in stage.f.values()):
        return "There are too few clusters or rows to tell how strong the instruments are."
    if stage.weak:
        found = (
            f"The first stage of {listing(stage.weak)} is weak (F below {WEAK}), so the estimates "
            "may be biased and the usual intervals too narrow."
        )
    elif len(stage.f) > 1:
        found = (
            f"Each first-stage F is at least {WEAK}. The instruments may still be too weak to "
            "tell the endogenous regressors apart."
        )
    else:
        found = f"The first-stage F is at least {WEAK}, the usual rule of thumb for strength."
    if stage.anderson_rubin is None:
        return found
    return (
        f"{found} The {numbers.text(100 * fit.spec.level)}% Anderson-Rubin interval for "
        f"{fit.columns[-1].name}, which holds at any strength, is {_text(stage.anderson_rubin)}."
    )


def _text(intervals: Intervals) -> str:
    if not intervals:
        return "empty: the instruments disagree with each other"
    if intervals == [(-math.inf, math.inf)]:
        return "the whole line: no value can be ruled out"
    return " or ".join(
        f"{'(' if math.isinf(low) else '['}{numbers.text(low, 3)}, "
        f"{numbers.text(high, 3)}{')' if math.isinf(high) else ']'}"
        for low, high in intervals
    )
