"""How the levels of two fixed effects meet."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from nbreg.engine.qr import Array


def crosstab(a: Array, b: Array, shape: tuple[int, int], weights: Array | None) -> sparse.csr_array:
    """Return D_a'W D_b, with an entry for each pair of levels that share a row, at any weight.

    Sorting one packed integer for each row is several times as fast as scipy's own conversion.
    """
    n = len(a)
    b_bits = int(shape[1]).bit_length()
    pair_bits = int(shape[0]).bit_length() + b_bits
    row_bits = 0 if weights is None else n.bit_length()
    keys: Array = a.astype(np.uint32 if pair_bits + row_bits <= 32 else np.int64)
    keys <<= b_bits
    np.bitwise_or(keys, b, out=keys, dtype=keys.dtype, casting="unsafe")
    if weights is None:
        keys.sort()
    elif pair_bits + row_bits < 64:
        keys <<= row_bits
        keys |= np.arange(n, dtype=keys.dtype)
        keys.sort()
        weights = weights.take(keys & (1 << row_bits) - 1)
        keys >>= row_bits
    else:
        order = keys.argsort()
        keys, weights = keys[order], weights[order]
    first = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1], [True]]))
    totals = np.diff(first) if weights is None else np.add.reduceat(weights, first[:-1])
    keys = keys.take(first[:-1])
    index = np.int32 if n < 2**31 else np.int64
    starts = np.zeros(shape[0] + 1, index)
    np.cumsum(np.bincount(keys >> b_bits, minlength=shape[0]), out=starts[1:])
    columns = (keys & (1 << b_bits) - 1).astype(index)
    return sparse.csr_array((totals.astype(float, copy=False), columns, starts), shape=shape)


def connected_groups(table: sparse.csr_array) -> tuple[int, Array]:
    """Count the groups of levels that share no row, and return the group of each column too."""
    columns, starts = table.indices, table.indptr
    first = columns[starts[:-1]]
    # One link from each row of the table mostly joins everything, at a fraction of the cost.
    count, group = _join(first, columns[starts[1:] - 1], table.shape[1])
    if count > 1:
        left, right = group[first].repeat(np.diff(starts)), group[columns]
        apart = left != right
        count, merged = _join(left[apart], right[apart], count)
        group = merged[group]
    return count, group


def _join(left: Array, right: Array, size: int) -> tuple[int, Array]:
    """Return the connected components of the graph that links each `left` to its `right`."""
    links = crosstab(left, right, (size, size), None) if len(left) else sparse.eye_array(size)
    return csgraph.connected_components(links, directed=False)


def is_nested(fine: Array, size: int, coarse: Array) -> bool:
    """Tell whether each of the `size` levels of `fine` lies within one level of `coarse`."""
    parent = np.empty(size, coarse.dtype)
    for rows in (slice(10_000), slice(None)):  # the first rows nearly always settle it
        parent[fine[rows]] = coarse[rows]
        if (parent[fine[rows]] != coarse[rows]).any():
            return False
    return True
