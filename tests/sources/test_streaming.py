"""Data past memory gives the numbers that it gives in memory, however it is cut."""

import signal
import threading
import time
from itertools import pairwise
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from same import assert_same, refusal, survey

import nbreg
from nbreg.sources.open import open_data

N = 90
MODELS = [
    "wage ~ educ + log(sales) + region + union",
    "wage ~ region*educ + educ^2\ncenter: educ",
    "wage ~ educ + C(size) + zscore(sales)\nweights: 1/size",
    'wage ~ educ + union\nwhere: size > 2 and region != "Ely"',
    "wage ~ educ + region | firm",
    "wage ~ educ | firm\nweights: size",
    "union ~ educ + group(region, union2) - 1",
]
ERRORS = ["classical", "hc0", "hc1", "hc2", "hc3", "cluster firm", "cluster firm, size"]


def awkward(seed):
    """Gaps, a column that starts empty, and a base group that first appears in the last rows."""
    frame = survey(N, seed)
    frame["union2"] = np.arange(N) % 2
    frame.loc[N - 6 :, "region"] = "Asia"
    frame.loc[:4, "region"] = None
    frame.loc[::17, "sales"] = np.nan
    frame["educ"] = frame.educ.astype("Int64").mask(frame.index == 50)
    frame.loc[40, "firm"] = "alone"
    return frame


def partitioned(parts):
    return dd.from_delayed([dask.delayed(part) for part in parts], meta=parts[0][:0])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["d.csv[stream=25]", "d.parquet[stream=25]", "dask"])
def streamed(request):
    frame = awkward(0)
    frame.to_csv("d.csv", index=False)
    frame.to_parquet("d.parquet")
    return dd.from_pandas(frame, 4) if request.param == "dask" else request.param


@pytest.mark.parametrize("model", MODELS)
@settings(max_examples=2, derandomize=True, deadline=None, database=None, phases=[Phase.generate])
@given(
    seed=st.integers(0, 99),
    se=st.sampled_from(ERRORS),
    rows=st.integers(20, N + 1),
    cuts=st.lists(st.integers(0, N), min_size=1, max_size=4),
)
def test_the_same_numbers_from_every_source(tmp_path_factory, model, seed, se, rows, cuts):
    frame, folder = awkward(seed), tmp_path_factory.mktemp("parts")
    parts = [frame[a:b] for a, b in pairwise(sorted([0, 0, 3, *cuts, cuts[0], N]))]
    for i, part in enumerate(parts):
        part.to_parquet(folder / f"{i}.parquet")
    frame.to_csv(folder / "d.csv", index=False)
    expected = nbreg.regress(model, frame, se=se)
    files = [f"{folder}[stream={rows}]", f"{folder}/d.csv[stream={rows}]"]
    for data in (pl.from_pandas(frame), *files, partitioned(parts)):
        found = nbreg.regress(model, data, se=se)
        assert_same(found, expected)
        assert found.notes == expected.notes


@pytest.mark.parametrize("se", ERRORS)
@pytest.mark.parametrize("model", [MODELS[2], MODELS[5]])
def test_every_kind_of_error_in_parts(model, se):
    awkward(1).to_parquet("d.parquet")
    found = nbreg.regress(model, "d.parquet[stream=31]", se=se)
    assert_same(found, nbreg.regress(model, awkward(1), se=se))


def test_against_statsmodels(streamed):
    frame = awkward(0).astype({"educ": float})
    expected = smf.wls("wage ~ educ + sales", frame, weights=frame["size"]).fit(cov_type="HC3")
    found = nbreg.regress("wage ~ educ + sales", streamed, weights="size", se="hc3")
    np.testing.assert_allclose([found.coef, found.se], [expected.params, expected.bse], 1e-9)


@pytest.mark.parametrize("effects", ["", "| firm"])
def test_requests(streamed, effects):
    def answers(data):
        m = nbreg.regress(f"wage ~ educ*union + log(sales) + region {effects}", data, se="robust")
        yield m.test("region")
        yield m.test("educ = log(sales) = 0" + ("" if effects else " using lm"))
        yield m.effect("educ")
        yield m.effect("region")
        yield m.effect("educ += sd")
        if not effects:
            yield m.predict("educ = 12")
        yield m.diagnose()

    for found, expected in zip(answers(streamed), answers(awkward(0)), strict=True):
        assert_same(found, expected)


@pytest.mark.parametrize(
    ("cell", "name"),
    [
        ("wage ~ educ | firm + size", "several fixed effects"),
        ("wage ~ lag(educ)\ntime: sales", "lag(educ)"),
        ("wage ~ educ\ntime: sales\nse: hac 2", "time"),
        ("wage ~ educ*union\ncenter: educ = median", "median of educ"),
    ],
)
def test_what_needs_all_rows_is_refused_by_name(streamed, cell, name):
    message = refusal(cell, streamed)
    assert name in message and "all rows in memory" in message
    assert ("[memory]" if isinstance(streamed, str) else ".compute()") in message


def test_large_files_stream_unless_told_otherwise(monkeypatch):
    monkeypatch.setattr("nbreg.sources.files.columnar.LARGE_ROWS", 59)
    monkeypatch.setattr("nbreg.sources.files.delimited.LARGE_BYTES", 1000)
    survey().to_parquet("d.parquet")
    survey().to_csv("d.csv")
    for name in ("d.parquet", "d.csv"):
        with pytest.raises(nbreg.NbregError, match=rf"{name}\[memory\]"):
            nbreg.regress("wage ~ educ", name).residuals  # noqa: B018
        assert len(nbreg.regress("wage ~ educ", f"{name}[memory]").residuals) == 60


def test_a_file_that_changes_between_passes(streamed):
    data = streamed if isinstance(streamed, str) else dd.read_csv("d.csv", assume_missing=True)
    model = nbreg.Model("wage ~ educ", data)
    other = awkward(0).assign(wage=lambda frame: frame.wage[::-1].to_numpy() + 1)
    other.to_csv("d.csv", index=False)
    other.to_parquet("d.parquet")
    with pytest.raises(nbreg.NbregError, match="has changed"):
        model.fit()


def test_a_file_that_changes_during_a_pass():
    survey().to_csv("d.csv")
    source = open_data("d.csv[stream=25]", ["wage"], {}.get)

    def append(chunk):
        if chunk.n < 25:
            Path("d.csv").write_text(survey(seed=1).to_csv(), "utf-8")
        return chunk.n

    with pytest.raises(nbreg.NbregError, match="has changed"):
        source.fold(["wage"], append, int.__add__)


def test_a_new_file_in_the_folder():
    Path("parts").mkdir()
    survey().to_parquet("parts/0.parquet")
    model = nbreg.Model("wage ~ educ", "parts[stream]")
    survey().to_parquet("parts/1.parquet")
    with pytest.raises(nbreg.NbregError, match="has changed"):
        model.fit()


def test_recentring_makes_no_pass():
    survey().to_parquet("d.parquet")
    m = nbreg.regress("wage ~ educ*union", "d.parquet[stream=25]", center="educ = 10", se="hc1")
    Path("d.parquet").unlink()
    expected = nbreg.regress("wage ~ educ*union", survey(), center="educ = 12", se="hc1")
    assert_same(m.update(center="educ = 12"), expected)


def test_only_long_work_shows_a_bar_and_an_interrupt_ends_it(streamed, capsys, monkeypatch):
    source = open_data(streamed, ["wage"], {}.get)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setattr("nbreg.sources.progress._DELAY", 600)
    expected = nbreg.regress("wage ~ educ", source)
    assert not capsys.readouterr().err
    monkeypatch.setattr("nbreg.sources.progress._DELAY", 0.01)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    first, shown = threading.Lock(), []

    def until_the_bar_shows(chunk):
        if first.acquire(blocking=False):
            deadline = time.time() + 30
            while "pass 1" not in "".join(shown) and time.time() < deadline:
                time.sleep(0.01)
                shown.append(capsys.readouterr().err)
            signal.raise_signal(signal.SIGINT)
        return 0

    with pytest.raises(KeyboardInterrupt):
        source.fold(["wage"], until_the_bar_shows, max)
    assert "pass 1" in "".join(shown)
    assert not any("_draw" in thread.name for thread in threading.enumerate())
    assert_same(nbreg.regress("wage ~ educ", source), expected)
