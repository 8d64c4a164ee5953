"""Errors that let the rows of a cluster be correlated in any way."""

from dataclasses import replace

from nbreg.design.sample import Sample
from nbreg.engine import leverage, meats
from nbreg.engine.blocked import Array, Grouping, gram
from nbreg.errors import NbregError, listing
from nbreg.estimators.base import Label, Solution
from nbreg.inference.covariance import Covariance, IndependentUnits
from nbreg.language.expressions import Call, Expr
from nbreg.variance.base import Sums, Variance

_MOST_SUMS = 2**22  # values, which is 32 MiB


class Cluster(Variance):
    """Two ways add up, less their intersection, and are scaled by the smaller count."""

    title = "Clustered"

    def phrase(self, label: Label = str) -> str:
        ways = (label(term.label) for term in self.se.clusters)
        return f"standard errors clustered by {listing(ways)}"

    def sums(self, sample: Sample) -> list[Sums]:
        keys = tuple(term.key for term in self.se.clusters)
        return [*map(Sums, keys), *([Sums(Call("group", keys), -1)] if keys[1:] else [])]

    def estimate(self, solution: Solution, sample: Sample) -> Covariance:
        terms = self.se.clusters
        ways = [grouping(sample, term.key) for term in terms]
        size, name = min((way.size, term.label) for way, term in zip(ways, terms, strict=True))
        if size < 2:
            raise NbregError(
                f"{name} has one value in the sample, and clustering needs several. Use se: "
                "robust.",
                terms[0].factors[0].at,
            )
        both = [grouping(sample, Call("group", tuple(w.key for w in ways)))] if ways[1:] else []
        (meat, *others), preview = _meats(solution, sample, ways, both)
        one_way = []
        if others:
            scales = (cluster_scale(solution, sample, way.size, [way]) for way in ways)
            one_way = [part * scale for part, scale in zip((meat, others[0]), scales, strict=True)]
            meat = meat + others[0] - others[1]
        scale = cluster_scale(solution, sample, size, ways)
        groups = [
            groups_of(solution, "cluster", term.label, way, preview.scaled(sample.n_rows), codes)
            for term, way, codes in zip(terms, ways, preview.codes, strict=False)
        ]
        return Covariance(meat * scale, size - 1, groups, one_way, scale=scale)


class RefinedCluster(Cluster):
    """A method that follows "using", and improves on the usual errors of one way of clusters."""

    suits_few_clusters = True

    def plain(self) -> Variance:
        return Cluster(replace(self.se, method=""), self.spec)

    def one_way(self, sample: Sample) -> Grouping:
        """Return the clusters, or refuse two ways of them."""
        if len(self.se.clusters) > 1:
            raise NbregError(
                f"using {self.se.method} clusters one way. Name the one with fewer groups."
            )
        return grouping(sample, self.se.clusters[0].key)


def _meats(
    solution: Solution, sample: Sample, ways: list[Grouping], both: list[Grouping]
) -> tuple[list[Array], leverage.Preview]:
    """Return the meat of each way of clusters, and then that of their intersection, if any.

    An intersection can have a group for each row. A large one is summed in a pass of its own.
    """
    is_large = any(cells.size * solution.size > _MOST_SUMS for cells in both)
    if not (is_large and sample.source.in_memory):
        sums, preview = meats.cluster_sums(solution, [*ways, *both])
        return list(map(gram, sums)), preview
    one_way, preview = _meats(solution, sample, ways, [])
    order = sample.rows("Clustering").codes(both[0].key).argsort()
    by_cell = sample.in_order(order, "Clustering")
    return [*one_way, meats.clustered_in_order(solution, by_cell, both[0])], preview


def grouping(sample: Sample, key: Expr) -> Grouping:
    """Return the groups into which an expression puts the rows of the sample."""
    return Grouping(key, sample.groups(key).counts)


def groups_of(
    solution: Solution, noun: str, name: str, way: Grouping, preview: Array | None, codes: Array
) -> IndependentUnits:
    """Find what single groups decide, and where few of them have most of the leverage."""
    notable = leverage.notable_directions(solution, way, preview, codes)
    return IndependentUnits(noun, solution.decided_alone(way, notable), name, way.size, notable)


def cluster_scale(solution: Solution, sample: Sample, size: int, ways: list[Grouping]) -> float:
    """Return G/(G − 1)·(n − 1)/(n − k). Effects nested in the clusters count as one constant."""
    if not solution.is_scaled:
        return 1.0
    n, k, effects = sample.n, solution.rank, solution.problem.effects
    nested = [e for e in effects if any(sample.is_nested(e.key, way.key) for way in ways)]
    if len(nested) == len(effects) > 0:
        k = solution.slope_count + 1
    elif len(nested) == 1:
        k -= nested[0].size - 1
    elif nested:
        from nbreg.engine.crossed import Crossed

        codes = [sample.rows("Several fixed effects").codes(effect.key) for effect in nested]
        k -= Crossed(codes, [effect.size for effect in nested], None).rank - 1
    return size / (size - 1) * (n - 1) / (n - k)
