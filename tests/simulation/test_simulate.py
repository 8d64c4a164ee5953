"""Simulations against theory, and against `regress` on each sample that they draw."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import nbreg
from nbreg import NbregError

ABILITY = """
overlap = 2
ability = normal()
educ = 12 + overlap*ability + normal(0, 2)
wage = 1 + 0.5*educ + ability + normal()
"short": wage ~ educ
"long": wage ~ educ + ability
truth: educ = 0.5
"""
WORLD = """
z = normal()
x = 2000 + z + normal()
d = bernoulli(0.3)
rare = bernoulli(0.04)
g = cut(uniform(), 0.2, 0.4, 0.6, 0.8)
h = normal(2)
y = x + d + normal(0, 1 + d)
"""


def near(row, expected, repeats):
    """Within four standard errors of the mean over the samples."""
    return abs(row["mean"] - expected) < 4 * row["sd"] / repeats**0.5


def test_omitted_variable_formula_and_coverage():
    s = nbreg.simulate(ABILITY)
    for overlap, found in [(2, s.tidy()), (-1, s.update(overlap=-1).tidy())]:
        short, long = found.loc["short", "educ"], found.loc["long", "educ"]
        assert near(short, 0.5 + overlap / (overlap**2 + 4), 1000)
        assert short["bias"] == approx(short["mean"] - 0.5)
        assert short["coverage"] < 0.02
        assert near(long, 0.5, 1000)
        assert [long["sd"], long["mean_std_error"]] == approx([1 / (2 * 196**0.5)] * 2, rel=0.07)
        assert long["coverage"] == approx(0.95, abs=0.025)


def test_noise_attenuates_by_the_reliability_ratio():
    found = nbreg.simulate(
        """
        noise = 0.5
        share = 1/(1 + noise^2)
        real = normal()
        x = real + normal(0, noise)
        y = 2*real + normal()
        "naive": y ~ x
        "corrected": y ~ x
            reliability: x = @share
        truth: x = 2
        """,
        n=500,
        repeats=300,
    ).tidy()
    assert near(found.loc["naive", "x"], 2 * 0.8, 300)
    assert near(found.loc["corrected", "x"], 2, 300)


def test_only_robust_intervals_cover_under_heteroskedasticity():
    world = "x = normal()\ny = x + normal(0, abs(x))\ny ~ x\ny ~ x\n  se: robust\ntruth: x = 1"
    classical, robust = nbreg.simulate(world, n=400).tidy()["coverage"]
    # The variance is E x⁴ = 3 times what classical errors take it for.
    assert classical == approx(2 * stats.norm.cdf(1.96 / 3**0.5) - 1, abs=0.045)
    assert robust == approx(0.95, abs=0.025)


@pytest.mark.parametrize(
    "model",
    [
        "y ~ x*d + x^2 + x^3\nlevel: 0.9",
        "y ~ x*d\nse: robust\ncenter: x = 2000",
        "y ~ x + rare",
        "y ~ x + log(h)\nse: hc0",
        "y ~ x\nweights: 1/(1 + d)^2\nse: robust",
        "y ~ x\nweights: 1 - rare",
        "y ~ x + x^2\ncenter: x\nse: hc3",
        "y ~ zscore(x) + g\nweights: fgls",
        "y ~ x - 1\nwhere: y > 1999",
        "y ~ d | x ~ z",
        "y ~ x | g\nse: cluster g",
        "y ~ x + lag(z)\nse: hac 2",
        "y ~ z\nreliability: z = 0.8",
        "d ~ z\nfamily: probit",
        "y ~ x\ny ~ log(h)\nsample: common",
    ],
)
def test_each_sample_gives_what_regress_gives(model):
    s = nbreg.simulate(WORLD + model, n=40, repeats=32, seed=3)
    estimates = s.estimates.dropna(subset="estimate")
    for repeat in [0, *range(18, 32)]:
        peer = nbreg.regress(model, s.sample(repeat))
        peer = peer[0] if isinstance(peer, nbreg.Comparison) else peer
        own = estimates.xs((str(peer.spec.formula), repeat), level=("model", "repeat"))
        assert sorted(own.index) == sorted(peer.coef.index)
        assert own.values == approx(peer.tidy().loc[own.index, own.columns].values, rel=1e-7)


@pytest.mark.parametrize(
    "draw, law",
    [
        ("normal(3, 2)", stats.norm(3, 2)),
        ("normal() - normal()", stats.norm(0, 2**0.5)),
        ("uniform(-1, 3)", stats.uniform(-1, 4)),
        ("chi2(3)", stats.chi2(3)),
        ("t(2)", stats.t(2)),
        ("bernoulli(0.25) + uniform()", stats.rv_histogram(([3, 1], [0, 1, 2]))),
    ],
)
def test_draws_have_their_distributions(draw, law):
    sample = nbreg.simulate(f"y = {draw}\ny ~ 1", n=20_000, repeats=2).sample()
    assert stats.kstest(sample["y"], law.cdf).pvalue > 0.001


def test_the_seed_decides_and_more_repeats_keep_the_first():
    s = nbreg.simulate(ABILITY, repeats=30)
    assert s.tidy().equals(nbreg.simulate(ABILITY, repeats=30).tidy())
    assert not s.sample().equals(s.update(seed=2).sample())
    assert s.sample(29).equals(s.update(repeats=50).sample(29))
    assert s.sample()["ability"].equals(s.update(overlap=0).sample()["ability"])


def test_the_truth_follows_a_constant_and_notebook_values_are_frozen():
    start, spread = 2, 1  # noqa: F841
    world = "b = @start  # slope\nx = normal(0, @spread)\ny = b*x + normal()\ny ~ x\ntruth: x = b"
    s = nbreg.simulate(world, repeats=5)
    spread = 100  # noqa: F841
    moved = s.update(b=-3)
    assert moved.tidy()["truth"].tolist() == [-3]
    assert moved.sample()["x"].equals(s.sample()["x"])
    assert moved.cell.startswith("%%simulate n = 200, repeats = 5, seed = 1\nb = -3  # slope\n")


def test_samples_that_cannot_be_fitted_are_counted():
    s = nbreg.simulate("y = bernoulli(0.1)\nd = bernoulli(0.1)\ny ~ d", n=10, repeats=100)
    varies = np.array([s.sample(at).nunique() > 1 for at in range(100)])
    assert s.tidy()["samples"].item() == varies.all(axis=1).sum()
    assert f"fitted to {100 - varies[:, 0].sum()} samples" in s.to_markdown()


def test_the_picture_sets_the_samples_against_the_truth():
    world = "x = uniform(0, 4)\ny = 1 + 2*x - x^2 + normal()\ny ~ x + x^2\n"
    s = nbreg.simulate(world + "truth: x^2 = -1, x = 2, Intercept = 1", repeats=30)
    *histograms, lines = s.figure.axes
    assert [panel.lines[0].get_xdata()[0] for panel in histograms] == [-1, 2, 1]
    x, y = lines.lines[-1].get_data()
    assert y == approx(1 + 2 * x - x**2)
    own = np.polyval(np.polyfit(s.sample(7)["x"], s.sample(7)["y"], 2), x)
    assert lines.lines[7].get_ydata() == approx(own)


@pytest.mark.parametrize(
    "text, settings, words",
    [
        (ABILITY, {"n": 10**9}, "from 2 to 1,000,000"),
        (ABILITY, {"repeats": 1e7}, "from 2 to 100,000"),
        (ABILITY, {"n": 10**6, "repeats": 10**5}, "the limit is"),
        (ABILITY, {"n": 20.5}, "whole number"),
        (ABILITY, {"n": 3, "repeats": 5}, "too few"),
        (ABILITY + "test: educ = 0", {}, "one sample"),
        (ABILITY + "truth: ability = 1", {}, "once"),
        (ABILITY.replace("truth: educ", "truth: eudc"), {}, "did you mean educ"),
        (ABILITY.replace("= 0.5\n", "= ability\n"), {}, "one number"),
        ("y = x + normal()\nx = normal()\ny ~ x", {}, r"(?s)x is not defined above.*line 1"),
        ("y = normal()\ny = y + 1\ny ~ 1", {}, "defined already"),
        ("y = normal()\n\ny ~ z", {}, r"(?s)z is not defined.*line 3"),
        ("y = normal\ny ~ 1", {}, "A draw is written"),
        ("y = norml()\ny ~ 1", {}, "did you mean normal"),
        ("y = normal(0, -1)\ny ~ 1", {}, "cannot be negative"),
        ("y = bernoulli(normal())\ny ~ 1", {}, "between 0 and 1"),
        ("y = t()\ny ~ 1", {}, r"t\(df\)"),
        ("y = normal()\ny ~ normal()", {}, "drawn with ="),
        ("y = normal()", {}, "no formula"),
    ],
)
def test_mistakes(text, settings, words):
    with pytest.raises(NbregError, match=words):
        nbreg.simulate(text, **settings)


CURVED = "x = normal()\ny = 1 + x + x^2 + normal(0, 0.3)\n"


@pytest.mark.parametrize(
    "text, curve",
    [
        (CURVED + "y ~ x\ny ~ x + x^2\ntruth: x = 1, x^2 = 1", lambda x: 1 + x + x**2),
        (CURVED + "y ~ x\ny ~ x + x^2\ntruth: x = 1", lambda x: 1 + x + x**2),
        (CURVED + "y ~ x\ntruth: x = 1, Intercept = 1", lambda x: 1 + x + x**2),
        ("x = uniform(1, 9)\ny = log(x) + normal(0, 0.3)\ny ~ x\ntruth: x = 0.2", np.log),
        ("x = uniform(1, 3)\ny = x\ny ~ log(x)\ntruth: log(x) = 2", np.exp),
        ("x = normal()\ny = x + normal(0, abs(x))\ny ~ x\ntruth: x = 1", lambda x: x),
        ("w = normal()\nx = w + normal()\ny = 2*w\ny ~ x\ntruth: x = 2", lambda x: 2 * x),
        (ABILITY, lambda educ: 1 + 0.5 * educ),
    ],
)
def test_the_true_curve_does_not_depend_on_the_models(text, curve):
    x, y = nbreg.simulate(text, repeats=40).figure.axes[-1].lines[-1].get_data()
    assert y == approx(curve(x), abs=0.06)


def test_each_model_in_the_legend_is_drawn():
    world = "x = normal()\nz = normal()\ny = x + normal()\nnoisy = y + normal(0, 3)\n"
    models = 'y ~ x\nnoisy ~ x\n"product": y ~ x*z\nz ~ y\ntruth: x = 1'
    s = nbreg.simulate(world + models, repeats=5)
    figure = s.figure
    _, exact, noisy = figure.axes
    names = [text.get_text() for text in figure.legends[0].texts]
    assert names == ["y ~ x", "noisy ~ x", "product", "Truth"]
    assert (exact.get_xlabel(), noisy.get_ylabel()) == ("x (no lines for product)", "noisy")
    x, y = noisy.lines[3].get_data()
    assert y == approx(np.polyval(np.polyfit(s.sample(3)["x"], s.sample(3)["noisy"], 1), x))


def test_models_with_the_same_estimates_take_turns_in_the_outline():
    text = 'x = normal()\ny = x + normal()\n"a": y ~ x\n"b": y ~ x\n  se: robust\ntruth: x = 1'
    histograms = nbreg.simulate(text, repeats=30).figure.axes[0]
    styles = [patch.get_linestyle() for patch in histograms.patches if not patch.get_fill()]
    assert styles == [(0, (4, 4)), (4, (4, 4))]
    assert "a and b" in histograms.get_title().replace("\n", " ")


@pytest.mark.parametrize("truth, shown", [("0.5", "0.5"), ("2000.25", "2000.25"), ("1/3", "0.333")])
def test_a_wide_spread_does_not_round_the_truth_away(truth, shown):
    text = f"x = normal()\ny = x + normal(0, 10000)\ny ~ x\ntruth: x = {truth}"
    assert shown in str(nbreg.simulate(text, repeats=20)).split()


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        ("u ~ normal(0, 1)", r"Write u = normal\(0, 1\)"),
        ("u ~ x + normal()", r"Write u = x \+ normal\(\)"),
        ("u = np.random.normal()", "The draws are normal"),
        ("u = randn()", "The draws are normal"),
        ("u = normal(mean=0, sd=2)", "without their names"),
    ],
)
def test_a_draw_in_another_notation_gets_ours(line, fix):
    with pytest.raises(nbreg.NbregError, match=fix):
        nbreg.simulate(f"x = normal()\n{line}\nu ~ x", repeats=2)


def test_a_simulation_says_what_it_omits():
    found = nbreg.simulate("x=normal()\nc=3\ny=x+normal()\ny~x+c", repeats=3)
    assert "omits c: it does not vary" in " ".join(str(found).split())
