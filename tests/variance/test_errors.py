"""Standard errors that the data cannot support, and what is given in their place."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from scipy import stats

import nbreg
from nbreg import NbregError, compare, regress


def panel(seed, states=50, years=8, rows=1, uneven=False):
    """Pure noise, and treatments that are named after the states or rows that have them."""
    rng = np.random.default_rng(seed)
    cells = np.arange(states * years).repeat(rng.integers(1, 9, states * years) if uneven else rows)
    d = pd.DataFrame({"state": cells // years, "year": cells % years})
    d["post"] = (d.year >= years // 2).astype(int)
    d["x"], d["y"], d["w"] = *rng.normal(size=(2, len(d))), rng.uniform(0.5, 2, len(d))
    d["one"], d["two"] = d.post * (d.state < 1), d.post * (d.state < 2)
    d["all_but_one"], d["half"] = d.post * (d.state > 0), (d.state < states // 2).astype(int)
    d["switcher"] = np.where(d.state == 0, d.post, d.state % 2)
    d["nearly_one"] = d.one + rng.normal(0, 0.002, len(d))
    d["row"] = (d.index == 5).astype(int)
    d["count"] = rng.poisson(3, len(d))
    d["moved"] = 3 * d.one + rng.normal(0, 0.1, len(d))
    return d


RESTING_ON_ONE = [
    ("y ~ x + one | state + year\nse: cluster state", "one"),
    ("y ~ x + one + C(state) + C(year)\nse: cluster state", "one"),
    ("y ~ x + one | state + year\nse: cluster state\nweights: w", "one"),
    ("y ~ x + one | state + year\nse: cluster state, year", "one"),
    ("y ~ x + all_but_one | state + year\nse: cluster state", "all_but_one"),
    ("y ~ x + switcher | state + year\nse: cluster state", "switcher"),
    ("y ~ x + nearly_one | state + year\nse: cluster state", "nearly_one"),
    ("count ~ x + one | state + year\nse: cluster state\nfamily: poisson", "one"),
    ("y ~ x | state + year | moved ~ one\nse: cluster state", "moved"),
    ("y ~ x + row\nse: robust", "row"),
    ("y ~ x + row\nse: hc0", "row"),
    ("y ~ x + row\nse: hc3", "row"),
    ("y ~ x + row | state + year\nse: robust", "row"),
    ("y ~ x + row\nse: cluster state", "row"),
]
OVER_TIME = [
    ("y ~ x + row\nse: hac 2\npanel: state, year", "row"),
    (
        "y ~ x + C(year):half | state + year\nse: driscoll-kraay 2\npanel: state, year",
        "year[5]:half",
    ),
]


@pytest.mark.parametrize(("cell", "name"), RESTING_ON_ONE + OVER_TIME)
def test_noise_earns_no_stars_where_one_group_decides(cell, name):
    p_values = np.array([regress(cell, panel(seed)).tidy().p_value[name] for seed in range(20)])
    assert np.mean(p_values < 0.05) <= 0.1


@pytest.mark.parametrize("shape", [(50, 8, 1, False), (3, 12, 1, True), (40, 6, 60, False)])
@pytest.mark.parametrize(("cell", "name"), RESTING_ON_ONE)
def test_only_what_one_group_decides_loses_its_error(cell, name, shape):
    m = regress(cell, panel(1, *shape))
    assert np.isnan(m.se[name]) and m.se["x"] > 0
    assert any(name in note and "decides it" in note for note in m.notes)
    assert any("se: classical gives one" in note for note in m.notes)
    with pytest.raises(NbregError, match="rests on one"):
        m.test(f"{name} = 0")


def test_the_other_errors_are_the_usual_ones():
    d = panel(2)
    formula = "y ~ x + one + C(year)"
    usual = smf.ols(formula, d).fit(cov_type="cluster", cov_kwds={"groups": d.state})
    assert regress(formula, d, se="cluster state").se["x"] == approx(usual.bse["x"])


def test_an_error_is_missing_where_leaving_a_cluster_out_loses_the_coefficient():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        d = panel(seed, states=rng.integers(4, 12), years=4, uneven=True)
        d["d"] = d.post * d.state.isin(rng.choice(4, rng.integers(1, 4)))
        design = pd.get_dummies(d[["x", "d", "state", "year"]], columns=["state", "year"]) * 1.0

        def loses_d(rows):
            return np.linalg.matrix_rank(rows) == np.linalg.matrix_rank(rows.drop(columns="d"))

        lost = any(loses_d(design[d.state != state]) for state in d.state.unique())
        assert np.isnan(regress("y ~ x + d | state + year", d, se="cluster state").se["d"]) == lost


def test_trends_of_each_cluster_leave_the_treatment_its_error():
    m = regress("y ~ two + C(state):year | state + year", panel(3), se="cluster state")
    assert m.se["two"] > 0 and m.se.drop("two").isna().all()


def test_an_average_that_one_row_barely_touches_keeps_its_error():
    m = regress("y ~ x + row", panel(4), se="robust")
    assert m.predict().tidy().std_error.iloc[0] == approx(0.05, rel=0.15)


def test_a_joint_test_is_refused_where_a_combination_rests_on_one_cluster():
    d = panel(5).eval("a = x + one")
    m = regress("y ~ a + x + C(year)", d, se="cluster state")
    assert m.estimate("a + x").tidy().std_error.iloc[0] > 0
    with pytest.raises(NbregError, match="one cluster of state"):
        m.test("a = x = 0")


@pytest.mark.parametrize("rows", [1, 40])
def test_the_hint_counts_the_clusters_that_inform_a_coefficient(rows):
    d = panel(6, rows=rows).eval("three = post * (state < 3)")
    few = regress("y ~ x + three | state + year", d, se="cluster state")
    assert "only 3 of the 50 clusters of state inform three, so" in " ".join(few.notes)
    many = regress("y ~ x + post:half | state + year", d, se="cluster state")
    assert "too small" not in " ".join(many.notes)


@pytest.mark.parametrize("rows", range(2, 10))
def test_exactly_half_of_the_clusters_are_not_few_whatever_the_rounding(rows):
    d = panel(6, states=6, years=1, rows=rows).eval("odd = state % 2")
    assert "In effect only" not in " ".join(regress("y ~ odd", d, se="cluster state").notes)


def test_a_first_stage_that_rests_on_one_cluster_has_no_f():
    m = regress("y ~ x | moved ~ one", panel(7), se="cluster state")
    assert np.isnan(m.glance()["first_stage_f"])


# Two-way clusters


def test_a_negative_two_way_variance_gives_way_to_the_larger_one_way_error():
    rng = np.random.default_rng(5)
    d = pd.DataFrame({"firm": np.repeat(np.arange(6), 6), "year": np.tile(np.arange(6), 6)})
    d["x"] = rng.normal(size=36)
    d["y"] = d.x + rng.normal(size=36)
    m = regress("y ~ x", d, se="cluster firm, year")
    assert m.se["x"] == approx(0.136410719)  # fixest, clustered by year
    assert m.vcov.loc["x", "x"] == approx(0.136410719**2)
    assert m.test("x = 0").tidy().statistic.iloc[0] == approx(m.tidy().statistic["x"])
    assert m.glance()["f"] == approx(m.tidy().statistic["x"] ** 2)
    assert "largest of its two-way and one-way errors" in " ".join(m.notes)


def test_two_way_errors_follow_neither_units_nor_centres():
    d, formula = panel(8, 40, 5), "y ~ x + w + C(year)"
    fits = [
        regress(formula, d, se="cluster state, year"),
        regress(formula, d.assign(x=d.x / 1000), se="cluster state, year"),
        regress(formula, d, se="cluster state, year", center="w"),
    ]
    assert "not positive definite" in " ".join(fits[0].notes)
    assert [m.tidy().statistic["x"] for m in fits[1:]] == approx(
        [fits[0].tidy().statistic["x"]] * 2
    )


@pytest.mark.parametrize("se", ["cluster state", "cluster ind", "cluster w", "driscoll-kraay 1"])
@pytest.mark.parametrize("effects", ["ind:year + ind + year", "year + ind:year"])
def test_redundant_effects_cost_no_degrees_of_freedom(effects, se):
    d = panel(9).eval("ind = state % 10").round({"w": 1})
    errors = [
        regress(f"y ~ x | {each}", d, se=se, panel="state, year").se["x"]
        for each in (effects, "ind:year")
    ]
    assert errors[0] == approx(errors[1])


# Ratios, and the test of all slopes


@pytest.mark.parametrize(
    ("ratio", "log"), [("exp(educ)", "educ"), ("exp(4*educ)/exp(age)", "4*educ - age")]
)
def test_a_ratio_has_the_interval_and_test_of_its_log(ratio, log):
    m = regress("inlf ~ educ + age", "mroz", family="logit")
    got, linear = (m.estimate(text).tidy().iloc[0] for text in (ratio, log))
    ends = ["estimate", "conf_low", "conf_high"]
    assert list(got[ends]) == approx(list(np.exp(linear[ends])))
    assert got.p_value == approx(linear.p_value)
    assert f"p tests {ratio} = 1" in " ".join(str(m.estimate(ratio)).split())


def test_a_family_with_classical_errors_has_the_likelihood_ratio():
    m = regress(
        "inlf ~ nwifeinc + educ + exper + expersq + age + kidslt6 + kidsge6",
        "mroz",
        family="probit",
    )
    assert m.glance()["chi2"] == approx(227.14, abs=0.005)  # Wooldridge, example 17.1
    assert m.glance()["chi2_p_value"] == approx(stats.chi2.sf(227.142, 7), rel=1e-3)
    assert "LR χ²(7)" in str(m) and "Wald χ²(7)" in str(m.update(se="robust"))


def test_a_logit_says_that_its_coefficients_are_log_odds():
    m = regress("inlf ~ educ", "mroz", family="logit")
    assert "log-odds" in str(m) and "log-odds" in m.to_latex() and "log-odds" in str(compare(m, m))
    assert "log-odds" not in str(compare(m, m, show="effects"))


def test_editing_a_tidy_frame_reaches_no_other():
    m = regress("wage ~ educ", "wage1")
    m.tidy().columns.name = "x"
    assert m.tidy().columns.name is None


@pytest.mark.parametrize("se", ["cluster g", "driscoll-kraay 1"])
def test_an_error_that_is_zero_by_construction_is_not_reported(small, se):
    m = nbreg.regress("y ~ C(g)", small, se=se, panel="t, g")
    assert m.tidy()[["std_error", "p_value"]].isna().all(axis=None)
    assert "decides it" in " ".join(m.notes)
