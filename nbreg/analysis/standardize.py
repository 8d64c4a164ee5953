"""`standardize`: coefficients in standard deviations."""

import numpy as np
import pandas as pd

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.marginal.contrasts import is_dummy
from nbreg.design.rows import Rows
from nbreg.design.sample import Summary
from nbreg.display import numbers
from nbreg.display.table import Cell, Report, Table
from nbreg.errors import NbregError
from nbreg.fitting import Fit
from nbreg.tables.estimates import digits_of
from nbreg.tables.naming import naming_of, row_labels


def standardize(fit: Fit) -> Answer:
    """Give `per_sd` = β·sd(x), in the outcome's units, and the coefficient `beta` = per_sd/sd(y).

    Each column has its own standard deviation, after centring: as `describe` has it, and of all
    its variation, also under fixed effects.
    """
    places = [place for place, column in enumerate(fit.columns) if column.term.factors]
    if not places:
        raise NbregError("The model has no regressor to standardize.")
    columns, slopes = [fit.columns[place] for place in places], fit.estimates.take(places)

    def summaries(rows: Rows) -> list[Summary]:
        return [rows.summarise(values) for values in fit.design.matrix(rows, columns).T]

    by_column = fit.sample.reduce(summaries, lambda a, b: list(map(Summary.merge, a, b)))
    sds = np.array([summary.sd for summary in by_column])
    spread = fit.sample.summary(fit.design.outcome).sd
    per_sd = slopes.values * sds
    frame = pd.DataFrame(
        {"estimate": slopes.values, "sd": sds, "per_sd": per_sd, "beta": per_sd / spread},
        list(slopes.names),
    )
    return Answer(frame, lambda: Report([_table(fit, places, frame, spread)]))


def _table(fit: Fit, places: list[int], frame: pd.DataFrame, spread: float) -> Table:
    columns, digits = [fit.columns[place] for place in places], digits_of(fit)
    rows = [
        [
            label,
            *(numbers.number(value, digits) for value in values),
            numbers.decimal(beta, numbers.decimals_in(digits, 3)),
        ]
        for label, (*values, beta) in zip(row_labels(fit, places), frame.to_numpy(), strict=True)
    ]
    outcome = naming_of(fit).of(fit.design.outcome)
    notes = [
        f"The change in {outcome} for one standard deviation of each regressor: in its own units, "
        f"and (beta) in its standard deviation of {numbers.text(spread)}."
    ]
    if any(sum(p for _, p in c.powers) + len(c.dummies) > 1 for c in columns):
        notes.append("A square or a product cannot move alone: effect: x += sd moves all of x.")
    if any(c.dummies or is_dummy(fit, c.powers[0][0]) for c in columns):
        notes.append("A dummy moves from 0 to 1, never by a standard deviation.")
    if fit.is_precision_weighted:
        notes.append("The standard deviations are unweighted.")
    header = [*map(Cell, ("", "Estimate", "Std. dev.", "Per std. dev.", "Beta"))]
    return Table([header], [rows], "Standardized coefficients", notes=notes)
