"""The first stage of two-stage least squares: its F statistics, and the Anderson-Rubin interval."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.linalg import eigvals

from nbreg.design.design import Design
from nbreg.design.sample import Sample
from nbreg.engine.blocked import Array, Block, times
from nbreg.engine.rank import independent
from nbreg.errors import NbregError
from nbreg.estimators.base import Solution
from nbreg.inference.covariance import Covariance
from nbreg.inference.distributions import Statistic
from nbreg.inference.estimates import Estimates
from nbreg.variance.base import Variance

WEAK = 10
"""Staiger and Stock's rule of thumb for the first-stage F."""
MOST_INVERTED = 200
"""Instruments. The Anderson-Rubin interval takes the eigenvalues of a matrix twice that wide."""

Intervals = list[tuple[float, float]]


@dataclass(frozen=True, eq=False)
class _Stacked(Solution):
    """These are several regressions on the same columns, whose basis `r_inverse` repeats."""

    outcomes: Array
    """block · outcomes = the residuals of each."""
    instruments: Array
    """The basis of all instruments, the exogenous regressors included."""

    @property
    def basis(self) -> Array:
        return self.instruments

    def scores(self, block: Block) -> Array:
        values = block.weighted()
        width = self.r_inverse.shape[1] // self.outcomes.shape[1]
        q, residuals = times(values, self.r_inverse[:, :width]), times(values, self.outcomes)
        return (residuals.T[:, None] * q.T).reshape(-1, len(q)).T


@dataclass(frozen=True, eq=False)
class ReducedForm:
    """This regresses each endogenous working column, and last the residual, on all instruments.

    `basis` is orthonormal, and ends in the `width` directions that the excluded instruments add.
    """

    basis: Array
    width: int
    coefficients: Array
    """On those directions: regressions × width."""
    residuals: Array
    covariance: Covariance
    """Of all the coefficients together."""
    df_resid: int

    def gap(self, mix: Array) -> Estimates:
        """Return the excluded instruments' coefficients in a combination of the regressions."""
        covariance = self.covariance.mapped(lambda matrix: self.meat(matrix, mix, mix))
        return Estimates([], mix @ self.coefficients, np.eye(self.width), covariance)

    def meat(self, matrix: Array, left: Array, right: Array) -> Array:
        """Return the part of a stacked covariance between two combinations of the regressions."""
        blocks = matrix.reshape(len(left), self.width, len(right), self.width)
        return np.einsum("a,aibj,b->ij", left, blocks, right)


def reduced_form(
    solution: Solution, design: Design, variance: Variance, sample: Sample
) -> ReducedForm:
    """Solve from the R factor, with one pass for all the meats unless errors are classical."""
    problem, r_factor = solution.problem, solution.r_factor
    assert problem.instruments is not None
    z = problem.pick(problem.instruments)
    kept, q, inverse = independent(r_factor @ z, solution.noise[list(problem.instruments)])
    basis = z[:, kept] @ inverse
    width = sum(place >= z.shape[1] - len(design.instruments) for place in kept)
    outcomes = np.column_stack(
        [problem.pick(problem.regressors[-design.endogenous :]), solution.residual]
    )
    coefficients = q.T @ r_factor @ outcomes
    residuals = outcomes - basis @ coefficients
    r_inverse = np.tile(basis[:, -width:], outcomes.shape[1])
    stacked = solution.extended(
        _Stacked, kept=kept, r_inverse=r_inverse, outcomes=residuals, instruments=basis
    )
    df_resid = sample.n - stacked.rank
    # The outcome stands in for the residual, or a perfect second stage would void the first.
    errors = variance.covariance(replace(stacked, residual=problem.pick([-1])[:, 0]), sample)
    groups = [way._replace(decisive=way.decisive[:, -width:]) for way in errors.groups]
    errors = replace(errors, groups=groups, floor=0)  # its floor is in the outcome's units
    if variance.is_classical:
        left = r_factor @ residuals
        errors = replace(errors, matrix=np.kron(left.T @ left / errors.df, np.eye(width)))
    return ReducedForm(basis, width, coefficients[-width:].T, residuals, errors, df_resid)


class FirstStage:
    """A FirstStage measures the instruments' strength, with the model's kind of errors."""

    def __init__(
        self, solution: Solution, design: Design, reduced: ReducedForm, estimates: Estimates
    ) -> None:
        self.solution, self.reduced, self.estimates = solution, reduced, estimates
        first, k = len(design.columns) - design.endogenous, len(design.slopes) + 1
        mapping = design.reparameterization()[k - design.endogenous : k]
        self.mixes = {
            design.columns[place].name: np.append(mapping[:, place], 0)
            for place in solution.kept
            if place >= first
        }
        """Each endogenous regressor as a combination of the reduced form's regressions."""

    @cached_property
    def f(self) -> dict[str, Statistic]:
        """Return the Wald F of the excluded instruments for each endogenous regressor.

        It is missing where there are too few clusters or rows for so many instruments.
        """
        return {name: self._f(mix) for name, mix in self.mixes.items()}

    @cached_property
    def conditional_f(self) -> dict[str, Statistic]:
        """Return Sanderson and Windmeijer's F for each endogenous regressor.

        It tests the instruments in what is left of the regressor after two-stage least squares on
        the others. For a lone regressor it is `f`.
        """
        if len(self.mixes) < 2:
            return self.f
        mixes, width = self._standard_mixes, self.reduced.width
        explained, df1 = mixes @ self.reduced.coefficients, width - len(mixes) + 1
        tests = {}
        for place, name in enumerate(self.mixes):
            others = np.arange(len(mixes)) != place
            slopes = np.linalg.lstsq(explained[others].T, explained[place], rcond=None)[0]
            wald = self._f(mixes[place] - slopes @ mixes[others])
            tests[name] = replace(wald, value=wald.value * width / df1, df1=df1)
        return tests

    @cached_property
    def cragg_donald_f(self) -> float:
        """Return the least classical first-stage F of any combination of endogenous regressors."""
        solution, reduced, mixes = self.solution, self.reduced, self._standard_mixes
        if all(self.regression(mix).is_perfect for mix in mixes):
            return np.inf
        # The explained part is inverted, because the residuals may be collinear.
        explained = np.linalg.qr((mixes @ reduced.coefficients).T, "r")
        residuals = solution.r_factor @ reduced.residuals @ mixes.T
        largest_ratio = np.linalg.norm(residuals @ np.linalg.inv(explained), 2) ** 2
        return float(reduced.df_resid / reduced.width / largest_ratio)

    @cached_property
    def _standard_mixes(self) -> Array:
        """Return a row for each of `mixes`, scaled so that the regressors' units do not matter."""
        mixes = np.array(list(self.mixes.values()))
        return mixes / np.hypot.reduce(mixes @ self.reduced.coefficients, axis=1)[:, None]

    def statistics(self) -> dict[str, float]:
        """Return the one number for the instruments' strength, under its name in `glance`."""
        if len(self.mixes) > 1:
            return {"cragg_donald_f": self.cragg_donald_f}
        return {"first_stage_f": next(iter(self.f.values())).value} if self.f else {}

    def regression(self, mix: Array) -> Solution:
        """Return a solution whose residuals are those of one combination's first stage."""
        return replace(self.solution, residual=self.reduced.residuals @ mix)

    def _f(self, mix: Array) -> Statistic:
        """Return the F of the excluded instruments for one combination of the regressions."""
        reduced = self.reduced
        if self.regression(mix).is_perfect:
            return Statistic(np.inf, "F", reduced.width, reduced.covariance.df)
        try:
            return reduced.gap(mix).wald()
        except NbregError:
            return Statistic(np.nan, "F", reduced.width, reduced.covariance.df)

    @property
    def weak(self) -> list[str]:
        """Name the endogenous regressors whose conditional F is below the rule of thumb."""
        return [name for name, f in self.conditional_f.items() if f.value < WEAK]

    @cached_property
    def anderson_rubin(self) -> Intervals | None:
        """Return the b for which an F test at the fit's level finds no instruments in y - b·x.

        It may be empty, unbounded or in pieces. None unless there is one endogenous regressor.
        With g the instruments' coefficients and M their covariance, g is linear and M quadratic
        in b, so the ends are the real roots of det(c·M - g·g'): a quadratic eigenvalue problem.
        """
        reduced, solution = self.reduced, self.solution
        if len(self.mixes) != 1 or reduced.width > MOST_INVERTED or solution.is_perfect:
            return None
        ((name, x),) = self.mixes.items()
        if np.isnan(self.f[name].value):
            return None
        u = np.eye(len(x))[-1] / np.sqrt(solution.ss_resid)
        length = np.sqrt(self.regression(x).ss_resid + np.square(x @ reduced.coefficients).sum())
        x = x / length
        bound = reduced.width * self.f[name].critical(1 - self.estimates.level)

        def turning_points(matrix: Array, part_of_gap: float) -> Array:
            def form(left: Array, right: Array) -> Array:
                outer = np.outer(left @ reduced.coefficients, right @ reduced.coefficients)
                return bound * reduced.meat(matrix, left, right) - part_of_gap * outer

            return _real_roots(form(u, u), -form(u, x) - form(x, u), form(x, x))

        def inside(step: float) -> bool:
            try:
                return reduced.gap(u - step * x).wald(chi2=True).value <= bound
            except NbregError:  # what cannot be tested is not rejected
                return True

        # A two-way covariance also gives way to the one-way ones where it turns indefinite.
        matrix, one_way = reduced.covariance.matrix, reduced.covariance.one_way
        roots = [turning_points(candidate, 1) for candidate in (matrix, *one_way)]
        steps = np.unique(np.concatenate([*roots, turning_points(matrix, 0) if one_way else []]))
        reach = 1 + 2 * np.abs(steps).max(initial=0)
        flags = [inside((a + b) / 2) for a, b in pairwise([-reach, *steps, reach])]
        ends = np.array([-np.inf, *steps, np.inf])[np.diff(flags, prepend=0, append=0) != 0]
        unit = np.sqrt(solution.ss_resid) / length
        return [(a, b) for a, b in (self.estimates.values[-1] + unit * ends).reshape(-1, 2)]


def _real_roots(constant: Array, linear: Array, quadratic: Array) -> Array:
    """Return the s at which constant + s·linear + s²·quadratic is singular, in order."""
    size = max(np.abs(part).max() for part in (constant, linear, quadratic))
    one, zero = size * np.eye(len(linear)), np.zeros_like(linear)
    companion = np.block([[zero, one], [-constant, -linear]])
    roots = eigvals(companion, np.block([[one, zero], [zero, quadratic]]))
    roots = roots[np.isfinite(roots)]
    return np.unique(roots.real[np.abs(roots.imag) <= 1e-6 * np.abs(roots)])
