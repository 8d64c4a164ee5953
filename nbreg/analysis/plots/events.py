"""The event-study picture: a coefficient for each period, against a base period at zero."""

import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from nbreg.analysis.marginal.contrasts import is_dummy
from nbreg.analysis.plots.intervals import Intervals, mark, offsets
from nbreg.design.coding import Category
from nbreg.display.figures import GREY, INK, colour, legend, new_figure
from nbreg.engine.blocked import Array
from nbreg.errors import listing
from nbreg.fitting import Fit
from nbreg.fitting.event_time import times_of
from nbreg.language.expressions import is_call
from nbreg.language.functions import pooled_ends
from nbreg.language.terms import Term
from nbreg.tables.naming import Naming, levels

_MOST_TICKS = 12


class Events(NamedTuple):
    """The labels of `intervals` are the periods, which lie at `times` on the axis."""

    intervals: Intervals
    times: Array
    base: str
    time: str
    label: str
    y_label: str
    pooled: dict[str, str]
    """The sign, ≤ or ≥, of each end that holds the periods beyond it in all models that have it."""


class _Path(NamedTuple):
    time: Category
    times: dict[str, float]
    places: dict[str, int]
    """The place of each period's coefficient in the fit's estimates."""
    label: str


def event_study(columns: Sequence[tuple[str, Fit, Any]], naming: Naming) -> Events | None:
    """Return the models' event study, if every one has one and all share its base period."""
    paths = [path for _, fit, shown in columns if (path := _path(fit, shown, naming))]
    bases = {(path.time.name, path.time.texts[path.time.base]) for path in paths}
    if len(paths) < len(columns) or len(bases) > 1:
        return None
    times = {text: time for path in paths for text, time in path.times.items()}
    periods, series = sorted(times, key=times.__getitem__), {}
    for (name, fit, _), path in zip(columns, paths, strict=True):
        places = [periods.index(text) for text in path.places]
        series[name] = places, fit.estimates.take(list(path.places.values()))
    axis = np.array([times[text] for text in periods])
    time, label = naming.category(paths[0].time.factor), paths[0].label
    y_label = f"Coefficient of {label}"
    if time == "event" and is_call(paths[0].time.factor, ("event",)):
        outcomes = dict.fromkeys(naming.of(fit.design.outcome) for _, fit, _ in columns)
        outcome = listing(outcomes, "or", most=3)
        if label == time:
            is_linear = all(fit.is_linear for _, fit, _ in columns)
            y_label = f"Effect on {outcome}" if is_linear else f"Coefficient for {outcome}"
        time, label = "Periods since the start", f"{label} on {outcome}"
    signs = {text: {_sign(path, text) for path in paths if text in path.times} for text in periods}
    pooled = {text: shared.pop() for text, shared in signs.items() if len(shared) == 1}
    return Events(Intervals(periods, series), axis, bases.pop()[1], time, label, y_label, pooled)


def _sign(path: _Path, period: str) -> str:
    factor = path.time.factor
    ends = pooled_ends(factor) if is_call(factor, ("event",)) else ()
    return dict(zip(ends, "≤≥", strict=False)).get(path.times[period], "")


def _path(fit: Fit, shown: Collection[int], naming: Naming) -> _Path | None:
    """Find the term that has a coefficient for each period but a chosen base, or return None.

    It is multiplied by a 0/1 variable, or counted from an event, or all that is shown.
    """
    terms = list(dict.fromkeys(fit.columns[place].term for place in shown))
    paths = []
    for term in terms:
        for time in filter(None, map(fit.design.categories.get, term.factors)):
            in_term = [place for place in shown if fit.columns[place].term == term]
            places = {
                levels(fit.columns[place], fit.design)[time.factor]: place for place in in_term
            }
            times = times_of(fit.sample.groups(time.factor)) if time.chosen else {}
            if not times or len(places) < len(in_term) or time.texts[time.base] in places:
                continue
            rest = Term(tuple(factor for factor in term.factors if factor != time.factor))
            treated = all(f in fit.design.categories or is_dummy(fit, f) for f in rest.factors)
            wanted = treated and (rest.factors or min(times.values()) < 0)
            if len(terms) == 1 or (wanted and not naming.style.keep):
                level = levels(fit.columns[in_term[0]], fit.design)
                whose = naming.term(rest, level, fit.design.centres) if rest.factors else ""
                label = " × ".join(filter(None, [whose, naming.category(time.factor)]))
                paths.append((len(rest.factors), _Path(time, times, places, label)))
    return max(paths, key=lambda path: path[0])[1] if paths else None


def draw_events(events: Events) -> Any:
    (periods, series), times = events.intervals, events.times
    figure, panel = new_figure()
    base, step = times[periods.index(events.base)], np.diff(times).min()
    panel.axhline(0, color=GREY, linewidth=0.8)
    panel.axvline(base, color=GREY, linewidth=0.8, linestyle=":")
    keys = []
    for model, (places, estimates) in enumerate(series.values()):
        x = times[list(places)] + 0.6 * offsets(len(series))[model] * step
        panel.vlines(x, *estimates.interval, color=colour(model), linewidth=1.5)
        keys += panel.plot(x, estimates.values, **mark(model))
    panel.plot(base, 0, "o", markersize=6, markerfacecolor="white", markeredgecolor=INK)
    every = -(-len(periods) * max(5, *map(len, periods)) // (5 * _MOST_TICKS))
    ends = [place for place, text in enumerate(periods) if events.pooled.get(text)]
    regular = range(periods.index(events.base) % every, len(periods), every)
    ticks = sorted(ends + [p for p in regular if all(abs(p - end) >= every for end in ends)])
    texts = [events.pooled.get(text, "") + re.sub("^-", "−", text) for text in periods]
    panel.set_xticks(times[ticks], [texts[place] for place in ticks])
    panel.set(xlabel=events.time, ylabel=events.y_label)
    if len(series) > 1:
        legend(figure, keys, list(series))
    return figure
