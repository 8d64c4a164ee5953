"""`describe` and `unit_root` with no formula: a look at the data before any model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import pandas as pd

from nbreg.analysis.answers.answer import Answer
from nbreg.display.table import Report, Table
from nbreg.errors import NbregError, listing
from nbreg.fitting import Fitter
from nbreg.fitting.support import require_support
from nbreg.keywords import Options, lists_options
from nbreg.language import variables
from nbreg.language.cells import parse
from nbreg.language.column_names import matching_columns
from nbreg.language.expressions import Call, Expr, Literal, Name, quote_name
from nbreg.language.options import OPTIONS
from nbreg.language.parser import Parser
from nbreg.language.spec import Request, Spec
from nbreg.language.terms import Formula
from nbreg.language.vocabulary import defining
from nbreg.registry import WITHOUT_FORMULA
from nbreg.sources.open import open_data
from nbreg.sources.progress import working
from nbreg.sources.source import Source
from nbreg.tables.naming import check_entries

_BLANK = Spec(Formula(Literal(1.0)))
"""The options of a cell that has no formula are laid over this."""
_OPTIONS = (
    *("where", "weights", "se", "panel", "time", "draws", "seed"),
    *("labels", "digits", "decimals", "stars", "title", "notes"),
)


class Description(Answer):
    """The answer to a cell that has `describe` or `unit_root` lines and no formula."""

    _internal = (*Answer._internal, "columns", "source", "spec")

    def __init__(self, spec: Spec, data: Any) -> None:
        _check(spec)
        self.spec, self.columns = spec, [name.name for name in spec.variables]
        self.columns += [name.name for _, node in spec.definitions for name in node.variables]
        self.source = open_data(data, self.columns, variables.lookup)
        with matching_columns(lambda: self.source.names), defining(spec.definitions):
            check_entries(spec, [], [self.source])
            frames, tables = zip(*map(self._ask, spec.requests), strict=True)
        notes = [*spec.notes.texts, *(() if spec.notes.only else tables[-1].notes)]
        parts = [*tables[:-1], replace(tables[-1], notes=notes)]
        parts[0] = replace(parts[0], title=spec.title or parts[0].title)
        texts = [request.text for request in spec.requests]
        super().__init__(
            pd.concat(frames, keys=texts) if frames[1:] else frames[0], lambda: Report(parts)
        )
        self.computed_from(self.source)

    def _ask(self, request: Request) -> tuple[pd.DataFrame, Table]:
        """Answer one line. An error points into the cell that it came from."""
        with request.answering():
            return (self._describe if request.verb == "describe" else self._unit_root)(request.text)

    def _unit_root(self, text: str) -> tuple[pd.DataFrame, Table]:
        """Test a series on all the rows that have it, as the model of its mean does."""
        from nbreg.analysis.unit_root import series_of, unit_root

        if (series := series_of(text)) is None:
            raise NbregError("unit_root: residuals needs a formula, such as gfr ~ pe, above it.")
        self.columns += [name.name for name in series.variables]
        spec = replace(self.spec, formula=Formula(series), requests=())
        require_support("unit_root", spec)
        answer = unit_root(Fitter(self.source).fit([spec])[0], text)
        (table,) = answer.report().parts
        assert isinstance(table, Table)
        return answer.tidy(), table

    def _describe(self, text: str) -> tuple[pd.DataFrame, Table]:
        """Summarise variables over their rows, or compare them between the groups after by."""
        from nbreg.analysis.describe import balance, read_description
        from nbreg.analysis.descriptive.overview import FEW_LEVELS, overview
        from nbreg.analysis.descriptive.variables import MOST_LEVELS, variables_of

        named, by = Parser.read(text, read_description)
        nodes, hints = (named, []) if named else _readable_columns(self.source)
        if not named:
            nodes += [node for _, node in self.spec.definitions if node.alias]
        # The errors decide which rows count only where there is something to test.
        spec = self.spec if by else replace(self.spec, se=_BLANK.se)
        read, fitter = [*nodes, *([by.key] if by else [])], Fitter(self.source)
        self.columns += [name.name for node in read for name in node.variables]
        # A sample reads some column, and asking whether one is missing costs it no row.
        sample = fitter.sample(replace(spec, formula=Formula(Call("missing", (read[-1],)))))
        every = sample.reading(nodes)
        described = variables_of(every, nodes)
        if by:
            frame, table = balance(fitter, sample, spec, described, by, bool(named))
        else:
            frame, table = overview(every, spec, described, MOST_LEVELS if named else FEW_LEVELS)
        return frame, replace(table, hints=[*sample.losses, *table.hints, *hints])

    def _lines(self) -> list[str]:
        """Write the cell's lines, apart from its requests."""
        lines = str(replace(self.spec, requests=())).splitlines()
        return [line for line in lines if line != self.spec.formula_line()]


def _check(spec: Spec) -> None:
    """Refuse the lines that mean nothing without a formula."""
    has_verdict = any(request.verb == "unit_root" for request in spec.requests)
    of_use = (*_OPTIONS, "level") if has_verdict else _OPTIONS
    idle = [k for k in OPTIONS if k not in of_use and getattr(spec, k) != getattr(_BLANK, k)]
    idle += [request.verb for request in spec.requests if request.verb not in WITHOUT_FORMULA]
    if spec.weights and not spec.weight:
        idle.append(f"weights: {spec.weights}")
    if idle:
        raise NbregError(
            f"Without a formula there is no use for {listing(idle)}. Add one, such as wage ~ educ, "
            "or keep to describe. For groups write describe: age, educ by treat."
        )


def _readable_columns(source: Source) -> tuple[list[Expr], list[str]]:
    """List the columns that hold plain values, and say why each of the others is left out."""

    def fault(names: Sequence[str]) -> str:
        try:
            if source.in_memory:
                source.whole(names, "describe")
        except NbregError as error:
            return str(error)
        return ""

    names = list(dict.fromkeys(source.names))
    if not names:
        raise NbregError(f"{source.title} has no columns to describe.")
    together = fault(names)
    faults = {name: fault([name]) for name in names} if together else {}
    if together and all(faults.values()):
        raise NbregError(together)
    return [Name(name) for name in names if not faults.get(name)], [*filter(None, faults.values())]


def without_formula(text: str, data: Any, options: Options) -> Spec:
    """Read a cell that has no formula."""
    with matching_columns(lambda: open_data(data, (), variables.lookup).names):
        return parse(text, options, _BLANK).specs[0]


@lists_options
def describe(data: Any, text: str | Sequence[str] = "", **options: Unpack[Options]) -> Answer:
    """Describe the data with no model: each column's distribution, or a balance table.

    Args:
        data: A frame, a file's path or the name of a textbook data set.
        text: What follows `describe:` in a cell. With none, every column is shown. "age, educ"
            shows those, and "age, educ by train" compares them between groups.
        **options: The cell's options that need no formula, such as `where`, `weights`, `se`,
            `labels`, `decimals` and `title`.

    >>> nbreg.describe("jtrain2")
    >>> nbreg.describe("jtrain2", "age, educ by train", se="robust")
    """
    if isinstance(text, list | tuple):
        source = open_data(data, (), variables.lookup)
        text = ", ".join(quote_name(item) if source.has(item) else item for item in map(str, text))
    if not isinstance(text, str) or "\n" in text.strip():
        raise NbregError('describe takes the data, then one line: describe(data, "age by treat").')
    with working():
        return Description(without_formula(f"describe: {text.strip()}", data, options), data)
