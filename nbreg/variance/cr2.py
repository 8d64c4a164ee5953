"""Bell and McCaffrey's (2002) clustered errors, with Satterthwaite's degrees of freedom.

Each cluster's residuals are stretched until, if the errors were independent with one variance,
they would have the errors' covariance. The stretch is the identity outside the span of the
cluster's regressors, so a few condensed rows stand in for the cluster.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from nbreg.design.sample import Sample
from nbreg.engine.blocked import Array, Block, Grouping, gram
from nbreg.errors import NbregError, count
from nbreg.estimators.base import Label, Solution
from nbreg.inference.covariance import Covariance
from nbreg.inference.distributions import Statistic, t_critical, t_tail
from nbreg.inference.estimates import Estimates
from nbreg.registry import Capability, Need
from nbreg.variance.cluster import RefinedCluster
from nbreg.variance.cluster_rows import WholeBasis, condensed, owners, split_effects

MOST_LEVELS = 1_000
_MOST_SUMS = 2**26
_SINGULAR = 1e-10


class BellMcCaffrey(RefinedCluster):
    """CR2, in which every coefficient and contrast has degrees of freedom of its own."""

    title = "Clustered (CR2)"
    needs = Need(
        (Capability.SUM_OF_SQUARES,),
        "it corrects least-squares residuals. Write using jackknife instead.",
    )

    def phrase(self, label: Label = str) -> str:
        return f"CR2 {super().phrase(label)}"

    def notes(self, covariance: Covariance) -> Iterator[str]:
        yield "Each test and interval has its own degrees of freedom, after Bell and McCaffrey."

    def estimate(self, solution: Solution, sample: Sample) -> Covariance:
        way, usual, k = self.one_way(sample), super().estimate(solution, sample), solution.size
        clusters = self._clusters(solution, sample, way)
        spread = gram(np.vstack([weighted for _, weighted, _, _ in clusters]))
        scores, squares, loadings = [], [], []
        for plain, weighted, within, residuals in clusters:
            # The hat matrix is plain · weighted′, beside the nested effects that `within` removes.
            crossed = within @ weighted @ plain.T
            residual_covariance = within @ within.T - crossed - crossed.T + plain @ spread @ plain.T
            stretched = _inverse_root(residual_covariance) @ weighted[:, :k]
            kept = within.T @ stretched
            scores.append(residuals @ stretched)
            squares.append(kept.T @ kept)
            loadings.append(np.hstack([stretched.T @ plain, kept.T @ weighted]))
        identity = np.eye(len(spread))
        middle = np.block([[spread, -identity], [-identity, 0 * identity]])
        return usual.extended(
            _Satterthwaite,
            matrix=gram(np.array(scores)),
            squares=np.array(squares),
            loadings=np.array(loadings),
            middle=middle,
        )

    def _clusters(
        self, solution: Solution, sample: Sample, way: Grouping
    ) -> list[tuple[Array, Array, Array, Array]]:
        """Return each cluster's basis U, W·U, the matrix that takes out its effects, and û."""
        nested, crossing = split_effects(solution, sample, way)
        is_weighted = bool(self.spec.weights) and not sample.needs.frequency
        weight = self.spec.weight
        # Effects within which the weights are equal drop out (Pustejovsky and Tipton, 2018).
        if not is_weighted or (weight and all(sample.is_nested(e.key, weight) for e in nested)):
            nested = []
        places = [_places_in_cluster(sample, effect, way) for effect in nested]
        local = sum(int(place.max()) + 1 for place in places)
        _check_size(way.size, solution.size, sum(effect.size for effect in crossing), local)
        basis = WholeBasis.of(solution, sample, way)
        if not is_weighted:
            return [
                (rows[:, :-1], rows[:, :-1], np.eye(len(rows)), rows[:, -1])
                for rows in condensed(solution, way, basis.weighted)
            ]
        mean_weight = solution.total_weight / sample.n

        def columns(block: Block) -> Array:
            values = basis.unweighted(block) * np.sqrt(mean_weight)
            dummies = [  # The clusters share these columns for their own nested effects.
                place[block.rows.codes(effect.key), None] == np.arange(place.max() + 1)
                for effect, place in zip(nested, places, strict=True)
            ]
            plain = np.hstack([*dummies, values[:, :-1]])
            weights = 1 if block.weights is None else block.weights[:, None] / mean_weight
            return np.hstack([plain, plain * weights, values[:, -1:]])

        clusters = []
        for rows in condensed(solution, way, columns):
            plain, weighted = np.hsplit(rows[:, :-1], 2)
            levels, weighted_levels = plain[:, :local], weighted[:, :local]
            means = np.linalg.lstsq(weighted_levels.T @ levels, weighted_levels.T, 1e-13)[0]
            within = np.eye(len(rows)) - levels @ means
            clusters.append((plain[:, local:], weighted[:, local:], within, rows[:, -1]))
        return clusters


def _check_size(clusters: int, k: int, crossing: int, local: int) -> None:
    """Refuse a model whose dummies or sums would not fit in memory."""
    if crossing + local > MOST_LEVELS:
        raise NbregError(
            f"CR2 takes at most {MOST_LEVELS:,} levels of fixed effects that cross the clusters, "
            f"or that have unequal weights within one. This model has {crossing + local:,}. Write "
            "using jackknife instead."
        )
    if clusters * (k + crossing) * k * 3 > _MOST_SUMS:
        raise NbregError(
            f"CR2 cannot hold the sums of {clusters:,} clusters for {k + crossing:,} coefficients "
            "and effects. With so many clusters the usual errors hold: take out using cr2."
        )


def _places_in_cluster(sample: Sample, effect: Grouping, way: Grouping) -> Array:
    """Number the levels of a nested effect from zero within each cluster."""
    clusters = owners(sample, effect.key, way.key)
    return np.argsort(np.argsort(clusters)) - np.searchsorted(np.sort(clusters), clusters)


def _inverse_root(matrix: Array) -> Array:
    """Return the symmetric root of the pseudo-inverse."""
    values, axes = np.linalg.eigh(matrix)
    axes, values = axes[:, values > _SINGULAR], values[values > _SINGULAR]
    return axes / np.sqrt(values) @ axes.T


@dataclass(frozen=True, eq=False, kw_only=True)
class _Satterthwaite(Covariance):
    """Under independent errors of unit variance, the scores of clusters g and h have the
    covariance loadings[g] · middle · loadings[h]′, plus squares[g] if g is h."""

    squares: Array
    loadings: Array
    middle: Array

    def degrees(self, contrasts: Array) -> float:
        """Return the degrees of freedom of the Wishart that is most like the contrasts' covariance.

        For one contrast they are Satterthwaite's. No matrix of all pairs of clusters is made.
        """
        contrasts = np.linalg.qr(contrasts.T)[0].T
        loadings = contrasts @ self.loadings
        expected = contrasts @ self.squares.sum(axis=0) @ contrasts.T
        expected += np.tensordot(loadings @ self.middle, loadings, ([0, 2], [0, 2]))
        standard = _inverse_root(expected)
        contrasts, right = standard @ contrasts, standard @ loadings
        left = right @ self.middle
        shared = left @ right.transpose(0, 2, 1)
        variance = 0.0
        for sign, blocks in (1, shared + contrasts @ self.squares @ contrasts.T), (-1, shared):
            variance += sign * (
                np.square(blocks).sum() + np.square(np.einsum("gss->g", blocks)).sum()
            )
        for place in range(m := len(contrasts)):
            lefts, rights = (np.tensordot(side[:, place], side, (0, 0)) for side in (left, right))
            variance += np.vdot(lefts, rights) + np.vdot(lefts, rights.transpose(2, 1, 0))
        return m * (m + 1) / variance

    def _each_degrees(self, estimates: Estimates) -> list[float]:
        pairs = zip(estimates.directions[1], estimates.std_errors, strict=True)
        return [self.degrees(unit[None]) if error > 0 else self.df for unit, error in pairs]

    def p_values(self, estimates: Estimates) -> Array:
        pairs = zip(np.abs(estimates.statistics), self._each_degrees(estimates), strict=True)
        return np.array([2 * t_tail(statistic, df) for statistic, df in pairs])

    def margins(self, estimates: Estimates) -> tuple[Array, Array]:
        tail = (1 - estimates.level) / 2
        reach = estimates.std_errors * [t_critical(tail, d) for d in self._each_degrees(estimates)]
        return reach, reach

    def t_test(self, estimate: Estimates, side: int = 0) -> Statistic:
        return replace(super().t_test(estimate, side), df2=self._each_degrees(estimate)[0])

    def wald(self, estimates: Estimates, chi2: bool = False) -> Statistic:
        """Test by the approximation to Hotelling's T² of Pustejovsky and Tipton (2018)."""
        usual = super().wald(estimates, chi2)
        if chi2:
            return usual
        degrees = self.degrees(estimates.directions[1])
        if (df := degrees - usual.df1 + 1) <= 0:
            raise NbregError(
                f"Too few clusters inform these {count(usual.df1, 'restriction')} for CR2 to test "
                "them together. Test fewer, or add using wild."
            )
        return replace(usual, value=usual.value * df / degrees, df2=df)
