"""Reading a cell: formulas, and the option and request lines under them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from nbreg.errors import NbregError, Span, suggest
from nbreg.language import variables
from nbreg.language.definitions import take_definitions
from nbreg.language.expressions import Binary
from nbreg.language.formulas import read_formulas
from nbreg.language.options import OPTIONS, read_title
from nbreg.language.parser import Parser
from nbreg.language.spec import CellSpec, Request, Spec, check_columns, settled
from nbreg.language.terms import Formula
from nbreg.language.tokens import unquote
from nbreg.language.vocabulary import Definitions, defining
from nbreg.registry import VERBS, WITHOUT_FORMULA

_SKIPPED = re.compile(r"[^\S\n]*(?:(?:#|%%regress\b)[^\n]*)?(?:\n|\Z)")
_LINE = re.compile(
    r"(?P<indent>[^\S\n]*)(?:(?P<key>[A-Za-z_]+)"
    r"(?:[^\S\n]*:(?=\s|\Z)|(?=[^\S\n]*(?:\n|\Z)|[^\S\n]+#)))?"
)
_KEYS = (*OPTIONS, *VERBS)
_KINDS_OF_LINE = (
    "A formula has ~ after the outcome, as in wage ~ educ, and %%regress? lists the keys. Python "
    'code, such as m.save("table.tex"), goes in a cell of its own.'
)
_OTHER_NAMES = {
    "cluster": "se: cluster firm",
    "robust": "se: robust",
    "vif": "collinearity",
    "margins": "effect: educ",
    "lincom": "estimate: a + b",
    **dict.fromkeys(["vce", "vcov", "cov_type"], "se: robust"),
    **dict.fromkeys(["if", "subset", "filter"], "where: female == 1"),
    **dict.fromkeys(["absorb", "fe"], "y ~ x | firm + year"),
}


class NoFormulaError(NbregError):
    """A cell has no formula. One that `describes` the data can do without."""

    def __init__(self, requests: Sequence[Request] = ()) -> None:
        super().__init__(
            "There is no formula. Write one such as wage ~ educ + exper, or the line describe to "
            "see the data."
        )
        self.describes = any(request.verb in WITHOUT_FORMULA for request in requests)


@dataclass
class _Block:
    """A block holds the lines that belong to one formula, or to all."""

    options: dict[str, Any] = field(default_factory=dict)
    requests: list[Request] = field(default_factory=list)


def parse(
    text: str, options: Mapping[str, object] | None = None, old: Spec | None = None
) -> CellSpec:
    """Read a cell, and lay Python keywords over it. `old` is a Spec that the text changes."""
    specs, requests, stated = _columns(text, options or {}, old)
    if len(specs) == 1 and requests:
        specs, requests = [replace(specs[0], requests=(*specs[0].requests, *requests))], ()
    return CellSpec(settled(specs, stated), requests)


def updated(model: Spec | CellSpec, text: str, options: Mapping[str, object]) -> CellSpec:
    """Lay lines of a cell and Python keywords over each column of a model that was read before."""
    cell = model if isinstance(model, CellSpec) else CellSpec((model,))
    changed = [_columns(text, options, old) for old in cell.specs]
    if any(len(specs) > 1 for specs, _, _ in changed):
        raise NbregError("update takes one formula. Set results side by side with compare.")
    _, requests, stated = changed[0]
    new = settled([specs[0] for specs, _, _ in changed], stated)
    is_same = [spec.formula for spec in new] == [spec.formula for spec in cell.specs]
    return CellSpec(new, (*cell.requests, *requests) if is_same or not text else requests)


def _columns(
    text: str, options: Mapping[str, object], old: Spec | None
) -> tuple[list[Spec], tuple[Request, ...], set[str]]:
    """Return each formula's Spec, the requests that they share, and the options that are stated."""
    if not isinstance(text, str):
        raise NbregError(
            f'The model comes first, as text: regress("y ~ x", data). Got {type(text).__name__}.'
        )
    definitions, text = take_definitions(text, old.definitions if old else ())
    old = old and _redefined(old, definitions)
    with defining(definitions):
        columns, shared = _read(text, [old.formula] if old else [])
    if not columns:
        if old is None:
            raise NoFormulaError(shared.requests)
        columns = [(old.name, old.formula, _Block())]
    specs, stated = [], set(options)
    for name, formula, indented in columns:
        changes = {**shared.options, **indented.options, **({"name": name} if name else {})}
        if "where" in shared.options and "where" in indented.options:
            changes["where"] = Binary("and", shared.options["where"], indented.options["where"])
        # Requests about the old formula may mean nothing under a new one.
        kept = old.requests if old and formula == old.formula else ()
        changes |= {"formula": formula, "requests": (*kept, *indented.requests)}
        spec = replace(old, **changes) if old else Spec(**changes, definitions=definitions)
        specs.append(spec.with_options(options))
        stated.update(changes)
    return specs, tuple(shared.requests), stated


def _redefined(spec: Spec, definitions: Definitions) -> Spec:
    """Return the spec with these named variables, read again if one of its own has changed."""
    renamed = replace(spec, definitions=definitions)
    if set(spec.definitions) <= set(definitions):
        return renamed
    return replace(parse(str(replace(renamed, requests=()))).specs[0], requests=spec.requests)


def _read(text: str, above: list[Formula]) -> tuple[list[tuple[str, Formula, _Block]], _Block]:
    """Return each formula with its name and the lines indented under it, and the shared lines."""
    columns: list[tuple[str, Formula, _Block]] = []
    shared = _Block()
    position = depth = 0
    while position < len(text):
        if skipped := _SKIPPED.match(text, position):
            position = skipped.end()
            continue
        line = _LINE.match(text, position)
        assert line is not None
        indent = len(line["indent"].expandtabs(4))
        if line["key"]:
            block = columns[-1][2] if columns and indent > depth else shared
            position = _read_key(text, line, block)
            continue
        parser = _formula_parser(text, position)
        name = _column_name(parser)
        above, block = read_formulas(parser, above), _Block()
        parser.finish()
        columns += [(name, formula, block) for formula in above]
        span = above[0].outcome.at
        check_columns(len(columns), f"This makes {len(columns):,} columns or more", span)
        position, depth = parser.token.end, indent
    if len(columns) == 1 and (twice := sorted(columns[0][2].options.keys() & shared.options)):
        raise NbregError(f"{twice[0]} is given twice. Keep one line.")
    return columns, shared


def _formula_parser(text: str, start: int) -> Parser:
    """Return a parser of the formula at `start`, or say what a line that has no ~ may be."""
    line = text[start:].partition("\n")[0]
    span = Span(text, start + len(line) - len(line.lstrip()), start + len(line))
    try:
        parser = Parser(text, start)
        if any(token.text == "~" for token in parser.tokens) and "~=" not in line:
            return parser
    except NbregError:
        if "~" in line.replace("~=", ""):
            raise
    from nbreg.language.stata import translate

    if translation := translate(line):
        raise NbregError(translation, span)
    if (key := re.split(r"\W", line.strip())[0].lower()) in _KEYS:
        example = f"{key}: {OPTIONS[key].example if key in OPTIONS else '...'}"
        raise NbregError(f"A colon and a space follow a key: {example}", span)
    raise NbregError(f"This line is neither a formula nor an option. {_KINDS_OF_LINE}", span)


def _column_name(parser: Parser) -> str:
    """Read the `"OLS":` before a formula, if it is there."""
    first = parser.token
    if first.kind != "text" or parser.peek().text != ":":
        return ""
    parser.position += 2
    return unquote(first)


def _read_key(text: str, line: re.Match[str], block: _Block) -> int:
    """Add an option or a request to `block`, and give the start of the next line."""
    key, span = line["key"].lower(), Span(text, *line.span("key"))
    rest = text[line.end() :].partition("\n")[0]
    if key not in _KEYS:
        raise NbregError(_unknown_key(line["key"], rest), span)
    if key in block.options:
        raise NbregError(f"{key} is given twice. Put all of it on one line.", span)
    if key == "title":
        block.options[key] = read_title(rest)
        return line.end() + len(rest) + 1
    parser = Parser(text, line.end())
    if key in VERBS:
        block.requests.append(_request(key, parser))
    elif parser.done:
        raise NbregError(f"{key} needs a value, as in {key}: {OPTIONS[key].example}", span)
    else:
        block.options[key] = OPTIONS[key].read(parser)
        parser.finish()
    return parser.tokens[-1].end


def _request(verb: str, parser: Parser) -> Request:
    """Return the request whose text is the rest of the line, with its `@name` values."""
    text, start, end = parser.text, parser.token.start, parser.tokens[-1].start
    values = {
        token.text[1:]: variables.value_of(token.text[1:], Span(text, token.start, token.end))
        for token in parser.tokens
        if token.kind == "variable"
    }
    return Request(verb, text[start:end], values, Span(text, start, end))


def _unknown_key(key: str, rest: str) -> str:
    if key.lower() in _OTHER_NAMES:
        return f"There is no key {key}. Write it as {_OTHER_NAMES[key.lower()]}"
    near = suggest(key, _KEYS)
    if "~" in rest and near == ".":
        return f'There is no key {key}. A column\'s name goes in quotes: "{key}": {rest.strip()}'
    if near == ".":
        return f"There is no key {key}. {_KINDS_OF_LINE}"
    return f"There is no key {key}{near}"
