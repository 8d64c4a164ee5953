"""Unit roots, cointegration and the tests over time, against statsmodels."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.stats.diagnostic import acorr_breusch_godfrey, het_arch
from statsmodels.tsa.adfvalues import mackinnonp
from statsmodels.tsa.stattools import adfuller, coint

import nbreg
from nbreg.inference.mackinnon import Tau

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")  # those of statsmodels

WALKS = np.random.default_rng(0).normal(size=(80, 7)).cumsum(axis=0)
DATA = pd.DataFrame(WALKS, columns=list("yabcdef")).assign(t=range(1940, 2020))
SHUFFLED = DATA.sample(frac=1, random_state=0)


def numbers(answer):
    return answer.tidy()[["statistic", "p_value"]].iloc[0]


@pytest.mark.parametrize(
    ("text", "values", "lags", "terms"),
    [
        ("y", DATA.y, 0, "c"),
        ("b trend lags 3", DATA.b, 3, "ct"),
        ("diff(b) lags 1", DATA.b.diff()[1:], 1, "c"),
        ("1e6 + y/1000", DATA.y, 0, "c"),
    ],
)
def test_dickey_fuller(text, values, lags, terms):
    answer = nbreg.regress("y ~ a", SHUFFLED, time="t").unit_root(text)
    assert_allclose(numbers(answer), adfuller(values, lags, terms, autolag=None)[:2], rtol=1e-4)


@pytest.mark.parametrize(
    ("right", "trend", "terms"),
    [
        ("", "", "c"),
        ("- 1", "", "n"),
        ("+ t", "", "ct"),
        ("", "trend", "ct"),
        ("+ I(2*t)", "trend", "ct"),
        ("+ t + t^2", "", "ctt"),
    ],
)
def test_engle_granger_takes_the_table_for_the_models_trend(right, trend, terms):
    result = nbreg.regress(f"y ~ a + b {right}", SHUFFLED, time="t")
    expected = coint(DATA.y, DATA[["a", "b"]], terms, maxlag=2, autolag=None)[:2]
    assert_allclose(numbers(result.unit_root(f"residuals lags 2 {trend}")), expected, rtol=1e-6)


@pytest.mark.parametrize("series", range(1, 7))
def test_p_values_rise_with_the_statistic_and_critical_values_invert_them(series):
    for deterministic, terms in enumerate(["n", "c", "ct", "ctt"]):

        def tau(value, deterministic=deterministic):
            return Tau(value, "tau", series=series, deterministic=deterministic)

        for value in (-7, -4, -2.5, 0):
            assert_allclose(tau(value).p_value, mackinnonp(value, terms, series))
        p_values = [tau(value).p_value for value in (-1e3, -30, -10, -1, 0.5, 5, 1e3)]
        assert p_values == sorted(p_values) and p_values[-1] > 0.98
        for alpha in (0.01, 0.1, 0.5):
            assert_allclose(tau(tau(0).critical(alpha)).p_value, alpha, rtol=0.01)


def test_a_frames_index_serves_as_time():
    result = nbreg.regress("y ~ a", SHUFFLED.set_index("t"))
    assert_allclose(numbers(result.unit_root("y")), adfuller(DATA.y, 0, autolag=None)[:2])


def test_named_tests_come_alone_with_their_lags():
    result = nbreg.regress("y ~ a", SHUFFLED, time="t")
    answer = result.diagnose("Breusch-Godfrey 4, arch lags 2")
    ols = sm.OLS.from_formula("y ~ a", DATA).fit()
    expected = [acorr_breusch_godfrey(ols, 4)[:2], het_arch(ols.resid, 2)[:2]]
    assert answer.tidy().index.tolist() == ["breusch_godfrey", "arch"]
    assert_allclose(answer.tidy()[["statistic", "p_value"]], expected)
    assert "robust errors" not in str(answer)
    assert (
        result.diagnose("white")
        .tidy()
        .equals(result.diagnose().tidy().filter(regex="white_(f|lm)$", axis=0))
    )


STORED = DATA.assign(step=DATA.y.diff().round(3), before=DATA.y.shift().astype("float32"))


@pytest.mark.parametrize(
    ("cell", "frame", "series"),
    [
        ("diff(y) ~ lag(y) + lag(diff(y)) + t\ntime: t", SHUFFLED, "y"),
        ("step ~ before", STORED, "before"),
        ("step ~ a + before\nwhere: t != 1970", STORED[::-1], "before"),
        ("y ~ lag(y)\ntime: t", DATA, None),
        ("diff(y) ~ lag(a) + y\ntime: t", DATA, None),
        ("diff(y) ~ lag(y)\npanel: unit, t", DATA.assign(unit=DATA.t // 10), None),
    ],
)
def test_a_dickey_fuller_regression_by_hand_points_to_unit_root(cell, frame, series):
    hints = [note for note in nbreg.regress(cell, frame).notes if "unit_root" in note]
    assert [f"unit_root: {series}," in hint for hint in hints] == ([True] if series else [])


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("y ~ a\nunit_root: t", "no noise to test in t"),
        ("y ~ a\nunit_root: y lags 60", "Use fewer lags"),
        ("y ~ a\nunit_root: y lags 101", "from 0 to 100"),
        ("y ~ a\nunit_root: y, a", "one series"),
        ("y ~ a + b + c + d + e + f\nunit_root: residuals", "up to 5 regressors"),
        ("y ~ a\nweights: t\nunit_root: residuals", "without weights"),
        ("diff(y) ~ a\nserial: ar1\nunit_root: residuals", "cannot go with serial"),
        ("y ~ a\ndiagnose: rest", "did you mean reset"),
        ("y ~ a\ndiagnose: sargan", "needs instruments"),
        ("y ~ a\ndiagnose: breusch_godfrey 79", "80 rows for 81 coefficients"),
    ],
)
def test_a_refusal_names_the_cause(lines, cause):
    with pytest.raises(nbreg.NbregError, match=cause):
        nbreg.regress(lines, DATA, time="t")


def test_a_panel_has_no_one_series():
    with pytest.raises(nbreg.NbregError, match="one for each unit"):
        nbreg.regress("y ~ a\npanel: unit, t\nunit_root: y", DATA.assign(unit=DATA.t // 10))


def test_with_no_formula_the_test_has_the_rows_and_the_t_of_the_regression_by_hand():
    lines = "time: year\nwhere: year <= 1996"
    by_hand = nbreg.regress(f"diff(inf) ~ lag(inf) + lag(diff(inf))\n{lines}", "phillips")
    answer = nbreg.regress(f"unit_root: inf lags 1\n{lines}", "phillips", level=0.9)
    assert_allclose(numbers(answer).statistic, by_hand.tidy().statistic["lag(inf)"])
    assert "has 47 rows" in str(answer) and "at the 10% level" in str(answer)
    assert str(pickle.loads(pickle.dumps(answer))) == str(answer)


def test_with_no_formula_each_series_has_its_own_rows():
    answer = nbreg.regress("unit_root: diff(a)\nunit_root: y\ntime: t", SHUFFLED)
    expected = [adfuller(values, 0, autolag=None)[0] for values in (DATA.a.diff()[1:], DATA.y)]
    assert_allclose(answer.tidy().statistic, expected)
    with pytest.raises(nbreg.NbregError, match="needs a formula"):
        nbreg.regress("unit_root: residuals\ntime: t", DATA)


@pytest.mark.parametrize(
    "model",
    [
        "diff(y) ~ lag(y) + lag(diff(y))",
        "a ~ lead(b, 3) + gaps",
        "a ~ b\nweights: gaps",
        "a ~ b\na ~ gaps\nsample: common",
    ],
)
def test_a_series_keeps_the_rows_that_the_model_above_it_loses(model):
    frame = SHUFFLED.assign(gaps=lambda d: d.t.where(d.t % 7 > 0))
    answer = nbreg.regress(f"{model}\ntime: t\nwhere: t < 2010", frame).unit_root("y lags 1")
    assert_allclose(numbers(answer), adfuller(DATA.y[:70], 1, autolag=None)[:2])


def test_each_group_tests_its_own_series():
    groups = nbreg.regress("a ~ lag(a, 2)", DATA.assign(late=DATA.t >= 1980), time="t", by="late")
    expected = [adfuller(half, 0, autolag=None)[0] for half in (DATA.y[:40], DATA.y[40:])]
    assert_allclose(groups.unit_root("y").tidy().statistic, expected)
