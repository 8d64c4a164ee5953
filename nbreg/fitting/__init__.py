"""The one way from a Spec to a Fit. Requests that refit take it too."""

from nbreg.fitting.fit import Fit
from nbreg.fitting.reuse import fit, fit_again, fit_beside, refit, updated, widened
from nbreg.fitting.steps import draw_sample, fit_on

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
