"""Which of the instruments that were written play a part, and why the others fell out."""

from collections.abc import Callable, Iterator

import numpy as np

from nbreg.design.coding import Regressor
from nbreg.engine.rank import independent
from nbreg.errors import listing
from nbreg.fitting.fit import Fit
from nbreg.language.terms import Term
from nbreg.registry import Capability

_NEGLIGIBLE = 1e-7
"""The share of an instrument's length below which another column is not named as part of it."""


def used_instruments(fit: Fit) -> list[Term]:
    """Return the instruments that add to the exogenous regressors and the earlier instruments."""
    idle = _idle_columns(fit)
    used = {column.term for place, column in _instruments(fit).items() if place not in idle}
    return [term for term in fit.spec.formula.instruments if term in used]


def instrument_notes(fit: Fit, label: Callable[[str], str]) -> Iterator[str]:
    """Say which instruments the estimates rest on, and why others fell out.

    `label` rewords a name.
    """
    endogenous = fit.spec.formula.endogenous
    if not fit.provides(Capability.FIRST_STAGE):
        return
    estimated = {column.term for column in fit.columns}
    if instrumented := [label(term.label) for term in endogenous if term in estimated]:
        used = (label(term.label) for term in used_instruments(fit))
        yield f"Instruments for {listing(instrumented, most=30)}: {listing(used, most=30)}."
    solution, instruments = fit.solution, _instruments(fit)
    columns = dict(enumerate(fit.design.slopes, 1)) | instruments
    effects = listing(label(effect.label) for effect in fit.spec.formula.effects)
    # An exogenous regressor is its own instrument, whether or not it is written again.
    idle = {
        place: twins
        for place, twins in _idle_columns(fit).items()
        if instruments[place].term not in fit.spec.formula.terms
    }
    repeated = sorted({place for twins in idle.values() for place in twins})
    collinear = f"collinear with {listing(label(columns[place].name) for place in repeated)}"
    if effects:
        collinear += f", given the {effects} fixed effects"
    by_reason: dict[str, list[str]] = {}
    for place, twins in idle.items():
        if twins:
            reason = collinear
        elif solution.absorbed and solution.absorbed.between[place]:
            reason = f"absorbed by the {effects} fixed effects"
        else:
            reason = "constant in the sample"
        by_reason.setdefault(reason, []).append(label(instruments[place].name))
    for reason, names in by_reason.items():
        noun, subject = ("instruments", "they are") if names[1:] else ("instrument", "it is")
        yield f"The {noun} {listing(names)} fell out: {subject} {reason}."


def _instruments(fit: Fit) -> dict[int, Regressor]:
    """Return the excluded instruments, by their places in the working block."""
    return dict(enumerate(fit.design.instruments, len(fit.design.slopes) + 1))


def _idle_columns(fit: Fit) -> dict[int, list[int]]:
    """Map each instrument that adds nothing to the columns it repeats, without the constant."""
    solution = fit.solution
    places = list(solution.problem.instruments or ())
    columns = solution.r_factor @ solution.problem.pick(places)
    kept, q, inverse = independent(columns, solution.noise[places])
    spreads = np.hypot.reduce(columns[int(fit.design.intercept) :], axis=0)
    idle = {}
    for j in sorted(set(range(len(places))) - set(kept)):
        if places[j] > len(fit.design.slopes):
            shares = np.abs(inverse @ (q.T @ columns[:, j])) * spreads[kept]
            least = max(_NEGLIGIBLE * spreads[j], solution.noise[places[j]])
            idle[places[j]] = [places[kept[i]] for i in np.flatnonzero(shares > least)]
    return idle
