"""What `save` must not replace, and what a data format must hold."""

import os

import numpy as np
import openpyxl
import pandas as pd
import pytest
from same import survey

import nbreg
from nbreg import NbregError
from nbreg.display import sheets

FRAME = survey(200).assign(town=np.arange(200) % 40)
OUTPUTS = {
    "result": lambda data: nbreg.regress("wage ~ educ", data),
    "update": lambda data: nbreg.regress("wage ~ educ", data).update(se="robust"),
    "model": lambda data: nbreg.Model("wage ~ educ", data),
    "answer": lambda data: nbreg.regress("wage ~ educ", data).test("educ = 0"),
    "answer in a cell": lambda data: nbreg.regress("wage ~ educ\ndescribe", data).answers[0],
    "plot": lambda data: nbreg.regress("wage ~ educ", data).plot(),
    "explorer": lambda data: nbreg.regress("wage ~ educ", data).explore(),
    "comparison": lambda data: both(data),
    "joint answer": lambda data: both(data).test("educ = 0"),
    "joint plot": lambda data: both(data).plot("coefficients"),
    "new rows": lambda data: nbreg.regress("wage ~ educ", FRAME).predict(data),
    "joint new rows": lambda data: both(FRAME).predict(data),
    "rival": lambda data: nbreg.regress("wage ~ size", FRAME).versus(both(data)[1]),
}


def both(data):
    return nbreg.compare(nbreg.regress("wage ~ educ", FRAME), nbreg.regress("wage ~ educ", data))


def assert_kept(output, path, words):
    before = path.read_bytes()
    with pytest.raises(NbregError, match=words):
        output.save(path)
    assert path.read_bytes() == before


@pytest.fixture
def data(tmp_path):
    FRAME.to_csv(tmp_path / "data.csv", index=False)
    return tmp_path / "data.csv"


@pytest.mark.parametrize("kind", OUTPUTS)
def test_no_output_replaces_its_data(kind, data):
    output = OUTPUTS[kind](data)
    assert_kept(output, data, "computed from")
    data.with_name("out.csv").write_text("old")
    output.save(data.with_name("out.csv"))
    assert data.with_name("out.csv").read_bytes() != b"old"


def test_the_data_is_known_by_any_name(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    m = nbreg.regress("wage ~ educ", "data.csv[stream]")
    (tmp_path / "sub").mkdir()
    monkeypatch.chdir("sub")
    os.symlink(data, "soft.tex")
    os.link(data, "hard.csv")
    for name in ("../data.csv", "soft.tex", "hard.csv"):
        assert_kept(m, tmp_path / "sub" / name, "computed from")


def test_no_part_of_the_data_is_replaced(tmp_path):
    import dask.dataframe as dd

    for part in (0, 1):
        FRAME[part::2].to_csv(tmp_path / f"part{part}.csv", index=False)
        FRAME[part::2].to_parquet(tmp_path / f"part{part}.parquet")
    m = nbreg.regress("wage ~ educ", dd.read_csv(tmp_path / "part*.csv").assign(one=1))
    assert_kept(m, tmp_path / "part1.csv", "computed from")
    os.symlink(tmp_path / "part1.parquet", tmp_path / "link.csv")
    assert_kept(nbreg.regress("wage ~ educ", tmp_path), tmp_path / "link.csv", "computed from")


def test_only_a_workbook_that_holds_nothing_but_a_saved_table_is_replaced(tmp_path):
    m, path = nbreg.regress("wage ~ educ", FRAME), tmp_path / "book.xlsx"
    m.save(path)
    m.update(title="Second").save(path)
    book = openpyxl.load_workbook(path)
    assert book.active["A1"].value == "Second"
    book.create_sheet("Mine")
    book.save(path)
    assert_kept(m, path, "did not write")
    FRAME.to_excel(path, sheet_name="Table")
    assert_kept(m, path, "did not write")
    path.write_bytes(b"locked with a password")
    assert_kept(m, path, "did not write")


def numbers_by_label(path):
    read = pd.read_csv if path.suffix == ".csv" else pd.read_excel
    cells = read(path, header=None, dtype=str)
    assert not cells[0].str.contains("The first|highest|largest Cook").any()
    rows = cells[cells[0].str.fullmatch(r"\d+", na=False)]
    return rows.astype(float).set_index(0)


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_data_formats_hold_every_row(ending, tmp_path):
    path, m = tmp_path / f"out.{ending}", nbreg.regress("wage ~ educ | town", FRAME)
    new = FRAME.assign(educ=FRAME.educ.mask(FRAME.index == 150))
    predicted = nbreg.regress("wage ~ educ", FRAME).predict(new)
    for output, expected in (
        (predicted, predicted.tidy().drop(columns=["statistic", "p_value"])),
        (m.influence(), m.influence().tidy()),
        (m.fixed_effects(), m.fixed_effects("town").tidy()),
        (nbreg.regress("wage ~ educ | town\ninfluence", FRAME), m.influence().tidy()),
    ):
        output.save(path)
        saved = numbers_by_label(path)
        assert list(saved.index) == list(expected.index)
        np.testing.assert_allclose(saved.iloc[:, : expected.shape[1]], expected, rtol=1e-14)


def test_labels_past_the_screen_stay_text(tmp_path):
    predicted = nbreg.regress("wage ~ educ", FRAME).predict(FRAME.rename(index={99: "=1+1"}))
    predicted.save(tmp_path / "p.csv")
    assert "\n'=1+1," in (tmp_path / "p.csv").read_text("utf-8")
    predicted.save(tmp_path / "p.xlsx")
    column = openpyxl.load_workbook(tmp_path / "p.xlsx").active["A"]
    assert [cell.data_type for cell in column if cell.value == "=1+1"] == ["s"]


@pytest.mark.parametrize("room", [100, 201])
def test_more_rows_than_a_sheet_holds_are_refused(room, tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "_SHEET_ROWS", room)
    with pytest.raises(NbregError, match=r"Save it as \.csv"):
        nbreg.regress("wage ~ educ", FRAME).influence().save(tmp_path / "i.xlsx")


@pytest.mark.parametrize("name", ["a\0.tex", "~no such user/a.tex", "a" * 5000 + "/b.tex"])
def test_an_impossible_name_to_save_under_is_refused(small, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(nbreg.NbregError, match="Cannot save"):
        nbreg.regress("y ~ x", small).save(name)
