"""The notebooks run, and every number in their prose is one that the cell beside it prints.

Prose that opens with a heading speaks of the next code cell, and any other of the one before.
Whole numbers in `code` and $maths$ are things to type and formulas, and are not checked.
"""

import html
import json
import re
from pathlib import Path

import pytest
from IPython.display import display
from IPython.utils.capture import capture_output
from prose import LINK, unprinted

NOTEBOOKS = sorted((Path(__file__).parent.parent / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def cells(path):
    found = json.loads(path.read_text(encoding="utf-8"))["cells"]
    return [cell | {"source": "".join(cell["source"])} for cell in found]


def visible(bundle):
    """What a reader sees of an output."""
    if "text/html" not in bundle:
        return "" if "image/png" in bundle else "".join(bundle["text/plain"])
    markup = "".join(bundle["text/html"])
    return html.unescape(re.sub(r"(?s)<style.*?</style>|<[^>]*>", " ", markup))


def misquoted(notebook, outputs):
    """By piece of prose, the numbers that are not in `outputs`, which go by the cell's place."""
    found = {}
    for place, cell in enumerate(notebook):
        if cell["cell_type"] == "markdown":
            step = 1 if cell["source"].startswith("#") else -1
            if wrong := unprinted(cell["source"], outputs.get(place + step, "")):
                found[cell["source"]] = wrong
    return found


@each_notebook
def test_a_notebook_runs_and_prints_what_its_prose_says(path, shell):
    notebook, outputs, controls = cells(path), {}, 0
    for place, cell in enumerate(notebook):
        if cell["cell_type"] == "code":
            with capture_output() as captured:
                outcome = shell.run_cell(cell["source"])
                display(outcome.result)  # the shell's own display of a result is not captured
            assert outcome.success, f"{cell['source']}\n{outcome.error_in_exec}"
            outputs[place] = " ".join(visible(output.data) for output in captured.outputs)
            if hasattr(type(outcome.result), "widget"):
                controls += bool(outcome.result.widget.children)
                outcome.result.close()
    assert not misquoted(notebook, outputs)
    assert controls, "there is nothing to drag or tick"


@each_notebook
def test_a_notebook_reads_without_a_kernel(path):
    notebook, outputs = cells(path), {}
    for place, cell in enumerate(notebook):
        if cell["cell_type"] == "code":
            assert cell["execution_count"], "run `python run.py notebooks`"
            assert all("data" in output for output in cell["outputs"]), "a warning or an error"
            outputs[place] = " ".join(visible(output["data"]) for output in cell["outputs"])
        else:
            assert all((path.parent / to).exists() for to in LINK.findall(cell["source"]))
    assert not misquoted(notebook, outputs)
    text = path.read_text(encoding="utf-8")
    assert "<table" in text and "vnd.jupyter.widget" not in text
    assert len(text) < 300_000


@pytest.mark.parametrize(
    ("prose", "wrong"),
    [
        ("The gap is −0.297, or −0.30, in 1,260 rows.", []),
        ("The gap is −0.296, in 1,261 rows.", ["-0.296", "1261"]),
        ("The gap is 0.297, or 29.7%.", ["0.297", "29.7"]),
        ("Type `educ = 12` in `wage1`: $100 b$ is `0.4`.", ["0.4"]),
    ],
)
def test_the_check_tells_rounding_from_a_wrong_number(prose, wrong):
    assert unprinted(prose, "female −0.2968** N 1,260") == wrong
