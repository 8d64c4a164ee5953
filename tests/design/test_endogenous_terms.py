"""Which terms are endogenous: stored functions of a regressor, and products with exogenous ones."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from nbreg import NbregError, regress


@pytest.fixture(scope="module")
def data():
    z, z2, w, u, e = np.random.default_rng(8).normal(size=(5, 300))
    x = 10 + z + z2 + u
    stored = {"xsq": np.float32(x**2 / 100), "xw": x * w, "lx": np.log(x), "xpos": x * (w > 0)}
    exogenous = {"z": z, "z2": z2, "w": w, "zsq": z**2, "zw": z * w, "g": np.where(w > 0, "a", "b")}
    return pd.DataFrame({"y": x + x * w + u + e, "x": x, **stored, **exogenous})


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ w + xsq | x ~ z", "xsq is a multiple of the square of x.*Move it"),
        ("y ~ w + xw | x ~ z", "xw is the product of w and x, so xw "),
        ("y ~ g + xpos | x ~ z", "xpos is the product of x and .*, so xpos "),
        ("y ~ lx | x ~ z", "lx is the log of x, so lx "),
        ("y ~ x | lx ~ z", "lx is the log of x, so x "),
        ("y ~ xsq | log(x) ~ z", "square of x, so xsq "),
        ("y ~ w:xsq | x ~ z", "square of x, so w:xsq "),
        ("y ~ w | x ~ z + xsq", "square of x.*out of the instruments"),
        ("y ~ w | x ~ z + xw", "product of w and x.*out of the instruments"),
        ("y ~ w | x ~ x + z", "x cannot be its own instrument"),
        ("y ~ w | x*w ~ z + z:w", "w is among both.*a:b is the product alone"),
    ],
)
def test_what_moves_with_an_endogenous_variable_is_not_exogenous(data, formula, words):
    with pytest.raises(NbregError, match=words):
        regress(formula, data)


@pytest.mark.parametrize(
    ("formula", "product"),
    [
        ("y ~ w | x + xw ~ z + zw", "xw"),
        ("y ~ 1 | x*w ~ z*w", "x:w"),
        ("y ~ w | w*x ~ z*w", "w:x"),
    ],
)
def test_an_exogenous_factor_instruments_itself(data, formula, product):
    regressors, instruments = (
        np.c_[np.ones(300), data[names]] for names in (["w", "x", "xw"], ["w", "z", "zw"])
    )
    expected = np.linalg.solve(instruments.T @ regressors, instruments.T @ data.y)
    m = regress(formula, data)
    assert_allclose(m.coef[["Intercept", "w", "x", product]], expected)
    assert f"Instruments for x and {product}:" in " ".join(m.notes)
