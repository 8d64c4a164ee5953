"""A progress bar for work that lasts over a second, in a notebook or a terminal."""

import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_DELAY = 1.0  # seconds before the bar appears
_REFRESH = 0.2
_MEASURED = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
_UNMEASURED = "{desc}: working, {elapsed}"


class Progress:
    """How far the work has come. A thread draws it, so the bar shows during a long step too."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.passes = 0
        self.done: float | None = None
        """The share of the present pass that is done, or None outside a pass."""
        self.finished = threading.Event()

    def draw(self) -> None:
        if self.finished.wait(_DELAY):
            return
        with warnings.catch_warnings(action="ignore"):  # tqdm's advice about ipywidgets
            from tqdm.auto import tqdm
        with tqdm(desc=self.title, total=1, leave=False, bar_format=_UNMEASURED) as bar:
            bar.start_t -= _DELAY
            while not self.finished.is_set():
                done = self.done
                bar.n, bar.bar_format = done or 0, _UNMEASURED if done is None else _MEASURED
                bar.set_description_str(
                    self.title if done is None else f"{self.title}, pass {self.passes}"
                )
                self.finished.wait(_REFRESH)


_current: ContextVar[Progress | None] = ContextVar("progress", default=None)


@contextmanager
def working(title: str) -> Iterator[Progress]:
    """Show a bar if this block lasts. Blocks inside it share that bar."""
    if progress := _current.get():
        yield progress
        return
    progress = Progress(title)
    painter = threading.Thread(target=progress.draw, daemon=True)
    token = _current.set(progress)
    try:
        if sys.platform != "emscripten":  # JupyterLite has no threads
            painter.start()
        yield progress
    finally:
        _current.reset(token)
        progress.finished.set()
        if painter.is_alive():
            painter.join()


@contextmanager
def one_pass(title: str) -> Iterator[Progress]:
    """One pass over the data, during which the caller keeps `done` up to date."""
    with working(title) as progress:
        progress.passes += 1
        progress.done = 0.0
        try:
            yield progress
        finally:
            progress.done = None
