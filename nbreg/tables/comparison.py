"""The table of several fits, as a paper prints it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from nbreg.display import numbers
from nbreg.display.table import Cell, Row, Table
from nbreg.engine.blocked import Array
from nbreg.errors import grouped
from nbreg.fitting import Fit
from nbreg.fitting.columns import EmptyColumn
from nbreg.inference.distributions import Statistic
from nbreg.inference.estimates import Estimates
from nbreg.language.spec import Spec
from nbreg.tables import differences, footer, stacked
from nbreg.tables.adjusted import adjustment_note
from nbreg.tables.estimates import precision
from nbreg.tables.instruments import instrument_rows
from nbreg.tables.naming import Naming, naming_of
from nbreg.tables.notes import hints
from nbreg.tables.stacked import Entry
from nbreg.tables.summary import LEADING, labelled_rows, statistics

_DIFFERENCED = "The regressors are in first differences too."


@dataclass
class Asked:
    """This holds the answers to `estimate` and `test` lines, by their label and then by column."""

    estimates: dict[str, dict[int, Entry]] = field(default_factory=dict)
    tests: dict[str, dict[int, Statistic]] = field(default_factory=dict)
    blanks: list[str] = field(default_factory=list)
    """Why some columns have no answer."""
    notes: list[str] = field(default_factory=list)


def comparison_table(
    fits: Sequence[Fit],
    names: Sequence[str],
    against: Mapping[int, int] | None = None,
    asked: Asked | None = None,
    effects: Mapping[int, Estimates] | None = None,
    adjusted: Sequence[Array] = (),
) -> Table:
    """Return a table with a column for each fit, of its coefficients or of its `effects`.

    `against={1: 0}` marks the cells of the second column that differ from the first's.
    `adjusted` has the adjusted p-values of each column, if the table is to show them.
    """
    naming, asked = naming_of(*fits), asked or Asked()
    style = naming.style
    effects, places = effects or {}, range(len(fits))
    listed = [stacked.list_rows(fit, effects.get(place)) for place, fit in enumerate(fits)]
    for place, p_values in enumerate(adjusted):
        listed[place] = [
            (row, entry if isinstance(entry, str) else (entry[0], entry[1], p_values[entry[1]]))
            for row, entry in listed[place]
        ]
    body = stacked.Body(fits, listed, naming)
    indicators, controls = body.indicators()
    mixed = 0 < len(effects) < len(fits)
    if mixed:
        kinds = ("Marginal effects" if place in effects else "Coefficients" for place in places)
        indicators.append([Cell("Reported"), *map(Cell, kinds)])
    centres = {} if mixed else differences.shared_centres(fits)
    sections = [
        list(body.rows({} if effects else centres)),
        list(_asked_rows(asked, fits, naming)) if asked.estimates or asked.tests else [],
        [*indicators, *differences.setting_rows(fits, names, naming, centres)],
        [
            *_statistic_rows(fits, style),
            *instrument_rows(fits, naming, precision(style, stacked.DIGITS)),
        ],
    ]
    header = _header([fit.spec for fit in fits], names, naming)
    table = Table(
        header,
        [[_marked(row, against or {}) for row in section] for section in sections if section],
        style.title,
        source="; ".join(dict.fromkeys(fit.sample.source.title for fit in fits)),
    )
    what = "average marginal effects" if effects and not mixed else "estimates"
    categories = naming.categories(line.column for line in body.shown)
    notes = [
        differences.legend(fits, naming, what),
        adjustment_note(style, fits) if style.adjust else "",
        *footer.merged(([_DIFFERENCED] if j in body.differenced else [] for j in places), names),
        *footer.merged(
            ([] if j in effects else [footer.scale_note(fits[j])] for j in places), names
        ),
        *footer.shared_settings(fits, naming),
        *footer.merged((footer.column_notes(fit, naming, categories) for fit in fits), names),
        footer.OMITTED if any("omitted" in line.entries.values() for line in body.shown) else "",
        *controls,
        *_asked_notes(asked, bool(effects)),
    ]
    advice = [*footer.merged(map(_hints, fits), names), *asked.blanks]
    return footer.footed(table, style, notes, [*advice, *differences.sample_hint(fits, names)])


def _hints(fit: Fit) -> list[str]:
    """Return a column's hints, less the one that a group leaves out the rows of the others."""
    of_filter = fit.sample.losses[:1] if fit.spec.by and fit.sample.filtered else []
    return [hint for hint in hints(fit) if hint not in of_filter]


def _header(specs: Sequence[Spec], names: Sequence[str], naming: Naming) -> list[Row]:
    """Return a row of the outcomes, each over its run of columns, and a row of their names."""
    outcomes = groupby(spec.formula.outcome for spec in specs)
    return [
        [Cell(), *(naming.cell(outcome, len(list(run))) for outcome, run in outcomes)],
        [Cell(), *(Cell(n, hover=str(s.formula)) for n, s in zip(names, specs, strict=True))],
    ]


def with_empty_columns(
    table: Table, columns: Sequence[Fit | EmptyColumn], names: Sequence[str]
) -> Table:
    """Add a blank column and a note to the table, for each group that has no fit."""
    naming = naming_of(*(column for column in columns if isinstance(column, Fit)))

    def widened(row: Row) -> Row:
        cells = iter(row)
        return [next(cells), *(next(cells) if isinstance(c, Fit) else Cell() for c in columns)]

    pairs = zip(columns, names, strict=True)
    reasons = grouped((c.reason, name) for c, name in pairs if isinstance(c, EmptyColumn))
    notes = [
        f"No model can be fitted for {footer.columns_named(groups)}. {reason}"
        for reason, groups in reasons.items()
    ]
    return replace(
        table,
        header=_header([column.spec for column in columns], names, naming),
        sections=[list(map(widened, section)) for section in table.sections],
        notes=table.notes if naming.style.notes.only else [*notes, *table.notes],
    )


def _asked_notes(asked: Asked, effects: bool) -> Iterator[str]:
    """Yield the notes that explain the rows of `estimate` and `test` lines."""
    if asked.tests:
        yield "Tests have their p-values in brackets."
    yield from dict.fromkeys(asked.notes)
    answers = {"tests": asked.tests, "derived estimates": asked.estimates}
    kinds = [kind for kind, rows in answers.items() if rows]
    if effects and kinds:
        yield f"The {' and '.join(kinds)} concern the coefficients, not the marginal effects."


def _asked_rows(asked: Asked, fits: Sequence[Fit], naming: Naming) -> Iterator[Row]:
    """Yield the rows that answer the `estimate` and `test` lines."""
    places, variables = range(len(fits)), [name for fit in fits for name in fit.spec.variables]
    for text, entries in asked.estimates.items():
        label, by_column = naming.within(text, variables), [entries.get(j, "") for j in places]
        cell = Cell(label, hover=naming.hover(text, label, ()))
        yield from stacked.estimate_rows(cell, by_column, replace(naming.style, adjust=""))
    for text, tests in asked.tests.items():
        null = naming.within(text, variables)
        yield from stacked.test_rows(null, [tests.get(place) for place in places], naming.style)


def _statistic_rows(fits: Sequence[Fit], style: Spec) -> list[Row]:
    """Return a row for each statistic that any fit has, with those of the sample first."""
    digits, has_mean = precision(style, stacked.DIGITS), "mean" in style.show
    rows = labelled_rows([statistics(fit, digits, has_mean) for fit in fits])
    return sorted(rows, key=lambda row: row[0].text not in LEADING)


def _differs(new: Cell, old: Cell) -> bool:
    """Tell whether a cell shows another value. Stars and rounding do not make it another."""
    if new.value is not None and old.value is not None and math.isclose(new.value, old.value):
        return False
    return new.text != old.text


def _marked(row: Row, against: Mapping[int, int]) -> Row:
    """Return the row with each cell marked that differs from the one it is set `against`."""
    cells = list(row)
    for column, reference in against.items():
        new, old = row[column + 1], row[reference + 1]
        if _differs(new, old):
            cells[column + 1] = replace(new, text=new.text or numbers.MISSING, changed=True)
    return cells
