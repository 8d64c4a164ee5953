"""The wild cluster bootstrap with the null imposed (Cameron, Gelbach and Miller, 2008).

A draw flips the sign of each cluster's restricted residuals at random. All that it needs is in a
few sums for each cluster, so no draw reads the rows (Roodman, MacKinnon, Nielsen and Webb, 2019).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from nbreg.design.sample import Sample
from nbreg.engine.blocked import Array, Block, Grouping, add_by_group
from nbreg.engine.meats import cluster_sums
from nbreg.errors import NbregError, count
from nbreg.estimators.base import Solution
from nbreg.estimators.staggered import AverageEffects
from nbreg.inference.covariance import Covariance
from nbreg.inference.distributions import Statistic
from nbreg.inference.estimates import Estimates
from nbreg.registry import Capability, Need
from nbreg.sources.progress import working
from nbreg.variance.cluster import RefinedCluster
from nbreg.variance.cluster_rows import by_cluster, split_effects

MOST_CLUSTERS = 1_000
_MOST_SUMS = 2**25
_BATCH = 2**15  # signs that are worked on together, which then stay in cache
_TIE = 1 - 1e-9
_REACHES = np.geomspace(1e4, 1, 80)  # standard errors from the estimate at which nulls are tried


class WildCluster(RefinedCluster):
    """The usual clustered errors, with p-values and intervals from the bootstrap."""

    title, is_random = "Wild cluster bootstrap", True
    needs = Need(
        (Capability.SUM_OF_SQUARES,), "it draws least-squares residuals. Take out using wild."
    )

    def notes(self, covariance: Covariance) -> Iterator[str]:
        assert isinstance(covariance, _Bootstrapped)
        size, is_complete = len(covariance.draws.signs), covariance.draws.is_complete
        draws = f"all {size:,} patterns of signs" if is_complete else count(size, "draw")
        yield f"P-values and intervals are from the {self.title.lower()}, with {draws}."

    def estimate(self, solution: Solution, sample: Sample) -> Covariance:
        way, usual = self.one_way(sample), super().estimate(solution, sample)
        size, draws, sums = way.size, self.spec.draws, self._cluster_sums(solution, sample, way)
        if is_complete := 2**size <= draws:
            bits = np.arange(2**size)[:, None] >> np.arange(size) & 1
        else:
            bits = np.random.default_rng(self.spec.seed).integers(0, 2, (draws, size), np.int8)
        signs = (1 - 2 * bits).astype(np.int8).take(sample.ranks(way.key), axis=1)
        return usual.extended(_Bootstrapped, draws=_Draws(signs, is_complete, *sums))

    def _cluster_sums(self, solution: Solution, sample: Sample, way: Grouping) -> list[Array]:
        """Return the `products`, `level_sums` and `level_fits` of the draws, from one pass."""
        size, k, effects = way.size, solution.size, solution.problem.effects
        # Q and û sum to zero over each level that lies within one cluster.
        crossing = split_effects(solution, sample, way)[1] if solution.absorbed else []
        levels = sum(effect.size for effect in effects) if crossing else 0
        if (needed := size * (k + levels) * (k + 1)) > _MOST_SUMS or size > MOST_CLUSTERS:
            raise NbregError(
                f"The wild bootstrap takes at most {MOST_CLUSTERS:,} clusters, and {_MOST_SUMS:,} "
                f"sums for them. This model has {size:,} clusters and needs {needed:,}. With many "
                "clusters the usual p-values hold: take out using wild."
            )

        def per_chunk(blocks: Iterator[Block]) -> list[Array]:
            products = np.zeros((size, k + 1, k + 1))
            sums = [np.zeros((k + 1, effect.size * size)) for effect in crossing]
            for block in blocks:
                both = np.column_stack(solution.factors(block))
                for cluster, rows in by_cluster(block, way, both):
                    products[cluster] += rows.T @ rows
                weighted = block._replace(values=both).weighted()
                for effect, total in zip(crossing, sums, strict=True):
                    cells = block.rows.codes(effect.key).astype(np.intp) * size
                    add_by_group(total, cells + block.rows.codes(way.key), weighted)
            return [products[:, :k], *(total.T for total in sums)]

        products, *sums = solution.matrix.fold(per_chunk, lambda a, b: list(map(np.add, a, b)))
        if not (crossing and solution.absorbed):
            return [products, np.zeros((0, size, k + 1)), np.zeros((0, size, k))]
        by_key = {effect.key: total for effect, total in zip(crossing, sums, strict=True)}
        every = [
            by_key.get(e.key, np.zeros((e.size * size, k + 1))).reshape(e.size, -1) for e in effects
        ]
        fits = zip(effects, solution.absorbed.solver.solve(every), strict=True)
        level_fits = np.vstack([fit for effect, fit in fits if effect.key in by_key])
        shape = -1, size, k + 1
        return [products, np.vstack(sums).reshape(shape), level_fits.reshape(shape)[:, :, :k]]


class WildScores(WildCluster):
    """Kline and Santos's (2012) form, which flips each cluster's influence under the null.

    As in least squares, the null adds the estimate's distance from it to the clusters' influence,
    in proportion to their rows' squared weights in the estimate.
    """

    title, needs = "Wild score bootstrap", Need((Capability.SCORES,))

    def _cluster_sums(self, solution: Solution, sample: Sample, way: Grouping) -> list[Array]:
        assert isinstance(solution, AverageEffects)
        products, *no_levels = super()._cluster_sums(solution, sample, way)
        (products[:, :, -1],), _ = cluster_sums(solution.with_estimated_shares(), [way])
        return [products, *no_levels]


class _Draws(NamedTuple):
    """The signs of all draws, and sums over each cluster of Q and, last, the residuals û."""

    signs: Array
    is_complete: bool
    """Whether the signs are all the patterns that there are."""
    products: Array
    """Q′[Q û] of each cluster."""
    level_sums: Array
    """D′[Q û] of each cluster, for the dummies D of fixed effects that cross the clusters."""
    level_fits: Array
    """(D′D)⁻D′Q of each cluster."""

    def redrawn(self, tested: Array, mix: Array) -> Iterator[tuple[Array, Array]]:
        """Yield, for batches of draws, the estimates and their clusters' scores.

        The columns of `tested` are directions of Q, and the signs multiply [Q û] · `mix`.
        """
        sums = self.products @ mix
        # The new fit takes signs · moves · takes from the scores: each cluster's residuals move
        # the coefficients and effects, and each of those takes its part from every cluster.
        moves = np.hstack([sums, (self.level_sums @ mix).T])
        by_slope = (self.products[:, :, :-1] @ tested).transpose(1, 0, 2)
        takes = np.vstack([by_slope, self.level_fits @ tested]).reshape(moves.shape[1], -1)
        factors = [moves, takes] if len(takes) < len(moves) else [moves @ takes]
        sums, batch = sums @ tested, max(1, _BATCH // sums.shape[0] // tested.shape[1])
        for start in range(0, len(self.signs), batch):
            signs = self.signs[start : start + batch].astype(float)
            taken = reduce(np.matmul, factors, signs).reshape(-1, *sums.shape)
            yield signs @ sums, signs[:, :, None] * sums - taken

    def share(self, is_extreme: Array) -> float:
        """Return the p-value. Random draws count the sample itself as one more."""
        extra = not self.is_complete
        return (np.count_nonzero(is_extreme) + extra) / (len(is_extreme) + extra)

    def p_value(self, gradients: Array, distances: Array, side: int = 0) -> float:
        """Return the bootstrap p-value of one or more linear restrictions.

        Each has a row of `gradients` on the basis Q, and its estimate less its null in `distances`.
        """
        tested, scales = np.linalg.qr(gradients.T)
        gaps = np.linalg.solve(scales.T, distances)
        statistic = partial(_signed, side * np.sign(scales[0, 0])) if side else _squared
        observed = statistic(gaps[None], (self.products[:, :, -1] @ tested)[None])[0]
        batches = self.redrawn(tested, np.append(tested @ gaps, 1))
        drawn = np.concatenate([statistic(*batch) for batch in batches])
        return self.share(drawn >= observed - (1 - _TIE) * abs(observed))

    def margins(self, unit: Array, alpha: float, distance: float) -> list[float]:
        """Return how far below and above the estimate of Q · `unit` nulls are not rejected.

        With few clusters those nulls may lie in several stretches, so the search goes inwards and
        the interval spans them. It also tries the null of the table's p-value, which is `distance`
        below. A draw's estimate is linear in such a distance, and its variance quadratic.
        """
        residuals, at_gap, tested = np.eye(len(unit) + 1)[-1], np.append(unit, 0), unit[:, None]
        pairs = zip(*(self.redrawn(tested, mix) for mix in (residuals, at_gap)), strict=True)
        parts = [
            [a[:, 0], b[:, 0], *map(partial(np.einsum, "bgj,bgj->b"), (s, s, t), (s, t, t))]
            for (a, s), (b, t) in pairs
        ]
        constant, slope, square, cross, curve = np.hstack(parts)
        error = float(np.linalg.norm(self.products[:, :, -1] @ unit))

        def is_inside(gap: float) -> bool:
            variances = square + gap * (2 * cross + gap * curve)
            is_extreme = (constant + gap * slope) ** 2 >= (_TIE * gap / error) ** 2 * variances
            return self.share(is_extreme) > alpha

        def interval_end(side: int) -> float:
            """Search one side of the estimate for the widest gap that is not rejected."""
            gaps = list(side * error * _REACHES)
            if is_inside(gaps[0]):
                return np.inf
            if 0 < distance / gaps[0] < 1:
                gaps = sorted([*gaps, distance], key=abs, reverse=True)
            inside = next(filter(is_inside, gaps), 0.0)
            outside = min((gap for gap in gaps if abs(gap) > abs(inside)), key=abs)
            while abs(outside - inside) > 1e-9 * error:
                middle = (inside + outside) / 2
                inside, outside = (middle, outside) if is_inside(middle) else (inside, middle)
            return abs(inside)

        return [interval_end(1), interval_end(-1)]


@np.errstate(divide="ignore", invalid="ignore")
def _signed(side: float, estimates: Array, scores: Array) -> Array:
    """Return each draw's t statistic towards `side`, without the small-sample factor."""
    return side * estimates[:, 0] / np.linalg.norm(scores[:, :, 0], axis=1)


def _squared(estimates: Array, scores: Array) -> Array:
    """Return each draw's Wald statistic, without the small-sample factor."""
    if estimates.shape[1] == 1:
        return _signed(1, estimates, scores) ** 2
    inverses = np.linalg.pinv(scores.transpose(0, 2, 1) @ scores, hermitian=True)
    return np.einsum("bi,bij,bj->b", estimates, inverses, estimates)


@dataclass(frozen=True, eq=False, kw_only=True)
class _Bootstrapped(Covariance):
    draws: _Draws

    def _varies(self, estimates: Estimates) -> Array:
        """Tell which estimates have a clustered variance at all, even one that is not reported."""
        units = estimates.directions[1]
        return np.einsum("ij,jk,ik->i", units, self.matrix, units) > self.floor

    def p_values(self, estimates: Estimates) -> Array:
        p_values = np.full(len(estimates.values), np.nan)
        with working("the wild bootstrap"):
            for place in np.flatnonzero(self._varies(estimates)):
                gradient, distance = estimates.jacobian[[place]], estimates.distances[[place]]
                p_values[place] = self.draws.p_value(gradient, distance)
        return p_values

    def margins(self, estimates: Estimates) -> tuple[Array, Array]:
        lengths, units = estimates.directions
        margins = np.tile(estimates.std_errors, (2, 1))  # Zero and missing errors stay so.
        with working("the wild bootstrap"):
            for place in np.flatnonzero(estimates.std_errors > 0):
                distance = estimates.distances[place] / lengths[place]
                reach = self.draws.margins(units[place], 1 - estimates.level, distance)
                margins[:, place] = lengths[place] * np.array(reach)
        return margins[0], margins[1]

    def t_test(self, estimate: Estimates, side: int = 0) -> Statistic:
        if not self._varies(estimate)[0]:
            return self.analytic().t_test(estimate, side)
        p_value = self.draws.p_value(estimate.jacobian, estimate.distances, side)
        return Statistic(float(estimate.statistics[0]), "t", 1, self.df, side, drawn_p=p_value)

    def wald(self, estimates: Estimates, chi2: bool = False) -> Statistic:
        usual = super().wald(estimates, chi2)
        return replace(usual, drawn_p=self.draws.p_value(estimates.jacobian, estimates.values))
