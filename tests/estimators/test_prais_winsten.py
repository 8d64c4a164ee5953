"""Prais-Winsten, against the iteration written out on whole columns."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import signal
from statsmodels.stats.stattools import durbin_watson

import nbreg

CELL = "y ~ x\ntime: t\nserial: ar1"


def series(n=60, rho=0.6):
    x, noise = np.random.default_rng(0).normal(size=(2, n))
    y = 5 + x + signal.lfilter([1], [1, -rho], noise)
    return pd.DataFrame({"t": np.arange(n), "x": x, "y": y, "w": 1 + np.arange(n) % 3})


def by_hand(frame, weights):
    columns = np.column_stack([np.ones(len(frame)), frame.x, frame.y]) * np.sqrt(weights)[:, None]
    later, rho = np.flatnonzero(frame.t.diff() == 1), 0
    for _ in range(40):
        transformed = np.sqrt(1 - rho**2) * columns
        transformed[later] = columns[later] - rho * columns[later - 1]
        model = sm.OLS(transformed[:, -1], transformed[:, :-1])
        u = columns @ [*-model.fit().params, 1]
        rho = u[later] @ u[later - 1] / (u[later - 1] @ u[later - 1])
    return model, rho


@pytest.mark.parametrize(
    ("n", "rho", "weights", "se"),
    [(60, 0.6, None, "hc3"), (60, -0.7, "w", "classical"), (25_000, 0.9, "w", "hc0")],
)
def test_the_fit_with_gaps_and_shuffled_rows(n, rho, weights, se):
    frame = series(n, rho).drop([7, 9, 30, 31])
    model, rho = by_hand(frame, frame.w.to_numpy() if weights else np.ones(len(frame)))
    expected = model.fit(cov_type="nonrobust" if se == "classical" else se.upper())
    result = nbreg.regress(CELL, frame.sample(frac=1, random_state=0), weights=weights, se=se)
    assert_allclose(result.glance()["rho"], rho)
    assert_allclose(result.coef, expected.params)
    assert_allclose(result.se, expected.bse)


def test_a_sampling_weight_stands_for_whole_series():
    frame = series().assign(firm=np.arange(60) // 10, w=np.arange(60) // 20 + 1)
    copies = [frame[frame.w > j].assign(firm=lambda rows, j=j: 3 * rows.firm + j) for j in range(3)]
    options = {"panel": "firm, t", "serial": "ar1"}
    result = nbreg.regress("y ~ x", frame, weights="sampling w", **options)
    assert_allclose(result.coef, nbreg.regress("y ~ x", pd.concat(copies), **options).coef)
    model = by_hand(frame.assign(t=frame.t + frame.firm), frame.w.to_numpy())[0]
    assert_allclose(result.se, model.fit(cov_type="HC1").bse)


def test_diagnose_sees_the_transformed_residuals_and_the_user_the_plain_ones():
    frame = series()
    result, expected = nbreg.regress(CELL, frame), by_hand(frame, np.ones(60))[0].fit()
    assert_allclose(result.fitted, expected.params[0] + expected.params[1] * frame.x)
    test = result.diagnose("durbin_watson").tidy()
    assert_allclose(test.statistic, durbin_watson(expected.resid))


def test_the_textbooks_phillips_curve():
    result = nbreg.regress("inf ~ unem", "phillips", time="year", where="year < 1997", serial="ar1")
    assert [*result.coef.round(3), round(result.glance()["rho"], 3)] == [8.296, -0.716, 0.781]


def test_a_lagged_outcome_gets_a_warning():
    result = nbreg.regress(CELL, series())
    assert "earlier errors" not in " ".join(result.notes)
    assert "lag(y) holds earlier errors" in " ".join(result.update(". ~ . + lag(y)").notes)


@pytest.mark.parametrize(
    ("cell", "frame", "cause"),
    [
        (f"{CELL}\nweights: sampling w", series(), "the same in all rows of a series"),
        (f"{CELL}\nweights: frequency w", series(), "repeats a row within its period"),
        (CELL, series(rho=1.2), "unit_root: residuals"),
        (CELL, series().assign(y=lambda d: 2 * d.x), "fit is perfect"),
        (f"{CELL}\nwhere: w == 1", series(), "1 period away"),
        ("y ~ x\nserial: ar1", series(), "serial: ar1 needs to know the order of time"),
        (CELL, series().assign(t=lambda d: d.t // 2), "More than one row"),
    ],
)
def test_a_refusal_names_the_cause(cell, frame, cause):
    with pytest.raises(nbreg.NbregError, match=cause):
        nbreg.regress(cell, frame)


def test_no_table_comes_from_an_iteration_that_has_not_settled(monkeypatch):
    monkeypatch.setattr("nbreg.estimators.prais_winsten._MOST_STEPS", 1)
    with pytest.raises(nbreg.NbregError, match="did not converge"):
        nbreg.regress(CELL, series())
