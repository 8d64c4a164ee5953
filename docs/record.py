"""Record the pictures in docs/images from a real JupyterLab. Run: python docs/record.py"""

import io
import sys
import tempfile
from pathlib import Path

from PIL import Image

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from lab import Session, lab

IMAGES = Path(__file__).parent / "images"
LOAD = "%load_ext nbreg"
TABLE = """%%regress wage1 as m
log(wage) ~ female*educ + exper + exper^2
se: robust
center: educ = 12"""
EXPLORER = "%%regress wage1\nwage ~ female*educ + exper\nexplore"

# A screenshot has no pointer, so a ring follows it.
POINTER = """() => {
  const ring = document.body.appendChild(document.createElement("div"));
  ring.style = `position:fixed;z-index:9999;pointer-events:none;width:20px;height:20px;left:-99px;
    margin:-12px;border:2px solid #e07000;border-radius:50%;background:#e0700030`;
  addEventListener("mousemove", e => {
    ring.style.left = e.x + "px";
    ring.style.top = e.y + "px";
  }, true);
}"""
BARE = """.jp-cell-toolbar, .jp-Collapser, .jp-InputPrompt, .jp-OutputPrompt,
  .jp-OutputArea-promptOverlay { display: none !important }
.jp-Cell { outline: none !important; box-shadow: none !important }"""


def show(session: Session, name: str, cell: str):
    """Run a cell, and give it without the notebook's furniture."""
    page = session.run(name, LOAD, cell, "", "")
    session.command("application:toggle-left-area")
    page.add_style_tag(content=BARE)
    session.wait_idle()
    return session.notebook.locator(".jp-CodeCell").nth(1)


def record_table(folder: str) -> None:
    with lab(folder, width=880, height=1000, scale=2) as session:
        shot = Image.open(io.BytesIO(show(session, "table.ipynb", TABLE).screenshot()))
    shot.convert("RGB").quantize(64).save(IMAGES / "table.png", optimize=True)


def record_explorer(folder: str) -> None:
    frames, pauses = [], []
    with lab(folder, width=1000, height=1000) as session:
        cell, page = show(session, "explorer.ipynb", EXPLORER), session.page
        page.evaluate(POINTER)
        area = {**cell.bounding_box(), "height": 690}

        def frame(milliseconds: int) -> None:
            session.wait_idle(0.3)
            frames.append(Image.open(io.BytesIO(page.screenshot(clip=area))).convert("RGB"))
            pauses.append(milliseconds)

        track = page.locator(".noUi-base").bounding_box()
        page.locator(".noUi-handle").hover()
        frame(1200)
        page.mouse.down()
        for educ in (*range(1, 17), 15, 14, 13, 12):
            page.mouse.move(track["x"] + track["width"] * educ / 18, track["y"] + 2)
            frame(140)
        page.mouse.up()
        frame(1400)
        page.get_by_label("Robust SEs").click()
        frame(1500)
        page.get_by_label("Add regressor").click()
        for letter in "tenure":
            page.keyboard.type(letter)
            frame(130)
        page.keyboard.press("Enter")
        frame(3000)
    palette = frames[-1].quantize(128, Image.Quantize.MEDIANCUT, kmeans=1)
    first, *rest = (f.quantize(palette=palette, dither=Image.Dither.NONE) for f in frames)
    first.save(IMAGES / "explorer.gif", save_all=True, append_images=rest, duration=pauses, loop=0)


if __name__ == "__main__":
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        record_table(scratch)
        record_explorer(scratch)
