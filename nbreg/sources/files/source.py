"""What all files share: forgiving names, passes, the checks on parsed columns, and a watch."""

import unicodedata
from abc import abstractmethod
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nbreg.errors import NbregError, listing
from nbreg.sources.columns import Array, Column, Labels, from_pandas, level_text, read_number
from nbreg.sources.files.address import Address
from nbreg.sources.files.totals import Totals
from nbreg.sources.progress import one_pass
from nbreg.sources.source import Chunk, Source, T


class Part(NamedTuple):
    """Some rows of a file: their numbers, some columns by position, and the share now read."""

    rows: Array
    columns: dict[int, Any]
    done: float = 1.0


def fold_name(name: str) -> str:
    """Return a column's name without its letter case and stray spaces."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


class FileSource(Source):
    """A file whose columns are read when first used: kept if `in_memory`, else read each pass."""

    kind = "file"
    format_name: str
    """What messages call the format: "a Parquet file"."""
    options: tuple[str, ...] = ()
    damage: tuple[type[Exception], ...] = (OSError, ValueError)
    """What the reading library raises on a file that is cut off or of another kind."""

    def __init__(self, address: Address, wanted: Collection[str]) -> None:
        options = (*self.options, "missing", "totals", "memory")
        if unknown := [key for key in address.options if key not in options]:
            raise NbregError(
                f"{address.name} is {self.format_name}, which has no {unknown[0]} to choose. "
                f"Its options are {listing(options, most=12)}."
            )
        self.address, self._stamp = address, address.stamp()
        self.keys: set[int] = set()
        """The positions of the columns that group the rows."""
        self._kept: dict[int, Column] = {}
        self._rows: Array | None = None
        self._searched: set[int] = set()  # for totals
        with self._reading():
            self.headers = self.open(wanted)
        self.names = [header for header in self.headers if header]
        self._folded = [fold_name(header) for header in self.headers]
        forced = {"stream", "memory"} & address.options.keys()
        self.in_memory = "memory" in forced if forced else not self.is_large()
        self.name, self.reference = self.address.written(), self.address.quoted()

    @abstractmethod
    def open(self, wanted: Collection[str]) -> Sequence[str]:
        """Look at the file, and return the header of each column."""

    @abstractmethod
    def read(self, places: Sequence[int]) -> Iterator[Part]:
        """Read the columns at these positions: in one part if `in_memory`, else in one or more."""

    def is_large(self) -> bool:
        """Tell whether the file is read in parts where the user has not chosen."""
        return False

    def files(self) -> Iterable[Path]:
        return [path for path, *_ in self._stamp]

    def has_changed(self) -> bool:
        """Tell whether the file has been written to since it was opened."""
        return self.address.stamp() != self._stamp

    def holds(self, other: Source, names: Collection[str]) -> bool:
        if self.in_memory and other.in_memory:
            return super().holds(other, names)
        return isinstance(other, FileSource) and self._contents() == other._contents()

    def _contents(self) -> tuple[object, ...]:
        """Return all that decides which rows and columns are read."""
        options = {k: v for k, v in self.address.options.items() if k not in ("stream", "memory")}
        return [(path.resolve(), *state) for path, *state in self._stamp], options, self.names

    def has(self, name: str) -> bool:
        return bool(name.strip()) and fold_name(name) in self._folded

    def place(self, name: str) -> int:
        """Find the position of the column that `name` means. An exact match wins."""
        places = [i for i, header in enumerate(self.headers) if header == name]
        places = places or [i for i, folded in enumerate(self._folded) if folded == fold_name(name)]
        if len(places) > 1:
            raise NbregError(
                f"{len(places)} columns of {self.address.name} are called {name}: columns "
                f"{listing(i + 1 for i in places)}. Rename all but one."
            )
        return places[0]

    def group_by(self, names: Collection[str]) -> None:
        self.keys.update(map(self.place, names))

    def missing_option(self, marker: str) -> str:
        return self.address.with_missing(marker)

    def way_into_memory(self) -> str:
        options = {key: value for key, value in self.address.options.items() if key != "stream"}
        return f"name the data {replace(self.address, options=options).quoted(memory='')}"

    def fold(
        self, names: Collection[str], per_chunk: Callable[[Chunk], T], merge: Callable[[T, T], T]
    ) -> T:
        if self.in_memory:
            return per_chunk(self.whole(names, ""))
        places = {name: self.place(name) for name in names}
        with closing(self._pass(sorted(set(places.values())))) as parts:
            chunks = (
                Chunk(len(rows), {name: columns[i] for name, i in places.items()})
                for rows, columns, _ in parts
            )
            return reduce(merge, map(per_chunk, chunks))  # Closing the pass checks the stamp.

    def whole(self, names: Collection[str], purpose: str) -> Chunk:
        if not self.in_memory:
            return super().whole(names, purpose)
        places = {name: self.place(name) for name in names}
        if (new := sorted(set(places.values()) - self._kept.keys())) or self._rows is None:
            ((self._rows, columns, _),) = self._pass(new)
            self._kept |= columns
        return Chunk(len(self._rows), {name: self._kept[i] for name, i in places.items()})

    def first_rows(self, names: Collection[str]) -> Mapping[str, Column]:
        places = {name: self.place(name) for name in names}
        with self._reading():
            parts = self.read(sorted(set(places.values())))
            columns = next(part.columns for part in parts if len(part.rows))
        return {name: _without(self.address.missing, columns[i]) for name, i in places.items()}

    def _pass(self, places: Sequence[int]) -> Generator[Part, None, None]:
        """Read the file once, with the checks that all formats share."""
        searches = "totals" not in self.address.options and not self._searched.issuperset(places)
        totals, amounts = Totals(self.address), dict[str, Array]()
        with self._reading(), one_pass(self.address.path.name) as progress:
            for rows, columns, done in self.read(places):
                progress.done = done
                columns = {i: _without(self.address.missing, c) for i, c in columns.items()}
                if searches:
                    # A column of text looks like one of numbers in a part where it is empty.
                    gaps = dict.fromkeys(amounts, np.broadcast_to(np.nan, len(rows)))
                    totals.add(rows, amounts := gaps | self._amounts(self._kept | columns))
                yield Part(rows, columns)
        totals.check()
        self._searched.update(places)

    def _amounts(self, columns: dict[int, Column]) -> dict[str, Array]:
        """Pick the columns of numbers that do not name groups."""
        return {
            self.headers[place]: column
            for place, column in columns.items()
            if isinstance(column, np.ndarray) and column.dtype.kind in "iuf"
            if place not in self.keys
        }

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Turn what a library raises into a message, and stop if the file is not the same."""
        self.check_stamp()
        try:
            yield
        except NbregError:
            raise
        except PermissionError:
            raise NbregError(
                f"{self.address.name} may not be read. Close it in any other program, "
                "and check its permissions."
            ) from None
        except self.damage as error:
            raise NbregError(
                f"{self.address.name} cannot be read as {self.format_name}: it is cut off, "
                "damaged, or another kind of file than its name says. Save or download it again."
            ) from error
        finally:
            self.check_stamp()

    def check_stamp(self) -> None:
        """Stop if the file is no longer the one that was opened."""
        if self.has_changed():
            raise NbregError(
                f"{self.address.name} has changed or moved since the model first read it. "
                "Run the model's cell again, once nothing is writing to the file."
            ) from None


def _without(missing: Sequence[str], column: Column) -> Column:
    """Return the column with the values that the option `missing` names taken as missing."""
    codes = [number for number in map(read_number, missing) if np.isfinite(number)]
    exact = [code for code in codes if abs(code) < 2**53]  # Long ids are compared by their digits.
    if missing and isinstance(column, Labels):
        named = np.isin([level_text(level) for level in column.levels], missing)
        lost = column.spread(named | np.isin(column.numbers, exact), False)
        return replace(column, codes=np.where(lost, -1, column.codes))
    if not codes or not isinstance(column, np.ndarray):
        return column
    if column.dtype.kind == "f":
        return np.where(np.isin(column, np.array(codes, column.dtype)), np.nan, column)
    if column.dtype.kind in "iu":
        lost = np.isin(column, exact)
        for text in missing:
            if text.removeprefix("-").isdecimal():
                lost |= column == int(text)
        if lost.any():
            return from_pandas(pd.Series(pd.arrays.IntegerArray(column, lost)), "")
    return column
