"""Requests do not move a ready-made column, such as expersq, apart from what it is made of."""

from collections.abc import Collection

from nbreg.design.derived_columns import Product, ready_made, spelt_out
from nbreg.design.rows import Rows
from nbreg.errors import NbregError
from nbreg.fitting import Fit
from nbreg.language.expressions import Expr
from nbreg.language.functions import free_variables


def products(fit: Fit) -> list[Product]:
    """List the regressors that are by their values a square, a product or a log of others."""
    return ready_made(fit.spec.formula, fit.sample, fit.design.categories)


def rewrite(fit: Fit) -> str:
    """Write the formula with each such regressor spelt out, as exper^2 for expersq."""
    return str(spelt_out(fit.spec.formula, products(fit)))


def check_moves(fit: Fit, moved: Collection[Expr], rows: Rows | None = None) -> None:
    """Refuse to move a stored product apart from its factors, unless `rows` keep it true."""
    for product in products(fit):
        if not product.involves(moved):
            continue
        if rows is None or free_variables(product.members, moved) or product.breaches(rows):
            raise NbregError(
                f"{product}, so one cannot move while the other stays fixed. Write the model so "
                f"that it knows, which gives the same fit: {rewrite(fit)}"
            )
