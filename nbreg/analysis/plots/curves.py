"""Estimates along a grid, as lines with bands."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from nbreg.analysis.marginal.contrasts import is_dummy
from nbreg.analysis.marginal.variables import Cases, cases_of, category
from nbreg.design.rows import Rows
from nbreg.design.values import is_kind
from nbreg.display import numbers
from nbreg.display.figures import COLOURS, colour, legend
from nbreg.engine.blocked import Array
from nbreg.fitting import Fit
from nbreg.inference.estimates import Estimates
from nbreg.language.expressions import Expr

MOST_CURVES = len(COLOURS)
_DASHES = ("-", "--", "-.", ":")


@dataclass(frozen=True, eq=False)
class Curve:
    """A curve has named lines, each with an estimate at every point of its grid."""

    grids: Mapping[str, Array]
    lines: Mapping[str, Estimates]
    x_label: str
    y_label: str
    spans: Mapping[str, Array] = field(default_factory=dict)
    """A line that runs past the data has here the ends of the part that does not."""

    def tidy(self) -> pd.DataFrame:
        """Return the estimate columns, and the place `x` on the axis."""
        return pd.concat(line.tidy().assign(x=self.grids[n]) for n, line in self.lines.items())

    @property
    def course(self) -> str:
        """The sentences that say where the lines start and end."""
        return " ".join(
            f"{f'For {name} it' if len(self.lines) > 1 else 'It'} goes from "
            f"{numbers.text(line.values[0], 3)} at {numbers.text(self.grids[name][0], 3)} to "
            f"{numbers.text(line.values[-1], 3)} at {numbers.text(self.grids[name][-1], 3)}."
            for name, line in self.lines.items()
        )

    def draw(self, panel: Any) -> None:
        keys = []
        for rank, (name, line) in enumerate(self.lines.items()):
            grid, heights = self.grids[name], [line.values, *line.interval]
            if name in self.spans:
                panel.plot(grid, line.values, color=colour(rank), linewidth=0.7, alpha=0.5)
                start, end = self.spans[name]
                inside = np.unique(np.clip(grid, start, end)) if start <= end else grid[:0]
                grid, heights = inside, [np.interp(inside, grid, values) for values in heights]
            panel.fill_between(grid, *heights[1:], color=colour(rank), alpha=0.2, linewidth=0)
            style = {
                "color": colour(rank),
                "linestyle": _DASHES[rank % len(_DASHES)],
                "linewidth": 1.8,
            }
            keys += panel.plot(grid, heights[0], **style)
        panel.set(xlabel=self.x_label, ylabel=self.y_label)
        if len(keys) > 1:
            legend(panel.figure, keys, list(self.lines))


def group_spans(fit: Fit, axis: Expr, groups: Cases) -> Array:
    """Return, for each case, the least and the greatest value of `axis` in its group's rows."""
    if not groups.values:
        seen = fit.sample.summary(axis)
        return np.array([[seen.min, seen.max]])
    (key,) = groups.values
    size = len(fit.sample.groups(key))

    def extremes(rows: Rows) -> Array:
        """Return the least of the values and of their negatives, so one minimum merges blocks."""
        least, codes, values = np.full((2, size), np.inf), rows.codes(key), rows.numbers(axis)
        np.minimum.at(least[0], codes, values)
        np.minimum.at(least[1], codes, -values)
        return least

    least = fit.sample.reduce(extremes, lambda a, b: np.minimum(a, b))
    return (least.T * [1, -1])[groups.rows(fit).codes(key)]


def is_continuous(fit: Fit, node: Expr) -> bool:
    """Tell whether the model reads a node as a number that is not just 0 or 1."""
    return not (category(fit, node) or _is_dates(fit, node) or is_dummy(fit, node))


def groups_of(fit: Fit, node: Expr) -> Cases:
    """Return a case for each level of a category or of a 0/1 variable. Dates have none."""
    if levels := category(fit, node):
        return cases_of(fit, node, [levels.texts[place] for place in levels.order])
    return Cases([]) if _is_dates(fit, node) else cases_of(fit, node, [0.0, 1.0])


def _is_dates(fit: Fit, node: Expr) -> bool:
    return is_kind(fit.sample.head.column(node), "Mm")
