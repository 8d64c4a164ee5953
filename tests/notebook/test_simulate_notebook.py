"""`%%simulate` in an IPython shell, and its sliders in JupyterLab."""

import re

import pytest
from hands import WidgetDriver

import nbreg

WORLD = """spread = 1
slope = 2
x = normal()
y = slope*x + normal(0, spread)
y ~ x
truth: x = slope
"""


def sliders(box):
    for child in getattr(box, "children", ()):
        yield from [child] if "Slider" in type(child).__name__ else sliders(child)


def test_the_magic_is_the_function(shell):
    shell.user_ns["size"] = 30
    shown = shell.run_cell(f"%%simulate n = @size, repeats = 1e2, seed = 4 as s\n{WORLD}").result
    assert shown is shell.user_ns["s"]
    assert shown.tidy().equals(nbreg.simulate(WORLD, 30, 100, 4).tidy())
    assert shell.run_cell(shown.cell).result.tidy().equals(shown.tidy())


@pytest.mark.parametrize(
    "line, words",
    [
        ("n = 1e12 as s", "1,000,000"),
        ("reps = 10", "repeats"),
        ("n = 5, n = 6", "twice"),
        ("wage1", "n = 200"),
        ("n = 10 as", "name"),
        ("as for", "Python variable"),
    ],
)
def test_a_bad_first_line(shell, line, words):
    error = shell.run_cell(f"%%simulate {line}\n{WORLD}").error_in_exec
    assert isinstance(error, nbreg.NbregError) and words in error.message
    assert "s" not in shell.user_ns


def test_the_example_in_the_help_runs(shell):
    lines = shell.find_cell_magic("simulate").__doc__.splitlines()
    assert len(lines) < 25
    example = "\n".join(lines).split("\n\n")[1].strip()
    explorer = shell.run_cell(example).result
    assert list(explorer.result.tidy().index) == [("short", "educ"), ("long", "educ")]


def test_a_slider_that_breaks_the_world_goes_back():
    simulation = nbreg.simulate(WORLD.replace("0, spread", "0, 2*spread"), repeats=10)
    explorer = simulation.explore()
    _, spread, _ = sliders(explorer.widget)
    spread.value = -1
    assert spread.value == 1 and explorer.result is simulation
    assert "spread cannot be -1" in WidgetDriver(explorer).read("message")
    explorer.close()


def test_the_axis_holds_as_n_grows_until_reset():
    explorer = nbreg.simulate(WORLD, n=20, repeats=50).explore()
    n, *_ = sliders(explorer.widget)

    def axis():
        return explorer.report().parts[1].draw().axes[0].get_xlim()

    first = axis()
    n.value = 1000
    assert axis() == first
    n.value = 5
    assert axis()[0] < first[0] and axis()[1] > first[1]
    explorer.widget.children[-1].children[0].children[-2].click()
    assert axis() == first
    explorer.close()


def test_a_slider_reaches_zero_exactly_in_jupyterlab(jupyter):
    cell = f"%%simulate n = 20, repeats = 5\n{WORLD.replace('slope = 2', 'slope = 0.7')}explore"
    jupyter.run("zero.ipynb", "%load_ext nbreg", cell)
    live = jupyter.notebook.locator(".nbreg-live")
    for tenths in range(6, -1, -1):
        live.locator(".noUi-handle").nth(2).press("ArrowLeft")
        live.get_by_text(re.compile(rf"slope = {tenths / 10:g}(?![.\d])")).wait_for()
    assert live.locator(".widget-readout").nth(2).inner_text() == "0.0"


def test_noise_in_the_browsers_steps_is_dropped():
    explorer = nbreg.simulate(WORLD, repeats=5).explore()
    *_, slope = sliders(explorer.widget)
    slope.value = -2.22e-16
    assert slope.value == 0 and "slope = 0\n" in explorer.cell
    explorer.close()


def test_sliders_in_jupyterlab(jupyter):
    cell = f"%%simulate n = 50, repeats = 200\n{WORLD}explore"
    page = jupyter.run("simulate.ipynb", "%load_ext nbreg", cell)
    live = jupyter.notebook.locator(".nbreg-live")
    handles = live.locator(".noUi-handle")
    handles.nth(0).press("ArrowRight")
    live.get_by_text("200 samples of 100 rows").wait_for()
    handles.nth(2).press("ArrowLeft")
    live.get_by_text("slope = 1.8").wait_for()
    mean = nbreg.simulate(WORLD, 100, 200).update(slope=1.8).tidy()["mean"].item()
    assert f"{mean:.3f}"[:4] in live.inner_text()
    assert page.locator("img[alt^=Histograms]:visible").count() == 1
    assert page.locator(".jp-OutputArea img:visible").count() == 1
    page.locator(".nbreg-saved", has_text="slope = 1.8").wait_for(state="attached")
    live.get_by_role("button", name="Reset").click()
    live.get_by_text("200 samples of 50 rows").wait_for()
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    handles.first.wait_for(state="hidden")
    assert live.locator(":is(button, .noUi-handle):visible").count() == 0
    assert live.get_by_text("200 samples of 50 rows").is_visible()
