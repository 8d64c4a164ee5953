"""Stata's .dta, with its variable and value labels."""

import struct
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import chain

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
            # No public call says which set a column has. pandas' own conversion to categories
            # drops the numbers, and fails on a label that two of them share.
            self._value_labels = [sets.get(name, {}) for name in reader._lbllist]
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

    def batches(self, places: Sequence[int], dates: bool = True) -> Batches:
        path, step = self.address.path, max(1, _CELLS // len(self.names))
        with (
            path.open("rb") as raw,
            pd.read_stata(
                raw, chunksize=step, convert_dates=dates, convert_categoricals=False
            ) as reader,
        ):
            first = next(reader, None)
            # pandas reads only once when told of columns, so they are picked afterwards.
            for frame in [reader.read()] if first is None else chain([first], reader):
                columns = {i: frame[self.names[i]].copy() for i in places}
                yield len(frame), columns, raw.tell() / path.stat().st_size

    def load(self, places: Sequence[int]) -> list[Batch]:
        batches = super().load(places)
        whole = _joined(batches, places)
        # pandas makes 1 January of a year (%ty), which unlike other dates is stored as that year.
        if dates := [
            i
            for i, s in whole.items()
            if s.dtype.kind == "M" and (s.dropna().dt.day_of_year == 1).all()
        ]:
            with self._reading():
                stored = _joined(list(self.batches(dates, dates=False)), dates)
            whole |= {i: s for i, s in stored.items() if (s == whole[i].dt.year)[s.notna()].all()}
        n = sum(n for n, _, _ in batches)
        return [(n, {i: self._column(i, series) for i, series in whole.items()}, 1.0)]

    def _column(self, place: int, series: pd.Series) -> Column:
        column = from_pandas(series, self.names[place])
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


def _joined(batches: list[Batch], places: Sequence[int]) -> dict[int, pd.Series]:
    return {i: pd.concat([columns[i] for _, columns, _ in batches]) for i in places}
