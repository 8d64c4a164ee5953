"""Effects in a model where some cells of a product have no rows."""

from dataclasses import replace

import numpy as np

from nbreg.analysis.marginal.averages import Move
from nbreg.analysis.marginal.subgroups import Subgroup
from nbreg.analysis.marginal.terms import TermValues, layouts
from nbreg.analysis.marginal.variables import factors
from nbreg.design.rows import Rows
from nbreg.engine.blocked import Array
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

    every = layouts(fit)
    moving = [term for term in every if term.moves_with({*move.moved})]
    unidentified = np.pad(fit.unidentified, [(0, 2), (0, 0)])

    def is_estimable(terms: list[TermValues]) -> Array:
        """Mark the rows in which the sum of these terms depends on no omitted coefficient."""
        summands = [values[0, :, None] * unidentified[places[0]] for values, places in terms]
        return ~(np.abs(sum(summands)) > 1e-6 * sum(map(np.abs, summands))).any(axis=1)

    def members(rows: Rows, case: Array) -> Array:
        before, after = move.scenarios(fit, rows, case[:1])
        if move.along:
            is_told = is_estimable(before.slopes(moving, move.along, move.relative))
        else:
            undone = [TermValues(-values, places) for values, places in before.terms(moving)]
            is_told = is_estimable([*after.terms(moving), *undone])
        if not (fit.is_linear or fit.solution.absorbed):  # the effect depends on the level too
            is_told = is_told & is_estimable(before.terms(every))
        return asked.members(rows, case) & is_told

    filled, everyone = replace(asked, members=members), asked.size()
    sizes = {case: n for case in range(len(move.start)) if (n := filled.size(case)) < everyone}
    if not sizes or not all(sizes.values()):
        return move, {}
    return replace(move, start=replace(move.start, among=filled)), sizes
