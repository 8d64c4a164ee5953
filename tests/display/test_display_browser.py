"""Tables in a real JupyterLab: light, dark and untrusted."""

import nbformat
import numpy as np
import pytest

import nbreg

expect = pytest.importorskip("playwright.sync_api").expect

# For each column, where the decimal points of the coefficients and their errors are drawn.
POINTS = """table => [...table.rows].slice(2, 10).map(row => [...row.cells].slice(1).map(cell => {
    const text = cell.firstChild.firstChild, range = document.createRange();
    const at = text.data.indexOf(".");
    range.setStart(text, at);
    range.setEnd(text, at + 1);
    return range.getBoundingClientRect().left;
}))"""
TRUSTED = "jupyterapp.shell.currentWidget.content.widgets[0].model.trusted"


@pytest.fixture(scope="module", params=["trusted", "untrusted"])
def tables(request, jupyter):
    """A wide comparison, run in the notebook or only stored in it."""
    cell = "price ~ sqrft + bdrms + lotsize\n" * 14 + 'labels: sqrft = "$5 or $6"'
    name = f"{request.param}.ipynb"
    if request.param == "trusted":
        jupyter.run(name, f"import nbreg; nbreg.regress({cell!r}, 'hprice1')")
    else:
        output = nbformat.v4.new_output(
            "display_data", nbreg.regress(cell, "hprice1")._repr_mimebundle_()
        )
        jupyter.write(name, "")
        notebook = nbformat.read(jupyter.root / name, 4)
        notebook.cells[0].outputs = [output]
        nbformat.write(notebook, jupyter.root / name)
        jupyter.open(name)
    root = jupyter.notebook.locator(".nbreg")
    root.wait_for()
    assert jupyter.page.evaluate(TRUSTED) == (request.param == "trusted")
    return root


def test_decimal_points_line_up(tables):
    assert np.ptp(tables.locator("table").evaluate(POINTS), axis=0).max() < 1


def test_a_wide_table_scrolls_and_dollars_stay(tables):
    box = tables.locator("> div").first
    assert box.evaluate("box => { box.scrollLeft = 200; return box.scrollLeft }") == 200
    assert tables.locator("[role=rowheader], tr:nth-child(3) td").first.inner_text() == "$5 or $6"


def test_text_and_rules_follow_the_theme(tables, jupyter):
    read = "t => [getComputedStyle(t.rows[2].cells[1]).color, getComputedStyle(t).borderTopColor]"
    for theme, light in (("JupyterLab Dark", "false"), ("JupyterLab Light", "true")):
        jupyter.command("apputils:change-theme", theme=theme)
        jupyter.page.wait_for_selector(f"body[data-jp-theme-light={light}]", state="attached")
        for colour in tables.locator("table").evaluate(read):
            red = int(colour.partition("(")[2].partition(",")[0])
            assert red < 60 if light == "true" else red > 200


def test_text_follows_a_host_whose_jupyter_colours_are_wrong(jupyter):
    """VS Code's dark theme sets JupyterLab's variables to black."""
    result = nbreg.regress("wage ~ educ", "wage1")
    page = jupyter.page.context.browser.new_page()
    black = "--jp-content-font-color1:black;--jp-content-font-color2:black"
    both = result.to_html() + result._repr_mimebundle_()["text/html"]
    page.set_content(f'<!DOCTYPE html><body style="color:white;{black}">{both}')
    colours = page.locator(".nbreg *").evaluate_all(
        "all => all.map(e => getComputedStyle(e).color)"
    )
    page.close()
    assert set(colours) == {"rgb(255, 255, 255)"}


def test_a_fold_opens_and_progress_leaves_nothing_on_screen(jupyter):
    cell = """import nbreg.sources.progress, time
with nbreg.sources.progress.working("the data"):
    time.sleep(4)
nbreg.regress("wage ~ educ", "wage1")"""
    jupyter.write("fold.ipynb", cell)
    page = jupyter.open("fold.ipynb")
    page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
    outputs = jupyter.notebook.locator(".jp-OutputArea")
    expect(outputs).to_contain_text("Working on the data", timeout=60_000)
    expect(outputs).to_contain_text("regression of wage", timeout=60_000)
    assert outputs.inner_text().split("\n", 1)[0].strip() in ("", "[1]:")
    assert "Working" not in outputs.inner_text()
    expect(outputs.get_by_text("Mean square")).to_be_hidden()
    outputs.get_by_role("button", name="Sums of squares").click()
    expect(outputs.get_by_text("Mean square")).to_be_visible()
