"""Set up nbreg in .venv, then use it. All it needs is Python 3.11 or later.

python run.py lab        open the notebooks in JupyterLab
python run.py test       run the tests; further arguments go to pytest
python run.py lint       run ruff, mypy and import-linter
python run.py bench      race the peers; further arguments go to benchmarks/speed.py
python run.py notebooks  run the notebooks, or those named, and save them in place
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

COMMANDS = {
    "lab": [["jupyter-lab", "notebooks/00-tour.ipynb", *["--allow-root"] * IS_ROOT]],
    "test": [["pytest", "-n", "auto", "--maxprocesses", "4", "--dist", "loadfile"]],
    "lint": [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]],
    "bench": [["python", "benchmarks/speed.py"]],
    "notebooks": [["python", "notebooks/refresh.py"]],
}


def call(program: str, *arguments: str) -> None:
    path = os.pathsep.join([str(PROGRAMS), os.environ.get("PATH", "")])
    command = [str(PROGRAMS / program), *arguments]
    if status := subprocess.call(command, cwd=ROOT, env=os.environ | {"PATH": path}):
        sys.exit(status)


def install(extra: str) -> None:
    """Install the extra of that name, unless it was installed from the same pyproject.toml."""
    project, stamp = (ROOT / "pyproject.toml").read_bytes(), ENVIRONMENT / f"{extra}.installed"
    if stamp.exists() and stamp.read_bytes() == project:
        return
    print(f"Installing nbreg[{extra}] into {ENVIRONMENT}. This takes a minute or two.", flush=True)
    if not PROGRAMS.exists():
        venv.create(ENVIRONMENT, with_pip=True)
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
