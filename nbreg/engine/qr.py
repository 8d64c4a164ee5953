"""The triangular factor of a block that is in cache, by modified Gram-Schmidt.

Its R is as accurate as Householder's, being Householder's method on the block under rows of
zeros (Björck and Paige, 1992), and Q is never needed. On a block of a dozen columns LAPACK's
dgeqrt spends its time packing thin matrices and takes twice as long, and numpy's dgeqrf can take
fifty times as long under a threaded BLAS.
"""

from math import ceil, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack

Array = NDArray[Any]

_PANEL = 14
_VANISHED = 1e-290  # a sum of squares near underflow has too few digits to divide by


def upper(matrix: Array) -> Array:
    """The square R with R'R = matrix'matrix. It may overwrite `matrix`."""
    matrix = np.asfortranarray(matrix, float)
    width = matrix.shape[1]
    triangle = np.zeros((width, width))
    step = ceil(width / ceil(width / _PANEL))
    for start in range(0, width, step):
        end = min(start + step, width)
        panel, own = matrix[:, start:end], triangle[start:end, start:end]
        _orthogonalise(panel, own)
        if end < width:
            triangle[start:end, end:] = own.diagonal()[:, None] * _project(matrix[:, start:], panel)
    return triangle


def stacked(*triangles: Array) -> Array:
    """The R of all the rows behind these."""
    return triangles[0] if len(triangles) == 1 else upper(np.vstack(triangles))


def _orthogonalise(panel: Array, triangle: Array) -> None:
    """Take each column out of the later ones. The columns keep their lengths."""
    columns, n = list(panel.T), len(panel)
    for j, column in enumerate(columns):
        square = blas.ddot(column, column)
        if square < _VANISHED:
            column[:] = 0
            continue
        row = [length := sqrt(square)]
        for later in columns[j + 1 :]:
            product = blas.ddot(column, later)
            blas.daxpy(column, later, n, -product / square)
            row.append(product / length)
        triangle[j, j:] = row


def _project(both: Array, panel: Array) -> Array:
    """Take the panel out of the columns after it, and give the multiples that were taken.

    Solving with the lower triangle of panel'panel does in two products what taking out one column
    after another would, also where rounding has left the panel short of orthogonal.
    """
    k = panel.shape[1]
    products = blas.dgemm(1.0, panel, both, trans_a=1)
    np.fill_diagonal(products, np.where(products.diagonal() > 0, products.diagonal(), 1))
    multiples = lapack.dtrtrs(products[:, :k], products[:, k:], lower=1)[0]
    blas.dgemm(-1.0, panel, multiples, 1.0, both[:, k:], overwrite_c=1)
    return multiples
