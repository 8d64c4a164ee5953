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
from nbreg.language.terms import Term, without_c
from nbreg.sources.columns import Array


def centres(spec: Spec, sample: Sample, categories: Collection[Expr]) -> dict[Expr, float]:
    """The `center` option as numbers. A centring that would change the fit is refused."""
    found = {}
    obstacles = centring_obstacles(spec, sample, categories) if spec.center else {}
    for base, where in spec.center:
        if base in categories:
            message = f"{base} is a category, and has no centre. Choose its base group with base."
            raise NbregError(message, base.at)
        if base in obstacles:
            raise NbregError(obstacles[base], base.at)
        if isinstance(where, str):
            where = sample.summary(base).mean if where == "mean" else sample.median(base)
        found[base] = where
    return found


def centring_obstacles(spec: Spec, sample: Sample, categories: Collection[Expr]) -> dict[Expr, str]:
    """For each number that cannot be centred, why: by the formula, or by the sample's values."""
    found, products = {}, ready_made(spec.formula, sample, categories)
    for own in products:
        for base in own.members if len(own.factors) > 1 else ():
            found[base] = (
                f"{own}, and centring {base} would leave the rest where it is. Write the model so "
                f"that it knows, which gives the same fit: {spelt_out(spec.formula, products)}"
            )
    return found | _obstacles(spec, categories)


def centring_obstacle(spec: Spec, base: Expr, categories: Collection[Expr]) -> str:
    """Why centring `base` would change the fit, or "" if it would not."""
    return _obstacles(spec, categories).get(base, "")


def _obstacles(spec: Spec, categories: Collection[Expr]) -> dict[Expr, str]:
    """For each number whose centring would change the fit, the reason."""
    formula, categorical = spec.formula, set(categories)
    dummies = any(term.unordered <= categorical for term in formula.terms)
    has_constant = formula.intercept or formula.effects or dummies
    absorbed = [Counter(map(without_c, effect.factors)) for effect in formula.effects]
    found: dict[Expr, str] = {}
    for terms in (formula.terms, formula.regressors) if formula.endogenous else (formula.terms,):
        present = {frozenset(term.powers.items()) for term in terms}
        for term in terms:
            for base in term.powers:
                lower = {b: p - (b is base) for b, p in term.powers.items() if p > (b is base)}
                if frozenset(lower.items()) in present or (not lower and has_constant):
                    continue
                if set(lower) <= categorical and Counter(map(without_c, lower)) in absorbed:
                    continue
                found.setdefault(base, _reason(base, term, lower))
    return found


def _reason(base: Expr, term: Term, lower: Mapping[Expr, int]) -> str:
    factors = (b if p == 1 else Binary("^", b, Literal(float(p))) for b, p in lower.items())
    missing = f"the term {Term(tuple(factors))}" if lower else "an intercept"
    return (
        f"Centring {base} would change the fit, because the model has {term} without "
        f"{missing}. Add {missing}."
    )


def movable(columns: Sequence[Regressor], constant: bool) -> list[Expr]:
    """The numbers whose every lower-order column comes earlier, so any centre maps to any other."""
    seen = {CONSTANT} if constant else set()
    verdicts: dict[Expr, bool] = {}
    for column in columns:
        shape = column.shape
        for base, power in column.powers:
            verdicts[base] = verdicts.get(base, True) and shape.lowered(base, power - 1) in seen
        seen.add(shape)
    return [base for base, verdict in verdicts.items() if verdict]


def expansion(columns: Sequence[Regressor], gaps: Mapping[Expr, float]) -> Array:
    """A, with [1, columns of x + gap] = [1, columns of x] A, by the binomial theorem."""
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
