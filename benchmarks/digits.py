"""Correct digits, against the same regression solved in 80-digit arithmetic."""

import mpmath
import numpy as np
import pandas as pd
from cases import pyfixest, statsmodels
from fixest import Fixest
from timing import heading, row

import nbreg


def exact(frame: pd.DataFrame, degree: int) -> np.ndarray:
    """A polynomial's coefficients, and their HC1 errors."""
    with mpmath.workdps(80):
        x = mpmath.matrix([[mpmath.mpf(t) ** p for p in range(degree + 1)] for t in frame.t])
        y = mpmath.matrix(frame.y.tolist())
        bread = (x.T * x) ** -1
        beta = bread * (x.T * y)
        u = y - x * beta
        scores = mpmath.matrix([[x[i, j] * u[i] for j in range(x.cols)] for i in range(x.rows)])
        v = bread * (scores.T * scores) * bread * x.rows / (x.rows - x.cols)
        return np.array([[beta[j], mpmath.sqrt(v[j, j])] for j in range(x.cols)], float)


def correct(table: pd.DataFrame, truth: np.ndarray) -> str:
    """The fewest correct digits of any coefficient, and of any error."""
    if len(table) < len(truth):
        return "drops a term"
    errors = np.abs(table[["estimate", "std_error"]].to_numpy() / truth - 1).max(axis=0)
    return " / ".join(f"{d:.1f}" for d in np.nan_to_num(-np.log10(errors.clip(1e-16, 1)) + 0.0))


def digits(r: Fixest | None) -> None:
    names = ["nbreg", "statsmodels", "pyfixest", *["fixest"] * bool(r)]
    heading("Correct digits: coefficients / robust errors", "case", *names)
    rng = np.random.default_rng(0)
    for name, first, span, degree in (
        ("cubic in calendar year", 1990, 31, 3),
        ("a regressor near 1.7e9", 1.7e9, 86_400, 1),
    ):
        t = first + rng.integers(0, span, 2000).astype(float)
        frame = pd.DataFrame(
            {"t": t, "y": np.sin(5 * (t - first) / span) + rng.normal(0, 0.3, 2000)}
        )
        formula = " + ".join(["y ~ t", *(f"I(t**{p})" for p in range(2, degree + 1))])
        tables = [
            nbreg.regress(formula, frame, se="robust").tidy(),
            statsmodels(formula, frame, cov_type="HC1"),
            pyfixest(formula, "hetero", frame),
        ]
        if r:
            r.load(frame)
            tables.append(r.table(f'feols({formula}, d, vcov = "hetero")'))
        truth = exact(frame, degree)
        row([name, *(correct(table, truth) for table in tables)])
