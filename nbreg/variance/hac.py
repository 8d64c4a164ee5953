"""Errors that allow for correlation over time, with Bartlett's weights."""

import numpy as np

from nbreg.design.sample import Sample
from nbreg.design.timeline import Timeline
from nbreg.engine import leverage, meats
from nbreg.errors import NbregError, count
from nbreg.estimators.base import Label, Solution
from nbreg.inference.covariance import Covariance, IndependentUnits
from nbreg.language.expressions import Computed
from nbreg.registry import Capability, Need
from nbreg.variance.base import Variance
from nbreg.variance.cluster import cluster_scale, grouping, groups_of


class NeweyWest(Variance):
    """Each row's scores are paired with those of its unit's earlier rows."""

    title, allows_serial_correlation = "Newey-West", True
    needs = Need((Capability.SCORES, Capability.SINGLE_ROWS))

    @property
    def lags(self) -> int:
        return self.se.lags or 0

    def phrase(self, label: Label = str) -> str:
        return f"{self.title} standard errors with {count(self.lags, 'lag')}"

    def timeline(self, sample: Sample) -> Timeline:
        """Return each row's place in time, if the sample is longer than the lags."""
        assert sample.timeline is not None
        if (span := int(np.ptp(sample.timeline.ticks)) + 1) <= max(self.lags, 1):
            raise NbregError(
                f"se: {self.se} needs more periods than lags; the sample spans {span}."
            )
        return sample.timeline

    def estimate(self, solution: Solution, sample: Sample) -> Covariance:
        timeline, df = self.timeline(sample), sample.n - solution.rank
        timeline.check_reach(self.lags, f"se: {self.se}", sample.needs.index[-1])
        order, periods = timeline.end_to_end(self.lags)
        in_order = sample.in_order(order, f"se: {self.se}")
        meat, preview = meats.newey_west(solution, in_order, periods, self.lags)
        rows = IndependentUnits("row", leverage.decisive_rows(solution, preview, sample.n))
        return Covariance(meat * sample.n / df, df, [rows], scale=sample.n / df)


class DriscollKraay(NeweyWest):
    """The same is done with each period's sum of scores, so that units may be correlated too."""

    title = "Driscoll-Kraay"

    def estimate(self, solution: Solution, sample: Sample) -> Covariance:
        timeline, time = self.timeline(sample), sample.needs.index[-1]
        ticks, places = np.unique(timeline.ticks, return_inverse=True)
        pooled = Timeline(0 * ticks, ticks, timeline.note, timeline.stated, timeline.doubt)
        pooled.check_reach(self.lags, f"se: {self.se}", time)
        periods = grouping(sample, Computed("period", lambda rows: places[rows.at]))
        (sums,), preview = meats.cluster_sums(solution, [periods])
        scale = cluster_scale(solution, sample, len(ticks), [])
        scaled = preview.scaled(sample.n)
        groups = groups_of(solution, "period", time.label, periods, scaled, *preview.codes)
        meat = meats.bartlett([sums], ticks, self.lags)
        return Covariance(meat * scale, len(ticks) - 1, [groups], scale=scale)
