"""Whether a count varies more than a Poisson model allows."""

import numpy as np

from nbreg.analysis.specification.residual_tests import Tests
from nbreg.design.rows import Rows
from nbreg.engine.blocked import Array
from nbreg.errors import NbregError
from nbreg.fitting import Fit
from nbreg.inference.distributions import Statistic


def overdispersion(fit: Fit) -> Tests:
    """Test α = 0 against α > 0, where the variance is μ + α·μ².

    A model that estimates α has the likelihood ratio against Poisson. A Poisson model has Cameron
    and Trivedi's test, which is the t of ((y − μ)² − y)/μ on μ alone.
    """
    if family := fit.estimator.without_dispersion:
        poisson = fit.refit(fit.spec.formula, family=family)
        ratio = 2 * (fit.statistics["log_likelihood"] - poisson.statistics["log_likelihood"])
        return {"overdispersion": Statistic(ratio, "chi2", side=1, method="LR")}
    if fit.solution.absorbed:
        raise NbregError("Fixed effects shrink the residuals. Clustered errors allow any variance.")

    def products(rows: Rows) -> Array:
        residuals, outcome = fit.residuals(rows), rows.numbers(fit.design.outcome)
        mean = outcome - residuals
        columns = np.array([mean, np.where(mean > 0, (residuals**2 - outcome) / mean, 0)])
        return columns * (fit.weighting.of(rows) if fit.weighting else 1) @ columns.T

    (means, mixed), (_, excesses) = fit.sample.reduce(products)
    statistic = mixed * np.sqrt((fit.n - 1) / (means * excesses - mixed**2))
    return {"overdispersion": Statistic(float(statistic), "t", df2=np.inf, side=1)}
