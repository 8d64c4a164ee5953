"""Spotting a Dickey-Fuller regression that is written by hand, whose usual p-value is wrong."""

from collections.abc import Iterator

import numpy as np

from nbreg.design.rows import SampleRows
from nbreg.engine.blocked import Array
from nbreg.fitting import Fit
from nbreg.language.expressions import is_call

_LOOKED_AT = 1_000
_FEWEST_PAIRS = 5
_ROUNDING = 0.01  # a stored change may have been rounded, by this share of its spread


def dickey_fuller_hints(fit: Fit) -> Iterator[str]:
    """Point to `unit_root` if a regressor plus the outcome is that regressor's next value."""
    head, line = fit.sample.head, fit.sample.timeline
    if not fit.is_linear or fit.design.outcome_ranks is not None:
        return
    if not isinstance(head, SampleRows) or (line and np.ptp(line.units)):
        return
    rows = SampleRows(fit.sample, head.selection, slice(None if line else _LOOKED_AT))
    positions = head.selection.positions
    ticks = line.ticks if line else np.arange(rows.n) if positions is None else positions[: rows.n]
    order = np.argsort(ticks, kind="stable")[:_LOOKED_AT]
    follows = np.diff(ticks[order]) == 1
    earlier, later = order[:-1][follows], order[1:][follows]
    if len(earlier) < _FEWEST_PAIRS:
        return
    changes = rows.numbers(fit.design.outcome)
    tolerance = _ROUNDING * changes[earlier].std()
    # Without a time index the rows may run from the newest to the oldest.
    readings = [(earlier, later)] if line else [(earlier, later), (later, earlier)]
    for level in filter(None, (column.plain for column in fit.design.slopes)):
        levels = rows.numbers(level)
        if any(_are_steps(changes, levels, a, b, tolerance) for a, b in readings):
            series = level.children[0] if is_call(level, ("lag",)) else level
            time = "" if line else ", under a line such as time: year or time: rows"
            yield (
                f"This is a Dickey-Fuller regression: the outcome is the change from {level.label} "
                f"to its next value. Under a unit root the p-value of {level.label} is far too "
                f"small. For the right one ask unit_root: {series}, with any lags and "
                f"trend{time}."
            )


def _are_steps(changes: Array, levels: Array, start: Array, end: Array, tolerance: float) -> bool:
    """Tell whether the changes lead from level to level. The first pair of rows usually says no."""
    pairs = zip(start, end, strict=True)
    return all(abs(levels[b] - levels[a] - changes[a]) < tolerance for a, b in pairs)
