"""A model within a live one takes its rows and its R factor from that, and gives the same table."""

import numpy as np
import pandas as pd
import pytest

from nbreg import regress
from nbreg.design.sample import Sample
from nbreg.sources import frames

N = 400


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(N, 3)), columns=["x", "z", "u"])
    frame = frame.assign(g=rng.integers(0, 9, N), h=rng.integers(0, 7, N), w=rng.uniform(1, 4, N))
    frame = frame.assign(year=rng.integers(1990, 2020, N), patchy=frame.u.where(frame.index > 20))
    return frame.assign(y=frame.x + frame.z * frame.w + rng.normal(size=N))


@pytest.fixture
def passes(monkeypatch):
    """List the passes over the rows, those that draw a sample or take fingerprints included."""
    made, fold, fingerprints = [], Sample._fold_selections, frames.fingerprints
    monkeypatch.setattr(Sample, "_fold_selections", lambda *a: made.append("rows") or fold(*a))
    monkeypatch.setattr(frames, "fingerprints", lambda c: made.extend(c) or fingerprints(c))
    monkeypatch.setattr(frames, "SMALL_FRAME", 0)
    return made


def assert_as_if_alone(result, data):
    alone = regress(result.spec, data)
    pd.testing.assert_frame_equal(result.tidy(), alone.tidy(), rtol=1e-7)
    pd.testing.assert_series_equal(result.glance(), alone.glance(), rtol=1e-7)
    pd.testing.assert_series_equal(result.residuals, alone.residuals, atol=1e-7)
    assert result.notes == alone.notes


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize(
    ("cell", "term"),
    [
        ("y ~ x + z + patchy", "z"),
        ("y ~ x + log(w)", "log(w)"),
        ("y ~ x + year + year^2", "year^2"),
        ("y ~ year + year^2 + year^3\ncenter: year = 2000", "year^3"),
        ("y ~ x*C(g) + z", "x:C(g)"),
        ("y ~ 0 + x + z + year", "z"),
        ("y ~ x + z\nweights: w\nwhere: u > -1", "z"),
        ("y ~ x + z | g", "x"),
    ],
)
def test_taking_a_term_out_makes_no_pass(data, passes, cell, term, is_streamed, tmp_path):
    if is_streamed:
        data.to_parquet(tmp_path / "data.parquet")
    wider = regress(cell, f"{tmp_path}/data.parquet[stream]" if is_streamed else data)
    assert str(wider) and passes
    passes.clear()
    smaller = wider.update(f". ~ . - {term}")
    assert str(smaller) and not passes
    pd.testing.assert_frame_equal(smaller.tidy(), regress(smaller.spec, data).tidy(), rtol=1e-8)


@pytest.mark.parametrize(
    ("cell", "change", "options"),
    [
        ("y ~ x + patchy", ". ~ . - patchy", {}),
        ("y ~ x + log(u)", ". ~ . - log(u)", {}),
        ("y ~ x + year + year^2", ". ~ . - year", {}),
        ("y ~ x*year", ". ~ . - x", {}),
        ("y ~ x*year", ". ~ . - 1", {}),
        ("y ~ x*C(g)", ". ~ . - C(g)", {}),
        ("y ~ x + z | g + h\nse: cluster g", ". ~ . - z", {}),
        ("y ~ x + z | g + h", ". ~ x | g", {}),
        ("y ~ x + z | g + h", ". ~ .", {"se": "cluster year"}),
        ("y ~ x + z\nweights: fgls", ". ~ . - z", {}),
        ("y ~ x + z\nweights: w", ". ~ . - z", {"weights": None}),
        ("y ~ x + z\nweights: w", ". ~ . - z", {"weights": "year"}),
        ("y ~ zscore(x) + z\nweights: w", ". ~ . - z", {"weights": "sampling w"}),
        ("y ~ x + z + offset(w)", ". ~ x", {}),
        ("y ~ x + z", ". ~ x", {"where": "z > 0"}),
    ],
)
def test_a_smaller_model_is_the_same_as_if_alone(data, cell, change, options):
    wider = regress(cell, data)
    assert_as_if_alone(wider.update(change, **options), data)
