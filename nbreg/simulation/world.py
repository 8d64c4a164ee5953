"""Reading a simulation's cell: the world's lines, the truth, and the models as in any cell."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from nbreg.errors import NbregError, Span, listing, suggest
from nbreg.language import variables
from nbreg.language.cells import parse
from nbreg.language.expressions import COMPARISON, Expr, Name, is_call, number_of, write_constant
from nbreg.language.formula_checks import check_plain
from nbreg.language.functions import ALIASES, CHOICES, EXTREMES, SMOOTH, USAGE
from nbreg.language.parser import Parser
from nbreg.language.spec import CellSpec
from nbreg.language.tokens import Token
from nbreg.simulation.draws import DISTRIBUTIONS, ROW, Draws, SimulatedSource
from nbreg.simulation.recursion import recursive_series

MAX_N = 1_000_000
MAX_REPEATS = 100_000
MAX_VALUES = 10**10
"""This limits rows, times repeats, times the world's variables and the models' terms."""
MAX_FITS = 1_000_000
MAX_LINES = 200

_TITLE = re.compile(r"[^\S\n]*title[^\S\n]*:[^\n]*\n?", re.IGNORECASE)
_NOT_CONSTANT = {*USAGE, *DISTRIBUTIONS} - {*SMOOTH, *EXTREMES, *CHOICES}


class Settings(NamedTuple):
    """The settings are the size of a sample, the number of samples, and the seed."""

    n: int = 200
    repeats: int = 1000
    seed: int = 1

    def __str__(self) -> str:
        return ", ".join(f"{key} = {value}" for key, value in self._asdict().items())

    def changed(self, changes: Mapping[str, object]) -> "Settings":
        """Return the settings with these changes, each a whole number within its limits."""
        limits = {"n": (2, MAX_N), "repeats": (2, MAX_REPEATS), "seed": (0, 2**53)}
        checked = {}
        for key, value in changes.items():
            if key not in limits:
                raise NbregError(f"There is no setting {key}. There are {listing(limits)}.")
            low, high = limits[key]
            number: Any = value if isinstance(value, int | float | np.number) else np.nan
            if not low <= number <= high or number % 1:
                raise NbregError(f"{key} must be a whole number from {low} to {high:,}.")
            checked[key] = int(number)
        return self._replace(**checked)


class _WorldParser(Parser):
    """This parser knows the draws, such as normal(), beside the usual functions."""

    functions = USAGE | {
        name: (law.defaults.count(None), len(law.defaults), law.usage)
        for name, law in DISTRIBUTIONS.items()
    }

    def _call(self, name: Token) -> Expr:
        function, start = name.text.removeprefix("np."), self.position
        try:
            return super()._call(name)
        except NbregError as error:
            if function in DISTRIBUTIONS and self.sees("="):
                usage = DISTRIBUTIONS[function].usage
                message = f"Give the values in order, without their names: {usage}."
                raise NbregError(message, error.at) from None
            if self.position == start and ALIASES.get(function, function) not in self.functions:
                draws = listing(law.usage.rpartition(" or ")[2] for law in DISTRIBUTIONS.values())
                raise NbregError(f"{error.message} The draws are {draws}.", error.at) from None
            raise


@dataclass(frozen=True)
class World:
    """A world is a parsed cell. `frozen` holds the notebook's `@name` values as they were then."""

    text: str
    settings: Settings
    constants: Mapping[str, float]
    knobs: Mapping[str, Span]
    """These are the constants that are written as one number, with where that number stands."""
    lines: Mapping[Name, Expr]
    truth: Mapping[Expr, float]
    cell: CellSpec
    frozen: Mapping[str, Any]

    @cached_property
    def recursive(self) -> set[Name]:
        """Return the variables that depend on their own past."""
        return {name for name, node in self.lines.items() if name in node.variables}

    def draw(
        self, repeat: int, rows: int = 0, held: Mapping[Name, float] | None = None
    ) -> SimulatedSource:
        """Return a sample, which depends on the seed and on the number of its repeat alone.

        It has n rows, or else `rows`. A variable that is `held` has that value in each of them.
        """
        n, _, seed = self.settings
        draws = Draws(rows or n, self.constants, np.random.default_rng([seed, repeat]))
        for name, node in self.lines.items():
            # A held variable is drawn too, to keep the later luck.
            is_recursive = name in self.recursive
            column = recursive_series(name, node, draws) if is_recursive else draws.column(node)
            draws.columns[name] = np.full(draws.n, held[name]) if held and name in held else column
        return SimulatedSource(draws)

    def rewritten(self, values: Mapping[str, Any]) -> str:
        """Return the cell's text with other values for some of the `knobs`."""
        text = self.text
        for name in sorted(values, key=lambda name: -self.knobs[name].start):
            _, start, end = self.knobs[name]
            text = text[:start] + write_constant(values[name]) + text[end:]
        return text


def read_world(text: str, settings: Settings) -> World:
    """Read the lines `name = ...` and `truth:`, and parse the rest as a cell of models."""
    if not isinstance(text, str):
        raise NbregError(f"The world comes first, as text. Got {type(text).__name__}.")
    reader, frozen = _WorldReader(settings), _notebook_values(text)
    rest = list(text)
    for parser in _logical_lines(text):
        with variables.namespace(frozen | reader.constants):
            if reader.read(parser):
                start, end = parser.tokens[0].start, parser.token.start
                rest[start:end] = re.sub(r"[^\n]", "#", text[start:end])  # offsets stay true
    with variables.namespace(frozen | reader.constants):
        cell = parse("".join(rest))
        truth = reader.truth()
    _check_cell(cell, reader, settings)
    return World(text, settings, reader.constants, reader.knobs, reader.lines, truth, cell, frozen)


def _logical_lines(text: str) -> Iterator[Parser]:
    position = 0
    while position < len(text):
        if title := _TITLE.match(text, position):
            position = title.end()
        else:
            yield (parser := _WorldParser(text, position))
            position = parser.tokens[-1].end


def _notebook_values(text: str) -> dict[str, Any]:
    """Return the notebook's values that the text names with @, but not the world's constants."""
    values, defined = {}, {"n"}
    for line in _logical_lines(text):
        for token in line.tokens:
            if token.kind == "variable" and (name := token.text[1:]) not in defined:
                values[name] = variables.value_of(name, Span(text, token.start, token.end))
        if line.peek().text == "=":
            defined.add(line.token.text)
    return values


class _WorldReader:
    """This collects the constants, the variables and the truth line, as it meets them."""

    def __init__(self, settings: Settings) -> None:
        self.constants: dict[str, float] = {"n": float(settings.n)}
        self.knobs: dict[str, Span] = {}
        self.lines: dict[Name, Expr] = {}
        self._truth: Parser | None = None
        self._model_indent = np.inf

    @property
    def names(self) -> list[str]:
        return [*self.constants, *(name.name for name in self.lines), ROW]

    def read(self, parser: Parser) -> bool:
        """Read the line if it belongs to the world, and return whether it does."""
        first = parser.token
        indent = first.start - parser.text.rfind("\n", 0, first.start)
        if parser.sees("truth") and parser.peek().text == ":":
            if self._truth or indent > self._model_indent:
                message = "One truth line serves all models. Write it once, and do not indent it."
                raise NbregError(message, parser.span())
            self._truth = _WorldParser(parser.text, parser.peek().end)
            parser.position = len(parser.tokens) - 1
        elif first.kind in ("name", "quoted") and parser.peek().text == "=":
            self._define(parser)
        else:
            if any(token.text == "~" for token in parser.tokens):
                self._model_indent = indent
                _check_no_draw(parser)
            return False
        return True

    def _define(self, parser: Parser) -> None:
        name = parser.expression(COMPARISON)
        if not isinstance(name, Name) or name.name in self.names:
            raise NbregError(_name_taken_message(name.label), name.at)
        if len(self.names) > MAX_LINES:
            raise NbregError(f"A world may have {MAX_LINES} lines.", name.at)
        parser.advance()
        first, node = parser.token, parser.expression()
        parser.finish()
        check_plain(node)
        self.check_names([used for used in node.variables if used != name], "above this line")
        if not self._is_constant(node):
            self.lines[name] = node
            return
        self.constants[name.name] = self._value(node)
        if number_of(node) is not None:
            self.knobs[name.name] = parser.span(first)

    def check_names(self, names: Collection[Name], where: str) -> None:
        for name in names:
            if name.name in self.names:
                continue
            suggestion = suggest(name.name, self.names)
            fix = f" Add a line such as {name} = normal()." if suggestion == "." else ""
            if name.name in DISTRIBUTIONS:
                suggestion, fix = ".", f" A draw is written {DISTRIBUTIONS[name.name].usage}."
            raise NbregError(f"{name} is not defined {where}{suggestion}{fix}", name.at)

    def _is_constant(self, node: Expr) -> bool:
        varies = any(is_call(part, _NOT_CONSTANT) for part in node.walk())
        return not varies and all(name.name in self.constants for name in node.variables)

    def _value(self, node: Expr) -> float:
        value = float(Draws(1, self.constants, np.random.default_rng(0)).numbers(node)[0])
        if not np.isfinite(value):
            raise NbregError(f"{node} has no finite value.", node.at)
        return value

    def truth(self) -> dict[Expr, float]:
        parser, true_values = self._truth, dict[Expr, float]()
        while parser and (not true_values or parser.accept(",")):
            name = parser.expression(COMPARISON)
            parser.expect("=", "truth: educ = 0.5")
            node = parser.expression(COMPARISON)
            self.check_names(node.variables, "in the world")
            if name in true_values:
                raise NbregError(f"{name} is given twice. Keep one.", name.at)
            if not self._is_constant(node):
                message = "A true value is one number: write it with numbers and constants."
                raise NbregError(message, node.at)
            true_values[name] = self._value(node)
        if parser:
            parser.finish()
        return true_values


def _check_no_draw(model: Parser) -> None:
    for name, following in pairwise(model.tokens):
        if name.text in DISTRIBUTIONS and following.text == "(":
            line = model.text[model.tokens[0].start : model.tokens[-2].end]
            raise NbregError(
                "Here ~ marks a model to fit, and a variable is drawn with =. Write "
                f"{line.replace('~', '=', 1)}",
                Span(model.text, name.start, name.end),
            )


def _name_taken_message(name: str) -> str:
    if name == "n":
        return "n is the size of a sample. Set it with the settings: %%simulate n = 200."
    if name == ROW:
        return f"{ROW} counts the rows of a sample. Choose another name."
    return f"{name} is defined already. Give this line another name."


def _check_cell(cell: CellSpec, reader: _WorldReader, settings: Settings) -> None:
    """Refuse the lines that a simulation cannot follow, and a simulation past its limits."""
    for spec in cell.specs:
        reader.check_names(spec.variables, "in the world")
        if spec.by or spec.adjust:
            raise NbregError(
                "A simulation sums up each formula by itself, so it takes neither by nor adjust. "
                "For groups, write a formula for each with its own where line."
            )
    for request in (*cell.requests, *(r for spec in cell.specs for r in spec.requests)):
        if request.verb != "explore":
            raise NbregError(
                f"{request.verb} asks about one sample. Name the simulation, as s, and ask "
                "nbreg.regress(formula, s.sample()).",
                request.at,
            )
    n, repeats, _ = settings
    width = len(reader.lines) + sum(len(spec.formula.regressors) + 2 for spec in cell.specs)
    for size, what, limit in (
        (repeats * len(cell.specs), "fits", MAX_FITS),
        (repeats * n * width, "values to draw and to fit", MAX_VALUES),
    ):
        if size > limit:
            raise NbregError(
                f"{repeats:,} repeats at n = {n:,} make {size:,} {what}, and the limit is "
                f"{limit:,}. Lower n or repeats."
            )
