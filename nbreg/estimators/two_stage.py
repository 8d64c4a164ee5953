"""Two-stage least squares."""

from dataclasses import replace

from nbreg.errors import NbregError, count
from nbreg.estimators.base import Estimator, Solution, Task
from nbreg.registry import Capability, capabilities

_PARTIAL = (
    "the coefficient is a ratio of two slopes. Ask partial of the first stage and of the reduced "
    "form, each as a model of its own."
)


class TwoStage(Estimator):
    """The regressors are projected on the instruments, and the outcome on what comes of it."""

    title, noun = "2SLS", "two-stage least squares"
    provides = capabilities(
        "COEFFICIENTS SCORES WEIGHTS CAN_ABSORB FULL_COVARIANCE MEANS ONE_MEAN LINEAR "
        "FIRST_STAGE EXACT_REGRESSORS ADDED_TERMS"
    )
    alone = "two stages are consistent only for the plain linear model."
    reasons = {
        "partial": _PARTIAL,
        "plot: partial": _PARTIAL,
        "sensitivity": "its bounds are for least squares. Ask it of the instrument in the reduced "
        "form: what explains that away explains this away.",
        "collinearity": "precision there rests on the instruments. Ask first_stage.",
        "versus": "the two models would rest on different instruments. Fit the larger one, and "
        "ask test about the terms that it adds.",
        Capability.EXOGENOUS: "the fitted values hold the endogenous regressors.",
    }

    def solve(self, task: Task) -> Solution:
        design, n = task.design, task.sample.n
        if len(design.instruments) < design.endogenous:
            raise _too_few_instruments(len(design.instruments), design.endogenous)
        excluded = range(len(design.slopes) + 1, design.width - 1)
        instruments = [*task.problem.regressors[: -design.endogenous], *excluded]
        regression = task.regress(replace(task.problem, instruments=instruments))
        # A regressor may be omitted as collinear, but not because no instrument moves it.
        if lost := regression.unidentified:
            first_endogenous = len(design.columns) - design.endogenous
            kept = sum(place >= first_endogenous for place in regression.kept)
            why = (
                " of use: the rest are unrelated to the endogenous regressors, or repeat what "
                "the other regressors, fixed effects and instruments hold already"
            )
            raise _too_few_instruments(kept, kept + lost, why)
        if n <= (size := len(instruments) + regression.rank - len(regression.kept)):
            raise NbregError(
                f"The sample has {count(n, 'row')}, too few for a first stage with "
                f"{count(size, 'coefficient')}. Use fewer instruments."
            )
        return regression.extended(Solution)


def _too_few_instruments(instruments: int, endogenous: int, which: str = "") -> NbregError:
    return NbregError(
        f"The model has {count(endogenous, 'endogenous regressor')} but "
        f"{count(instruments, 'instrument')}{which}. It needs at least one for each."
    )
