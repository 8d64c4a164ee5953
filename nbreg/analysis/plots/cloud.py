"""A scatter of any size: points while they can be told apart, and beyond that counts in cells."""

from typing import Any

import numpy as np
import pandas as pd

from nbreg.display.figures import COLOURS, GREY
from nbreg.engine.blocked import Array
from nbreg.fitting import Fit

MOST_POINTS = 5_000
_CELLS = (110, 70)
_BINS = 20
_FEWEST_BINS = 3  # Two means would always lie on a line.
_PER_BIN = 25
_FOR_EDGES = 20_000


class Cloud:
    """A cloud keeps only what its scatter draws, however many rows there are.

    `means` has the mean of x and y, `weighted` as the fit is, in up to 20 equally full bins of x.
    A row counts as often as its frequency, and its point is larger for it.
    """

    def __init__(self, x: Array, y: Array, fit: Fit, weighted: bool = True) -> None:
        frequencies = fit.sample.rows("A plot").frequencies
        weights = np.ones(len(x)) if frequencies is None else frequencies
        if weighted and fit.is_weighted:
            weights = fit.sample.collect(fit.weights, "A plot")
        self._areas = 1 if frequencies is None else np.sqrt(frequencies / frequencies.mean())
        self.n, self.span = len(x), np.array([x.min(), x.max()])
        self.means = _bin_means(x, y, weights, frequencies)
        self._points = (x, y) if self.n <= MOST_POINTS else None
        if self._points is None:
            (across, x_edges), (up, y_edges) = _cells(x, _CELLS[0]), _cells(y, _CELLS[1])
            counts = np.bincount(up * _CELLS[0] + across, frequencies, _CELLS[0] * _CELLS[1])
            self._cells = x_edges, y_edges, np.ma.masked_equal(counts.reshape(_CELLS[::-1]), 0)

    @property
    def has_points(self) -> bool:
        return self._points is not None

    def caption(self, diamonds: str = "Diamonds are means in bins.") -> list[str]:
        """Return the sentences on the means and on the cells, for those that are drawn."""
        cells = "" if self._points else f"Darker cells hold more of the {self.n:,} rows."
        return [diamonds if len(self.means) >= _FEWEST_BINS else "", cells]

    def draw(self, panel: Any, colours: Any = GREY) -> None:
        """Draw the points in `colours`, which is one or one for each row, or else shade cells."""
        from matplotlib.colors import LinearSegmentedColormap, LogNorm

        panel.locator_params(nbins=6)
        if self._points:
            size, alpha = (22, 0.7) if self.n <= 150 else (10, 0.45 if self.n <= 1500 else 0.25)
            panel.scatter(
                *self._points, s=size * self._areas, color=colours, alpha=alpha, linewidths=0
            )
            return
        shades = LinearSegmentedColormap.from_list("rows", ["#d0d0d0", "#505050"])
        panel.pcolormesh(*self._cells, cmap=shades, norm=LogNorm(1), rasterized=True)
        panel.use_sticky_edges = False

    def draw_with_line(self, panel: Any, slope: float, x_label: str, y_label: str) -> None:
        """Draw the points and their means, with the line through the origin that they follow."""
        self.draw(panel)
        self.draw_means(panel)
        panel.plot(self.span, slope * self.span, color=COLOURS[0], linewidth=1.8)
        panel.set(xlabel=x_label, ylabel=y_label)

    def draw_means(self, panel: Any) -> None:
        if len(self.means) >= _FEWEST_BINS:
            panel.plot(self.means["x"], self.means["y"], "D", color=COLOURS[1], ms=3.5, zorder=3)


def _cells(values: Array, count: int) -> tuple[Array, Array]:
    """Return the cell that each value falls in, of `count` equal ones, and their edges."""
    edges = np.histogram_bin_edges(np.array([values.min(), values.max()]), count)
    places = ((values - edges[0]) * (count / (edges[-1] - edges[0]))).astype(np.intp)
    return np.minimum(places, count - 1), edges


def ranked(values: Array, ranks: Array, frequencies: Array | None) -> Array:
    """Return the order statistics of these ranks, from 0. A row counts by its frequency."""
    if frequencies is None:
        return np.sort(values)[ranks]
    order = np.argsort(values)
    return values[order[np.searchsorted(np.cumsum(frequencies[order]), ranks, "right")]]


def _bin_means(x: Array, y: Array, weights: Array, frequencies: Array | None) -> pd.DataFrame:
    """Return the weighted means of x and y, and the count of rows, in equally full bins of x."""
    n, for_edges = len(x) if frequencies is None else int(frequencies.sum()), x
    count = int(np.clip(n // _PER_BIN, 1, _BINS))
    if frequencies is None and n > _FOR_EDGES:
        n, for_edges = _FOR_EDGES, np.random.default_rng(0).choice(x, _FOR_EDGES)
    bins = np.searchsorted(
        ranked(for_edges, np.arange(1, count) * (n - 1) // count, frequencies), x
    )
    rows = np.bincount(bins, frequencies).astype(int)
    total, *sums = (
        np.bincount(bins, terms)[rows > 0] for terms in (weights, weights * x, weights * y)
    )
    return pd.DataFrame({"x": sums[0] / total, "y": sums[1] / total, "rows": rows[rows > 0]})
