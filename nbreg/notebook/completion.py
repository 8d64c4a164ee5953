"""Tab completion inside a `%%regress` cell: data, keys, values, columns and functions."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from IPython.core import completer

from nbreg.errors import NbregError
from nbreg.language.definitions import DEFINITION
from nbreg.language.expressions import quote_name, write_constant
from nbreg.language.functions import USAGE
from nbreg.language.options import OPTIONS, methods_of
from nbreg.language.tokens import NAME
from nbreg.notebook.magics import read_line
from nbreg.registry import NEEDS, VERBS
from nbreg.sources.columns import Labels, level_text
from nbreg.sources.files import nearby_files
from nbreg.sources.files.address import Address
from nbreg.sources.open import open_data
from nbreg.sources.source import Source
from nbreg.sources.textbook import textbook_names

_MAGIC = re.compile(r"\s*(?:\w+\s*=\s*)?%%?regress\s+(?P<line>.*)")
_KEY = re.compile(r"\s*(?P<key>[A-Za-z_]+)\s*:\s+(?P<value>.*)")
_WORD = re.compile(r"@?[\w.]*\Z")
_DATA_AND_COLON = re.compile(r"""(?:"[^"]*"|'[^']*'|(?!["'])).*?:(?![\\/])""")
_LABEL = re.compile(
    rf"""(?P<column>`(?:[^`]|``)+`|{NAME.pattern})
    (?:\s*[=!]?=\s*|\s+(?:not\s+)?in\s*\[\s*(?:(?:"[^"]*"|'[^']*')\s*,\s*)*)
    (?P<typed>"[^"]*|'[^']*|\w*)\Z""",
    re.VERBOSE,
)
_QUOTES = "`\"'"
_MOST_LEVELS = 1_000
_BARE = (
    *("describe", "explain", "explore", "diagnose", "influence"),
    *("collinearity", "standardize", "first_stage", "fixed_effects", "equation"),
)
_PLOTS = [feature.removeprefix("plot: ") for feature in NEEDS if feature.startswith("plot: ")]
_WITHOUT_COLUMNS = (
    *("family", "serial", "did", "limits", "quantile", "bandwidth", "sample", "adjust", "draws"),
    *("seed", "level", "stars", "show", "digits", "decimals", "title", "notes", "diagnose"),
)
_LINKING_WORDS = {
    "describe": ("by", "against"),
    "effect": ("at", "where", "as"),
    "predict": ("where",),
    "test": ("against", "using"),
    "crossing": ("over", "at"),
    "turning": ("at",),
    "plot": ("over",),
    "chow": ("slopes",),
    "unit_root": ("lags", "trend"),
    "by": ("only",),
}
"""For each key, the words that may follow a name or a value."""
_AFTER_OPERAND = re.compile(r"""[\w)\]`"']\s+\Z""")

Offer = tuple[str, str]
"""The text to insert, and its kind."""


def register(shell: Any) -> None:
    """Add the completion to a shell, if its IPython (8.6 on) shows a matcher the whole cell."""
    if not hasattr(completer, "context_matcher"):
        return

    @completer.context_matcher(identifier=__name__)
    def matcher(context: Any) -> Any:
        lines = context.full_text.split("\n")[: context.cursor_line]
        completion = complete([*lines, context.text_until_cursor], shell.user_ns)
        if completion is None:
            return {"completions": []}
        fragment, offers = completion
        # Given nothing, IPython would offer Python's names, so the word itself is offered.
        offers = offers or [(fragment, "text")]
        completions = [completer.SimpleCompletion(text, type=kind) for text, kind in offers]
        return {"completions": completions, "matched_fragment": fragment, "suppress": True}

    matchers = shell.Completer.custom_matchers
    matchers[:] = [m for m in matchers if getattr(m, "__module__", "") != __name__] + [matcher]


def complete(lines: list[str], variables: Mapping[str, Any]) -> tuple[str, list[Offer]] | None:
    """Return the word that ends `lines` and what it may become, or None outside nbreg's magics."""
    line = lines[-1]
    first = next((text for text in lines if text.strip()[:1] not in ("", "#")), "")
    magic = _MAGIC.match(first if first.lstrip().startswith("%%regress") else line)
    if not magic:
        return None
    if _MAGIC.match(line) and not _DATA_AND_COLON.match(magic["line"]):
        word = magic["line"]
        names = [(name, "data") for name in (*_frames(variables), *textbook_names())]
        return word, [*_starting(word, names), *_paths(word)]
    source = _source(magic["line"], variables)
    label = None if line.lstrip().startswith("labels:") else _LABEL.search(line[-400:])
    if label and (levels := _levels(source, label["column"])):
        word = label["typed"]
        return word, _starting(word, [(write_constant(level), "value") for level in levels])
    word = _last_word(line)
    before = line.removesuffix(word)
    if word.startswith("@"):
        offers = [(f"@{name}", "variable") for name in variables if not name.startswith("_")]
        return word, _starting(word, offers)
    if endings := _phrase_endings(before):
        return word, _starting(word, [(ending, "value") for ending in endings])
    named = [name.strip("`") for name in DEFINITION.findall("\n".join(lines[:-1]))]
    columns = [*named, *(source.names if source else ())]
    if before.endswith(":") and before[:-1].strip().lower() in (*OPTIONS, *VERBS):
        offers = _starting(word, _offers(f"{before} ", columns))
        # The key is part of what is replaced, to put in the space that must follow it.
        return line.lstrip(), [(f"{before.lstrip()} {text}", kind) for text, kind in offers]
    return word, _starting(word, _offers(before, columns))


def _starting(word: str, offers: Iterable[Offer]) -> list[Offer]:
    """Keep the offers that begin with the word, whatever their quotes and letter case."""
    start = word.lstrip(_QUOTES).casefold()
    return [offer for offer in offers if offer[0].lstrip(_QUOTES).casefold().startswith(start)]


def _paths(typed: str) -> Iterator[Offer]:
    """Yield the folders and data files that begin so, written as the magic's line needs them."""
    path = typed.lstrip(_QUOTES)
    start = os.path.basename(path)
    folder = path.removesuffix(start)
    inside = Path(os.path.expanduser(folder))
    files = nearby_files(inside / "any")
    is_readable = os.access(inside, os.R_OK) and inside.is_dir()
    for name in sorted(os.listdir(inside)) if is_readable else ():
        if name.casefold().startswith(start.casefold()) and not name.startswith("."):
            if name in files:
                yield Address(folder + name, inside / name, {}).quoted(), "path"
            elif os.path.isdir(inside / name):
                yield f"{typed.removesuffix(start)}{name}/", "path"


def _last_word(line: str) -> str:
    if line.count("`") % 2:
        return line[line.rindex("`") :]
    word = _WORD.search(line[-200:])
    return word[0] if word else ""


def _phrase_endings(before: str) -> list[str]:
    """List the rest of each value of several words that has been begun, as "ordered " has."""
    keyed = _KEY.fullmatch(before)
    if not keyed or not keyed["value"] or (key := keyed["key"].lower()) not in OPTIONS:
        return []
    begun, phrases = keyed["value"], list(OPTIONS[key].values)
    errors = re.fullmatch(r"((\w+) .*?[^\s,](?<! within) +)(?:using )?", begun)
    if key == "se" and errors:
        phrases += [f"{errors[1]}using {method}" for method in methods_of(errors[2])]
    return [phrase.removeprefix(begun) for phrase in phrases if phrase.startswith(begun)]


def _offers(before: str, columns: Iterable[str]) -> Iterator[Offer]:
    """Yield all that may follow this start of a line."""
    keyed = _KEY.fullmatch(before)
    key, value = (keyed["key"].lower(), keyed["value"].strip()) if keyed else ("", "")
    if not before.strip():
        for word in (*OPTIONS, *VERBS):
            yield word if word in _BARE else f"{word}: ", "keyword"
    if _AFTER_OPERAND.search(before[-200:]):
        yield from ((word, "keyword") for word in _LINKING_WORDS.get(key, ()))
    words = _PLOTS if key == "plot" else OPTIONS[key].values if key in OPTIONS else ()
    if key == "diagnose":
        from nbreg.analysis.diagnose import CHECKS

        yield from ((name, "value") for name in CHECKS)
    if key == "test" and value.endswith(" using"):
        from nbreg.analysis.coefficients.hypotheses import methods_of_tests

        yield from ((method, "value") for method in methods_of_tests())
        return
    if key == "unit_root" and not value:
        yield "residuals", "value"
    if before.rstrip().endswith("|") and not keyed:
        yield "random(", "function"
    if value.endswith("=") if key == "center" else not value or key == "show":
        yield from ((word, "value") for word in words)
        if key in ("se", "plot", "center"):
            return
    if key in ("keep", "drop", "labels", "test", "estimate"):
        yield "Intercept", "value"
    if key not in _WITHOUT_COLUMNS:
        yield from ((quote_name(name), "column") for name in columns)
        if key not in ("se", "plot", "panel", "time"):
            yield from ((f"{name}(", "function") for name in USAGE)


def _frames(variables: Mapping[str, Any]) -> list[str]:
    public = ((name, value) for name, value in variables.items() if not name.startswith("_"))
    return [name for name, value in public if type(value).__name__.endswith(("Frame", "Table"))]


def _source(line: str, variables: Mapping[str, Any]) -> Source | None:
    try:
        return open_data(read_line(line).data, (), variables.get)
    except NbregError:
        return None  # Running the cell will say what is wrong.


def _levels(source: Source | None, written: str) -> list[str]:
    """Return the labels of a column. Data that is not in memory is not read for a key press."""
    name = written[1:-1].replace("``", "`") if written.startswith("`") else written
    if source and source.in_memory and source.has(name):
        with suppress(NbregError):
            column = source.whole([name], "Completion").columns[name]
            if isinstance(column, Labels):
                return [level_text(level) for level in column.levels[:_MOST_LEVELS]]
    return []
