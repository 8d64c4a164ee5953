"""A progress bar for work that lasts over a second, in a notebook or a terminal."""

import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_DELAY = 1.0  # seconds before the bar appears
_REFRESH = 0.2
_MEASURED = "Working on {desc}: {percentage:3.0f}%|{bar}| {elapsed}"
_UNMEASURED = "Working on {desc}: {elapsed}"


class Progress:
    """How far the work has come. A thread draws it, so the bar shows during a long step too."""

    def __init__(self) -> None:
        self.title = ""
        self.passes = 0
        self.checked: set[object] = set()
        """The columns that this job has found unchanged, and need not look at again."""
        self.failure: Exception | None = None
        """An error that the job ends in, even if a step that may be skipped has caught it."""
        self.done: float | None = None
        """The share of the present pass that is done, where that is known."""
        self.listener: Callable[[Progress], None] | None = None
        """Shows the progress in place of the bar."""
        self._began = time.time()
        self._painter: threading.Thread | None = None

    def watch(self, title: str) -> None:
        self.title = title
        if not self._painter and sys.platform != "emscripten":  # JupyterLite has no threads
            self._finished = threading.Event()
            self._painter = threading.Thread(target=self._draw, daemon=True)
            self._painter.start()

    def finish(self) -> None:
        if self._painter:
            self._finished.set()
            self._painter.join()

    def _draw(self) -> None:
        if self._finished.wait(self._began + _DELAY - time.time()):
            return
        if self.listener:
            self.listener(self)
            while not self._finished.wait(_REFRESH):
                self.listener(self)
            return
        with warnings.catch_warnings(action="ignore"):  # tqdm's advice about ipywidgets
            from tqdm.auto import tqdm
        with tqdm(desc=self.title, total=1, leave=False, bar_format=_UNMEASURED) as bar:
            bar.start_t = self._began
            while not self._finished.is_set():
                done = self.done
                bar.n, bar.bar_format = done or 0, _UNMEASURED if done is None else _MEASURED
                bar.set_description_str(
                    f"{self.title}, pass {self.passes}"
                    if done is not None and self.passes
                    else self.title
                )
                self._finished.wait(_REFRESH)
            bar.n = 1  # in a notebook, a bar that closes unfinished stays, in red


_current: ContextVar[Progress | None] = ContextVar("progress", default=None)


@contextmanager
def working(title: str = "") -> Iterator[Progress]:
    """One job, whose inner blocks share a clock and a bar.

    Only a block with a `title` can bring the bar up, so work on small data never starts a thread.
    """
    outer = _current.get()
    progress = outer or Progress()
    token = _current.set(progress)
    try:
        if title:
            progress.watch(title)
        yield progress
        if progress.failure:
            raise progress.failure
    finally:
        _current.reset(token)
        if not outer:
            progress.finish()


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
