"""A precedence-climbing parser of expressions. Formulas, options and requests build on it."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import takewhile
from typing import TypeVar

from nbreg.errors import NbregError, Span, suggest
from nbreg.language import variables, vocabulary
from nbreg.language.expressions import (
    COMPARISON,
    MINUS,
    NOT,
    POWER,
    PRECEDENCE,
    TRUTHS,
    Binary,
    Call,
    Constant,
    Expr,
    Level,
    Literal,
    Name,
    Several,
    Unary,
    members,
    number_of,
    write_constant,
)
from nbreg.language.functions import ALIASES, ARITHMETIC, LAGS, USAGE, constant
from nbreg.language.tokens import Token, tokenize, unquote

MAX_OPERATORS = 150
"""This limit on one expression bounds the depth of its tree. Terms of a formula count apart."""

MAX_LAGS = 500

T = TypeVar("T")
_WORDS = {"&": "and", "|": "or"}
_FOREIGN_FUNCTIONS = {
    "Q": "There is no function Q. Put an unusual name in backticks: `net sales`.",
    "random": "Random effects stand once and alone after a bar, and other effects as dummies "
    "before it: y ~ x + C(year) | random(firm).",
    "poly": "There is no function poly. Write out the powers: x + x^2.",
    **dict.fromkeys(["ifelse", "np.where", "cond"], "Write if(condition, a, b)."),
    **dict.fromkeys(["pmin", "np.minimum"], "Write min(a, b), which is taken in each row."),
    **dict.fromkeys(["pmax", "np.maximum"], "Write max(a, b), which is taken in each row."),
    "c": 'There is no function c. Write C(x) for categories, and ["a", "b"] for a list.',
}


class Parser:
    """A parser reads the logical line of `text` that begins at `start`."""

    functions = USAGE

    def __init__(self, text: str, start: int = 0) -> None:
        if not isinstance(text, str):
            raise NbregError(f"Expected text, as in a cell, but got {type(text).__name__}.")
        self.text = text
        self.tokens = tokenize(text, start)
        self.position = 0
        self.dot: Expr | None = None
        """A full stop stands for this expression, the outcome of the formula above."""
        self._depth = self._operators = 0

    @classmethod
    def read(cls, text: str, reader: Callable[["Parser"], T]) -> T:
        """Read the whole of a one-line `text` with `reader`, and return what that gives."""
        parser = cls(text.strip() if isinstance(text, str) else text)
        value = reader(parser)
        parser.finish()
        if (end := parser.token.end) < len(parser.text):
            span = Span(parser.text, end, len(parser.text))
            raise NbregError("Expected one line, or commas between the parts.", span)
        return value

    @property
    def token(self) -> Token:
        return self.tokens[self.position]

    @property
    def done(self) -> bool:
        return self.token.kind == "end"

    def peek(self) -> Token:
        return self.tokens[min(self.position + 1, len(self.tokens) - 1)]

    def advance(self) -> Token:
        token = self.token
        self.position += token.kind != "end"
        return token

    def sees(self, *words: str) -> bool:
        """Return whether one of these operators, or words in any letter case, comes next."""
        token = self.tokens[self.position]
        return token.kind in ("op", "name") and token.text.lower() in words

    def accept(self, *words: str) -> str:
        """Take and return the next token if it is one of these words, and otherwise return ""."""
        return self.advance().text.lower() if self.sees(*words) else ""

    def expect(self, word: str, example: str = "") -> None:
        if not self.accept(word):
            raise self.unexpected(f"{word}, as in {example}" if example else word)

    def finish(self) -> None:
        if not self.done:
            others = "" if self.sees(",") else "an operator, a comma or "
            raise self.unexpected(f"{others}the end of the line")

    def span(self, first: Token | None = None) -> Span:
        """Return the span from `first` to the last token taken, or else that of the next token."""
        if first is None:
            token = self.token
            return Span(self.text, token.start, token.start if self.done else token.end)
        return Span(self.text, first.start, self.tokens[max(self.position - 1, 0)].end)

    def unexpected(self, wanted: str, hint: str = "") -> NbregError:
        """Return the error that the next token is not what is `wanted`."""
        token, last = self.token, self.tokens[max(self.position - 1, 0)]
        if self.done:
            return NbregError(f"The line ends too early: expected {wanted}.", self.span())
        message = f"Expected {wanted}, but found {self.text[token.start : token.end][:40]}."
        if token.text == "=":
            message += " To compare, write ==."
        elif token is not last and token.kind in ("name", "number"):
            message += self._hint_for_two_words(last, token)
        return NbregError(message + hint, self.span())

    def _hint_for_two_words(self, first: Token, second: Token) -> str:
        """Return a hint at what two words with no operator between them may have meant."""
        joined = self.text[first.start : second.end][:40]
        if first.text in self.functions:
            return f" A function takes brackets: {first.text}({second.text})."
        if first.kind == "number" and first.end == second.start:
            return f" Write {first.text}*{second.text} to multiply, or `{joined}` for a column."
        if first.kind == "name" and first.text != "using":
            return " A column's name of several words goes in backticks, and a label in quotes."
        return ""

    def separated(self, item: Callable[[], T]) -> list[T]:
        """Read one or more items with commas between them."""
        items = [item()]
        while self.accept(","):
            items.append(item())
        return items

    def listed(self, above: int = 0) -> list[Expr]:
        """Read expressions with commas between them, and list each member of any range."""
        nodes = self.separated(lambda: self.expression(above))
        return [member for node in nodes for member in members(node)]

    def number(self) -> float:
        """Read arithmetic on numbers and `@name` values, and return its value."""
        return constant(self.expression(COMPARISON))

    def value(self) -> Constant:
        """Read a number, or a label with or without its quotes."""
        first = self.token
        if first.kind == "name" and first.text.removeprefix("np.") not in (*USAGE, *ALIASES):
            self._check_one_word()
        node = self.expression(COMPARISON)
        if isinstance(node, Name) or node.alias:
            return node.label
        if isinstance(node, Literal) and not isinstance(node.value, tuple):
            return node.value
        return constant(node)

    def _check_one_word(self) -> None:
        """Refuse a label without quotes that goes on past its first word."""
        ahead = self.tokens[self.position : -1]
        words = list(takewhile(lambda token: token.text not in (",", "]"), ahead))
        if len(words) > 1 and all(token.text != "=" for token in words):
            span = Span(self.text, words[0].start, words[-1].end)
            label = write_constant(self.text[span.start : span.end])
            raise NbregError(f"A label that is not one plain word goes in quotes: {label}.", span)

    def expression(self, above: int = 0) -> Expr:
        """Read an expression whose operators bind more tightly than the precedence `above`."""
        if self._depth == 0:
            self._operators = 0
        self._depth += 1
        first = self.token
        node = self._operand()
        while (op := self._infix()) and PRECEDENCE[op] > above:
            if PRECEDENCE[op] == COMPARISON:
                node = self._comparison(node, first)
                continue
            self._count_operators(self.advance())
            right = self.expression(POWER - 1 if op == "^" else PRECEDENCE[op])
            node = Binary(op, node, right, at=self.span(first))
        self._depth -= 1
        return node

    def _infix(self) -> str:
        token = self.token
        if token.kind not in ("op", "name"):
            return ""
        word = _WORDS.get(token.text, token.text.lower())
        if word == "not" and self.peek().text == "in":
            return "in"
        return word if word in PRECEDENCE else ""

    def _count_operators(self, token: Token, operators: int = 1) -> None:
        self._operators += operators
        if self._operators > MAX_OPERATORS:
            message = f"One expression may hold {MAX_OPERATORS} operators, with those of its "
            message += "named variables. Make a part of it a column of the data."
            raise NbregError(message, self.span(token))

    def _comparison(self, left: Expr, first: Token) -> Expr:
        """Read a chain of comparisons, in which `a < b <= c` means `a < b and b <= c`."""
        chain: Expr | None = None
        while (op := self._infix()) and PRECEDENCE[op] == COMPARISON:
            negated = self.accept("not")
            repeated = left.operators if chain else 0  # b stands twice
            self._count_operators(self.advance(), 1 + repeated)
            right = self.expression(COMPARISON)
            if op == "in" and not (isinstance(right, Literal) and isinstance(right.value, tuple)):
                raise NbregError('A list must follow in: region in ["south", "west"].', right.at)
            span = self.span(first)
            comparison: Expr = Binary(op, left, right, at=span)
            comparison = Unary("not", comparison, at=span) if negated else comparison
            chain, left = Binary("and", chain, comparison, at=span) if chain else comparison, right
        assert chain is not None
        return chain

    def _operand(self) -> Expr:
        """Read an atom, with any sign or not before it and any level after it."""
        first = self.token
        if sign := self.accept("-", "+"):
            self._count_operators(first)
            operand = self.expression(MINUS)
            if sign == "+":
                return operand
            if (number := number_of(operand)) is not None:
                return Literal(-number, at=self.span(first))
            return Unary("-", operand, at=self.span(first))
        if first.text in ("not", "!") and self.accept("not", "!"):
            self._count_operators(first)
            return Unary("not", self.expression(NOT), at=self.span(first))
        node = self._atom()
        if self.token.kind == "level":
            return Level(node, self.advance().text, at=self.span(first))
        return node

    def _atom(self) -> Expr:
        """Read a number, a text, a name, a call, or something in brackets."""
        token, span = self.token, self.span()
        if token.kind in ("op", "end", "level"):
            return self._enclosed(token)
        self.advance()
        if token.kind == "number":
            if not math.isfinite(number := float(token.text)):
                raise NbregError("This number is too large.", span)
            return Literal(number, at=span)
        if token.kind == "text":
            return Literal(unquote(token), at=span)
        if token.kind == "variable":
            return Literal(variables.value_of(token.text[1:], span), token.text[1:], at=span)
        if token.kind == "quoted":
            return self._named(token, unquote(token))
        if self.accept("("):
            return self._call(token)
        if token.text in TRUTHS:
            return Literal(TRUTHS[token.text], at=span)
        return self._named(token, token.text)

    def _enclosed(self, token: Token) -> Expr:
        """Read brackets, a list, or the full stop that stands for an outcome."""
        if self.accept("("):
            node = self.expression()
            self.expect(")")
            return node
        if self.accept("["):
            values = [] if self.sees("]") else self.separated(self.value)
            self.expect("]")
            return Literal(tuple(values), at=self.span(token))
        if self.dot and self.accept("."):
            self._count_operators(token, self.dot.operators)
            return self.dot
        hint = " To negate a condition, write not." if token.text == "~" else ""
        raise self.unexpected("a name or a number", hint)

    def _named(self, token: Token, name: str) -> Expr:
        """Return the column or named variable of this name, or the range that it begins."""
        if self.accept(".."):
            return vocabulary.column_range(name, self._last_column(), self.span(token))
        if node := vocabulary.defined(name):
            self._count_operators(token, node.operators)
            return replace(node, at=self.span(token))
        # A name may have full stops in it, so the data tells whether a..b is one.
        if token.kind == "name" and ".." in name and not vocabulary.is_column(name):
            stops = [place for place in range(len(name)) if name.startswith("..", place)]
            stop = next((s for s in stops[::-1] if vocabulary.is_column(name[:s])), stops[0])
            last = name[stop + 2 :] or self._last_column()
            return vocabulary.column_range(name[:stop], last, self.span(token))
        return Name(name, at=self.span(token))

    def _last_column(self) -> str:
        if self.token.kind not in ("name", "quoted"):
            raise self.unexpected("the last column of the range, as in reg662..reg669")
        token = self.advance()
        return unquote(token) if token.kind == "quoted" else token.text

    def _call(self, name: Token) -> Expr:
        """Read a function's arguments, after its opening bracket."""
        function = name.text.removeprefix("np.")
        function = ALIASES.get(function, function)
        if function not in self.functions:
            span = Span(self.text, name.start, name.end)
            raise NbregError(_no_function(name.text, self.functions), span)
        self._count_operators(name)
        fewest, most, usage = self.functions[function]
        args = [] if self.sees(")") else [self.expression()]
        if function == "C" and self.sees(","):
            raise NbregError(
                "C(x, ...) has two readings: a choice of contrasts, or of groups. Write C(x) "
                'with the line base: x = "label" for the first, group(x, z) for the second.',
                self.span(name),
            )
        while self.accept(","):
            if function == "mean":
                self.expect("by", usage)
                self.expect("=", usage)
            args.append(self.expression())
        self.expect(")")
        span = self.span(name)
        if not fewest <= len(args) <= most:
            raise NbregError(f"{function} is written {usage}.", span)
        if function == "mean" and len(args) > 1:
            check_groups(args[1])
        if function == "starts_with":
            if not (isinstance(args[0], Literal) and isinstance(args[0].value, str)):
                raise NbregError(f"starts_with takes text in quotes: {usage}.", span)
            return vocabulary.columns_starting(args[0].value, span)
        if function in LAGS and isinstance(args[-1], Binary) and args[-1].op == ":":
            return _each_shift(function, args[0], args[-1], span)
        if function in (*LAGS, "cut", "winsor", "event", "jump"):
            args[1:] = _numeric_arguments(function, args[1:], span)
        if args and isinstance(args[0], Several):
            calls = (Call(function, (item, *args[1:]), at=span) for item in args[0].items)
            return Several(tuple(calls), at=span)
        return Call(function, tuple(args), at=span)


def _each_shift(function: str, operand: Expr, periods: Binary, span: Span) -> Several:
    """Return the terms of lag(x, 0:4), in which a lag of no periods is x itself."""
    first, last = (number_of(end) for end in periods.children)
    lowest = int(function == "diff")
    if first is None or last is None or first % 1 or last % 1 or not lowest <= first <= last:
        example = f"{function}(x, {lowest}:4)"
        raise NbregError(f"A range of periods rises in whole numbers, as in {example}.", span)
    if (last - first + 1) * len(members(operand)) > MAX_LAGS:
        raise NbregError(f"A range may hold {MAX_LAGS} lags.", span)
    shifts = (
        Call(function, (x, *_numeric_arguments(function, [Literal(float(n))], span)), at=span)
        if n
        else x
        for x in members(operand)
        for n in range(int(first), int(last) + 1)
    )
    return Several(tuple(shifts), at=span)


def check_groups(node: Expr) -> None:
    """Refuse arithmetic where groups are meant, as it is often another package's way to cross."""
    if isinstance(node, Binary) and node.op in ARITHMETIC and not node.alias:
        raise NbregError(
            f"{node} has two readings here: a group for each combination, written group("
            f"{node.left}, {node.right}), or for each value of one number, written I({node}).",
            node.at,
        )


def _numeric_arguments(function: str, args: list[Expr], span: Span) -> list[Expr]:
    """Return the points of `cut`, the share of `winsor` or a lag's periods, as plain numbers."""
    if len(args) == 1 and isinstance(args[0], Literal) and isinstance(args[0].value, tuple):
        args = [Literal(value, at=span) for value in args[0].value]
    numbers = [constant(arg) for arg in args]
    if function == "cut":
        if not numbers or numbers != sorted(set(numbers)):
            raise NbregError("The cut points must rise from left to right: cut(x, 10, 25).", span)
    elif function == "event":
        is_whole = not any(number % 1 for number in numbers)
        if numbers and not (len(numbers) == 2 and is_whole and numbers[0] < 0 <= numbers[1]):
            message = "event takes a whole period before the start and one from it on"
            raise NbregError(f"{message}, as in event(d, -4, 4).", span)
    elif function == "jump":
        if len(numbers) != 1:
            raise NbregError("jump takes one cutoff, as in jump(x, 0).", span)
    elif function == "winsor":
        if len(numbers) != 1 or not 0 <= numbers[0] < 0.5:
            message = "winsor takes the share in each tail, below 0.5: winsor(x, 0.01) for 1%."
            raise NbregError(message, span)
    elif len(numbers) > 1 or any(n < 1 or n > 1e6 or n % 1 for n in numbers):
        raise NbregError(f"{function} takes one whole number of periods, from 1 up.", span)
    elif numbers == [1]:
        return []
    return [Literal(number) for number in numbers]


def _no_function(name: str, known: Iterable[str]) -> str:
    if (hint := suggest(name, known)) == ".":
        hint += " A column's name with brackets in it goes in backticks: `sales (EUR)`."
    return _FOREIGN_FUNCTIONS.get(name, f"There is no function {name}{hint}")
