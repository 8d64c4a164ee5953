"""Random effects, with Swamy and Arora's estimates of the two variances."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nbreg.design.rows import Rows
from nbreg.engine.blocked import Array, Grouping
from nbreg.engine.least_squares import Regression, least_squares
from nbreg.engine.qr import upper
from nbreg.errors import NbregError, count
from nbreg.estimators.base import Label, Task
from nbreg.estimators.transformed import FeasibleGls, Transformed, regression_on
from nbreg.language.spec import Spec
from nbreg.language.terms import Term
from nbreg.registry import Capability

_MEAN_PRECISION = 1e-13


class Panel(NamedTuple):
    """The working columns, split into each unit's means and the rows' deviations from them."""

    unit: Term
    within: Regression
    """The regression among the deviations, which is the one with fixed effects."""
    means: Array
    weights: Array
    """Each unit's sum of weights, which without weights is its number of rows."""
    represented: Array
    """How many units each stands for: its sampling weight, or else one."""

    def summary(self, means: Array) -> Array:
        """Return few rows with the cross products of the deviations plus these units' `means`.

        Any further columns of `means` stand before the outcome, and have no deviations.
        """
        deviations = self.within.r_factor[1:]
        further = [-1] * (means.shape[1] - deviations.shape[1])
        between = upper(means * np.sqrt(self.weights)[:, None])
        return np.vstack([np.insert(deviations, further, 0, axis=1), between])


@dataclass(frozen=True, eq=False)
class QuasiDemeaned(Transformed):
    """This is least squares on v − θ·v̄, where v̄ is the mean of the row's unit."""

    panel: Panel
    thetas: Array
    effect_variance: float
    row_variance: float
    """The variance of the error that a row of mean weight has beside its unit's effect."""

    def error_variances(self, weights: Array, n: int) -> Array:
        return self.effect_variance + self.row_variance / weights

    def statistics(self, n: int) -> dict[str, float]:
        return super().statistics(n) | {
            "sigma_u": np.sqrt(self.effect_variance),
            "sigma_e": np.sqrt(self.row_variance),
            "theta": float(np.median(self.thetas)),
        }

    def notes(self, label: Label) -> Iterator[str]:
        lead = f"Random effects for {label(self.panel.unit.label)} ({len(self.thetas):,} units)"
        if not self.effect_variance:
            yield (
                f"{lead} have an estimated variance of zero: the units' means differ no more than "
                "the rows' own errors explain. The estimates are those of pooled least squares."
            )
            return
        yield f"{lead}. Measures of fit are those of the rows less θ times their unit's mean."
        if np.ptp(self.thetas):
            yield "θ differs between units, and the table has its median."


class RandomEffects(FeasibleGls):
    """Each unit's rows share a part of the error, which is uncorrelated with the regressors."""

    title, noun = "Random effects", "random effects"
    equation = "{} = {} + a + u"
    caveat = (
        "It draws on differences between units as well as changes within them, so it holds only "
        "if the units' effects are unrelated to the regressors."
    )
    statistic_labels = {
        "sigma_u": "Std. dev. of effects",
        "sigma_e": "Std. dev. within units",
        "theta": "θ",
    }
    provides = FeasibleGls.provides | {Capability.RANDOM_EFFECTS}
    reasons = {
        "fixed effects": "they would be absorbed before the variances are known. Write them as "
        "dummies, as in y ~ x + C(year) | random(firm).",
        "fixed_effects": "the units' effects are a part of the error, and are not estimated. Write "
        "y ~ x | firm for fixed effects.",
    }

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.is_sampled = bool(spec.counting_weights) and not spec.has_frequency_weights
        if self.is_sampled:
            why = "with sampling weights its statistic is not chi². Mundlak's test allows for them."
            self.refusals = {"diagnose: Hausman": why, "diagnose: Breusch-Pagan for effects": why}

    def solve(self, task: Task) -> QuasiDemeaned:
        problem, n, unit = task.problem, task.sample.n, self.spec.random[0]
        weight = self.spec.weight
        if weight and self.is_sampled and not task.sample.is_nested(unit.key, weight):
            raise self.uneven_weights(f"each {unit.label}")
        panel = _split(task, unit, self.is_sampled)
        # A unit's size is its number of observations, or their precisions added up.
        total_weight, sizes = panel.weights.sum(), panel.weights / panel.represented
        task.checked(regression_on(problem, total_weight, panel.summary(panel.means)))
        row_variance = _row_variance(panel, n, sizes)
        noise_in_means = row_variance * np.average(1 / sizes, weights=panel.represented)
        effect_variance = max(0.0, _between_variance(panel, task) - noise_in_means)
        thetas = 1 - np.sqrt(row_variance / (sizes * effect_variance + row_variance))
        taken = np.ascontiguousarray(panel.means * thetas[:, None])

        def fill(rows: Rows, out: Array) -> Array | None:
            weights = problem.matrix.fill(rows, out)
            out.T[:] -= taken.take(rows.codes(panel.unit.key), axis=0).T
            return weights

        summary = panel.summary(panel.means * (1 - thetas)[:, None])
        return regression_on(problem, total_weight, summary, fill).extended(
            QuasiDemeaned,
            untransformed_weight=total_weight,
            panel=panel,
            thetas=thetas,
            effect_variance=effect_variance,
            row_variance=row_variance * n / sizes.sum(),
        )


def _split(task: Task, unit: Term, is_sampled: bool) -> Panel:
    """Take the units' means in one pass over the rows, and regress within units in a second."""
    units = Grouping(unit.key, task.sample.groups(unit.key).counts)
    slopes = [column for column in task.problem.regressors if column]
    within = least_squares(replace(task.problem, regressors=slopes, effects=[units]))
    assert within.absorbed is not None
    (means,), ones = within.absorbed.coefficients, np.ones((units.size, 1))
    weights = 1 / within.absorbed.solver.solve([ones])[0][:, 0]
    represented = weights / units.counts if is_sampled else np.ones(units.size)
    return Panel(unit, within, np.asfortranarray(np.hstack([ones, means])), weights, represented)


def _row_variance(panel: Panel, n: int, sizes: Array) -> float:
    """Return the residual variance of the regression with fixed effects."""
    name, within, span = panel.unit.label, panel.within, panel.unit.factors[0].at
    if n <= within.rank:
        raise NbregError(
            f"With {count(n, 'row')} for {count(len(panel.means), 'value')} of {name}, too few "
            "repeat a unit to tell its effect from a row's own error. Name the column that the "
            f"rows of a unit share, or take out random({name}).",
            span,
        )
    if within.is_perfect:
        raise NbregError(
            f"Within each {name} the outcome is constant, or the regressors fit it exactly, so the "
            f"rows have no error of their own. Take out random({name}), and keep one row for each.",
            span,
        )
    # Each unit's mean costs a degree of freedom for every unit that it stands for.
    per_row, slopes = panel.weights.sum() / sizes.sum(), len(within.kept)
    return within.ss_resid / (per_row * (n - slopes) - panel.represented.sum())


def _between_variance(panel: Panel, task: Task) -> float:
    """Return the residual variance of the regression among the units' means."""
    name, size = panel.unit.label, len(panel.means)
    problem = replace(task.problem, rounding=rounding_of_means(panel))
    shares = panel.represented / panel.represented.mean()
    between = regression_on(problem, size, panel.means * np.sqrt(shares)[:, None])
    if size <= between.rank:
        raise NbregError(
            f"The variance of the effects needs more values of {name} than coefficients that "
            f"their means decide, and there are {size:,} for {between.rank:,}. Use fixed effects, "
            f"as in y ~ x | {name}.",
            panel.unit.factors[0].at,
        )
    return between.ss_resid / (size - between.rank)


def rounding_of_means(panel: Panel) -> Array:
    """Return how far the means of each column may be off, also by cancelling within a unit."""
    within = panel.within
    return within.problem.rounding + _MEAN_PRECISION * within.lengths / within.lengths[0]
