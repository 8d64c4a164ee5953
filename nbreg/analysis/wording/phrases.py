"""The words for a step in a regressor, and for a change in the outcome."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nbreg.analysis.marginal.contrasts import is_dummy
from nbreg.analysis.marginal.scales import LOGS, POINT, meaning
from nbreg.analysis.wording.groups import dummy_state
from nbreg.display import numbers
from nbreg.fitting import Fit
from nbreg.language.expressions import Expr

DIGITS = 3


class Increment(NamedTuple):
    """An increment is a regressor's move, with the words that follow "each" for it."""

    words: str = ""
    size: float = 1.0
    compounds: bool = True
    """Whether its effect on a log is told exactly. An elasticity or a tangent is a rate."""


def step(fit: Fit, node: Expr) -> Increment:
    """Choose the move in a number that its sentence speaks of, such as a 1% rise or a year."""
    told, seen = meaning(fit, node), fit.sample.summary(node)
    if told.scale != "level":
        return Increment(f"1% rise in {told.quantity}", 0.01 / LOGS.get(told.scale, 1.0), False)
    if told.growth:
        return Increment(f"rise of one {POINT} in {told.noun}", 1 / told.growth.points)
    if 0 < seen.max - seen.min < 1:  # a whole unit would reach past all the data
        size = float(10 ** np.floor(np.log10(seen.max - seen.min)))
        amount = f"{numbers.text(size)} {_units(told.unit, size)}".strip()
        return Increment(f"rise of {amount} in {told.noun}", size)
    if told.counts:
        return Increment(f"extra {told.counts}")
    if told.unit:
        return Increment(f"rise of one {_units(told.unit, 1)} in {told.noun}")
    return Increment(f"one-unit rise in {told.noun}")


def _units(unit: str, amount: float) -> str:
    """Return the unit as it follows an amount: "thousand dollars", "dollar" or "million"."""
    if unit in ("", "hundred", "thousand", "million", "billion"):
        return unit
    return unit if amount == 1 and not unit.endswith(" dollar") else f"{unit}s"


def opening(clauses: Sequence[str], claim: str) -> str:
    """Join the clauses and the claim into a sentence that starts with a capital."""
    text = ", ".join([*clauses, claim])
    return text[0].upper() + text[1:]


@dataclass(frozen=True)
class OutcomeScale:
    """A change of x'β is told as `scale` times itself in a `unit`, or in percent if `logs`."""

    noun: str
    unit: str = ""
    scale: float = 1.0
    logs: float = 0.0
    """The natural logs in one unit of x'β."""

    def shown(self, value: float, by: Increment) -> float:
        """Return the number to show for a coefficient's `value` when its regressor moves `by`."""
        if not self.logs:
            return self.scale * value * by.size
        change = self.logs * value * by.size
        with np.errstate(over="ignore"):
            return 100 * float(np.expm1(change) if by.compounds else change)

    def amount(self, shown: float, bare: bool = False) -> str:
        """Write a shown number with its unit. `bare` leaves off a unit that is a word."""
        number = numbers.text(shown, DIGITS)
        if self.logs:
            return f"{number}%"
        return number if bare else f"{number} {_units(self.unit, abs(shown))}".strip()

    def gap(self, value: float, by: Increment) -> str:
        """Write "8.63% higher"."""
        return f"{self.amount(abs(self.shown(value, by)))} {'lower' if value < 0 else 'higher'}"

    def effect(self, value: float, by: Increment) -> str:
        """Write "raises wage by 8.63%"."""
        amount = self.amount(abs(self.shown(value, by)))
        return f"{'lowers' if value < 0 else 'raises'} {self.noun} by {amount}"

    def sentence(self, clauses: Sequence[str], predicate: str) -> str:
        """Write "At educ = 12, wage is" and then the `predicate`."""
        claim = f"{self.noun} is {predicate}"
        # A name keeps its case at the start of a sentence.
        return opening(clauses, claim) if clauses else re.sub("^the ", "The ", claim)


def response(fit: Fit) -> OutcomeScale:
    """Return the scale on which the coefficients move the outcome: for a logit, the log-odds."""
    outcome = meaning(fit, fit.design.outcome)
    if fit.response.kind == "positive":
        return OutcomeScale(f"the mean of {outcome.noun}", logs=1.0)
    if fit.response.kind == "probability":
        rival = f" rather than {fit.response.against}" if fit.response.against else ""
        return OutcomeScale(f"the {fit.response.index_name} of {_event(fit)}{rival}")
    logs = LOGS.get(outcome.scale, 1.0) if outcome.scale != "level" else 0.0
    unit, scale = (POINT, outcome.growth.points) if outcome.growth else (outcome.unit, 1.0)
    aspect = f"{fit.response.index_name} value" if fit.response.index_name else fit.estimator.target
    if aspect:
        return OutcomeScale(f"the {aspect} of {outcome.quantity}", unit, scale, logs)
    if not (logs or outcome.growth) and is_dummy(fit, fit.design.outcome):
        return probability(fit)
    return OutcomeScale(outcome.quantity, unit, scale, logs)


def probability(fit: Fit) -> OutcomeScale:
    """Return the scale of a probability, or of the mean of a share."""
    noun = _event(fit) if fit.response.of_share else f"the probability of {_event(fit)}"
    return OutcomeScale(noun, POINT, 100.0)


def observed(fit: Fit) -> OutcomeScale:
    """Return the scale of average effects, in a model whose x'β is neither the mean nor its log."""
    if fit.response.kind == "probability":
        return probability(fit)
    outcome = meaning(fit, fit.design.outcome)
    noun = outcome.noun if outcome.scale == "level" else fit.design.outcome.label
    unit = outcome.unit if outcome.scale == "level" else ""
    return OutcomeScale(f"the observed value of {noun}", unit)


def _event(fit: Fit) -> str:
    """Word the outcome that a probability is of."""
    noun = meaning(fit, fit.design.outcome).noun
    if fit.response.of_share:
        return f"the mean of {noun}"
    if level := fit.response.level:
        return f"{noun} being {level}"
    return dummy_state(fit, fit.design.outcome, True).noun
