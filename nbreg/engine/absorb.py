"""Fixed effects: their coefficients for every column, taken off each block as it is made."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from nbreg.engine.blocked import Array, Block, BlockedMatrix, Grouping, Rows, add_by_group

if TYPE_CHECKING:
    from nbreg.engine.crossed import Crossed

_FEW_LEVELS = 20_000


@dataclass(frozen=True, eq=False)
class Absorbed:
    """This is the regression of each column of a matrix, but the constant, on fixed effects."""

    effects: Sequence[Grouping]
    coefficients: Sequence[Array]
    """For each effect, levels × the columns after the constant."""
    between: Array
    """The sum of squares about its mean that the effects explain of each column."""
    solver: "Crossed | _Single"
    total_weight: float

    @property
    def precision(self) -> float:
        """Return the share of a column that may be left when it is wholly absorbed."""
        return 1e-12 if len(self.effects) == 1 else 1e-7

    def of(self, columns: Array) -> "Absorbed":
        """Return the part that concerns some columns of the matrix, the constant first."""
        tables = [table.take(columns[1:] - 1, axis=1) for table in self.coefficients]
        return replace(self, coefficients=tables, between=self.between[columns])

    def effects_of(self, combination: Array) -> list[Array]:
        """Return the coefficients of each effect's levels for block · `combination`."""
        return [table @ combination[1:] for table in self.coefficients]

    def within(self, matrix: BlockedMatrix) -> BlockedMatrix:
        """Return the matrix with the fixed effects taken out of its columns.

        Few levels go a column at a time. For many, a level's values are fetched side by side, so
        that a row costs one miss of the cache.
        """
        keys = [effect.key for effect in self.effects]
        few = sum(effect.size for effect in self.effects) <= _FEW_LEVELS
        bands: Sequence[int | slice] = range(matrix.width - 1) if few else [slice(None)]
        tables = [[np.ascontiguousarray(c[:, band]) for c in self.coefficients] for band in bands]

        def fill(rows: Rows, out: Array) -> Array | None:
            weights, columns = matrix.fill(rows, out), out.T[1:]  # the inner loop is the long one
            codes, *other_codes = (rows.codes(key).astype(np.intp, copy=False) for key in keys)
            for band, (table, *others) in zip(bands, tables, strict=True):
                fitted, target = table.take(codes, 0, None, "clip"), columns[band]
                for place, other in enumerate(others):
                    fitted += other.take(other_codes[place], 0, None, "clip")
                target -= fitted.T
            return weights

        return BlockedMatrix(matrix.sample, matrix.width, fill)

    def r_factor(self, within: BlockedMatrix) -> Array:
        """Return the R factor of `within`.

        The constant is orthogonal to the rest, and needs no work.
        """
        r_factor = np.zeros((within.width, within.width))
        r_factor[0, 0], r_factor[1:, 1:] = np.sqrt(self.total_weight), within.r_factor(first=1)
        return r_factor

    def leverage(self, block: Block) -> Array:
        """Return the part of each row's leverage that the fixed effects have."""
        leverages = self.solver.leverage([block.rows.codes(effect.key) for effect in self.effects])
        return leverages if block.weights is None else leverages * block.weights

    def leverage_of_few(self, block: Block, rows: Array) -> Array:
        """Return the effects' leverage in some rows of a block, with no limit on the levels."""
        dummies = [
            np.equal.outer(np.arange(effect.size), block.rows.codes(effect.key)[rows]).astype(float)
            for effect in self.effects
        ]
        leverages = np.einsum("gj,gj->j", np.vstack(self.solver.solve(dummies)), np.vstack(dummies))
        return leverages if block.weights is None else leverages * block.weights[rows]


class _Single:
    """This solves for one effect from its groups' weights alone, so it works past memory."""

    components = 1

    def __init__(self, weights: Array) -> None:
        self.inverse = np.divide(1, weights, out=np.zeros(len(weights)), where=weights > 0)
        self.rank = len(weights)

    def solve(self, sums: Sequence[Array]) -> list[Array]:
        return [sums[0] * self.inverse[:, None]]

    def leverage(self, codes: Sequence[Array]) -> Array:
        return self.inverse.take(codes[0])


def absorb(matrix: BlockedMatrix, effects: Sequence[Grouping], all_rows: Rows | None) -> Absorbed:
    """Regress each column on the fixed effects, in one pass.

    `all_rows` is the sample as one block, which two or more effects need.
    """

    def per_chunk(blocks: Iterator[Block]) -> tuple[list[Array], list[Array]]:
        sums, weights = [np.zeros((matrix.width, effect.size)) for effect in effects], []
        for values, row_weights, rows in blocks:
            if row_weights is not None:
                values *= row_weights[:, None]
                if len(effects) > 1:
                    weights.append(row_weights)
            first = int(row_weights is None)  # unweighted, the constant's sums are the counts
            for effect, total in zip(effects, sums, strict=True):
                add_by_group(total[first:], rows.codes(effect.key), values[:, first:])
        return sums, weights

    totals, weights = matrix.fold(
        per_chunk, lambda a, b: (list(map(np.add, a[0], b[0])), a[1] + b[1])
    )
    if not totals[0][0].any():
        for effect, total in zip(effects, totals, strict=True):
            total[0] = effect.counts
    sums = [np.ascontiguousarray(total[1:].T) for total in totals]
    solver: Crossed | _Single
    if len(effects) == 1:
        solver = _Single(totals[0][0])
    else:
        from nbreg.engine import crossed

        assert all_rows is not None
        codes, sizes = [all_rows.codes(e.key) for e in effects], [e.size for e in effects]
        solver = crossed.Crossed(codes, sizes, np.concatenate(weights) if weights else None)
    grand = totals[0].sum(axis=1)
    coefficients = [np.ascontiguousarray(table) for table in solver.solve(sums)]
    explained = sum(np.einsum("gj,gj->j", a, s) for a, s in zip(coefficients, sums, strict=True))
    between = np.maximum(explained - grand[1:] * (grand[1:] / grand[0]), 0)
    return Absorbed(effects, coefficients, np.append(0, between), solver, grand[0])
