"""The Design: what was learnt from the sample, and how any rows become a matrix."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from nbreg.design import centring
from nbreg.design.coding import INTERCEPT, Category, Coding, Regressor
from nbreg.design.rounding import rounding
from nbreg.design.rows import Rows
from nbreg.design.sample import Sample
from nbreg.errors import NbregError
from nbreg.language.expressions import Expr, Name, is_call
from nbreg.language.spec import Spec
from nbreg.language.terms import Term
from nbreg.sources.columns import Array

_SMALLEST = 1e-120
_MANY_DUMMIES = 16  # Fewer are as quick to treat like any other columns.
_INTERCEPT = Regressor(INTERCEPT, Term(()))


class DummyRun(NamedTuple):
    """The working block's columns from `start` to `stop` are dummies of one category."""

    start: int
    stop: int
    factor: Expr
    by_level: Array

    def places(self, rows: Rows) -> Array:
        """Return the place among these columns of each row's 1, or their number if it has none."""
        return self.by_level[rows.codes(self.factor)]


@dataclass(frozen=True, eq=False)
class Design:
    """A Design holds the columns of a model, in two bases that span the same space.

    Users read coefficients at `centres`, which is zero unless they say otherwise. The solver
    works at `pivots`, values in the thick of the data, and takes `shift` off each column, since
    that is what keeps the digits of a cubic in calendar year. Its *working block* is
    [1, slopes, instruments, outcome].
    """

    outcome: Expr
    intercept: bool
    slopes: Sequence[Regressor]
    """The exogenous regressors, then the `endogenous` ones."""
    endogenous: int
    instruments: Sequence[Regressor]
    categories: Mapping[Expr, Category]
    contrasted: Sequence[Category]
    """The categories that are measured against their base."""
    from_text: Sequence[Expr]
    centres: Mapping[Expr, float]
    movable: Sequence[Expr]
    pivots: Mapping[Expr, float]
    shift: Array
    rounding: Array
    """How far a typical value of each working column may be off by its rounding."""
    outcome_ranks: Array | None = None
    """For an outcome that is read as levels, the place of each in their order."""
    offset: Expr | None = None

    @cached_property
    def columns(self) -> list[Regressor]:
        """Return a regressor for each coefficient, omitted ones included."""
        return [_INTERCEPT, *self.slopes] if self.intercept else list(self.slopes)

    @property
    def width(self) -> int:
        """Return the number of columns in the working block."""
        return len(self.slopes) + len(self.instruments) + 2

    @cached_property
    def dummy_run(self) -> DummyRun | None:
        """Return the dummies of the category that has the most in the working block, if many."""

        def category(place: int) -> Expr | None:
            column = self.slopes[place]
            return column.dummies[0][0] if len(column.dummies) == 1 and not column.powers else None

        runs = [(key, list(run)) for key, run in groupby(range(len(self.slopes)), category) if key]
        factor, run = max(runs, key=lambda pair: len(pair[1]), default=(None, []))
        if factor is None or len(run) < _MANY_DUMMIES:
            return None
        by_level = np.full(len(self.categories[factor].texts) + 1, len(run))
        by_level[[self.slopes[place].dummies[0][1] for place in run]] = range(len(run))
        return DummyRun(run[0] + 1, run[-1] + 2, factor, by_level)

    def matrix(self, rows: Rows, columns: Sequence[Regressor] | None = None) -> Array:
        """Return these rows of the design matrix, or of some `columns`, at the user's centres."""
        columns = self.columns if columns is None else columns
        out = np.empty((rows.n, len(columns)), order="F")
        _write(columns, rows, self.centres, out, np.zeros(len(columns)))
        return out

    def offsets(self, rows: Rows) -> Array:
        """Return what the offset adds to x'β in each of these rows."""
        return rows.numbers(self.offset) if self.offset else np.zeros(rows.n)

    def fill(self, rows: Rows, out: Array) -> None:
        """Write the working block of these rows into `out`."""
        k = len(self.slopes) + 1
        out[:, 0] = 1
        run = self.dummy_run
        start, stop = (run.start, run.stop) if run else (k, k)
        _write(self.slopes[: start - 1], rows, self.pivots, out[:, 1:], self.shift[1:])
        if run:
            places = run.places(rows)
            marked = np.flatnonzero(places < stop - start)
            out[:, start:stop] = 0
            out[marked, start + places[marked]] = 1
            _write(self.slopes[stop - 1 :], rows, self.pivots, out[:, stop:], self.shift[stop:])
        if self.instruments:
            _write(self.instruments, rows, {}, out[:, k:], self.shift[k:])
        ranks = self.outcome_ranks
        outcome = rows.numbers(self.outcome) if ranks is None else ranks[rows.codes(self.outcome)]
        np.subtract(outcome, self.shift[-1], out=out[:, -1])

    def reparameterization(self) -> Array:
        """Return A, with `matrix` = working block · A."""
        gaps = {b: self.pivots.get(b, 0.0) - self.centres.get(b, 0.0) for b in self.movable}
        k = len(self.slopes) + 1
        mapping = np.zeros((self.width, k))
        with np.errstate(over="ignore", invalid="ignore"):
            mapping[:k] = centring.expansion(self.slopes, {b: g for b, g in gaps.items() if g})
            mapping[0] += self.shift[:k] @ mapping[:k]
        return mapping if self.intercept else mapping[:, 1:]

    def recentred(self, spec: Spec, sample: Sample) -> "Design | None":
        """Return the design at the centres of `spec`, or None if its working block would change."""
        centres = centring.centres(spec, sample, self.categories)
        moved = {base for base, _ in centres.items() ^ self.centres.items()}
        return replace(self, centres=centres) if moved <= set(self.movable) else None


def learn_design(spec: Spec, sample: Sample, ranks_outcome: bool = False) -> Design:
    """Learn the columns of a model. With `ranks_outcome`, its outcome is read as levels."""
    formula, coding = spec.formula, Coding(spec, sample, ranks_outcome)
    exogenous = coding.expand(formula.terms)
    slopes = exogenous + coding.expand(formula.endogenous, formula.terms)
    contrasted = list(coding.contrasted.values())
    instruments = coding.expand(formula.instruments, formula.terms)
    intercept = formula.intercept and not formula.effects
    _check_names([_INTERCEPT, *slopes] if intercept else slopes)
    centres = centring.centres(spec, sample, coding.categories)
    movable = centring.movable(slopes, intercept or bool(formula.effects))
    head = coding.head
    pivots = {base: centre for base, centre in centres.items() if base not in movable}
    curved = {b for c in slopes for b, p in c.powers if p + len(c.powers) + len(c.dummies) > 2}
    for base in curved.intersection(movable):
        values = head.numbers(base)
        if (values * (1 - values)).any():  # a dummy stays as it is, so an empty cell is all zero
            pivots[base] = float(_middle(values))
    width = len(slopes) + len(instruments) + 2
    design = Design(
        outcome=formula.outcome,
        intercept=intercept,
        slopes=slopes,
        endogenous=len(slopes) - len(exogenous),
        instruments=instruments,
        categories=coding.categories,
        contrasted=contrasted,
        from_text=coding.from_text,
        centres=centres,
        movable=movable,
        pivots=pivots,
        shift=np.zeros(width),
        rounding=np.zeros(width),
        outcome_ranks=sample.ranks(formula.outcome) if ranks_outcome else None,
        offset=formula.offset,
    )
    return _shifted(design, head)


@np.errstate(all="ignore")
def _shifted(design: Design, head: Rows) -> Design:
    """Return the design with the shift and the rounding that the sample's head shows."""
    block = np.empty((head.n, design.width), order="F")
    design.fill(head, block)
    middle = _middle(block)
    shift = np.where(np.isfinite(middle), middle, 0)
    shift[0] = 0
    outcome = Regressor(design.outcome.label, Term(()), ((design.outcome, 1),))
    for j, column in enumerate([*design.slopes, *design.instruments, outcome], 1):
        if 0 < abs(shift[j]) < _SMALLEST and np.abs(block[:, j]).max() < _SMALLEST:
            raise NbregError(f"The values of {column.name} are too small to square. Rescale it.")
        if column.dummies:
            shift[j] = 0
        elif base := column.plain:
            # Rounding goes with the size of what was stored, not with what is left of it.
            if is_call(base, ("diff",)) and isinstance(base.children[0], Name):
                block[:, j] = head.numbers(base.children[0])
            elif base in design.pivots:
                block[:, j] = head.numbers(base)
    return replace(design, shift=shift, rounding=rounding(block))


def _middle(values: Array) -> Array:
    """Return a median that is one of the values, so that whole numbers less it stay exact."""
    return np.sort(values, axis=0)[len(values) // 2]


def _write(
    columns: Sequence[Regressor],
    rows: Rows,
    centres: Mapping[Expr, float],
    out: Array,
    shift: Array,
) -> None:
    """Write each column of these rows into `out`, taken at `centres` and less its `shift`."""
    numbers: dict[Expr, Array] = {}
    codes: dict[Expr, Array] = {}
    for column, target, offset in zip(columns, out.T, shift.tolist(), strict=False):
        if column.plain and not (centres and column.plain in centres):
            np.subtract(rows.numbers(column.plain), offset, target)
            continue
        parts: list[Any] = []
        for base, power in column.powers:
            if (values := numbers.get(base)) is None:
                values = rows.numbers(base)
                values = numbers[base] = values - centres[base] if base in centres else values
            parts += [values] * power
        for factor, place in column.dummies:
            if factor not in codes:
                codes[factor] = rows.codes(factor)
            parts.append(codes[factor] == place)
        values, *others = parts or [1.0]
        for part in others:
            values = np.multiply(values, part, target)
        if offset or not others:
            np.subtract(values, offset, target)


def _check_names(columns: Sequence[Regressor]) -> None:
    """Refuse two columns of the same name."""
    for name, times in Counter(column.name for column in columns).items():
        if times > 1:
            span = next(c.term.factors[0].at for c in reversed(columns) if c.name == name)
            raise NbregError(f"Two coefficients would be called {name}. Keep one of them.", span)
