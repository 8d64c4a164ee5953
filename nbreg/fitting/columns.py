"""How one formula becomes several columns: an option that has several values gives one for each.

To give another option that power, add it to `SPLITS`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from nbreg.design.evaluate import is_condition
from nbreg.design.sample import Sample
from nbreg.errors import NbregError
from nbreg.fitting.fitter import Fitter, Plan, check_groups
from nbreg.language.expressions import Binary, Call, Constant, Expr, Level, is_call
from nbreg.language.groups import By
from nbreg.language.options import quantile_name
from nbreg.language.spec import Spec, check_columns
from nbreg.language.terms import Formula, Term, subject
from nbreg.sources.columns import Labels, level_text

_SIGNS = {"==": "≠=", "!=": "=≠", "<": "≥<", "<=": ">≤", ">": "≤>", ">=": "<≥"}
"""For each comparison, its sign in print where it fails and where it holds."""
Before = TypeVar("Before", bound=Spec | Plan)
After = TypeVar("After")
Label = Callable[[Expr], str]
"""Writes an expression with the user's labels."""


class Split(NamedTuple):
    """How an option makes columns."""

    is_several: Callable[[Any], bool]
    """Tells whether a value of the option stands for several columns."""
    values: Callable[[Spec, Fitter], Sequence[Any]]
    """Lists the option's value in each of those columns."""
    heading: Callable[[Any, Label], str]
    """Words one column's value. It is asked only where some column of the table has a value."""
    yields_to_name: bool = False
    """Whether a row of the table tells the value, so that a column's own name is enough."""


def _groups(spec: Spec, fitter: Fitter) -> list[By | None]:
    """List the groups among the rows that pass the filter, in the order of the levels."""
    assert spec.by
    keys = spec.by.keys
    key = Call("group", keys, at=keys[0].at) if keys[1:] else keys[0]
    formula = Formula(key, effects=(Term(keys),))
    grouping = Spec(
        formula, where=spec.where, panel=spec.panel, time=spec.time, definitions=spec.definitions
    )
    sample = Sample(fitter.source, fitter.needs(grouping))
    levels = sample.groups(key).levels
    check_columns(len(levels), f"by: {spec.by} has {len(levels):,} groups", key.at)
    check_groups(sample, list(keys))

    def as_typed(part: Expr, level: Any) -> Constant:
        column = sample.head.column(part)
        if isinstance(column, Labels) or column.dtype.kind in "Mm":
            return level_text(level)
        if column.dtype.kind in "iu" and abs(int(level)) >= 2**53:  # A float would lose digits.
            return level_text(level)
        return float(str(np.float32(level)) if column.dtype == np.float32 else level)

    ordered = [levels[place] if keys[1:] else [levels[place]] for place in sample.order(key)]
    groups = [By(keys, levels=tuple(map(as_typed, keys, level))) for level in ordered]
    return [None, *groups] if spec.by.pooled else [*groups]


def _group_heading(by: By | None, label: Label) -> str:
    if by is None:
        return "All"
    pairs = zip(by.keys, by.levels, strict=True)
    return ", ".join(level_heading(key, level_text(level), label) for key, level in pairs)


def level_heading(key: Expr, text: str, label: Label) -> str:
    """Head a group with its label, with its level if that is a word, or as in "female = 1"."""
    if is_condition(key) and not key.label.isidentifier():
        return _condition_heading(key, text == "1", label)
    if (labelled := label(Level(key, text))) != f"{label(key)}[{text}]":
        return labelled
    stands_alone = text[:1].isalpha() or is_call(key, ("group",))
    return text if stands_alone else f"{label(subject(key))} = {text}"


def _condition_heading(condition: Expr, holds: bool, label: Label) -> str:
    """Write a condition or its opposite, as in "age ≥ 30"."""
    text = label(condition)
    if isinstance(condition, Binary) and condition.op in _SIGNS and f" {condition.op} " in text:
        return f"{label(condition.left)} {_SIGNS[condition.op][holds]} {label(condition.right)}"
    return text if holds else f"not ({text})"


SPLITS = {
    "by": Split(lambda by: bool(by and not by.levels), _groups, _group_heading),
    "quantile": Split(
        lambda quantiles: len(quantiles) > 1,
        lambda spec, _: [(quantile,) for quantile in spec.quantile],
        lambda quantiles, _: quantile_name(quantiles[0]).capitalize() if quantiles else "",
        yields_to_name=True,
    ),
}
"""The options that can call for several columns. The first is outermost in the table."""


def splitting_options(spec: Spec) -> list[str]:
    """Name the options by which this spec stands for several columns."""
    return [key for key, split in SPLITS.items() if split.is_several(getattr(spec, key))]


def expanded(specs: Sequence[Spec], fitter: Fitter) -> list[Spec]:
    """Return a spec for each column, formula by formula. Nothing is fitted."""
    columns: list[Spec] = []
    learnt: dict[object, Sequence[Any]] = {}
    for spec in specs:
        parts = [spec]
        for key in splitting_options(spec):
            question = key, getattr(spec, key), spec.key("sample")
            if question not in learnt:
                learnt[question] = SPLITS[key].values(spec, fitter)
            parts = [replace(part, **{key: value}) for part in parts for value in learnt[question]]
        columns += parts
    check_columns(len(columns), f"This makes {len(columns):,} columns")
    return columns


def unsplit(spec: Spec) -> Spec:
    """Return what the columns that come from one formula have in common."""
    default = Spec(spec.formula)
    return replace(spec, **{key: getattr(default, key) for key in SPLITS})


def headings(specs: Sequence[Spec], label: Label = lambda node: node.label) -> list[str]:
    """Return each column's own name, followed by its value of each option that made columns."""
    parts, names = [[spec.name] for spec in specs], [spec.name for spec in specs]
    for key, split in SPLITS.items():
        values = [getattr(spec, key) for spec in specs]
        if len(set(values)) > 1:
            for words, value in zip(parts, values, strict=True):
                if not (split.yields_to_name and words[0] and names.count(words[0]) == 1):
                    words.append(split.heading(value, label))
    return [", ".join(filter(None, words)) for words in parts]


@dataclass(frozen=True)
class EmptyColumn:
    """The column of a group to which the model cannot be fitted."""

    spec: Spec
    reason: str


def attempted(
    step: Callable[[list[Before]], list[After]], columns: Sequence[Before | EmptyColumn]
) -> list[After | EmptyColumn]:
    """Take a step of fitting with all columns. A group in which it fails is left empty.

    A failure in every group of a formula is no group's own, and is raised.
    """
    alive = [column for column in columns if not isinstance(column, EmptyColumn)]
    specs = [column if isinstance(column, Spec) else column.spec for column in alive]
    done: list[After | EmptyColumn] = []
    try:
        done += step(alive)
    except NbregError:
        if not any(spec.by for spec in specs):
            raise
    errors: dict[Spec, NbregError] = {}
    for column, spec in zip(alive, specs, strict=True) if not done else ():
        try:
            done += step([column])
        except NbregError as error:
            errors[spec] = error
            done.append(EmptyColumn(spec, error.fact))
    fitted = {unsplit(spec) for spec in specs if spec not in errors}
    for spec, failure in errors.items():
        if not spec.by or unsplit(spec) not in fitted:
            raise failure
    remaining = iter(done)
    return [column if isinstance(column, EmptyColumn) else next(remaining) for column in columns]


def planned(specs: Sequence[Spec], fitter: Fitter) -> list[Plan | EmptyColumn]:
    """Return each column that these specs call for, with its sample and its design."""
    columns = expanded(specs, fitter)
    common = [spec for spec in columns if spec.sample == "common"]
    return attempted(lambda chosen: fitter.plans(chosen, common), columns)
