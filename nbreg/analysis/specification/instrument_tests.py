"""Tests of what two-stage least squares assumes."""

from dataclasses import replace

import numpy as np

from nbreg.analysis.specification.added_terms import joint_test
from nbreg.analysis.specification.residual_tests import Tests
from nbreg.errors import NbregError
from nbreg.fitting import Fit
from nbreg.fitting.first_stage import FirstStage
from nbreg.fitting.scores import score_test
from nbreg.language.expressions import Computed
from nbreg.language.terms import Term


def first_stage_f(fit: Fit) -> Tests:
    """Return the Wald F of the excluded instruments, for each endogenous regressor."""
    return _by_regressor("first_stage_f", _first_stage(fit).f)


def conditional_f(fit: Fit) -> Tests:
    """Return Sanderson and Windmeijer's F for each endogenous regressor, given the others."""
    return _by_regressor("conditional_f", _first_stage(fit).conditional_f)


def _first_stage(fit: Fit) -> FirstStage:
    if not fit.design.endogenous:
        raise NbregError("It needs instruments, as in y ~ x | educ ~ z.")
    return fit.first_stage


def _by_regressor(key: str, tests: Tests) -> Tests:
    if any(np.isnan(f.value) for f in tests.values()):
        raise NbregError("There are too few clusters or rows to test so many instruments at once.")
    return {f"{key}[{name}]" if len(tests) > 1 else key: f for name, f in tests.items()}


def wu_hausman(fit: Fit) -> Tests:
    """Add the first-stage residuals to least squares, and test them with the model's errors."""
    formula, stage = fit.spec.formula, _first_stage(fit)
    added = [
        Term((Computed(f"v̂[{name}]", stage.regression(mix).residuals),))
        for name, mix in stage.mixes.items()
        if not stage.regression(mix).is_perfect
    ]
    plain = replace(formula, terms=(*formula.regressors, *added), endogenous=(), instruments=())
    if (statistic := joint_test(fit.refit(plain, center=()), added)) is None:
        raise NbregError("The instruments fit the regressors exactly, so this is least squares.")
    return {"wu_hausman": statistic}


def sargan(fit: Fit) -> Tests:
    """Test the residuals against the part of the instruments that the second stage did not use.

    With classical errors this is Sargan's n·R². With others it is Hansen's J of two-step GMM.
    """
    solution, basis = fit.solution, _first_stage(fit).reduced.basis
    if basis.shape[1] == len(solution.kept):
        raise NbregError("It needs more instruments than endogenous regressors.")
    used = (solution.r_factor @ basis).T @ (solution.r_factor @ solution.r_inverse)
    spare = np.linalg.qr(used, "complete")[0][:, len(solution.kept) :]
    return {"sargan": score_test(fit, solution, basis @ spare)}
