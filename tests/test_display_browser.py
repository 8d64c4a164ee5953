"""Tables in a real JupyterLab: light, dark and untrusted."""

import nbformat
import numpy as np
import pytest

import nbreg

# For each column, where the decimal points of the coefficients and their errors are drawn.
POINTS = """table => [...table.tBodies[0].rows].map(row => [...row.cells].slice(1).map(cell => {
    const text = cell.firstChild.firstChild, range = document.createRange();
    const at = text.data.indexOf(".");
    range.setStart(text, at);
    range.setEnd(text, at + 1);
    return range.getBoundingClientRect().left;
}))"""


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
    assert root.locator("style").count() == (request.param == "trusted")
    return root


def test_decimal_points_line_up(tables):
    assert np.ptp(tables.locator("table").evaluate(POINTS), axis=0).max() < 1


def test_a_wide_table_scrolls_and_dollars_stay(tables):
    box = tables.locator("> div").first
    assert box.evaluate("box => { box.scrollLeft = 200; return box.scrollLeft }") == 200
    assert tables.locator("tbody th").first.inner_text() == "$5 or $6"


def test_text_and_rules_follow_the_theme(tables, jupyter):
    read = "t => [getComputedStyle(t.rows[2].cells[1]).color, getComputedStyle(t).borderTopColor]"
    for theme, light in (("JupyterLab Dark", "false"), ("JupyterLab Light", "true")):
        jupyter.command("apputils:change-theme", theme=theme)
        jupyter.page.wait_for_selector(f"body[data-jp-theme-light={light}]", state="attached")
        for colour in tables.locator("table").evaluate(read):
            red = int(colour.partition("(")[2].partition(",")[0])
            assert red < 60 if light == "true" else red > 200
