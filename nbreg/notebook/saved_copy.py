"""The plain copy of a live output, which is what a notebook saves and exports."""

from collections.abc import Iterator
from importlib.resources import files
from uuid import uuid4

from nbreg.display.bundles import Output, blank_output, image_output, split_at_plots, text_output
from nbreg.display.table import Report
from nbreg.notebook.outputs import send


class SavedCopy:
    """The copy is a run of outputs: text, then a plot and text for each plot.

    A cell that has ended cannot gain outputs, so a later plot for which there is none stays
    inside the last text.
    """

    def __init__(self) -> None:
        self._id = uuid4().hex
        self._plot_count: int | None = None

    def send(self, report: Report, update: bool = False) -> None:
        """Add the copy to the running cell, or `update` it wherever it is shown."""
        for number, output in enumerate(self._outputs(report)):
            send(output, f"{self._id}-{number}", update)

    def _outputs(self, report: Report) -> Iterator[Output]:
        texts, plots = split_at_plots(report, self._plot_count)
        if self._plot_count is None:
            self._plot_count = len(plots)
        # A sanitised export prints a stylesheet as text, but hides an element of these classes.
        css = (files("nbreg_templates") / "saved.css").read_text("utf-8")
        style = f'<div class="lm-Widget lm-mod-hidden"><style>{css}</style></div>'
        yield _marked(texts[0], "nbreg-saved", style)
        for number in range(self._plot_count):
            drawn = number < len(plots)
            yield image_output(plots[number]) if drawn else blank_output()
            yield _marked(texts[number + 1] if drawn else Report([]), "nbreg-continued")


def _marked(report: Report, css_class: str, style: str = "") -> Output:
    """Return text with the class by which the stylesheet hides it while the widgets show."""
    output = text_output(report)
    output.data["text/html"] = f'<div class="{css_class}">{style}{output.data["text/html"]}</div>'
    return output
