"""Centring as algebra: a model centred at one point is an exact linear map of any other."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import product
from math import comb, prod

import numpy as np

from nbreg.design.coding import CONSTANT, Regressor, Shape
from nbreg.design.derived_columns import ready_made, spelt_out
from nbreg.design.sample import Sample
from nbreg.errors import NbregError
from nbreg.language.expressions import Binary, Expr, Literal
from nbreg.language.spec import Spec
from nbreg.language.terms import Term, is_named_product, without_c
from nbreg.sources.columns import Array


def centres(spec: Spec, sample: Sample, categories: Collection[Expr]) -> dict[Expr, float]:
    """Return the `center` option as numbers. A centring that would change the fit is refused."""
    values = {}
    obstacles = centring_obstacles(spec, sample, categories) if spec.center else {}
    for base, where in spec.center:
        if base in categories:
            message = f"{base} is a category, and has no centre. Choose its base group with base."
            raise NbregError(message, base.at)
        if base in obstacles:
            raise NbregError(obstacles[base], base.at)
        if isinstance(where, str):
            where = sample.summary(base).mean if where == "mean" else sample.median(base)
        values[base] = where
    return values


def centring_obstacles(spec: Spec, sample: Sample, categories: Collection[Expr]) -> dict[Expr, str]:
    """Say why each number that cannot be centred cannot, by the formula or by its values."""
    reasons, products = {}, ready_made(spec.formula, sample, categories)
    for derived in products:
        for base in derived.members if len(derived.factors) > 1 else ():
            reasons[base] = (
                f"{derived}, and centring {base} would leave the rest where it is. Write the model "
                "so that it knows, which gives the same fit: "
                f"{spelt_out(spec.formula, products)}"
            )
    return reasons | _obstacles(spec, categories)


def centring_obstacle(spec: Spec, base: Expr, categories: Collection[Expr]) -> str:
    """Say why centring `base` would change the fit, or return "" if it would not."""
    return _obstacles(spec, categories).get(base, "")


def _obstacles(spec: Spec, categories: Collection[Expr]) -> dict[Expr, str]:
    """Map each number whose centring would change the fit to the reason."""
    formula, categorical = spec.formula, set(categories)
    dummies = any(term.unordered <= categorical for term in formula.terms)
    has_constant = formula.intercept or formula.effects or dummies
    absorbed = [Counter(map(without_c, effect.factors)) for effect in formula.effects]
    reasons = {
        base: f"Centring {base} would not reach inside {product}, which is "
        f"{product.spell(str)}. Write that product in the formula, with * or a colon."
        for product in filter(is_named_product, formula.bases)
        for base in formula.bases
        if base != product and base in product.walk()
    }
    for terms in (formula.terms, formula.regressors) if formula.endogenous else (formula.terms,):
        present = {frozenset(term.powers.items()) for term in terms}
        for term in terms:
            for base in term.powers:
                lower = {b: p - (b is base) for b, p in term.powers.items() if p > (b is base)}
                if frozenset(lower.items()) in present or (not lower and has_constant):
                    continue
                if set(lower) <= categorical and Counter(map(without_c, lower)) in absorbed:
                    continue
                reasons.setdefault(base, _reason(base, term, lower))
    return reasons


def _reason(base: Expr, term: Term, lower: Mapping[Expr, int]) -> str:
    """Say that `term` lacks the `lower` term which centring `base` would need."""
    factors = (b if p == 1 else Binary("^", b, Literal(float(p))) for b, p in lower.items())
    missing = f"the term {Term(tuple(factors))}" if lower else "an intercept"
    return (
        f"Centring {base} would change the fit, because the model has {term} without "
        f"{missing}. Add {missing}."
    )


def movable(columns: Sequence[Regressor], constant: bool) -> list[Expr]:
    """List the numbers whose lower-order columns all come earlier, so that any centre will do."""
    seen = {CONSTANT} if constant else set()
    verdicts: dict[Expr, bool] = {}
    for column in columns:
        shape = column.shape
        for base, power in column.powers:
            verdicts[base] = verdicts.get(base, True) and shape.lowered(base, power - 1) in seen
        seen.add(shape)
    return [base for base, verdict in verdicts.items() if verdict]


def expansion(columns: Sequence[Regressor], gaps: Mapping[Expr, float]) -> Array:
    """Return A, with [1, columns of x + gap] = [1, columns of x] A, by the binomial theorem."""
    places: dict[Shape, int] = {CONSTANT: 0}
    matrix = np.eye(len(columns) + 1)
    for j, column in enumerate(columns if gaps else (), 1):
        moved = [(base, power) for base, power in column.powers if base in gaps]
        for lower in product(*(range(power + 1) for _, power in moved)):
            shape, pairs = column.shape, list(zip(moved, lower, strict=True))
            for (base, _), power in pairs:
                shape = shape.lowered(base, power)
            if shape != column.shape:
                terms = (comb(p, q) * np.float64(gaps[base]) ** (p - q) for (base, p), q in pairs)
                matrix[places[shape], j] = prod(terms)
        places.setdefault(column.shape, j)
    return matrix
