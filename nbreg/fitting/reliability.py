"""The `reliability` option: which regressors are noisy, and whether they can be corrected."""

from collections.abc import Callable

import numpy as np

from nbreg.data.design import Design
from nbreg.display.numbers import text
from nbreg.engine.least_squares import Solution
from nbreg.engine.reliability import correct, noise_root
from nbreg.errors import NbregError, listing
from nbreg.language.expressions import Expr
from nbreg.language.functions import measurements
from nbreg.language.spec import Spec

_MARGIN = 1e-10


def corrected(spec: Spec, design: Design, ols: Solution) -> Solution:
    noisy = [_column(target, design, ols) for target, _ in spec.reliability]
    reliabilities = np.array([share for _, share in spec.reliability])
    root = noise_root(ols, noisy, reliabilities)
    for (target, share), inflation in zip(spec.reliability, (root**2).sum(axis=1), strict=True):
        if inflation > 1 - _MARGIN:
            r2 = 1 - (1 - share) / inflation
            raise NbregError(
                f"The reliability of {target}, {share:g}, must exceed {text(r2, 3)}, its R² on "
                "the other regressors: they cannot explain its noise. Raise the reliability, or "
                "take out a regressor.",
                target.at,
            )
    if np.linalg.norm(root, 2) ** 2 > 1 - _MARGIN:
        raise NbregError(
            f"The reliabilities of {listing(target for target, _ in spec.reliability)} are too "
            "low together: the true values would be more than perfectly correlated. Raise one."
        )
    return correct(ols, noisy, reliabilities)


def reliability_note(spec: Spec, label: Callable[[str], str] = str) -> str:
    each = listing(f"{label(target.label)} (reliability {r:g})" for target, r in spec.reliability)
    note = f"Estimates and standard errors are corrected for classical measurement error in {each}."
    return note if each else ""


def _column(target: Expr, design: Design, ols: Solution) -> int:
    """The working column of a regressor, if its noise reaches nothing else in the model."""
    if target in design.categories:
        message = f"{target} is a category, and reliability corrects only numbers."
        raise NbregError(f"{message} Take it out of reliability.", target.at)
    own = [c for c in design.slopes if c.powers == ((target, 1),) and not c.dummies][:1]
    others = [c.term for c in design.slopes if c not in own]
    for label, factors in [*((t, t.factors) for t in others), (design.outcome, [design.outcome])]:
        if any(measurements(factor) & measurements(target) for factor in factors):
            raise NbregError(
                f"reliability cannot correct {target}, because its noise is also in {label}. It "
                "needs a regressor that stands alone, in no power, product or other term.",
                target.at,
            )
    column, regressors = design.slopes.index(own[0]) + 1, ols.problem.regressors
    omitted = [at for place, at in enumerate(regressors) if place not in ols.kept]
    shares = np.abs(ols.to_q[column] @ ols.coordinates[:, omitted]) * ols.lengths[column]
    if column in omitted or (shares > 1e-7 * ols.lengths[omitted]).any():
        raise NbregError(
            f"reliability cannot correct {target}: it is collinear with other regressors, so its "
            "R² on them is 1. Take out one of them.",
            target.at,
        )
    return column
