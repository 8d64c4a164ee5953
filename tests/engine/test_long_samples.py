"""Samples of several blocks: X'X against the QR, and the meats that are summed in order."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from nbreg import regress
from nbreg.design import design
from nbreg.engine import blocked, meats
from nbreg.variance import cluster

N = 23_000


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(N, 4)), columns=["x", "z", "u", "v"])
    frame = frame.assign(
        g=rng.integers(0, 90, N), h=rng.integers(0, 70, N), w=rng.integers(1, 4, N)
    )
    frame = frame.assign(row=np.arange(N), d=frame.z + frame.u + frame.v)
    return frame.assign(y=frame.x + frame.u * (1 + abs(frame.z)), yes=1 * (frame.x > frame.u))


def both_ways(cell, frame, monkeypatch):
    """Return the table, the table by the QR alone, and whether any R came from X'X."""
    factored, cholesky = [], blocked.cholesky
    monkeypatch.setattr(blocked, "cholesky", lambda p: factored.append(p) or cholesky(p))
    table = regress(cell, frame).tidy()
    for module in (blocked, meats):
        monkeypatch.setattr(module, "FEW_ROWS", np.inf)
    return table, regress(cell, frame).tidy(), bool(factored)


@pytest.mark.parametrize("gap", [1, 0.1, 0.04, 0.02, 1e-3, 1e-6, 0])
@pytest.mark.parametrize("seed", range(3))
def test_both_ways_to_r_agree_on_both_sides_of_the_limit(data, gap, seed, monkeypatch):
    scales = 10.0 ** np.random.default_rng(seed).integers(-30, 30, 3)
    frame = data.assign(near=data.x + gap * data.v)
    frame[["y", "x", "near"]] *= scales
    *tables, is_factored = both_ways("y ~ x + near + z\nse: robust", frame, monkeypatch)
    assert is_factored == (gap > 0.03)
    columns = ["std_error", "statistic"]
    assert_allclose(tables[0][columns], tables[1][columns], rtol=1e-10)


@pytest.mark.parametrize(
    "cell",
    [
        "y ~ x + z\nweights: frequency w",
        "y ~ 0 + x + z\nweights: w",
        "y ~ x | g + h",
        "y ~ 1 | g",
        "y ~ x | d ~ z + v",
        "y ~ x + C(floor(row / 4000))",
        "y ~ x + row",
        "y ~ x + I(z + 1e7*(row == 15000)) + I(v + 1e7*(row == 15000))",
        "yes ~ x + z\nfamily: logit",
        "w ~ x + z | g\nfamily: poisson",
    ],
)
def test_both_ways_agree_in_every_kind_of_model(data, cell, monkeypatch):
    *tables, is_factored = both_ways(f"{cell}\nse: robust", data, monkeypatch)
    assert is_factored
    pd.testing.assert_frame_equal(*tables, rtol=1e-8, atol=0)


def test_robust_errors_keep_a_quiet_group_beside_a_loud_one(data):
    frame = data.assign(loud=data.g % 2, y=data.u * np.where(data.g % 2, 1, 1e-4))
    quiet = frame.y[frame.loud == 0]
    error = regress("y ~ loud\nse: hc0", frame).se.iloc[0]
    assert error == pytest.approx(quiet.std(ddof=0) / np.sqrt(len(quiet)), rel=1e-6)


def scores_and_bread(frame):
    fit = smf.ols("y ~ x + z", frame).fit()
    return fit.model.exog * fit.resid.to_numpy()[:, None], fit.normalized_cov_params.to_numpy()


@pytest.mark.parametrize(("units", "lags"), [(1, 0), (1, 3), (1, 10_000), (7, 40), (2_000, 5)])
@pytest.mark.parametrize("order", ["t", "x"])
def test_newey_west_is_the_weighted_sum_over_pairs_of_rows(data, units, lags, order):
    frame = data.assign(unit=data.row % units, t=data.row // units)[data.g > 5].sort_values(order)
    scores, bread = scores_and_bread(frame)
    grid = np.zeros((frame.t.max() + 1, units, 3))
    grid[frame.t, frame.unit] = scores
    size = 2 * len(grid)
    kernel = np.maximum(1 - np.minimum(np.arange(size), size - np.arange(size)) / (lags + 1), 0)
    spectrum = np.fft.rfft(grid, size, axis=0) * np.fft.rfft(kernel)[:, None, None]
    meat = np.einsum("tui,tuj->ij", grid, np.fft.irfft(spectrum, axis=0)[: len(grid)])
    expected = np.diag(bread @ meat @ bread) * len(frame) / (len(frame) - 3)
    fit = regress(f"y ~ x + z\nse: hac {lags}\npanel: unit, t", frame)
    assert_allclose(fit.se**2, expected, rtol=1e-9)


@pytest.mark.parametrize(
    "cell",
    [
        "y ~ x + z\nse: cluster g, h",
        "y ~ x + z\nse: cluster w, yes",
        "y ~ x + z | g\nse: cluster g, h\nweights: frequency w\nwhere: v > -1",
        "yes ~ x + z\nse: cluster g, h\nfamily: probit",
    ],
)
def test_an_intersection_of_clusters_is_the_same_in_order_as_from_a_table(data, cell, monkeypatch):
    from_table = regress(cell, data).se
    monkeypatch.setattr(cluster, "_MOST_SUMS", 0)
    assert_allclose(regress(cell, data).se, from_table, rtol=1e-10)


@pytest.mark.parametrize(
    "cell",
    [
        "y ~ x + C(h) + z\nse: robust\nweights: frequency w",
        "y ~ C(h) + x\nse: robust\nweights: I(w*1e-100)\nbase: h = 7",
        "y ~ 0 + C(h) + C(w) + x",
        "y ~ C(h) + x + I(2*x)\nse: robust",
        "y ~ C(h) + x | g\nse: robust",
        "y ~ C(h) | d ~ z\nse: robust",
        "y ~ C(floor(row / 1000)) + x\nse: hac 2\ntime: back",
        "yes ~ z + C(h)\nfamily: logit\nse: robust",
    ],
)
def test_many_dummies_are_the_same_as_ordinary_columns(data, cell, monkeypatch):
    frame = data.assign(back=-data.row)
    by_level = regress(cell, frame).tidy()
    monkeypatch.setattr(design, "_MANY_DUMMIES", np.inf)
    pd.testing.assert_frame_equal(by_level, both_ways(cell, frame, monkeypatch)[1], rtol=1e-7)


def test_a_permuted_category_of_many_levels_is_fitted_as_permuted(data, monkeypatch):
    def p_value():
        fit = regress("u ~ C(k)\ndraws: 99", data[:6000].assign(k=data.h % 18))
        return fit.test("k using permutation").tidy().p_value.item()

    by_level = p_value()
    monkeypatch.setattr(design, "_MANY_DUMMIES", np.inf)
    assert by_level == p_value() < 1
