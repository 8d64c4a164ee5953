"""The wild cluster bootstrap, against refitting every pattern of signs with dummies."""

import gc
import tracemalloc
from itertools import product

import numpy as np
import pandas as pd
import pytest

import nbreg

WILD = "cluster g using wild"


def made_up(clusters=8):
    rng = np.random.default_rng(3)
    g = np.repeat(np.arange(clusters), rng.integers(8, 20, clusters))
    x, u = rng.normal(size=(2, len(g))) + rng.normal(size=(2, clusters))[:, g]
    t, w = rng.integers(0, 4, len(g)), rng.uniform(0.5, 2, len(g))
    return pd.DataFrame(
        {"g": g, "t": t, "w": w, "x": x, "z": rng.normal(size=len(g)), "y": x / 2 + u}
    )


DATA = made_up()


def refitted_p(nulls, effects=(), weights=None, side=0):
    """The p-value of the first coefficients among x and z, each draw fitted afresh."""
    root, m = np.sqrt(DATA[weights].to_numpy() if weights else np.ones(len(DATA))), len(nulls)
    dummies = [pd.get_dummies(DATA[name], drop_first=True) for name in effects]
    x = (
        np.column_stack([DATA.x, DATA.z, np.ones(len(DATA)), *dummies]).astype(float)
        * root[:, None]
    )
    y, bread = DATA.y.to_numpy() * root - x[:, :m] @ nulls, np.linalg.pinv(x)
    residuals = y - x[:, m:] @ np.linalg.lstsq(x[:, m:], y)[0]

    def statistic(outcome):
        beta = bread @ outcome
        scores = pd.DataFrame((bread[:m] * (outcome - x @ beta)).T).groupby(DATA.g).sum().to_numpy()
        if side:
            return side * beta[0] / np.linalg.norm(scores)
        return beta[:m] @ np.linalg.solve(scores.T @ scores, beta[:m])

    drawn = np.array(
        [statistic(residuals * np.take(v, DATA.g)) for v in product([1, -1], repeat=8)]
    )
    return np.mean(drawn >= drawn[0] - 1e-9 * abs(drawn[0]))


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("effects", [(), ("g",), ("t",), ("g", "t")])
def test_p_values_intervals_and_tests(effects, weights):
    absorbed = f" | {' + '.join(effects)}" if effects else ""
    result = nbreg.regress(f"y ~ x + z{absorbed}", DATA, se=WILD, weights=weights)
    row = result.tidy().loc["x"]

    def p(*nulls, side=0):
        return refitted_p(np.array(nulls), effects, weights, side)

    assert row.p_value == p(0.0)
    assert row.std_error == result.update(se="cluster g").se.x
    for end, outwards in ((row.conf_low, -1e-5), (row.conf_high, 1e-5)):
        assert p(end + outwards) <= 0.05 < p(end - outwards)
    assert result.test("x = 0.4, z = 0.1").tidy().p_value.item() == p(0.4, 0.1)
    assert result.test("x >= 0.7").tidy().p_value.item() == p(0.7, side=-1)


def test_one_test_can_use_it_alone():
    result = nbreg.regress("y ~ x + z", DATA, se="cluster g")
    assert result.test("x = 0.2 using wild").tidy().p_value.item() == refitted_p(np.array([0.2]))
    with pytest.raises(nbreg.NbregError, match="needs clusters"):
        result.update(se="robust").test("x = 0 using wild")


def test_random_draws_follow_the_seed_and_not_the_order_of_rows():
    frame = made_up(30)
    first = nbreg.regress("y ~ z", frame, se=WILD, draws=999)
    p_value = first.tidy().p_value.z
    assert round(p_value * 1000, 9) % 1 == 0
    assert nbreg.regress(first.spec, frame[::-1]).tidy().p_value.z == p_value
    assert first.update(seed=2).tidy().p_value.z != p_value


def test_too_few_clusters_to_reject_give_the_whole_line():
    row = nbreg.regress("y ~ x", DATA, se=WILD, where="g < 4").tidy().loc["x"]
    assert (row.conf_low, row.conf_high) == (-np.inf, np.inf)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("y ~ x\nse: cluster g, t using wild", "one way"),
        (f"I(y > 0) ~ x\nfamily: logit\nse: {WILD}", "least-squares residuals"),
        ("y ~ x\nse: cluster g using wilde", "did you mean wild"),
    ],
)
def test_refusals(cell, message):
    with pytest.raises(nbreg.NbregError, match=message):
        nbreg.regress(cell, DATA)


@pytest.fixture
def memory():
    """Give the bytes that are held and their peak, from the start of the test."""
    tracemalloc.start()
    yield tracemalloc.get_traced_memory
    tracemalloc.stop()


def test_a_joint_test_holds_no_matrix_of_clusters_by_clusters(memory):
    data = made_up(600).assign(period=lambda frame: frame.index % 20)
    nbreg.regress("y ~ x + C(period)", data, se=WILD, draws=99).test("C(period)")
    assert memory()[1] < 19 * 600**2 * 8


def test_a_loop_over_seeds_lets_go_of_their_draws(memory):
    result, held = nbreg.regress("y ~ x", made_up(100), se=WILD), []
    for seed in range(2, 12):
        result.update(seed=seed)
        if seed in (6, 11):
            gc.collect()
            held.append(memory()[0])
    assert held[1] - held[0] < 9_999 * 100


def test_an_interval_spans_a_gap_among_the_nulls_that_are_not_rejected():
    result = nbreg.regress("lwage ~ educ*female + exper", "wage1", se="cluster numdep using wild")
    row = result.tidy().loc["exper"]

    def p(null):
        return result.test(f"exper = {null}").tidy().p_value.item()

    assert p(0.004) < 0.05 < row.p_value
    assert row.conf_low < -0.02 and p(row.conf_low - 1e-6) <= 0.05 < p(row.conf_low + 1e-6)


@pytest.mark.parametrize("method", ["wild", "permutation"])
def test_a_drawn_p_value_names_its_statistic_and_no_distribution(method):
    cell = "luclms ~ ez | city + year\npanel: city, year\nse: cluster city\ndraws: 99"
    text = str(nbreg.regress(cell, "ezunem").test(f"ez = 0 using {method}"))
    assert "t (from draws)" in text and "t(21)" not in text
