"""Files of data: which reader takes which."""

import os
from collections.abc import Collection
from importlib import import_module
from pathlib import Path

from nbreg.errors import NbregError, suggest
from nbreg.sources.files.address import COMPRESSED, PARQUET, TEXT, Address
from nbreg.sources.source import Source

_READERS = {
    **dict.fromkeys(TEXT, "delimited.DelimitedSource"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"], "workbook.WorkbookSource"),
    **dict.fromkeys([".dta", ".sav", ".zsav", ".sas7bdat", ".xpt"], "labelled.ReadstatSource"),
    **dict.fromkeys(PARQUET, "columnar.ParquetSource"),
    **dict.fromkeys([".feather", ".arrow"], "columnar.FeatherSource"),
    **dict.fromkeys([".rds", ".rdata", ".rda"], "r.RSource"),
}
"""By extension, the module and class of each reader. It is imported when it is first needed."""


def open_file(address: Address, wanted: Collection[str]) -> Source:
    """Return the source for a file, by its extension, or for a folder of Parquet files."""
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
    if path.is_file() and not path.stat().st_size:
        raise NbregError(f"{name} is empty. Save or download it again.")
    if reader := _READERS[".parquet"] if path.is_dir() else _reader(path):
        module, kind = reader.split(".")
        return getattr(import_module(f"{__name__}.{module}"), kind)(address, wanted)
    fix = "Read it with pandas, and give that frame."
    if path.suffix.lower() in (".pkl", ".pickle"):
        fix = "Opening a pickle can run code. If you trust it, load it yourself and give the frame."
    raise NbregError(
        "nbreg reads text, workbooks, Parquet, Feather and the files of Stata, SPSS, SAS and R, "
        f"and by its extension {name} is none of those. {fix}"
    )


def _reader(path: Path) -> str | None:
    if path.suffix.lower() not in COMPRESSED:
        return _READERS.get(path.suffix.lower())
    return _READERS[".csv"] if Path(path.stem).suffix.lower() in ("", *TEXT) else None


def nearby_files(path: Path) -> list[str]:
    """List the names of the data files in the same folder as `path`."""
    try:
        return [entry.name for entry in path.parent.iterdir() if _reader(entry)]
    except (OSError, ValueError):
        return []
