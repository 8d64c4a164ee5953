"""The cluster jackknife, or CR3 (MacKinnon, Nielsen and Webb, 2023)."""

from dataclasses import replace

import numpy as np

from nbreg.engine.blocked import gram
from nbreg.errors import NbregError
from nbreg.estimators.base import Label, Solution, Task
from nbreg.inference.covariance import Covariance
from nbreg.registry import Capability, Need
from nbreg.sources.progress import counted
from nbreg.variance.cluster import RefinedCluster
from nbreg.variance.reweighting import NEGLIGIBLE, reweighting


class Jackknife(RefinedCluster):
    """This is (G − 1)/G·Σ(b₋ − b)², where each b₋ leaves one of the G clusters out."""

    title = "Cluster jackknife"
    needs = Need(
        (Capability.SCORES, Capability.SMOOTH),
        "its estimates move in jumps, which mislead a jackknife. Write using bootstrap instead.",
    )

    def phrase(self, label: Label = str) -> str:
        return f"jackknife {super().phrase(label)}"

    def resampled(self, usual: Covariance, solution: Solution, task: Task) -> Covariance:
        sample = solution.scored_sample(task.sample)
        way, (clusters,), moves = self.one_way(sample), usual.groups, []
        refits = reweighting(solution, task, self.spec, way)
        with counted(range(way.size), "the jackknife") as places:
            for place in places:
                try:
                    moves.append(refits.without(place))
                except NbregError as error:
                    raise NbregError(
                        f"The jackknife has no fit without the rows where {clusters.name} "
                        f"is {sample.groups(way.key).texts[place]}. {error.fact}"
                    ) from None
        # An estimate with any real part in a lost direction has no value, so that is magnified.
        decisive = np.vstack([clusters.decisive, *(move.lost / NEGLIGIBLE for move in moves)])
        matrix = gram(np.array([move.step for move in moves])) * (1 - 1 / way.size)
        return replace(usual, matrix=matrix, groups=[clusters._replace(decisive=decisive)])
