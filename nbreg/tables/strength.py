"""The instruments and their strength, in words."""

import math
from collections.abc import Callable, Sequence

from nbreg.display import numbers
from nbreg.display.table import Cell
from nbreg.errors import listing
from nbreg.fitting.first_stage import WEAK, Intervals
from nbreg.fitting.fit import Fit


def strength(fit: Fit) -> str:
    """Say whether the instruments are weak, and what holds even if they are."""
    stage = fit.first_stage
    several = len(stage.f) > 1
    if not stage.f:
        return "No endogenous regressor is left in the model, so the instruments play no part."
    if any(math.isnan(f.value) for f in stage.conditional_f.values()):
        return "There are too few clusters or rows to tell how strong the instruments are."
    if stage.weak:
        measure = "conditional F" if several else "F"
        verdict = (
            f"The first stage of {listing(stage.weak)} is weak ({measure} below {WEAK}), so the "
            "estimates may be biased and the usual intervals too narrow."
        )
        if all(f.value >= WEAK for f in stage.f.values()):
            verdict += " The instruments move each regressor, but hardly tell them apart."
    else:
        measure = "Each conditional F" if several else "The first-stage F"
        verdict = f"{measure} is at least {WEAK}, the usual rule of thumb for strength."
    if stage.anderson_rubin is None:
        return verdict
    return (
        f"{verdict} The {numbers.text(100 * fit.spec.level)}% Anderson-Rubin interval for "
        f"{fit.columns[-1].name}, which holds at any strength, is {_text(stage.anderson_rubin)}."
    )


def _text(intervals: Intervals) -> str:
    """Describe the Anderson-Rubin interval, to end a sentence."""
    if not intervals:
        return "empty: the instruments disagree with each other"
    if intervals == [(-math.inf, math.inf)]:
        return "the whole line: no value can be ruled out"
    return intervals_text(intervals, lambda ends: [Cell(numbers.text(end, 3)) for end in ends])


def intervals_text(
    intervals: Intervals, rounded: Callable[[Sequence[float]], Sequence[Cell]]
) -> str:
    """Write a union of intervals, each with `rounded` ends and open where it is unbounded."""
    pieces = []
    for low, high in intervals:
        ends = ", ".join(cell.text for cell in rounded((low, high)))
        pieces.append(f"{'(' if math.isinf(low) else '['}{ends}{')' if math.isinf(high) else ']'}")
    return " or ".join(pieces)
