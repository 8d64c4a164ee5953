"""Mistakes that only the data can show: a mistyped column or label, text among numbers."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from nbreg.errors import NbregError, listing, suggest
from nbreg.language.expressions import Binary, Expr, Literal, Name, quote_name
from nbreg.sources.columns import TIME_OF_DAY, Labels, clean, level_text
from nbreg.sources.groups import Groups
from nbreg.sources.source import Chunk, Source

MANY_NUMBERS = 10
"""Text with this many distinct numbers in it was meant as numbers."""

_STATA = re.compile(r"(?:i|c|ib\d+|[LFDlfd]\d*)\.(.+)")
_CODE = re.compile(r"0\d+")
_FORMATTED = re.compile(r"[-−(]?[$€£]? ?-?\d[\d,.' ]*[-%$€£)]?")
_WITH_UNIT = re.compile(r"[-−]?\d[\d,.]* (\D+)")
_AS_TYPED = str.maketrans("‘’“”–—", "''\"\"--")  # what autocorrection makes of quotes and dashes
_MARKER = re.compile(r"n[./]?a\.?|nan|nat|null|\\n|[-−–—.…:?]+", re.IGNORECASE)


def is_marker(text: str) -> bool:
    """Whether a text is a common way to write a missing value."""
    return bool(_MARKER.fullmatch(text.strip()))


def check_names(source: Source, names: Iterable[Name]) -> None:
    for node in names:
        if source.has(node.name):
            continue
        if (stata := _STATA.fullmatch(node.name)) and source.has(x := stata[1]):
            raise NbregError(
                f"{node} has two readings: a column of that name, which the data lacks, or "
                f"Stata's notation. Write C({x}) for i.{x}, {x} for c.{x}, lag({x}) for L.{x}.",
                node.at,
            )
        near = suggest(node.name, map(quote_name, source.names))
        if near == ".":
            near += (
                f" It has {listing(map(quote_name, source.names), most=12)}. A label goes in "
                "quotes, and a notebook variable after @."
            )
        raise NbregError(f"In {source.title} there is no column {node}{near}", node.at)


def check_labels(source: Source, nodes: Sequence[Expr]) -> None:
    """A typed label that no row of the data has is a slip, and would filter in silence."""
    typed: list[tuple[Name, Literal, str]] = []
    for part in (part for node in nodes for part in node.walk()):
        match part:
            case Binary("==" | "!=" | "in", Name() as name, Literal(value, "") as literal):
                values = value if isinstance(value, tuple) else (value,)
                typed += [(name, literal, clean(v) or "") for v in values if isinstance(v, str)]
    if not typed:
        return
    names = {name.name for name, _, _ in typed}

    def levels(chunk: Chunk) -> set[tuple[str, str]]:
        text = [(n, c) for n, c in chunk.columns.items() if isinstance(c, Labels)]
        return {(name, level_text(level)) for name, column in text for level in column.levels}

    found = source.fold(names, levels, lambda a, b: a | b)
    labelled = {owner for owner, _ in found}
    for name, literal, label in typed:
        if name.name in labelled and (name.name, label) not in found:
            known = sorted(level for owner, level in found if owner == name.name)
            near = suggest(label, known[:5000])
            rest = f" It has {listing(known)}." if near == "." else ""
            raise NbregError(f'No row of {name} is "{label}"{near}{rest}', literal.at)


def spells_numbers(groups: Groups, node: Expr, doubt: str | None = None) -> bool:
    """Whether a regressor's text is numbers rather than categories. It may well be either."""
    texts = groups.texts
    numeric = np.isfinite(groups.numbers)
    padded = np.array([bool(_CODE.fullmatch(text)) for text in texts], bool)
    # Leading zeros make codes, unless one row alone has them or many numbers differ in width.
    is_ragged = len(texts) >= MANY_NUMBERS and len(set(map(len, texts))) > 1
    is_stray = numeric.all() and (groups.counts[padded].sum() == 1 or is_ragged)
    if padded.any() and not is_stray:
        return False
    if numeric.all():
        if time := next(filter(TIME_OF_DAY.fullmatch, texts), None):
            holds, number = f'times of day, such as "{time}"', "the hours since midnight"
        elif not doubt and (groups.numbers % 1 == 0).all():
            example = texts[padded.argmax()]
            holds, number = f'text that spells whole numbers, such as "{example}"', "the number"
        else:
            return True
        raise NbregError(
            f"{node} has two readings, as it holds {holds}. Write C({node}) for a dummy for each "
            f"value, or I({node}) for one slope on {number}.",
            node.at,
        )
    like_numbers = numeric | [bool(_FORMATTED.fullmatch(text)) for text in texts]
    most_rows = False
    if doubt:
        units = pd.Series([match and match[1] for match in map(_WITH_UNIT.fullmatch, texts)])
        like_numbers |= units.isin(units.mode()[:1]).to_numpy()
        most_rows = 2 * groups.counts[like_numbers].sum() > groups.counts.sum()
    if like_numbers.sum() < (2 if most_rows else MANY_NUMBERS):
        return False
    column, word = groups.labels(np.arange(len(groups))), texts[numeric.argmin()]
    message = doubt or why_not_numbers(column, word, node)
    raise NbregError(f"{message} If it holds categories, write C({node}).", node.at)


def why_not_numbers(column: Labels, word: str, node: Expr) -> str:
    """What a column that holds `word` is instead, and the fix that suits that."""
    if isinstance(column.levels, pd.PeriodIndex):
        return (
            f"{node} holds dates, which have no unit for a slope. Use a number such as "
            f"year({node}), or make it the index with time: {node}."
        )
    marks = "".join(dict.fromkeys(re.sub(r"[-−\d.()]", "", word)))
    if marks and _FORMATTED.fullmatch(word) and np.isnan(column.numbers).sum() > 1:
        return (
            f'{node} holds numbers written as text, such as "{word}". Convert the column first, as '
            f'with pandas.to_numeric(column.str.replace("[{marks}]", "", regex=True)), once any '
            "decimal comma is a point."
        )
    if np.isfinite(column.numbers).any():
        return (
            f'{node} holds numbers, but also "{word}", which is not a plain number. Mend the '
            f'column, or leave those rows out with where: {node} != "{word}".'
        )
    return (
        f'{node} holds text, such as "{word}", and a number is needed here. Make a dummy: '
        f'I({node} == "{word}").'
    )


def check_levels(
    source: Source, column: Labels, groups: Groups, node: Expr, is_unit: bool = False
) -> None:
    """Stop at a group that may be a missing value, or another spelling of a second group.

    A panel's unit is a plain name, so there C() goes on the line of the standard errors.
    """
    as_groups = f"se: cluster C({node})" if is_unit else f"C({node})"
    texts = [level for level in groups.levels.tolist() if isinstance(level, str)]
    marker = next(filter(is_marker, texts), "") if column.text else ""
    option = source.missing_option(marker) if marker else ""
    if option and any(any(map(str.isalnum, text)) and not is_marker(text) for text in texts):
        raise NbregError(
            f'"{marker}" in {node} has two readings. If it is a missing value, name the data as '
            f"{option}. If it is a group, write {as_groups}.",
            node.at,
        )
    seen: dict[str, str] = {}
    for text in texts:
        typed = unicodedata.normalize("NFKC", text).lower().translate(_AS_TYPED)
        plain = " ".join(typed.split()).rstrip(".,; ")
        if (twin := seen.setdefault(plain or text, text)) != text:
            by_case = twin.lower() == text.lower() and not is_unit
            as_one = f"Write lower({node})" if by_case else "Spell them alike in the data"
            raise NbregError(
                f'{node} has both "{twin}" and "{text}". {as_one} if they are one group, or '
                f"write {as_groups} if they are two.",
                node.at,
            )
