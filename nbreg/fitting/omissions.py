"""Which kept columns an omitted one repeats, and how that is said."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from nbreg.engine.absorb import Absorbed
from nbreg.engine.blocked import Array
from nbreg.errors import listing

_NEGLIGIBLE = 1e-7


class Omission(NamedTuple):
    """Why a coefficient is omitted: the kept ones that it repeats, or else the fixed effects."""

    twins: Sequence[str]
    effects: Sequence[str]
    is_absorbed: bool
    is_cell: bool

    def __str__(self) -> str:
        effects = f"the {listing(self.effects)} fixed effects"
        if self.twins == ["Intercept"]:
            return "it does not vary in the sample, so it repeats the Intercept"
        if self.twins:
            given = f", given {effects}" if self.effects else ""
            return f"it is collinear with {listing(self.twins, most=12)}{given}"
        if self.is_absorbed:
            return f"{effects} absorb it"
        return "no row is in that cell" if self.is_cell else "it is always zero"


def absorbing(effects: Sequence[str], absorbed: Absorbed, combination: Array) -> list[str]:
    """Name the fixed effects whose levels differ in an absorbed combination of the columns."""
    spreads = np.array([np.ptp(levels) for levels in absorbed.effects_of(combination)])
    return list(compress(effects, spreads >= _NEGLIGIBLE * spreads.max()))


def combinations(r_factor: Array, omitted: Array, has_intercept: bool) -> Array:
    """Return the weights of the kept columns that give each omitted one, less negligible ones.

    `r_factor` and `omitted` are those columns on the same orthonormal basis.
    """
    weights = lapack.dtrtrs(r_factor, omitted)[0]
    # Large means would hide what matters, so slopes are judged about their means.
    skip = int(has_intercept)
    spreads = np.hypot.reduce(r_factor[skip:], axis=0, initial=0.0)
    least = _NEGLIGIBLE * np.hypot.reduce(omitted[skip:], axis=0, initial=0.0)
    weights *= np.abs(weights) * spreads[:, None] > least
    if skip:  # The intercept makes up the mean, given only the slopes that matter.
        gap = omitted[0] - r_factor[0, 1:] @ weights[1:]
        rest = np.abs(r_factor[0, 1:]) @ np.abs(weights[1:]) + np.abs(omitted[0])
        weights[0] = np.where(np.abs(gap) > _NEGLIGIBLE * rest, gap / r_factor[0, 0], 0)
    return weights
