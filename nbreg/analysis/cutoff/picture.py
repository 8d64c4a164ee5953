"""`plot: fit`, for a regression discontinuity: means in bins, and a line on each side."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from nbreg.analysis.plots.base import Plot
from nbreg.display import numbers
from nbreg.display.figures import COLOURS, GREY, INK, new_panels
from nbreg.engine.blocked import Array
from nbreg.estimators.discontinuity import AtCutoff
from nbreg.fitting import Fit
from nbreg.tables.naming import naming_of, row_labels

_REACH = 3  # bandwidths on each side


def plot(fit: Fit) -> Plot:
    """Plot the outcome near the cutoff and, in a fuzzy design, the treatment beside it."""
    solution, naming = fit.solution, naming_of(fit)
    assert isinstance(solution, AtCutoff)
    data, bandwidth = solution.data, solution.local.window.bandwidths.main
    names = [naming.of(fit.design.outcome), row_labels(fit, [0])[0].text]
    panels = [
        (name, pd.DataFrame(_points(solution, column)))
        for name, column in zip(names, solution.local.adjusted.T, strict=False)
    ]
    running = naming.of(data.running)

    def draw() -> Any:
        figure, axes = new_panels(len(panels))
        for panel, (name, points) in zip(axes, panels, strict=True):
            means = points[points["kind"] == "mean"]
            near = (means["x"] - data.cutoff).abs() < bandwidth
            areas = 8 + 22 * means["rows"] / means["rows"].max()
            panel.scatter(
                means["x"], means["y"], areas, np.where(near, INK, "#b5b5b5"), linewidths=0
            )
            for _, line in points[points["kind"] == "line"].groupby("side"):
                panel.plot(line["x"], line["y"], color=COLOURS[0], linewidth=2)
            panel.axvline(data.cutoff, color=GREY, linewidth=0.8, linestyle="--")
            panel.set(xlabel=running, ylabel=name)
        return figure

    is_cut = any(side.distances[-1] >= _REACH * bandwidth for side in data.sides)
    return Plot(
        pd.concat(dict(panels), names=["variable", None]),
        draw,
        f"Means of {names[0]} in bins of {running}, with a line on each side of "
        f"{numbers.text(data.cutoff, 10)}.",
        [
            "Points are means in bins, and larger ones hold more rows. The lines are fitted to the "
            f"rows behind the dark ones, within {numbers.text(bandwidth)} of the cutoff.",
            "The covariates are held at their means there." if solution.local.kept else "",
            f"Rows more than {_REACH} bandwidths away are not shown." if is_cut else "",
        ],
    )


def _points(solution: AtCutoff, column: Array) -> Iterator[dict[str, Any]]:
    """Yield each side's means in bins, none of which spans the cutoff, and its line's two ends."""
    data, window = solution.data, solution.local.window
    bandwidth = window.bandwidths.main
    fewest = min(side.within(bandwidth).n for side in data.sides)
    width = bandwidth / np.clip(round(fewest**0.5 / 2), 3, 12)
    for name, whole, line in zip(("left", "right"), data.sides, window.lines, strict=True):
        side = whole.within(_REACH * bandwidth)
        bins = (side.distances / width).astype(int)
        terms = side.counts, side.weights, side.weights * side.distances
        sums = [np.bincount(bins, term) for term in (*terms, side.weights * column[side.places])]
        for rows, weight, distance, total in zip(*sums, strict=True):
            if rows:
                x = data.cutoff + side.sign * distance / weight
                yield {"kind": "mean", "side": name, "x": x, "y": total / weight, "rows": rows}
        height, slope = line.maps @ column[line.side.places]
        for distance in (0, min(bandwidth, side.distances[-1])):
            x, y = data.cutoff + side.sign * distance, height + slope * distance / bandwidth
            yield {"kind": "line", "side": name, "x": x, "y": y}
