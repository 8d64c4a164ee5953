"""Residuals against fitted values, and against the normal distribution."""

from typing import Any

import numpy as np
from scipy import special

from nbreg.analysis.plots.base import Plot
from nbreg.analysis.plots.cloud import Cloud, ranked
from nbreg.design.rows import Rows
from nbreg.display import numbers
from nbreg.display.figures import COLOURS, GREY, new_panels
from nbreg.engine.blocked import Array
from nbreg.errors import NbregError
from nbreg.fitting import Fit
from nbreg.registry import Capability
from nbreg.tables.naming import naming_of

_QUANTILES = 1_000


def residual_plot(fit: Fit) -> Plot:
    """Plot the residuals, times √w under analytic weights. The Q-Q plot divides them by sigma."""
    if fit.solution.is_perfect:
        raise NbregError("The fit is perfect, so the residuals are all zero. Try plot: fit.")

    def pairs(rows: Rows) -> Array:
        residuals = fit.residuals(rows)
        fitted = rows.numbers(fit.design.outcome) - residuals
        return np.column_stack([fitted, residuals * np.sqrt(fit.precisions(rows))])

    fitted, residuals = fit.sample.collect(pairs, "plot: residuals").T
    cloud = Cloud(rounded(fitted), residuals, fit, weighted=False)
    sigma = np.sqrt(fit.solution.error_variances(np.ones(1), fit.n))
    normal, ordered = _quantiles(fit, residuals / sigma)
    outcome = naming_of(fit).of(fit.design.outcome)
    kind = "Weighted residual" if fit.is_precision_weighted else "Residual"

    def draw() -> Any:
        figure, (left, right) = new_panels(2)
        cloud.draw_with_line(left, 0, f"Fitted {outcome}", kind)
        right.scatter(normal, ordered, s=12, color=GREY, alpha=0.7, linewidths=0)
        right.plot(normal[[0, -1]], normal[[0, -1]], color=COLOURS[0], linewidth=1.2)
        right.set(xlabel="Normal quantile", ylabel=f"{kind} / σ")
        return figure

    ends = f"{numbers.text(ordered[0], 2)} to {numbers.text(ordered[-1], 2)}"
    slanted = not fit.provides(Capability.SUM_OF_SQUARES)
    return Plot(
        cloud.means.rename(columns={"x": "fitted", "y": "residual"}),
        draw,
        f"{kind}s of {outcome} against fitted values, and their normal Q-Q plot. They run from "
        f"{ends} standard deviations.",
        [
            "Left: a curve suggests a missing term, and a fan unequal variance.",
            "A slant is expected, as the regressors are not exogenous." if slanted else "",
            *cloud.caption(),
            "Right: normal errors would follow the line.",
        ],
    )


def rounded(fitted: Array) -> Array:
    """Round the fitted values, so that those that differ by rounding alone share a bin."""
    step = 1e-12 * (np.abs(fitted).max() or 1)
    return np.round(fitted / step) * step


def _quantiles(fit: Fit, values: Array) -> tuple[Array, Array]:
    """Return Φ⁻¹((i − ½)/n) and the ith smallest value, thinned evenly in Φ⁻¹ if n is large."""
    n, ranks = fit.n, np.arange(min(fit.n, _QUANTILES))
    if n > _QUANTILES:
        reach = -special.ndtri(0.5 / n)
        ranks = np.unique((n * special.ndtr(np.linspace(-reach, reach, _QUANTILES))).astype(int))
    return special.ndtri((ranks + 0.5) / n), ranked(
        values, ranks, fit.sample.rows("A plot").frequencies
    )
