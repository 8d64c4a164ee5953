"""Whether the user's data has changed since a model took its snapshot of it."""

from collections.abc import Collection
from os import PathLike

import pandas as pd
from IPython import get_ipython

from nbreg.errors import NbregError
from nbreg.language import variables
from nbreg.sources.arrow import NarwhalsSource
from nbreg.sources.files.source import FileSource
from nbreg.sources.frames import PandasSource
from nbreg.sources.open import open_data
from nbreg.sources.source import Source


class Freshness:
    """This compares a source with what its notebook variable or its file holds at present."""

    def __init__(self, source: Source) -> None:
        self._source = source
        is_snapshot = isinstance(source, PandasSource | NarwhalsSource)
        self._query = None if is_snapshot else variables.lookup(source.reference)
        self._last_run: object = None
        self._verdicts: dict[frozenset[str], bool] = {}

    def has_changed(self, names: Collection[str]) -> bool:
        """Tell whether the data has other columns, or other values in those with these names."""
        if isinstance(self._source, FileSource):
            return self._source.has_changed()
        # Only a cell can edit a frame, so a verdict holds until the next one has run.
        last_run = getattr(get_ipython(), "last_execution_result", None)
        if last_run is not self._last_run:
            self._last_run, self._verdicts = last_run, {}
        if (key := frozenset(names)) not in self._verdicts:
            self._verdicts[key] = self._variable_differs(key)
        return self._verdicts[key]

    def _variable_differs(self, names: Collection[str]) -> bool:
        source, frame = self._source, variables.lookup(self._source.reference)
        if frame is None or isinstance(frame, str | PathLike):
            return False
        if self._query is not None:  # To compare its rows would be to run it again.
            return frame is not self._query
        headers: list[str] = []
        if isinstance(frame, pd.DataFrame):  # Opening a frame may copy it, so it is cut down first.
            headers = [str(header) for header in frame.columns]
            frame = frame.loc[:, [header in names for header in headers]]
        try:
            latest = open_data(frame, names, variables.lookup)
            return {*headers, *latest.names} != {*source.names} or not latest.holds(source, names)
        except NbregError:  # It cannot be read any more, as the snapshot could.
            return True
