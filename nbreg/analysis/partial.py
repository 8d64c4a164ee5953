"""`partial`: a coefficient as the slope between what the other regressors leave over."""

import numpy as np

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.coefficients.partialling import (
    others_phrase,
    read_slopes,
    total_variation,
    unexplained_variation,
)
from nbreg.analysis.plots.partial import MOST_PANELS, partial_plot
from nbreg.display import numbers
from nbreg.display.table import Paragraph, Part, Report
from nbreg.errors import listing
from nbreg.fitting import Fit
from nbreg.language.parser import Parser
from nbreg.tables.estimates import estimates_table
from nbreg.tables.naming import naming_of, row_labels


def partial(fit: Fit, text: str) -> Answer:
    """Partial out the other regressors (Frisch, Waugh and Lovell), with a plot: "educ, exper".

    With x̃ and ỹ the residuals of x and of the outcome on the other regressors, β = Σx̃ỹ / Σx̃².
    For several, ỹ is regressed on all their x̃ together, and each plot holds all else fixed.
    The standard error is the full model's: the short regression would miscount its degrees of
    freedom. Weights and fixed effects take part in both steps.
    """
    places = Parser.read(text, lambda parser: read_slopes(parser, fit))
    slopes = fit.estimates.take(places)

    def write() -> Report:
        names = listing(label.text for label in row_labels(fit, places))
        note = "The standard error is the full model's."
        parts: list[Part] = [
            estimates_table(fit, slopes.tidy(), f"Partialling out: {names}", [note])
        ]
        parts += _steps(fit, places)
        if fit.sample.source.in_memory and len(places) <= MOST_PANELS:
            parts += partial_plot(fit, places).report().parts
        return Report(parts)

    return Answer(slopes.tidy(), write)


def _steps(fit: Fit, places: list[int]) -> list[Paragraph]:
    """Describe the two regressions that give the chosen slopes."""
    labels = [label.text for label in row_labels(fit, places)]
    outcome, others = naming_of(fit).of(fit.design.outcome), others_phrase(fit)
    if len(fit.kept) == len(places) + fit.design.intercept and not fit.solution.absorbed:
        return [Paragraph("The model has no other regressor, so there is nothing to take out.")]
    left = _left_together(fit, places) / total_variation(fit)[places]
    shares = listing(f"{1 - share:.1%} of {x}" for x, share in zip(labels, left, strict=True))
    slopes = listing(numbers.text(value) for value in fit.estimates.values[places])
    slope = "slopes are" if len(places) > 1 else "slope is"
    first = f"Regress {listing([*labels, outcome])} on {others}, and keep what is left of each."
    return [
        Paragraph(f"{first} By variation, that takes out {shares}.", "Step 1"),
        Paragraph(
            f"Regress what is left of {outcome} on what is left of {listing(labels)}. The {slope} "
            f"{slopes}, as in the full model: this is what holding the others fixed means.",
            "Step 2",
        ),
    ]


def _left_together(fit: Fit, places: list[int]) -> np.ndarray:
    """Return Σx̃² of each chosen column, taking out only the columns that are not chosen."""
    units = fit.estimates.directions[1][places]
    return unexplained_variation(fit)[places] * np.square(np.linalg.pinv(units)).sum(axis=0)
