"""What text files and sheets share: a grid of cells, in which the table has to be found."""

import re
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import zip_longest

import numpy as np
import pyarrow as pa

from nbreg.errors import NbregError
from nbreg.sources.checks import MANY_NUMBERS, is_marker
from nbreg.sources.columns import Array, Column, Labels
from nbreg.sources.files import spelling
from nbreg.sources.files.cells import Cells, Dialect, Evidence
from nbreg.sources.files.source import FileSource, Part, fold_name

HEAD_ROWS = 200
"""The rows in which the header and the decimal mark are looked for."""
_WORD = re.compile(r"\D*[^\W\d]")  # a letter that comes before any digit

Row = tuple[int, list[str]]
"""A row's number, as a spreadsheet shows it, and its cells."""


def find_header(head: Sequence[Row], wanted: Collection[str]) -> tuple[tuple[int, int], int]:
    """Return the score and position of the row that names most of `wanted`, then has most words."""
    folded, scores = {fold_name(name) for name in wanted}, []
    for _, cells in head:
        texts = [fold_name(cell) for cell in cells if cell.strip()]
        words = [text for text in texts if _WORD.match(text) and not is_marker(text)]
        scores.append((len(folded.intersection(texts)), len(words)))
    best = max(scores, default=(0, 0))
    return best, scores.index(best) if scores else 0


class GridSource(FileSource):
    """A file whose cells are text, or may be."""

    trusts_points = False

    @abstractmethod
    def blocks(self, places: Sequence[int]) -> Iterator[Part]:
        """Read Arrow arrays of text, or of numbers that are known to be such, as `read` does."""

    def find_table(self, head: Sequence[Row], wanted: Collection[str]) -> None:
        """Find the header and the first row of data, from the first rows that are not empty."""
        if not head:
            raise NbregError(f"{self.address.name} is empty. Save or download it again.")
        position = find_header(head, wanted)[1]
        (self.header_row, self.header_cells), *self.head = head[position:]
        if not self.head and len(head) < HEAD_ROWS:
            raise NbregError(f"{self.address.name} has no rows below its header.")
        self.head = [row for row in self.head if row[0] in self.address.rows]
        cells = np.array(list(zip_longest(*(row for _, row in self.head), fillvalue="")), object).T
        texts = spelling.trimmed(pa.array(cells.ravel(), pa.string()))
        point, comma = (
            spelling.numbers(texts, m).reshape(cells.shape) for m in spelling.DECIMAL_MARKS
        )
        is_number = ~np.isnan(np.fmin(point, comma))
        self._spanning: list[int] = []
        if "rows" not in self.address.options and self.head:
            is_filled = ~spelling.among(texts, [*spelling.MISSING_NUMBER, *self.address.missing])
            is_word = (spelling.matches(texts, r"^\D*\pL") & is_filled).reshape(cells.shape)
            of_numbers = 2 * is_number.sum(axis=0) > len(cells)
            # A header may span the next column, if that has none and is of the same kind.
            self._spanning = [
                place
                for place, header in enumerate(self.header_cells[1 : cells.shape[1]])
                if not header.strip() and cells[0, place + 1].strip()
                if of_numbers[place] == of_numbers[place + 1]
            ]
            self._skip_descriptions((is_word & ~is_number)[:, of_numbers])
        first = self.head[0][0] if self.head else self.header_row + 1
        self.rows = range(max(self.address.rows.start, first), self.address.rows.stop)
        mark = self.address.options.get("decimal") or _decimal_mark(cells, point, comma)
        self.dialect = Dialect(self.address, self.rows.start, mark, self.trusts_points)
        self._evidence: dict[int, Evidence] = {}
        self._gap_markers: dict[str, bool] = {}

    def _skip_descriptions(self, is_word: Array) -> None:
        """Rows below the header with a word in every column of numbers are a part of the header."""
        if is_word.shape[1] > 1 and (skipped := int(is_word.all(axis=1).argmin())):
            self.head = self.head[skipped:]
            options = {**self.address.options, "rows": f"{self.head[0][0]}-"}
            self.address = replace(self.address, options=options)

    def _check_top(self, places: Sequence[int]) -> None:
        """Refuse a first row of numbers that belongs to the header."""
        for place in set(places).intersection(self._spanning):
            as_one = self.address.quoted(rows=f"{self.rows.start}-")
            raise NbregError(
                f"The header {self.headers[place]} of {self.address.name} has two readings: it "
                f"spans several columns, which row {self.header_row + 1} tells apart, or the next "
                "column has no header. Give each column a header of its own, in one row. If it "
                f"names one column, name the data {as_one}."
            )
        if "rows" in self.address.options or not self.head:
            return
        number, cells = self.head[0]
        below = self.address.quoted(rows=f"{number + 1}-")
        texts = [cell.strip() for cell in cells if cell.strip()]
        counted = [str(i + 1) for i in range(len(texts))]
        in_brackets = all(re.fullmatch(r"\((\d|\W*000s?)\)|\(\d\d\)", text) for text in texts)
        in_order = [text.strip("()") for text in texts] == counted
        if (in_brackets and (in_order or "000" in texts[0])) or (in_order and len(texts) > 4):
            raise NbregError(
                f"Row {number:,} of {self.address.name} holds column numbers or units, such as "
                f'"{texts[-1]}". Name the data {below}.'
            )

    def data_rows(self, rows: Array, filled: Array, is_header: Array, above: int) -> Array:
        """Tell which rows are data, from how many cells each fills and which repeat the header.

        A header comes again where files were joined. After a gap or a title it starts another
        table. `above` is the last row of data before these.
        """
        in_table = (rows >= self.rows.start) & (rows < self.rows.stop) & (filled > 0)
        full = np.append(above, rows[in_table & (filled >= min(2, len(self.names)))])
        for row in rows[in_table & is_header] if "rows" not in self.address.options else ():
            if (last := full[full < row].max()) < row - 1:
                first, second = f"{self.rows.start}-{last}", f"{row + 1}-"
                raise NbregError(
                    f"{self.address.name} holds a second table, whose header is in row {row:,}. "
                    f"Name the data {self.address.quoted(rows=first)} for the first, "
                    f"{self.address.quoted(rows=second)} for what follows, or "
                    f"{self.address.quoted(rows=f'{self.rows.start}-')} to pool them."
                )
        return in_table & ~is_header

    def group_by(self, names: Collection[str]) -> None:
        for place in set(map(self.place, names)) - self.keys:
            kept = self._kept.get(place)
            if place in self._evidence and not isinstance(kept, Labels):
                self.check_stamp()  # It was read without its spelling, and has to be read again.
                del self._evidence[place]
                self._kept.pop(place, None)
        super().group_by(names)

    def _parts(self, places: Sequence[int], dialect: Dialect) -> Iterator[Part]:
        for rows, columns, done in self.blocks(places):
            yield Part(rows, {i: Cells(columns[i], rows, dialect) for i in places}, done)

    def _survey(self, places: Sequence[int], parts: Iterable[Part]) -> dict[int, Evidence]:
        """Gather what all the cells of these columns show."""
        evidence = {i: Evidence(self.headers[i], self.dialect, i in self.keys) for i in places}
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            for part in parts if places else ():
                list(pool.map(Evidence.add, evidence.values(), part.columns.values()))
        return evidence

    def read(self, places: Sequence[int]) -> Iterator[Part]:
        self._check_top(places)
        held = list(self._parts(places, self.dialect)) if self.in_memory else []
        new = [place for place in places if held or place not in self._evidence]
        self._evidence |= self._survey(new, held or self._parts(new, self.dialect))
        for rows, cells, done in held or self._parts(places, self.dialect):
            columns = {i: self._converted(self._evidence[i], cells[i]) for i in places}
            yield Part(rows, columns, done)

    def _converted(self, evidence: Evidence, cells: Cells) -> Column:
        """Convert the cells. Among words, a marker such as NA is missing if it is among numbers."""
        column = evidence.convert(cells)
        if not isinstance(column, Labels) or not column.text or "word" not in evidence.signs:
            return column
        levels = enumerate(column.levels.tolist())
        lost = [i for i, t in levels if len(t) <= 4 and is_marker(t) and self._is_among_numbers(t)]
        return replace(column, codes=np.where(np.isin(column.codes, lost), -1, column.codes))

    def _is_among_numbers(self, marker: str) -> bool:
        """Tell whether some column holds this marker, and in all its other rows numbers."""
        if marker not in self._gap_markers:
            marked = {
                place
                for _, columns, _ in self.blocks(range(len(self.headers)))
                for place, texts in columns.items()
                if texts.type == pa.string()
                and spelling.among(spelling.trimmed(texts), [marker]).any()
            }
            places, dialect = sorted(marked), replace(self.dialect, missing=(marker,))
            surveyed = self._survey(places, self._parts(places, dialect)).values()
            self._gap_markers[marker] = any(evidence.has_only_numbers for evidence in surveyed)
        return self._gap_markers[marker]


def _decimal_mark(cells: Array, point: Array, comma: Array) -> str | None:
    """Return the mark that columns of measurements show, if they agree. A few codes show none."""
    shown = set()
    for mark, fits, other in (("point", point, comma), ("comma", comma, point)):
        only = ~np.isnan(fits) & np.isnan(other)
        for place in np.flatnonzero(only.any(axis=0)):
            texts = {text.strip() for text in cells[only[:, place], place]}
            padded = any(re.match(r"0\d", text) for text in texts)  # as the month 01.2024 is
            if len(texts) >= min(MANY_NUMBERS, len(cells) / 2) and not padded:
                shown.add(mark)
                break
    return shown.pop() if len(shown) == 1 else None
