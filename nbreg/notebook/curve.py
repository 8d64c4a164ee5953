"""A coefficient as a function of where a variable is centred, drawn as SVG.

It is algebra on the coefficients and a few lines of markup, so it keeps up with a drag, and the
marker is always the number in the table. So the other variables stay at their centres and the
scale is that of x'β, where `plot: effect` averages over the rows on the scale of the mean.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nbreg.design.coding import CONSTANT, Regressor
from nbreg.display import numbers
from nbreg.display.layout import template
from nbreg.fitting import Fit
from nbreg.inference.estimates import Estimates
from nbreg.language.expressions import Expr
from nbreg.sources.columns import Array

POINTS = 41
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 372, 8, 122
_ACROSS = [f"{x:.1f}" for x in np.linspace(_LEFT, _RIGHT, POINTS)]


class SliderRange(NamedTuple):
    """This holds a slider's ends and its step."""

    low: float
    high: float
    step: float

    @classmethod
    def over(cls, low: float, high: float) -> "SliderRange":
        """Return about fifty round steps over the data, reaching to zero unless that is far."""
        span = high - low or abs(high) or 1.0
        low, high = 0 if 0 < low <= span else low, 0 if -span <= high < 0 else high
        step = round_step((high - low or span) / 70)
        first = math.floor(low / step)
        last = max(math.ceil(high / step), first + 1)
        return cls(_denoise(first * step), _denoise(last * step), step)

    def snap(self, value: float) -> float:
        return _denoise(round(min(max(value, self.low), self.high) / self.step) * self.step)


def round_step(least: float) -> float:
    """Return the smallest of 1, 2 and 5 times a power of ten that is not below `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return _denoise(next(size * power for size in (1, 2, 5, 10, 20) if size * power >= least))


def _denoise(value: float) -> float:
    """Round away the noise of binary arithmetic, as in 0.30000000000000004."""
    return float(f"{value:.15g}")


def moderated(fit: Fit, base: Expr) -> list[Regressor]:
    """Return the slopes and gaps that are read at the centre of `base`: female in female*educ."""
    lower_order = []
    for column in fit.design.columns:
        if power := dict(column.powers).get(base):
            rest = column.shape.lowered(base, 0)
            if rest != CONSTANT or power > 1:
                lower_order.append(rest if rest != CONSTANT else rest.lowered(base, 1))
    columns = [column for column in fit.columns if column.shape in lower_order]
    return sorted(columns, key=lambda column: base in dict(column.powers))


def coefficient_over(fit: Fit, column: Regressor, base: Expr, centres: Array) -> Estimates:
    """Return what the coefficient of z·xᵠ would be with x centred at each v, rather than at c.

    By the binomial theorem it is Σₚ C(p, q)·(v − c)ᵖ⁻ᵠ·βₚ, over the coefficients βₚ of z·xᵖ.
    """
    order, gaps = dict(column.powers).get(base, 0), centres - fit.design.centres.get(base, 0.0)
    gradient, shape = np.zeros((len(centres), fit.betas.size)), column.shape
    first = fit.equations.index(column.equation) * len(fit.betas)
    for position, other in enumerate(fit.design.columns, first):
        power = dict(other.powers).get(base, 0)
        if power >= order and other.shape.lowered(base, order) == shape:
            gradient[:, position] = math.comb(power, order) * gaps ** (power - order)
    return fit.combine([column.name] * len(centres), gradient @ fit.betas.T.ravel(), gradient)


def svg(fit: Fit, column: Regressor, base: Expr, scale: SliderRange, title: str, axis: str) -> str:
    """Draw the coefficient over the slider's range, its confidence band and the centre's marker."""
    centre = fit.design.centres.get(base, 0.0)
    grid = np.append(np.linspace(scale.low, scale.high, POINTS), centre)
    estimates = coefficient_over(fit, column, base, grid)
    curves = np.array([estimates.values, *estimates.interval])
    ends, level = (scale.low, scale.high), fit.spec.level
    return band_svg(ends, centre, curves, level, title=title, setting="centre", axis=axis)


def band_svg(
    x_range: tuple[float, float], marked: float, curves: Array, level: float, **words: str
) -> str:
    """Draw estimates with their band, leaving out those that are missing.

    `curves` has a row of values, of lower ends and of upper ends. Its columns are `POINTS` even
    steps over `x_range` and then the `marked` place. `words` are the template's.
    """
    values, lows, highs = np.where(np.isfinite(curves), curves, curves[0])
    known = np.isfinite(values[:-1])
    least, most = float(lows[:-1][known].min(initial=0)), float(highs[:-1][known].max(initial=0))
    margin = 0.04 * (most - least) or 1.0
    y_range = least - margin, most + margin
    across, up = _axis(*x_range, _LEFT, _RIGHT), _axis(*y_range, _BOTTOM, _TOP)

    def points(curve: Array) -> list[str]:
        heights = np.interp(curve[:-1], y_range, (_BOTTOM, _TOP)).tolist()
        return [f"{x},{y:.1f}" for x, y in zip(_ACROSS, heights, strict=True) if not math.isnan(y)]

    inside = x_range[0] <= marked <= x_range[1]
    return template("curve.html.j2").render(
        **words,
        level=numbers.text(100 * level),
        frame=(_LEFT, _RIGHT, _TOP, _BOTTOM),
        band=" ".join(points(highs) + points(lows)[::-1]),
        line=" ".join(points(values)),
        x_ticks=[(across(tick), text) for tick, text in _ticks(*x_range, 6)],
        y_ticks=[(up(tick), text) for tick, text in _ticks(*y_range, 5)],
        zero=up(0),
        marker=(across(marked), up(values[-1]), up(lows[-1]), up(highs[-1])) if inside else None,
        marked=numbers.text(marked),
        value=numbers.text(values[-1], 3),
    )


def _axis(low: float, high: float, start: int, end: int) -> Callable[[float], float]:
    """Return a function that maps a value to its place in the picture, within the frame."""
    return lambda v: round(start + (end - start) * min(max(float(v - low) / (high - low), 0), 1), 1)


def _ticks(low: float, high: float, most: int) -> list[tuple[float, str]]:
    step = round_step((high - low) / most)
    ticks = [_denoise(n * step) for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return [(tick, f"{tick:z.7g}".replace("-", numbers.MINUS)) for tick in ticks]
