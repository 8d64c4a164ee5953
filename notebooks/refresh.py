"""Run every notebook and save it in place. Run: python run.py notebooks [NOTEBOOK ...]

What is saved reads without a kernel, and is the same from one run to the next.
"""

import base64
import io
import re
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

METADATA = {
    "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
    "language_info": {"name": "python"},
}
# A widget dies with its kernel, and the LaTeX would hold each table and picture once more.
KEPT = ("text/html", "text/plain")
WIDGET = "application/vnd.jupyter.widget-view+json"
PICTURE = re.compile(r"(?<=data:image/png;base64,)[^\"]+")


def shrink(picture: re.Match[str]) -> str:
    image, smaller = Image.open(io.BytesIO(base64.b64decode(picture[0]))), io.BytesIO()
    image.quantize(64, Image.Quantize.FASTOCTREE).save(smaller, "png", optimize=True)
    return base64.b64encode(smaller.getvalue()).decode()


def is_progress(output: nbformat.NotebookNode) -> bool:
    """A progress bar, which only a slow run shows: a widget with no HTML beside it."""
    kinds = output.get("data", {})
    return WIDGET in kinds and "text/html" not in kinds


def tidy(cell: nbformat.NotebookNode) -> None:
    cell.outputs = [output for output in cell.outputs if not is_progress(output)]
    for output in cell.outputs:
        if "data" in output:
            kept = {kind: text for kind, text in output.data.items() if kind in KEPT}
            output.data = {kind: PICTURE.sub(shrink, text) for kind, text in kept.items()}


def refresh(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as scratch:
        NotebookClient(notebook, shutdown_kernel="immediate").execute(cwd=scratch)
    notebook.metadata = METADATA
    for cell in notebook.cells:
        cell.metadata = {}
        if cell.cell_type == "code":
            tidy(cell)
    path.write_text(nbformat.writes(notebook) + "\n", encoding="utf-8", newline="\n")
    print(f"{path.name}: {path.stat().st_size // 1000} kB")


if __name__ == "__main__":
    for name in sys.argv[1:] or sorted(Path(__file__).parent.glob("*.ipynb")):
        refresh(Path(name))
