"""A model's data in a pickle: a textbook name, a file's path, or the columns that are used."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from nbreg.errors import NbregError
from nbreg.pickling.arrays import Record, pack, unpack
from nbreg.sources.columns import Column
from nbreg.sources.files import open_file
from nbreg.sources.files.address import Address
from nbreg.sources.files.source import FileSource
from nbreg.sources.frames import MemorySource
from nbreg.sources.source import Source
from nbreg.sources.textbook import TextbookSource, open_textbook


class StoredSource(MemorySource):
    """This source has the columns of a frame that a pickle holds."""

    def __init__(self, record: Record) -> None:
        super().__init__()
        self.name, self.kind = record["name"], record["described as"]
        self.reference = record["reference"]
        self.names = list(record["columns"])
        self._stored = {name: unpack(column) for name, column in record["columns"].items()}
        self._index: pd.Index = unpack(record["index"])
        self._time_index = tuple(record["time index"])

    def __len__(self) -> int:
        return len(self._index)

    def read(self, names: Collection[str]) -> Mapping[str, Column]:
        return {name: self._stored[name] for name in names}

    def index(self, n: int) -> pd.Index:
        return self._index.copy()

    def time_index(self) -> tuple[str, ...]:
        return self._time_index


def data_record(source: Source, wanted: Collection[str]) -> Record:
    """Return what opens the data again. Of a frame, it holds the `wanted` columns that exist."""
    if isinstance(source, TextbookSource):
        return {"kind": "textbook", "name": source.name}
    names = [name for name in dict.fromkeys([*wanted, *source.time_index()]) if source.has(name)]
    places = {name: place for place, name in enumerate(source.names)}
    names.sort(key=lambda name: places.get(name, -1))  # A range such as a..z follows this order.
    if isinstance(source, FileSource):
        address = source.address
        digest = _digest(address)
        source.check_stamp()
        place = {"name": address.name, "path": str(address.path), "options": dict(address.options)}
        return {"kind": "file", **place, "sha256": digest, "wanted": names}
    rows = source.whole(names, "A pickle")
    return {
        "kind": "columns",
        "name": source.name,
        "described as": source.kind,
        "reference": source.reference,
        "columns": {name: pack(rows.columns[name]) for name in names},
        "index": pack(source.index(rows.n)),
        "time index": list(source.time_index()),
    }


def restore_data(record: Record) -> Source:
    """Open the data that `data_record` described."""
    if record["kind"] == "textbook":
        return open_textbook(record["name"])
    return _restore_file(record) if record["kind"] == "file" else StoredSource(record)


def _restore_file(record: Record) -> Source:
    """Look for the same bytes where the file was, and then by its name from the working folder."""
    original = Address(record["name"], Path(record["path"]), record["options"])
    moved = replace(original, path=Path(original.name).expanduser().absolute())
    present = [address for address in (original, moved) if address.files()]
    for address in present:
        if _digest(address) == record["sha256"]:
            return open_file(address, record["wanted"])
    problem = f"{present[0].path} has changed since" if present else f"{original.path} is gone"
    raise NbregError(
        f"This pickle was made from the file {original.name}, and {problem}. Put the file back "
        "as it was, or fit the model again."
    )


def _digest(address: Address) -> str:
    """Hash a file's bytes. In a folder the paths count too, since year=2020/ gives a column."""
    total = hashlib.sha256()
    for path in address.files():
        total.update(path.relative_to(address.path).as_posix().encode(errors="replace"))
        with path.open("rb") as stream:
            total.update(hashlib.file_digest(stream, "sha256").digest())
    return total.hexdigest()
