"""The Comparison: results side by side."""

from collections.abc import Iterator, Sequence

from nbreg.display.shown import Shown
from nbreg.display.table import Report
from nbreg.errors import NbregError, listing
from nbreg.language.spec import Cell, Request
from nbreg.result import Result
from nbreg.tables.comparison import comparison_report


class Comparison(Shown):
    """A column for each result. `m[0]` and `m["OLS"]` are the results."""

    def __init__(self, results: Sequence[Result], requests: Sequence[Request] = ()) -> None:
        self.results = tuple(results)
        self.spec = Cell(tuple(result.spec for result in results), tuple(requests))
        self.names = [result.spec.name or f"({at})" for at, result in enumerate(results, 1)]

    def __len__(self) -> int:
        return len(self.results)

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __getitem__(self, column: int | str) -> Result:
        if column in self.names:
            return self.results[self.names.index(column)]
        if isinstance(column, str) or not -len(self) <= column < len(self):
            raise NbregError(f"There is no column {column}. There are {listing(self.names)}.")
        return self.results[column]

    def report(self) -> Report:
        return comparison_report([result.fit for result in self.results], self.names)


def compare(*results: Result) -> Comparison:
    """Set fitted results side by side."""
    return Comparison(results)
