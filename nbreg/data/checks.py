"""Mistakes that only the data can show: a mistyped column or label, text among numbers."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from nbreg.data.columns import Labels, clean, level_text
from nbreg.data.groups import Groups
from nbreg.data.source import Chunk, Source
from nbreg.errors import NbregError, listing, suggest
from nbreg.language.expressions import Binary, Expr, Literal, Name, quote_name

MANY_NUMBERS = 10
"""Text with this many distinct numbers in it was meant as numbers."""

_STATA = re.compile(r"(?:i|c|ib\d+|[LFDlfd]\d*)\.(.+)")
_CODE = re.compile(r"0\d+")
_FORMATTED = re.compile(r"[-−(]?[$€£]? ?-?\d[\d,.' ]*[%$€£)]?")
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
    """Whether a regressor's text is numbers rather than categories."""
    if any(_CODE.fullmatch(text) for text in groups.texts):
        return False
    numeric = np.isfinite(groups.numbers)
    if numeric.all():
        return True
    if doubt:
        raise NbregError(f"{doubt} If it holds categories, write C({node}).", node.at)
    word = groups.texts[numeric.argmin()]
    if sum(bool(_FORMATTED.fullmatch(text)) for text in groups.texts) >= MANY_NUMBERS or (
        numeric.sum() >= MANY_NUMBERS
    ):
        message = why_not_numbers(groups.labels(np.arange(len(groups))), word, node)
        raise NbregError(f"{message} If it holds categories, write C({node}).", node.at)
    return False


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


def check_letter_case(groups: Groups, node: Expr) -> None:
    seen: dict[str, str] = {}
    for text in groups.levels.tolist():
        if isinstance(text, str) and (twin := seen.setdefault(text.lower(), text)) != text:
            raise NbregError(
                f'{node} has both "{twin}" and "{text}". Write lower({node}) if they are one '
                f"group, or C({node}) if they are two.",
                node.at,
            )
