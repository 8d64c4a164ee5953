"""Drive a real JupyterLab or Notebook 7 in Chromium.

The server listens on 127.0.0.1 only and keeps its settings and trust database in a temporary
folder, so a notebook stays untrusted until it has been run and saved there.
"""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import nbformat
from playwright.sync_api import Locator, Page, sync_playwright

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
BROWSER_FLAGS = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
)
SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/docmanager-extension/plugin": {"autosave": False},
    # By default a completion that takes over a second is dropped, as on a busy machine.
    "@jupyterlab/completer-extension/manager": {"providerTimeout": 30_000},
    # Windowing skips cells that are off screen; tests want all of them drawn.
    "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},
}
PANEL = "window.jupyterapp?.shell.currentWidget"


@dataclass
class Session:
    """One JupyterLab server and one browser tab."""

    page: Page
    url: str
    token: str
    root: Path

    def write(self, notebook: str, *cells: str) -> None:
        """Put a notebook of these code cells in the served folder."""
        kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
        code = [nbformat.v4.new_code_cell(cell) for cell in cells]
        document = nbformat.v4.new_notebook(cells=code, metadata={"kernelspec": kernel})
        nbformat.write(document, self.root / notebook)

    def open(
        self, notebook: str, app: str = "lab", kernel: bool = True, reload: bool = False
    ) -> Page:
        """Open a notebook of the served folder, alone. The `app` "notebooks" is Notebook 7.

        Loading JupyterLab takes seconds, so the page that has it is kept unless told to `reload`.
        """
        if app == "lab" and self.page.url.startswith(f"{self.url}/lab") and not reload:
            self.page.evaluate("[...jupyterapp.shell.widgets('main')].forEach(w => w.dispose())")
            self.command("docmanager:open", path=notebook)
        else:
            route = "lab/tree" if app == "lab" else app
            self.page.goto(f"{self.url}/{route}/{quote(notebook)}?reset&token={self.token}")
        ready = f"p => {PANEL}?.context?.path === p && {PANEL}.context.isReady"
        self.page.wait_for_function(ready, arg=notebook)
        if kernel:
            self.wait_idle(0)
        return self.page

    def run(self, notebook: str, *cells: str) -> Page:
        """Write a notebook, open it and run it."""
        self.write(notebook, *cells)
        self.open(notebook)
        self.run_all()
        return self.page

    def command(self, name: str, **args: object) -> None:
        """Run a JupyterLab command, such as ``docmanager:save``, to completion."""
        self.page.evaluate(
            "async ([n, a]) => { await window.jupyterapp.commands.execute(n, a) }", [name, args]
        )

    def run_all(self) -> None:
        """Run every cell, stopping at the first error as the menu entry does."""
        self.command("notebook:run-all-cells")
        self.wait_idle(0)

    def wait_idle(self, quiet: float = 0.5, timeout: float = 120) -> None:
        """Wait until the kernel has been idle for ``quiet`` seconds in a row."""
        idle = f"{PANEL}?.sessionContext?.session?.kernel?.status === 'idle'"
        start = last_busy = time.monotonic()
        while True:
            if time.monotonic() - start > timeout:
                raise TimeoutError(f"the kernel was not idle after {timeout} s")
            if not self.page.evaluate(idle):
                last_busy = time.monotonic()
            elif time.monotonic() - last_busy >= quiet:
                return
            self.page.wait_for_timeout(50)

    @property
    def notebook(self) -> Locator:
        """The front notebook. Lab 4.7's background tabs also match ``:visible``."""
        return self.page.locator(f"#{self.page.evaluate(PANEL + '.id')}")

    def screenshot(self, path: str | Path) -> None:
        """Save the visible part of the notebook; pass ``height`` to ``lab`` for more."""
        self.notebook.screenshot(path=path)


def find_browser() -> str | None:
    """A Chromium on PATH, or else the one of `playwright install chromium`."""
    for name in BROWSERS:
        if path := shutil.which(name):
            return path
    with sync_playwright() as playwright:
        return shutil.which(playwright.chromium.executable_path)


@contextmanager
def _server(root: Path, settings: dict[str, dict]) -> Iterator[tuple[str, str]]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    token = secrets.token_hex(16)
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        for plugin, values in settings.items():
            file = home / "config" / "lab" / "user-settings" / f"{plugin}.jupyterlab-settings"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(values))
        env = os.environ | {
            "JUPYTER_TOKEN": token,
            "JUPYTER_CONFIG_DIR": str(home / "config"),
            "JUPYTER_DATA_DIR": str(home / "data"),
            "IPYTHONDIR": str(home / "ipython"),
        }
        command = [
            *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"),
            *("--ip=127.0.0.1", f"--port={port}", "--ServerApp.port_retries=0"),
            f"--ServerApp.root_dir={root}",
            "--LabApp.expose_app_in_browser=True",
            "--JupyterNotebookApp.expose_app_in_browser=True",
            "--LabApp.news_url=None",
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
            "--LabApp.extension_manager=readonly",
        ]
        log = home / "server.log"
        with log.open("w") as sink:
            process = subprocess.Popen(command, env=env, stdout=sink, stderr=sink)
        try:
            deadline = time.monotonic() + 90
            while not _listening(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"JupyterLab did not start:\n{log.read_text()}")
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}", token
        finally:
            process.terminate()  # The server shuts its kernels down on SIGTERM.
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def lab(
    root: str | Path,
    width: int = 1280,
    height: int = 1000,
    settings: dict[str, dict] | None = None,
    scale: float = 1,
) -> Iterator[Session]:
    """Serve ``root``; yield a Session; shut down browser, kernels and server."""
    browser_path = find_browser()
    with (
        _server(Path(root).resolve(), SETTINGS | (settings or {})) as (url, token),
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=browser_path, args=BROWSER_FLAGS) as browser,
    ):
        page = browser.new_page(
            viewport={"width": width, "height": height}, device_scale_factor=scale
        )
        page.set_default_timeout(60_000)
        page.on("dialog", lambda dialog: dialog.accept())  # leaving an unsaved notebook
        yield Session(page, url, token, Path(root))
