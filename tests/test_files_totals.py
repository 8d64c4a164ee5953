"""Subtotals between the rows of data, and data that only looks like them."""

import numpy as np
import pandas as pd
import pytest
from sources import assert_same, refusal, survey

import nbreg

MODEL = "sales ~ educ"
REGIONS = ["North", "South", "West"]


@pytest.fixture(params=["d.csv", "d.csv[stream=70]", "d.xlsx"])
def save(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("nbreg.data.files.delimited._PART", 500)

    def write(frame):
        if request.param == "d.xlsx":
            frame.to_excel("d.xlsx", index=False)
        else:
            frame.to_csv("d.csv", index=False)
        return request.param

    return write


def plain(size):
    frame = survey(3 * size).assign(region=np.repeat(REGIONS, size), town="Ely")
    return frame[["region", "town", "educ", "sales"]]


def subtotalled(size, labels, how="sum", above=False):
    parts = []
    for region, rows in plain(size).groupby("region"):
        row = {column: label.format(region) for column, label in labels.items()}
        summary = pd.DataFrame([row | rows[["educ", "sales"]].agg(how).to_dict()])
        parts += [summary, rows] if above else [rows, summary]
    return pd.concat(parts)[rows.columns]


@pytest.mark.parametrize(
    ("labels", "how"),
    [
        ({"region": "Total {}"}, "sum"),
        ({"region": "{} Total"}, "sum"),
        ({"region": "Sub-total:"}, "sum"),
        ({"region": "{}", "town": "TOTAL"}, "mean"),
        ({"region": "{}", "town": "Ely Total"}, "sum"),
        ({"region": "Total for area {:.1}"}, "mean"),
        ({"region": "{} Average"}, "mean"),
        ({"region": "{} Ergebnis"}, "sum"),
        ({"region": "Average"}, "mean"),
        ({"region": "Mean"}, "mean"),
        ({"region": "Industry average"}, "mean"),
    ],
    ids=str,
)
def test_labelled_subtotals_far_from_both_ends(labels, how, save):
    message = refusal(MODEL, save(subtotalled(210, labels, how)[:-1]))
    assert "Row 212 " in message and "subtotal" in message


@pytest.mark.parametrize(("above", "row"), [(False, 10), (True, 2)])
@pytest.mark.parametrize("label", ["", "{}"])
def test_subtotals_are_known_by_their_sums(label, above, row, save):
    message = refusal(MODEL, save(subtotalled(8, {"region": label}, above=above)))
    assert f"Row {row} " in message and "subtotal" in message


@pytest.mark.parametrize(("label", "above"), [("{} Total", False), ("Total", False), ("{}", True)])
def test_cutting_off_the_grand_total_is_not_offered_while_subtotals_remain(label, above, save):
    grand = pd.DataFrame([{"region": "Total", **plain(210)[["educ", "sales"]].sum()}])
    frame = pd.concat([subtotalled(210, {"region": label}, above=above), grand])
    message = refusal(MODEL, save(frame))
    assert "subtotal" in message and "rows=" not in message


@pytest.mark.parametrize(
    ("column", "label", "rows"),
    [
        ("region", "TotalEnergies", [30]),
        ("region", "Total Wine", [30, 31]),
        ("region", "Total Recall", [30]),
        ("region", "Total System Services", [10, 30, 50]),
        ("region", "Above average", [10, 30, 50]),
        ("region", "Colgate Total", [30]),
        ("region", "Max", [30]),
        ("region", "Average", [30]),
        ("region", "Population, total", [30, 31]),
        ("town", "Population, total", [10, 30]),
        ("town", "Total loss", [30]),
    ],
    ids=str,
)
def test_firms_and_categories_are_data(column, label, rows, save):
    frame = plain(20)
    frame.loc[rows, column] = label
    assert_same(nbreg.regress(MODEL, save(frame)), nbreg.regress(MODEL, frame))


@pytest.mark.parametrize("towns", [{30: "Max"}, dict.fromkeys(range(0, 60, 3), "Average")], ids=len)
def test_names_and_ratings_beside_an_empty_cell_are_data(towns, save):
    frame = plain(20).assign(note=np.resize(["", "late", "late", "late", "late"], 60))
    frame.loc[list(towns), "town"] = list(towns.values())
    assert_same(nbreg.regress(MODEL, save(frame)), nbreg.regress(MODEL, frame))


@pytest.mark.parametrize("label", ["Total", "North Total", "Total North", "Industry total", "Sum"])
def test_a_row_of_totals_for_each_year_of_a_panel(label, save):
    frame = plain(210)
    frame.loc[210:212, "region"] = label
    assert "Row 212 " in refusal(MODEL, save(frame))


@pytest.mark.parametrize("label", ["", "All firms"])
def test_long_groups_are_known_by_their_sums(label, save):
    frame = subtotalled(210, {"region": label})
    message = refusal(MODEL, save(frame))
    assert "subtotal" in message and f"with {frame.educ.iloc[210]:g} in educ" in message


def test_a_grand_total_does_not_make_a_category_of_its_label(save):
    frame = subtotalled(20, {"region": "Total"}, "mean")
    assert "Row 22 " in refusal(MODEL, save(pd.concat([frame, frame[-1:]])))


def test_other_functions_of_excels_subtotal_command(save):
    assert "Row 22 " in refusal(MODEL, save(subtotalled(20, {"region": "{} Max"}, "max")))


def test_a_single_row_called_total_is_asked_about(save):
    frame = plain(20)
    frame.loc[30, "region"] = "Total"
    message = refusal(MODEL, save(frame))
    assert "Row 32 " in message
    keep = next(text for text in message.split('"') if "totals=keep" in text)
    assert_same(nbreg.regress(MODEL, keep), nbreg.regress(MODEL, frame))


def test_small_counts_add_up_by_chance(save):
    frame = plain(20).assign(educ=np.resize([1, 1, 2, 1, 2, 3], 60))
    assert_same(nbreg.regress(MODEL, save(frame)), nbreg.regress(MODEL, frame))
