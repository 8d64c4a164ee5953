"""Regressors that are by their values a square, a product or a log of others, as expersq is."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nbreg.design.evaluate import is_condition
from nbreg.design.rows import Rows
from nbreg.design.sample import Sample
from nbreg.design.values import is_kind
from nbreg.errors import NbregError, listing
from nbreg.language.expressions import Binary, Call, Expr, Literal, Name
from nbreg.language.formula_checks import exogeneity_advice, not_exogenous
from nbreg.language.functions import free_variables, measurements, parts
from nbreg.language.terms import Formula, Term, powers, unique, without_c
from nbreg.sources.columns import Array

_TOLERANCE = 1e-5  # such columns were often stored in single precision
_LEAST_SPREAD = 20 * _TOLERANCE
_WITNESSES = 16
_MOST_LEVELS = 50


class Product(NamedTuple):
    """A Product says that `column` is `scale` times the `factors` in every row of the sample.

    A lone factor is a log.
    """

    column: Expr
    factors: tuple[Expr, ...]
    scale: float

    @property
    def members(self) -> list[Expr]:
        return [self.column, *self.factors]

    def __str__(self) -> str:
        if len(self.factors) == 1:
            return f"{self.column} is the log of {self.factors[0].children[0]}"
        kind = "square" if len(set(self.factors)) == 1 else "product"
        multiple = "" if abs(self.scale - 1) < _TOLERANCE else "a multiple of "
        operands = listing(dict.fromkeys(self.factors))
        return f"{self.column} is {multiple}the {kind} of {operands}"

    def involves(self, nodes: Collection[Expr]) -> bool:
        """Tell whether any of these is part of the product, as a category is through a dummy."""
        pieces = {part for member in self.members for part in parts(member)}
        return any(without_c(node) in pieces for node in nodes)

    def breaches(self, rows: Rows) -> int:
        """Count the rows in which the column is not this product."""
        stored, *factors = map(rows.numbers, self.members)
        gap = np.abs(stored - self.scale * np.prod(factors, axis=0))
        return int(np.count_nonzero(gap > _TOLERANCE * np.abs(stored)))


def ready_made(formula: Formula, sample: Sample, categories: Collection[Expr]) -> list[Product]:
    """Return the regressors that are by their values a square, product or log of others."""
    return _products(formula.bases, sample, categories)


def check_stored_exogenous(formula: Formula, sample: Sample, categories: Collection[Expr]) -> None:
    """Refuse a stored square, product or log of an endogenous variable, as a typed one is."""
    if not formula.endogenous:
        return
    instruments = [base for term in formula.instruments for base in term.powers]
    # The x of log(x) may have a stored square, although x itself is no regressor.
    inner = free_variables(factor for term in formula.endogenous for factor in term.factors)
    inner = [x for x in inner if x in sample.needs.stored and is_kind(sample.head.column(x), "iuf")]
    products = _products([*formula.bases, *instruments, *inner], sample, categories)
    made_of = {product.column: product.factors for product in products}

    def sources(node: Expr) -> set[Expr]:
        names = measurements(node)
        factors = [factor for name in names for factor in made_of.get(name, ())]
        return (names - made_of.keys()).union(*map(sources, factors))

    if clash := not_exogenous(formula, sources):
        term, variables = clash
        reasons = listing(product for product in products if sources(product.column) & variables)
        raise NbregError(
            f"{reasons}, so {term} moves with what is endogenous, and is not exogenous. "
            + exogeneity_advice(formula, term),
            term.factors[0].at,
        )


def _products(bases: Sequence[Expr], sample: Sample, categories: Collection[Expr]) -> list[Product]:
    """Search these numbers and the categories' dummies for products, once for each sample."""
    numbers = [base for base in dict.fromkeys(bases) if base not in categories]
    pool = (*numbers, *(dummy for factor in categories for dummy in _dummies(sample, factor)))
    if len(pool) < 2 or not any(isinstance(node, Name) for node in pool):
        return []
    return sample.once(("products", pool), lambda: _search(sample, pool))


def spelt_out(formula: Formula, products: Sequence[Product]) -> Formula:
    """Return the formula with each derived column written as its factors, such as exper^2."""
    spelt = {product.column: product.factors for product in products}

    def expanded(base: Expr) -> list[Expr]:
        return [x for part in spelt[base] for x in expanded(part)] if base in spelt else [base]

    def term(written: Term) -> Term:
        bases = [base for factor in written.factors for base in powers(factor).elements()]
        if not spelt.keys() & bases:
            return written
        counts = Counter(x for base in bases for x in expanded(base)).items()
        return Term(tuple(x if p == 1 else Binary("^", x, Literal(float(p))) for x, p in counts))

    terms, endogenous = unique(map(term, formula.terms)), unique(map(term, formula.endogenous))
    return replace(formula, terms=terms, endogenous=endogenous)


def _dummies(sample: Sample, factor: Expr) -> Iterator[Expr]:
    """Yield a condition for each level of a category, unless it has very many."""
    name, groups = without_c(factor), sample.groups(factor)
    if isinstance(name, Name) and len(groups) <= _MOST_LEVELS:
        numeric = groups.levels.dtype.kind in "biuf"
        for level in groups.numbers.tolist() if numeric else groups.texts:
            yield Call("I", (Binary("==", name, Literal(level)),))


def _search(sample: Sample, pool: Sequence[Expr]) -> list[Product]:
    """Find the products in `pool`. A few rows rule out most, and one pass confirms the rest."""
    with np.errstate(all="ignore"):
        values = _witnesses(sample, pool)
        candidates = [*_candidates(pool, values), *_logs(pool, values)]
    if not candidates:
        return []
    breaches = sample.reduce(lambda rows: np.array([c.breaches(rows) for c in candidates]))
    confirmed: dict[Expr, Product] = {}

    def holds(node: Expr, column: Expr) -> bool:
        inner = confirmed[node].factors if node in confirmed else []
        return node == column or any(holds(x, column) for x in free_variables(inner))

    for candidate, broken in zip(candidates, breaches, strict=True):
        if not (
            broken or any(holds(x, candidate.column) for x in free_variables(candidate.factors))
        ):
            confirmed.setdefault(candidate.column, candidate)
    return list(confirmed.values())


def _witnesses(sample: Sample, pool: Sequence[Expr]) -> Array:
    """Return the sample's head, and more rows for any column that is mostly zero there."""

    def block(rows: Rows) -> Array:
        return np.array([rows.numbers(node) for node in pool]).T

    head = block(sample.head)
    sparse = np.count_nonzero(head, axis=0) < _WITNESSES
    rare = [j for j in np.flatnonzero(sparse).tolist() if isinstance(pool[j], Name)]
    if not rare:
        return head

    def thinned(values: Array) -> Array:
        firsts = [np.flatnonzero(values[:, j])[:_WITNESSES] for j in rare]
        return values[np.unique(np.concatenate(firsts))]

    more = sample.reduce(lambda rows: thinned(block(rows)), lambda a, b: thinned(np.vstack([a, b])))
    return np.vstack([head, more])


def _candidates(pool: Sequence[Expr], values: Array) -> Iterator[Product]:
    """Yield the products that hold in these rows.

    If c ∝ ab, two weighted sums of |c| and of |ab| are in one ratio, so sorting finds the pairs.
    """
    sizes = np.abs(values)
    first, second = _lots(len(values))
    left, right = np.nonzero(np.arange(len(pool))[:, None] <= np.arange(len(pool)))
    ratios = (((sizes.T * first) @ sizes) / ((sizes.T * second) @ sizes))[left, right]
    order = np.argsort(ratios)
    left, right, ratios = left[order], right[order], ratios[order]
    margins = [1 - 2 * _TOLERANCE, 1 + 2 * _TOLERANCE]
    ranges = ratios.searchsorted(np.multiply.outer((first @ sizes) / (second @ sizes), margins))
    for node, column, (start, end) in zip(pool, values.T, ranges.tolist(), strict=True):
        # Columns that barely vary are multiples of each other to within the tolerance.
        flat = np.ptp(column) < _LEAST_SPREAD * np.abs(column).max()
        if not isinstance(node, Name) or start == end or flat:
            continue
        top, near = int(np.abs(column).argmax()), slice(start, end)
        for a, b in sorted(zip(left[near].tolist(), right[near].tolist(), strict=True)):
            operands, product = (pool[a], pool[b]), values[:, a] * values[:, b]
            # A mere copy of another column is collinear, which the fit itself reports.
            copy = a == b and (is_condition(pool[a]) or np.array_equal(product, values[:, a]))
            if copy or node in free_variables(operands) or not product[top]:
                continue
            scale = float(column[top] / product[top])
            if np.allclose(scale * product, column, rtol=_TOLERANCE, atol=0):
                yield Product(node, operands, scale)


@lru_cache(maxsize=8)
def _lots(n: int) -> Array:
    """Return two fixed rows of `n` random weights."""
    return np.random.default_rng(0).exponential(size=(2, n))


def _logs(pool: Sequence[Expr], values: Array) -> Iterator[Product]:
    """Yield the columns that are the log of another in these rows, matched first by their sums."""
    named = [original for original, node in enumerate(pool) if isinstance(node, Name)]
    sums, sizes = values.sum(axis=0), np.abs(values).sum(axis=0)
    for original in named:
        logs = np.log(values[:, original])
        for logged in np.flatnonzero(np.abs(sums - logs.sum()) < _TOLERANCE * sizes).tolist():
            if logged in named and np.allclose(logs, values[:, logged], rtol=_TOLERANCE, atol=0):
                yield Product(pool[logged], (Call("log", (pool[original],)),), 1.0)
