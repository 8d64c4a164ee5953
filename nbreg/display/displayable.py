"""What every displayed object inherits: it says what to show, and gets every format."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path

from nbreg.display import render
from nbreg.display.bundles import text_output
from nbreg.display.paper import for_paper
from nbreg.display.printing import printable
from nbreg.display.table import Picture, Report
from nbreg.errors import brief_interrupt


class Displayable(ABC):
    """A subclass shows its `report()` in a notebook or a file. A dataclass needs `repr=False`."""

    @abstractmethod
    def report(self) -> Report:
        """Return what is shown, with no markup."""

    def _data_files(self) -> Iterable[Path]:
        """Return the files that this output was computed from."""
        return ()

    def _without_answers(self) -> Report:
        """Return what is shown before the answers to the cell's requests."""
        return self.report()

    def _chosen(self, answers: bool) -> Report:
        return self.report() if answers else self._without_answers()

    def to_html(self) -> str:
        """Return the output as a fragment of HTML that carries its own styles.

        >>> m.to_html()
        """
        return render.html(self.report())

    def to_latex(self, floating: bool = True, label: str = "", *, answers: bool = False) -> str:
        """Return the table as LaTeX for booktabs. A `floating` one has a caption and `label`.

        With `answers`, those to the cell's requests follow it.

        >>> m.to_latex(label="tab:wages")
        """
        return render.latex(for_paper(self._chosen(answers)), floating, label)

    def to_markdown(self, *, answers: bool = False) -> str:
        """Return the table as Markdown. With `answers`, those to the cell's requests follow it.

        >>> m.to_markdown()
        """
        return render.markdown(for_paper(self._chosen(answers)))

    def save(self, path: str | os.PathLike[str], *, answers: bool | None = None) -> None:
        """Write .tex, .docx, .md, .xlsx, .csv, .html or .txt; for a plot also .png, .pdf or .svg.

        The ending of `path` chooses the format.

        `answers` says whether those to the cell's requests follow the table. By default they are
        left out of .tex, .docx and .md, which are for a paper, and go into the other formats.

        If saving fails, a file that was there is left as it was. A file that this was computed
        from is never replaced, and neither is a workbook with sheets of your own.

        >>> m.save("wages.tex")
        """
        from nbreg.display import files

        target = files.checked_path(path, self._data_files())
        if target.suffix.lower() in files.FOR_PAPER:
            files.save(for_paper(self._chosen(bool(answers))), target)
        else:
            files.save(self._chosen(answers is not False), target)

    @brief_interrupt()
    def _ipython_display_(self) -> None:
        report = self.report()
        if not any(isinstance(part, Picture) for part in report.parts):
            raise NotImplementedError  # This tells IPython to show the one bundle below.
        from nbreg.notebook.outputs import show

        show(report)

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        return text_output(self.report()).data

    def _repr_html_(self) -> str:
        return self.to_html()

    def __repr__(self) -> str:
        return render.text(self.report())

    def __str__(self) -> str:
        return printable(self.report())
