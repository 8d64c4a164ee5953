"""Intervals for means that stay within the range of the outcome, and rows for each outcome."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from nbreg.engine.responses import LOG, LOGIT, Link
from nbreg.fitting import Fit
from nbreg.inference.estimates import Estimates


def from_index(fit: Fit, index: Estimates) -> Estimates:
    """Return the means at these values of x'β, with the means at the ends of their intervals."""
    assert isinstance(fit.response, Link)
    return index if fit.is_linear else _through(fit.response, index)


def within_range(fit: Fit, means: Estimates) -> Estimates:
    """Keep symmetric intervals, unless one leaves the range. Then all are made on a link scale."""
    if (kind := fit.response.kind) == "level":
        return means
    low, high = means.interval
    link, top = (LOGIT, 1.0) if kind == "probability" else (LOG, np.inf)
    if not ((low < 0) | (high > top)).any():
        return means
    link = fit.response if isinstance(fit.response, Link) else link
    index = link.inverse(np.clip(means.values, np.finfo(float).tiny, np.nextafter(top, 0)))
    return replace(means, ends=_through(link, means.each(index, 1 / link.slope(index))).ends)


@np.errstate(over="ignore", invalid="ignore")
def _through(link: Link, index: Estimates) -> Estimates:
    """Turn estimates of x'β, and the ends of their intervals, into means by the link."""
    means = index.each(link.mean(index.values), link.slope(index.values))
    low, high = index.interval
    return replace(means, ends=(link.mean(low), link.mean(high)))


def outcome_names(fit: Fit, names: pd.Index | list[str]) -> list[str]:
    """Put the level of the outcome before each name, if the model predicts several."""
    event = f"P({fit.design.outcome.label} = {fit.response.level})"
    return [f"{event}: {name}" if fit.response.level else name for name in names]


def for_each_outcome(fit: Fit, tabulate: Callable[[Fit], pd.DataFrame]) -> pd.DataFrame:
    """Return the rows of `tabulate`, each followed by its like for the outcome's other levels."""
    if len(fits := fit.by_outcome()) == 1:
        return tabulate(fit)
    frames = [(frame := tabulate(one)).set_axis(outcome_names(one, frame.index)) for one in fits]
    order = np.arange(len(fits) * len(frames[0])).reshape(len(fits), -1).T.ravel()
    return pd.concat(frames).iloc[order]
