"""What nbreg needs of any data: the names of its columns, and a fold over its rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from nbreg.errors import NbregError
from nbreg.sources.columns import Column, Labels

T = TypeVar("T")
FIRST_ROWS = 100


class Chunk(NamedTuple):
    """A Chunk is `n` consecutive rows of some columns, under the names that were asked for."""

    n: int
    columns: Mapping[str, Column]
    complete: Collection[str] = ()
    """The columns that are known to have no gap."""


def is_complete(column: Column) -> bool:
    """Look for gaps without allocating. A sum that overflows only costs the slower look."""
    if isinstance(column, Labels):
        return bool(column.codes.min(initial=0) >= 0)
    if column.dtype.kind != "f":
        return column.dtype.kind in "iu"
    with np.errstate(all="ignore"):
        return bool(np.isfinite(np.add.reduce(column)))


def same_column(a: Column, b: Column) -> bool:
    """Tell whether two columns hold the same values, row for row."""
    if isinstance(a, Labels) and isinstance(b, Labels):
        return (
            a.ordered == b.ordered and a.levels.equals(b.levels) and same_column(a.codes, b.codes)
        )
    if isinstance(a, Labels) or isinstance(b, Labels):
        return False
    if not (isinstance(a, np.ndarray) and isinstance(b, np.ndarray)):  # times with a zone
        return pd.Series(a).equals(pd.Series(b))
    return np.array_equal(a, b, equal_nan=True)


class Source(ABC):
    """A Source has rows that stay as they are. In memory it is one chunk, and otherwise many."""

    name: str
    """What the output calls the data: "wage1"."""
    kind: str = ""
    """Where it comes from: "textbook data"."""
    reference: str = "your_frame"
    """The text that names this data again after `%%regress `, quoted if need be."""
    names: Sequence[str]
    in_memory: bool = False

    @property
    def title(self) -> str:
        """Return the name with its kind, as in "wage1 (textbook data)"."""
        return f"{self.name} ({self.kind})" if self.kind else self.name

    @property
    def labels(self) -> Mapping[str, str]:
        """Return descriptions of the variables, where the data has them."""
        return {}

    def files(self) -> Iterable[Path]:
        """Return the files that the rows come from, as far as that is known."""
        return ()

    def check_unchanged(self, names: Collection[str]) -> None:  # noqa: B027
        """Stop if columns that `whole` gave have been edited since."""

    def has(self, name: str) -> bool:
        """Tell whether `name` means one of the columns."""
        return name in self.names

    def group_by(self, names: Collection[str]) -> None:  # noqa: B027
        """Mark columns as ids before they are read, so that 1.10 and 1.1 stay two groups."""

    def missing_option(self, marker: str) -> str:
        """Say how to name the data so that this marker counts as missing. Only files have a way."""
        return ""

    def labelled_codes(self, name: str) -> Mapping[float, str]:
        """Return the labelled codes in a column of amounts, such as {999999: "Refused"}."""
        return {}

    @abstractmethod
    def fold(
        self, names: Collection[str], per_chunk: Callable[[Chunk], T], merge: Callable[[T, T], T]
    ) -> T:
        """Merge `per_chunk` of every chunk, in row order. There is at least one, maybe empty."""

    @abstractmethod
    def first_rows(self, names: Collection[str]) -> Mapping[str, Column]:
        """Return the first rows of some columns, at little cost and without keeping them."""

    def whole(self, names: Collection[str], purpose: str) -> Chunk:
        """Return all rows at once. `purpose` names the work that needs them so, for a refusal."""
        raise NbregError(
            f"{purpose} needs all rows in memory at once, and {self.title} is read in parts. "
            f"If the columns that you use fit in memory, {self.way_into_memory()}."
        )

    def holds(self, other: "Source", names: Collection[str]) -> bool:
        """Tell whether another source is known to have these same columns, row for row."""
        if self is other:
            return True
        if not (self.in_memory and other.in_memory and all(map(self.has, names))):
            return False
        ours, theirs = self.whole(names, ""), other.whole(names, "")
        same = (same_column(ours.columns[name], theirs.columns[name]) for name in names)
        return self.time_index() == other.time_index() and all(same)

    def way_into_memory(self) -> str:
        """Say how to get the data into memory, to end the refusal that `whole` gives."""
        return "load them into a pandas frame, and use that"

    def index(self, n: int) -> pd.Index:
        """Return the labels of the `n` rows."""
        return pd.RangeIndex(n)

    def time_index(self) -> tuple[str, ...]:
        """Name the columns that serve without a `panel` or `time` line: (unit, time) or (time,)."""
        return ()
