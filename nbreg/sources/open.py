"""From what the user calls the data to a Source."""

import os
import re
import sys
from collections.abc import Callable, Collection

import pandas as pd

from nbreg.errors import NbregError, suggest
from nbreg.language.variables import name_of
from nbreg.sources.files import nearby_files, open_file
from nbreg.sources.files.address import Address
from nbreg.sources.frames import PandasSource
from nbreg.sources.source import Source
from nbreg.sources.textbook import open_textbook, textbook_names

_MORE_THAN_A_NAME = re.compile(r"(\w+)(?:[\[, ]|\.i?loc\[|\.\w+\().*", re.DOTALL)


def open_data(
    data: object, wanted: Collection[str], variable: Callable[[str], object | None]
) -> Source:
    """Open a frame, a path, or the name of a notebook variable, a file or textbook data.

    `wanted` are the names that the model uses, which a lazy query fetches and a file's header has.
    `variable` gives the notebook variable of a name, or None.
    """
    if isinstance(data, Source):
        return data
    if isinstance(data, os.PathLike):
        return open_file(Address.parse(os.fspath(data)), wanted)
    if not isinstance(data, str):
        source = _open_frame(data, "a data frame", "The data", wanted)
        source.reference = name_of(data) or source.reference
        return source
    value = variable(data)
    if value is None:
        _check_bare(data, variable)
        return _open_name(data, wanted)
    if isinstance(value, str | os.PathLike | Source):
        return open_data(value, wanted, lambda name: None)
    source = _open_frame(value, data, f"The notebook variable {data}", wanted)
    source.reference, source.kind = data, "notebook variable"
    return source


def _check_bare(text: str, variable: Callable[[str], object | None]) -> None:
    """Refuse a frame's name with code or options after it, which would pass for a path."""
    match = _MORE_THAN_A_NAME.fullmatch(text)
    if not match or os.path.exists(text) or os.path.exists(text.rpartition("[")[0]):
        return
    if hasattr(variable(match[1]), "columns") or match[1] in textbook_names():
        raise NbregError(
            f"The data is named by {match[1]} alone, and there is no file called {text}. Choose "
            "rows on a line of the model, such as where: female == 1, and give options likewise, "
            "such as se: robust."
        )


def _open_frame(frame: object, name: str, subject: str, wanted: Collection[str]) -> Source:
    """Open a frame of any library. `subject` is what an error calls it."""
    if isinstance(frame, pd.DataFrame):
        return PandasSource(frame, name)
    if (dask := sys.modules.get("dask.dataframe")) and isinstance(frame, dask.DataFrame):
        from nbreg.sources.dask import DaskSource

        return DaskSource(frame, name)
    import narwhals as nw

    from nbreg.sources.arrow import NarwhalsSource, QuerySource

    try:
        wrapped = nw.from_native(frame, pass_through=True)
    except nw.exceptions.DuplicateError:
        raise NbregError(f"{subject} has columns that share a name. Rename all but one.") from None
    if isinstance(wrapped, nw.DataFrame):
        return NarwhalsSource(wrapped, name)
    if isinstance(wrapped, nw.LazyFrame):
        return QuerySource(wrapped, name, wanted)
    raise NbregError(
        f"{subject} is of type {type(frame).__name__}, not a data frame. Give a pandas, polars, "
        "Arrow or Dask frame, a DuckDB relation, a file's path, or the name of a textbook data set."
    )


def _open_name(name: str, wanted: Collection[str]) -> Source:
    """Open the textbook data set or the file of this name."""
    # A folder of exercises may well be called after its data set.
    if name in textbook_names() and not Address.parse(name).files():
        return open_textbook(name)
    if name.replace("_", "").isalnum() and not os.path.exists(name):
        raise NbregError(
            f"No notebook variable, file or textbook data set is called {name}"
            + suggest(name, [*textbook_names(), *nearby_files(Address.parse(name).path)])
        )
    return open_file(Address.parse(name), wanted)
