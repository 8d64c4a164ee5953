"""Named variables, functions by row and ranges, against the same columns made in pandas."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import nbreg
from nbreg.notebook.completion import complete


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(rng.normal(size=(120, 5)), columns=["x1", "x3", "z", "x2", "a..b"])
    frame["age"] = rng.integers(20, 50, 120)
    frame["firm"], frame["year"] = np.repeat(np.arange(20), 6), np.tile(np.arange(2000, 2006), 20)
    frame["gappy"] = frame.z.where(rng.random(120) > 0.2) + rng.normal(size=120)
    frame["job"] = rng.choice(np.array(["clerk", "smith", None]), 120)
    return frame.assign(y=frame.x1 + (frame.age < 30) * frame.z + rng.normal(size=120))


def assert_same(result, formula, frame):
    expected = smf.ols(formula, frame).fit()
    assert result.glance()["n"] == expected.nobs
    assert_allclose(sorted(result.coef), sorted(expected.params), rtol=1e-7)
    assert_allclose(sorted(result.se), sorted(expected.bse), rtol=1e-7)


def winsorised(values, tail):
    ordered = np.sort(values)
    return values.clip(ordered[tail], ordered[-1 - tail])


@pytest.mark.parametrize(
    ("expression", "column"),
    [
        ("age < 30", lambda d: (d.age < 30) * 1.0),
        ("job", lambda d: d.job),
        ("x1*z", lambda d: d.x1 * d.z),
        ("min(z, gappy, 1)", lambda d: np.minimum(np.minimum(d.z, d.gappy), 1)),
        ("clip(z, -1, 0.5)", lambda d: d.z.clip(-1, 0.5)),
        ("floor(age/10)", lambda d: d.age // 10),
        ("fill(gappy, 0)", lambda d: d.gappy.fillna(0)),
        ("fill(log(z), -3)", lambda d: np.log(d.z.where(d.z > 0)).fillna(-3)),
        ("fill(gappy, mean(gappy))", lambda d: d.gappy.fillna(d.gappy.mean())),
        (
            "fill(gappy, mean(gappy, by=firm))",
            lambda d: d.gappy.fillna(d.groupby("firm").gappy.transform("mean")),
        ),
        ('fill(job, "none")', lambda d: d.job.fillna("none")),
        ("if(z > 0, gappy, 0)", lambda d: d.gappy.where(d.z > 0, 0)),
        ("if(gappy > 0, z, 0)", lambda d: d.z.where(d.gappy > 0, 0).where(d.gappy.notna())),
        (
            'if(age < 30, "low", if(age < 40, "mid", "top"))',
            lambda d: pd.cut(d.age, [0, 29, 39, 99]),
        ),
        ("winsor(z, 0.075)", lambda d: winsorised(d.z, 9)),
    ],
)
def test_a_named_variable_is_the_column_made_in_pandas(data, expression, column):
    before = data.copy()
    result = nbreg.regress(f"y ~ v*x2\nv = {expression}", data)
    assert_same(result, "y ~ v*x2", data.assign(v=column(data)))
    assert result.coef.index[1].startswith("v")
    assert nbreg.regress(str(result.spec), data).spec == result.spec
    assert pickle.loads(pickle.dumps(result)).coef.equals(result.coef)
    assert data.equals(before)


@pytest.mark.parametrize(
    "expression",
    ["(z + x1)/2", "max(z, x1)", "clip(z, -1, 1)^2", "if(x1 > 0, z, z^3)", "winsor(z, 0.1)"],
)
def test_a_slope_through_a_variable_is_that_of_a_small_rise(data, expression):
    result = nbreg.regress(f"v = {expression}\ny ~ v + v:x2", data)
    rise = (result.predict(data.assign(z=data.z + 1e-7)).tidy().estimate - result.fitted).mean()
    assert_allclose(result.effect("z").tidy().estimate, rise / 1e-7, rtol=1e-5)


def test_requests_and_options_take_the_name(data):
    result = nbreg.regress("young = age < 30\ny ~ young*z", data, labels={"young": "Under 30"})
    b = result.coef
    assert_allclose(result.effect("z at age = 25").tidy().estimate, b["z"] + b["young:z"])
    assert_allclose(result.test("young = 0").tidy().statistic, result.tidy().statistic["young"])
    for new in ({"young": [1], "z": [0]}, {"age": [25], "z": [0]}):
        for given in (new, pd.DataFrame(new)):
            assert_allclose(result.predict(given).tidy().estimate, b["Intercept"] + b["young"])
    assert "Under 30 × z" in repr(result)
    assert result.update("y ~ z", where="young").glance()["n"] == (data.age < 30).sum()


def test_a_named_square_turns_and_centres_as_the_square_does(data):
    named = nbreg.regress("age2 = age^2\ny ~ age + age2\ncenter: age = 30", data)
    plain = nbreg.regress("y ~ age + age^2\ncenter: age = 30", data)
    assert_allclose(named.tidy(), plain.tidy())
    assert_allclose(named.turning("age").tidy().estimate, plain.turning("age").tidy().estimate)


def test_update_gives_a_name_a_new_meaning_throughout(data):
    result = nbreg.regress("young = age < 30\nboth = young*z\ny ~ both", data)
    changed = result.update("half = age/2\nyoung = half < 20")
    assert_same(changed, "y ~ both", data.assign(both=(data.age < 40) * data.z))


def test_a_continued_line_is_no_definition(data):
    result = nbreg.regress("v = 2*z\ny ~ v + x1\ntest: v = 0,\n  x1 = 0", data)
    assert_allclose(result.answers[0].tidy().statistic, result.glance()["f"])


@pytest.mark.parametrize(
    ("terms", "names"),
    [
        ("x1..x2", ["x1", "x3", "z", "x2"]),
        ("`x1` .. z - x3", ["x1", "z"]),
        ('starts_with("x")', ["x1", "x3", "x2"]),
        ("abs(x1..x3)", ["abs(x1)", "abs(x3)"]),
        ("a..b", ["a..b"]),
        ("lag(z, 0:2)\ntime: rows", ["z", "lag(z)", "lag(z, 2)"]),
    ],
)
def test_a_range_gives_a_term_for_each_member(data, terms, names):
    result = nbreg.regress(f"y ~ {terms}", data)
    assert list(pickle.loads(pickle.dumps(result)).coef.index) == ["Intercept", *names]


def test_a_range_can_be_tested(data):
    result = nbreg.regress("y ~ x1..x2", data)
    for text in ("x1..x2", "x1..x2 = 0"):
        assert_allclose(result.test(text).tidy().statistic, result.glance()["f"])


def test_time_from_the_rows_or_from_a_named_variable(data):
    assert_same(
        nbreg.regress("y ~ lag(z)\ntime: rows", data), "y ~ v", data.assign(v=data.z.shift())
    )
    mixed = data.sort_values("year", kind="stable")
    lagged = mixed.assign(v=mixed.groupby("firm").z.shift())
    for index in ("panel: firm, rows", "t = year - 2000\npanel: firm, t"):
        assert_same(nbreg.regress(f"y ~ lag(z)\n{index}", mixed), "y ~ v", lagged)


def test_cluster_alone_is_by_the_unit(data):
    result = nbreg.regress("y ~ z\nse: cluster\npanel: firm, year", data)
    expected = smf.ols("y ~ z", data).fit(cov_type="cluster", cov_kwds={"groups": data.firm})
    assert_allclose(result.se, expected.bse)


def test_tab_offers_the_names(data):
    _, offers = complete(["%%regress d", "young = age < 30", "y ~ you"], {"d": data})
    assert [text for text, _ in offers] == ["young"]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("z = x1/2\ny ~ z", "^z is a column of .* already"),
        ("z = z/2\ny ~ z", "z is defined by itself"),
        ("v = z\nv = x1\ny ~ v", "v is defined twice"),
        ("v = nothing + 1\ny ~ z", "no column nothing"),
        ("young = age < 30\ny ~ yuong", "did you mean young"),
        ("weights = 1/age\ny ~ z", "written weights: with a colon"),
        ("m = y ~ z", "A model is named in quotes"),
        ("v = x1/z\ny ~ x1 + z\ntest: v = 0", "no coefficient v"),
        ("v = x1*z\ny ~ x1 + z + v\ncenter: z", "would not reach inside v"),
        ("y ~ x2..x1", r"Write x1\.\.x2"),
        ("y ~ x1..x9", "no column x9"),
        ("y ~ I(x1..z + 1)", "stands for several terms"),
        ('y ~ starts_with("w")', 'starts with "w"'),
        ("y ~ lag(z, 3:1)", "rises in whole numbers"),
        ("y ~ winsor(z, 5)", "share in each tail"),
        ("y ~ clip(z, 1, 0)", "lower bound"),
        ("y ~ z\nse: cluster", "panel: firm, year"),
    ],
)
def test_a_mistake_is_named(data, cell, message):
    with pytest.raises(nbreg.NbregError, match=message):
        nbreg.regress(cell, data)
