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
from nbreg.design.selection import columns_to_read
from nbreg.design.unfiltered import Unfiltered
from nbreg.errors import NbregError, listing
from nbreg.fitting import Fit
from nbreg.language.expressions import Expr, Name
from nbreg.language.functions import free_variables, parts
from nbreg.language.variables import frozen
from nbreg.sources.columns import Column, Labels, as_labels
from nbreg.sources.source import Chunk, Source

T = TypeVar("T")


def available(source: Source, node: Expr) -> bool:
    """Tell whether the source has a column named after the node, or all that it is made of."""
    return source.has(node.label) or all(source.has(name.name) for name in node.variables)


def frame_inputs(fit: Fit, source: Source) -> list[Expr]:
    """List what a prediction reads from a frame, in which a column may be a named variable."""
    named = [node for name, node in fit.spec.definitions if node.alias and source.has(name)]
    given = [node for node in named if not all(source.has(x.name) for x in node.variables)]
    used = {part for node in fit.spec.formula.predictors for part in parts(node, given)}
    return [*free_variables(fit.spec.formula.predictors, given), *(n for n in given if n in used)]


def each_block(
    fit: Fit, source: Source, nodes: Sequence[Expr], run: Callable[[Rows], T]
) -> list[T]:
    """Call `run` on each block of the source's rows, with the nodes' values, and list the results.

    A lag is taken along the source's own time index, unless a column is called after it.
    """
    given = {node: Name(node.label) for node in nodes if source.has(node.label)}
    derived = [node for node in nodes if node not in given]
    lags = [node for node in derived if not isinstance(node, Name)]
    index = fit.sample.needs.index if lags else ()
    wanted = [*given.values(), *(name for node in (*derived, *index) for name in node.variables)]
    names = columns_to_read(source, wanted, index)
    kinds = {node: fit.sample.head.column(node)[:0] for node in nodes}

    def per_chunk(chunk: Chunk) -> list[T]:
        scope = Unfiltered(chunk, index)
        if lags and chunk.n:
            _check_period(fit, scope)
        columns = {n: _like(scope.stored(given.get(n, n)), kinds[n]) for n in nodes if chunk.n}
        results = []
        for start in range(0, chunk.n, BLOCK):
            stop = min(start + BLOCK, chunk.n)
            block = {node: column[start:stop] for node, column in columns.items()}
            with np.errstate(all="ignore"):
                results.append(
                    run(Rows(fit.sample, stop - start, block.__getitem__).changed(block))
                )
        return results

    if lags:
        return per_chunk(source.whole(names, str(lags[0])))
    return source.fold(names, per_chunk, list.__add__)


def _like(column: Column, original: Column) -> Column:
    """Recode a column as the sample has it, where one has True and False and the other 1 and 0."""
    if (
        isinstance(column, Labels)
        and column.values is not None
        and not isinstance(original, Labels)
    ):
        return column.spread(column.values)
    if isinstance(original, Labels) and original.values is not None:
        labels = as_labels(column)
        if labels.levels.dtype.kind in "iuf":
            codes = labels.spread(pd.Index(original.values).get_indexer_for(labels.levels), -1)
            if (
                len(set(original.values)) == len(original.values)
                and ((codes < 0) == (labels.codes < 0)).all()
            ):
                return replace(original, codes=codes)
    return column


def _check_period(fit: Fit, scope: Unfiltered) -> None:
    """Refuse new rows whose gaps in time suggest another period than the sample's."""
    assert fit.sample.timeline is not None
    if scope.timeline.ticks.max() > 0 and scope.timeline.note != fit.sample.timeline.note:
        raise NbregError(
            f"The new rows are not spaced in {scope.index[-1]} as the sample's are, so their lags "
            "would mean something else. Include consecutive periods, or add a column named after "
            "each lag."
        )


def cases_in(fit: Fit, mapping: Mapping[Any, Any], others: Sequence[Expr]) -> Cases:
    """Read cases from a mapping of variables to values. Lists go side by side, as in a frame."""
    known = {node.label: node for node in (*fit.spec.formula.predictors, *inputs(fit), *others)}
    known |= dict(fit.spec.definitions)
    given = {}
    for key, value in mapping.items():
        node = known.get(str(key), Name(str(key)))
        check_input(fit, node, others)
        values = frozen(value, str(key))
        given[node] = values if isinstance(values, tuple) else (values,)
    check_distinct(list(given))
    if len(lengths := {len(values) for values in given.values()} - {1}) > 1:
        raise NbregError(
            f"The lists must be equally long, but have {listing(sorted(lengths))} values."
        )
    check_count(n := max(lengths, default=1))
    parts = [
        cases_of(fit, node, values * n if len(values) == 1 else values)
        for node, values in given.items()
    ]
    names = [", ".join(part.names[case] for part in parts) or "average" for case in range(n)]
    return Cases(names, {node: column for part in parts for node, column in part.values.items()})
