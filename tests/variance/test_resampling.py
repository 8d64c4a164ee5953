"""The jackknife and the bootstrap, against fitting each sample as data of its own."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from staggered import staggered
from villages import villages

import nbreg

DATA = villages(6)
MODELS = [
    "y ~ x + z",
    "y ~ x + z | g + t\nweights: w",
    "y ~ x + x^2 | t\nweights: frequency f",
    "y ~ x | t | e ~ z\nweights: sampling w",
    "yes ~ x\nfamily: logit",
    "times ~ x + offset(z / 9) | g\nfamily: poisson",
    "grade ~ x\nfamily: ordered probit",
    "grade ~ x\nfamily: multinomial",
    "y ~ x\nselection: e + 2 * t > 2 ~ x + z",
]
DRAWS = 99


def coefficients(cell, frames):
    return pd.DataFrame([nbreg.regress(cell, frame).coef for frame in frames])


def drawn(units):
    rng = np.random.default_rng(1)
    return [rng.integers(units, size=units) for _ in range(DRAWS)]


@pytest.mark.parametrize("cell", MODELS)
def test_the_jackknife_leaves_each_cluster_out(cell):
    result = nbreg.regress(cell, DATA, se="cluster g using jackknife")
    moves = coefficients(cell, (DATA[DATA.g != g] for g in range(6))) - result.coef
    assert_allclose(result.vcov, moves.T @ moves * 5 / 6, rtol=1e-5)


@pytest.mark.parametrize("cell", [MODELS[1], MODELS[-1], "y ~ x\nquantile: 0.37\nweights: w"])
def test_the_cluster_bootstrap_draws_whole_clusters(cell):
    result = nbreg.regress(cell, DATA[::-1], se="cluster g using bootstrap", draws=DRAWS)
    frames = (pd.concat([DATA[DATA.g == g] for g in picks]) for picks in drawn(6))
    assert_allclose(result.vcov, coefficients(cell, frames).cov(), rtol=1e-5)


@pytest.mark.parametrize("cell", [MODELS[1], MODELS[-1]])
def test_the_bootstrap_draws_rows(cell):
    result = nbreg.regress(cell, DATA, se="bootstrap", draws=DRAWS, where="x > -1.5")
    kept = DATA[DATA.x > -1.5]
    frames = (kept.iloc[picks] for picks in drawn(len(kept)))
    assert_allclose(result.vcov, coefficients(cell, frames).cov(), rtol=1e-5)


@pytest.mark.parametrize("method", ["imputation", "sun-abraham", "callaway-santanna"])
def test_an_effect_that_a_lone_cohort_informs_is_lost_and_the_others_are_not(method):
    frame = staggered(12).query("start != 2003 or firm == 0")
    cell = f"y ~ event(law, -2, 4)\npanel: firm, year\ndid: {method}"
    result = nbreg.regress(cell, frame, se="cluster using jackknife")
    moves = coefficients(cell, (frame[frame.firm != f] for f in set(frame.firm))) - result.coef
    expected = np.sqrt(np.square(moves).sum(skipna=False) * 9 / 10)[result.se.index]
    assert_allclose(result.se, expected, rtol=1e-5)
    assert list(result.se.index[result.se.isna()]) == ["event[4]"]


def test_many_crossing_levels_are_absorbed_again():
    frame = villages(30).assign(level=lambda d: np.arange(len(d)) % 110, g=lambda d: d.g % 4)
    result = nbreg.regress("y ~ x | g + level", frame, se="cluster g using jackknife")
    moves = coefficients("y ~ x | g + level", (frame[frame.g != g] for g in range(4))) - result.coef
    assert_allclose(result.vcov, moves.T @ moves * 3 / 4, rtol=1e-5)


def test_the_bootstrap_draws_observations_under_frequency_weights():
    frame = DATA.assign(f=DATA.f * 10)
    drawn, robust = (
        nbreg.regress("y ~ x", frame, se=se, weights="frequency f", draws=999).se
        for se in ("bootstrap", "robust")
    )
    assert_allclose(drawn, robust, rtol=0.1)


@pytest.mark.parametrize("cell", ["y ~ x + I(g == 2)", "yes ~ x + I(g == 2)\nfamily: logit"])
def test_a_coefficient_that_one_cluster_decides_has_no_error(cell):
    errors = nbreg.regress(cell, DATA, se="cluster g using jackknife").se
    assert list(errors.isna()) == [False, False, True]


def test_draws_that_lose_a_coefficient_are_counted_or_refused():
    result = nbreg.regress("y ~ treated", DATA, se="cluster g using bootstrap", draws=200)
    rng = np.random.default_rng(1)
    lost = sum(len(set(rng.integers(6, size=6) % 3 == 0)) == 1 for _ in range(200))
    assert f"has {200 - lost} draws. It leaves out {lost} more" in " ".join(result.notes)
    with pytest.raises(nbreg.NbregError, match=r"Most draws.*absorb"):
        nbreg.regress("y ~ x + C(g)", DATA, se="cluster g using bootstrap")


def test_the_jackknife_names_the_cluster_that_a_model_cannot_do_without():
    frame = DATA.assign(yes=np.where(DATA.g == 4, DATA.yes, DATA.x > 0))
    with pytest.raises(nbreg.NbregError, match=r"where g is 4\. The logit"):
        nbreg.regress("yes ~ x", frame, family="logit", se="cluster g using jackknife")


@pytest.mark.parametrize("cell", [MODELS[1], MODELS[3]])
def test_clusters_of_a_streamed_file_are_resampled_alike(cell, tmp_path):
    DATA.to_parquet(tmp_path / "d.parquet")
    cell = cell.replace("g + t", "t") + "\nse: cluster g using jackknife"
    streamed = nbreg.regress(cell, f"{tmp_path}/d.parquet[stream=50]")
    assert_allclose(streamed.se, nbreg.regress(cell, DATA).se, rtol=1e-6)


def test_the_hint_names_the_jackknife_where_there_is_no_cr2():
    result = nbreg.regress("yes ~ x", DATA, family="logit", se="cluster g")
    assert "Write se: cluster g using jackknife" in " ".join(result.notes)


def test_one_test_draws_rows_unless_the_model_has_them_correlated():
    model = nbreg.regress("y ~ x\ntime: rows\ndraws: 99", DATA)
    asked = model.test("x = 0 using bootstrap").tidy().statistic
    assert_allclose(asked, model.update(se="bootstrap").tidy().statistic["x"])
    with pytest.raises(nbreg.NbregError, match="needs clusters"):
        model.update(se="hac 2").test("x = 0 using bootstrap")
