"""Translating a Stata estimation command, for the message that a cell with one gets."""

import re
from collections import Counter

_COMMAND = re.compile(
    r"""(?:\.\s+)?(?:qui(?:etly)?:?\s+)?
    (?P<command>reg(?:r|re|res|ress)?|areg|reghdfe|xtreg|ivreg2?|ivregress\s+2sls
        |[om]?logit|o?probit|poisson|nbreg|tobit|qreg|prais|heckman|fracreg\s+(?:logit|probit))
    \s(?P<variables>(?:[^,\[(~]|\([^()]*\))+?)
    (?:\sif\s(?P<condition>(?:[^,\[(]|\([^()]*\))+))?
    (?:\[(?P<weights>[^\]]*)\]\s*)?
    (?:,(?P<options>.*))?""",
    re.VERBOSE,
)
_INSTRUMENTED = re.compile(r"\(([^()=]+)=([^()=]+)\)")
_OPTION = re.compile(r"(\w+)(?:\(([^()]*)\))?")
_WITH_BASE = re.compile(r"\bi?b(\d+)\.(\w+)")
_PREFIXES = {"": "{}", "c": "{}", "i": "C({})", "l": "lag({})", "f": "lead({})", "d": "diff({})"}
_FAMILIES = {
    **{name: name for name in ("logit", "probit", "poisson", "tobit")},
    "fracreg logit": "logit",
    "fracreg probit": "probit",
    "ologit": "ordered logit",
    "oprobit": "ordered probit",
    "mlogit": "multinomial",
    "nbreg": "negbin",
}
_METHODS = {"qreg": "quantile: 0.5", "prais": "serial: ar1\n    time: TIME"}
_REMARKS = {
    "xtreg": "For UNIT, put the column that you gave to xtset.",
    "prais": "For TIME, put the column that you gave to tsset.",
    "heckman": "These are Heckman's two steps, as with Stata's option twostep.",
}
_WEIGHTS = {"aweights": "", "pweights": "sampling ", "fweights": "frequency "}
_LONGEST = 2_000


def translate(line: str) -> str:
    """Return a message with the lines that stand for a Stata command, or "" for other text."""
    line = " ".join(line.partition("//")[0].split())
    bases = {name: level for level, name in _WITH_BASE.findall(line)}
    match = _COMMAND.fullmatch(_WITH_BASE.sub(r"i.\2", line)) if len(line) <= _LONGEST else None
    if not match or not (variables := _INSTRUMENTED.sub(" ", match["variables"]).split()):
        return ""
    outcome, *regressors = variables
    terms, after_bars, lines, left_out = _terms(regressors) or "1", [], [], []
    if family := _FAMILIES.get(match["command"]):
        lines.append(f"family: {family}")
    if match["condition"]:
        lines.append(f"where: {match['condition'].replace('~=', '!=').strip()}")
    if match["weights"]:
        kind, _, weights = (part.strip() for part in match["weights"].partition("="))
        kinds = [ours for theirs, ours in _WEIGHTS.items() if theirs.startswith(kind)]
        if weights and kinds:
            lines.append(f"weights: {kinds[0]}{weights}")
        else:
            left_out.append(f"[{match['weights']}]")
    command, errors, limits = match["command"], "", {}
    is_panel, method = command == "xtreg", _METHODS.get(command)
    for option in _OPTION.finditer(match["options"] or ""):
        words = (option[2] or "").replace(",", " ").split()
        name, *values = words if option[1] == "vce" and words else (option[1], *words)
        if "robust".startswith(name):
            errors = errors or ("cluster UNIT" if is_panel else "robust")
        elif name in ("hc2", "hc3"):
            errors = name
        elif "cluster".startswith(name) and values:
            errors = f"cluster {', '.join(values).replace('#', ':')}"
        elif "absorb".startswith(name) and values:
            after_bars.append(" + ".join(values).replace("i.", "").replace("#", ":"))
        elif name == "fe" and is_panel:
            after_bars.append("UNIT")
        elif name.startswith("noc"):
            terms += " - 1"
        elif "level".startswith(name) and values:
            lines.append(f"level: {values[0]}%")
        elif name in ("ll", "ul") and values and command == "tobit":
            limits[name] = values[0]
        elif "quantile".startswith(name) and values and command == "qreg":
            method = f"quantile: {values[0] if '.' in values[0] else values[0] + '/100'}"
        elif "select".startswith(name) and values and command == "heckman":
            selector, _, explaining = " ".join(values).rpartition("=")
            selector = selector.strip() or f"not missing({outcome})"
            method = f"selection: {selector} ~ {_terms(explaining.split())}"
        elif name in ("offset", "exposure") and values:
            terms += f" + offset({values[0] if name == 'offset' else f'log({values[0]})'})"
        elif "baseoutcome".startswith(name) and values and command == "mlogit":
            bases[outcome] = values[0]
        elif name not in ("small", "re", "noabsorb") and not (
            name == "twostep" and command == "heckman"
        ):
            left_out.append(option[0])
    if bases:
        lines.append(f"base: {', '.join(map(' = '.join, bases.items()))}")
    if limits:
        method = f"limits: {limits.get('ll', 'none')}, {limits.get('ul', 'none')}"
    if method:
        lines.append(method)
    if is_panel and "UNIT" not in after_bars:
        after_bars.append("random(UNIT)")
    if instrumented := _INSTRUMENTED.search(match["variables"]):
        after_bars.append(" ~ ".join(_terms(side.split()) for side in instrumented.groups()))
    formula = " | ".join([f"{_factor(outcome)} ~ {terms}", *after_bars])
    cell = [formula, *lines, f"se: {errors}"] if errors else [formula, *lines]
    message = ["This is a Stata command. In nbreg, write:", *(f"    {line}" for line in cell)]
    if command in _REMARKS:
        message.append(_REMARKS[command])
    if left_out:
        message.append(f"This translation leaves out {' and '.join(left_out)}.")
    return "\n".join(message)


def _terms(words: list[str]) -> str:
    return " + ".join(map(_term, words))


def _term(word: str) -> str:
    """Translate a product, in which Stata takes a variable with no prefix as categories."""
    parts = re.split("#+", word)
    if len(parts) == 1:
        return _factor(word)
    powers = Counter(_factor(part if "." in part else f"i.{part}") for part in parts)
    if "##" not in word:
        return ":".join(_power(factor, power) for factor, power in powers.items())
    sums = [" + ".join(_power(x, p + 1) for p in range(power)) for x, power in powers.items()]
    return "*".join(f"({text})" if "+" in text and len(sums) > 1 else text for text in sums)


def _power(factor: str, power: int) -> str:
    return f"{factor}^{power}" if power > 1 else factor


def _factor(word: str) -> str:
    prefix, _, name = word.rpartition(".")
    if shift := re.fullmatch(r"([lf])(\d+)", prefix.lower()):
        return _PREFIXES[shift[1]].format(f"{name}, {shift[2]}")
    return _PREFIXES[prefix.lower()].format(name) if prefix.lower() in _PREFIXES else word
