"""Levels of a fixed effect that hold a single row, which their own dummy fits exactly."""

from collections.abc import Sequence

import numpy as np

from nbreg.engine.qr import Array


def surviving(codes: Sequence[Array], sizes: Sequence[int]) -> list[Array] | None:
    """Mark each effect's levels that keep rows once singletons are gone. None means none was.

    A row stays if and only if all of its levels do.
    """
    counts = [np.bincount(code, minlength=size) for code, size in zip(codes, sizes, strict=True)]
    alone = [(count == 1)[code] for code, count in zip(codes, counts, strict=True) if 1 in count]
    if not alone:
        return None
    stay = ~np.logical_or.reduce(alone)
    starts = np.cumsum([0, *sizes])
    levels = np.column_stack([code[stay] for code in codes]) + starts[:-1]
    return np.split(_unravel(levels, starts[-1]) > 0, starts[1:-1])


def _unravel(levels: Array, size: int) -> Array:
    """Count the rows left in each level after following each singleton to those it makes.

    Passes over all rows would free just two rows each on a chain. Instead each level keeps the
    sum of its row numbers, which names the row once only one is left.
    """
    rows, effects = levels.shape
    flat = levels.ravel()
    counts = np.bincount(flat, minlength=size)
    sums = np.zeros(size, np.int64)
    np.add.at(sums, flat, np.arange(rows).repeat(effects))
    waiting = np.flatnonzero(counts == 1).tolist()
    count, total, level_of = counts.data, sums.data, flat.data  # quick to index one at a time
    for single in waiting:
        if count[single] == 1:
            row = total[single]
            for level in level_of[row * effects : (row + 1) * effects]:
                count[level] -= 1
                total[level] -= row
                if count[level] == 1:
                    waiting.append(level)
    return counts
