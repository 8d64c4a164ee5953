"""How exactly the data is known, which decides when a column only repeats others."""

import numpy as np

from nbreg.data.columns import Array

_DOUBLE = 4 * np.finfo(float).eps
_SINGLE = float(np.finfo(np.float32).eps)
_LAST_BITS = 0b1111
_EXACT_WHOLE = 2**24
_SHORT_FRACTION = 1 / 256


def rounding(values: Array) -> Array:
    """How far a typical value of each column may be off, from a hundred or so rows.

    A column has been through single precision, as Stata stores it by default, if all its values
    are exact in it beyond chance, whatever type it has been given since. Whole numbers and short
    fractions, such as 2.25, are exact by chance, unless they fill it to the last bits.
    """
    sizes = np.abs(np.where(np.isfinite(values), values, 0))
    singles = sizes.astype(np.float32)
    filled = (singles.view(np.uint32) & _LAST_BITS) > 0
    rounded = filled & ((sizes % 1 > 0) | (sizes > _EXACT_WHOLE))
    rounded |= sizes % _SHORT_FRACTION > 0  # a difference of two such values has fewer bits
    single = (sizes == singles).all(axis=0) & rounded.any(axis=0)
    return sizes.mean(axis=0) * np.where(single, _SINGLE, _DOUBLE)
