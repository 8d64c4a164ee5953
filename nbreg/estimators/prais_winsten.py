"""Prais and Winsten's estimator for errors that follow an AR(1), iterated until ρ settles."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nbreg.design.rows import Rows
from nbreg.display.numbers import text
from nbreg.engine.blocked import Array, BlockedMatrix
from nbreg.engine.least_squares import Regression
from nbreg.engine.qr import upper
from nbreg.errors import NbregError
from nbreg.estimators.base import Label, Task
from nbreg.estimators.transformed import FeasibleGls, Transformed, regression_on
from nbreg.language.spec import Spec

_TOLERANCE = 1e-10
_MOST_STEPS = 2_000
_LARGEST_RHO = 1 - 1e-6
_LINE = "serial: ar1"


@dataclass(frozen=True, eq=False)
class QuasiDifferenced(Transformed):
    """This is least squares on vₜ − ρ·vₜ₋₁, and on √(1 − ρ²)·vₜ where a run of periods starts."""

    rho: float

    def error_variances(self, weights: Array, n: int) -> Array:
        return super().error_variances(weights, n) / (1 - self.rho**2)

    def statistics(self, n: int) -> dict[str, float]:
        return super().statistics(n) | {"rho": self.rho}

    def notes(self, label: Label) -> Iterator[str]:
        yield (
            "The errors follow an AR(1). Measures of fit are those of the rows less ρ times the "
            "previous period's."
        )


class PraisWinsten(FeasibleGls):
    """Each error is ρ times the last, plus a new one. With weights, that holds for √w·u."""

    title, noun = "Prais-Winsten", _LINE
    equation = "{} = {} + u, where u = ρ·lag(u) + e"
    caveat = (
        "It holds only if the error is unrelated to the regressors of the periods before and "
        "after too, which least squares does not need."
    )
    statistic_labels = {"rho": "ρ"}
    reasons = {
        "fixed effects": "they would bias ρ in a short panel. Use se: cluster, or for long series "
        "write them as dummies, C(x).",
        "diagnose: Breusch-Godfrey": "it does not allow for ρ being estimated. Ask the model "
        "without serial.",
    }

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        if spec.has_frequency_weights:
            self.refusals = {
                "weights": "a frequency repeats a row within its period, so no row is the one "
                "before it. If the rows are averages, take out the word frequency."
            }

    def solve(self, task: Task) -> QuasiDifferenced:
        problem, width, earlier = task.problem, task.design.width, _earlier_rows(task)
        block = problem.matrix.block(task.sample.rows(_LINE))
        sampling = block.rows.weights
        if sampling is not None and (sampling != sampling[earlier])[earlier >= 0].any():
            raise self.uneven_weights("a series")
        total_weight = task.sample.n if block.weights is None else block.weights.sum()
        columns, is_first = block.weighted().T, earlier < 0

        def fill_pairs(rows: Rows, out: Array) -> None:
            out.T[:width] = columns[:, rows.at]
            columns.take(earlier[rows.at], axis=1, out=out.T[width:], mode="wrap")
            out[is_first[rows.at]] = 0

        # These few rows have all the cross products, so the steps need no pass over the data.
        current, last = np.hsplit(BlockedMatrix(task.sample, 2 * width, fill_pairs).r_factor(), 2)
        firsts = upper(columns[:, is_first].T)

        def summary(rho: float) -> Array:
            return np.vstack([current - rho * last, np.sqrt(1 - rho**2) * firsts])

        def rho_of(regression: Regression) -> float:
            lagged = last @ regression.residual
            if np.linalg.norm(lagged) <= regression.noise @ np.abs(regression.residual):
                raise NbregError(f"The fit is perfect, so there is no ρ. Take out {_LINE}.")
            return _stationary(float(lagged @ (current @ regression.residual) / (lagged @ lagged)))

        rho = rho_of(task.checked(regression_on(problem, total_weight, summary(0))))
        for _ in range(_MOST_STEPS):
            previous, rho = rho, rho_of(regression_on(problem, total_weight, summary(rho)))
            if abs(rho - previous) < _TOLERANCE:
                break
        else:
            raise NbregError(
                f"{_LINE} did not converge: ρ is {rho:.6f} and still moves after {_MOST_STEPS:,} "
                "steps. Take out serial and use se: hac, or if ρ is near 1, take differences."
            )

        def fill(rows: Rows, out: Array) -> None:
            out.T[:] = columns[:, rows.at] - rho * columns[:, earlier[rows.at]]
            starts = is_first[rows.at]
            out[starts] = np.sqrt(1 - rho**2) * columns[:, rows.at].T[starts]

        return regression_on(problem, total_weight, summary(rho), fill).extended(
            QuasiDifferenced, untransformed_weight=total_weight, rho=rho
        )


def _earlier_rows(task: Task) -> Array:
    """Return the row of the sample that is one period before each row, or -1."""
    line, time = task.sample.timeline, task.sample.needs.index[-1]
    assert line is not None
    line.check_reach(1, _LINE, time)
    if (earlier := line.earlier(1)).max() < 0:
        raise NbregError(f"{_LINE} needs rows that follow another by one period of {time}.")
    return earlier


def _stationary(rho: float) -> float:
    """Return ρ, or refuse one under which the errors have no fixed variance."""
    if abs(rho) < _LARGEST_RHO:
        return rho
    advice = (
        "The errors may have a unit root: take out serial and ask unit_root: residuals, or fit "
        "the differences, as in diff(y) ~ diff(x)."
        if rho > 0
        else "The errors swing without dying out. Look for a season that the model lacks."
    )
    raise NbregError(f"{_LINE} needs a ρ between −1 and 1, and ρ reaches {text(rho, 4)}. {advice}")
