"""Rows at the top and bottom of a table that hold numbers and are not data."""

import re
from collections.abc import Iterable, Sequence
from math import isclose, isnan
from typing import Any

import numpy as np

from nbreg.data.columns import Array
from nbreg.data.files import spelling
from nbreg.data.files.address import Address
from nbreg.data.files.subtotals import LongGroups, Subtotals, subtotal_error
from nbreg.errors import NbregError

TAIL_ROWS = 30
"""The last rows, in which totals and the notes below them are looked for."""
_TOTAL = re.compile(
    r"(grand ?)?(totals?|totale|sum|summe|(ins)?gesamt|average|mean|median)\W*|合計|合计",
    re.IGNORECASE,
)
_THOUSANDS = re.compile(r"[(\[]\W*000s?[)\]]")

Row = tuple[int, Sequence[Any]]
"""A row's number, as a spreadsheet shows it, and its cells."""


def check_column_numbers(row: Row, address: Address) -> None:
    """Refuse a first row of (1), (2), (3) or (000), which would pass for negative numbers."""
    texts = [text for cell in row[1] if (text := str(cell).strip())]
    counted = [str(i + 1) for i in range(len(texts))]
    if (
        (len(texts) > 1 and texts == [f"({i})" for i in counted])
        or (len(texts) > 4 and texts == counted)
        or all(map(_THOUSANDS.fullmatch, texts))
    ):
        raise NbregError(
            f"Row {row[0]:,} of {address.name} holds column numbers or units, such as "
            f'"{texts[-1]}". Name the data {address.quoted(rows=address.rows_from(row[0] + 1))}.'
        )


class Totals:
    """The sums of some columns over a pass, by which a row of totals is known without its label."""

    def __init__(self, places: Sequence[int], comma: bool, address: Address) -> None:
        self.side, self.address = int(comma), address
        self.sums = {i: np.zeros(3) for i in places}
        self.groups = {i: LongGroups() for i in places}

    def add(self, place: int, values: Array) -> None:
        self.sums[place] += _sums(values)
        self.groups[place].add(values)

    def check(
        self, head: Sequence[Row], tail: Sequence[Row], subtotals: Subtotals, names: Sequence[str]
    ) -> None:
        """Refuse subtotals, and then totals above or below the data."""
        address = self.address
        seen = list(dict([*head, *tail]).values())
        top, bottom = self._outermost(head, seen), self._outermost(tail[::-1], seen)
        subtotals.add(head)
        subtotals.add(tail)
        subtotals.check(top, bottom, tail[-1][0] if tail else 0, address)
        for place, groups in self.groups.items():
            groups.check(names[place], address)
        if (number := bottom or top) is None:
            return
        rows = f"{head[0][0]}-{number - 1}" if number > head[0][0] and bottom else None
        raise NbregError(
            f"Row {number:,} of {address.name} looks like totals. Name the data "
            f"{address.quoted(rows=rows or address.rows_from(number + 1))} to leave it out, or "
            f"{address.quoted(totals='keep')} if it is data."
        )

    def _outermost(self, rows: Iterable[Row], seen: list[Sequence[Any]]) -> int | None:
        """From an end of the table inwards, past any notes: the last of the totals before data."""
        found, rest = None, {i: sums.copy() for i, sums in self.sums.items()}
        for number, cells in rows:
            values = [spelling.numbers(spelling.bare(cell))[self.side] for cell in cells]
            own = {i: values[i] for i in rest if i < len(values) and not isnan(values[i])}
            for i, value in own.items():
                rest[i] -= _sums(np.array([value]))
            words = [i for i, value in enumerate(values) if isnan(value)]
            if any(_TOTAL.fullmatch(cells[i].strip()) for i in words) and _counts_twice(own, rest):
                sign = "a grand total, and the other rows add up to more, as they do with subtotals"
                raise subtotal_error(number, sign, self.address)
            if _is_named(cells, words, seen) or (words and _adds_up(own, rest)):
                found = number
            elif own or (not rest and len(words) < len(values)):
                break
        return found


def _sums(values: Array) -> Array:
    """The sum, the sum without signs, and how many values add to them."""
    values = values[np.isfinite(values)]
    with np.errstate(over="ignore", invalid="ignore"):
        return np.array([values.sum(), np.abs(values).sum(), np.count_nonzero(values)])


def _is_named(cells: Sequence[Any], words: list[int], seen: list[Sequence[Any]]) -> bool:
    """Whether a row's first word says totals, and is no category that other rows have too."""
    at = next((i for i in words if cells[i].strip()), None)
    if at is None or not _TOTAL.fullmatch(cells[at].strip()):
        return False
    return sum(cells[at] in row[at : at + 1] for row in seen) == 1


def _counts_twice(own: dict[int, float], rest: dict[int, Array]) -> bool:
    """Whether a column adds up to two or three times its total: one or two levels of subtotals."""
    return any(
        rest[i][2] > 5 and value and isclose(times * value, rest[i][0], rel_tol=1e-4)
        for i, value in own.items()
        for times in (2, 3)
    )


def _adds_up(own: dict[int, float], rest: dict[int, Array]) -> bool:
    """Whether each number is its column's sum. Whole numbers of both signs may be so by chance."""
    if not all(isclose(value, rest[i][0], rel_tol=1e-4) for i, value in own.items()):
        return False
    return any(
        rest[i][2] > 3 and (value % 1 or isclose(abs(value), rest[i][1], rel_tol=1e-4))
        for i, value in own.items()
    )
