"""Tests of whether the errors, or their sizes, follow those of earlier periods."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nbreg.analysis.specification.added_terms import with_terms
from nbreg.analysis.specification.residual_tests import Tests, standard_residuals
from nbreg.design.rows import SampleRows
from nbreg.design.timeline import Timeline, check_unique, timeline
from nbreg.engine.blocked import Array
from nbreg.engine.qr import upper
from nbreg.errors import NbregError, count
from nbreg.fitting import Fit
from nbreg.inference.distributions import Descriptive, Statistic
from nbreg.language.expressions import Computed, Expr, Name
from nbreg.language.options import VcovSpec
from nbreg.language.terms import Term

_PURPOSE = "A time index"
_NO_PAIRS = "No row of the sample follows another by {}."


def breusch_godfrey(fit: Fit, lags: int = 1) -> Tests:
    """Return n·R² of û on the regressors and on its own lags, which are zero where unknown."""
    if fit.spec.has_sampling_weights:
        raise NbregError("Under sampling weights n·R² would reject too often.")
    line, residuals = _in_time(fit)

    def term(periods: int) -> Term:
        past = np.nan_to_num(lagged(residuals, line, periods))
        name = f"lag(û, {periods})"
        return Term((Computed(name, lambda rows: past[rows.at] / np.sqrt(fit.weights(rows))),))

    if fit.n <= (size := fit.solution.rank + lags):
        raise NbregError(f"It has {count(fit.n, 'row')} for {count(size, 'coefficient')}.")
    wider = with_terms(fit, map(term, range(1, lags + 1)), se=VcovSpec())
    if not (added := wider.solution.rank - fit.solution.rank):
        raise NbregError(_NO_PAIRS.format(count(lags, "period")))
    r2 = 1 - wider.solution.ss_resid / fit.solution.ss_resid
    return {"breusch_godfrey": Statistic(fit.n * r2, "chi2", added)}


def durbin_watson(fit: Fit) -> Tests:
    """Return Σ(ûₜ − ûₜ₋₁)²/Σû², whose first sum is over the pairs of consecutive periods."""
    line, residuals = _in_time(fit)
    changes = residuals - lagged(residuals, line, 1)
    if np.isnan(changes).all():
        raise NbregError(_NO_PAIRS.format("1 period"))
    ratio = np.nansum(changes**2) / (residuals @ residuals)
    return {"durbin_watson": Descriptive(float(ratio), "d")}


def arch(fit: Fit, lags: int = 1) -> Tests:
    """Return Engle's n·R² of û² on its own lags, over the rows that have them all."""
    line, residuals = _in_time(fit)
    squares = residuals**2
    past = (lagged(squares, line, periods) for periods in range(1, lags + 1))
    r_factor, n = complete_regression([np.ones(fit.n), *past, squares], lags)
    parts = np.square(r_factor[1:, -1])
    if parts.sum() < 1e-16 * n:
        raise NbregError("All residuals have the same size.")
    return {"arch": Statistic(float(n * parts[:-1].sum() / parts.sum()), "chi2", lags)}


def _in_time(fit: Fit) -> tuple[Timeline, Array]:
    """Return the sample's timeline, and the standardized residual of each row."""
    line = sample_timeline(fit)
    return line, fit.sample.collect(lambda rows: standard_residuals(fit, rows), _PURPOSE)


def complete_regression(columns: Sequence[Array], periods: int) -> tuple[Array, int]:
    """Return the R factor and the count of the rows that have all columns, the outcome last.

    A row has them if it follows so many `periods` without a gap.
    """
    matrix = np.column_stack(columns)
    matrix = matrix[np.isfinite(matrix).all(axis=1)]
    if (n := len(matrix)) < len(columns):
        raise NbregError(
            f"The test has {count(len(columns) - 1, 'coefficient')}, but only {count(n, 'row')} "
            f"with {count(periods, 'period')} before. Use fewer lags, or a longer series."
        )
    return upper(matrix), n


def lagged(values: Array, line: Timeline, periods: int) -> Array:
    """Return the value of each row's unit so many periods earlier, or NaN where there is none."""
    earlier = line.earlier(periods)
    return np.where(earlier >= 0, values[earlier], np.nan)


def time_index(fit: Fit) -> tuple[Expr, ...]:
    """Return the model's time index, or else the frame's own if that holds dates or periods."""
    source = fit.sample.source
    if fit.sample.needs.index or not (names := source.time_index()):
        return fit.sample.needs.index
    index = source.index(fit.sample.total)
    levels = index.levels if index.nlevels > 1 else [index]
    dated = any(isinstance(level, pd.DatetimeIndex | pd.PeriodIndex) for level in levels)
    return tuple(map(Name, names)) if dated else ()


def sample_timeline(fit: Fit, subject: str = "It") -> Timeline:
    """Return the model's timeline, or else that of the frame's index, if its periods are known."""
    line = fit.sample.timeline or _frame_timeline(fit, subject)
    if line.doubt:
        raise NbregError(line.doubt)
    return line


def _frame_timeline(fit: Fit, subject: str) -> Timeline:
    """Return the sample's part of the timeline that all rows of the frame's index make."""
    sample = fit.sample
    if not (names := [Name(name) for name in sample.source.time_index()]):
        raise NbregError(
            f"{subject} needs to know the order of time. Add the line time: year, or for a panel "
            "the line panel: firm, year. If the rows are in order, time: rows will do."
        )
    chunk = sample.source.whole([name.name for name in names], _PURPOSE)
    columns = [chunk.columns[name.name] for name in names]
    line, rows = timeline(names, columns), sample.rows(_PURPOSE)
    assert isinstance(rows, SampleRows)
    used = slice(None) if rows.selection.positions is None else rows.selection.positions
    check_unique(line[used], names, [column[used] for column in columns])
    return line[used]
