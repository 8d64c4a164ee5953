"""Terms whose coefficient is one, against statsmodels and against a shifted outcome."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import nbreg

FAMILIES = {
    "poisson": ("count", sm.families.Poisson()),
    "logit": ("event", sm.families.Binomial()),
    "probit": ("event", sm.families.Binomial(sm.families.links.Probit())),
}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(8)
    frame = pd.DataFrame(rng.normal(size=(300, 3)), columns=["x", "z", "u"])
    frame["years"], frame["firm"] = rng.uniform(0.2, 6, 300), rng.integers(0, 8, 300)
    index = 0.4 * frame.x + np.log(frame.years)
    frame["count"] = rng.poisson(np.exp(index))
    frame["event"] = (index + rng.logistic(size=300) > 1) * 1
    return frame.assign(y=index + frame.u, d=frame.z + frame.u)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_with_an_offset(data, family):
    (outcome, distribution), offset = FAMILIES[family], np.log(data.years)
    result = nbreg.regress(f"{outcome} ~ x + offset(log(years))", data, family=family)
    full, null = (
        smf.glm(f"{outcome} ~ {terms}", data, family=distribution, offset=offset).fit(
            method="newton", tol=1e-12
        )
        for terms in ("x", "1")
    )
    assert_allclose(result.coef, full.params, rtol=1e-6)
    assert_allclose(result.se, full.bse, rtol=1e-5)
    assert_allclose(result.glance()["pseudo_r2"], 1 - full.llf / null.llf, rtol=1e-6)
    assert_allclose(result.fitted, full.predict(data, offset=offset), rtol=1e-6)
    assert_allclose(result.predict(data).tidy().estimate, result.fitted)
    for step, text in ((1e-6, "years"), (1, "years += 1")):
        rise = full.predict(data, offset=np.log(data.years + step)).mean() - result.fitted.mean()
        assert_allclose(result.effect(text).tidy().estimate, rise / step, rtol=1e-4)


def test_absorbed_effects_with_an_offset(data):
    result = nbreg.regress("count ~ x + offset(log(years)) | firm", data, family="poisson")
    full, null = (
        smf.poisson(f"count ~ {terms}", data, exposure=data.years).fit(disp=0)
        for terms in ("x + C(firm)", "1")
    )
    assert_allclose([result.coef["x"], result.se["x"]], [full.params["x"], full.bse["x"]], 1e-6)
    assert_allclose(result.glance()["pseudo_r2"], 1 - full.llf / null.llf, rtol=1e-6)


def test_an_ordered_model_of_two_levels_is_the_logit(data):
    logit, ordered = (
        nbreg.regress("event ~ x + offset(log(years))", data, family=family)
        for family in ("logit", "ordered logit")
    )
    assert_allclose(ordered.coef, [logit.coef["x"], -logit.coef["Intercept"]], rtol=1e-6)
    assert_allclose(ordered.glance()["pseudo_r2"], logit.glance()["pseudo_r2"], rtol=1e-6)
    assert_allclose(
        ordered.effect("years").tidy().iloc[1], logit.effect("years").tidy().iloc[0], 1e-5
    )


@pytest.mark.parametrize(
    "rest", ["", " - 1", " | firm", " | d ~ z", "\nweights: fgls", "\nweights: years\nse: hc3"]
)
def test_a_linear_offset_is_taken_from_the_outcome(data, rest):
    result = nbreg.regress(f"y ~ x + offset(log(years)){rest}", data)
    shifted = nbreg.regress(f"y - log(years) ~ x{rest}", data)
    assert_allclose(result.tidy(), shifted.tidy())
    assert_allclose(result.glance(), shifted.glance())
    assert_allclose(result.fitted, shifted.fitted + np.log(data.years))


def test_requests_keep_the_offset(data):
    result = nbreg.regress("y ~ x + offset(log(years))", data)
    shifted = nbreg.regress("y - log(years) ~ x", data)
    for verb, text in (("chow", "z > 0"), ("versus", ". ~ . + z")):
        ours, theirs = (getattr(m, verb)(text).tidy().statistic for m in (result, shifted))
        assert_allclose(ours, theirs)
    assert_allclose(result.effect("years").tidy().estimate, (1 / data.years).mean())
    assert pickle.loads(pickle.dumps(result)).coef.equals(result.coef)
    assert "Offset: log(years)" in repr(result)
    plain = result.update(". ~ . - offset(log(years))")
    assert_allclose(plain.coef, smf.ols("y ~ x", data).fit().params)


@pytest.mark.parametrize("terms", ["x*offset(z)", "x | offset(firm)", "log(offset(z))"])
def test_an_offset_stands_alone(data, terms):
    with pytest.raises(nbreg.NbregError, match="term of its own"):
        nbreg.regress(f"y ~ {terms}", data)
