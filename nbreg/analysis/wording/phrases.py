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
"""The relative error from which 100·β no longer passes for the percentage."""
_COUNTED = re.compile(r"(year|month|week|day|hour)s (?:(of|with|in|as|at|since|per) )?(.+)", re.I)
_PARTICIPLES = {"live": "living", "belong": "belonging", "own": "owning", "work": "working"}
_PREDICATE = re.compile(r"[^\W\d_]+$|(?:in|near|on|at|born|eligible|from|very) ")
_OPPOSITES = {"==": "≠", "!=": "=", "<": "≥", "<=": ">", ">": "≤", ">=": "<", "in": "not in"}


class Increment(NamedTuple):
    """A move of a regressor, as the rule of thumb sizes it and exactly."""

    words: str
    size: float = 1.0
    exact: float = 1.0


def step(fit: Fit, node: Expr) -> Increment:
    own = meaning(fit, node)
    if own.scale != "level":
        unit, noun = (
            LOGS.get(own.scale, 1.0),
            f"1 + {own.noun}" if own.scale == "log1p" else own.noun,
        )
        return Increment(f"a 1% rise in {noun}", 0.01 / unit, np.log(1.01) / unit)
    if own.growth:
        size = 1 / own.growth.points
        return Increment(f"a rise of one percentage point in {own.noun}", size, size)
    seen = fit.sample.summary(node)
    if 0 < seen.max - seen.min < 1:  # a whole unit would reach past all the data
        size = float(10 ** np.floor(np.log10(seen.max - seen.min)))
        amount = (
            f"{numbers.text(size)} {_units(own.unit, size)}" if own.unit else numbers.text(size)
        )
        return Increment(f"a rise of {amount} in {own.noun}", size, size)
    if words := _counted(own, 1):
        return Increment(words)
    if own.unit in ("year", "month", "day", DEVIATION):
        return Increment(f"one more {own.unit} of {own.noun}")
    if own.unit:
        return Increment(f"a rise of one {_units(own.unit, 1)} in {own.noun}")
    match _bare(node):
        case Binary("/" | "*" as op, Name() as name, right) if (by := number_of(right)) and by > 0:
            inner, size = meaning(fit, name), by if op == "/" else 1 / by
            if inner.scale == "level":
                amount = f"{numbers.text(size)} {_units(inner.unit or 'unit', size)}"
                words = _counted(inner, size) or f"a rise of {amount} in {inner.noun}"
                return Increment(f"{words} (one unit of {node.label})")
    return Increment(f"a one-unit rise in {own.noun}")


def _counted(own: Meaning, size: float) -> str:
    """ "one more year of education", where the noun counts a unit and no other overrules it."""
    found = _COUNTED.fullmatch(own.noun)
    if not found or own.unit not in ("", unit := found[1].lower()):
        return ""
    amount = "one" if size == 1 else numbers.text(size)
    return f"{amount} more {_units(unit, size)} {found[2] or 'of'} {found[3]}"


def _bare(node: Expr) -> Expr:
    return node.children[0] if is_call(node, ("I",)) else node


def _units(unit: str, amount: float) -> str:
    """ "one thousand dollars", "one dollar", "2 million"."""
    if unit in ("hundred", "thousand", "million", "billion"):
        return unit
    return unit if amount == 1 and not re.match(r"\w+ dollar", unit) else f"{unit}s"


def state(fit: Fit, node: Expr, on: bool) -> str:
    """A dummy's group, for `being` and `those`: "female", "not in union", "with x = 0"."""
    own, no = meaning(fit, node), "" if on else "not "
    first, _, rest = own.state.partition(" ")
    if rest and (verb := _PARTICIPLES.get(first.removesuffix("s"))):
        return f"{no}{verb} {rest}"
    if _PREDICATE.match(own.state):
        return no + own.state
    if on and (own.state or node in dict(fit.spec.labels)):
        return f"with {node.label} = 1 (“{own.state or own.noun}”)"
    match _bare(node):
        case Binary(op, left, right) if op in _OPPOSITES:
            sign = op.replace("==", "=") if on else _OPPOSITES[op]
            return f"with {left.label} {sign} {right.label}"
    return f"with {node.label} = {int(on)}"


def level_state(fit: Fit, factor: Expr, place: int) -> str:
    """As `state`, for a level of a category."""
    levels = fit.design.categories[factor]
    node, text = subject(factor), levels.texts[place]
    own = meaning(fit, node)
    if (own.state or is_condition(node)) and set(levels.texts) in ({"False", "True"}, {"0", "1"}):
        return state(fit, node, text in ("True", "1"))
    noun = own.noun if own.scale == "level" and node in dict(fit.spec.labels) else levels.name
    return f"with {noun} {'in' if is_call(factor, ('cut',)) else '='} {text}"


def being(states: Sequence[str]) -> str:
    """States as the subject of a sentence: "being married and not female", "having x = 1"."""
    return _joined(states, "being ", "having ", "")


def those(states: Sequence[str]) -> str:
    """States as a group: "those who are married and not female", "those with x = 1"."""
    return f"those {_joined(states, 'who are ', 'with ', 'who are ')}"


def _joined(states: Sequence[str], adjective: str, value: str, participle: str) -> str:
    """Each state after the words for its kind, unless they have just been said."""
    words, last = [], ""
    for own in states:
        verbal = own.removeprefix("not ").partition(" ")[0] in _PARTICIPLES.values()
        lead = participle if verbal else value if own.startswith("with ") else adjective
        words.append((lead if lead != last else "") + own.removeprefix("with "))
        last = lead
    return listing(words)


@dataclass(frozen=True)
class OutcomeScale:
    """How changes of x'β are told: times `scale` in a `unit`, or as percentages if `logs`."""

    noun: str
    unit: str = ""
    scale: float = 1.0
    logs: float = 0.0
    """The natural logs in one unit of x'β."""

    def is_off(self, values: Iterable[float], by: Increment) -> bool:
        """Whether the rule of thumb misses the exact percentage for any of these."""
        pairs = ((self.shown(x, by, False), self.shown(x, by, True)) for x in values)
        return bool(self.logs) and any(abs(b - a) > _OFF * abs(a) for a, b in pairs)

    @property
    def in_log_points(self) -> "OutcomeScale":
        """For a change that is no percentage: a large slope at a point, or a difference."""
        return OutcomeScale(self.noun, "log point", 100 * self.logs)

    def shown(self, value: float, by: Increment, exact: bool) -> float:
        if not self.logs:
            return self.scale * value * by.size
        with np.errstate(over="ignore"):
            return 100 * (
                np.expm1(self.logs * value * by.exact) if exact else self.logs * value * by.size
            )

    def amount(self, shown: float, bare: bool = False) -> str:
        """A shown number with its unit. `bare` leaves off a unit that is a word."""
        number = numbers.text(shown, DIGITS)
        if self.logs:
            return f"{number}%"
        return number if bare or not self.unit else f"{number} {_units(self.unit, abs(shown))}"

    def change(self, value: float, by: Increment, exact: bool = False) -> str:
        """As "an increase of 8.63% in wage". An `exact` percentage has the rough one beside it."""
        way = "a decrease" if value < 0 else "an increase"
        amount, rough = (self.amount(abs(self.shown(value, by, own))) for own in (exact, False))
        beside = f" (exact; the usual approximation gives {rough})" * (amount != rough)
        return f"{way} of {amount} in {self.noun}{beside}"


def response(fit: Fit) -> OutcomeScale:
    """Return the scale on which the coefficients move the outcome: for a logit, the log-odds."""
    own = meaning(fit, fit.design.outcome)
    if fit.response.kind == "positive":
        return OutcomeScale(f"the expected value of {own.noun}", logs=1.0)
    if fit.response.kind == "probability":
        return OutcomeScale(f"the {fit.response.index_name} of {event(fit)}")
    if own.scale != "level":
        noun = f"1 + {own.noun}" if own.scale == "log1p" else own.noun
        return OutcomeScale(noun, logs=LOGS.get(own.scale, 1.0))
    if own.growth:
        return OutcomeScale(own.noun, "percentage point", own.growth.points)
    return (
        probability(fit) if is_dummy(fit, fit.design.outcome) else OutcomeScale(own.noun, own.unit)
    )


def probability(fit: Fit) -> OutcomeScale:
    return OutcomeScale(f"the probability of {event(fit)}", "percentage point", 100.0)


def event(fit: Fit) -> str:
    """Word the outcome that a probability is of."""
    if level := fit.response.level:
        return f"{meaning(fit, fit.design.outcome).noun} being {level}"
    return being([state(fit, fit.design.outcome, True)])
