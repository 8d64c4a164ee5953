"""The instruments and their strength, in words."""

import math
from collections.abc import Callable, Iterator

from nbreg.display import numbers
from nbreg.errors import listing
from nbreg.fitting.first_stage import WEAK, Intervals
from nbreg.fitting.fit import Fit
from nbreg.tables.idle_instruments import idle_notes, used_instruments


def instrument_notes(fit: Fit, label: Callable[[str], str] = str) -> Iterator[str]:
    """Which instruments the estimates rest on. `label` rewords a name."""
    endogenous = fit.spec.formula.endogenous
    if not endogenous:
        return
    estimated = {column.term for column in fit.columns}
    if instrumented := [label(term.label) for term in endogenous if term in estimated]:
        instruments = (label(term.label) for term in used_instruments(fit))
        yield f"Instruments for {listing(instrumented, most=30)}: {listing(instruments, most=30)}."
    yield from idle_notes(fit, label)


def strength(fit: Fit) -> str:
    """Whether the instruments are weak, and what can be said even if they are."""
    stage = fit.first_stage
    several = len(stage.f) > 1
    if not stage.f:
        return "No endogenous regressor is left in the model, so the instruments play no part."
    if any(math.isnan(f.value) for f in stage.conditional_f.values()):
        return "There are too few clusters or rows to tell how strong the instruments are."
    if stage.weak:
        measure = "conditional F" if several else "F"
        found = (
            f"The first stage of {listing(stage.weak)} is weak ({measure} below {WEAK}), so the "
            "estimates may be biased and the usual intervals too narrow."
        )
        if all(f.value >= WEAK for f in stage.f.values()):
            found += " The instruments move each regressor, but hardly tell them apart."
    else:
        measure = "Each conditional F" if several else "The first-stage F"
        found = f"{measure} is at least {WEAK}, the usual rule of thumb for strength."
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
