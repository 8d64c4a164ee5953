"""The Result: a fitted model, with each request as a method."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from inspect import signature
from math import nan
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.answers.question import Question
from nbreg.analysis.answers.variants import answering
from nbreg.design.rows import Rows
from nbreg.display.displayable import Displayable
from nbreg.display.table import Report
from nbreg.engine.blocked import Array
from nbreg.errors import NbregError
from nbreg.fitting import Fit
from nbreg.fitting.support import require_support
from nbreg.keywords import Options, lists_options
from nbreg.language.cells import updated
from nbreg.language.column_names import matching_columns
from nbreg.language.expressions import quote_name
from nbreg.language.spec import Request, Spec
from nbreg.language.vocabulary import defining
from nbreg.public import Public
from nbreg.registry import Capability
from nbreg.requests import Requests
from nbreg.sources.progress import working
from nbreg.tables.naming import check_changes
from nbreg.tables.notes import notes
from nbreg.tables.ratios import NO_RATIOS, lacks_ratios
from nbreg.tables.result import kept_effects, result_report

if TYPE_CHECKING:
    from nbreg.comparison import Comparison
    from nbreg.notebook.explorer import Explorer


def _as_text(value: object, fit: Fit) -> object:
    """Join a list of texts with commas, and replace a result with its formula."""
    if isinstance(value, Result):
        from nbreg.analysis.versus import rival_formula

        return rival_formula(fit, value.fit)
    if isinstance(value, list | tuple) and value and all(isinstance(v, str) for v in value):
        return ", ".join(quote_name(v) if fit.sample.source.has(v) else v for v in value)
    return value


def answered(requests: Iterable[Request]) -> tuple[Request, ...]:
    """Return the requests to which one column has an answer."""
    return tuple(request for request in requests if request.verb not in ("explore", "across"))


def check_alone(spec: Spec) -> None:
    """Refuse the lines that compare columns, in a model that has only one."""
    asked = next((request for request in spec.requests if request.verb == "across"), None)
    if asked or spec.adjust:
        raise NbregError(
            f"{'across' if asked else 'adjust'} works over several columns, and there is one. Add "
            "an outcome, as in wage, hours ~ educ, another formula, or a line such as by: female.",
            asked.at if asked else None,
        )


class Result(Requests, Displayable, Public):
    """A fitted model, as `regress` returns it. It never changes: `update` gives a new one.

    Each request of a cell is a method, and `answers` holds what the cell's own requests gave.

    >>> m = nbreg.regress("log(wage) ~ female*educ + exper + exper^2", "wage1")
    >>> m.test("female = female:educ = 0")
    """

    _internal = ("ask", "effects", "fit", "report")

    def __init__(self, fit: Fit, alone: bool = True) -> None:
        self.fit = fit
        if alone and lacks_ratios(fit):  # A comparison shows the coefficients, and says why.
            raise NbregError(NO_RATIOS)
        self.answers = [self.ask(r) for r in answered(fit.spec.requests)]
        """The answers to the cell's requests, in order."""
        self.effects: Answer | None = None
        """The average effects, where `show` asks for them."""
        try:
            self.effects = self.effect() if "effects" in fit.spec.show else None
        except NbregError:
            if alone:  # A comparison shows the column's coefficients, and says why.
                raise

    def _answer(self, verb: str, /, *arguments: Any, **keywords: Any) -> Answer:
        require_support(verb, self.spec)
        function = answering(verb, self.fit, f"{verb}.{verb}")
        rivals = [value.fit for value in arguments if isinstance(value, Result)]
        source = self.fit.sample.source
        with working(), matching_columns(lambda: source.names), defining(self.spec.definitions):
            given = [_as_text(value, self.fit) for value in arguments[:1]] + list(arguments[1:])
            answer: Answer = function(self.fit, *given, **keywords)
        if new_rows := answer._sources:  # The request has opened its first argument as data.
            given[0] = new_rows[0]
        answer._question = Question.of(self.fit, verb, given, keywords)
        return answer.computed_from(*(fit.sample.source for fit in (self.fit, *rivals)))

    def ask(self, request: Request) -> Answer:
        """Answer a request line. An error points into the cell that it came from."""
        method = getattr(self, request.verb)
        first = next(iter(signature(method).parameters.values()), None)
        with request.answering():
            if request.text and not first:
                raise NbregError(f"{request.verb} stands alone on its line, with nothing after it.")
            if not request.text and first and first.default is first.empty:
                message = f"{request.verb} needs something after it. %%regress? shows examples."
                raise NbregError(message)
            return method(request.text) if request.text else method()

    @property
    def spec(self) -> Spec:
        """The model as a value. It prints as the cell that makes it.

        >>> print(m.spec)
        """
        return self.fit.spec

    def tidy(self) -> pd.DataFrame:
        """Return each coefficient's estimate, std_error, statistic, p_value, conf_low, conf_high.

        >>> m.tidy().loc["educ", "p_value"]
        """
        return self.fit.estimates.tidy()

    def glance(self) -> pd.Series:
        """Return n, df_resid, r2, adj_r2, sigma, the sums of squares, f, and what else applies.

        >>> m.glance()["r2"]
        """
        statistics, test = dict(self.fit.statistics), self.fit.overall
        name = "chi2" if self.fit.solution.asymptotic else "f"
        statistics[name] = test.value if test else nan
        statistics[f"{name}_p_value"] = test.p_value if test else nan
        if "within_r2" in statistics:  # What only some models have comes last.
            statistics["within_r2"] = statistics.pop("within_r2")
        if (share := self.fit.correctly_predicted) is not None:
            statistics["correctly_predicted"] = share
        if clusters := self.fit.covariance.clusters:
            statistics["clusters"] = clusters.size
        if self.fit.provides(Capability.FIRST_STAGE):
            statistics |= self.fit.first_stage.statistics()
        return pd.Series(statistics, dtype=float)

    @property
    def coef(self) -> pd.Series:
        """The estimates, by coefficient.

        >>> m.coef["educ"]
        """
        return self.tidy()["estimate"]

    @property
    def se(self) -> pd.Series:
        """The standard errors, by coefficient.

        >>> m.se["educ"]
        """
        return self.tidy()["std_error"]

    @property
    def vcov(self) -> pd.DataFrame:
        """The covariance matrix of the estimates.

        >>> m.vcov.loc["educ", "exper"]
        """
        estimates = self.fit.estimates
        return pd.DataFrame(estimates.vcov, list(estimates.names), list(estimates.names))

    @property
    def residuals(self) -> pd.Series:
        """The outcome less the fitted value, unweighted, for the rows of the sample.

        >>> m.residuals.std()
        """
        return self._by_row(self.fit.residuals, "residuals")

    @property
    def fitted(self) -> pd.Series:
        """The fitted values, with any fixed effects, for the rows of the sample.

        >>> m.fitted.head()
        """
        return self._by_row(self.fit.fitted, "fitted")

    @working()
    def _by_row(self, values: Callable[[Rows], Array], name: str) -> pd.Series:
        sample = self.fit.sample
        return pd.Series(sample.collect(values, name), sample.index(name), name=name, copy=False)

    @property
    def omitted(self) -> dict[str, str]:
        """The coefficients that cannot be estimated, each with the reason.

        >>> m.omitted
        """
        return {name: str(reason) for name, reason in self.fit.omitted.items()}

    @property
    def notes(self) -> list[str]:
        """The sentences under the table.

        >>> m.notes
        """
        return notes(self.fit)

    @lists_options
    def update(self, text: str | None = None, **options: Unpack[Options]) -> "Result":
        """Return a new result on the same data, with another formula or other options.

        Args:
            text: A formula, in which a full stop stands for this one's side, or lines of a cell.
                A new formula leaves the cell's requests behind.
            **options: The options to change. None takes one back to its default.
                `help(nbreg.Options)` describes each.

        >>> m.update(". ~ . + tenure", se="robust")
        """
        requests = tuple(request for request in self.spec.requests if request.verb != "across")
        alone = replace(self.spec, adjust="", requests=requests)
        with working(), matching_columns(lambda: self.fit.sample.source.names):
            cell = updated(alone, text or "", options)
            spec = replace(cell.specs[0], requests=(*cell.specs[0].requests, *cell.requests))
            check_alone(spec)
            new = self.fit.updated(spec)
        check_changes(new.spec, [self.fit], [new])
        return Result(new)

    def explore(self, among: "Comparison | None" = None) -> "Explorer":
        """Return widgets that change the model, with its table as written and as it stands.

        The explorer has a current `.result` and `.spec`. This result never changes.

        Args:
            among: A comparison that holds this result. Its other columns stay in the table.

        >>> explorer = m.explore()
        """
        from nbreg.notebook.explorer import Explorer

        return Explorer(self, among)

    @cached_property
    def _report(self) -> Report:
        with working():
            return result_report(
                self.fit, [*self._shown_effects(), *(a.report() for a in self.answers)]
            )

    def _without_answers(self) -> Report:
        with working():
            return result_report(self.fit, self._shown_effects())

    def _shown_effects(self) -> list[Report]:
        """Return the report of the average effects, if `show` asks for them."""
        if self.effects is None:
            return []
        return [kept_effects(self.fit, list(self.effects.tidy().index), self.effects.report())]

    def _data_files(self) -> Iterable[Path]:
        return self.fit.sample.source.files()

    def report(self) -> Report:
        return self._report
