"""Columns and indexes as plain data, because pandas' own pickles may not open in a later pandas."""

from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nbreg.sources.columns import Array, Labels

Record = dict[str, Any]


def pack(value: Any) -> Any:
    """Return a column, an index or one label as plain data. A dict's "kind" says what it was."""
    if isinstance(value, np.ndarray):
        return {"kind": "array", "dtype": value.dtype.str, "bytes": value.tobytes()}
    if isinstance(value, Labels):
        names = [part.name for part in fields(value) if not part.name.startswith("_")]
        return {"kind": "labels", "fields": {name: pack(getattr(value, name)) for name in names}}
    if isinstance(value, pd.Index):
        return _pack_index(value) | {"names": [pack(name) for name in value.names]}
    if isinstance(value, pd.api.extensions.ExtensionArray):
        return {"kind": "pandas array", "index": pack(pd.Index(value))}
    if isinstance(value, tuple):
        return tuple(map(pack, value))
    if value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, pd.Timestamp | pd.Timedelta | pd.Period | pd.Interval):
        return {"kind": "scalar", "index": pack(pd.Index([value]))}
    return value.item() if isinstance(value, np.generic) else value


def _pack_index(index: pd.Index) -> Record:
    """Return an index's kind and values. What numpy cannot hold goes as an Arrow stream."""
    if isinstance(index, pd.RangeIndex):
        return {"kind": "range", "range": [index.start, index.stop, index.step]}
    if isinstance(index, pd.MultiIndex):
        codes = [pack(np.asarray(level_codes)) for level_codes in index.codes]
        return {"kind": "levels", "levels": list(map(pack, index.levels)), "codes": codes}
    if isinstance(index, pd.CategoricalIndex):
        parts = {"codes": pack(index.codes), "categories": pack(index.categories)}
        return {"kind": "categories", "ordered": bool(index.ordered), **parts}
    if isinstance(index, pd.PeriodIndex):
        return {"kind": "periods", "ordinals": pack(index.asi8), "frequency": index.freqstr}
    if isinstance(index, pd.IntervalIndex):
        ends = {"left": pack(index.left), "right": pack(index.right)}
        return {"kind": "intervals", "closed": index.closed, **ends}
    if index.dtype == object:
        return {"kind": "objects", "values": list(map(pack, index))}
    is_regular = getattr(index, "freq", None) is not None
    if isinstance(index.dtype, np.dtype):
        return {"kind": "numpy", "values": pack(index.to_numpy()), "regular": is_regular}
    table = pa.Table.from_pandas(pd.DataFrame({"values": index.array}), preserve_index=False)
    stream = pa.BufferOutputStream()
    with pa.ipc.new_stream(stream, table.schema) as writer:
        writer.write_table(table)
    return {"kind": "arrow", "stream": stream.getvalue().to_pybytes(), "regular": is_regular}


def unpack(packed: Any) -> Any:
    """Return the value that `pack` was given."""
    if isinstance(packed, tuple):
        return tuple(map(unpack, packed))
    if not isinstance(packed, dict):
        return packed
    match packed["kind"]:
        case "array":
            return _unpack_array(packed)
        case "labels":
            return Labels(**{name: unpack(value) for name, value in packed["fields"].items()})
        case "pandas array":
            return unpack(packed["index"]).array
        case "scalar":
            return unpack(packed["index"])[0]
    index = _unpack_index(packed)
    if packed.get("regular"):
        index = type(index)(index, freq="infer")
    return index.set_names([unpack(name) for name in packed["names"]])


def _unpack_array(packed: Record) -> Array:
    stored = np.frombuffer(packed["bytes"], packed["dtype"])
    return stored.astype(stored.dtype.newbyteorder("="))


def _unpack_index(packed: Record) -> pd.Index:
    """Return the index that `_pack_index` was given, without its names."""
    match packed["kind"]:
        case "range":
            return pd.RangeIndex(*packed["range"])
        case "levels":
            return pd.MultiIndex(*(list(map(unpack, packed[key])) for key in ("levels", "codes")))
        case "categories":
            codes, categories = unpack(packed["codes"]), unpack(packed["categories"])
            return pd.Index(pd.Categorical.from_codes(codes, categories, packed["ordered"]))
        case "periods":
            dtype = pd.PeriodDtype(packed["frequency"])
            return pd.Index(pd.arrays.PeriodArray(unpack(packed["ordinals"]), dtype=dtype))
        case "intervals":
            left, right = unpack(packed["left"]), unpack(packed["right"])
            return pd.IntervalIndex.from_arrays(left, right, packed["closed"])
        case "objects":
            return pd.Index(list(map(unpack, packed["values"])), object, tupleize_cols=False)
        case "numpy":
            return pd.Index(unpack(packed["values"]))
    return pd.Index(pa.ipc.open_stream(packed["stream"]).read_pandas()["values"])
