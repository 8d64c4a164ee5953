"""Estimates as points on their intervals, a row for each, and a marker for each model."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from nbreg.display import numbers
from nbreg.display.figures import GREY, INK, MARKERS, colour, legend, new_figure
from nbreg.errors import listing
from nbreg.inference.estimates import Estimates

MOST_ROWS = 100


class Intervals(NamedTuple):
    """`series` maps each model's name to its places among `labels` and its estimates there."""

    labels: Sequence[str]
    series: Mapping[str, tuple[Sequence[int], Estimates]]

    @property
    def summary(self) -> str:
        """The estimates in words, for a reader who cannot see the picture."""
        phrases = (
            f"{self.labels[place]}: {numbers.text(value, 3)}" + (f" in {name}" if name else "")
            for name, (places, estimates) in self.series.items()
            for place, value in zip(places, estimates.values, strict=True)
        )
        return listing(phrases, most=12)


def offsets(count: int) -> Any:
    """Return where each of so many models stands within a row of height one."""
    return (np.arange(count) - (count - 1) / 2) * min(0.22, 0.7 / count)


def mark(model: int) -> dict[str, Any]:
    """Return the style of a model's points, which differ by shape as well as by colour."""
    shape = MARKERS[model % len(MARKERS)]
    return {"color": colour(model), "marker": shape, "markersize": 5, "linestyle": "none"}


def draw_intervals(intervals: Intervals, x_label: str) -> Any:
    """Return the figure, which grows with the number of rows."""
    count, rows = len(intervals.series), len(intervals.labels)
    height = 0.9 + 0.3 * (count > 1) + rows * min(0.2 + 0.1 * count, 0.9)
    longest = max(map(len, intervals.labels))
    figure, panel = new_figure(width=max(6.4, 4 + 0.07 * longest), height=min(height, 30))
    panel.axvline(0, color=GREY, linewidth=0.8)
    keys = []
    for model, (places, estimates) in enumerate(intervals.series.values()):
        heights = np.array(places) + offsets(count)[model]
        panel.hlines(heights, *estimates.interval, color=colour(model), linewidth=1.5)
        keys += panel.plot(estimates.values, heights, **mark(model))
    panel.set_yticks(range(rows), intervals.labels)
    panel.set(xlabel=x_label, ylim=(rows - 0.5, -0.5))
    panel.tick_params(axis="y", length=0)
    panel.spines["left"].set_visible(False)
    panel.grid(axis="y", color="#eeeeee")
    panel.set_axisbelow(True)
    if count > 1:
        legend(figure, keys, list(intervals.series))
    else:  # beside a wide interval, a small coefficient could not be read off the axis
        values = panel.secondary_yaxis("right")
        values.set_yticks(places, [numbers.text(value, 3) for value in estimates.values])
        values.tick_params(length=0, labelsize=9, labelcolor=INK)
        values.spines["right"].set_visible(False)
    return figure
