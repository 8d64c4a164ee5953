"""How the estimates of different fits vary together, from their scores stacked side by side."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from nbreg.engine.blocked import Array, Block, add_by_group, gram, per_observation, times
from nbreg.errors import NbregError
from nbreg.fitting.fit import Fit
from nbreg.fitting.support import require_support
from nbreg.inference.estimates import Estimates
from nbreg.language.expressions import Expr
from nbreg.registry import Capability, Need
from nbreg.variance.base import Sums

_WINDOW = 10_000  # rows or clusters that are matched at once


class Influence(NamedTuple):
    """What each row or cluster adds to some estimates of one fit, up to their scale."""

    units: Array
    """Rising numbers, each of which stands for the same row or cluster in every fit."""
    values: Array


class Stack:
    """Fits to the same data, whose rows or clusters are matched for the `feature` that asks."""

    def __init__(self, fits: Sequence[Fit], feature: str) -> None:
        self.fits, self.feature = fits, feature
        self.sums = [fit.variance.sums(fit.scored_sample) for fit in fits]
        for fit, sums in zip(fits, self.sums, strict=True):
            require_support(feature, fit.spec, Need((Capability.SCORES,)))
            if not sums:
                raise NbregError(
                    f"{feature} cannot go with se: {fit.variance.se}, since it matches the columns "
                    "by rows or clusters that are independent. Use se: robust or se: cluster."
                )
        if len({tuple(part.key for part in sums) for sums in self.sums}) > 1:
            raise NbregError(f"{feature} needs the same clusters in every column. Give se once.")
        if len({fit.sample.needs.frequency for fit in fits}) > 1:
            raise NbregError(f"{feature} needs the same frequency weights in every column.")
        if not all(_has_data_of(fits[0], fit) for fit in fits):
            raise NbregError(
                f"{feature} must know which rows the columns share, and these results were fitted "
                "to different data. Write their formulas in one cell, with by or where."
            )

    @property
    def size(self) -> int:
        """The number of values that one estimate of every fit takes in memory."""
        return sum(
            max(
                len(fit.scored_sample.groups(s.key)) if s.key else fit.scored_sample.n_rows
                for s in sums
            )
            for fit, sums in zip(self.fits, self.sums, strict=True)
        )

    def correlations(self, estimates: Sequence[Estimates], sets: Sequence[Array]) -> list[Array]:
        """Return the correlation matrix of each set of estimates.

        `estimates` has those of each fit. A set has a row (fit, place) for each of its members.
        """
        added, taken = ([np.zeros((len(members),) * 2) for members in sets] for _ in range(2))
        for parts in zip(*self.sums, strict=True):
            units = self._units(parts[0].key)
            influences = list(map(_influence, self.fits, estimates, parts, units))
            for total, members in zip(added if parts[0].sign > 0 else taken, sets, strict=True):
                total += _matched_products(
                    [Influence(influences[j].units, influences[j].values[:, k]) for j, k in members]
                )
        return list(map(_as_correlations, added, taken))

    def _units(self, key: Expr | None) -> list[Array]:
        """Number the rows of each fit, or its clusters, in a way that all the fits share."""
        if key is None:
            return [
                fit.scored_sample.positions(f"{self.feature} without clusters") for fit in self.fits
            ]
        levels = [fit.scored_sample.groups(key).texts for fit in self.fits]
        codes = pd.factorize(np.array([text for texts in levels for text in texts], object))[0]
        return np.split(codes, np.cumsum([len(texts) for texts in levels[:-1]]))


def _has_data_of(fit: Fit, other: Fit) -> bool:
    """Tell whether the data of two fits agrees in the columns that they read and both have."""
    ours, theirs = fit.sample.source, other.sample.source
    read = {name.name for name in (*fit.sample.needs.names, *other.sample.needs.names)}
    shared = [name for name in read if ours.has(name) and theirs.has(name)]
    return bool(shared) and ours.holds(theirs, shared)


def _influence(fit: Fit, estimates: Estimates, sums: Sums, units: Array) -> Influence:
    """Carry each row's scores to the estimates, and add them up by any clusters, in one pass."""
    solution, directions, key = fit.solution, estimates.directions[1].T, sums.key

    def moves(block: Block) -> Array:
        return times(solution.scores(block), directions)

    def by_row(block: Block) -> list[Array]:
        return [per_observation(moves(block), block.rows, 0.5)]

    def by_cluster(blocks: Iterator[Block]) -> Array:
        totals = np.zeros((directions.shape[1], len(units)))
        for block in blocks:
            add_by_group(totals, block.rows.codes(key), moves(block))
        return totals

    if not directions.size:
        return Influence(units, np.zeros((len(units), 0)))
    if key is None:
        return Influence(units, np.concatenate(solution.matrix.reduce(by_row, list.__add__)))
    order = np.argsort(units)
    totals: Array = solution.matrix.fold(by_cluster, lambda a, b: a + b)
    return Influence(units[order], (totals * np.sqrt(sums.weights)).T[order])


def _matched_products(influences: Sequence[Influence]) -> Array:
    """Return Σ ψψ' over the units, where a fit that lacks a unit has a zero."""

    def window(start: int) -> Array:
        matched = np.zeros((min(_WINDOW, end - start), len(influences)), order="F")
        for column, (units, values) in zip(matched.T, influences, strict=True):
            inside = slice(*np.searchsorted(units, [start, start + _WINDOW]))
            column[units[inside] - start] = values[inside]
        return gram(matched)

    end = 1 + max(int(units[-1]) for units, _ in influences)
    return reduce(np.add, map(window, range(0, end, _WINDOW)))


def _as_correlations(added: Array, taken: Array) -> Array:
    """Return the correlations of a difference of two meats.

    Where two-way clusters make that indefinite, they are those of the one-way meats.
    """
    scales = np.sqrt(np.outer(added.diagonal(), added.diagonal()))
    is_indefinite = np.linalg.eigvalsh((added - taken) / scales)[0] < -1e-10
    meat = added if is_indefinite else added - taken
    return meat / np.sqrt(np.outer(meat.diagonal(), meat.diagonal()))
