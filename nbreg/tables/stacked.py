"""The body of a comparison: estimates with their errors under them, and rows of Yes and No."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from nbreg.design.coding import Regressor
from nbreg.design.design import Design
from nbreg.display import numbers
from nbreg.display.table import Cell, Row
from nbreg.errors import grouped, listing
from nbreg.fitting import Fit
from nbreg.fitting.event_time import is_event_path
from nbreg.inference.distributions import Statistic
from nbreg.inference.estimates import Estimates
from nbreg.language.expressions import Expr, Name, is_call
from nbreg.language.options import UNDER_COEFFICIENT
from nbreg.language.spec import Spec
from nbreg.language.terms import Term, powers, without_c
from nbreg.tables.estimates import precision
from nbreg.tables.naming import Naming, identity
from nbreg.tables.ratios import shown_estimates

DIGITS = 3
LONG_BLOCK = 7
"""From so many dummies on, a category folds into a row of Yes and No."""
_LONG_PRODUCT = 25  # more for a product, whose coefficients are often what the table is for
_MOST_ADDED_DECIMALS = 3
_UNDER = {
    "se": "std. error",
    "t": "statistic",
    "p": "p-value",
    "ci": "interval",
    "adjusted": "adjusted p-value",
}
Entry = tuple[Estimates, int] | tuple[Estimates, int, float] | str
"""What a column has in a row: one of some estimates, perhaps with its adjusted p-value, or a word
such as "omitted"."""


def under(style: Spec) -> list[str]:
    """List what stands under a coefficient, such as "se" and "p"."""
    kinds = [kind for kind in style.show if kind in UNDER_COEFFICIENT] or ["se"]
    return [*kinds, "adjusted"] if style.adjust else kinds


def brackets(kind: str, place: int) -> str:
    """Return parentheses for the first thing under a coefficient, and brackets for the rest.

    An interval always has brackets.
    """
    return "[]" if place or kind == "ci" else "()"


def _enclosed(cell: Cell, pair: str) -> Cell:
    return Cell(f"{pair[0]}{cell.text}{pair[1]}", cell.value)


def _row_decimals(entries: Sequence[Entry], digits: int) -> int:
    """Return the decimals that a row's columns share, which are the most that any of them needs.

    Beside a column in far smaller units, a number gains no more than `_MOST_ADDED_DECIMALS`.
    """
    needed = []
    for estimates, place, *_ in (entry for entry in entries if not isinstance(entry, str)):
        pair = float(estimates.values[place]), float(estimates.std_errors[place])
        if (decimals := numbers.decimals_needed(pair, digits)) is not None:
            needed.append(decimals)
    return min(max(needed), min(needed) + _MOST_ADDED_DECIMALS) if needed else 0


def _stack(entry: Entry, style: Spec, decimals: int) -> list[Cell]:
    """Return one column's cells for an estimate and for all that stands under it."""
    if isinstance(entry, str):
        return [Cell(entry), *(Cell() for _ in under(style))]
    estimates, place, *adjusted = entry
    if estimates.level != style.level:  # The note gives one level for the whole table.
        estimates, place = replace(estimates.take([place]), level=style.level), 0
    kinds = under(style)
    columns = estimates.values, estimates.std_errors, *(estimates.interval if "ci" in kinds else ())
    p, digits = estimates.p_values[place], precision(style, DIGITS)
    values = [float(column[place]) for column in columns]
    stars = numbers.stars(adjusted[0] if adjusted else p, style.stars)
    estimate, error, *ends = numbers.same_decimals(values, digits, stars, decimals)
    cells = {
        "se": lambda: error,
        "t": lambda: numbers.statistic_cell(estimates.statistics[place], digits),
        "p": lambda: numbers.p_cell(p, digits),
        "ci": lambda: Cell(", ".join(end.text for end in ends)),
        "adjusted": lambda: numbers.p_cell(adjusted[0], digits),
    }
    return [estimate, *(_enclosed(cells[k](), brackets(k, i)) for i, k in enumerate(kinds))]


def estimate_rows(label: Cell, entries: Sequence[Entry], style: Spec) -> list[Row]:
    """Return a row of estimates, and a row for each thing that `show` puts under them."""
    labels = [label, *(Cell(hover=f"{label.text}: {_UNDER[kind]}") for kind in under(style))]
    decimals = _row_decimals(entries, precision(style, DIGITS))
    return list(zip(labels, *(_stack(entry, style, decimals) for entry in entries), strict=True))


def test_rows(null: str, tests: Sequence[Statistic | None], style: Spec) -> Iterator[Row]:
    """Yield the statistics and p-values of one null, and their distributions if those differ."""
    digits, symbols = precision(style, DIGITS), {test.symbol for test in tests if test}

    def statistic(test: Statistic) -> Cell:
        stars = numbers.stars(test.p_value, style.stars)
        return replace(numbers.statistic_cell(test.value, digits), stars=stars, hover=test.name)

    def row(label: Cell, cell: Callable[[Statistic], Cell]) -> Row:
        return [label, *(cell(test) if test else Cell() for test in tests)]

    is_mixed = len(symbols) > 1
    yield row(Cell(f"Test: {null}" if is_mixed else f"{min(symbols)} test: {null}"), statistic)
    yield row(
        Cell(hover=f"{null}: p-value"),
        lambda test: _enclosed(numbers.p_cell(test.p_value, digits), "[]"),
    )
    if is_mixed:
        yield row(Cell("Distribution"), lambda test: Cell(test.symbol))


@dataclass
class Line:
    """A Line is one coefficient across the columns, with the regressor of the first that has it."""

    column: Regressor
    design: Design
    entries: dict[int, Entry] = field(default_factory=dict)


Listed = Sequence[tuple[Regressor, Entry]]
"""What one column has to show."""


def list_rows(fit: Fit, effects: Estimates | None) -> Listed:
    """List a column's coefficients, or its marginal `effects`, each with its row."""
    estimates = effects or shown_estimates(fit)
    entries: dict[str, Entry] = {name: (estimates, j) for j, name in enumerate(estimates.names)}
    if not effects:
        return [(row, entries.get(row.name, "omitted")) for row in fit.rows]
    return list(zip(effect_rows(fit, entries), entries.values(), strict=True))


def effect_rows(fit: Fit, names: Iterable[str]) -> Iterator[Regressor]:
    """Yield the row of each marginal effect, by which `keep`, `drop` and `labels` know it.

    A variable that enters only as log(x) has its effect in the row of x. If the model predicts
    several levels of its outcome, the probability of each stands as an equation.
    """
    columns, outcome = {column.name: column for column in fit.design.columns}, fit.design.outcome
    events = [f"P({outcome.label} = {one.response.level})" for one in fit.by_outcome()]
    for name in names:
        event = next((event for event in events if name.startswith(f"{event}: ")), "")
        variable = Name(name.removeprefix(f"{event}: "))
        row = columns.get(variable.name) or Regressor(name, Term((variable,)), ((variable, 1),))
        yield replace(row, name=name, equation=event)


def _in_levels(column: Regressor, design: Design) -> Regressor | None:
    """Return x for the regressor diff(x), if the outcome is differenced in the same way."""
    outcome, node = design.outcome, column.plain
    if not (node and is_call(node, ["diff"]) and is_call(outcome, ["diff"])):
        return None
    if node.children[1:] != outcome.children[1:]:
        return None
    return replace(column, powers=tuple(powers(node.children[0]).items()))


def row_identities(fits: Sequence[Fit], listed: Sequence[Listed]) -> list[list[Hashable]]:
    """Return the key of the row that each coefficient of each column stands in.

    A first difference estimates the coefficient of its level, and joins any row of that.
    """
    pairs = list(zip(fits, listed, strict=True))
    keys = [[identity(column, fit.design) for column, _ in entries] for fit, entries in pairs]
    present = {key for of_fit in keys for key in of_fit}
    for of_fit, (fit, entries) in zip(keys, pairs, strict=True):
        for place, (column, _) in enumerate(entries):
            if level := _in_levels(column, fit.design):
                key = identity(level, fit.design)
                of_fit[place] = key if key in present and key not in of_fit else of_fit[place]
    return keys


def _grouping(term: Term) -> frozenset[Expr]:
    """Return the key under which C(x) and the fixed effect x are the same groups."""
    return frozenset(map(without_c, term.factors))


def _folded_terms(
    fits: Sequence[Fit], listed: Sequence[Listed], sizes: Mapping[Term, int]
) -> set[Term]:
    """Return the long blocks of dummies that stand as a row of Yes and No.

    The path of an event study stays open, as does a block without which a column would be empty.
    """
    folded = {
        term
        for term, size in sizes.items()
        if term.factors and size >= (_LONG_PRODUCT if term.factors[1:] else LONG_BLOCK)
    }
    folded -= {term for fit in fits for term in folded if is_event_path(fit, term)}
    slopes = [{column.term for column, _ in rows if column.term.factors} for rows in listed]
    return folded.difference(*(terms for terms in slopes if terms <= folded))


class Body:
    """A Body sorts the coefficients of several fits into those that get a row and the others."""

    def __init__(self, fits: Sequence[Fit], listed: Sequence[Listed], naming: Naming) -> None:
        self.fits, self.naming = fits, naming
        lines: dict[Hashable, Line] = {}
        self.differenced: set[int] = set()
        """The columns whose first differences stand in the rows of the levels."""
        for place, keys in enumerate(row_identities(fits, listed)):
            design = fits[place].design
            for (column, entry), key in zip(listed[place], keys, strict=True):
                line = lines.setdefault(key, Line(column, design))
                line.entries[place] = entry
                if identity(column, design) != key:
                    self.differenced.add(place)
                elif identity(line.column, line.design) != key:
                    line.column, line.design = column, design
        terms = Counter(line.column.term for line in lines.values())
        order = {term: (not term.factors, place) for place, term in enumerate(terms)}
        long = set() if naming.style.keep else _folded_terms(fits, listed, terms)
        ranked, self.hidden = [], list[Line]()
        for line in lines.values():
            rank = None if line.column.term in long else naming.rank(line.column, line.design)
            if rank is not None:
                ranked.append(((rank, order[line.column.term]), line))
            elif line.column.term.factors:
                self.hidden.append(line)
        self.shown = [line for _, line in sorted(ranked, key=lambda pair: pair[0])]

    def rows(self, centres: Mapping[Expr, float]) -> Iterator[Row]:
        """Yield the rows of the coefficients that are shown, with the intercept last."""
        models = range(len(self.fits))
        columns = [
            [(line.column, line.design) for line in self.shown if model in line.entries]
            for model in models
        ]
        keys = self.naming.row_keys(columns)
        sharing = grouped((keys[identity(line.column, line.design)], line) for line in self.shown)
        for lines in sharing.values():
            labels = [self.naming.coefficient(line.column, line.design, centres) for line in lines]
            label = replace(labels[0], hover="\n".join(cell.hover for cell in labels))
            entries = {model: entry for line in lines for model, entry in line.entries.items()}
            by_model = [entries.get(model, "") for model in models]
            yield from estimate_rows(label, by_model, self.naming.style)

    def indicators(self) -> tuple[list[Row], list[str]]:
        """Return rows of Yes and No for controls, dummies and fixed effects, and their notes."""
        partly = {line.column.term for line in self.shown}
        absorbed = {_grouping(e): e for fit in self.fits for e in fit.spec.formula.effects}
        blocks: dict[frozenset[Expr], Term] = {}
        controls: dict[str, set[int]] = {}
        for line in self.hidden:
            column, term = line.column, line.column.term
            if term in partly:
                controls[self.naming.coefficient(column, line.design, {}).text] = set(line.entries)
            elif column.powers:
                controls.setdefault(self.naming.term(term, {}, {}), set()).update(line.entries)
            else:
                blocks.setdefault(_grouping(term), term)
        rows, notes = self._controls(controls)
        for key, term in (blocks | absorbed).items():
            kind = "fixed effects" if key in absorbed else "dummies"
            label = f"{self.naming.term(term, {}, {})} {kind}"
            hover = self.naming.hover("", "", term.variables)
            rows.append(self._yes_no(Cell(label, hover=hover), self._having(key)))
        return rows, notes

    def _having(self, key: frozenset[Expr]) -> set[int]:
        """Return the columns that allow for these groups, whether absorbed or by dummies."""
        return {
            place
            for place, fit in enumerate(self.fits)
            for term in {
                *fit.spec.formula.effects,
                *(c.term for c in fit.design.slopes if not c.powers),
            }
            if _grouping(term) == key
        }

    def _controls(self, controls: Mapping[str, set[int]]) -> tuple[list[Row], list[str]]:
        """Return rows and notes for the controls. Terms that come and go together share a row."""
        together = grouped((frozenset(places), label) for label, places in controls.items())
        several = sum(len(labels) > 1 for labels in together.values())
        rows, notes = [], list[str]()
        for columns, labels in together.items():
            label = labels[0]
            if len(labels) > 1:
                label = f"Controls {len(notes) + 1}" if several > 1 else "Controls"
                notes.append(f"{label}: {listing(labels, most=30)}.")
            rows.append(self._yes_no(Cell(label), columns))
        return rows, notes

    def _yes_no(self, label: Cell, columns: Collection[int]) -> Row:
        return [label, *(Cell("Yes" if j in columns else "No") for j in range(len(self.fits)))]
