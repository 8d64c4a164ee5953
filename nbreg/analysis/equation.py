"""`equation`: the fitted equation as textbooks print it, with errors under the coefficients."""

import re
from collections.abc import Iterator

from nbreg.analysis.answers.answer import Answer
from nbreg.design.coding import Regressor
from nbreg.display import numbers
from nbreg.display.table import Equation, Paragraph, Piece, Report
from nbreg.errors import as_sentence, listing
from nbreg.fitting import Fit
from nbreg.tables import footer
from nbreg.tables.estimates import digits_of
from nbreg.tables.model import as_factor
from nbreg.tables.naming import levels, naming_of

_SIDES = re.compile(r"(?:The )?(?P<left>.*) = (?P<opening>[^{=]*)\{1?\}(?P<closing>[^+,]*\)|)")
"""An estimator's equation, as far as x'β and any function around it. The error term is left off."""
_MEASURES = {"r2": "R²", "within_r2": "within R²", "pseudo_r2": "pseudo-R²"}
_SYMBOLS = {
    "Λ(": "Λ is the logistic function, Λ(z) = 1/(1 + exp(−z)).",
    "Φ(": "Φ is the standard normal distribution function.",
    "}*": "The star marks the latent outcome, before it is censored.",
}
"""What the signs in an estimator's equation mean."""


def equation(fit: Fit) -> Answer:
    """Write each of the model's equations with its estimates, then any other parameters."""

    def write() -> Report:
        equations = [_fitted(fit, name) for name in fit.equations or [""]]
        if others := list(_other_parameters(fit)):
            equations.append(Equation([*(p._replace(after=",") for p in others[:-1]), others[-1]]))
        notes = " ".join(filter(None, _notes(fit)))
        title = f"Fitted equation ({fit.estimator.title})"
        return Report([*equations, Paragraph(_measures(fit)), Paragraph(notes)], title)

    return Answer(fit.estimates.tidy, write)


def _fitted(fit: Fit, name: str) -> Equation:
    """Fill the estimator's equation with the estimates of the equation of this name."""
    naming, design, formula = naming_of(fit), fit.design, fit.spec.formula
    sides = _SIDES.match(fit.estimator.equation)
    assert sides is not None
    rows = [row for row in fit.columns if row.equation == name and not row.meaning]
    shown = [row for row in rows if naming.rank(row, design) is not None]
    summands = [_estimate(fit, row, is_first=row is shown[0]) for row in shown]
    others = ["…"] if len(shown) < len(rows) else []
    others += [naming.of(offset) for offset in formula.offsets]
    others += [f"α[{naming.term(effect, {}, {})}]" for effect in formula.effects]
    for text in others:
        summands.append(Piece(text, before="+ " if summands else ""))
    pieces = summands or [Piece("0")]
    pieces[0] = pieces[0]._replace(before=f"= {sides['opening']}")
    pieces[-1] = pieces[-1]._replace(after=pieces[-1].after + sides["closing"])
    # A model with an equation for each level calls the level j.
    left = sides["left"].replace("= j)", "= {1})").replace("= base)", "= {2})")
    predicted = left.format(naming.of(design.outcome), name, fit.response.against)
    # Over a longer left side, a hat would seem to belong to the word in its middle.
    is_outcome = left.startswith("{")
    return Equation(
        [Piece(predicted if is_outcome else f"fitted {predicted}", has_hat=is_outcome), *pieces]
    )


def _other_parameters(fit: Fit) -> Iterator[Piece]:
    """Yield each estimate that belongs to no regressor, such as a threshold, above its error."""
    naming = naming_of(fit)
    for row in fit.columns:
        if row.meaning:
            label = naming.coefficient(row, fit.design, {}).text
            yield _estimate(fit, row, is_first=True)._replace(before=f"{label} = ")
    if name := fit.solution.logged:
        values = [fit.statistics[name], fit.statistics[f"{name}_std_error"]]
        value, error = numbers.same_decimals(values, digits_of(fit))
        yield Piece(value.text, f"({error.text})", f"{name} = ")


def _estimate(fit: Fit, row: Regressor, is_first: bool) -> Piece:
    """Return a coefficient above its error, between its sign and its regressor."""
    place, design = fit.columns.index(row), fit.design
    value, error = fit.estimates.values[place], fit.estimates.std_errors[place]
    cells = numbers.same_decimals([value if is_first else abs(value), error], digits_of(fit))
    label = naming_of(fit).term(row.term, levels(row, design), design.centres)
    return Piece(
        cells[0].text,
        under=f"({cells[1].text})",
        before=f"{numbers.MINUS if value < 0 else '+'} ",
        after=f" {as_factor(label)}" if row.term.factors else "",
    )


def _measures(fit: Fit) -> str:
    """Return the size of the sample and the measures of fit, as in "n = 526, R² = 0.316"."""
    decimals = numbers.decimals_in(digits_of(fit), 3)
    measures = (
        f"{label} = {numbers.fixed(fit.statistics[key], decimals)}"
        for key, label in _MEASURES.items()
        if key in fit.statistics
    )
    return ", ".join([f"n = {fit.scored_sample.n:,}", *measures])


def _notes(fit: Fit) -> Iterator[str]:
    """Yield the sentences on the errors, the sample and the symbols of the equation."""
    naming = naming_of(fit)
    if fit.kept:
        yield as_sentence(f"in parentheses are {footer.shared_errors([fit], naming)}")
    yield from (meaning for sign, meaning in _SYMBOLS.items() if sign in fit.estimator.equation)
    yield from footer.shared_settings([fit], naming)
    yield from footer.column_notes(fit, naming, naming.categories(fit.columns))
    if fit.spec.formula.effects:
        yield "Each α is a fixed effect."
    if fit.omitted:
        yield f"Omitted as collinear: {listing(fit.omitted)}."
