"""The columns of the explorer's table: which there are, and their fits, redone only as needed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from nbreg import fitting
from nbreg.data.sample import Sample
from nbreg.data.source import Source
from nbreg.data.survey import Cause, Needs
from nbreg.errors import NbregError, count, listing
from nbreg.fitting import Fit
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


class Fitter:
    """Fits specs as a cell does, from what it has in hand of the `known` columns."""

    def __init__(self, source: Source, known: Iterable[ExploredResult]) -> None:
        self._source, self._known = source, list(known)
        self._samples = {column.fit.sample.needs: column.fit.sample for column in self._known}

    def sample(self, *specs: Spec) -> Sample:
        needs = Needs.of(specs, self._source.time_index())
        if needs not in self._samples:
            self._samples[needs] = sample = fitting.draw_sample(specs, self._source)
            for column in self._known:
                sample.learn_from(column.fit.sample)
        return self._samples[needs]

    def columns(self, specs: Sequence[Spec]) -> list[ExploredResult]:
        sharing = [spec for spec in specs if spec.sample == "common"]
        common = self.sample(*sharing) if sharing else None
        later: list[ExploredResult] = []
        for spec in reversed(specs):  # "Same rows" is mostly solved by the model that follows it
            later.append(self._column(spec, common if spec.sample == "common" else None, later))
        return later[::-1]

    def _column(
        self, spec: Spec, common: Sample | None, later: Sequence[ExploredResult]
    ) -> ExploredResult:
        # A column in hand knows its own needs, which spares working them out at every move.
        for column in self._known if spec.sample == "own" else ():
            if column.spec == spec and str(column.spec.formula) == str(spec.formula):
                return column
        sample = common or self.sample(spec)
        near = [column for column in self._known if column.fit.sample is sample]
        if not near:
            others = [column.fit for column in (*self._known, *later)]
            return ExploredResult(fitting.fit_beside(spec, sample, others))
        nearest = max(near, key=lambda column: _likeness(column.spec, spec))
        return (
            nearest
            if nearest.spec is spec
            else ExploredResult(fitting.fit_again(spec, nearest.fit))
        )


def _likeness(old: Spec, new: Spec) -> tuple[bool, ...]:
    solved = (old.formula, old.weights, old.family) == (new.formula, new.weights, new.family)
    return solved, old.se == new.se, old.name == new.name


class SameRows(NamedTuple):
    """The earlier model, to be fitted on the rows that a later one has left, and the reason."""

    spec: Spec
    notice: str


def same_rows(written: ExploredResult, now: Spec, fitter: Fitter, name: str) -> SameRows | None:
    """What to set beside `now`, if it lost rows of `written` other than by a filter."""
    before, after = written.fit.sample, fitter.sample(now)
    causes = [cause for cause in after.causes if cause not in before.causes]
    if not causes or now.sample == "common":
        return None
    for earlier, described in _earlier_models(written.spec, now, causes):
        both = fitter.sample(earlier, now).n
        if both < after.n:
            continue
        wider = fitter.sample(earlier)
        if lost := wider.n - both:
            causes = [cause for cause in causes if cause not in wider.causes] or causes
            notice = (
                f"This model loses {count(lost, 'row')}, where {listing(causes, 'or')}. Compare it "
                f"with “{name}”, which is {described}, on the {both:,} that are left."
            )
            return SameRows(replace(earlier, name=name, sample="common", requests=()), notice)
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
