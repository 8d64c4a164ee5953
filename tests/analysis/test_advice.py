"""What diagnose advises on panels and lagged outcomes. p-values are from statsmodels."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.signal import lfilter

import nbreg
from nbreg.display.table import Code


def advice(cell, data):
    answer = nbreg.regress(cell, data).diagnose()
    lines = [part.text for part in answer.report().parts if isinstance(part, Code)]
    return " ".join(str(answer).split()), lines


def persistent(shape, seed, rho=0.8):
    return lfilter([1], [1, -rho], np.random.default_rng(seed).normal(size=shape)).ravel()


@pytest.fixture(scope="module")
def panel():
    frame = pd.DataFrame({"firm": np.repeat(range(40), 12), "year": np.tile(range(12), 40)})
    frame = frame.assign(x=persistent((40, 12), 1), y=persistent((40, 12), 2))
    return frame.assign(region=frame.firm // 4, before=frame.groupby("firm").y.shift())


@pytest.fixture(scope="module")
def series():
    y = 50 + lfilter([1], [1, -0.5], persistent(300, 3, rho=0.6))
    frame = pd.DataFrame({"t": range(300), "y": y, "x": persistent(300, 4)})
    return frame.assign(before=frame.y.shift().astype("float32"))


@pytest.mark.parametrize(
    "cell",
    [
        "y ~ x | firm",
        "y ~ x | year + firm",
        "y ~ x | region:year + firm",
        "y ~ x + C(firm)",
        "y ~ x | firm\nse: robust",
        "y ~ x\npanel: firm, year",
        "y ~ x | year\npanel: firm, year\nse: cluster year",
        "y ~ 1 | firm | x ~ year",
        "exp(y/4) ~ x | firm\nfamily: poisson",
    ],
)
def test_a_panel_leads_with_clusters_by_its_unit(panel, cell):
    text, lines = advice(cell, panel)
    assert [line for line in lines if line.startswith("se:")] == ["se: cluster firm"]
    assert next(line for line in lines if line != "first_stage") == "se: cluster firm"
    assert "robust errors would" not in text and "Nickell" not in text
    assert ("takes firm for the unit" in text) == ("panel" not in cell)


def test_a_verdict_that_clusters_change(panel):
    frame = panel.assign(y=panel.y + 0.17 * panel.x)
    model = smf.ols("y ~ x", frame)
    plain = model.fit().pvalues.x
    clustered = model.fit(cov_type="cluster", cov_kwds={"groups": frame.firm}, use_t=True).pvalues.x
    assert 0.001 < plain < 0.05 < clustered
    assert (
        f"x (p from {plain:.3f} to {clustered:.3f})" in advice("y ~ x\npanel: firm, year", frame)[0]
    )


@pytest.mark.parametrize("se", ["cluster firm", "cluster region", "driscoll-kraay 2"])
def test_errors_that_allow_for_the_unit_are_left_alone(panel, se):
    _, lines = advice(f"y ~ x\npanel: firm, year\nse: {se}", panel)
    assert not [line for line in lines if line.startswith("se:")]


def test_a_panel_in_an_index_or_past_memory(panel):
    dated = panel.assign(year=pd.to_datetime((panel.year + 2000).astype(str)))
    for cell in ("y ~ x", "y ~ x | firm", "y ~ x | region"):
        assert advice(cell, dated.set_index(["firm", "year"]))[1][0] == "se: cluster firm"
    assert advice("y ~ x | firm", dd.from_pandas(panel, npartitions=3))[1][0] == "se: cluster firm"


@pytest.mark.parametrize(
    "cell",
    [
        "y ~ lag(y) + x | firm\npanel: firm, year",
        "diff(y) ~ lag(y) + C(firm)\npanel: firm, year\nse: cluster firm",
        "y ~ before + x | firm + year\npanel: firm, year",
        "y ~ before + x | firm",
    ],
)
def test_a_lagged_outcome_beside_unit_effects(panel, cell):
    text, _ = advice(cell, panel)
    assert "Nickell's bias" in text and "rows for each firm" in text and "T is the 11" in text


@pytest.mark.parametrize("cell", ["y ~ lag(x) | firm", "y ~ lag(y) | year", "y ~ lag(y)"])
def test_nickells_bias_needs_both(panel, cell):
    assert "Nickell" not in advice(f"{cell}\npanel: firm, year", panel)[0]


@pytest.mark.parametrize(
    ("cell", "lag"),
    [
        ("y ~ lag(y) + x", "lag(y, 2)"),
        ("y ~ lag(y) + x\nse: hac 4", "lag(y, 2)"),
        ("y ~ before + x", "lag(y, 2)"),
        ("log(y) ~ log(lag(y))", "lag(log(y), 2)"),
        ("diff(y) ~ lag(y)", "lag(diff(y))"),
    ],
)
def test_serial_correlation_with_a_lagged_outcome_needs_another_model(series, cell, lag):
    text, lines = advice(f"{cell}\ntime: t", series)
    assert "least squares is inconsistent" in text and "allow for it." not in text
    assert lines[-1] == f"versus: . ~ . + {lag}"
    assert not [line for line in lines if line.startswith("se:")]
    assert nbreg.regress(f"{cell}\ntime: t\n{lines[-1]}", series).answers


def test_a_lagged_regressor_leaves_newey_west_the_answer(series):
    assert advice("y ~ lag(x)\ntime: t", series)[1][-1] == "se: hac 5"
