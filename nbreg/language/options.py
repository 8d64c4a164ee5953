"""The option lines: the value that each key holds, and how it is read and written."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from nbreg.errors import NbregError
from nbreg.language import readers
from nbreg.language.expressions import COMPARISON, Constant, Expr, quote_name, write_constant
from nbreg.language.formulas import read_term
from nbreg.language.groups import read_by
from nbreg.language.parser import Parser, check_groups
from nbreg.language.readers import pairs, several, whole, word
from nbreg.language.terms import Term
from nbreg.language.tokens import unquote
from nbreg.registry import DID, FAMILIES, VARIANCES

SE_KINDS = tuple(dict.fromkeys(key.split()[0] for key in VARIANCES))
UNDER_COEFFICIENT = ("se", "t", "p", "ci")
COUNTING = ("sampling", "frequency")
"""The kinds of weights that say how many a row stands for, and so weight every average."""
SHOWN = (*UNDER_COEFFICIENT, "mean", "effects", "ratios")


@dataclass(frozen=True)
class VcovSpec:
    """The option `se` is a kind of `registry.VARIANCES`, with what follows its name."""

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
        """Return its name in the registry."""
        kind = f"{self.kind} within" if self.strata else self.kind
        return f"{kind} using {self.method}" if self.method else kind

    @property
    def units(self) -> Term:
        """Return the first term to cluster by as it was written, without any strata."""
        return Term(self.clusters[0].factors[len(self.strata.factors) if self.strata else 0 :])

    @property
    def lacks_clusters(self) -> bool:
        """Tell whether the kind takes clusters, and the line leaves them to `panel`."""
        return not self.clusters and VARIANCES[self.kind].takes_clusters

    @property
    def clusters_text(self) -> str:
        """Return the clusters and any strata as the line has them."""
        if self.strata:
            return f"{self.units} within {self.strata}"
        return ", ".join(map(str, self.clusters))

    def __str__(self) -> str:
        argument = self.clusters_text if self.lags is None else str(self.lags)
        return " ".join(filter(None, [self.kind, argument, self.method and f"using {self.method}"]))


class Weights(NamedTuple):
    """The option `weights` has a kind, and each row's weight unless that is estimated.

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
    """The option `notes` has the user's own sentences, which may be the `only` ones."""

    texts: tuple[str, ...] = ()
    only: bool = False

    def __str__(self) -> str:
        return f"only {_write(self.texts)}" if self.only and self.texts else _write(self.texts)


def methods_of(kind: str) -> list[str]:
    """List the words that may follow "using" after a kind of error."""
    return [key.rpartition(" ")[2] for key in VARIANCES if key.startswith(f"{kind} using ")]


def quantile_name(share: float) -> str:
    """Name a quantile as a sentence does: "median" or "0.9 quantile"."""
    return "median" if share == 0.5 else f"{write_constant(share)} quantile"


def read_test_lags(parser: Parser, fewest: int) -> int:
    """Read the number of lags in the regression of a test."""
    return whole(fewest, 100, "Give the lags")(parser)


def _se(parser: Parser) -> VcovSpec:
    """Read a kind of error, its lags or its clusters and strata, and any method."""
    kind = "robust" if parser.accept("hc1") else word(parser, "se", SE_KINDS)
    se, first = VcovSpec(kind), parser.token
    if VARIANCES[kind].takes_lags:
        se = VcovSpec(kind, lags=whole(0, 10_000, f"Give the lags, as in {kind} 4")(parser))
    elif se.lacks_clusters and not (parser.done or parser.sees("using")):
        se = VcovSpec(kind, several(_cluster, distinct=True)(parser))
        if len(se.clusters) > 2:
            raise NbregError("Errors can be clustered one way or two.", parser.span(first))
        if parser.accept("within"):
            strata = _cluster(parser)
            if se.clusters[1:] or parser.sees(","):
                message = "A survey has one kind of unit, as in se: cluster psu within stratum."
                raise NbregError(message, parser.span(first))
            se = VcovSpec(kind, (Term(strata.factors + se.units.factors),), strata=strata)
    if methods_of(kind) and parser.accept("using"):
        return replace(se, method=word(parser, f"The method of {kind}", methods_of(kind)))
    return se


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


def _weights(parser: Parser) -> Weights:
    if parser.sees("fgls") and parser.peek().kind in ("end", "name"):
        parser.advance()
        return Weights("fgls fitted" if parser.accept("fitted") else "fgls")
    following = parser.peek()  # A column may itself be called frequency.
    names_kind = parser.sees("analytic", *COUNTING) and (
        following.kind not in ("end", "op") or following.text == "("
    )
    kind = parser.advance().text.lower() if names_kind else "analytic"
    return Weights(kind, readers.of_data(parser))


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


def _write(values: tuple[Constant | None, ...]) -> str:
    """Write numbers or texts with commas between them. None, or no value, is the word none."""
    return ", ".join("none" if v is None else write_constant(v) for v in values) or "none"


def _write_list(items: tuple[object, ...]) -> str:
    return ", ".join(map(str, items))


def _write_pairs(entries: tuple[tuple[Expr, Constant], ...], bare: tuple[str, ...] = ()) -> str:
    """Write `name = value, ...`, with the `bare` values out of quotes."""
    return ", ".join(
        f"{name.within(COMPARISON + 1, quote_name)} = "
        f"{value if value in bare else write_constant(value)}"
        for name, value in entries
    )


class Option(NamedTuple):
    """An option has an `example` for error messages, and `values` that Tab completion offers."""

    read: Callable[[Parser], Any]
    example: str
    write: Callable[[Any], str] = str
    values: tuple[str, ...] = ()


def _choice(key: str, *words: str, advice: str = "") -> Option:
    return Option(partial(word, key=key, words=words, advice=advice), words[-1], values=words)


def _per_name(key: str, read: Callable[[Parser], Any], example: str) -> Option:
    return Option(pairs(read, f"{key}: {example}"), example, _write_pairs)


# Families with like names, such as tobit and probit, are different models. So none is suggested.
_NO_FAMILIES = (
    "A share takes logit or probit. Quantile regression is the line quantile: 0.5, and Heckman's "
    "model a line such as selection: inlf ~ educ + kids."
)
_CENTRES = ("mean", "median")
_QUANTILES = ("0.5", "0.1, 0.25, 0.5, 0.75, 0.9")

OPTIONS = {
    "se": Option(_se, "robust", values=SE_KINDS),
    "where": Option(readers.of_data, "female == 1"),
    "weights": Option(_weights, "1/inc", values=(*COUNTING, "fgls", "fgls fitted")),
    "center": Option(
        pairs(readers.centre, "center: educ = 12", "mean"),
        "educ = 12",
        partial(_write_pairs, bare=_CENTRES),
        _CENTRES,
    ),
    "base": _per_name("base", Parser.value, 'job = "clerk"'),
    "reliability": _per_name("reliability", readers.reliability, "educ = 0.8"),
    "panel": Option(readers.panel, "firm, year", _write_list),
    "time": Option(readers.index_column, "year", values=("rows",)),
    "family": _choice("family", *FAMILIES, advice=_NO_FAMILIES),
    "serial": _choice("serial", "ar1"),
    "did": _choice("did", *DID),
    "limits": Option(readers.limits, "0, 100", _write, ("0, 100", "none, 100")),
    "censored": Option(readers.of_data, "cens == 1"),
    "quantile": Option(several(readers.quantile, distinct=True), "0.5", _write, _QUANTILES),
    "selection": Option(readers.selection, "inlf ~ educ + kids"),
    "bandwidth": Option(readers.bandwidth, "5", _write),
    "sample": _choice("sample", "own", "common"),
    "by": Option(read_by, "region"),
    "adjust": _choice("adjust", "holm", "bh", "romano-wolf"),
    "draws": Option(whole(99, 100_000, "Give the draws"), "9999"),
    "seed": Option(whole(0, 2**32 - 1, "Give the seed"), "1"),
    "level": Option(readers.level, "0.9", write_constant, ("0.9", "0.95", "0.99")),
    "stars": Option(readers.stars, "0.1, 0.05, 0.01", _write, ("0.1, 0.05, 0.01", "none")),
    "show": Option(several(_choice("show", *SHOWN).read, distinct=True), "t", _write_list, SHOWN),
    "labels": _per_name("labels", readers.label, 'educ = "School"'),
    "keep": Option(lambda parser: tuple(parser.listed()), "educ, exper", _write_list),
    "drop": Option(lambda parser: tuple(parser.listed()), "Intercept", _write_list),
    "digits": Option(whole(1, 15, "Give the digits"), "3"),
    "decimals": Option(whole(0, 15, "Give the decimals"), "3"),
    "title": Option(_title, "Returns to schooling", write_constant),
    "notes": Option(_notes, '"Data are from 1976."', values=("none", "only")),
}

_QUOTED_TITLE = re.compile(r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')\s*(?:\s#.*)?""")


def read_title(line: str) -> str:
    """Read a title, which is free text in which only a # between spaces starts a comment."""
    if quoted := _QUOTED_TITLE.fullmatch(line.strip()):
        return Parser.read(quoted[1], _title)
    return re.sub(r"\s#+(?!\S).*", "", line.strip()).strip()
