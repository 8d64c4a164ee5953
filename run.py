"""Set up nbreg in .venv, then use it. All it needs is Python 3.11 or later.

python run.py lab        open the notebooks in JupyterLab
python run.py test       run the tests; further arguments go to pytest
python run.py lint       run ruff, mypy and import-linter
python run.py bench      race the peers; further arguments go to benchmarks/speed.py
python run.py notebooks  run the notebooks, or those named, and save them in place
python run.py docs       write the outputs and listings of the manual's pages, or of those named
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0
# The server's root holds docs/ too, which the notebooks link to.
LAB = ["jupyter-lab", "notebooks/00-tour.ipynb", f"--ServerApp.root_dir={ROOT}"]

COMMANDS = {
    "lab": [[*LAB, "--allow-root"] if IS_ROOT else LAB],
    "test": [["pytest", "-n", "auto", "--maxprocesses", "4", "--dist", "loadfile"]],
    "lint": [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]],
    "bench": [["python", "benchmarks/speed.py"]],
    "notebooks": [["python", "notebooks/refresh.py"]],
    "docs": [["python", "docs/generate.py"]],
}


def call(program: str, *arguments: str) -> None:
    path = os.pathsep.join([str(PROGRAMS), os.environ.get("PATH", "")])
    command = [str(PROGRAMS / program), *arguments]
    if status := subprocess.call(command, cwd=ROOT, env=os.environ | {"PATH": path}):
        sys.exit(status)


def has_working_pip() -> bool:
    """Return False if .venv is missing, half made, or made by a Python that is gone."""
    try:
        command = [str(PROGRAMS / "python"), "-m", "pip", "--version"]
        return subprocess.run(command, capture_output=True).returncode == 0
    except OSError:
        return False


def make_environment() -> None:
    """Make .venv, or mend it. Packages that the user has put there stay."""
    for stale in (*PROGRAMS.glob("python*"), *ENVIRONMENT.glob("*.installed")):
        stale.unlink()
    # Some Pythons cannot run as a copy, so link to them as `python -m venv` does.
    venv.create(ENVIRONMENT, symlinks=os.name != "nt", with_pip=True)


def install(extra: str) -> None:
    """Install the extra of that name, unless it was installed from the same pyproject.toml."""
    project, stamp = (ROOT / "pyproject.toml").read_bytes(), ENVIRONMENT / f"{extra}.installed"
    if not has_working_pip():
        make_environment()
    if stamp.exists() and stamp.read_bytes() == project:
        return
    print(f"Installing nbreg[{extra}] into {ENVIRONMENT}. This takes a minute or two.", flush=True)
    call("python", "-m", "pip", "install", "--quiet", "--editable", f".[{extra}]")
    stamp.write_bytes(project)


def main(job: str = "", *arguments: str) -> None:
    if job not in COMMANDS:
        sys.exit(__doc__)
    if sys.version_info < (3, 11):  # noqa: UP036 (this script runs before anything is installed)
        sys.exit("nbreg needs Python 3.11 or later.")
    install(job)
    for command in COMMANDS[job]:
        call(*command, *arguments)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
