"""Expressions in which a name stands for a coefficient, as in `test` and `estimate`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations, compress
from math import isfinite

import numpy as np

from nbreg.design.coding import INTERCEPT, Shape
from nbreg.engine.blocked import Array
from nbreg.errors import NbregError, listing, unknown_name
from nbreg.fitting import Fit
from nbreg.inference.estimates import Estimates, joined
from nbreg.language.expressions import (
    Binary,
    Call,
    Expr,
    Level,
    Literal,
    Name,
    number_of,
    operands,
    quote_name,
)
from nbreg.language.functions import SMOOTH, Dual, differentiate
from nbreg.language.parser import Parser
from nbreg.language.terms import powers, subject
from nbreg.language.tokens import Token
from nbreg.tables.notes import centre_phrases

_CONSTANT_NAMES = ("intercept", "_cons", "const", "constant")


class Coefficients:
    """This finds a fit's coefficients by name. A place is one in `estimates`.

    Those are the table's and, `with_scale`, the log of a parameter such as a Tobit's sigma.
    """

    def __init__(self, fit: Fit, with_scale: bool = False) -> None:
        self.fit, self.estimates = fit, fit.estimates
        self._by_name = {row.name: row for row in fit.rows}
        rows = (row for row in reversed(fit.rows) if not row.meaning)
        self._by_shape = {(row.equation, row.shape): row for row in rows}
        self._places = {column.name: place for place, column in enumerate(fit.columns)}
        if with_scale and (scale := fit.solution.logged):
            self.estimates = joined([fit.estimates, fit.log_scale])
            self._places.setdefault(scale, len(fit.columns))
        self._looked_up: dict[Expr, int | None] = {}

    def join_ratios(self, parser: Parser) -> None:
        """Make one token of each name such as sales/1000, or 2*sales/1000 would split it."""
        ratios = {name.replace(" ", ""): name for name in self._by_name if "/" in name}
        tokens, longest, start = parser.tokens, max(map(len, ratios), default=0), 0
        while ratios and start < len(tokens):
            for end in range(min(start + longest, len(tokens) - 1), start + 2, -1):
                spelt = "".join(token.text.strip("`") for token in tokens[start:end])
                if spelt in ratios and tokens[end].text != "^":
                    text = quote_name(ratios[spelt])
                    span = tokens[start].start, tokens[end - 1].end
                    tokens[start:end] = [Token("quoted", text, *span)]
                    break
            start += 1

    def read_list(self, parser: Parser) -> list[Expr]:
        """Read expressions with commas between them. A bare name stands for it in each equation."""
        self.join_ratios(parser)
        nodes = parser.separated(parser.expression)
        return list(dict.fromkeys(each for node in nodes for each in self.in_each_equation(node)))

    def functions(self, nodes: Sequence[Expr]) -> tuple[Estimates, Array]:
        """Estimate expressions by the delta method, and return them with their gradients."""
        values, gradients = map(np.array, zip(*map(self.at_estimates, nodes), strict=True))
        names = [node.label for node in nodes]
        return self.estimates.transform(names, values, gradients), gradients

    def evaluate(self, node: Expr, values: Array) -> Dual:
        """Return an expression and its gradient, where the coefficients have these values."""

        def known(part: Expr) -> Dual | None:
            if (place := self.place(part)) is None:
                return None
            unit = np.zeros(len(values))
            unit[place] = 1
            if place == len(self.fit.columns):  # The scale is estimated as its log.
                return np.exp(values[place]), np.exp(values[place]) * unit
            return values[place], unit

        value, gradient = differentiate(node, known)
        return float(value), gradient + np.zeros(len(values))

    def at_estimates(self, node: Expr) -> Dual:
        """Return an expression and its gradient at the estimates, which must both be finite."""
        value, gradient = self.evaluate(node, self.estimates.values)
        if not (isfinite(value) and np.isfinite(gradient).all()):
            raise NbregError(
                f"{node.label} has no finite value or slope at the estimates. Look for a division "
                "by zero, or the log or root of a negative number.",
                node.at,
            )
        return value, gradient

    def is_linear(self, node: Expr) -> bool:
        """Tell whether an expression is linear: only then does its gradient need no values."""
        return bool(np.isfinite(self.evaluate(node, self.estimates.values * np.nan)[1]).all())

    def involving(self, node: Expr) -> list[str]:
        """Name the coefficients whose terms hold this variable, or all of this product."""
        wanted = {part.label for part in operands(node, ":")}
        return [
            column.name
            for column in self.fit.rows
            if wanted
            <= {part.label for f in column.term.factors for part in (subject(f), *f.walk())}
        ]

    def in_each_equation(self, node: Expr) -> list[Expr]:
        """Return work/educ and school/educ for educ, or else the node alone."""
        named, shape = self._shape(operands(node, ":"))
        rows = (self._by_shape.get((equation, shape)) for equation in self.fit.equations)
        names = [row.name for row in rows if row and row.equation and not named]
        return [Name(name, at=node.at) for name in names] or [node]

    def place(self, node: Expr) -> int | None:
        """Return the place of the coefficient that the node names, or None if it is arithmetic."""
        if node not in self._looked_up:
            self._looked_up[node] = self._find(node)
        return self._looked_up[node]

    def _find(self, node: Expr) -> int | None:
        name = self._name(node)
        if name is None:
            if self._is_a_name(node):
                raise self._unknown(node)
            self._check_product(node)
            return None
        if name not in self._places:
            raise NbregError(
                f"{name} has no coefficient. It is omitted: {self.fit.omitted[name]}.", node.at
            )
        return self._places[name]

    def shifted_by(self, gradient: Array) -> set[Expr]:
        """Return the variables whose centre matters to the coefficients that `gradient` uses."""
        used = {column.shape for column in compress(self.fit.columns, np.any(gradient, axis=0))}
        return {
            base
            for column in self.fit.design.columns
            for base, power in column.powers
            if any(column.shape.lowered(base, lower) in used for lower in range(power))
        }

    def centre_notes(self, gradient: Array) -> list[str]:
        """Say where the coefficients that `gradient` uses are centred, if that matters to them."""
        fit, moved = self.fit, self.shifted_by(gradient)
        pairs = zip(fit.spec.center, centre_phrases(fit.spec, fit.design), strict=True)
        phrases = [phrase for (base, _), phrase in pairs if base in moved]
        note = f"Centred: {listing(phrases, most=30)}. The coefficients are measured from there."
        return [note] if phrases else []

    def _name(self, node: Expr) -> str | None:
        """Return the table's name for the coefficient that a node spells in any way, or None."""
        if node.label in self._by_name or node.label in self._places:
            return node.label
        if isinstance(node, Name) and node.name.lower() in _CONSTANT_NAMES:
            return INTERCEPT if INTERCEPT in self._by_name else None
        if (inner := self._bracketed(node)) is not None:
            return self._name(inner)
        if isinstance(node, Literal) or (isinstance(node, Binary) and node.op == "*"):
            return None
        column = self._by_shape.get(self._shape(operands(node, ":")))
        return column.name if column else None

    def _bracketed(self, node: Expr) -> Expr | None:
        """Return the x of b[x], or None for a node of another form."""
        if not isinstance(node, Level) or node.owner.label not in ("b", "_b"):
            return None
        if self._dummy(node):
            return None
        try:
            return Parser.read(node.text, Parser.expression)
        except NbregError:
            return Name(node.text)

    def _shape(self, factors: list[Expr]) -> tuple[str, Shape]:
        """Return the equation that any of the factors names, and the shape of their product."""
        numbers, dummies, equations = Counter[Expr](), set(), set()
        for factor in factors:
            if dummy := self._dummy(factor):
                dummies.add(dummy)
            elif isinstance(factor, Name) and factor.name in self._by_name:
                row = self._by_name[factor.name]
                numbers += Counter(dict(row.powers) if row.powers or row.dummies else [factor])
                dummies.update(row.dummies)
                equations.add(row.equation)
            else:
                numbers += powers(factor)
        return "/".join(sorted(equations)), Shape(frozenset(numbers.items()), frozenset(dummies))

    def _dummy(self, node: Expr) -> tuple[Expr, int] | None:
        """Return the category and the level of occupation[clerical], however it is quoted."""
        if not isinstance(node, Level):
            return None
        for factor, category in self.fit.design.categories.items():
            if subject(node.owner) != subject(factor):
                continue
            for spell in (str, lambda text: text.replace(" ", "")):
                if spell(node.text) in (texts := list(map(spell, category.texts))):
                    return factor, texts.index(spell(node.text))
            with suppress(NbregError):
                value = Parser.read(node.text, Parser.value)
                return factor, self.fit.sample.groups(factor).find(value, factor)
        return None

    def _is_a_name(self, node: Expr) -> bool:
        """Tell whether the node is spelt as a term is, and so is never read as arithmetic."""
        if node.alias:
            return True
        match node:
            case Name() | Level() | Binary(":"):
                return True
            case Binary("^", base, exponent) if number_of(exponent) is not None:
                return bool(base.alias or isinstance(base, Name | Call)) and self._is_a_name(base)
            case Call(function, args):
                if function == "I" or function not in SMOOTH:
                    return True
                return function != "exp" and bool(args[0].alias or isinstance(args[0], Name))
        return False

    def _check_product(self, node: Expr) -> None:
        """Refuse a*b where it could mean the coefficient of a:b or a product of coefficients."""
        names = [part for part in operands(node, "*") if self._name(part)]
        for a, b in combinations(names, 2):
            if column := self._by_shape.get(self._shape([a, b])):
                raise NbregError(
                    f"{a}*{b} has two readings. Write {column.name} for the coefficient of that "
                    f"term, or b[{a}]*b[{b}] for the product of two coefficients.",
                    node.at,
                )

    def _unknown(self, node: Expr) -> NbregError:
        named = self._bracketed(node) or node
        fact = f"The model has no coefficient {named.label}"
        if reason := next(self._reasons(named), ""):
            return NbregError(fact + reason, node.at)
        return unknown_name(fact, named.label, self._places, node.at)

    def _reasons(self, node: Expr) -> Iterator[str]:
        """Yield what the user may have meant by an unknown name, as the end of a sentence."""
        formula, categories = self.fit.spec.formula, self.fit.design.categories
        for factor, place in filter(None, map(self._dummy, operands(node, ":"))):
            if place == categories[factor].base:
                yield ": that is the base group, which the others are measured against. Write 0."
        if node.label == self.fit.response.against:
            yield ": that is the base outcome, whose coefficients are all zero. Write 0."
        if node.label == self.fit.solution.logged:
            yield f": it is no part of the table. Ask estimate: {node} for its interval."
        if formula.effects and node.label.lower() in _CONSTANT_NAMES:
            yield ": the fixed effects take its place."
        if any(node.label == effect.label for effect in formula.effects):
            yield ": it is absorbed. To test fixed effects, ask versus for the model without them."
        if names := self.involving(node):
            yield f". It enters as {listing(names)}, and test: {node} tests all that hold it."
        if isinstance(node, Binary) and node.op == "^" and self._name(node.left):
            yield f". For a power of a coefficient write b[{node.left}]^{node.right}."
        if isinstance(node, Call) and node.function in SMOOTH and self._name(node.args[0]):
            yield f". For a function of a coefficient write {node.function}(b[{node.args[0]}])."
