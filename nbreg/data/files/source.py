"""What all files share: forgiving names, passes in memory or in parts, and a watch for changes."""

import unicodedata
from abc import abstractmethod
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nbreg.data.columns import Column, Labels, as_labels
from nbreg.data.files.address import Address
from nbreg.data.progress import one_pass
from nbreg.data.source import Chunk, Source, T
from nbreg.errors import NbregError, listing

Batch = tuple[int, dict[int, Any], float]
"""The number of rows, some columns by position, and the share of the file that is now read."""
Batches = Generator[Batch, None, None]


def fold_name(name: str) -> str:
    """A column's name without its letter case and stray spaces."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


class FileSource(Source):
    """A file whose columns are read when first used: kept if `in_memory`, else read each pass."""

    kind: str
    """For messages: "a Parquet file"."""
    options: tuple[str, ...] = ()
    damage: tuple[type[Exception], ...] = ()
    """What the reading library raises on a file that is cut off or of another kind."""

    def __init__(self, address: Address, wanted: Collection[str]) -> None:
        if unknown := [key for key in address.options if key not in (*self.options, "memory")]:
            raise NbregError(
                f"{address.name} is {self.kind}, which has no {unknown[0]} to choose. "
                f"Its options are {listing([*self.options, 'memory'])}."
            )
        self.address = address
        self._stamp = address.stamp()
        self._kept: dict[int, Column] = {}
        self._n: int | None = None
        with self._reading():
            self._headers = self.open(wanted)
        self.names = [header for header in self._headers if header]
        self._folded = [fold_name(header) for header in self._headers]
        forced = {"stream", "memory"} & address.options.keys()
        self.in_memory = "memory" in forced if forced else not self.is_large()
        self.title = f"{self.address.written()} (file)"
        self.reference = self.address.quoted()

    @abstractmethod
    def open(self, wanted: Collection[str]) -> Sequence[str]:
        """Look at the file, and give the header of each column."""

    @abstractmethod
    def batches(self, places: Sequence[int]) -> Batches:
        """The columns at these positions, in at least one part."""

    def is_large(self) -> bool:
        """Whether the file is read in parts where the user has not chosen."""
        return False

    def chunks(self, places: Sequence[int]) -> Batches:
        """One pass of `batches`, which ends in an error if the file is no longer the same."""
        with self._reading(), one_pass(self.address.path.name) as progress:
            for batch in self.batches(places):
                progress.done = batch[2]
                yield batch

    def load(self, places: Sequence[int]) -> list[Batch]:
        """All of these columns, as `Column`s."""
        return list(self.chunks(places))

    def stream(self, places: Sequence[int]) -> Batches:
        """The same, a part at a time."""
        return self.chunks(places)

    def files(self) -> Iterable[Path]:
        return [path for path, *_ in self._stamp]

    def holds(self, other: Source, names: Collection[str]) -> bool:
        if self.in_memory and other.in_memory:
            return super().holds(other, names)
        return isinstance(other, FileSource) and self._contents() == other._contents()

    def _contents(self) -> tuple[object, ...]:
        """All that decides which rows and columns are read."""
        options = {k: v for k, v in self.address.options.items() if k not in ("stream", "memory")}
        return [(path.resolve(), *state) for path, *state in self._stamp], options, self.names

    def has(self, name: str) -> bool:
        return bool(name.strip()) and fold_name(name) in self._folded

    def place(self, name: str) -> int:
        """The position of the column that `name` means. An exact match wins."""
        places = [i for i, header in enumerate(self._headers) if header == name]
        places = places or [i for i, folded in enumerate(self._folded) if folded == fold_name(name)]
        if len(places) > 1:
            raise NbregError(
                f"{len(places)} columns of {self.address.name} are called {name}: columns "
                f"{listing(i + 1 for i in places)}. Rename all but one."
            )
        return places[0]

    def fold(
        self, names: Collection[str], per_chunk: Callable[[Chunk], T], merge: Callable[[T, T], T]
    ) -> T:
        if self.in_memory:
            return per_chunk(self.whole(names, ""))
        places = {name: self.place(name) for name in names}
        with closing(self.stream(sorted(set(places.values())))) as batches:
            chunks = (
                Chunk(n, {name: columns[i] for name, i in places.items()})
                for n, columns, _ in batches
            )
            try:
                return reduce(merge, map(per_chunk, chunks))
            except Exception:
                self._check()  # rows that the earlier passes never saw can break anything
                raise

    def whole(self, names: Collection[str], purpose: str) -> Chunk:
        if not self.in_memory:
            return super().whole(names, purpose)
        places = {name: self.place(name) for name in names}
        new = sorted(set(places.values()) - self._kept.keys())
        if new or self._n is None:
            batches = self.load(new)
            for i in new:
                self._kept[i] = _join([columns.pop(i) for _, columns, _ in batches])
            self._n = sum(n for n, _, _ in batches)
        return Chunk(self._n, {name: self._kept[i] for name, i in places.items()})

    def way_into_memory(self) -> str:
        options = {key: value for key, value in self.address.options.items() if key != "stream"}
        return f"name the data {replace(self.address, options=options).quoted(memory='')}"

    @contextmanager
    def _reading(self) -> Iterator[None]:
        self._check()
        damage: tuple[type[Exception], ...] = (OSError, *self.damage)
        try:
            yield
        except NbregError:
            self._check()
            raise
        except PermissionError:
            raise NbregError(
                f"{self.address.name} may not be read. Close it in any other program, "
                "and check its permissions."
            ) from None
        except damage as error:
            self._check()
            raise NbregError(
                f"{self.address.name} cannot be read as {self.kind}: it is cut off, damaged, or "
                "another kind of file than its name says. Save or download it again."
            ) from error
        self._check()

    def _check(self) -> None:
        if self.address.stamp() != self._stamp:
            raise NbregError(
                f"{self.address.name} has changed or moved since the model first read it. "
                "Run the model's cell again, once nothing is writing to the file."
            ) from None


def _join(parts: list[Any]) -> Column:
    """One column from its parts. A part with no values may have either form."""
    model = next((part for part in parts if isinstance(part, Labels)), None)
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], pd.arrays.DatetimeArray):
        return pd.concat(map(pd.Series, parts)).array
    if model is None:
        return np.concatenate(parts)
    labelled = [as_labels(part) for part in parts]
    found = [part.levels.to_numpy(object) for part in (model, *labelled)]
    merged, levels = pd.factorize(np.concatenate(found))
    renumbered = np.split(merged, np.cumsum([len(part) for part in found[:-1]]))[1:]
    codes = [part.spread(new, -1) for part, new in zip(labelled, renumbered, strict=True)]
    joined = np.concatenate(codes).astype(np.int32)
    values = None
    if model.values is not None:
        values = np.empty(len(levels))
        values[merged] = np.concatenate([part.numbers for part in (model, *labelled)])
    dtype = model.levels.dtype if isinstance(model.levels, pd.PeriodIndex) else object
    return Labels(joined, pd.Index(levels, dtype), model.ordered, values, model.text, model.doubt)
