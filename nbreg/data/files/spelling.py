"""The ways in which one cell of text can be read: as a number, a date, a truth value or missing."""

import re
import unicodedata
from math import nan

MISSING_TEXT = frozenset(["", ".", "n/a", "N/A", "#N/A", "NaN", "nan", "<NA>"])
MISSING_NUMBER = (
    MISSING_TEXT
    | {"NA", "na", "N/a", "n.a.", "N.A.", "NAN", "NaT", "NULL", "null", "\\N", ".."}
    | {f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"}  # Stata's kinds of missing
)
"""Missing among numbers, dates or truth values. Among words, NA is North America or Namibia."""
TRUTH = {"false": 0, "true": 1}
DAY_FIRST = ("%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y", "%d/%m/%Y %H:%M", "%d/%m/%Y %H:%M:%S")
MONTH_FIRST = tuple(
    style.replace("d", "_").replace("m", "d").replace("_", "m") for style in DAY_FIRST
)
DATES = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S"),
    *("%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d%b%Y", "%b %d, %Y", "%B %d, %Y"),
    *DAY_FIRST,
    *MONTH_FIRST,
)

SPREADSHEET_ERROR = re.compile(r"#[A-Z][A-Z/0_]+[!?]|#{3,}|Err:\d{3}")
CURRENCY = re.compile(r"[$€£¥₹]")
QUANTITY = re.compile(r"[-−+]?[\d.,]+ ?%|[-−+(]*[$€£¥₹] ?[-\d.,]+\)?|[-−+]?[\d.,]+ ?[$€£¥₹]")
_LETTER_E = re.compile(r"\d{2,}E\d+")  # a CUSIP. Programs write 1.2E+10
_INFINITE = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)


def _number_pattern(mark: str, group: str) -> re.Pattern[str]:
    """Digits in threes (or India's twos) between `group` marks, spaces or apostrophes."""
    grouped = rf"[1-9]\d{{0,2}}(?P<g>[{group} '’])(\d{{3}}(?P=g))*\d{{3}}"
    lakhs = rf"[1-9]\d?([{group}]\d\d)+[{group}]\d{{3}}"
    return re.compile(rf"[-+]?((\d+|{grouped}|{lakhs})([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?")


_STYLES = (
    (_number_pattern(".", ","), str.maketrans("", "", ", '’")),
    (_number_pattern(",", "."), str.maketrans(",", ".", ". '’")),
)


def bare(cell: str | float) -> str | float:
    """The cell without its padding, which fixed-width exports make of NULs."""
    return cell.strip("\0").strip() if isinstance(cell, str) else cell


def numbers(cell: str | float) -> tuple[float, float]:
    """The cell's value with a decimal point, and with a decimal comma. NaN where it has none."""
    if not isinstance(cell, str) or cell.isdecimal() or _INFINITE.fullmatch(cell):
        return float(cell), float(cell)
    text = cell if cell.isascii() else unicodedata.normalize("NFKC", cell)
    text = CURRENCY.sub("", text.replace("−", "-").replace("–", "-"), count=1).strip()
    if text[:1] == "(" and text[-1:] == ")":
        text = f"-{text[1:-1].strip()}"
    elif text[-1:] == "-":
        text = f"-{text[:-1]}"
    point, comma = (
        float(text.translate(table)) if pattern.fullmatch(text) else nan
        for pattern, table in _STYLES
    )
    return point, comma


def is_code(cell: str | float) -> bool:
    """What a number would not keep: leading zeros, an E, more digits than a float64 tells apart."""
    if not isinstance(cell, str) or len(cell) < 2:
        return False
    if not cell.isdecimal():
        return bool(_LETTER_E.fullmatch(cell))
    return cell[0] == "0" or float(cell) >= 2**53
