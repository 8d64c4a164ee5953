"""The option lines: for each key, how its text is read and written."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

from nbreg.errors import NbregError, listing, suggest
from nbreg.language.expressions import (
    COMPARISON,
    Constant,
    Expr,
    Name,
    is_call,
    quote_name,
    write_constant,
)
from nbreg.language.formulas import check_plain, read_formula, read_term
from nbreg.language.functions import SHIFTS, STATISTICS
from nbreg.language.groups import read_by
from nbreg.language.parser import Parser, check_groups
from nbreg.language.terms import Formula, Term
from nbreg.language.tokens import NAME, unquote
from nbreg.registry import DID, FAMILIES, VARIANCES

T = TypeVar("T")

SE_KINDS = tuple(dict.fromkeys(key.split()[0] for key in VARIANCES))
UNDER_COEFFICIENT = ("se", "t", "p", "ci")
COUNTING = ("sampling", "frequency")
"""The kinds of weights that say how many a row stands for, and so weight every average."""
SHOWN = (*UNDER_COEFFICIENT, "mean", "effects", "ratios")


@dataclass(frozen=True)
class VcovSpec:
    """The option `se`: a kind of `registry.VARIANCES`, with what follows its name."""

    kind: str = "classical"
    clusters: tuple[Term, ...] = ()
    lags: int | None = None
    method: str = ""
    """The word after "using"."""
    strata: Term | None = None
    """The term after "within". The one term of `clusters` starts with its factors."""
    is_implied: bool = field(default=False, compare=False)
    """Whether the cell has no line for it, so that the weights decide."""

    @property
    def key(self) -> str:
        """Its name in the registry."""
        kind = f"{self.kind} within" if self.strata else self.kind
        return f"{kind} using {self.method}" if self.method else kind

    @property
    def units(self) -> Term:
        """The first term to cluster by as it was written, without any strata."""
        return Term(self.clusters[0].factors[len(self.strata.factors) if self.strata else 0 :])

    def __str__(self) -> str:
        argument = _commas(self.clusters) if self.lags is None else str(self.lags)
        if self.strata:
            argument = f"{self.units} within {self.strata}"
        return " ".join(filter(None, [self.kind, argument, self.method and f"using {self.method}"]))


class Weights(NamedTuple):
    """The option `weights`: a kind, and each row's weight unless that is estimated.

    The kind is "analytic", one of `COUNTING`, "fgls" or "fgls fitted".
    """

    kind: str
    values: Expr | None = None

    def __str__(self) -> str:
        if self.kind != "analytic":
            return f"{self.kind} {self.values or ''}".strip()
        clashes = str(self.values).lower().partition(" ")[0] in ("fgls", *COUNTING)
        return f"({self.values})" if clashes else str(self.values)


class Notes(NamedTuple):
    """The `notes` option: the user's own sentences, and whether they are the `only` ones."""

    texts: tuple[str, ...] = ()
    only: bool = False

    def __str__(self) -> str:
        texts = _commas(map(write_constant, self.texts))
        return "only " * self.only + texts if texts else "none"


class Option(NamedTuple):
    """`values` are offered by Tab completion, and `example` by error messages."""

    read: Callable[[Parser], Any]
    write: Callable[[Any], str]
    example: str
    values: tuple[str, ...] = ()


def _commas(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


_NO_FAMILIES = (
    " A share takes logit or probit. Quantile regression is the line quantile: 0.5, and Heckman's "
    "model a line such as selection: inlf ~ educ + kids."
)


def _word(parser: Parser, key: str, words: Collection[str]) -> str:
    """Read one of `words`, which may itself have a hyphen or a space in it."""
    first = parser.advance()
    word = first.text.lower()
    if any(known.startswith(f"{word}-") for known in words) and parser.accept("-"):
        word += f"-{parser.advance().text.lower()}"
    if any(known.startswith(f"{word} ") for known in words) and not parser.done:
        word += f" {parser.advance().text.lower()}"
    if word not in words or first.kind != "name":
        # Families with like names, such as tobit and probit, are different models.
        hint, others = (".", _NO_FAMILIES) if key == "family" else (suggest(word, words), "")
        raise NbregError(
            f"{key} cannot be {word[:40] or 'empty'}{hint} "
            f"It takes {listing(words, 'or', most=20)}.{others}",
            parser.span(first),
        )
    return word


def _whole(parser: Parser, low: int, high: int, what: str) -> int:
    first = parser.token
    if parser.done or (number := parser.number()) % 1 or not low <= number <= high:
        raise NbregError(f"{what}: a whole number from {low} to {high:,}.", parser.span(first))
    return int(number)


def read_test_lags(parser: Parser, fewest: int) -> int:
    """Read the number of lags in the regression of a test."""
    return _whole(parser, fewest, 100, "Give the lags")


def _se(parser: Parser) -> VcovSpec:
    kind = "robust" if parser.accept("hc1") else _word(parser, "se", SE_KINDS)
    se, example, first = VcovSpec(kind), VARIANCES[kind].argument, parser.token
    if example.isdigit():
        se = VcovSpec(kind, lags=_whole(parser, 0, 10_000, f"Give the lags, as in {kind} 4"))
    elif example and not (parser.done or parser.sees("using")):
        se = VcovSpec(kind, tuple(dict.fromkeys(parser.separated(lambda: _cluster(parser)))))
        if len(se.clusters) > 2:
            raise NbregError("Errors can be clustered one way or two.", parser.span(first))
        if parser.accept("within"):
            strata = _cluster(parser)
            if se.clusters[1:] or parser.sees(","):
                message = "A survey has one kind of unit, as in se: cluster psu within stratum."
                raise NbregError(message, parser.span(first))
            se = VcovSpec(kind, (Term(strata.factors + se.units.factors),), strata=strata)
    if methods_of(kind) and parser.accept("using"):
        return replace(se, method=_word(parser, f"The method of {kind}", methods_of(kind)))
    return se


def methods_of(kind: str) -> list[str]:
    """List the words that may follow "using" after a kind of error."""
    return [key.rpartition(" ")[2] for key in VARIANCES if key.startswith(f"{kind} using ")]


def _cluster(parser: Parser) -> Term:
    if parser.sees("within") and parser.peek().kind in ("name", "quoted"):
        raise parser.unexpected("the sampling unit, as in se: cluster psu within stratum")
    term = read_term(parser)
    if parser.sees("+", "*") or (
        parser.token.kind == "name" and not parser.sees("using", "within")
    ):
        raise parser.unexpected("a comma, as in cluster firm, year; or firm:year for each pair")
    for factor in term.factors:
        check_groups(factor)
    return term


def _of_data(parser: Parser, above: int = 0) -> Expr:
    node = parser.expression(above)
    check_plain(node)
    if not node.variables:
        raise NbregError(f"{node} names no column. Names stand bare or in backticks.", node.at)
    return node


def _weights(parser: Parser) -> Weights:
    if parser.sees("fgls") and parser.peek().kind in ("end", "name"):
        parser.advance()
        return Weights("fgls fitted" if parser.accept("fitted") else "fgls")
    following = parser.peek()  # A column may itself be called frequency.
    names_kind = parser.sees("analytic", *COUNTING) and (
        following.kind not in ("end", "op") or following.text == "("
    )
    return Weights(parser.advance().text.lower() if names_kind else "analytic", _of_data(parser))


def _pairs(
    value: Callable[[Parser], T], example: str, default: T | None = None
) -> Callable[[Parser], tuple[tuple[Expr, T], ...]]:
    """A reader of `name = value, ...`."""

    def read(parser: Parser) -> tuple[tuple[Expr, T], ...]:
        pairs: dict[Expr, T] = {}
        while not pairs or parser.accept(","):
            name = parser.expression(COMPARISON)
            if name in pairs:
                raise NbregError(f"{name} is given twice. Keep one.", name.at)
            if default is not None and not parser.sees("="):
                pairs[name] = default
            else:
                parser.expect("=", example)
                pairs[name] = value(parser)
        return tuple(pairs.items())

    return read


def _write_pairs(pairs: tuple[tuple[Expr, Constant], ...], bare: tuple[str, ...] = ()) -> str:
    return _commas(
        f"{name.within(COMPARISON + 1, quote_name)} = "
        f"{value if value in bare else write_constant(value)}"
        for name, value in pairs
    )


def _centre(parser: Parser) -> Constant:
    if parser.token.kind == "name" and parser.peek().text != "(":
        return _word(parser, "A centre", ("mean", "median"))
    return parser.number()


def _reliability(parser: Parser) -> float:
    first = parser.token
    if not 0 < (share := parser.number()) <= 1:
        raise NbregError("A reliability lies above 0 and at most at 1.", parser.span(first))
    return share


def _quantile(parser: Parser) -> float:
    first = parser.token
    if not 0 < (share := parser.number()) < 1:
        message = f"A quantile lies between 0 and 1, and {share:g} does not. The median is 0.5."
        raise NbregError(message, parser.span(first))
    return share


def quantile_name(share: float) -> str:
    """Name a quantile as a sentence does: "median" or "0.9 quantile"."""
    return "median" if share == 0.5 else f"{write_constant(share)} quantile"


def _selection(parser: Parser) -> Formula:
    first, start = parser.token, parser.position
    parser.expression()
    if parser.sees("~"):
        parser.position = start
        formula = read_formula(parser)
        if formula.terms and formula == Formula(formula.outcome, formula.terms, formula.intercept):
            return formula
    raise NbregError(
        "selection takes who is selected and the plain terms that explain it, as in "
        "selection: inlf ~ educ + kids.",
        parser.span(first),
    )


def _label(parser: Parser) -> str:
    value = parser.value()
    return value if isinstance(value, str) else write_constant(value)


def _column(parser: Parser) -> Expr:
    node = parser.expression()
    if not (isinstance(node, Name) or node.alias):
        message = f"Expected a column's name. Name this first, in a line such as period = {node}."
        raise NbregError(message, node.at)
    if any(is_call(part, (*SHIFTS, *STATISTICS)) for part in node.walk()):
        raise NbregError(f"{node} depends on other rows, so it cannot index a row.", node.at)
    return node


def _panel(parser: Parser) -> tuple[Expr, Expr]:
    unit = _column(parser)
    parser.expect(",", "panel: firm, year")
    return unit, _column(parser)


def _limits(parser: Parser) -> tuple[float | None, ...]:
    first = parser.token
    limits = tuple(parser.separated(lambda: None if parser.accept("none") else parser.number()))
    numbers = [limit for limit in limits if limit is not None]
    if len(limits) != 2 or not numbers or numbers != sorted(set(numbers)):
        raise NbregError(
            "limits takes the lower limit and then a larger upper one, as in limits: 0, 100. One "
            "of them may be none.",
            parser.span(first),
        )
    return limits


def _write_limits(limits: tuple[float | None, ...]) -> str:
    return _commas("none" if limit is None else write_constant(limit) for limit in limits)


def _bandwidth(parser: Parser) -> tuple[float, ...]:
    first = parser.token
    widths = tuple(parser.separated(parser.number))
    if len(widths) > 2 or min(widths) <= 0:
        raise NbregError(
            "bandwidth takes a positive number, and may take a second for the bias correction, as "
            "in bandwidth: 5, 8. For several bandwidths, give each formula its own line.",
            parser.span(first),
        )
    return widths


def _level(parser: Parser) -> float:
    first = parser.token
    level = parser.number()
    if parser.accept("%") or level >= 50:
        level /= 100
    if not 0.5 <= level < 1:
        message = "level is the confidence level, from 0.5 up. For tests at 5% write level: 0.95."
        raise NbregError(message, parser.span(first))
    return level


def _stars(parser: Parser) -> tuple[float, ...]:
    if parser.accept("none"):
        return ()
    first = parser.token
    levels = sorted(set(parser.separated(parser.number)), reverse=True)
    if len(levels) > 4 or not 0 < levels[-1] <= levels[0] < 1:
        message = "stars takes up to four p-values, as in stars: 0.1, 0.05, 0.01; or none."
        raise NbregError(message, parser.span(first))
    return tuple(levels)


def _show(parser: Parser) -> tuple[str, ...]:
    return tuple(dict.fromkeys(parser.separated(lambda: _word(parser, "show", SHOWN))))


def _title(parser: Parser) -> str:
    return unquote(parser.advance())


def _notes(parser: Parser) -> Notes:
    def sentence() -> str:
        if parser.token.kind != "text":
            raise parser.unexpected('none, or a sentence in quotes: notes: "Data are from 1976."')
        return unquote(parser.advance())

    if parser.accept("none"):
        return Notes(only=True)
    only = bool(parser.accept("only"))
    return Notes(tuple(parser.separated(sentence)), only)


def _names(parser: Parser) -> tuple[Expr, ...]:
    return tuple(parser.listed())


def _choice(key: str, words: tuple[str, ...]) -> Option:
    return Option(lambda parser: _word(parser, key, words), str, words[-1], words)


OPTIONS = {
    "se": Option(_se, str, "robust", SE_KINDS),
    "where": Option(_of_data, str, "female == 1"),
    "weights": Option(_weights, str, "1/inc", (*COUNTING, "fgls", "fgls fitted")),
    "center": Option(
        _pairs(_centre, "center: educ = 12", "mean"),
        lambda pairs: _write_pairs(pairs, ("mean", "median")),
        "educ = 12",
        ("mean", "median"),
    ),
    "base": Option(_pairs(Parser.value, 'base: job = "clerk"'), _write_pairs, 'job = "clerk"'),
    "reliability": Option(
        _pairs(_reliability, "reliability: educ = 0.8"), _write_pairs, "educ = 0.8"
    ),
    "panel": Option(_panel, _commas, "firm, year"),
    "time": Option(_column, str, "year", ("rows",)),
    "family": _choice("family", tuple(FAMILIES)),
    "serial": _choice("serial", ("ar1",)),
    "did": _choice("did", tuple(DID)),
    "limits": Option(_limits, _write_limits, "0, 100", ("0, 100", "none, 100")),
    "censored": Option(_of_data, str, "cens == 1"),
    "quantile": Option(
        lambda parser: tuple(dict.fromkeys(parser.separated(lambda: _quantile(parser)))),
        lambda shares: _commas(map(write_constant, shares)),
        "0.5",
        ("0.5", "0.1, 0.25, 0.5, 0.75, 0.9"),
    ),
    "selection": Option(_selection, str, "inlf ~ educ + kids"),
    "bandwidth": Option(_bandwidth, lambda widths: _commas(map(write_constant, widths)), "5"),
    "sample": _choice("sample", ("own", "common")),
    "by": Option(read_by, str, "region"),
    "adjust": _choice("adjust", ("holm", "bh", "romano-wolf")),
    "draws": Option(lambda parser: _whole(parser, 99, 100_000, "Give the draws"), str, "9999"),
    "seed": Option(lambda parser: _whole(parser, 0, 2**32 - 1, "Give the seed"), str, "1"),
    "level": Option(_level, write_constant, "0.9", ("0.9", "0.95", "0.99")),
    "stars": Option(
        _stars,
        lambda levels: _commas(map(write_constant, levels)) or "none",
        "0.1, 0.05, 0.01",
        ("0.1, 0.05, 0.01", "none"),
    ),
    "show": Option(_show, _commas, "t", SHOWN),
    "labels": Option(_pairs(_label, 'labels: educ = "School"'), _write_pairs, 'educ = "School"'),
    "keep": Option(_names, _commas, "educ, exper"),
    "drop": Option(_names, _commas, "Intercept"),
    "digits": Option(lambda parser: _whole(parser, 1, 15, "Give the digits"), str, "3"),
    "decimals": Option(lambda parser: _whole(parser, 0, 15, "Give the decimals"), str, "3"),
    "title": Option(_title, write_constant, "Returns to schooling"),
    "notes": Option(_notes, str, '"Data are from 1976."', ("none", "only")),
}

_QUOTED_TITLE = re.compile(r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')\s*(?:\s#.*)?""")


def read_title(line: str) -> str:
    """A title is free text, with or without quotes. Only a # between spaces starts a comment."""
    if quoted := _QUOTED_TITLE.fullmatch(line.strip()):
        return Parser.read(quoted[1], _title)
    return re.sub(r"\s#+(?!\S).*", "", line.strip()).strip()


def read_keyword(key: str, value: object) -> Any:
    """An option given in Python: as the text of its line, or as the natural value."""
    if key == "title":
        return " ".join(str(value).split())
    if key == "notes" and not re.fullmatch(r"""none|(only +)?(["']).*\2""", str(value)):
        texts = value if isinstance(value, list | tuple) else [value] * isinstance(value, str)
        return Notes(tuple(" ".join(str(text).split()) for text in texts), value is False)
    return Parser.read(_as_text(key, value), OPTIONS[key].read)


def _as_text(key: str, value: object) -> str:
    if isinstance(value, Mapping):
        bare = key == "center"
        return _commas(
            f"{_as_name(name)} = {v if bare or not isinstance(v, str) else write_constant(v)}"
            for name, v in value.items()
        )
    if isinstance(value, list | tuple):
        return _commas(map(_as_name, value)) or "none"
    if value is False and key == "stars":
        return "none"
    if hasattr(value, "__len__") and not isinstance(value, str):
        example = OPTIONS[key].example
        raise NbregError(f'{key} takes text that names columns, as in {key}="{example}".')
    return str(value)


def _as_name(name: object) -> str:
    """Words with spaces between them can only be one column's name."""
    words = str(name).split()
    spaced = len(words) > 1 and all(NAME.fullmatch(word) for word in words)
    return quote_name(str(name)) if spaced else str(name)
