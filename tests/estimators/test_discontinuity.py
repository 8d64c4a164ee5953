"""Regression discontinuity, against weighted regressions in statsmodels and known worlds."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from same import assert_same

import nbreg


def world(seed=0, n=1500):
    rng = np.random.default_rng(seed)
    x, z, u = rng.normal(0.2, 1, n), rng.normal(size=n), rng.normal(size=n)
    d = 1 * (rng.random(n) < np.where(x >= 0, 0.85, 0.15))
    columns = {"x": x, "z": z, "d": d, "w": rng.integers(1, 4, n), "g": rng.integers(0, 40, n)}
    return pd.DataFrame(columns | {"far": x > 2}).assign(
        y=2 * d + x + np.where(x < 0, x**2, -(x**2)) + z + u / 2
    )


DATA = world()


def kernel_fit(formula, bandwidth, data=DATA):
    near = data[data.x.abs() < bandwidth].assign(above=lambda rows: 1.0 * (rows.x >= 0))
    return smf.wls(formula, near, weights=1 - near.x.abs() / bandwidth).fit(cov_type="HC0")


def test_the_estimate_is_a_local_line_and_at_one_bandwidth_the_interval_a_local_quadratic():
    result = nbreg.regress("y ~ jump(x, 0)", DATA, bandwidth=0.8, se="hc0")
    row, line = result.tidy().loc["jump"], kernel_fit("y ~ above*x", 0.8)
    quadratic = kernel_fit("y ~ above*(x + I(x**2))", 0.8)
    assert_allclose([row.estimate, row.std_error], [line.params.above, line.bse.above])
    assert_allclose([row.conf_low, row.conf_high], quadratic.conf_int().loc["above"])
    assert_allclose(row.p_value, quadratic.pvalues.above)
    assert_allclose(result.test("jump = 1").tidy().p_value, quadratic.t_test("above = 1").pvalue)
    negated = result.estimate("-2*jump").tidy().iloc[0]
    assert_allclose([negated.conf_low, negated.conf_high], [-2 * row.conf_high, -2 * row.conf_low])
    assert_allclose(result.residuals.dropna(), line.resid)


def test_a_fuzzy_design_is_the_ratio_of_two_jumps_after_covariates():
    result = nbreg.regress("y ~ z + x | d ~ jump(x, 0)", DATA, bandwidth=(0.7, 1.2))
    jumps = [kernel_fit(f"{name} ~ above*x + z", 0.7).params.above for name in "yd"]
    assert_allclose(result.coef["d"], jumps[0] / jumps[1])
    notes = " ".join(result.notes)
    assert f"jumps by {jumps[1]:.3f}" in notes
    assert "other covariates: x." in notes
    assert "weak" not in notes
    assert "is weak" in str(nbreg.regress("y ~ 1 | w ~ jump(x, 0)", DATA))


def test_a_fuzzy_bandwidth_is_that_of_the_outcome_less_the_effect():
    rng = np.random.default_rng(2)
    x, noise = rng.normal(size=(2, 2000))
    d = 1 * (rng.random(2000) < np.where(x >= 0, 0.8, 0.1))
    frame = pd.DataFrame({"x": x, "d": d, "y": 2 * d + x * abs(x) + noise})
    fuzzy = nbreg.regress("y ~ 1 | d ~ jump(x, 0)", frame)
    sharp = nbreg.regress("I(y - 2*d) ~ jump(x, 0)", frame)
    assert_allclose(fuzzy.glance().bandwidth, sharp.glance().bandwidth, rtol=0.05)
    # A larger effect and another level leave the estimate's error, and so the bandwidth, alone.
    moved = nbreg.regress("I(y + 100 + 5*d) ~ 1 | d ~ jump(x, 0)", frame)
    assert_allclose(moved.glance().bandwidth, fuzzy.glance().bandwidth)


def test_units_and_the_place_of_the_cutoff_do_not_matter():
    plain = nbreg.regress("y ~ jump(x, 0) + z", DATA)
    moved = DATA.assign(x=1e3 * DATA.x - 5e6, y=DATA.y + 1e6, z=DATA.z * 1e-9)
    other = nbreg.regress("y ~ jump(x, -5e6) + z", moved)
    assert_allclose(other.tidy(), plain.tidy(), rtol=1e-5)
    assert_allclose(other.glance().bandwidth, 1e3 * plain.glance().bandwidth, rtol=1e-6)
    mirrored = nbreg.regress("y ~ jump(-x, 0) + z", DATA)
    assert_allclose(mirrored.coef, -plain.coef, rtol=1e-4)


def test_a_single_precision_row_at_the_cutoff_is_above_it():
    data = DATA.assign(x=(DATA.x.round(1) + 0.7).round(1))
    single = data.astype({"x": "float32"})
    results = [nbreg.regress("y ~ jump(x, 0.7)\nbandwidth: 0.85", d) for d in (data, single)]
    assert_allclose(*(result.tidy() for result in results), rtol=1e-4)
    assert_allclose(*(result.diagnose().tidy().statistic for result in results), rtol=1e-3)


@pytest.mark.parametrize("se", ["robust", "cluster g"])
def test_frequencies_are_repeated_rows(se):
    cell = f"y ~ z | d ~ jump(x, 0)\nse: {se}\ndiagnose\nplot: fit"
    counted = nbreg.regress(cell, DATA, weights="frequency w")
    repeated = nbreg.regress(cell, DATA.loc[DATA.index.repeat(DATA.w)])
    assert_allclose(counted.tidy(), repeated.tidy(), rtol=1e-7)
    pd.testing.assert_series_equal(counted.glance(), repeated.glance())
    for ours, theirs in zip(counted.answers, repeated.answers, strict=True):
        pd.testing.assert_frame_equal(ours.tidy(), theirs.tidy())


def test_it_is_updated_compared_and_pickled():
    result = nbreg.regress("y ~ jump(x, 0)", DATA, bandwidth=(0.5, 1))
    assert_same(pickle.loads(pickle.dumps(result)), result)
    assert_same(nbreg.regress(str(result.spec), DATA), result)
    assert_same(result.update(bandwidth=None), nbreg.regress("y ~ jump(x, 0)", DATA))
    table = nbreg.regress("y ~ jump(x, 0)\ny ~ d + x\nbandwidth: 0.5, 1", DATA)
    assert_same(table[0], result)
    placebo = nbreg.regress("y ~ jump(x, 0)\ny ~ jump(x, 0.5)", DATA)
    assert str(placebo).count("jump") == 1
    assert "Bandwidth" in table.to_latex()
    assert "Offer" in result.update(keep="jump", labels={"jump": "Offer"}).to_latex()
    balance = nbreg.describe(DATA, "z by d").tidy()
    pd.testing.assert_frame_equal(result.describe("z by d").tidy(), balance)
    assert "jumps up by" in str(result.explain())


def test_the_plot_has_each_line_on_its_own_side():
    result = nbreg.regress("y ~ jump(x, 0)", DATA, bandwidth=0.6)
    left, right = (line.get_xydata() for line in result.plot().figure.axes[0].lines[:2])
    assert_allclose([left[:, 0], right[:, 0]], [[0, -0.6], [0, 0.6]])
    assert_allclose(right[0, 1] - left[0, 1], result.coef["jump"])
    means = result.plot().tidy().query("kind == 'mean' and side == 'right'")
    nearest = DATA[DATA.x >= 0].nsmallest(int(means.rows.iloc[0]), "x")
    assert_allclose(means[["x", "y"]].iloc[0], nearest[["x", "y"]].mean())


@pytest.mark.parametrize("decimals", [1, 9])
def test_diagnose_finds_bunching_and_a_covariate_that_jumps(decimals):
    data = world(n=6000).round({"x": decimals})
    cell = "y ~ jump(x, 0) + z + d\nbandwidth: 0.75"
    honest = nbreg.regress(cell, data).diagnose().tidy()
    assert list(honest.p_value < 0.05) == [False, False, True]
    alone = nbreg.regress("d ~ jump(x, 0)\nbandwidth: 0.75", data).tidy()
    assert_allclose(honest.statistic["jump[d]"], alone.statistic["jump"])
    steered = data.x.mask(data.x.between(-0.3, 0) & (data.w == 1), -data.x)
    assert nbreg.regress(cell, data.assign(x=steered)).diagnose().tidy().statistic["bunching"] > 3


def test_a_smooth_density_with_a_long_tail_is_not_taken_for_bunching():
    x, y = np.random.default_rng(0).normal(size=(2, 20_000))
    result = nbreg.regress("y ~ jump(x, 1)", pd.DataFrame({"x": np.exp(x), "y": y}))
    assert result.diagnose().tidy().p_value["bunching"] > 0.05


def test_an_exact_fit_has_no_errors():
    result = nbreg.regress("y ~ jump(x, 0)", DATA.assign(y=DATA.x + 3 * (DATA.x >= 0)))
    assert_allclose(result.coef, 3)
    assert result.tidy().drop(columns="estimate").isna().all(axis=None)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("y ~ jump(x, 9)", "no row lies on one side"),
        ("y ~ jump(x, 0)\nbandwidth: 0.001", "too few values near 0 .* Widen"),
        ("y ~ jump(w, 2)", "too few values near 2 to choose"),
        ("y ~ jump(x, 0) + C(g)\nbandwidth: 0.05", "too few for .. covariates"),
        ("y ~ jump(x, 0)\nbandwidth: -1", "positive number"),
        ("y ~ x\nbandwidth: 1", "goes with a discontinuity"),
        ("y ~ jump(x)", "running variable and its cutoff"),
        ("y ~ jump(x, z)", "a number is needed"),
        ("y ~ jump(x, 0)*d", "one jump"),
        ("y ~ jump(x, 0) + jump(z, 0)", "one jump"),
        ("y ~ log(jump(x, 0))", "one jump"),
        ("y ~ 1 | d ~ jump(x, 0) + z", "one jump"),
        ("y ~ 1 | C(w) ~ jump(x, 0)", "one treatment"),
        ("y ~ 1 | far ~ jump(x, 0)\nbandwidth: 1", "does not jump"),
        ("d ~ jump(x, 0)\nfamily: logit", "cannot go with"),
        ("y ~ jump(x, 0)\nse: cluster g, w", "one way"),
        ("y ~ jump(x, 0)\nse: cluster I(x > 0)", "all in one cluster"),
        ("y ~ jump(x, 0)\nse: cluster g\ntest: jump using wild", "cannot go with"),
        ("y, z ~ jump(x, 0)\nacross: jump", "cannot go with"),
    ],
)
def test_mistakes_are_named(cell, message):
    with pytest.raises(nbreg.NbregError, match=message):
        nbreg.regress(cell, DATA)
