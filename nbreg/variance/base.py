"""What every kind of standard error supplies."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nbreg.design.sample import Sample
from nbreg.engine.blocked import Array
from nbreg.errors import as_sentence
from nbreg.estimators.base import Label, Solution, Task
from nbreg.inference.covariance import Covariance
from nbreg.language.expressions import Expr
from nbreg.language.options import SE_KINDS, VcovSpec, methods_of
from nbreg.language.spec import Spec
from nbreg.language.terms import Term
from nbreg.registry import Capability, Need

FEW_CLUSTERS = 30
"""With fewer clusters than this, the usual clustered errors may be too small."""
REFINEMENTS = methods_of("cluster")
"""The methods that improve on a sandwich in small samples, such as the wild bootstrap."""
_NO_VARIANCE = 1e-13  # as a share of the residuals' own variance


class Sums(NamedTuple):
    """The scores of each group of `key`, or else of each row, whose squares go into a meat."""

    key: Expr | None = None
    sign: int = 1
    weights: Array | float = 1.0
    """What each group's square is multiplied by."""


class Variance(ABC):
    """A way to estimate the covariance of a solution's sums of scores."""

    title: str
    """What a comparison's row calls it: "Clustered"."""
    needs = Need((Capability.SCORES,))
    is_classical = False
    """Whether it trusts the model's own assumptions, and so reads no scores."""
    is_white = False
    """Whether its meat is the plain sum of each row's squared scores, times a scale."""
    allows_serial_correlation = False
    suits_few_clusters = False
    is_random = False
    """Whether it makes `draws`."""

    def __init__(self, se: VcovSpec, spec: Spec) -> None:
        self.se, self.spec = se, spec

    @abstractmethod
    def phrase(self, label: Label = str) -> str:
        """Describe the errors as within a sentence: "standard errors clustered by firm"."""

    @abstractmethod
    def estimate(self, solution: Solution, sample: Sample) -> Covariance:
        """Estimate the covariance, with the degrees of freedom of its t and F tests."""

    def resampled(self, usual: Covariance, solution: Solution, task: Task) -> Covariance:
        """Return the covariance of a kind that estimates the model again on other samples."""
        return usual

    def plain(self) -> "Variance":
        """Return the kind that sums the same scores, without any refinement for small samples."""
        return self

    @property
    def robust(self) -> VcovSpec:
        """The `se` of this kind if it lets the error variance change, or else White's."""
        return VcovSpec("robust") if self.is_classical else self.se

    def clustered_by(self, unit: Term) -> VcovSpec:
        """Return the `se` that lets the errors of one unit be correlated."""
        return VcovSpec("cluster", (unit,))

    def using(self, method: str) -> VcovSpec | None:
        """Return the `se` of this kind with one of the `REFINEMENTS`, or None if it has none."""
        if method in methods_of(self.se.kind):
            return replace(self.se, method=method, is_implied=False)
        has_independent_rows = not (self.se.clusters or self.allows_serial_correlation)
        return VcovSpec(method) if method in SE_KINDS and has_independent_rows else None

    def sums(self, sample: Sample) -> Sequence[Sums]:
        """List the sums whose squares make up the sandwich, by which two models are matched.

        A kind that has none cannot tell how the estimates of two models vary together.
        """
        return ()

    def notes(self, covariance: Covariance) -> Iterator[str]:
        """Yield what a paper's reader needs to know beyond the phrase."""
        yield from ()

    def sentence(self, label: Label = str) -> str:
        """Describe the errors in a sentence of their own."""
        return as_sentence(self.phrase(label))

    def covariance(
        self, solution: Solution, sample: Sample, task: Task | None = None
    ) -> Covariance:
        """Return the estimate, after the rules that hold for every kind.

        Without the `task` that the solution came from, nothing is resampled.
        """
        sample = solution.scored_sample(sample)
        covariance = self.estimate(solution, sample)
        groups = [way.turned(solution.among_scores) for way in covariance.groups]
        df = np.inf if solution.asymptotic else covariance.df
        floor = _NO_VARIANCE * solution.classical_variance(sample.n)
        covariance = replace(covariance, df=df, floor=floor, groups=groups)
        if solution.is_perfect:
            return covariance.mapped(lambda matrix: matrix * np.nan)
        return self.resampled(covariance, solution, task) if task else covariance
