"""`keep`, `drop` and `labels` reach every row, and leave the levels of the data alone."""

import numpy as np
import pandas as pd
import pytest

import nbreg

ORDERED = "pctstck ~ choice + age\nfamily: ordered logit\n"
LEVELS = ["a", "clerk, x grade", "b] x", "c): x", "x at z = 2"]


@pytest.fixture(scope="module")
def data():
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(generator.normal(size=(100, 4)), columns=["y", "x", "z", "p = x, z"])
    return frame.assign(job=LEVELS * 20)


@pytest.mark.parametrize("key", ["keep", "drop"])
def test_a_threshold_that_the_model_lacks_is_refused(key):
    with pytest.raises(nbreg.NbregError, match=rf"{key} names cut\[3\], which has no coeff"):
        nbreg.regress(f"{ORDERED}{key}: cut[3]", "pension")
    with pytest.raises(nbreg.NbregError, match="which has no coefficient"):
        nbreg.regress(f"{ORDERED}{key}: cut[2]", "pension").update(**{key: "cut[3]"})


def test_labels_rename_the_thresholds_and_lambda():
    m = nbreg.regress(ORDERED + 'labels: cut = "Threshold", cut[2] = "Top"', "pension")
    assert "\nThreshold[1]  " in str(m) and "\nTop  " in str(m)
    assert "Top =" in str(m.equation())
    cell = 'lwage ~ educ\nselection: inlf ~ educ + kidslt6\nlabels: lambda = "Mills ratio"'
    assert "\nMills ratio  " in str(nbreg.regress(cell, "mroz"))


def test_the_label_of_a_column_called_cut_is_not_that_of_the_thresholds(data):
    graded = data.assign(cut=np.digitize(data.y, [-0.5, 0.5]))
    shown = str(nbreg.regress("cut ~ x", graded, family="ordered logit", labels={"cut": "Grade"}))
    assert "regression of Grade" in shown and "\ncut[1]  " in shown


@pytest.mark.parametrize("line", ["keep: choice", "drop: age"])
@pytest.mark.parametrize(
    ("models", "row"),
    [
        ("prftshr ~ choice + age\nfamily: logit\n", "\n{}  "),
        (ORDERED, "\nP(pctstck = 50): {}  "),
        ("pctstck ~ choice\n" + ORDERED, "\nP(pctstck = 50): {}  "),
    ],
)
def test_keep_and_drop_pick_among_the_effects(models, row, line):
    shown = str(nbreg.regress(f"{models}show: effects\n{line}", "pension"))
    effects = shown.rpartition("Average effects")[2]
    assert row.format("choice") in effects and row.format("age") not in effects


def test_labels_leave_levels_and_other_names_as_they_are(data):
    m = nbreg.regress("y ~ x*job + z + `p = x, z`", data, labels={"x": "Ex", "z": "Zed"})
    for level in LEVELS[1:]:
        assert f"\njob[{level}]  " in str(m.effect("job"))
        assert f"\nEx at job = {level}, Zed = 1  " in str(m.effect(f'x at job = "{level}", z = 1'))
    assert "\np = x, z  " in str(m.effect("`p = x, z`"))


def test_an_equation_brackets_a_sum_and_nothing_else(data):
    m = nbreg.regress("y ~ x + log(z^2 + 1)", data, labels={"x": "(a) × b + c"})
    assert " ((a) × b + c) " in str(m.equation()) and "(log" not in str(m.equation())


def test_one_null_has_one_row_whatever_its_statistics():
    cell = "inlf ~ educ\ninlf ~ educ\n    family: logit\ntest: educ = 0"
    models = nbreg.regress(cell, "mroz")
    rows = [line.split() for line in str(models).splitlines()]
    t, z = (m.tidy().loc["educ", "statistic"] for m in (models[0], models[1]))
    assert ["Test:", "educ", "=", "0", f"{t:.2f}**", f"{z**2:.2f}**"] in rows
    assert ["Distribution", "t", "χ²"] in rows
