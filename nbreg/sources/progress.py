"""A progress bar for work that lasts over a second, in a notebook or a terminal.

The bar is erased when the work ends. A log cannot be erased, so it gets no bar.
"""

import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from operator import length_hint
from typing import TypeVar

from nbreg.errors import brief_interrupt

T = TypeVar("T")
_DELAY = 1.0  # seconds before the bar appears
_REFRESH = 0.2
_BAR_LENGTH = 20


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
        self.steps: tuple[str, float] | None = None
        """The title of a job of many steps, and the share of them that is done."""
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
        write = _line_writer()
        if write:
            write(self._line())
            while not self._finished.wait(_REFRESH):
                write(self._line())
            write("")

    def _line(self) -> str:
        minutes, seconds = divmod(int(time.time() - self._began), 60)
        clock, done = f"{minutes}:{seconds:02}", self.done
        title = f"{self.title}, pass {self.passes}" if self.passes else self.title
        title, done = self.steps or (title, done)
        if done is None:
            return f"Working on {self.title}: {clock}"
        bar = "#" * round(done * _BAR_LENGTH)
        return f"Working on {title}: {done:4.0%} [{bar:<{_BAR_LENGTH}}] {clock}"


def _line_writer() -> Callable[[str], None] | None:
    """Return a function that shows a line in place of the last, or None if nobody is watching."""
    if "IPython" in sys.modules:
        from nbreg.notebook.outputs import progress_line

        if write := progress_line():
            return write
    return _write_to_terminal if sys.stderr and sys.stderr.isatty() else None


def _write_to_terminal(line: str) -> None:
    room = shutil.get_terminal_size().columns - 1  # A line that wraps could not be erased.
    print(f"\r{line[:room]:<{room}}\r", end="", file=sys.stderr, flush=True)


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
        with brief_interrupt():
            yield progress
        if progress.failure:
            raise progress.failure
    finally:
        _current.reset(token)
        if not outer:
            progress.finish()


@contextmanager
def counted(items: Iterable[T], title: str, size: int = 0) -> Iterator[Iterator[T]]:
    """One job of many steps, such as draws. The passes within a step do not show."""

    def steps() -> Iterator[T]:
        for place, item in enumerate(items):
            progress.steps = title, place / (size or length_hint(items))
            yield item

    with working(title) as progress:
        outer = progress.steps
        try:
            yield iter(items) if outer else steps()
        finally:
            progress.steps = outer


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
