"""polars and Arrow data. Only the columns that are used get converted."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nbreg.data.columns import Column, Labels, from_pandas
from nbreg.data.frames import SMALL_FRAME, MemorySource
from nbreg.errors import NbregError


class NarwhalsSource(MemorySource):
    """A snapshot of a frame that narwhals has wrapped."""

    def __init__(self, frame: Any, title: str) -> None:
        super().__init__()
        self.title = title
        self._arrow = frame.implementation.is_pyarrow()
        self._frame = frame if self._arrow else frame.clone()  # Arrow tables cannot be changed
        if len(frame) * len(frame.columns) <= SMALL_FRAME:
            self._frame = _copied(self._frame)
        self.names = list(frame.columns)

    def __len__(self) -> int:
        return len(self._frame)

    def read(self, names: Collection[str]) -> Mapping[str, Column]:
        if self._arrow:
            table = self._frame.to_native()
            columns = (from_arrow(table[name], name, table.schema) for name in names)
        else:
            columns = (_from_narwhals(self._frame[name], name) for name in names)
        # Both libraries take a numpy array without copying it, and its owner can still write.
        own = (np.require(c, requirements="O") if isinstance(c, np.ndarray) else c for c in columns)
        return dict(zip(names, own, strict=True))


def _copied(frame: Any) -> Any:
    """The frame with its numbers and dates in memory of its own."""
    if not frame.implementation.is_pyarrow():
        return frame[np.arange(len(frame))]
    import narwhals as nw
    import pyarrow as pa

    table = frame.to_native()
    columns = [
        pa.concat_arrays(c.chunks) if c.num_chunks and pa.types.is_primitive(c.type) else c
        for c in table.columns
    ]
    return nw.from_native(pa.Table.from_arrays(columns, schema=table.schema))


def _from_narwhals(series: Any, name: str) -> Column:
    """By way of numpy, as polars' own `to_pandas` needs pyarrow."""
    import narwhals as nw

    dtype = series.dtype
    if dtype.is_nested():
        raise NbregError(f"The column {name} holds neither numbers, text nor dates.")
    if dtype.is_integer() and series.null_count():
        whole, missing = series.fill_null(0).to_numpy(), series.is_null().to_numpy()
        values = pd.arrays.IntegerArray(whole, missing)
    elif dtype == nw.Datetime and dtype.time_zone:
        utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        values = pd.DatetimeIndex(utc, tz="UTC").tz_convert(dtype.time_zone)
    elif dtype == nw.Enum:
        values = pd.Categorical(series.to_numpy(), dtype.categories)
    else:
        values = series.to_numpy()
    return from_pandas(pd.Series(values, dtype=values.dtype, copy=False), name)


def from_arrow(array: Any, name: str, schema: Any) -> Column:
    """A column of an Arrow table or batch with this schema."""
    import pyarrow as pa

    if pa.types.is_integer(array.type) and array.null_count:
        return from_pandas(array.to_pandas(types_mapper=pd.ArrowDtype), name)
    column = from_pandas(array.to_pandas(date_as_object=False), name)
    # Other writers than pandas fill a dictionary in order of appearance, which means nothing.
    if isinstance(column, Labels) and pa.types.is_dictionary(array.type):
        return replace(column, ordered=array.type.ordered or b"pandas" in (schema.metadata or ()))
    return column
