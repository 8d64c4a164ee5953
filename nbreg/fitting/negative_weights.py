"""The weights that two-way fixed effects give to the effects of a staggered treatment."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from nbreg.design.adoption import adoption
from nbreg.errors import NbregError
from nbreg.fitting.fit import Fit
from nbreg.language.expressions import Expr, Name
from nbreg.language.terms import without_c
from nbreg.registry import Capability

_PURPOSE = "The weights of a staggered treatment"
_ROUNDING = 1e-7


class NegativeWeights(NamedTuple):
    """Of the `treated` rows of a `treatment`, so many have a `negative` weight."""

    treatment: Expr
    negative: int
    treated: int

    def __str__(self) -> str:
        name = self.treatment.label
        if not self.negative:
            return (
                f"{name} starts at different times, and no treated row has a negative weight in "
                "its coefficient. The weights are still unequal."
            )
        return (
            f"{name} starts at different times, and its coefficient gives a negative weight to the "
            f"effects in {self.negative:,} of {self.treated:,} treated rows. If effects differ "
            "over time or between units, it can even have the wrong sign. The line did: imputation "
            "allows for that, with the treatment as the first term."
        )


def negative_weights(fit: Fit) -> NegativeWeights | None:
    """Weigh the first staggered treatment of a model with the effects of unit and period, if any.

    By de Chaisemartin and D'Haultfœuille (2020), a treated row's weight has the sign of the
    treatment's residual on both effects.
    """
    formula, index = fit.spec.formula, fit.spec.panel
    alone = [term.factors[0] for term in formula.terms if len(term.factors) == 1]
    dummies = [without_c(factor) for factor in alone if factor in fit.design.categories]
    has_both = index and {*index} <= {*dummies, *(effect.key for effect in formula.effects)}
    if not has_both or not fit.provides(Capability.LEAST_SQUARES):
        return None
    # True and False make a category, which can be read as a number too.
    truths = [f for f in alone if f in fit.design.categories and _is_true_or_false(fit, f)]
    numbers = [*truths, *(column.plain for column in fit.columns if column.plain)]
    weighed = (_weighed(fit, number) for number in numbers)
    return fit.once("negative weights", lambda: next(filter(None, weighed), None))


def _is_true_or_false(fit: Fit, factor: Expr) -> bool:
    return isinstance(factor, Name) and set(fit.sample.groups(factor).numbers) == {0, 1}


def _weighed(fit: Fit, regressor: Expr) -> NegativeWeights | None:
    """Count the negative weights, if the regressor is 0/1, stays on, and has several starts."""
    from nbreg.engine.contrasts import EffectsRegression

    sample = fit.sample
    if not np.isin(sample.head.numbers(regressor), (0, 1)).all():
        return None
    rows, line = sample.rows(_PURPOSE), sample.timeline
    values = rows.numbers(regressor)
    assert line is not None
    try:
        taken_up = adoption(regressor, values, line)
    except NbregError:  # It is not 0/1, or is constant within units.
        return None
    if taken_up.lapses.any() or len(pd.unique(taken_up.starts[values == 1])) < 2:
        return None
    codes = [rows.codes(key) for key in fit.spec.panel]
    weights = fit.weighting.of(rows) if fit.weighting else np.ones(rows.n)
    on_both = EffectsRegression(codes, np.zeros((rows.n, 0)), weights)
    is_negative = on_both.residuals(values) < -_ROUNDING
    counts = values if rows.frequencies is None else values * rows.frequencies
    return NegativeWeights(regressor, int(counts[is_negative].sum()), int(counts.sum()))
