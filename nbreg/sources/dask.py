"""A Dask frame: each partition is a chunk, and only its summary leaves the worker."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import reduce
from operator import itemgetter
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd

from nbreg.errors import NbregError
from nbreg.language.expressions import one_line
from nbreg.sources.columns import Column, Labels
from nbreg.sources.frames import PandasSource
from nbreg.sources.progress import Progress, one_pass
from nbreg.sources.source import Chunk, Source, T

_FAN_IN = 8  # summaries that one task merges
Graph = dict[Any, Any]
Checksums = Mapping[str, tuple[int, int]]


class DaskSource(Source):
    """This source runs on the scheduler that Dask is set to: the newest `Client`, else threads."""

    def __init__(self, frame: Any, name: str) -> None:
        self.name = name
        self.names = PandasSource(frame._meta, name).names
        self._frame = frame.copy()
        self._graphs: dict[frozenset[str], tuple[Graph, list[Any]]] = {}
        self._checksums: dict[str, list[tuple[int, int]]] = {}
        # Where each partition has categories of its own, they stand in no shared order.
        self._unordered = {
            one_line(str(key))
            for key, dtype in frame.dtypes.items()
            if isinstance(dtype, pd.CategoricalDtype)
            and not (dtype.ordered or frame[key].cat.known)
        }

    def __getstate__(self) -> dict[str, Any]:
        """Leave the graph out of what workers get, as a fold's functions may hold this source."""
        return {**self.__dict__, "_frame": None, "_graphs": {}, "_checksums": {}}

    def fold(
        self, names: Collection[str], per_chunk: Callable[[Chunk], T], merge: Callable[[T, T], T]
    ) -> T:
        from dask.task_spec import DataNode, Task, TaskRef

        with one_pass(self.title) as progress, self._reading_errors():
            reading, partitions = self._reading(frozenset(names))
            graph, token = dict(reading), uuid4().hex

            def add(kind: str, function: Callable[..., Any], *inputs: Any) -> Any:
                key = (f"nbreg-{kind}-{token}", len(graph))
                graph[key] = Task(key, function, *map(TaskRef, inputs))
                return key

            # As data in the graph, the functions travel once and not with every task.
            job = f"nbreg-job-{token}"
            graph[job] = DataNode(job, _Job(list(names), self._unordered, per_chunk, merge))
            parts = [add("chunk", _Job.summarise, job, key) for key in partitions]
            checks = [add("check", itemgetter(1), key) for key in parts]
            level = [add("summary", itemgetter(0), key) for key in parts]
            while len(level) > 1:
                groups = (level[i : i + _FAN_IN] for i in range(0, len(level), _FAN_IN))
                level = [add("merge", _Job.combine, job, *group) for group in groups]
            total, *checksums = _compute(self._frame, graph, [*level, *checks], progress)
        self._compare(names, checksums)
        return total

    def first_rows(self, names: Collection[str]) -> Mapping[str, Column]:
        with self._reading_errors():
            return PandasSource(self._frame.partitions[0].compute(), self.name).first_rows(names)

    @contextmanager
    def _reading_errors(self) -> Iterator[None]:
        try:
            yield
        except NbregError:
            raise
        except (OSError, KeyError, ValueError) as error:
            raise NbregError(
                f"Dask could not read {self.title} ({type(error).__name__}: {error}). If its files "
                "were moved or rewritten, make the frame again, and then run the model's cell."
            ) from error

    def _reading(self, names: frozenset[str]) -> tuple[Graph, list[Any]]:
        """Return the tasks that give only these columns, and the key of each partition."""
        if names not in self._graphs:
            used = [key for key in self._frame.columns if one_line(str(key)) in names]
            frame = self._frame[used].optimize()
            self._graphs[names] = dict(frame.__dask_graph__()), frame.__dask_keys__()
        return self._graphs[names]

    def files(self) -> Iterable[Path]:
        """Return every text given to the frame's steps, since Dask keeps no list of its files."""
        return map(Path, set(_texts([step.operands for step in self._frame.expr.walk()])))

    def holds(self, other: Source, names: Collection[str]) -> bool:
        """Compare steps and then checksums, as Dask names a frame by steps that may be random."""
        if not isinstance(other, DaskSource) or self._frame._name != other._frame._name:
            return False
        if unread := [name for name in names if name not in self._checksums]:
            self.fold(unread, lambda chunk: 0, max)
        return all(self._checksums[name] == other._checksums.get(name) for name in names)

    def way_into_memory(self) -> str:
        return "select them, call .compute(), and use the frame that it gives"

    def _compare(self, names: Collection[str], checksums: list[Checksums]) -> None:
        """Refuse a column whose partitions differ from when it was first read."""
        for name in names:
            latest = [partition[name] for partition in checksums]
            if self._checksums.setdefault(name, latest) != latest:
                raise NbregError(
                    f"The column {name} of {self.title} has changed since the model first read "
                    "it: its files were rewritten, or a step in it is random. Run the cell "
                    "again, or fix the rows first with .persist()."
                )


@dataclass
class _Job:
    """A job is what the workers do in one pass."""

    names: list[str]
    unordered: set[str]
    per_chunk: Callable[[Chunk], Any]
    merge: Callable[[Any, Any], Any]

    def summarise(self, partition: pd.DataFrame) -> tuple[Any, Checksums]:
        """Return `per_chunk` of a partition, and the length and checksum of each column."""
        columns = dict(PandasSource(partition, "").read(self.names))
        for name, column in columns.items():
            if name in self.unordered and isinstance(column, Labels):
                columns[name] = replace(column, ordered=False)
        checksums = {name: (len(column), _checksum(column)) for name, column in columns.items()}
        return self.per_chunk(Chunk(len(partition), columns)), checksums

    def combine(self, *summaries: Any) -> Any:
        # A merge may work in place, and a task runs again on the same inputs if a worker is lost.
        return reduce(self.merge, deepcopy(summaries))


def _texts(argument: object) -> Iterator[str]:
    """Yield the texts in a step's argument, which may be a task or a file to be opened."""
    if isinstance(argument, str | Path):
        yield str(argument)
    elif isinstance(argument, list | tuple):
        for item in argument:
            yield from _texts(item)
    elif type(argument).__module__.startswith(("dask._task_spec", "fsspec")):
        yield from _texts([getattr(argument, name, None) for name in ("args", "value", "path")])


def _checksum(column: Column) -> int:
    """Sum the values' bits, since a shuffle may give a partition's rows in any order."""
    if isinstance(column, Labels):
        hashes = pd.util.hash_array(column.levels.to_numpy(), categorize=False)
        return int(hashes[column.codes[column.codes >= 0]].sum())
    return int(column.view(f"u{column.dtype.itemsize}").sum(dtype=np.uint64))


def _compute(frame: Any, graph: Graph, keys: list[Any], progress: Progress) -> list[Any]:
    """Compute `keys` on the frame's scheduler. There is about one for each partition."""
    from dask.base import get_scheduler
    from dask.callbacks import Callback

    waiting = set(keys)

    def ended(key: Any, *details: Any) -> None:
        waiting.discard(key)
        progress.done = 1 - len(waiting) / len(keys)

    get = get_scheduler(collections=[frame])
    if (client := getattr(get, "__self__", None)) is None:
        with Callback(posttask=ended):
            return list(get(graph, keys))
    futures = client.get(graph, keys, sync=False)
    try:
        for future in futures:
            future.add_done_callback(lambda future: ended(future.key))
        return client.gather(futures)
    finally:
        client.cancel(futures)  # after an interrupt or an error, the cluster stops too
