"""How exactly the data is known, which decides when a column only repeats others."""

import numpy as np

from nbreg.sources.columns import Array

_DOUBLE = 4 * np.finfo(float).eps
_SINGLE = float(np.finfo(np.float32).eps)
_LAST_BITS = 0b1111
_EXACT_WHOLE = 2**24
_SHORT_FRACTION = 1 / 256


def rounding(values: Array) -> Array:
    """Estimate how far a typical value of each column may be off, from a hundred or so rows.

    A column has been through single precision, as Stata stores it by default, if all its values
    are exact in it beyond chance, whatever type it has been given since. Whole numbers and short
    fractions, such as 2.25, are exact by chance, unless they fill it to the last bits. So has
    one that was written to a text file from single precision.
    """
    sizes = np.abs(np.where(np.isfinite(values), values, 0))
    singles = sizes.astype(np.float32)
    filled = (singles.view(np.uint32) & _LAST_BITS) > 0
    rounded = filled & (_has_fraction(sizes) | (sizes > _EXACT_WHOLE))
    rounded |= _has_fraction(sizes / _SHORT_FRACTION)  # A difference of two such has fewer bits.
    single = (sizes == singles).all(axis=0) & rounded.any(axis=0) | _printed_from(sizes, singles)
    return sizes.mean(axis=0) * np.where(single, _SINGLE, _DOUBLE)


def _has_fraction(values: Array) -> Array:
    return values != np.floor(values)


def _printed_from(sizes: Array, singles: Array) -> Array:
    """Tell which columns hold single-precision numbers as a text file prints them, beyond chance.

    Each value is then such a number, rounded to the last of its at most nine digits. That proves
    something only where the column has finer decimals than single precision could hold, which
    prices in cents do not.
    """
    ninth_digit = 10 ** (np.floor(np.log10(np.where(sizes > 0, sizes, 1))) - 8)
    digits = np.rint(sizes / ninth_digit)
    is_short = (abs(sizes / ninth_digit - digits) < 1e-6).all(axis=0)
    # Any number of six digits would pass, so some value must have more.
    if not (may_be_printed := is_short & _has_fraction(digits / 1000).any(axis=0)).any():
        return may_be_printed
    last_digit = ninth_digit * 10 ** sum(digits % 10**zeros == 0 for zeros in range(1, 9))
    finest = np.where(sizes > 0, last_digit, np.inf).min(axis=0)
    log_chance = np.log(np.minimum(finest / np.spacing(singles), 1)).sum(axis=0)
    fits = (abs(sizes - singles) <= 0.5001 * last_digit).all(axis=0)
    return may_be_printed & fits & (log_chance < np.log(1e-6))
