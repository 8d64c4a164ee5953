"""The pairs bootstrap (Efron, 1979), which draws rows or whole clusters with replacement."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from nbreg.engine.blocked import Array, Grouping, gram
from nbreg.errors import NbregError, count
from nbreg.estimators.base import Label, Solution, Task
from nbreg.inference.covariance import Covariance
from nbreg.language.options import VcovSpec
from nbreg.language.spec import Spec
from nbreg.sources.progress import counted
from nbreg.variance.base import Variance
from nbreg.variance.cluster import RefinedCluster
from nbreg.variance.reweighting import NEGLIGIBLE, reweighting
from nbreg.variance.robust import White

_FAIR_TRIAL = 50  # draws, after which a bootstrap stops if most have failed
_LOST = (
    "Some coefficient rests on so few rows or clusters that a draw often has none of them. Merge "
    "rare categories, or absorb them, as in y ~ x | firm."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class _Drawn(Covariance):
    failures: int
    """The draws that gave no estimate of some coefficient."""


class _Bootstrap(Variance):
    """The covariance is that of the estimates over the draws."""

    is_random, is_white = True, False

    def notes(self, covariance: Covariance) -> Iterator[str]:
        failures = covariance.failures if isinstance(covariance, _Drawn) else 0
        yield f"The bootstrap has {count(self.spec.draws - failures, 'draw')}."
        if failures:
            yield f"It leaves out {failures:,} more, in which some coefficient had no estimate."

    def drawn(
        self,
        usual: Covariance,
        solution: Solution,
        task: Task,
        way: Grouping | None,
        draw: Callable[[np.random.Generator], Array],
    ) -> Covariance:
        """Estimate the model on each `draw` of how many times every unit counts."""
        refits = reweighting(solution, task, self.spec, way)
        rng = np.random.default_rng(self.spec.seed)
        steps, failures, cause = [], 0, _LOST
        with counted(range(self.spec.draws), "the bootstrap") as numbers:
            for _ in numbers:
                try:
                    step, lost = refits.move(draw(rng))
                    if np.linalg.norm(lost) < NEGLIGIBLE:
                        steps.append(step)
                        continue
                except NbregError as error:
                    cause = error.fact
                if (failures := failures + 1) > max(len(steps), _FAIR_TRIAL):
                    break
        if failures >= len(steps):
            raise NbregError(f"Most draws of the bootstrap have no estimates. {cause}")
        matrix = gram(steps - np.mean(steps, axis=0)) / (len(steps) - 1)
        return usual.extended(_Drawn, matrix=matrix, failures=failures)


class RowBootstrap(_Bootstrap, White):
    """Observations are drawn, so a row with a frequency stands for that many."""

    def __init__(self, se: VcovSpec, spec: Spec) -> None:
        super().__init__(se, spec)
        self.code, self.title = "HC1", "Bootstrap"

    def phrase(self, label: Label = str) -> str:
        return "bootstrap standard errors"

    def plain(self) -> Variance:
        return White(VcovSpec("robust"), self.spec)

    def resampled(self, usual: Covariance, solution: Solution, task: Task) -> Covariance:
        sample = solution.scored_sample(task.sample)
        n, frequencies = sample.n, sample.rows("se: bootstrap").frequencies

        def draw(rng: np.random.Generator) -> Array:
            if frequencies is None:
                return _times_drawn(rng, n)
            return rng.multinomial(n, frequencies / n) / frequencies

        return self.drawn(usual, solution, task, None, draw)


class ClusterBootstrap(_Bootstrap, RefinedCluster):
    """Whole clusters are drawn. That needs as many of them as the usual errors do."""

    title, suits_few_clusters = "Cluster bootstrap", False

    def phrase(self, label: Label = str) -> str:
        return f"bootstrap {super().phrase(label)}"

    def resampled(self, usual: Covariance, solution: Solution, task: Task) -> Covariance:
        sample = solution.scored_sample(task.sample)
        way = self.one_way(sample)
        ranks = sample.ranks(way.key)  # The order of the rows must not matter.
        return self.drawn(
            usual, solution, task, way, lambda rng: _times_drawn(rng, way.size)[ranks]
        )


def _times_drawn(rng: np.random.Generator, units: int) -> Array:
    return np.bincount(rng.integers(units, size=units), minlength=units).astype(float)
