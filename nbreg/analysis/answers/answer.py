"""What a request returns."""

from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd

from nbreg.analysis.answers.question import Question
from nbreg.display.displayable import Displayable
from nbreg.display.table import Report
from nbreg.inference.distributions import Statistic
from nbreg.inference.estimates import Estimates
from nbreg.public import Public
from nbreg.sources.progress import working
from nbreg.sources.source import Source


class Answer(Displayable, Public):
    """What a request returns. It shows itself in a notebook, and `tidy()` has its numbers.

    >>> answer = m.test("educ = 0.1")
    >>> answer.tidy()["p_value"]
    """

    _internal: tuple[str, ...] = ("computed_from", "estimates", "report", "tests")

    def __init__(
        self,
        frame: pd.DataFrame | Callable[[], pd.DataFrame],
        write: Callable[[], Report],
        estimates: Estimates | None = None,
        tests: dict[str, Statistic] | None = None,
    ) -> None:
        """Hold the numbers, or a function that makes them, and one that writes the report.

        `estimates` and `tests` are what a comparison sets in rows under its columns.
        """
        self._frame, self._write = frame, write
        self.estimates, self.tests = estimates, tests or {}
        self._sources: list[Source] = []
        self._question: Question | None = None

    def computed_from(self, *sources: Source) -> Self:
        """Return this answer, which will refuse to be saved over the files of these sources."""
        self._sources += sources
        return self

    def _data_files(self) -> Iterable[Path]:
        return (path for source in self._sources for path in source.files())

    def tidy(self) -> pd.DataFrame:
        """Return the numbers as a new frame.

        >>> m.effect("educ").tidy()
        """
        return self._frame.copy() if isinstance(self._frame, pd.DataFrame) else self._frame()

    @cached_property
    def _report(self) -> Report:
        with working():
            return self._write()

    def report(self) -> Report:
        return self._report
