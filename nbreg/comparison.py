"""The Comparison: results side by side."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd

from nbreg.analysis.answers.answer import Answer
from nbreg.display.displayable import Displayable
from nbreg.display.table import Part, Report, Table
from nbreg.errors import NbregError, listing, suggest
from nbreg.fitting import Fit, Fitter
from nbreg.keywords import Options, lists_options
from nbreg.language.spec import PRESENTATION, CellSpec, Request, settled
from nbreg.picklable import Picklable
from nbreg.public import Public
from nbreg.requests import Requests
from nbreg.result import Result
from nbreg.sources.progress import working
from nbreg.tables.comparison import Asked, comparison_table
from nbreg.tables.footer import columns_named
from nbreg.tables.naming import check_changes
from nbreg.tables.result import headed, said_once

if TYPE_CHECKING:
    from nbreg.notebook.explorer import Explorer

AS_ROWS = ("test", "estimate")
Replies = dict[int, Any]
"""For each column's position, the answer to one request, or the error if it does not apply."""


class Comparison(Requests, Displayable, Picklable, Public):
    """Results side by side, as `compare` or a cell with several formulas returns them.

    `results` holds the columns and `names` their headings. An index or a heading picks one
    result. A request asks every column that it applies to.

    >>> both = nbreg.compare({"Short": m, "Long": m.update(". ~ . + tenure")})
    >>> both["Long"].coef
    >>> both.test("educ = 0")
    """

    def __init__(
        self,
        results: Sequence[Result],
        requests: Sequence[Request] = (),
        table_only: bool = False,
        against: Mapping[int, int] | None = None,
    ) -> None:
        self.results = tuple(results)
        self.spec = CellSpec(tuple(result.spec for result in results), tuple(requests))
        given = [result.spec.name for result in results]
        self.names = [
            name if name and given.count(name) == 1 else f"{name} ({column})".strip()
            for column, name in enumerate(given, 1)
        ]
        self._table_only, self._against = table_only, against
        wanted = any("effects" in result.spec.show for result in results)
        self._effects = self._each(lambda r: r.effects or r.effect()) if wanted else {}
        self._replies: list[tuple[Request, Replies]] = [
            (request, {column: answer})
            for column, result in enumerate(results)
            for request, answer in zip(_answered(result.spec.requests), result.answers, strict=True)
        ]
        self._replies += [(r, self._each(methodcaller("ask", r))) for r in _answered(requests)]

    def __len__(self) -> int:
        return len(self.results)

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __getitem__(self, column: int | str) -> Result:
        if column in self.names:
            return self.results[self.names.index(column)]
        if isinstance(column, str) or column not in range(-len(self), len(self)):
            raise NbregError(
                f"There is no column {column}. There are {listing(self.names)}, or by position "
                f"0 to {len(self) - 1}."
            )
        return self.results[column]

    if not TYPE_CHECKING:  # A type checker that saw this method would accept any attribute.

        def __getattr__(self, name: str) -> Any:
            if hasattr(Result, name) and not name.startswith("_"):
                raise AttributeError(f"{name} belongs to one column, as in m[0].{name}")
            raise AttributeError(f"A Comparison has no {name}{suggest(name, dir(self))}")

    def _answer(self, verb: str, /, *arguments: Any, **keywords: Any) -> Answer:
        replies = self._each(methodcaller(verb, *arguments, **keywords))
        answers = list(_answers(replies).values())
        question = answers[0]._question._replace(subject=self)
        text = next((given for given in question.arguments if isinstance(given, str)), "")
        sources = [source for answer in answers for source in answer._sources]
        joined = self._joined(Request(verb, text), replies)
        joined._question = question
        return joined.computed_from(*sources, *(result.fit.sample.source for result in self))

    def tidy(self) -> pd.DataFrame:
        """Return the estimates with their errors, tests and intervals, by model and coefficient.

        >>> both.tidy().loc["Long"]
        """
        return self._stacked(dict(enumerate(self.results)))

    def glance(self) -> pd.DataFrame:
        """Return the statistics of fit, with a column for each model.

        >>> both.glance().loc["r2"]
        """
        return pd.concat([result.glance() for result in self], axis=1, keys=self.names)

    @property
    def notes(self) -> list[str]:
        """The sentences under the table.

        >>> both.notes
        """
        return [*self._table.notes, *self._table.hints]

    @lists_options
    @working()
    def update(self, **options: Unpack[Options]) -> "Comparison":
        """Return a new comparison with other options in every column.

        Args:
            **options: The options to change. None takes one back to its default.
                `help(nbreg.Options)` describes each.

        >>> both.update(se="robust", show="t")
        """
        specs = settled(result.spec.with_options(options) for result in self)
        fits = [result.fit for result in self]
        check_changes(specs[0], fits)
        sharing = [column for column, spec in enumerate(specs) if spec.sample == "common"]
        if options.keys() <= set(PRESENTATION):
            fits = [replace(fit, spec=spec) for fit, spec in zip(fits, specs, strict=True)]
        else:
            shared = _one_fitter([fits[place] for place in sharing]) if sharing else None
            common = [specs[place] for place in sharing]
            fitters = [
                shared if shared and spec in common else fit.fitter
                for spec, fit in zip(specs, fits, strict=True)
            ]
            fits = [
                fitter.fit([spec], common)[0] for fitter, spec in zip(fitters, specs, strict=True)
            ]
        results = [Result(fit, alone=False) for fit in fits]
        return Comparison(results, self.spec.requests, self._table_only)

    def explore(self) -> "Explorer":
        """Return the explorer of the column with `explore` indented under it, or else the last.

        >>> explorer = both.explore()
        """
        asking = (result for result in self if Request("explore") in result.spec.requests)
        return next(asking, self.results[-1]).explore(self)

    @working()
    def _each(self, ask: Callable[[Result], Any]) -> Replies:
        """Ask every column. It is an error only if none can answer. Coefficients share a plot."""
        replies: Replies = {}
        for column, result in enumerate(self):
            try:
                replies[column] = ask(result)
            except NbregError as error:
                replies[column] = error
        if not _answers(replies):
            raise replies[len(self) - 1]
        if any(map(_is_joint_plot, replies.values())):
            from nbreg.analysis.plots.coefficients import coefficient_plot

            plot = coefficient_plot([result.fit for result in self], self.names)
            plot._question = next(iter(_answers(replies).values()))._question
            return dict.fromkeys(replies, plot)
        return replies

    def _stacked(self, answers: Replies) -> pd.DataFrame:
        frames = {self.names[column]: answer.tidy() for column, answer in answers.items()}
        return pd.concat(frames, names=["model", None])

    def _joined(self, request: Request, replies: Replies) -> Answer:
        """Join the columns' answers into one."""
        if _is_joint_plot(replies[0]):
            return replies[0]

        def write() -> Report:
            if request.verb in AS_ROWS:
                return Report([self._tabled([*self._replies, (request, replies)])])
            return Report(list(self._parts(replies)))

        return Answer(self._stacked(_answers(replies)), write)

    def _tabled(self, asked: Sequence[tuple[Request, Replies]]) -> Table:
        rows = Asked(blanks=list(self._unanswered("show: effects", self._effects)))
        for request, replies in asked:
            for column, answer in _answers(replies).items() if request.verb in AS_ROWS else ():
                if request.verb == "test":
                    ((null, test),) = answer.tests.items()
                    as_typed = request.text and "@" not in request.text
                    rows.tests.setdefault(request.text if as_typed else null, {})[column] = test
                    continue
                for place, name in enumerate(answer.estimates.names):
                    rows.estimates.setdefault(name, {})[column] = (answer.estimates, place)
            rows.blanks += self._unanswered(str(request), replies)
        fits = [result.fit for result in self]
        effects = {column: answer.estimates for column, answer in _answers(self._effects).items()}
        return comparison_table(fits, self.names, self._against, rows, effects)

    def _unanswered(self, request: str, replies: Replies) -> Iterator[str]:
        reasons: dict[str, list[str]] = {}
        for column, reply in replies.items():
            if isinstance(reply, NbregError):
                # Another column knew the name, so it was not mistyped.
                reasons.setdefault(reply.fact, []).append(self.names[column])
        for reason, names in reasons.items():
            yield f"{request} does not apply to {columns_named(names)}. {reason}"

    def _parts(self, replies: Replies) -> Iterator[Part]:
        """Yield each answer under the names of the columns that give it."""
        reports = {column: answer.report() for column, answer in _answers(replies).items()}
        for column, report in reports.items():
            same = [other for other in reports if reports[other] == report]
            if column == same[0]:
                heading = columns_named([self.names[other] for other in same])
                heading = heading.replace("column", "Column", heading.startswith("column"))
                yield from headed(report, heading if len(same) < len(self) else "")

    @cached_property
    def _table(self) -> Table:
        return self._tabled(self._replies)

    def _without_answers(self) -> Report:
        return Report([self._table])

    def _data_files(self) -> Iterable[Path]:
        return (path for result in self for path in result._data_files())

    def report(self) -> Report:
        others = [] if self._table_only else [r for q, r in self._replies if q.verb not in AS_ROWS]
        answers = (part for replies in others for part in self._parts(replies))
        return Report(said_once([self._table, *answers]))


def _one_fitter(fits: Sequence[Fit]) -> Fitter:
    """Return a fitter whose data holds what all the fits read. Each has a copy of its own."""
    samples = [fit.sample for fit in fits]
    for fitter in dict.fromkeys(fit.fitter for fit in fits):
        if all(fitter.source.holds(s.source, [n.name for n in s.needs.names]) for s in samples):
            return fitter
    raise NbregError(
        "A common sample needs the same data in memory, row for row, and these results were not "
        "fitted to that. Write their formulas in one cell with the line sample: common."
    )


def _answered(requests: Sequence[Request]) -> list[Request]:
    return [request for request in requests if request.verb != "explore"]


def _is_joint_plot(reply: object) -> bool:
    from nbreg.analysis.plots.coefficients import CoefficientPlot

    return isinstance(reply, CoefficientPlot)


def _answers(replies: Replies) -> Replies:
    return {column: reply for column, reply in replies.items() if not isinstance(reply, NbregError)}


@lists_options
def compare(
    *results: Result | Comparison | Sequence[Result] | Mapping[str, Result],
    **options: Unpack[Options],
) -> Comparison:
    """Set fitted results side by side.

    Args:
        *results: Results, comparisons or lists of results. A dict also names the columns.
        **options: Options for every column. `help(nbreg.Options)` describes each.

    >>> nbreg.compare({"Classical": m, "Robust": m.update(se="robust")}, show="t", drop="Intercept")
    """
    columns: list[Result] = []
    for given in results:
        pairs: Any = [("", given)]
        if isinstance(given, Mapping):
            pairs = given.items()
        elif isinstance(given, Comparison | list | tuple):
            pairs = (("", result) for result in given)
        for name, result in pairs:
            if not isinstance(result, Result):
                kind = type(result).__name__
                fix = "Call its .fit() first." if kind == "Model" else "They come from regress."
                raise NbregError(f"compare takes fitted results, not a {kind}. {fix}")
            spec = replace(result.spec, name=str(name))
            columns.append(
                Result(replace(result.fit, spec=spec), alone=False) if name != "" else result
            )
    if not columns:
        raise NbregError("compare needs results to set side by side: compare(m1, m2).")
    comparison = Comparison(columns, table_only=True)
    return comparison.update(**options) if options else comparison
