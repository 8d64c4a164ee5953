"""A Dask frame: each partition is a chunk, and only its summary leaves the worker."""

from collections.abc import Callable, Collection, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import partial, reduce
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from nbreg.data.columns import Column, Labels
from nbreg.data.frames import PandasSource
from nbreg.data.progress import Progress, one_pass
from nbreg.data.source import Chunk, Source, T
from nbreg.errors import NbregError

_FAN_IN = 8  # summaries that one task merges
Checksums = Mapping[str, tuple[int, int]]


class DaskSource(Source):
    """Runs on whichever scheduler Dask is set to use: the newest `Client`, else threads."""

    def __init__(self, frame: Any, title: str) -> None:
        self.title = title
        self.names = PandasSource(frame._meta, title).names
        self._frame = frame.copy()
        self._checksums: dict[str, list[tuple[int, int]]] = {}

    def __getstate__(self) -> dict[str, Any]:
        """The functions of a fold may refer to their source. Workers get it without the graph."""
        return {**self.__dict__, "_frame": None, "_checksums": {}}

    def fold(
        self, names: Collection[str], per_chunk: Callable[[Chunk], T], merge: Callable[[T, T], T]
    ) -> T:
        from dask import delayed

        frame = self._frame[[key for key in self._frame.columns if str(key) in names]]
        unordered = {
            str(key)
            for key, dtype in frame.dtypes.items()
            if isinstance(dtype, pd.CategoricalDtype)
            and not (dtype.ordered or frame[key].cat.known)
        }
        # As data in the graph, each function travels once and not with every task.
        summarise = delayed(_Job(partial(_summarise, list(names), unordered, per_chunk)))
        combine = delayed(_Job(partial(_combine, merge)))
        parts = [delayed(_run)(summarise, partition) for partition in frame.to_delayed()]
        checks = [delayed(itemgetter(1))(part) for part in parts]
        level = [delayed(itemgetter(0))(part) for part in parts]
        while len(level) > 1:
            groups = (level[i : i + _FAN_IN] for i in range(0, len(level), _FAN_IN))
            level = [delayed(_run)(combine, group) for group in groups]
        with one_pass(self.title) as progress:
            total, *checksums = _compute(level[0], checks, progress)
        self._compare(names, checksums)
        return total

    def way_into_memory(self) -> str:
        return "select them, call .compute(), and use the frame that it gives"

    def _compare(self, names: Collection[str], checksums: list[Checksums]) -> None:
        for name in names:
            found = [partition[name] for partition in checksums]
            if self._checksums.setdefault(name, found) != found:
                raise NbregError(
                    f"The column {name} of {self.title} has changed since the model first read "
                    "it: its files were rewritten, or a step in it is random. Run the cell "
                    "again, or fix the rows first with .persist()."
                )


class _Job:
    """A function that Dask treats as opaque data."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function


def _run(job: _Job, argument: Any) -> Any:
    return job.function(argument)


def _summarise(
    names: list[str], unordered: set[str], per_chunk: Callable[[Chunk], T], partition: pd.DataFrame
) -> tuple[T, Checksums]:
    columns = dict(PandasSource(partition, "").read(names))
    for name in unordered:  # each partition has its own categories, in no shared order
        if isinstance(column := columns[name], Labels):
            columns[name] = replace(column, ordered=False)
    checksums = {name: (len(column), _checksum(column)) for name, column in columns.items()}
    return per_chunk(Chunk(len(partition), columns)), checksums


def _combine(merge: Callable[[T, T], T], summaries: list[T]) -> T:
    # A merge may work in place, and Dask runs a task again on the same inputs if a worker is lost.
    return reduce(merge, deepcopy(summaries))


def _checksum(column: Column) -> int:
    """A sum of the values' bits, as a shuffle may give a partition's rows in any order."""
    if isinstance(column, Labels):
        hashes = pd.util.hash_array(column.levels.to_numpy(), categorize=False)
        return int(hashes[column.codes[column.codes >= 0]].sum())
    return int(column.view(f"u{column.itemsize}").sum(dtype=np.uint64))


def _compute(total: Any, checks: list[Any], progress: Progress) -> list[Any]:
    """The values of `total` and `checks`. Each check that ends is a partition done."""
    import dask
    from dask.callbacks import Callback

    waiting = {check.key for check in checks}

    def ended(key: Any, *details: Any) -> None:
        waiting.discard(key)
        progress.done = 1 - len(waiting) / len(checks)

    client = getattr(dask.base.get_scheduler(), "__self__", None)
    if client is None:
        with Callback(posttask=ended):
            return list(dask.compute(total, *checks))
    futures = client.compute([total, *checks])
    try:
        for future in futures[1:]:
            future.add_done_callback(lambda future: ended(future.key))
        return client.gather(futures)
    finally:
        client.cancel(futures)  # after an interrupt or an error, the cluster stops too
