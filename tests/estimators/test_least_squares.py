"""Properties that least squares has on any data."""

import mpmath
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nbreg

quick = settings(max_examples=25, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 2**32 - 1)
errors = st.sampled_from(["classical", "hc0", "robust", "hc2", "hc3", "cluster id"])
FORMULA = "y ~ a*b + a^2 + g"


def draw(seed, n=None):
    rng = np.random.default_rng(seed)
    n = n or int(rng.integers(30, 300))
    a, b = rng.normal(3, 2, n), rng.exponential(size=n)
    return pd.DataFrame(
        {
            "y": 1 + a - b * a + rng.normal(size=n) * (1 + b),
            "a": a,
            "b": b,
            "g": rng.permutation(np.resize(["p", "q", "r"], n)),
            "id": rng.permutation(np.arange(n) % 12),
            "w": rng.uniform(0.2, 5, n),
        }
    )


def matrix(d):
    return np.column_stack([d.a**0, d.a, d.b, d.a * d.b, d.a**2, d.g == "q", d.g == "r"])


@quick
@given(seeds, st.booleans())
def test_residuals_are_orthogonal_to_the_regressors(seed, weighted):
    d = draw(seed)
    m = nbreg.regress(FORMULA, d, weights="w" if weighted else None)
    u = m.residuals * (d.w if weighted else 1)
    assert np.abs(u @ matrix(d)).max() < 1e-11 * np.abs(u) @ np.abs(matrix(d)).max(axis=1)
    np.testing.assert_allclose(m.fitted, matrix(d) @ m.coef, rtol=1e-9, atol=1e-9)


@quick
@given(seeds)
def test_sums_of_squares_add_up(seed):
    d = draw(seed)
    m = nbreg.regress(FORMULA, d)
    g = m.glance()
    assert g.ss_total == pytest.approx(((d.y - d.y.mean()) ** 2).sum(), rel=1e-11)
    assert g.ss_model == pytest.approx(((m.fitted - d.y.mean()) ** 2).sum(), rel=1e-10)
    assert g.ss_resid == pytest.approx((m.residuals**2).sum(), rel=1e-10)
    assert g.r2 == pytest.approx(np.corrcoef(d.y, m.fitted)[0, 1] ** 2, rel=1e-10)


@quick
@given(seeds, st.integers(-40, 40), st.integers(-40, 40), errors)
def test_units_rescale_the_coefficients(seed, x_power, y_power, se):
    d, cx, cy = draw(seed), 10.0**x_power, 10.0**y_power
    before = nbreg.regress(FORMULA, d, se=se).tidy()
    after = nbreg.regress(FORMULA, d.assign(a=d.a * cx, y=d.y * cy), se=se).tidy()
    factors = cy / cx ** np.array([0, 1, 0, 1, 2, 0, 0])
    np.testing.assert_allclose(after.estimate, before.estimate * factors, rtol=1e-7)
    np.testing.assert_allclose(after.statistic, before.statistic, rtol=1e-7)


@quick
@given(seeds, st.floats(-1e5, 1e5), st.floats(-1e5, 1e5))
def test_shifts_move_the_intercept_alone(seed, k, c):
    d = draw(seed)
    before = nbreg.regress("y ~ a + b", d).coef
    after = nbreg.regress("y ~ a + b", d.assign(a=d.a + k, y=d.y + c)).coef
    expected = before + np.array([c - before.a * k, 0, 0])
    np.testing.assert_allclose(after, expected, rtol=1e-7, atol=1e-7)


@quick
@given(seeds, st.floats(-20, 20), errors, st.sampled_from([FORMULA, "y ~ a^2 + a:b + b + a + g"]))
def test_centring_is_shifting_the_data(seed, centre, se, formula):
    d = draw(seed)
    shifted = nbreg.regress(formula, d.assign(a=d.a - centre), se=se)
    fresh = nbreg.regress(formula, d, se=se, center={"a": centre})
    updated = nbreg.regress(formula, d, se=se).update(center={"a": centre})
    for m in (fresh, updated):
        pd.testing.assert_frame_equal(m.tidy(), shifted.tidy(), rtol=1e-7)


@quick
@given(seeds, errors, st.integers(1, 64))
def test_row_order_and_block_size_do_not_matter(seed, se, block):
    d = draw(seed)
    d.loc[::11, "b"] = np.nan
    whole = nbreg.regress(FORMULA, d, se=se, weights="w", center="a")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("nbreg.design.sample.BLOCK", block)
        parts = nbreg.regress(
            FORMULA, d.sample(frac=1, random_state=1), se=se, weights="w", center="a"
        )
        pd.testing.assert_series_equal(parts.residuals.sort_index(), whole.residuals, atol=1e-9)
    pd.testing.assert_frame_equal(parts.tidy(), whole.tidy(), rtol=1e-8)
    pd.testing.assert_series_equal(parts.glance(), whole.glance(), rtol=1e-8)


def test_many_blocks_against_the_textbook_sandwich():
    d = draw(0, 30_000)
    x, y = matrix(d), d.y.to_numpy()
    beta, bread = np.linalg.lstsq(x, y)[0], np.linalg.inv(x.T @ x)
    scores = x * (y - x @ beta)[:, None]
    m = nbreg.regress(FORMULA, d, se="hc0")
    np.testing.assert_allclose(m.coef, beta, rtol=1e-9)
    np.testing.assert_allclose(m.vcov, bread @ scores.T @ scores @ bread, rtol=1e-7)


def exact(columns, y):
    """Coefficients and HC0 errors in 80 digits."""
    with mpmath.workdps(80):
        x, y = mpmath.matrix(columns).T, mpmath.matrix(y)
        bread = (x.T * x) ** -1
        beta = bread * x.T * y
        u = y - x * beta
        scores = mpmath.matrix([[x[i, j] * u[i] for j in range(x.cols)] for i in range(x.rows)])
        v = bread * scores.T * scores * bread
        return [float(b) for b in beta], [float(mpmath.sqrt(v[j, j])) for j in range(x.cols)]


@pytest.mark.parametrize(
    ("formula", "start", "span", "degree", "digits"),
    [
        ("y ~ t + t^2 + t^3", 1990, 31, 3, 12),
        ("y ~ t + t2 + t3", 1990, 31, 3, 9),
        ("y ~ t + t^2 + t^3 + t^4 + t^5 + t^6", 1990, 31, 6, 10),
        ("y ~ t", 1_700_000_000, 86_400, 1, 13),
    ],
)
def test_correct_digits_where_x_prime_x_has_none(formula, start, span, degree, digits):
    rng = np.random.default_rng(1)
    t = start + rng.integers(0, span, 200)
    y = np.sin((t - start) / span * 5) + rng.normal(0, 0.3, 200)
    m = nbreg.regress(formula, pd.DataFrame({"t": t, "t2": t**2, "t3": t**3.0, "y": y}), se="hc0")
    beta, se = exact([[int(v) ** p for v in t] for p in range(degree + 1)], y.tolist())
    np.testing.assert_allclose(m.coef, beta, rtol=10.0**-digits)
    np.testing.assert_allclose(m.se, se, rtol=10.0**-digits)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
@pytest.mark.parametrize("offset", [0, 1e6])
def test_collinearity_is_found_in_any_units(scale, offset):
    d = draw(3, 20_000)
    d["a"] = (d.a + offset) * scale
    d["c"] = d.a / 3 + d.b * scale
    m = nbreg.regress("y ~ a + b + c + w", d)
    assert m.omitted == {"c": "it is collinear with a and b"}
    pd.testing.assert_frame_equal(m.tidy(), nbreg.regress("y ~ a + b + w", d).tidy(), rtol=1e-7)


def test_shares_that_sum_to_one_in_float32_are_collinear():
    d = draw(4)
    shares = pd.DataFrame(
        np.random.default_rng(0).dirichlet([2, 3, 4], len(d)), columns=list("pqr")
    )
    assert list(nbreg.regress("y ~ p + q + r", d.join(shares.astype("float32"))).omitted) == ["r"]


@pytest.mark.parametrize("n", [150, 10_003])
def test_a_wide_design_with_repeats_and_a_last_block_of_three_rows(n):
    rng = np.random.default_rng(5)
    x = rng.normal(size=(n, 1)) + rng.normal(size=(n, 60)) * np.logspace(0, -4, 60)
    x[:, 20], x[:, 41] = x[:, 3] - 2 * x[:, 17], 0
    y = x.sum(axis=1) + rng.normal(size=n)
    d = pd.DataFrame(x).add_prefix("x").assign(y=y)
    m = nbreg.regress("y ~ " + " + ".join(d.columns[:-1]), d)
    kept = np.column_stack([np.ones(n), np.delete(x, [20, 41], axis=1)])
    assert list(m.omitted) == ["x20", "x41"]
    np.testing.assert_allclose(m.coef, np.linalg.lstsq(kept, y)[0], rtol=1e-7)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("large", ["year + year^2 + year^3", "I(1.7e9 + year)"])
def test_a_large_mean_does_not_bring_the_intercept_into_a_collinearity(large, seed):
    rng = np.random.default_rng(seed)
    y, x = rng.normal(size=(2, 90))
    year = rng.integers(2010, 2020, 90)
    frame = pd.DataFrame({"y": y, "x": x, "year": year, "triple": 3 * x, "moved": x + 1})
    assert nbreg.regress(f"y ~ {large} + x + triple + moved", frame).omitted == {
        "triple": "it is collinear with x",
        "moved": "it is collinear with Intercept and x",
    }
