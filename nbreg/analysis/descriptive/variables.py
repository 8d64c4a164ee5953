"""What is described: variables by their kind, each with gaps of its own."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nbreg.design.rows import Rows
from nbreg.design.sample import Sample
from nbreg.design.values import absent, as_dates, is_kind
from nbreg.display.table import Cell
from nbreg.language.expressions import Expr, Name
from nbreg.language.terms import Term, subject
from nbreg.sources.columns import Array, Labels, as_labels
from nbreg.sources.groups import Groups
from nbreg.tables.naming import Naming

MOST_LEVELS = 50
"""A category with more levels has no row for each."""


@dataclass(frozen=True, eq=False)
class Variable:
    """A Variable is a number, a date, or a category, which has `groups`."""

    node: Expr
    groups: Groups | None = None
    is_date: bool = False

    @property
    def order(self) -> list[int]:
        """The places of the levels, in the category's own order or else sorted."""
        return self.groups.sorted_places() if self.groups else []

    @property
    def has_means(self) -> bool:
        """Whether it is a number, or a category of few enough levels to give each its share."""
        return not self.is_date and len(self.groups or ()) <= MOST_LEVELS

    def values(self, rows: Rows) -> Array:
        """Return each row's number, seconds since 1970 or place among the levels, or else NaN."""
        column = rows.column(self.node)
        if self.groups is not None:
            values = self.groups.places(as_labels(column)).astype(float)
        elif self.is_date:
            values = as_dates(column, self.node).to_numpy("M8[s]").astype(float)
        elif is_kind(column, "m"):
            values = np.asarray(column) / np.timedelta64(1, "D")
        else:
            values = rows.numbers(self.node)
        return np.where(absent(column), np.nan, values)

    def level_name(self, place: int) -> str:
        """Name a level as its coefficient would be named: job[clerk]."""
        assert self.groups is not None
        return f"{subject(self.node).label}[{self.groups.texts[place]}]"

    def level_cell(self, place: int, naming: Naming) -> Cell:
        """Label a level as its coefficient would be labelled."""
        assert self.groups is not None
        return Cell(naming.term(Term((self.node,)), {self.node: self.groups.texts[place]}, {}))


def variables_of(
    sample: Sample, nodes: Sequence[Expr], numbers: Collection[Expr] = ()
) -> list[Variable]:
    """Tell each node's kind by how it is stored. `numbers` is text that a model reads so."""
    columns = {node: sample.head.column(node) for node in nodes}
    categories = [
        node
        for node, column in columns.items()
        if isinstance(column, Labels) and column.levels.dtype != bool and node not in numbers
    ]
    groups = levels_of(sample, categories)
    return [Variable(node, groups.get(node), is_kind(columns[node], "M")) for node in columns]


def levels_of(sample: Sample, nodes: Sequence[Expr]) -> dict[Expr, Groups]:
    """Find the levels of all these nodes in one pass. They may have gaps."""

    def per_chunk(blocks: Iterator[Any]) -> list[list[Groups]]:
        columns = map(next(blocks).labels, nodes)
        return [[Groups.count(labels[labels.codes >= 0])] for labels in columns]

    if not nodes:
        return {}
    gathered = sample.fold(per_chunk, lambda a, b: list(map(Groups.gather, a, b)))
    return {n: Groups.merged(parts).present() for n, parts in zip(nodes, gathered, strict=True)}


def description_of(node: Expr, sample: Sample) -> str:
    """Return the data's own label of a column, if it has one."""
    return sample.source.labels.get(node.name, "") if isinstance(node, Name) else ""
