"""The words for a step in a regressor, for a group of rows, and for a change in the outcome."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nbreg.analysis.marginal.contrasts import is_dummy
from nbreg.analysis.marginal.scales import DEVIATION, LOGS, Meaning, meaning
from nbreg.design.evaluate import is_condition
from nbreg.display import numbers
from nbreg.errors import listing
from nbreg.fitting import Fit
from nbreg.language.expressions import Binary, Expr, Name, is_call, number_of
from nbreg.language.terms import subject

DIGITS = 3
_OFF = 0.02
"""From this relative error on, 100·β does not pass for the percentage."""
_COUNTED = re.compile(r"(year|month|week|day|hour)s (?:(of|with|in|as|at|since|per) )?(.+)", re.I)
_PREDICATE = re.compile(r"[^\W\d_]+$|(?:in|near|on|at|born|eligible|from|very) ")
_OPPOSITES = {"==": "≠", "!=": "=", "<": "≥", "<=": ">", ">": "≤", ">=": "<", "in": "not in"}


class Increment(NamedTuple):
    """An increment is a regressor's move in words, with its rough size and its exact one."""

    words: str
    size: float = 1.0
    exact: float = 1.0


def step(fit: Fit, node: Expr) -> Increment:
    """Choose the move in a number that its sentence speaks of, such as a 1% rise or a year."""
    told = meaning(fit, node)
    if told.scale != "level":
        unit = LOGS.get(told.scale, 1.0)
        return Increment(f"a 1% rise in {told.quantity}", 0.01 / unit, np.log(1.01) / unit)
    if told.growth:
        size = 1 / told.growth.points
        return Increment(f"a rise of one percentage point in {told.noun}", size, size)
    seen = fit.sample.summary(node)
    if 0 < seen.max - seen.min < 1:  # a whole unit would reach past all the data
        size = float(10 ** np.floor(np.log10(seen.max - seen.min)))
        amount = (
            f"{numbers.text(size)} {_units(told.unit, size)}" if told.unit else numbers.text(size)
        )
        return Increment(f"a rise of {amount} in {told.noun}", size, size)
    if words := _counted(told, 1):
        return Increment(words)
    if told.unit in ("year", "month", "day", DEVIATION):
        return Increment(f"one more {told.unit} of {told.noun}")
    if told.unit:
        return Increment(f"a rise of one {_units(told.unit, 1)} in {told.noun}")
    match _bare(node):
        case Binary("/" | "*" as op, Name() as name, right) if (by := number_of(right)) and by > 0:
            inner, size = meaning(fit, name), by if op == "/" else 1 / by
            if inner.scale == "level":
                amount = f"{numbers.text(size)} {_units(inner.unit or 'unit', size)}"
                words = _counted(inner, size) or f"a rise of {amount} in {inner.noun}"
                return Increment(f"{words} (one unit of {node.label})")
    return Increment(f"a one-unit rise in {told.noun}")


def _counted(told: Meaning, size: float) -> str:
    """Write "one more year of education" if the noun counts a unit of time, and else ""."""
    match = _COUNTED.fullmatch(told.noun)
    if not match or told.unit not in ("", unit := match[1].lower()):
        return ""
    amount = "one" if size == 1 else numbers.text(size)
    return f"{amount} more {_units(unit, size)} {match[2] or 'of'} {match[3]}"


def _bare(node: Expr) -> Expr:
    return node.children[0] if is_call(node, ("I",)) else node


def _units(unit: str, amount: float) -> str:
    """Return the unit as it follows an amount: "thousand dollars", "dollar" or "million"."""
    if unit in ("hundred", "thousand", "million", "billion"):
        return unit
    return unit if amount == 1 and not re.match(r"\w+ dollar", unit) else f"{unit}s"


def state(fit: Fit, node: Expr, on: bool) -> str:
    """Word a dummy's group for `being` and `those`: "female", "not in union", "with x = 0"."""
    told, no = meaning(fit, node), "" if on else "not "
    if _PREDICATE.match(told.state):
        return no + told.state
    if on and (told.state or node in dict(fit.spec.labels)):
        return f"with {node.label} = 1 (“{told.state or told.noun}”)"
    match _bare(node):
        case Binary(op, left, right) if op in _OPPOSITES:
            sign = op.replace("==", "=") if on else _OPPOSITES[op]
            return f"with {left.label} {sign} {right.label}"
    return f"with {node.label} = {int(on)}"


def level_state(fit: Fit, factor: Expr, place: int) -> str:
    """Word the group of one level of a category, for `being` and `those`."""
    levels = fit.design.categories[factor]
    node, text = subject(factor), levels.texts[place]
    told = meaning(fit, node)
    if (told.state or is_condition(node)) and set(levels.texts) in ({"False", "True"}, {"0", "1"}):
        return state(fit, node, text in ("True", "1"))
    noun = told.noun if told.scale == "level" and node in dict(fit.spec.labels) else levels.name
    return f"with {noun} {'in' if is_call(factor, ('cut',)) else '='} {text}"


def being(states: Sequence[str]) -> str:
    """Word states as the subject of a sentence: "being married and not female", "having x = 1"."""
    return _joined(states, "being ", "having ")


def those(states: Sequence[str]) -> str:
    """Word states as a group: "those who are married and not female", "those with x = 1"."""
    return f"those {_joined(states, 'who are ', 'with ')}"


def _joined(states: Sequence[str], adjective: str, value: str) -> str:
    """List the states, each after the words for its kind unless those have just been said."""
    words, last = [], ""
    for text in states:
        lead = value if text.startswith("with ") else adjective
        words.append((lead if lead != last else "") + text.removeprefix("with "))
        last = lead
    return listing(words)


@dataclass(frozen=True)
class OutcomeScale:
    """A change of x'β is told as `scale` times itself in a `unit`, or in percent if `logs`."""

    noun: str
    unit: str = ""
    scale: float = 1.0
    logs: float = 0.0
    """The natural logs in one unit of x'β."""

    def is_off(self, values: Iterable[float], by: Increment) -> bool:
        """Tell whether the rule of thumb misses the exact percentage for any of these values."""
        pairs = ((self.shown(x, by, False), self.shown(x, by, True)) for x in values)
        return bool(self.logs) and any(abs(b - a) > _OFF * abs(a) for a, b in pairs)

    @property
    def in_log_points(self) -> "OutcomeScale":
        """The scale for a change that is no percentage: a steep tangent, or a difference."""
        return OutcomeScale(self.noun, "log point", 100 * self.logs)

    def shown(self, value: float, by: Increment, exact: bool) -> float:
        """Return the number to show for a coefficient's `value` when its regressor moves `by`."""
        if not self.logs:
            return self.scale * value * by.size
        with np.errstate(over="ignore"):
            return 100 * (
                np.expm1(self.logs * value * by.exact) if exact else self.logs * value * by.size
            )

    def amount(self, shown: float, bare: bool = False) -> str:
        """Write a shown number with its unit. `bare` leaves off a unit that is a word."""
        number = numbers.text(shown, DIGITS)
        if self.logs:
            return f"{number}%"
        return number if bare or not self.unit else f"{number} {_units(self.unit, abs(shown))}"

    def change(self, value: float, by: Increment, exact: bool = False) -> str:
        """Write "an increase of 8.63% in wage". An `exact` percentage comes with the rough one."""
        way = "a decrease" if value < 0 else "an increase"
        amount = self.amount(abs(self.shown(value, by, exact)))
        rough = self.amount(abs(self.shown(value, by, False)))
        beside = f" (exact; the usual approximation gives {rough})" if amount != rough else ""
        return f"{way} of {amount} in {self.noun}{beside}"


def response(fit: Fit) -> OutcomeScale:
    """Return the scale on which the coefficients move the outcome: for a logit, the log-odds."""
    outcome = meaning(fit, fit.design.outcome)
    if fit.response.kind == "positive":
        return OutcomeScale(f"the expected value of {outcome.noun}", logs=1.0)
    if fit.response.kind == "probability":
        rival = f" rather than {fit.response.against}" if fit.response.against else ""
        return OutcomeScale(f"the {fit.response.index_name} of {event(fit)}{rival}")
    aspect = f"{fit.response.index_name} value" if fit.response.index_name else fit.estimator.target
    lead = aspect and f"the {aspect} of "
    if outcome.scale != "level":
        return OutcomeScale(lead + outcome.quantity, logs=LOGS.get(outcome.scale, 1.0))
    if lead:
        return OutcomeScale(lead + outcome.noun, outcome.unit)
    if outcome.growth:
        return OutcomeScale(outcome.noun, "percentage point", outcome.growth.points)
    if is_dummy(fit, fit.design.outcome):
        return probability(fit)
    return OutcomeScale(outcome.noun, outcome.unit)


def probability(fit: Fit) -> OutcomeScale:
    """Return the scale of a probability, or of the mean of a share."""
    noun = event(fit) if fit.response.of_share else f"the probability of {event(fit)}"
    return OutcomeScale(noun, "percentage point", 100.0)


def observed(fit: Fit) -> OutcomeScale:
    """Return the scale of average effects, in a model whose x'β is neither the mean nor its log."""
    if fit.response.kind == "probability":
        return probability(fit)
    outcome = meaning(fit, fit.design.outcome)
    noun = outcome.noun if outcome.scale == "level" else fit.design.outcome.label
    unit = outcome.unit if outcome.scale == "level" else ""
    return OutcomeScale(f"the observed value of {noun}", unit)


def event(fit: Fit) -> str:
    """Word the outcome that a probability is of."""
    if fit.response.of_share:
        return f"the mean of {meaning(fit, fit.design.outcome).noun}"
    if level := fit.response.level:
        return f"{meaning(fit, fit.design.outcome).noun} being {level}"
    return being([state(fit, fit.design.outcome, True)])
