"""Coefficients with their intervals, for one fit or several."""

from collections.abc import Hashable, Sequence
from functools import partial

import pandas as pd

from nbreg.analysis.plots.base import Plot, check_size
from nbreg.analysis.plots.events import draw_events, event_study
from nbreg.analysis.plots.intervals import MOST_ROWS, Intervals, draw_intervals
from nbreg.analysis.plots.quantile_path import MOST_PANELS, draw_paths, quantile_paths
from nbreg.display import numbers
from nbreg.errors import NbregError, listing
from nbreg.fitting import Fit
from nbreg.tables.naming import Naming, identity, shared_style


class CoefficientPlot(Plot):
    """A comparison draws this kind of plot once for all its columns."""


def coefficient_plot(fits: Sequence[Fit], names: Sequence[str] = ("",)) -> CoefficientPlot:
    """Plot coefficients by `keep`, `drop` and `labels`.

    A row that is no slope, such as the intercept, is left out unless it is kept or alone.
    """
    paths, added = quantile_paths(dict(zip(names, fits, strict=True)))
    fits, names = [*fits, *added.values()], [*names, *added]
    style = shared_style([fit.spec for fit in fits])
    naming = Naming(style, [fit.sample.source for fit in fits])
    shown = [_shown(fit, naming) for fit in fits]
    if not any(shown):
        if not any(fit.kept for fit in fits):
            raise NbregError("The model has fixed effects alone, and no coefficient to draw.")
        raise NbregError("keep and drop leave no coefficient to draw.")
    columns = [column for column in zip(names, fits, shown, strict=True) if column[2]]
    levels = listing(dict.fromkeys(numbers.percent(fit.spec.level) for fit in fits), "or")
    caption = [f"Lines are {levels} intervals."]
    outcomes = listing(dict.fromkeys(naming.of(fit.design.outcome) for fit in fits), "or", most=3)
    intervals, fix = _rows(columns, naming), "Choose among them with keep or drop."
    if paths:
        check_size(len(intervals.labels), "panels, one for each coefficient", MOST_PANELS, fix)
        draw, subject = (
            partial(draw_paths, paths, intervals),
            f"Coefficients over the quantiles of {outcomes}",
        )
        caption = [
            f"Coefficients at each quantile of {outcomes}. A band joins their {levels} intervals, "
            "and a dashed line is least squares.",
            "" if paths[1:] else "Dotted lines are its interval.",
        ]
    elif events := event_study(columns, naming):
        intervals, draw = events.intervals, partial(draw_events, events)
        subject = f"Event study of {events.label} over {events.time}"
        caption.append(f"The base, {events.base}, is zero by definition.")
        caption.append("" if style.keep else "To see other coefficients, name them in keep.")
    else:
        check_size(len(intervals.labels), "intervals", MOST_ROWS, fix)
        draw = partial(draw_intervals, intervals, f"Coefficient, with {outcomes} as the outcome")
        subject = "Coefficients with their intervals"
    frames = {name: estimates.tidy() for name, (_, estimates) in intervals.series.items()}
    frame = frames[""] if "" in frames else pd.concat(frames, names=["model", None])
    return CoefficientPlot(frame, draw, f"{subject}: {intervals.summary}.", caption)


def _shown(fit: Fit, naming: Naming) -> dict[int, int]:
    """Map the place of each coefficient that is drawn to its rank in the table's order."""
    ranks = {place: naming.rank(column, fit.design) for place, column in enumerate(fit.columns)}
    slopes = {place: rank for place, rank in ranks.items() if fit.columns[place].term.factors}
    if slopes and not naming.style.keep:
        ranks = slopes
    return {place: rank for place, rank in ranks.items() if rank is not None}


def _rows(columns: Sequence[tuple[str, Fit, dict[int, int]]], naming: Naming) -> Intervals:
    """Line up the models' coefficients. A row shows a centre only if its models agree on it."""
    keys = naming.row_keys(
        [[(fit.columns[index], fit.design) for index in shown] for _, fit, shown in columns]
    )
    by_row: dict[Hashable, list[tuple[Fit, int]]] = {}
    entries = [(rank, fit, index) for _, fit, shown in columns for index, rank in shown.items()]
    for _, fit, index in sorted(entries, key=lambda entry: entry[0]):
        by_row.setdefault(keys[identity(fit.columns[index], fit.design)], []).append((fit, index))
    labels, places = [], {key: place for place, key in enumerate(by_row)}
    for (fit, index), *others in by_row.values():
        agreed = set(fit.design.centres.items())
        centres = dict(agreed.intersection(*(other.design.centres.items() for other, _ in others)))
        labels.append(naming.coefficient(fit.columns[index], fit.design, centres).text)
    series = {}
    for name, fit, shown in columns:
        pairs = sorted(
            (places[keys[identity(fit.columns[index], fit.design)]], index) for index in shown
        )
        series[name] = [row for row, _ in pairs], fit.estimates.take([index for _, index in pairs])
    return Intervals(labels, series)
