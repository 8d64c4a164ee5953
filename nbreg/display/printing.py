"""A report as text that `print` can write, where the encoding is narrower than Unicode."""

import locale
import re
import sys
import unicodedata
from dataclasses import replace

from nbreg.display import plain
from nbreg.display.table import Cell, Equation, Report, Table

_SPELLINGS = {"━": "=", "─": "-", "−": "-", "–": "-", "×": "x", "²": "^2", "³": "^3", "′": "'"}
_SPELLINGS |= {"≤": "<=", "≥": ">=", "≠": "!=", "≈": "~", "∞": "inf", "√": "sqrt", "∂": "d"}
_SPELLINGS |= {"∝": "proportional to", "→": "->", "ŷ": "yhat", "û": "uhat", "ȳ": "ybar"}
_SPELLINGS |= {"ỹ": "ytilde", "\u0302": "hat", "\u0303": "tilde", "\u0304": "bar", "⁻": "-"}
_SPELLINGS |= {sign: unicodedata.normalize("NFKC", sign) for sign in "⁰¹⁴⁵⁶⁷⁸⁹⁺₀₁₂₃₄₅₆₇₈₉ᵢⱼₚᵖℓ"}
_SPELLINGS |= {sign: unicodedata.name(sign).split()[-1].lower() for sign in "αβγδημπρσφχ"}
_SPELLINGS |= {sign: unicodedata.name(sign).split()[-1].title() for sign in "ΓΔΛΣΦ"}
_SPELLINGS |= dict.fromkeys("“”", '"')
_GREEK_WORD_OR_SIGN = re.compile(r"[\u0370-\u03ff]+|[^\x00-\x7f]")


def printable(report: Report) -> str:
    """Return the report as text, with ASCII for the signs that a stream may be unable to encode.

    The text may go to standard output, or to a file opened in the locale's encoding. Any other
    character that standard output lacks is written as an escape.
    """
    stdout = getattr(sys.stdout, "encoding", None) or "utf-8"
    encodings = (stdout, locale.getpreferredencoding(False))
    spellings = {
        sign: spelling
        for sign, spelling in _SPELLINGS.items()
        if not all(sign.encode(encoding, "ignore") for encoding in encodings)
    }

    def spelt(text: str) -> str:
        text = _GREEK_WORD_OR_SIGN.sub(lambda match: spellings.get(match[0], match[0]), text)
        return text.encode(stdout, "backslashreplace").decode(stdout)

    def spelt_cell(cell: Cell) -> Cell:
        return replace(cell, text=spelt(cell.text))

    # Cells are spelt before they are measured, so that the columns stay in line.
    parts = [p.with_cells(spelt_cell) if isinstance(p, Table) else p for p in report.parts]
    parts = [p.with_text(spelt) if isinstance(p, Equation) else p for p in parts]
    return spelt(plain.text(Report(parts, report.title)))
