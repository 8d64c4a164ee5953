"""A matplotlib Figure whose labels are text. It is apart so that matplotlib loads when used."""

import textwrap
from typing import Any

from matplotlib.figure import Figure
from matplotlib.text import Text

from nbreg.display.figures import png

_LETTERS_AN_INCH = 11


class PlainFigure(Figure):
    """In this figure `$` is a dollar sign, and a notebook shows it without pyplot."""

    def draw(self, renderer: Any) -> None:
        axes = [axis for panel in self.axes for axis in (panel.xaxis, panel.yaxis)]
        powers_of_ten = {
            label
            for axis in axes
            if axis.get_scale() != "linear"
            for label in axis.get_ticklabels(which="both")
        }
        for label in self.findobj(Text):
            label.set_parse_math(label in powers_of_ten)
        self._wrap_labels()
        super().draw(renderer)

    def _wrap_labels(self) -> None:
        """Break an axis label that is longer than its axis. `wrap=True` would read it as maths."""
        for panel in self.axes:
            if (place := panel.get_subplotspec()) is None:
                continue
            inches = self.get_size_inches() / place.get_gridspec().get_geometry()[::-1]
            for axis, length in zip((panel.xaxis, panel.yaxis), inches, strict=True):
                lines, letters = axis.get_label_text().split("\n"), int(_LETTERS_AN_INCH * length)
                axis.label.set_text("\n".join(textwrap.fill(line, letters or 1) for line in lines))

    def _repr_png_(self) -> bytes:
        return png(self)
