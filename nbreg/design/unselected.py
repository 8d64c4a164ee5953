"""The rows of a selection model: those whose outcome is seen, and those that are not selected."""

from collections import Counter
from dataclasses import replace

import numpy as np

from nbreg.design.rows import Rows
from nbreg.design.sample import Sample
from nbreg.design.selection import Cause, Needs, Selection, select
from nbreg.language.spec import Spec
from nbreg.sources.columns import Array, picked
from nbreg.sources.source import Chunk


class WithUnselected(Sample):
    """This has the rows of `selected`, and the others that have all that the first `step` needs."""

    def __init__(self, selected: Sample, step: Spec) -> None:
        self.selected, self.selector = selected, step.formula.outcome
        needs = replace(selected.needs, selection_steps=())
        first = Needs.of([replace(step, panel=needs.index)], (), ())
        self._others = replace(needs, stored=first.stored, partial=first.partial)
        super().__init__(selected.source, needs)

    def _select(self, chunk: Chunk) -> Selection:
        ones = self.selected._select(chunk)
        if not ones.causes[cause := Cause.unselected(self.selector)]:
            return ones
        zeros = select(chunk, self._others, among=ones.scope.numbers(self.selector) == 0)
        keep = None if ones.keep is None or zeros.keep is None else ones.keep | zeros.keep
        keep = None if keep is None or keep.all() else keep
        causes = ones.causes + zeros.causes - Counter({cause: chunk.n})
        return Selection(ones.scope, keep, ones.filtered, causes)

    def selected_among(self, rows: Rows) -> tuple[Array, Rows]:
        """Return the places of a block's selected rows, and those as rows of `selected`."""
        places = np.flatnonzero(rows.numbers(self.selector))
        return places, Rows(
            self.selected, len(places), lambda node: picked(rows.stored(node), places)
        )
