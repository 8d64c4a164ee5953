"""The levels that a category, a cluster or a fixed effect has in the sample."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from nbreg.data.columns import Array, Labels, level_text, read_number
from nbreg.errors import NbregError, listing, suggest
from nbreg.language.expressions import Constant, Expr
from nbreg.language.terms import subject


@dataclass(frozen=True, eq=False)
class Groups:
    """Levels, in no particular order unless `ordered`, and the rows that each has."""

    levels: pd.Index
    counts: Array
    ordered: bool = False
    values: Array | None = None

    @classmethod
    def count(cls, labels: Labels) -> "Groups":
        counts = np.bincount(labels.codes, minlength=len(labels.levels))
        groups = cls(labels.levels, counts, labels.ordered, labels.values)
        # Another chunk may have rows for a level whose place in the order only this one knows.
        return groups if labels.ordered else groups.present()

    def __len__(self) -> int:
        return len(self.counts)

    def present(self) -> "Groups":
        if (used := self.counts > 0).all():
            return self
        values = None if self.values is None else self.values[used]
        return Groups(self.levels[used], self.counts[used], self.ordered, values)

    def merge(self, other: "Groups") -> "Groups":
        if not len(self) or not len(other):
            return self if len(self) else other
        kinds = {self.levels.dtype.kind, other.levels.dtype.kind}
        if len(kinds) > 1 and not kinds <= set("iuf"):  # one chunk's ids are too long for floats
            return self._spelt().merge(other._spelt())
        places = self.levels.get_indexer(other.levels)
        new = places < 0
        counts = np.concatenate([self.counts, other.counts[new]])
        counts[places[~new]] += other.counts[~new]
        levels = self.levels.append(other.levels[new]) if new.any() else self.levels
        numbered = self.values is not None and other.values is not None
        values = np.concatenate([self.numbers, other.numbers[new]]) if numbered else None
        return Groups(levels, counts, self.ordered and other.ordered, values)

    def _spelt(self) -> "Groups":
        return Groups(pd.Index(self.texts, dtype=object), self.counts)

    @cached_property
    def texts(self) -> list[str]:
        return [level_text(level) for level in self.levels]

    @cached_property
    def numbers(self) -> Array:
        """Each level as a number, or NaN where it is a word."""
        return self.labels(np.arange(0)).numbers

    def labels(self, codes: Array) -> Labels:
        """A column with these levels."""
        return Labels(codes, self.levels, self.ordered, self.values)

    def locate(self, labels: Labels, key: Expr) -> Array:
        """The codes of `labels` among these levels."""
        if labels.levels is self.levels or not len(labels.levels):
            return labels.codes
        places = self.levels.get_indexer(labels.levels)
        if (places < 0).any() and len(labels):  # the same level may come as a number or as text
            spelt = pd.Index([level_text(level) for level in labels.levels], dtype=object)
            places = pd.Index(self.texts, dtype=object).get_indexer(spelt)
        codes = labels.spread(places.astype(np.int32), -1).astype(np.int32, copy=False)
        if codes.min(initial=0) < 0 and (new := (codes < 0) & (labels.codes >= 0)).any():
            raise self._unseen(level_text(labels.levels[labels.codes[new.argmax()]]), key)
        return codes

    def find(self, value: Constant, key: Expr) -> int:
        """The place of the level that the user means by a label or a number."""
        text = level_text(value).strip()
        if text in self.texts:
            return self.texts.index(text)
        if len(places := np.flatnonzero(self.numbers == read_number(text))) == 1:
            return int(places[0])
        raise self._unseen(text, key)

    def _unseen(self, text: str, key: Expr) -> NbregError:
        return NbregError(
            f'{subject(key)} has no level "{text}" in the sample{suggest(text, self.texts[:5000])} '
            f"It has {listing(self.texts)}.",
            key.at,
        )
