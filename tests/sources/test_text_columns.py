"""Columns with two readings: markers, near twins, labelled codes, numbers and times as text."""

import numpy as np
import pandas as pd
import pytest
from same import refusal

import nbreg
from nbreg.sources.columns import Labels
from nbreg.sources.frames import PandasSource

N = 48
RANDOM = np.random.default_rng(4)
BASE = pd.DataFrame({"y": RANDOM.normal(size=N), "x": RANDOM.normal(size=N), "t": np.arange(N)})


class Stored(PandasSource):
    """Data as a file's reader gives it."""

    def __init__(self, frame=BASE, codes=None, **columns):
        super().__init__(frame.assign(**dict.fromkeys(columns, 0)), "d.csv")
        self._columns.update(columns)
        self._codes = codes or {}

    def missing_option(self, marker):
        return f"d.csv[missing={marker}]"

    def labelled_codes(self, name):
        return self._codes.get(name, {})


def cycling(*values):
    return BASE.assign(g=np.resize(np.array(values, object), N).tolist())


def slope(values, rows=slice(None)):
    return pytest.approx(np.polyfit(np.resize(values, N)[rows], BASE.y[rows], 1)[0])


GROUPINGS = ["y ~ {}", "y ~ x | {}", "y ~ x\nse: cluster {}"]


@pytest.mark.parametrize("marker", ["NA", "n.a.", "N/a", "NaT", "null", "\\N", "--", ":", "?"])
@pytest.mark.parametrize("model", GROUPINGS)
def test_a_marker_among_a_files_groups(model, marker):
    frame = cycling("north", "south", marker)
    message = refusal(model.format("g"), Stored(frame))
    assert f"d.csv[missing={marker}]" in message and "C(g)" in message
    assert nbreg.regress(model.format("C(g)"), Stored(frame)).glance()["n"] == N
    assert nbreg.regress(model.format("g"), frame).glance()["n"] == N
    kept = nbreg.regress(model.format("g"), Stored(frame), where='g in ["north", "south"]')
    assert kept.glance()["n"] == 32


def test_a_marker_as_a_panel_unit():
    data = Stored(cycling("DE", "FR", "NA"))
    assert "se: cluster C(g)" in refusal("y ~ x\npanel: g, t", data)
    assert nbreg.regress("y ~ x\npanel: g, t\nse: cluster C(g)", data).glance()["clusters"] == 3


def test_a_curly_apostrophe_makes_no_group_of_its_own():
    assert "has both" in refusal("y ~ g", cycling("O'Neil", "Lee", "O\u2019Neil"))


def test_declared_categories_and_signs_are_no_markers():
    for frame in (cycling("a", "NA").astype({"g": "category"}), cycling("+", "-")):
        assert len(nbreg.regress("y ~ g", Stored(frame)).coef) == 2


@pytest.mark.parametrize("twin", ["Far North.", "Far \uff2eorth", "Far  North", "far north"])
@pytest.mark.parametrize("model", GROUPINGS)
def test_two_spellings_of_a_group(model, twin):
    frame = cycling("Far North", "South", twin)
    message = refusal(model.format("g"), frame)
    assert f'"{twin}"' in message and ("lower(g)" in message) == (twin == "far north")
    assert nbreg.regress(model.format("C(g)"), frame).glance()["n"] == N


def test_grades_stay_apart():
    assert len(nbreg.regress("y ~ g", cycling("A", "A+", "A-", "C", "C++", "C#")).coef) == 6


def coded():
    return Stored(cycling(10, 25, 999999, 40), {"g": {999999.0: "Refused"}})


@pytest.mark.parametrize(
    "model",
    [
        "y ~ g",
        "g ~ x",
        "y ~ x:log(g)",
        "y ~ cut(g, 20)",
        "y ~ x\nweights: g",
        "y ~ lag(g)\ntime: t\nwhere: g < 99",
        "y ~ diff(g)\ntime: t\nwhere: g < 99",
    ],
)
def test_a_labelled_code_among_amounts(model):
    message = refusal(model, coded())
    assert '999999, which is labelled "Refused"' in message
    assert "d.csv[missing=999999]" in message


def test_the_ways_round_a_labelled_code():
    values = [10, 25, 999999, 40]
    assert nbreg.regress("y ~ I(g)", coded()).coef.iloc[1] == slope(values)
    assert nbreg.regress("y ~ g\nwhere: g != 999999", coded()).coef.g == slope(
        values, np.arange(N) % 4 != 2
    )
    for model in ("y ~ C(g)", "y ~ I(g > 20)", "y ~ x | g", "y ~ x\nweights: I(g)"):
        assert nbreg.regress(model, coded()).glance()["n"] == N


@pytest.mark.parametrize(
    ("texts", "values"),
    [(["11", "23", "52"], [11, 23, 52]), (["08:30", "9:15:36", "1:00 PM"], [8.5, 9.26, 13])],
)
def test_whole_numbers_and_times_of_day_have_two_readings(texts, values):
    frame = cycling(*texts)
    message = refusal("y ~ g", frame)
    assert "C(g)" in message and "I(g)" in message
    number, groups = nbreg.regress("y ~ I(g)", frame), nbreg.regress("y ~ C(g)", frame)
    line = np.polyfit(np.resize(values, N), frame.y, 1)
    assert number.effect("g").tidy().estimate.iloc[0] == slope(values)
    means = frame.y.groupby(frame.g).mean()
    assert groups.effect("g").tidy().estimate.iloc[0] == pytest.approx(
        means[texts[1]] - means[texts[0]]
    )
    for m, expected in ((number, np.polyval(line, values[1])), (groups, means[texts[1]])):
        assert m.predict(g=texts[1]).tidy().estimate.iloc[0] == pytest.approx(expected)
        assert m.predict(frame).tidy().estimate.iloc[1] == pytest.approx(expected)
        assert "g" in str(m.explain())
        assert m.explore().result.coef.equals(m.coef)
    assert nbreg.regress("y ~ x", frame, where=f'g > "{texts[0]}"').glance()["n"] == 32


def test_text_of_fractions_is_numbers():
    assert nbreg.regress("y ~ g", cycling("1", "2.5", "4")).coef.g == slope([1, 2.5, 4])


def doubted(*texts):
    codes, levels = pd.factorize(np.resize(np.array(texts, object), N))
    return Stored(g=Labels(codes, pd.Index(levels, dtype=object), text=True, doubt="See row 4."))


@pytest.mark.parametrize(
    "texts", [("1", "2", "oops"), ("12%", "15%"), ("$5", "$6"), ("1-", "2", "2+"), ("5 kg", "7 kg")]
)
def test_a_files_numbers_with_something_else_in_them(texts):
    assert "See row 4. If it holds categories, write C(g)." in refusal("y ~ g", doubted(*texts))


@pytest.mark.parametrize(
    "texts", [("1", "1", "more"), ("1 low", "2 high"), ("1", "2", "a", "b", "c")]
)
def test_a_files_words_with_a_few_numbers_among_them(texts):
    assert len(nbreg.regress("y ~ g", doubted(*texts)).coef) == len(set(texts))
    assert "See row 4." in refusal("y ~ log(g)", doubted(*texts))


def test_a_files_numbers_once_the_word_is_left_out():
    m = nbreg.regress('y ~ g\nwhere: g != "oops"', doubted("1", "2", "oops"))
    assert m.coef.g == slope([1, 2, 0], np.arange(N) % 3 != 2)


def test_quarters_that_are_numbers_too():
    quarters, values = pd.period_range("2000Q1", periods=N, freq="Q"), 160.0 + np.arange(N)
    data = Stored(q=Labels(np.arange(N), quarters, True, values, spelt=True))
    trend, line = nbreg.regress("y ~ q", data), np.polyfit(values, BASE.y, 1)
    assert trend.effect("q").tidy().estimate.iloc[0] == slope(values)
    for value in (161, "2000Q2"):
        assert trend.predict(q=value).tidy().estimate.iloc[0] == pytest.approx(
            np.polyval(line, 161)
        )
    assert trend.describe().tidy().loc["q", "mean"] == pytest.approx(values.mean())
    assert "Text read" not in str(trend)
    yearly = nbreg.regress("y ~ year(q)", data)
    assert yearly.coef.iloc[1] == slope(quarters.year)
    assert yearly.predict(q="2003Q2").tidy().estimate.iloc[0] == pytest.approx(
        yearly.coef @ [1, 2003]
    )
    for where in ('q >= "2001Q1"', 'q >= "2001"', "year(q) > 2000", "q >= 164"):
        assert nbreg.regress("y ~ q", data, where=where).coef.q == slope(values, slice(4, None))
    assert nbreg.regress("y ~ lag(x) + q\ntime: q", data).glance()["n"] == N - 1
    paired = Stored(q=Labels(np.arange(N) % 2, quarters, True, values, spelt=True))
    assert list(nbreg.regress("y ~ C(q)", paired).coef.index) == ["Intercept", "q[2000Q2]"]
