"""What a request returns."""

from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path

import pandas as pd

from nbreg.display.displayable import Displayable
from nbreg.display.table import Report
from nbreg.inference.distributions import Statistic
from nbreg.inference.estimates import Estimates
from nbreg.sources.progress import working
from nbreg.sources.source import Source


class Answer(Displayable):
    """Numbers for `tidy()`, and a report that is written when first shown.

    `estimates` and `tests` are what a comparison sets in rows under its columns. It needs no
    `frame`, which may therefore be a function that makes one.
    """

    def __init__(
        self,
        frame: pd.DataFrame | Callable[[], pd.DataFrame],
        write: Callable[[], Report],
        estimates: Estimates | None = None,
        tests: dict[str, Statistic] | None = None,
    ) -> None:
        self._frame, self._write = frame, write
        self.estimates, self.tests = estimates, tests or {}
        self._sources: list[Source] = []

    def computed_from(self, *sources: Source) -> "Answer":
        """This answer, which will refuse to be saved over the files of these sources."""
        self._sources += sources
        return self

    def _data_files(self) -> Iterable[Path]:
        return (path for source in self._sources for path in source.files())

    def tidy(self) -> pd.DataFrame:
        """The numbers, as a frame of their own."""
        return self._frame.copy() if isinstance(self._frame, pd.DataFrame) else self._frame()

    @cached_property
    def _report(self) -> Report:
        with working():
            return self._write()

    def report(self) -> Report:
        return self._report
