"""From terms to columns: which factors are categories, and which dummies each one gets."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd

from nbreg.design.evaluate import category_in_arithmetic, is_condition
from nbreg.design.sample import Sample
from nbreg.errors import NbregError, count
from nbreg.language.expressions import MINUS, Binary, Call, Expr, Literal, Name, is_call
from nbreg.language.functions import BASE_PERIOD, CATEGORIES, CHOICES, DATE_PARTS, SHIFTS
from nbreg.language.spec import Spec
from nbreg.language.terms import Term, subject, without_c
from nbreg.sources.checks import check_levels, spells_numbers
from nbreg.sources.columns import Labels, level_text

MAX_COLUMNS = 2_000
INTERCEPT = "Intercept"


@dataclass(frozen=True)
class Category:
    """A Category has a factor's levels in the sample, placed as in `Rows.codes(factor)`."""

    factor: Expr
    texts: Sequence[str]
    order: Sequence[int]
    base: int
    chosen: bool
    """Whether the user named the base."""

    @property
    def name(self) -> str:
        return subject(self.factor).label

    def places(self, full: bool) -> list[int]:
        """List the levels that get a dummy. A chosen base comes last, to be the one omitted."""
        others = [place for place in self.order if place != self.base]
        if not others:  # a lone level gets its dummy, to be reported as omitted
            return [self.base]
        return others if not full else [*others, self.base] if self.chosen else list(self.order)


class Shape(NamedTuple):
    """A Shape says what a column is a product of, in no order, and is the key to find it by."""

    powers: frozenset[tuple[Expr, int]]
    dummies: frozenset[tuple[Expr, int]]

    def lowered(self, base: Expr, power: int) -> "Shape":
        """Return this shape with another power of `base`."""
        others = {pair for pair in self.powers if pair[0] != base}
        return Shape(frozenset(others | {(base, power)} if power else others), self.dummies)


CONSTANT = Shape(frozenset(), frozenset())


@dataclass(frozen=True, eq=False)
class Regressor:
    """A Regressor is one column of the design, a product of `powers` of numbers and `dummies`.

    A dummy is a category's factor and the place of a level. The intercept has neither.
    """

    name: str
    term: Term
    powers: tuple[tuple[Expr, int], ...] = ()
    dummies: tuple[tuple[Expr, int], ...] = ()
    meaning: str = ""
    """What a row of the table is, as a sentence, if it is a parameter that has no column."""
    equation: str = ""
    """In a model of several equations, the one that the name starts with: "work" in work/educ."""

    @property
    def key(self) -> str:
        """Return the name of the design's column that a row of the table belongs to."""
        return self.name.removeprefix(f"{self.equation}/") if self.equation else self.name

    @cached_property
    def plain(self) -> Expr | None:
        """Return the number that this column is, or None if it is a power, product or dummy."""
        alone = len(self.powers) == 1 and self.powers[0][1] == 1 and not self.dummies
        return self.powers[0][0] if alone else None

    @cached_property
    def shape(self) -> Shape:
        return Shape(frozenset(self.powers), frozenset(self.dummies))


class Coding:
    """A Coding learns each factor's kind from the sample, and expands terms as R does."""

    def __init__(self, spec: Spec, sample: Sample, ranks_outcome: bool = False) -> None:
        self.spec, self.sample, self.head = spec, sample, sample.head
        self.categories: dict[Expr, Category] = {}
        self.contrasted: dict[Expr, Category] = {}
        """The categories that are measured against their base somewhere."""
        self.from_text: list[Expr] = []
        """The columns of labels that the model reads as numbers."""
        self._stored = set(sample.needs.stored)
        formula = spec.formula
        terms = (*formula.regressors, *formula.instruments)
        for factor in dict.fromkeys(factor for term in terms for factor in term.factors):
            if self._is_category(factor):
                self.categories[factor] = self._category(factor)
            else:
                self._check_number(factor)
        for offset in formula.offsets:
            self._check_number(offset, outcome=True)
        if not ranks_outcome:
            self._check_number(formula.outcome, outcome=True)
        numbers = [
            f for t in terms for f in t.factors if f not in self.categories or is_call(f, ("cut",))
        ]
        weights = [spec.weight] if spec.weight else []
        outcomes = [] if ranks_outcome else [formula.outcome]
        for node in (*numbers, *formula.offsets, *weights, *outcomes):
            for name, amount in _amounts(node):
                self._check_codes(name, amount)
        for target, _ in spec.base:
            if ranks_outcome and target == formula.outcome:
                continue
            if not any(target in (f, subject(f), without_c(f)) for f in self.categories):
                message = f"{target} is a number, and has no base group. Write C({target})."
                raise NbregError(message, target.at)

    def expand(self, terms: Sequence[Term], beside: Sequence[Term] = ()) -> list[Regressor]:
        """Return the columns of these terms, in a model that also has those `beside` them.

        A category loses its base level where the model already holds the rest of its term.
        """
        formula = self.spec.formula
        present = {term.unordered for term in (*terms, *beside)}
        # Without an intercept, the first category that stands alone takes its place.
        alone = (
            t for t in (*beside, *terms) if len(t.factors) == 1 and t.factors[0] in self.categories
        )
        stand_in = None if formula.intercept or formula.effects else next(alone, None)
        groupings = [t for t in (*beside, *terms) if t.unordered <= self.categories.keys()]
        columns: list[Regressor] = []
        for term in terms:
            choices = []
            holders = groupings
            if term.unordered <= self.categories.keys():
                # Two products of categories must not each leave the same columns to the other.
                holders = [t for t in groupings if len(t.factors) < len(term.factors)]
            for factor in term.factors:
                if category := self.categories.get(factor):
                    rest = term.unordered - {factor}
                    if rest:
                        full = rest not in present and not is_held(
                            rest, [*formula.effects, *holders], self.sample
                        )
                    else:
                        full = term == stand_in
                    choices.append([(factor, place) for place in category.places(full)])
                    if not full and len(category.order) > 1:
                        self.contrasted[factor] = category
            if len(columns) + prod(map(len, choices)) > MAX_COLUMNS:
                raise _too_many(term, len(columns) + prod(map(len, choices)))
            columns.extend(self._columns(term, choices))
        return columns

    def _columns(self, term: Term, choices: list[list[tuple[Expr, int]]]) -> Iterator[Regressor]:
        """Yield a term's column for each combination of its categories' dummies."""
        numbers = [factor for factor in term.factors if factor not in self.categories]
        powers = tuple((Term(tuple(numbers)) if choices else term).powers.items())
        for backwards in product(*reversed(choices)):  # the first category varies fastest
            dummies = backwards[::-1]
            yield Regressor(self._name(term, dict(dummies)), term, powers, dummies)

    def _name(self, term: Term, places: dict[Expr, int]) -> str:
        """Return a coefficient's name, such as region[south]:educ."""
        if not places:
            return term.label
        return ":".join(
            f"{c.name}[{c.texts[places[f]]}]"
            if (c := self.categories.get(f))
            else f.within(MINUS, str)
            for f in term.factors
        )

    def _is_category(self, node: Expr) -> bool:
        if not isinstance(node, Name) and not is_call(node, (*SHIFTS, *CHOICES)):
            return is_call(node, CATEGORIES)
        column = self.head.column(node)
        if not isinstance(column, Labels) or column.spelt:
            return False
        return not (column.text and spells_numbers(self.sample.groups(node), node, column.doubt))

    def _check_number(self, factor: Expr, outcome: bool = False) -> None:
        """Refuse a factor that is no number, and record any text that is read as one."""
        if isinstance(factor, Binary) and not outcome and not factor.alias:
            for operand in factor.children:
                if self._is_category(operand):
                    raise category_in_arithmetic(factor, operand)
        self.head.numbers(factor)
        as_labels = {part.children[0] for part in factor.walk() if _reads_labels(part)}
        for name in factor.variables:
            column = self.head.column(name) if name in self._stored - as_labels else None
            if (
                isinstance(column, Labels)
                and (column.text or column.spelt)
                and name not in self.from_text
                and not np.isnan(self.sample.groups(name).numbers).any()
            ):
                self.from_text.append(name)

    def _check_codes(self, name: Name, amount: Expr) -> None:
        """Refuse a code such as 999999, labelled "Refused", which would pass for an amount."""
        source = self.sample.source
        if not (labels := source.labelled_codes(name.name)):
            return
        codes = list(labels)
        look = partial(self.sample.reduce, lambda rows: np.isin(codes, rows.numbers(amount)))
        held = self.sample.once(("codes", amount), look)
        if held.any():
            code = codes[held.argmax()]
            text = level_text(code)
            raise NbregError(
                f'{amount} holds {text}, which is labelled "{labels[code]}". If that is a missing '
                f"value, name the data as {source.missing_option(text)}, or add where: {amount} != "
                f"{text}. If it is an amount, write I({name}) in place of {name}.",
                name.at,
            )

    def _category(self, factor: Expr) -> Category:
        """Learn a factor's levels and its base, and refuse one with too many levels."""
        groups = self.sample.groups(factor)
        if len(groups) > MAX_COLUMNS or len(groups) == self.sample.n > 2:
            if isinstance(groups.levels, pd.PeriodIndex) and isinstance(factor, Name):
                self.head.numbers(factor)  # refuses it as a date, which is no id
            raise _too_many(Term((factor,)), len(groups))
        if isinstance(factor, Name) and isinstance(column := self.head.column(factor), Labels):
            check_levels(self.sample.source, column, groups, factor)
        order = self.sample.order(factor)
        for target, value in self.spec.base:
            if target in (factor, subject(factor), without_c(factor)):
                return Category(factor, groups.texts, order, groups.find(value, target), True)
        if is_call(factor, ("event",)):
            return Category(factor, groups.texts, order, groups.find(BASE_PERIOD, factor), True)
        return Category(factor, groups.texts, order, order[0], False)


def _reads_labels(node: Expr) -> bool:
    """Tell whether the node takes its first operand as a date or compares it with text."""
    if isinstance(node, Binary) and isinstance(node.right, Literal):
        values = node.right.value if isinstance(node.right.value, tuple) else (node.right.value,)
        return any(isinstance(value, str) for value in values)
    return is_call(node, DATE_PARTS)


def _amounts(node: Expr) -> Iterator[tuple[Name, Expr]]:
    """Yield each column that is used as an amount, with the column or shift that holds it.

    Conditions, groupings and a column that I() declares to be a number are passed over.
    """
    match node:
        case Name():
            yield node, node
        case Call("I", (Name(),)) | Call("C" | "group" | "lower"):
            pass
        case Call("lag" | "lead", (Name() as name, *_)):
            yield name, node
        case Call("diff", (Name() as name, *_)):
            yield from ((name, name), (name, Call("lag", node.args)))
        case Call("mean", (operand, _)):
            yield from _amounts(operand)
        case _ if not is_condition(node):
            for child in node.children:
                yield from _amounts(child)


def is_held(factors: Collection[Expr], groupings: Sequence[Term], sample: Sample) -> bool:
    """Tell whether one grouping's dummies span the factors' product, as firm's span treated."""
    return any(
        all(sample.is_nested(grouping.key, without_c(factor)) for factor in factors)
        for grouping in groupings
    )


def _too_many(term: Term, n: int) -> NbregError:
    limit = f"the limit is {MAX_COLUMNS:,}" if n > MAX_COLUMNS else "that is one for every row"
    return NbregError(
        f"{term} would take the model to {count(n, 'column')}, and {limit}. If it is an id, leave "
        f"it out, cluster by it, or absorb it: y ~ x | {subject(term.factors[0])}.",
        term.factors[0].at,
    )
