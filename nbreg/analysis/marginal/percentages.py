"""Effects in proportion: exact percentages and elasticities."""

from dataclasses import replace

import numpy as np
import pandas as pd

from nbreg.analysis.marginal.averages import Move, average, mean_effect, mean_outcome
from nbreg.analysis.marginal.scales import LOGS, meaning
from nbreg.design.rows import Rows
from nbreg.display import numbers
from nbreg.engine.responses import LINEAR
from nbreg.errors import NbregError
from nbreg.fitting import Fit
from nbreg.fitting.support import require_support
from nbreg.inference.estimates import Estimates
from nbreg.language.expressions import Call, Expr
from nbreg.sources.columns import Array


def on_log_scale(fit: Fit) -> bool:
    """Tell whether the outcome is a log, or x'β is the log of its mean."""
    if fit.response.kind == "level":
        return meaning(fit, fit.design.outcome).scale in LOGS
    return fit.response.kind == "positive"


def growth_ratio(fit: Fit, node: Expr) -> float | None:
    """Return the factor from a slope to an elasticity, if both sides are like rates of growth."""
    outcome, regressor = (meaning(fit, side).growth for side in (fit.design.outcome, node))
    if fit.is_linear and outcome and regressor and outcome.periods == regressor.periods:
        return outcome.points / regressor.points
    return None


def percent(fit: Fit, move: Move) -> pd.DataFrame:
    """Tabulate the effect in percent: 100·effect / the mean prediction, or 100·(exp(effect) − 1).

    On a log scale the test is the effect's own and the interval has its ends transformed, since
    the effect is nearer to normal than its exponential. The standard error is the delta method's.
    """
    change = _proportional(fit, move)
    if not on_log_scale(fit):
        return change.each(100 * change.values, 100).tidy()
    frame, ends = change.tidy(), ["estimate", "conf_low", "conf_high"]
    with np.errstate(over="ignore"):
        growth = np.exp(change.values)
        if not np.isfinite(growth).all():
            raise NbregError(
                "That percentage is too large to hold. Give a smaller change, with +=."
            )
        frame[ends] = 100 * np.expm1(frame[ends])
        return frame.assign(std_error=100 * growth * change.std_errors)


def elasticity(fit: Fit, move: Move) -> Estimates:
    """Return the elasticity mean(x·∂ŷ/∂x) / mean(ŷ), which on a log scale has no divisor.

    For a step it is Δlog y / Δlog x.
    """
    node, *others = move.moved
    if move.end or others:
        what = "several changes at once have" if others else f"{node} compares groups, and has"
        raise NbregError(
            f"An elasticity needs one number to rise by 1%: {what} none. Write as percent."
        )
    if not move.along and not move.steps[node]:
        raise NbregError(f"A change of zero has no elasticity. Write effect: {node} as elasticity.")
    if ratio := growth_ratio(fit, node):
        change, ratio = mean_effect(fit, move, LINEAR), ratio / move.steps.get(node, 1)
        return change.each(ratio * change.values, ratio)
    scale = meaning(fit, node).scale
    if scale == "log1p":
        raise NbregError(f"{node} is the log of 1 + x, so its slope is no elasticity. Ask about x.")
    if move.along:
        change = _proportional(fit, replace(move, relative=scale == "level"))
        return change.each(change.values / LOGS.get(scale, 1), 1 / LOGS.get(scale, 1))
    step = move.steps[node]

    def log_change(rows: Rows, _: Array) -> list[Array]:
        return [np.log1p(step / np.where((x := rows.numbers(node)) > 0, x, np.nan))]

    change = _proportional(fit, move)
    if not on_log_scale(fit):
        if (change.values <= -1).any():
            raise NbregError(
                "After that change the mean prediction is not positive, so it has no log. Give a "
                "smaller change, or write as percent."
            )
        change = change.each(np.log1p(change.values), 1 / (1 + change.values))
    varies = node not in move.start.values
    rise = step * LOGS[scale] if scale in LOGS else average(fit, move.start, log_change, varies)[0]
    return change.each(change.values / rise, 1 / rise)


def _proportional(fit: Fit, move: Move) -> Estimates:
    """Return the effect on the natural log, or as a share of the mean prediction before it."""
    outcome = fit.design.outcome
    scale = meaning(fit, outcome).scale
    if on_log_scale(fit):
        is_level = fit.response.kind == "level"
        change = mean_effect(fit, move, fit.response if is_level else LINEAR)
        unit = LOGS[scale] if is_level else 1
        return change.each(unit * change.values, unit)
    bent = any(isinstance(part, Call) and part.function != "I" for part in outcome.walk())
    if fit.response.kind == "level" and (bent or scale != "level" or meaning(fit, outcome).growth):
        raise NbregError(
            f"A change in {outcome} is no fixed percentage of anything. Model the level or its "
            "log; if there are zeros, use family: poisson."
        )
    require_support("effect relative to a level", fit.spec)
    change, base = mean_effect(fit, move, fit.response), mean_outcome(fit, move.start)
    if (lowest := base.values.min()) <= 0:
        raise NbregError(
            f"The mean prediction is {numbers.text(lowest)}, and a percentage needs it to be "
            "positive. Ask for the effect in the outcome's own units."
        )
    share = change.values / base.values
    jacobian = (change.jacobian - share[:, None] * base.jacobian) / base.values[:, None]
    return replace(change, values=share, jacobian=jacobian)
