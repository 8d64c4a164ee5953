"""Each format, read back by a program that is not ours."""

import csv
import io
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import docx
import lxml.html
import nbformat
import numpy as np
import openpyxl
import pandas as pd
import pytest
from reading import by_label, grid, page

import nbreg
from nbreg.display import figures
from nbreg.display.displayable import Displayable
from nbreg.display.table import Cell, Code, Paragraph, Picture, Report, Table

AWKWARD = [
    "R&D_% #1 {a} ~ ^ \\x",
    "<b>$5 | $6</b> *a* `b`",
    "=1+1",
    "[größe] Łódź ą ệ",
    "χ² β̂ Δx₁ ≤ a--b",
]
TITLE = "Costs & <i>$ 100%"


@pytest.fixture(scope="module")
def table():
    names = ["educ", "exper", "tenure", "female", "married"]
    return nbreg.regress(
        f"log(wage) ~ educ\n. ~ . + {' + '.join(names[1:])} | south",
        "wage1",
        labels=dict(zip(names, AWKWARD, strict=True)),
        title=TITLE,
    )


class Mixed(Displayable):
    """Every kind of part."""

    def report(self):
        def draw():
            figure, axes = figures.new_figure(width=3, height=2)
            axes.set_facecolor("#ff0000")
            return figure

        prose = Table([], [[[Cell("Verdict"), Cell("Long words wrap. " * 12)]]])
        parts = [Paragraph("5% of $x", "Null"), Code("y ~ x\n  se: hc3"), prose]
        return Report([*parts, Picture(draw, "A red panel")], "All parts")


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def typeset(engine, folder, *shown, packages="booktabs,graphicx"):
    """The text of the PDF. Nothing may stick out of the page, and no letter may be missing."""
    need(engine, "pdftotext")
    for at, each in enumerate(shown):
        each.save(folder / f"t{at}.tex")
    body = "".join(rf"\input{{t{at}}}" for at in range(len(shown)))
    (folder / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}{body}\end{{document}}"
    )
    run(engine, "-interaction=nonstopmode", "-halt-on-error", "paper.tex", cwd=folder)
    log = (folder / "paper.log").read_text(errors="replace")
    assert not re.findall("Overfull.*|Missing character.*|Float too large.*", log)
    return run("pdftotext", "-layout", "paper.pdf", "-", cwd=folder)


@pytest.mark.parametrize("engine", ["pdflatex", "xelatex"])
def test_latex_compiles_with_nothing_to_fix(engine, table, tmp_path):
    wide = nbreg.regress("wage ~ educ + exper^2\n" * 12, "wage1")
    long = nbreg.regress("wage ~ C(exper)\n. ~ . + educ\nkeep: exper", "wage1")
    model = nbreg.Model("wage ~ educ*female", "wage1")
    text = typeset(engine, tmp_path, table, table[1], wide, long, model, Mixed())
    for phrase in (f"Table 1: {TITLE}", "R&D", "<b>$5 | $6</b>", "χ2", "a--b", "(12)", "exper[51]"):
        assert phrase in text
    assert by_label(table)[AWKWARD[3]][1].strip("*") in text  # a true minus
    run("pdftoppm", "-r", "20", "paper.pdf", "page", cwd=tmp_path)
    red = rb"([\xf0-\xff]\0\0){20}"
    assert re.search(red, b"".join(path.read_bytes() for path in tmp_path.glob("page*.ppm")))


def test_latex_needs_only_booktabs_and_aligns_decimal_points(tmp_path):
    table = nbreg.regress("price ~ sqrft + bdrms + lotsize\nstars: none", "hprice1")
    typeset("pdflatex", tmp_path, nbreg.compare(table), packages="booktabs")
    boxes = run("pdftotext", "-bbox", "paper.pdf", "-", cwd=tmp_path)
    words = re.findall(r'xMax="([\d.]+)" yMax="[\d.]+">([^<]+)<', boxes)
    shown = [row[1] for row in grid(nbreg.compare(table))[:8:2]]
    digit = 4.608  # points, in Computer Modern at \small
    points = [float(x) - digit * len(word.partition(".")[2]) for x, word in words if word in shown]
    assert len(points) == 4 and np.ptp(points) < 0.1


def test_nbconvert_gets_a_real_table(tmp_path):
    need("xelatex", "pandoc", "pdftotext")
    outputs = [
        nbformat.v4.new_output("display_data", shown._repr_mimebundle_())
        for shown in (nbreg.regress("wage ~ female + exper^2", "wage1"), Mixed())
    ]
    cell = nbformat.v4.new_code_cell("m", outputs=outputs)
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), tmp_path / "n.ipynb")
    options = ["--to=pdf", "--PDFExporter.latex_count=1"]
    run(sys.executable, "-m", "nbconvert", *options, "n.ipynb", cwd=tmp_path)
    text = run("pdftotext", "-layout", "n.pdf", "-", cwd=tmp_path)
    assert re.search(r"female +−2\.", text) and "Notes: Classical" in text


def test_html_keeps_text_as_text(table, tmp_path):
    assert list(by_label(table))[:5] == AWKWARD
    assert TITLE in page(table).text_content() and not page(table).xpath("//b | //i")
    assert {"mathjax_ignore", "tex2jax_ignore"} <= set(page(table).classes)
    table.save(tmp_path / "t.html")
    assert '<meta charset="utf-8">' in (tmp_path / "t.html").read_text("utf-8")
    (image,) = page(Mixed()).xpath("//img")
    assert image.get("alt") == "A red panel" and image.get("src").startswith("data:image/png")


def test_markdown_says_what_the_html_says(table):
    import mistune

    class Rendered:
        def to_html(self):
            return mistune.create_markdown(plugins=["table", "math"])(table.to_markdown())

    assert grid(Rendered()) == grid(table)


def test_word_says_what_the_html_says(table, tmp_path):
    table.save(tmp_path / "t.docx")
    document = docx.Document(tmp_path / "t.docx")
    rows = [[cell.text for cell in row.cells] for row in document.tables[0].rows]
    assert rows == [["", "log(wage)", "log(wage)"], ["", "(1)", "(2)"], *grid(table)]
    assert document.paragraphs[0].text == TITLE
    assert document.paragraphs[1].text.startswith("Notes: OLS estimates")
    Mixed().save(tmp_path / "m.docx")
    assert len(docx.Document(tmp_path / "m.docx").inline_shapes) == 1


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_a_six_column_table_takes_one_upright_page(tmp_path):
    need("pdfinfo")
    cell = """lwage ~ union + married + exper^2 + educ + black + hisp + hours + south + nrthcen
. ~ . + C(year)
lwage ~ union + married + exper^2 + hours | nr
. ~ . + poorhlth + rur
    weights: hours
lwage ~ union*married + exper^2 + hours | nr + year
    where: year >= 1982 and black == 0
lwage ~ married + exper^2 | nr + year | union ~ poorhlth
se: cluster nr
title: Union membership and wages
labels: union = "Union member", hours = "Annual hours worked"
test: union = married"""
    table = nbreg.regress(cell, "wagepan")
    table.save(tmp_path / "t.docx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    run("soffice", profile, "--headless", "--convert-to", "pdf", "t.docx", cwd=tmp_path)
    assert re.search(r"Pages: +1\n.*612 x 792", run("pdfinfo", "t.pdf", cwd=tmp_path), re.S)
    text = typeset("pdflatex", tmp_path, table)
    assert "continued" not in text and re.search(r"Weights.*Annual hours .*\n +worked", text)


def test_excel_has_real_numbers_and_no_formula(table, tmp_path):
    table.save(tmp_path / "t.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx").active
    labels = {cell.value: cell for cell in sheet["A"]}
    assert all(labels[text].data_type == "s" for text in (*AWKWARD, TITLE))
    estimate, error = (labels[AWKWARD[0]].offset(down, 1) for down in (0, 1))
    assert estimate.value == pytest.approx(table[0].coef["educ"], rel=1e-14)
    assert error.value == pytest.approx(table[0].se["educ"], rel=1e-14)
    assert estimate.number_format.startswith('0.0000"**"')
    assert error.number_format.startswith('"("0.0000")"')
    assert labels["N"].offset(0, 1).value == 526


def test_csv_has_real_numbers_and_no_formula(table, tmp_path):
    table.save(tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as stream:
        rows = {label: cells for label, *cells in csv.reader(stream)}
    assert [float(rows[AWKWARD[0]][0]), rows[AWKWARD[0]][1]] == [table[0].coef["educ"], "**"]
    assert float(rows[f"{AWKWARD[0]}: std. error"][0]) == table[0].se["educ"]
    assert "'=1+1" in rows and "=1+1" not in rows


@pytest.mark.parametrize("ending", ["html", "tex", "md", "docx", "xlsx", "csv", "txt"])
def test_control_characters_in_a_label_break_no_format(ending, tmp_path):
    data = pd.DataFrame({"y": [1, 4, 2, 8, 5, 7], "g": ["a", "b\x0b\n\nc"] * 3})
    nbreg.regress("y ~ g", data).save(tmp_path / f"t.{ending}")
    assert [path.name for path in tmp_path.iterdir()] == [f"t.{ending}"]


def test_a_plot_is_saved_as_a_picture(tmp_path):
    Mixed().save(tmp_path / "p.pdf")
    assert (tmp_path / "p.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("name", "message"),
    [("t.doc", r"\.docx"), ("no/t.tex", "no folder"), ("t.png", "has none"), ("d.md", "directory")],
)
def test_a_name_that_cannot_be_saved_is_explained(name, message, table, tmp_path):
    (tmp_path / "d.md").mkdir()
    with pytest.raises(nbreg.NbregError, match=message):
        table.save(tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == ["d.md"]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("name", ["t.tex", "t.docx", "t.xlsx"])
def test_a_failed_save_leaves_the_old_file_whole(name, table, tmp_path):
    resource = pytest.importorskip("resource")
    table.update(title="Old").save(tmp_path / name)
    old = (tmp_path / name).read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))  # as on a full disk
    try:
        with pytest.raises(nbreg.NbregError, match="Cannot save"):
            table.save(tmp_path / name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [old]


def test_a_saved_file_is_made_in_its_own_folder_with_the_usual_rights(table, tmp_path, monkeypatch):
    drafts, swap = [], Path.replace
    monkeypatch.setattr(Path, "replace", lambda draft, to: drafts.append(draft) or swap(draft, to))
    table.save(tmp_path / "t.tex")
    (tmp_path / "usual").touch()
    assert [draft.parent for draft in drafts] == [tmp_path]
    assert (tmp_path / "t.tex").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_a_missing_extra_gives_the_install_command(table, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "docx", None)
    with pytest.raises(nbreg.NbregError, match="pip install python-docx"):
        table.save(tmp_path / "t.docx")


@pytest.fixture(scope="module")
def varied():
    """Tiny p-values, exponents, negative numbers, thousands and a tie in rounding."""
    data = pd.DataFrame({"x": np.arange(2000.0), "y": np.tile([0, 0, 0, 1, 0, 0, 0, 0], 250)})
    data = data.assign(tiny=-data.x * 1e-10 + data.y * 1e-9, large=data.x * 4321.5 + data.y * 1e5)
    return nbreg.regress("tiny ~ x\nlarge ~ x + y\ny ~ x\nshow: se, t, p, mean\ndigits: 2", data)


def test_a_spreadsheet_displays_the_text_of_the_screen(varied, tmp_path):
    need("soffice")
    single = nbreg.regress("wage ~ educ + female", "wage1")
    outputs = [varied, varied.update(show="p, ci"), single, single.influence(), single.describe()]
    assert "[<0.001]" in varied.to_html().replace("&lt;", "<") and "e−10" in varied.to_html()
    for number, output in enumerate(outputs):
        output.save(tmp_path / f"{number}.xlsx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    as_displayed = "csv:Text - txt - csv (StarCalc):44,34,76"
    books = sorted(path.name for path in tmp_path.glob("*.xlsx"))
    run("soffice", profile, "--headless", "--convert-to", as_displayed, *books, cwd=tmp_path)
    for number, output in enumerate(outputs):
        with (tmp_path / f"{number}.csv").open(encoding="utf-8", newline="") as stream:
            displayed = [list(filter(None, row)) for row in csv.reader(stream)]
        for row in grid(output):
            assert list(filter(None, row)) in displayed


@pytest.mark.parametrize("ending", ["tex", "docx", "md", "html", "txt"])
def test_a_document_displays_the_text_of_the_screen(ending, varied, tmp_path):
    need("pandoc")
    expected = "".join(cell for row in grid(varied) for cell in row)
    varied.save(tmp_path / f"t.{ending}")
    if ending == "tex":  # Raised characters come back from a PDF out of place, or lowered.
        text = typeset("pdflatex", tmp_path, varied).replace("∗", "")
        expected = expected.replace("*", "").replace("²", "2")
    elif ending == "txt":
        text = (tmp_path / "t.txt").read_text("utf-8").replace("─", "")
    else:
        text = run("pandoc", f"t.{ending}", "--to=html", "--wrap=none", cwd=tmp_path)
        text = lxml.html.fromstring(text).text_content()
    assert "".join(expected.split()) in "".join(text.split())


def test_an_untitled_table_can_be_referred_to(tmp_path):
    untitled = nbreg.regress("wage ~ educ\n. ~ . + exper", "wage1")
    assert r"\label{tab:mine}" in untitled.to_latex(label="tab:mine")
    assert r"\caption" not in untitled.to_latex()
    typeset("pdflatex", tmp_path, untitled)
    assert r"\newlabel{tab:t0}{{1}" in (tmp_path / "paper.aux").read_text()


def test_a_wrapped_label_leaves_the_error_right_under_its_coefficient(tmp_path):
    need("soffice")
    label = "Years of full-time schooling completed by the respondent " * 3
    table = nbreg.regress("wage ~ educ\n. ~ . + exper", "wage1", labels={"educ": label})
    estimate, error = (re.escape(row[1].strip("*")) for row in grid(table)[:2])
    table.save(tmp_path / "t.docx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    run("soffice", profile, "--headless", "--convert-to", "pdf", "t.docx", cwd=tmp_path)
    word = run("pdftotext", "-layout", "t.pdf", "-", cwd=tmp_path)
    for text in (repr(table), word, typeset("pdflatex", tmp_path, table)):
        assert re.search(rf"respondent +{estimate}.*\n+ +{error}", text), text


@pytest.mark.parametrize("encoding", ["cp1252", "cp437", "ascii"])
def test_print_works_on_a_stream_that_lacks_signs(encoding, monkeypatch):
    cell = 'wage ~ female + exper^4\nlabels: female = "女性"\ndiagnose\nexplain'
    result, stream = nbreg.regress(cell, "wage1"), io.TextIOWrapper(io.BytesIO(), encoding)
    monkeypatch.setattr(sys, "stdout", stream)
    print(result, flush=True)
    text = stream.buffer.getvalue().decode(encoding)
    assert re.search(r"\\u5973\\u6027 +-2\.", text) and "chi" in text
    assert set(re.findall(r"\\[ux]\w{2,4}", text)) == {r"\u5973", r"\u6027"}


def test_print_suits_a_file_opened_in_the_encoding_of_windows(monkeypatch):
    monkeypatch.setattr("locale.getpreferredencoding", lambda *_: "cp1252")
    assert b" -2.5" in str(nbreg.regress("wage ~ female\ndiagnose", "wage1")).encode("cp1252")
