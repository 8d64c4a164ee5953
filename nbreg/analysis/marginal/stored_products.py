"""Requests do not move a ready-made column, such as expersq, apart from what it is made of."""

from collections.abc import Collection

from nbreg.design.derived_columns import Product, ready_made, spelt_out
from nbreg.design.rows import Rows
from nbreg.errors import NbregError
from nbreg.fitting import Fit
from nbreg.language.expressions import Expr
from nbreg.language.functions import free_variables


def products(fit: Fit) -> list[Product]:
    return ready_made(fit.spec.formula, fit.sample, fit.design.categories)


def rewrite(fit: Fit) -> str:
    return str(spelt_out(fit.spec.formula, products(fit)))


def check_moves(fit: Fit, moved: Collection[Expr], rows: Rows | None = None) -> None:
    """Refuse to move one and hold the other. `rows` that keep a product true may set all of it."""
    for found in (own for own in products(fit) if own.involves(moved)):
        if rows is None or free_variables(found.members, moved) or found.breaches(rows):
            raise NbregError(
                f"{found}, so one cannot move while the other stays fixed. Write the model so "
                f"that it knows, which gives the same fit: {rewrite(fit)}"
            )
