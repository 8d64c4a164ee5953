"""How a table reads: what its rows are called, and which of them it shows."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from nbreg.design.coding import INTERCEPT, Regressor
from nbreg.design.design import Design
from nbreg.display import numbers
from nbreg.display.table import Cell
from nbreg.errors import NbregError, suggest
from nbreg.estimators import estimator_of
from nbreg.fitting import Fit
from nbreg.fitting.fitter import Plan
from nbreg.language.expressions import (
    ATOM,
    COMPARISON,
    PRODUCT,
    Expr,
    Level,
    Name,
    is_call,
    operands,
)
from nbreg.language.spec import PRESENTATION, Spec
from nbreg.language.terms import Term, powers, subject, without_c
from nbreg.sources.columns import Labels
from nbreg.sources.source import Source

_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_SIGNS = {" == ": " = ", " != ": " ≠ ", " >= ": " ≥ ", " <= ": " ≤ "}
_LISTS = ("labels", "keep", "drop")
_INTERCEPT = Name(INTERCEPT)


def shared_style(specs: Sequence[Spec]) -> Spec:
    """Return one table's options from its columns.

    Lists are joined, and otherwise the first value that is set holds.
    """
    if len(specs) == 1:
        return specs[0]
    default, changes = Spec(specs[0].formula), dict[str, Any]()
    for key in PRESENTATION:
        values = (getattr(spec, key) for spec in specs)
        stated = [value for value in values if value != getattr(default, key)]
        if stated and key in _LISTS:
            changes[key] = tuple(dict.fromkeys(entry for entries in stated for entry in entries))
        elif stated:
            changes[key] = stated[0]
    return replace(default, **changes)


def levels(column: Regressor, design: Design) -> dict[Expr, str]:
    """Return the level of each category in a column."""
    return {factor: design.categories[factor].texts[place] for factor, place in column.dummies}


def identity(column: Regressor, design: Design) -> Hashable:
    """Return the key by which columns of two models share a row.

    Neither a centre nor the order of the factors is part of it.
    """
    dummies = ((subject(factor), text) for factor, text in levels(column, design).items())
    return (
        frozenset((subject(base), power) for base, power in column.powers),
        frozenset(dummies),
        column.equation,
        column.meaning and column.name,
    )


def differing_base(fits: Sequence[Fit], variables: Sequence[Name]) -> Expr | None:
    """Return a category among these variables whose base group is not the same in all the fits."""
    bases: dict[Expr, str] = {}
    for category in (category for fit in fits for category in fit.design.contrasted):
        name, base = subject(category.factor), category.texts[category.base]
        if set(name.variables) & set(variables) and bases.setdefault(name, base) != base:
            return name
    return None


def _names(piece: Expr, factor: Expr, level: str | None, loosely: bool) -> bool:
    """Tell whether one piece of an option's entry names this factor, at this level."""
    if isinstance(piece, Level):
        return piece.text.strip("\"' ") == level and _names(piece.owner, factor, level, False)
    is_named = piece in (factor, without_c(factor), subject(factor))
    return is_named or (loosely and factor.written_variables == [piece])


def picks(entry: Expr, term: Term, level: Mapping[Expr, str], loosely: bool = True) -> bool:
    """Tell whether an entry of an option names a coefficient.

    `loosely`, exper stands for exper^2 and log(exper) too. It never stands for a product.
    """
    if not term.factors:
        return entry == _INTERCEPT
    pieces = operands(entry, ":")
    grid = [[_names(p, f, level.get(f), loosely) for p in pieces] for f in term.factors]
    return all(map(any, grid)) and all(map(any, zip(*grid, strict=True)))


def _names_added_row(entry: Expr, name: str) -> bool:
    """Tell whether an entry names a row that has no term, as cut and cut[1] both name cut[1]."""
    return str(entry) in (name, name.partition("[")[0])


def check_entries(style: Spec, models: Sequence[Plan | Fit], sources: Sequence[Source]) -> None:
    """Refuse an entry of `keep` or `drop` that names no coefficient, or a label of nothing."""
    entries = [("keep", e) for e in style.keep] + [("drop", e) for e in style.drop]
    entries += [("labels", entry) for entry, _ in style.labels]
    if not entries:
        return
    designs = [model.design for model in models]
    columns = [(column, levels(column, design)) for design in designs for column in design.columns]
    added = [name for model in models for name in estimator_of(model.spec).added_rows(model.sample)]
    for key, entry in entries:
        if any(_names_added_row(entry, name) for name in added):
            continue
        if entry == _INTERCEPT or any(picks(entry, c.term, level) for c, level in columns):
            continue
        known = [name for c, _ in columns for name in (c.name, *map(str, c.term.variables))]
        if key != "labels":
            near = suggest(str(entry), [*known, *added])
            raise NbregError(f"{key} names {entry}, which has no coefficient{near}", entry.at)
        for name in entry.variables:
            if not any(source.has(name.name) for source in sources):
                near = suggest(name.name, [*known, *sources[0].names])
                raise NbregError(f"labels names {name}, which is not in the data{near}", name.at)


def check_changes(spec: Spec, old: Sequence[Fit], new: Sequence[Fit] = ()) -> None:
    """Run `check_entries` on what an update adds. Older entries may outlive their terms."""
    added: dict[str, Any] = {
        key: tuple(e for e in getattr(spec, key) if e not in getattr(old[0].spec, key))
        for key in _LISTS
    }
    if any(added.values()):
        fits = new or old
        check_entries(replace(spec, **added), fits, [fit.sample.source for fit in fits])


class Naming:
    """A Naming applies `labels`, `keep` and `drop`, and the data's descriptions of variables."""

    def __init__(self, style: Spec, sources: Sequence[Source], fits: Sequence[Fit] = ()) -> None:
        self.style, self._sources, self._fits = style, sources, fits
        self._labels = dict(reversed(style.labels))
        self._labels |= {Name(n.alias): label for n, label in self._labels.items() if n.alias}
        self._described = next(filter(None, (source.labels for source in sources)), {})

    def rank(self, column: Regressor, design: Design) -> int | None:
        """Return a coefficient's place in the list of `keep`, or None if it is not shown."""
        keep, drop = self.style.keep, self.style.drop
        if not keep and not drop:
            return 0
        term, level = column.term, levels(column, design)

        def is_named(entry: Expr, loosely: bool = True) -> bool:
            if column.meaning:
                return _names_added_row(entry, column.name)
            return picks(entry, term, level, loosely)

        if any(map(is_named, drop)):
            return None
        places = (
            place
            for loosely in (False, True)
            for place, entry in enumerate(keep)
            if is_named(entry, loosely)
        )
        return next(places, None if keep else 0)

    def of(self, node: Expr, precedence: int = 0) -> str:
        """Write an expression, with labels in the place of its variables."""
        if not self._labels:
            return node.within(precedence, str)
        if node in self._labels:
            return self._labels[node]
        return node.within(precedence, lambda name: self._labels.get(Name(name), name))

    def conditions(self, nodes: Sequence[Expr]) -> str:
        """Write filters with the signs that print has, such as ≥."""
        text = " and ".join(self.of(node, COMPARISON if len(nodes) > 1 else 0) for node in nodes)
        return re.sub(r'"[^"]*"| [=!<>]= ', lambda match: _SIGNS.get(match[0], match[0]), text)

    def within(self, text: str, variables: Iterable[Name]) -> str:
        """Put labels in the place of names, in a hypothesis or a function of coefficients."""
        if not self._labels:
            return text
        labels = {name: self._labels.get(name, name.label) for name in variables} | self._labels
        spelt = {word: label for node, label in labels.items() for word in (str(node), node.label)}
        names = "|".join(map(re.escape, sorted(spelt, key=len, reverse=True)))
        # A level in brackets is passed over whole, since a variable may have the same name.
        pattern = rf"(?<![\w.])(?:{names})(?![\w.(])|(?<!\bb)\[[^]]*]"
        return re.sub(pattern, lambda match: spelt.get(match[0], match[0]), text)

    def case(self, name: str, variables: Sequence[Name]) -> Cell:
        """Return the label of a row such as "educ at job = clerk". A value stays as it is."""
        if not self._labels:
            return Cell(name)
        texts = sorted((text for text in self._level_texts if text in name), key=len, reverse=True)
        values = "|".join(re.escape(sign + text) for text in texts for sign in (" = ", "["))
        pieces = re.split(f"({values})", name) if values else [name]
        pieces[::2] = [self.within(piece, variables) for piece in pieces[::2]]
        label = "".join(pieces)
        return Cell(label, hover=self.hover(name, label, ()))

    @cached_property
    def _level_texts(self) -> set[str]:
        """Return the levels of the fits' categories and text columns, which no label may change."""
        texts = set[str]()
        for fit in self._fits:
            formula = fit.spec.formula
            absorbed = (factor for effect in formula.effects for factor in effect.factors)
            nodes = [formula.outcome, *formula.factors, *absorbed]
            nodes += [name for node in nodes for name in node.variables]
            for node in nodes:
                if isinstance(fit.sample.head.column(node), Labels):
                    texts.update(fit.sample.groups(node).texts)
        return texts

    def hover(self, name: str, label: str, variables: Sequence[Name]) -> str:
        """Return a row's tooltip, which says what to type for it and what its variables are."""
        lines = [] if name == label else [name]
        if described := self._described:
            columns = (variable.name for variable in variables)
            lines += [f"{column}: {described[column]}" for column in columns if column in described]
        return "\n".join(lines)

    def cell(self, node: Expr, span: int = 1) -> Cell:
        """Return a cell with an expression's label and tooltip."""
        label = self.of(node)
        return Cell(label, hover=self.hover(node.label, label, node.variables), span=span)

    def coefficient(self, column: Regressor, design: Design, centres: Mapping[Expr, float]) -> Cell:
        """Return the label of a coefficient's row, such as "female × (educ − 12)"."""
        if column.meaning:
            return Cell(self._added_row(column.name), hover=column.meaning)
        label = self.term(column.term, levels(column, design), centres)
        label = f"{column.equation}: {label}" if column.equation else label
        return Cell(label, hover=self.hover(column.name, label, column.term.variables))

    def _added_row(self, name: str) -> str:
        """Return the label of a row that has no term. A label for cut serves cut[1] too."""
        labels = {
            str(entry): label
            for entry, label in self._labels.items()
            if not any(source.has(str(entry)) for source in self._sources)  # It labels that column.
        }
        stem, bracket, rest = name.partition("[")
        return labels.get(name, labels.get(stem, stem) + bracket + rest)

    def row_keys(
        self, models: Sequence[Sequence[tuple[Regressor, Design]]]
    ) -> dict[Hashable, Hashable]:
        """Map the `identity` of each coefficient of these models to that of the row it stands in.

        Coefficients with one label share a row, unless some model has both.
        """
        holders: dict[Hashable, set[int]] = {}
        labels: dict[Hashable, Hashable] = {}
        for number, coefficients in enumerate(models):
            for column, design in coefficients:
                key = identity(column, design)
                holders.setdefault(key, set()).add(number)
                if self._labels and key not in labels:
                    label = self.coefficient(column, design, design.centres).text
                    labels[key] = tuple(sorted(label.split(" × ")))
        rows = {key: key for key in holders}
        rows_by_label: dict[Hashable, list[Hashable]] = {}
        for key, label_key in labels.items():
            namesakes = rows_by_label.setdefault(label_key, [])
            rows[key] = next((row for row in namesakes if not holders[row] & holders[key]), key)
            holders[rows[key]] |= holders[key]
            namesakes.append(rows[key])
        return rows

    def term(self, term: Term, level: Mapping[Expr, str], centres: Mapping[Expr, float]) -> str:
        """Return the label of a term, with its categories at `level` and its numbers centred."""
        if not term.factors:
            return self._labels.get(_INTERCEPT, INTERCEPT)
        if self._labels and len(term.factors) > 1:
            for entry, label in self._labels.items():
                exact = not level or any(isinstance(piece, Level) for piece in operands(entry, ":"))
                if exact and picks(entry, term, level, loosely=False):
                    return label
        alone = len(term.factors) == 1
        return " × ".join(
            self._dummy(factor, level[factor], alone)
            if factor in level
            else self._number(factor, centres, alone)
            for factor in term.factors
        )

    def _dummy(self, factor: Expr, level: str, alone: bool) -> str:
        """Return the label of one level of a category, which may stand `alone` in its term."""
        for entry, label in self._labels.items():
            if isinstance(entry, Level) and _names(entry, factor, level, False):
                return label
        name = self.category(factor)
        if is_call(factor, ["cut"]) and not factor.alias:
            low, high = level[1:-1].replace("-", "−").split(", ")
            band = f"{name} > {low}" if high == "inf" else f"{low} < {name} ≤ {high}"
            band = band.removeprefix("−inf < ")
            return band if alone else f"({band})"
        return f"{name}[{level}]" if name == subject(factor).label else f"{name}: {level}"

    def category(self, factor: Expr) -> str:
        """Return the label of a category as a whole."""
        return self._labels.get(factor) or self.of(subject(factor))

    def categories(self, columns: Iterable[Regressor]) -> dict[Expr, str]:
        """Return the name of each category that these columns have a dummy of."""
        return {factor: self.category(factor) for c in columns for factor, _ in c.dummies}

    def _number(self, factor: Expr, centres: Mapping[Expr, float], alone: bool) -> str:
        """Return the label of a numeric factor, with its centre and any raised power."""
        bases = {factor: 1} if isinstance(factor, Name) else powers(factor)
        if factor in self._labels and factor not in bases:
            return self._labels[factor]
        if factor.alias and factor not in bases and not any(map(centres.get, bases)):
            return factor.alias
        parts = []
        for base, power in bases.items():
            bare = alone and power == 1 and len(bases) == 1
            text = self.of(subject(base), 0 if bare else ATOM if power > 1 else PRODUCT)
            if centre := centres.get(base):
                text = f"{text} {'−' if centre > 0 else '+'} {centre_text(abs(centre))}"
                text = text if bare else f"({text})"
            parts.append(text + str(power).translate(_RAISED) if power > 1 else text)
        return " × ".join(parts)


def naming_of(*fits: Fit) -> Naming:
    """Return the Naming of the table that has these fits."""
    style = shared_style([fit.spec for fit in fits])
    return Naming(style, [fit.sample.source for fit in fits], fits)


def row_labels(fit: Fit, places: Iterable[int]) -> list[Cell]:
    """Label these places of `fit.estimates` as the model's own table does."""
    naming, design = naming_of(fit), fit.design
    return [naming.coefficient(fit.columns[place], design, design.centres) for place in places]


def centre_text(centre: float) -> str:
    """Write a centre in full if it is as short as what a user types, and else rounded."""
    return numbers.text(centre, 7 if float(f"{centre:.7g}") == centre else 4)
