"""What the explorer shows and says when a change to the model changes its rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from nbreg.design.sample import Sample
from nbreg.design.selection import Cause
from nbreg.errors import count, listing
from nbreg.language.spec import Spec
from nbreg.language.terms import Term
from nbreg.result import Result


class SameRows(NamedTuple):
    """This is a model to be fitted on the rows of another, with a notice that says why."""

    spec: Spec
    notice: str
    sample: Sample
    """The fitter remembers those rows for as long as they are held."""


def _new_causes(sample: Sample, other: Sample) -> list[Cause]:
    """List the causes that cost a sample rows, and cost the other none."""
    return sorted(sample.causes.keys() - other.causes.keys())


def lost_rows(written: Result, now: Spec, after: Sample, name: str) -> SameRows | None:
    """Return what to set beside `now`, if it lost rows of `written` other than by a filter."""
    before, fitter = written.fit.sample, written.fit.fitter
    causes = _new_causes(after, before)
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


def gained_rows(written: Result, now: Spec, after: Sample, name: str) -> SameRows | None:
    """Return `now` on the rows of `written`, if it has those and more under the same filter."""
    before = written.fit.sample
    if after.n <= before.n or now.sample == "common" or now.where != written.spec.where:
        return None
    common = written.fit.fitter.sample(written.spec, now)
    if common.n != before.n:
        return None
    causes = _new_causes(before, after) or sorted(before.causes)
    notice = (
        f"This model gains {count(after.n - before.n, 'row')}, where {listing(causes, 'or')}. "
        f"Compare the model as written with “{name}”, which is this model on the {before.n:,} "
        "that both have."
    )
    return SameRows(replace(now, name=name, sample="common", requests=()), notice, common)


def common_rows_notice(written: Sequence[Result], kept: Mapping[str, Result]) -> str:
    """Say which of the `kept` columns, by name, have lost rows because they share a sample."""
    samples = [
        (first.fit.sample, column.fit.sample)
        for first, column in zip(written, kept.values(), strict=False)
        if column.fit.sample.n < first.fit.sample.n
    ]
    if not samples:
        return ""
    before, after = samples[0]
    names = [f"“{name}”" for name, column in kept.items() if column.fit.sample is after]
    reasons = list(map(str, _new_causes(after, before)))
    if set(after.needs.conditions) != set(before.needs.conditions):
        reasons.append("the filter does not hold")
    return (
        f"The common sample loses {count(before.n - after.n, 'row')}, where "
        f"{listing(reasons or after.causes, 'or')}. So {listing(names)} "
        f"{'are' if names[1:] else 'is'} fitted again, on the {after.n:,} that are left."
    )


def _earlier_models(
    written: Spec, now: Spec, causes: Sequence[Cause]
) -> Iterator[tuple[Spec, str]]:
    """Yield the models that `now` could be compared with, the best first.

    The best is `now` less the regressors that cost the rows, since nothing else then differs. The
    written model may need something that `now` has given up. The last never does.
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
    """Take terms out of a model. Return None if that changes nothing or leaves nothing."""
    formula = spec.formula
    terms = tuple(term for term in formula.terms if term not in gone)
    if gone and (terms or formula.endogenous or (formula.intercept and not formula.effects)):
        return replace(spec, formula=replace(formula, terms=terms)).pruned()
    return None
