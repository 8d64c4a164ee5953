"""Walks the table of docs/support.md: each pair works, or is refused with its reason."""

import re
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sources import assert_same

import nbreg
from nbreg.language.options import SE_KINDS
from nbreg.language.spec import REQUESTS

RIGHT = "d*x + x^2 + v"
ESTIMATORS = {
    "least squares": f"y ~ {RIGHT}",
    "fixed effects": f"y ~ {RIGHT} | firm",
    "2SLS": f"y ~ {RIGHT} | e ~ z + z^2",
    "logit, probit": f"yes ~ {RIGHT}\nfamily: probit",
    "Poisson": f"times ~ {RIGHT}\nfamily: poisson",
    "reliability": f"y ~ {RIGHT}\nreliability: v = 0.9",
}
ARGUMENTS = {
    "cluster": "firm",
    "hac": "2",
    "driscoll-kraay": "2",
    "test": "d = d:x = 0",
    "estimate": "v / x",
    "chow": "v > 0",
    "versus": ". ~ . + w",
    "effect": "x",
    "turning": "x at d = 0",
    "crossing": "d over x",
    "predict": "x = 1",
    "partial": "v",
    "omit": "v",
    "sensitivity": "v",
    "plot": "coefficients",
}


def panel(seed=0, firms=20, years=12):
    rng = np.random.default_rng(seed)
    firm, year = np.divmod(np.arange(firms * years), years)
    x, v, z, u = rng.normal(size=(4, len(firm)))
    d, x = rng.integers(0, 2, len(firm)), x + rng.normal(size=firms)[firm] / 2
    index = 0.3 * x - 0.1 * x**2 + 0.4 * d - 0.2 * d * x + 0.3 * v
    return pd.DataFrame(
        {
            **{"firm": firm, "year": year, "x": x, "v": v, "z": z, "d": d, "e": z + u / 2},
            "w": rng.uniform(0.5, 2, len(firm)),
            "y": index + u + rng.normal(size=len(firm)) + firm / firms,
            "yes": 1 * (index + u > 0),
            "times": rng.poisson(np.exp(index)),
        }
    )


DATA = panel()


def documented():
    text = (Path(__file__).parent.parent / "docs" / "support.md").read_text(encoding="utf-8")
    rows = [line.strip("|").split("|") for line in text.splitlines() if line.startswith("|")]
    header = [cell.strip() for cell in rows[0][1:]]
    return [
        (line, estimator, mark.strip())
        for label, *marks in rows[2:]
        for line in re.findall(r"`(.+?)`", label) or label.strip().split(", ")
        for estimator, mark in zip(header, marks, strict=True)
    ]


TABLE = documented()


def full(line):
    """A row's label as a line of a cell."""
    key, _, value = line.partition(": ")
    if key == "se":
        return f"{line} {ARGUMENTS.get(value, '')}\npanel: firm, year"
    if value.partition(" ")[0] in ("effect", "partial"):
        return f"{line} v"
    return f"{key}: {ARGUMENTS[key]}" if key in ARGUMENTS and not value else line


def test_the_table_has_every_request_and_kind_of_error():
    lines = {line for line, _, _ in TABLE}
    assert {line.partition(":")[0] for line in lines} >= set(REQUESTS)
    assert lines >= {f"se: {kind}" for kind in SE_KINDS if kind != "hc1"}
    assert {estimator for _, estimator, _ in TABLE} == set(ESTIMATORS)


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


@pytest.mark.parametrize(("line", "estimator", "mark"), TABLE)
def test_each_pair_works_or_is_refused(line, estimator, mark, sources):
    cell = ESTIMATORS[estimator]
    if line in sources:
        assert mark == "yes"
        assert_same(nbreg.regress(cell, sources[line]), nbreg.regress(cell, DATA), rtol=1e-6)
    elif mark == "no":
        with pytest.raises(nbreg.NbregError, match=r"cannot go with .+: .+|has no .+\. .+"):
            nbreg.regress(f"{cell}\n{full(line)}", DATA)
    elif line == "explore":
        result = nbreg.regress(cell, DATA)
        assert_same(result.explore().result, result)
    else:
        result = nbreg.regress(f"{cell}\n{full(line)}", DATA)
        assert np.isfinite(result.tidy()).all(axis=None)
        assert len(result.answers) == (line.partition(":")[0] in REQUESTS)
        assert all(len(answer.tidy()) and answer.report().parts for answer in result.answers)


ASKED = [
    *(full(verb) for verb in REQUESTS if verb not in ("explore", "fixed_effects", "first_stage")),
    *("test: x", "test: v = 0 using lm", "effect: d at x = [0, 1]", "effect: x += sd, v -= 1"),
    *("effect: d as percent", "effect: x as elasticity", "chow: d slopes", "versus: y ~ x"),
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
