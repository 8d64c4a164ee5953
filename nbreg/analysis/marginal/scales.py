"""What a variable is, read from its form and its label: a noun, a scale and a unit."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nbreg.design.stored_logs import log_twin
from nbreg.errors import NbregError
from nbreg.fitting import Fit
from nbreg.language.expressions import Binary, Call, Expr, Literal, Name, number_of
from nbreg.language.parser import Parser
from nbreg.tables.naming import naming_of

LOGS = {"log": 1.0, "log10": float(np.log(10)), "100log": 0.01}
"""The scales whose changes are proportional, and the natural logs in one unit of each."""

DEVIATION, POINT = "standard deviation", "percentage point"

_LOG_LABEL = re.compile(r"(?:natural )?(?:log|ln|logarithm)(?: of)? ([^()+\-*/]+)", re.IGNORECASE)
_CHANGE_LABEL = re.compile(r"change in (.+)|(.+?)(\)?) - \2(?:_1|\[(?:_n|t)-1\])\3", re.IGNORECASE)
_UNIT = re.compile(r"(.+?)(?:[,;] ?| \()(?:in )?([^,;()]+)\)?")
_NOT_A_NOUN = re.compile(
    r"[=*^<>\[]| [-+] |\)/|^\w+/\w+$|^(?:in|from) |^\d+(?:[-,]| to | or | thr)"
)
_TIME = r"(year|yr|month|mo|week|day|hour|minute|quarter)s\.?"
_SHORT = {"yr": "year", "mo": "month"}
_SIZES = {"100s?": "hundred", "1,?000s?|thous(?:ands?)?": "thousand"}
_SIZES |= {"mil(?:l?s?|lions?)": "million", "bil(?:l?s?|lions?)": "billion"}
_COUNT = re.compile(rf"{_TIME} ((?:of|with|in|at|since) [^,;]+)", re.IGNORECASE)
_PERCENT = re.compile(
    r"(?<!\d)(?<!\d )(?:\b(?:percent(?:age)?|perc|pct|per cent)\b|%)", re.IGNORECASE
)


class Growth(NamedTuple):
    """A rate of growth runs over some `periods`, and its unit is `points` percentage points."""

    points: float
    periods: int


@dataclass(frozen=True)
class Meaning:
    """A variable is the "level", "log", "log10", "100log" or "log1p" (`scale`) of a `noun`.

    `unit` is in the singular, and "" if it is not known. `state` completes "=1 if". A rate of
    `growth`, such as the change in a log, is a level that is told in percentage points.
    """

    noun: str
    scale: str = "level"
    unit: str = ""
    state: str = ""
    growth: Growth | None = None
    counts: str = ""
    """What a label such as "years of school" says that one unit is: "year of school"."""

    @property
    def title(self) -> str:
        """The noun without the quotes that set a label of the data apart in a sentence."""
        return re.sub("[“”]", "", self.noun)

    @property
    def quantity(self) -> str:
        """The words for what a percentage is of, which for log1p(x) is 1 + x."""
        return f"1 + {self.noun}" if self.scale == "log1p" else self.noun


def meaning(fit: Fit, node: Expr) -> Meaning:
    """Work out what a node measures. The `labels` option comes before the data's own label."""
    default = _unlabelled(fit, node)
    if (label := dict(fit.spec.labels).get(node)) is None:
        return default
    labelled = _from_label(fit, label, node.label, trusted=True)
    if default.unit == DEVIATION:
        return Meaning(labelled.noun, unit=DEVIATION)
    if default.growth:
        return Meaning(labelled.noun, growth=default.growth)
    return labelled if default.scale == "level" else replace(labelled, scale=default.scale)


def outcome_phrase(fit: Fit) -> str:
    """Name what `effect` and `predict` measure, such as "the probability that inlf = 1"."""
    outcome = naming_of(fit).of(fit.design.outcome)
    if target := fit.estimator.target:
        return f"the {target} of {outcome}"
    if phrase := fit.response.phrase:
        return phrase.replace("{}", outcome)
    if fit.response.kind != "probability" or fit.response.of_share:
        return outcome if fit.is_linear else f"the mean of {outcome}"
    if fit.response.level and not fit.response_name:
        return f"the probability of each level of {outcome}"
    return f"the probability that {outcome} = {fit.response.level or 1}"


def _unlabelled(fit: Fit, node: Expr) -> Meaning:
    """Work out what a node measures from its form, and from the data's own labels."""
    match node:
        case Name(name):
            if label := fit.sample.source.labels.get(name):
                return _from_label(fit, label, name)
            twin = log_twin(fit.sample, name)
            return Meaning(twin, "log") if twin else Meaning(name)
        case Call("I", (inner,)):
            return meaning(fit, inner)
        case Call("log", (Binary("+", a, b),)) if Literal(1.0) in (a, b):
            return Meaning(_plain(fit, b if a == Literal(1.0) else a), "log1p")
        case Call("log" | "log10" as scale, (Binary("*" | "/", a, b),)) if number_of(b):
            return Meaning(_plain(fit, a), scale)
        case Call("log" | "log10" | "log1p" as scale, (inner,)):
            return Meaning(_plain(fit, inner), scale)
        case Binary("*", Literal(100.0), inner) | Binary("*", inner, Literal(100.0)):
            if (operand := meaning(fit, inner)).scale == "log":
                return replace(operand, scale="100log")
            if growth := operand.growth:
                return replace(operand, growth=growth._replace(points=growth.points / 100))
        case Call("zscore", (inner,)):
            return Meaning(_plain(fit, inner), unit=DEVIATION)
        case Call("lag" | "lead" as shift, (inner, *periods)):
            operand, n = meaning(fit, inner), int(number_of(periods[0]) or 1) if periods else 1
            when = f"{'one period' if n == 1 else f'{n} periods'} "
            when += "earlier" if shift == "lag" else "later"
            return replace(operand, noun=f"{operand.noun} {when}", state="", counts="")
        case Call("diff", (inner, *periods)):
            return _change(meaning(fit, inner), int(number_of(periods[0]) or 1) if periods else 1)
        case Binary("-", now, before) if before in _lags_of(now):
            return _change(meaning(fit, now))
        case Binary("/", Call("diff", (level,)), before) | Binary(
            "-", Binary("/", level, before), Literal(1.0)
        ) if before in _lags_of(level):
            return _change(Meaning(_plain(fit, level), "log"))
    return Meaning(node.label)


def _lags_of(node: Expr) -> list[Expr]:
    """List the ways to write a node's value one period earlier: lag(log(x)), and log(lag(x))."""
    lags: list[Expr] = [Call("lag", (node,))]
    if isinstance(node, Call) and len(node.children) == 1:
        lags += [Call(node.function, (inner,)) for inner in _lags_of(node.children[0])]
    return lags


def _change(of: Meaning, periods: int = 1) -> Meaning:
    """Return the meaning of a change over some periods. That of a log is a rate of growth."""
    noun = f"{of.quantity} over {periods} periods" if periods > 1 else of.quantity
    if of.scale == "level":
        return Meaning(f"the change in {noun}", unit=of.unit)
    return Meaning(f"the growth of {noun}", growth=Growth(100 * LOGS.get(of.scale, 1.0), periods))


def _plain(fit: Fit, node: Expr) -> str:
    """Return the noun for a node that is a plain level, and else the node as it is written."""
    operand = meaning(fit, node)
    return operand.noun if operand.scale == "level" and operand.unit != DEVIATION else node.label


def _from_label(fit: Fit, label: str, name: str, trusted: bool = False) -> Meaning:
    """Read a noun, a scale and a unit from a label.

    The user's own is `trusted` to be a noun. The data's is quoted, or passed over if a formula.
    """
    label = " ".join(label.split())
    if state := re.fullmatch(r"= ?1,? (?:if )?(.+)", label):
        return Meaning(name, state=state[1])
    if change := _CHANGE_LABEL.fullmatch(label):
        changed = _described(fit, change[1] or change[2] + change[3], name)
        if changed.scale != "level":
            return _change(changed)
    if words := _LOG_LABEL.fullmatch(label):
        return Meaning(words[1], "log")
    if re.match(r"(?:log|ln)\w* ?\(", label, re.IGNORECASE):
        return _from_formula(fit, label[0].lower() + label[1:], name)
    noun, unit = label, ""
    if (split := _UNIT.fullmatch(label)) and (unit := _unit(split[2])):
        noun = split[1]
    elif lead := re.fullmatch(rf"(?:(.+) )?in {_TIME}", label):
        noun, unit = lead[1] or name, _SHORT.get(lead[2], lead[2])
    elif _PERCENT.search(label):
        unit = POINT
    counts = ""
    if count := _COUNT.fullmatch(noun):
        counts = f"{_SHORT.get(time := count[1].lower(), time)} {count[2]}"
    if not trusted and noun != name:
        noun = name if _NOT_A_NOUN.search(re.split("[,;:] ", noun)[0]) else f"“{noun}”"
    return Meaning(noun, unit=unit, counts=counts)


def _described(fit: Fit, words: str, name: str) -> Meaning:
    """Work out what part of the label of `name` stands for: another column, or plain words."""
    labels = fit.sample.source.labels
    # A label that refers to another change could lead back to this one.
    if words in fit.sample.source.names and not _CHANGE_LABEL.fullmatch(labels.get(words, "")):
        return meaning(fit, Name(words))
    return _from_label(fit, words, name)


def _from_formula(fit: Fit, label: str, name: str) -> Meaning:
    """Read a label such as log(wage). One that says more, such as a difference, is a level."""
    try:
        node = Parser.read(label, Parser.expression)
    except NbregError:
        inner = re.fullmatch(r"(?:log|ln) ?\(([^()+]+)\)", label)
        return Meaning(inner[1], "log") if inner else Meaning(name)
    if not isinstance(node, Call) or Name(name) in node.variables:
        return Meaning(name)
    return _unlabelled(fit, node)


def _unit(text: str) -> str:
    """Name a unit in the singular, as "thousand dollar" for "$1000s", or return "" for none."""
    text = text.strip(" .").lower()
    if _PERCENT.fullmatch(text):
        return POINT
    if time := re.fullmatch(_TIME, text):
        return _SHORT.get(time[1], time[1])
    rest = re.sub(r"(?:of )?(?:\$|dollars)", "", text).strip()
    money = "dollar" if rest != text else ""
    for pattern, size in _SIZES.items():
        if re.fullmatch(pattern, rest):
            return f"{size} {money}".strip()
    if money and re.fullmatch(r"(?:\d{4})?", rest):
        return money
    return text[:-1] if text in ("ounces", "pounds", "euros", "miles", "cents", "grams") else ""
