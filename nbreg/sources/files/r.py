"""R's .rds and .RData files that hold one data frame."""

import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nbreg.errors import NbregError, listing, require
from nbreg.sources.columns import from_pandas
from nbreg.sources.files.labelled import LabelledSource
from nbreg.sources.files.source import Part


class RSource(LabelledSource):
    """The whole file is read at once, since it has no index of its columns."""

    format_name = "an R file"
    damage = (Exception,)  # rdata has no error of its own

    def open(self, wanted: Collection[str]) -> Sequence[str]:
        rdata = require("rdata", "rdata", "Reading an R file")
        classes = {**rdata.conversion.DEFAULT_CLASS_MAP, "Date": _dates, "POSIXct": _times}
        classes |= {"data.frame": _frame, "integer64": _integers, "haven_labelled": _haven}
        with warnings.catch_warnings(action="ignore"):  # of classes such as a tibble's
            content = rdata.read_rds(self.address.path, constructor_dict=classes)
        objects = content if isinstance(content, dict) else {"": content}
        frames = {name: item for name, item in objects.items() if isinstance(item, pd.DataFrame)}
        if len(frames) != 1:
            held = f"the data frames {listing(frames)}" if frames else "no data frame"
            raise NbregError(
                f"{self.address.name} holds {held}. Save one data frame from R, with saveRDS."
            )
        (self._frame,) = frames.values()
        self._haven = self._frame.attrs.pop("haven")
        self._labels = {name: held.label for name, held in self._haven.items() if held.label}
        return list(map(str, self._frame.columns))

    def read(self, places: Sequence[int]) -> Iterator[Part]:
        columns = {i: from_pandas(self._frame.iloc[:, i], self.headers[i]) for i in places}
        for place in places:
            if held := self._haven.get(self.headers[place]):
                columns[place] = self._labelled(place, columns[place], held.value_labels)
        yield Part(np.arange(1, len(self._frame) + 1), columns)


@dataclass
class _Haven:
    """A column that R's package haven has read from Stata, SPSS or SAS."""

    values: pd.Series
    label: str
    value_labels: dict[Any, str]


def _haven(stored: Any, attributes: Any) -> _Haven:
    values = pd.Series(stored)
    is_missing = values.isin(attributes.get("na_values", ()))
    if "na_range" in attributes:
        is_missing |= values.between(*attributes["na_range"])
    labels = attributes.get("labels")  # rdata keeps the names of numbers, but not those of text
    pairs = labels.to_series().items() if hasattr(labels, "to_series") else ()
    label = "".join(attributes.get("label", ()))
    return _Haven(values.mask(is_missing), label, {value: str(text) for text, value in pairs})


def _frame(columns: Any, attributes: Any) -> pd.DataFrame:
    """Take a matrix of one column, as scale() makes, for that column, and a wider one for lists."""
    for name, column in columns.items():
        if getattr(column, "ndim", 1) > 1:
            columns[name] = [
                row[0] if len(row) == 1 else row for row in np.asarray(column).tolist()
            ]
    haven = {str(name): column for name, column in columns.items() if isinstance(column, _Haven)}
    columns |= {name: column.values for name, column in haven.items()}
    frame = pd.DataFrame({name: pd.Series(column) for name, column in columns.items()})
    frame.attrs["haven"] = haven
    return frame


def _integers(bits: Any, attributes: Any) -> Any:
    integers = np.asarray(bits, float).view(np.int64)
    return pd.arrays.IntegerArray(integers, integers == np.iinfo(np.int64).min)


def _dates(days: Any, attributes: Any) -> Any:
    return pd.to_datetime(np.ma.filled(np.ma.array(days, dtype=float), np.nan), unit="D").array


def _times(seconds: Any, attributes: Any) -> Any:
    zone = str(next(iter(attributes.get("tzone", ())), "")) or "UTC"
    return pd.to_datetime(seconds, unit="s", utc=True).tz_convert(zone).array
