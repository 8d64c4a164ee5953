"""`decimals`, `show: ratios`, and what a table leaves unsaid."""

import re

import numpy as np
import pytest

from nbreg import NbregError, compare, regress

LOGIT = "inlf ~ educ + kidslt6\nfamily: logit"


def row(output, label):
    return next(cells[1:] for cells in output.report().parts[0].body if cells[0].text == label)


@pytest.mark.parametrize("decimals", [2, 5])
@pytest.mark.parametrize("more", ["", "\n. ~ . + bdrms\nshow: se, t, p, ci, mean"])
def test_every_cell_has_the_same_decimals(decimals, more):
    result = regress(f"price ~ lotsize + sqrft{more}", "hprice1", digits=3)
    table = result.update(decimals=decimals).report().parts[0]
    texts = " ".join(cell.text for cells in table.body for cell in cells[1:])
    assert {len(digits) for digits in re.findall(r"\.(\d+)", texts)} == {decimals}
    assert str(result.update(decimals=decimals).update(digits=3)) == str(result)


def test_no_decimals():
    assert row(regress("price ~ sqrft\ndecimals: 0", "hprice1"), "Intercept")[0].text == "11"


@pytest.mark.parametrize(
    ("cell", "heading"),
    [(LOGIT, "Odds ratio"), ("kidsge6 ~ educ\nfamily: poisson", "Rate ratio")],
)
def test_ratios_have_the_coefficients_test_and_interval(cell, heading):
    result = regress(cell, "mroz", show="ratios")
    b, se, z, p, low, high = regress(cell, "mroz").tidy().loc["educ"]
    expected = [np.exp(b), np.exp(b) * se, z, p, np.exp(low), np.exp(high)]
    assert [cell.value for cell in row(result, "educ")] == pytest.approx(expected)
    assert heading in str(result) and result.coef["educ"] == b


def test_thresholds_are_no_ratios():
    result = regress("kidslt6 ~ educ\nfamily: ordered logit\nshow: ratios", "mroz")
    assert row(result, "cut[1]")[0].value == result.coef["cut[1]"]
    assert row(result, "educ")[0].value == pytest.approx(np.exp(result.coef["educ"]))


def test_a_model_without_ratios_is_refused_or_keeps_its_coefficients():
    with pytest.raises(NbregError, match="show: ratios needs"):
        regress("inlf ~ educ\nfamily: probit\nshow: ratios", "mroz")
    logit, linear = regress(LOGIT, "mroz"), regress("inlf ~ educ", "mroz")
    both = compare(logit, linear, show="ratios")
    expected = [np.exp(logit.coef["educ"]), linear.coef["educ"]]
    assert [cell.value for cell in row(both, "educ")] == pytest.approx(expected)
    assert any("odds ratios" in note and "(column 1)" in note for note in both.notes)


@pytest.mark.parametrize("more", ["", "lwage ~ educ\n"])
def test_a_weak_instrument_is_warned_of_once(more):
    result = regress(f"{more}lwage ~ exper | educ ~ nearc2\nwhere: south == 1", "card")
    asking = regress(f"{result.spec}\nfirst_stage\ndiagnose", "card")
    assert " ".join(str(asking).split()).count("is weak") == 1
    assert "is weak" in str(result.first_stage())


def test_what_goes_unsaid():
    assert (
        len(str(regress("wage ~ educ + exper", "wage1").test("educ = exper = 0")).split("\n")) <= 9
    )
    assert "Sums of squares" not in str(regress("wage ~ educ\nse: cluster numdep", "wage1"))
    both = regress("wage ~ educ\n. ~ .\n  center: educ = 12", "wage1")
    assert [cell.text for cell in row(both, "educ centred at")] == ["None", "12"]


@pytest.mark.parametrize(
    "lines",
    [
        "describe\ncollinearity\nstandardize\ninfluence\ndiagnose\nchow: city\npartial: educ",
        "omit: exper\nsensitivity: educ\nversus: . ~ . + age\npredict: educ = 12\ntest: educ = 0",
        "  | huswage ~ husage\nfirst_stage",
    ],
)
def test_the_tables_of_requests_follow_decimals(lines):
    formula = "lwage ~ educ + exper" + ("" if "|" in lines else "\n")
    parts = regress(f"{formula}{lines}\ndecimals: 5", "mroz").report().parts
    for table in (part for part in parts if hasattr(part, "body")):
        texts = " ".join(c.text for cells in table.body for c in cells[1:] if c.value is not None)
        decimals = {len(digits) for digits in re.findall(r"\.(\d+)\b(?!%)", texts)}
        assert decimals == {5}, table.title
