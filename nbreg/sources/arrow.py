"""polars, Arrow and DuckDB data. Only the columns that are used get fetched and converted."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nbreg.errors import NbregError
from nbreg.language.expressions import one_line
from nbreg.sources.columns import Column, Labels, clean, from_pandas, unusable
from nbreg.sources.frames import SMALL_FRAME, MemorySource
from nbreg.sources.source import FIRST_ROWS, same_column


class NarwhalsSource(MemorySource):
    """This source is a snapshot of a frame that narwhals has wrapped."""

    def __init__(self, frame: Any, name: str) -> None:
        super().__init__()
        self.name = name
        self._frame = frame if frame.implementation.is_pyarrow() else frame.clone()
        if len(frame) * len(frame.columns) <= SMALL_FRAME:
            self._frame = _copied(self._frame)
        self._frame = _named_on_one_line(self._frame)
        self.names = list(self._frame.columns)

    def __len__(self) -> int:
        return len(self._frame)

    def read(self, names: Collection[str]) -> Mapping[str, Column]:
        return {name: _converted(self._frame, name) for name in names}

    def first_rows(self, names: Collection[str]) -> Mapping[str, Column]:
        return {name: _converted(self._frame.head(FIRST_ROWS), name) for name in names}


class QuerySource(MemorySource):
    """This source is a lazy query, which may give other rows each time that it runs.

    The `wanted` columns come in one run. A later one comes with them again, to prove its rows.
    """

    def __init__(self, query: Any, name: str, wanted: Collection[str]) -> None:
        super().__init__()
        self.name, self._rows = name, 0
        try:
            self._query = _named_on_one_line(query)
            self.names = self._query.collect_schema().names()
        except Exception as error:  # each library has errors of its own
            raise self._failed(error) from error
        self._wanted = [name for name in wanted if name in self.names]

    def __len__(self) -> int:
        if not self._columns:
            self._columns.update(self.read(self.names[:1]))
        return self._rows

    def read(self, names: Collection[str]) -> Mapping[str, Column]:
        fetched = list(dict.fromkeys([*self._columns, *self._wanted, *names]))
        try:
            frame = self._query.select(fetched).collect()
        except Exception as error:
            raise self._failed(error) from error
        columns = {name: _converted(frame, name) for name in fetched}
        if not all(same_column(earlier, columns[name]) for name, earlier in self._columns.items()):
            raise NbregError(
                f"The query of {self.title} ran again to fetch {', '.join(names)}, and gave other "
                "rows or another order than the model has. Sort it by a unique key, or run it "
                "once, as with .collect() or .df(), and use the frame that it gives."
            )
        self._rows = len(frame)
        return {name: column for name, column in columns.items() if name not in self._columns}

    def first_rows(self, names: Collection[str]) -> Mapping[str, Column]:
        try:
            frame = self._query.select(list(names)).head(FIRST_ROWS).collect()
        except Exception as error:
            raise self._failed(error) from error
        return {name: _converted(frame, name) for name in names}

    def _failed(self, error: Exception) -> NbregError:
        return NbregError(f"The query of {self.title} failed: {error}")


def _named_on_one_line(frame: Any) -> Any:
    """Return the frame with names that a cell can write. A name that is taken is not given."""
    names = frame.collect_schema().names()
    taken = set(names)
    old_names = {one_line(name): name for name in names if one_line(name) not in taken}
    return frame.rename({old: new for new, old in old_names.items()}) if old_names else frame


def _copied(frame: Any) -> Any:
    """Return the frame with its numbers and dates in memory of its own."""
    if not frame.implementation.is_pyarrow():
        return frame[np.arange(len(frame))]
    import narwhals as nw

    table = frame.to_native()
    columns = [
        pa.concat_arrays(c.chunks) if c.num_chunks and pa.types.is_primitive(c.type) else c
        for c in table.columns
    ]
    return nw.from_native(pa.Table.from_arrays(columns, schema=table.schema))


def _converted(frame: Any, name: str) -> Column:
    """Convert a column of a frame that narwhals has wrapped."""
    import narwhals as nw

    if frame.implementation.is_pyarrow():
        table = frame.to_native()
    elif (dtype := frame[name].dtype) == nw.Object:
        raise unusable(name)
    elif dtype.is_integer() and "128" in str(dtype):  # Arrow has no integers this wide
        return from_pandas(pd.Series(frame[name].to_list(), dtype=object), name)
    else:
        table = frame[name].to_frame().to_arrow()
    column = from_arrow(table[name], name, table.schema)
    # These libraries take a numpy array without copying it, and its owner can still write.
    return np.require(column, requirements="O") if isinstance(column, np.ndarray) else column


def from_arrow(array: Any, name: str, schema: Any) -> Column:
    """Convert a column of an Arrow table or batch with this schema."""
    if pa.types.is_nested(array.type):
        raise unusable(name)
    if array.type in (pa.string(), pa.large_string()) and array.null_count < len(array):
        return _from_text(array)
    if pa.types.is_integer(array.type) and array.null_count:
        return from_pandas(array.to_pandas(types_mapper=pd.ArrowDtype), name)
    if pa.types.is_dictionary(array.type) and pa.types.is_unsigned_integer(array.type.index_type):
        # polars has such codes, which older pyarrow does not convert.
        array = array.cast(pa.dictionary(pa.int32(), array.type.value_type, array.type.ordered))
    try:
        column = from_pandas(array.to_pandas(date_as_object=False), name)
    except pa.ArrowException as error:
        raise NbregError(f"The column {name} cannot be read ({error}). Convert it.") from None
    # Other writers than pandas fill a dictionary in order of appearance, which means nothing.
    if isinstance(column, Labels) and pa.types.is_dictionary(array.type):
        return replace(column, ordered=array.type.ordered or b"pandas" in (schema.metadata or ()))
    return column


def _from_text(array: Any) -> Labels:
    """Convert Arrow text to labels.

    Only the distinct texts become Python's, and they are cleaned only if some may need it.
    """
    coded = array.dictionary_encode()
    coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
    texts = coded.dictionary
    levels = pd.Index(texts.to_numpy(zero_copy_only=False), dtype=object, copy=False)
    labels = Labels(coded.indices.fill_null(-1).to_numpy(), levels, text=True)
    is_plain = pc.all(pc.and_(pc.ascii_is_printable(texts), pc.not_equal(texts, ""))).as_py()
    is_clean = is_plain and pc.ascii_trim_whitespace(texts).equals(texts)
    return labels if is_clean else labels.relabel(clean)
