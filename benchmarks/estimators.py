"""Race each estimator against its Python peers, and time it on ten times the rows.

OPENBLAS_NUM_THREADS=1 python benchmarks/estimators.py [WORD ...]

Times are the least process time of a few turns, on ten regressors. Each side starts from a frame
and ends with estimates and standard errors. A word picks the cases whose names have it.
With more threads, the process time of one that waits would count against the peers.
"""

import gc
import sys
import time
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import statsmodels.api as sm
from datasets import names
from scipy import signal
from scipy.stats import norm
from statsmodels.miscmodels.ordinal_model import OrderedModel
from timing import heading, milliseconds, row

import nbreg

ROWS, TEN = 10**5, names(10)
REGRESSORS = TEN.split(" + ")
Peer = Callable[[pd.DataFrame], float]
"""A peer fits the model with its standard errors, and returns the coefficient of x0."""


def outcomes(n: int) -> pd.DataFrame:
    """Return normal regressors x0 to x9, with an outcome of each kind."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.standard_normal(n) for name in REGRESSORS})
    index = frame.to_numpy() @ np.linspace(0.4, -0.2, 10)
    frame = frame.assign(
        y=index + rng.standard_normal(n),
        yes=1.0 * (index + rng.logistic(size=n) > 0),
        share=rng.binomial(12, 1 / (1 + np.exp(-index))) / 12,
        count=rng.poisson(np.exp(index) * rng.gamma(2, 0.5, n)),
        grade=np.digitize(index + rng.logistic(size=n), [-1, 0, 1]),
        choice=(np.outer(index, [0, 1, -1]) + rng.gumbel(size=(n, 3))).argmax(axis=1),
    )
    return frame.assign(seen=1.0 * (frame.x9 + (frame.y - index) / 2 + rng.standard_normal(n) > 0))


def panel(n: int) -> pd.DataFrame:
    """Return `outcomes` as firms of ten years each, whose effects are a part of y."""
    frame, (firm, year) = outcomes(n), np.divmod(np.arange(n), 10)
    effects = np.random.default_rng(1).standard_normal(n // 10)
    return frame.assign(firm=firm, year=year, y=frame.y + effects[firm])


def series(n: int) -> pd.DataFrame:
    """Return `outcomes` as one series, with errors in y that follow an AR(1)."""
    frame, noise = outcomes(n), np.random.default_rng(1).standard_normal(n)
    return frame.assign(t=np.arange(n), y=frame.y + signal.lfilter([1], [1, -0.7], noise))


class Case(NamedTuple):
    """A case has a cell, its peers by name, its data for any number of rows, and x0's row."""

    cell: str
    peers: Mapping[str, Peer]
    data: Callable[[int], pd.DataFrame] = outcomes
    compared: str = "x0"


def statsmodels(model: Any, outcome: str, constant: bool = True, **options: Any) -> Peer:
    """Return a peer that fits a statsmodels class to arrays, with these options of `fit`."""

    def fit(frame: pd.DataFrame) -> float:
        x = frame[REGRESSORS].to_numpy()
        x = np.column_stack([x, np.ones(len(x))]) if constant else x
        result = model(frame[outcome].to_numpy(), x).fit(disp=False, **options)
        assert np.isfinite(result.bse).all()
        return float(np.ravel(result.params)[0])

    return fit


def statsmodels_median(frame: pd.DataFrame) -> float:
    x = sm.add_constant(frame[REGRESSORS].to_numpy(), prepend=False)
    return float(sm.QuantReg(frame.y.to_numpy(), x).fit(0.5).params[0])


def pyfixest_median(method: str, frame: pd.DataFrame) -> float:
    import pyfixest as pf

    return float(pf.quantreg(f"y ~ {TEN}", frame, vcov="iid", method=method).coef()["x0"])


def two_steps_by_hand(frame: pd.DataFrame) -> float:
    """No peer has Heckman's estimator. These are its steps, without the corrected errors."""
    z, seen = sm.add_constant(frame[REGRESSORS].to_numpy()), frame.seen.to_numpy() == 1
    index = z[seen] @ sm.Probit(seen, z).fit(disp=False).params
    x = np.column_stack([z[seen, :-1], norm.pdf(index) / norm.cdf(index)])
    result = sm.OLS(frame.y.to_numpy()[seen], x).fit()
    assert np.isfinite(result.bse).all()
    return float(result.params[1])


def linearmodels_random_effects(frame: pd.DataFrame) -> float:
    from linearmodels import RandomEffects

    indexed = frame.set_index(["firm", "year"])
    result = RandomEffects(indexed.y, indexed[REGRESSORS].assign(one=1.0)).fit()
    assert np.isfinite(result.std_errors).all()
    return float(result.params["x0"])


def statsmodels_ar1(frame: pd.DataFrame) -> float:
    """Fit Cochrane and Orcutt's estimator, which is the nearest that a peer has."""
    x = np.column_stack([frame[REGRESSORS].to_numpy(), np.ones(len(frame))])
    result = sm.GLSAR(frame.y.to_numpy(), x, rho=1).iterative_fit(maxiter=50)
    assert np.isfinite(result.bse).all()
    return float(result.params[0])


CASES = {
    "random effects": Case(
        f"y ~ {TEN} | random(firm)", {"linearmodels": linearmodels_random_effects}, panel
    ),
    "Prais-Winsten": Case(
        f"y ~ {TEN}\ntime: t\nserial: ar1", {"statsmodels": statsmodels_ar1}, series
    ),
    "quantile regression": Case(
        f"y ~ {TEN}\nquantile: 0.5",
        {
            "statsmodels": statsmodels_median,
            "pyfixest": partial(pyfixest_median, "fn"),
            "pyfixest, preprocessed": partial(pyfixest_median, "pfn"),
        },
    ),
    "Heckman": Case(
        f"y ~ {names(9)}\nselection: seen ~ {TEN}", {"statsmodels, by hand": two_steps_by_hand}
    ),
    "Tobit": Case(f"y ~ {TEN}\nfamily: tobit", {}),
    "negative binomial": Case(
        f"count ~ {TEN}\nfamily: negbin",
        {
            "statsmodels": statsmodels(sm.NegativeBinomial, "count"),
            "statsmodels, Newton": statsmodels(sm.NegativeBinomialP, "count", method="newton"),
        },
    ),
    "multinomial logit": Case(
        f"choice ~ {TEN}\nfamily: multinomial",
        {"statsmodels": statsmodels(sm.MNLogit, "choice")},
        compared="1/x0",
    ),
    "ordered logit": Case(
        f"grade ~ {TEN}\nfamily: ordered logit",
        {
            "statsmodels": statsmodels(
                partial(OrderedModel, distr="logit"), "grade", constant=False, method="lbfgs"
            )
        },
    ),
    "fractional logit": Case(
        f"share ~ {TEN}\nfamily: logit",
        {"statsmodels": statsmodels(sm.Logit, "share", cov_type="HC0")},
    ),
    "fractional probit": Case(
        f"share ~ {TEN}\nfamily: probit",
        {
            "statsmodels": statsmodels(
                partial(sm.GLM, family=sm.families.Binomial(sm.families.links.Probit())),
                "share",
                cov_type="HC0",
            )
        },
    ),
}


def least_time(run: Callable[[], float], seconds: float = 1.5) -> tuple[float, float]:
    """Return the least process time of two turns or more, and what the last one returned."""
    times: list[float] = []
    while len(times) < 2 or sum(times) < seconds:
        gc.collect()
        start = time.process_time()
        value = run()
        times.append(time.process_time() - start)
    return min(times), value


def ours(case: Case, frame: pd.DataFrame) -> float:
    return float(nbreg.regress(case.cell, frame).tidy().estimate[case.compared])


def report(name: str, case: Case) -> None:
    """Print a case's row, or stop if a peer finds another estimate."""
    frame = case.data(ROWS)
    seconds, estimate = least_time(partial(ours, case, frame))
    peers = {}
    for peer, fit in case.peers.items():
        peers[peer], theirs = least_time(partial(fit, frame))
        if not np.isclose(estimate, theirs, rtol=2e-3):
            sys.exit(f"{name}: {peer} has {theirs:.6g}, and nbreg {estimate:.6g}.")
    cells = ["none", ""]
    if peers:
        fastest = min(peers, key=peers.__getitem__)
        cells = [f"{milliseconds(peers[fastest])} ({fastest})", f"{peers[fastest] / seconds:.1f}"]
    longer, _ = least_time(partial(ours, case, case.data(10 * ROWS)))
    row([name, milliseconds(seconds), *cells, f"{longer / seconds:.1f}"])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    columns = "nbreg, ms", "fastest Python peer, ms", "ratio", "growth to ten times the rows"
    heading(f"{ROWS:,} rows", "estimator", *columns)
    for name, case in CASES.items():
        if all(word.lower() in name.lower() for word in sys.argv[1:]):
            report(name, case)
