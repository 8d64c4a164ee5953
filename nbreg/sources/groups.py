"""The levels that a category, a cluster or a fixed effect has in the sample."""

import threading
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from nbreg.errors import NbregError, unknown_name
from nbreg.language.expressions import Constant, Expr
from nbreg.language.terms import subject
from nbreg.sources.columns import Array, Labels, level_text, read_number

_LOOKUP = threading.Lock()


def look_up(known: pd.Index, levels: pd.Index) -> Array:
    """Return the place of each level among the known ones, or -1.

    The index keeps its hash table for the next chunk, and only one thread at a time may build it.
    """
    with _LOOKUP:
        return known.get_indexer(levels)


@dataclass(frozen=True, eq=False)
class Groups:
    """Groups are levels, in no particular order unless `ordered`, and their observations."""

    levels: pd.Index
    counts: Array
    ordered: bool = False
    values: Array | None = None

    @classmethod
    def count(cls, labels: Labels, frequencies: Array | None = None) -> "Groups":
        """Count the observations that each level of a column has."""
        counts = np.bincount(labels.codes, frequencies, len(labels.levels)).astype(int, copy=False)
        groups = cls(labels.levels, counts, labels.ordered, labels.values)
        # Another chunk may have rows for a level whose place in the order only this one knows.
        return groups if labels.ordered else groups.present()

    def __len__(self) -> int:
        return len(self.counts)

    def present(self) -> "Groups":
        """Return these groups without the levels that have no rows."""
        if (used := self.counts > 0).all():
            return self
        values = None if self.values is None else self.values[used]
        return Groups(self.levels[used], self.counts[used], self.ordered, values)

    @classmethod
    def gather(cls, earlier: list["Groups"], later: list["Groups"]) -> list["Groups"]:
        """Join the groups of two runs of chunks.

        They are merged only once they are as many as those merged before, which keeps time linear.
        """
        parts = earlier + later
        return [cls.merged(parts)] if sum(map(len, parts)) >= 2 * len(parts[0]) else parts

    @classmethod
    def merged(cls, parts: list["Groups"]) -> "Groups":
        """Merge the groups of several chunks, with levels in the order in which they are met."""
        parts = [part for part in parts if len(part)] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        kinds = {part.levels.dtype.kind for part in parts}
        if len(kinds) > 1 and not kinds <= set("iuf"):  # one chunk's ids are too long for floats
            parts = [part._spelt() for part in parts]
        indexes = [part.levels for part in parts]
        if all(levels.dtype == object and levels.nlevels == 1 for levels in indexes):
            levels = pd.Index(
                np.concatenate(indexes), dtype=object
            )  # append would convert the text
        else:
            levels = indexes[0].append(indexes[1:])
        places = levels.factorize()[0]
        first = np.unique(places, return_index=True)[1]
        counts = np.bincount(places, np.concatenate([part.counts for part in parts])).astype(int)
        numbered = all(part.values is not None for part in parts)
        values = np.concatenate([part.numbers for part in parts])[first] if numbered else None
        return cls(levels[first], counts, all(part.ordered for part in parts), values)

    def _spelt(self) -> "Groups":
        """Return these groups with their levels as text."""
        return Groups(pd.Index(self.texts, dtype=object), self.counts)

    @cached_property
    def texts(self) -> list[str]:
        return [level_text(level) for level in self.levels.tolist()]

    @cached_property
    def numbers(self) -> Array:
        """Return each level as a number, or NaN where it is a word."""
        return self.labels(np.arange(0)).numbers

    def sorted_places(self) -> list[int]:
        """List the places of the levels in the category's own order, or else in sorted order."""
        if self.ordered:
            return list(range(len(self)))
        ranks = self.numbers.tolist() if np.isfinite(self.numbers).all() else self.texts
        return sorted(range(len(self)), key=ranks.__getitem__)

    def labels(self, codes: Array) -> Labels:
        """Return a column with these levels."""
        return Labels(codes, self.levels, self.ordered, self.values)

    def locate(self, labels: Labels, key: Expr) -> Array:
        """Return the codes of `labels` among these levels. A new level is refused."""
        codes = self.places(labels)
        is_lacking = codes is not labels.codes and codes.min(initial=0) < 0
        if is_lacking and (new := (codes < 0) & (labels.codes >= 0)).any():
            raise self._unseen(level_text(labels.levels[labels.codes[new.argmax()]]), key)
        return codes

    def places(self, labels: Labels) -> Array:
        """Return the codes of `labels` among these levels, with -1 for a gap or a new level."""
        if labels.levels is self.levels or not len(labels.levels):
            return labels.codes
        places = look_up(self.levels, labels.levels)
        both_text = self.levels.inferred_type == labels.levels.inferred_type == "string"
        is_unplaced = not both_text and (places < 0).any() and labels.spread(places < 0, 0).any()
        if is_unplaced:  # 7 may come as "7"
            spelt = pd.Index([level_text(level) for level in labels.levels], dtype=object)
            places = pd.Index(self.texts, dtype=object).get_indexer(spelt)
        return labels.spread(places.astype(np.int32), -1).astype(np.int32, copy=False)

    def find(self, value: Constant, key: Expr) -> int:
        """Return the place of the level that the user means by a label or a number."""
        text = level_text(value).strip()
        if text in self.texts:
            return self.texts.index(text)
        if len(places := np.flatnonzero(self.numbers == read_number(text))) == 1:
            return int(places[0])
        raise self._unseen(text, key)

    def _unseen(self, text: str, key: Expr) -> NbregError:
        fact = f'{subject(key)} has no level "{text}" in the sample'
        return unknown_name(fact, text, self.texts, key.at)
