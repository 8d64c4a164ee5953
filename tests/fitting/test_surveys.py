"""Sampling weights and strata, against sums that are written out by hand."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from same import assert_same, refusal

import nbreg

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "stratum": RNG.choice(["north", "south", "east", "west"], 200),
        "psu": RNG.integers(1, 5, 200),
        "w": RNG.uniform(5, 50, 200),
        "d": RNG.integers(0, 2, 200),
        "x": RNG.normal(size=200),
    }
).assign(y=lambda t: t.x * (1 + t.d) + t.psu / 2 + RNG.normal(size=200))
SURVEY = "y ~ x + d\nweights: sampling w\nse: cluster psu within stratum"


def test_errors_are_robust_unless_the_cell_says_otherwise():
    def fit(lines):
        return nbreg.regress(f"y ~ x\n{lines}", DATA)

    survey, stated = fit("weights: sampling w"), fit("weights: sampling w\nse: classical")
    assert_same(survey, fit("weights: w\nse: robust"))
    assert_same(stated, fit("weights: w"))
    assert_same(survey.update(weights=None), fit(""))
    assert_same(fit("").update(weights="sampling w"), survey)
    assert_same(fit("weights: sampling w\nse: robust").update(weights=None), fit("se: robust"))
    for result in (survey, stated):
        assert_same(pickle.loads(pickle.dumps(result)), result)


def test_every_average_is_weighted():
    result = nbreg.regress("y ~ d*x\nweights: sampling w", DATA)
    b, mean = result.coef, np.average(DATA.x, weights=DATA.w)
    assert_allclose(result.effect("d").tidy().estimate, b["d"] + b["d:x"] * mean)
    assert_allclose(result.predict("d = 0").tidy().estimate, b["Intercept"] + b["x"] * mean)
    assert_allclose(result.update(center="x").coef["d"], b["d"] + b["d:x"] * mean)
    ordered = DATA.sort_values("x")
    median = ordered.x[ordered.w.cumsum() > DATA.w.sum() / 2].iloc[0]
    assert_allclose(result.update(center="x = median").coef["d"], b["d"] + b["d:x"] * median)


def test_columns_on_common_rows_keep_their_own_averages():
    cell = "y ~ d*x\ny ~ d*x\n    weights: sampling w\ncenter: x\nsample: common"
    plain, weighted = nbreg.regress(cell, DATA)
    assert_same(plain, nbreg.regress("y ~ d*x\ncenter: x", DATA))
    assert_same(weighted, nbreg.regress("y ~ d*x\ncenter: x\nweights: sampling w", DATA))


@pytest.mark.parametrize("kind", ["analytic", "sampling", "frequency"])
def test_the_table_names_the_kind_and_plain_weights_get_a_hint(kind):
    text = str(nbreg.regress("y ~ x", DATA, weights=f"{kind.replace('analytic', '')} psu"))
    text = " ".join(text.split())
    assert f"Weighted by psu ({kind} weights)." in text
    assert ("weights: sampling psu" in text) == (kind == "analytic")


@pytest.mark.parametrize("line", ["frequency", "frequency * 2", "frequency - 0"])
def test_a_column_may_be_called_frequency(line):
    result = nbreg.regress("y ~ x", DATA.assign(frequency=DATA.w), weights=line)
    assert_same(result, nbreg.regress("y ~ x", DATA, weights="w"))


@pytest.mark.parametrize("where", ["x < 9", "psu > 1 and x > 0", "stratum != 'east' and psu < 4"])
def test_a_subpopulation_keeps_the_units_of_its_strata(where):
    inside = DATA.eval(where)
    x, w = np.column_stack([np.ones(200), DATA.x, DATA.d]), (DATA.w * inside).to_numpy()
    bread = np.linalg.inv(x.T * w @ x)
    residuals = DATA.y.to_numpy() - x @ bread @ (x.T * w) @ DATA.y
    units = pd.DataFrame(x * (w * residuals)[:, None]).groupby([DATA.stratum, DATA.psu]).sum()
    meat = sum(len(scores) * scores.cov().to_numpy() for _, scores in units.groupby(level=0))
    for source in (DATA, dd.from_pandas(DATA, npartitions=3)):
        result = nbreg.regress(SURVEY, source, where=where)
        assert_allclose(result.se, np.sqrt(np.diag(bread @ meat @ bread)))
        assert result.test("x = d = 0").tidy().df2.item() == 3 * DATA.stratum[inside].nunique()


def test_a_stratum_with_one_unit_is_named():
    lonely = DATA.assign(psu=DATA.psu.where(DATA.stratum != "east", 1))
    assert "only one psu where stratum is east" in refusal(SURVEY, lonely)
    assert "cannot go with strata" in refusal(f"{SURVEY} using wild", DATA)


def test_a_bare_cluster_is_the_panels_unit():
    frame = DATA.assign(unit=DATA.index // 5, time=DATA.index % 5)
    bare = nbreg.regress("y ~ x\nse: cluster\npanel: unit, time", frame)
    assert_same(bare, nbreg.regress("y ~ x\nse: cluster unit", frame))
    assert "panel: firm, year" in refusal("y ~ x\nse: cluster", frame)


def test_sampling_weights_say_nothing_of_a_rows_variance():
    rng = np.random.default_rng(2)
    frame = pd.DataFrame({"x": rng.normal(size=500), "u": rng.normal(size=500)})
    frame = frame.assign(y=frame.x + frame.u, w=np.where(frame.x > 0, 6, 1))
    survey = nbreg.regress("y ~ x\nweights: sampling w", frame)
    assert survey.diagnose().tidy().p_value["breusch_pagan_f"] > 0.05
    assert survey.update(weights="w").diagnose().tidy().p_value["breusch_pagan_f"] < 1e-6
    assert "pred_low" in survey.predict("x = 1").tidy()
