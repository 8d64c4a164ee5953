"""What a variable is, read from its form and its label: a noun, a scale and a unit."""

import re
from dataclasses import dataclass, replace

import numpy as np

from nbreg.data.columns import Array, Labels
from nbreg.data.source import Chunk
from nbreg.errors import NbregError
from nbreg.fitting import Fit
from nbreg.language.expressions import Binary, Call, Expr, Literal, Name, number_of
from nbreg.language.parser import Parser
from nbreg.tables.naming import naming_of

LOGS = {"log": 1.0, "log10": float(np.log(10)), "100log": 0.01}
"""The scales whose changes are proportional, and the natural logs in one unit of each."""

DEVIATION = "standard deviation"

_LOG_LABEL = re.compile(r"(?:natural )?(?:log|ln|logarithm)(?: of)? ([^()+\-*/]+)", re.IGNORECASE)
_LOG_PREFIXES = ("log_", "ln_", "l_", "log", "ln", "l")
_PLAINLY_LOG = re.compile(r"(?:log_|ln_|(?:log|ln|l)(?=(?:wage|salary|price|sales|income)$))(.+)")
_UNIT = re.compile(r"(.+?)(?:[,;] ?| \()(?:in )?([^,;()]+)\)?")
_NOT_A_NOUN = re.compile(
    r"[=*^<>\[]| [-+] |\)/|^\w+/\w+$|^(?:in|from) |^\d+(?:[-,]| to | or | thr)"
)
_TIME = r"(year|yr|month|mo|week|day|hour|minute|quarter)s\.?"
_SHORT = {"yr": "year", "mo": "month"}
_SIZES = {"100s?": "hundred", "1,?000s?|thous\\w*": "thousand", "mill?\\w*": "million"}
_SIZES |= {"bill?\\w*": "billion"}
_PERCENT = re.compile(r"^(?:percent(?:age)?\b|perc\b|%)|\bas (?:a )?(?:percent|%)", re.IGNORECASE)


@dataclass(frozen=True)
class Meaning:
    """`scale` is "level", "log", "log10", "100log" or "log1p" of what `noun` names.

    `unit` is in the singular, and "" if it is not known. `state` completes "=1 if".
    """

    noun: str
    scale: str = "level"
    unit: str = ""
    state: str = ""


def meaning(fit: Fit, node: Expr) -> Meaning:
    """The `labels` option comes before the data's own label."""
    found = _unlabelled(fit, node)
    if (label := dict(fit.spec.labels).get(node)) is None:
        return found
    own = _from_label(fit, label, node.label, trusted=True)
    if found.unit == DEVIATION:
        return Meaning(own.noun, unit=DEVIATION)
    return own if found.scale == "level" else replace(own, scale=found.scale)


def outcome_phrase(fit: Fit) -> str:
    """What the scale of `effect` and `predict` measures."""
    outcome = naming_of(fit).of(fit.design.outcome)
    if fit.spec.family == "poisson":
        return f"the mean of {outcome}"
    return outcome if fit.spec.family == "linear" else f"the probability that {outcome} = 1"


def _unlabelled(fit: Fit, node: Expr) -> Meaning:
    match node:
        case Name(name):
            if label := fit.sample.source.labels.get(name):
                return _from_label(fit, label, name)
            return Meaning(logged, "log") if (logged := _log_of(fit, name)) else Meaning(name)
        case Call("I", (inner,)):
            return meaning(fit, inner)
        case Call("log", (Binary("+", a, b),)) if Literal(1.0) in (a, b):
            return Meaning(_plain(fit, b if a == Literal(1.0) else a), "log1p")
        case Call("log" | "log10" as scale, (Binary("*" | "/", a, b),)) if number_of(b):
            return Meaning(_plain(fit, a), scale)
        case Call("log" | "log10" | "log1p" as scale, (inner,)):
            return Meaning(_plain(fit, inner), scale)
        case Binary("*", Literal(100.0), inner) | Binary("*", inner, Literal(100.0)) if (
            own := meaning(fit, inner)
        ).scale == "log":
            return replace(own, scale="100log")
        case Call("zscore", (inner,)):
            return Meaning(_plain(fit, inner), unit=DEVIATION)
        case Call("lag" | "lead" as shift, (inner, *periods)):
            own, n = meaning(fit, inner), int(number_of(periods[0]) or 1) if periods else 1
            when = f"{'one period' if n == 1 else f'{n} periods'} "
            when += "earlier" if shift == "lag" else "later"
            return replace(own, noun=f"{own.noun} {when}", state="")
        case Call("diff", (inner,)) if (own := meaning(fit, inner)).scale == "level":
            return Meaning(f"the change in {own.noun}", unit=own.unit)
    return Meaning(node.label)


def _plain(fit: Fit, node: Expr) -> str:
    own = meaning(fit, node)
    return own.noun if own.scale == "level" and own.unit != DEVIATION else node.label


def _from_label(fit: Fit, label: str, name: str, trusted: bool = False) -> Meaning:
    label = " ".join(label.split())
    if state := re.fullmatch(r"= ?1,? (?:if )?(.+)", label):
        return Meaning(name, state=re.sub(r", \d{4}$", "", state[1]))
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
        unit = "percentage point"
    if not trusted:
        noun = re.sub(r"^# ?(?:of )?", "number of ", re.split(r"[,;:] ", noun)[0])
        noun = name if _NOT_A_NOUN.search(noun) else noun
    return Meaning(re.sub(r"^(?:number|percent\b)", r"the \g<0>", noun), unit=unit)


def _from_formula(fit: Fit, label: str, name: str) -> Meaning:
    """A label such as log(wage). One that says more, as a difference of logs does, is a level."""
    try:
        node = Parser.read(label, Parser.expression)
    except NbregError:
        inner = re.fullmatch(r"(?:log|ln) ?\(([^()+]+)\)", label)
        return Meaning(inner[1], "log") if inner else Meaning(name)
    if not isinstance(node, Call) or Name(name) in node.variables:
        return Meaning(name)
    return _unlabelled(fit, node)


def _unit(text: str) -> str:
    """ "thousand dollar" for "$1000s"; "" for what is no unit."""
    text = text.strip(" .").lower()
    if text in ("%", "percent"):
        return "percentage point"
    if time := re.fullmatch(_TIME, text):
        return _SHORT.get(time[1], time[1])
    rest = re.sub(r"(?:of )?(?:\$|dollars)", "", text).strip()
    money = "dollar" * (rest != text)
    for pattern, size in _SIZES.items():
        if re.fullmatch(pattern, rest):
            return f"{size} {money}".strip()
    if money and re.fullmatch(r"(?:\d{4})?", rest):
        return money
    return text[:-1] if text in ("ounces", "pounds", "euros", "miles", "cents", "grams") else ""


def _log_of(fit: Fit, name: str) -> str:
    """For lwage, "wage". Where the data holds both, their values decide, and else the name."""
    source = fit.sample.source
    stems = (name.removeprefix(prefix) for prefix in _LOG_PREFIXES if name.startswith(prefix))
    stem = next((own for own in stems if own in source.names), "")
    if not stem or not source.has(name):
        return plain[1] if (plain := _PLAINLY_LOG.fullmatch(name)) else ""

    def agreement(chunk: Chunk) -> Array:
        log, level = chunk.columns[name], chunk.columns[stem]
        if isinstance(log, Labels) or isinstance(level, Labels):
            return np.zeros(2)
        if log.dtype.kind not in "fiu" or level.dtype.kind not in "fiu":
            return np.zeros(2)
        both = np.isfinite(log) & (level > 0)
        close = np.isclose(log[both], np.log(level[both].astype(float)), rtol=1e-4, atol=1e-4)
        return np.array([close.sum(), both.sum()])

    agree, compared = fit.sample.once(
        ("log of", name), lambda: source.fold([name, stem], agreement, lambda a, b: a + b)
    )
    return stem if 0 < agree == compared else ""
