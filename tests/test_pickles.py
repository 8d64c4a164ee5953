"""Models, results, comparisons and answers come out of a pickle as they went in."""

import copy
import datetime
import decimal
import io
import multiprocessing
import pickle
import shutil
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import nbreg
from nbreg import NbregError, regress

N = 48
ROW = np.arange(N)
FRAME = pd.DataFrame(
    {
        "y": np.exp(np.sin(ROW * 1.7) + ROW / 40),
        "x": np.cos(ROW * 2.3),
        "z": np.where(ROW % 7, np.sin(ROW**2), np.nan),
        "job": pd.Categorical.from_codes(ROW % 3, ["low", "mid", "high"]),
        "half": ROW % 2,
        "secret": "not for the pickle",
    }
)
DAYS = pd.date_range("2021-03-01", periods=N, tz="Europe/Paris")


class OnlyRestore(pickle.Unpickler):
    """Opens a pickle that names nothing of nbreg, numpy or pandas but `nbreg.restore`."""

    def find_class(self, module, name):
        assert (module, name) == ("nbreg", "restore") or module in ("datetime", "decimal")
        return super().find_class(module, name)


def reopened(value):
    again = OnlyRestore(io.BytesIO(pickle.dumps(value))).load()
    assert type(again) is type(value) and repr(again) == repr(value)
    if hasattr(value, "tidy"):
        assert_frame_equal(again.tidy(), value.tidy(), rtol=1e-10)
    return again


COLUMNS = {
    "categories": FRAME.job,
    "bands": pd.cut(FRAME.x, 3),
    "text": FRAME.job.astype(str).where(ROW > 1),
    "mixed": pd.Series([1, "a", None, 2.5] * 12),
    "truths": pd.array([True, False, None] * 16),
    "gaps": pd.array([1, 2, None] * 16, "Int8"),
    "long ids": pd.array([2**60, 2**60 + 1, None] * 16),
    "single": np.float32([0.1, 0.2, 0.3] * 16),
    "decimals": [decimal.Decimal("0.1"), decimal.Decimal(2)] * 24,
    "dates": [datetime.date(2020, 1, 1 + i % 3) for i in ROW],
    "zoned": DAYS[ROW % 3 * 20],
    "offset": DAYS[ROW % 3 * 20].tz_convert("+05:30"),
    "zoned categories": pd.Categorical(DAYS[ROW % 3]),
    "quarters": pd.period_range("2020Q1", periods=3, freq="Q-NOV")[ROW % 3],
    "durations": pd.to_timedelta(ROW % 3, "h"),
    "arrow": pd.array(["a", "b", None] * 16, "string[pyarrow]"),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_each_kind_of_column_and_index(kind):
    frame = FRAME.assign(**{"the group": COLUMNS[kind]})
    frame.index = pd.Index(COLUMNS[kind], name=("row", 1))
    m = regress("y ~ x + C(`the group`)", frame)
    assert_series_equal(reopened(reopened(m)).residuals, m.residuals)


@pytest.mark.parametrize(
    "index",
    [
        DAYS,
        pd.period_range("2001-01", periods=N, freq="M"),
        pd.MultiIndex.from_product([list("abcd"), range(2000, 2012)], names=["firm", "year"]),
    ],
)
def test_an_index_still_orders_the_lags(index):
    m = regress("y ~ lag(x)\ndiagnose", FRAME.set_axis(index))
    assert_series_equal(reopened(m).fitted, m.fitted)


def test_a_pickle_holds_only_the_columns_that_are_used():
    m = regress('y ~ x\nchow: half\nlabels: z = "Zed"\ntitle: A "#1" table', FRAME)
    m.update(". ~ . + I(secret == 'a')")
    assert b"not for the pickle" not in pickle.dumps(m)
    with pytest.raises(NbregError, match="no column job"):
        reopened(m).update(". ~ . + job")


def test_the_column_that_shows_an_outcome_to_be_a_log_is_kept():
    frame = FRAME.assign(ly=np.log(FRAME.y))
    model = nbreg.Model("ly ~ half", frame)
    for m in (reopened(model.fit()), reopened(model).fit()):
        percent = m.effect("half as percent").tidy()["estimate"].iloc[0]
        assert percent == pytest.approx(100 * np.expm1(m.coef["half"]))


def test_variables_keep_the_values_that_they_had():
    cutoff, target, more = -0.5, 0.25, ["z"]
    m = regress("y ~ x\nwhere: x > @cutoff\ntest: x = @target\nversus: . ~ . + @more", FRAME)
    answer = m.test("x = 2*@target")
    cutoff = target = more = 9  # noqa: F841
    reopened(m)
    reopened(answer)
    reopened(m.answers[0])


def test_a_list_may_be_longer_than_a_cell():
    chosen = range(1, 30_000)  # noqa: F841
    m = regress("y ~ x\nwhere: half in @chosen", FRAME)
    assert reopened(reopened(m)).glance()["n"] == N / 2


def test_a_common_sample_is_kept():
    cell = '"A": y ~ x\n    test: x = 1\n"B": y ~ z + job\nsample: common\nchow: half'
    both = regress(cell, FRAME)
    complete = FRAME.z.count()
    assert reopened(both[0]).update(se="robust").glance()["n"] == complete
    assert list(reopened(both).update(se="hc3").glance().loc["n"]) == [complete] * 2
    assert repr(reopened(nbreg.Model(cell, FRAME)).fit()) == repr(both)
    reopened(nbreg.compare({"One": both[0], "Two": regress("wage ~ educ\ndescribe", "wage1")}))


ASKED = {
    "text": lambda m: m.test(["x = 0", "half = 0"]),
    "matrix": lambda m: m.test(np.array([[0, 1, 0]]), q=np.array([0.5])),
    "named matrix": lambda m: m.test(pd.DataFrame({"half": [1], "x": [-1]})),
    "other column": lambda m: m.chow("job"),
    "rival": lambda m: m.versus(regress("y ~ z", FRAME)),
    "keywords": lambda m: m.predict(x=np.array([0, 1]), half=1),
    "mapping": lambda m: m.predict({"x": range(2)}),
    "row": lambda m: m.predict(FRAME.iloc[3]),
    "frame": lambda m: m.predict(FRAME.set_axis(DAYS).tail(5)),
    "plot": lambda m: m.plot("coefficients"),
}


@pytest.mark.parametrize("kind", ASKED)
def test_answers_of_results_and_comparisons(kind):
    m = regress("y ~ x + half", FRAME)
    for subject in (m, nbreg.compare(m, m.update(se="robust"))):
        answer = ASKED[kind](subject)
        reopened(reopened(answer))
        assert b"not for the pickle" not in pickle.dumps(answer)


def test_later_edits_of_an_argument_do_not_reach_the_pickle():
    m, rows, matrix = regress("y ~ x", FRAME), FRAME.head(3).copy(), np.array([[0.0, 1]])
    answers = m.predict(rows), m.test(matrix)
    rows["x"], matrix[0, 0] = 0, 5
    for answer in answers:
        reopened(answer)


def test_polars_is_kept_and_dask_is_refused():
    pl, dd = pytest.importorskip("polars"), pytest.importorskip("dask.dataframe")
    frame = pl.from_pandas(FRAME).with_columns(pl.col("job").cast(pl.Enum(["mid", "low", "high"])))
    for data in (frame, frame.lazy(), frame.to_arrow()):
        reopened(regress("y ~ x + job", data))
    with pytest.raises(NbregError, match=r"A pickle needs all rows.*compute"):
        pickle.dumps(regress("y ~ x", dd.from_pandas(FRAME, 2)))


@pytest.mark.parametrize("name", ["d.csv[rows=1-30]", "d.csv[stream=10]", "parts"])
def test_a_file_is_found_again_by_its_path_and_its_bytes(name, tmp_path, monkeypatch):
    first, second = tmp_path / "first", tmp_path / "second"
    (first / "parts").mkdir(parents=True)
    FRAME.to_csv(first / "d.csv", index=False)
    FRAME.to_parquet(first / "parts" / "0.parquet")
    monkeypatch.chdir(first)
    m = regress("y ~ x", name)
    monkeypatch.chdir(tmp_path)
    reopened(m).update(". ~ . + z")
    stored = pickle.dumps(m)
    shutil.copytree(first, second)
    FRAME.assign(y=FRAME.y + 1).to_csv(first / "d.csv", index=False)
    FRAME.to_parquet(first / "parts" / "1.parquet")
    with pytest.raises(NbregError, match="has changed since"):
        pickle.loads(stored)
    with pytest.raises(NbregError, match="has changed or moved"):
        pickle.dumps(m)
    shutil.rmtree(first)
    with pytest.raises(NbregError, match="is gone"):
        pickle.loads(stored)
    monkeypatch.chdir(second)
    assert repr(pickle.loads(stored)) == repr(m)


def test_a_textbook_model_keeps_its_labels_and_all_columns():
    m = regress("lwage ~ educ\nexplain", "wage1")
    assert len(pickle.dumps(m)) < 1000
    assert "tenure" in reopened(m).update(". ~ . + tenure").coef


def test_results_pass_to_and_from_another_process():
    m = regress("y ~ x + job", FRAME)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert repr(pool.submit(m.update, se="hc3").result()) == repr(m.update(se="hc3"))
        assert repr(pool.submit(m.test, "job").result()) == repr(m.test("job"))
        with pytest.raises(NbregError, match="nothing"):
            pool.submit(m.test, "nothing = 0").result()


def test_a_simulation_keeps_its_settings_and_variables():
    slope = 3
    s = nbreg.simulate("k = 1\nx = normal()\ny = @slope*x + k*normal()\ny ~ x", n=20, repeats=9)
    changed = s.update(k=2, seed=5)
    del slope
    reopened(changed)


def test_a_copy_keeps_all_columns():
    assert "z" in copy.deepcopy(regress("y ~ x", FRAME)).update(". ~ . + z").coef


def test_a_later_format_is_refused():
    with pytest.raises(NbregError, match="later release"):
        nbreg.restore({"format": 1000})


def test_the_stored_pickle_of_the_first_format_opens(tmp_path, monkeypatch):
    """Never write this file again: it stands for those that users keep. Add one for each format."""
    monkeypatch.chdir(tmp_path)
    Path("line.csv").write_bytes(b"y,x\n1,0\n3,1\n4,2\n8,3\n")
    with (Path(__file__).parent / "pickles" / "format-1.pickle").open("rb") as stream:
        stored = OnlyRestore(stream).load()
    rows = FRAME.dropna()
    design = np.column_stack([rows.x**0, rows.x, rows.job == "mid", rows.job == "high"])
    expected = np.linalg.lstsq(design, rows.y, rcond=None)[0]
    result = stored["comparison"]["A"]
    assert list(result.coef.index) == ["Intercept", "x", "job[mid]", "job[high]"]
    assert result.coef.to_numpy() == pytest.approx(expected)
    assert result.residuals.index.equals(DAYS[rows.index])
    assert stored["model"].fit()["A"].coef.to_numpy() == pytest.approx(expected)
    assert stored["prediction"].tidy()["estimate"].to_numpy() == pytest.approx(
        design[:2] @ expected
    )
    statistic = stored["test"].tidy()["statistic"].iloc[0]
    assert statistic == pytest.approx((expected[1] - 0.25) / result.se["x"])
    assert stored["file"].coef["x"] == pytest.approx(2.2)
    assert stored["textbook"].coef["educ"] == pytest.approx(0.5413593)
    for kind, m in stored["columns"].items():
        means = FRAME.y.groupby(pd.factorize(pd.Series(COLUMNS[kind]))[0]).transform("mean")
        assert m.fitted.to_numpy() == pytest.approx(means[pd.notna(COLUMNS[kind])].to_numpy())
