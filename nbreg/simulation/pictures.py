"""The sampling distributions against the truth, and the samples' lines around the population's."""

from collections.abc import Mapping, Sequence
from itertools import islice
from textwrap import fill
from typing import Any

import numpy as np

from nbreg.display import numbers
from nbreg.display.figures import INK, colour, legend, new_panels
from nbreg.display.table import Picture
from nbreg.engine.blocked import Array
from nbreg.errors import listing
from nbreg.simulation.lines import Lines, sample_lines
from nbreg.simulation.repeats import Run
from nbreg.simulation.world import World

_MOST_HISTOGRAMS = 5
_MOST_OUTCOMES = 4
_CAPTION = 42  # characters that fit across a panel

Limits = dict[tuple[str, str], tuple[float, float]]
"""These are the ranges that axes have shown, by the kind of panel and its variable."""


def picture(world: World, runs: Sequence[Run], limits: Limits | None = None) -> Picture:
    """Return the picture. Its axes cover at least the `limits`, which grow to cover it."""
    names = list(dict.fromkeys(name for run in runs for name in run.truth))[:_MOST_HISTOGRAMS]
    has_truth = any(np.isfinite(truth) for run in runs for truth in run.truth.values())

    def draw() -> Any:
        shown = {} if limits is None else limits
        outcomes = list(islice(sample_lines(world, runs), _MOST_OUTCOMES))
        figure, panels = new_panels(len(names) + len(outcomes))
        for panel, name in zip(panels, names, strict=False):
            _draw_distributions(panel, runs, name)
            panel.set_xlim(_widen(shown, ("estimate", name), panel.get_xlim()))
        for panel, lines in zip(panels[len(names) :], outcomes, strict=True):
            _draw_lines(panel, runs, lines)
            panel.set_ylim(_widen(shown, ("outcome", lines.outcome.label), panel.get_ylim()))
        drawn = {model for model, run in enumerate(runs) if run.values.keys() & names}
        drawn.update(model for lines in outcomes for model in lines.samples)
        _legend(figure, {model: runs[model].name for model in sorted(drawn)}, has_truth)
        return figure

    means = [
        f"{run.name} gives {name} a mean of {numbers.text(np.nanmean(run.values[name][0]), 3)}"
        + (f" against a true {numbers.text(truth)}" if np.isfinite(truth) else "")
        for name in names
        for run in runs
        if (truth := run.truth.get(name)) is not None
    ]
    return Picture(draw, f"Histograms of the estimates over the samples: {listing(means)}.")


def _draw_distributions(panel: Any, runs: Sequence[Run], name: str) -> None:
    """Draw each model's histogram of one coefficient, and a dashed line at its true value."""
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
        stripes = _stripes(model, estimates)
        panel.stairs(density, edges, color=colour(model), linewidth=1.4, linestyle=stripes)
        hidden += len(values) - counts.sum()
    if same := [runs[model].name for model in estimates if len(_twins(model, estimates)) > 1]:
        title = fill(f"Striped where estimates coincide: {listing(same, most=4)}", _CAPTION)
        panel.set_title(title, fontsize=9, color=INK)
    for truth in filter(np.isfinite, {run.truth.get(name, np.nan) for run in runs}):
        panel.axvline(truth, color=INK, linestyle="--", linewidth=1.4)
    beyond = f" (not drawn: {hidden:,} far out)" if hidden else ""
    panel.set(xlabel=f"Estimate of {name}{beyond}", ylabel="Density")
    panel.locator_params(nbins=6)


def _draw_lines(panel: Any, runs: Sequence[Run], lines: Lines) -> None:
    """Draw each sample's fitted line, and the population's over them."""
    for model, curves in lines.samples.items():
        if len(curves):
            style = {"color": colour(model), "linestyle": _stripes(model, lines.samples)}
            panel.plot(lines.grid, curves.T, alpha=0.22, linewidth=0.8, **style)
    panel.plot(lines.grid, lines.population, color=INK, linestyle="--", linewidth=1.6)
    lacking = [
        run.name
        for model, run in enumerate(runs)
        if run.spec.formula.outcome == lines.outcome and model not in lines.samples
    ]
    remark = f" (no lines for {listing(lacking, most=3)})" if lacking else ""
    panel.set(xlabel=fill(lines.base.label + remark, _CAPTION), ylabel=lines.outcome.label)
    held = ",\nwith the other regressors at their means" if lines.others else ""
    panel.set_title(f"Lines of {lines.drawn} samples{held}", fontsize=9, color=INK)
    panel.locator_params(nbins=6)


def _widen(limits: Limits, axis: tuple[str, str], span: tuple[float, float]) -> tuple[float, float]:
    """Widen the limits of an axis to cover a span, and return them."""
    ends = (*span, *limits.get(axis, ()))
    limits[axis] = min(ends), max(ends)
    return limits[axis]


def _twins(model: int, values: Mapping[int, Array]) -> list[int]:
    """Return the models that have the same values as this one, itself among them."""
    return [
        other
        for other, estimates in values.items()
        if estimates.shape == values[model].shape
        and np.allclose(estimates, values[model], 1e-9, 0, equal_nan=True)
    ]


def _stripes(model: int, values: Mapping[int, Array]) -> Any:
    """Return a line style in which models that coincide take turns, so that none is hidden."""
    twins = _twins(model, values)
    return (4 * twins.index(model), (4, 4 * len(twins) - 4)) if len(twins) > 1 else "-"


def _legend(figure: Any, models: Mapping[int, str], has_truth: bool) -> None:
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    keys: list[Any] = [Patch(color=colour(model), alpha=0.6) for model in models]
    names = list(models.values())
    if has_truth:
        keys, names = [*keys, Line2D([], [], color=INK, linestyle="--")], [*names, "Truth"]
    legend(figure, keys, names)
