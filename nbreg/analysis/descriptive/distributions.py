"""Each variable's moments and histogram, from two passes over the rows."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from nbreg.analysis.descriptive.variables import Variable
from nbreg.design.rows import Rows
from nbreg.design.sample import Sample
from nbreg.design.summary import Summary, weighted_median
from nbreg.sources.columns import Array

BINS = 10


class Distribution(NamedTuple):
    """`weights` has the total of each bin, or for a category that of each level by its place."""

    summary: Summary
    median: float
    weights: Array


def distributions(
    sample: Sample, variables: Sequence[Variable], most_levels: int
) -> list[Distribution]:
    """Summarise each variable over the rows that have it. Data past memory has no medians."""

    def summarise(rows: Rows) -> list[tuple[Summary, bool]]:
        columns = (variable.values(rows) for variable in variables)
        return [
            (rows.summarise(values), not (np.floor(values) < values).any()) for values in columns
        ]

    def merge(*parts: list[tuple[Summary, bool]]) -> list[tuple[Summary, bool]]:
        return [(a[0].merge(b[0]), a[1] and b[1]) for a, b in zip(*parts, strict=True)]

    learnt = sample.reduce(summarise, merge)
    bins = [_bins(v, *pair, most_levels) for v, pair in zip(variables, learnt, strict=True)]

    def tally(rows: Rows) -> list[Array]:
        totals, weights = [], rows.weights
        for variable, (start, width, size) in zip(variables, bins, strict=True):
            known = np.isfinite(values := variable.values(rows))
            places = np.minimum((values[known] - start) / width, size - 1).astype(int)
            totals.append(np.bincount(places, None if weights is None else weights[known], size))
        return totals

    histograms = sample.reduce(tally, lambda a, b: list(map(np.add, a, b)))
    return [
        Distribution(summary, _median(sample, variable) if summary.n else np.nan, weights)
        for variable, (summary, _), weights in zip(variables, learnt, histograms, strict=True)
    ]


def _bins(
    variable: Variable, summary: Summary, is_whole: bool, most_levels: int
) -> tuple[float, float, int]:
    """Return the start, width and number of the bins. Whole numbers fill each bin alike."""
    if variable.groups is not None:
        return 0, 1, len(variable.groups) if 0 < len(variable.groups) <= most_levels else 1
    if not (extent := summary.max - summary.min) > 0:
        return summary.min, 1, 1
    if not is_whole:
        return summary.min, extent / BINS, BINS
    width = ceil((extent + 1) / BINS)
    return summary.min, width, ceil((extent + 1) / width)


def _median(sample: Sample, variable: Variable) -> float:
    if variable.groups is not None or not sample.source.in_memory:
        return np.nan
    values, weights = sample.collect(variable.values, "A median"), sample.rows("A median").weights
    return float(np.nanmedian(values)) if weights is None else weighted_median(values, weights)


def level_summary(distribution: Distribution, place: int) -> tuple[Summary, float]:
    """Return the summary and the median of the 0/1 variable that marks one level."""
    whole, share = distribution.summary, distribution.weights[place] / distribution.weights.sum()
    ss, lowest = whole.weight * share * (1 - share), float(share == 1)
    summary = whole._replace(mean=share, ss=ss, min=lowest, max=1.0, binary=True)
    return summary, (np.sign(share - 0.5) + 1) / 2
