"""Figures in the house style: dark ink on a white card, which reads in any theme and in print."""

import io
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333")
MARKERS = ("o", "s", "D", "^", "v", "P", "X", "*")
INK = "#333333"
GREY = "#888888"
DPI = 144  # a picture is shown at 96 dots an inch, so it stays sharp on a fine screen


def new_figure(
    rows: int = 1, columns: int = 1, width: float = 6.4, height: float = 3.6
) -> tuple["Figure", Any]:
    """Return a figure of so many inches and its axes, as `Figure.subplots` arranges them."""
    from nbreg.display.plain_figure import PlainFigure

    figure = PlainFigure(figsize=(width, height), facecolor="white")
    figure.set_layout_engine("constrained", w_pad=0.1, h_pad=0.08)  # a margin on a dark page
    axes = figure.subplots(rows, columns)
    for panel in figure.axes:
        panel.set_facecolor("white")
        panel.set_prop_cycle(color=COLOURS)
        panel.spines[["top", "right"]].set_visible(False)
        panel.spines[["left", "bottom"]].set_color(GREY)
        panel.tick_params(color=GREY, labelcolor=INK, labelsize=9, length=3)
        for label in (panel.xaxis.label, panel.yaxis.label, panel.title):
            label.set(color=INK, fontsize=10)
    return figure, axes


def new_panels(count: int) -> tuple["Figure", list[Any]]:
    """Return a figure and its `count` panels, up to three abreast."""
    columns = 2 if count == 4 else min(count, 3)
    rows, width = -(-count // columns), (6.0, 8.0, 9.6)[columns - 1]
    figure, _ = new_figure(rows, columns, width, 3.6 if count == 1 else 0.4 + 2.8 * rows)
    panels = list(figure.axes)
    for spare in panels[count:]:
        spare.remove()
    return figure, panels[:count]


def colour(series: int) -> str:
    """Return the colour of the series with this number, counted from 0."""
    return COLOURS[series % len(COLOURS)]


def legend(figure: "Figure", keys: Sequence[Any], names: Sequence[str]) -> None:
    """Add a legend above the panels, where it hides no data. Long names get fewer to a line."""
    per_line = int(figure.get_figwidth() * 13 / (max(map(len, names)) + 7))
    style: Any = {"frameon": False, "fontsize": 9, "labelcolor": INK, "loc": "outside upper center"}
    figure.legend(keys, names, ncols=max(1, min(len(names), per_line)), **style)


def png(figure: "Figure") -> bytes:
    """Return the figure as a PNG. The same figure gives the same bytes."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=DPI, metadata={"Software": None})
    return buffer.getvalue()
