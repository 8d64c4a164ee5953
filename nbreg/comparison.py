"""The Comparison: results side by side."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.answers.question import Question
from nbreg.display.displayable import Displayable
from nbreg.display.table import Report, Table
from nbreg.errors import NbregError, grouped, listing, suggest
from nbreg.fitting import Fit, Fitter
from nbreg.fitting.columns import (
    EmptyColumn,
    attempted,
    headings,
    planned,
    splitting_options,
    unsplit,
)
from nbreg.fitting.fitter import Plan
from nbreg.keywords import Options, lists_options
from nbreg.language.cells import updated
from nbreg.language.column_names import matching_columns
from nbreg.language.spec import PRESENTATION, CellSpec, Request, Spec
from nbreg.public import Public
from nbreg.replies import AS_ROWS, Replies, add_equality, stacked
from nbreg.requests import Requests, Text
from nbreg.result import Result, answered
from nbreg.sources.progress import working
from nbreg.tables.adjusted import adjusted_p_values
from nbreg.tables.comparison import Asked, comparison_table, with_empty_columns
from nbreg.tables.naming import Naming, check_changes, shared_style
from nbreg.tables.result import said_once

if TYPE_CHECKING:
    from nbreg.analysis.across import Equality
    from nbreg.notebook.explorer import Explorer


class Comparison(Requests, Displayable, Public):
    """Results side by side, as `compare` or a cell with several formulas returns them.

    `results` holds the columns and `names` their headings. An index or a heading picks one
    result. A request asks every column that it applies to. `empty` has the reason for each group
    of `by` that cannot be fitted. Such a group keeps its index, but is in neither list.

    >>> both = nbreg.compare({"Short": m, "Long": m.update(". ~ . + tenure")})
    >>> both["Long"].coef
    >>> both.test("educ = 0")
    """

    _internal = ("report", "of")

    def __init__(
        self,
        columns: Sequence[Result | EmptyColumn],
        requests: Sequence[Request] = (),
        table_only: bool = False,
        against: Mapping[int, int] | None = None,
        written: Sequence[Spec] = (),
    ) -> None:
        self._columns = tuple(columns)
        self.results = results = tuple(column for column in columns if isinstance(column, Result))
        self._fits = [result.fit for result in results]
        specs = [column.spec for column in columns]
        self.spec = CellSpec(tuple(written or specs), tuple(requests))
        self._style = shared_style([result.spec for result in results])
        self._all_names = _numbered(headings(specs))
        self._all_headings = _numbered(headings(specs, Naming(self._style, ()).of))
        is_fitted = [isinstance(column, Result) for column in columns]
        self.names = list(compress(self._all_names, is_fitted))
        self._headings = list(compress(self._all_headings, is_fitted))
        self.empty = {
            name: column.reason
            for name, column in zip(self._all_names, columns, strict=True)
            if isinstance(column, EmptyColumn)
        }
        self._is_expanded = bool(self.empty) or any(map(splitting_options, self.spec.specs))
        self._table_only, self._against = table_only, against
        self._effects = Replies(Request("show", "effects"))
        if any("effects" in result.spec.show for result in results):
            self._effects.gather(lambda r: r.effects or r.effect(), results, self._headings)
        self._replies = [
            Replies(request, {column: answer})
            for column, result in enumerate(results)
            for request, answer in zip(answered(result.spec.requests), result.answers, strict=True)
        ]
        self._replies += [self._each(r, methodcaller("ask", r)) for r in answered(requests)]
        self._untested: list[str] = []
        self._equalities = list(self._tests_across(requests))
        self._adjusted = adjusted_p_values(self._fits, {}, self._style.adjust)

    @classmethod
    def of(
        cls,
        cell: CellSpec,
        fitter: Fitter,
        plans: Sequence[Plan | EmptyColumn] = (),
        table_only: bool = False,
    ) -> "Comparison":
        """Fit every column that a cell calls for. Their `plans` may have been made already."""
        if len(cell.specs) == 1:  # Its requests are for all of its columns together.
            (spec,) = cell.specs
            cell = CellSpec((replace(spec, requests=()),), (*spec.requests, *cell.requests))
            plans = [
                p._replace(spec=replace(p.spec, requests=())) if isinstance(p, Plan) else p
                for p in plans
            ]

        def fit_all(chosen: list[Plan]) -> list[Result]:
            return [Result(fit, alone=False) for fit in fitter.carry_out(chosen)]

        columns = attempted(fit_all, plans or planned(cell.specs, fitter))
        return cls(columns, cell.requests, table_only, written=cell.specs)

    def __len__(self) -> int:
        return len(self.results)

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __getitem__(self, column: int | str) -> Result:
        names = self._all_names
        place = names.index(column) if isinstance(column, str) and column in names else column
        if isinstance(place, str) or place not in range(-len(names), len(names)):
            raise NbregError(
                f"There is no column {column}. There are {listing(names)}, or by position "
                f"0 to {len(names) - 1}."
            )
        if isinstance(chosen := self._columns[place], EmptyColumn):
            raise NbregError(f"No model can be fitted for {names[place]}. {chosen.reason}")
        return chosen

    if not TYPE_CHECKING:  # A type checker that saw this method would accept any attribute.

        def __getattr__(self, name: str) -> Any:
            if hasattr(Result, name) and not name.startswith("_"):
                raise AttributeError(f"{name} belongs to one column, as in m[0].{name}")
            raise AttributeError(f"A Comparison has no {name}{suggest(name, dir(self))}")

    def _answer(self, verb: str, /, *arguments: Any, **keywords: Any) -> Answer:
        """Ask every column, and join their answers into one."""
        replies = self._each(Request(verb), methodcaller(verb, *arguments, **keywords))
        answers = list(replies.answers.values())
        assert answers[0]._question
        question = answers[0]._question._replace(subject=self)
        text = next((given for given in question.arguments if isinstance(given, str)), "")
        replies.request = Request(verb, text)

        def write() -> Report:
            if verb in AS_ROWS:
                return Report([self._tabled([*self._replies, replies])])
            return Report(list(replies.parts(self._headings)))

        names = [self.names[column] for column in replies.answers]
        joined = replies.joint_plot or Answer(stacked([a.tidy() for a in answers], names), write)
        joined._question = question
        sources = [source for answer in answers for source in answer._sources]
        return joined.computed_from(*sources, *(fit.sample.source for fit in self._fits))

    @working()
    def _each(self, request: Request, ask: Callable[[Result], Answer]) -> Replies:
        return Replies(request).gather(ask, self.results, self._headings)

    @working()
    def across(self, text: Text) -> Answer:
        """Test that a coefficient is the same in all columns, whose rows or clusters may overlap.

        Args:
            text: A coefficient, a function of coefficients, or several with commas between.

        >>> both.across("educ")
        """
        text = text if isinstance(text, str) else ", ".join(map(str, text))
        answer = self._equality(text, range(len(self))).answer()
        answer._question = Question.of(self, "across", [text], {})
        return answer.computed_from(*(fit.sample.source for fit in self._fits))

    def _equality(self, text: str, columns: Iterable[int]) -> "Equality":
        from nbreg.analysis.across import across

        if not text:
            raise NbregError("across needs a coefficient after it, as in across: educ.")
        return across({self._headings[column]: self._fits[column] for column in columns}, text)

    def _tests_across(self, shared: Sequence[Request]) -> Iterator["Equality"]:
        """Answer the `across` lines. One that is indented compares that formula's own columns."""
        columns: dict[tuple[Request, Spec | None], list[int]] = {}
        specs = [fit.spec for fit in self._fits]
        for column, spec in enumerate(specs):
            indented = () if self._table_only else spec.requests
            lines = [*((r, unsplit(spec)) for r in indented), *((r, None) for r in shared)]
            for line in dict.fromkeys(line for line in lines if line[0].verb == "across"):
                columns.setdefault(line, []).append(column)
        for (request, _), places in columns.items():
            groups = [self.names[place] for place in places if specs[place].by]
            if self.empty and len(groups) == len({unsplit(specs[p]) for p in places}) == 1:
                reason = f"{request} needs two groups, and only {groups[0]} has a fit."
                self._untested.append(reason)
                continue
            with request.answering():
                equality = self._equality(request.text, places)
            yield equality

    def tidy(self) -> pd.DataFrame:
        """Return the estimates with their errors, tests and intervals, by model and coefficient.

        Under `adjust`, the column `p_adjusted` is added.

        >>> both.tidy().loc["Long"]
        """
        frame = stacked([result.tidy() for result in self], self.names)
        return frame.assign(p_adjusted=np.concatenate(self._adjusted)) if self._adjusted else frame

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
    def update(self, text: str | None = None, **options: Unpack[Options]) -> "Comparison":
        """Return a new comparison with another formula or other options in every column.

        Args:
            text: A formula, in which a full stop stands for that side of each column's own, or
                lines of a cell. A new formula leaves the cell's requests behind.
            **options: The options to change. None takes one back to its default.
                `help(nbreg.Options)` describes each.

        >>> both.update(". ~ . + married", se="robust", show="t")
        """
        old = self._fits
        with matching_columns(lambda: old[0].sample.source.names):
            cell = updated(self.spec, text or "", options)
            if self._is_expanded or any(map(splitting_options, cell.specs)):
                new = Comparison.of(cell, _one_fitter(old, "by"), table_only=self._table_only)
            else:
                if text or options.keys() - PRESENTATION:
                    fits = _refitted(old, cell.specs)
                else:
                    fits = [replace(f, spec=spec) for f, spec in zip(old, cell.specs, strict=True)]
                results = [Result(fit, alone=False) for fit in fits]
                new = Comparison(results, cell.requests, self._table_only)
        check_changes(cell.specs[0], old, new._fits)
        return new

    def explore(self) -> "Explorer":
        """Return the explorer of the column with `explore` indented under it, or else the last.

        >>> explorer = both.explore()
        """
        asking = (result for result in self if Request("explore") in result.spec.requests)
        return next(asking, self.results[-1]).explore(self)

    def _tabled(self, asked: Sequence[Replies]) -> Table:
        """Return the table, with rows for the answers that are shown as rows."""
        fits, names = self._fits, self._headings
        rows = Asked(blanks=[*self._effects.refusals(self.names), *self._untested])
        for replies in asked:
            replies.add_to(rows, self.names)
        for equality in self._equalities:
            add_equality(rows, equality, [fit.spec for fit in fits], names)
        effects = {j: a.estimates for j, a in self._effects.answers.items() if a.estimates}
        adjusted = (
            adjusted_p_values(fits, effects, self._style.adjust) if effects else self._adjusted
        )
        table = comparison_table(fits, names, self._against, rows, effects, adjusted)
        columns = [column.fit if isinstance(column, Result) else column for column in self._columns]
        return with_empty_columns(table, columns, self._all_headings) if self.empty else table

    @cached_property
    def _table(self) -> Table:
        return self._tabled(self._replies)

    def _without_answers(self) -> Report:
        return Report([self._table])

    def _data_files(self) -> Iterable[Path]:
        return (path for result in self for path in result._data_files())

    def report(self) -> Report:
        below = (
            [] if self._table_only else [r for r in self._replies if r.request.verb not in AS_ROWS]
        )
        answers = (part for replies in below for part in replies.parts(self._headings))
        return Report(said_once([self._table, *answers]))


def _refitted(fits: Sequence[Fit], specs: Sequence[Spec]) -> list[Fit]:
    """Fit each spec to the data of its old fit. Those on a common sample need the same data."""
    common = [spec for spec in specs if spec.sample == "common"]
    pairs = list(zip(fits, specs, strict=True))
    sharing = [fit for fit, spec in pairs if spec in common]
    shared = _one_fitter(sharing, "sample: common") if sharing else None
    fitters = [shared if shared and spec in common else fit.fitter for fit, spec in pairs]
    batches = grouped(zip(fitters, specs, strict=True))
    refits = {fitter: iter(fitter.fit(batch, common)) for fitter, batch in batches.items()}
    return [next(refits[fitter]) for fitter in fitters]


def _one_fitter(fits: Sequence[Fit], line: str) -> Fitter:
    """Return a fitter whose data holds what all the fits read. Each has a copy of its own."""
    samples = [fit.sample for fit in fits]
    for fitter in dict.fromkeys(fit.fitter for fit in fits):
        if all(fitter.source.holds(s.source, [n.name for n in s.needs.names]) for s in samples):
            return fitter
    raise NbregError(
        f"{line} needs the same data in memory, row for row, and these results were not fitted to "
        "that. Write their formulas in one cell with that line."
    )


def _numbered(headings: Sequence[str]) -> list[str]:
    """Add the column's number to each heading that does not tell it from the others."""
    return [
        heading if heading and headings.count(heading) == 1 else f"{heading} ({column})".strip()
        for column, heading in enumerate(headings, 1)
    ]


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
