"""Text into tokens, one logical line at a time."""

import re
from typing import NamedTuple

from nbreg.errors import NbregError, Span

MAX_TEXT = 100_000
MAX_BRACKETS = 40

_LETTER = r"[^\x00-@\[-^`{-\x7f\s−–×≤≥≠“”‘’]"
NAME = re.compile(rf"{_LETTER}(?:{_LETTER}|[0-9.])*")
_TOKEN = re.compile(
    rf"""(?P<space>[^\S\n]+)|(?P<newline>\n(?:\s*\n)?)|(?P<comment>(?<!\S)\#[^\n]*)
    |(?P<name>{NAME.pattern})
    |(?P<number>(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    |(?P<quoted>`(?:[^`\n]|``)+`)
    |(?P<text>"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|“[^”\n]*”|‘[^’\n]*’)
    |(?P<variable>@\w+)
    |(?P<op>\.\.|\*\*|&&|\|\||[-+=!<>]=|[-+*/^:~|&!=<>,.()\[\]%−–×≤≥≠])""",
    re.VERBOSE,
)
# What follows a name in brackets is a level, whatever it holds: `exper[(10, 25]]`.
_LEVEL = re.compile(r"\[((?:[^\[\]\n]|\[[^\[\]\n]*\]|(?<=[0-9])\](?=\]))*)\]")
_SPELLINGS = {"**": "^", "−": "-", "–": "-", "×": "*", "≤": "<=", "≥": ">=", "≠": "!="}
_SPELLINGS |= {"&&": "&", "||": "|"}
_CONTINUING_OPERATORS = {*"+-*/^:~|&,=<>", "==", "!=", "<=", ">=", "+=", "-=", "and", "or", "in"}
_NEXT_STARTS_WITH_KEY = re.compile(r"\s*[A-Za-z_]+: ")
_NEXT_STARTS_WITH_OPERATOR = re.compile(r"[^\S\n]*[+|]")
_STATA_PRODUCT = re.compile(r"##\s*[\w.]+\s*(?:$|[-+*#:|])")
_NUMBER_WITH_COMMAS = re.compile(r"[0-9]+(?:,[0-9]+)+")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(?:,[0-9]{3})+")
_CLOSERS = {"(": ")", "[": "]"}


class Token(NamedTuple):
    """A token's `kind` is "level", "end" or the name of a group in the pattern `_TOKEN`."""

    kind: str
    text: str
    start: int
    end: int


def tokenize(text: str, start: int = 0) -> list[Token]:
    """Return the tokens of the logical line at `start`. The last, "end", spans to the next line.

    A line goes on inside brackets, after an operator, and before a line that starts with + or |.
    """
    if len(text) > MAX_TEXT:
        raise NbregError(f"The text has {len(text):,} characters, and the limit is {MAX_TEXT:,}.")
    tokens: list[Token] = []
    brackets: list[Token] = []
    position = start
    while position < len(text):
        if _takes_level(tokens, position) and (level := _LEVEL.match(text, position)):
            tokens.append(Token("level", level[1].strip(), position, position := level.end()))
            continue
        match = _TOKEN.match(text, position)
        if match is None:
            raise _stray_character(text, position)
        kind, word, begin, position = match.lastgroup or "", match[0], position, match.end()
        if kind == "newline":
            if not _line_continues(text, begin + 1, tokens, bool(brackets)):
                position = begin + 1
                break
        elif kind == "comment":
            if _STATA_PRODUCT.match(word) and any(token.text == "~" for token in tokens):
                raise _stray_character(text, begin)
        elif kind != "space":
            tokens.append(Token(kind, _SPELLINGS.get(word, word), begin, position))
            if kind == "op":
                _match_bracket(text, tokens[-1], brackets)
            elif kind == "number":
                _check_commas(text, tokens, bool(brackets))
    if brackets:
        raise NbregError(
            f"This bracket is never closed. Add a {_CLOSERS[brackets[-1].text]}.",
            Span(text, brackets[-1].start, brackets[-1].end),
        )
    return [*tokens, Token("end", "", tokens[-1].end if tokens else start, position)]


def unquote(token: Token) -> str:
    """Return what a name in backticks, or a text in quotes, holds."""
    inner = token.text[1:-1]
    if token.kind == "quoted":
        return inner.replace("``", "`")
    return re.sub(r"""\\(["'\\])""", r"\1", inner)


def _takes_level(tokens: list[Token], position: int) -> bool:
    if not tokens or tokens[-1].end != position:
        return False
    last = tokens[-1]
    return last.kind == "quoted" or last.text == ")" or (last.kind == "name" and last.text != "in")


def _line_continues(text: str, position: int, tokens: list[Token], in_brackets: bool) -> bool:
    if not tokens or _NEXT_STARTS_WITH_KEY.match(text, position):
        return False
    if in_brackets or (tokens[-1].kind != "level" and tokens[-1].text in _CONTINUING_OPERATORS):
        return True
    return bool(_NEXT_STARTS_WITH_OPERATOR.match(text, position))


def _check_commas(text: str, tokens: list[Token], in_brackets: bool) -> None:
    """Refuse the last token if it starts a number such as 2,000, which would be read as two.

    In brackets, 100,200 is a list. No member of a list starts with a needless zero.
    """
    if not (number := _NUMBER_WITH_COMMAS.match(text, tokens[-1].start)):
        return
    is_one_value = not in_brackets and (
        _THOUSANDS.fullmatch(number[0]) or any(token.text[-1:] in "=<>" for token in tokens)
    )
    if is_one_value or re.search(",0[0-9]", number[0]):
        raise NbregError(
            f"The comma in {number[0]} could set off thousands, decimals or the next item. Type a "
            "number without a comma, as in 2000 or 2.5, and put a space after a comma in a list.",
            Span(text, *number.span()),
        )


def _match_bracket(text: str, token: Token, brackets: list[Token]) -> None:
    span = Span(text, token.start, token.end)
    if token.text in _CLOSERS:
        brackets.append(token)
        if len(brackets) > MAX_BRACKETS:
            raise NbregError(f"Brackets are nested past the limit of {MAX_BRACKETS}.", span)
    elif token.text in ")]" and (not brackets or _CLOSERS[brackets.pop().text] != token.text):
        raise NbregError(f"This {token.text} has no opening bracket to match.", span)


def _stray_character(text: str, position: int) -> NbregError:
    """Return the error for a character that starts no token."""
    character = text[position]
    if character == "#":
        message = (
            "This # has two readings: Stata's product, or a comment. Write a*b for Stata's a##b "
            "and a:b for a#b. A comment starts with a space and one #."
        )
    elif character in "\"'`“‘":
        message = f"This {character} is never closed."
        if character == "'":
            message += """ Text with an apostrophe goes in double quotes: "Mother's school"."""
    elif character == "@":
        message = "A variable's name must follow @, as in @cutoff."
    else:
        message = (
            f"{character!r} has no meaning here. If it is part of a column's name, put the name "
            "in backticks: `R&D $`. A label goes in quotes, and a notebook variable after @."
        )
    return NbregError(message, Span(text, position, position + 1))
