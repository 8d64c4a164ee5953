"""Named variables: reading the lines `young = age < 30`, and writing them back."""

import re
from collections.abc import Iterator
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from nbreg.errors import NbregError, Span, listing
from nbreg.language.expressions import (
    TRUTHS,
    Call,
    Expr,
    Literal,
    Name,
    quote_name,
)
from nbreg.language.formula_checks import check_plain
from nbreg.language.functions import SAME
from nbreg.language.options import OPTIONS
from nbreg.language.parser import Parser
from nbreg.language.tokens import NAME, Token, tokenize, unquote
from nbreg.language.vocabulary import Definitions, defining
from nbreg.registry import REQUESTS

MAX_DEFINITIONS = 500
DEFINITION = re.compile(rf"^[^\S\n]*({NAME.pattern}|`(?:[^`\n]|``)+`)[^\S\n]*=(?!=)", re.MULTILINE)
_PYTHON_CALL = re.compile(r"[^\S\n]*((?!np\.)[^\W\d]\w*(?:\.\w+)+|regress|compare|simulate)[(\[]")
_FREE_TEXT = re.compile(r"\s*(?:title[^\S\n]*:|%%regress\b)[^\n]*\n?", re.IGNORECASE)


def take_definitions(text: str, old: Definitions = ()) -> tuple[Definitions, str]:
    """Read a cell's named variables, which join or replace the `old` ones.

    The text comes back with their lines turned into comments, so that all else keeps its place.
    """
    if not DEFINITION.search(text):
        return old, text
    lines: dict[str, Parser] = {}
    rest = list(text)
    for line in _defining_lines(text):
        if (name := _spelt(line.token)) in lines:
            raise NbregError(f"{name} is defined twice. Give this line another name.", line.span())
        if len(lines) + len(old) >= MAX_DEFINITIONS:
            raise NbregError(f"A cell may name {MAX_DEFINITIONS} variables.", line.span())
        if name in dict(old) and not dict(old)[name].alias:
            message = f"The model holds the value of {name}, not its name. Fit the cell again."
            raise NbregError(message, line.span())
        lines[name] = line
        start, end = line.token.start, line.tokens[-1].start
        rest[start:end] = re.sub(r"[^\n]", "#", text[start:end])
    lines = {name: Parser(definition_line(name, node)) for name, node in old} | lines
    known: dict[str, Expr] = {}
    for name in _in_order(lines):
        with defining(known.items()):
            known[name] = _read(name, lines[name])
    return tuple(known.items()), "".join(rest)


def definition_line(name: str, node: Expr) -> str:
    """Write the line that defines a named variable."""
    return f"{quote_name(name)} = {node.spell(quote_name)}"


def _defining_lines(text: str) -> Iterator[Parser]:
    """Yield the definitions. A line that goes on from the one above, as `b = 0` may, is none."""
    position = 0
    while DEFINITION.search(text, position):
        if free_text := _FREE_TEXT.match(text, position):
            position = free_text.end()
            continue
        if definition := DEFINITION.match(text, position):
            if call := _PYTHON_CALL.match(text, definition.end()):
                raise NbregError(
                    f"A line with = names a variable of the model, and cannot use {call[1]}. "
                    "Python code goes in a cell of its own.",
                    Span(text, *call.span(1)),
                )
            yield Parser(text, position)
        position = tokenize(text, position)[-1].end


def _spelt(token: Token) -> str:
    return unquote(token) if token.kind == "quoted" else token.text


def _in_order(lines: dict[str, Parser]) -> list[str]:
    """List the names as they were written, but each after those that its line uses."""
    uses = {
        name: [
            _spelt(token)
            for token, following in pairwise(line.tokens[2:])
            if _spelt(token) in lines and following.text not in ("(", "=")
        ]
        for name, line in lines.items()
    }
    places = {name: place for place, name in enumerate(lines)}
    if all(places[used] < places[name] for name in lines for used in uses[name]):
        return list(lines)
    try:
        return list(TopologicalSorter(uses).static_order())
    except CycleError as error:
        name, *others = error.args[1][:-1]
        through = f", through {listing(others)}" if others else ""
        raise NbregError(
            f"{name} is defined by itself{through}. A named variable never replaces a column, so "
            "give the new one a name of its own.",
            lines[name].span(),
        ) from None


def _read(name: str, line: Parser) -> Expr:
    """Read one definition. A constant or a list stands for its value, with no name."""
    span = line.span()
    if name in (*TRUTHS, "Intercept", "and", "or", "not", "in"):
        raise NbregError(f"{name} is a word of the language. Choose another name.", span)
    if name in OPTIONS or name in REQUESTS:
        raise NbregError(
            f"This line has two readings: the key {name}, which is written {name}: with a colon, "
            "or a named variable, which needs another name.",
            span,
        )
    line.position += 2
    node = line.expression()
    _finish(line, span)
    check_plain(node)
    if not node.variables:
        return replace(node, variable=name) if isinstance(node, Literal) else node
    if isinstance(node, Name) or node.alias:
        node = Call(SAME, (node,))
    return replace(node, alias=name, at=span)


def _finish(line: Parser, name: Span) -> None:
    if line.sees("~"):
        label = name.text[name.start : name.end]
        message = f'An = makes a variable. A model is named in quotes: "{label}": y ~ x.'
        raise NbregError(message, name)
    line.finish()
