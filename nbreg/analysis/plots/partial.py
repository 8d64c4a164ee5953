"""The added-variable plot: what is left of the outcome against what is left of a regressor."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd

from nbreg.analysis.coefficients.partialling import left_over, others_phrase
from nbreg.analysis.plots.base import Plot, check_size
from nbreg.analysis.plots.cloud import Cloud
from nbreg.display import numbers
from nbreg.display.figures import INK, new_panels
from nbreg.errors import listing
from nbreg.fitting import Fit
from nbreg.tables.naming import naming_of, row_labels

MOST_PANELS = 12


def partial_plot(fit: Fit, places: Sequence[int]) -> Plot:
    """Draw a panel for each coefficient, whose line has that coefficient as its slope."""
    check_size(len(places), "panels", MOST_PANELS, f"Name at most {MOST_PANELS} columns.")
    pairs = (fit.sample.collect(partial(left_over, fit, p), "plot: partial").T for p in places)
    clouds, slopes = [Cloud(x, y, fit) for x, y in pairs], fit.estimates.values[list(places)]
    labels = [c.text for c in row_labels(fit, places)]
    outcome = naming_of(fit).of(fit.design.outcome)

    def draw() -> Any:
        figure, panels = new_panels(len(places))
        for panel, cloud, slope, label in zip(panels, clouds, slopes, labels, strict=True):
            cloud.draw_with_line(
                panel, slope, f"What is left of {label}", f"What is left of {outcome}"
            )
            panel.set_title(f"Slope {numbers.text(slope)}", fontsize=10, color=INK)
        return figure

    phrases = (f"{x} (slope {numbers.text(b)})" for x, b in zip(labels, slopes, strict=True))
    taken = f"once {others_phrase(fit)} are taken out of both"
    names = [fit.columns[j].name for j in places]
    return Plot(
        pd.concat([cloud.means for cloud in clouds], keys=names),
        draw,
        f"Scatter of {outcome} against {listing(phrases)}, {taken}.",
        [
            f"Both axes are residuals: {others_phrase(fit)} are taken out.",
            "The line is weighted." if fit.is_weighted else "",
            *clouds[0].caption(),
        ],
    )
