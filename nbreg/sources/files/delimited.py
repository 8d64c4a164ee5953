"""Text with commas, semicolons, tabs, bars or spaces between its cells, also compressed."""

import csv
import io
import json
import lzma
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nbreg.errors import NbregError, count
from nbreg.sources.columns import Array, clean, read_number
from nbreg.sources.files import spelling
from nbreg.sources.files.address import COMPRESSED
from nbreg.sources.files.grid import HEAD_ROWS, GridSource, Row, find_header
from nbreg.sources.files.source import Part

LARGE_BYTES = 500_000_000
LARGE_COMPRESSED_BYTES = 100_000_000

_BLOCK_BYTES = 1 << 21
_SEPARATORS = ",;\t| "
_QUOTED = r'"[^"]*"'
_R_LETTERS = rf"{_QUOTED}|NaN|NA|TRUE|FALSE|Inf|\de"  # where letters stand in a file from R


class DelimitedSource(GridSource):
    """pyarrow parses the rows as text, and refuses any that is short or long."""

    format_name = "a CSV file"
    options = ("rows", "decimal", "dates", "years", "encoding", "stream")
    damage = (OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error, pa.ArrowInvalid)

    def open(self, wanted: Collection[str]) -> Sequence[str]:
        with self._bytes() as (data, _):
            declared = json.detect_encoding(data.read(4))  # UTF-8, or what a byte order mark says
        self._encoding = self.address.options.get("encoding", declared)
        with self._bytes() as (data, _):
            text = io.TextIOWrapper(data, self._encoding)
            lines = text.readlines(_BLOCK_BYTES // 32)
            lines += islice(text, max(2 * HEAD_ROWS - len(lines), 0))
        if "\0" in "".join(lines[:1]):
            raise self._not_text()
        stated = re.fullmatch(r'"?sep=(.)"?\W*', "".join(lines[:1]))
        if stated:
            lines[0] = "\n"
        separators = [sep for sep in _SEPARATORS if sep in ",;" or sep in "".join(lines)]
        heads = {sep: _head(lines, sep) for sep in (stated[1] if stated else separators)}
        self._sep = max(heads, key=lambda sep: _score(heads[sep][0], wanted, sep))
        head, starts = heads[self._sep]
        self.trusts_points = self._sep in ", "
        self.find_table(head, wanted)
        self._skipped_lines = starts.get(self.rows.start, starts[self.header_row + 1])
        self._first_parsed = self.rows.start if self.rows.start in starts else self.header_row + 1
        # pyarrow skips lines only within its first block.
        self._block_bytes = _BLOCK_BYTES + len("\r".join(lines[: self._skipped_lines]).encode())
        body = "".join(lines[self._skipped_lines :])
        self._respaces = self._sep == " " or f'{self._sep} "' in body
        # R puts all text in quotes, so a bare NA is then missing among words too.
        bare = re.sub(_R_LETTERS, "", body) if '"' in body else None
        self._quotes_all_text = bare is not None and not any(map(str.isalpha, set(bare)))
        return self._fit_headers(starts_quoted=body.startswith('"'))

    def _fit_headers(self, starts_quoted: bool) -> list[str]:
        """Give the header as many cells as the rows have, where that leaves no doubt."""
        cells, rows = list(self.header_cells), [row for _, row in self.head] or [self.header_cells]
        ((width, _),) = Counter(map(len, rows)).most_common(1)
        while len(cells) > width and not cells[-1].strip():
            cells.pop()
        firsts = [row[0] for row in rows if len(row) == len(cells) + 1]
        counts = list(map(str, range(len(rows) + 1)))
        counted = self._sep.isspace() and firsts in (counts[:-1], counts[1:])
        if not any("".join(row[len(cells) :]).strip() for row in rows):
            cells += [""] * (width - len(cells))
        elif counted or (starts_quoted and len(set(firsts)) == len(rows)):
            cells.insert(0, "")  # R's write.table gives the rows' names no header
        self.header_cells = cells
        return [clean(cell) or "" for cell in cells]

    def is_large(self) -> bool:
        packed = self.address.path.suffix.lower() in COMPRESSED
        limit = LARGE_COMPRESSED_BYTES if packed else LARGE_BYTES
        return self.address.path.stat().st_size > limit

    def missing_option(self, marker: str) -> str:
        return "" if self._quotes_all_text and marker == "NA" else super().missing_option(marker)

    @contextmanager
    def _bytes(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """Open the file's content, unpacked, and the file itself."""
        unpack = COMPRESSED.get(self.address.path.suffix.lower(), lambda raw: raw)
        with self.address.path.open("rb") as raw:
            try:
                yield unpack(raw), raw
            except (UnicodeError, pa.ArrowInvalid) as error:
                if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
                    raise self._not_text() from None
                raise

    def _not_text(self) -> NbregError:
        return NbregError(
            f"{self.address.name} is not text in {self.address.options.get('encoding', 'UTF-8')}. "
            'Save it as "CSV UTF-8", or name its encoding, as in '
            f"{self.address.quoted(encoding='cp1252')} (Windows in western languages). "
            "If it is a workbook or another kind of file, give it that kind's extension."
        )

    def _arguments(
        self, data: Any, places: Collection[int], types: dict[int, Any], on_invalid: Any = None
    ) -> Any:
        """Return what pyarrow's readers take. With `on_invalid` they count the rows."""
        names, encoding = list(map(str, range(len(self.headers)))), self._encoding
        if self._respaces:
            data, encoding = _Respaced(io.TextIOWrapper(data, encoding), self._sep), "utf-8"
        reading = pyarrow.csv.ReadOptions(
            use_threads=not on_invalid,
            block_size=self._block_bytes,
            skip_rows=self._skipped_lines,
            column_names=names,
            encoding=encoding.removesuffix("-sig"),
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self._sep,
            newlines_in_values=bool(on_invalid),
            ignore_empty_lines=False,
            invalid_row_handler=on_invalid,
        )
        converting = pyarrow.csv.ConvertOptions(
            column_types={name: types.get(i, pa.string()) for i, name in enumerate(names)},
            include_columns=[names[place] for place in places],
            null_values=["", "NA"] if self._quotes_all_text else [""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        )
        return data, reading, parsing, converting

    def blocks(self, places: Sequence[int]) -> Iterator[Part]:
        if not self.in_memory:
            return self._row_by_row(places)
        return iter([self._all_at_once(places) or _joined(list(self._row_by_row(places)))])

    def _all_at_once(self, places: Sequence[int]) -> Part | None:
        """Read these columns on all cores, if every line proves to be one row of data."""
        if not places or self.address.rows.stop < 10**15 or self._first_parsed < self.rows.start:
            return None
        # A stray quotation mark may open a cell in any column but one of numbers, and swallow rows.
        cells = (pair for _, row in self.head for pair in enumerate(row[: len(self.headers)]))
        worded = {place for place, cell in cells if not re.fullmatch(r"-?\.?\d[-+\d.,eE]*", cell)}
        read = sorted({*places, *worded})
        numeric = self._numeric_types(set(places) - worded - self.keys)
        for types in (numeric, {}) if numeric else ({},):
            with suppress(pa.ArrowInvalid), self._bytes() as (data, _):
                table = pyarrow.csv.read_csv(*self._arguments(data, read, types))
                columns = dict(zip(read, table.columns, strict=True))
                # The cast fails for an id whose digits a float64 would not keep.
                columns |= {place: columns[place].cast(pa.float64()) for place in types}
                filled, is_header = self._describe({i: columns[i] for i in places}, len(table))
                has_line_end = any(spelling.may_hold(columns[i], b"\r\n") for i in worded)
                if has_line_end or is_header.any() or not filled.all():
                    return None
                return Part(np.arange(self._first_parsed, self._first_parsed + len(table)), columns)
        return None

    def _numeric_types(self, places: set[int]) -> dict[int, Any]:
        """Choose a type for each column of numbers whose spelling can settle nothing."""
        fractions, whole = {}, {}
        has_points = self.trusts_points and self.dialect.decimal_mark == "point"
        for place in places:
            cells = " ".join(cell for _, row in self.head for cell in row[place : place + 1])
            if not re.search(r"[.,eE]", cells):
                whole[place] = pa.int64()
            elif has_points and re.search(r"\.\d*[1-9]", cells):
                fractions[place] = pa.float64()
        return fractions if not whole or self._may_have_leading_zeros() else fractions | whole

    def _may_have_leading_zeros(self) -> bool:
        """Look through the file's bytes for a zero that starts a cell and is no number alone."""
        with self._bytes() as (data, raw):
            if data is not raw or not self._encoding.startswith("utf-8"):
                return True
            codes = np.zeros(0, np.uint8)
            while block := data.read(_BLOCK_BYTES // 16):
                codes = np.frombuffer(codes[-2:].tobytes() + block, np.uint8)
                is_edge = (codes < ord("-")) | (codes == ord(self._sep))
                is_padded = is_edge[:-2] & (codes[1:-1] == ord("0")) & (codes[2:] != ord("."))
                if (is_padded & ~is_edge[2:]).any():
                    return True
        return False

    def _row_by_row(self, places: Sequence[int]) -> Iterator[Part]:
        """Read all columns a block at a time, leaving out the rows that are not data."""
        invalid: dict[int, Any] = {}
        shift = self._first_parsed - self._skipped_lines - 1  # from pyarrow's count to the user's

        def on_invalid(row: Any) -> str:
            invalid[row.number + shift] = row
            return "skip"

        following, above = self._first_parsed, self.rows.start - 1
        yield Part(np.arange(0), {i: pa.chunked_array([], pa.string()) for i in places}, 0)
        with self._bytes() as (data, raw):
            size = self.address.path.stat().st_size
            for batch in pyarrow.csv.open_csv(*self._arguments(data, (), {}, on_invalid)):
                rows = np.arange(following, following + len(batch) + len(invalid))
                rows = rows[~np.isin(rows, list(invalid))][: len(batch)]
                following = rows[-1] + 1 if len(rows) else following
                self._check_widths(invalid, following)
                self._check_quotes(batch, rows)
                described = self._describe(dict(enumerate(batch.columns)), len(batch))
                is_data = self.data_rows(rows, *described, above)
                rows, batch = rows[is_data], batch.filter(is_data)
                above = rows[-1] if len(rows) else above
                for start in range(0, len(rows), step := self.address.chunk_rows):
                    columns = {
                        i: pa.chunked_array([batch[i][start : start + step]]) for i in places
                    }
                    yield Part(rows[start : start + step], columns, raw.tell() / size)
                if following >= self.rows.stop:
                    return
            self._check_widths(invalid, self.rows.stop)

    def _describe(self, columns: dict[int, Any], size: int) -> tuple[Array, Array]:
        """Count each row's filled cells, up to two or more, and tell which repeat the header."""
        filled, is_header = np.zeros(size, np.int32), np.ones(size, bool)
        for place, cells in columns.items():
            if filled.min(initial=2) == 2 and not is_header.any():
                break
            header = self.header_cells[place].strip()
            if cells.type == pa.string():
                cells = spelling.trimmed(cells).fill_null("")
                filled += ~spelling.among(cells, [""])
                is_header &= spelling.among(cells, [header, f'"{header}"'])
            else:
                filled += np.asarray(cells.is_valid())
                number = read_number(header)
                is_header &= np.isfinite(number) and cells.to_numpy() == number
        return filled, is_header

    def _check_widths(self, invalid: dict[int, Any], stop: int) -> None:
        """Refuse the first row before `stop` that pyarrow could not take, unless it is empty."""
        for number in [number for number in list(invalid) if number < stop]:
            row = invalid.pop(number)
            if number not in self.rows or not row.text.strip(f' \t"\x1a{self._sep}'):
                continue
            if row.text.count('"') % 2 or "\n" in row.text.strip():
                raise self._stray_quote(number)
            fix = f"Give each column a header, and put quotes around cells that hold {self._sep!r}."
            if row.actual_columns < row.expected_columns:
                fix = (
                    "If the file is cut off, save or download it again. If the row is a note, "
                    f"name the data {self.dialect.without_row(number)}."
                )
            raise NbregError(
                f"Row {number:,} of {self.address.name} has {count(row.actual_columns, 'cell')}, "
                f"and the header has {row.expected_columns}. {fix}"
            )

    def _check_quotes(self, batch: Any, rows: Array) -> None:
        """Refuse a cell whose lines have as many separators as rows of data would."""
        for texts in batch.columns:
            if spelling.may_hold(pa.chunked_array([texts]), b"\r\n"):
                texts = pc.utf8_rtrim(texts.fill_null(""), "\r\n")
                breaks = np.asarray(pc.count_substring_regex(texts, r"\r\n?|\n"))
                separators = np.asarray(pc.count_substring(texts, self._sep))
                swallows = (separators == breaks * (len(self.headers) - 1)) & (breaks > 0)
                swallows &= spelling.matches(texts, r"\d") & (rows < self.rows.stop)
                if swallows.any():
                    raise self._stray_quote(rows[swallows.argmax()])

    def _stray_quote(self, number: int) -> NbregError:
        return NbregError(
            f"Row {number:,} of {self.address.name} has a stray quotation mark, which would join "
            "the rows after it. Remove it, or save the file with quotes around all text. If the "
            "file is cut off, save or download it again."
        )


class _Respaced(io.RawIOBase):
    """The text in UTF-8, without the spaces that align its columns, which pyarrow cannot skip."""

    def __init__(self, text: IO[str], sep: str) -> None:
        self._text = text
        self._idle = re.compile(f"({_QUOTED})|(?<![^{re.escape(sep)}\n]) +| +$", re.MULTILINE)

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        lines = self._text.readlines(size // 8)
        return self._idle.sub(r"\1", "".join(lines)).encode()


def _joined(parts: list[Part]) -> Part:
    columns = {
        place: pa.chunked_array([c for p in parts for c in p.columns[place].chunks], pa.string())
        for place in parts[0].columns
    }
    return Part(np.concatenate([part.rows for part in parts]), columns)


def _head(lines: list[str], sep: str) -> tuple[list[Row], dict[int, int]]:
    """Return the first rows that are not empty, and how many lines come before each row."""
    lines = [line.rstrip(" \n") + "\n" for line in lines] if sep == " " else lines
    reader, head, starts = csv.reader(lines, delimiter=sep, skipinitialspace=True), [], {}
    with suppress(csv.Error):
        for number, cells in enumerate(reader, 1):
            starts[number + 1] = reader.line_num
            if "".join(cells).strip():
                head.append((number, cells))
            if len(head) == HEAD_ROWS:
                break
    return head, starts


def _score(head: list[Row], wanted: Collection[str], sep: str) -> tuple[int, ...]:
    """Rate a separator by whether the rows below its header are as wide, then by the header."""
    (named, words), position = find_header(head, wanted)
    width, *widths = [len(cells) for _, cells in head[position:]] or [0]
    regular = 2 * sum(abs(other - width) <= 1 < other for other in widths) > len(widths)
    is_even = set(widths) == {width}  # one column of 12,5 is not parted at its commas
    has_tabs = regular and sep == "\t"  # Cells often hold a comma, and hardly ever a tab.
    fits = regular or (named > 0 and sep != " ")
    return fits, named, has_tabs, words if sep != " " else 0, is_even
