"""pandas, polars and Arrow frames."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sources import assert_same, refusal, survey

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
    frame = pl.from_pandas(FRAME).cast({"region": pl.Enum(["Süd", "None", "NA"])})
    assert list(nbreg.regress("wage ~ region", frame).coef.index[1:]) == [
        "region[None]",
        "region[NA]",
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


def test_a_lazy_query_is_refused_with_the_way_round():
    assert ".collect()" in refusal(MODEL, pl.from_pandas(FRAME).lazy())
