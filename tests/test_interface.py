"""What editors, type checkers, help and Tab completion show of the Python interface."""

import doctest
import inspect
import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from IPython.core.completer import provisionalcompleter

import nbreg
from nbreg.language.options import OPTIONS
from nbreg.registry import REQUESTS
from nbreg.requests import Requests

VERBS = [verb for verb in REQUESTS if verb != "explore"]
TAKE_OPTIONS = [
    nbreg.regress,
    nbreg.Model,
    nbreg.compare,
    nbreg.Result.update,
    nbreg.Comparison.update,
]


def test_the_typed_keywords_are_the_options_of_a_cell():
    assert list(nbreg.Options.__annotations__) == list(OPTIONS)
    assert re.findall(r"(?m)^ {4}(\w+): ", inspect.getdoc(nbreg.Options)) == list(OPTIONS)
    for function in TAKE_OPTIONS:
        assert list(inspect.signature(function).parameters)[-len(OPTIONS) :] == list(OPTIONS)


def test_the_methods_are_the_requests_of_a_cell():
    assert {name for name in vars(Requests) if not name.startswith("_")} == set(VERBS)


@pytest.mark.parametrize("verb", VERBS)
def test_a_method_takes_what_its_function_takes(verb):
    def after_the_first(function):
        parameters = inspect.signature(function).parameters.values()
        return [(parameter.kind, parameter.default) for parameter in parameters][1:]

    function = getattr(import_module(f"nbreg.analysis.{verb}"), verb)
    assert after_the_first(getattr(Requests, verb)) == after_the_first(function)


def test_no_request_is_imported_before_it_is_asked():
    program = "import sys, nbreg; nbreg.regress('wage ~ educ', 'wage1').test; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "nbreg.result" in loaded
    assert not {"matplotlib", *(f"nbreg.analysis.{verb}" for verb in VERBS)} & set(loaded)
    assert not {"nbreg.comparison", "nbreg.simulation", "nbreg.pickling"} & set(loaded)
    assert set(nbreg.__all__) <= set(dir(nbreg))


@pytest.fixture(scope="module")
def examples():
    m = nbreg.regress("log(wage) ~ female*educ + exper + exper^2", "wage1")
    both = nbreg.compare({"Short": m, "Long": m.update(". ~ . + tenure")})
    s = nbreg.simulate("x = normal()\ny = 2*x + normal()\ny ~ x", n=20, repeats=5)
    return {"nbreg": nbreg, "m": m, "both": both, "s": s}


def test_every_public_name_has_its_parameters_and_an_example_that_runs(
    examples, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    m = examples["m"]
    public = {getattr(nbreg, name): name for name in nbreg.__all__}
    model = nbreg.Model("wage ~ educ", "wage1")
    for value in (m, examples["both"], examples["s"], model, m.plot()):
        for name in dir(value):
            if not name.startswith("_") and hasattr(type(value), name):
                public[getattr(type(value), name)] = f"{type(value).__name__}.{name}"
    lacking = []
    for member, name in public.items():
        text = inspect.getdoc(member) or ""
        parameters = inspect.signature(member).parameters if inspect.isfunction(member) else ()
        lacking += [f"{name}: {p}" for p in parameters if p not in (*OPTIONS, "self", *words(text))]
        lines = doctest.DocTestParser().get_examples(text)
        lacking += [] if lines else [f"{name}: an example"]
        exec("".join(line.source for line in lines), dict(examples))
    assert not lacking


def words(text):
    return re.findall(r"\w+", text)


@pytest.mark.parametrize("use_jedi", [True, False])
def test_tab_offers_requests_and_options_but_no_internal_names(shell, examples, use_jedi):
    shell.user_ns.update(examples)
    shell.Completer.use_jedi = use_jedi

    def offered(text):
        with provisionalcompleter():
            return {c.text.rpartition(".")[2] for c in shell.Completer.completions(text, len(text))}

    for name in ("m", "both"):
        names = offered(f"{name}.")
        assert {*REQUESTS, "tidy", "update", "save"} <= names
        assert not {"fit", "ask", "report", "effects"} & {*names, *dir(examples[name])}
    assert "center=" in offered("m.update(cen")


def test_shift_tab_shows_what_a_request_reads(shell, examples):
    shell.user_ns.update(examples)
    for name in ("m", "both"):
        shown = shell.object_inspect_text(f"{name}.test")
        assert "using lm" in shown and "null" in shown


PROGRAM = """
from typing import assert_type, cast
import nbreg

m = nbreg.regress("y ~ x", "d.csv", se="robust", center={"x": 12}, stars=False, keep=["x"])
assert_type(m, nbreg.Result)
assert_type(m.test("x = 0"), nbreg.Answer)
assert_type(m.test([[0, 1]], [0]), nbreg.Answer)
assert_type(m.predict(x=[1, 2]), nbreg.Answer)
assert_type(m.plot(), nbreg.Plot)
assert_type(m.update(". ~ . + z", se=None), nbreg.Result)
assert_type(nbreg.Model("y ~ x", "d.csv", level=0.9).fit(), nbreg.Result)
both = cast(nbreg.Comparison, nbreg.regress("y ~ x\\ny ~ z", "d.csv"))
assert_type(both[0].versus(m), nbreg.Answer)
assert_type(nbreg.compare(m, both, show="t").update(digits=3).effect("x"), nbreg.Answer)
assert_type(nbreg.simulate("", n=5).update(n=9), nbreg.Simulation)
nbreg.regress("y ~ x", "d.csv", cluster="g")  # wrong
nbreg.Model("y ~ x", "d.csv", digits=[3])  # wrong
nbreg.compare(m, sample="all")  # wrong
nbreg.simulate("", n="many")  # wrong
m.update(se=1)  # wrong
m.tset("x = 0")  # wrong
m.effect(3)  # wrong
m.influence("x")  # wrong
both.coef  # wrong
"""


def test_mypy_accepts_a_users_program_and_finds_its_mistakes(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "program.py").write_text(PROGRAM)
    options = ["--ignore-missing-imports", "--follow-imports=silent", "--no-site-packages"]
    output = subprocess.run(
        [sys.executable, "-m", "mypy", *options, "program.py"],
        cwd=tmp_path,
        env=os.environ | {"MYPYPATH": str(Path(nbreg.__file__).parent.parent)},
        capture_output=True,
        text=True,
    ).stdout
    flagged = {int(number) for number in re.findall(r"program.py:(\d+): error", output)}
    lines = enumerate(PROGRAM.split("\n"), 1)
    assert flagged == {number for number, line in lines if line.endswith("# wrong")}, output
