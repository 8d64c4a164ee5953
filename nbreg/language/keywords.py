"""Options that are given in Python, each as the text of its line or as the natural value."""

import re
from collections.abc import Mapping
from typing import Any

from nbreg.errors import NbregError
from nbreg.language.expressions import quote_name, write_constant
from nbreg.language.options import OPTIONS, Notes
from nbreg.language.parser import Parser
from nbreg.language.tokens import NAME


def read_keyword(key: str, value: object) -> Any:
    """Return the value that a Spec holds for a keyword."""
    if key == "title":
        return " ".join(str(value).split())
    if key == "notes" and not re.fullmatch(r"""none|(only +)?(["']).*\2""", str(value)):
        texts = (
            [value] if isinstance(value, str) else value if isinstance(value, list | tuple) else []
        )
        return Notes(tuple(" ".join(str(text).split()) for text in texts), value is False)
    return Parser.read(_as_text(key, value), OPTIONS[key].read)


def _as_text(key: str, value: object) -> str:
    """Write a Python value as the text of an option's line."""
    if isinstance(value, Mapping):
        bare = key == "center"
        return ", ".join(
            f"{_as_name(name)} = {v if bare or not isinstance(v, str) else write_constant(v)}"
            for name, v in value.items()
        )
    if isinstance(value, list | tuple):
        return ", ".join(map(_as_name, value)) or "none"
    if value is False and key == "stars":
        return "none"
    if hasattr(value, "__len__") and not isinstance(value, str):
        example = OPTIONS[key].example
        raise NbregError(f'{key} takes text that names columns, as in {key}="{example}".')
    return str(value)


def _as_name(name: object) -> str:
    """Put backticks around words with spaces between them, which can only be a column's name."""
    words = str(name).split()
    spaced = len(words) > 1 and all(NAME.fullmatch(word) for word in words)
    return quote_name(str(name)) if spaced else str(name)
