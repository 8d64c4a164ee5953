"""How exactly the data is known, which decides when a column only repeats others."""

import numpy as np

from nbreg.data.columns import Array

_DOUBLE = 4 * np.finfo(float).eps
_SINGLE = float(np.finfo(np.float32).eps)


def rounding(values: Array) -> Array:
    """How far a typical value of each column may be off, from a hundred or so rows.

    Much data has been through single precision, as Stata stores it by default, and shows that by
    being exact in it or by having seven to nine digits. A sum of such columns is off by their
    rounding. Whole numbers and shorter ones were typed, and are exact.
    """
    sizes = np.abs(np.where(np.isfinite(values), values, 0))
    typical = sizes.mean(axis=0)
    nine = sizes * 10 ** (8 - np.floor(np.log10(np.maximum(sizes, 1e-200))))
    typed = _whole(nine / 1000) | (sizes == np.rint(sizes)).all(axis=0)
    single = _whole(nine) | (sizes == sizes.astype(np.float32)).all(axis=0)
    # A column whose spread would be lost in single precision has not been there.
    single &= _SINGLE * typical < 1e-4 * np.ptp(sizes, axis=0)
    return typical * np.where(single & ~typed, _SINGLE, _DOUBLE)


def _whole(values: Array) -> Array:
    return (np.abs(values - np.rint(values)) < 1e-6).all(axis=0)
