"""A coefficient as a function of where a variable is centred, drawn as SVG.

It is algebra on the coefficients and a few lines of markup, so it keeps up with a drag, and the
marker is always the number in the table. So the other variables stay at their centres and the
scale is that of x'β, where `plot: effect` averages over the rows on the scale of the mean.
"""

import math
from collections.abc import Callable
from math import comb
from typing import NamedTuple

import numpy as np

from nbreg.data.coding import CONSTANT, Regressor
from nbreg.data.columns import Array
from nbreg.display import numbers
from nbreg.display.layout import template
from nbreg.fitting import Fit
from nbreg.inference.estimates import Estimates
from nbreg.language.expressions import Expr

_POINTS = 41
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 372, 8, 122
_ACROSS = [f"{x:.1f}" for x in np.linspace(_LEFT, _RIGHT, _POINTS)]


class Scale(NamedTuple):
    """A slider's ends and step."""

    low: float
    high: float
    step: float

    @classmethod
    def over(cls, low: float, high: float) -> "Scale":
        """About fifty round steps over the data, reaching to zero unless that is far away."""
        span = high - low or abs(high) or 1.0
        low, high = 0 if 0 < low <= span else low, 0 if -span <= high < 0 else high
        step = round_step((high - low or span) / 70)
        first = math.floor(low / step)
        return cls(_neat(first * step), _neat(max(math.ceil(high / step), first + 1) * step), step)

    def snap(self, value: float) -> float:
        return _neat(round(min(max(value, self.low), self.high) / self.step) * self.step)


def round_step(least: float) -> float:
    """The smallest of 1, 2 and 5 times a power of ten that is not below `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return _neat(next(size * power for size in (1, 2, 5, 10, 20) if size * power >= least))


def _neat(value: float) -> float:
    return float(f"{value:.15g}")


def moderated(fit: Fit, base: Expr) -> list[Regressor]:
    """The slopes and gaps that are read at the centre of `base`: female, in female*educ."""
    lower = []
    for column in fit.design.columns:
        if power := dict(column.powers).get(base):
            rest = column.shape.lowered(base, 0)
            lower += [rest] if rest != CONSTANT else [rest.lowered(base, 1)] * (power > 1)
    found = [column for column in fit.columns if column.shape in lower]
    return sorted(found, key=lambda column: base in dict(column.powers))


def coefficient_over(fit: Fit, column: Regressor, base: Expr, centres: Array) -> Estimates:
    """What the coefficient of z·xᵠ would be with x centred at each v, rather than at c.

    By the binomial theorem it is Σₚ C(p, q)·(v − c)ᵖ⁻ᵠ·βₚ, over the coefficients βₚ of z·xᵖ.
    """
    own, gaps = dict(column.powers).get(base, 0), centres - fit.design.centres.get(base, 0.0)
    gradient, shape = np.zeros((len(centres), len(fit.beta))), column.shape
    for at, other in enumerate(fit.design.columns):
        power = dict(other.powers).get(base, 0)
        if power >= own and other.shape.lowered(base, own) == shape:
            gradient[:, at] = comb(power, own) * gaps ** (power - own)
    return fit.combine([column.name] * len(centres), gradient @ fit.beta, gradient)


def svg(fit: Fit, column: Regressor, base: Expr, scale: Scale, title: str, axis: str) -> str:
    """The curve over the slider's range, its confidence band, and a marker at the centre."""
    centre = fit.design.centres.get(base, 0.0)
    grid = np.append(np.linspace(scale.low, scale.high, _POINTS), centre)
    found = coefficient_over(fit, column, base, grid)
    values = found.values
    lows, highs = (np.where(np.isfinite(end), end, values) for end in found.interval)
    least, most = float(lows[:-1].min(initial=0)), float(highs[:-1].max(initial=0))
    margin = 0.04 * (most - least) or 1.0
    xs, ys = (scale.low, scale.high), (least - margin, most + margin)

    across, up = _axis(*xs, _LEFT, _RIGHT), _axis(*ys, _BOTTOM, _TOP)

    def points(y: Array) -> list[str]:
        places = np.interp(y[:-1], ys, (_BOTTOM, _TOP)).tolist()
        return [f"{a},{b:.1f}" for a, b in zip(_ACROSS, places, strict=True)]

    inside = scale.low <= centre <= scale.high
    return template("curve.html.j2").render(
        title=title,
        axis=axis,
        level=numbers.text(100 * fit.spec.level),
        frame=(_LEFT, _RIGHT, _TOP, _BOTTOM),
        band=" ".join(points(highs) + points(lows)[::-1]),
        line=" ".join(points(values)),
        x_ticks=[(across(tick), text) for tick, text in _ticks(*xs, 6)],
        y_ticks=[(up(tick), text) for tick, text in _ticks(*ys, 5)],
        zero=up(0),
        marker=(across(centre), up(values[-1]), up(lows[-1]), up(highs[-1])) if inside else None,
        centre=numbers.text(centre),
        value=numbers.text(values[-1], 3),
    )


def _axis(low: float, high: float, start: int, end: int) -> Callable[[float], float]:
    """From a value to its place in the picture, within the frame."""
    return lambda v: round(start + (end - start) * min(max(float(v - low) / (high - low), 0), 1), 1)


def _ticks(low: float, high: float, most: int) -> list[tuple[float, str]]:
    step = round_step((high - low) / most)
    ticks = [_neat(n * step) for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return [(tick, f"{tick:z.7g}".replace("-", numbers.MINUS)) for tick in ticks]
