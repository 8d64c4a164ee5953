"""A small survey, and checks that two ways to read it agree."""

import numpy as np
import pandas as pd
import pytest

import nbreg


def survey(n=60, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "firm": [f"A{i}" if i % 4 == 0 else str(100 + i) for i in rng.integers(0, 16, n)],
            "region": rng.choice(["Ely", "None", "Süd"], n),
            "union": rng.random(n) < 0.4,
            "educ": rng.integers(6, 21, n),
            "sales": rng.lognormal(8, 1.5, n).round(2),
            "size": rng.integers(1, 9, n),
        }
    )
    frame["wage"] = (0.5 * frame.educ - 6 + frame.union + rng.normal(size=n)).round(2)
    return frame


def assert_same(found, expected, rtol=1e-9):
    """Two results, or two answers to a request."""
    pd.testing.assert_frame_equal(found.tidy(), expected.tidy(), rtol=rtol, atol=1e-11)
    if hasattr(expected, "glance"):
        pd.testing.assert_series_equal(found.glance(), expected.glance(), rtol=rtol, atol=1e-11)


def refusal(text, data, **options):
    """The message with which a model is refused."""
    with pytest.raises(nbreg.NbregError) as caught:
        nbreg.regress(text, data, **options)
    return caught.value.message
