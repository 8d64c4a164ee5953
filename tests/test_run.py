"""`run.py` makes a working .venv, and serves the notebooks with the manual in reach."""

import os
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def test_a_half_made_environment_is_made_again(tmp_path):
    shutil.copy(ROOT / "run.py", tmp_path)
    (tmp_path / "pyproject.toml").write_text("")
    install = runpy.run_path(str(tmp_path / "run.py"))["install"]
    script, installs = install.__globals__, []
    script["call"] = lambda *command: installs.append(command[-1])
    script["PROGRAMS"].mkdir(parents=True)
    (script["PROGRAMS"] / "python").write_text("a copy that does not run")
    (tmp_path / ".venv" / "lab.installed").write_text("")

    install("lab")
    install("lab")
    python = script["PROGRAMS"] / "python"
    subprocess.run([python, "-m", "pip", "--version"], check=True)
    assert installs == [".[lab]"]
    assert python.is_symlink() or os.name == "nt"


def test_the_server_of_the_lab_command_has_the_manual(tmp_path, monkeypatch):
    serverapp = pytest.importorskip("jupyter_server.serverapp")
    monkeypatch.chdir(ROOT)
    [[_, *arguments]] = runpy.run_path("run.py")["COMMANDS"]["lab"]
    server = serverapp.ServerApp()
    server.parse_command_line(arguments)
    assert Path(server.root_dir) == ROOT.resolve()
    assert Path(server.file_to_run).name == "00-tour.ipynb"


def test_the_tour_opens_the_manual_as_a_page_and_asks_for_no_trust(jupyter):
    for folder in ("notebooks", "docs"):
        shutil.copytree(ROOT / folder, jupyter.root / folder)
    page = jupyter.open("notebooks/00-tour.ipynb")
    link = jupyter.notebook.get_by_role("link", name="manual")
    link.wait_for()
    assert jupyter.notebook.locator("[data-commandlinker-command]").count() == 0
    link.click()
    page.locator(".jp-MarkdownViewer h1", has_text="The cell language").wait_for()
