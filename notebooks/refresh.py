"""Run every notebook and save it in place. Run: python run.py notebooks [NOTEBOOK ...]

What is saved reads without a kernel, and is the same from one run to the next.
"""

import base64
import io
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
# A widget dies with its kernel, and Markdown and LaTeX would hold each table twice more.
KEPT = ("text/html", "text/plain", "image/png")


def shrink(png: str) -> str:
    image, smaller = Image.open(io.BytesIO(base64.b64decode(png))), io.BytesIO()
    image.quantize(64, Image.Quantize.FASTOCTREE).save(smaller, "png", optimize=True)
    return base64.b64encode(smaller.getvalue()).decode()


def is_blank(output: nbformat.NotebookNode) -> bool:
    """Return whether this is where a progress bar stood, which only a slow run has."""
    return "data" in output and not any(output.data.values())


def tidy(cell: nbformat.NotebookNode) -> None:
    cell.outputs = [output for output in cell.outputs if not is_blank(output)]
    for output in cell.outputs:
        if "data" in output:
            output.data = {kind: text for kind, text in output.data.items() if kind in KEPT}
            if "image/png" in output.data:
                output.data["image/png"] = shrink(output.data["image/png"])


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
