"""How a file is named: its path, then a sheet or options in brackets, as in `firms.xlsx[2023]`."""

import bz2
import codecs
import gzip
import lzma
import os
import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from nbreg.errors import NbregError, listing, suggest

CHUNK_ROWS = 131_072
PARQUET = (".parquet", ".parq", ".pq")
TEXT = (".csv", ".tsv", ".txt", ".tab", ".dat")
_BRACKETS = re.compile(r"(.+)\[([^\[\]]*)\]")
_OPTIONS = {
    "sheet": (r".+", "sheet=2023"),
    "rows": (r"[1-9]\d{0,14}-(\d{1,15})?", "rows=3-250 or rows=3-"),
    "missing": (r".+", "missing=999, or missing=999|NA for several"),
    "totals": (r"keep", "totals=keep"),
    "decimal": (r"point|comma", "decimal=point or decimal=comma"),
    "dates": (r"day-first|month-first", "dates=day-first or dates=month-first"),
    "years": (r"\d{4}-\d{4}", "years=1930-2029"),
    "encoding": (r"[\w-]+", "encoding=cp1252"),
    "stream": (r"([1-9]\d{0,8})?", "stream, or stream=100000 for the rows in each part"),
    "memory": (r"", "memory"),
}


def _unzip(raw: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(raw)
    names = [n for n in archive.namelist() if not n.startswith("__MACOSX") and n[-1] != "/"]
    if len(names) != 1 or not names[0].lower().endswith(TEXT):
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


@dataclass(frozen=True)
class Address:
    """A file or folder, and how to read it."""

    name: str
    """The path as it was written."""
    path: Path
    options: dict[str, str]

    @classmethod
    def parse(cls, text: str) -> "Address":
        match = None if os.path.exists(text) else _BRACKETS.fullmatch(text)
        name, options = (match[1], _options(match[2])) if match else (text, {})
        return cls(name, Path(os.path.expanduser(name)).absolute(), options)

    def written(self, **changes: Any) -> str:
        """The text that names this address with some options changed."""
        options = {**self.options, **changes}
        items = [
            value if key == "sheet" and _options(value) == {key: value} else f"{key}={value}"
            for key, value in options.items()
        ]
        inside = ", ".join(item.removesuffix("=") for item in items)
        return f"{self.name}[{inside}]" if inside else self.name

    def quoted(self, **changes: Any) -> str:
        """Return the text of `written`, in quotes if the line `%%regress` would need them."""
        text = self.written(**changes)
        if re.fullmatch(r"[\w./~-]+", text):
            return text
        return f"'{text}'" if '"' in text else f'"{text}"'

    @property
    def rows(self) -> range:
        """The file's rows that hold the data, counted from 1 as a spreadsheet does."""
        first, _, last = self.options.get("rows", "1-").partition("-")
        return range(int(first), int(last or 10**15) + 1)

    def rows_from(self, row: int) -> str:
        """The option `rows` with another start."""
        return f"{row}-{self.options.get('rows', '').partition('-')[2]}"

    @property
    def missing(self) -> list[str]:
        """The values that the user says are missing."""
        return [text.strip() for text in self.options.get("missing", "").split("|") if text]

    def with_missing(self, marker: str) -> str:
        """Name the data so that one more value is missing."""
        return self.quoted(missing="|".join([*self.missing, marker]))

    @property
    def chunk_rows(self) -> int:
        return int(self.options.get("stream") or CHUNK_ROWS)

    def files(self) -> list[Path]:
        """The file itself, or the Parquet files in a folder, with part.9 before part.10."""
        if not os.path.isdir(self.path):
            return [self.path] if os.path.isfile(self.path) else []
        paths = [
            path
            for path in self.path.rglob("*")
            if path.suffix.lower() in PARQUET
            and not any(part[0] in "._" for part in path.relative_to(self.path).parts)
            and path.is_file()
        ]
        return sorted(paths, key=lambda path: re.sub(r"\d+", lambda m: m[0].zfill(20), str(path)))

    def stamp(self) -> list[tuple[Path, int, int, int]]:
        """Return each file's path, size, time of change and inode, by which an edit shows."""
        states = ((path, path.stat()) for path in self.files())
        return [(path, s.st_size, s.st_mtime_ns, s.st_ino) for path, s in states]


def _options(text: str) -> dict[str, str]:
    """Read the options between an address's brackets. All other text there names a sheet."""
    if listed := re.search(r"(?i)\bmissing *= *([^,]+),([^,= ]+)(?<!stream)(?<!memory)(,|$)", text):
        first, second = listed[1], listed[2]
        raise NbregError(
            f"A comma separates file options, so missing={first},{second} cannot be read. Write "
            f"missing={first}|{second} for two values. Write a fraction with a decimal point, as "
            "in missing=-99.9, whichever mark the file uses."
        )
    options, sheet = dict[str, str](), []
    for item in text.split(","):
        key, equals, value = (part.strip() for part in item.partition("="))
        key = key.lower()
        if key in ("stream", "memory") or (equals and key in _OPTIONS):
            pattern, example = _OPTIONS[key]
            if not re.fullmatch(pattern, value):
                raise NbregError(f"Cannot read the file option {item.strip()}. Write {example}.")
            is_more = key == "missing" and key in options
            options[key] = f"{options[key]}|{value}" if is_more else value
        elif equals and key.isalpha():
            raise NbregError(
                f"A file has no option {key}{suggest(key, _OPTIONS)} "
                f"The options are {listing(_OPTIONS, most=12)}."
            )
        else:
            sheet.append(item)
    if "stream" in options and "memory" in options:
        raise NbregError("A file is read either with stream or with memory. Leave one out.")
    try:
        "".encode(codecs.lookup(options.get("encoding", "utf-8")).name)
    except LookupError:
        raise NbregError(
            f"There is no text encoding called {options['encoding']}. "
            "Common ones are cp1252, utf-16 and shift_jis."
        ) from None
    name = ",".join(sheet).strip()
    return {"sheet": name, **options} if name else options
