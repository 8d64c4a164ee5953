"""pandas, polars and Arrow frames."""

import datetime
import datetime as dt
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from same import assert_same, refusal, survey

import nbreg

MODEL = "wage ~ educ^2 + log(sales) + region + union\nse: cluster firm"
FRAME = survey()
FORMS = {
    "nullable": pd.DataFrame.convert_dtypes,
    "arrow-backed": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda frame: frame.astype(object),
    "int8": lambda frame: frame.astype({"educ": "Int8"}),
    "index": lambda frame: frame.set_index(["firm", "educ"]),
    "polars": pl.from_pandas,
    "polars categorical": lambda f: pl.from_pandas(f).cast({"region": pl.Categorical}),
    "polars decimal": lambda f: pl.from_pandas(f).cast({"sales": pl.Decimal(12, 2)}),
    "polars lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "duckdb": lambda frame: duckdb.connect().from_arrow(pa.Table.from_pandas(frame)),
    "arrow": pa.Table.from_pandas,
    "arrow dictionary": lambda f: pa.table({**f, "region": pa.array(f.region).dictionary_encode()}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_numbers(form):
    assert_same(nbreg.regress(MODEL, FORMS[form](FRAME)), nbreg.regress(MODEL, FRAME))


@pytest.mark.parametrize("form", FORMS)
def test_missing_values_of_every_type(form):
    frame = FRAME.convert_dtypes()
    for row, column in enumerate(["firm", "region", "union", "educ", "sales"]):
        frame.loc[row, column] = pd.NA
    assert_same(nbreg.regress(MODEL, FORMS[form](frame)), nbreg.regress(MODEL, FRAME[5:]))


def test_an_enum_keeps_its_order():
    frame = pl.from_pandas(FRAME).cast({"region": pl.Enum(["Süd", "None", "Ely"])})
    assert list(nbreg.regress("wage ~ region", frame).coef.index[1:]) == [
        "region[None]",
        "region[Ely]",
    ]


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_long_ids_dates_and_unused_columns(make):
    frame = make(
        {
            "y": [Decimal(i * i % 7) for i in range(12)],
            "id": [None, *(2**60 + i % 4 for i in range(11))],
            "day": list(pd.date_range("2020-01-01", periods=12, tz="Asia/Tokyo").to_pydatetime()),
            "nested": [[1]] * 12,
        }
    )
    glance = nbreg.regress("y ~ 1", frame, se="cluster id", where='day < "2020-01-10"').glance()
    assert (glance["n"], glance["clusters"]) == (8, 4)
    assert "neither numbers" in refusal("y ~ nested", frame)


def test_later_edits_do_not_reach_a_polars_model():
    frame = pl.from_pandas(FRAME)
    m = nbreg.regress("wage ~ educ", frame)
    frame[0, "sales"] = np.nan
    assert_same(m.update(". ~ . + sales"), nbreg.regress("wage ~ educ + sales", FRAME))


def test_a_query_runs_once_for_a_model_and_again_for_a_later_column():
    runs = []

    def note(frame):
        runs.append(frame.columns)
        return frame

    query = pl.from_pandas(FRAME).lazy().map_batches(note, projection_pushdown=True)
    m = nbreg.regress("wage ~ educ\nse: cluster firm\nwhere: sales > 0", query)
    assert [set(run) for run in runs] == [{"wage", "educ", "firm", "sales"}]
    assert_same(
        m.update(". ~ . + region"),
        nbreg.regress("wage ~ educ + region\nse: cluster firm\nwhere: sales > 0", FRAME),
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("delete from t where educ = 12", "other rows"),
        ("create or replace table t as from t order by wage", "another order"),
        ("drop table t", "failed"),
    ],
)
def test_a_query_that_gives_other_rows_is_refused(change, message):
    database = duckdb.connect()
    database.from_df(FRAME).create("t")
    m = nbreg.regress("wage ~ educ", database.sql("from t"))
    database.execute(change)
    with pytest.raises(nbreg.NbregError, match=message):
        m.update(". ~ . + sales")


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table, lambda d: pl.DataFrame(d).lazy()])
def test_dates_times_bytes_and_empty_columns(make):
    steps = np.arange(12) % 3
    y = 2.0 * steps + np.arange(12) // 6
    frame = make(
        {
            "y": y,
            "day": [dt.date(2020 + i, 1, 1) for i in steps.tolist()],
            "time": [dt.time(8 + i, 30) for i in steps.tolist()],
            "wait": [dt.timedelta(days=i) for i in steps.tolist()],
            "word": [("a", "é", "c")[i].encode() for i in steps],
            "key": [(b"\xff", b"\t\xff", b"\x00")[i] for i in steps],
            "nothing": [None] * 12,
            "pair": [{"a": 1}] * 12,
        }
    )
    for term in ("year(day)", "I(time)"):
        assert nbreg.regress(f"y ~ {term}", frame).coef.iloc[1] == pytest.approx(2)
    for term in ("C(day)", "C(time)", "C(wait)"):
        assert list(nbreg.regress(f"y ~ {term}", frame).coef) == pytest.approx([0.5, 2, 4])
    assert list(nbreg.regress("y ~ word", frame).coef.index[1:]) == ["word[c]", "word[é]"]
    assert list(nbreg.regress("y ~ key", frame).coef.index[1:]) == ["key[0x09ff]", "key[0xff]"]
    assert "times of day" in refusal("y ~ time", frame)
    assert "durations" in refusal("y ~ wait", frame)
    assert "nothing is missing in 12" in refusal("y ~ nothing", frame)
    assert "neither numbers" in refusal("y ~ pair", frame)


def test_arrow_text_is_cleaned_across_its_chunks():
    text = pa.chunked_array([["a", " a", "", None], ["b", "e\u0301", "é", "b ", "a"]])
    m = nbreg.regress("y ~ 0 + g", pa.table({"y": [1, 2, 0, 0, 4, 7, 9, 6, 3], "g": text}))
    assert dict(m.coef) == pytest.approx({"g[a]": 2, "g[b]": 5, "g[é]": 8})


@pytest.mark.parametrize(("module", "maker"), [("pyarrow", "table"), ("polars", "DataFrame")])
def test_edits_of_an_array_under_the_frame_do_not_reach_a_model(small, module, maker):
    x = small.x.to_numpy().copy()
    model = nbreg.Model(
        "y ~ x", getattr(pytest.importorskip(module), maker)({"y": small.y.values, "x": x})
    )
    x *= 2
    assert model.fit().coef.x == pytest.approx(np.polyfit(small.x, small.y, 1)[0])


def test_odd_columns_are_read_or_refused_by_name(small):
    halves = nbreg.regress("y ~ C(g)", small.astype({"g": "float16"}))
    assert halves.coef.iloc[0] == pytest.approx(small.y[small.g == 0].mean())
    zones = [datetime.timezone(datetime.timedelta(hours=g)) for g in small.g]
    for odd in ([datetime.datetime(2020, 1, 1, tzinfo=z) for z in zones], [10**400] * 60):
        with pytest.raises(nbreg.NbregError, match="column k cannot be read"):
            nbreg.regress("y ~ C(k)", small.assign(k=pd.Series(odd, dtype=object)))


def test_a_time_with_a_zone_is_not_shifted_against_a_column(small):
    small["day"] = pd.to_datetime(small.g, unit="D").dt.tz_localize("-05:00")
    assert nbreg.regress("y ~ x", small, where='day >= "1970-01-03"').glance()["n"] == 40
    with pytest.raises(nbreg.NbregError, match="leave the zone off"):
        nbreg.regress("y ~ x", small, where=f'day >= "{small.day[2]}"')
