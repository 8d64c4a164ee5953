"""Write the generated parts of the manual. Run: python run.py docs [PAGE ...]

An example is a fenced block of Python, or one that starts with a magic. The examples of a page run
in one IPython shell, from the top. A block marked `output` right below an example gets the text
that it shows, and an image right below either gets its first plot. A table right below a comment
such as `<!-- listing: options -->` is written by the function of that name in `listings.py`.
"""

import base64
import contextlib
import io
import re
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import listings
from IPython.core.interactiveshell import InteractiveShell
from IPython.display import display
from IPython.utils.capture import capture_output
from PIL import Image

import nbreg

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r"(?ms)^```(?P<language>\w*)\n(?P<code>.*?)^```\n"
    r"(?:\n```output\n(?P<output>.*?)^```\n)?"
    r"(?:\n!\[[^\]]*\]\((?P<image>[^)]*\.png)\)\n)?"
)
LISTING = re.compile(r"(?m)^(<!-- listing: (\w+) -->\n)(?:\n(?:\|.*\n)+)?")
SUMS_OF_SQUARES = re.compile(r"\n\nSums of squares(?:\n.+)+")
"""A notebook folds this table away under a model's own, so the manual leaves it out."""


class Shown(NamedTuple):
    """What an example shows: its text, and its plots as PNG files."""

    text: str
    plots: list[bytes]


def is_example(block: re.Match[str]) -> bool:
    """Tell whether a fenced block is meant to be run."""
    return block["language"] == "python" or (not block["language"] and block["code"][0] == "%")


def run(code: str, shell: InteractiveShell, may_fail: bool = False) -> Shown:
    """Run a cell. An NbregError is its output if it `may_fail`, and any other error is raised."""
    # A cell's last value is displayed like any other output, with no prompt before it.
    shell.display_trap.hook = lambda value: value is None or display(value)
    with capture_output() as captured:
        outcome = shell.run_cell(code)
    if may_fail and isinstance(outcome.error_in_exec, nbreg.NbregError):
        return Shown(f"NbregError: {outcome.error_in_exec}\n", [])
    outcome.raise_error()
    bundles = [output.data for output in captured.outputs]
    texts = [captured.stdout, *(b.get("text/plain", "") for b in bundles if "image/png" not in b)]
    whole_text = "\n\n".join(text.strip("\n") for text in texts if text.strip())
    lines = SUMS_OF_SQUARES.sub("", whole_text).splitlines()
    plots = [base64.b64decode(bundle["image/png"]) for bundle in bundles if "image/png" in bundle]
    return Shown("".join(f"{line.rstrip()}\n" for line in lines), plots)


def generated(page: Path, shell: InteractiveShell) -> tuple[str, dict[Path, bytes]]:
    """Run a page's examples, and return the text that it should have and its plots by path."""
    images: dict[Path, bytes] = {}

    def with_output(block: re.Match[str]) -> str:
        if not is_example(block):
            has_output = block["language"] == "output" or block["output"] is not None
            assert not has_output, f"{page.name} has an output that follows no example."
            return block[0]
        may_fail = (block["output"] or "").startswith("NbregError")
        shown = run(block["code"], shell, may_fail)
        if block["image"]:
            images[page.parent / block["image"]] = shown.plots[0]
        if block["output"] is None:
            return block[0]
        start, end = (position - block.start() for position in block.span("output"))
        return block[0][:start] + shown.text + block[0][end:]

    text = BLOCK.sub(with_output, page.read_text("utf-8"))
    return LISTING.sub(lambda match: f"{match[1]}\n{getattr(listings, match[2])()}", text), images


def rewrite(page: Path) -> None:
    """Bring a page and its plots up to date, in a new shell and an empty folder."""
    shell = InteractiveShell.instance()
    shell.reset()
    shell.run_line_magic("reload_ext", "nbreg")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        text, images = generated(page, shell)
    page.write_text(text, "utf-8", newline="\n")
    for path, png in images.items():
        fewer_colours = Image.open(io.BytesIO(png)).quantize(64, Image.Quantize.FASTOCTREE)
        fewer_colours.save(path, optimize=True)


if __name__ == "__main__":
    for chosen in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        rewrite(chosen)
