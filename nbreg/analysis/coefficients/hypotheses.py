"""Reading a null hypothesis into independent restrictions on the coefficients."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from nbreg.analysis.coefficients.lookup import Coefficients
from nbreg.analysis.marginal.stored_products import products
from nbreg.display import numbers
from nbreg.engine.blocked import Array
from nbreg.engine.rank import independent
from nbreg.errors import NbregError, Span, count, listing
from nbreg.fitting import Fit
from nbreg.fitting.event_time import pre_periods
from nbreg.inference.estimates import Estimates
from nbreg.language.expressions import COMPARISON, Expr, Literal, Name, members
from nbreg.language.formulas import read_term
from nbreg.language.functions import Dual
from nbreg.language.parser import Parser
from nbreg.variance.base import REFINEMENTS

_UNSIGNED = ("lm", "lr", "chi2", "f")
_SIDES = {"<=": 1, ">=": -1, ">": 1, "<": -1, "!=": 0}
"""The alternative that each sign stands for, in a null or after `against`."""
_CLOSE = 1e-9
_NEWTON_STEPS = 50
_MOST_NONLINEAR = 50


@dataclass(frozen=True, eq=False)
class Restriction:
    """A restriction says left = right. `gap` gives left - right and its gradient at any point."""

    left: str
    right: str
    gap: Callable[[Array], Dual]
    linear: bool = True
    span: Span | None = None

    def __str__(self) -> str:
        return f"{self.left} = {self.right}"


@dataclass(frozen=True)
class Hypothesis:
    """A null has restrictions, its `relation` as written, and a `side` as in a Statistic."""

    restrictions: Sequence[Restriction]
    side: int = 0
    relation: str = "="
    method: str = ""
    notes: Sequence[str] = ()
    block: Expr | None = None
    """What a permutation stays within."""

    @property
    def is_linear(self) -> bool:
        return all(restriction.linear for restriction in self.restrictions)

    def gap(self, fit: Fit) -> tuple[Estimates, Array]:
        """Estimate left - right of each restriction, and return those with their gradients."""
        values, gradients = _gaps(self.restrictions, fit.estimates.values)
        names = list(map(str, self.restrictions))
        return fit.estimates.transform(names, values, gradients), gradients


def read_hypothesis(text: str, coefficients: Coefficients) -> Hypothesis:
    """Read a null hypothesis from the text of a `test` request."""
    return _settled(Parser.read(text, lambda p: _Reader(p, coefficients).read()), coefficients)


def matrix_hypothesis(matrix: Any, q: Any, coefficients: Coefficients) -> Hypothesis:
    """Make the hypothesis R·b = q. The columns of a DataFrame name their coefficients."""
    names = list(coefficients.fit.estimates.names)
    try:
        rows = np.atleast_2d(np.array(matrix, float))
        targets = np.array(0 if q is None else q, float).ravel()
    except (TypeError, ValueError):
        raise NbregError('test takes text, such as "a = b = 0", or numbers R and q.') from None
    if isinstance(matrix, pd.DataFrame) and all(isinstance(c, str) for c in matrix.columns):
        rows = rows @ np.array([coefficients.at_estimates(Name(c))[1] for c in matrix.columns])
    if rows.ndim != 2 or not len(rows) or rows.shape[1] != len(names):
        raise NbregError(
            f"R has shape {rows.shape}. It needs a row for each restriction and "
            f"{count(len(names), 'column')}, for {listing(names)}."
        )
    if len(targets) != len(rows) and np.ndim(q):
        raise NbregError(f"R has {count(len(rows), 'row')}, but q has {len(targets)} values.")
    if not (np.isfinite(rows).all() and np.isfinite(targets).all()):
        raise NbregError("R or q holds a value that is missing or infinite.")
    restrictions = [
        Restriction(_sum_text(row, names), numbers.text(target, 10), partial(_linear, row, target))
        for row, target in zip(rows, np.broadcast_to(targets, len(rows)), strict=True)
    ]
    return _settled(Hypothesis(restrictions), coefficients)


def _gaps(restrictions: Sequence[Restriction], values: Array) -> tuple[Array, Array]:
    """Return left - right of each restriction, and a row of its gradient."""
    duals = [restriction.gap(values) for restriction in restrictions]
    return np.array([d[0] for d in duals]), np.reshape([d[1] for d in duals], (-1, len(values)))


def _linear(row: Array, target: float, values: Array) -> Dual:
    return row @ values - target, row


def _sum_text(row: Array, names: Sequence[str]) -> str:
    """Write a row of R as a weighted sum of the coefficients' names."""
    parts = (
        f"{'-' if w < 0 else '+'} {'' if abs(w) == 1 else numbers.text(abs(w), 10) + '*'}{name}"
        for w, name in zip(row, names, strict=True)
        if w
    )
    return " ".join(parts).removeprefix("+ ") or "0"


class _Reader:
    """This reads one `test` line, and collects the notes on how its names were understood."""

    def __init__(self, parser: Parser, coefficients: Coefficients) -> None:
        self.parser, self.coefficients = parser, coefficients
        self.relation, self.left_out = "=", list[str]()
        self.notes, self.zeros = list[str](), set[Expr]()
        coefficients.join_ratios(parser)

    def read(self) -> Hypothesis:
        parser, restrictions = self.parser, self._part()
        while parser.accept(",", "and", "&"):
            restrictions += self._part()
        side, span = _SIDES.get(self.relation, 0), parser.span()
        if len(restrictions) > 1 and (side or parser.sees("against")):
            raise NbregError("A one-sided test takes one restriction. Write a test for each.")
        if parser.accept("against"):
            stated = self._alternative(restrictions[0])
            if side and stated != side:
                raise NbregError("The alternative overlaps the null. Turn one of them round.", span)
            side = stated
        method, methods = "", methods_of_tests()
        if parser.accept("using") and not (method := parser.accept(*_UNSIGNED, "wald", *methods)):
            raise parser.unexpected(listing(methods, "or", most=20))
        block = (
            read_term(parser).key if method == "permutation" and parser.accept("within") else None
        )
        if side and method in _UNSIGNED:
            raise NbregError(f"A test using {method} has no sign, so it cannot be one-sided.")
        if method in ("lm", "lr") and (curved := [r for r in restrictions if not r.linear]):
            raise NbregError(
                f"The {method.upper()} test takes linear restrictions. Take out using {method} for "
                "the Wald test.",
                curved[0].span,
            )
        if self.left_out:
            omitted = listing(self.left_out)
            self.notes.append(f"Omitted from the model, and so from the test: {omitted}.")
        return Hypothesis(
            restrictions, side, self.relation, method, list(dict.fromkeys(self.notes)), block
        )

    def _side(self) -> Expr:
        return self.parser.expression(COMPARISON)

    def _part(self) -> list[Restriction]:
        """Read one equation, chain of equations, inequality or bare name into restrictions."""
        parser, first = self.parser, self.parser.token
        sides = [self._side()]
        if sign := parser.accept("<", ">", "!="):
            raise _bare_alternative(sides[0], sign, self._side(), parser.span(first))
        if sign := parser.accept("<=", ">="):
            self.relation = sign
            sides.append(self._side())
        while not sign and parser.accept("=", "=="):
            sides.append(self._side())
        if parser.sees("=", "==", *_SIDES):
            raise NbregError("A one-sided test takes one restriction.", parser.span())
        span = parser.span(first)
        if len(sides) == 1:
            return [zero for node in members(sides[0]) for zero in self._all_zero(node, span)]
        *lefts, right = (member for side in sides for member in members(side))
        if not right.variables:
            lefts = [each for left in lefts for each in self.coefficients.in_each_equation(left)]
        return [self._restriction(left, right, span) for left in lefts]

    def _all_zero(self, node: Expr, span: Span) -> list[Restriction]:
        """Set to zero every coefficient that involves a variable which stands alone."""
        names, omitted = self.coefficients.involving(node), self.coefficients.fit.omitted
        if not names and node == Name("pre"):
            names = self._pre_periods(span)
        for made in products(self.coefficients.fit) if names else ():
            if made.column != node and made.involves([node]):
                self.notes.append(f"{made}. To test both, write test: {node}, {made.column}.")
        kept = [name for name in names if name not in omitted]
        self.left_out += [name for name in names if name in omitted]
        nodes: list[Expr] = [Name(name, at=span) for name in kept or names] or [node]
        nodes = [zeroed for zeroed in nodes if zeroed not in self.zeros]
        self.zeros.update(nodes)
        return [self._restriction(zeroed, Literal(0.0), span) for zeroed in nodes]

    def _pre_periods(self, span: Span) -> list[str]:
        """Name the periods before the start, less those that have no error to be tested by."""
        fit = self.coefficients.fit
        if not (names := pre_periods(fit)):
            raise NbregError(
                "test: pre needs coefficients for the periods before a treatment starts, and the "
                "model has none. Write the treatment d as event(d).",
                span,
            )
        errors = dict(zip(fit.estimates.names, fit.estimates.std_errors, strict=True))
        lacking = [name for name in names if np.isnan(errors.get(name, 0))]
        if lacking and lacking != names:
            self.notes.append(f"Left out for lack of a standard error: {listing(lacking)}.")
        return [name for name in names if name not in lacking] or names

    def _restriction(self, left: Expr, right: Expr, span: Span) -> Restriction:
        coefficients = self.coefficients
        for side in (left, right):
            coefficients.at_estimates(side)  # refuses a side that has no value

        @np.errstate(all="ignore")
        def gap(values: Array) -> Dual:
            (a, da), (b, db) = (coefficients.evaluate(side, values) for side in (left, right))
            return a - b, da - db

        linear = coefficients.is_linear(left) and coefficients.is_linear(right)
        return Restriction(left.label, right.label, gap, linear, span)

    def _alternative(self, null: Restriction) -> int:
        """Read what follows `against`, and return the side of the null that it lies on."""
        parser, first = self.parser, self.parser.token
        left = self._side()
        if not (sign := parser.accept("<", ">", "!=")):
            raise parser.unexpected(">, < or !=, as in educ = 0 against educ > 0")
        stated = self._restriction(left, self._side(), parser.span(first))
        both = np.column_stack(_gaps([null, stated], self.coefficients.fit.estimates.values))
        for direction in (1, -1):
            if np.allclose(both[0], direction * both[1], rtol=_CLOSE, atol=0):
                return direction * _SIDES[sign]
        raise NbregError(
            f"The alternative must compare what the null does: {null.left} {sign} {null.right}.",
            stated.span,
        )


def _bare_alternative(left: Expr, sign: str, right: Expr, span: Span) -> NbregError:
    """Return the error for a strict inequality, which cannot be a null hypothesis."""
    if sign == "!=":
        return NbregError(f"test takes the null hypothesis. Write {left} = {right}.", span)
    return NbregError(
        f"{left} {sign} {right} has two readings: test takes the null, and courses write the "
        f"alternative so. If it is the alternative, write {left} = {right} against {left} {sign} "
        f"{right}. If it is the null, write {left} {sign}= {right}.",
        span,
    )


def methods_of_tests() -> list[str]:
    """List the words that may follow `using` in a test."""
    return ["lm", "lr", "chi2", "F", *REFINEMENTS, "permutation"]


def _settled(hypothesis: Hypothesis, coefficients: Coefficients) -> Hypothesis:
    """Drop the restrictions that follow from others, and refuse any that contradicts them."""
    estimates, given = coefficients.fit.estimates, hypothesis.restrictions
    curved = [restriction for restriction in given if not restriction.linear]
    if len(curved) > _MOST_NONLINEAR:
        raise NbregError(f"One test may hold {_MOST_NONLINEAR} nonlinear restrictions.")
    kept = _independent(
        [restriction for restriction in given if restriction.linear], 0 * estimates.values
    )
    scales = estimates.directions[0]
    for restriction in curved:
        # a/b = 1 repeats a = b, but their gradients show it only where a = b.
        point = _satisfying(kept, estimates.values, scales)
        if not np.isfinite(restriction.gap(point)[0]):
            raise _contradiction(restriction, kept)
        kept = _independent([*kept, restriction], point)
    if not kept:
        raise NbregError(f"{given[0]} holds whatever the coefficients are.", given[0].span)
    notes = list(hypothesis.notes)
    if spare := [restriction for restriction in given if restriction not in kept]:
        notes.append(f"Implied by the rest, and not counted again: {listing(spare)}.")
    return replace(hypothesis, restrictions=[r for r in given if r in kept], notes=notes)


def _independent(restrictions: list[Restriction], point: Array) -> list[Restriction]:
    """Keep the restrictions whose gradients at a point are independent, if the rest agree."""
    if not restrictions:
        return []
    values, gradients = _gaps(restrictions, point)
    sizes = np.abs(values) + np.abs(gradients) @ np.abs(point)
    widest = np.abs(gradients).max(axis=0)
    columns = (gradients / np.where(widest > 0, widest, 1)).T
    kept, q, inverse = independent(columns, 1e-12 * np.hypot.reduce(columns, axis=0))
    for place in sorted(set(range(len(restrictions))) - set(kept)):
        weights = inverse @ (q.T @ columns[:, place])
        weights[np.abs(weights) < 1e-13 * np.abs(weights).max(initial=0)] = 0
        allowed = _CLOSE * (sizes[place] + np.abs(weights) @ sizes[kept])
        if abs(values[place] - weights @ values[kept]) > allowed:
            others = [restrictions[kept[j]] for j in np.flatnonzero(weights)]
            raise _contradiction(restrictions[place], others)
    return [restrictions[place] for place in kept]


def _satisfying(restrictions: list[Restriction], start: Array, scales: Array) -> Array:
    """Find a point near `start` where the restrictions hold by Newton's method, or give `start`."""
    point = start
    for _ in range(_NEWTON_STEPS if restrictions else 0):
        values, gradients = _gaps(restrictions, point)
        lengths = np.hypot.reduce(gradients * scales, axis=1)
        if not (np.isfinite(values + lengths).all() and lengths.all()):
            break
        if (np.abs(values) <= 1e-13 * (np.abs(gradients) @ np.abs(start) + lengths)).all():
            return np.where(np.abs(point) < 1e-12 * np.abs(start), 0, point)
        units = gradients * scales / lengths[:, None]
        point = point - scales * np.linalg.lstsq(units, values / lengths, rcond=None)[0]
    return start


def _contradiction(restriction: Restriction, others: Sequence[Restriction]) -> NbregError:
    if not others:
        return NbregError(f"{restriction} cannot hold for any coefficients.", restriction.span)
    message = f"{restriction} contradicts {listing(others)}. Take one of them out."
    return NbregError(message, restriction.span)
