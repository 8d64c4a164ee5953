"""CSV and TSV, also compressed. Each row's width is checked here, and pandas reads the values."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice, repeat
from typing import IO, Any

import numpy as np
import pandas as pd

from nbreg.data.columns import Array
from nbreg.data.files import spelling
from nbreg.data.files.cells import Cells
from nbreg.data.files.grid import HEAD_ROWS, GridSource, find_header
from nbreg.data.files.margins import TAIL_ROWS, Row
from nbreg.data.files.source import Batches
from nbreg.errors import NbregError, count, listing

LARGE_BYTES = 500_000_000
LARGE_COMPRESSED_BYTES = 100_000_000
_PART = 1 << 23  # characters that are parsed at a time
_HEAD = 1 << 22
_FILLER = ' \t\n"\x1a'
_SEPARATORS = ",;\t|"
# Before 3.1, pandas' quick parser of floats loses the last digits.
_EXACT = (
    {}
    if tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
    else {"float_precision": "round_trip"}
)
_QUOTED = r'"[^"]*"'


def _unzip(raw: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(raw)
    names = [
        name for name in archive.namelist() if not name.startswith("__MACOSX") and name[-1] != "/"
    ]
    if len(names) != 1 or not names[0].lower().endswith((".csv", ".tsv", ".txt", ".tab")):
        raise NbregError(
            f"The archive holds {listing(names) or 'nothing'}, not one CSV file. "
            "Unpack it, and name the file that you want."
        )
    return archive.open(names[0])


COMPRESSED: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _unzip,
}


class DelimitedSource(GridSource):
    kind = "a CSV file"
    options = ("rows", "totals", "decimal", "dates", "encoding", "stream")
    damage = (
        EOFError,
        lzma.LZMAError,
        zipfile.BadZipFile,
        zlib.error,
        pd.errors.ParserError,
        csv.Error,
    )

    def open(self, wanted: Collection[str]) -> Sequence[str]:
        with self._text() as (text, _):
            lines = text.readlines(_HEAD)
        if "\0" in "".join(lines[:1]):
            raise self._not_text()
        stated = re.fullmatch(r'"?sep=(.)"?\W*', lines[0]) if lines else None
        heads = {
            sep: _head(lines, sep, bool(stated)) for sep in (stated[1] if stated else _SEPARATORS)
        }
        self._sep = max(heads, key=lambda sep: find_header(heads[sep], wanted)[0])
        self.commas = self._sep == ","
        headers = self.find_table(heads[self._sep], wanted)
        self._width = len(headers)
        same = (
            line for line in lines if _head([line], self._sep, False) == [(1, self.header_cells)]
        )
        self._header_lines = [mark + line for line in islice(same, 1) for mark in ("", "\ufeff")]
        self._idle_quotes = re.compile(f'[^"]*+(?:"[^"\n{re.escape(self._sep)}]*+"[^"]*+)*+')
        self._bare_na = _quotes_all_text(lines[:HEAD_ROWS])
        return headers

    def is_large(self) -> bool:
        packed = self.address.path.suffix.lower() in COMPRESSED
        return self.address.path.stat().st_size > (
            LARGE_COMPRESSED_BYTES if packed else LARGE_BYTES
        )

    @contextmanager
    def _text(self) -> Iterator[tuple[IO[str], Callable[[], float]]]:
        """The file's text, and a function that tells how much of it has been read."""
        path = self.address.path
        unpack = COMPRESSED.get(path.suffix.lower(), lambda raw: raw)
        encoding = self.address.options.get("encoding", "utf-8-sig")
        size = path.stat().st_size or 1
        with path.open("rb") as raw, io.TextIOWrapper(unpack(raw), encoding) as text:
            try:
                yield text, lambda: raw.tell() / size
            except UnicodeError:
                raise self._not_text() from None

    def _not_text(self) -> NbregError:
        return NbregError(
            f"{self.address.name} is not text in {self.address.options.get('encoding', 'UTF-8')}. "
            'Save it as "CSV UTF-8", or name its encoding, as in '
            f"{self.address.quoted(encoding='cp1252')} (Windows in western languages) or utf-16. "
            "If it is a workbook or another kind of file, give it that kind's extension."
        )

    def batches(self, places: Sequence[int]) -> Batches:
        most, last = self.address.chunk_rows, deque[tuple[int, str]](maxlen=TAIL_ROWS)
        with self._text() as (text, share):
            for numbers, lines in self._records(text):
                last.extend(zip(numbers[-TAIL_ROWS:], lines[-TAIL_ROWS:], strict=True))
                if not self.scanned:
                    self.subtotals.scan(
                        numbers, lines, self._sep, lambda line: _split([line], self._sep)
                    )
                for at in range(0, len(lines), most):
                    part, rows = lines[at : at + most], np.array(numbers[at : at + most])
                    yield len(part), self._parse(part, rows, places), share()
        self.tail = [(number, _split([line], self._sep)) for number, line in last]
        if not last:
            yield 0, {i: Cells([], np.arange(0)) for i in places}, 1.0

    def _records(self, text: IO[str]) -> Iterator[tuple[Sequence[int], list[str]]]:
        """The numbers and texts of the rows of data, a block at a time."""
        start, first, stop = 1, self.rows.start, self.rows.stop
        while start < stop and (block := text.readlines(_PART)):
            within = slice(max(first - start, 0), stop - start)
            if self._are_plain(block) and not any(h in block[within] for h in self._header_lines):
                yield range(start, start + len(block))[within], block[within]
                start += len(block)
                continue
            numbers, lines, rest = [], [], iter(block)
            for number, line in zip(range(start, stop), rest, strict=False):
                cells = None
                if not self._has_width(line):
                    line, cells = self._finish(number, line, chain(rest, text))
                filled = line.strip(_FILLER + self._sep)
                if number >= first and filled and line not in self._header_lines:
                    if cells is not None:
                        self._check_width(number, cells)
                    numbers.append(number)
                    lines.append(line)
            yield numbers, lines
            start = number + 1

    def _has_width(self, line: str) -> bool:
        """Whether its separators alone show that a line is one row of the right width."""
        return line.count(self._sep) == self._width - 1 and self._quotes_are_idle(line)

    def _are_plain(self, lines: list[str]) -> bool:
        """The same of many lines at once, none of which may be empty."""
        return (
            set(map(str.count, lines, repeat(self._sep))) == {self._width - 1}
            and all(map(str.strip, lines, repeat(_FILLER + self._sep)))
            and self._quotes_are_idle("".join(lines))
        )

    def _quotes_are_idle(self, text: str) -> bool:
        """Whether no quotation holds a separator or the end of a line."""
        return '"' not in text or bool(self._idle_quotes.fullmatch(text))

    def _finish(self, number: int, line: str, text: Iterable[str]) -> tuple[str, list[str]]:
        """The text and cells of the row that starts with `line`, which may go on inside quotes."""
        taken = []

        def lines() -> Iterator[str]:
            for each in chain([line], text):
                taken.append(each)
                yield each
            raise csv.Error

        try:
            cells = _split(lines(), self._sep)
        except csv.Error:
            raise NbregError(
                f"Row {number:,} of {self.address.name} opens a quotation that does not end. "
                "Mend that row. If the file is cut off, save or download it again."
            ) from None
        if len(taken) > 1 and _swallows_rows(taken, self._sep):
            raise NbregError(
                f"Row {number:,} of {self.address.name} has a stray quotation mark, which would "
                f"make one cell of {len(taken):,} lines. Remove it, or save the file with quotes "
                "around all text."
            )
        return "".join(taken), cells

    def _check_width(self, number: int, cells: list[str]) -> None:
        """pandas would pad a short row, and cut a long one, in silence."""
        if len(cells) < self._width:
            first = self.first_row
            rows = f"{first}-{number - 1}" if number > first else f"{number + 1}-"
            fix = (
                "If the file is cut off, save or download it again. "
                f"If the row is a note, name the data {self.address.quoted(rows=rows)}."
            )
        elif "".join(cells[self._width :]).strip():
            fix = f"Give each column a header, and put quotes around cells that hold {self._sep!r}."
        else:
            return
        raise NbregError(
            f"Row {number:,} of {self.address.name} has {count(len(cells), 'cell')}, "
            f"and the header has {self._width}. {fix}"
        )

    def _parse(self, lines: list[str], rows: Array, places: Sequence[int]) -> dict[int, Any]:
        if not places:
            return {}
        text = "".join(lines)
        if self._bare_na and "NA" in text:
            edge = f"[^{re.escape(self._sep)}\n]"
            text = re.sub(f"({_QUOTED})|(?<!{edge})NA(?!{edge})", r"\1", text)
        frame = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=self._sep,
            header=None,
            usecols=places,
            dtype={i: object for i in places if i not in self.quick},
            decimal="," if self.mark == "comma" else ".",
            keep_default_na=False,
            na_values={i: list(spelling.MISSING_NUMBER) for i in self.quick},
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
            **_EXACT,
        )
        if len(frame) != len(lines):
            raise pd.errors.ParserError("the quotes do not pair up")
        return {i: _part(frame[i], rows, i in self.quick) for i in places}


def _part(series: pd.Series, rows: Array, quick: bool) -> Array | Cells:
    if series.dtype.kind in "iuf":
        return series.to_numpy(float)
    return Cells(series.map(str, na_action="ignore") if quick else series, rows)


def _split(lines: Iterable[str], sep: str) -> list[str]:
    return next(csv.reader(lines, delimiter=sep, skipinitialspace=True))


def _swallows_rows(lines: list[str], sep: str) -> bool:
    """Whether a quotation over several lines ends in mid-cell, or its lines are rows themselves."""
    try:
        next(csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    first, *others = (line.strip("\n").split(sep) for line in lines)
    places = [i for i, cell in enumerate(first) if not np.isnan(spelling.numbers(cell)).all()]
    return all(len(cells) == len(first) for cells in others) and any(
        not np.isnan(spelling.numbers(others[-1][i])).all() for i in places
    )


def _head(lines: list[str], sep: str, skip_first: bool) -> list[Row]:
    """The first rows that are not empty, as far as they can be read with this separator."""
    rows = enumerate(csv.reader(lines, delimiter=sep, skipinitialspace=True), 1)
    head: list[Row] = []
    with suppress(csv.Error):
        filled = (row for row in islice(rows, skip_first, None) if "".join(row[1]).strip())
        head.extend(islice(filled, HEAD_ROWS))
    return head


def _quotes_all_text(lines: list[str]) -> bool:
    """Whether all text is in quotes, as R writes it. A bare NA is then missing among words too."""
    bare = re.sub(f"{_QUOTED}|NaN|NA|TRUE|FALSE|Inf|\\de", "", "".join(lines))
    return '"' in "".join(lines[1:]) and not any(letter.isalpha() for letter in set(bare))
