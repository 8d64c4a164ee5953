"""Which rows or clusters decide a part of the fit, found from the design alone.

A sandwich learns each group's noise from its residuals. Where a group has leverage one in some
direction, the fit passes through it, its residuals in that direction are zero whatever its noise,
and the sandwich misses that part of the variance. A single row is a group of one.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from nbreg.engine.blocked import Array, Block, Grouping, add_by_group, gram, per_observation, times
from nbreg.engine.least_squares import Regression

DECISIVE = 0.99
"""The leverage from which a group's residuals show next to nothing of its noise."""
_SUSPECT = 0.3  # the regressors' part of a leverage that fixed effects may raise to one
_NOTABLE = 0.05  # a lower leverage leaves over twenty groups to inform a coefficient
_REPRESENTED = 0.25  # the least part of its due that a preview must hold of every direction
_PREVIEW_ROWS = 4_000
_HELD_VALUES = 2**21
_REFINEMENTS = 4


class Directions(NamedTuple):
    """Directions are rows of `vectors` in the basis Q, each belonging to one of the `groups`.

    For each group, V'V of its vectors is its rows' part Q'Q of the identity.
    """

    vectors: Array
    groups: Array

    @classmethod
    def joined(cls, parts: "list[Directions]") -> "Directions":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def leverages(self) -> Array:
        return np.einsum("ij,ij->i", self.vectors, self.vectors)

    def take(self, chosen: Array) -> "Directions":
        return Directions(self.vectors[chosen], self.groups[chosen])

    def principal(self, least: float) -> "Directions":
        """Return each group's principal directions that have a leverage above `least`."""
        heavy = self.take(np.bincount(self.groups, self.leverages)[self.groups] > least)
        heavy = heavy.take(np.argsort(heavy.groups, kind="stable"))
        groups, starts = np.unique(heavy.groups, return_index=True)
        parts = [Directions(self.vectors[:0], self.groups[:0])]
        for group, rows in zip(groups, np.split(heavy.vectors, starts[1:]), strict=False):
            few_rows = len(rows) < rows.shape[1]
            square = rows @ rows.T if few_rows else rows.T @ rows
            if np.vdot(square, square) > least**2:
                leverages, axes, _ = lapack.dsyevd(square)
                axes, leverages = axes.T[leverages > least], leverages[leverages > least]
                vectors = axes @ rows if few_rows else axes * np.sqrt(leverages)[:, None]
                parts.append(Directions(vectors, np.full(len(vectors), group)))
        return Directions.joined(parts)

    def effective_groups(self, contrasts: Array) -> Array:
        """Count the groups that inform each unit contrast, as one over their squared shares."""
        groups, codes = np.unique(self.groups, return_inverse=True)
        shares = np.zeros((len(contrasts), len(groups)))
        add_by_group(shares, codes, np.square(self.vectors @ contrasts.T))
        return 1 / np.maximum(np.square(shares).sum(axis=1), 1e-300)


class Preview(NamedTuple):
    """A Preview is a few thousand rows of Q with their group codes, set aside in another pass.

    On large data they nearly always show that no group stands out, which spares a pass.
    """

    q: Array
    codes: list[Array]

    @classmethod
    def of(cls, solution: Regression, block: Block, n: int, groupings: list[Grouping]) -> "Preview":
        """Take this block's share of the preview of `n` rows."""
        share = max(_PREVIEW_ROWS, 50 * solution.basis.shape[1]) / n
        chosen = _drawn_rows(block.rows.n, share) if share < 1 else slice(None)
        weights = None if block.weights is None else block.weights[chosen]
        q = _in_basis(solution, Block(block.values[chosen], weights, block.rows))
        return cls(q, [block.rows.codes(grouping.key)[chosen] for grouping in groupings])

    @classmethod
    def joined(cls, parts: "list[Preview]") -> "Preview":
        codes = zip(*(part.codes for part in parts), strict=True)
        return cls(np.concatenate([part.q for part in parts]), list(map(np.concatenate, codes)))

    def scaled(self, n: int) -> Array | None:
        """Return the rows scaled to stand for all `n`, or None if they miss some direction."""
        if len(self.q) == n:
            return self.q
        q = self.q * np.sqrt(n / max(len(self.q), 1))
        return q if lapack.dsyevd(q.T @ q, compute_v=0)[0][0] > _REPRESENTED else None


@lru_cache(maxsize=8)
def _drawn_rows(rows: int, share: float) -> Array:
    """Draw a fixed share of a block's rows at random, as an even stride could follow a panel's."""
    return np.flatnonzero(np.random.default_rng(0).random(rows) < share)


def _in_basis(solution: Regression, block: Block) -> Array:
    """Return a block's weighted rows of Q."""
    q = times(block.values, solution.basis)
    return q if block.weights is None else q * np.sqrt(block.weights)[:, None]


def decisive_rows(solution: Regression, preview: Preview, n: int) -> Array:
    """Return the rows of Q that have leverage one, counting any fixed effects."""
    if (q := preview.scaled(n)) is not None:
        largest = np.einsum("ij,ij->i", q, q).max()
        if largest < (_SUSPECT if solution.absorbed or len(q) < n else DECISIVE):
            return q[:0]

    def per_block(block: Block) -> list[Array]:
        q = _in_basis(solution, block)
        leverages = np.einsum("ij,ij->i", q, q)
        suspects = np.flatnonzero(leverages > _SUSPECT)
        if solution.absorbed and len(suspects):
            leverages[suspects] += solution.absorbed.leverage_of_few(block, suspects)
        return [q[per_observation(leverages, block.rows) > DECISIVE]]

    return np.concatenate(solution.matrix.reduce(per_block, list.__add__))


def notable_directions(
    solution: Regression, grouping: Grouping, q: Array | None, codes: Array
) -> Directions:
    """Find the directions in which one group has much leverage, from a scaled preview if it can."""
    if q is not None:
        notable = Directions(q, codes).principal(_NOTABLE)
        if len(q) == solution.matrix.sample.n_rows or notable.leverages.max(initial=0) < _SUSPECT:
            return notable

    def leverage_by_group(blocks: Iterator[Block]) -> Array:
        totals = np.zeros(grouping.size)
        for block in blocks:
            rows = Directions(_in_basis(solution, block), block.rows.codes(grouping.key))
            np.add.at(totals, rows.groups, rows.leverages)
        return totals

    totals: Array = solution.matrix.fold(leverage_by_group, np.add)
    heavy = totals > _NOTABLE

    def condensed(parts: list[Directions]) -> Directions:
        return Directions.joined(parts).principal(1e-6)

    def per_chunk(blocks: Iterator[Block]) -> Directions:
        parts, room = [], _HELD_VALUES
        for block in blocks:
            rows = Directions(_in_basis(solution, block), block.rows.codes(grouping.key))
            parts.append(rows.take(heavy[rows.groups]))
            if (room := room - parts[-1].vectors.size) < 0:
                parts = [condensed(parts)]
                room = max(_HELD_VALUES, 2 * parts[0].vectors.size)
        return condensed(parts)

    return solution.matrix.fold(per_chunk, lambda a, b: condensed([a, b])).principal(_NOTABLE)


def decisive_directions(solution: Regression, grouping: Grouping, notable: Directions) -> Array:
    """Return Q'v for each unit vector v that lies within one group and that the model can fit.

    Fixed effects hold a part of such a vector, so Q alone understates its leverage. Each suspect
    is then projected on the whole model and cut back to its group, until its leverage is clear.
    """
    leverages, absorbed = notable.leverages, solution.absorbed
    decisive = [notable.vectors[leverages > DECISIVE]]
    slopes, groups = notable.take((leverages > _SUSPECT) & (leverages <= DECISIVE))
    if absorbed is None or not len(groups):
        return decisive[0]
    levels = [np.zeros((effect.size, len(groups))) for effect in absorbed.effects]
    for _ in range(_REFINEMENTS):
        squares, slopes, sums = _project(solution, grouping, groups, slopes, levels)
        levels = absorbed.solver.solve(sums)
        explained = np.square(slopes).sum(axis=1)
        explained += sum((a * b).sum(axis=0) for a, b in zip(levels, sums, strict=True))
        leverages = explained / squares
        decisive.append((slopes / np.sqrt(squares)[:, None])[leverages > DECISIVE])
        if not (unclear := (leverages > 1 - _SUSPECT) & (leverages <= DECISIVE)).any():
            break
        groups, slopes, levels = groups[unclear], slopes[unclear], [a[:, unclear] for a in levels]
    return np.concatenate(decisive)


def _project(
    solution: Regression, grouping: Grouping, groups: Array, slopes: Array, levels: list[Array]
) -> tuple[Array, Array, list[Array]]:
    """Return v'v, Q'v and D'v, for each v = Q·slopes + D·levels cut back to one of the `groups`."""
    effects = solution.problem.effects

    def per_chunk(blocks: Iterator[Block]) -> list[Array]:
        squares, products = np.zeros(len(groups)), np.zeros(slopes.shape)
        sums = [np.zeros((len(groups), effect.size)) for effect in effects]
        for block in blocks:
            q, codes = _in_basis(solution, block), [block.rows.codes(e.key) for e in effects]
            root = 1 if block.weights is None else np.sqrt(block.weights)[:, None]
            vectors = times(q, slopes.T) + root * sum(map(np.ndarray.__getitem__, levels, codes))
            vectors *= block.rows.codes(grouping.key)[:, None] == groups
            squares += np.einsum("ij,ij->j", vectors, vectors)
            products += gram(vectors, q)
            for total, level in zip(sums, codes, strict=True):
                add_by_group(total, level, root * vectors)
        return [squares, products, *sums]

    squares, products, *sums = solution.matrix.fold(per_chunk, lambda a, b: list(map(np.add, a, b)))
    return squares, products, [total.T for total in sums]
