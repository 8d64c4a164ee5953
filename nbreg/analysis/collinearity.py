"""`collinearity`: the three things that make a standard error as large as it is."""

from collections.abc import Iterator
from itertools import compress

import numpy as np
import pandas as pd

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.coefficients.partialling import (
    others_phrase,
    total_variation,
    unexplained_variation,
)
from nbreg.display import numbers
from nbreg.display.table import Cell, Paragraph, Report, Table
from nbreg.errors import NbregError, listing
from nbreg.fitting import Fit
from nbreg.tables.estimates import digits_of
from nbreg.tables.naming import row_labels

_HEADINGS = ("", "σ²", "SSTⱼ", "1 − R²ⱼ", "Std. error", "R²ⱼ", "VIF")
_HIGH = 10


def collinearity(fit: Fit) -> Answer:
    """Lay out Var(βⱼ) = σ² / (SSTⱼ·(1 − R²ⱼ)) for each slope, with VIF = 1/(1 − R²ⱼ).

    SSTⱼ is the regressor's sum of squares about its mean (about zero with no intercept), and R²ⱼ
    is that of its regression on the others, fixed effects included. Under weights all are
    weighted. The formula is that of classical errors, whatever the model's `se`.
    """
    places = [place for place, column in enumerate(fit.columns) if column.term.factors]
    if not places:
        raise NbregError("The model has no regressor, so nothing can be collinear.")
    unexplained, sst = unexplained_variation(fit)[places], total_variation(fit)[places]
    vif, variance = np.maximum(sst / unexplained, 1), fit.statistics["sigma"] ** 2
    columns = {"sst": sst, "r2": 1 - 1 / vif, "vif": vif, "sigma2": variance}
    columns["std_error"] = np.sqrt(variance / unexplained)
    frame = pd.DataFrame(columns, [fit.columns[place].name for place in places])
    return Answer(frame, lambda: Report([_table(fit, places, frame), _verdict(fit, places, frame)]))


def _table(fit: Fit, places: list[int], frame: pd.DataFrame) -> Table:
    digits = digits_of(fit)
    rows = [
        [
            label,
            *(numbers.number(v, digits) for v in (row.sigma2, row.sst, 1 / row.vif, row.std_error)),
            numbers.decimal(row.r2, numbers.decimals_in(digits, 3)),
            numbers.statistic_cell(row.vif, digits),
        ]
        for label, row in zip(row_labels(fit, places), frame.itertuples(), strict=True)
    ]
    title, formula = "What makes each standard error", "Std. error = √(σ² / (SSTⱼ × (1 − R²ⱼ)))"
    return Table([list(map(Cell, _HEADINGS))], [rows], title, formula, list(_notes(fit)))


def _notes(fit: Fit) -> Iterator[str]:
    yield (
        "σ² is the noise in the outcome, SSTⱼ the regressor's variation, and R²ⱼ the share of it "
        f"that {others_phrase(fit)} explain. VIF = 1/(1 − R²ⱼ)."
    )
    if not fit.design.intercept and not fit.solution.absorbed:
        yield "With no intercept, SSTⱼ and R²ⱼ are taken about zero."
    if fit.is_weighted:
        yield "All are weighted."
    if not fit.variance.is_classical:
        yield f"These are the classical standard errors; the model's own are {fit.spec.se}."


def _verdict(fit: Fit, places: list[int], frame: pd.DataFrame) -> Paragraph:
    """Name the regressor that overlaps most with the others, and say whether that matters."""
    vif = frame["vif"].to_numpy()
    if vif.max() < 1.005:
        return Paragraph("No regressor overlaps with the others.")
    worst = places[int(vif.argmax())]
    text = finding = (
        f"{row_labels(fit, [worst])[0].text} overlaps most with {others_phrase(fit)}: its standard "
        f"error is {numbers.text(np.sqrt(vif.max()), 3)} times what it would be with no overlap."
    )
    high = [fit.columns[place] for place in compress(places, vif > _HIGH)]
    curved = [c for c in high if len(c.dummies) + sum(power for _, power in c.powers) > 1]
    bases = [b for c in curved for b, _ in c.powers if b not in fit.design.centres]
    if bases := [b for b in dict.fromkeys(bases) if not fit.sample.summary(b).binary]:
        text += (
            " A power or a product overlaps with its parts by construction, which does no harm: "
            f"centring {listing(bases)} lowers the overlap and leaves the fit as it is."
        )
    elif high:
        text += " Overlap biases nothing. More data cures it; dropping a regressor risks bias."
    return Paragraph(text, in_paper=finding)
