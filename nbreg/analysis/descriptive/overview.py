"""The table that has a row for each variable, with a small picture of its distribution."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from nbreg.analysis.descriptive.distributions import Distribution, distributions, level_summary
from nbreg.analysis.descriptive.variables import MOST_LEVELS, Variable, description_of
from nbreg.design.sample import Sample
from nbreg.design.values import is_kind
from nbreg.display import numbers
from nbreg.display.table import BARS, Cell, Row, Table
from nbreg.errors import count, listing
from nbreg.language.expressions import Name
from nbreg.language.spec import Spec
from nbreg.language.terms import without_c
from nbreg.sources.columns import Array, Labels, level_text
from nbreg.tables.estimates import precision
from nbreg.tables.naming import Naming
from nbreg.tables.notes import weights_note

STATISTICS = ["n", "mean", "sd", "min", "median", "max"]
FEW_LEVELS = 12
"""A table of every column has a row for each level of a category that has at most so many."""


def overview(
    sample: Sample, spec: Spec, variables: Sequence[Variable], most_levels: int = MOST_LEVELS
) -> tuple[pd.DataFrame, Table]:
    """Describe each variable over the rows that have it, and give each level its share."""
    naming, digits = Naming(spec, [sample.source]), precision(spec, 4)
    records, rows = dict[str, list[object]](), list[Row]()
    described = list(zip(variables, distributions(sample, variables, most_levels), strict=True))
    for variable, distribution in described:
        summary, median, weights = distribution
        values = [summary.mean, summary.sd, summary.min, median, summary.max]
        missing, label = sample.n - summary.n, description_of(without_c(variable.node), sample)
        levels = np.nan if variable.groups is None else len(variable.groups)
        is_number = variable.groups is None and not variable.is_date
        numeric = values if is_number else [np.nan] * len(values)
        records[variable.node.label] = [summary.n, *numeric, missing, levels, label]
        listed = variable.order if levels <= most_levels else []
        if is_number:
            cells = _number_cells(values, digits)
        elif variable.is_date:
            cells = [Cell(), Cell(), *map(_date_cell, values[2:])]
        else:
            cells = [Cell(count(int(levels), "level"), span=2), Cell(), Cell(), Cell()]
        if variable.groups is not None:
            weights = weights[listed if len(listed) <= FEW_LEVELS else []]
        name = Cell(naming.of(without_c(variable.node)), hover=label)
        counts = map(numbers.count_cell, (summary.n, missing))
        rows.append([name, *counts, *cells, Cell(_bars(weights)), Cell(label)])
        for place in listed:
            level, median = level_summary(distribution, place)
            values = [level.mean, level.sd, level.min, median, level.max]
            records[variable.level_name(place)] = [level.n, *values, missing, np.nan, ""]
            share = numbers.decimal(level.mean, digits)
            rows.append([variable.level_cell(place, naming), Cell(), Cell(), share, *[Cell()] * 6])
    frame = pd.DataFrame.from_dict(
        records, "index", columns=[*STATISTICS, "missing", "levels", "label"]
    )
    headings = ["", "N", "Missing", "Mean", "Std. dev.", "Min", "Median", "Max", "Distribution"]
    header: Row = [*map(Cell, headings), Cell("Label")]
    if not frame["label"].any():
        header, *rows = (row[:-1] for row in (header, *rows))
    notes = [*sample_notes(sample, replace(spec, weights=spec.counting_weights), naming)]
    if spec.weights and not spec.counting_weights:
        notes.append("Unweighted.")
    if len(rows) > len(variables):
        notes.append("The mean of a level is its share of the rows that have a value.")
    hints = list(_hints(sample, spec, described, most_levels))
    title = "Summary statistics"
    return frame, Table(
        [header], [rows], title, notes=notes, hints=hints, source=sample.source.title
    )


def sample_notes(sample: Sample, spec: Spec, naming: Naming) -> Iterator[str]:
    """Name the weights that the data gives, and the filter."""
    yield from weights_note(spec, naming.of)
    if conditions := sample.needs.conditions:
        yield f"Sample: {naming.conditions(conditions)}."


def _bars(weights: Array) -> str:
    """Draw a histogram in characters, which every format can hold."""
    if not weights.any():
        return ""
    heights, characters = np.array(list(BARS.values())), list(BARS)
    scaled = heights[0] + weights / weights.max() * np.ptp(heights)
    return "".join(characters[place] for place in np.abs(scaled[:, None] - heights).argmin(axis=1))


def _number_cells(values: Sequence[float], digits: int) -> list[Cell]:
    """Format a variable's statistics alike. Fixed decimals hold for an exact mean too."""
    cells = [Cell(numbers.text(v, digits), v if np.isfinite(v) else None) for v in values]
    if isinstance(digits, numbers.Decimals):
        cells[:2] = (numbers.number(value, digits) for value in values[:2])
    return cells


def _date_cell(seconds: float) -> Cell:
    return Cell(
        numbers.MISSING if np.isnan(seconds) else str(np.datetime64(int(seconds), "s"))[:10]
    )


def _hints(
    sample: Sample, spec: Spec, described: Sequence[tuple[Variable, Distribution]], most_levels: int
) -> Iterator[str]:
    """Say what a model would stop at, and how to see what the table leaves out."""
    long = [v.node for v, _ in described if most_levels < len(v.groups or ()) <= MOST_LEVELS]
    if long:
        yield f"For the levels of {listing(long)}, name them, as in describe: {long[0]}."
    for variable, (summary, _, _) in described:
        node, column = variable.node, sample.head.column(variable.node)
        if isinstance(column, Labels) and column.doubt:
            yield column.doubt
        elif is_kind(column, "m"):
            yield f"{node} is a duration, and is shown in days."
        codes = sample.source.labelled_codes(node.name) if isinstance(node, Name) else {}
        for code in (code for code in codes if summary.min <= code <= summary.max):
            yield (
                f'In {node}, {level_text(code)} is labelled "{codes[code]}" and counts as an '
                f"amount. If it is a gap, name the data as "
                f"{sample.source.missing_option(level_text(code))}."
            )
    if spec.weight and not spec.counting_weights:
        yield f"For weighted statistics write weights: sampling {spec.weight}."
    if not sample.source.in_memory:
        yield "Data that is read in parts has no medians."
