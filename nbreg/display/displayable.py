"""What every displayed object inherits: it says what to show, and gets every format."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path

from nbreg.display import files, render
from nbreg.display.table import Report


class Displayable(ABC):
    """A subclass shows its `report()` in a notebook or a file. A dataclass needs `repr=False`."""

    @abstractmethod
    def report(self) -> Report:
        """Return what is shown, with no markup."""

    def _data_files(self) -> Iterable[Path]:
        """Return the files that this output was computed from."""
        return ()

    def to_html(self) -> str:
        """Return the output as a fragment of HTML that carries its own styles."""
        return render.html(self.report())

    def to_latex(self, floating: bool = True, label: str = "") -> str:
        """Return the output as LaTeX for booktabs. A `floating` table has a caption and `label`."""
        return render.latex(self.report(), floating, label)

    def to_markdown(self) -> str:
        """Return the output as Markdown, with pipe tables."""
        return render.markdown(self.report())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write .tex, .docx, .xlsx, .csv, .html, .md or .txt; for a plot also .png, .pdf or .svg.

        If that fails, a file that was there is left as it was. A file that this was computed from
        is never replaced, and neither is a workbook with sheets of your own.
        """
        files.save(self.report(), path, self._data_files())

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        """Return HTML for front ends, LaTeX for nbconvert's PDF, and text for a terminal."""
        report = self.report()
        return {
            "text/html": render.html(report),
            "text/latex": render.latex(report, floating=False),
            "text/plain": render.text(report),
        }

    def _repr_html_(self) -> str:
        return self.to_html()

    def __repr__(self) -> str:
        return render.text(self.report())
