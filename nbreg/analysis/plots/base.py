"""What a plot returns."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from nbreg.analysis.answers.answer import Answer
from nbreg.display.table import Paragraph, Picture, Report
from nbreg.errors import NbregError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Plot(Answer):
    """A plot is a picture with a caption. `tidy()` has its curve, intervals or bin means.

    >>> m.plot("fit").tidy()
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        draw: Callable[[], "Figure"],
        alt: str,
        caption: Sequence[str] = (),
    ) -> None:
        self._draw, self._alt = draw, alt
        self._caption = [Paragraph(" ".join(filter(None, caption)))] if any(caption) else []
        super().__init__(frame, lambda: Report([]))

    @cached_property
    def figure(self) -> "Figure":
        """The matplotlib Figure. What you change in it is shown and saved from then on.

        >>> m.plot("fit").figure.suptitle("Wages")
        """
        return self._draw()

    @cached_property
    def _untouched(self) -> Picture:
        return Picture(self._draw, self._alt)

    def report(self) -> Report:
        touched = "figure" in vars(self)
        picture = Picture(lambda: self.figure, self._alt) if touched else self._untouched
        return Report([picture, *self._caption])


def check_size(count: int, noun: str, most: int, fix: str) -> None:
    """Refuse a plot with more panels or intervals than a reader could take in."""
    if count > most:
        raise NbregError(f"That makes {count:,} {noun}, and a plot holds {most}. {fix}")
