"""Absorbed fixed effects, against the regression on their dummies."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import nbreg
from nbreg import NbregError, regress
from nbreg.engine import crossed, semidefinite

EFFECTS = {
    "firm": "C(firm)",
    "firm + year": "C(firm) + C(year)",
    "year + firm + boss": "C(year) + C(firm) + C(boss)",
    "state:year": "C(cell)",
    "firm + year + state:year": "C(firm) + C(cell)",
    "state + firm": "C(firm)",
    "year + cohort + age": "C(year) + C(cohort) + C(age)",
}


def outcomes(frame, seed=0):
    rng = np.random.default_rng(seed)
    shared = sum(rng.normal(size=frame[c].max() + 1)[frame[c]] for c in frame.columns[:2])
    x, z, u = rng.normal(size=(3, len(frame)))
    frame = frame.assign(x=x + shared, z=z, y=x - z + 2 * shared + u * (1 + abs(z)))
    return frame.assign(w=np.exp(rng.normal(size=len(frame)))).sample(frac=1, random_state=seed)


@pytest.fixture(scope="module")
def panel():
    """Unbalanced and shuffled, with no singleton and no row of leverage one."""
    rng = np.random.default_rng(0)
    firm, year = np.divmod(rng.choice(288, 250, replace=False), 8)
    frame = pd.DataFrame({"firm": firm, "year": year, "boss": rng.integers(0, 9, 250)})
    frame = frame.assign(state=firm % 3, cell=firm % 3 * 8 + year, cohort=firm % 4)
    return outcomes(frame.assign(age=year - firm % 4))


def dummy_fit(frame, dummies, weights=None):
    """statsmodels on a full-rank set of the dummies, with x and z first."""
    model = smf.ols(f"y ~ {dummies}", frame)
    vectors, values, _ = np.linalg.svd(model.exog, full_matrices=False)
    x = np.column_stack([frame[["x", "z"]], vectors[:, values > 1e-8]])
    root = np.sqrt(frame.w / frame.w.mean()).to_numpy() if weights else np.ones(len(frame))
    return type(model)(frame.y.to_numpy() * root, x * root[:, None]), root


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("effects", EFFECTS)
def test_everything_equals_the_dummy_regression(panel, effects, weights):
    m = regress(f"y ~ x + z | {effects}", panel, weights=weights)
    model, root = dummy_fit(panel, EFFECTS[effects], weights)
    peer = model.fit()
    assert_allclose([m.coef, m.se], [peer.params[:2], peer.bse[:2]], rtol=1e-9)
    assert_allclose(m.residuals, peer.resid / root, atol=1e-8)
    for kind in ("hc0", "hc1", "hc2", "hc3"):
        assert_allclose(m.update(se=kind).se, getattr(peer, f"{kind.upper()}_se")[:2], rtol=1e-8)
    total = root**2 @ (panel.y - np.average(panel.y, weights=root**2)) ** 2
    within = type(model)(model.endog, model.exog[:, 2:]).fit().ssr
    expected = [peer.df_resid, peer.scale**0.5, 1 - peer.ssr / total, 1 - peer.ssr / within]
    assert_allclose(m.glance()[["df_resid", "sigma", "r2", "within_r2"]], expected, rtol=1e-9)


@pytest.mark.parametrize(("cluster", "k"), [("boss", 45), ("firm", 10), ("state", 10)])
def test_effects_nested_in_the_clusters_cost_no_degrees_of_freedom(panel, cluster, k):
    model, _ = dummy_fit(panel, "C(firm) + C(year)", "w")
    options = {"groups": panel[cluster].to_numpy(), "use_correction": False}
    raw = model.fit(cov_type="cluster", cov_kwds=options).cov_params()[:2, :2]
    groups = panel[cluster].nunique()
    m = regress("y ~ x + z | firm + year", panel, weights="w", se=f"cluster {cluster}")
    assert_allclose(m.vcov, raw * groups / (groups - 1) * 249 / (250 - k), rtol=1e-8)


@pytest.mark.parametrize("se", ["hac 2", "driscoll-kraay 2"])
def test_errors_by_time_equal_those_with_dummies(panel, se):
    absorbed = regress("y ~ x + z | firm + year", panel, panel="firm, year", se=se)
    dummies = absorbed.update("y ~ x + z + C(firm) + C(year)")
    assert_allclose(absorbed.tidy(), dummies.tidy().loc[["x", "z"]], rtol=1e-8)


@pytest.mark.parametrize(
    "spell",
    [
        lambda ids: "firm " + ids.astype(str),
        lambda ids: ids / 7 - 2,
        lambda ids: 2**62 - ids,
        lambda ids: (ids * 7).astype("uint8"),
        lambda ids: ids.astype("Int64"),
        lambda ids: pd.Categorical(ids, categories=range(99, -1, -1)),
        lambda ids: pd.to_datetime(ids, unit="D"),
    ],
)
def test_ids_of_any_type_and_order(panel, spell):
    cell = "y ~ x + z | firm + year\nse: cluster firm"
    other = panel.assign(firm=spell(panel.firm), year=spell(panel.year)).sort_values("z")
    assert_allclose(regress(cell, other).tidy(), regress(cell, panel).tidy(), rtol=1e-8)


@pytest.mark.parametrize(("effects", "dropped"), [("firm", 1), ("firm + year", 400)])
def test_singletons_go_until_none_is_left(panel, effects, dropped):
    steps = np.arange(400)  # a chain, in which each row that goes leaves the next one alone
    tail = pd.DataFrame({"firm": 100 + (steps + 1) // 2, "year": 100 + steps // 2})
    tail.loc[0, "firm"] = 0
    frame = pd.concat([panel, outcomes(tail)], ignore_index=True)
    m = regress(f"y ~ x + z | {effects}", frame, se="robust")
    assert m.glance()["n"] == 650 - dropped
    assert f"singleton in {dropped}" in " ".join(m.notes)
    if dropped == 400:
        assert_allclose(m.tidy(), regress(str(m.spec), panel).tidy(), rtol=1e-8)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_absorbed_regressors_are_omitted_at_any_scale(panel, scale):
    frame = panel.assign(both=scale * (np.sqrt(panel.firm) + np.log1p(panel.year)))
    m = regress("y ~ both + x + state + z | firm + year", frame, weights="w")
    assert m.omitted == {
        "both": "the firm and year fixed effects absorb it",
        "state": "the firm fixed effects absorb it",
    }
    assert_allclose(m.tidy(), m.update("y ~ x + z | firm + year").tidy(), rtol=1e-8)


def test_a_regressor_that_barely_varies_within_is_kept(panel):
    m = regress("y ~ x + near | firm + year", panel.assign(near=panel.firm + 1e-4 * panel.z))
    plain = regress("y ~ x + z | firm + year", panel)
    assert m.coef["near"] == pytest.approx(1e4 * plain.coef["z"], rel=1e-7)


def test_disconnected_groups_are_counted_and_reported(panel):
    m = regress("y ~ x + z | firm + cell", panel)
    assert m.glance()["df_resid"] == 250 - 2 - (36 + 24 - 3)
    assert "3 disconnected groups" in " ".join(m.notes)
    assert (m.fixed_effects("cell").tidy().estimate[[0, 8, 16]] == 0).all()


def workers(kind, firms, third=0):
    """Workers of four rows each, in firms that few of them link."""
    rng, row = np.random.default_rng(1), np.arange(12 * firms)
    b = {
        "ring": row % (firms - 1),
        "chain": (row + 2) // 12,
        "tail": np.where(row < 6 * firms, rng.integers(0, firms // 2, len(row)), (row - 2) // 12),
    }[kind]
    return outcomes(
        pd.DataFrame({"a": row // 4, "b": b, "c": rng.integers(0, third + 1, len(row))})
    )


@pytest.mark.parametrize(
    ("kind", "firms", "third", "work"),
    [
        *[("ring", 2000, 0, 1e9), ("chain", 3000, 0, 1e9), ("chain", 3000, 5, 1e9)],
        *[("chain", 300, 200, 1e9), ("tail", 3000, 0, 1e6), ("chain", 1500, 1000, 1e6)],
    ],
)
def test_badly_connected_designs_are_solved(kind, firms, third, work, monkeypatch):
    monkeypatch.setattr(semidefinite, "_FACTOR_WORK", work)
    frame = workers(kind, firms, third)
    frame["drift"] = np.sqrt(frame.a) + frame.b / 100
    m = regress("y ~ x + drift + z | a + b" + " + c" * bool(third), frame, weights="w")
    assert list(m.omitted) == ["drift"]
    # These are the normal equations, and the effects show that the fit is in the dummies' span.
    weighted, effects = (m.residuals * frame.w).dropna(), m.fixed_effects().tidy().estimate
    frame = frame.loc[weighted.index]
    fitted = frame[["x", "z"]] @ m.coef
    for name in effects.index.unique("effect"):
        assert_allclose(weighted.groupby(frame[name]).sum(), 0, atol=1e-7)
        fitted += frame[name].map(effects[name])
    assert_allclose(weighted @ frame[["x", "z"]], 0, atol=1e-6)
    assert_allclose(m.fitted[frame.index], fitted, atol=1e-7)


def balanced(firms, years):
    """A panel of several blocks of rows. Its effects come off by subtracting means."""
    firm, year = np.divmod(np.arange(firms * years), years)
    frame = outcomes(pd.DataFrame({"firm": firm, "year": year}))
    return frame.assign(w=1.0 + frame.firm % 3, state=frame.firm % 50)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(("firms", "years"), [(700, 35), (21_001, 3)])
def test_a_long_panel_has_the_same_errors_at_once_and_later(firms, years, weights):
    frame = balanced(firms, years)
    w = frame.w if weights else frame.w**0
    within = frame[["x", "z", "y"]] - frame.groupby("firm")[["x", "z", "y"]].transform("mean")
    within -= within.mul(w, axis=0).groupby(frame.year).transform("sum") / (w.sum() / years)
    x, y = within[["x", "z"]].to_numpy(), within.y.to_numpy()
    bread = np.linalg.inv(x.T * w.to_numpy() @ x)
    beta = bread @ (x.T @ (w * y))
    scores = pd.DataFrame(x @ bread, frame.index).mul(w * (y - x @ beta), axis=0)
    scale = 50 / 49 * (len(frame) - 1) / (len(frame) - 2 - years)
    expected = {
        "hc0": (scores**2).sum() ** 0.5,
        "cluster state": (scale * (scores.groupby(frame.state).sum() ** 2).sum()) ** 0.5,
    }
    for first in expected:
        m = regress("y ~ x + z | firm + year", frame, se=first, weights=weights)
        assert_allclose([m.coef, m.se], [beta, expected[first]], rtol=1e-10)
        assert_allclose(m.residuals, y - x @ beta, atol=1e-9)
        assert_allclose(m.update(se="hc0").se, expected["hc0"], rtol=1e-10)


@pytest.mark.parametrize("se", ["classical", "hc3", "cluster firm", "hac 1", "driscoll-kraay 1"])
def test_a_result_does_not_hold_the_demeaned_rows(se):
    frame = balanced(2000, 50)
    cell = f"y ~ x*z*w + x^2 + z^2 + x^3 + z^3 | firm\nse: {se}\npanel: firm, year"
    regress(cell, frame.head(50_000))  # whatever is imported on first use
    tracemalloc.start()
    m = regress(cell, frame)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 8 * len(frame) * len(m.coef)


def test_an_outcome_that_is_already_demeaned(panel):
    m = regress("y ~ x + z | year + cohort + age", panel)
    again = regress("u ~ x + z | year + cohort + age", panel.assign(u=m.residuals))
    assert_allclose(again.coef, 0, atol=1e-9)


def test_not_converging_is_an_error(monkeypatch):
    monkeypatch.setattr(semidefinite, "_FACTOR_WORK", 0)
    monkeypatch.setattr(semidefinite, "MAX_STEPS", 20)
    with pytest.raises(NbregError, match="fixed effects did not converge"):
        regress("y ~ x | a + b", workers("chain", 500))


def test_exact_leverage_has_a_limit():
    m = regress("y ~ x | a + b", workers("ring", crossed.LEVERAGE_LEVELS + 2), se="robust")
    with pytest.raises(NbregError, match=r"limited to 5,000 levels.*has 5,001.*se: robust"):
        m.update(se="hc3")


def test_estimated_effects_are_the_coefficients_of_dummies(panel):
    m = regress("y ~ x + x^2 | firm + year", panel, weights="w", center="x = 1")
    dummies = m.update("y ~ 0 + C(firm) + C(year) + x + x^2").coef
    table = m.fixed_effects().tidy()
    assert_allclose(table.estimate, [*dummies[:36], 0, *dummies[36:43]], atol=1e-9)
    assert table.n["year"].tolist() == panel.year.value_counts().sort_index().tolist()
    assert "highest and lowest of 36" in m.fixed_effects("firm").to_html()


def test_effects_that_are_not_unique_say_so(panel):
    assert "one solution" in str(regress("y ~ x | year + cohort + age", panel).fixed_effects())
    assert "one solution" not in str(regress("y ~ x | year + firm + boss", panel).fixed_effects())


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        ("y ~ state | firm", "Nothing is left to estimate"),
        ("y ~ x | firm:year", "No row is left.*singleton"),
        ("y ~ x\nfixed_effects", "no fixed effects"),
        ("y ~ x | firm\nfixed_effects: firms", "did you mean firm"),
    ],
)
def test_refusals(panel, cell, words):
    with pytest.raises(NbregError, match=words):
        regress(cell, panel)


def test_a_slope_for_each_group_keeps_all_levels_beside_effects(small):
    assert len(nbreg.regress("y ~ C(t):x | g", small).coef) == 10
