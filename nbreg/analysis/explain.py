"""`explain`: every coefficient in words."""

import re

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.marginal.stored_products import products, rewrite
from nbreg.analysis.wording.explanation import Explanation, in_words
from nbreg.analysis.wording.intercepts import intercept
from nbreg.analysis.wording.powers import power
from nbreg.analysis.wording.products import product
from nbreg.analysis.wording.roles import Reader, pieces
from nbreg.analysis.wording.slopes import average_effects, slope_or_gap
from nbreg.analysis.wording.treatment import treatment
from nbreg.analysis.wording.unreadable import unreadable
from nbreg.design.coding import Regressor
from nbreg.display.table import Code, Paragraph, Part
from nbreg.fitting import Fit
from nbreg.fitting.event_time import period_of
from nbreg.registry import Capability
from nbreg.tables.naming import naming_of


def explain(fit: Fit) -> Answer:
    """Put each coefficient into a sentence or two, in the variables' labels, and fold the details.

    Logs give percentages, exact as 100·(exp(β) − 1). A dummy is set against its base group, a main
    effect is read at the centre, a product gives two slopes and their difference, and a square its
    turning point. A 0/1 outcome moves in percentage points: for a logit or probit, by the average
    marginal effect. The `labels` option comes before the data's own labels.
    """
    naming, design = naming_of(fit), fit.design
    readers = {equation: Reader(fit, equation) for equation in fit.equations}
    for reader in readers.values():
        if reader.fit.response.index_name:  # One pass serves all the sentences.
            average_effects(reader.fit, reader.bases)
    said = {row.name: _explanation(readers[row.equation], row) for row in fit.rows}
    shown = [
        (naming.coefficient(row, design, design.centres).text, said[row.name])
        for row in fit.rows
        if naming.rank(row, design) is not None
    ]
    closing: list[Part] = []
    if caveat := fit.estimator.caveat:
        noun = "effect" if fit.provides(Capability.TREATMENT_EFFECTS) else "slope"
        closing.append(Paragraph(caveat, f"Each {noun}" if len(shown) > 1 else ""))
    if products(fit):
        closing.append(Code(rewrite(fit)))
    return in_words({row.name: said[row.name] for row in fit.columns}, shown, closing)


def sentence(fit: Fit, name: str) -> str:
    """Return what `explain` shows of one coefficient, less any advice on lines to add to the cell.

    At another centre it reads no more data.
    """
    row = next(row for row in fit.rows if row.name == name)
    said = _explanation(Reader(fit, row.equation), row)
    return " ".join([said.claim, *said.remarks[:1]])


def _explanation(reader: Reader, row: Regressor) -> Explanation:
    """Choose the kind of sentence that suits a row of the table, and write it."""
    fit = reader.fit
    if row.name in fit.omitted:
        return Explanation(f"It is omitted: {fit.omitted[row.name]}.")
    if row.meaning:
        claim, *remarks = re.split(r"(?<=\.) ", row.meaning)
        return Explanation(claim, remarks)
    estimate = reader.estimates[row.name]
    if fit.provides(Capability.TREATMENT_EFFECTS):
        return treatment(reader, row, estimate)
    reading = reader.reading(reader.places[frozenset(pieces(row))])
    if reason := unreadable(reader, reading):
        return reason
    if period_of(fit, row) is not None and fit.is_linear and not reading.held:
        return treatment(reader, row, estimate)
    if not reading.focal:
        return intercept(reader, reading, estimate)
    if reading.focal[0].power > 1:
        return power(reader, reading, estimate)
    return (product if reading.moderators else slope_or_gap)(reader, reading, estimate)
