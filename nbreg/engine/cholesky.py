"""The triangular factor from X'X, and the test of whether X'X has kept its digits.

The Cholesky factor of X'X is the R of the QR, for a third of the time. But rounding changes X'X
in any direction by up to the machine's precision times its condition number, where that is taken
with the columns scaled to one length. So a limit on the condition number proves the digits.
"""

import numpy as np
from scipy.linalg import blas, lapack

from nbreg.engine.qr import VANISHED, Array

MOST_CONDITION = 1e4
"""Up to this condition number, twelve digits remain at worst."""
FEW_ROWS = 5_000
"""On so few rows X'X saves too little time to be worth any digit."""


def keeps_digits(products: Array) -> bool:
    """Tell whether the condition number of X'X is within the limit, apart from columns of zeros."""
    products = products[_nonzero(products)]
    squares = products.diagonal().tolist()
    if not (squares and min(squares) > VANISHED and sum(squares) < np.inf):
        return False
    lengths = np.sqrt(squares)
    cosines = products / lengths / lengths[:, None]
    entries, diagonal = cosines.ravel("K"), slice(None, None, len(squares) + 1)
    entries[diagonal] = 0
    largest = 1 + blas.dnrm2(entries)  # No eigenvalue is above this.
    entries[diagonal] = 1 - largest / MOST_CONDITION
    return lapack.dpotrf(cosines.T, overwrite_a=1)[1] == 0


def cholesky(products: Array) -> Array:
    """Return the square R with R'R = `products`, which have passed `keeps_digits`."""
    triangle, nonzero = np.zeros(products.shape), _nonzero(products)
    triangle[nonzero] = lapack.dpotrf(products[nonzero])[0]
    return triangle


def _nonzero(products: Array) -> tuple[Array | slice, ...]:
    """Return the index of the rows and columns that are not all zero."""
    if products.diagonal().all():
        return (slice(None),)
    is_used = products.any(axis=0)
    return np.ix_(is_used, is_used)
