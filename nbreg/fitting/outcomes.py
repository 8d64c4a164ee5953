"""Models that differ only in their outcome, and so share their rows and their passes."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from nbreg.design.design import Design
from nbreg.design.rows import Rows
from nbreg.engine.absorb import absorb
from nbreg.engine.blocked import Array, BlockedMatrix
from nbreg.engine.least_squares import Problem, Reduction
from nbreg.engine.qr import upper
from nbreg.language.expressions import Name
from nbreg.language.spec import Spec


def without_outcome(spec: Spec) -> Hashable:
    """Return a key that models share if their outcomes alone set them apart."""
    blank = replace(spec, formula=replace(spec.formula, outcome=Name("")))
    return blank.key("sample"), blank.key("solve"), blank.center, blank.se


def reduced_together(problem: Problem, designs: Sequence[Design]) -> list[Reduction]:
    """Return each design's R factor and fixed effects, from one matrix that has all the outcomes.

    `problem` is that of the first design, on a sample that has the columns of them all.
    """
    first = designs[0].width - 1
    bare = [replace(d, slopes=[], instruments=[], shift=d.shift[[0, -1]]) for d in designs[1:]]

    def fill(rows: Rows, out: Array) -> Array | None:
        # Each writes a constant left of its outcome, which the one before it then overwrites.
        for place, design in reversed(list(enumerate(bare, first))):
            design.fill(rows, out[:, place : place + 2])
        return problem.matrix.fill(rows, out[:, : first + 1])

    matrix = BlockedMatrix(problem.matrix.sample, first + len(designs), fill)
    absorbed = absorb(matrix, problem.effects, problem.all_rows) if problem.effects else None
    r_factor = absorbed.r_factor(absorbed.within(matrix)) if absorbed else matrix.r_factor()
    choices = (np.append(np.arange(first), place) for place in range(first, matrix.width))
    return [
        Reduction(upper(r_factor[:, chosen]), absorbed.of(chosen) if absorbed else None)
        for chosen in choices
    ]
