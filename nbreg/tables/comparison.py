"""The table of several fits, as a paper prints it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from nbreg.display import numbers
from nbreg.display.table import Cell, Row, Table
from nbreg.fitting import Fit
from nbreg.inference.distributions import Statistic
from nbreg.inference.estimates import Estimates
from nbreg.language.spec import Spec
from nbreg.tables import differences, stacked
from nbreg.tables.naming import Naming, shared_style
from nbreg.tables.stacked import Entry
from nbreg.tables.summary import LEADING, statistics


@dataclass
class Asked:
    """The answers to `estimate` and `test` lines, by their label and then by column."""

    estimates: dict[str, dict[int, Entry]] = field(default_factory=dict)
    tests: dict[str, dict[int, Statistic]] = field(default_factory=dict)


def comparison_table(
    fits: Sequence[Fit],
    names: Sequence[str],
    against: Mapping[int, int] | None = None,
    asked: Asked | None = None,
    effects: Sequence[Estimates] = (),
) -> Table:
    """A column for each fit, with its coefficients or, if they are given, its `effects`.

    `against={1: 0}` marks the cells of the second column that differ from the first's.
    """
    style = shared_style([fit.spec for fit in fits])
    naming, asked = Naming(style, [fit.sample.source for fit in fits]), asked or Asked()
    listed = map(stacked.effects, fits, effects) if effects else map(stacked.coefficients, fits)
    body = stacked.Body(fits, list(listed), naming)
    indicators, controls = body.indicators()
    sections = [
        list(body.rows({} if effects else differences.shared_centres(fits))),
        list(_asked_rows(asked, fits, naming)),
        [*indicators, *differences.setting_rows(fits, names, naming)],
        _statistic_rows(fits, style),
    ]
    outcomes = groupby(fit.design.outcome for fit in fits)
    header = [
        [Cell(), *(naming.cell(outcome, len(list(own))) for outcome, own in outcomes)],
        [Cell(), *(Cell(n, hover=str(f.spec.formula)) for n, f in zip(names, fits, strict=True))],
    ]
    what = "average marginal effects" if effects else "estimates"
    tests = "Tests have their p-values in brackets." if asked.tests else ""
    notes = [*differences.footer(body, names, what), *controls, tests]
    sources = dict.fromkeys(fit.sample.source.title for fit in fits)
    return Table(
        header,
        [[_marked(row, against or {}) for row in section] for section in sections if section],
        style.title,
        notes=[note for note in (*notes, numbers.stars_legend(style.stars)) if note],
        hints=list(differences.sample_hint(fits, names)),
        source="; ".join(sources),
    )


def _asked_rows(asked: Asked, fits: Sequence[Fit], naming: Naming) -> Iterator[Row]:
    places, variables = range(len(fits)), [name for fit in fits for name in fit.spec.variables]
    for text, entries in asked.estimates.items():
        label, each = naming.within(text, variables), [entries.get(at, "") for at in places]
        cell = Cell(label, hover=naming.hover(text, label, ()))
        yield from stacked.estimate_rows(cell, each, naming.style)
    for text, tests in asked.tests.items():
        null = naming.within(text, variables)
        yield from stacked.test_rows(null, [tests.get(at) for at in places], naming.style)


def _statistic_rows(fits: Sequence[Fit], style: Spec) -> list[Row]:
    found = [statistics(fit, style.digits or stacked.DIGITS, "mean" in style.show) for fit in fits]
    labels = sorted({label: 0 for own in found for label in own}, key=lambda x: x not in LEADING)
    return [[Cell(label), *(own.get(label, Cell()) for own in found)] for label in labels]


def _marked(row: Row, against: Mapping[int, int]) -> Row:
    cells = list(row)
    for column, reference in against.items():
        new, old = row[column + 1], row[reference + 1]
        if (new.text, new.stars) != (old.text, old.stars):
            cells[column + 1] = replace(new, text=new.text or numbers.MISSING, changed=True)
    return cells
