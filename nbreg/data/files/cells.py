"""From a column of cells to numbers, dates or text, by what all of its cells allow."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nbreg.data.checks import MANY_NUMBERS
from nbreg.data.columns import Array, Column, Labels, clean, truths
from nbreg.data.files import spelling
from nbreg.data.files.address import Address
from nbreg.errors import NbregError

MARKS = ("point", "comma")
_MOST_CODES = 100_000  # a column with more distinct fractions holds measurements
_ZEROS = re.compile(r"^0+(?=\d)|0+$")


class Cell(NamedTuple):
    row: int
    text: str

    def __str__(self) -> str:
        text = self.text if len(self.text) <= 40 else f"{self.text[:40]}…"
        return f'"{text}" in row {self.row:,}'


class Cells:
    """Part of a column, as text. Each distinct cell is looked at once."""

    def __init__(self, cells: Iterable[Any], rows: Array) -> None:
        self.rows = rows
        self.codes, found = pd.factorize(np.asarray(cells, object))
        self.levels = [spelling.bare(cell) for cell in found]
        self.present = np.array([cell not in spelling.MISSING_NUMBER for cell in self.levels], bool)

    @cached_property
    def numbers(self) -> Array:
        """A row for each level, and a column for each of `MARKS`."""
        return np.array([spelling.numbers(cell) for cell in self.levels], float).reshape(-1, 2)

    def dates(self, style: str) -> Array:
        texts = pd.Index([str(cell) for cell in self.levels], dtype=object)
        return pd.to_datetime(texts, format=style, errors="coerce").to_numpy("datetime64[us]")

    def first(self, chosen: Any) -> Cell | None:
        """The first cell that is not missing, among the chosen levels."""
        levels = np.flatnonzero(self.present & np.asarray(chosen, bool))
        if not len(levels):
            return None
        return Cell(int(self.rows[np.argmax(self.codes == levels[0])]), str(self.levels[levels[0]]))

    def spread(self, per_level: Array, missing: Any) -> Array:
        return np.append(np.where(self.present, per_level, missing), missing).take(self.codes)


class Evidence:
    """What the cells of a column have shown so far. The size of the parts does not matter."""

    def __init__(
        self, name: str, address: Address, mark: str | None, sure: bool, commas: bool, is_key: bool
    ) -> None:
        """`mark` is the file's decimal mark. Only if `sure` does it settle a cell such as 1.234.

        `is_key` says that the column groups the rows, so that every spelling counts.
        """
        self.is_key = is_key
        self.name, self.address, self.mark, self.commas = name, address, mark, commas
        self.settled = mark if sure else None
        self.filled = 0
        self.spellings: dict[float, str] = {}
        self.has_twins = False
        """Whether outer zeros may tell cells apart, as in the ids 1.1 and 1.10, or 01 and 1."""
        self.top: Cell | None = None
        self.against: dict[str, Cell | None] = dict.fromkeys(MARKS)
        self.misfits = np.zeros(2, int)
        self.two_ways: Cell | None = None
        self.symbols: set[str] = set()
        self.values: set[float] = set()
        self.has_codes = self.has_fractions = False
        self.all_truth = self.all_quantities = True
        self.styles = list(spelling.DATES)

    def add(self, cells: Cells) -> None:
        if (top := cells.first(True)) is None:
            return
        self.top = self.top or top
        point, comma = cells.numbers.T
        misfits = np.isnan(cells.numbers) & cells.present[:, None]
        self.filled += int(cells.spread(cells.present, False).sum())
        self.misfits += misfits[cells.codes[cells.codes >= 0]].sum(axis=0)
        for mark, misfit in zip(MARKS, misfits.T, strict=True):
            self.against[mark] = self.against[mark] or cells.first(misfit)
        # Where commas part the cells, only a comma in a number can be in doubt.
        differ = abs(point) > abs(comma) if self.commas else point != comma
        self.two_ways = self.two_ways or cells.first(~misfits.any(axis=1) & differ)
        values = np.fmin(point, comma)
        self._compare_spellings(cells, values)
        values = values[np.isfinite(values)]
        self.has_fractions |= bool((values % 1).any())
        if len(self.values) < MANY_NUMBERS:
            self.values.update(np.unique(values)[:MANY_NUMBERS].tolist())
        self.has_codes = self.has_codes or any(map(spelling.is_code, cells.levels))
        self.has_twins |= self.is_key and self.has_codes
        texts = [str(cell) for cell, kept in zip(cells.levels, cells.present, strict=True) if kept]
        self.symbols.update(spelling.CURRENCY.findall("".join(texts)))
        self.all_truth &= all(text.lower() in spelling.TRUTH for text in texts)
        self.all_quantities &= all(spelling.QUANTITY.fullmatch(text) for text in texts)
        if not misfits[cells.present].all():
            self.styles = []
        self.styles = [s for s in self.styles if not np.isnat(cells.dates(s)[cells.present]).any()]
        if misfits.any():
            errors = [spelling.SPREADSHEET_ERROR.fullmatch(str(cell)) for cell in cells.levels]
            if error := cells.first([match is not None for match in errors]):
                raise NbregError(
                    f"{self._subject} holds the spreadsheet error {error}. "
                    "Mend its formula, or empty the cell to leave the row out."
                )

    def _compare_spellings(self, cells: Cells, values: Array) -> None:
        for at in np.flatnonzero(np.isfinite(values) & (values != np.floor(values))):
            if self.has_twins or (len(self.spellings) > _MOST_CODES and not self.is_key):
                return
            cell = str(cells.levels[at])
            known = self.spellings.setdefault(values[at], cell)
            self.has_twins = known != cell and _ZEROS.sub("", known) == _ZEROS.sub("", cell)

    @property
    def _subject(self) -> str:
        return f"The column {self.name} of {self.address.name}"

    @property
    def marks(self) -> list[str]:
        """The decimal marks under which every cell is a number."""
        marks = [mark for mark in MARKS if not self.against[mark]]
        if (self.has_codes and not self.has_fractions) or len(self.symbols) > 1:
            return []
        if marks == ["comma"] and self.mark == "point":  # "1,2" may be a list of answers
            return []
        return [self.settled] if self.settled in marks else marks

    @property
    def is_plain(self) -> bool:
        """Whether a parser that knows only the file's decimal mark reads the same numbers."""
        marks = self.marks
        in_doubt = self.has_twins or (len(marks) > 1 and self.two_ways)
        return marks[:1] == [self.mark or "point"] and not in_doubt

    def convert(self, cells: Cells, first_row: int) -> Column:
        """A part of the column, once every part has been added."""
        if marks := self.marks:
            if len(marks) > 1 and self.two_ways:
                raise self._two_numbers(self.two_ways)
            if self.has_twins:
                return replace(self._text(cells, None, marks[0]), spelt=True)
            return cells.spread(cells.numbers[:, MARKS.index(marks[0])], np.nan)
        if self.all_truth:
            codes = [spelling.TRUTH.get(str(cell).lower(), -1) for cell in cells.levels]
            return truths(cells.spread(np.array(codes, int), -1))
        if self.styles:
            return cells.spread(cells.dates(self._date_style()), np.datetime64("NaT", "us"))
        return self._text(cells, self._doubt(first_row), self.settled)

    def _text(self, cells: Cells, doubt: str | None, mark: str | None) -> Labels:
        """With the numbers among the text, as `where` may leave the words out."""
        coded = bool(self.marks) or (self.has_codes and not self.against["point"])
        missing = spelling.MISSING_NUMBER if coded or doubt else spelling.MISSING_TEXT
        texts = [None if cell in missing else clean(cell) for cell in cells.levels]
        merged, levels = pd.factorize(np.array(texts, object))
        codes = np.append(merged, -1).take(cells.codes).astype(np.int32)
        if not self.values:
            return Labels(codes, pd.Index(levels, dtype=object), text=True, doubt=doubt)
        point, comma = cells.numbers.T
        either = np.where((point < comma) | (point > comma), np.nan, np.fmin(point, comma))
        if self.commas:  # as in `add`, only a comma in a number is in doubt
            either = np.where(abs(point) < abs(comma), point, either)
        values = np.full(len(levels) + 1, np.nan)  # the last is for the missing cells
        if len(self.symbols) < 2:
            values[merged] = cells.numbers[:, MARKS.index(mark)] if mark else either
        return Labels(codes, pd.Index(levels, dtype=object), False, values[:-1], True, doubt)

    def _two_numbers(self, cell: Cell) -> NbregError:
        point, comma = spelling.numbers(cell.text)
        return NbregError(
            f"{self._subject} has two readings: {cell} is {point:.15g} with a decimal point, and "
            f"{comma:.15g} with a decimal comma. Name the data "
            f"{self.address.quoted(decimal='point')} or {self.address.quoted(decimal='comma')}."
        )

    def _date_style(self) -> str:
        other = {"day-first": spelling.MONTH_FIRST, "month-first": spelling.DAY_FIRST}
        ruled_out = other.get(self.address.options.get("dates", ""), ())
        styles = [style for style in self.styles if style not in ruled_out] or self.styles
        if {*styles} & {*spelling.DAY_FIRST} and {*styles} & {*spelling.MONTH_FIRST}:
            raise NbregError(
                f"{self._subject} has two readings: dates such as {self.top} may have the day or "
                f"the month first. Name the data {self.address.quoted(dates='day-first')} or "
                f"{self.address.quoted(dates='month-first')}."
            )
        return styles[0]

    def _doubt(self, first_row: int) -> str | None:
        """Why a column that was read as text may have been meant as numbers, with the fix."""
        if len(self.symbols) > 1 and self.all_quantities:
            return f"{self._subject} mixes currencies. Convert it to one."
        if self.all_quantities and self.against["comma"]:
            return (
                f"{self._subject} holds percentages, such as {self.top}, which may be meant as "
                "points or as shares. Format it as plain numbers, and save the file again."
            )
        if not self.against["point"]:
            return None
        if not (word := self.against["comma"]):
            return (
                f"{self._subject} has {self.against['point']}, while other columns have a decimal "
                f"point. If that is a number, name the data {self.address.quoted(decimal='comma')}."
            )
        if self.misfits[0] <= self.misfits[1]:
            word = self.against["point"]
        if word.row == first_row and self.misfits.min() == 1 and len(self.values) > 1:
            rows = self.address.rows_from(word.row + 1)
            return (
                f"{self._subject} holds numbers below {word}. Correct that cell. If it is in a row "
                f"of units, name the data {self.address.quoted(rows=rows)}."
            )
        mostly_numbers = len(self.values) > 1 and 2 * self.misfits.min() < self.filled
        if mostly_numbers or len(self.values) >= MANY_NUMBERS:
            return (
                f"{self._subject} holds numbers, but also {word}. "
                "Correct that cell, or empty it to leave the row out."
            )
        return None
