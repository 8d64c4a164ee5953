"""`vary`: one coefficient under every subset of some controls, which is a specification curve."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from nbreg.analysis.answers.verdicts import alpha
from nbreg.analysis.coefficients.lookup import Coefficients
from nbreg.analysis.plots.base import Plot
from nbreg.analysis.plots.specifications import SpecificationCurve
from nbreg.design.coding import Coding
from nbreg.display import numbers
from nbreg.engine.blocked import Array
from nbreg.engine.rank import independent
from nbreg.errors import NbregError, listing
from nbreg.fitting import Fit
from nbreg.inference.covariance import Covariance
from nbreg.inference.estimates import ESTIMATE_COLUMNS, Estimates
from nbreg.language.formula_checks import checked
from nbreg.language.formulas import read_sum
from nbreg.language.parser import Parser
from nbreg.language.terms import Formula, Term, unique
from nbreg.registry import Capability
from nbreg.sources.progress import counted
from nbreg.tables.naming import naming_of, row_labels

MOST_CONTROLS = 12
Control = tuple[Term, ...]
"""The terms that enter a model together or not at all."""


def vary(fit: Fit, text: str) -> Plot:
    """Estimate a coefficient under every subset of controls: "educ over tenure, south + west".

    Commas part the controls, and terms that + joins come and go together. A listed term or fixed
    effect varies even if the formula has it. All models have the same rows and options.
    """
    place, controls = Parser.read(text, lambda parser: _read(parser, fit))
    name, written = fit.columns[place].name, fit.spec.formula
    varied = {term for control in controls for term in control}

    def formula_with(chosen: Sequence[Control]) -> Formula:
        terms = [term for control in chosen for term in control]
        staying = [term for term in written.terms if term not in varied]
        return replace(
            written,
            terms=unique([*staying, *(term for term in terms if term not in written.effects)]),
            effects=tuple(term for term in written.effects if term in terms or term not in varied),
        )

    widest = fit.updated(replace(fit.spec, formula=checked(formula_with(controls)), requests=()))
    subsets = [s for size in range(len(controls) + 1) for s in combinations(controls, size)]
    frame = _estimates(widest, name, list(map(formula_with, subsets)))
    frame["controls"] = [" + ".join(term.label for c in s for term in c) for s in subsets]
    naming, present = naming_of(fit), varied & {*written.terms, *written.effects}
    curve = SpecificationCurve(
        frame,
        row_labels(fit, [place])[0].text,
        [" + ".join(naming.term(term, {}, {}) for term in control) for control in controls],
        np.array([[control in subset for control in controls] for subset in subsets]),
        np.array([{term for c in subset for term in c} == present for subset in subsets]),
        fit.spec.stars[0] if fit.spec.stars else alpha(fit),
    )
    summary = _summary(curve, fit.estimates.values[place])
    cautions = _cautions(fit, widest, place, controls)
    alt = f"The estimates of {curve.label} in rising order, above the controls of each model."
    return Plot(frame, curve.draw, alt, [summary, *cautions])


def _read(parser: Parser, fit: Fit) -> tuple[int, list[Control]]:
    """Read the coefficient and the controls, and return its place in the table with them."""
    coefficients, example = Coefficients(fit), "vary: educ over tenure, south + west"
    coefficients.join_ratios(parser)
    node = parser.expression()
    if (place := coefficients.place(node)) is None:
        raise NbregError(f"vary follows one coefficient, as in {example}.", node.at)
    parser.expect("over", example)
    first = parser.token
    controls = list(parser.separated(lambda: read_sum(parser)))
    controls = list({frozenset(control): control for control in controls}.values())
    if len(controls) > MOST_CONTROLS:
        raise NbregError(
            f"vary fits at most {2**MOST_CONTROLS:,} models, which is {MOST_CONTROLS} controls, "
            f"and here are {len(controls)}. Join some with +, so that they come and go together.",
            parser.span(first),
        )
    needed = [fit.columns[place].term, *fit.spec.formula.endogenous]
    if fit.provides(Capability.TREATMENT_EFFECTS):  # The effects of unit and period are implied.
        needed += [Term((key,)) for key in fit.spec.panel]
    for term in (term for control in controls for term in control if term in needed):
        message = f"Every model needs {term}, so it cannot be among the controls. Take it out."
        raise NbregError(message, term.factors[0].at)
    return place, controls


def _estimates(widest: Fit, name: str, formulas: Sequence[Formula]) -> pd.DataFrame:
    """Return the estimate columns of one coefficient, with a row for each formula."""
    is_classical = widest.provides(Capability.LEAST_SQUARES) and widest.variance.is_classical
    shortcut = _Submodels(widest) if is_classical and not widest.solution.is_perfect else None
    table = np.empty((len(formulas), len(ESTIMATE_COLUMNS)))
    by_df: dict[int, list[int]] = {}  # Models with the same degrees of freedom are tested at once.
    with counted(formulas, f"{len(formulas):,} models") as steps:
        for row, formula in enumerate(steps):
            if shortcut and (coefficient := shortcut.coefficient(formula, name)):
                table[row, 0], table[row, 1], df = coefficient
                by_df.setdefault(df, []).append(row)
                continue
            estimates = widest.refit(formula).estimates
            if name not in estimates.names:
                raise NbregError(
                    f"The model {formula} has no coefficient {name}. Take out the controls that "
                    "repeat it or change how it is coded."
                )
            table[row] = _columns(estimates.take([list(estimates.names).index(name)]))
    for df, rows in by_df.items():
        values, errors, covariance = table[rows, 0], table[rows, 1:2], Covariance(np.eye(1), df)
        table[rows] = _columns(Estimates([], values, errors, covariance, widest.spec.level))
    return pd.DataFrame(table, columns=list(ESTIMATE_COLUMNS))


def _columns(estimates: Estimates) -> Array:
    return np.column_stack(list(estimates.columns().values()))


class _Submodels:
    """Least squares with classical errors on some of a fit's columns, from its R factor alone."""

    def __init__(self, fit: Fit) -> None:
        self.fit, self._coding = fit, Coding(fit.spec, fit.sample)
        coordinates = dict(zip(fit.kept, fit.r_factor.T, strict=True))
        coordinates |= {place: fit.r_factor @ weights for place, weights in fit.aliases.items()}
        self._columns = {fit.design.columns[p].name: column for p, column in coordinates.items()}
        self._outcome = fit.r_factor @ fit.estimates.values

    def coefficient(self, formula: Formula, name: str) -> tuple[float, float, int] | None:
        """Return a smaller model's estimate, error and degrees of freedom, if R holds them."""
        fit = self.fit
        columns = [*fit.columns[: fit.design.intercept], *self._coding.expand(formula.terms)]
        names = [column.name for column in columns]
        if formula.effects != fit.spec.formula.effects or not self._columns.keys() >= set(names):
            return None
        matrix = np.column_stack([self._columns[name] for name in names])
        kept, q, inverse = independent(matrix, np.zeros(len(names)))
        if name not in (names := [names[place] for place in kept]):
            return None
        explained, df = q.T @ self._outcome, fit.df_resid + len(fit.kept) - len(kept)
        ss_resid = fit.solution.ss_resid + np.square(self._outcome - q @ explained).sum()
        weights = inverse[names.index(name)]
        return weights @ explained, np.hypot.reduce(np.abs(weights)) * np.sqrt(ss_resid / df), df


def _summary(curve: SpecificationCurve, as_written: float) -> str:
    """Give the range, the median, and how many models agree with the sign as written."""
    values = curve.frame["estimate"].to_numpy()
    low, median, high = (numbers.text(value, 3) for value in np.quantile(values, [0, 0.5, 1]))
    agrees = (values < 0) == (as_written < 0)
    return (
        f"In {len(values):,} models the coefficient of {curve.label} runs from {low} to {high}, "
        f"with a median of {median}; it is {'negative' if as_written < 0 else 'positive'}, as in "
        f"the table, in {agrees.sum():,} of them, and significantly so at the "
        f"{numbers.percent(curve.size)} level in {(agrees & curve.is_significant).sum():,}."
    )


def _cautions(fit: Fit, widest: Fit, place: int, controls: Sequence[Control]) -> Iterator[str]:
    """Yield what the picture shows, and what could mislead its reader."""
    yield f"Intervals are {numbers.percent(fit.spec.level)}, from {fit.variance.phrase()}."
    if widest.n < fit.n:
        yield f"All models use the {widest.n:,} of {fit.sample.counted} that have every control."
    for name in (name for name in widest.omitted if name not in fit.omitted):
        yield f"With all controls {name} is omitted: {widest.omitted[name]}."
    target = fit.columns[place]
    terms = (term for control in controls for term in control)
    if target.term.factors and (higher := [t for t in terms if target.term.powers < t.powers]):
        yield (
            f"Beside {listing((term.label for term in higher), 'or')}, the coefficient holds only "
            "where the rest of that term is zero or at its centre, so its meaning changes."
        )
