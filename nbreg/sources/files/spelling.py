"""The ways in which cells of text can be read: as numbers, dates, truth values or missing."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nbreg.sources.columns import Array, read_number

Texts = Any
"""An Arrow array of strings."""

MISSING_TEXT = ("", ".", "n/a", "N/A", "#N/A", "NaN", "nan", "<NA>")
MISSING_NUMBER = (
    *MISSING_TEXT,
    *("NA", "na", "N/a", "n.a.", "N.A.", "NAN", "NaT", "NULL", "null", "\\N", ".."),
    *(f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"),  # Stata's kinds of missing
)
"""What is missing among numbers, dates or truth values. Among words, NA may be Namibia."""

DECIMAL_MARKS = {"point": (".", ","), "comma": (",", ".")}
"""For each way to write numbers, its decimal mark and its mark between thousands."""
DAY_FIRST = ("%d/%m/%Y", "%d-%m-%Y")
MONTH_FIRST = ("%m/%d/%Y", "%m-%d-%Y")
DATES = (
    *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d-%b-%Y", "%d%b%Y"),
    *("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
    *DAY_FIRST,
    *MONTH_FIRST,
)
"""The styles of a day. A time of day may follow any of them."""
SHORT_YEAR = r"^(\d\d?[-/]\w{1,3}[-/]|\d\d\.\d\d\.)(\d\d)( .*|)$"
CODE = r"^(0\d+|\d{2,}E\d+|9\d{15}|\d{17,})$"
"""Digits that a number would not keep: leading zeros, a CUSIP's E, or too many for a float64."""
CURRENCY = "[$€£¥₹]"
SPREADSHEET_ERROR = r"^(#[A-Z][A-Z/0_]+[!?]|#{3,}|Err:\d{3})$"


def matches(texts: Texts, pattern: str) -> Array:
    """Tell in which texts the regular expression is found."""
    return np.asarray(pc.match_substring_regex(texts, pattern).fill_null(False))


def may_hold(texts: Texts, characters: bytes) -> bool:
    """Tell quickly if any of these occurs in chunked texts, or in what they are a slice of."""
    contents = (bytes(chunk.buffers()[2] or b"") for chunk in texts.chunks)
    return any(character in content for content in contents for character in characters)


def among(texts: Texts, words: Any) -> Array:
    """Tell which texts are one of these words."""
    return np.asarray(pc.is_in(texts, pa.array(words, pa.string())))


def trimmed(texts: Texts) -> Texts:
    """Take off padding, which fixed-width exports make of NULs, and a joined file's BOM."""
    return pc.utf8_trim(texts, " \t\r\n\0\xa0\u3000\ufeff\x1a")


def has_fractions(values: Array) -> bool:
    """Tell whether any number is not whole. The first few mostly settle it."""
    return any((some > np.floor(some)).any() for some in (values[:100], values))


def plain_numbers(texts: Texts, missing: Any) -> Array | None:
    """Read texts that are all missing or numbers as programs write them, and none a `CODE`."""
    for gaps in ((), missing):
        cells = pc.if_else(pc.is_in(texts, pa.array(gaps)), None, texts) if gaps else texts
        with suppress(pa.ArrowInvalid):
            cells[:100].cast(pa.float64())  # A cast that fails in every row is slow.
            if has_fractions(values := cells.cast(pa.float64()).to_numpy()):
                return values
            from_zero = cells.filter(pc.starts_with(cells, "0")).unique()
            is_code = may_hold(cells, b"E") or matches(from_zero, CODE).any()
            return None if is_code or (abs(values) >= 9e15).any() else values
    return None


def numbers(texts: Texts, mark: str) -> Array:
    """Read each text as a number with this kind of decimal mark, or as NaN if it is none.

    Digits may stand in threes, or in India's twos. A negative may be (12) or 12-.
    """
    decimal, group = DECIMAL_MARKS[mark]
    texts = pc.utf8_normalize(texts, "NFKC")
    for old, new in (("[−–]", "-"), (f" ?{CURRENCY} ?", ""), (r"^\((.+)\)$|^(.+)-$", r"-\1\2")):
        texts = pc.replace_substring_regex(texts, old, new)
    threes = "|".join(rf"[1-9]\d{{0,2}}([{between}]\d{{3}})+" for between in f"{group} '’")
    whole = rf"\d+|{threes}|[1-9]\d?([{group}]\d\d)+[{group}]\d{{3}}"
    number = rf"(({whole})([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?|(?i:inf(inity)?)"
    texts = pc.if_else(pc.match_substring_regex(texts, f"^[-+]?({number})$"), texts, None)
    texts = pc.replace_substring(pc.replace_substring_regex(texts, f"[{group} '’]", ""), ",", ".")
    return np.asarray(pc.cast(texts, pa.float64()))


def dates(texts: Texts, style: str, first_year: int) -> Array:
    """Read each text as a date, or as NaT. A year of two digits is `first_year` or later."""

    def with_century(match: Any) -> str:
        return f"{match[1]}{first_year + (int(match[2]) - first_year) % 100}{match[3]}"

    parts = pc.extract_regex(texts, r"(?s)^(?P<day>.*?)(?:,?[ T](?P<time>\d\d?:.*))?$")
    days, times = (part.dictionary_encode() for part in parts.flatten())
    index = pd.Index(days.dictionary.to_pylist(), dtype=object)
    index = index.str.replace(SHORT_YEAR, with_century, regex=True)
    midnights = pd.to_datetime(index, format=style, errors="coerce").to_numpy("datetime64[us]")
    hours = np.array([read_number(time or 0) for time in times.dictionary.to_pylist()])
    since_midnight = (hours * 3.6e9).round().astype("timedelta64[us]")
    return midnights[np.asarray(days.indices)] + since_midnight[np.asarray(times.indices)]
