"""Heckman's two steps, against the steps by hand and a numerical sandwich of their equations."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.stats import norm
from statsmodels.tools.numdiff import approx_fprime

import nbreg

CELL = "y ~ x + job\nselection: seen ~ x + z"
EXOGENOUS = "educ + exper + exper^2 + nwifeinc + age + kidslt6 + kidsge6"


def survey(n=600, rho=0.7):
    """The outcome and the job are known only in the rows that are seen."""
    rng = np.random.default_rng(1)
    x, z, v, e = rng.normal(size=(4, n))
    seen, job = 0.3 + x / 2 + z + v > 0, rng.choice(["clerk", "smith"], n)
    y = 1 + x + (job == "smith") + rho * v + np.sqrt(1 - rho**2) * e
    frame = pd.DataFrame({"x": x, "z": z, "seen": 1 * seen, "w": rng.integers(1, 4, n)})
    return frame.assign(
        y=np.where(seen, y, np.nan), job=np.where(seen, job, None), town=rng.integers(0, 40, n)
    )


DATA = survey()


def by_hand(frame, w):
    """Both steps' estimates, and a function that gives each row's estimating equations."""
    z, seen = sm.add_constant(frame[["x", "z"]].to_numpy()), frame.seen.to_numpy()
    y, family = frame.y.fillna(0).to_numpy(), sm.families.Binomial(sm.families.links.Probit())
    gamma = sm.GLM(seen, z, family, var_weights=w).fit(tol=1e-13).params

    def regressors(gamma):
        mills = norm.pdf(z @ gamma) / norm.cdf(z @ gamma)
        return np.c_[z[:, :2], frame.job == "smith", mills] * seen[:, None]

    def equations(theta):
        sign, x = 2 * seen - 1, regressors(theta[4:])
        pulls = sign * norm.pdf(z @ theta[4:]) / norm.cdf(sign * (z @ theta[4:]))
        return np.c_[x * (y - x @ theta[:4])[:, None], z * pulls[:, None]] * w[:, None]

    return np.r_[sm.WLS(y, regressors(gamma), w).fit().params, gamma], equations


@pytest.mark.parametrize("se", [None, "cluster town"])
def test_weighted_errors_are_the_sandwich_of_both_steps(se):
    theta, equations = by_hand(DATA, DATA.w.to_numpy())
    bread = np.linalg.inv(approx_fprime(theta, lambda t: equations(t).sum(axis=0), centered=True))
    sums = pd.DataFrame(equations(theta)).groupby(DATA.town if se else DATA.index).sum().to_numpy()
    scale = len(sums) / (len(sums) - 1) * 599 / 593
    m = nbreg.regress(CELL, DATA, weights="w", se=se)
    assert_allclose(m.coef, theta[:4], rtol=1e-6)
    assert_allclose(m.vcov, scale * (bread @ sums.T @ sums @ bread.T)[:4, :4], rtol=1e-5)


def test_rows_that_are_not_selected_stay_unless_the_first_step_lacks_something():
    frame = DATA.copy()
    seen, unseen = frame.index[frame.seen == 1], frame.index[frame.seen == 0]
    frame.loc[seen[:3], "y"] = frame.loc[unseen[:2], "z"] = frame.loc[seen[3], "z"] = np.nan
    frame["seen"] = frame.seen.mask(frame.index == unseen[2])
    kept = DATA.drop([*seen[:4], *unseen[:3]])
    for source in (frame, dd.from_pandas(frame.sort_values("seen"), npartitions=4, sort=False)):
        m = nbreg.regress(CELL, source)
        assert_allclose(m.coef, by_hand(kept, np.ones(593))[0][:4], rtol=1e-6)
        assert list(m.glance()[["n", "n_selected"]]) == [593, len(seen) - 4]
        assert m.notes[-1].startswith("7 rows dropped: y is missing in 4, z is missing in 3,")


def test_a_large_sample_recovers_the_world_that_least_squares_misses():
    frame = survey(40_000)
    m = pickle.loads(pickle.dumps(nbreg.regress(CELL, frame)))
    assert (abs(m.coef - [1, 1, 1, 0.7]) < 3 * m.se).all()
    assert_allclose(m.glance()[["rho", "sigma"]], [0.7, 1], atol=0.03)
    assert_allclose(m.se, m.update(se="robust").se, rtol=0.03)
    assert nbreg.regress("y ~ x + job", frame).coef["x"] < 0.92


def test_a_log_is_undone_with_the_variance_of_all_rows():
    m = nbreg.regress("log(level) ~ x\nselection: seen ~ x + z", DATA.assign(level=np.exp(DATA.y)))
    expected = np.exp(m.coef["Intercept"] + m.glance()["sigma"] ** 2 / 2)
    assert_allclose(m.predict("x = 0").tidy().level, expected)
    assert "not the effect of being selected" in m.explain().tidy().details["lambda"]


def test_without_an_excluded_variable_a_note_names_the_cause():
    selection = f"selection: hours > 0 ~ {EXOGENOUS}"
    m = nbreg.regress(f"lwage ~ {EXOGENOUS}\n{selection}", "mroz")
    assert_allclose(m.tidy().loc["educ"].iloc[:2], [0.119, 0.034], atol=5e-4)  # as in the book
    (note,) = [note for note in m.notes if "excluded" in note]
    assert note.endswith("R² on the regressors is 0.962.")
    assert ["Selected", "428"] in [line.split() for line in str(m).splitlines()]
    assert "excluded" not in str(m.update("lwage ~ educ + exper"))
    copied = nbreg.regress("y ~ x + z\nselection: seen ~ x + twin", DATA.assign(twin=2 * DATA.z))
    assert "excluded" in str(copied)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("lwage ~ city\nselection: inlf ~ city", "Mills ratio is collinear"),
        ("lwage ~ educ\nselection: inlf ~ educ + wage", "1 in every row.*wage is missing in 325"),
        ("lwage ~ educ\nselection: inlf ~ educ + hours", "Separation: hours predicts inlf"),
        ("lwage ~ educ\nselection: hours ~ educ + age", "selection: hours > 0"),
        ("lwage ~ educ\nselection: inlf ~ age | city", "plain terms"),
        ("lwage ~ educ\nselection: inlf", "as in selection: inlf ~"),
    ],
)
def test_mistakes_are_named(cell, message):
    with pytest.raises(nbreg.NbregError, match=message):
        nbreg.regress(cell, "mroz")


def test_keep_and_drop_know_lambda_by_its_name_and_not_as_the_intercept():
    def shown(m):
        return [row for row in ("Intercept", "x", "lambda") if f"\n{row}  " in str(m)]

    m = nbreg.regress(CELL, DATA, keep="x, lambda")
    assert shown(m) == ["x", "lambda"]
    assert shown(m.update(keep=None, drop="Intercept")) == ["x", "lambda"]
    assert shown(m.update(keep=None, drop="lambda")) == ["Intercept", "x"]
    with pytest.raises(nbreg.NbregError, match="keep names lambda, which has no coefficient"):
        nbreg.regress("y ~ x", DATA, keep="lambda")
