"""Each coefficient as a path over the quantiles, beside its estimate by least squares."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nbreg.analysis.plots.intervals import Intervals, mark
from nbreg.display.figures import GREY, colour, legend, new_panels
from nbreg.fitting import Fit
from nbreg.fitting.columns import headings

MOST_PANELS = 24


class Path(NamedTuple):
    """A path has one model's columns by their quantiles, and the name of its least squares fit."""

    name: str
    columns: dict[float, str]
    mean: str


def quantile_paths(fits: dict[str, Fit]) -> tuple[list[Path], dict[str, Fit]]:
    """Join the columns that differ only in their quantile, and fit any OLS that they lack.

    There are no paths unless every column is on one, or is the least squares fit of one.
    """
    alike: dict[Hashable, dict[str, Fit]] = {}
    for name, fit in fits.items():
        spec = replace(fit.spec, quantile=())
        key = fit.sample.source.title, spec.key("sample"), spec.key("solve"), spec.key("reading")
        alike.setdefault(key, {})[name] = fit
    groups = [
        {(fit.spec.quantile or (0,))[0]: name for name, fit in group.items()}
        for group in alike.values()
    ]
    if sum(map(len, groups)) < len(fits) or any(len(group.keys() - {0}) < 2 for group in groups):
        return [], {}
    firsts = [fits[group[max(group)]] for group in groups]
    names = headings([replace(fit.spec, quantile=()) for fit in firsts])
    if len(set(names)) < len(names):
        names = [
            f"{name} {fit.spec.formula}".strip() for name, fit in zip(names, firsts, strict=True)
        ]
    paths, added = [], {}
    for name, group, fit in zip(names, groups, firsts, strict=True):
        if not (mean := group.pop(0, "")):
            mean = ", ".join(filter(None, [name, "OLS"]))
            added[mean] = fit.refit(fit.spec.formula, quantile=(), se=fit.estimator.se)
        paths.append(Path(name, dict(sorted(group.items())), mean))
    return paths, added


def draw_paths(paths: Sequence[Path], intervals: Intervals) -> Any:
    """Draw a panel for each coefficient."""
    figure, panels = new_panels(len(intervals.labels))
    points = {  # an estimate and the ends of its interval, by column and panel
        (name, place): point
        for name, (places, estimates) in intervals.series.items()
        for place, *point in zip(places, estimates.values, *estimates.interval, strict=True)
    }
    keys: dict[str, Any] = {}
    for place, panel in enumerate(panels):
        for rank, path in enumerate(paths):
            if (path.mean, place) not in points:
                continue
            quantiles, tint = list(path.columns), colour(rank)
            values, low, high = np.transpose([points[n, place] for n in path.columns.values()])
            panel.fill_between(quantiles, low, high, color=tint, alpha=0.2, linewidth=0)
            style = mark(rank) | {"linestyle": "-", "markersize": 4}
            (keys[path.name or "Quantile regression"],) = panel.plot(quantiles, values, **style)
            mean, *ends = points[path.mean, place]
            tint = tint if paths[1:] else colour(1)
            keys[path.mean] = panel.axhline(mean, color=tint, linestyle="--", linewidth=1.3)
            for end in ends if not paths[1:] and np.isfinite(ends).all() else ():
                panel.axhline(end, color=tint, linestyle=":", linewidth=0.9)
        if np.prod(panel.get_ylim()) < 0:
            panel.axhline(0, color=GREY, linewidth=0.8)
        panel.set(title=intervals.labels[place], xlabel="Quantile", xlim=(0, 1))
    legend(figure, list(keys.values()), list(keys))
    return figure
