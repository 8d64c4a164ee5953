"""Random effects and their tests, against GLS with the covariance matrix written out."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import nbreg

CELL = "y ~ x + fixed | random(firm)"


def panel(seed=0, firms=30, years=5, share=0.8):
    rng = np.random.default_rng(seed)
    firm, year = np.divmod(np.arange(firms * years), years)
    effect, fixed, level = rng.normal(size=(3, firms))[:, firm]
    x, error = rng.normal(size=(2, len(firm)))
    frame = pd.DataFrame({"firm": firm, "year": year, "x": x + level, "fixed": fixed})
    frame["w"] = rng.uniform(0.5, 4, len(firm))
    return frame.assign(y=1 + frame.x + fixed + effect + error).sample(frac=share, random_state=1)


def by_hand(frame, weights):
    """Return the whitened [1, x, fixed, y], σu² and σe², for weights of mean one."""
    columns = frame.assign(one=1.0)[["one", "x", "fixed", "y"]].to_numpy()
    dummies = pd.get_dummies(frame.firm).to_numpy(float)
    within = sm.WLS(frame.y, np.column_stack([frame.x, dummies]), weights).fit()
    sizes = weights @ dummies
    means = (dummies.T * weights) @ columns / sizes[:, None]
    between = sm.OLS(means[:, -1], means[:, :-1]).fit()
    effect_variance = between.scale - within.scale * np.mean(1 / sizes)
    omega = effect_variance * dummies @ dummies.T + np.diag(within.scale / weights)
    return np.linalg.solve(np.linalg.cholesky(omega), columns), effect_variance, within.scale


@pytest.mark.parametrize("weights", [None, "w"])
def test_the_fit_is_gls_in_an_unbalanced_panel(weights):
    frame = panel()
    scaled = (frame.w / frame.w.mean()).to_numpy() if weights else np.ones(len(frame))
    whitened, effect_variance, row_variance = by_hand(frame, scaled)
    expected = sm.OLS(whitened[:, -1], whitened[:, :-1]).fit()
    result = nbreg.regress(CELL, frame, weights=weights)
    assert_allclose(result.coef, expected.params)
    assert_allclose(result.se, expected.bse)
    assert_allclose(result.glance()[["sigma_u", "sigma_e"]] ** 2, [effect_variance, row_variance])
    fitted = expected.params @ [np.ones(len(frame)), frame.x, frame.fixed]
    assert_allclose(result.residuals, frame.y - fitted)
    one = result.predict(frame.head(1)).tidy().iloc[0]
    spread = np.sqrt(one.std_error**2 + effect_variance + row_variance / scaled[0])
    assert_allclose(one.pred_high - one.estimate, stats.t.isf(0.025, len(frame) - 3) * spread)


@pytest.mark.parametrize("se", ["classical", "hc3", "cluster firm", "cluster firm using cr2"])
def test_a_frequency_repeats_a_row_within_its_unit(se):
    frame = panel().assign(w=lambda rows: rows.w.astype(int) + 1)
    result = nbreg.regress(CELL, frame, weights="frequency w", se=se)
    repeated = nbreg.regress(CELL, frame.loc[frame.index.repeat(frame.w)], se=se)
    assert_allclose(result.tidy(), repeated.tidy())
    measures = ["n", "r2", "sigma_u", "sigma_e", "theta"]
    assert_allclose(result.glance()[measures], repeated.glance()[measures])
    tests = [m.diagnose("hausman, mundlak, breusch_pagan_effects") for m in (result, repeated)]
    assert_allclose(*(test.tidy().statistic for test in tests))


def test_a_sampling_weight_stands_for_whole_units():
    frame = panel(firms=600).assign(w=lambda rows: 1 + rows.firm % 2 * 4)
    frame["y"] += (frame.w > 1) * (frame.x + 2 * np.sin(frame.firm))
    copies = [frame[frame.w > j].assign(firm=lambda rows, j=j: 5 * rows.firm + j) for j in range(5)]
    population = nbreg.regress(CELL, pd.concat(copies))
    result = nbreg.regress(CELL, frame, weights="sampling 1000*w")
    # They differ by the degrees of freedom that the coefficients take.
    measures = ["sigma_u", "sigma_e"]
    sigma_u, sigma_e = found = result.glance()[measures]
    assert_allclose(found, population.glance()[measures], rtol=3e-3)
    columns = frame.assign(one=1.0)[["one", "x", "fixed", "y"]]
    units = columns.groupby(frame.firm)
    theta = 1 - sigma_e / np.sqrt(units.y.transform("size") * sigma_u**2 + sigma_e**2)
    rows = columns - units.transform("mean").mul(theta, axis=0)
    expected = sm.WLS(rows.pop("y"), rows, frame.w).fit(cov_type="HC1")
    assert_allclose([result.coef, result.se], [expected.params, expected.bse])
    tests = result.diagnose().tidy().index
    assert "mundlak" in tests and "hausman" not in tests


def test_the_textbooks_wage_equation():
    terms = "educ + black + hisp + exper + exper^2 + married + union + C(year)"
    result = nbreg.regress(f"lwage ~ {terms} | random(nr)", "wagepan")
    assert result.coef[["educ", "married", "union"]].round(3).tolist() == [0.092, 0.064, 0.106]
    assert round(result.glance()["theta"], 3) == 0.643
    assert ["θ", "0.6429"] in [line.split() for line in str(result).splitlines()]


@pytest.mark.parametrize("formula", ["x + fixed", "x + C(year)", "x - 1"])
def test_with_clusters_mundlaks_test_is_the_pooled_one_in_a_balanced_panel(formula):
    frame = panel(share=1)
    frame["average"] = frame.groupby("firm").x.transform("mean")
    result = nbreg.regress(f"y ~ {formula} | random(firm)", frame, se="cluster firm")
    pooled = sm.OLS.from_formula(f"y ~ {formula} + average", frame)
    expected = pooled.fit(cov_type="cluster", cov_kwds={"groups": frame.firm}).tvalues["average"]
    assert_allclose(result.diagnose("mundlak").tidy().statistic, expected**2)


def test_hausmans_test_beside_year_dummies_has_the_rank_of_what_differs():
    terms = "educ + union + married + C(year)"
    random = nbreg.regress(f"lwage ~ {terms} | random(nr)", "wagepan")
    fixed, names = nbreg.regress(f"lwage ~ {terms} | nr", "wagepan"), ["union", "married"]
    scale = (fixed.glance()["sigma"] / random.glance()["sigma"]) ** 2
    gap = (fixed.coef - random.coef)[names]
    covariance = fixed.vcov.loc[names, names] - scale * random.vcov.loc[names, names]
    test = random.diagnose("hausman").tidy().loc["hausman"]
    assert_allclose([test.statistic, test.df1], [gap @ np.linalg.solve(covariance, gap), 2])


def test_the_test_for_effects_has_half_the_tail():
    frame = panel()
    residuals = sm.OLS.from_formula("y ~ x + fixed", frame).fit().resid
    ratio = (residuals.groupby(frame.firm).sum() ** 2).sum() / (residuals**2).sum()
    n, sizes = len(frame), frame.firm.value_counts()
    expected = n**2 * (ratio - 1) ** 2 / (2 * ((sizes**2).sum() - n))
    test = nbreg.regress(CELL, frame).diagnose("breusch_pagan_effects").tidy().iloc[0]
    assert_allclose([test.statistic, test.p_value], [expected, stats.chi2.sf(expected, 1) / 2])


def test_a_variance_of_zero_gives_pooled_least_squares_and_says_so():
    frame = panel()
    noise = np.random.default_rng(2).normal(size=len(frame))
    frame["y"] = (
        frame.x + noise - pd.Series(noise, frame.index).groupby(frame.firm).transform("mean")
    )
    result = nbreg.regress(CELL, frame)
    assert_allclose(result.se, nbreg.regress("y ~ x + fixed", frame).se)
    assert "variance of zero" in " ".join(result.notes)
    assert result.diagnose("breusch_pagan_effects").tidy().p_value.iloc[0] == 1


def test_units_and_origins_change_nothing():
    frame = panel()
    result, moved = (
        nbreg.regress(CELL, data)
        for data in (frame, frame.assign(x=frame.x * 1e-6 + 1, y=frame.y * 1e5 + 1e9))
    )
    assert_allclose(result.tidy().statistic[1:], moved.tidy().statistic[1:], rtol=1e-6)
    assert_allclose(*(m.diagnose().tidy().statistic for m in (result, moved)), rtol=1e-5)


def test_other_models_around_it_keep_the_effects():
    result = nbreg.regress(CELL, panel())
    wider = result.update(". ~ . + w")
    assert str(wider.spec) == "y ~ x + fixed + w | random(firm)"
    assert str(result.update(". ~ . | firm").spec) == "y ~ x + fixed | firm"
    assert_allclose(result.versus(". ~ . + w").tidy().p_value, wider.tidy().p_value["w"])
    split = result.update(". ~ (x + fixed)*I(year > 2) | random(firm)")
    expected = split.test(" = ".join(split.coef.index[3:]) + " = 0").tidy().statistic
    assert_allclose(result.chow("year > 2").tidy().statistic, expected)
    assert_allclose(pickle.loads(pickle.dumps(result)).coef, result.coef)
    assert "unrelated to the regressors" in str(result.explain())


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("y ~ x | random(w)", "too few repeat a unit"),
        ("fixed ~ x | random(firm)", "no error of their own"),
        ("y ~ x + C(firm) | random(firm)", "needs more values of firm"),
        ("y ~ x | random(firm) + year", "Write them as dummies"),
        ("y ~ x + random(firm)", "after a bar"),
        ("y ~ x + (1 | firm)", r"random\(firm\)"),
        (f"{CELL}\nweights: sampling w", "the same in all rows of each firm"),
        (f"{CELL}\nversus: y ~ x", "differ in their random effects"),
        ("y ~ x | firm\ndiagnose: hausman", r"random\(firm\)"),
        ("y ~ fixed | random(firm)\ndiagnose: mundlak", "two estimators agree"),
    ],
)
def test_a_refusal_names_the_cause(cell, cause):
    with pytest.raises(nbreg.NbregError, match=cause):
        nbreg.regress(cell, panel())


@pytest.mark.parametrize(
    ("terms", "advised", "lost"),
    [
        ("educ + black + union", "union", "educ and black"),
        ("educ*exper + black + union", "educ*exper + union", "educ and black"),
        ("married + union", "married + union", ""),
    ],
)
def test_the_advice_names_what_loses_its_coefficient(terms, advised, lost):
    result = nbreg.regress(f"lwage ~ {terms} | random(nr)", "wagepan")
    text = " ".join(str(result.diagnose("mundlak")).split())
    assert f"lwage ~ {advised} | nr" in text
    assert (f"loses its coefficient (here {lost}):" if lost else "allow for that:") in text
