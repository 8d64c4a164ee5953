"""From what the user calls the data to a Source."""

from collections.abc import Callable, Collection

import pandas as pd

from nbreg.data.frames import PandasSource
from nbreg.data.source import Source
from nbreg.data.textbook import open_textbook, textbook_names
from nbreg.errors import NbregError, suggest


def open_data(
    data: object, wanted: Collection[str], variable: Callable[[str], object | None]
) -> Source:
    """A Source for a frame, a path, or a name: a notebook variable, a file or textbook data."""
    if isinstance(data, Source):
        return data
    if isinstance(data, pd.DataFrame):
        return PandasSource(data, "a data frame")
    name = str(data)
    if isinstance(frame := variable(name), pd.DataFrame):
        source = PandasSource(frame, f"{name} (notebook variable)")
        source.reference = name
        return source
    if name in textbook_names():
        return open_textbook(name)
    raise NbregError(
        f"No notebook variable, file or textbook data set is called {name}"
        + suggest(name, textbook_names())
    )
