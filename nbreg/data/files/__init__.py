"""Files of data: which reader takes which."""

import os
from collections.abc import Collection
from pathlib import Path

from nbreg.data.files.address import PARQUET, Address
from nbreg.data.files.delimited import COMPRESSED, DelimitedSource
from nbreg.data.files.excel import ExcelSource
from nbreg.data.files.parquet import ParquetSource
from nbreg.data.files.source import FileSource
from nbreg.data.files.stata import StataSource
from nbreg.errors import NbregError, suggest

READERS: dict[str, type[FileSource]] = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".tab", ".dat"], DelimitedSource),
    **dict.fromkeys([".xlsx", ".xlsm"], ExcelSource),
    **dict.fromkeys(PARQUET, ParquetSource),
    ".dta": StataSource,
}


def open_file(address: Address, wanted: Collection[str]) -> FileSource:
    """The source for a file, by its extension, or for a folder of Parquet files."""
    path, name = address.path, address.name
    if "://" in name:
        raise NbregError(
            f"{name} is a web address. Download the file first, "
            "or read it with pandas and give that frame."
        )
    if not address.files():
        if os.path.isdir(path):
            raise NbregError(f"The folder {path} holds no Parquet files. Name one file of data.")
        near = suggest(path.name, nearby_files(path))
        raise NbregError(f"There is no file {path.name} in {path.parent}{near}")
    if path.is_dir():
        return ParquetSource(address, wanted)
    if not path.stat().st_size:
        raise NbregError(f"{name} is empty. Save or download it again.")
    if reader := _reader(path):
        return reader(address, wanted)
    if path.suffix.lower() in (".pkl", ".pickle"):
        fix = "Opening a pickle can run code. If you trust it, load it yourself and give the frame."
    elif path.suffix.lower() in (".xls", ".ods", ".xlsb", ".numbers"):
        fix = "Save it as .xlsx."
    else:
        fix = "Read it with pandas, and give that frame."
    raise NbregError(
        f"nbreg reads CSV, TSV, Stata, Excel (.xlsx) and Parquet files, and {name} is none. {fix}"
    )


def _reader(path: Path) -> type[FileSource] | None:
    if path.suffix.lower() not in COMPRESSED:
        return READERS.get(path.suffix.lower())
    inner = READERS.get(Path(path.stem).suffix.lower() or ".csv")
    return inner if inner is DelimitedSource else None


def nearby_files(path: Path) -> list[str]:
    """The names of the data files in the same folder as `path`."""
    try:
        return [entry.name for entry in path.parent.iterdir() if _reader(entry)]
    except (OSError, ValueError):
        return []
