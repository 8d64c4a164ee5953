"""Walks every pair of the registry: it gives answers that fit together, or is refused."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import support
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from same import assert_same
from support import FEATURES, MODELS, RIGHT, full, with_feature

import nbreg
from nbreg.estimators import estimator_of
from nbreg.language.cells import parse
from nbreg.registry import FAMILIES, METHODS, REQUESTS


def panel(seed=0, firms=20, years=12):
    rng = np.random.default_rng(seed)
    firm, year = np.divmod(np.arange(firms * years), years)
    x, v, z, u = rng.normal(size=(4, len(firm)))
    d, x = rng.integers(0, 2, len(firm)), x + rng.normal(size=firms)[firm] / 2
    index = 0.3 * x - 0.1 * x**2 + 0.4 * d - 0.2 * d * x + 0.3 * v
    return pd.DataFrame(
        {
            **{"firm": firm, "year": year, "x": x, "v": v, "z": z, "d": d, "e": z + u / 2},
            "t": np.arange(len(firm)),
            "region": firm % 4,
            "w": rng.integers(1, 4, len(firm)),
            "y": index + u + rng.normal(size=len(firm)) + firm / firms,
            "yes": 1 * (index + u > 0),
            "grade": np.digitize(index + u, [-0.5, 0.5]),
            "times": rng.poisson(np.exp(index)),
        }
    )


DATA = panel()


SPECS = {name: parse(cell).specs[0] for name, cell in MODELS.items()}


def test_every_estimator_has_an_example():
    classes = {path.partition(".")[2] for path in (*FAMILIES.values(), *METHODS.values())}
    assert {type(estimator_of(spec)).__name__ for spec in SPECS.values()} == classes


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    DATA.to_csv(folder / "d.csv", index=False)
    DATA.to_parquet(folder / "d.parquet")
    return {
        "pandas": DATA.set_index(["firm", "year"]),
        "polars": pl.from_pandas(DATA),
        "files": folder / "d.csv",
        "files in parts": f"{folder}/d.parquet[stream=100]",
        "Dask": dd.from_pandas(DATA, npartitions=2),
    }


@pytest.mark.parametrize("name", MODELS)
def test_every_source_gives_the_same_fit(name, sources):
    for kind, source in sources.items():
        spec = SPECS[name]
        cause = "panel index" if spec.time_index else "(Quantile regression|discontinuity)"
        if (spec.time_index or spec.quantile or spec.jump) and kind in ("files in parts", "Dask"):
            with pytest.raises(nbreg.NbregError, match=f"{cause} needs all rows"):
                nbreg.regress(MODELS[name], source)
            continue
        assert_same(nbreg.regress(MODELS[name], source), nbreg.regress(MODELS[name], DATA), 1e-6)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("feature", FEATURES)
def test_each_pair_holds_together_or_is_refused(feature, name):
    cell = with_feature(name, feature)
    if feature == "fixed effects":
        formula, *options = MODELS[name].splitlines()
        cell = "\n".join(
            [formula.replace(" | firm", "").replace(RIGHT, f"{RIGHT} | firm"), *options]
        )
        cell = cell.replace("| firm | random(firm)", "| random(firm) + year")
    if not support.allows(SPECS[name], feature):
        with pytest.raises(nbreg.NbregError, match=r"cannot go with .+: .+"):
            nbreg.regress(cell, DATA)
        return
    result, plain = nbreg.regress(cell, DATA), nbreg.regress(MODELS[name], DATA)
    if feature == "explore":
        assert_same(result.explore().result, result)
    elif feature.startswith("se: "):  # The rows are independent, so all kinds roughly agree.
        assert_allclose(result.coef, plain.coef, rtol=1e-9)
        assert (abs(np.log(result.se / plain.se)) < np.log(2.5)).all()
    elif feature == "weights":  # A plain weight is a precision, whose scale does not matter.
        assert_same(result, nbreg.regress(cell, DATA.assign(w=DATA.w * 10)), 1e-6)
        assert not np.allclose(result.coef, plain.coef)
        counted = f"{MODELS[name]}\nweights: frequency w"
        if support.allows(parse(counted).specs[0], feature):
            repeated = nbreg.regress(MODELS[name], DATA.loc[DATA.index.repeat(DATA.w)])
            assert_allclose(nbreg.regress(counted, DATA).coef, repeated.coef, rtol=1e-6)
            if not SPECS[name].random:  # There the number of rows enters the coefficients.
                assert_allclose(result.coef, repeated.coef, rtol=1e-6)
    elif feature == "fixed effects":
        dummies = nbreg.regress(cell.replace(" | firm", " + C(firm)"), DATA)
        assert_allclose(result.coef, dummies.coef[result.coef.index], rtol=1e-6)
    else:  # No answer may depend on the order of the rows.
        other = nbreg.regress(cell, DATA[::-1])
        assert_same(result, other, 1e-6)
        assert len(result.answers) == (feature.partition(":")[0] in REQUESTS)
        for answer, twin in zip(result.answers, other.answers, strict=True):
            frames = (a.tidy().select_dtypes("number").to_numpy(float) for a in (answer, twin))
            assert_allclose(*(np.sort(f, axis=None) for f in frames), rtol=1e-5, atol=1e-8)
            assert len(answer.tidy())
            assert answer.report().parts


@pytest.mark.parametrize("name", [n for n in MODELS if support.allows(SPECS[n], "predict")])
def test_an_effect_is_the_slope_of_the_prediction(name):
    result = nbreg.regress(MODELS[name], DATA)
    high, low = (result.predict(f"x = {x}").tidy().estimate.to_numpy() for x in (1.001, 0.999))
    slope = result.effect("x at x = 1").tidy()
    step = result.effect("x += 0.002 at x = 0.999").tidy()
    assert_allclose(slope.estimate, (high - low) / 0.002, rtol=1e-4, atol=1e-7)
    assert_allclose(slope.std_error, step.std_error / 0.002, rtol=1e-4)


@pytest.mark.parametrize("name", [n for n in MODELS if support.allows(SPECS[n], "se: cluster")])
def test_clusters_of_one_row_are_robust_errors(name):
    frame = DATA.assign(row=range(len(DATA)))
    robust, rows = (nbreg.regress(MODELS[name], frame, se=se) for se in ("robust", "cluster row"))
    # A quantile's robust errors take each score's expected square, and clusters the actual one.
    assert_allclose(robust.se, rows.se, rtol=0.15 if SPECS[name].quantile else 1e-7)


UNLIKE_DUMMIES = ("explore", "fixed_effects", "first_stage", "unit_root", "chow")
"""chow tests dummies and does not test absorbed effects. unit_root needs a time index."""
ASKED = [
    *(full(verb) for verb in REQUESTS if verb not in UNLIKE_DUMMIES),
    *("test: x", "test: v = 0 using lm", "effect: d at x = [0, 1]", "effect: x += sd, v -= 1"),
    *("effect: d as percent", "effect: x as elasticity", "versus: y ~ x"),
]


@pytest.mark.parametrize("line", ASKED)
@settings(max_examples=4, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 1000),
    effects=st.sampled_from([["firm"], ["firm", "year"]]),
    se=st.sampled_from(["classical", "robust", "hc3"]),
    weights=st.sampled_from([None, "w"]),
)
def test_with_effects_a_request_answers_as_with_dummies_or_is_refused(
    line, seed, effects, se, weights
):
    frame = panel(seed, 8, 8).sample(frac=0.9, random_state=seed)
    dummies = "".join(f" + C({effect})" for effect in effects)
    verb, _, text = line.partition(": ")

    def ask(ending, rival_ending):
        result = nbreg.regress(f"y ~ {RIGHT}{ending}", frame, se=se, weights=weights)
        return getattr(result, verb)(*filter(None, [text + rival_ending * ("y ~" in text)])).tidy()

    try:
        absorbed = ask(*[f" | {' + '.join(effects)}"] * 2)
    except nbreg.NbregError as error:
        assert "fixed effects" in str(error)
        return
    if verb == "predict":
        absorbed = absorbed[["estimate"]]
    expected = ask(dummies, dummies).loc[absorbed.index]
    if verb == "explain":  # what is held fixed is worded otherwise; the numbers are the same
        absorbed, expected = (
            t.sentence.str.findall(r"\d+\.\d+").to_frame() for t in (absorbed, expected)
        )
    pd.testing.assert_frame_equal(absorbed, expected[absorbed.columns], rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("verb", REQUESTS)
def test_each_request_completes_with_tab_and_has_a_docstring(verb, shell):
    from IPython.core.completer import provisionalcompleter

    shell.user_ns["m"] = nbreg.regress("y ~ x", DATA)
    with provisionalcompleter():
        offered = {c.text for c in shell.Completer.completions(f"m.{verb[:3]}", 5)}
    assert verb in offered
    assert len(shell.object_inspect(f"m.{verb}")["docstring"]) > 100


@pytest.mark.parametrize("unit", [1e-200, 1e200])
@pytest.mark.parametrize("cell", ["y ~ x + v | firm + year\nse: hc3", MODELS["selection"]])
def test_the_unit_of_the_weights_changes_nothing(cell, unit):
    plain = nbreg.regress(cell, DATA, weights="w")
    scaled = nbreg.regress(cell, DATA.assign(w=DATA.w * unit), weights="w")
    assert_allclose(scaled.tidy(), plain.tidy(), rtol=1e-7)
