"""The covariance of the coefficients, and what it cannot tell."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nbreg.engine.leverage import Directions
from nbreg.engine.qr import Array

MOST_UNSEEN = 0.1
"""The share of an estimate's variance that may come from noise that no residual shows."""


class Groups(NamedTuple):
    """The rows, clusters or periods whose residuals a sandwich learns the variance from."""

    noun: str
    decisive: Array
    """A row for each direction that one of them decides alone, so that its noise goes unseen."""
    name: str = ""
    """The column that they are the values of. Single rows have none."""
    size: int = 0
    notable: Directions | None = None
    """The directions in which one of them has much of the leverage."""

    def __str__(self) -> str:
        return f"one {self.noun} of {self.name}" if self.name else f"one {self.noun}"

    def decide(self, contrasts: Array) -> Array:
        """Tell which of these unit contrasts rest on what one group decides alone."""
        return np.square(contrasts @ self.decisive.T).sum(axis=1) > MOST_UNSEEN


@dataclass(frozen=True, eq=False)
class Covariance:
    """The covariance of the coefficients on an orthonormal basis. NaN after a perfect fit."""

    matrix: Array
    df: float
    """For t and F. Infinite for z and chi²."""
    description: str
    """The sentence for a table's footer."""
    groups: Sequence[Groups] = ()
    one_way: Sequence[Array] = ()
    """With two-way clusters, the covariance clustered by each way alone."""
    floor: float = 0.0
    """A variance below this comes from residuals that are all zero, and is no estimate."""
    scale: float = 1.0
    """The small-sample factor that `matrix` includes."""

    @property
    def clusters(self) -> Groups | None:
        """The way of clustering that has the fewest clusters, if errors are clustered."""
        ways = (way for way in self.groups if way.noun == "cluster")
        return min(ways, key=lambda way: way.size, default=None)

    @cached_property
    def indefinite(self) -> bool:
        """Whether this is a two-way covariance that gives some contrast a negative variance."""
        if not self.one_way or np.isnan(self.matrix).any():
            return False
        variances = np.linalg.eigvalsh(self.matrix)
        return bool(variances[0] < -1e-10 * variances[-1])

    @property
    def candidates(self) -> list[Array]:
        """The matrices from which each contrast takes its largest variance."""
        return [self.matrix, *self.one_way] if self.indefinite else [self.matrix]

    def mapped(self, change: Callable[[Array], Array]) -> "Covariance":
        """Return this covariance with `change` applied to each of its matrices."""
        return replace(self, matrix=change(self.matrix), one_way=list(map(change, self.one_way)))
