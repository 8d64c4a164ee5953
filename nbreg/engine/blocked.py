"""A matrix too tall to hold, and its triangular factor, found block by block."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from scipy.linalg import blas

from nbreg.engine.cholesky import FEW_ROWS, cholesky, keeps_digits
from nbreg.engine.qr import Array as Array
from nbreg.engine.qr import stacked, upper

Rows = Any
"""A block of rows as the data layer gives it: the engine uses its `n`, `codes(key)` and
`frequencies`."""
T = TypeVar("T")

_NARROW = 14
"""Up to so many columns, one at a time is as quick as BLAS's matrix routines, and wakes no thread
to spin on a core that the notebook needs."""


class ChunkSource(Protocol):
    """A ChunkSource makes a pass over its rows, chunk by chunk and block by block."""

    @property
    def n_rows(self) -> int: ...

    def fold(self, per_chunk: Callable[[Iterator[Rows]], T], merge: Callable[[T, T], T]) -> T: ...


class Dummies(Protocol):
    """In the columns from `start` to `stop`, a row has zeros and at most one 1."""

    @property
    def start(self) -> int: ...

    @property
    def stop(self) -> int: ...

    def places(self, rows: Rows) -> Array:
        """Return the place among these columns of each row's 1, or their number if it has none."""


class Grouping(NamedTuple):
    """`rows.codes(key)` puts each row in one of the groups, of `counts` observations."""

    key: Any
    counts: Array

    @property
    def size(self) -> int:
        return len(self.counts)


class Block(NamedTuple):
    """A Block is some rows of a matrix.

    Its `values` are unweighted, and the next block overwrites them. `weights` is None where they
    are equal.
    """

    values: Array
    weights: Array | None
    rows: Rows

    def weighted(self) -> Array:
        """Multiply the values by the root of the weights in place, and return them."""
        if self.weights is not None:
            np.multiply(self.values, np.sqrt(self.weights)[:, None], out=self.values)
        return self.values


class _OneBlock(NamedTuple):
    """This ChunkSource is its own only block."""

    n: int

    @property
    def n_rows(self) -> int:
        return self.n

    def fold(self, per_chunk: Callable[[Iterator[Rows]], T], merge: Callable[[T, T], T]) -> T:
        with np.errstate(all="ignore"):
            return per_chunk(iter([self]))


@dataclass(frozen=True, eq=False)
class BlockedMatrix:
    """This matrix is made a block of rows at a time, and is never held whole.

    `fill(rows, out)` writes the `width` columns of a block, and returns its weights.
    """

    sample: ChunkSource
    width: int
    fill: Callable[[Rows, Array], Array | None]
    dummies: Dummies | None = None
    """Columns that are known from the rows' codes. A `fill` that changes them must drop this."""
    _saved: list[tuple[Array, Array | None]] = field(default_factory=list, init=False)

    def block(self, rows: Rows) -> Block:
        out = np.empty((rows.n, self.width), order="F")
        return Block(out, self.fill(rows, out), rows)

    def fold(self, per_chunk: Callable[[Iterator[Block]], T], merge: Callable[[T, T], T]) -> T:
        """Make one pass. A chunk's blocks share one column-major buffer, which stays in cache."""

        def blocks(row_blocks: Iterator[Rows]) -> Iterator[Block]:
            out = np.empty((0, 0))
            for rows in row_blocks:
                if len(out) != rows.n:
                    out = np.empty((rows.n, self.width), order="F")
                yield Block(out, self.fill(rows, out), rows)

        def replayed(row_blocks: Iterator[Rows]) -> Iterator[Block]:
            return (Block(*kept, rows) for kept, rows in zip(saved, row_blocks, strict=True))

        saved, self._saved[:] = self._saved[:], []
        made = replayed if saved else blocks
        return self.sample.fold(lambda row_blocks: per_chunk(made(row_blocks)), merge)

    def saving(self, n: int) -> "BlockedMatrix":
        """Keep the blocks of one pass over `n` rows in memory, for the next pass to use up."""
        room = np.empty(n * self.width)

        def fill(rows: Rows, out: Array) -> Array | None:
            nonlocal room
            weights = self.fill(rows, out)
            copy, room = room[: out.size].reshape(out.shape, order="F"), room[out.size :]
            copy[:] = out
            self._saved.append((copy, weights))
            return weights

        return BlockedMatrix(self.sample, self.width, fill)

    def over(self, sample: ChunkSource) -> "BlockedMatrix":
        """Return this matrix with its rows in other blocks, and let go of any that are saved."""
        self._saved.clear()
        return replace(self, sample=sample)

    def total(self, per_block: Callable[[Block], Array]) -> Array:
        """Return the sum of `per_block` over all blocks."""
        return self.fold(lambda blocks: sum(map(per_block, blocks), np.zeros(())), np.add)

    def reduce(self, per_block: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        return self.fold(lambda blocks: reduce(merge, map(per_block, blocks)), merge)

    def thinned(self, stride: int) -> tuple["BlockedMatrix", Array, Array | None]:
        """Return every `stride`th row in memory: as a matrix, and as its values and weights."""

        def per_block(block: Block) -> list[tuple[Array, Array | None]]:
            row_weights = block.weights
            return [
                (
                    block.values[::stride].copy(),
                    row_weights if row_weights is None else row_weights[::stride].copy(),
                )
            ]

        parts, weight_parts = zip(*self.reduce(per_block, list.__add__), strict=True)
        values = np.asfortranarray(np.concatenate(parts))
        weights = None if weight_parts[0] is None else np.concatenate(weight_parts)

        def fill(rows: Rows, out: Array) -> Array | None:
            out[:] = values
            return weights

        return BlockedMatrix(_OneBlock(len(values)), self.width, fill), values, weights

    def r_factor(self, first: int = 0) -> Array:
        """Return the square R with R'R = X'WX, of the columns from `first` on.

        A block is added to X'WX if the sum then keeps its digits, and otherwise goes through the
        QR while it is still in cache. So there is one pass either way.
        """

        def per_chunk(blocks: Iterator[Block]) -> Array:
            products = np.zeros((self.width - first,) * 2)
            triangles: list[Array] = []  # If there are any, they hold all the rows so far.
            is_precise = is_long
            for values, weights, rows in blocks:
                block = Block(values[:, first:], weights, rows)
                if is_precise:
                    roots = None if weights is None else np.sqrt(weights)
                    dummies = None if first else self.dummies
                    added, block = cross_products(block.values, roots, rows, dummies)
                    if keeps_digits(extended := products + added):
                        products, triangles = extended, []
                        continue
                    if not triangles and products.any():
                        triangles = [cholesky(products)]
                triangles.append(upper(block.weighted()))
                if is_long:
                    products += gram(triangles[-1])
                    is_precise = keeps_digits(products)
                if len(triangles) * self.width > 4096:
                    triangles = [stacked(*triangles)]
            return stacked(*triangles) if triangles else cholesky(products)

        is_long = self.sample.n_rows > FEW_ROWS
        return self.fold(per_chunk, stacked)


def per_observation(values: Array, rows: Rows, power: float = 1) -> Array:
    """Divide each row's values by a power of its frequency, if it has one.

    A row of f observations has f times the score and the leverage of one, and √f times its row of
    Q and its residual. Their f squared scores add up to the square of the row's score over √f.
    """
    frequencies = rows.frequencies
    return values if frequencies is None else (values.T / frequencies**power).T


def times(block: Array, matrix: Array) -> Array:
    """Return block @ matrix, column-major.

    It uses the same BLAS as the QR, since two thread pools would fight.
    """
    if not (block.size and matrix.size):
        return block @ matrix
    if matrix.ndim == 1:
        return blas.dgemv(1.0, block, matrix)
    return blas.dgemm(1.0, block, matrix)


def times_triangle(block: Array, triangle: Array) -> Array:
    """Multiply a block by an upper triangle, in place. Both are column-major."""
    if len(triangle) > _NARROW:
        return blas.dtrmm(1.0, triangle, block, side=1, overwrite_b=1)
    for j in range(len(triangle) - 1, 0, -1):
        blas.dgemv(1.0, block[:, :j], triangle[:j, j], triangle[j, j], block[:, j], overwrite_y=1)
    block[:, 0] *= triangle[0, 0]
    return block


def gram(block: Array, other: Array | None = None) -> Array:
    """Return block'block, or block'other."""
    if other is not None:
        return blas.dgemm(1.0, block, other, trans_a=1)
    if (k := block.shape[1]) <= _NARROW and block.flags.f_contiguous and len(block) > 1000:
        half = np.zeros((k, k))
        for j in range(k):
            half[j:, j] = blas.dgemv(1.0, block[:, j:], block[:, j], trans=1)
    else:
        half = blas.dsyrk(1.0, block, trans=1, lower=1)
    whole = half + half.T
    whole.flat[:: len(half) + 1] /= 2
    return whole


def cross_products(
    values: Array, roots: Array | None, rows: Rows, dummies: Dummies | None
) -> tuple[Array, Block]:
    """Return X'WX from the roots of the weights, and the block, which may have taken them up.

    The products with `dummies` are sums by level, which take no multiplying.
    """
    if dummies is None:
        if roots is not None:
            values *= roots[:, None]
        return gram(values), Block(values, None, rows)
    weights = None if roots is None else np.square(roots)
    start, stop, places = dummies.start, dummies.stop, dummies.places(rows)
    others = np.r_[:start, stop : values.shape[1]]
    dense = values.T[others].T
    sums, products = np.zeros((len(others), stop - start + 1)), np.zeros((values.shape[1],) * 2)
    add_by_group(sums, places, dense if weights is None else dense * weights[:, None])
    products[np.ix_(others, others)] = gram(Block(dense, weights, rows).weighted())
    products[others, start:stop], products[start:stop, others] = sums[:, :-1], sums.T[:-1]
    counts = np.bincount(places, weights, stop - start + 1)[:-1]
    np.fill_diagonal(products[start:stop, start:stop], counts)
    return products, Block(values, weights, rows)


def add_by_group(sums: Array, codes: Array, values: Array) -> None:
    """Add each column of `values` into a row of `sums`, group by group."""
    codes = codes.astype(np.intp, copy=False)
    for row, column in zip(sums, values.T, strict=True):
        np.add.at(row, codes, column)
