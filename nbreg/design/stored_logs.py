"""Columns that are by their values the log of another column of the data, as lwage is."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from nbreg.design.sample import Sample
from nbreg.design.values import is_kind
from nbreg.errors import NbregError
from nbreg.language.expressions import Name
from nbreg.sources.columns import Array, Column, Labels
from nbreg.sources.source import FIRST_ROWS, Chunk, Source


def log_twin(sample: Sample, name: str) -> str:
    """Return the column whose log this one is, or "".

    The first rows rule out nearly all columns, and one pass checks any that are left.
    """
    source = sample.source

    def learn() -> str:
        if not source.has(name) or _is_whole(sample, Name(name)):
            return ""
        first = sample.once("first rows", lambda: _first_numbers(source, list(source.names)))
        log = first.get(name) if name in source.names else _first_numbers(source, [name]).get(name)
        if log is None:
            return ""
        agreeing, differing = _agreement(log, np.array(list(first.values())))
        is_untold = not np.nan_to_num(log).any()
        if not (twins := list(compress(first, (differing == 0) & (is_untold | (agreeing > 0))))):
            return ""

        def per_chunk(chunk: Chunk) -> Array:
            return np.array([_agreement(chunk.columns[name], chunk.columns[x]) for x in twins])

        agreeing, differing = source.fold([name, *twins], per_chunk, lambda a, b: a + b).T
        return next(compress(twins, (agreeing > 0) & (differing == 0)), "")

    return sample.once(("log of", name), learn)


def _is_whole(sample: Sample, column: Name) -> bool:
    """Tell whether the sample's head shows a column to have no fractions, and so to be no log."""
    if column not in sample.needs.stored:
        return False
    head = sample.head
    return not is_kind(head.column(column), "f") or not (head.numbers(column) % 1 > 0).any()


def _first_numbers(source: Source, names: Sequence[str]) -> dict[str, Array]:
    """Return the first rows of the columns of numbers. One that cannot be read is passed over."""
    try:
        columns = source.first_rows(names)
    except NbregError:
        halves = [names[::2], names[1::2]] if len(names) > 1 else []
        return {name: x for half in halves for name, x in _first_numbers(source, half).items()}
    return {
        name: np.array(x[:FIRST_ROWS], float) for name, x in columns.items() if is_kind(x, "fiu")
    }


@np.errstate(all="ignore")
def _agreement(log: Column, levels: Column) -> Array:
    """Count the rows in which `log` is the log of one or several `levels`, and those where not.

    A level of 1 counts for nothing, since any two dummies that exclude each other agree there.
    """
    if isinstance(log, Labels) or isinstance(levels, Labels):
        return np.zeros(2, int)
    both = np.isfinite(log) & (levels > 0)
    close = np.isclose(log, np.log(levels.astype(float)), rtol=1e-4, atol=1e-4)
    return np.array([both & close & (levels != 1), both & ~close]).sum(axis=-1)
