"""What a coefficient measures, which depends on the other columns of its model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from nbreg.analysis.marginal.contrasts import is_dummy
from nbreg.analysis.marginal.stored_products import products
from nbreg.analysis.marginal.variables import Cases
from nbreg.analysis.wording.explanation import each_estimate
from nbreg.analysis.wording.groups import State, against, dummy_state, level_state, where
from nbreg.analysis.wording.phrases import response
from nbreg.design.coding import Regressor, is_held
from nbreg.design.rows import Rows
from nbreg.design.values import is_kind
from nbreg.engine.blocked import gram
from nbreg.errors import listing
from nbreg.fitting import Fit
from nbreg.language.expressions import Expr, Name, is_call
from nbreg.language.functions import DATE_PARTS, SHIFTS, free_variables
from nbreg.language.terms import Term
from nbreg.sources.columns import Array
from nbreg.tables.naming import naming_of

_MOST_NAMED = 4


class Piece(NamedTuple):
    """A piece is a factor of a column: a number's power or, with a `place`, a category's level."""

    node: Expr
    power: int = 1
    place: int | None = None


Pieces = tuple[Piece, ...]
_TermPieces = dict[Expr, dict[int | None, int]]
"""For each factor of a term, its power at each level that has a column, or at None for a number."""


def pieces(column: Regressor) -> Pieces:
    """Split a column into its factors, in the order written."""
    unordered = [Piece(node, power) for node, power in column.powers]
    unordered += [Piece(node, 1, place) for node, place in column.dummies]
    order = {factor: position for position, factor in enumerate(column.term.factors)}
    return tuple(sorted(unordered, key=lambda piece: order.get(piece.node, len(order))))


def sources(node: Expr) -> list[Expr]:
    """List what a factor is made of. A lag, a group's mean and a date's part each vary alone."""
    leaves = (*SHIFTS, *DATE_PARTS, "mean")
    parts = (p for p in node.walk(leaves) if isinstance(p, Name) or is_call(p, leaves))
    return list(dict.fromkeys(p for p in parts if not is_call(p, ("mean",)) or p.children[1:]))


@dataclass(frozen=True)
class Reading:
    """A reading is the effect of `focal` in the group `within`, or how `moderators` change it.

    With no `focal` it is that group's intercept. Several dummies may be one `focal` group.
    It holds where the factors in `held` are at their centre or base.
    """

    place: int
    """The place of its column in the design."""
    focal: Pieces
    within: Pieces
    moderators: Pieces
    held: Sequence[Expr]


class Reader:
    """A reader works out what one fit's columns measure. A place is one in the design's columns."""

    def __init__(self, fit: Fit, equation: str = "") -> None:
        """In a model of several equations it reads one, and speaks of that level of the outcome."""
        self.fit = next((one for one in fit.by_outcome() if one.response.level == equation), fit)
        self.beta = fit.betas[:, fit.equations.index(equation)]
        self.estimates = dict(zip(fit.estimates.names, each_estimate(fit.estimates), strict=True))
        self.scale, self.stored_products = response(self.fit), products(fit)
        self.columns = [pieces(column) for column in fit.design.columns]
        self.places = {frozenset(column): place for place, column in enumerate(self.columns)}
        self._name = cache(naming_of(fit).category)

    def name(self, node: Expr) -> str:
        """Return the name of a number or a category as the table shows it."""
        return self._name(node)

    def is_dummy(self, node: Expr) -> bool:
        return node in self.fit.design.categories or is_dummy(self.fit, node)

    @cached_property
    def bases(self) -> dict[Expr, list[Expr]]:
        """The factors of the columns that are kept, each with what it is made of."""
        return {p.node: sources(p.node) for place in self.fit.kept for p in self.columns[place]}

    @cached_property
    def _pinned(self) -> dict[Expr, list[Expr]]:
        """The factors of each variable whose every variable is also some factor's only one."""
        single = {variables[0] for variables in self.bases.values() if len(variables) == 1}
        pinned: dict[Expr, list[Expr]] = {}
        for base, variables in self.bases.items():
            for variable in variables if single.issuperset(variables) else ():
                pinned.setdefault(variable, []).append(base)
        return pinned

    def tied(self, node: Expr) -> list[Expr]:
        """List the factors that cannot stay as they are when this one moves, as log(x) with x."""
        groups = (self._pinned.get(variable, []) for variable in self.bases.get(node, ()))
        return [base for group in groups if node in group for base in group if base != node]

    def _excludes(self, one: Expr, other: Expr) -> bool:
        """Tell whether two dummies of one variable are never 1 together, as x and I(1 - x)."""
        sample, categories = self.fit.sample, self.fit.design.categories
        if other not in self.tied(one) or any(
            node in categories or not self.is_dummy(node) for node in (one, other)
        ):
            return False
        return not sample.once(
            ("together", frozenset({one, other})),
            lambda: sample.reduce(lambda rows: rows.numbers(one) @ rows.numbers(other)),
        )

    def without(self, column: Pieces, piece: Piece) -> int | None:
        """Return the place of the column that is this one less a piece, if the model has it."""
        return self.places.get(frozenset(column) - {piece})

    def reading(self, place: int) -> Reading:
        """Work out what the coefficient of the column in this place measures."""
        column = self.columns[place]
        within = [p for p in column if self._has_every_level(column, p)]
        rest = [p for p in column if p not in within]
        if not rest and column and self._has_constant:
            return Reading(place, column, (), (), self._held(column, column))
        if not rest or self._is_intercept(place):
            return Reading(place, (), column, (), self._held(column, ()))
        numbers = [p for p in rest if not self.is_dummy(p.node)]
        relative = [p for p in rest if self.has_without(column, p)]
        if not numbers and not relative:
            return Reading(place, tuple(rest), tuple(within), (), self._held(column, column))
        candidates = numbers or rest
        focal = max(candidates, key=lambda p: (p.power, p not in relative))
        within += [p for p in rest if p != focal and p not in numbers and p not in relative]
        moderators = tuple(p for p in rest if p != focal and p not in within)
        held = self._held(column, (focal, *moderators))
        return Reading(place, (focal,), tuple(within), moderators, held)

    def has_without(self, column: Pieces, piece: Piece) -> bool:
        """Tell whether the model has this column less a piece, if only within a set of effects."""
        if self.without(column, piece) is not None:
            return True
        formula, others = self.fit.spec.formula, [p.node for p in column if p != piece]
        dummies = [Term((x,)) for x in self.fit.design.categories if Term((x,)) in formula.terms]
        return bool(others) and is_held(others, [*formula.effects, *dummies], self.fit.sample)

    @cached_property
    def _has_constant(self) -> bool:
        return self.fit.design.intercept or bool(self.fit.spec.formula.effects)

    def _has_every_level(self, column: Pieces, piece: Piece) -> bool:
        """Tell whether a category has a column for its base too, and so has nothing to contrast."""
        if piece.place is None:
            return False
        base = piece._replace(place=self.fit.design.categories[piece.node].base)
        return frozenset(column) - {piece} | {base} in self.places

    @cached_property
    def _terms(self) -> dict[Expr | None, list[_TermPieces]]:
        """The terms that hold each factor, and all terms under None."""
        by_term: dict[Term, _TermPieces] = {}
        for regressor, column in zip(self.fit.design.columns, self.columns, strict=True):
            for piece in column:
                term = by_term.setdefault(regressor.term, {})
                term.setdefault(piece.node, {})[piece.place] = piece.power
        holders: dict[Expr | None, list[_TermPieces]] = {None: list(by_term.values())}
        for term in by_term.values():
            for node in term:
                holders.setdefault(node, []).append(term)
        return holders

    def _held(self, column: Pieces, moving: Pieces) -> list[Expr]:
        """List the further factors of the terms that hold all of `moving` and can be non-zero."""
        powers, held = {piece.node: piece.power for piece in column}, []
        for term in self._terms[moving[0].node if moving else None]:
            holds_moving = all(term.get(p.node, {}).get(p.place, 0) >= p.power for p in moving)
            is_zero = any(p.node in term and p.place not in term[p.node] for p in column) or any(
                self._excludes(p.node, node) for p in column if p not in moving for node in term
            )
            if holds_moving and not is_zero:
                held += [node for node in term if term[node].get(None, 1) > powers.get(node, 0)]
        return list(dict.fromkeys(held))

    # Ready-made dummies that exclude each other

    @cached_property
    def _groups(self) -> dict[int, Array]:
        """The number of rows that each column of 0/1 numbers shares with each other such column."""
        places = [
            place
            for place, column in enumerate(self.columns)
            if column and all(p.place is None and self.is_dummy(p.node) for p in column)
            if len(column) == 1 or all(self.without(column, p) is None for p in column)
        ]
        if len(places) < 2:
            return {}
        columns = tuple(self.columns[place] for place in places)
        sample = self.fit.sample
        counts = sample.once(
            ("overlaps", columns), lambda: sample.reduce(lambda rows: gram(_marks(rows, columns)))
        )
        return dict(zip(places, counts, strict=True))

    def rivals(self, place: int) -> list[int]:
        """List the dummies that are never 1 together with this one, as black and hispan."""
        groups = self._groups
        if place not in groups:
            return []
        places = list(groups)
        return [places[j] for j in np.flatnonzero(groups[place] == 0) if groups[places[j]][j]]

    def _is_intercept(self, place: int) -> bool:
        """Tell whether the dummy and its rivals take the place of the intercept."""
        if self._has_constant or not (rivals := self.rivals(place)):
            return False
        family = [j for j, other in enumerate(self._groups) if other in (place, *rivals)]
        return (
            sum(self._groups[other][family].sum() for other in (place, *rivals))
            == self.fit.sample.n_rows
        )

    # Groups in words

    def states(self, dummies: Pieces) -> list[State]:
        """Word the group that these dummies mark."""
        plain = all(p.place is not None or isinstance(p.node, Name) for p in dummies)
        spelt = [] if plain else self._spelt([dummies], True)
        return spelt or [self.state(p) for p in dummies]

    def state(self, piece: Piece, on: bool = True) -> State:
        """Word the group in which one dummy is on, or else off."""
        if piece.place is None:
            return dummy_state(self.fit, piece.node, on)
        base = self.fit.design.categories[piece.node].base
        return level_state(self.fit, piece.node, piece.place if on else base)

    def comparison(self, reading: Reading) -> str:
        """Word the group that a dummy marks against the one that it is measured from."""
        fit, place, focal = self.fit, reading.place, reading.focal
        group, rivals, term = self.states(focal), self.rivals(place), fit.design.columns[place].term
        if len(focal) > 1 and not rivals:
            rivals = [
                j for j, w in fit.aliases.items() if fit.design.columns[j].term == term and w.any()
            ]
        if omitted := [
            j for j in rivals if j in fit.aliases and fit.aliases[j][fit.kept.index(place)]
        ]:
            return against(group, self.states(self.columns[omitted[0]]))
        family = [focal, *(self.columns[j] for j in rivals if j in fit.kept)]
        if len(family) == len(focal) == 1:
            return against(group, [self.state(focal[0], False)])
        if spelt := self._spelt(family, False):
            return against(group, spelt)
        names = listing(fit.design.columns[j].name for j in (place, *rivals))
        base = "in all other rows" if len(family) == 1 else f"where none of {names} is 1"
        return f"{where(group)} than {base}"

    def _spelt(self, columns: Sequence[Pieces], on: bool) -> list[State]:
        """Word the rows where the columns are all 1, or all 0, if that is one plain group."""
        names = free_variables(piece.node for column in columns for piece in column)
        if len(names) > _MOST_NAMED or any(
            p.place is not None for column in columns for p in column
        ):
            return []
        head = self.fit.sample.head
        if not all(is_kind(head.column(name), "biuf") and self.is_dummy(name) for name in names):
            return []
        grid = np.array(list(product((0.0, 1.0), repeat=len(names))))
        rows = Cases([""] * len(grid), dict(zip(names, grid.T, strict=True))).rows(self.fit)
        chosen = grid[(_marks(rows, columns) == on).all(axis=1)]
        settled = [j for j in range(len(names)) if len(set(chosen[:, j])) == 1]
        if len(chosen) != 2 ** (len(names) - len(settled)):
            return []
        return [dummy_state(self.fit, names[j], bool(chosen[0, j])) for j in settled]


def _marks(rows: Rows, columns: Sequence[Pieces]) -> Array:
    """Return the values of these products of dummies, with a column for each."""
    return np.array(
        [reduce(np.multiply, (rows.numbers(p.node) for p in column)) for column in columns]
    ).T
