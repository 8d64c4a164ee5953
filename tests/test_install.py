"""The package works outside the checkout, from a wheel and from a git URL."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
CELL = """
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
shell.run_cell("%load_ext nbreg").raise_error()
shell.run_cell('''%%regress wage1 as m
log(wage) ~ female*educ + exper + exper^2
se: robust
center: educ = 12''').raise_error()
import nbreg, nbreg_templates
assert "<table" in shell.user_ns["m"].to_html()
print(nbreg.__file__, nbreg_templates.__file__)
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_the_first_cell_runs_when_installed(way, tmp_path):
    pip, target = [sys.executable, "-m", "pip", "--quiet"], tmp_path / "site"
    bare = ["--no-deps", "--no-build-isolation"]
    if way == "wheel":
        run(*pip, "wheel", *bare, "--wheel-dir", tmp_path, ROOT)
        package = next(tmp_path.glob("*.whl"))
    elif shutil.which("git") and (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    run(*pip, "install", *bare, "--target", target, package)
    env = os.environ | {"PYTHONPATH": str(target), "IPYTHONDIR": str(tmp_path), "PYTHONUTF8": "1"}
    printed = run(sys.executable, "-c", CELL, cwd=tmp_path, env=env)
    assert "HC1" in printed
    assert printed.count(str(target)) == 2
    assert (target / "nbreg" / "py.typed").exists()
