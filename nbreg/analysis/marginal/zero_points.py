"""Where an effect that is a straight line in some variable is zero."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.answers.verdicts import alpha
from nbreg.analysis.marginal.averages import (
    Move,
    averaged_over,
    mean_effect,
    moved_offsets,
    touched,
)
from nbreg.analysis.marginal.terms import dual
from nbreg.analysis.marginal.variables import Cases, factors, span
from nbreg.display import numbers
from nbreg.display.table import Paragraph, Report
from nbreg.engine.responses import LINEAR
from nbreg.errors import NbregError, listing
from nbreg.fitting import Fit
from nbreg.inference.estimates import Array, Estimates
from nbreg.language.expressions import Binary, Call, Expr, number_of
from nbreg.language.functions import parts
from nbreg.tables.estimates import estimates_table

_INVERSES: dict[str, Callable[[Array], Array]] = {
    "I": np.positive,
    "log": np.exp,
    "log1p": np.expm1,
    "log10": lambda y: 10.0**y,
    "exp": np.log,
    "sqrt": lambda y: np.where(y < 0, np.nan, y * y),
    "asinh": np.sinh,
}


@dataclass(frozen=True)
class Roots:
    """The effect is zero at `places`, which are values of `variable`. `tilts` are its slopes."""

    variable: Expr
    places: Estimates
    tilts: Estimates
    above: Array
    """The share of rows that lie past each place."""
    rising: Array
    """Whether the effect goes from negative to positive as the variable rises."""
    averaged: Sequence[Expr]

    def position(self, fit: Fit, case: int) -> str:
        """Say what share of the rows lie above one zero point, or that it is outside the data."""
        seen, place = fit.sample.summary(self.variable), self.places.values[case]
        if not seen.min <= place <= seen.max:
            return f"{span(fit, self.variable)}, so that point lies outside the data."
        share = numbers.text(100 * self.above[case], 3)
        return f"{share}% of the rows lie above that point."

    def answer(self, fit: Fit, kind: str, tilt: str, words: Iterable[Paragraph]) -> Answer:
        """Return the table of the points, with the paragraphs `words` below it.

        `kind` starts the title, as in "Turning point", and `tilt` is what a note calls the effect's
        slope. No point is tested against zero, which is only where a scale starts.
        """
        frame = self.places.tidy()
        title, notes = f"{kind} point in {self.variable.label}", list(self._notes(fit, tilt))
        report = Report([estimates_table(fit, frame, title, notes, tested=False), *words])
        return Answer(frame.assign(share_above=self.above), lambda: report)

    def _notes(self, fit: Fit, tilt: str) -> Iterator[str]:
        """Yield notes on what was averaged over, and on a slope that is not significant."""
        if self.averaged:
            yield (
                f"It depends on {listing(self.averaged)}, and is here averaged over the rows. "
                f"Add at {self.averaged[0]} = ... to choose."
            )
        if (self.tilts.p_values > alpha(fit)).any():
            yield f"{tilt} is not significant, so the point is less certain than its interval says."


def carriers(fit: Fit, moved: Sequence[Expr], variable: Expr) -> dict[Expr, int]:
    """Return the highest power of each factor, such as log(x), that is made from `variable`.

    Only the regressors that change when the variables in `moved` do are looked at.
    """
    highest: dict[Expr, int] = {}
    for column in (fit.design.columns[place] for place in touched(fit, moved)):
        for factor in factors(column):
            if variable in parts(factor):
                highest[factor] = max(highest.get(factor, 0), dict(column.powers).get(factor, 1))
    return highest


def roots(fit: Fit, move: Move, base: Expr, variable: Expr) -> Roots:
    """Find where the effect of `move` is zero, in the units of `variable` if possible.

    `base` is the form of the variable, such as log(x), in which the effect is a straight line. With
    m for its mean, that line is a + b·(base − m), which is zero at m − a/b. The effect is that on
    x'β, with which a family's mean rises and falls.
    """
    if offsets := [x for x in moved_offsets(fit, move.moved) if variable in parts(x)]:
        raise NbregError(
            f"{variable} is in the offset {offsets[0]} too, and the point is found from "
            f"coefficients alone. Ask effect at several values of {variable}."
        )
    seen, n = fit.sample.summary(base), len(move.start)

    def effect_at(value: float) -> tuple[Move, Estimates]:
        start = Cases(move.start.names, {**move.start.values, base: np.full(n, value)})
        return (placed := replace(move, start=start)), mean_effect(fit, placed, LINEAR)

    (placed, a), (_, further) = effect_at(seen.mean), effect_at(seen.mean + seen.sd)
    b = replace(
        a,
        values=(further.values - a.values) / seen.sd,
        jacobian=(further.jacobian - a.jacobian) / seen.sd,
    )
    if not b.values.all():
        raise NbregError(
            f"The effect of {b.names[b.values.tolist().index(0)]} is the same at every value of "
            f"{variable}, so there is no such point."
        )
    with np.errstate(all="ignore"):
        gap = -a.values / b.values
        jacobian = -(a.jacobian + gap[:, None] * b.jacobian) / b.values[:, None]
        places = replace(a, values=seen.mean + gap, jacobian=jacobian)
        values, slope = inverse(fit, base, variable, places.values), np.ones(n)
        if np.isfinite(values).all():
            rows = Cases(a.names, {variable: values}).rows(fit)
            slope = slope * dual(rows, base, variable)[1]
            places = places.each(values, 1 / slope)
        else:
            variable = base
    past = fit.sample.mean(lambda rows: rows.numbers(variable)[:, None] > places.values)
    return Roots(
        variable, places, b, past, b.values * slope > 0, averaged_over(fit, placed, LINEAR)
    )


def inverse(fit: Fit, node: Expr, variable: Expr, values: Array) -> Array:
    """Return the values of a variable at which a node has these values, or NaN if unknown."""
    match node:
        case _ if node == variable:
            return values
        case Call("zscore", (inner,)):
            seen = fit.sample.summary(inner)
            return inverse(fit, inner, variable, seen.mean + seen.sd * values)
        case Call(function, (inner,)) if function in _INVERSES:
            return inverse(fit, inner, variable, _INVERSES[function](values))
        case Binary("+" | "-" | "*" | "/" as op, inner, right) if c := number_of(right):
            undone = {"+": values - c, "-": values + c, "*": values / c, "/": values * c}
            return inverse(fit, inner, variable, undone[op])
        case Binary("+" | "-" | "*" | "/" as op, left, inner) if c := number_of(left):
            undone = {"+": values - c, "-": c - values, "*": values / c, "/": c / values}
            return inverse(fit, inner, variable, undone[op])
    return values * np.nan
