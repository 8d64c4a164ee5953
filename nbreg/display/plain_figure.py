"""A matplotlib Figure whose labels are text. It is apart so that matplotlib loads when used."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.text import Text

from nbreg.display.figures import png


class PlainFigure(Figure):
    """A figure in which `$` is a dollar sign, and which shows in a notebook without pyplot."""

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
        super().draw(renderer)

    def _repr_png_(self) -> bytes:
        return png(self)
