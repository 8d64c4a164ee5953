"""Coefficients with their intervals, for one fit or several."""

from collections.abc import Hashable, Sequence

import pandas as pd

from nbreg.analysis.plots.base import Plot
from nbreg.analysis.plots.events import draw_events, event_study
from nbreg.analysis.plots.intervals import Intervals, check_rows, draw_intervals
from nbreg.display import numbers
from nbreg.errors import NbregError, listing
from nbreg.fitting import Fit
from nbreg.tables.naming import Naming, identity, shared_style


class CoefficientPlot(Plot):
    """The plot that a comparison draws once for all its columns."""


def coefficient_plot(fits: Sequence[Fit], names: Sequence[str] = ("",)) -> CoefficientPlot:
    """By `keep`, `drop` and `labels`. The intercept is left out unless it is kept or alone."""
    style = shared_style([fit.spec for fit in fits])
    naming = Naming(style, [fit.sample.source for fit in fits])
    shown = [_shown(fit, naming) for fit in fits]
    if not any(shown):
        raise NbregError("keep and drop leave no coefficient to draw.")
    columns = [own for own in zip(names, fits, shown, strict=True) if own[2]]
    levels = listing(dict.fromkeys(numbers.percent(fit.spec.level) for fit in fits), "or")
    caption = [f"Lines are {levels} intervals."]
    outcomes = listing(dict.fromkeys(naming.of(fit.design.outcome) for fit in fits), "or", most=3)
    if events := event_study(columns, naming):
        intervals = events.intervals
        caption.append(f"The base period, {events.base}, is zero by definition.")
        caption.append("To see other coefficients, name them in keep." * (not style.keep))
        alt = f"Event study of {events.label} over {events.time}: {intervals.summary}."
        return CoefficientPlot(_tidy(intervals), lambda: draw_events(events), alt, caption)
    intervals = _rows(columns, naming)
    check_rows(len(intervals.labels), "Choose among them with keep or drop.")
    return CoefficientPlot(
        _tidy(intervals),
        lambda: draw_intervals(intervals, f"Coefficient, with {outcomes} as the outcome"),
        f"Coefficients with their intervals: {intervals.summary}.",
        caption,
    )


def _shown(fit: Fit, naming: Naming) -> dict[int, int]:
    """The rank of each coefficient that is drawn, by its place."""
    ranks = {at: naming.rank(column, fit.design) for at, column in enumerate(fit.columns)}
    if fit.design.intercept and not naming.style.keep and len(ranks) > 1:
        del ranks[0]
    return {at: rank for at, rank in ranks.items() if rank is not None}


def _rows(columns: Sequence[tuple[str, Fit, dict[int, int]]], naming: Naming) -> Intervals:
    """A row shows a centre only if all models that have the row agree on it."""
    found: dict[Hashable, list[tuple[Fit, int]]] = {}
    entries = [(rank, fit, at) for _, fit, shown in columns for at, rank in shown.items()]
    for _, fit, at in sorted(entries, key=lambda entry: entry[0]):
        found.setdefault(identity(fit.columns[at], fit.design), []).append((fit, at))
    labels, places = [], {key: place for place, key in enumerate(found)}
    for (fit, at), *others in found.values():
        agreed = set(fit.design.centres.items())
        centres = dict(agreed.intersection(*(other.design.centres.items() for other, _ in others)))
        labels.append(naming.coefficient(fit.columns[at], fit.design, centres).text)
    series = {}
    for name, fit, shown in columns:
        own = sorted((places[identity(fit.columns[at], fit.design)], at) for at in shown)
        series[name] = [row for row, _ in own], fit.estimates.take([at for _, at in own])
    return Intervals(labels, series)


def _tidy(intervals: Intervals) -> pd.DataFrame:
    frames = {name: own.tidy() for name, (_, own) in intervals.series.items()}
    return frames[""] if "" in frames else pd.concat(frames, names=["model", None])
