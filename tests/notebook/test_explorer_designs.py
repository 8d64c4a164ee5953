"""The explorer's slider for a bandwidth, and its button for a specification curve."""

import re

import numpy as np
import pandas as pd
import pytest
from hands import WidgetDriver
from numpy.testing import assert_allclose

import nbreg

X, NOISE = np.random.default_rng(0).normal(size=(2, 600))
SCORES = pd.DataFrame({"x": X, "y": X**3 + (X >= 0) + NOISE / 2})


def test_the_bandwidth_slider_refits_and_its_marker_lies_on_the_curve():
    result = nbreg.regress("y ~ jump(x, 0)", SCORES, bandwidth="0.5, 1")
    hands = WidgetDriver(result.explore())
    hands.set("Bandwidth", 1.2)
    expected = result.update(bandwidth=(1.2, 2.4))
    assert_allclose(hands.explorer.result.tidy(), expected.tidy())
    assert "bandwidth: 1.2, 2.4" in hands.cell
    picture = hands.markup("picture")
    x, low, high = re.search(r'marker"><path d="M(\S+) (\S+)V([^"]+)"', picture).groups()
    y = re.search(r'cy="([^"]+)"', picture)[1]
    assert all(f"{x},{height}" in picture for height in (y, low, high))
    hands.click("optimal")
    assert_allclose(hands.explorer.result.tidy(), result.update(bandwidth=None).tidy())
    hands.click("Undo")
    assert hands.first("Bandwidth").value == 1.2
    hands.set("Add regressor", "x")
    hands.set("jump(x, 0)", False)
    assert "Bandwidth" not in hands.all()


def test_the_button_varies_the_regressors_that_were_tried():
    hands = WidgetDriver(nbreg.regress("lwage ~ educ + educ^2", "wage1").explore())
    assert "Vary the controls" not in hands.all()
    hands.set("Add regressor", "tenure + female*married")
    hands.set("tenure", False)
    hands.set("Vary the controls", True)
    assert "vary: educ over tenure, female + married + female:married" in hands.cell
    assert "In 4 models the coefficient of educ" in hands.read("answers")
    assert "<img" in hands.markup("answers")
    hands.click("Undo")
    assert not hands.read("answers")
    assert not hands.first("Vary the controls").value


@pytest.mark.parametrize(
    ("cell", "offered", "refused"),
    [
        ("wage ~ educ", "hc3", "hac 2"),
        ("married ~ educ\nfamily: ordered logit", "robust", "hc3"),
        ("wage ~ jump(exper, 15)\nbandwidth: 9", "hc0", "bootstrap"),
        ("wage ~ educ\nse: cluster numdep", "cluster numdep using cr2", "hac 2"),
        ("wage ~ educ\nse: cluster numdep, tenure", "hc2", "cluster numdep, tenure using cr2"),
    ],
)
def test_only_the_errors_that_the_model_allows_are_offered(cell, offered, refused):
    m = nbreg.regress(cell, "wage1")
    hands = WidgetDriver(m.explore())
    kinds = hands.first("Kind of errors").options
    assert offered in kinds and refused not in kinds
    with pytest.raises(nbreg.NbregError):
        m.update(se=refused)
    hands.set("Kind of errors", offered)
    assert str(hands.explorer.spec.se) == offered
