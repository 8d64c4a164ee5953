"""Explaining an error by the data's real column names, such as one typed without backticks."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress

from nbreg.errors import NbregError, Span
from nbreg.language.expressions import quote_name
from nbreg.language.tokens import NAME
from nbreg.language.vocabulary import ranging_over

_QUOTED = r"`[^`]*`|\"[^\"]*\""


@contextmanager
def matching_columns(columns: Callable[[], Collection[str]]) -> Iterator[None]:
    """Turn an error that points at a bare column's name into one that shows the mended line.

    Ranges such as a..z are taken from the same columns. `columns` is called only for a range or
    after an error, so it may open the data.
    """
    try:
        with ranging_over(columns):
            yield
    except NbregError as error:
        names: Collection[str] = ()
        with suppress(NbregError):  # The first error is the one to tell.
            names = columns() if error.at else ()
        if error.at and (clearer := _bare_name(error.at, names) or _superscript(error.at, names)):
            raise clearer from None
        raise


def _superscript(span: Span, columns: Collection[str]) -> NbregError | None:
    """Return an error that shows x^2, if the span is x² and no column has that name."""
    typed, names = span.text[span.start : span.end], {name.casefold() for name in columns}
    base = typed.rstrip("⁰¹²³⁴⁵⁶⁷⁸⁹")
    if typed.casefold() in names or base == typed or (base and base.casefold() not in names):
        return None
    power = unicodedata.normalize("NFKC", typed.removeprefix(base))
    return NbregError(f"A power is typed with ^. Write {base}^{power} for {typed}.", span)


def _bare_name(span: Span, columns: Collection[str]) -> NbregError | None:
    """Return an error with the mended line, if the span is in a name that needs backticks."""
    start = span.text.rfind("\n", 0, span.start) + 1
    line = span.text[start:].partition("\n")[0]
    # Outside a formula, a name without letters is more likely to be meant as a number.
    telling = str.isalnum if "~" in line else str.isalpha
    squeezed = "".join(line.lower().split())
    names = [
        name
        for name in columns
        if "".join(name.lower().split()) in squeezed
        and any(map(telling, name))
        and not NAME.fullmatch(name)
    ]
    names.sort(key=lambda name: (-len(name), name not in line))
    patterns = [r"(?<!\w)(" + r"\s*".join(map(re.escape, n.split())) + r")(?!\w)" for n in names]
    pattern = re.compile("|".join([_QUOTED, *patterns]), re.IGNORECASE)

    def mended(match: re.Match[str]) -> str:
        return quote_name(names[match.lastindex - 1]) if match.lastindex else match[0]

    for match in pattern.finditer(line):
        typed = Span(span.text, start + match.start(), start + match.end())
        if match.lastindex and typed.start <= span.end and span.start <= typed.end:
            return NbregError(
                f"The name of the column {mended(match)} is not one plain word, so it goes in "
                f"backticks. Write: {pattern.sub(mended, line).strip()}",
                typed,
            )
    return None
