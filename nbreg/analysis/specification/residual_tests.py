"""Tests of what least squares assumes of the errors. With analytic weights they see √w·û."""

from collections.abc import Callable, Sequence
from itertools import combinations_with_replacement

import numpy as np

from nbreg.analysis.specification.added_terms import joint_test, with_terms
from nbreg.design.rows import Rows
from nbreg.engine.blocked import Array, BlockedMatrix, times
from nbreg.engine.least_squares import Problem, least_squares
from nbreg.errors import NbregError, count
from nbreg.fitting import Fit
from nbreg.inference.distributions import Statistic
from nbreg.language.expressions import Binary, Computed, Expr, Literal
from nbreg.language.terms import Term

WHITE_MOST = 30
"""White's test takes so many regressors, which with squares and products make 495 columns."""

Tests = dict[str, Statistic]


def breusch_pagan(fit: Fit) -> Tests:
    """Regress û² on the regressors or, after two stages, on the instruments."""
    return _on_products("breusch_pagan", fit, [(place,) for place in _exogenous(fit)])


def white(fit: Fit) -> Tests:
    """Regress û² on the regressors, their squares and their products, each counted once."""
    columns = _exogenous(fit)
    if len(columns) > WHITE_MOST:
        raise NbregError(
            f"It takes at most {WHITE_MOST} regressors, and the model has {len(columns)}."
        )
    products = [*((place,) for place in columns), *combinations_with_replacement(columns, 2)]
    return _on_products("white", fit, products)


def white_fitted(fit: Fit) -> Tests:
    """Regress û² on ŷ and ŷ²."""
    fitted, noise = _standard_index(fit, centred=True)

    def fill(rows: Rows, out: Array) -> None:
        out[:, 0] = rows.numbers(fitted)
        np.square(out[:, 0], out=out[:, 1])

    return _variance_tests("white_fitted", fit, fill, np.full(2, noise))


def reset(fit: Fit) -> Tests:
    """Run the Wald test, with the model's errors, of ŷ² and ŷ³ added to the model."""
    fitted, _ = _standard_index(fit, fit.solution.spans_constant)
    powers = [Term((Binary("^", fitted, Literal(power)),)) for power in (2.0, 3.0)]
    wider = with_terms(fit, powers)
    if (statistic := joint_test(wider, powers)) is None:
        raise NbregError("The model already fits the mean of every group, so powers add nothing.")
    return {"reset": statistic}


def jarque_bera(fit: Fit) -> Tests:
    """Test normality by n/6 · (skewness² + (kurtosis - 3)²/4), from moments over n."""

    def sums(rows: Rows) -> Array:
        u = standard_residuals(fit, rows)
        square = u * u
        powers, frequencies = np.array([u, square, square * u, square * square]), rows.frequencies
        return powers.sum(axis=1) if frequencies is None else powers @ frequencies

    mean, m2, m3, m4 = fit.sample.reduce(sums) / fit.n
    variance = m2 - mean**2
    skewness = (m3 - 3 * mean * m2 + 2 * mean**3) / variance**1.5
    kurtosis = (m4 - 4 * mean * m3 + 6 * mean**2 * m2 - 3 * mean**4) / variance**2
    value = fit.n / 6 * (skewness**2 + (kurtosis - 3) ** 2 / 4)
    return {"jarque_bera": Statistic(float(value), "chi2", 2)}


def standard_residuals(fit: Fit, rows: Rows) -> Array:
    """Return the residuals that were minimised, over sigma so that their powers cannot overflow."""
    solution = fit.solution
    block = solution.matrix.block(rows)
    residuals = times(block.values, solution.residual)
    if block.weights is not None and fit.is_precision_weighted:
        residuals *= np.sqrt(block.weights * (fit.n / solution.total_weight))
    return residuals / fit.statistics["sigma"]


def _standard_index(fit: Fit, centred: bool) -> tuple[Expr, float]:
    """Return ŷ in units of its spread, and the size of its rounding errors.

    Centred, its powers span the same and keep their digits.
    """
    summary = fit.sample.summary(Computed("ŷ", fit.index))
    if summary.sd <= 1e-12 * abs(summary.mean):
        raise NbregError("The fitted values do not vary.")
    centre = summary.mean if centred else 0.0
    standard = Computed("ŷ", lambda rows: (fit.index(rows) - centre) / summary.sd)
    return standard, 1e-14 * abs(summary.mean) / summary.sd


def _exogenous(fit: Fit) -> list[int]:
    """List the places of the working columns that the variance may follow."""
    problem = fit.solution.problem
    columns = problem.instruments or [problem.regressors[place] for place in fit.kept]
    return [
        place
        for place in columns
        if place and fit.solution.lengths[place] > fit.solution.noise[place]
    ]


def _on_products(name: str, fit: Fit, products: Sequence[tuple[int, ...]]) -> Tests:
    """Test whether the variance follows these products of one or two working columns."""
    solution = fit.solution
    sizes = np.where(solution.lengths > 0, solution.lengths, 1) / solution.lengths[0]

    def fill(rows: Rows, out: Array) -> None:
        x = solution.problem.matrix.block(rows).values
        x /= sizes
        for column, product in zip(out.T, products, strict=True):
            np.multiply(x[:, product[0]], x[:, product[1]] if product[1:] else 1, out=column)

    rounding = solution.problem.rounding / sizes
    return _variance_tests(name, fit, fill, np.array([rounding[list(p)].sum() for p in products]))


def _variance_tests(
    name: str, fit: Fit, write: Callable[[Rows, Array], None], rounding: Array
) -> Tests:
    """Regress û² on a constant and q columns, for F = (R²/q)/((1 - R²)/(n - q - 1)) and n·R²."""

    def fill(rows: Rows, out: Array) -> Array | None:
        out[:, 0] = 1
        write(rows, out[:, 1:-1])
        np.square(standard_residuals(fit, rows), out=out[:, -1])
        return rows.frequencies

    width = len(rounding) + 2
    matrix = BlockedMatrix(fit.sample, width, fill)
    solution = least_squares(
        Problem(matrix, np.zeros(width), np.pad(rounding, 1), range(width - 1))
    )
    q, df = solution.rank - 1, fit.n - solution.rank
    total = np.square(solution.r_factor[1:, -1]).sum()
    if not q:
        raise NbregError("The model has no regressor for the variance to follow.")
    if df < 1:
        raise NbregError(f"It needs more rows than columns, and there are {count(fit.n, 'row')}.")
    if total < 1e-16 * fit.n:
        raise NbregError("All residuals have the same size.")
    explained = max(total - solution.ss_resid, 0)
    with np.errstate(divide="ignore"):
        f = float(np.divide(explained / q, solution.ss_resid / df))
    return {
        f"{name}_f": Statistic(f, "F", q, df),
        f"{name}_lm": Statistic(float(fit.n * explained / total), "chi2", q),
    }
