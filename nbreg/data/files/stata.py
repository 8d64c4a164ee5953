"""Stata's .dta, with its variable and value labels."""

import struct
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from nbreg.data.columns import Column, Labels, clean, from_pandas
from nbreg.data.files.source import Batch, Batches, FileSource, fold_name

_CELLS = 4_000_000  # read at a time: a row is stored whole, with the columns that are not used


class StataSource(FileSource):
    kind = "a Stata file"
    damage = (ValueError, struct.error, KeyError, IndexError, OverflowError)

    def open(self, wanted: Collection[str]) -> Sequence[str]:
        with pd.read_stata(self.address.path, iterator=True) as reader:
            labels = reader.variable_labels()
            sets = reader.value_labels()
            # pandas has no public word on which set of labels or which format a column has.
            self._value_labels = [sets.get(name, {}) for name in reader._lbllist]
            self._yearly = [style.startswith("%ty") for style in reader._fmtlist]
            self._rows = reader._nobs
        spelt = {fold_name(name): name for name in wanted if name not in labels}
        self._labels = {
            name: text
            for header, text in labels.items()
            for name in (header, spelt.get(fold_name(header), header))
            if text
        }
        return list(labels)

    @property
    def labels(self) -> Mapping[str, str]:
        return self._labels

    def batches(self, places: Sequence[int]) -> Batches:
        names = [self.names[i] for i in places] or [self.names[0]]
        step = max(1, _CELLS // len(self.names))
        with pd.read_stata(self.address.path, iterator=True) as reader:
            # pandas reads only once when told of columns, so they are picked afterwards.
            for start in range(0, self._rows or 1, step):
                frame = reader.read(step if self._rows else None, convert_categoricals=False)[names]
                columns = {i: frame[self.names[i]].copy() for i in places}
                yield len(frame), columns, (start + len(frame)) / (self._rows or 1)

    def load(self, places: Sequence[int]) -> list[Batch]:
        batches = super().load(places)
        whole = {i: pd.concat([columns[i] for _, columns, _ in batches]) for i in places}
        return [(self._rows, {i: self._column(i, series) for i, series in whole.items()}, 1.0)]

    def _column(self, place: int, series: pd.Series) -> Column:
        column = from_pandas(series.dt.year if self._yearly[place] else series, self.names[place])
        labels = self._value_labels[place]
        if not labels or isinstance(column, Labels) or column.dtype.kind not in "iuf":
            return column
        codes, values = pd.factorize(column, sort=True)
        texts = [clean(labels.get(value, "")) for value in values]
        if not all(texts):  # such as an age, with a label for 99 alone
            return column
        uses = Counter(texts)
        levels = [t if uses[t] == 1 else f"{t} ({v:g})" for t, v in zip(texts, values, strict=True)]
        index = pd.Index(levels, dtype=object)
        return Labels(codes.astype(np.int32), index, ordered=True, values=values.astype(float))
