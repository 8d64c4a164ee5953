"""What the columns of a comparison reply to its requests, and where the replies are shown."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.plots.base import Plot
from nbreg.display.table import Part
from nbreg.errors import NbregError, grouped
from nbreg.fitting.columns import unsplit
from nbreg.language.spec import Request, Spec
from nbreg.result import Result
from nbreg.tables.comparison import Asked
from nbreg.tables.footer import columns_named
from nbreg.tables.result import headed

if TYPE_CHECKING:
    from nbreg.analysis.across import Equality

AS_ROWS = ("test", "estimate")
"""The requests whose answers are rows of a comparison's table. The others stand under it."""


class Replies:
    """These are the answers to one request, and the errors of the columns that have none.

    Both are held by the column's position.
    """

    def __init__(self, request: Request, answers: dict[int, Answer] | None = None) -> None:
        self.request, self.answers = request, answers or {}
        self.errors: dict[int, NbregError] = {}
        self.joint_plot: Plot | None = None
        """The one picture of all columns, if the request is for a plot of the coefficients."""

    def gather(
        self, ask: Callable[[Result], Answer], results: Sequence[Result], headings: Sequence[str]
    ) -> "Replies":
        """Ask every column. It is an error only if none can answer."""
        from nbreg.analysis.plots.coefficients import CoefficientPlot, coefficient_plot

        for column, result in enumerate(results):
            try:
                self.answers[column] = ask(result)
            except NbregError as error:
                self.errors[column] = error
        if not self.answers:
            raise self.errors[len(results) - 1]
        if isinstance(first := next(iter(self.answers.values())), CoefficientPlot):
            self.joint_plot = plot = coefficient_plot([r.fit for r in results], headings)
            plot._question = first._question
            self.answers, self.errors = dict.fromkeys(range(len(results)), plot), {}
        return self

    def refusals(self, names: Sequence[str]) -> Iterator[str]:
        """Say why columns have no answer. Another one knew the name, so it was not mistyped."""
        reasons = grouped((error.fact, names[column]) for column, error in self.errors.items())
        for reason, columns in reasons.items():
            yield f"{self.request} does not apply to {columns_named(columns)}. {reason}"

    def parts(self, headings: Sequence[str]) -> Iterator[Part]:
        """Yield each answer under the names of the columns that give it."""
        reports = {column: answer.report() for column, answer in self.answers.items()}
        for column, report in reports.items():
            same = [other for other in reports if reports[other] == report]
            if column == same[0]:
                heading = columns_named([headings[other] for other in same], as_heading=True)
                yield from headed(report, heading if len(same) < len(headings) else "")

    def add_to(self, rows: Asked, names: Sequence[str]) -> None:
        """Put the answers among the rows of the table if they belong there, and any refusals."""
        request = self.request
        for column, answer in self.answers.items():
            if request.verb == "test":
                ((null, test),) = answer.tests.items()
                as_typed = request.text and "@" not in request.text
                rows.tests.setdefault(request.text if as_typed else null, {})[column] = test
            elif request.verb == "estimate" and answer.estimates:
                for place, name in enumerate(answer.estimates.names):
                    rows.estimates.setdefault(name, {})[column] = (answer.estimates, place)
        rows.blanks += self.refusals(names)


def stacked(frames: Sequence[pd.DataFrame], names: Sequence[str]) -> pd.DataFrame:
    """Stack the columns' frames under their names. Labels of unlike depths share one level."""
    if len({frame.index.nlevels for frame in frames}) == 1:
        return pd.concat(frames, keys=names, names=["model"])
    whole = pd.concat(frames, ignore_index=True)
    labels = pd.Series([label for frame in frames for label in frame.index]).to_numpy()
    codes, distinct = pd.factorize(labels)
    models = [place for place, frame in enumerate(frames) for _ in frame.index]
    levels = [names, pd.Index(distinct, tupleize_cols=False)]
    return whole.set_axis(pd.MultiIndex(levels, [models, codes], names=["model", None]))


def add_equality(
    rows: Asked, equality: "Equality", specs: Sequence[Spec], headings: Sequence[str]
) -> None:
    """Put the test of an `across` line among the rows, under the last column that it compares."""
    tested = [headings.index(heading) for heading in equality.columns]
    groups = [column for column, spec in enumerate(specs) if spec.by]
    is_one_formula = len({unsplit(specs[column]) for column in tested}) == 1
    if is_one_formula and set(tested) <= set(groups) and not equality.skipped:
        among = "across groups"
    elif len(tested) == len(specs):
        among = "across columns"
    elif tested == groups:
        among = "across the groups of all models"
    else:
        among = f"in {columns_named(equality.columns)}"
    label = f"{equality.subject} equal {among}"
    rows.tests.setdefault(label, {})[tested[-1]] = equality.statistic
    rows.notes.append(f"{equality.note} It stands under the last column that it compares.")
    rows.blanks += equality.omissions
