"""New rows, from a frame or a mapping, read as the sample's were."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from nbreg.analysis.marginal.variables import (
    Cases,
    cases_of,
    check_count,
    check_distinct,
    check_input,
    inputs,
)
from nbreg.design.rows import Rows
from nbreg.design.sample import BLOCK
from nbreg.design.selection import Unfiltered
from nbreg.errors import NbregError, listing
from nbreg.fitting import Fit
from nbreg.language.expressions import Expr, Name
from nbreg.language.variables import frozen
from nbreg.sources.checks import check_names
from nbreg.sources.columns import Column, Labels, as_labels
from nbreg.sources.source import Chunk, Source

T = TypeVar("T")


def available(source: Source, node: Expr) -> bool:
    return source.has(node.label) or all(source.has(name.name) for name in node.variables)


def each_block(
    fit: Fit, source: Source, nodes: Sequence[Expr], run: Callable[[Rows], T]
) -> list[T]:
    """`run` of each block of all the source's rows, in which the columns and lags have values.

    A lag is taken along the source's own time index, unless a column is called after it.
    """
    given = {node: Name(node.label) for node in nodes if source.has(node.label)}
    derived = [node for node in nodes if node not in given]
    lags = [node for node in derived if not isinstance(node, Name)]
    index = fit.sample.needs.index if lags else ()
    wanted = [*given.values(), *(name for node in derived for name in node.variables), *index]
    check_names(source, wanted)
    names = list(dict.fromkeys(name.name for name in wanted))
    kinds = {node: fit.sample.head.column(node)[:0] for node in nodes}

    def per_chunk(chunk: Chunk) -> list[T]:
        scope = Unfiltered(chunk, index)
        if lags and chunk.n:
            _check_period(fit, scope)
        columns = {n: _like(scope.stored(given.get(n, n)), kinds[n]) for n in nodes if chunk.n}
        blocks = (range(at, min(at + BLOCK, chunk.n)) for at in range(0, chunk.n, BLOCK))
        parts = ((len(at), {n: c[at.start : at.stop] for n, c in columns.items()}) for at in blocks)
        with np.errstate(all="ignore"):
            return [run(Rows(fit.sample, n, part.__getitem__)) for n, part in parts]

    if lags:
        return per_chunk(source.whole(names, str(lags[0])))
    return source.fold(names, per_chunk, list.__add__)


def _like(column: Column, original: Column) -> Column:
    """True and False where the sample has 1 and 0, and the reverse, are the same values."""
    if (
        isinstance(column, Labels)
        and column.values is not None
        and not isinstance(original, Labels)
    ):
        return column.spread(column.values)
    if isinstance(original, Labels) and original.values is not None:
        own = as_labels(column)
        if own.levels.dtype.kind in "iuf":
            codes = own.spread(pd.Index(original.values).get_indexer_for(own.levels), -1)
            if (
                len(set(original.values)) == len(original.values)
                and ((codes < 0) == (own.codes < 0)).all()
            ):
                return replace(original, codes=codes)
    return column


def _check_period(fit: Fit, scope: Unfiltered) -> None:
    """A period is inferred from the gaps, and a few new rows could suggest a longer one."""
    assert fit.sample.timeline is not None
    if scope.timeline.ticks.max() > 0 and scope.timeline.note != fit.sample.timeline.note:
        raise NbregError(
            f"The new rows are not spaced in {scope.index[-1]} as the sample's are, so their lags "
            "would mean something else. Include consecutive periods, or add a column named after "
            "each lag."
        )


def cases_in(fit: Fit, mapping: Mapping[Any, Any], others: Sequence[Expr]) -> Cases:
    """Values by variable. Lists are read side by side, as a frame's columns are."""
    known = {node.label: node for node in (*fit.spec.formula.bases, *inputs(fit), *others)}
    given = {}
    for key, value in mapping.items():
        node = known.get(str(key), Name(str(key)))
        check_input(fit, node, others)
        own = frozen(value, str(key))
        given[node] = own if isinstance(own, tuple) else (own,)
    check_distinct(list(given))
    if len(lengths := {len(own) for own in given.values()} - {1}) > 1:
        raise NbregError(
            f"The lists must be equally long, but have {listing(sorted(lengths))} values."
        )
    check_count(n := max(lengths, default=1))
    each = [cases_of(fit, node, own * n if len(own) == 1 else own) for node, own in given.items()]
    names = [", ".join(own.names[at] for own in each) or "average" for at in range(n)]
    return Cases(names, {node: column for own in each for node, column in own.values.items()})
