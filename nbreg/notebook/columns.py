"""The columns of the explorer's table: which there are, and their fits, redone only as needed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from nbreg.design.sample import Sample
from nbreg.design.selection import Cause
from nbreg.errors import NbregError, count, listing
from nbreg.fitting import Fit, Fitter
from nbreg.language.spec import Request, Spec
from nbreg.language.terms import Term
from nbreg.result import Result


class ExploredResult(Result):
    """A result that remembers its answers, so that a column which stays costs nothing."""

    def __init__(self, fit: Fit) -> None:
        self._asked: dict[Request, Any] = {}
        super().__init__(fit)

    def reply(self, request: Request) -> Any:
        """The answer, or the error."""
        if request not in self._asked:
            try:
                self._asked[request] = super().ask(request)
            except NbregError as error:
                self._asked[request] = error
        return self._asked[request]

    def ask(self, request: Request) -> Any:
        if isinstance(reply := self.reply(request), NbregError):
            raise reply
        return reply

    def asking(self, requests: Sequence[Request], **changes: Any) -> "ExploredResult":
        """With those of the requests that it can answer, and `changes` that leave the fit alone."""
        answered = tuple(r for r in requests if not isinstance(self.reply(r), NbregError))
        twin = ExploredResult(replace(self.fit, spec=replace(self.spec, requests=(), **changes)))
        twin.fit = replace(twin.fit, spec=replace(twin.spec, requests=answered))
        twin._asked, twin.answers = self._asked, [self.reply(r) for r in answered]
        return twin


def fitted_columns(
    specs: Sequence[Spec], fitter: Fitter, known: Sequence[ExploredResult]
) -> list[ExploredResult]:
    """Fit specs as a cell does. A `known` column that stays as it is keeps its answers."""

    def twins(spec: Spec) -> Iterator[ExploredResult]:
        same = (column for column in known if column.spec == spec)
        return (column for column in same if column.spec.key("solve") == spec.key("solve"))

    # A column on its own rows is not even planned again, which tells at every move of a slider.
    columns = [next(twins(spec), None) if spec.sample == "own" else None for spec in specs]
    places = [place for place, column in enumerate(columns) if column is None]
    for place, fit in zip(places, fitter.fit([specs[place] for place in places]), strict=True):
        unchanged = (column for column in twins(fit.spec) if column.fit.sample is fit.sample)
        columns[place] = next(unchanged, None) or ExploredResult(fit)
    return [column for column in columns if column]


class SameRows(NamedTuple):
    """The earlier model, to be fitted on the rows that a later one has left, and the reason."""

    spec: Spec
    notice: str
    sample: Sample
    """Those rows, which the fitter remembers for as long as they are held."""


def same_rows(written: ExploredResult, now: Spec, after: Sample, name: str) -> SameRows | None:
    """What to set beside `now`, if it lost rows of `written` other than by a filter."""
    before, fitter = written.fit.sample, written.fit.fitter
    causes = [cause for cause in after.causes if cause not in before.causes]
    if not causes or now.sample == "common":
        return None
    for earlier, described in _earlier_models(written.spec, now, causes):
        common = fitter.sample(earlier, now)
        both = common.n
        if both < after.n:
            continue
        wider = fitter.sample(earlier)
        if lost := wider.n - both:
            causes = [cause for cause in causes if cause not in wider.causes] or causes
            notice = (
                f"This model loses {count(lost, 'row')}, where {listing(causes, 'or')}. Compare it "
                f"with “{name}”, which is {described}, on the {both:,} that are left."
            )
            return SameRows(
                replace(earlier, name=name, sample="common", requests=()), notice, common
            )
        break
    return None


def _earlier_models(
    written: Spec, now: Spec, causes: Sequence[Cause]
) -> Iterator[tuple[Spec, str]]:
    """Best is `now` less the regressors that cost the rows, since nothing else then differs.

    The written model may need something that `now` has given up. The last never does.
    """
    old, new = written.formula, now.formula
    subjects = {cause.subject for cause in causes}
    added = [term for term in new.terms if term not in old.terms]
    costly = [t for t in added if any(p.label in subjects for f in t.factors for p in f.walk())]
    if shorter := _without(now, costly):
        yield shorter, f"this model without {listing(term.label for term in costly)}"
    if written.time_index in ((), now.time_index):
        index: dict[str, Any] = {"panel": now.panel, "time": now.time}
        yield replace(written, where=now.where, **index), "the model as written"
    if shorter := _without(replace(now, center=()), added):
        yield shorter, "this model without its new terms"


def _without(spec: Spec, gone: Sequence[Term]) -> Spec | None:
    """None if that leaves the model as it is, or leaves nothing to estimate."""
    formula = spec.formula
    terms = tuple(term for term in formula.terms if term not in gone)
    if gone and (terms or formula.endogenous or (formula.intercept and not formula.effects)):
        return replace(spec, formula=replace(formula, terms=terms)).pruned()
    return None
