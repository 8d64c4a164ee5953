"""A report as the outputs of a notebook cell, each of which is a bundle of formats.

An export picks one format of each output, and a sanitised one drops the images inside HTML. So
a plot is an output of its own, as it is when matplotlib shows it.
"""

import base64
from typing import NamedTuple

from nbreg.display import render
from nbreg.display.table import Part, Picture, Report


class Output(NamedTuple):
    """An output has its `data` by MIME type, and `metadata` such as an image's width."""

    data: dict[str, str]
    metadata: dict[str, object]


def text_output(report: Report) -> Output:
    """Return HTML for front ends, Markdown for Quarto, LaTeX for nbconvert's PDF, and text."""
    data = {
        "text/html": render.notebook_html(report),
        "text/markdown": render.markdown(report),
        "text/latex": render.latex(report, floating=False),
        "text/plain": render.text(report),
    }
    return Output(data, {})


def blank_output() -> Output:
    """Return an output that shows nothing, in any front end or export."""
    return Output(dict.fromkeys(("text/html", "text/markdown", "text/latex", "text/plain"), ""), {})


def image_output(picture: Picture) -> Output:
    """Return the plot as a PNG."""
    data = {"image/png": base64.b64encode(picture.image[0]).decode(), "text/plain": str(picture)}
    return Output(data, {"image/png": {"width": picture.screen_width, "alt": picture.alt}})


def split_at_plots(report: Report, most: int | None = None) -> tuple[list[Report], list[Picture]]:
    """Return what stands before, between and after the first `most` plots, and those plots."""
    runs: list[list[Part]] = [[]]
    plots: list[Picture] = []
    for part in report.parts:
        if isinstance(part, Picture) and len(plots) != most:
            plots.append(part)
            runs.append([])
        else:
            runs[-1].append(part)
    return [Report(runs[0], report.title), *map(Report, runs[1:])], plots
