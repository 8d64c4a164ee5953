"""Intervals of a probability or a Poisson mean, and predictions after two stages."""

import numpy as np
import pandas as pd
import pytest
from same import survey
from scipy import special, stats

import nbreg

RNG = np.random.default_rng(16)
DATA = pd.DataFrame({"x": RNG.uniform(-2.5, 2.5, 80)})
DATA["y"] = (RNG.random(80) < special.expit(1.2 * DATA.x - 0.5)).astype(int)
DATA["z"] = RNG.normal(size=80)
LINKS = {
    "logit": (special.expit, special.logit),
    "probit": (special.ndtr, special.ndtri),
    "poisson": (np.exp, np.log),
}
ENDS = ["conf_low", "conf_high"]
Z = stats.norm.ppf(0.975) * np.array([-1, 1])


def test_a_probability_has_the_interval_of_r():
    row = nbreg.regress("y ~ x", DATA, family="logit").predict("x = -2").tidy().iloc[0]
    np.testing.assert_allclose(row[ENDS], [0.00729574096, 0.133260172], rtol=1e-4)


@pytest.mark.parametrize("family", LINKS)
def test_the_ends_are_those_of_the_index(family):
    m = nbreg.regress("y ~ x", DATA, family=family)

    def expected(x):
        rows = np.column_stack([np.ones(len(x)), x])
        errors = np.sqrt(np.diag(rows @ m.vcov.to_numpy() @ rows.T))
        return LINKS[family][0]((rows @ m.coef.to_numpy())[:, None] + errors[:, None] * Z)

    x = [-30, -2, 0, 2, 14, 30]
    for at in ({"x": x}, pd.DataFrame({"x": x})):
        np.testing.assert_allclose(m.predict(at).tidy()[ENDS], expected(x), rtol=1e-8)
    band = m.plot("fit").tidy()
    np.testing.assert_allclose(band[ENDS], expected(band.x), rtol=1e-8)


@pytest.mark.parametrize("family", LINKS)
def test_an_average_has_its_interval_on_the_scale_of_the_link(family):
    m, (mean, link) = nbreg.regress("y ~ x + z", DATA, family=family), LINKS[family]
    rows, beta = np.column_stack([np.ones(80), np.full(80, -2.4), DATA.z]), m.coef.to_numpy()

    def linked(beta):
        return link(mean(rows @ beta).mean())

    gradient = np.array([linked(beta + h) - linked(beta - h) for h in 1e-6 * np.eye(3)]) / 2e-6
    expected = mean(linked(beta) + Z * np.sqrt(gradient @ m.vcov.to_numpy() @ gradient))
    np.testing.assert_allclose(m.predict(x=-2.4).tidy()[ENDS].iloc[0], expected, rtol=1e-6)


@pytest.mark.parametrize("instrument", ["region", "C(size)", "region:size"])
def test_new_rows_need_no_instrument(instrument):
    m = nbreg.regress(f"wage ~ 1 | educ ~ {instrument}", survey())
    predicted = m.predict(pd.DataFrame({"educ": [0, 10]})).tidy()["estimate"]
    np.testing.assert_allclose(predicted, m.coef["Intercept"] + m.coef["educ"] * np.array([0, 10]))
