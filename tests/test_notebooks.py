"""The notebooks run, and every number in their prose is one that the cell beside it prints.

Prose that opens with a heading speaks of the next code cell, and any other of the one before.
Whole numbers in `code` and $maths$ are things to type and formulas, and are not checked.
An exercise is one Markdown cell: its question, then a folded answer with code and prose.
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
ANSWER = re.compile(r"(?s)<details><summary>Answer</summary>\n\n(.*)\n\n</details>")
CODE = re.compile(r"(?ms)^```\w*\n(.*?)^```")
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
        if cell["cell_type"] == "markdown" and not ANSWER.search(cell["source"]):
            step = 1 if cell["source"].startswith("#") else -1
            if wrong := unprinted(cell["source"], outputs.get(place + step, "")):
                found[cell["source"]] = wrong
    return found


def run(code, shell):
    """What a reader sees of a cell's output, and whether it has controls."""
    with capture_output() as captured:
        outcome = shell.run_cell(code)
        display(outcome.result)  # the shell's own display of a result is not captured
    assert outcome.success, f"{code}\n{outcome.error_in_exec}"
    has_controls = hasattr(type(outcome.result), "widget") and bool(outcome.result.widget.children)
    if has_controls:
        outcome.result.close()
    return " ".join(visible(output.data) for output in captured.outputs), has_controls


@each_notebook
def test_a_notebook_and_its_answers_run_and_print_what_the_prose_says(path, shell):
    notebook, outputs, controls, exercises = cells(path), {}, 0, 0
    for place, cell in enumerate(notebook):
        if cell["cell_type"] == "code":
            outputs[place], has_controls = run(cell["source"], shell)
            controls += has_controls
        elif answer := ANSWER.search(cell["source"]):
            shown = [run(code, shell)[0] for code in CODE.findall(answer[1])]
            given = cell["source"][: answer.start()]
            assert shown and not unprinted(CODE.sub("", answer[1]), " ".join([given, *shown]))
            exercises += 1
    assert not misquoted(notebook, outputs)
    assert controls, "there is nothing to drag or tick"
    assert 3 <= exercises <= 5 or path.stem == "00-tour"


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
        ("$$P(y = 1)$$ is 7.", ["7"]),
    ],
)
def test_the_check_tells_rounding_from_a_wrong_number(prose, wrong):
    assert unprinted(prose, "female −0.2968** N 1,260") == wrong
