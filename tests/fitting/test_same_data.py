"""A fitted model answers from the data that it was fitted to, or stops."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from same import assert_same, survey

import nbreg
from nbreg import NbregError

FRAME = survey().assign(t=np.arange(60), u=np.arange(60)[::-1])
LATER = [
    lambda m: m.residuals,
    lambda m: m.update(se="hc3"),
    lambda m: m.update(where="x > 1"),
    lambda m: m.influence(),
    lambda m: m.diagnose(),
    lambda m: m.plot("residuals"),
]
EDITS = {
    "one value": lambda x: x.__setitem__(70_001, x[70_001] + 1),
    "last value": lambda x: x.__setitem__(-1, 0),
    "signs": lambda x: np.negative(x, out=x),
    "order": lambda x: x[10:30].sort(),
}


def arrays(n):
    rng = np.random.default_rng(0)
    return {name: rng.uniform(1, 9, n) for name in "yxz"}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("kind", ["float64", "float32", "int64", "gap"])
def test_an_edit_of_a_large_frame_stops_later_passes(kind, edit):
    columns = arrays(100_000)
    if kind == "gap":
        columns["y"][5] = np.nan
    else:
        columns["y"] = columns["y"].astype(kind)
    frame = pd.DataFrame(columns, copy=False)
    m, model = nbreg.regress("log(y) ~ x", frame), nbreg.Model("log(y) ~ x", frame)
    residuals, test = m.residuals, m.test("x = 0")
    EDITS[edit](columns["y"])
    if int(pd.__version__.partition(".")[0]) < 3:  # There the snapshot is a copy.
        pd.testing.assert_series_equal(m.residuals, residuals)
        return
    for ask in (*LATER, lambda _: model.fit()):
        with pytest.raises(NbregError, match=r"column y .* has been edited"):
            ask(m)
    assert_same(m.test("x = 0"), test)


def test_an_edit_of_a_matrix_is_never_answered_from():
    matrix = np.column_stack(list(arrays(100_000).values()))
    m = nbreg.regress("y ~ x", pd.DataFrame(matrix, columns=list("yxz"), copy=False))
    m.update(". ~ . + z")
    matrix[:, 2] = 0  # The model does not use this column.
    residuals = m.residuals
    matrix[50_000, 1] += 1e-6
    try:
        pd.testing.assert_series_equal(m.residuals, residuals, check_exact=True)
    except NbregError as error:
        assert "column x" in error.message


@pytest.mark.parametrize("dtype", ["float64", "Float64"])
def test_a_new_model_sees_the_edit(dtype):
    frame = pd.DataFrame(arrays(100_000), dtype=dtype)
    first = nbreg.regress("log(y) ~ x", frame)
    frame["y"].array[:50_000] = 2.0
    second = nbreg.regress("log(y) ~ x", frame)
    assert second.coef["x"] == pytest.approx(
        np.polyfit(*np.array([frame.x, np.log(frame.y)]), 1)[0]
    )
    assert second.coef["Intercept"] < first.coef["Intercept"] - 0.1


@pytest.mark.parametrize("make", [lambda c: pd.DataFrame(c, copy=False), pl.DataFrame, pa.table])
def test_no_edit_reaches_a_small_frame(make):
    columns = arrays(500)
    m = nbreg.regress("y ~ x", make(columns))
    for column in columns.values():
        column[:100] = 0
    assert_same(m.update(". ~ . + z"), nbreg.regress("y ~ x + z", pd.DataFrame(arrays(500))))


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_no_edit_reaches_what_was_read_of_a_large_arrow_frame(make):
    columns = arrays(100_000)
    m = nbreg.regress("y ~ x", make(columns))
    residuals = m.residuals
    columns["x"][:100] = 0
    pd.testing.assert_series_equal(m.residuals, residuals)


def test_renaming_an_index_reaches_no_other_result():
    m = nbreg.regress("wage ~ educ", "wage1")
    influence = m.influence()
    for table in (m.residuals, m.fitted, influence.tidy(), m.vcov):
        table.index.name = "mine"
    later = nbreg.regress("wage ~ exper", "wage1")
    assert {t.index.name for t in (m.residuals, later.fitted, influence.tidy(), m.vcov)} == {None}


@pytest.mark.parametrize(
    "other",
    [
        survey(seed=1),
        FRAME[::-1],
        FRAME.assign(size=FRAME["size"].to_numpy()[::-1]),
        FRAME.assign(wage=FRAME.wage + (FRAME.t == 7)),
    ],
)
def test_a_rival_on_other_data_is_refused(other):
    with pytest.raises(NbregError, match="different data"):
        nbreg.regress("wage ~ educ", FRAME).versus(nbreg.regress("wage ~ educ + size", other))


@pytest.mark.parametrize(
    ("rival", "words"),
    [
        ("wage ~ lag(size)\ntime: u", "differ in panel or time"),
        ("wage ~ educ + size\nreliability: size = 0.9", "differ in reliability"),
    ],
)
def test_a_rival_with_options_that_change_its_fit_is_refused(rival, words):
    with pytest.raises(NbregError, match=words):
        nbreg.regress("wage ~ educ", FRAME, time="t").versus(nbreg.regress(rival, FRAME))


def test_a_rival_on_the_same_data_is_tested(tmp_path):
    import dask.dataframe as dd

    FRAME.to_csv(tmp_path / "a.csv")
    FRAME[::-1].to_csv(tmp_path / "b.csv")
    expected = nbreg.regress("wage ~ educ", FRAME).versus("wage ~ educ*size")
    streamed, parts = f"{tmp_path}/a.csv[stream]", dd.from_pandas(FRAME, 3)
    for data, same in ((FRAME, pl.from_pandas(FRAME)), (streamed, streamed), (parts, parts)):
        m = nbreg.regress("wage ~ educ", data)
        rival = nbreg.regress("wage ~ educ*size", same, center={"size": 4}, se="cluster t")
        assert_same(m.versus(rival), expected)
        with pytest.raises(NbregError, match="different data"):
            m.versus(nbreg.regress("wage ~ size", f"{tmp_path}/b.csv[stream]"))
