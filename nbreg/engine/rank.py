"""Which columns are independent: of collinear ones, the last goes."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, qr_delete

from nbreg.engine.qr import Array, householder

_NEW_SHARE = 1e-10
"""A column must add this share of its own length. The tenth power in NIST's Filip adds 5e-8."""


class Basis(NamedTuple):
    """A Basis has columns[:, kept] = q · triangle, and `inverse` is the triangle's inverse."""

    kept: list[int]
    q: Array
    inverse: Array


def independent(columns: Array, noise: Array) -> Basis:
    """Keep each column that differs from any sum of earlier ones by more than their `noise`.

    `noise` is the length of each column's rounding error. Column j of the inverse triangle is
    (-g, 1)/d, for its regression g on the earlier ones and the distance d that is left, so
    noise·|that column| compares the two in any units.
    """
    lengths = np.hypot.reduce(columns, axis=0)
    kept = np.flatnonzero(lengths > noise).tolist()
    q, r = _qr(columns[:, kept])
    while kept:
        size = min(len(kept), len(r))
        diagonal = np.abs(r.diagonal()[:size])
        size = _first(diagonal <= _NEW_SHARE * lengths[kept[:size]])
        inverse = lapack.dtrtri(r[:size, :size])[0]
        size = _first(~(noise[kept[:size]] @ np.abs(inverse) < 1))
        if size == len(kept):
            return Basis(kept, q[:, :size], inverse)
        del kept[size]
        q, r = qr_delete(q, r, size, which="col", check_finite=False)
    return Basis([], q[:, :0], np.zeros((0, 0)))


def _first(flags: Array) -> int:
    """Return the place of the first true flag, or the number of flags if none is true."""
    return int(flags.argmax()) if flags.any() else len(flags)


def _qr(matrix: Array) -> tuple[Array, Array]:
    """Return the complete QR of a matrix, with no work if it is triangular already."""
    rows, columns = matrix.shape
    below = np.arange(rows)[:, None] > np.arange(columns)
    if not matrix[below].any():
        return np.eye(rows), matrix
    return householder(matrix, complete=True)
