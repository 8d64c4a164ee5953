"""The sampling distributions against the truth, and the samples' lines around the population's."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nbreg.display import numbers
from nbreg.display.figures import INK, colour, legend, new_panels
from nbreg.display.table import Picture
from nbreg.errors import listing
from nbreg.simulation.lines import Lines, sample_lines
from nbreg.simulation.repeats import Run, true_values
from nbreg.simulation.world import World

_MOST_PANELS = 6


def picture(world: World, runs: Sequence[Run]) -> Picture:
    truths = {name: value for run in runs for name, value in true_values(world, run).items()}
    names = list(truths)[: _MOST_PANELS - 1]

    def draw() -> Any:
        lines = sample_lines(world, runs, truths)
        figure, panels = new_panels(len(names) + bool(lines))
        for panel, name in zip(panels, names, strict=False):
            _draw_distributions(panel, runs, name, truths[name])
        if lines:
            _draw_lines(panels[-1], lines)
        _legend(figure, runs, bool(world.truth))
        return figure

    means = [
        f"{run.name} gives {name} a mean of {numbers.text(np.nanmean(run.values[name][0]), 3)}"
        + (f" against a true {numbers.text(truths[name])}" if world.truth else "")
        for name in names
        for run in runs
        if name in run.values
    ]
    return Picture(draw, f"Histograms of the estimates over the samples: {listing(means)}.")


def _draw_distributions(panel: Any, runs: Sequence[Run], name: str, truth: float) -> None:
    estimates = {model: run.values[name][0] for model, run in enumerate(runs) if name in run.values}
    hidden = 0
    for model, values in estimates.items():
        values = values[np.isfinite(values)]
        # A weak instrument's tails would squeeze all else into one bar.
        low, q1, q3, high = np.quantile(values, [0, 0.25, 0.75, 1])
        low, high = max(low, q1 - 3 * (q3 - q1)), min(high, q3 + 3 * (q3 - q1))
        if high - low <= 1e-9 * abs(high):
            low, high = low - 0.01 * (abs(low) or 1), high + 0.01 * (abs(low) or 1)
        counts, edges = np.histogram(values, int(np.clip(len(values) ** 0.5, 5, 40)), (low, high))
        density = counts / len(values) / np.diff(edges)
        panel.stairs(density, edges, fill=True, color=colour(model), alpha=0.3, linewidth=0)
        panel.stairs(density, edges, color=colour(model), linewidth=1.2)
        hidden += len(values) - counts.sum()
    if np.isfinite(truth):
        panel.axvline(truth, color=INK, linestyle="--", linewidth=1.4)
    beyond = f" ({hidden:,} far out are not drawn)" if hidden else ""
    panel.set(xlabel=f"Estimate of {name}{beyond}", ylabel="Density")
    panel.locator_params(nbins=6)


def _draw_lines(panel: Any, lines: Lines) -> None:
    for model, curves in lines.samples.items():
        panel.plot(lines.grid, np.transpose(curves), color=colour(model), alpha=0.22, linewidth=0.8)
    panel.plot(lines.grid, lines.population, color=INK, linestyle="--", linewidth=1.6)
    panel.set(xlabel=lines.base.label, ylabel=lines.outcome.label)
    held = ", the rest at their means" if lines.others else ""
    panel.set_title(f"Lines of {lines.drawn} samples{held}", fontsize=9, color=INK)
    panel.locator_params(nbins=6)


def _legend(figure: Any, runs: Sequence[Run], has_truth: bool) -> None:
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    keys: list[Any] = [Patch(color=colour(model), alpha=0.6) for model in range(len(runs))]
    names = [run.name for run in runs]
    if has_truth:
        keys, names = [*keys, Line2D([], [], color=INK, linestyle="--")], [*names, "Truth"]
    legend(figure, keys, names)
