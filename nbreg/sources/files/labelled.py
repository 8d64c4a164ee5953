"""The files of Stata, SPSS and SAS, with their labels and their declared missing values."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyreadstat

from nbreg.sources.columns import Array, Column, Labels, clean, from_pandas
from nbreg.sources.files.address import Address
from nbreg.sources.files.source import FileSource, Part, fold_name

_READERS = {".dta": "read_dta", ".sas7bdat": "read_sas7bdat", ".xpt": "read_xport"}
_STATA_PERIODS = {"%tq": "Q", "%tm": "M"}


class LabelledSource(FileSource):
    """A file in which variables and values may have labels."""

    def __init__(self, address: Address, wanted: Collection[str]) -> None:
        self._codes: dict[int, dict[float, str]] = {}
        self._labels: dict[str, str] = {}
        super().__init__(address, wanted)
        spelt = {fold_name(name): name for name in wanted if name not in self.headers}
        self._labels |= {spelt.get(fold_name(n), n): text for n, text in self._labels.items()}

    @property
    def labels(self) -> Mapping[str, str]:
        return self._labels

    def labelled_codes(self, name: str) -> Mapping[float, str]:
        return self._codes.get(self.place(name), {})

    def _labelled(self, place: int, column: Column, labels: Mapping[Any, str]) -> Column:
        """Return a category if every value has a label, and otherwise note the labelled codes."""
        if isinstance(column, Labels) and labels:
            return column.relabel(lambda level: clean(labels.get(level, level)))
        if isinstance(column, Labels) or not labels or column.dtype.kind not in "iuf":
            return column
        codes, values = pd.factorize(column, sort=True)
        texts = [clean(labels.get(value, "")) for value in values.tolist()]
        if all(texts):
            uses, pairs = Counter(texts), zip(texts, values, strict=True)
            index = pd.Index([t if uses[t] == 1 else f"{t} ({v:g})" for t, v in pairs], object)
            return Labels(codes.astype(np.int32), index, True, values.astype(float))
        apart = _stand_apart(values, np.array([text is not None for text in texts]))
        self._codes[place] = {value: labels[value] for value in values[apart].tolist()}
        return column


class ReadstatSource(LabelledSource):
    """pyreadstat reads the file, and gives declared missing values as missing."""

    format_name = "a Stata, SPSS or SAS file"
    damage = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError)

    def _load(self, **options: Any) -> tuple[Any, Any]:
        path = self.address.path
        if path.suffix.lower() == ".xpt" and path.stat().st_size % 80:
            raise ValueError("The file states no count of rows, and its last record is cut off.")
        reader = getattr(pyreadstat, _READERS.get(path.suffix.lower(), "read_sav"))
        return reader(path, dates_as_pandas_datetime=True, **options)

    def open(self, wanted: Collection[str]) -> Sequence[str]:
        self._meta = self._load(metadataonly=True)[1]
        self._labels = {name: t for name, t in self._meta.column_names_to_labels.items() if t}
        return self._meta.column_names

    def read(self, places: Sequence[int]) -> Iterator[Part]:
        frame = self._load(usecols=[self.headers[place] for place in places or [0]])[0]
        columns = {place: self._column(place, frame[self.headers[place]]) for place in places}
        yield Part(np.arange(1, len(frame) + 1), columns)

    def _column(self, place: int, series: pd.Series) -> Column:
        name = self.headers[place]
        column = from_pandas(series, name)
        if not isinstance(column, Labels) and column.dtype.kind in "iuf":
            if period := _STATA_PERIODS.get((self._meta.original_variable_types[name] or "")[:3]):
                return _periods(column, period)
            if self._meta.readstat_variable_types[name] == "float":
                column = column.astype(np.float32)
        return self._labelled(place, column, self._meta.variable_value_labels.get(name, {}))


def _periods(counts: Array, period: str) -> Labels:
    """Return a column that counts periods since 1960 as a regressor, and is dates elsewhere."""
    codes, values = pd.factorize(counts, sort=True)
    levels = pd.PeriodIndex([pd.Period("1960", period) + int(n) for n in values], freq=period)
    return Labels(codes, levels, values=values.astype(float), spelt=True)


def _stand_apart(values: Array, is_labelled: Array) -> Array:
    """Tell which labelled values, in order, do not continue the scale of the unlabelled ones.

    One labelled value next to the scale continues it, as its end or a top code. Of several, the
    nearest does so if the scale's other end has a label too. Any other may be a code for no answer,
    and so may one that lies beyond a gap, or is negative where no amount is.
    """
    first, last = np.flatnonzero(~is_labelled)[[0, -1]]
    gaps = np.diff(values)
    is_gap = gaps > 1.5 * np.median(gaps[first:last] if last > first else gaps)
    runs, places = np.append(0, np.cumsum(is_gap)), np.arange(len(values))
    may_be_amount = (values >= 0) | (values[first] < 0)
    below = ((runs == runs[first]) & (places < first) & may_be_amount).sum()
    above = ((runs == runs[last]) & (places > last)).sum()
    if below == 1 or (below and above):
        first -= 1
    if above == 1 or (below and above):
        last += 1
    return (places < first) | (places > last)
