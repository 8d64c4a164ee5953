"""The Result: a fitted model, with each request as a method."""

from collections.abc import Callable, Iterable
from functools import cached_property, wraps
from importlib import import_module
from inspect import signature
from math import nan
from pathlib import Path
from types import MethodType
from typing import TYPE_CHECKING, Any

import pandas as pd

from nbreg.design.rows import Rows
from nbreg.display.displayable import Displayable
from nbreg.display.table import Report
from nbreg.engine.blocked import Array
from nbreg.errors import NbregError
from nbreg.fitting import Fit
from nbreg.fitting.support import require_support
from nbreg.language.cells import parse
from nbreg.language.expressions import quote_name
from nbreg.language.spec import Request, Spec
from nbreg.language.variables import namespace
from nbreg.sources.progress import working
from nbreg.tables.naming import check_changes
from nbreg.tables.notes import notes
from nbreg.tables.result import result_report

if TYPE_CHECKING:
    from nbreg.comparison import Comparison
    from nbreg.notebook.explorer import Explorer


class _Request:
    """The function of that name in its file of `analysis`, imported when it is first asked for."""

    def __set_name__(self, owner: type, verb: str) -> None:
        self.verb = verb

    @cached_property
    def method(self) -> Callable[..., Any]:
        return _as_method(getattr(import_module(f"nbreg.analysis.{self.verb}"), self.verb))

    def __get__(self, result: "Result | None", owner: type) -> Callable[..., Any]:
        return self.method if result is None else MethodType(self.method, result)


def _as_method(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function of a Fit as a method, refused where the support table says so."""

    bind = signature(function).bind

    @wraps(function)
    def method(self: "Result", /, *args: Any, **keywords: Any) -> Any:
        require_support(verb := function.__name__, self.spec)
        try:
            given = bind(self.fit, *args, **keywords)
        except TypeError as error:
            raise NbregError(
                f'{verb} takes the text of its line in a cell, as in m.effect("educ at exper = 3")'
                f": {error}. help(m.{verb}) shows what it reads."
            ) from None
        fits = [value.fit for value in (self, *given.args[1:2]) if isinstance(value, Result)]
        with working():
            for name, value in list(given.arguments.items())[1:2]:
                given.arguments[name] = _as_text(value, self.fit)
            answer = function(*given.args, **given.kwargs)
        return answer.computed_from(*(fit.sample.source for fit in fits))

    return method


def _as_text(value: object, fit: Fit) -> object:
    """A list of texts is one with commas between, and a result stands for its formula."""
    if isinstance(value, Result):
        from nbreg.analysis.versus import rival_formula

        return rival_formula(fit, value.fit)
    if isinstance(value, list | tuple) and value and all(isinstance(v, str) for v in value):
        return ", ".join(quote_name(v) if fit.sample.source.has(v) else v for v in value)
    return value


class Result(Displayable):
    """A fitted model. It never changes: `update` gives a new one."""

    def __init__(self, fit: Fit, alone: bool = True) -> None:
        self.fit = fit
        self.answers = [self.ask(r) for r in fit.spec.requests if r.verb != "explore"]
        """What the cell's requests gave, in order."""
        self.effects = None
        """The average effects, where `show` asks for them."""
        try:
            self.effects = self.effect() if "effects" in fit.spec.show else None
        except NbregError:
            if alone:  # A comparison shows the column's coefficients, and says why.
                raise

    test = _Request()
    estimate = _Request()
    chow = _Request()
    versus = _Request()
    diagnose = _Request()
    influence = _Request()
    first_stage = _Request()
    effect = _Request()
    turning = _Request()
    crossing = _Request()
    standardize = _Request()
    predict = _Request()
    partial = _Request()
    omit = _Request()
    sensitivity = _Request()
    collinearity = _Request()
    plot = _Request()
    describe = _Request()
    explain = _Request()
    fixed_effects = _Request()

    def ask(self, request: Request) -> Any:
        """Answer a request line. An error points into the cell that it came from."""
        method = getattr(self, request.verb)
        arguments = [request.text] if request.text else []
        try:
            _check_arguments(request, method.__wrapped__)
            with namespace(request.values):
                return method(*arguments)
        except NbregError as error:
            error.at = request.locate(error.at)
            raise

    @property
    def spec(self) -> Spec:
        """The model as a value. It prints as the cell that makes it."""
        return self.fit.spec

    def tidy(self) -> pd.DataFrame:
        """By coefficient: estimate, std_error, statistic, p_value, conf_low and conf_high."""
        return self.fit.estimates.tidy()

    def glance(self) -> pd.Series:
        """n, df_resid, r2, adj_r2, sigma, the sums of squares, f, and what else applies."""
        found, test = dict(self.fit.statistics), self.fit.overall
        name = "chi2" if self.fit.solution.asymptotic else "f"
        found[name], found[f"{name}_p_value"] = (test.value, test.p_value) if test else (nan, nan)
        if "within_r2" in found:  # what only some models have comes last
            found["within_r2"] = found.pop("within_r2")
        if clusters := self.fit.covariance.clusters:
            found["clusters"] = clusters.size
        if self.fit.design.endogenous:
            found |= self.fit.first_stage.statistics()
        return pd.Series(found, dtype=float)

    @property
    def coef(self) -> pd.Series:
        return self.tidy()["estimate"]

    @property
    def se(self) -> pd.Series:
        return self.tidy()["std_error"]

    @property
    def vcov(self) -> pd.DataFrame:
        estimates = self.fit.estimates
        return pd.DataFrame(estimates.vcov, list(estimates.names), list(estimates.names))

    @property
    def residuals(self) -> pd.Series:
        """The outcome less the fitted value, unweighted, for the rows of the sample."""
        return self._by_row(self.fit.residuals, "residuals")

    @property
    def fitted(self) -> pd.Series:
        """The fitted values, with any fixed effects, for the rows of the sample."""
        return self._by_row(self.fit.fitted, "fitted")

    @working()
    def _by_row(self, values: Callable[[Rows], Array], name: str) -> pd.Series:
        sample = self.fit.sample
        return pd.Series(sample.collect(values, name), sample.index(name), name=name, copy=False)

    @property
    def omitted(self) -> dict[str, str]:
        """Each coefficient that cannot be estimated, and why."""
        return {name: str(reason) for name, reason in self.fit.omitted.items()}

    @property
    def notes(self) -> list[str]:
        """The sentences under the table."""
        return notes(self.fit)

    def update(self, text: str | None = None, **options: object) -> "Result":
        """A new result on the same data: `m.update(". ~ . + tenure", se="robust")`.

        None takes an option back to its default. A new formula leaves the cell's requests behind.
        """
        specs = parse(text or "", options, self.spec).specs
        if len(specs) > 1:
            raise NbregError("update takes one formula. Set results side by side with compare.")
        new = self.fit.updated(specs[0])
        check_changes(new.spec, [self.fit], [new])
        return Result(new)

    def explore(self, among: "Comparison | None" = None) -> "Explorer":
        """Controls that turn this model over, and one table of it as written and as it stands.

        The explorer has a current `.result` and `.spec`. This result never changes. The other
        columns of a comparison that it stands `among` stay in the table.
        """
        from nbreg.notebook.explorer import Explorer

        return Explorer(self, among)

    @cached_property
    def _report(self) -> Report:
        with working():
            return result_report(self.fit, [a.report() for a in (self.effects, *self.answers) if a])

    def _without_answers(self) -> Report:
        with working():
            return result_report(self.fit, [self.effects.report()] if self.effects else [])

    def _data_files(self) -> Iterable[Path]:
        return self.fit.sample.source.files()

    def report(self) -> Report:
        return self._report


def _check_arguments(request: Request, function: Any) -> None:
    """A request's text is its function's argument after the fit."""
    takes = function.__code__.co_argcount - 1
    if request.text and not takes:
        raise NbregError(f"{request.verb} stands alone on its line, with nothing after it.")
    if not request.text and takes > len(function.__defaults__ or ()):
        raise NbregError(f"{request.verb} needs something after it. %%regress? shows examples.")
