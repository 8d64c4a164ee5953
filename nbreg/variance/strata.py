"""The errors of a survey that drew its units within strata."""

from collections.abc import Iterator

import numpy as np

from nbreg.design.sample import Sample
from nbreg.design.selection import Needs
from nbreg.engine import meats
from nbreg.engine.blocked import Array, add_by_group, gram
from nbreg.errors import NbregError, count, listing
from nbreg.estimators.base import Label, Solution
from nbreg.inference.covariance import Covariance
from nbreg.language.spec import Spec
from nbreg.language.terms import Formula, Term
from nbreg.variance.base import Sums, Variance
from nbreg.variance.cluster import grouping, groups_of
from nbreg.variance.cluster_rows import owners


class Stratified(Variance):
    """The meat is Σₕ Gₕ/(Gₕ − 1)·Σ(s − s̄ₕ)(s − s̄ₕ)′, over the Gₕ units of each stratum h.

    A unit that `where` or missing values leave without rows was still drawn, and has s = 0. A
    stratum without any row in the sample says nothing of it, and gives no degree of freedom.
    """

    title = "Stratified"

    @property
    def strata(self) -> Term:
        assert self.se.strata is not None
        return self.se.strata

    def phrase(self, label: Label = str) -> str:
        units, strata = label(self.se.units.label), label(self.strata.label)
        return f"standard errors clustered by {units} within {strata}"

    def notes(self, covariance: Covariance) -> Iterator[str]:
        (units,) = covariance.groups
        strata = "1 stratum" if units.strata == 1 else f"{units.strata:,} strata"
        yield f"The design has {count(units.size, 'sampling unit')} in {strata}."

    def sums(self, sample: Sample) -> list[Sums]:
        (term,), key, drawn = self.se.clusters, self.strata.key, self._drawn(sample)
        scales = (drawn / (drawn - 1))[owners(sample, term.key, key)]
        return [Sums(term.key, 1, scales), Sums(key, -1, 1 / (drawn - 1))]

    def estimate(self, solution: Solution, sample: Sample) -> Covariance:
        (term,), key = self.se.clusters, self.strata.key
        drawn = self._drawn(sample)
        units, stratum = grouping(sample, term.key), owners(sample, term.key, key)
        (sums,), preview = meats.cluster_sums(solution, [units])
        totals = np.zeros((solution.size, len(drawn)))
        add_by_group(totals, stratum, sums)
        means, scales = (totals / drawn).T, drawn / (drawn - 1)
        emptied = drawn - np.bincount(stratum)
        meat = gram((sums - means[stratum]) * np.sqrt(scales[stratum])[:, None])
        meat += gram(means * np.sqrt(scales * emptied)[:, None])
        name, rows = self.se.units.label, preview.scaled(sample.n_rows)
        groups = groups_of(solution, "cluster", name, units, rows, *preview.codes)
        groups = groups._replace(size=int(drawn.sum()), strata=len(drawn))
        return Covariance(meat, groups.size - groups.strata, [groups])

    def _drawn(self, sample: Sample) -> Array:
        key = "units drawn", self.se.clusters, self.strata
        return sample.once(key, lambda: self._units_drawn(sample))

    def _units_drawn(self, sample: Sample) -> Array:
        """Count the units that the whole data has in each of the sample's strata."""
        (term,), key = self.se.clusters, self.strata.key
        counting = sample.needs.counting if sample.needs.frequency else None
        outline = Spec(Formula(term.factors[0]), se=self.se, weights=counting)
        design = Sample(sample.source, Needs.of([outline], (), ()))
        strata = sample.groups(key)
        places = design.groups(key).locate(strata.labels(np.arange(len(strata))), key)
        drawn = np.bincount(owners(design, term.key, key))[places]
        if lone := [strata.texts[place] for place in sample.order(key) if drawn[place] == 1]:
            raise NbregError(
                f"A stratum needs two or more units to show their variance, and there is only one "
                f"{self.se.units.label} where {self.strata.label} is {listing(lone, 'or')}. Merge "
                "each such stratum with a similar one.",
                self.strata.factors[0].at,
            )
        return drawn
