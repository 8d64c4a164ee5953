"""The balance table, as a paper prints it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from nbreg.analysis.descriptive.balance import Balance, Line
from nbreg.analysis.descriptive.overview import sample_notes
from nbreg.display import numbers
from nbreg.display.table import Cell, Row, Table
from nbreg.errors import listing
from nbreg.fitting.columns import level_heading
from nbreg.language.spec import Spec
from nbreg.tables.estimates import precision
from nbreg.tables.notes import few_clusters
from nbreg.tables.stacked import DIGITS
from nbreg.tables.summary import centred
from nbreg.variance import variance_of
from nbreg.variance.base import FEW_CLUSTERS


def balance_table(balance: Balance, lines: Sequence[Line]) -> Table:
    """Set out the groups' means, their differences from the first group, and the tests."""
    spec, sample, naming, sizes = balance.spec, balance.sample, balance.naming, balance.sizes
    names = [level_heading(balance.key, balance.groups.texts[p], naming.of) for p in balance.order]
    has_gaps = any(sum(summary.n for summary in line.summaries) < sum(sizes) for line in lines)
    if len(names) == 2:
        compared = ["Difference", "p", "Std. difference"]
        meaning = (
            "The difference is the second group less the first. The standardised one divides it "
            "by the root of the groups' average variance."
        )
    else:
        compared = [*(f"{name} − {names[0]}" for name in names[1:]), "p"]
        meaning = "The p-value tests that all groups have the same mean."
    errors = variance_of(spec.se, spec).phrase(lambda name: naming.within(name, spec.variables))
    notes = [
        f"Means have standard deviations in parentheses, and differences have {errors}.",
        meaning,
        *sample_notes(sample, spec, naming),
        numbers.stars_legend(spec.stars),
    ]
    return Table(
        [list(map(Cell, ["", *names, *compared, *(["N"] if has_gaps else [])]))],
        [
            [row for line in lines for row in _rows(line, spec, has_gaps)],
            [[Cell("N"), *(centred(numbers.count_cell(size)) for size in sizes)]],
        ],
        f"Balance by {naming.category(balance.key)}",
        notes=[note for note in notes if note],
        hints=list(_hints(balance, lines, sum(sizes))),
        source=sample.source.title,
    )


def _rows(line: Line, spec: Spec, has_gaps: bool) -> list[Row]:
    """Return the row of means and differences, and the row of their spreads under it."""
    digits = precision(spec, DIGITS)
    stacks = [(summary.mean, summary.sd, "") for summary in line.summaries]
    stacks += [(gap, error, numbers.stars(p, spec.stars)) for gap, error, p in line.differences]
    decimals = _shared_decimals(line, digits)
    top, below = [line.label], [Cell()]
    for value, spread, stars in stacks:
        top.append(numbers.number(value, decimals, stars))
        cell = numbers.number(spread, decimals)
        below.append(Cell() if cell.value is None else replace(cell, text=f"({cell.text})"))
    top.append(numbers.p_cell(line.p_value, digits))
    if len(line.summaries) == 2:
        top.append(numbers.statistic_cell(line.std_difference, digits))
    if has_gaps:
        top.append(numbers.count_cell(sum(summary.n for summary in line.summaries)))
    return [top, below] if any(cell.text for cell in below) else [top]


def _shared_decimals(line: Line, digits: int) -> int:
    """Return the decimals that give the largest mean its digits, and each error two."""
    for_means = (numbers.decimals_needed([s.mean, s.sd], digits) for s in line.summaries)
    if not (needed := [decimals for decimals in for_means if decimals is not None]):
        return digits
    for_errors = (numbers.decimals_needed([e], min(digits, 2)) for e in line.differences[:, 1])
    return numbers.Decimals(max([min(needed), *filter(None, for_errors)]))


def _hints(balance: Balance, lines: Sequence[Line], grouped: int) -> Iterator[str]:
    """Yield the warnings on rows without a group, on missing tests and on few clusters."""
    if lost := balance.sample.n - grouped:
        yield f"{balance.key} is missing in {lost:,} of {balance.sample.counted}."
    if untested := [line.name for line in lines if np.isnan(line.p_value)]:
        yield (
            f"There is no test for {listing(untested)}. A test takes values that vary within the "
            "groups, and enough rows or clusters in each."
        )
    for fit in [line.fit for line in lines if line.fit][:1]:
        way = fit.covariance.clusters
        if way and way.size < FEW_CLUSTERS and not fit.variance.suits_few_clusters:
            yield few_clusters(fit)
