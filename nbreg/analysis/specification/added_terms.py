"""A design's columns as terms of their own, for models that are built around a fitted one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from nbreg.design.coding import Regressor
from nbreg.design.rows import Rows
from nbreg.engine.blocked import Array
from nbreg.fitting import Fit
from nbreg.inference.distributions import Statistic
from nbreg.language.expressions import Computed, Expr
from nbreg.language.terms import Term


@dataclass(frozen=True)
class _Indicator:
    """An indicator is a function that compares by value, so that two models share a dummy."""

    key: Expr
    place: int

    def __call__(self, rows: Rows) -> Array:
        return (rows.codes(self.key) == self.place).astype(float)


def dummy(key: Expr, place: int, level: str | None = None) -> Expr:
    """Return a variable that is one for the rows in that place of `sample.groups(key)`."""
    level = f"level {place + 1}" if level is None else level
    return Computed(f"{key.label}[{level}]", _Indicator(key, place))


def as_terms(columns: Sequence[Regressor]) -> tuple[Term, ...]:
    """Make a term of each column. Unlike a category, it means the same in any formula."""

    def factors(column: Regressor) -> tuple[Expr, ...]:
        places = dict(column.dummies)
        return tuple(dummy(f, places[f]) if f in places else f for f in column.term.factors)

    return tuple(Term(factors(column)) for column in columns)


def with_terms(fit: Fit, terms: Iterable[Term], **options: Any) -> Fit:
    """Refit with more regressors on the same rows, uncentred since that changes no test of them."""
    formula = fit.spec.formula
    return fit.refit(replace(formula, terms=(*formula.terms, *terms)), center=(), **options)


def joint_test(fit: Fit, terms: Iterable[Term]) -> Statistic | None:
    """Run the Wald test that these terms have no part in the fit. If all are omitted, give None."""
    wanted = set(terms)
    places = [place for place, column in enumerate(fit.columns) if column.term in wanted]
    return fit.estimates.take(places).wald() if places else None
