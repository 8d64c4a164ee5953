"""Naming the data, and files other than text."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import rdata
import xlsxwriter
from same import assert_same, refusal, survey

import nbreg
from nbreg.sources.open import open_data

MODEL = "wage ~ educ + log(sales) + region\nse: cluster firm"
FRAME = survey()


def for_r(frame):
    return frame.astype(
        dict.fromkeys(frame.select_dtypes(exclude=["number", "bool"]), "string[python]")
    )


WRITERS = {
    "d.csv": lambda frame, path: frame.to_csv(path, index=False),
    "d.dta": lambda frame, path: frame.to_stata(path, write_index=False, version=118),
    "d.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "d.feather": lambda frame, path: frame.to_feather(path),
    "d.sav": lambda frame, path: pyreadstat.write_sav(frame, path),
    "d.rds": lambda frame, path: rdata.write_rds(path, for_r(frame)),
    "d.RData": lambda frame, path: rdata.write_rda(path, {"d": for_r(frame)}),
    "d.parquet": lambda frame, path: frame.to_parquet(path),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=WRITERS)
def file(request):
    WRITERS[request.param](FRAME, request.param)
    return request.param


def opened(data, **variables):
    return open_data(data, ["wage"], variables.get)


def test_every_kind_gives_the_frames_result(file):
    assert_same(nbreg.regress(MODEL, file), nbreg.regress(MODEL, FRAME))
    assert nbreg.regress("Wage ~ EDUC", Path(file)).coef["EDUC"] == pytest.approx(
        np.polyfit(FRAME.educ, FRAME.wage, 1)[0]
    )


def test_empty_cut_off_and_wrong_files(file):
    whole = Path(file).read_bytes()
    for content in (b"", whole[: len(whole) * 3 // 4], b"\x89PNG\r\n\x1a\n" + bytes(range(256))):
        Path(file).write_bytes(content)
        assert file in refusal(MODEL, file)


def test_a_model_keeps_its_data_or_says_that_the_file_changed(file, monkeypatch):
    model = nbreg.Model("wage ~ educ", file)
    unmoved = nbreg.regress("wage ~ educ", file)
    monkeypatch.chdir("..")
    assert "size" in unmoved.update(". ~ . + size").coef
    WRITERS[file](survey(seed=1), unmoved.fit.sample.source.address.path)
    result = model.fit()
    assert_same(result, nbreg.regress("wage ~ educ", FRAME))
    with pytest.raises(nbreg.NbregError, match="has changed"):
        result.update(". ~ . + size")


def test_a_name_is_a_variable_then_a_file_then_textbook_data():
    Path("wage1").mkdir()
    assert opened("wage1").title == "wage1 (textbook data)"
    assert opened("wage1").labels["educ"] == "years of education"
    FRAME.to_parquet("wage1/0.parquet")
    assert opened("wage1").title == "wage1 (file)"
    assert opened("wage1", wage1=FRAME).title == "wage1 (notebook variable)"
    assert opened("path", path=Path("wage1/0.parquet")).title.endswith("0.parquet (file)")
    assert opened(FRAME).reference == "FRAME"


def test_textbook_dots_are_missing():
    assert nbreg.regress("math12 ~ hsgrad", "catholic").glance()["n"] == 5970


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("wage3", "did you mean wage2"),
        ("e.csv", "did you mean d.csv?"),
        ("d.csv[decimal=dot]", "decimal=point or decimal=comma"),
        ("d.csv[decimals=comma]", "did you mean decimal?"),
        ("d.csv[encoding=klingon]", "no text encoding"),
        ("d.csv[2023]", "no sheet"),
        ("d.csv[stream, memory]", "either"),
        ("d.pkl", "can run code"),
        (".", "no Parquet files"),
        ("https://localhost/d.csv", "web address"),
        ([1, 2], "list"),
    ],
)
def test_data_that_cannot_be_opened(data, cause):
    FRAME.to_csv("d.csv")
    FRAME.to_pickle("d.pkl")
    assert cause in refusal(MODEL, data)


@pytest.mark.parametrize(("name", "module"), [("d.xlsx", "python_calamine"), ("d.rds", "rdata")])
def test_a_missing_extra_gives_the_install_command(name, module, monkeypatch):
    WRITERS[name](FRAME, name)
    monkeypatch.setitem(sys.modules, module, None)
    assert f"pip install {module.replace('_', '-')}" in refusal(MODEL, name)


def test_new_permissions_are_no_change(file):
    m = nbreg.regress("wage ~ educ", file)
    Path(file).chmod(0o444)
    assert "size" in m.update(". ~ . + size").coef


def test_every_kind_takes_codes_for_missing_values_and_refuses_totals(file):
    WRITERS[file](FRAME.assign(educ=FRAME.educ.mask(FRAME.index < 3, 999)), file)
    assert_same(nbreg.regress(MODEL, f"{file}[missing=999]"), nbreg.regress(MODEL, FRAME[3:]))
    numbers = FRAME[["wage", "sales"]]
    WRITERS[file](pd.concat([numbers, numbers.sum().to_frame().T], ignore_index=True), file)
    assert "totals" in refusal("wage ~ sales", file)


def test_sas_transport():
    pyreadstat.write_xport(FRAME[["wage", "educ"]], "d.xpt", column_labels=["Hourly wage", None])
    m = nbreg.regress("wage ~ educ", "d.xpt")
    assert_same(m, nbreg.regress("wage ~ educ", FRAME))
    assert "Hourly wage" in m.describe().to_html()


def test_spss_labels_and_declared_missing_values():
    frame = FRAME.assign(job=np.resize([1.0, 2, 9], 60), educ=FRAME.educ.mask(FRAME.index < 3, 98))
    pyreadstat.write_sav(
        frame,
        "d.sav",
        variable_value_labels={"job": {1: "shop", 2: "farm", 9: "Refused"}},
        missing_ranges={"job": [9], "educ": [{"lo": 97, "hi": 99}]},
    )
    m = nbreg.regress("wage ~ job + educ", "d.sav")
    expected = nbreg.regress("wage ~ job + educ", frame[3:].query("job < 9"))
    assert list(m.coef.index) == ["Intercept", "job[farm]", "educ"]
    assert list(m.coef[1:]) == pytest.approx(list(expected.coef[1:]))


@pytest.mark.parametrize("code", [99, -1])
def test_a_labelled_code_is_no_amount(code):
    frame = FRAME.assign(educ=FRAME.educ.mask(FRAME.index < 3, code))
    frame.to_stata("d.dta", version=118, value_labels={"educ": {code: "Refused"}})
    assert "Refused" in refusal("wage ~ educ", "d.dta")
    expected = nbreg.regress("wage ~ educ", FRAME[3:])
    assert_same(nbreg.regress("wage ~ educ", f"d.dta[missing={code}]"), expected)
    assert_same(nbreg.regress("wage ~ educ", "d.dta", where=f"educ != {code}"), expected)


def test_stata_quarters_are_a_trend_and_dates():
    frame = FRAME.assign(q=pd.date_range("2000", periods=60, freq="QS"))
    frame.to_stata("d.dta", version=118, convert_dates={"q": "tq"})
    counted = nbreg.regress("wage ~ q + lag(educ)", frame.assign(q=range(160, 220)), time="q")
    assert_same(nbreg.regress("wage ~ q + lag(educ)", "d.dta", time="q"), counted)
    assert_same(nbreg.regress("wage ~ year(q)", "d.dta"), nbreg.regress("wage ~ year(q)", frame))


def test_an_r_file_with_two_frames():
    rdata.write_rda("d.RData", dict.fromkeys("ab", for_r(FRAME)))
    assert "a and b" in refusal(MODEL, "d.RData")


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
@pytest.mark.parametrize("suffix", ["xls", "ods"])
def test_other_workbooks(suffix, tmp_path):
    FRAME.to_excel("d.xlsx", index=False)
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    subprocess.run(["soffice", profile, "--headless", "--convert-to", suffix, "d.xlsx"], check=True)
    assert_same(nbreg.regress(MODEL, f"d.{suffix}"), nbreg.regress(MODEL, FRAME))


def test_a_typo_is_answered_from_the_sheet_of_data():
    with pd.ExcelWriter("d.xlsx") as book:
        codebook = pd.DataFrame({"Variable": FRAME.columns, "Meaning": "see the survey"})
        codebook.to_excel(book, sheet_name="Codebook", index=False)
        FRAME.to_excel(book, sheet_name="Data", index=False)
    assert "did you mean educ?" in refusal("wage ~ eudc", "d.xlsx")
    assert nbreg.regress("wage ~ 1", "d.xlsx").glance()["n"] == 60
    assert open_data("d.xlsx", (), {}.get).names == list(FRAME.columns)


def test_a_header_of_two_merged_rows():
    columns = pd.MultiIndex.from_product([["wage", "hours"], [2020, 2021]])
    pd.DataFrame(np.random.default_rng(0).random((30, 4)), columns=columns).to_excel("d.xlsx")
    assert "spans several columns" in refusal("wage ~ hours", "d.xlsx")


def test_a_formula_that_is_stored_as_zero():
    with xlsxwriter.Workbook("d.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["wage", *FRAME.wage])
        sheet.write_column("B1", ["educ", *FRAME.educ[:50], *["=A2*2"] * 10])
    assert "row 52 that was never calculated" in refusal("wage ~ educ", "d.xlsx")


def test_stata_labels():
    FRAME.assign(
        job=np.resize([30, 10, 20, np.nan], 60),
        year=pd.to_datetime("200" + FRAME["size"].astype(str), format="%Y"),
    ).to_stata(
        "d.dta",
        version=118,
        convert_dates={"year": "ty"},
        variable_labels={"wage": "Hourly wage"},
        value_labels={"job": {10: "shop", 20: "farm", 30: "desk"}, "educ": {6: "six or fewer"}},
    )
    m = nbreg.regress("wage ~ job + educ + year", "d.dta")
    assert list(m.coef.index) == ["Intercept", "job[farm]", "job[desk]", "educ", "year"]
    assert m.glance()["n"] == 45
    for where in ("job >= 20", 'job != "shop"'):
        assert nbreg.regress("wage ~ educ", "d.dta", where=where).glance()["n"] == 30
    assert "Hourly wage" in m.describe().to_html()


def test_stata_dates_on_new_years_day_are_not_years():
    frame = FRAME.assign(day=pd.to_datetime("200" + FRAME["size"].astype(str), format="%Y"))
    frame.to_stata("d.dta", convert_dates={"day": "td"})
    assert_same(
        nbreg.regress("wage ~ year(day)", "d.dta"), nbreg.regress("wage ~ year(day)", frame)
    )


def test_stata_without_rows():
    FRAME[["wage", "educ"]][:0].to_stata("d.dta")
    assert "No row" in refusal("wage ~ educ", "d.dta")


def test_sheets():
    later = survey(seed=1)
    with pd.ExcelWriter("Firm data.xlsx") as book:
        pd.DataFrame({"Notes": ["wage is hourly"]}).to_excel(book, sheet_name="Read me")
        FRAME.to_excel(book, sheet_name="2022", startrow=3, startcol=2)
        later.to_excel(book, sheet_name="2023, final")
    assert_same(nbreg.regress(MODEL, "Firm data.xlsx"), nbreg.regress(MODEL, FRAME))
    assert opened("Firm data.xlsx").title == "Firm data.xlsx[2022] (file)"
    (again,) = shlex.split(opened("Firm data.xlsx[2023, FINAL]").reference)
    assert_same(nbreg.regress(MODEL, again), nbreg.regress(MODEL, later))
    assert "Read me, 2022 and 2023, final" in refusal(MODEL, "Firm data.xlsx[2024]")


@pytest.mark.parametrize(
    ("cell", "value", "cause"),
    [
        ("E9", "#DIV/0!", '"#DIV/0!" in row 9'),
        ("E9", "?", '"?" in row 9'),
    ],
)
def test_cells_of_a_sheet_that_are_not_data(cell, value, cause):
    FRAME.to_excel("d.xlsx", index=False)
    book = openpyxl.load_workbook("d.xlsx")
    book.active[cell] = value
    book.save("d.xlsx")
    assert cause in refusal(MODEL, "d.xlsx")


@pytest.mark.parametrize("option", ["", "[stream=7]"])
def test_a_partitioned_folder(option):
    FRAME.to_parquet("parts", partition_cols=["size", "region"])
    Path("parts/_SUCCESS").touch()
    model = "wage ~ educ + size + region"
    assert_same(nbreg.regress(model, f"parts{option}"), nbreg.regress(model, FRAME))


@pytest.mark.parametrize("option", ["", "[stream=7]"])
def test_a_folder_whose_files_differ(option):
    Path("parts").mkdir()
    FRAME[:10].drop(columns="region").to_parquet("parts/0.parquet")
    FRAME[10:30].to_parquet("parts/1.parquet")
    FRAME[30:].astype({"educ": float}).to_parquet("parts/2.parquet")
    assert_same(nbreg.regress(MODEL, f"parts{option}"), nbreg.regress(MODEL, FRAME[10:]))
    FRAME.astype({"educ": str}).to_parquet("parts/3.parquet")
    assert "do not hold one table" in refusal(MODEL, f"parts{option}")


@pytest.mark.parametrize("option", ["", "[stream=7]"])
def test_parquet_keeps_the_order_of_categories(option):
    frame = FRAME.astype({"region": pd.CategoricalDtype(["Süd", "Ely", "None"])})
    frame.to_parquet("d.parquet", row_group_size=11)
    assert_same(nbreg.regress(MODEL, f"d.parquet{option}"), nbreg.regress(MODEL, frame))


def test_parquet_without_rows():
    FRAME[:0].to_parquet("d.parquet")
    assert "No row" in refusal(MODEL, "d.parquet")


def test_merged_cells_belong_to_each_of_their_rows():
    frame = FRAME.sort_values(["region", "firm"])
    frame.set_index(["region", "firm"]).to_excel("d.xlsx", merge_cells=True)
    assert_same(nbreg.regress(MODEL, "d.xlsx"), nbreg.regress(MODEL, frame))


def test_a_formula_without_a_value_is_not_missing():
    FRAME.assign(size=["=1+2" if i == 7 else i for i in range(60)]).to_excel("d.xlsx")
    assert "row 9 that was never calculated" in refusal("wage ~ size", "d.xlsx")
    assert_same(nbreg.regress(MODEL, "d.xlsx"), nbreg.regress(MODEL, FRAME))


def test_totals_above_a_source_line_in_a_sheet():
    FRAME.to_excel("d.xlsx", index=False)
    book = openpyxl.load_workbook("d.xlsx")
    book.active.append(["All", None, None, FRAME.educ.sum(), None, None, FRAME.wage.sum()])
    book.active.append(["Source: survey"])
    book.save("d.xlsx")
    assert "-61]" in refusal("wage ~ educ", "d.xlsx")


@pytest.mark.parametrize("option", ["", "[stream=7]"])
def test_folders_keep_leading_zeros(option):
    frame = FRAME.assign(zip=np.resize(["01", "02", "10"], 60))
    frame.to_parquet("parts", partition_cols=["zip", "size"])
    model = "wage ~ zip + size"
    assert_same(nbreg.regress(model, f"parts{option}"), nbreg.regress(model, frame))


def test_files_of_a_folder_may_differ_in_letter_case():
    Path("parts").mkdir()
    FRAME[:30].to_parquet("parts/0.parquet")
    FRAME[30:].rename(columns=str.upper).to_parquet("parts/1.parquet")
    assert_same(nbreg.regress(MODEL, "parts"), nbreg.regress(MODEL, FRAME))


@pytest.mark.parametrize("text", ["w[w.educ==12]", "w, robust", "w.dropna()", "wage1 if female"])
def test_code_after_a_frames_name_points_to_the_models_lines(text):
    with pytest.raises(nbreg.NbregError, match="where: female == 1"):
        opened(text, w=FRAME)


@pytest.mark.parametrize(
    ("model", "column", "advice"),
    [
        ("wage ~ x", [f"{i}%" for i in range(60)], 'replace("[%]"'),
        ("wage ~ x", [f"{i + 1},000" for i in range(60)], 'replace("[,]"'),
        ("x ~ wage", ["a", "b"] * 30, 'I(x == "a")'),
        ("wage ~ x", pd.period_range("2000", periods=60, freq="M"), "holds dates"),
    ],
)
def test_a_column_without_plain_numbers_is_not_told_to_filter(model, column, advice):
    message = refusal(model, FRAME.assign(x=column))
    assert advice in message and "where" not in message


def test_a_truth_value_among_amounts_is_not_one():
    FRAME.assign(sales=[*FRAME.sales[:-1], True]).to_excel("d.xlsx", index=False)
    assert '"True" in row 61' in refusal("wage ~ sales", "d.xlsx")


def test_a_sas_transport_file_that_is_cut_off():
    pyreadstat.write_xport(FRAME[["wage", "educ"]], "d.xpt")
    Path("d.xpt").write_bytes(Path("d.xpt").read_bytes()[:-200])
    assert "cut off" in refusal("wage ~ educ", "d.xpt")


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_r_columns_that_are_matrices_or_long_integers():
    script = """d <- data.frame(y = c(1, 3, 2, 6, 4), x = 1:5); d$z <- scale(d$x)
        d$wide <- cbind(d$x, d$y); d$long <- structure(d$x * 2^-1074, class = "integer64")
        saveRDS(d, "d.rds")"""
    subprocess.run(["Rscript", "-e", script], check=True)
    assert nbreg.regress("y ~ z", "d.rds").coef["z"] == pytest.approx(0.9 * 2.5**0.5)
    assert nbreg.regress("y ~ long", "d.rds").coef["long"] == pytest.approx(0.9)
    assert "one plain value" in refusal("y ~ wide", "d.rds")


@pytest.mark.parametrize("option", ["", ", stream=7"])
@pytest.mark.parametrize("code", [999, 2**60 + 50])
def test_the_option_missing_keeps_long_ids_apart(code, option):
    ids = 2**60 + np.arange(60) // 3
    ids[:3] = code
    FRAME.assign(id=ids).to_parquet("d.parquet")
    m = nbreg.regress("wage ~ educ", f"d.parquet[missing={code}{option}]", se="cluster id")
    assert (m.glance()["n"], m.glance()["clusters"]) == (57, 19)


@pytest.mark.parametrize("ends", [{1: "low", 7: "high"}, {}])
def test_labelled_codes_next_to_a_scale(ends):
    frame = FRAME.assign(x=np.resize(np.arange(1.0, 10), 60))
    labels = {"x": {**ends, 8: "Don't know", 9: "Refused"}}
    pyreadstat.write_sav(frame, "d.sav", variable_value_labels=labels)
    assert "Don't know" in refusal("wage ~ x", "d.sav")
    assert "Don't know" in refusal("wage ~ x", "d.sav[missing=9]")
    expected = nbreg.regress("wage ~ x", frame[frame.x < 8])
    assert_same(nbreg.regress("wage ~ x", "d.sav[missing=8|9]"), expected)


def test_a_header_that_is_merged_with_the_row_below():
    book = openpyxl.Workbook()
    rows = [[wage, educ, 1, 2] for wage, educ in zip(FRAME.wage, FRAME.educ, strict=True)]
    for row in [["wage", "educ", "Sales"], [None, None, "home", "abroad"], *rows]:
        book.active.append(row)
    for cells in ("A1:A2", "B1:B2", "C1:D1"):
        book.active.merge_cells(cells)
    book.save("d.xlsx")
    m, expected = nbreg.regress("wage ~ educ", "d.xlsx"), nbreg.regress("wage ~ educ", FRAME)
    assert_same(m, expected)
    assert m.notes == expected.notes
    assert "spans several columns" in refusal("wage ~ Sales", "d.xlsx")


def test_parquet_with_a_name_twice():
    names = ["wage", "educ", "size", "size"]
    pq.write_table(pa.table([pa.array(FRAME[name]) for name in names], names), "d.parquet")
    assert_same(nbreg.regress("wage ~ educ", "d.parquet"), nbreg.regress("wage ~ educ", FRAME))
    assert "2 columns of d.parquet are called size" in refusal("wage ~ size", "d.parquet")


def test_dates_and_periods_survive_the_joining_of_parquet_files(small, tmp_path):
    pytest.importorskip("pyarrow")
    small["day"] = pd.to_datetime(400 * small.t.where(small.t >= 5), unit="D", utc=True)
    small["q"] = pd.period_range("2000Q1", periods=60, freq="Q")
    small[:30].to_parquet(tmp_path / "0.parquet")
    small[30:].to_parquet(tmp_path / "1.parquet")
    for name, rows in (("day", small[30:]), ("q", small)):
        slope = np.polyfit(rows[name].dt.year, rows.y, 1)[0]
        assert nbreg.regress(f"y ~ year({name})", tmp_path).coef.iloc[1] == pytest.approx(slope)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_labels_and_missing_values_that_haven_keeps_in_r():
    script = """haven <- function(x, ...) structure(x, ..., class = c("haven_labelled", typeof(x)))
        d <- data.frame(y = c(1, 3, 2, 6, 4, 8, 5))
        d$job <- haven(c(1L, 2L, 1L, 2L, 9L, NA, 95L), labels = c(shop = 1L, farm = 2L),
                       label = "Kind of work", na_values = 9L, na_range = c(90, Inf))
        d$pay <- haven(c(5, 7, 6, 9, 8, 10, 999), labels = c(Refused = 999))
        saveRDS(d, "d.rds")"""
    subprocess.run(["Rscript", "-e", script], check=True)
    m = nbreg.regress("y ~ job", "d.rds")
    assert m.coef.to_dict() == pytest.approx({"Intercept": 1.5, "job[farm]": 3})
    assert opened("d.rds").labels == {"job": "Kind of work"}
    assert "Refused" in refusal("y ~ pay", "d.rds")
