"""What models on the same rows share: a whole solution, or the columns of one R factor."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from nbreg.design.design import Design
from nbreg.design.rows import Rows
from nbreg.design.sample import Sample
from nbreg.engine.absorb import absorb
from nbreg.engine.blocked import Array, BlockedMatrix
from nbreg.engine.least_squares import Problem, Reduction
from nbreg.estimators import estimator_of
from nbreg.estimators.base import Solution, Weighting
from nbreg.language.expressions import Name
from nbreg.language.spec import Spec
from nbreg.registry import Capability

_MOST_MEMOS = 4  # A bootstrap's draws are large, and each seed has its own.


@dataclass(frozen=True, eq=False)
class Solved:
    """A solution, which all fits share that differ only in their centres, errors or display."""

    spec: Spec
    sample: Sample
    design: Design
    weighting: Weighting | None
    solution: Solution
    memo: dict[Hashable, dict[Hashable, Any]] = field(default_factory=dict)

    def memo_for(self, errors: Hashable) -> dict[Hashable, Any]:
        """Return what has been learnt with these errors. Only the last few in use are kept."""
        learnt = self.memo[errors] = self.memo.pop(errors, {})
        if len(self.memo) > _MOST_MEMOS:
            del self.memo[next(iter(self.memo))]
        return learnt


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
    whole = Reduction(r_factor, absorbed)
    return [whole.of([*range(first), place]) for place in range(first, matrix.width)]


def reduced_within(
    wider: Solved, spec: Spec, sample: Sample, design: Design, weighting: Weighting | None
) -> tuple[Design, Reduction] | None:
    """Take a least-squares model's R factor from that of a `wider` one, if it has all its columns.

    The design comes back with the wider one's pivots and shifts, at which that factor was found.
    """
    other, solution = wider.design, wider.solution
    if not (
        all(Capability.LEAST_SQUARES in estimator_of(s).provides for s in (spec, wider.spec))
        and (weighting is wider.weighting or (spec.weight and spec.weight == wider.spec.weight))
        and spec.formula.effects == wider.spec.formula.effects
        and (design.outcome, design.offset) == (other.outcome, other.offset)
        and sample.has_rows_of(wider.sample)
        and sample.needs.counting == wider.sample.needs.counting  # It decides zscore(x).
    ):
        return None
    places = {column.shape: place for place, column in enumerate(other.slopes, 1)}
    bases = {base for column in design.slopes for base, _ in column.powers}
    moved = {base for base in bases if design.pivots.get(base) != other.pivots.get(base)}
    is_movable = moved <= {*design.movable} & {*other.movable}
    if not (is_movable and all(column.shape in places for column in design.slopes)):
        return None
    chosen = [0, *(places[column.shape] for column in design.slopes), other.width - 1]
    pivots = {base: pivot for base, pivot in other.pivots.items() if base in bases}
    design = replace(
        design, pivots=pivots, shift=other.shift[chosen], rounding=other.rounding[chosen]
    )
    return design, Reduction(solution.r_factor, solution.absorbed).of(chosen)
