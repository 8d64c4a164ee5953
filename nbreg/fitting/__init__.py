"""The one way from a Spec to a Fit. Requests that fit again take it too."""

from nbreg.fitting.fit import Fit
from nbreg.fitting.fitter import Fitter

__all__ = ["Fit", "Fitter"]
