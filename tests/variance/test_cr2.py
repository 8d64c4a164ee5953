"""CR2, against its definition with n × n matrices and dummies."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from villages import villages

import nbreg

CR2 = "cluster g using cr2"
DATA = villages()


def by_definition(effects, weights):
    """Return the slopes, their covariance, and for each slope the rows P of every cluster."""
    dummies = [pd.get_dummies(DATA[name], drop_first=True) for name in effects]
    x = np.column_stack([DATA.x, DATA.z, np.ones(len(DATA)), *dummies]).astype(float)
    root = np.sqrt(DATA[weights].to_numpy() if weights else np.ones(len(DATA)))
    to_slopes = np.linalg.pinv(x * root[:, None]) * root
    residual_maker, parts = np.eye(len(x)) - x @ to_slopes, []
    for rows in DATA.groupby("g").indices.values():
        q = residual_maker[rows]
        left, values, right = np.linalg.svd(q, full_matrices=False)
        parts.append(to_slopes[:2, rows] @ left[:, values > 1e-6] @ right[values > 1e-6])
    scores = np.array(parts) @ DATA.y.to_numpy()
    return to_slopes[:2] @ DATA.y, scores.T @ scores, np.array(parts).transpose(1, 0, 2)


@pytest.mark.parametrize("weights", [None, "w", "by_home"])
@pytest.mark.parametrize("effects", [[], ["g"], ["t"], ["home", "t"], ["g", "home"]])
def test_errors_and_degrees_of_freedom(effects, weights):
    bar = f" | {' + '.join(effects)}" if effects else ""
    result = nbreg.regress(f"y ~ x + z{bar}", DATA, se=CR2, weights=weights)
    slopes, covariance, rows = by_definition(effects, weights)
    errors = np.sqrt(covariance.diagonal())
    df = np.array([np.trace(p @ p.T) ** 2 / np.square(p @ p.T).sum() for p in rows])
    table = result.tidy().loc[["x", "z"]]
    assert_allclose(table.std_error, errors, rtol=1e-6)
    assert_allclose(table.p_value, 2 * stats.t.sf(abs(slopes / errors), df), rtol=1e-6)
    assert_allclose(table.conf_high, slopes + stats.t.ppf(0.975, df) * errors, rtol=1e-6)
    assert f"t({df[0]:.1f})".replace(".0)", ")") in str(result.test("x = 0"))


def test_a_joint_test_is_the_approximate_hotelling_test():
    slopes, covariance, rows = by_definition(["t"], "w")
    rows = np.tensordot(
        np.linalg.inv(np.linalg.cholesky(np.einsum("sgi,tgi", rows, rows))), rows, 1
    )
    pairs = np.einsum("sgi,thi->stgh", rows, rows)
    eta = 6 / (np.einsum("stgh,tsgh", pairs, pairs) + np.einsum("ssgh,ttgh", pairs, pairs))
    wald = slopes @ np.linalg.solve(covariance, slopes)
    test = nbreg.regress("y ~ x + z | t", DATA, se=CR2, weights="w").test("x = z = 0").tidy()
    assert_allclose(test[["statistic", "df2"]].iloc[0], [wald * (eta - 1) / eta / 2, eta - 1])


def test_frequencies_repeat_rows_and_files_may_be_streamed(tmp_path):
    DATA.sample(frac=1, random_state=0).to_parquet(tmp_path / "d.parquet")
    expected = nbreg.regress("y ~ x + z | t", DATA.loc[DATA.index.repeat(DATA.f)], se=CR2).tidy()
    for source in DATA, f"{tmp_path}/d.parquet[stream=40]":
        result = nbreg.regress("y ~ x + z | t", source, se=CR2, weights="frequency f")
        assert_allclose(result.tidy(), expected, rtol=1e-8)


def test_one_test_may_ask_for_it():
    asked = nbreg.regress("y ~ x", DATA, se="cluster g").test("x = 0 using cr2").tidy()
    assert_allclose(asked.p_value, nbreg.regress("y ~ x", DATA, se=CR2).tidy().p_value["x"])


def test_memory_does_not_grow_with_the_square_of_a_cluster():
    large = pd.concat([DATA] * 300, ignore_index=True)
    tracemalloc.start()
    nbreg.regress("y ~ x | g + t", large, se=CR2, weights="w").tidy()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * large.g.value_counts().max() ** 2 / 10


def test_the_hint_about_few_clusters_names_the_line_that_mends_it():
    assert f"Write se: {CR2}" in " ".join(nbreg.regress("y ~ x", DATA, se="cluster g").notes)
    assert "too small" not in " ".join(nbreg.regress("y ~ x", DATA, se=CR2).notes)
    assert "using cr2" not in " ".join(nbreg.regress("y ~ x", DATA, se="cluster g, t").notes)
