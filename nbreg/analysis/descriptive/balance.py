"""Balance: each variable's mean in each group, and a test of the difference."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from nbreg.analysis.descriptive.variables import MOST_LEVELS, Variable, levels_of
from nbreg.design.rows import Rows
from nbreg.design.sample import Sample
from nbreg.design.summary import Summary
from nbreg.display.table import Cell
from nbreg.errors import NbregError
from nbreg.estimators.base import Weighting
from nbreg.fitting import Fit, Fitter
from nbreg.language.expressions import Call, Computed, Constant, Expr, Unary
from nbreg.language.spec import Spec
from nbreg.language.terms import Formula, Term
from nbreg.sources.columns import Array
from nbreg.tables.naming import Naming

MOST_GROUPS = 10


class By(NamedTuple):
    """What makes the groups, and the value of the one that the others are compared `against`."""

    key: Expr
    against: Constant | None = None


@dataclass(frozen=True)
class Line:
    """A Line compares one number, or one level's share, across the groups."""

    name: str
    label: Cell
    summaries: Sequence[Summary]
    fit: Fit | None
    """Its regression on the groups, unless it never varies or some group lacks it."""

    @property
    def differences(self) -> Array:
        """Return for each group but the first its gap to that one, with the error and p."""
        gaps = [summary.mean - self.summaries[0].mean for summary in self.summaries[1:]]
        if self.fit is None:
            return np.column_stack([gaps, np.full((len(gaps), 2), np.nan)])
        estimates = self.fit.estimates.take(range(1, len(self.summaries)))
        return np.column_stack([gaps, estimates.std_errors, estimates.p_values])

    @property
    def p_value(self) -> float:
        """Return the p-value of the test that all groups have the same mean."""
        if len(self.summaries) == 2:
            return self.differences[0, 2]
        return self.fit.overall.p_value if self.fit and self.fit.overall else np.nan

    @property
    def std_difference(self) -> float:
        first, second = self.summaries
        spread = np.sqrt((first.sd**2 + second.sd**2) / 2)
        return (second.mean - first.mean) / spread if spread else np.nan


class Balance:
    """This compares variables across the groups, each over the rows that have it."""

    def __init__(self, fitter: Fitter, sample: Sample, spec: Spec, by: By) -> None:
        key = by.key
        self.fitter, self.sample, self.key = fitter, sample, key
        # Estimated weights belong to a model's own outcome.
        self.spec = spec if spec.weight else replace(spec, weights=None)
        self.naming = Naming(spec, [sample.source])
        self.keyed = sample.reading([key])
        self.groups = levels_of(self.keyed, [key])[key]
        self.group = Variable(key, self.groups)
        if not 2 <= (size := len(self.groups)) <= MOST_GROUPS:
            raise NbregError(
                f"A balance table compares 2 to {MOST_GROUPS} groups, and {key} has {size:,} in "
                "the sample. Give a column of groups or a condition, as in by age >= 30.",
                key.at,
            )
        self.order = self.group.order
        """The places of the groups. The others are compared with the first."""
        if by.against is not None:
            first = self.groups.find(by.against, key)
            self.order.sort(key=lambda place: place != first)

    @property
    def sizes(self) -> list[int]:
        """The number of rows in each group."""
        return [summary.n for summary in self._by_group(self.keyed, self.group.values)]

    def tidy(self, lines: Sequence[Line]) -> pd.DataFrame:
        return pd.DataFrame(list(map(self._record, lines)), [line.name for line in lines])

    def lines(self, variable: Variable) -> Iterator[Line]:
        """Compare a number, or each level of a category."""
        node = variable.node
        if not variable.has_means:
            kind = "holds dates" if variable.is_date else f"has more than {MOST_LEVELS} levels"
            raise NbregError(f"{node} {kind}, so it has no mean to compare. Take it out.", node.at)
        sample = self.sample.reading([self.key, node])
        summaries = self._by_group(sample, variable.values)
        if 0 < sum(summary.n for summary in summaries) < sample.n:
            has_values = (Unary("not", Call("missing", (part,))) for part in (self.key, node))
            needs = replace(sample.needs, conditions=(*sample.needs.conditions, *has_values))
            sample = Sample(sample.source, needs, sample.exclusions)
            summaries = self._by_group(sample, variable.values)
        if variable.groups is None:
            fit = self._regress(sample, node, summaries)
            yield Line(node.label, self.naming.cell(node), summaries, fit)
        for place in variable.order:
            dummy = _dummy(variable, place)
            summaries = self._by_group(sample, dummy.function)
            label = variable.level_cell(place, self.naming)
            yield Line(dummy.name, label, summaries, self._regress(sample, dummy, summaries))

    def _by_group(self, sample: Sample, values_in: Callable[[Rows], Array]) -> list[Summary]:
        """Summarise some values in each group, by weights of any kind that the data gives."""
        weight, order, group = self.spec.weight, self.order, self.group
        are_frequencies = bool(sample.needs.frequency)

        def summarise(rows: Rows) -> list[Summary]:
            values, places = values_in(rows), group.values(rows)
            weights = rows.numbers(weight) if weight else None
            return [
                Summary.of(np.where(places == place, values, np.nan), weights, are_frequencies)
                for place in order
            ]

        return sample.reduce(summarise, lambda a, b: list(map(Summary.merge, a, b)))

    def _regress(self, sample: Sample, outcome: Expr, summaries: Sequence[Summary]) -> Fit | None:
        """Regress on the groups with the model's errors, if there is anything to test."""
        whole = reduce(Summary.merge, summaries)
        if whole.n <= len(summaries) or whole.min == whole.max or not all(s.n for s in summaries):
            return None
        spec, weight = self.spec, self.spec.weight
        terms = tuple(Term((_dummy(self.group, place),)) for place in self.order[1:])
        options = {
            key: getattr(spec, key) for key in ("se", "weights", "panel", "time", "draws", "seed")
        }
        weighting = Weighting(lambda rows: rows.numbers(weight)) if weight else None
        return self.fitter.auxiliary(Spec(Formula(outcome, terms), **options), sample, weighting)

    def _record(self, line: Line) -> dict[str, float]:
        """Return a row of `tidy`. With more than two groups, each difference names its group."""
        texts = [self.groups.texts[place] for place in self.order]
        record = {
            f"{name}[{text}]": getattr(summary, name)
            for name in ("mean", "sd", "n")
            for text, summary in zip(texts, line.summaries, strict=True)
        }
        for text, (gap, error, _) in zip(texts[1:], line.differences, strict=True):
            suffix = f"[{text}]" if texts[2:] else ""
            record |= {f"difference{suffix}": gap, f"std_error{suffix}": error}
        record["p_value"] = line.p_value
        return record if texts[2:] else record | {"std_difference": line.std_difference}


def _dummy(variable: Variable, place: int) -> Computed:
    """Return the variable that is one in a level, zero in the others, and missing in a gap."""

    def values(rows: Rows) -> Array:
        places = variable.values(rows)
        return np.where(np.isnan(places), np.nan, places == place)

    return Computed(variable.level_name(place), values)
