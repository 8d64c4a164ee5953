"""Each cluster as a few rows with the same cross products, however many rows it has."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from nbreg.design.rows import Rows
from nbreg.design.sample import Sample
from nbreg.engine.blocked import Array, Block, BlockedMatrix, Grouping, times
from nbreg.engine.least_squares import Problem, Regression, least_squares
from nbreg.engine.qr import upper
from nbreg.estimators.base import Solution
from nbreg.language.expressions import Expr


def split_effects(
    solution: Solution, sample: Sample, way: Grouping | None
) -> tuple[list[Grouping], list[Grouping]]:
    """Return the fixed effects whose levels each lie within one cluster, and those that cross."""
    effects = solution.problem.effects
    is_nested = {e.key: way is not None and sample.is_nested(e.key, way.key) for e in effects}
    return [e for e in effects if is_nested[e.key]], [e for e in effects if not is_nested[e.key]]


def owners(sample: Sample, inner: Expr, outer: Expr) -> Array:
    """Return, for each group of `inner`, the place of the group of `outer` that it lies in."""
    size = len(sample.groups(inner))

    def per_block(rows: Rows) -> Array:
        places = np.zeros(size, int)
        places[rows.codes(inner)] = rows.codes(outer)
        return places

    return sample.once(("owners", inner, outer), lambda: sample.reduce(per_block, np.maximum))


@dataclass(frozen=True, eq=False)
class WholeBasis:
    """This orthonormal basis is Q, and then the fixed effects that cross the clusters.

    It is orthogonal to the effects that are nested in the clusters.
    """

    solution: Solution
    dummies: Regression | None

    @classmethod
    def of(cls, solution: Solution, sample: Sample, way: Grouping | None) -> "WholeBasis":
        nested, crossing = split_effects(solution, sample, way)
        if not crossing:
            return cls(solution, None)
        starts = np.cumsum([1, *(effect.size for effect in crossing)])
        width = int(starts[-1]) + 1  # A regression has an outcome, which is zero here.

        def fill(rows: Rows, out: Array) -> Array | None:
            out[:, 0], out[:, 1:] = 1, 0
            for effect, start in zip(crossing, starts, strict=False):
                out[np.arange(rows.n), start + rows.codes(effect.key)] = 1
            return solution.problem.matrix.block(rows).weights

        matrix, zeros = BlockedMatrix(sample, width, fill), np.zeros(width)
        all_rows = solution.problem.all_rows
        problem = Problem(matrix, zeros, zeros, range(1, width - 1), None, nested, all_rows)
        return cls(solution, least_squares(problem))

    def unweighted(self, block: Block) -> Array:
        """Return a block's rows of the basis and, last, its residuals, before any weights."""
        parts = [times(block.values, self.solution.r_inverse)]
        if self.dummies:
            parts += [times(self.dummies.matrix.block(block.rows).values, self.dummies.r_inverse)]
        return np.column_stack([*parts, times(block.values, self.solution.residual)])

    def weighted(self, block: Block) -> Array:
        """Return the same rows times the root of their weights."""
        values = self.unweighted(block)
        return values if block.weights is None else values * np.sqrt(block.weights)[:, None]


def by_cluster(block: Block, way: Grouping, values: Array) -> Iterator[tuple[int, Array]]:
    """Yield each cluster that a block has, with its rows of `values`."""
    codes = block.rows.codes(way.key)
    order = np.argsort(codes, kind="stable")
    starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    parts = np.split(values.T.take(order, axis=1).T, starts[1:])
    return zip(codes[order[starts]].tolist(), parts, strict=True)


def condensed(solution: Solution, way: Grouping, columns: Callable[[Block], Array]) -> list[Array]:
    """Return, for each cluster, rows with its cross products of `columns`, in one pass.

    A cluster has no more such rows than there are columns.
    """

    def shortened(rows: Array) -> Array:
        return upper(np.asfortranarray(rows)) if len(rows) > rows.shape[1] else rows

    def merge(earlier: dict[int, Array], later: dict[int, Array]) -> dict[int, Array]:
        both = {g: shortened(np.vstack([earlier[g], later[g]])) for g in later if g in earlier}
        return earlier | later | both

    def per_chunk(blocks: Iterator[Block]) -> dict[int, Array]:
        clusters: dict[int, Array] = {}
        for block in blocks:
            for cluster, rows in by_cluster(block, way, columns(block)):
                clusters[cluster] = shortened(np.vstack([clusters.get(cluster, rows[:0]), rows]))
        return clusters

    clusters = solution.matrix.fold(per_chunk, merge)
    return [clusters[cluster] for cluster in range(way.size)]
