"""Numbers as they are printed: significant digits, a true minus, thousands separators."""

import math
from collections.abc import Sequence

from nbreg.display.table import Cell

MINUS = "−"
MISSING = "–"
_SMALLEST, _LARGEST = -6, 11  # the powers of ten that are written out in full
_P_DECIMALS = 3


class Decimals(int):
    """A number of digits that is counted from the decimal point. It serves wherever `digits` do."""


def decimals_in(digits: int, usual: int) -> int:
    """Return the decimals of a value without units, which follows `Decimals` but not digits."""
    return digits if isinstance(digits, Decimals) else usual


def _power(value: float, digits: int) -> int:
    """Return the power of ten of the first digit after rounding: 1 for 9.9996 to four digits."""
    return int(f"{value:.{digits - 1}e}".partition("e")[2])


def fixed(value: float, decimals: int) -> str:
    """Return the value with so many decimals, and with no minus on a zero."""
    if math.isnan(value):
        return MISSING
    return f"{value:z,.{max(decimals, 0)}f}".replace("-", MINUS).replace("inf", "∞")


def _significant(value: float, digits: int) -> str:
    """Write a value to so many digits, with an exponent if it is very large or very small."""
    if isinstance(digits, Decimals):
        is_huge = abs(value) >= 10.0 ** (_LARGEST + 1)
        return _significant(value, digits + 1) if is_huge else fixed(value, digits)
    if value == 0 or not math.isfinite(value):
        return fixed(value, 0)
    mantissa, _, exponent = f"{value:.{digits - 1}e}".partition("e")
    power = int(exponent)
    if _SMALLEST <= power <= _LARGEST:
        return fixed(value, digits - 1 - power)
    return f"{mantissa}e{power}".replace("-", MINUS)


def text(value: float, digits: int = 4) -> str:
    """Return the value to `digits` significant digits, but leave an exact 12 or 0.5 as it is.

    Four digits take no comma, as they may be a year.
    """
    if isinstance(digits, Decimals):
        return f"{value:z.0f}".replace("-", MINUS) if value % 1 == 0 else fixed(value, digits)
    mantissa, e, power = _significant(value, digits).partition("e")
    if "." in mantissa and math.isclose(float(f"{value:.{digits - 1}e}"), value, rel_tol=1e-14):
        mantissa = mantissa.rstrip("0").rstrip(".")
    return (mantissa.replace(",", "") if abs(value) < 9999.5 else mantissa) + e + power


def percent(share: float) -> str:
    """Return a confidence level or the size of a test as a percentage, such as "95%"."""
    return f"{100 * share:g}%"


def _cell(shown: str, value: float, stars: str = "") -> Cell:
    return Cell(shown, float(value), stars) if math.isfinite(value) else Cell(shown)


def number(value: float, digits: int = 4, stars: str = "") -> Cell:
    """Return a cell with `digits` significant digits. The whole part is never rounded off."""
    return _cell(_significant(value, digits), value, stars)


def decimal(value: float, decimals: int = 2) -> Cell:
    """Return a cell with a fixed number of decimals, for a value without units, such as t."""
    return _cell(fixed(value, decimals), value) if abs(value) < 1e7 else number(value)


def decimals_needed(values: Sequence[float], digits: int) -> int | None:
    """Return the decimals for an estimate and its error, or None if no fixed number will do.

    The larger of the two has `digits` significant digits, and the smaller at least two.
    """
    if isinstance(digits, Decimals):
        return None
    fewest_digits = min(digits, 2)
    sizes = [abs(value) for value in values[:2] if value and math.isfinite(value)]
    top_power = _power(max(sizes), digits) if sizes else _LARGEST + 1
    if not _SMALLEST <= top_power <= _LARGEST:
        return None
    decimals = digits - 1 - top_power
    decimals_of_smaller = fewest_digits - 1 - _power(min(sizes), fewest_digits)
    if decimals < decimals_of_smaller <= decimals + 2:
        decimals = decimals_of_smaller
    return max(decimals, 0)


def same_decimals(
    values: Sequence[float], digits: int = 4, stars: str = "", fewest_decimals: int = 0
) -> list[Cell]:
    """Return cells for an estimate, its standard error and the like, to one decimal place.

    A number too small for that place keeps two digits of its own. The first gets the `stars`.
    """
    marks = [stars, *[""] * (len(values) - 1)]
    if (needed := decimals_needed(values, digits)) is None:
        return [number(value, digits, mark) for value, mark in zip(values, marks, strict=True)]
    decimals, fewest_digits = max(needed, fewest_decimals), min(digits, 2)
    smallest_in_place = 0.95 * 10.0 ** (fewest_digits - 1 - decimals)
    return [
        _cell(fixed(value, decimals), value, mark)
        if abs(value) >= smallest_in_place
        else number(value, fewest_digits, mark)
        for value, mark in zip(values, marks, strict=True)
    ]


def count_cell(n: float) -> Cell:
    """Return a cell that holds a count."""
    return _cell(fixed(n, 0), n)


def p_text(p: float, decimals: int = _P_DECIMALS) -> str:
    """Return p to so many decimals, or to more where those would round up to 0.01, 0.05 or 0.1."""
    if p < 10**-decimals:
        return f"<{10**-decimals:.{decimals}f}"
    while decimals < 6 and p < round(p, decimals) and round(p, decimals) in (0.01, 0.05, 0.1):
        decimals += 1
    return fixed(p, decimals)


def p_clause(p: float) -> str:
    """Return a p-value as it stands in a sentence: "p = 0.031" or "p < 0.001"."""
    shown = p_text(p)
    return f"p < {shown[1:]}" if shown[0] == "<" else f"p = {shown}"


def p_cell(p: float, digits: int = 0) -> Cell:
    """Return a cell that holds a p-value. It follows `Decimals` from two up."""
    return _cell(p_text(p, max(decimals_in(digits, _P_DECIMALS), 2)), p)


def statistic_cell(value: float, digits: int = 0) -> Cell:
    """Return a cell that holds a test statistic, such as t."""
    return decimal(value, decimals_in(digits, 2))


def stars(p: float, levels: Sequence[float]) -> str:
    """Return a star for each significance level that p is below."""
    return "*" * sum(1 for level in levels if p < level)


def stars_legend(levels: Sequence[float]) -> str:
    """Return the note that says what the stars mean, as in "* p < 0.05, ** p < 0.01"."""
    ordered = enumerate(sorted(levels, reverse=True), 1)
    return ", ".join(f"{'*' * n} p < {level:g}" for n, level in ordered) + "." if levels else ""
