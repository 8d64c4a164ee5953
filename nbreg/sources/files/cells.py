"""From a column of text to numbers, dates, truth values or labels.

One rule decides. A reading holds if it fits every cell that is not missing. If several hold and
disagree, the user is asked. If none holds, the column is text.
"""

import re
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nbreg.errors import NbregError
from nbreg.sources.columns import TIME_OF_DAY, Array, Column, Labels, clean, truths
from nbreg.sources.files import spelling
from nbreg.sources.files.address import Address
from nbreg.sources.files.spelling import DECIMAL_MARKS, Texts, among, matches


class Example(NamedTuple):
    """One cell, for a message."""

    row: int
    text: str

    def __str__(self) -> str:
        return f'"{self.text[:40]}{"…" if self.text[40:] else ""}" in row {self.row:,}'


@dataclass(frozen=True)
class Dialect:
    """How a whole file writes its numbers."""

    address: Address
    first_row: int
    decimal_mark: str | None
    """The kind of decimal mark, if the user or a column of measurements has settled it."""
    trusts_points: bool
    """Whether 1.234 is a fraction in any case, as it is where commas part the cells."""
    missing: tuple[str, ...] = ()
    """Markers that count as missing, besides the usual ones and the user's."""

    def without_row(self, row: int) -> str:
        """Name the data so that it starts after this row, if that is its first, or else ends."""
        below, above = self.address.rows_from(row + 1), f"{self.first_row}-{row - 1}"
        return self.address.quoted(rows=below if row <= self.first_row else above)


class Cells:
    """Some rows of a column: text, or numbers where the reader knew them to be such."""

    def __init__(self, texts: Texts, rows: Array, dialect: Dialect) -> None:
        self.texts, self.rows, self.dialect = texts, rows, dialect
        self.missing = (*spelling.MISSING_NUMBER, *dialect.address.missing, *dialect.missing)
        self.is_text = texts.type == pa.string()
        self._readings: dict[str, Array] = {}

    @cached_property
    def has_marks(self) -> bool:
        return spelling.may_hold(self.texts, b".,")

    @cached_property
    def plain(self) -> Array | None:
        """The numbers, if every cell is missing or a plain number. This is the quick way."""
        texts, mark = self.texts, self.dialect.decimal_mark
        if self.has_marks and mark == "comma" and not matches(texts, r"\.\d").any():
            texts = pc.replace_substring(texts, ",", ".")
        elif self.has_marks and mark != "point" and (mark or not self.dialect.trusts_points):
            return None
        return spelling.plain_numbers(texts, self.missing)

    def only(self, position: int) -> "Cells":
        """Return the cell at this position alone."""
        one = slice(position, position + 1)
        return Cells(self.texts[one], self.rows[one], self.dialect)

    @cached_property
    def _encoded(self) -> Any:
        return pc.dictionary_encode(self.texts.combine_chunks(), null_encoding="encode")

    @cached_property
    def levels(self) -> Texts:
        """Each distinct cell, which is then looked at only once."""
        return spelling.trimmed(self._encoded.dictionary.fill_null(""))

    @cached_property
    def present(self) -> Array:
        """Which levels are not missing, if the column is not text."""
        return ~among(self.levels, self.missing)

    def spread(self, per_level: Array) -> Array:
        """Give each row the value of its level."""
        return per_level.take(np.asarray(self._encoded.indices))

    def read(self, reading: str) -> Array:
        """Return each level's value, NaN or NaT by a mark, a date style, "truth" or "time"."""
        if reading not in self._readings:
            texts = pc.if_else(self.present, self.levels, None)
            if reading in DECIMAL_MARKS:
                values = spelling.numbers(texts, reading)
            elif reading == "truth":
                places = pc.index_in(pc.utf8_lower(texts), pa.array(["false", "true"]))
                values = np.asarray(pc.cast(places, pa.float64()))
            elif reading == "time":
                values = np.where(matches(texts, f"(?i)^{TIME_OF_DAY.pattern}$"), 0, np.nan)
            else:
                first_year = int(self.dialect.address.options.get("years", "2000")[:4])
                values = spelling.dates(texts.fill_null(""), reading, first_year)
            self._readings[reading] = values
        return self._readings[reading]

    def first(self, chosen: Array) -> Example | None:
        """Return the first cell that is not missing, among the chosen levels."""
        if not (chosen := chosen & self.present).any():
            return None
        row = self.rows[self.spread(chosen).argmax()]
        return Example(int(row), self.levels[chosen.argmax()].as_py())


_BEST_GRADE = 10
_SIGNS = {
    "code": spelling.CODE,
    "short year": spelling.SHORT_YEAR,
    "grade": r"^(\d|10)-$",
    "error": spelling.SPREADSHEET_ERROR,
    "digit": r"\d",
    "word": r"\pL",
}
"""Patterns that bear on a reading if any cell has them."""


class Evidence:
    """What the cells of one column have shown so far, in whatever parts they came."""

    def __init__(self, name: str, dialect: Dialect, is_key: bool) -> None:
        """`is_key` says that the column groups the rows, so that every spelling counts."""
        self.dialect, self.address, self.is_key = dialect, dialect.address, is_key
        self.subject = f"The column {name} of {self.address.name}"
        self.readings = [*DECIMAL_MARKS, "truth", "time", *spelling.DATES]
        self.misfits: dict[str, Example] = {}
        self.signs: dict[str, Example] = {}
        self.has_fractions, self.largest = False, 0.0
        self.currencies: set[str] = set()
        self.spellings: set[str] = set()

    def add(self, cells: Cells) -> None:
        """Take in the next rows."""
        if not cells.is_text:
            return
        if not self.is_key and (plain := cells.plain) is not None and not np.isnan(plain).all():
            marks = [self.dialect.decimal_mark or "point"] if cells.has_marks else DECIMAL_MARKS
            self.readings = [reading for reading in self.readings if reading in marks]
            self._note_values(plain)
            return
        for sign, pattern in _SIGNS.items():
            self._note(sign, cells.first(matches(cells.levels, pattern)))
        if not cells.present.any():
            return
        # Most readings fail at the first cell, and are then not tried on the others.
        for tried in (cells.only(int(cells.spread(cells.present).argmax())), cells):
            for reading in dict.fromkeys([*DECIMAL_MARKS, *self.readings]):
                if misfit := tried.first(pd.isna(tried.read(reading))):
                    self.misfits.setdefault(reading, misfit)
                    self.readings = [other for other in self.readings if other != reading]
        point, comma = map(cells.read, DECIMAL_MARKS)
        self._note("two numbers", cells.first(self._differ(point, comma)))
        self._note_values(values := np.fmin(point, comma))
        numeric = cells.levels.filter(~np.isnan(values))
        priced = numeric.filter(matches(numeric, spelling.CURRENCY)).to_pylist()
        self.currencies.update(re.findall(spelling.CURRENCY, "".join(priced)))
        if self.is_key and self._decimal_marks:
            self.spellings.update(_ids(numeric))

    def _note_values(self, values: Array) -> None:
        self.has_fractions = self.has_fractions or spelling.has_fractions(values)
        self.largest = np.fmax.reduce(abs(values), initial=self.largest)

    def _note(self, sign: str, example: Example | None) -> None:
        if example:
            self.signs.setdefault(sign, example)

    def _differ(self, point: Array, comma: Array) -> Array:
        """Tell which cells are in doubt, since the two decimal marks make two numbers of them."""
        return (abs(point) > abs(comma)) | (
            (abs(point) < abs(comma)) & (not self.dialect.trusts_points)
        )

    @property
    def _ambiguity(self) -> str | None:
        """Why cells that all look like numbers may be on no one scale."""
        if len(self.currencies) > 1:
            return f"{self.subject} mixes currencies. Convert it to one."
        if "grade" in self.signs and self.largest <= _BEST_GRADE:
            return (
                f"{self.subject} has two readings: {self.signs['grade']} is a grade, or a negative "
                "number. For numbers, put the minus first."
            )
        return None

    @property
    def _decimal_marks(self) -> list[str]:
        """The decimal marks under which every cell is a number."""
        marks, mark = [r for r in self.readings if r in DECIMAL_MARKS], self.dialect.decimal_mark
        is_code = "code" in self.signs and not self.has_fractions
        is_list = marks == ["comma"] and mark == "point"  # "1,2" may be two answers
        if is_code or is_list or self._ambiguity:
            return []
        return [mark] if mark in marks else marks

    @property
    def has_only_numbers(self) -> bool:
        return bool(self.largest and DECIMAL_MARKS.keys() & self.readings)

    @cached_property
    def _has_twins(self) -> bool:
        """Whether two spellings of an id are one number, as 1.1 and 1.10, or 1E2 and 100, are."""
        values = spelling.numbers(pa.array(self.spellings, pa.string()), self._decimal_marks[0])
        return len(np.unique(values)) < len(values)

    def convert(self, cells: Cells) -> Column:
        """Return some rows of the column, once all rows have been added."""
        if not cells.is_text:
            return cells.texts.to_numpy()
        if error := self.signs.get("error"):
            raise NbregError(
                f"{self.subject} holds the spreadsheet error {error}. "
                "Mend its formula, or empty the cell to leave the row out."
            )
        if marks := self._decimal_marks:
            if len(marks) > 1 and (cell := self.signs.get("two numbers")):
                point, comma = (
                    spelling.numbers(pa.array([cell.text]), m)[0] for m in DECIMAL_MARKS
                )
                reason = f"{cell} is {point:.15g} with a decimal point, and {comma:.15g} with a "
                raise self._two_readings(f"{reason}decimal comma", "decimal", list(DECIMAL_MARKS))
            if self.is_key and self._has_twins:
                return replace(self._labels(cells, _ids(cells.levels)), spelt=True)
            is_quick = not self.is_key and marks[0] == (self.dialect.decimal_mark or "point")
            if is_quick and cells.plain is not None:
                return cells.plain
            return cells.spread(cells.read(marks[0]))
        if "truth" in self.readings:
            return truths(cells.spread(np.nan_to_num(cells.read("truth"), nan=-1).astype(np.int8)))
        if styles := [reading for reading in self.readings if reading in spelling.DATES]:
            return cells.spread(cells.read(self._date_style(styles)))
        labels = self._labels(cells, cells.levels.to_pylist())
        if "time" in self.readings:
            return replace(labels, values=None)  # Labels reads a time of day as hours.
        return replace(labels, doubt=self._ambiguity or self._doubt)

    def _labels(self, cells: Cells, texts: list[str]) -> Labels:
        """Return text, with the value of each number in it, as `where` may leave the words out."""
        absent = ~cells.present if self.readings else among(cells.levels, spelling.MISSING_TEXT)
        cleaned = np.array([clean(text) for text in texts], object)
        merged, levels = pd.factorize(np.where(absent, np.array(None), cleaned))
        point, comma = map(cells.read, DECIMAL_MARKS)
        either = np.where(self._differ(point, comma), np.nan, np.fmin(point, comma))
        values = np.full(len(levels) + 1, np.nan)  # the last is for the missing cells
        values[merged] = (
            cells.read(self.dialect.decimal_mark) if self.dialect.decimal_mark else either
        )
        if self._ambiguity:
            values[:] = np.nan
        codes = cells.spread(merged.astype(np.int32))
        return Labels(codes, pd.Index(levels, dtype=object), values=values[:-1], text=True)

    def _date_style(self, styles: list[str]) -> str:
        options, this_year = self.address.options, date.today().year
        other = {"day-first": spelling.MONTH_FIRST, "month-first": spelling.DAY_FIRST}
        styles = [s for s in styles if s not in other.get(options.get("dates", ""), ())] or styles
        if len(styles) > 1 and {*styles} & {*spelling.DAY_FIRST}:
            cell = self.signs["digit"]
            reason = f"dates such as {cell} may have the day or the month first"
            raise self._two_readings(reason, "dates", list(other))
        if (short := self.signs.get("short year")) and "years" not in options:
            reason = f"{short} does not say its century"
            centuries = [f"{this_year - 99}-{this_year}", "2000-2099"]
            raise self._two_readings(reason, "years", centuries)
        return styles[0]

    def _two_readings(self, reason: str, option: str, values: list[str]) -> NbregError:
        first, second = (self.address.quoted(**{option: value}) for value in values)
        return NbregError(
            f"{self.subject} has two readings: {reason}. Name the data {first} or {second}."
        )

    @property
    def _doubt(self) -> str | None:
        """What to say if this text turns out to be meant as numbers."""
        point, comma = (self.misfits.get(mark) for mark in DECIMAL_MARKS)
        if not point or not (self.largest or "digit" in self.signs):
            return None
        if not comma:
            return (
                f"{self.subject} has {point}, while other columns have a decimal point. If that "
                f"is a number, name the data {self.address.quoted(decimal='comma')}."
            )
        word = self.misfits.get(self.dialect.decimal_mark or "") or max(point, comma)
        if word.text.endswith("%"):
            return (
                f"{self.subject} holds percentages, such as {word}, which may be meant as points "
                "or as shares. Format it as plain numbers, and save the file again."
            )
        missing = self.address.with_missing(word.text[:40])
        return (
            f"{self.subject} holds numbers, but also {word}. Correct that cell. If its row holds "
            f"units or notes, name the data {self.dialect.without_row(word.row)}, and if it "
            f"stands for no value, {missing}."
        )


def _ids(texts: Texts) -> list[str]:
    """Spell ids as they stand, but for the .0 that a program adds to whole numbers with gaps."""
    return pc.replace_substring_regex(texts, r"[.,]0$", "").to_pylist()
