"""The expression tree that formulas, conditions, weights, hypotheses and effects share.

Nodes compare by meaning, not by where they were typed. `str(node)` is text that parses
back to the node, and `node.label` is the same without backticks: a coefficient's name.

A named variable is its own definition with an `alias`. So all that reads the tree sees through
it, and only its text differs.
"""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from nbreg.errors import Span
from nbreg.language.tokens import NAME

Constant = float | str

PRECEDENCE = {
    "or": 1,
    "and": 2,
    **dict.fromkeys(["==", "!=", "<", "<=", ">", ">=", "in"], 4),
    **dict.fromkeys("+-", 5),
    **dict.fromkeys("*/", 6),
    ":": 8,
    "^": 9,
}
NOT, COMPARISON, SUM, PRODUCT, MINUS, POWER, ATOM = 3, 4, 5, 6, 7, 9, 10
TRUTHS = {"True": 1.0, "TRUE": 1.0, "False": 0.0, "FALSE": 0.0}
_RESERVED = {"and", "or", "not", "in", *TRUTHS}


@dataclass(frozen=True)
class Expr:
    """This is a node of the tree. Its `at` is where it was typed, for an error to point at."""

    at: Span | None = field(default=None, compare=False, repr=False, kw_only=True)
    alias: str = field(default="", kw_only=True)
    """The name that a line `name = ...` gave the expression, and that it is written as."""

    @property
    def children(self) -> tuple["Expr", ...]:
        return ()

    @property
    def precedence(self) -> int:
        return ATOM

    def spell(self, name: Callable[[str], str]) -> str:
        """Return the node as text, without regard to an alias of its own."""
        raise NotImplementedError

    def write(self, name: Callable[[str], str]) -> str:
        """Return the node as text, with `name` spelling each variable's name."""
        return name(self.alias) if self.alias else self.spell(name)

    def within(self, precedence: int, name: Callable[[str], str]) -> str:
        """Return the node as text, in brackets if it binds less tightly than `precedence`."""
        text = self.write(name)
        return f"({text})" if self.precedence < precedence and not self.alias else text

    def __str__(self) -> str:
        return self.write(quote_name)

    @cached_property
    def label(self) -> str:
        """Return the node as text without backticks, as tables and messages show it."""
        return self.write(str)

    def walk(self, opaque: Collection[str] = ()) -> Iterator["Expr"]:
        """Yield this node and all below it, parents first, but not inside `opaque` functions."""
        stack: list[Expr] = [self]
        while stack:
            node = stack.pop()
            yield node
            if (children := node.children) and not is_call(node, opaque):
                stack += children[::-1]

    @property
    def operators(self) -> int:
        """Return how many operators and functions the expression holds."""
        return sum(bool(node.children) for node in self.walk())

    @property
    def variables(self) -> list["Name"]:
        """Return the columns that the expression names, each once."""
        if isinstance(self, Name):
            return [self]
        return list(dict.fromkeys(node for node in self.walk() if isinstance(node, Name)))

    @property
    def written_variables(self) -> list["Expr"]:
        """Return the columns and named variables that stand in the expression's own text."""
        if self.alias or isinstance(self, Name):
            return [self]
        return list(dict.fromkeys(v for child in self.children for v in child.written_variables))


@dataclass(frozen=True)
class Name(Expr):
    name: str

    def __hash__(self) -> int:
        return hash(self.name)  # Names are looked up so often that a tuple's hash would show.

    def spell(self, name: Callable[[str], str]) -> str:
        return name(self.name)


@dataclass(frozen=True)
class Literal(Expr):
    """A literal is a number, a text or a list of them. `variable` is the `@name` it came from."""

    value: Constant | tuple[Constant, ...]
    variable: str = field(default="", compare=False)

    @property
    def precedence(self) -> int:
        return MINUS if isinstance(self.value, float) and self.value < 0 else ATOM

    def spell(self, name: Callable[[str], str]) -> str:
        return write_constant(self.value)


@dataclass(frozen=True)
class Unary(Expr):
    op: str  # "-" or "not"
    operand: Expr

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.operand,)

    @property
    def precedence(self) -> int:
        return NOT if self.op == "not" else MINUS

    def spell(self, name: Callable[[str], str]) -> str:
        lead = "not " if self.op == "not" else "-"
        return lead + self.operand.within(self.precedence, name)


@dataclass(frozen=True)
class Binary(Expr):
    op: str
    left: Expr
    right: Expr

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.left, self.right)

    @property
    def precedence(self) -> int:
        return PRECEDENCE[self.op]

    def spell(self, name: Callable[[str], str]) -> str:
        precedence = self.precedence
        left = self.left.within(precedence + (precedence in (POWER, COMPARISON)), name)
        right = self.right.within(precedence + (precedence != POWER), name)
        return ("" if precedence >= PRODUCT else " ").join((left, self.op, right))


@dataclass(frozen=True)
class Call(Expr):
    """A call applies a function. The arguments of `mean` after the first are its `by=` groups."""

    function: str
    args: tuple[Expr, ...]

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.args

    def spell(self, name: Callable[[str], str]) -> str:
        args = [arg.write(name) for arg in self.args]
        if self.function == "mean" and len(args) > 1:
            args[1] = f"by={args[1]}"
        return f"{self.function}({', '.join(args)})" if self.function else args[0]


@dataclass(frozen=True)
class Several(Expr):
    """This is a range of columns or of lags, which stands for each of its `items` in turn."""

    items: tuple[Expr, ...]

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.items

    def spell(self, name: Callable[[str], str]) -> str:
        if self.at:
            return self.at.text[self.at.start : self.at.end]
        return "..".join(item.write(name) for item in (self.items[0], self.items[-1]))


@dataclass(frozen=True)
class Level(Expr):
    """A level names a coefficient, as `occupation[clerical]` does. `text` is as it was typed."""

    owner: Expr
    text: str

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.owner,)

    def spell(self, name: Callable[[str], str]) -> str:
        return f"{self.owner.write(name)}[{self.text}]"


@dataclass(frozen=True)
class Computed(Expr):
    """Code supplies this column, such as ŷ² in RESET. `function` maps `Rows` to numbers."""

    name: str
    function: Callable[[Any], Any]

    def spell(self, name: Callable[[str], str]) -> str:
        return self.name


def is_call(node: Expr, functions: Collection[str]) -> bool:
    return isinstance(node, Call) and node.function in functions


def members(node: Expr) -> tuple[Expr, ...]:
    """Return the items of a range, or else the node alone."""
    return node.items if isinstance(node, Several) else (node,)


def operands(node: Expr, op: str) -> list[Expr]:
    """Return the operands of a chain of one operator: a, b and c for a:b:c or for -a*b*c."""
    if node.alias:
        return [node]
    if isinstance(node, Binary) and node.op == op:
        return operands(node.left, op) + operands(node.right, op)
    return operands(node.operand, op) if isinstance(node, Unary) and op == "*" else [node]


def number_of(node: Expr) -> float | None:
    """Return the value of a node that is a plain number, and None for any other node."""
    return node.value if isinstance(node, Literal) and isinstance(node.value, float) else None


def quote_name(name: str) -> str:
    """Return a column's name as a formula needs it, in backticks unless it is a plain word."""
    if NAME.fullmatch(name) and name not in _RESERVED and ".." not in name:
        return name
    return f"`{one_line(name).replace('`', '``')}`"


def one_line(name: str) -> str:
    """Return a column's name with a space for each line break, as a cell writes it."""
    return re.sub(r"\r?\n", " ", name)


def write_constant(value: Constant | tuple[Constant, ...]) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(write_constant, value))}]"
    if isinstance(value, str):
        escaped = re.sub(r'(["\\])', r"\\\1", " ".join(value.split("\n")))
        return f'"{escaped}"'
    return repr(float(value) + 0.0).removesuffix(".0")
