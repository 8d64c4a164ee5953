"""The triangular factor of a block that is in cache, by modified Gram-Schmidt.

Its R is as accurate as Householder's, being Householder's method on the block under rows of
zeros (Björck and Paige, 1992), and Q is never needed. On a block of a dozen columns LAPACK's
dgeqrt spends its time packing thin matrices and takes twice as long, and numpy's dgeqrf can take
fifty times as long under a threaded BLAS.
"""

from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack

Array = NDArray[Any]

_NARROW = 14
VANISHED = 1e-290  # a sum of squares near underflow has too few digits to divide by


def upper(matrix: Array) -> Array:
    """Return the square R with R'R = matrix'matrix. It may overwrite `matrix`."""
    matrix = np.asfortranarray(matrix, float)
    triangle = np.zeros((matrix.shape[1],) * 2)
    _factor(matrix, triangle)
    return triangle


def stacked(*triangles: Array) -> Array:
    """Return the R factor of all the rows that these R factors came from."""
    return triangles[0] if len(triangles) == 1 else upper(np.vstack(triangles))


def householder(matrix: Array, complete: bool = False) -> tuple[Array, Array]:
    """Return Q and R of a small matrix that is not empty, several times as fast as numpy does."""
    (rows, columns), work = matrix.shape, 32 * max(matrix.shape)
    packed, scales = lapack.dgeqrf(matrix, work)[:2]
    size = rows if complete else len(scales)
    reflectors = np.zeros((rows, size), order="F")
    reflectors[:, : len(scales)] = packed[:, : len(scales)]
    triangle = np.where(np.arange(size)[:, None] > np.arange(columns), 0, packed[:size])
    return lapack.dorgqr(reflectors, scales, work)[0], triangle


def _factor(matrix: Array, triangle: Array) -> None:
    """Write R into `triangle`, panel by panel, so that most work is in matrix products."""
    width = matrix.shape[1]
    if width <= _NARROW:
        return _orthogonalise(matrix, triangle)
    step = 8 if width <= 48 else 12 if width <= 144 else 48
    for start in range(0, width, step):
        end = start + step
        panel, corner = matrix[:, start:end], triangle[start:end, start:end]
        _factor(panel, corner)
        if end < width:
            triangle[start:end, end:] = corner.diagonal()[:, None] * _project(
                matrix[:, start:], panel
            )


def _orthogonalise(panel: Array, triangle: Array) -> None:
    """Take each column out of the later ones. The columns keep their lengths."""
    columns, n, ddot, daxpy = list(panel.T), len(panel), blas.ddot, blas.daxpy
    for j, column in enumerate(columns):
        square = ddot(column, column)
        if square < VANISHED:
            column[:] = 0
            continue
        row = [length := sqrt(square)]
        for later in columns[j + 1 :]:
            product = ddot(column, later)
            daxpy(column, later, n, -product / square)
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
