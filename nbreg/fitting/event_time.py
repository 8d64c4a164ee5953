"""Event studies: a coefficient for each period, which has a meaning only against the base."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd

from nbreg.design.coding import Category, Regressor, is_held
from nbreg.errors import NbregError, listing
from nbreg.fitting.fit import Fit
from nbreg.language.expressions import Expr, Name, is_call
from nbreg.language.functions import BASE_PERIOD, pooled_ends
from nbreg.language.terms import Term, without_c
from nbreg.sources.groups import Groups


def times_of(groups: Groups) -> dict[str, float]:
    """Return where each level lies in time, if the levels are three or more numbers or dates."""
    if len(groups) < 3:
        return {}
    dates: Any = groups.levels
    if isinstance(dates, pd.PeriodIndex | pd.DatetimeIndex):
        dates = dates.to_timestamp() if isinstance(dates, pd.PeriodIndex) else dates
        return dict(zip(groups.texts, dates.to_julian_date(), strict=True))
    numbered = np.isfinite(groups.numbers).all()
    return dict(zip(groups.texts, groups.numbers, strict=True)) if numbered else {}


def period_of(fit: Fit, row: Regressor) -> int | None:
    """Return the period since the start, if the row is that of a term `event(d)`."""
    if len(row.term.factors) > 1 or not row.dummies or not _is_event(row.dummies[0][0]):
        return None
    factor, place = row.dummies[0]
    return int(fit.design.categories[factor].texts[place])


def pre_periods(fit: Fit) -> list[str]:
    """Name the coefficients of `event` for the periods before the start."""
    return [
        row.name
        for row in fit.rows
        for factor, place in row.dummies
        if _is_event(factor) and int(fit.design.categories[factor].texts[place]) < 0
    ]


def pooling_notes(fit: Fit) -> Iterator[str]:
    """Name the coefficients of `event` that also hold the periods beyond them."""
    for factor, category in fit.design.categories.items():
        if _is_event(factor) and factor.children[1:]:
            first, last = (f"{category.name}[{end:.0f}]" for end in pooled_ends(factor))
            yield f"{first} includes any earlier periods, and {last} any later ones."


def _is_event(factor: Expr) -> bool:
    return is_call(factor, ("event",))


def is_event_path(fit: Fit, term: Term) -> bool:
    """Return whether the model has this term, with a coefficient for each period of an event."""
    categories = fit.design.categories
    return term in fit.spec.formula.terms and any(
        _is_path(fit, term, categories[factor], is_repeated=False)
        for factor in term.factors
        if factor in categories
    )


def check_paths(fit: Fit) -> None:
    """Refuse a path whose shape would depend on which collinear column is omitted.

    Omitting a whole term leaves a model that is identified, and a period that is collinear on
    its own does not move the other periods. Neither is refused.
    """
    for factor, category in fit.design.categories.items():
        is_moved = _is_event(factor) and category.texts[category.base] != str(BASE_PERIOD)
        if is_moved and not is_held(fit.sample.needs.index[:1], _groupings(fit), fit.sample):
            raise NbregError(
                f"Without the units' fixed effects, the base of {factor} is {BASE_PERIOD}, where "
                "the never treated are. Absorb the units, or take out base.",
                factor.at,
            )
    if not fit.aliases:
        return
    estimated_terms = {column.term for column in fit.columns}
    for place, weights in fit.aliases.items():
        omitted = fit.design.columns[place]
        if omitted.term not in estimated_terms:
            continue
        collinear = [omitted, *(fit.design.columns[fit.kept[j]] for j in np.flatnonzero(weights))]
        periods: dict[tuple[Term, Expr], set[int]] = {}
        for column in collinear:
            for factor, level in column.dummies:
                periods.setdefault((column.term, factor), set()).add(level)
        for (term, factor), levels in periods.items():
            time = fit.design.categories[factor]
            if len(levels) < 2 or time.base in levels:
                continue
            repeats = _repeats(fit, term, {column.term for column in collinear})
            if _is_path(fit, term, time, bool(repeats)):
                raise _not_identified(fit, term, time, repeats)


def _repeats(fit: Fit, term: Term, collinear: Collection[Term]) -> list[Term]:
    """List the collinear terms that only sum up periods, as a trend or a dummy for "after" does."""
    categories = fit.design.categories.keys()
    return [
        other
        for other in fit.spec.formula.terms
        if other != term
        and other in collinear
        and (not other.unordered <= categories or is_held(other.factors, [term], fit.sample))
    ]


def _groupings(fit: Fit) -> list[Term]:
    """List the fixed effects, absorbed or written as dummies."""
    formula, categories = fit.spec.formula, fit.design.categories.keys()
    return [*formula.effects, *(term for term in formula.terms if term.unordered <= categories)]


def _is_path(fit: Fit, term: Term, time: Category, is_repeated: bool) -> bool:
    """Tell whether the levels are periods on both sides of zero, or periods with a chosen base.

    A lone category that other terms repeat, as a trend repeats C(year), is a set of controls.
    """
    times = times_of(fit.sample.groups(time.factor)).values()
    is_control = is_repeated and len(term.factors) == 1
    if not times or not (min(times) < 0 <= max(times) or (time.chosen and not is_control)):
        return False
    units = [other for other in _groupings(fit) if other != term]
    # What is fixed within each unit, as its region is, does not count time.
    return bool(units or not is_control) and not is_held(term.factors, units, fit.sample)


def _not_identified(fit: Fit, term: Term, time: Category, repeats: list[Term]) -> NbregError:
    """Return the error for a path that is not identified, with the ways to mend it."""
    variable, base = without_c(time.factor), time.texts[time.base]
    example = ""
    if isinstance(variable, Name) and len(term.factors) == 1:
        column = f"data[{variable.name!r}]"
        example = f", as with {column} = {column}.fillna({base})"
    advice = (
        "A path needs controls, and treated rows in the base period. To keep units that are never "
        f"treated, give them the base period's value in a column{example}. If every unit is "
        "treated, pool several of the earliest periods into one."
    )
    if _is_event(variable):
        advice = (
            "A path needs controls, and treated rows in the base period. If every unit is treated, "
            f"pool the earliest periods, as in event({variable.children[0]}, -2, 3)."
        )
    sentences = [
        f"The path of {term} is not identified against its base period, {time.name} = {base}: "
        "its periods are collinear with the rest of the model, so differently shaped paths fit "
        "equally well.",
        f"Leave out {listing(repeats)}, which the periods repeat." if repeats else "",
        *fit.sample.losses,
        advice,
        "" if time.chosen else f"The line base: {variable} = ... chooses another base period.",
    ]
    return NbregError(" ".join(filter(None, sentences)), time.factor.at)
