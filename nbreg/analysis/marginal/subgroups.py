"""The rows that an average runs over, where that is not the whole sample."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nbreg.design.rows import Rows
from nbreg.design.sample import Sample
from nbreg.errors import NbregError, count
from nbreg.fitting import Fit
from nbreg.language.expressions import Expr
from nbreg.language.formula_checks import check_plain
from nbreg.language.parser import Parser
from nbreg.sources.checks import check_labels
from nbreg.sources.columns import Array
from nbreg.tables.naming import naming_of


@dataclass(frozen=True, eq=False)
class Subgroup:
    """A Subgroup is some rows of the sample, which may differ from one case to the next."""

    sample: Sample
    """The model's sample, able to read all that `members` needs."""
    members: Callable[[Rows, Array], Array]
    """It takes rows as the data has them and the case that each is in, and marks the members."""
    condition: Expr | None = None

    def size(self, case: int = 0) -> int:
        """Count the members in one case."""
        return _count(self.sample, lambda rows: self.members(rows, np.full(rows.n, case)))


def _count(sample: Sample, mark: Callable[[Rows], Array]) -> int:
    return int(sample.reduce(lambda rows: rows.summarise(np.where(mark(rows), 0, np.nan)).n))


def read_subgroup(parser: Parser, fit: Fit) -> Subgroup | None:
    """Read `where female == 1`, if it comes next. The condition may name any column."""
    if not parser.accept("where"):
        return None
    check_plain(condition := parser.expression())
    if parser.sees("="):
        raise parser.unexpected("a condition, as in where female == 1")
    sample = fit.sample.reading([condition])
    check_labels(sample.source, [condition])
    subgroup = Subgroup(sample, lambda rows, _: rows.truth(condition) == 1, condition)
    if not subgroup.size():
        raise NbregError(f"No row of the model's sample has {condition}.", condition.at)
    return subgroup


def subgroup_notes(fit: Fit, subgroup: Subgroup | None) -> list[str]:
    """Say which rows meet the condition, and in how many a missing value leaves it open."""
    if subgroup is None or (condition := subgroup.condition) is None:
        return []
    sample, written = subgroup.sample, naming_of(fit).conditions([condition])
    size = _count(sample, lambda rows: rows.truth(condition) == 1)
    notes = [f"For the {size:,} of {fit.sample.counted} where {written}."]
    if unknown := _count(sample, lambda rows: np.isnan(rows.truth(condition))):
        notes.append(f"In {count(unknown, 'other')} the condition meets a missing value.")
    return notes
