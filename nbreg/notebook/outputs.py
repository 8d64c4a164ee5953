"""Sending a report, or a line of progress, to the cell that is running."""

from collections.abc import Callable
from itertools import zip_longest
from uuid import uuid4

from IPython import get_ipython
from IPython.display import display, update_display

from nbreg.display.bundles import Output, blank_output, image_output, split_at_plots, text_output
from nbreg.display.table import Report

_progress_ids: dict[int, str] = {}
"""The output that shows progress, by the execution count of the latest cell that had one."""


def send(output: Output, display_id: str | None = None, update: bool = False) -> None:
    """Add an output to the running cell, or `update` the one with this id."""
    publish = update_display if update else display
    publish(output.data, metadata=output.metadata, raw=True, display_id=display_id)


def show(report: Report) -> None:
    """Show a report, with each plot as an output of its own."""
    texts, plots = split_at_plots(report)
    for text, plot in zip_longest(texts, plots):
        if text.parts or text.title:
            send(text_output(text))
        if plot:
            send(image_output(plot))


def progress_line() -> Callable[[str], None] | None:
    """Return a function that shows a line in the running cell, or None where there is no kernel.

    A kernel cannot take back one output of a cell. So all jobs of a cell share an output, which
    an empty line leaves blank.
    """
    shell = get_ipython()
    if not hasattr(shell, "kernel"):
        return None
    cell = shell.execution_count

    def write(line: str) -> None:
        exists = cell in _progress_ids
        if not exists:
            _progress_ids.clear()
            _progress_ids[cell] = uuid4().hex
        output = Output({"text/plain": line}, {}) if line else blank_output()
        send(output, _progress_ids[cell], update=exists)

    return write
