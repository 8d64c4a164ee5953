"""Averages over some rows, empty cells, and requests after absorbed effects."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from nbreg import NbregError, regress


def made(n=240):
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"firm": rng.integers(0, 12, n), "year": rng.integers(2001, 2006, n)})
    frame[["x", "z", "u"]] = rng.normal(size=(n, 3))
    frame["d"], frame["w"] = rng.integers(0, 2, n), rng.integers(1, 4, n)
    frame["job"] = rng.choice(["a", "b", "c"], n)
    frame["size"] = frame.firm % 5 + 0.5
    frame["y"] = frame.x * (1 + frame.d) + frame.firm / 5 + frame.u
    frame["visits"] = rng.poisson(np.exp(0.3 * frame.x + frame.firm / 10))
    return frame.assign(yes=1 * (frame.y > 1), gappy=frame.z.where(frame.u < 1))


DATA = made()


def first(answer, column="estimate"):
    return answer.tidy()[column].iloc[0]


def words(answer):
    return " ".join(str(answer).split())


@pytest.mark.parametrize("kind", ["", "sampling", "frequency"])
@pytest.mark.parametrize("source", [DATA, dd.from_pandas(DATA, npartitions=3)], ids=["", "dask"])
def test_where_averages_over_those_rows_by_their_weights(kind, source):
    result = regress("y ~ d*x", source, weights=f"{kind} w")
    chosen = DATA[DATA.gappy > 0]  # The model does not use gappy, which has gaps.
    x, d = (np.average(chosen[c], weights=chosen.w if kind else None) for c in ("x", "d"))
    for answer, gradient in (
        (result.effect("d where gappy > 0"), [0, 1, 0, x]),
        (result.predict("d = 1 where gappy > 0"), [1, 1, x, x]),
        (result.effect("x where gappy > 0"), [0, 0, 1, d]),
    ):
        assert first(answer) == pytest.approx(result.coef @ gradient)
        assert first(answer, "std_error") ** 2 == pytest.approx(result.vcov @ gradient @ gradient)
    size = chosen.w.sum() if kind == "frequency" else len(chosen)
    assert f"For the {size} of" in words(answer) and "meets a missing value" in words(answer)


def test_the_treated_are_picked_before_the_treatment_moves():
    theirs, treated = smf.logit("yes ~ d*x", DATA).fit(disp=0), DATA[DATA.d == 1]
    untreated = theirs.predict(treated.assign(d=0)).mean()
    change = theirs.predict(treated).mean() - untreated
    ours = regress("yes ~ d*x", DATA, family="logit")
    assert first(ours.effect("d where d == 1")) == pytest.approx(change)
    assert first(ours.effect("where d == 1")) == pytest.approx(change)
    assert first(ours.effect("d where d == 1 as percent")) == pytest.approx(
        100 * change / untreated
    )
    assert first(ours.predict("d = 0 where d == 1")) == pytest.approx(untreated)
    assert first(ours.predict("where d == 1")) == pytest.approx(treated.yes.mean())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x where d == 2", "No row"),
        ("x where d = 1", "write =="),
        ('x where job == "q"', 'No row of job is "q"'),
        ("x where height > 1", "no column height"),
        ("x where z", "not true or false"),
        ("x where lag(z) > 0", "order of time"),
    ],
)
def test_a_bad_condition_is_named(text, cause):
    with pytest.raises(NbregError, match=cause):
        regress("y ~ d*x", DATA).effect(text)


@pytest.mark.parametrize("empty", ["a", "c"])
@pytest.mark.parametrize("cell", ["y ~ d*job", "yes ~ d*job\nfamily: logit"])
def test_an_effect_keeps_to_the_rows_whose_cells_are_filled(cell, empty):
    frame = DATA[(DATA.job != empty) | (DATA.d == 0)]
    filled = frame[frame.job != empty]
    means = filled.groupby(["job", "d"])[cell.split()[0]].mean().unstack()
    result = regress(cell, frame)
    assert first(result.effect("d")) == pytest.approx(filled.job.map(means[1] - means[0]).mean())
    assert f"{len(filled)} for d" in words(result.effect("d"))
    assert first(result.effect()) == pytest.approx(first(result.effect("d")))
    assert f"d (in {len(filled)} rows)" in words(regress(f"{cell}\n. ~ .\nshow: effects", frame))
    with pytest.raises(NbregError, match="omitted"):
        result.effect(f'd at job = "{empty}"')


@pytest.mark.parametrize("right", ["1", "x + job", "x*d + size"])
@pytest.mark.parametrize("effects", ["firm", "firm + year"])
def test_predictions_after_absorbed_effects_are_those_with_dummies(right, effects):
    dummies = " + ".join(f"C({name})" for name in effects.split(" + "))
    theirs = smf.wls(f"y ~ {right.replace(' + size', '')} + {dummies}", DATA, weights=DATA.w).fit()
    ours = regress(f"y ~ {right} | {effects}", DATA, weights="w")
    new = DATA.head(9).assign(x=0.25, year=2003)
    predicted = ours.predict(new).tidy()
    assert_allclose(predicted.estimate, theirs.predict(new), atol=1e-7)
    assert predicted.drop(columns="estimate").isna().all(axis=None)
    expected = theirs.predict(DATA.assign(firm=3)).mean()
    assert first(ours.predict("firm = 3" + ", size = 3.5" * ("size" in right))) == pytest.approx(
        expected
    )
    assert ours.glance()["r2"] == pytest.approx(theirs.rsquared)


def test_a_poisson_prediction_includes_the_effects():
    theirs = smf.poisson("visits ~ x + C(firm) + C(year)", DATA, exposure=DATA.w).fit(disp=0)
    ours = regress("visits ~ x + size + offset(log(w)) | firm + year", DATA, family="poisson")
    assert_allclose(ours.predict(DATA).tidy().estimate, theirs.predict(), rtol=1e-6)
    assert first(ours.predict(x=1, w=1)) == pytest.approx(theirs.predict(DATA.assign(x=1)).mean())


def test_a_prediction_that_the_sample_cannot_tell_is_missing_or_refused():
    apart = DATA[(DATA.firm < 6) == (DATA.year < 2003)]
    result = regress("y ~ x + size | firm + year", apart)
    new = pd.DataFrame(
        [(1, 2001, 1.5), (99, 2001, 1.5), (1, 2004, 1.5), (1, 2001, 2.5), (None, 2001, 1.5)],
        columns=["firm", "year", "size"],
    )
    assert result.predict(new.assign(x=0)).tidy().estimate.notna().tolist() == [1, 0, 0, 0, 0]
    for text, cause in (
        ("firm = 99", 'firm has no level "99"'),
        ("firm = 1, year = 2004, size = 1.5", "No chain of rows"),
        ("size = 2.5", "size, which is omitted"),
    ):
        with pytest.raises(NbregError, match=cause):
            result.predict(text)


@pytest.mark.parametrize("se", ["classical", "hc3", "cluster firm, year"])
def test_effects_alone_have_a_table_and_residuals(se):
    result = regress("y ~ 1 | firm + year", DATA, se=se)
    assert len(result.influence().tidy()) == len(DATA) and "Diagnostics" in words(result.diagnose())
    assert result.tidy().empty and "Fixed effects: firm" in words(result)
    assert_allclose(result.residuals, smf.ols("y ~ C(firm) + C(year)", DATA).fit().resid, atol=1e-8)


@pytest.mark.parametrize(
    ("text", "pooled", "separate"),
    [
        ("d", "x + z + C(firm)", "d*(x + z) + C(firm)"),
        ("d slopes", "x + z + C(firm):C(d)", "x + z + d:(x + z) + C(firm):C(d)"),
    ],
)
def test_chow_after_absorbed_effects(text, pooled, separate):
    small, large = (smf.ols(f"y ~ {right}", DATA).fit() for right in (pooled, separate))
    f, p, df = large.compare_f_test(small)
    test = regress("y ~ x + z | firm", DATA).chow(text).tidy().iloc[0]
    assert (test.statistic, test.p_value, test.df1) == pytest.approx((f, p, df))
