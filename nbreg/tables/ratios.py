"""`show: ratios`: coefficients as odds ratios or rate ratios."""

from dataclasses import replace

import numpy as np

from nbreg.engine.responses import LOGIT
from nbreg.fitting import Fit
from nbreg.inference.estimates import Estimates

NO_RATIOS = (
    "show: ratios needs coefficients that are logs of odds or of a mean, as those of logit and "
    "Poisson are. For this model write show: effects, or ask effect: x as percent."
)


def ratio_kind(fit: Fit) -> str:
    """Name the ratio that the table shows for each term, or return "" if it shows coefficients."""
    if "ratios" not in fit.spec.show:
        return ""
    if fit.response.index_name == LOGIT.index_name:
        return "odds ratio"
    return "rate ratio" if fit.response.kind == "positive" else ""


def lacks_ratios(fit: Fit) -> bool:
    """Tell whether ratios are asked of a model whose coefficients are not their logs."""
    return "ratios" in fit.spec.show and not ratio_kind(fit)


def shown_estimates(fit: Fit) -> Estimates:
    """Return the coefficients, or their exponentials with the coefficients' own tests.

    A parameter that belongs to no regressor, such as a threshold, stays as it is.
    """
    estimates = fit.estimates
    if not ratio_kind(fit):
        return estimates
    is_slope = np.array([not column.meaning for column in fit.columns], bool)
    with np.errstate(all="ignore"):  # An intercept far from the data may overflow.
        values = np.where(is_slope, np.exp(estimates.values), estimates.values)
        nulls = {column.name: 1.0 for column in fit.columns if not column.meaning}
        ratios = replace(estimates.each(values, np.where(is_slope, values, 1)), ratios=nulls)
        ratios.columns()
    return ratios
