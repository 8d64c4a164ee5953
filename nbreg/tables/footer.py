"""What stands under a table.

Notes go into the paper: they use its labels, and say nothing that a row says. Hints stay in the
notebook, and use the names that the user types.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from nbreg.display import numbers
from nbreg.display.table import Table
from nbreg.errors import grouped, listing
from nbreg.fitting import Fit
from nbreg.language.expressions import Expr
from nbreg.language.spec import Spec
from nbreg.tables.naming import Naming
from nbreg.tables.notes import fgls_notes, formula_notes, method_notes, weights_note
from nbreg.tables.ratios import ratio_kind

OMITTED = "Omitted terms are collinear with the rest of the model."
_NUMBERED = re.compile(r"\(\d+\)")


def columns_named(names: Sequence[str], as_heading: bool = False) -> str:
    """Refer to columns by their names, or as in "columns 1 and 3" if they are only numbered."""
    numbers = [name[1:-1] if _NUMBERED.fullmatch(name) else "" for name in names]
    words = [f"column {n}" if n else name for name, n in zip(names, numbers, strict=True)]
    if all(numbers) and numbers[1:]:
        words = [f"columns {numbers[0]}", *numbers[1:]]
    if as_heading and numbers[0]:
        words[0] = words[0].capitalize()
    return listing(words, most=30)


def scale_note(fit: Fit) -> str:
    """Say what the coefficients measure, where that is not the outcome's own scale."""
    if ratio := ratio_kind(fit):
        return f"Estimates are {ratio}s, exp(b). Tests and stars are of a ratio of one."
    scale = fit.estimator.scale
    return scale and f"Coefficients are {scale}."


def shared_errors(fits: Sequence[Fit], naming: Naming) -> str:
    """Describe the errors, if all columns have the same. Where they differ, rows tell them."""
    phrases = {fit.variance.phrase(partial(_labelled, fit, naming)) for fit in fits}
    return phrases.pop() if len(phrases) == 1 else ""


def unheaded_filters(fits: Sequence[Fit]) -> list[list[Expr]]:
    """List each column's filters, less that of its group where the columns' headings give it."""
    groups = {fit.spec.by and fit.spec.by.condition for fit in fits}
    headed = groups if len(groups) > 1 else set()
    return [[node for node in fit.sample.needs.conditions if node not in headed] for fit in fits]


def shared_settings(fits: Sequence[Fit], naming: Naming) -> Iterator[str]:
    """Yield a note on the weights and one on the filter, if all columns have the same."""
    spec, (conditions, *others) = fits[0].spec, unheaded_filters(fits)
    if all(fit.spec.weights == spec.weights for fit in fits):
        yield from weights_note(spec, naming.of)
    if conditions and all(other == conditions for other in others):
        yield f"Sample: {naming.conditions(conditions)}."


def column_notes(fit: Fit, naming: Naming, categories: Mapping[Expr, str]) -> Iterator[str]:
    """Yield the notes on one fit that no row of the table can give."""
    label = partial(_labelled, fit, naming)
    # Rows give a centre's value, but not that it is a mean or a median.
    has_statistic = any(isinstance(where, str) for _, where in fit.spec.center)
    yield from fgls_notes(fit)
    yield from formula_notes(fit.estimator, fit.design, categories, label, has_statistic)
    yield from method_notes(fit, label)


def _labelled(fit: Fit, naming: Naming, name: str) -> str:
    """Return a name with the user's labels in the place of its variables."""
    return naming.within(name, fit.spec.variables) if naming.style.labels else name


def merged(by_column: Iterable[Iterable[str]], names: Sequence[str]) -> Iterator[str]:
    """Yield the notes of all columns, each once. One that holds for only some names them."""
    columns_notes = zip(by_column, names, strict=True)
    pairs = ((note, name) for notes, name in columns_notes for note in dict.fromkeys(notes) if note)
    for note, columns in grouped(pairs).items():
        is_shared = len(columns) == len(names)
        yield note if is_shared else f"{note.removesuffix('.')} ({columns_named(columns)})."


def footed(table: Table, style: Spec, notes: Iterable[str], hints: Iterable[str]) -> Table:
    """Put the user's notes under a table, and then these unless the user wants no others."""
    if style.notes.only:
        return replace(table, notes=style.notes.texts)
    sentences = [*style.notes.texts, *notes, numbers.stars_legend(style.stars)]
    return replace(table, notes=[note for note in sentences if note], hints=list(hints))
