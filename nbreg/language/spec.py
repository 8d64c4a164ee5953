"""The Spec: all that a cell says about one model. It prints back as that cell."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, get_args

from nbreg.errors import NbregError, Span, listing, suggest
from nbreg.language.definitions import definition_line
from nbreg.language.expressions import Call, Constant, Expr, Name, is_call, write_constant
from nbreg.language.functions import CATEGORIES
from nbreg.language.groups import By
from nbreg.language.keywords import read_keyword
from nbreg.language.options import COUNTING, OPTIONS, Notes, VcovSpec, Weights
from nbreg.language.terms import Formula, Term, subject, without_c
from nbreg.language.variables import namespace
from nbreg.language.vocabulary import Definitions, defining
from nbreg.registry import BASE_OUTCOMES, FAMILY_OPTIONS, VERBS

MAX_COLUMNS = 100
PER_VARIABLE = ("center", "base", "reliability")
"""Options whose entries each belong to one regressor."""
ROWS = Name("rows")
"""As the time index, this counts the rows in their order, unless the data has such a column."""
Stage = Literal["sample", "solve", "variance", "reading", "display"]
"""The step of a fit that a field of a Spec decides. The steps before it need not be redone."""


def _decides(stage: Stage, default: Any) -> Any:
    return field(default=default, metadata={"stage": stage})


@dataclass(frozen=True)
class Request:
    """A request is a line `verb: text`, with the `@name` values of the time when it was read."""

    verb: str
    text: str = ""
    values: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    at: Span | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        return f"{self.verb}: {self.text}" if self.text else self.verb

    @contextmanager
    def answering(self) -> Iterator[None]:
        """Give the work on this line its `@name` values, and point its errors into the cell."""
        try:
            with namespace(self.values):
                yield
        except NbregError as error:
            line, part = self.at, error.at
            if line and part and part.text == self.text:
                error.at = Span(line.text, line.start + part.start, line.start + part.end)
            error.at = error.at or line
            raise


@dataclass(frozen=True, repr=False)
class Spec:
    """A Spec holds a model's formula and options without its data, and prints as its cell.

    >>> nbreg.regress(m.spec, "wage1", where="married == 1")
    """

    # A field that names no stage decides the solution.
    formula: Formula
    name: str = _decides("display", "")
    se: VcovSpec = _decides("variance", VcovSpec(is_implied=True))
    where: Expr | None = _decides("sample", None)
    weights: Weights | None = None
    center: tuple[tuple[Expr, Constant], ...] = _decides("reading", ())
    base: tuple[tuple[Expr, Constant], ...] = ()
    reliability: tuple[tuple[Expr, float], ...] = ()
    panel: tuple[Expr, ...] = _decides("sample", ())
    time: Expr | None = _decides("sample", None)
    family: str = "linear"
    serial: str = ""
    did: str = ""
    limits: tuple[float | None, ...] = ()
    censored: Expr | None = None
    bandwidth: tuple[float, ...] = ()
    quantile: tuple[float, ...] = ()
    selection: Formula | None = None
    sample: str = _decides("sample", "own")
    by: By | None = _decides("sample", None)
    adjust: str = _decides("display", "")
    draws: int = _decides("variance", 9_999)
    seed: int = _decides("variance", 1)
    level: float = _decides("display", 0.95)
    stars: tuple[float, ...] = _decides("display", (0.05, 0.01))
    show: tuple[str, ...] = _decides("display", ("se",))
    labels: tuple[tuple[Expr, str], ...] = _decides("display", ())
    keep: tuple[Expr, ...] = _decides("display", ())
    drop: tuple[Expr, ...] = _decides("display", ())
    digits: int | None = _decides("display", None)
    decimals: int | None = _decides("display", None)
    title: str = _decides("display", "")
    notes: Notes = _decides("display", Notes())
    requests: tuple[Request, ...] = _decides("display", ())
    definitions: Definitions = _decides("display", ())
    """The named variables. The fields above hold their meanings, so these decide no number."""

    def __post_init__(self) -> None:
        """Fill in the effects that `did` implies, and what `se` leaves to the other lines."""
        se = self.se
        if self.did and self.panel:
            absorbed = [effect.key for effect in self.formula.effects]
            implied = [Term((key,)) for key in self.panel if key not in absorbed]
            formula = replace(self.formula, effects=(*implied, *self.formula.effects))
            object.__setattr__(self, "formula", formula)
        if se.is_implied and self.did and self.panel:
            se = VcovSpec("cluster", (Term(self.panel[:1]),), is_implied=True)
        elif se.is_implied:
            se = VcovSpec("robust" if self.has_sampling_weights else "classical", is_implied=True)
        elif se.lacks_clusters and self.panel:
            se = replace(se, clusters=(Term(self.panel[:1]),))
        object.__setattr__(self, "se", se)

    def key(self, stage: Stage) -> tuple[object, ...]:
        """Return the values that decide a stage. The order of the formula's terms is one."""
        values = [vars(self)[name] for name in _FIELDS[stage]]
        if stage == "variance" and self.family != _DEFAULTS.family:
            return (*values, self.se.is_implied and self.se.kind)  # The outcome may then decide.
        return (str(self.formula), *values) if stage == "solve" else tuple(values)

    @property
    def instruments(self) -> tuple[Term, ...]:
        """Return the excluded instruments, which call for two stages unless they are a jump."""
        return () if self.jump else self.formula.instruments

    @property
    def jump(self) -> Call | None:
        """Return the term jump(x, cutoff), which calls for a regression discontinuity."""
        return next(iter(self.formula.jumps), None)

    @property
    def selection_step(self) -> "Spec | None":
        """Return the probit of `selection`, with the weights and clusters that its rows need."""
        if not self.selection:
            return None
        se = VcovSpec("cluster", self.se.clusters) if self.se.clusters else VcovSpec()
        return Spec(self.selection, se=se, weights=self.weights, family="probit")

    @property
    def weight(self) -> Expr | None:
        """Return each row's weight, of whatever kind, unless there is none or it is estimated."""
        return self.weights.values if self.weights else None

    @property
    def counting_weights(self) -> Weights | None:
        """Return the sampling or frequency weights, by which every average is weighted."""
        return self.weights if self.weights and self.weights.kind in COUNTING else None

    @property
    def has_sampling_weights(self) -> bool:
        return self.weights is not None and self.weights.kind == "sampling"

    @property
    def has_frequency_weights(self) -> bool:
        return self.weights is not None and self.weights.kind == "frequency"

    @property
    def random(self) -> tuple[Term, ...]:
        """Return the units that have random effects."""
        return self.formula.random

    @property
    def groupings(self) -> tuple[Term, ...]:
        """Return the terms that are read as groups of rows: the effects and the clusters."""
        return (*self.formula.effects, *self.random, *self.se.clusters)

    @property
    def timed_line(self) -> str:
        """Return the line of an option that needs the order of time, or "" if none does."""
        if self.se.lags is not None:
            return f"se: {self.se}"
        return self.serial and f"serial: {self.serial}"

    @property
    def time_index(self) -> tuple[Expr, ...]:
        """Return the unit and the time of a panel, the time of a series, or nothing."""
        return self.panel or ((self.time,) if self.time else ())

    @property
    def expressions(self) -> list[Expr]:
        """List all that must have a value in a row of the sample."""
        formula = self.formula
        terms = (*formula.regressors, *formula.instruments, *self.groupings)
        factors = (factor for term in terms for factor in term.factors)
        others = [node for node in (self.weight, self.censored) if node]
        nodes = [formula.outcome, *factors, *formula.offsets, *others, *self.time_index]
        nodes += step.expressions if (step := self.selection_step) else []
        return list(dict.fromkeys(nodes))

    @property
    def filters(self) -> list[Expr]:
        """List the conditions that a row must meet: `where`, and that of the column's group."""
        return [node for node in (self.where, self.by and self.by.condition) if node]

    @property
    def variables(self) -> list[Name]:
        """List every column that the model reads."""
        nodes = [*self.expressions, *self.filters, *(self.by.keys if self.by else ())]
        names = dict.fromkeys(name for node in nodes for name in node.variables)
        return [name for name in names if name != ROWS or ROWS not in self.time_index]

    def targets(self, key: str) -> Sequence[Expr]:
        """List what an option in `PER_VARIABLE` may name in this formula."""
        if key != "base":
            return self.formula.bases
        forms = [form for f in self.formula.factors for form in (subject(f), without_c(f), f)]
        return [*forms, self.formula.outcome] if self.family in BASE_OUTCOMES else forms

    def pruned(self) -> "Spec":
        """Drop the options of other models, and the entries of variables not in the formula."""
        changes: dict[str, Any] = {
            key: getattr(_DEFAULTS, key)
            for key, family in FAMILY_OPTIONS.items()
            if getattr(self, key) and self.family != family
        }
        if self.bandwidth and not self.jump:
            changes["bandwidth"] = ()
        for key in PER_VARIABLE:
            if pairs := getattr(self, key):
                targets = set(self.targets(key))
                changes[key] = tuple(pair for pair in pairs if pair[0] in targets)
        return replace(self, **changes) if changes else self

    def with_options(self, options: Mapping[str, object]) -> "Spec":
        """Apply Python keywords. None or an empty list restores an option's default."""
        changes = {}
        for key, value in options.items():
            if key in VERBS:
                raise NbregError(f'{key} is a request: ask the result, as in m.{key}("...").')
            if key not in OPTIONS:
                raise NbregError(f"There is no option {key}{suggest(key, OPTIONS)}")
            empty = key != "stars" and isinstance(value, list | tuple | Mapping) and not value
            unset = value is None or empty
            with defining(self.definitions):
                changes[key] = getattr(_DEFAULTS, key) if unset else read_keyword(key, value)
        if any(changes.get(key) is not None for key in ("digits", "decimals")):
            changes = {"digits": None, "decimals": None} | changes  # One replaces the other.
        return replace(self, **changes) if changes else self

    def option_lines(self) -> list[str]:
        """Write a line for each option that is not at its default."""
        stated = {key for key in OPTIONS if getattr(self, key) != getattr(_DEFAULTS, key)}
        if self.has_sampling_weights or self.did or self.family != _DEFAULTS.family:
            stated = stated - {"se"} if self.se.is_implied else stated | {"se"}
        return [
            f"{key}: {option.write(getattr(self, key))}"
            for key, option in OPTIONS.items()
            if key in stated
        ]

    def definition_lines(self) -> list[str]:
        """Write a line for each named variable."""
        return [definition_line(name, node) for name, node in self.definitions]

    def formula_line(self) -> str:
        return f"{write_constant(self.name)}: {self.formula}" if self.name else str(self.formula)

    def __repr__(self) -> str:
        lines = [*self.definition_lines(), self.formula_line(), *self.option_lines()]
        return "\n".join([*lines, *map(str, self.requests)])


_DEFAULTS = Spec(Formula(Name("y")))
_FIELDS = {
    stage: [part.name for part in fields(Spec) if part.metadata.get("stage", "solve") == stage]
    for stage in get_args(Stage)
}
PRESENTATION = tuple(name for name in _FIELDS["display"] if name in OPTIONS)
"""The options that leave the fit as it is."""


@dataclass(frozen=True, repr=False)
class CellSpec:
    """This holds the columns of a comparison, and the requests that ask them all."""

    specs: tuple[Spec, ...]
    requests: tuple[Request, ...] = ()

    def __repr__(self) -> str:
        if len(self.specs) == 1:
            return "\n".join([str(self.specs[0]), *map(str, self.requests)])
        options = [spec.option_lines() for spec in self.specs]
        shared = [line for line in options[0] if all(line in other for other in options)]
        lines = list(dict.fromkeys(line for s in self.specs for line in s.definition_lines()))
        for spec, stated in zip(self.specs, options, strict=True):
            indented = [*(line for line in stated if line not in shared), *spec.requests]
            lines += [spec.formula_line(), *(f"    {line}" for line in indented)]
        return "\n".join([*lines, *shared, *map(str, self.requests)])


def check_columns(number: int, fact: str, span: Span | None = None) -> None:
    """Refuse more columns than a table may have. The message starts with `fact`."""
    if number > MAX_COLUMNS:
        raise NbregError(f"{fact}, and the limit is {MAX_COLUMNS} columns in a table.", span)


def settled(specs: Iterable[Spec], stated: Collection[str]) -> tuple[Spec, ...]:
    """Give each column the entries of `center` and the like that apply to it.

    An entry that applies to none is a mistake if its option is among those just `stated`. One
    that came with an earlier model is left behind.
    """
    specs = list(specs)
    pruned = tuple(spec.pruned() for spec in specs)
    for key in (key for key in PER_VARIABLE if key in stated):
        used = {target for spec in pruned for target, _ in getattr(spec, key)}
        for spec in specs:
            for target, _ in getattr(spec, key):
                if target not in used:
                    raise NbregError(_not_a_regressor(key, target, spec), target.at)
    for spec in specs:
        if spec.se.lacks_clusters:
            raise NbregError(
                f"se: {spec.se.kind} needs the column to cluster by, as in se: {spec.se.kind} "
                "firm, or a line such as panel: firm, year."
            )
        if spec.did and not spec.panel:
            raise NbregError("did needs the units and the periods. Add a line panel: firm, year.")
        if spec.panel and spec.time:
            raise NbregError("panel already names the time column. Take out time.", spec.time.at)
    homes = {key: f"family: {family}. Add that line, or" for key, family in FAMILY_OPTIONS.items()}
    homes["bandwidth"] = "a discontinuity, as in y ~ jump(x, 0). Add one, or"
    for key in (key for key in homes if key in stated):
        if any(getattr(s, key) for s in specs) and not any(getattr(s, key) for s in pruned):
            raise NbregError(f"{key} goes with {homes[key]} take {key} out.")
    return pruned


def _not_a_regressor(key: str, target: Expr, spec: Spec) -> str:
    targets = spec.targets(key)
    if key == "base" and target == spec.formula.outcome:
        return (
            f"{target} is the outcome, which has a base only in family: {listing(BASE_OUTCOMES)}."
        )
    if holders := [other for other in targets if target in other.walk()]:
        if key != "base" and is_call(holders[0], CATEGORIES):
            return f"{target} enters the formula only as a category, so {key} does not apply."
        return f"{target} enters the formula only as {holders[0]}. Write {key}: {holders[0]} = ..."
    near = suggest(str(target), map(str, targets))
    return f"{key} names {target}, which is not a regressor of the formula{near}"
