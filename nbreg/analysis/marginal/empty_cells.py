"""Effects in a model where some cells of a product have no rows."""

from dataclasses import replace

import numpy as np

from nbreg.analysis.marginal.averages import Move, index_gradient
from nbreg.analysis.marginal.subgroups import Subgroup
from nbreg.analysis.marginal.variables import factors
from nbreg.design.rows import Rows
from nbreg.engine.blocked import Array, times
from nbreg.fitting import Fit


def within_filled_cells(fit: Fit, move: Move) -> tuple[Move, dict[int, int]]:
    """Keep a move to the rows that it takes from one filled cell to another.

    The others have no effect that the data can tell. Also return the number of rows that are left,
    for each case that loses some. A move that has a case with no such row stays as it is, and is
    refused when it is estimated.
    """
    if not any(len(factors(fit.design.columns[place])) > 1 for place in fit.omitted_places):
        return move, {}
    asked = move.start.among or Subgroup(fit.sample, lambda rows, _: np.ones(rows.n, bool))

    def is_estimable(gradient: Array) -> Array:
        scale = times(np.abs(gradient), np.abs(fit.unidentified))
        return (np.abs(times(gradient, fit.unidentified)) > 1e-6 * scale).sum(axis=1) == 0

    def members(rows: Rows, case: Array) -> Array:
        before = rows.changed(move.start.pick(case))
        is_told = is_estimable(index_gradient(fit, move, fit.design.columns, before, case))
        if not (fit.is_linear or fit.solution.absorbed):  # the effect depends on the level too
            is_told &= is_estimable(fit.design.matrix(before))
        return asked.members(rows, case) & is_told

    filled, everyone = replace(asked, members=members), asked.size()
    sizes = {case: n for case in range(len(move.start)) if (n := filled.size(case)) < everyone}
    if not sizes or not all(sizes.values()):
        return move, {}
    return replace(move, start=replace(move.start, among=filled)), sizes
