"""Errors that let each row have a variance of its own."""

from nbreg.design.sample import Sample
from nbreg.engine import leverage, meats
from nbreg.estimators.base import Label, Solution
from nbreg.inference.covariance import Covariance, IndependentUnits
from nbreg.language.options import VcovSpec
from nbreg.language.spec import Spec
from nbreg.registry import Capability, Need
from nbreg.variance.base import Sums, Variance


class White(Variance):
    """White's sandwich, which `robust` scales by n/(n − k)."""

    is_white = True

    def __init__(self, se: VcovSpec, spec: Spec) -> None:
        super().__init__(se, spec)
        self.code = "HC1" if se.kind == "robust" else se.kind.upper()
        self.title = f"Robust ({self.code})"

    def phrase(self, label: Label = str) -> str:
        return f"heteroskedasticity-robust standard errors ({self.code})"

    def sums(self, sample: Sample) -> list[Sums]:
        return [Sums()]

    def estimate(self, solution: Solution, sample: Sample) -> Covariance:
        df = sample.n - solution.rank
        scale = sample.n / df if self.code == "HC1" else 1
        meat, preview = meats.heteroskedastic(solution.for_independent_rows(), sample.n_rows)
        rows = IndependentUnits("row", leverage.decisive_rows(solution, preview, sample.n_rows))
        return Covariance(meat * scale, df, [rows], scale=scale)


class LeverageAdjusted(White):
    """Each squared residual is divided by one less its leverage, or by the square of that."""

    needs = Need((Capability.LEVERAGE,), "leverage is not defined there. Use se: robust.")
    is_white = False

    def plain(self) -> Variance:
        return White(VcovSpec("hc0"), self.spec)

    def estimate(self, solution: Solution, sample: Sample) -> Covariance:
        meat, decisive = meats.leverage_adjusted(solution, 1 if self.code == "HC2" else 2)
        return Covariance(meat, sample.n - solution.rank, [IndependentUnits("row", decisive)])
