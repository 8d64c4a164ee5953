"""A notebook that a real kernel has run, saved and handed in."""

import shutil
import subprocess
import sys

import docx
import lxml.html
import nbformat
import pytest
from nbclient import NotebookClient
from nbconvert import HTMLExporter
from reading import grid

import nbreg

WAGES = 'log(wage) ~ educ*female\ntitle: Returns to <school>\nlabels: educ = "Schooling"'
SLOW_JOBS = """import time
from nbreg.sources import progress
progress._DELAY = 0
for _ in range(2):
    with progress.working("the data"):
        time.sleep(0.3)
"""
CELLS = [
    "%load_ext nbreg",
    f"%%regress wage1 as m\n{WAGES}\nplot: residuals\ndiagnose",
    "%%regress wage1\nwage ~ educ\n. ~ . + exper\nlog(wage) ~ educ",
    "m.plot('coefficients')",
    "%%regress wage1\nwage ~ educ\nplot: fit\nexplore",
    "%%simulate n = 20, repeats = 50\nx = normal()\ny = x + normal()\ny ~ x\nexplore",
    SLOW_JOBS,
]
PLOTS = 4


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    cells = list(map(nbformat.v4.new_code_cell, CELLS))
    notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
    NotebookClient(notebook, store_widget_state=False, shutdown_kernel="immediate").execute()
    path = tmp_path_factory.mktemp("export") / "homework.ipynb"
    nbformat.write(notebook, path)
    return path


def test_a_sanitised_export_has_tables_and_plots_and_no_markup(saved):
    page = lxml.html.fromstring(HTMLExporter(sanitize_html=True).from_filename(str(saved))[0])
    for hidden in page.find_class("lm-mod-hidden"):
        hidden.drop_tree()
    outputs = page.find_class("jp-OutputArea")
    text = " ".join(output.text_content() for output in outputs)
    assert "Returns to <school>" in text and "Classical standard errors" in text
    assert "</" not in text and "<img" not in text and "{" not in text
    assert (
        sum(len(output.xpath(".//img[starts-with(@src, 'data:')]")) for output in outputs) == PLOTS
    )
    single, comparison = (
        [
            [cell.text_content().strip() for cell in row]
            for row in output.find(".//table").iter("tr")
        ]
        for output in outputs[:2]
    )
    assert single[1:] == grid(nbreg.regress(WAGES, "wage1"))
    assert comparison[:2] == [["", "wage", "wage", "log(wage)"], ["", "(1)", "(2)", "(3)"]]


@pytest.mark.skipif(not shutil.which("quarto"), reason="Quarto is not installed")
def test_quarto_gives_word_the_titles_notes_and_plots(saved):
    subprocess.run(["quarto", "render", saved, "--to", "docx"], check=True, capture_output=True)
    document = docx.Document(saved.with_suffix(".docx"))
    paragraphs = [paragraph.text for paragraph in document.paragraphs]
    assert "Returns to <school>" in paragraphs and "Diagnostics" in paragraphs
    assert any(text.startswith("Notes: Classical") for text in paragraphs)
    assert not any("Unable to display" in text for text in paragraphs)
    assert len(document.inline_shapes) == PLOTS
    assert document.tables[0].cell(2, 0).text == "Schooling"


def test_each_output_has_a_form_for_word_and_pdf(saved):
    outputs = [output.data for cell in nbformat.read(saved, 4).cells for output in cell.outputs]
    texts = [data for data in outputs if "image/png" not in data]
    assert len(outputs) - len(texts) == PLOTS
    assert all({"text/markdown", "text/latex"} <= data.keys() for data in texts)
    assert texts[0]["text/markdown"].startswith("**Returns to \\<school>**")


def test_progress_leaves_a_saved_cell_blank(saved):
    (output,) = nbformat.read(saved, 4).cells[-1].outputs
    assert not any(output.data.values())


def test_progress_writes_nothing_to_a_log():
    done = subprocess.run([sys.executable, "-c", SLOW_JOBS], capture_output=True, check=True)
    assert done.stdout + done.stderr == b""


def test_progress_leaves_a_terminal_blank(capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setattr("nbreg.sources.progress._DELAY", 0)
    exec(SLOW_JOBS)
    written, line = capsys.readouterr().err, ""
    for rewritten in written.split("\r"):
        line = rewritten + line[len(rewritten) :]
    assert "Working on the data" in written and "\n" not in written and not line.strip()
