"""Tab completion inside a `%%regress` cell: data, keys, values, columns and functions."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from IPython.core import completer

from nbreg.errors import NbregError
from nbreg.language.expressions import quote_name
from nbreg.language.functions import USAGE
from nbreg.language.options import OPTIONS
from nbreg.notebook.magics import read_line
from nbreg.registry import REQUESTS
from nbreg.sources.open import open_data
from nbreg.sources.textbook import textbook_names

_MAGIC = re.compile(r"\s*(?:\w+\s*=\s*)?%%?regress\s+(?P<line>.*)")
_KEY = re.compile(r"\s*(?P<key>[A-Za-z_]+)\s*:\s+(?P<value>.*)")
_WORD = re.compile(r"@?[\w.]*\Z")
_BARE = (
    *("describe", "explain", "explore", "diagnose", "influence"),
    *("collinearity", "standardize", "first_stage", "fixed_effects"),
)
_PLOTS = ("residuals", "fit", "coefficients", "effect", "partial")
_WITHOUT_COLUMNS = ("family", "sample", "level", "stars", "show", "digits", "title", "notes")

Offer = tuple[str, str]
"""The text to insert, and its kind."""


def register(shell: Any) -> None:
    """IPython shows a matcher the whole cell from version 8.6. Before that, nothing is added."""
    if not hasattr(completer, "context_matcher"):
        return

    @completer.context_matcher(identifier=__name__)
    def matcher(context: Any) -> Any:
        lines = context.full_text.split("\n")[: context.cursor_line]
        found = complete([*lines, context.text_until_cursor], shell.user_ns)
        if found is None:
            return {"completions": []}
        fragment, offers = found
        completions = [completer.SimpleCompletion(text, type=kind) for text, kind in offers]
        return {"completions": completions, "matched_fragment": fragment, "suppress": True}

    matchers = shell.Completer.custom_matchers
    matchers[:] = [m for m in matchers if getattr(m, "__module__", "") != __name__] + [matcher]


def complete(lines: list[str], variables: Mapping[str, Any]) -> tuple[str, list[Offer]] | None:
    """The word at the end of `lines` and what it may become, or None outside nbreg's magics."""
    line = lines[-1]
    first = next((text for text in lines if text.strip()), "")
    magic = _MAGIC.match(first if first.lstrip().startswith("%%regress") else line)
    if not magic:
        return None
    word = _last_word(line)
    before = line.removesuffix(word)
    if word.startswith("@"):
        offers = [(f"@{name}", "variable") for name in variables if not name.startswith("_")]
    elif _MAGIC.match(line) and ":" not in magic["line"]:
        if magic["line"] != word:
            return None  # a path, which IPython completes
        offers = [(name, "data") for name in (*_frames(variables), *textbook_names())]
    else:
        offers = list(_offers(before, _columns(magic["line"], variables)))
    start = word.lstrip("`").casefold()
    return word, [offer for offer in offers if offer[0].lstrip("`").casefold().startswith(start)]


def _last_word(line: str) -> str:
    if line.count("`") % 2:
        return line[line.rindex("`") :]
    word = _WORD.search(line[-200:])
    return word[0] if word else ""


def _offers(before: str, columns: list[str]) -> Iterator[Offer]:
    keyed = _KEY.fullmatch(before)
    key, value = (keyed["key"].lower(), keyed["value"].strip()) if keyed else ("", "")
    if not before.strip():
        for word in (*OPTIONS, *REQUESTS):
            yield word if word in _BARE else f"{word}: ", "keyword"
    words = _PLOTS if key == "plot" else OPTIONS[key].values if key in OPTIONS else ()
    if value.endswith("=") if key == "center" else not value or key == "show":
        yield from ((word, "value") for word in words)
        if key in ("se", "plot", "center"):
            return
    if key not in _WITHOUT_COLUMNS:
        yield from ((quote_name(name), "column") for name in columns)
        if key not in ("se", "plot", "panel", "time"):
            yield from ((f"{name}(", "function") for name in USAGE)


def _frames(variables: Mapping[str, Any]) -> list[str]:
    public = ((name, value) for name, value in variables.items() if not name.startswith("_"))
    return [name for name, value in public if type(value).__name__.endswith(("Frame", "Table"))]


def _columns(line: str, variables: Mapping[str, Any]) -> list[str]:
    try:
        return list(open_data(read_line(line).data, (), variables.get).names)
    except NbregError:
        return []  # running the cell will say what is wrong
