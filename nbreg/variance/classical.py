"""Errors that trust the model: independent rows, and one variance or the right likelihood."""

import numpy as np

from nbreg.design.sample import Sample
from nbreg.estimators.base import Label, Solution
from nbreg.inference.covariance import Covariance
from nbreg.registry import Capability, Need
from nbreg.variance.base import Sums, Variance


class Classical(Variance):
    """This is σ²(X′X)⁻¹, or the inverse of a likelihood's information."""

    title, needs, is_classical = "Classical", Need((Capability.COEFFICIENTS,)), True

    def phrase(self, label: Label = str) -> str:
        return "classical standard errors"

    def sums(self, sample: Sample) -> list[Sums]:
        return [Sums()]

    def estimate(self, solution: Solution, sample: Sample) -> Covariance:
        df = sample.n - solution.rank
        matrix = np.eye(solution.size) * solution.classical_variance(sample.n)
        return Covariance(matrix, df, scale=sample.n / df)
