"""The errors of a regression discontinuity, whose tests allow for the bias of its lines."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from nbreg.design.sample import Sample
from nbreg.display import numbers
from nbreg.engine.blocked import Array
from nbreg.engine.local import Jump, Window
from nbreg.errors import NbregError
from nbreg.estimators.base import Label, Solution
from nbreg.estimators.discontinuity import PURPOSE, AtCutoff, LocalEstimate
from nbreg.inference.covariance import Covariance, IndependentUnits
from nbreg.inference.distributions import Statistic
from nbreg.inference.estimates import Estimates
from nbreg.language.options import VcovSpec
from nbreg.language.spec import Spec
from nbreg.registry import Capability, Need
from nbreg.variance.base import FEW_CLUSTERS, Variance
from nbreg.variance.cluster import Cluster
from nbreg.variance.robust import White

_WEAK = 10**0.5  # the z whose square is the usual least first-stage F


@dataclass(frozen=True, eq=False, kw_only=True)
class CorrectedCovariance(Covariance):
    """Standard errors are the estimate's own. Tests and intervals are those of it less its bias."""

    bias: Array
    corrected: Array
    """The covariance of the estimate less its estimated bias."""
    first_stage: Jump | None

    def _corrected(self, estimates: Estimates) -> Estimates:
        values = estimates.distances - estimates.jacobian @ self.bias
        covariance = replace(self.analytic(), matrix=self.corrected)
        return replace(estimates, values=values, covariance=covariance, ratios={})

    def mapped(self, change: Callable[[Array], Array]) -> Covariance:
        return replace(self, matrix=change(self.matrix), corrected=change(self.corrected))

    def statistics(self, estimates: Estimates) -> Array:
        return self._corrected(estimates).statistics

    def margins(self, estimates: Estimates) -> tuple[Array, Array]:
        reach = estimates.critical * self._corrected(estimates).std_errors
        bias = estimates.jacobian @ self.bias
        return reach + bias, reach - bias

    def wald(self, estimates: Estimates, chi2: bool = False) -> Statistic:
        return self._corrected(estimates).wald(chi2)


class BiasCorrected(Variance):
    """A sandwich on each side of the cutoff, by rows or by clusters."""

    needs = Need((Capability.CUTOFF,))

    def __init__(self, se: VcovSpec, spec: Spec) -> None:
        super().__init__(se, spec)
        self._sandwich = (Cluster if se.kind == "cluster" else White)(se, spec)
        self.title = self._sandwich.title

    def phrase(self, label: Label = str) -> str:
        return self._sandwich.phrase(label)

    def notes(self, covariance: Covariance) -> Iterator[str]:
        assert isinstance(covariance, CorrectedCovariance)
        yield (
            "Tests and intervals are the robust bias-corrected ones of Calonico, Cattaneo and "
            "Titiunik (2014), so they are not centred on the estimate."
        )
        if stage := covariance.first_stage:
            yield (
                f"Fuzzy design: the treatment jumps by {numbers.text(stage.estimate, 3)} (standard "
                f"error {numbers.text(round(stage.variance**0.5, 12), 3)}) at the cutoff."
            )
            if abs(stage.statistic) < _WEAK:
                yield "That jump is weak, so the estimate and its interval are unreliable."
        if (way := covariance.clusters) and way.size < FEW_CLUSTERS:
            yield f"Only {way.size} clusters lie near the cutoff, so the errors may be too small."

    def clusters(self, sample: Sample) -> Array | None:
        """Return each row's cluster, or None if the rows are independent."""
        terms = self.se.clusters
        if terms[1:]:
            message = "A regression discontinuity has errors that are clustered one way. Keep one."
            raise NbregError(message, terms[1].factors[0].at)
        return sample.rows(PURPOSE).codes(terms[0].key) if terms else None

    def jump(self, window: Window, column: Array, sample: Sample) -> Jump:
        """Estimate the jump of any column of the sample, with this kind of errors."""
        clusters = self.clusters(sample)
        for side in window.sides:
            near = side.within(min(window.bandwidths)).places
            if clusters is not None and np.ptp(clusters[near]) == 0:
                raise NbregError(
                    f"The rows within the bandwidth {side.name} are all in one cluster of "
                    f"{self.se.clusters[0].label}, and clustering needs several. Use se: robust."
                )
        return window.jump(column, clusters, self.se.kind != "hc0")

    def estimate(self, solution: Solution, sample: Sample) -> Covariance:
        assert isinstance(solution, AtCutoff)
        return self.of(solution.local, sample)

    def of(self, estimate: LocalEstimate, sample: Sample) -> Covariance:
        """Return the covariance of an estimate at any bandwidths."""
        window, groups = estimate.window, []
        jump = self.jump(window, estimate.linearised, sample)
        stages = (self.jump(window, column, sample) for column in estimate.adjusted.T[1:])
        if (clusters := self.clusters(sample)) is not None:
            size = len(np.union1d(*(clusters[side.places] for side in window.sides)))
            groups = [IndependentUnits("cluster", np.zeros((0, 1)), self.se.units.label, size)]
        return CorrectedCovariance(
            np.array([[jump.variance]]),
            np.inf,
            groups,
            bias=np.array([jump.estimate - jump.corrected]),
            corrected=np.array([[jump.corrected_variance]]),
            first_stage=next(stages, None),
        )
