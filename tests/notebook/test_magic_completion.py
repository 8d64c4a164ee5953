from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pytest
from IPython.core import completer

from nbreg.notebook.completion import complete

pytestmark = pytest.mark.skipif(
    not hasattr(completer, "context_matcher"), reason="completion needs IPython 8.6"
)


def completed(shell, text):
    """Each last line that Tab offers."""
    with completer.provisionalcompleter():
        found = list(shell.Completer.completions(text, len(text)))
    return {(text[: c.start] + c.text).rpartition("\n")[2] for c in found}


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("%%regress wage1\nwage ~ ed", {"wage ~ educ"}),
        ("%%regress wage1 as m\nlog(wage) ~ educ:fem", {"log(wage) ~ educ:female"}),
        ("%%regress wage1\nwage ~ sq", {"wage ~ sqrt("}),
        ("%%regress wage1\nwage ~ educ\n    cent", {"    center: "}),
        ("%%regress wage1\nwage ~ educ\nexpl", {"explain", "explore"}),
        ("%%regress wage1\nwage ~ educ\nse: c", {"se: classical", "se: cluster"}),
        ("%%regress wage1\nwage ~ educ\nse: cluster num", {"se: cluster numdep"}),
        ("%%regress wage1\nwage ~ educ\ncenter: educ = med", {"center: educ = median"}),
        ("%%regress wage1\nwage ~ educ\nfamily: p", {"family: probit", "family: poisson"}),
        ("%%regress wage1\nwage ~ educ\nplot: r", {"plot: residuals"}),
        ("%%regress wage1\nwage ~ educ\ndiagnose: res", {"diagnose: reset"}),
        ("%%regress wage1\nwage ~ educ\nunit_root: wage tren", {"unit_root: wage trend"}),
        ("%%regress wage1\nwage ~ educ | ran", {"wage ~ educ | random("}),
        ("%%regress wage1\nwage ~ educ\nwhere: educ > @cut", {"where: educ > @cutoff"}),
        ("%%regress firms\ny ~ net", {"y ~ `net sales`"}),
        ("%%regress firms\ny ~ `net s", {"y ~ `net sales`"}),
        ("%%regress firms\ny ~ Sepal.L", {"y ~ Sepal.Length"}),
        ("%%regress firms.csv\ny ~ net", {"y ~ `net sales`"}),
        ("x = 1\n%regress wage1: wage ~ ed", {"%regress wage1: wage ~ educ"}),
        ("%%regress wagep", {"%%regress wagepan", "%%regress wageprc"}),
        ("%%regress nowhere\nwage ~ educ\nwei", {"weights: "}),
        ("%%regress wage1\nfamily: ordered p", {"family: ordered probit"}),
        ("%%regress wage1\nse: driscoll-k", {"se: driscoll-kraay"}),
        ("%%regress wage1\nse: cluster smsa using wi", {"se: cluster smsa using wild"}),
        ("%%regress wage1\nse: cluster smsa using cr", {"se: cluster smsa using cr2"}),
        ("%%regress wage1\nse: cluster smsa, num", {"se: cluster smsa, numdep"}),
        ("%%regress wage1\nse: cluster smsa within num", {"se: cluster smsa within numdep"}),
        ("%%regress wage1\ndescribe: educ b", {"describe: educ by"}),
        ("%%regress wage1\ndescribe: educ by female ag", {"describe: educ by female against"}),
        ("%%regress wage1\nwage ~ educ\neffect: educ wh", {"effect: educ where"}),
        ("%%regress wage1\nwage ~ educ\npredict: educ = 1 wh", {"predict: educ = 1 where"}),
        ("%%regress wage1\nwage ~ educ\ntest: educ = 0 ag", {"test: educ = 0 against"}),
        ("%%regress wage1\nwage ~ educ\ntest: educ = ag", {"test: educ = ag"}),
        ("cuto", {"cutoff"}),
    ],
)
def test_tab(shell, text, lines):
    firms = pd.DataFrame({"y": [1, 2], "net sales": [3, 4], "Sepal.Length": [5, 6]})
    firms.to_csv("firms.csv", index=False)
    shell.user_ns.update(firms=firms, cutoff=12)
    shell.Completer.use_jedi = False
    assert completed(shell, text) == lines


@pytest.fixture
def survey(shell):
    frame = pd.DataFrame(
        {
            "y": [1.0, 3, 2, 5, 4, 7],
            "Final\nscore": [3, 4, 1, 5, 9, 2],
            "Major": ["Econ", "Political Science"] * 3,
        }
    )
    Path("my files").mkdir()
    for path in ("survey.csv", "House prices.csv", "my files/2020.csv", "survey notes.docx"):
        frame.to_csv(path, index=False)
    shell.user_ns.update(frame=frame, zebra=1)
    shell.Completer.use_jedi = False


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("%%regress surv", {"%%regress survey.csv"}),
        ("%%regress House", {'%%regress "House prices.csv"'}),
        ('%%regress "House p', {'%%regress "House prices.csv"'}),
        ("%%regress my f", {"%%regress my files/"}),
        ("%%regress my files/", {'%%regress "my files/2020.csv"'}),
        ("%%regress frame as ze", {"%%regress frame as ze"}),
        ("# why\n%%regress frame\ny ~ Maj", {"y ~ Major"}),
        ('%regress "House prices.csv": y ~ Maj', {'%regress "House prices.csv": y ~ Major'}),
        ('%%regress frame\nbase: Major = "E', {'base: Major = "Econ"'}),
        ("%%regress survey.csv\nwhere: Major != P", {'where: Major != "Political Science"'}),
        (
            '%%regress survey.csv\nbase: Major = "',
            {'base: Major = "Econ"', 'base: Major = "Political Science"'},
        ),
        ('%%regress frame\nwhere: Major in ["a", "E', {'where: Major in ["a", "Econ"'}),
        ("%%regress frame\ndrop: I", {"drop: Intercept", "drop: I(", "drop: if("}),
        ("%%regress frame\ndrop: ze", {"drop: ze"}),
        ("%%regress frame\nse: ze", {"se: ze"}),
        ("%%regress frame\nse:rob", {"se: robust"}),
        ("%%regress frame\nsample:", {"sample: own", "sample: common"}),
    ],
)
def test_tab_offers_files_labels_and_nothing_of_python(shell, survey, text, lines):
    assert completed(shell, text) == lines


@pytest.mark.parametrize("data", ["frame", "survey.csv", "arrow"])
def test_a_name_with_a_line_break_is_offered_in_a_form_that_runs(shell, survey, data):
    frame = shell.user_ns["frame"]
    shell.user_ns["arrow"] = pyarrow.Table.from_pandas(frame)
    [formula] = completed(shell, f"%%regress {data}\ny ~ Fin")
    slope = shell.run_cell(f"%%regress {data}\n{formula}").result.coef.iloc[1]
    assert slope == pytest.approx(np.polyfit(frame["Final\nscore"], frame["y"], 1)[0])


def test_tab_in_jupyterlab(jupyter):
    pd.DataFrame({"Major": ["Econ", "Law"]}).to_csv(jupyter.root / "House prices.csv")
    page = jupyter.run("tab.ipynb", "%load_ext nbreg", "")
    editor = jupyter.notebook.locator(".cm-content").nth(1)
    editor.click()
    for typed, line in [
        ("%%regress House", '%%regress "House prices.csv"'),
        ('\nbase: Major = "E', 'base: Major = "Econ"'),
        ("\nse:rob", "se: robust"),
    ]:
        page.keyboard.type(typed)
        page.keyboard.press("Tab")
        page.locator(".jp-Completer-item:visible").wait_for()
        page.keyboard.press("Enter")
        editor.get_by_text(line, exact=True).wait_for()


def test_the_methods_of_a_test_follow_using():
    _, offers = complete(["%%regress mroz", "inlf ~ educ", "test: educ using l"], {})
    assert {text for text, _ in offers} == {"lm", "lr"}
