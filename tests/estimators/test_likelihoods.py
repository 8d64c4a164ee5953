"""What holds for every likelihood that the shared solver maximises."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import nbreg
from nbreg.estimators.likelihood import Distribution

MODELS = [
    "amount ~ x + v\nfamily: tobit",
    "amount ~ x + v\nfamily: tobit\nlimits: -0.5, 1",
    "amount ~ x + v\nfamily: tobit\ncensored: stop == 1",
    "count ~ x + v\nfamily: negbin",
    "large ~ x + v\nfamily: negbin",
    "grade ~ x + v\nfamily: multinomial\nbase: grade = 1",
    "grade ~ x + v\nfamily: ordered logit",
    "grade ~ x + v\nfamily: ordered probit",
]
seeded = settings(max_examples=3, deadline=None, derandomize=True, database=None)


def world(seed, n=150):
    rng = np.random.default_rng(seed)
    x, v, u = rng.normal(size=(3, n))
    index = 0.5 * x - 0.3 * v
    columns = {
        "amount": index + u,
        "stop": rng.integers(0, 2, n),
        "count": rng.poisson(np.exp(1 + index + u)),
        "large": rng.poisson(np.exp(7 + index + u / 20)),
        "grade": np.digitize(index + u, [-0.7, 0, 0.7]),
    }
    return pd.DataFrame({"x": x, "v": v, "w": rng.integers(1, 4, n), **columns})


def test_every_distribution_is_among_the_models():
    used = {type(nbreg.regress(cell, world(0)).fit.solution.distribution) for cell in MODELS}
    assert used == set(Distribution.__subclasses__())


@pytest.mark.parametrize("cell", MODELS)
@seeded
@given(seed=st.integers(0, 1000))
def test_scores_and_hessian_are_the_derivatives_and_units_and_order_do_not_matter(cell, seed):
    frame = world(seed)
    result = nbreg.regress(cell, frame, weights="w", se="robust")
    objective, maximum = result.fit.solution.objective, result.fit.solution.maximum
    errors = np.sqrt(np.linalg.inv(maximum.information).diagonal())
    away = maximum.parameters + errors * np.random.default_rng(seed).uniform(-1, 1, len(errors))
    point, steps = objective.evaluate(away), np.diag(errors * 1e-3)
    pairs = [(objective.evaluate(away + s), objective.evaluate(away - s)) for s in steps]
    gradient = [(a.log_likelihood - b.log_likelihood) / 2e-3 for a, b in pairs]
    hessian = [(a.gradient - b.gradient) * errors / 2e-3 for a, b in pairs]
    scores = objective.matrix.total(lambda block: objective.scores(block, away).sum(axis=0))
    assert_allclose(point.gradient * errors, gradient, atol=1e-5)
    assert_allclose(objective.gradient(away) * errors, gradient, atol=1e-5)
    assert_allclose(scores * errors, gradient, atol=1e-5)
    assert_allclose(-point.information * np.outer(errors, errors), hessian, atol=1e-5)

    other = frame.assign(x=frame.x * 1e6, v=frame.v + 2000, w=frame.w / 1e4).sample(
        frac=1, random_state=seed
    )
    changed = nbreg.regress(cell, other, weights="w", se="robust")
    slopes = [name for name in result.coef.index if name[-1] in "xv"]
    units = [1e6 if name[-1] == "x" else 1 for name in slopes]
    assert_allclose(changed.coef[slopes] * units, result.coef[slopes], rtol=1e-7)
    assert_allclose(changed.se[slopes] * units, result.se[slopes], rtol=1e-5)
    assert_allclose(changed.glance(), result.glance(), rtol=1e-5, atol=1e-10)


@pytest.mark.parametrize("cell", MODELS)
def test_the_likelihood_ratio_is_that_of_the_shorter_model(cell):
    whole, short = (
        nbreg.regress(text, world(1), weights="w") for text in (cell, cell.replace(" + v", ""))
    )
    lost = whole.glance().log_likelihood - short.glance().log_likelihood
    assert_allclose(whole.test("v using lr").tidy().statistic, 2 * lost, rtol=1e-7)
    assert_allclose(whole.test("x = v = 0 using lr").tidy().statistic, whole.glance().chi2, 1e-7)


@pytest.mark.parametrize(
    ("cell", "group"),
    [
        (MODELS[0], "amount < -1"),
        (MODELS[2], "stop == 1 and x > 0"),
        (MODELS[3], "count == 0 and x > 0"),
        (MODELS[5], "grade != 2 and x > 0"),
    ],
)
def test_separation_names_the_term(cell, group):
    with pytest.raises(nbreg.NbregError, match=r"Separation: I\([^,]* predicts "):
        nbreg.regress(cell.replace("+ v", f"+ v + I({group})"), world(0))


@pytest.mark.parametrize("cell", MODELS)
@pytest.mark.parametrize("rare", ["", " + I(x > 1.6 and w == 1)"])
def test_a_start_from_a_few_rows_ends_at_the_same_fit(cell, rare, monkeypatch):
    cell, frame = cell.replace("+ v", f"+ v{rare}"), world(2, 2000)
    plain = nbreg.regress(cell, frame, weights="w")
    expected = plain.tidy(), plain.glance()
    monkeypatch.setattr("nbreg.estimators.likelihood.PILOT_ROWS", 60)
    piloted = nbreg.regress(cell, frame, weights="w")
    assert_allclose(piloted.tidy().iloc[:, :2], expected[0].iloc[:, :2], rtol=1e-5)
    assert_allclose(piloted.glance(), expected[1], rtol=1e-6)


@pytest.mark.parametrize("cell", MODELS)
def test_no_table_comes_from_a_fit_that_has_not_converged(cell, monkeypatch):
    monkeypatch.setattr("nbreg.engine.newton._MOST_STEPS", 2)
    with pytest.raises(nbreg.NbregError, match="did not converge"):
        nbreg.regress(cell, world(0))
