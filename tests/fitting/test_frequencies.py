"""Frequency weights give what the data gives with each row repeated, all through the registry."""

import re
from functools import cache

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import support
from numpy.testing import assert_allclose
from same import assert_same, refusal
from support import FEATURES, MODELS, RIGHT
from test_support import ASKED, SPECS, panel, with_feature

import nbreg
from nbreg.language.cells import parse
from nbreg.registry import REQUESTS

COUNTED = panel(years=8).assign(n=np.random.default_rng(1).integers(0, 5, 160))
COUNTED["row"] = COUNTED.index
WEIGHTS = "weights: frequency n"
PAIRS = [
    (feature, name)
    for name, spec in SPECS.items()
    for feature in FEATURES
    if support.allows(spec, feature) and not feature.startswith(("weights", "fixed effects"))
]


def repeated(frame):
    return frame.loc[frame.index.repeat(frame.n)]


def assert_as_repeated(cell, frame=COUNTED):
    """A panel's rows cannot be repeated, so that line goes with the weights alone."""
    counted = nbreg.regress(f"{cell}\n{WEIGHTS}", frame)
    expected = nbreg.regress(cell.replace("\npanel: firm, year", ""), repeated(frame))
    assert_same(counted, expected, 1e-6)
    for answer, twin in zip(counted.answers, expected.answers, strict=True):
        assert_same_answer(answer, twin)


def assert_same_answer(answer, twin):
    table = twin.tidy()
    if len(table) == COUNTED.n.sum():  # an answer for each row
        table = table[~table.index.duplicated()]
    pd.testing.assert_frame_equal(answer.tidy(), table, rtol=1e-5, atol=1e-8)
    if len(table) == len(twin.tidy()):  # The sentences and any further tables have numbers too.
        texts = (re.sub(r".* rows dropped: .*", "", str(each)) for each in (answer, twin))
        printed = (re.findall(r"\d[\d,.]*\d", text) for text in texts)
        assert next(printed) == next(printed)


@cache
def both(name):
    cell = MODELS[name]
    return nbreg.regress(f"{cell}\n{WEIGHTS}", COUNTED), nbreg.regress(cell, repeated(COUNTED))


@pytest.mark.parametrize(("feature", "name"), PAIRS)
def test_each_pair_equals_the_repeated_rows_or_is_refused(feature, name):
    cell = with_feature(name, feature)
    verb, _, text = cell.splitlines()[-1].partition(": ")
    spec = parse(f"{MODELS[name]}\n{WEIGHTS}").specs[0]
    if not (support.allows(spec, feature) and support.allows(spec, "weights")):
        assert "cannot go with" in refusal(f"{cell}\n{WEIGHTS}", COUNTED)
    elif feature == "explore":
        assert_same(both(name)[0].explore().result, both(name)[1], 1e-6)
    elif feature == "se: bootstrap":  # The draws are other ones, from the same distribution.
        counted, expected = nbreg.regress(f"{cell}\n{WEIGHTS}", COUNTED), both(name)[1]
        expected = expected.update(se="bootstrap", draws=counted.spec.draws)
        assert_allclose(counted.coef, expected.coef, rtol=1e-6)
        assert abs(np.log(counted.se / expected.se).mean()) < 0.2
    elif verb in REQUESTS:
        assert_same_answer(*(getattr(fit, verb)(*filter(None, [text])) for fit in both(name)))
    else:
        assert_as_repeated(cell)


@pytest.mark.parametrize("se", ["classical", "hc3", "cluster firm"])
def test_the_forms_of_requests_follow_each_kind_of_error(se):
    spec = parse(f"y ~ x\n{WEIGHTS}").specs[0]
    lines = [line for line in ASKED if support.allows(spec, line.partition(":")[0])]
    assert_as_repeated("\n".join([f"y ~ {RIGHT}", f"se: {se}", *lines]))


@pytest.mark.parametrize(
    "cell",
    [
        "y ~ d*x + d*v\ncenter: x, v = median\neffect: x at v = median\nexplain",
        "y ~ zscore(x) + mean(v, by=firm) + I(z - mean(z))",
        "y ~ x\nwhere: x > mean(x) and v < mean(v, by=firm) + 1 and zscore(z) < 1",
        "log(times + 1) ~ x + v\npredict: x = 1\npredict: x = 1, v = 0",
        "y ~ x | firm + year\nse: cluster firm, year",
        "y ~ x | firm + year\nse: hc2",
        "y ~ x | pair + year\nse: robust",
        "times ~ x | pair\nfamily: poisson\nse: robust",
        "y ~ x + I(row == 1) + I(row == 8)\nse: robust",
        "y ~ x | e ~ z + v\nse: robust\ndiagnose\nfirst_stage",
        "y ~ x\nse: cluster row within region",
        "y ~ winsor(x, 0.1)\nse: robust\ndescribe: x, v by d",
        "yes ~ d*x + v\nfamily: logit\neffect: d where v > 0\ntest: x = v = 0 using lr",
    ],
)
def test_averages_singletons_and_leverage_count_observations(cell):
    assert_as_repeated(cell, COUNTED.assign(pair=COUNTED.row // 2))


@pytest.mark.parametrize(
    "lines",
    [
        "y ~ lag(x)",
        "y ~ x\nwhere: diff(x) > 0",
        "y ~ x\nby: lag(x) > 0",
        "y ~ x\nse: hac 1",
        "y ~ x\nse: driscoll-kraay 1",
    ],
)
def test_repeated_rows_have_no_order_in_time(lines):
    message = refusal(f"{lines}\npanel: firm, year\n{WEIGHTS}", COUNTED)
    assert "cannot go with frequency weights" in message


@pytest.mark.parametrize("cell", ["y, v ~ x", "y ~ x\nby: d", "y, v ~ x\nadjust: romano-wolf"])
def test_the_columns_of_a_comparison_count_observations(cell):
    counted = nbreg.regress(f"{cell}\n{WEIGHTS}", COUNTED)
    expected = nbreg.regress(cell, repeated(COUNTED))
    pd.testing.assert_frame_equal(counted.tidy(), expected.tidy())
    assert_same(counted.across("x"), expected.across("x"))


def test_counts_cost_no_memory():
    many = nbreg.regress("y ~ x\nse: hc0\nweights: frequency n * 10^10", COUNTED)
    few = nbreg.regress("y ~ x\nse: hc0", repeated(COUNTED))
    assert many.glance()["n"] == COUNTED.n.sum() * 10**10
    assert_allclose(many.se * 10**5, few.se)


def test_data_past_memory_is_counted_alike(tmp_path):
    COUNTED.to_parquet(tmp_path / "d.parquet")
    cell = "y ~ d*x | firm\ncenter: x\nse: robust\neffect: d"
    expected = nbreg.regress(cell, repeated(COUNTED))
    for source in (f"{tmp_path}/d.parquet[stream=50]", dd.from_pandas(COUNTED, npartitions=3)):
        result = nbreg.regress(f"{cell}\n{WEIGHTS}", source)
        assert_same(result, expected)
        assert_same(result.answers[0], expected.answers[0])


@pytest.mark.parametrize(
    ("weight", "cause"), [("n / 2", "whole number"), ("n - 1", "negative"), ("n * 1e30", "add up")]
)
def test_a_frequency_is_a_count(weight, cause):
    assert cause in refusal(f"y ~ x\nweights: frequency {weight}", COUNTED)
