"""Quantile regression, with errors from the distance between two neighbouring quantiles."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from nbreg.engine.blocked import Array, Block, gram, times
from nbreg.engine.quantile import CheckLoss
from nbreg.engine.responses import normal_density
from nbreg.errors import NbregError
from nbreg.estimators.base import Estimator, Label, Solution, Task, Undoing
from nbreg.inference.estimates import Estimates
from nbreg.language.options import quantile_name
from nbreg.language.spec import Spec
from nbreg.registry import Capability, capabilities

_NO_SPREAD = 1e-8  # as a share of the mean spread
_MANY_TIES = 0.05  # as a share of the rows


@dataclass(frozen=True, eq=False)
class QuantileSolution(Solution):
    """A vertex of the check loss. A row's score is H⁻¹x·(τ − 1[û < 0])."""

    quantile: float
    bread: Array
    sparsity: float
    """One over the density of the errors at the quantile, if that is the same in all rows."""
    resolution: float
    """A row whose residual is below this in size is on the fit."""
    losses: tuple[float, float]
    """The loss of an average row, and that about the outcome's own quantile."""
    is_unique: bool
    tied_share: float
    """The share of the rows that lie on the fit, beyond the one that each coefficient takes."""
    has_expected_scores: bool = False

    def scores(self, block: Block) -> Array:
        values, weights, _ = block
        signs = self.quantile - (times(values, self.residual) < -self.resolution)
        if self.has_expected_scores:
            signs[:] = np.sqrt(self.quantile * (1 - self.quantile))
        pulls = signs if weights is None else signs * weights
        return times(values, self.r_inverse @ self.bread) * pulls[:, None]

    def for_independent_rows(self) -> Solution:
        """Give each score its expected square, which the model knows: τ(1 − τ)."""
        return replace(self, has_expected_scores=True)

    def classical_variance(self, n: int) -> float:
        sparsity = self.sparsity or np.nan
        return self.quantile * (1 - self.quantile) * sparsity**2 * self.total_weight / n

    @property
    def is_perfect(self) -> bool:
        return self.losses[0] <= self.resolution

    def reported(self, parameters: Estimates) -> Estimates:
        """Show a zero as zero. Ties in the outcome make that a common estimate."""
        rounding = (
            np.hypot.reduce(parameters.jacobian, axis=1) * self.lengths[0] * self.resolution / 100
        )
        values = np.where(np.abs(parameters.values) < rounding, 0, parameters.values)
        return replace(parameters, values=values)

    def undoing(self, unit: float) -> Undoing:
        return Undoing(1.0, "A quantile of the log is the log of that quantile, so this is exact.")

    def statistics(self, n: int) -> dict[str, float]:
        """Return the loss, and Koenker and Machado's share of it that the regressors remove."""
        loss, null = self.losses
        return {"quantile": self.quantile, "pseudo_r2": 1 - loss / null, "loss": n * loss}

    def notes(self, label: Label) -> Iterator[str]:
        if not self.is_unique:
            yield (
                "The solution is not unique: other coefficients fit exactly as well, so another "
                "program may report others."
            )
        if self.is_perfect:
            return
        if not self.sparsity:
            cause = "So few rows lie beyond this quantile"
            if self.tied_share:
                cause = "The outcome has so many equal values"
            yield (
                f"{cause} that the quantiles on either side have the same fit, which leaves "
                "nothing to estimate standard errors from."
            )
        elif self.tied_share > _MANY_TIES:
            yield (
                f"Over {_MANY_TIES:.0%} of the rows lie exactly on the fit, as happens when the "
                "outcome has many equal values. The standard errors assume a continuous outcome."
            )


class QuantileRegression(Estimator):
    """A quantile of the outcome is linear in the regressors."""

    noun = "quantile regression"
    provides = capabilities(
        "COEFFICIENTS SCORES WEIGHTS FULL_COVARIANCE MEANS ONE_MEAN EXOGENOUS EXACT_REGRESSORS "
        "ADDED_TERMS"
    )
    needs_sandwich, is_smooth = "weighted", False
    alone = "it models a quantile of the outcome itself, with regressors that are taken as given."
    reasons = {
        "test using F": "its tests are F tests as they stand. Take out using F.",
        "standardize": "a quantile has no standardized slopes. Ask effect: x += sd.",
        "plot: residuals": "it assumes neither normal errors nor one variance. Ask plot: fit.",
        Capability.CAN_ABSORB: "a quantile cannot be demeaned. Use dummies, C(x), if the groups "
        "are large.",
        Capability.LINEAR: "it assumes neither normal errors nor one variance.",
    }

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.quantile = spec.quantile[0]
        self.target = quantile_name(self.quantile)
        self.title = self.target.capitalize()
        self.equation = f"The {self.target} of {{}} = {{}}"
        self.caveat = (
            f"It compares the {self.target} of the outcome between rows whose regressors differ. "
            "It is no change in the mean, nor in any one row, whose rank may change too."
        )

    def solve(self, task: Task) -> Solution:
        if self.spec.quantile[1:]:
            raise NbregError(
                "Several quantiles make several columns, and one model is needed here. Put the "
                f"line in the cell, or write nbreg.compare(m, quantile={self.spec.quantile})."
            )
        rows = task.sample.rows("Quantile regression")
        ols, quantile = task.regress(), self.quantile
        to_outcome, (values, weights, _) = ols.problem.pick([-1])[:, 0], ols.matrix.block(rows)
        y = times(values, to_outcome)
        x = ols.factors(Block(values, None, rows))[0]  # It overwrites the values, to save memory.
        loss = CheckLoss(x, y, np.ones(rows.n) if weights is None else weights)
        some = slice(None, None, 1 + len(y) // 2_000)
        height = np.quantile(y[some] - x[some] @ ols.qty, quantile)
        vertex = loss.minimise(quantile, ols.qty + height * ols.coordinates[:, 0])
        slopes, half_width = vertex.coefficients, _bandwidth(quantile, task.sample.n)
        lower = loss.minimise(quantile - half_width, slopes).coefficients
        upper = loss.minimise(quantile + half_width, 2 * slopes - lower).coefficients
        mean_spread = float(loss.mean_row @ (upper - lower))
        mean_spread = mean_spread if mean_spread > loss.resolution else 0.0
        # The density of a row's outcome is 2h over the spread between its two fitted quantiles.
        spreads = times(x, upper - lower)
        spreads[spreads <= max(_NO_SPREAD * mean_spread, loss.resolution)] = np.inf
        densities = loss.weights * (2 * half_width * ols.total_weight / len(y)) / spreads
        bread = np.linalg.pinv(gram(x * np.sqrt(densities)[:, None]), 1e-12, hermitian=True)
        residuals = y - times(x, slopes)
        tied = np.count_nonzero(np.abs(residuals) <= loss.resolution) - len(slopes)
        return ols.extended(
            QuantileSolution,
            qty=slopes,
            residual=to_outcome - ols.r_inverse @ slopes,
            quantile=quantile,
            bread=bread if mean_spread else bread * np.nan,
            sparsity=mean_spread / (2 * half_width),
            resolution=loss.resolution,
            losses=(loss.of(residuals, quantile), loss.about_constant(quantile)),
            is_unique=loss.is_unique(quantile, vertex),
            tied_share=tied / len(y),
        )


def _bandwidth(quantile: float, n: int) -> float:
    """Return Hall and Sheather's h, halved until τ ± h lies between 0 and 1."""
    z = special.ndtri(quantile)
    cube = special.ndtri(0.975) ** 2 * 1.5 * normal_density(z) ** 2 / ((2 * z**2 + 1) * n)
    half_width = float(np.cbrt(cube))
    while half_width >= min(quantile, 1 - quantile):
        half_width /= 2
    return half_width
