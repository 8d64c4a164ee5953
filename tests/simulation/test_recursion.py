"""Variables that depend on their own past, against filters, loops and theory."""

import numpy as np
import pytest
from pytest import approx
from scipy.signal import lfilter

import nbreg
from nbreg import NbregError


def drawn(lines, n=40):
    return nbreg.simulate(f"e = normal()\n{lines}\nu ~ e", n=n, repeats=2).sample()


@pytest.mark.parametrize(
    ("line", "lags"),
    [
        ("lag(u) + e", [1]),
        ("e - lag(u)/2", [-0.5]),
        ("-(lag(u, 3)*0.2 - e) + 0.3*lag(u) + 0.1*lag(u, 1)", [0.4, 0, -0.2]),
        ("0.5*(lag(u) + 2*e) + lag(u, 1000)", [0.5]),
    ],
)
def test_a_line_with_its_own_lags_is_a_linear_filter(line, lags):
    sample = drawn(f"u = {line}")
    assert sample.u.to_numpy() == approx(lfilter([1], [1, *-np.array(lags)], sample.e))


def test_a_series_starts_after_the_rows_that_another_lag_leaves_missing():
    sample = drawn("u = lag(u) + lag(e, 2)")
    assert sample.u.to_numpy() == approx(sample.e.shift(2).cumsum().to_numpy(), nan_ok=True)


def test_a_factor_that_differs_by_row_gives_arch():
    sample = drawn("h = 1 + 0.5*fill(lag(e), 0)^2*lag(h)\nu = sqrt(h)*e")
    expected = [0.0]
    for shock in sample.e:
        expected.append(shock * (1 + 0.5 * expected[-1] ** 2) ** 0.5)
    assert sample.u.to_numpy() == approx(expected[1:])


def test_an_autoregression_has_kendalls_bias():
    world = "rho = 0.5\ny = rho*lag(y) + normal()\ny ~ lag(y)\ntruth: lag(y) = rho"
    row = nbreg.simulate(world, n=50, repeats=400).tidy().iloc[0]
    assert row["bias"] == approx(-(1 + 3 * 0.5) / 50, abs=3 * row["sd"] / 400**0.5)


@pytest.mark.parametrize(
    "line",
    [
        "u + e",
        "lead(u)",
        "diff(u)",
        "lag(u)^2",
        "lag(u)*lag(u, 2)",
        "e/lag(u)",
        "normal(lag(u), 1)",
    ],
)
def test_any_other_use_of_its_own_variable_is_refused(line):
    with pytest.raises(NbregError, match="only its lags, and must be linear in them"):
        drawn(f"u = {line}")


def test_the_slider_of_an_autoregression_ends_at_a_random_walk():
    world = "rho = 0.8\nu = rho*lag(u) + normal()\nu ~ lag(u)"
    explorer = nbreg.simulate(world, repeats=2).explore()
    assert explorer.widget
    slider = explorer._sliders["rho"]
    assert (slider.min, slider.max) == (-1, 1)
    explorer.close()
