"""`omit`: the omitted-variable formula, on a variable that the data does have."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from nbreg.analysis.answers.answer import Answer
from nbreg.display import numbers
from nbreg.display.table import Cell, Paragraph, Report, Table
from nbreg.engine.blocked import Array
from nbreg.engine.qr import upper
from nbreg.errors import NbregError, listing, suggest
from nbreg.fitting import Fit
from nbreg.language.formulas import read_term
from nbreg.language.parser import Parser
from nbreg.language.terms import Formula, Term
from nbreg.tables.estimates import digits_of
from nbreg.tables.naming import naming_of, row_labels

_MOST_DELTAS = 3


def omit(fit: Fit, text: str) -> Answer:
    """Show what leaving a variable out does to each coefficient, and why: short = long + β·δ.

    β is the coefficient of what is left out, and δ comes from regressing it on the regressors
    that stay. "exper" leaves out every term that holds it, "exper^2" that term, and "IQ, KWW"
    both. Where several columns go, bias = Σβ·δ and each has its own `delta[name]`. Both models
    have the same rows, weights and kind of errors.
    """
    wanted = Parser.read(text, _read)
    short = fit.refit(_without(fit.spec.formula, wanted))
    names = list(fit.estimates.names)
    returned = [name for name in short.estimates.names if name not in (*names, "Intercept")]
    if returned:
        raise NbregError(
            f"Without {listing(wanted)} the model gains {listing(returned)}, so the coefficients "
            "would not mean the same. Write both formulas in one cell to set them side by side."
        )
    shared = [place for place, name in enumerate(short.estimates.names) if name in names]
    stay = [names.index(short.estimates.names[place]) for place in shared]
    gone = sorted(set(range(len(names))) - set(stay))
    if short.spec.formula.effects != fit.spec.formula.effects:
        gone = []  # absorbed effects have no β or δ to show
    elif not gone:
        raise NbregError(f"{listing(wanted)} is omitted already, as the notes under the model say.")
    kept = short.estimates.take(shared)
    long, deltas = fit.estimates.values[stay], _deltas(fit, stay, gone)
    columns = {"long": long, "short": kept.values, "bias": kept.values - long}
    columns["delta"] = deltas[:, 0] if len(gone) == 1 else np.full(len(stay), np.nan)
    columns |= {
        "short_std_error": kept.std_errors,
        "long_std_error": fit.estimates.std_errors[stay],
    }
    if len(gone) > 1:
        columns |= {
            f"delta[{names[place]}]": delta for place, delta in zip(gone, deltas.T, strict=True)
        }
    frame = pd.DataFrame(columns, list(kept.names))

    def write() -> Report:
        left_out = listing(naming_of(fit).term(term, {}, {}) for term in wanted)
        table = _table(fit, frame, stay, gone, deltas, left_out)
        return Report([table, *_verdict(fit, frame, stay, gone, left_out)])

    return Answer(frame, write)


def _read(parser: Parser) -> list[Term]:
    terms = [read_term(parser)]
    while parser.accept(",", "+"):
        terms.append(read_term(parser))
    return list(dict.fromkeys(terms))


def _holds(term: Term, wanted: Term) -> bool:
    """Tell whether a term is made with every factor of `wanted`, in any form."""
    return set(wanted.factors) <= {part for factor in term.factors for part in factor.walk()}


def _without(formula: Formula, wanted: Sequence[Term]) -> Formula:
    """Return the formula without the terms and fixed effects that hold any of `wanted`."""
    everything = (*formula.terms, *formula.effects)
    for dropped in wanted:
        if not any(_holds(term, dropped) for term in everything):
            known = [str(name) for term in everything for name in (term, *term.variables)]
            raise NbregError(
                f"{dropped} is not in the model{suggest(str(dropped), known)} To see what its "
                f"absence does, put {dropped} in the formula, and then omit it.",
                dropped.factors[0].at,
            )
    terms, effects = (
        tuple(term for term in terms if not any(_holds(term, dropped) for dropped in wanted))
        for terms in (formula.terms, formula.effects)
    )
    if not terms and (formula.effects or not formula.intercept):
        raise NbregError(f"Without {listing(wanted)} no coefficient is left to compare.")
    return replace(
        formula, terms=terms, effects=effects, intercept=formula.intercept or bool(formula.effects)
    )


def _deltas(fit: Fit, stay: list[int], gone: list[int]) -> Array:
    """Regress each column that goes on those that stay, from the fit's R factor alone."""
    r_factor, k = upper(fit.r_factor[:, stay + gone]), len(stay)
    return np.linalg.solve(r_factor[:k, :k], r_factor[:k, k:])


def _table(
    fit: Fit, frame: pd.DataFrame, stay: list[int], gone: list[int], deltas: Array, left_out: str
) -> Table:
    """Set the short and long coefficients side by side, with β and δ if few columns go."""
    digits, shown = digits_of(fit), gone if len(gone) <= _MOST_DELTAS else []
    labels = [label.text for label in row_labels(fit, shown)]
    betas = fit.estimates.values[shown]
    rows = []
    for label, row, delta in zip(row_labels(fit, stay), frame.itertuples(), deltas, strict=True):
        values = [row.long, row.long_std_error, row.short, row.short_std_error, row.bias]
        long, long_error, short, short_error, bias = numbers.same_decimals(values, digits)
        factors = [
            numbers.number(v, digits) for pair in zip(betas, delta, strict=False) for v in pair
        ]
        rows.append([label, short, long, bias, *factors, short_error, long_error])
    left_out_headings = (Cell(label, span=2) for label in labels)
    header = [
        [Cell(), Cell("Coefficient", span=3), *left_out_headings, Cell("Std. error", span=2)],
        [*map(Cell, ("", "Short", "Long", "Bias", *("β", "δ") * len(shown), "Short", "Long"))],
    ]
    formula = "short = long + bias"
    if gone:
        formula += ", where bias = " + ("β × δ" if len(gone) == 1 else "Σ β × δ")
    return Table(
        header, [rows], f"Leaving out {left_out}", formula, list(_notes(fit, gone, left_out))
    )


def _notes(fit: Fit, gone: list[int], left_out: str) -> Iterator[str]:
    weights = ", with the same weights" if fit.is_weighted else ""
    yield f"Only the long model has {left_out}. Both use the same {fit.sample.counted}{weights}."
    if gone:
        yield (
            "β is the long model's coefficient on what is left out, and δ is from regressing what "
            "is left out on the regressors that stay."
        )
    yield fit.variance.sentence()


def _verdict(
    fit: Fit, frame: pd.DataFrame, stay: list[int], gone: list[int], left_out: str
) -> Iterator[Paragraph]:
    """Describe the slope that moves by the most standard errors."""
    slopes = [row for row, place in enumerate(stay) if fit.columns[place].term.factors]
    if not slopes:
        return
    scales = fit.estimates.directions[0][stay]
    row = max(slopes, key=lambda row: abs(frame["bias"].iloc[row]) / scales[row])
    moved, name = frame.iloc[row], row_labels(fit, [stay[row]])[0].text
    long, short = numbers.text(moved["long"]), numbers.text(moved["short"])
    if long == short:
        yield Paragraph(f"Leaving out {left_out} hardly moves any slope.")
        return
    text = f"For its precision, the coefficient of {name} moves most: from {long} to {short}."
    if len(gone) == 1:
        signs = (moved["delta"], fit.estimates.values[gone[0]])
        ways = ["the same direction" if sign > 0 else "opposite directions" for sign in signs]
        text += (
            f" Other things equal, {name} and {left_out} go in {ways[0]} (δ), and {left_out} and "
            f"{naming_of(fit).of(fit.design.outcome)} in {ways[1]} (β). The short model puts that "
            f"down to {name}."
        )
    yield Paragraph(text)
