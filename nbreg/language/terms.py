"""Terms and formulas as values."""

import operator
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce

from nbreg.language.expressions import (
    MINUS,
    Binary,
    Call,
    Expr,
    Name,
    is_call,
    number_of,
    quote_name,
)

MAX_POWER = 30
"""A higher power is a plain function of its variable, which `center` leaves alone."""


@dataclass(frozen=True, eq=False)
class Term:
    """A term is a product of factors. `a:b` and `b:a` are the same term."""

    factors: tuple[Expr, ...]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Term) and self.unordered == other.unordered

    def __hash__(self) -> int:
        return hash(self.unordered)

    @cached_property
    def unordered(self) -> frozenset[Expr]:
        return frozenset(self.factors)

    @cached_property
    def powers(self) -> Counter[Expr]:
        """Return the term as a product of whole powers. It is shared, so never change it."""
        return reduce(operator.add, map(powers, self.factors)) if self.factors else Counter()

    def write(self, name: Callable[[str], str], between: str = ":") -> str:
        if len(self.factors) == 1:
            return self.factors[0].write(name)
        return between.join(factor.within(MINUS, name) for factor in self.factors)

    def __str__(self) -> str:
        return self.write(quote_name)

    @cached_property
    def label(self) -> str:
        return self.write(str)

    @property
    def variables(self) -> list[Name]:
        return list(dict.fromkeys(name for factor in self.factors for name in factor.variables))

    @property
    def key(self) -> Expr:
        """Return the term read as groups of rows, as a fixed effect or a cluster is."""
        keys = tuple(map(without_c, self.factors))
        return keys[0] if len(keys) == 1 else Call("group", keys, at=keys[0].at)


@dataclass(frozen=True)
class Formula:
    """A formula is written `outcome ~ terms | effects | endogenous ~ instruments`."""

    outcome: Expr
    terms: tuple[Term, ...] = ()
    intercept: bool = True
    effects: tuple[Term, ...] = ()
    endogenous: tuple[Term, ...] = ()
    instruments: tuple[Term, ...] = ()
    random: tuple[Term, ...] = ()
    """The units that have random effects, which stand among the effects as `random(unit)`."""
    offsets: tuple[Expr, ...] = ()
    """The x of each term offset(x), which enters x'β with a coefficient of one."""

    @cached_property
    def offset(self) -> Expr | None:
        """Return the sum of the offsets, or None if there are none."""
        return reduce(partial(Binary, "+"), self.offsets) if self.offsets else None

    @cached_property
    def jumps(self) -> tuple[Call, ...]:
        """Return each jump(x, cutoff) among the factors, in whichever part it stands."""
        terms = (*self.regressors, *self.instruments, *self.effects)
        factors = (factor for term in terms for factor in term.factors)
        return tuple(f for f in factors if isinstance(f, Call) and f.function == "jump")

    @property
    def summands(self) -> tuple[Term, ...]:
        """Return what stands between ~ and the first |, which is the terms and the offsets."""
        return (*self.terms, *(Term((Call("offset", (x,), at=x.at),)) for x in self.offsets))

    @property
    def regressors(self) -> tuple[Term, ...]:
        """Return the terms that get coefficients, in order."""
        return self.terms + self.endogenous

    @cached_property
    def factors(self) -> Sequence[Expr]:
        """Return the factors of the regressors, each once."""
        return tuple(dict.fromkeys(factor for term in self.regressors for factor in term.factors))

    @cached_property
    def bases(self) -> Sequence[Expr]:
        """Return what the regressors are powers and products of, which `center` can name."""
        return tuple(dict.fromkeys(base for factor in self.factors for base in powers(factor)))

    @property
    def predictors(self) -> Sequence[Expr]:
        """Return all that a prediction moves with, which is the bases and the offsets."""
        return (*self.bases, *self.offsets)

    def __str__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        right = _write_terms(self.summands)
        if not self.intercept:
            right = f"{right} - 1" if right else "0"
        parts = [f"{self.outcome} ~ {right or 1}"]
        if effects := [*(f"random({unit})" for unit in self.random), *map(str, self.effects)]:
            parts.append(" + ".join(effects))
        if self.endogenous:
            parts.append(f"{_write_terms(self.endogenous)} ~ {_write_terms(self.instruments)}")
        return " | ".join(parts)


def without_c(factor: Expr) -> Expr:
    """Return the factor without any C() around it: `year` for `C(year)`."""
    while isinstance(factor, Call) and factor.function == "C" and not factor.alias:
        factor = factor.args[0]
    return factor


def subject(factor: Expr) -> Expr:
    """Return what a category's coefficients are named after: `exper` for `cut(exper, 10)`."""
    while is_call(factor, ("C", "cut", "lower")) and not factor.alias:
        factor = factor.children[0]
    if isinstance(factor, Call) and factor.function in ("event", "jump") and not factor.alias:
        return Name(factor.function)
    return factor


def powers(factor: Expr) -> Counter[Expr]:
    """Return a factor as a product of whole powers: {x: 2} for `x^2` and for `I(x*x)`.

    A named variable is a number in its own right, unless it is a power of one other.
    """
    expanded = _expanded(factor)
    return Counter({factor: 1}) if factor.alias and not _is_one_power(expanded) else expanded


def is_named_product(factor: Expr) -> bool:
    """Tell whether the factor is a named variable that multiplies several others."""
    return bool(factor.alias) and len(_expanded(factor)) > 1


def _is_one_power(product: Counter[Expr]) -> bool:
    return len(product) == 1 and product.total() > 1


def _expanded(factor: Expr) -> Counter[Expr]:
    match factor:
        case Binary("^", base, exponent) if number_of(exponent) in range(1, MAX_POWER + 1):
            times = int(number_of(exponent) or 1)
            raised = Counter({inner: power * times for inner, power in powers(base).items()})
            if max(raised.values()) <= MAX_POWER:
                return raised
        case Call("I", (inner,)) if _is_product(inner):
            return powers(inner)
        case Binary("*", left, right) if _is_product(factor):
            return powers(left) + powers(right)
    return Counter({factor: 1})


def _is_product(node: Expr) -> bool:
    if isinstance(node, Binary) and node.op == "^":
        return number_of(node.right) in range(1, MAX_POWER + 1) and _is_factor(node.left)
    if isinstance(node, Binary):
        return node.op == "*" and _is_factor(node.left) and _is_factor(node.right)
    return isinstance(node, Name | Call)


def _is_factor(node: Expr) -> bool:
    return bool(node.alias) or _is_product(node)


def unique(terms: Iterable[Term]) -> tuple[Term, ...]:
    return tuple(dict.fromkeys(terms))


def _write_terms(terms: Sequence[Term]) -> str:
    """Write a sum of terms, with `a + b + a:b` folded back into `a*b`."""
    remaining, summands = [term.factors for term in terms], []
    while remaining:
        expansion = remaining[:1]  # of a, then of a*b, then of a*b*c, for as long as terms match
        while len(expansion[0]) == 1 and len(expansion) < len(remaining):
            factor = remaining[len(expansion)]
            longer = [*expansion, factor, *(product + factor for product in expansion)]
            if len(factor) > 1 or remaining[: len(longer)] != longer:
                break
            expansion = longer
        summands.append(Term(expansion[-1]).write(quote_name, "*" if len(expansion) > 1 else ":"))
        del remaining[: len(expansion)]
    return " + ".join(summands)


def key_label(key: Expr) -> str:
    """Return a term's `key` as the term is written: ind:year for group(ind, year)."""
    return Term(key.children).label if is_call(key, ("group",)) and not key.alias else key.label
