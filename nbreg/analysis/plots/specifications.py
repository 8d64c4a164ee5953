"""A specification curve: sorted estimates, above a grid of the controls that each model has."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nbreg.display import numbers
from nbreg.display.figures import COLOURS, GREY, INK, legend, new_figure
from nbreg.engine.blocked import Array

_LONGEST_LABEL = 40


class SpecificationCurve(NamedTuple):
    """The estimates of one coefficient, with a row of `frame` for each model."""

    frame: pd.DataFrame
    label: str
    controls: Sequence[str]
    has_control: Array
    """For each model and each control, whether the model has it."""
    is_written: Array
    """For each model, whether it has the controls of the formula as written."""
    size: float
    """The p-value below which an estimate is significant."""

    @property
    def is_significant(self) -> Array:
        return self.frame["p_value"].to_numpy() < self.size

    def draw(self) -> Any:
        order = np.argsort(self.frame["estimate"].to_numpy(), kind="stable")
        frame, significant = self.frame.iloc[order], self.is_significant[order]
        values, ranks = frame["estimate"].to_numpy(), np.arange(1, len(order) + 1)
        heights = [2.6, 0.2 + 0.22 * len(self.controls)]
        figure, (curve, grid) = new_figure(2, 1, 7.2, sum(heights) + 0.9)
        curve.get_gridspec().set_height_ratios(heights)
        width = float(np.clip(200 / len(order), 0.3, 5))
        pale = np.where(significant, "#a6cee8", "#d5d5d5")
        curve.vlines(ranks, frame["conf_low"], frame["conf_high"], pale, linewidth=min(width, 2))
        curve.axhline(0, color=GREY, linewidth=0.8)
        level, written = numbers.percent(self.size), self.is_written[order]
        dot = {"marker": "o", "markersize": max(width, 1.5), "markeredgewidth": 0}
        ring = {"marker": "D", "markersize": 8, "markerfacecolor": "none", "color": COLOURS[1]}
        kinds = [
            (f"Significant at {level}", significant, {**dot, "color": COLOURS[0]}),
            ("Not significant", ~significant, {**dot, "marker": "s", "color": GREY}),
            ("This model", written, ring),
        ]
        keys = {
            name: curve.plot(ranks[chosen], values[chosen], linestyle="none", **style)[0]
            for name, chosen, style in kinds
            if chosen.any()
        }
        legend(figure, list(keys.values()), list(keys))
        models, rows = np.nonzero(self.has_control[order])
        grid.vlines(ranks[models], rows - 0.3, rows + 0.3, INK, linewidth=width)
        grid.set_yticks(range(len(self.controls)), list(map(_shortened, self.controls)))
        grid.set_ylim(len(self.controls) - 0.5, -0.5)
        grid.set_xlabel("Models, in order of their estimates")
        grid.tick_params(axis="y", length=0)
        grid.grid(axis="y", color="#eeeeee")
        grid.set_axisbelow(True)
        curve.set(ylabel=f"Coefficient of {self.label}")
        for panel in (curve, grid):
            panel.set(xlim=(0.5 - len(order) / 60, len(order) * 61 / 60 + 0.5), xticks=[])
        return figure


def _shortened(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 1]}…"
