"""The files that `save` never replaces."""

import os
from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

from nbreg.display.sheets import AUTHOR, SHEET
from nbreg.errors import NbregError


def check_replaceable(path: Path, data_files: Iterable[Path]) -> None:
    """Refuse a file that the output was computed from, and a workbook with the user's sheets."""
    if not path.is_file():
        return
    if any(os.path.exists(data_file) and path.samefile(data_file) for data_file in data_files):
        raise NbregError(
            f"{path.name} holds data that this output was computed from, and saving would replace "
            "it. Save under another name."
        )
    is_workbook = ".xlsx" in (path.suffix.lower(), path.resolve().suffix.lower())
    if is_workbook and path.stat().st_size and not _holds_only_saved_table(path):
        raise NbregError(
            f"{path.name} holds sheets that nbreg did not write, and saving would replace the "
            "whole workbook. Save under another name, or delete the file first."
        )


def _holds_only_saved_table(path: Path) -> bool:
    try:
        with ZipFile(path) as book:
            author = ElementTree.fromstring(book.read("docProps/core.xml")).findtext("{*}creator")
            sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    except (BadZipFile, KeyError, ElementTree.ParseError):  # A password makes it no zip file.
        return False
    return author == AUTHOR and [sheet.get("name") for sheet in sheets] == [SHEET]
