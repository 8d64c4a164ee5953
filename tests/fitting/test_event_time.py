"""`treated` and `event`, against dummies that pandas builds and statsmodels fits."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from same import assert_same
from staggered import staggered

import nbreg

DATA = staggered()
PANEL = {"panel": "firm, year", "se": "cluster"}


def fit(term, data=DATA, **options):
    return nbreg.regress(f"y ~ {term} | firm + year", data, **PANEL | options)


def test_event_has_a_dummy_for_each_period_and_pools_the_ends():
    frame = DATA.sample(frac=0.85, random_state=1)
    frame["since"] = (frame.year - frame.start).clip(-3, 2).fillna(-1).astype(int)
    peer = smf.ols("y ~ C(since, Treatment(-1)) + x + C(firm) + C(year)", frame).fit()
    names = [f"C(since, Treatment(-1))[T.{period}]" for period in (-3, -2, 0, 1, 2)]
    result = fit("event(start, -3, 2) + x", frame, se="classical")
    assert list(result.coef.index) == [*(f"event[{p}]" for p in (-3, -2, 0, 1, 2)), "x"]
    assert_allclose(result.coef, peer.params[[*names, "x"]])
    pre = peer.f_test(np.eye(len(peer.params))[peer.params.index.get_indexer(names[:2])])
    assert_allclose(result.test("pre").tidy().statistic, pre.fvalue)
    assert result.test("event").tidy().df1.item() == 5
    assert "event[-3] includes any earlier periods, and event[2] any later ones." in result.notes


def dated(years):
    return pd.to_datetime(years.astype("Int64").astype(str), format="%Y", errors="coerce")


@pytest.mark.parametrize(
    "change",
    [
        {"d": DATA.law},
        {"d": DATA.law == 1},
        {"d": DATA.start.fillna(0)},
        {"d": DATA.start.fillna(9999)},
        {"d": DATA.start.fillna(np.inf)},
        {"d": DATA.start.where(DATA.law == 1)},
        {"d": 2 * DATA.start - 1, "year": 2 * DATA.year},
        {"d": dated(DATA.start), "year": dated(DATA.year)},
        {"d": dated(DATA.start).dt.to_period("Y"), "year": dated(DATA.year).dt.to_period("Y")},
    ],
)
def test_every_coding_of_the_start_gives_the_same_fit(change):
    assert_same(fit("event(d)", DATA.assign(**change)), fit("event(start)"))
    assert_allclose(fit("treated(d)", DATA.assign(**change)).coef, fit("law").coef)


def test_a_unit_that_begins_treated_has_no_event_time_unless_its_start_is_given():
    late = DATA[DATA.year >= 2003]
    lost = (late.start == 2003).sum()
    assert fit("event(start)", late).glance().n == fit("treated(law)", late).glance().n == len(late)
    assert f"{lost} rows dropped: event(law) has no known start in {lost}." in (
        fit("event(law)", late).notes
    )
    assert_allclose(fit("event(law)", where="year >= 2003").coef, fit("event(start)", late).coef)


def test_a_repeal_is_refused_with_its_place_unless_where_leaves_it_out():
    firm = DATA.firm[DATA.start == 2003].min()
    repealed = DATA.assign(law=DATA.law.mask((DATA.firm == firm) & (DATA.year >= 2006), 0))
    with pytest.raises(nbreg.NbregError, match=f"off again for firm = {firm} in year = 2006"):
        fit("event(law)", repealed)
    for where in (f"firm != {firm}", "year < 2006"):
        assert_same(fit("event(law)", repealed, where=where), fit("event(law)", where=where))


@pytest.mark.parametrize(
    ("term", "options", "message"),
    [
        ("treated(x)", {}, "0/1 treatment, or each unit's first treated period"),
        ("treated(start > 0)", {}, "does not say when the treatment starts"),
        ("event(law, 1, 3)", {}, "a whole period before the start"),
        ("event(law, -2)", {}, "a whole period before the start"),
        ("event(law)", {"panel": None, "se": None, "time": "year"}, "Add a line panel"),
        ("event(start)", {"where": "start > 0"}, r"pool the earliest periods, as in event\(start"),
    ],
)
def test_refusals(term, options, message):
    with pytest.raises(nbreg.NbregError, match=message):
        fit(term, **options)


def test_a_start_of_zero_has_two_readings_where_time_passes_through_zero():
    with pytest.raises(nbreg.NbregError, match="two readings"):
        fit("event(start)", DATA.assign(year=DATA.year - 2005, start=DATA.start - 2005))


def test_another_base_shifts_the_path():
    usual, moved = fit("event(law)").coef, fit("event(law)", base="event = -2").coef
    assert_allclose(moved["event[1]"], usual["event[1]"] - usual["event[-2]"])
    with pytest.raises(nbreg.NbregError, match="Absorb the units"):
        nbreg.regress("y ~ event(law)", DATA, base="event = -2", **PANEL)
    with pytest.raises(nbreg.NbregError, match=r"Write the treatment d as event\(d\)"):
        fit("law").test("pre")


@pytest.mark.parametrize(
    "right", ["law + x | firm + year", "is_on | firm + year", "treated(start) + C(year) | firm"]
)
def test_negative_weights_are_negative_residuals_of_the_treated(right):
    frame = DATA.assign(is_on=DATA.law == 1)[DATA.start.notna()]
    residuals = smf.wls("law ~ C(firm) + C(year)", frame, weights=frame.w).fit().resid
    negative = (residuals[frame.law == 1] < 0).sum()
    result = nbreg.regress(f"y ~ {right}", frame, weights="w", **PANEL)
    share = result.diagnose().tidy().statistic["negative_weights"]
    assert 0 < share == pytest.approx(negative / frame.law.sum())
    assert any(f"{negative} of {frame.law.sum()} treated rows" in note for note in result.notes)


def test_one_start_has_no_negative_weights():
    result = fit("law", DATA[DATA.start.isna() | (DATA.start == 2005)])
    assert "negative_weights" not in result.diagnose().tidy().index
    assert not any("negative" in note for note in result.notes)


def test_paths_are_explained_and_drawn_together():
    sentences = fit("event(law, -3, 2)").explain().tidy().sentence
    assert sentences["event[-3]"].startswith("At 3 periods or more before the start")
    assert sentences["event[0]"].startswith("In the first treated period")
    both = nbreg.compare(fit("event(law)"), fit("event(start) + x"))
    assert both.plot("coefficients").figure.axes[0].get_xlabel() == "Periods since the start"


def test_a_word_for_never_is_refused_without_advice_to_drop_the_controls():
    with pytest.raises(nbreg.NbregError, match=r'holds "never".* stay in as controls'):
        fit("event(start)", DATA.assign(start=DATA.start.map(str).replace("nan", "never")))


@pytest.mark.parametrize(
    ("null", "finding"),
    [
        ("pre", "had different trends before the treatment"),
        ("pre, x", "one or more of these coefficients differ from 0"),
        ("event[0] = event[1] = event[2]", "one or more of these restrictions are false"),
        ("event[-2] = 1", "event[-2] differs from 1"),
    ],
)
def test_a_verdict_says_what_rejecting_would_show(null, finding):
    assert finding in " ".join(str(fit("event(start, -3, 2) + x").test(null)).split())


def test_the_axis_of_an_event_study_names_the_outcome():
    assert fit("event(start)").plot("coefficients").figure.axes[0].get_ylabel() == "Effect on y"
