"""The Comparison: results side by side."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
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
from nbreg.display.table import Part, Report, Table
from nbreg.engine.blocked import Array
from nbreg.errors import NbregError, listing, suggest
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
from nbreg.language.spec import PRESENTATION, CellSpec, Request, Spec, settled
from nbreg.language.variables import namespace
from nbreg.public import Public
from nbreg.requests import Requests, Text
from nbreg.result import Result, answered
from nbreg.sources.progress import working
from nbreg.tables.adjusted import adjusted_p_values
from nbreg.tables.comparison import Asked, comparison_table, listed_estimates, with_empty_columns
from nbreg.tables.footer import columns_named
from nbreg.tables.naming import Naming, check_changes, shared_style
from nbreg.tables.result import headed, said_once

if TYPE_CHECKING:
    from nbreg.analysis.across import Equality
    from nbreg.inference.estimates import Estimates
    from nbreg.notebook.explorer import Explorer

AS_ROWS = ("test", "estimate")
Replies = dict[int, Any]
"""For each column's position, the answer to one request, or the error if it does not apply."""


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
        wanted = any("effects" in result.spec.show for result in results)
        self._effects = self._each(lambda r: r.effects or r.effect()) if wanted else {}
        self._replies: list[tuple[Request, Replies]] = [
            (request, {column: answer})
            for column, result in enumerate(results)
            for request, answer in zip(answered(result.spec.requests), result.answers, strict=True)
        ]
        self._replies += [(r, self._each(methodcaller("ask", r))) for r in answered(requests)]
        self._untested: list[str] = []
        self._equalities = list(self._tests_across(requests))
        self._adjusted = self._adjust({})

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
        replies = self._each(methodcaller(verb, *arguments, **keywords))
        answers = list(_answers(replies).values())
        question = answers[0]._question._replace(subject=self)
        text = next((given for given in question.arguments if isinstance(given, str)), "")
        sources = [source for answer in answers for source in answer._sources]
        joined = self._joined(Request(verb, text), replies)
        joined._question = question
        return joined.computed_from(*sources, *(result.fit.sample.source for result in self))

    @working()
    def across(self, text: Text) -> Answer:
        """Test that a coefficient is the same in all columns, whose rows or clusters may overlap.

        Args:
            text: A coefficient, a function of coefficients, or several with commas between.

        >>> both.across("educ")
        """
        text = text if isinstance(text, str) else ", ".join(map(str, text))
        answer = self._equality(Request("across", text), range(len(self))).answer()
        answer._question = Question.of(self, "across", [text], {})
        return answer.computed_from(*(result.fit.sample.source for result in self))

    def _equality(self, request: Request, columns: Iterable[int]) -> "Equality":
        from nbreg.analysis.across import across

        try:
            if not request.text:
                raise NbregError("across needs a coefficient after it, as in across: educ.")
            with namespace(request.values) if request.values else nullcontext():
                return across(
                    {self._headings[j]: self.results[j].fit for j in columns}, request.text
                )
        except NbregError as error:
            error.at = request.locate(error.at)
            raise

    def _tests_across(self, shared: Sequence[Request]) -> Iterator["Equality"]:
        """Answer the `across` lines. One that is indented compares that formula's own columns."""
        columns: dict[tuple[Request, Spec | None], list[int]] = {}
        for column, result in enumerate(self):
            asked = [
                (r, unsplit(result.spec)) for r in result.spec.requests if not self._table_only
            ]
            for key in dict.fromkeys([*asked, *((request, None) for request in shared)]):
                if key[0].verb == "across":
                    columns.setdefault(key, []).append(column)
        for (request, _), places in columns.items():
            specs = [self.results[place].spec for place in places]
            groups = [self.names[place] for place in places if self.results[place].spec.by]
            if self.empty and len(groups) == len(set(map(unsplit, specs))) == 1:
                self._untested.append(
                    f"{request} needs two groups, and only {groups[0]} has a fit."
                )
            else:
                yield self._equality(request, places)

    def _adjust(self, effects: Mapping[int, "Estimates"]) -> list[Array]:
        """Return the adjusted p-values of each column's coefficients, or of its `effects`."""
        fits, method = [result.fit for result in self], self._style.adjust
        return adjusted_p_values(fits, *listed_estimates(fits, effects), method) if method else []

    def tidy(self) -> pd.DataFrame:
        """Return the estimates with their errors, tests and intervals, by model and coefficient.

        Under `adjust`, the column `p_adjusted` is added.

        >>> both.tidy().loc["Long"]
        """
        frame = self._stacked(dict(enumerate(self.results)))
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
    def update(self, **options: Unpack[Options]) -> "Comparison":
        """Return a new comparison with other options in every column.

        Args:
            **options: The options to change. None takes one back to its default.
                `help(nbreg.Options)` describes each.

        >>> both.update(se="robust", show="t")
        """
        specs = settled([spec.with_options(options) for spec in self.spec.specs], options)
        fits = [result.fit for result in self]
        check_changes(specs[0], fits)
        if self._is_expanded or any(map(splitting_options, specs)):
            cell, fitter = CellSpec(specs, self.spec.requests), _one_fitter(fits, "by")
            return Comparison.of(cell, fitter, table_only=self._table_only)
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
            for fitter in set(fitters):
                places = [place for place, other in enumerate(fitters) if other is fitter]
                refits = fitter.fit([specs[place] for place in places], common)
                for place, fit in zip(places, refits, strict=True):
                    fits[place] = fit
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

            plot = coefficient_plot([result.fit for result in self], self._headings)
            plot._question = next(iter(_answers(replies).values()))._question
            return dict.fromkeys(replies, plot)
        return replies

    def _stacked(self, answers: Replies) -> pd.DataFrame:
        frames = {self.names[column]: answer.tidy() for column, answer in answers.items()}
        if len({frame.index.nlevels for frame in frames.values()}) > 1:
            frames = {name: f.set_axis(f.index.to_flat_index()) for name, f in frames.items()}
        return pd.concat(frames, names=["model"])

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
        rows = Asked(blanks=[*self._unanswered("show: effects", self._effects), *self._untested])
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
        grouped = [column for column, result in enumerate(self) if result.spec.by]
        for equality in self._equalities:
            tested = [self._headings.index(heading) for heading in equality.columns]
            is_by_group = len({unsplit(self.results[column].spec) for column in tested}) == 1
            is_by_group &= all(self.results[column].spec.by for column in tested)
            among = (
                "across columns"
                if len(tested) == len(self)
                else f"in {columns_named(equality.columns)}"
            )
            if is_by_group and not equality.skipped:
                among = "across groups"
            elif len(tested) < len(self) and tested == grouped:
                among = "across the groups of all models"
            rows.tests.setdefault(f"{equality.subject} equal {among}", {})[tested[-1]] = (
                equality.statistic
            )
            rows.notes.append(f"{equality.note} It stands under the last column that it compares.")
            rows.blanks += equality.omissions
        fits = [result.fit for result in self]
        effects = {column: answer.estimates for column, answer in _answers(self._effects).items()}
        adjusted = self._adjust(effects) if effects else self._adjusted
        table = comparison_table(fits, self._headings, self._against, rows, effects, adjusted)
        columns = [column.fit if isinstance(column, Result) else column for column in self._columns]
        return with_empty_columns(table, columns, self._all_headings) if self.empty else table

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
                heading = columns_named([self._headings[other] for other in same])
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


def _one_fitter(fits: Sequence[Fit], line: str = "sample: common") -> Fitter:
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
