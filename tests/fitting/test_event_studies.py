"""Event studies: the base period, paths that are not identified, and units that never adopt."""

import re
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nbreg
from nbreg import NbregError, regress

ADOPTED = "not missing(adopted) and year >= adopted"


@pytest.fixture
def panel():
    rng = np.random.default_rng(3)
    data = pd.DataFrame({"unit": np.repeat(range(24), 6), "year": np.tile(range(2010, 2016), 24)})
    data["adopted"] = np.repeat(np.tile([2012, 2014, np.nan], 8), 6)
    data["treated"] = data.adopted.notna().astype(int)
    data["since"] = data.year - data.adopted
    data["post"] = (data.since >= 0).astype(int)
    data["x"] = rng.normal(size=144)
    data["y"] = data.unit % 5 + data.post * (1 + data.since.fillna(0)) + rng.normal(size=144)
    return data


def two_way(data, columns):
    """The coefficients of these columns beside dummies for units and years."""
    dummies = pd.get_dummies(data[["unit", "year"]].astype(str)).to_numpy(float)
    return np.linalg.lstsq(np.column_stack([*columns, dummies]), data.y)[0][: len(columns)]


@pytest.mark.parametrize(
    "terms",
    [
        *map(" + ".join, permutations(["C(year):treated", "C(year)", "C(unit)"])),
        "C(year):treated + C(unit) | year",
        "C(year):treated + C(year) | unit",
        "C(year):treated + C(year) + C(unit) - 1",
        "C(year):C(treated) + C(year) + C(unit)",
    ],
)
@pytest.mark.parametrize("base", [2012, None])
def test_the_base_period_holds_in_any_order_of_terms(panel, terms, base):
    m = regress(f"y ~ {terms}", panel, base=base and f"year = {base}")
    years = [year for year in range(2010, 2016) if year != (base or 2010)]
    expected = two_way(panel, [(panel.year == year) * panel.treated for year in years])
    assert_allclose(m.coef.filter(like=":"), expected)
    assert not m.omitted


@pytest.mark.parametrize(
    "terms",
    [
        "C(since) | unit + year",
        "C(since) + C(year) | unit",
        "C(since) + C(unit) + C(year)",
        "C(year) + C(unit) + C(since)",
    ],
)
def test_a_path_without_controls_is_refused_with_advice_that_works(panel, terms):
    with pytest.raises(NbregError, match="not identified"):
        regress(f"y ~ {terms}", panel)
    with pytest.raises(NbregError, match=r"not identified.*since is missing in 48") as refusal:
        regress(f"y ~ {terms}", panel, base="since = -1")
    exec(re.search(r"as with (.*?\))\.", str(refusal.value))[1], {"data": panel})
    m = regress(f"y ~ {terms}", panel, base="since = -1")
    expected = two_way(panel, [panel.since == k for k in (-4, -3, -2, 0, 1, 2, 3)])
    assert_allclose(m.coef.filter(like="since"), expected)


def test_a_path_that_an_earlier_term_repeats_is_refused_by_that_term(panel):
    data = panel.assign(since=panel.since.fillna(-1))
    with pytest.raises(NbregError, match=r"not identified.*Leave out post,"):
        regress("y ~ post + C(since) | unit + year", data, base="since = -1")


def test_pooling_the_earliest_periods_identifies_a_path(panel):
    data = panel.assign(since=panel.since.clip(lower=-2)).dropna()
    m = regress("y ~ C(since) | unit + year", data, base="since = -1")
    assert_allclose(m.coef, two_way(data, [data.since == k for k in (-2, 0, 1, 2, 3)]))


def test_a_path_without_treated_rows_in_its_base_period_is_refused(panel):
    data = panel.query("not (treated == 1 and year == 2011)")
    with pytest.raises(NbregError, match="not identified against its base period, year = 2011"):
        regress("y ~ C(year):treated | unit + year", data, base="year = 2011")


@pytest.mark.parametrize(
    ("cell", "omitted"),
    [
        ("y ~ C(since) + post | unit + year\nbase: since = -1", ["post"]),
        ("y ~ C(far) | unit + year\nbase: far = -1", ["far[-1000]"]),
        ("y ~ C(year) + age | unit\nbase: year = 2012", ["age"]),
        ("y ~ age + C(year) | unit\nbase: year = 2012", ["year[2015]"]),
        ("y ~ treated*I(year > 2012) + C(year)\nbase: year = 2011", ["year[2015]"]),
        ("y ~ C(year > 2012) + C(year) | unit\nbase: year = 2011", ["year[2015]"]),
        ("y ~ since + C(since)", ["since[3]"]),
        ("y ~ C(region) + C(unit)\nbase: region = 2", ["unit[22]", "unit[23]"]),
    ],
)
def test_other_collinear_terms_are_omitted(panel, cell, omitted):
    data = panel.assign(since=panel.since.fillna(-1), far=panel.since.fillna(-1000))
    data = data.assign(age=data.year - 1980 - data.unit, region=data.unit % 3)
    assert list(regress(cell, data).omitted) == omitted


@pytest.mark.parametrize(
    "cell",
    [
        "y ~ I({}) | unit + year",
        "y ~ x*I({})",
        "y ~ C({})",
        "I({}) ~ x\nfamily: logit",
        "y ~ x\nweights: 1 + I({})",
        "y ~ 1 | x ~ I({})",
    ],
)
@pytest.mark.parametrize("streamed", [False, True])
def test_rows_that_a_condition_settles_stay(panel, cell, streamed, tmp_path):
    panel.to_csv(tmp_path / "d.csv", index=False)
    data = f"{tmp_path / 'd.csv'}[stream]" if streamed and "unit" not in cell else panel
    got, expected = regress(cell.format(ADOPTED), data), regress(cell.format("post == 1"), panel)
    assert got.glance()["n"] == 144
    assert_allclose(got.tidy(), expected.tidy(), rtol=1e-7)
    assert "dropped" not in " ".join(got.notes)


def test_rows_that_a_condition_leaves_open_are_dropped_and_counted(panel):
    m = regress("y ~ I(year >= adopted or year > 2013)", panel)
    assert m.glance()["n"] == 112
    assert "year > 2013 meets a missing value in 32." in " ".join(m.notes)
    assert regress(f"y ~ I({ADOPTED}) + adopted", panel).glance()["n"] == 96
    assert regress("y ~ I(x > 0 and log(x) > -1)", panel).glance()["n"] == 144


def test_requests_keep_the_rows_that_a_condition_settles(panel):
    m = regress(f"y ~ x*I({ADOPTED})", panel)
    plain = regress("y ~ x*post", panel)
    assert_allclose(m.predict(panel).tidy(), plain.predict(panel).tidy())
    assert_allclose(m.predict("x = 1").tidy(), plain.predict("x = 1").tidy())
    assert_allclose(m.effect("x").tidy(), plain.effect("x").tidy())
    assert_allclose(m.effect(f"I({ADOPTED})").tidy(), plain.effect("post").tidy())


def test_requests_can_set_a_variable_that_has_gaps(panel):
    m = regress(f"y ~ I({ADOPTED})", panel)
    for statistic in ("mean", "median"):
        assert_allclose(
            m.predict(f"adopted = {statistic}").tidy(), m.predict("adopted = 2013").tidy()
        )
    data = panel.assign(cohort=panel.adopted.map({2012: "early", 2014: "late"}))
    m = regress('y ~ I(not missing(cohort) and cohort == "early")', data)
    assert_allclose(
        m.predict('cohort = "early"').tidy().estimate, data.y[data.adopted == 2012].mean()
    )
    assert_allclose(m.effect("cohort").tidy().estimate, -m.coef.iloc[1])


@pytest.mark.parametrize("treated", ["treated", "C(treated)"])
@pytest.mark.parametrize(("base", "year"), [(None, 0), ("t = 4", 4)])
def test_an_event_study_is_against_its_base_period(small, treated, base, year):
    small["treated"] = 1 * (small.g < 3)
    m = nbreg.regress(f"y ~ C(t):{treated} | g + t", small, base=base)
    means = small.groupby(["treated", "t"]).y.mean()
    gaps = means[1] - means[0]
    np.testing.assert_allclose(m.coef, (gaps - gaps[year]).drop(year))
    assert not m.omitted
