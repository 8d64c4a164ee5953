"""Data in memory."""

import re
from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping

import numpy as np
import pandas as pd

from nbreg.errors import NbregError
from nbreg.language.expressions import one_line
from nbreg.sources.columns import Column, from_pandas
from nbreg.sources.fingerprints import Fingerprint, fingerprints
from nbreg.sources.progress import working
from nbreg.sources.source import FIRST_ROWS, Chunk, Source, T

SMALL_FRAME = 250_000
"""A frame of up to this many values is copied, which puts all its columns beyond later edits."""
_COPY_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3
_UNNAMED_DATES = "index"
_TIME_NAME = re.compile(
    r"(?i)(.*year|(.*[ _])?(yr|quarter|qtr|month|week|day|hour|date|time|period|wave|round)|t|row)"
)
"""A level of an index whose whole name fits this is its time: year, fyear or survey_wave."""


class MemorySource(Source):
    """This source is one chunk, whose columns are converted when first used and then kept."""

    in_memory = True

    def __init__(self) -> None:
        self._columns: dict[str, Column] = {}

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def read(self, names: Collection[str]) -> Mapping[str, Column]:
        """Convert these columns."""

    def whole(self, names: Collection[str], purpose: str = "") -> Chunk:
        if new := [name for name in names if name not in self._columns]:
            self._columns.update(self.read(new))
        return Chunk(len(self), {name: self._columns[name] for name in names})

    def fold(
        self, names: Collection[str], per_chunk: Callable[[Chunk], T], merge: Callable[[T, T], T]
    ) -> T:
        return per_chunk(self.whole(names))

    def first_rows(self, names: Collection[str]) -> Mapping[str, Column]:
        return self.read(names)


class PandasSource(MemorySource):
    """This source is a snapshot of a pandas frame. Named levels of its index are columns too.

    A large one shares its arrays with the user's frame, where pandas cannot see every edit. So each
    job checks the columns that it uses against their fingerprints from when they were first read.
    """

    def __init__(
        self, frame: pd.DataFrame, name: str, labels: Mapping[str, str] | None = None
    ) -> None:
        super().__init__()
        self.name = name
        self._labels = labels or {}
        self._is_small = frame.size <= SMALL_FRAME
        self._frame = frame.copy(deep=self._is_small or not _COPY_ON_WRITE)
        self._fingerprints: dict[str, Fingerprint] = {}
        self._keys = frame.columns.tolist()
        self._headers = [one_line(str(key)) for key in self._keys]
        self._levels = [None if name is None else str(name) for name in frame.index.names]
        if self._levels == [None] and isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex):
            self._levels = [_UNNAMED_DATES]
        self.names = self._headers + [n for n in self._levels if n and n not in self._headers]

    def __len__(self) -> int:
        return len(self._frame)

    @property
    def labels(self) -> Mapping[str, str]:
        return self._labels

    def read(self, names: Collection[str]) -> Mapping[str, Column]:
        columns = {name: from_pandas(self._series(name), name) for name in names}
        if not self._is_small:
            return columns
        # Even a deep copy shares its index and its Arrow columns.
        return {name: c.copy() if isinstance(c, np.ndarray) else c for name, c in columns.items()}

    def whole(self, names: Collection[str], purpose: str = "") -> Chunk:
        chunk = super().whole(names)
        self.check_unchanged(names)
        complete = {name for name, sums in self._fingerprints.items() if sums.is_complete}
        return chunk._replace(complete=complete)

    def first_rows(self, names: Collection[str]) -> Mapping[str, Column]:
        return PandasSource(self._frame.head(FIRST_ROWS), self.name).read(names)

    def check_unchanged(self, names: Collection[str]) -> None:
        if self._is_small:
            return
        with working() as job:
            unchecked = {n: self._columns[n] for n in names if (self, n) not in job.checked}
            for name, latest in fingerprints(unchecked).items():
                if self._fingerprints.setdefault(name, latest) != latest:
                    job.failure = NbregError(
                        f"The column {name} of {self.title} has been edited since the model read "
                        "it, through an array that the frame shares. Fit the model again. To keep "
                        "a model apart from such edits, give it frame.copy()."
                    )
                    raise job.failure
                job.checked.add((self, name))

    def _series(self, name: str) -> pd.Series:
        """Return the column or the level of the index that has this name."""
        places = self._headers if name in self._headers else self._levels
        if places.count(name) > 1:
            raise NbregError(f"{places.count(name)} columns are called {name}. Rename all but one.")
        if places is self._headers:
            return self._frame[self._keys[places.index(name)]]
        return pd.Series(self._frame.index.get_level_values(places.index(name)))

    def index(self, n: int) -> pd.Index:
        return self._frame.index.copy()  # Its name can be changed.

    def time_index(self) -> tuple[str, ...]:
        named = tuple(name for name in self._levels if name)
        if not len(named) == len(self._levels) <= 2:
            return ()
        *unit, time = sorted(named, key=self._timeliness)
        rival = self._timeliness(unit[0]) if unit else (False, False)
        return (*unit, time) if self._timeliness(time) > rival else ()

    def _timeliness(self, name: str) -> tuple[bool, bool]:
        """Tell whether a level of the index holds dates, and whether it has a name for time."""
        index = self._frame.index
        level = index.levels[self._levels.index(name)] if index.nlevels > 1 else index
        return isinstance(level, pd.DatetimeIndex | pd.PeriodIndex), bool(
            _TIME_NAME.fullmatch(name)
        )
