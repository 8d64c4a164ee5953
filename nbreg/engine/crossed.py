"""Least squares on the dummies of two or more fixed effects."""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from nbreg.engine import semidefinite
from nbreg.engine.levels import connected_groups, crosstab, is_nested
from nbreg.engine.qr import Array
from nbreg.engine.semidefinite import Elimination, iterate, pivoted_cholesky, reciprocal
from nbreg.errors import NbregError

LEVERAGE_LEVELS = 5000  # outside the largest effect: their dense inverse takes 200 MB
_EXACT_RANK_LEVELS = 1000
_QUICK_STEPS = 20
_TOLERANCE = 1e-11  # of what the largest effect leaves of a column's sums
_ROUNDING = 1e-15  # of the sums themselves


class Crossed:
    """This solves the normal equations D'WD a = D'WX of several fixed effects.

    The largest effect is eliminated exactly. With N its levels' weights, C its table against the
    other levels and G their table against each other, those solve S a = b for the Schur
    complement S = G - C'N⁻¹C. A well-connected design takes a few iterations, which form S only
    if that is cheap. Any other has S reduced by `Elimination`.
    """

    def __init__(self, codes: Sequence[Array], sizes: Sequence[int], weights: Array | None) -> None:
        # The work squares the weights, so they are taken as shares of the largest.
        self._unit = 1.0 if weights is None else float(weights.max())
        weights = None if weights is None else weights / self._unit
        self._codes, self._sizes, self._weights = codes, sizes, weights
        self._largest, *self._rest = _needed(codes, sizes)
        self._starts = np.cumsum([0, *(sizes[j] for j in self._rest)])
        self._tables = {
            (i, j): crosstab(codes[i], codes[j], (sizes[i], sizes[j]), weights)
            for i, j in combinations([self._largest, *self._rest], 2)
        }
        tables = [self._tables[self._largest, j] for j in self._rest]
        self._table = table = sparse.hstack(tables, "csr") if len(tables) > 1 else tables[0]
        level_weights = tables[0] @ np.ones(tables[0].shape[1])
        self._inverse = reciprocal(level_weights, level_weights)
        self._mass = np.ones(len(level_weights)) @ table
        shares = table.data * self._inverse.repeat(np.diff(table.indptr))
        self._shares = _like(table, shares)  # N⁻¹C
        self._elimination: Elimination | None = None

    @cached_property
    def components(self) -> int:
        """Return the number of groups of levels that no row links to each other."""
        return int(connected_groups(self._table)[0])

    @cached_property
    def rank(self) -> int:
        """Return the dummies' rank, or an upper bound for three or more large, unnested effects."""
        largest, rest = self._table.shape
        if len(self._rest) == 1:
            return largest + rest - self.components
        if rest > _EXACT_RANK_LEVELS:
            return largest + rest - self._redundant_in_pairs()
        if self._weights is not None:  # uneven weights would blur the line between small and zero
            return Crossed(self._codes, self._sizes, None).rank
        return largest + len(pivoted_cholesky(self._schur, self._mass)[0])

    def solve(self, sums: Sequence[Array]) -> list[Array]:
        """Return one of the many sets of coefficients that fit the effects' weighted sums D'WX."""
        if self._weights is not None:
            sums = [total / self._unit for total in sums]
        largest, rest = sums[self._largest], np.concatenate([sums[j] for j in self._rest])
        b = rest - self._shares.T @ largest
        scale = np.maximum(abs(b), abs(rest)).max(axis=0)
        scale[scale == 0] = 1
        b, rest = b / scale, rest / scale
        per_mass = reciprocal(self._mass, self._mass)
        x = scale * self._solve(b, per_mass @ ((_TOLERANCE * b) ** 2 + (_ROUNDING * rest) ** 2))
        coefficients = dict(zip(self._rest, np.split(x, self._starts[1:-1]), strict=True))
        coefficients[self._largest] = means = self._shares @ -x
        means += self._inverse[:, None] * largest
        return [
            coefficients[j] if j in coefficients else np.zeros(s.shape) for j, s in enumerate(sums)
        ]

    def leverage(self, codes: Sequence[Array]) -> Array:
        """Return d'(D'WD)⁺d for rows of the sample, before their weights.

        For a row in level i of the largest effect, with dummies e for the others and s the i-th
        row of N⁻¹C, that is 1/Nᵢ + (e - s)'S⁺(e - s).
        """
        inverse, by_level, cross = self._leverage_parts
        first = codes[self._largest]
        rest = [codes[j] + start for j, start in zip(self._rest, self._starts, strict=False)]
        result = by_level[first]
        for level in rest:
            result += sum(inverse[level, other] for other in rest)
            result -= 2 * np.ravel(cross[first, level])
        return result / self._unit

    def _solve(self, b: Array, goal: Array) -> Array:
        """Solve S x = b until the residual reaches `goal`, by elimination if quick steps fail."""
        if self._elimination is None:
            x = self._solve_quickly(b, goal)
            if x is not None:
                return x
            effect = np.arange(len(self._rest)).repeat(np.diff(self._starts))
            self._elimination = Elimination(self._schur, self._mass, effect)
        x = self._elimination.solve(b, goal)
        if x is None:
            raise NbregError(
                f"The fixed effects did not converge in {semidefinite.MAX_STEPS:,} steps: their "
                "levels are barely connected, or the weights are very uneven. Absorb fewer or "
                "coarser effects."
            )
        return x

    def _solve_quickly(self, b: Array, goal: Array) -> Array | None:
        """Iterate for as long as that promises to cost less than forming and reducing S."""
        table = self._table
        removed = np.ones(table.shape[0]) @ _like(table, table.data * self._shares.data)
        jacobi = reciprocal(self._mass - removed, self._mass)[:, None]
        entries = np.diff(table.indptr).astype(float)
        forming = np.square(entries).sum() / entries.sum() / 2  # its cost, in steps without it
        apply = self._schur.dot if forming < 2 else self._apply
        steps = _QUICK_STEPS + int(forming)
        gain = _TOLERANCE ** (1 / (2 * steps + 1))  # a quarter of the pace that would get there
        return iterate(apply, lambda r: jacobi * r, self._mass, b, goal, steps, gain)

    def _apply(self, x: Array) -> Array:
        """Return S x without forming S."""
        return self._gram @ x - self._table.T @ (self._shares @ x)

    @cached_property
    def _gram(self) -> sparse.csr_array:
        """Return G, the table of the smaller effects' levels against each other."""
        diagonal = sparse.diags_array(self._mass, format="csr")
        if len(self._rest) == 1:
            return diagonal
        blocks = [[self._tables.get((i, j)) for j in self._rest] for i in self._rest]
        for corner in (0, -1):  # the first column and the last row hold no table to size them
            blocks[corner][corner] = sparse.csr_array((self._sizes[self._rest[corner]],) * 2)
        upper = sparse.block_array(blocks, format="csr")
        return diagonal + upper + upper.T

    @cached_property
    def _schur(self) -> sparse.csr_array:
        """Return the Schur complement S."""
        return self._gram - self._table.T.tocsr() @ self._shares

    def _redundant_in_pairs(self) -> int:
        """Count the redundant dummies, one for each connected group of two effects.

        Those of different pairs are distinct if the pairs form a tree, so take the heaviest tree.
        """
        groups = {pair: connected_groups(table)[0] for pair, table in self._tables.items()}
        joined, total = {self._largest}, 0
        for _ in self._rest:
            most, pair = max((n, p) for p, n in groups.items() if len(joined & set(p)) == 1)
            joined.update(pair)
            total += int(most)
        return total

    @cached_property
    def _leverage_parts(self) -> tuple[Array, Array, sparse.csr_array]:
        """Return S⁺, 1/Nᵢ + s'S⁺s for each level of the largest effect, and s'S⁺ on C's pattern."""
        shares, size = self._shares, len(self._mass)
        if size > LEVERAGE_LEVELS:
            raise NbregError(
                f"Exact leverage, which hc2, hc3 and influence need, is limited to "
                f"{LEVERAGE_LEVELS:,} levels outside the largest fixed effect, and this model has "
                f"{size:,}. Use se: robust, or cluster."
            )
        free, factor = pivoted_cholesky(self._schur, self._mass)
        inverse = np.zeros((size, size))
        if len(free):
            factor = lapack.dpotri(factor, overwrite_c=True)[0]
            for i, level in enumerate(free):
                inverse[level, free[i:]] = inverse[free[i:], level] = factor[i, i:]
        step, parts = max(1, 2**20 // size), []
        for start in range(0, shares.shape[0], step):
            block = shares[start : start + step]
            rows = np.arange(block.shape[0]).repeat(np.diff(block.indptr))
            parts.append((block @ inverse)[rows, block.indices])
        cross = np.concatenate(parts)
        by_level = self._inverse + _like(shares, cross * shares.data) @ np.ones(size)
        return inverse, by_level, _like(shares, cross)


def _needed(codes: Sequence[Array], sizes: Sequence[int]) -> list[int]:
    """List the effects from the largest down, less those that a finer one repeats.

    Two always stay.
    """
    order = sorted(range(len(sizes)), key=lambda j: -sizes[j])
    for j in order[:0:-1]:
        finer = order[: order.index(j)]
        if len(order) > 2 and any(is_nested(codes[i], sizes[i], codes[j]) for i in finer):
            order.remove(j)
    return order


def _like(table: sparse.csr_array, values: Array) -> sparse.csr_array:
    """Return a sparse table with the pattern of `table` and these values."""
    return sparse.csr_array((values, table.indices, table.indptr), shape=table.shape)
