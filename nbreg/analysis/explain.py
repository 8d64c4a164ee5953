"""`explain`: every coefficient in words."""

import pandas as pd

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.marginal.stored_products import products, rewrite
from nbreg.analysis.wording.powers import power
from nbreg.analysis.wording.roles import Reader
from nbreg.analysis.wording.sentences import intercept, product, slope_or_gap
from nbreg.analysis.wording.treatment import treatment_sentences
from nbreg.analysis.wording.unreadable import unreadable
from nbreg.design.coding import Regressor
from nbreg.display.table import Code, Paragraph, Part, Report
from nbreg.errors import NbregError, suggest
from nbreg.fitting import Fit
from nbreg.fitting.event_time import period_of
from nbreg.registry import Capability
from nbreg.tables.naming import naming_of


def explain(fit: Fit) -> Answer:
    """Put each coefficient into a sentence, in the variables' labels, with its interval and size.

    Logs give percentages, exact as 100·(exp(β) − 1) where 100·β is off. A dummy is set against its
    base group, a main effect is read at the centre, a product is a change in slope, and a square
    gives its turning point. A 0/1 outcome moves in percentage points: for a logit or probit, by
    the average marginal effect. The `labels` option comes before the data's own labels.
    """
    readers = _readers(fit)
    sentences = [_sentence(readers[row.equation], row) for row in fit.columns]
    frame = pd.DataFrame({"sentence": sentences}, list(fit.estimates.names))
    return Answer(frame, lambda: _report(fit, sentences))


def sentence(fit: Fit, name: str, advises: bool = True) -> str:
    """Return what `explain` says of one coefficient. At another centre it reads no more data.

    Beside a slider, nobody needs advice on which lines to add to the cell.
    """
    names = [row.name for row in fit.rows]
    if name not in names:
        raise NbregError(f"There is no coefficient {name}{suggest(name, names)}")
    row = fit.rows[names.index(name)]
    return _sentence(Reader(fit, advises, row.equation), row)


def _readers(fit: Fit, advises: bool = True) -> dict[str, Reader]:
    return {equation: Reader(fit, advises, equation) for equation in fit.equations}


def _sentence(reader: Reader, row: Regressor) -> str:
    """Choose the kind of sentence that suits a row of the table, and write it."""
    fit = reader.fit
    if row.name in fit.omitted:
        return f"It is omitted: {fit.omitted[row.name]}."
    if row.meaning:
        return row.meaning
    if fit.provides(Capability.TREATMENT_EFFECTS):
        return " ".join(treatment_sentences(fit, row))
    place = [column.name for column in fit.design.columns].index(row.key)
    reading, estimate = reader.reading(place), fit.estimate_of(row)
    if reason := unreadable(reader, place, reading):
        return reason
    if period_of(fit, row) is not None and fit.is_linear and not reading.held:
        return " ".join(treatment_sentences(fit, row))
    if not reading.focal:
        tell = intercept
    elif reading.focal[0].power > 1:
        tell = power
    else:
        tell = product if reading.moderators else slope_or_gap
    return " ".join(filter(None, tell(reader, place, reading, estimate)))


def _report(fit: Fit, sentences: list[str]) -> Report:
    naming, design = naming_of(fit), fit.design
    said = dict(zip(fit.estimates.names, sentences, strict=True))
    without_advice = _readers(fit, advises=False)
    parts: list[Part] = [
        Paragraph(
            said.get(column.name) or sentence(fit, column.name),
            naming.coefficient(column, design, design.centres).text,
            _sentence(without_advice[column.equation], column),
        )
        for column in fit.rows
        if naming.rank(column, design) is not None
    ]
    if caveat := fit.estimator.caveat:
        noun = "effect" if fit.provides(Capability.TREATMENT_EFFECTS) else "slope"
        parts.append(Paragraph(caveat, f"Each {noun}"))
    return Report([*parts, *([Code(rewrite(fit))] if products(fit) else [])], "In words")
