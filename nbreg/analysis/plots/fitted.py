"""The data with the fitted curve, or, where that takes too many axes, against the fitted values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nbreg.analysis.marginal.averages import mean_outcome
from nbreg.analysis.marginal.variables import Cases, holders, inputs, is_step
from nbreg.analysis.plots.base import Plot
from nbreg.analysis.plots.cloud import Cloud
from nbreg.analysis.plots.curves import MOST_CURVES, Curve, group_spans, groups_of, is_continuous
from nbreg.analysis.plots.residuals import rounded
from nbreg.display import numbers
from nbreg.display.figures import COLOURS, GREY, new_panels
from nbreg.engine.blocked import Array
from nbreg.fitting import Fit
from nbreg.language.expressions import Expr
from nbreg.tables.naming import naming_of

_PURPOSE = "plot: fit"
_GRID = 120


def fit_plot(fit: Fit) -> Plot:
    """Plot the data with the fitted curve or, failing that, against the fitted values.

    A curve needs a model of one number and at most one set of groups, without fixed effects.
    """
    continuous = [node for node in inputs(fit) if is_continuous(fit, node)]
    others = [node for node in inputs(fit) if node not in continuous]
    axes = {_axis(fit, variable, continuous) for variable in continuous}
    if len(axes) == 1 and len(others) <= 1 and not fit.spec.formula.effects:
        groups = groups_of(fit, others[0]) if others else Cases()
        if 0 < len(groups) <= MOST_CURVES:
            return _over(fit, axes.pop(), groups)
    return _against_fitted(fit)


def _cloud(fit: Fit, x: Array) -> Cloud:
    y = fit.sample.collect(lambda rows: rows.numbers(fit.design.outcome), _PURPOSE)
    return Cloud(x, y, fit)


def _axis(fit: Fit, variable: Expr, continuous: Sequence[Expr]) -> Expr:
    """Return the one number through which a variable enters, such as log(x) or x/z, else itself."""
    base, *others = holders(fit, variable) or [variable]
    is_smooth = all(part in continuous for part in base.variables) and not is_step(base)
    return base if is_smooth and not others else variable


def _over(fit: Fit, node: Expr, groups: Cases) -> Plot:
    """Plot the data over one number, with a fitted curve for each group."""
    cloud = _cloud(fit, fit.sample.collect(lambda rows: rows.numbers(node), _PURPOSE))
    grids, lines, names = {}, {}, naming_of(fit)
    for place, ends in enumerate(group_spans(fit, node, groups)):
        name = groups.names[place]
        grids[name] = grid = np.linspace(ends[0], ends[1], _GRID)
        points = Cases([f"{node.label} = {numbers.text(x)}" for x in grid], {node: grid})
        lines[name] = mean_outcome(fit, points.by(Cases([name], groups.pick(np.array([place])))))
    curve = Curve(grids, lines, names.of(node), names.of(fit.design.outcome))
    colours: Any = GREY
    if groups.values and cloud.has_points:
        (key,) = groups.values
        rows, codes = fit.sample.rows(_PURPOSE), groups.rows(fit).codes(key)
        colours = np.array(COLOURS)[np.argsort(codes)[rows.codes(key)]]
    level, target = numbers.percent(fit.spec.level), fit.estimator.target or "mean"

    def draw() -> Any:
        figure, (panel,) = new_panels(1)
        cloud.draw(panel, colours)
        curve.draw(panel)
        if not groups.values:
            cloud.draw_means(panel)
        return figure

    return Plot(
        curve.tidy(),
        draw,
        f"Scatter of {curve.y_label} against {curve.x_label}, with the fit. {curve.course}",
        [
            f"The band is the {level} interval of the {target}, not of one row.",
            *(cloud.caption(diamonds="") if groups.values else cloud.caption()),
        ],
    )


def _against_fitted(fit: Fit) -> Plot:
    """Plot the outcome against its fitted values."""
    cloud = _cloud(fit, rounded(fit.sample.collect(fit.fitted, _PURPOSE)))
    outcome = naming_of(fit).of(fit.design.outcome)

    def draw() -> Any:
        figure, (panel,) = new_panels(1)
        cloud.draw_with_line(panel, 1, f"Fitted {outcome}", outcome)
        return figure

    frame = cloud.means.rename(columns={"x": "fitted", "y": "observed"})
    low, high = map(numbers.text, cloud.span)
    diamonds = "Diamonds are means in bins, and follow it if the form is right."
    if fit.estimator.target or fit.scored_sample is not fit.sample:
        diamonds = "Diamonds are means in bins, which this model does not fit."
    return Plot(
        frame,
        draw,
        f"Scatter of {outcome} against its fitted values, which run from {low} to {high}.",
        ["On the line the outcome equals its fitted value.", *cloud.caption(diamonds)],
    )
