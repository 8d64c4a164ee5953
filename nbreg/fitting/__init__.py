"""The one way from a Spec to a Fit. Requests that refit take it too."""

from nbreg.fitting.fit import Fit
from nbreg.fitting.steps import (
    draw_sample,
    fit,
    fit_again,
    fit_beside,
    fit_on,
    refit,
    updated,
    widened,
)

__all__ = [
    "Fit",
    "draw_sample",
    "fit",
    "fit_again",
    "fit_beside",
    "fit_on",
    "refit",
    "updated",
    "widened",
]
