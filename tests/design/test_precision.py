"""Single precision: typed numbers that meet it, and what it means for collinearity."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import nbreg
from nbreg import regress


@pytest.fixture
def doses():
    rng = np.random.default_rng(0)
    dose = rng.choice([0.1, 0.2, 0.3, 0.7], 80)
    return pd.DataFrame({"t": range(80), "dose": dose, "y": dose + rng.normal(size=80)})


SINGLE = {
    "numpy": lambda data: data.astype({"dose": "float32"}),
    "nullable": lambda data: data.astype({"dose": "Float32"}),
    "arrow-backed": lambda data: data.astype({"dose": "float32[pyarrow]"}),
    "polars": lambda data: pl.from_pandas(data.astype({"dose": "float32"})),
    "categorical": lambda data: data.astype({"dose": "float32"}).astype({"dose": "category"}),
}


@pytest.mark.parametrize("form", SINGLE)
@pytest.mark.parametrize(
    "terms",
    [
        "cut(dose, 0.1, 0.2)",
        "cut(lag(dose), 0.1, 0.3)",
        "I(lead(dose) > 0.1) + I(0.7 <= lag(I(dose)))",
        "I(abs(dose) in [0.1, 0.3]) + I(-dose == -0.2)",
        "I(dose <= 1/10) + I(7/10 == dose)",
        "C(lag(dose))\nbase: lag(dose) = 0.2",
        "C(dose)\nbase: dose = 0.3",
    ],
)
def test_typed_numbers_meet_single_precision_as_they_do_double(doses, form, terms):
    cell = f"y ~ {terms}\ntime: t"
    pd.testing.assert_frame_equal(
        regress(cell, SINGLE[form](doses)).tidy(), regress(cell, doses).tidy()
    )


@pytest.mark.parametrize("terms", ["cut(dose, 0.1, 0.2)", "I(dose > 0.1) + I(dose > 0.2)"])
def test_requests_put_a_single_precision_value_in_its_band(doses, terms):
    single = SINGLE["numpy"](doses)
    m = regress(f"y ~ {terms}", single)
    means = doses.groupby(doses.dose.clip(upper=0.3)).y.mean()
    assert_allclose(m.predict("dose = [0.1, 0.2, 0.3]").tidy().estimate, means)
    assert_allclose(m.predict("dose = min").tidy().estimate, means[0.1])
    for frame in (doses, single, single.astype(float)):
        assert_allclose(m.predict(frame).tidy().estimate, means[doses.dose.clip(upper=0.3)])


@pytest.mark.parametrize("tick", [100, 4])
def test_prices_a_few_ticks_apart_are_not_collinear(tick):
    rng = np.random.default_rng(0)
    bid, spread = rng.integers(40_000 * tick, 46_000 * tick, 200), rng.integers(1, 3, 200)
    y = spread + rng.normal(size=200)
    data = pd.DataFrame({"bid": bid / tick, "ask": (bid + spread) / tick, "y": y})
    expected = np.linalg.lstsq(np.c_[np.ones(200), bid - bid.mean(), spread], y)[0][2] * tick
    assert regress("y ~ bid + ask", data).coef["ask"] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("kind", ["float32", "float64"])
@pytest.mark.parametrize(("level", "spread"), [(0, 1), (43_000, 5), (1e9, 1e8)])
def test_a_sum_rounded_to_single_precision_is_collinear(kind, level, spread):
    a, b, y = np.random.default_rng(0).normal(level, spread, (3, 200))
    data = pd.DataFrame({"a": a, "b": b, "total": a + b, "y": y}).astype("float32").astype(kind)
    assert list(regress("y ~ a + b + total", data).omitted) == ["total"]


@pytest.mark.parametrize("style", [None, "%.8g"])
def test_single_precision_is_known_in_a_text_file(style, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(50, 5, (300, 3)), columns=[*"aby"])
    frame.astype("float32").eval("c = a + b").to_csv(tmp_path / "d.csv", float_format=style)
    assert list(regress("y ~ a + b + c", tmp_path / "d.csv").omitted) == ["c"]


@pytest.mark.parametrize("stored", [np.float32, lambda x: x.astype("float32").astype(float)])
def test_single_precision_noise_gets_no_coefficient(small, stored):
    small["size"] = stored(np.log((small.g + 1.3) * (small.t + 10.1)))
    assert list(nbreg.regress("y ~ x + size | g + t", small).omitted) == ["size"]
    assert list(nbreg.regress("y ~ x + diff(size) | t", small, panel="g, t").omitted) == [
        "diff(size)"
    ]


def test_a_small_spread_about_a_large_typed_value_is_kept(small):
    far = nbreg.regress("y ~ x", small.assign(x=1e7 + small.x.round(1)))
    assert far.coef["x"] == pytest.approx(np.polyfit(small.x.round(1), small.y, 1)[0], rel=1e-6)
