"""CSV files as people save them: the clean file's result, or a message that names the cause."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from same import assert_same, refusal, survey

import nbreg

MODEL = "wage ~ educ + log(sales) + region + union\nse: cluster firm"
FRAME = survey()
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")
LINES = CLEAN.splitlines(keepends=True)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["d.csv", "d.csv[stream=23]"])
def name(request):
    return request.param


def save(text, encoding="utf-8"):
    Path("d.csv").write_bytes(text.encode(encoding))


def styled(column, style, sep=",", **options):
    return FRAME.assign(**{column: FRAME[column].map(style)}).to_csv(
        index=False, sep=sep, **options
    )


def with_cell(column, row, text):
    """The clean file with another text in a row, counted as a spreadsheet does."""
    frame = FRAME.astype({column: object})
    frame.loc[row - 2, column] = text
    return frame.to_csv(index=False)


def offered(message):
    """The names of the data that a message proposes."""
    return re.findall(r'"(d\.csv\[.*?\])"', message)


def german(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


SAME = {
    "clean": CLEAN,
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "bars": FRAME.to_csv(index=False, sep="|"),
    "BOM": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "sep line": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "empty rows": "".join([*LINES[:5], "\n  \n,,,,,,\n", *LINES[5:], "\n,,,,,,\n"]),
    "title": "Wages, by firm; 2023\nwage\n\n" + CLEAN,
    "two header rows": "Who,,,What,,,\n" + CLEAN,
    "letter case and spaces": LINES[0].upper().replace(",", " , ") + "".join(LINES[1:]),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "index column": FRAME.to_csv(),
    "all quoted": FRAME.to_csv(index=False, quoting=1),
    "line break in a cell": FRAME.assign(note='a,\n"b"\n').to_csv(index=False),
    "thousands commas": styled("sales", "{:,.2f}".format),
    "thousands points": styled("sales", german, ";", decimal=","),
    "thousands spaces": styled("sales", lambda x: f"{x:,.2f}".replace(",", "\xa0")),
    "currency": styled("sales", "${:,.2f}".format),
    "brackets": styled("wage", lambda x: f"({-x})" if x < 0 else x),
    "true minus": styled("wage", lambda x: str(x).replace("-", "−")),
    "capital truth": styled("union", lambda x: str(x).upper()),
    "spaces": FRAME.to_csv(index=False, sep=" "),
    "aligned columns": FRAME.to_string(index=False) + "  \n",
    "spaces before quotes": FRAME.to_csv(index=False, quoting=2).replace(",", ", "),
    "R's row names": FRAME.to_csv(sep="\t", index_label=False),
    "Qualtrics' header": LINES[0]
    + "a,b,c,d,e,f,g\n"
    + ",".join(['"{""Id"":1}"'] * 7)
    + "\n"
    + "".join(LINES[1:]),
    "padded text": styled("region", lambda x: f" {x} \0"),
}


@pytest.mark.parametrize("form", SAME)
def test_saved_forms_give_the_clean_result(form, name):
    save(SAME[form])
    found, expected = nbreg.regress(MODEL, name), nbreg.regress(MODEL, FRAME)
    assert_same(found, expected)
    assert found.notes == expected.notes
    assert "region[None]" in found.coef


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_compressed(suffix):
    FRAME.to_csv(f"d.csv.{suffix}", index=False)
    assert_same(nbreg.regress(MODEL, f"d.csv.{suffix}"), nbreg.regress(MODEL, FRAME))
    Path(f"cut.csv.{suffix}").write_bytes(Path(f"d.csv.{suffix}").read_bytes()[:-40])
    assert "cut off" in refusal(MODEL, f"cut.csv.{suffix}")


@pytest.mark.parametrize("word", ["", "NA", "n/a", ".", " NA "])
def test_missing(word, name):
    frame = FRAME.astype(object)
    frame.loc[28, "educ"] = frame.loc[29, "sales"] = frame.loc[30, "union"] = word
    frame.to_csv("d.csv", index=False)
    assert_same(nbreg.regress(MODEL, name), nbreg.regress(MODEL, FRAME.drop([28, 29, 30])))


def test_bare_na_is_missing_where_all_text_is_quoted(name):
    lines = FRAME.to_csv(index=False, quoting=2).replace("True", "TRUE").replace("False", "FALSE")
    save(lines.replace('"None"', "NA"))
    assert_same(nbreg.regress(MODEL, name), nbreg.regress(MODEL, FRAME[FRAME.region != "None"]))


def test_numbers_keep_every_digit(name):
    frame = FRAME.assign(sales=FRAME.sales / 7e18)
    frame.to_csv("d.csv", index=False, float_format="%.40f")
    assert_same(nbreg.regress(MODEL, name), nbreg.regress(MODEL, frame), 1e-12)


def test_codes_stay_codes(name):
    zips = ["10115"] * 20 + ["1234", "01234"] * 20
    ids = [str(2**60 + i % 6) for i in range(60)]
    FRAME.assign(zip=zips, id=ids).to_csv("d.csv", index=False)
    m = nbreg.regress("wage ~ zip", name, se="cluster id")
    assert len(m.coef) == 3 and m.glance()["clusters"] == 6


@pytest.mark.parametrize("code", ["007", '"007"', "0x7", str(2**60)])
@pytest.mark.parametrize(("sep", "encoding"), [(",", "utf-8"), (";", "utf-8"), (",", "utf-16")])
def test_a_late_code_among_whole_numbers_is_no_number(code, sep, encoding):
    rows = (f"{i % 11}{sep}{code if i == 400 else i % 70}\n" for i in range(500))
    save(f"y{sep}x\n" + "".join(rows), encoding)
    assert "C(x)" in refusal("y ~ x", "d.csv")


@pytest.mark.parametrize("model", ["wage ~ educ | firm", "wage ~ C(firm)"])
def test_ids_may_mix_numbers_and_words(model, name):
    save(CLEAN)
    assert_same(nbreg.regress(model, name), nbreg.regress(model, FRAME))


@pytest.mark.parametrize("term", ["sales", "log(sales)"])
@pytest.mark.parametrize("word", ["#DIV/0!", "unknown", "12,5"])
def test_a_word_among_numbers_is_named_with_its_row(term, word, name):
    save(with_cell("sales", 41, word))
    message = refusal(f"wage ~ {term}", name)
    assert "sales" in message and f'"{word}" in row 41' in message


def test_a_word_far_below_the_first_rows(name):
    frame = survey(300).astype({"sales": object})
    frame.loc[280, "sales"] = "tbc"
    frame.to_csv("d.csv", index=False, sep=";")
    save(Path("d.csv").read_text("utf-8").replace(".", ","))
    assert '"tbc" in row 282' in refusal("wage ~ sales", name)
    found = nbreg.regress("wage ~ sales", name, where='sales != "tbc"')
    assert_same(found, nbreg.regress("wage ~ sales", survey(300).drop(280)))


@pytest.mark.parametrize(("sep", "cell"), [(",", '"1,{:03}"'), (";", "1,{:03}"), (";", "1.{:03}")])
def test_a_number_with_two_readings(sep, cell, name):
    save(f"y{sep}x\n" + "".join(f"{3 * i}{sep}{cell.format(i)}\n" for i in range(1, 20)))
    message = refusal("y ~ x", name)
    assert "two readings" in message and "row 2" in message
    slopes = [nbreg.regress("y ~ x", each).coef["x"] for each in offered(message)]
    assert slopes == pytest.approx([3, 3000] if "," in cell else [3000, 3])


def test_other_columns_settle_the_decimal_mark(name):
    save("y;x\n" + "".join(f"{3 * i},5;1.{i:03}\n" for i in range(1, 20)))
    assert nbreg.regress("y ~ x", name).coef["x"] == pytest.approx(3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("".join([LINES[0], ",,,years,USD,,USD\n", *LINES[1:]]), "units"),
        (CLEAN + f",,,{FRAME.educ.sum()},{FRAME.sales.sum()},,{FRAME.wage.sum()}\n", "totals"),
        (CLEAN + "Source: own survey\n", "Row 62"),
    ],
    ids=["units", "totals", "note"],
)
def test_rows_that_are_not_data(text, cause, name):
    save(text)
    message = refusal("wage ~ educ + sales", name)
    assert cause in message
    found = nbreg.regress("wage ~ educ + sales", offered(message)[0])
    assert_same(found, nbreg.regress("wage ~ educ + sales", FRAME))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("\n \n", "empty"),
        (LINES[0], "no rows"),
        (CLEAN[:-12], "Row 61 of d.csv has 5 cells"),
        ("".join([*LINES[:9], "1,2,3,4,5,6,7,8\n", *LINES[9:]]), "Row 10 of d.csv has 8 cells"),
        ("".join([*LINES[:9], '"', *LINES[9:]]), "Row 10 of d.csv has a stray quotation"),
        (styled("sales", "{}%".format), "percentages"),
        (styled("sales", lambda x: f"{'$€'[x > 3000]}{x}"), "currencies"),
        (CLEAN.replace("size", "educ"), "2 columns of d.csv are called educ"),
        (CLEAN.replace("educ", "educa"), "did you mean educa?"),
    ],
    ids=lambda value: value[:20] if len(value) < 50 else "",
)
def test_broken_files(text, cause, name):
    save(text)
    assert cause in refusal(MODEL, name)


@pytest.mark.parametrize("encoding", ["cp1252"])
def test_another_encoding_has_to_be_named(encoding):
    save(CLEAN, encoding)
    assert "not text in UTF-8" in refusal(MODEL, "d.csv")
    assert_same(nbreg.regress(MODEL, f"d.csv[encoding={encoding}]"), nbreg.regress(MODEL, FRAME))


@pytest.mark.parametrize("time", ["", " %H:%M", " %I:%M:%S %p"])
@pytest.mark.parametrize(
    "style", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%d %B %Y"]
)
def test_dates(style, time, name):
    frame = FRAME.assign(day=pd.date_range("2020-01-01", periods=60, freq="5D"))
    frame.to_csv("d.csv", index=False, date_format=style + time)
    found = nbreg.regress("wage ~ educ", name, where='day >= "2020-03-02"')
    assert_same(found, nbreg.regress("wage ~ educ", frame[13:]))


def test_dates_with_two_readings():
    frame = FRAME.assign(day=pd.date_range("2020-01-01", periods=60, freq="MS"))
    frame.to_csv("d.csv", index=False, date_format="%m/%d/%Y")
    month_first = offered(refusal("wage ~ month(day)", "d.csv"))[1]
    slope = np.polyfit(frame.day.dt.month, frame.wage, 1)[0]
    assert nbreg.regress("wage ~ month(day)", month_first).coef.iloc[1] == pytest.approx(slope)


LONG = survey(240)[["region", "educ", "sales", "wage"]]
SUMS = f",{LONG.educ.sum()},{LONG.sales.sum():.2f},{LONG.wage.sum():.2f}\n"


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("", f"Total{SUMS}Source: survey,,,\n"),
        ("", f"Total{SUMS}Source: survey\n"),
        ("", f"Total{SUMS}Average,1,2,3\n"),
        ("", SUMS),
        (f"World{SUMS}", ""),
        ("(1),(2),(3),(4)\n", ""),
        (",,(000),\n", ""),
    ],
    ids=["source", "short source", "two", "no label", "world", "numbers", "thousands"],
)
def test_following_the_messages_leaves_only_the_data(above, below, name):
    save(LONG.to_csv(index=False).replace("wage\n", f"wage\n{above}") + below)
    for _ in range(2):
        try:
            nbreg.regress("wage ~ sales", name)
        except nbreg.NbregError as error:
            name = offered(error.message)[0]
    found = nbreg.regress("wage ~ sales", name)
    assert_same(found, nbreg.regress("wage ~ sales", LONG))


@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_joined_files_repeat_the_header(mark, name):
    save("".join([*LINES[:30], mark, LINES[0], *LINES[30:]]))
    assert_same(nbreg.regress(MODEL, name), nbreg.regress(MODEL, FRAME))


def test_joined_files_whose_header_is_years(name):
    table = "2020,2021\n" + "".join(f"{i % 7},{i % 5}\n" for i in range(250))
    save(table * 2)
    assert nbreg.regress("`2021` ~ `2020`", name).glance()["n"] == 500


@pytest.mark.parametrize("second", ['"big', '5"'])
def test_stray_quotes_do_not_swallow_rows(second, name):
    notes = {8: '"big', 40: second}
    save("y\tx\tnote\n" + "".join(f"{i % 7}\t{i}\t{notes.get(i, 'a')}\n" for i in range(60)))
    assert "Row 10 of d.csv has a stray quotation mark" in refusal("y ~ x", name)


@pytest.mark.parametrize(
    "ids", [["12345E10", "123450E9", "1234E400", "99999999"], ["1.1", "1.2", "1.20", "1.10"]]
)
def test_ids_that_spell_one_number_stay_apart(ids, name):
    frame = LONG.assign(id=np.repeat(ids, [100, 110, 15, 15]))
    frame.to_csv("d.csv", index=False)
    expected = nbreg.regress("wage ~ educ | id", frame.assign(id="a" + frame.id))
    assert_same(nbreg.regress("wage ~ educ | id", name), expected)


def test_a_number_may_be_spelt_in_two_ways(name):
    frame = FRAME.assign(x=np.resize(["1.5", "1.50", "2.125", "NA", "3"], 60))
    frame.to_csv("d.csv", index=False)
    expected = nbreg.regress("wage ~ x", frame.assign(x=pd.to_numeric(frame.x, errors="coerce")))
    assert_same(nbreg.regress("wage ~ x", name), expected)


@pytest.mark.parametrize("code", ["1.2", "{:02}.2024"])
def test_a_column_of_codes_does_not_settle_the_decimal_mark(code, name):
    save("y;x;v\n" + "".join(f"{3 * i};1.{i:03};{code.format(i)}\n" for i in range(1, 13)))
    assert "two readings" in refusal("y ~ x", name)


def test_a_word_among_few_numbers(name):
    save(with_cell("size", 41, "-"))
    assert '"-" in row 41' in refusal("wage ~ size", name)
    assert "size[1]" in nbreg.regress("wage ~ C(size)", name).coef


def many_ids(twins):
    """Mostly distinct fractions at the top, and far below them two that spell one number."""
    ids = [f"{i}.3" for i in range(2, 130)] * 2 + twins * 2
    return survey(260).assign(id=ids)


@pytest.mark.parametrize("twins", [["1.1", "1.10"], ["01", "1"], ["01.5", "1.5"]], ids=str)
@pytest.mark.parametrize(
    "model",
    [
        "wage ~ educ | id",
        "wage ~ educ\nse: cluster id",
        "wage ~ educ\nse: cluster id:union",
        "wage ~ C(id)",
        "wage ~ mean(educ, by=id)",
    ],
)
def test_ids_stay_apart_among_many_fractions(model, twins, name):
    frame = many_ids(twins)
    frame.to_csv("d.csv", index=False)
    assert_same(nbreg.regress(model, name), nbreg.regress(model, frame))


@pytest.mark.parametrize("sample", ["own", "common"])
def test_a_regressor_that_becomes_a_cluster_gets_its_spelling_back(sample, name):
    many_ids(["1.1", "1.10"]).to_csv("d.csv", index=False)
    first = nbreg.regress("wage ~ id", name, sample=sample)
    clustered = first.update(se="cluster id")
    assert clustered.glance()["clusters"] == 130
    assert clustered.coef["id"] == pytest.approx(first.coef["id"])
    assert_same(first.update(se="robust"), nbreg.regress("wage ~ id", name, se="robust"))


def test_clustering_by_a_number_leaves_it_a_number(name):
    frame = FRAME.assign(dose=np.resize(["05", "7.5", "10", "12.5"], 60))
    frame.to_csv("d.csv", index=False)
    expected = nbreg.regress("wage ~ dose", frame.assign(dose=frame.dose.astype(float)))
    first = nbreg.regress("wage ~ dose", name)
    assert_same(first.update(se="cluster dose"), expected.update(se="cluster dose"))
    assert_same(first.update(where="dose > 0"), expected.update(where="dose > 0"))


def test_a_model_keeps_its_rows_when_their_spelling_cannot_be_read_again():
    many_ids(["1.1", "1.10"]).to_csv("d.csv", index=False)
    first = nbreg.regress("wage ~ id", "d.csv")
    save("wage,id\n1,2\n")
    with pytest.raises(nbreg.NbregError, match="has changed"):
        first.update(se="cluster id")
    assert first.update(where="id > 0").coef["id"] == first.coef["id"]


def test_an_id_that_excel_took_for_a_number_stays_apart_from_its_twin():
    many_ids([1.1, "1.10"]).to_excel("d.xlsx")
    assert nbreg.regress("wage ~ educ", "d.xlsx", se="cluster id").glance()["clusters"] == 130


def test_whole_ids_are_the_same_with_a_point_and_a_zero(name):
    FRAME.assign(id=np.resize(["1", "10", "1.0", "100", "0"], 60)).to_csv("d.csv")
    assert nbreg.regress("wage ~ educ", name, se="cluster id").glance()["clusters"] == 4


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32"])
def test_a_byte_order_mark_names_the_encoding(encoding, name):
    save(FRAME.to_csv(index=False, sep="\t"), encoding)
    assert_same(nbreg.regress(MODEL, name), nbreg.regress(MODEL, FRAME))


def test_a_year_of_two_digits_needs_its_century(name):
    frame = FRAME.assign(born=pd.date_range("1950-03-25", periods=60, freq="370D"))
    frame.to_csv("d.csv", index=False, date_format="%m/%d/%y")
    message = refusal("wage ~ year(born)", name)
    assert "century" in message and "row 2" in message
    expected = nbreg.regress("wage ~ year(born)", frame)
    assert_same(nbreg.regress("wage ~ year(born)", offered(message)[0]), expected)


@pytest.mark.parametrize("marker", ["NA", "NULL", "\\N", "-"])
@pytest.mark.parametrize("model", ["wage ~ educ + region", "wage ~ educ | region"])
def test_a_marker_among_words(marker, model, name):
    frame = FRAME.assign(region=FRAME.region.mask(FRAME.index % 7 == 0, marker))
    expected = nbreg.regress(model, FRAME[FRAME.index % 7 > 0])
    frame.to_csv("d.csv", index=False)
    assert_same(nbreg.regress(model, offered(refusal(model, name))[0]), expected)
    assert nbreg.regress("wage ~ C(region)", name).glance()["n"] == 60
    frame.assign(size=frame["size"].mask(frame.index == 3, marker)).to_csv("d.csv", index=False)
    assert_same(nbreg.regress(model, name), expected)


@pytest.mark.parametrize("option", ["missing=:|999", "missing=:, missing=999, stream=7"])
def test_the_option_missing(option):
    frame = FRAME.astype(object)
    frame.loc[3, "sales"], frame.loc[30, "educ"], frame.loc[40, "sales"] = ": ", 999, "999.00"
    frame.to_csv("d.csv", index=False)
    found = nbreg.regress(MODEL, f"d.csv[{option}]")
    assert_same(found, nbreg.regress(MODEL, FRAME.drop([3, 30, 40])))


@pytest.mark.parametrize("between", [",,,,,,\nLater,,,,,,\n", "\n"])
def test_two_tables_are_not_pooled_in_silence(between, name):
    save("".join([*LINES[:41], between, LINES[0], *LINES[41:]]))
    first, second, both = offered(refusal("wage ~ educ", name))
    assert_same(nbreg.regress("wage ~ educ", first), nbreg.regress("wage ~ educ", FRAME[:40]))
    assert_same(nbreg.regress("wage ~ educ", second), nbreg.regress("wage ~ educ", FRAME[40:]))
    assert_same(nbreg.regress("wage ~ educ", both), nbreg.regress("wage ~ educ", FRAME))


def test_a_header_over_two_columns(name):
    rows = "".join(f"{i},{i % 7},{i % 5},{i % 3}\n" for i in range(30))
    save(f"wage,,hours,\n2020,2021,2020,2021\n{rows}")
    assert "spans several columns, which row 2" in refusal("wage ~ hours", name)


def test_grades_are_not_negative_numbers(name):
    FRAME.assign(grade=np.resize(["1", "1-", "2", "2-"], 60)).to_csv("d.csv")
    assert "two readings" in refusal("wage ~ grade", name)
    assert "two readings" in refusal("grade ~ wage", name)
    assert "grade[1-]" in nbreg.regress("wage ~ C(grade)", name).coef


def test_an_id_with_an_e_is_not_its_number(name):
    FRAME.assign(id=np.resize(["1E2", "100", "7"], 60)).to_csv("d.csv")
    assert nbreg.regress("wage ~ educ", name, se="cluster id").glance()["clusters"] == 3


def test_rows_keep_their_numbers_past_empty_lines_and_line_breaks(name):
    lines = FRAME.assign(note="a\nb").to_csv(index=False).replace(f",{FRAME.sales[50]},", ",tbc,")
    save("Title\n\n" + lines.replace('b"\n', 'b"\n \n', 3))
    assert '"tbc" in row 57' in refusal("wage ~ sales", name)


def test_times_of_day_have_two_readings(name):
    hours = np.resize([8, 9, 13, 17, 22], 60)
    FRAME.assign(start=[f"{hour}:30" for hour in hours]).to_csv("d.csv")
    assert "times of day" in refusal("wage ~ start", name)
    slope = nbreg.regress("wage ~ I(start)", name).coef.iloc[1]
    assert slope == pytest.approx(np.polyfit(hours, FRAME.wage, 1)[0])


def test_grades_up_to_ten(name):
    FRAME.assign(grade=np.resize(["6", "7-", "7.5", "10"], 60)).to_csv("d.csv")
    assert "is a grade" in refusal("wage ~ grade", name)


def test_one_column_with_decimal_commas(name):
    save("y\n12,5\n13,7\n15,1\n9,25\n")
    assert nbreg.regress("y ~ 1", name).coef.iloc[0] == pytest.approx(12.6375)


@pytest.mark.parametrize("sep", ",\t ")
def test_a_last_column_without_a_header_shifts_nothing(sep, name):
    rows = "".join(f"{i}.5,{i * i % 7},{i % 3}\n" for i in range(20))
    save(f"y,x\n{rows}".replace(",", sep))
    assert "has 3 cells, and the header has 2" in refusal("y ~ x", name)


def test_a_header_over_two_columns_that_words_tell_apart(name):
    rows = "".join(f"{i},{i % 7},{i % 5},{i % 3}\n" for i in range(30))
    save(f"wage,,hours,\npre,post,pre,post\n{rows}")
    (first_columns,) = offered(refusal("wage ~ hours", name))
    slope = np.polyfit(np.arange(30) % 5, np.arange(30), 1)[0]
    assert nbreg.regress("wage ~ hours", first_columns).coef["hours"] == pytest.approx(slope)


def test_a_note_beside_the_table(name):
    save("y,x,\n1,0,checked\n" + "".join(f"{2 * i + 1},{i},\n" for i in range(1, 9)) + "9,4,\n")
    assert nbreg.regress("y ~ x", name).coef["x"] == pytest.approx(2)


def test_a_stray_quote_in_a_column_that_starts_empty(name):
    notes = {400: '"see', 410: 'above"'}
    save("y,x,note\n" + "".join(f"{i % 11},{i % 7},{notes.get(i, '')}\n" for i in range(500)))
    assert "Row 402 of d.csv has a stray quotation mark" in refusal("y ~ x", name)


def test_a_date_keeps_its_time_of_day(name):
    frame = FRAME.assign(day=pd.date_range("2020-01-20", periods=60, freq="37min"))
    frame.to_csv("d.csv", index=False, date_format="%d.%m.%Y %H:%M")
    m = nbreg.regress("wage ~ educ", name, where='day >= "2020-01-20 06:10"')
    assert m.glance()["n"] == 50


def test_a_stray_quote_in_a_column_that_starts_with_digits(name):
    notes = {400: '"14 Main St'}
    rows = (f"{i % 11},{i % 7},{notes.get(i, '9 Elm St')}\n" for i in range(500))
    save("y,x,street\n" + "".join(rows))
    assert "Row 402 of d.csv has a stray quotation mark" in refusal("y ~ x", name)


@pytest.mark.parametrize("values", [range(3, 900, 15), range(10, 70), [1, 5, 7] * 20])
def test_one_leading_zero_makes_no_dummies(values, name):
    FRAME.assign(x=[*values[:-1], "05"]).to_csv("d.csv", index=False)
    message = refusal("wage ~ x", name)
    assert '"05"' in message and "C(x)" in message
    slope = np.polyfit([*values[:-1], 5], FRAME.wage, 1)[0]
    assert nbreg.regress("wage ~ I(x)", name).coef.iloc[1] == pytest.approx(slope)


def test_a_comma_in_the_option_missing():
    frame = FRAME.assign(sales=FRAME.sales.mask(FRAME.index < 3, -99.9))
    frame.to_csv("d.csv", index=False, sep=";", decimal=",")
    message = refusal(MODEL, "d.csv[missing=-99,9]")
    assert "missing=-99|9" in message and "missing=-99.9" in message
    assert nbreg.regress(MODEL, "d.csv[missing=-99.9,stream]").glance()["n"] == 57


def test_a_second_table_under_a_header_of_numbers(name):
    lines = FRAME[["wage", "educ"]].to_csv(index=False).splitlines(keepends=True)
    save("".join([*lines[:41], "\n2020,2021\n", *lines[41:]]))
    first, both = offered(refusal("wage ~ educ", name))
    assert_same(nbreg.regress("wage ~ educ", first), nbreg.regress("wage ~ educ", FRAME[:40]))
    assert nbreg.regress("wage ~ educ", both).glance()["n"] == 61


def test_a_quoted_comma_does_not_hide_a_short_row(small, tmp_path):
    path = tmp_path / "short.csv"
    text = small.assign(name="a")[["name", "y", "x", "z"]].to_csv(index=False)
    path.write_text(text + '"b,c",2.5,1.5\na,1.5,2.5,3.5\n')
    with pytest.raises(nbreg.NbregError, match=r"Row 62 .* has 3 cells"):
        nbreg.regress("y ~ x", path)


def test_rows_keep_their_numbers_across_blocks(small, tmp_path, monkeypatch):
    monkeypatch.setattr("nbreg.sources.files.delimited._BLOCK_BYTES", 1000)
    path = tmp_path / "blocks.csv"
    small.assign(note=np.where(small.index % 7 == 3, "two\nlines, quoted", "a")).to_csv(
        path, index=False
    )
    m = nbreg.regress("y ~ x", f"{path}[rows=10-49]")
    assert m.glance()["n"] == 40
    assert m.coef.x == pytest.approx(np.polyfit(small.x[8:48], small.y[8:48], 1)[0])


@pytest.mark.parametrize(("cell", "n"), [("NA", 499), ("", 499), (" 2.5", 500), ("2.5 kg", None)])
def test_a_late_odd_cell_in_a_column_of_fractions(cell, n, name):
    rows = (f"{i % 11 + 0.25},{cell if i == 400 else i % 7 + 0.5}\n" for i in range(500))
    save("y,x\n" + "".join(rows))
    if n:
        assert nbreg.regress("y ~ x", name).glance()["n"] == n
    else:
        assert '"2.5 kg" in row 402' in refusal("y ~ x", name)
