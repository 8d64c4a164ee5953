"""Any text as LaTeX that pdflatex, xelatex and lualatex all set, with no package."""

import re
import unicodedata

from nbreg.display.layout import tidy
from nbreg.display.table import BARS

_TEXT = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': "''",
    "-": "-{}",  # before another, with which it would become a dash
    "–": "--{}",
    "—": "---{}",
    "\N{NO-BREAK SPACE}": "~",
    "\N{THIN SPACE}": r"\,",
    "\N{NARROW NO-BREAK SPACE}": r"\,",
    "ς": r"$\varsigma$",
    "ε": r"$\varepsilon$",
    "λ": r"$\lambda$",
    "Λ": r"$\Lambda$",
    "ο": "$o$",
}
_SYMBOLS = (
    "×times ÷div ±pm ·cdot ⋅cdot ≤leq ≥geq ≠neq ≈approx ∼sim ∝propto ≡equiv ∞infty √surd ∑Sigma "
    "∏Pi ∂partial ∈in →rightarrow ←leftarrow ↑uparrow ↓downarrow ⇒Rightarrow ↔leftrightarrow "
    "∗ast ✓surd ⋯cdots µmu ∆Delta"
)
_MATHS = {"−": "-", "<": "<", ">": ">", "′": "'"}
_MATHS |= {entry[0]: "\\" + entry[1:] for entry in _SYMBOLS.split()}
_MATHS |= {
    letter: "\\" + unicodedata.name(letter).split()[-1].lower()
    for letter in "αβγδζηθικμνξπρστυφχψω"
}
_MATHS |= {letter: "\\" + unicodedata.name(letter).split()[-1].title() for letter in "ΓΔΘΞΠΣΥΦΨΩ"}
_TEXT |= dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True))
_TEXT |= {bar: rf"\rule{{0.4em}}{{{height / 8}em}}" for bar, height in BARS.items()}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0326\u0327\u0328",
        "`'^~=u.\"rHvdcck",
        strict=True,
    )
)
_MATHS_ACCENTS = {"^": "hat", "~": "tilde", "=": "bar", "'": "acute", '"': "ddot"}
_T1_ONLY = "ðÐþÞđĐŋŊ«»‹›„‚"  # which TeX's first font encoding lacks, as it lacks the ogonek
_PIECE = re.compile(r".[\u0300-\u036f]+|-(?=-)|[^A-Za-z0-9 .,:;()\[\]=+*/!?'@-]")


def _in_t1(tex: str) -> str:
    return rf"{{\ifdefined\Umathcode\else\fontencoding{{T1}}\selectfont\fi {tex}}}"


def _escape_character(character: str) -> str:
    if character in _MATHS:
        return f"${_MATHS[character]}$"
    if character in _TEXT:
        return _TEXT[character]
    form = unicodedata.decomposition(character)
    if form.startswith(("<super>", "<sub>")):
        command = "textsuperscript" if form.startswith("<super>") else "textsubscript"
        return f"\\{command}{{{escape(unicodedata.normalize('NFKC', character))}}}"
    return _in_t1(character) if character in _T1_ONLY else character


def _escape_piece(match: re.Match[str]) -> str:
    """Return one character, with any accents on it, as LaTeX."""
    base, *marks = list(unicodedata.normalize("NFD", match[0]))
    if not marks or any(mark not in _ACCENTS for mark in marks):
        return "".join(map(_escape_character, match[0]))
    tex = _escape_character(base)
    if not tex.isascii():
        return match[0]
    marks.sort(key=unicodedata.combining, reverse=True)  # TeX wants those above innermost
    for accent in map(_ACCENTS.__getitem__, marks):
        if tex.startswith("$") and accent in _MATHS_ACCENTS:
            tex = f"$\\{_MATHS_ACCENTS[accent]}{{{tex[1:-1]}}}$"
        else:
            tex = f"\\{accent}{{{tex}}}"
    return _in_t1(tex) if "\u0328" in marks else tex


def escape(text: str) -> str:
    """Return the text as LaTeX. Scripts other than Latin and Greek stay as they are."""
    text = re.sub(r'"([^"]*)"', r"“\1”", tidy(text))
    return _PIECE.sub(_escape_piece, text)
