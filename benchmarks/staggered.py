"""The estimators for staggered adoption: bias and coverage, tests with few units, and speed.

python benchmarks/staggered.py [accuracy] [rejections] [speed]

Times are the least process time of a few turns, from a frame to estimates with clustered errors.
"""

import shutil
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from timing import heading, row

import nbreg

PERIODS, STARTS = 10, np.array([3, 5, 7, 9, 0])
"""A start of 0 means never."""
METHODS = ("imputation", "callaway-santanna", "callaway-santanna never", "sun-abraham")


def panel(starts: np.ndarray, rng: np.random.Generator, effect: float = 1) -> pd.DataFrame:
    """Return a panel whose effect starts at `effect` and grows, with AR(1) errors."""
    units = len(starts)
    unit, period = np.divmod(np.arange(units * PERIODS), PERIODS)
    period, start = period + 1, starts[unit]
    law = (start > 0) & (period >= start)
    errors = rng.standard_normal((units, PERIODS))
    for later in range(1, PERIODS):
        errors[:, later] += 0.5 * errors[:, later - 1]
    effects = law * effect * (1 + 0.5 * (period - start))
    outcome = effects + 0.3 * start + 0.2 * period + errors.ravel()
    return pd.DataFrame({"unit": unit, "period": period, "start": start, "law": law, "y": outcome})


def fit(frame: pd.DataFrame, method: str | None, term: str = "treated(start)") -> pd.DataFrame:
    formula = f"y ~ {term} | unit + period"
    return nbreg.regress(formula, frame, panel="unit, period", se="cluster", did=method).tidy()


def accuracy(samples: int = 500, units: int = 100) -> None:
    since = np.concatenate([np.arange(PERIODS + 1 - start) for start in STARTS if start])
    truth, rng = np.mean(1 + 0.5 * since), np.random.default_rng(1)
    frames = [panel(rng.choice(STARTS, units), rng) for _ in range(samples)]
    title = f"{samples} samples of {units} units, with an average effect of {truth:.2f}"
    heading(title, "estimator", "bias", "std. dev.", "mean std. error", "95% intervals that cover")
    for method in (None, *METHODS):
        fits = pd.concat([fit(frame, method) for frame in frames])
        covers = (fits.conf_low < truth) & (truth < fits.conf_high)
        values = fits.estimate.mean() - truth, fits.estimate.std(), fits.std_error.mean()
        row([method or "two-way", *(f"{value:.3f}" for value in values), f"{covers.mean():.1%}"])


def rejections() -> None:
    """Test a true null at 5% with 12 units, whose noise differs up to threefold."""
    samples = {"wald": 500, "wild": 500, "jackknife": 500, "permutation": 200}
    heading("Rejections", "starts", "estimator", *samples)
    for treated in ([4, 4, 4, 7, 7, 7], [4, 6, 8]):
        rng, starts = np.random.default_rng(1), np.pad(treated, (0, 12 - len(treated)))
        frames = [panel(rng.permutation(starts), rng, effect=0) for _ in range(500)]
        for method in ("imputation", "callaway-santanna", "sun-abraham"):
            rates = [
                np.mean([rejects(frames[seed], method, test, seed) for seed in range(size)])
                for test, size in samples.items()
            ]
            row([", ".join(map(str, treated)), method, *(f"{rate:.1%}" for rate in rates)])


def rejects(frame: pd.DataFrame, method: str, test: str, seed: int) -> bool:
    noise = frame.y - 0.3 * frame.start - 0.2 * frame.period
    rows = frame.assign(y=noise * 3 ** (frame.unit / 11), law=1 * frame.law)
    draws = 99 if test == "permutation" else 999  # Each permutation is a fit.
    model = nbreg.regress("y ~ law", rows, panel="unit, period", did=method, draws=draws, seed=seed)
    return bool(model.test(f"law = 0 using {test}").tidy().p_value.item() <= 0.05)


def least_time(run: Callable[[], object], turns: int) -> float:
    def once() -> float:
        start = time.process_time()
        run()
        return time.process_time() - start

    return min(once() for _ in range(turns))


def pyfixest_time(frame: pd.DataFrame, estimator: str) -> float:
    import pyfixest as pf

    def run(rows: pd.DataFrame) -> object:
        names = {"yname": "y", "idname": "unit", "tname": "period", "gname": "start"}
        return pf.event_study(rows.copy(), **names, estimator=estimator, cluster="unit")

    warnings.simplefilter("ignore")
    run(frame[:2_000])  # The first call compiles.
    return least_time(partial(run, frame), 1)


def r_time(frame: pd.DataFrame) -> float:
    """Return the time of R's did, without reading the data, or NaN if Rscript lacks it."""
    script = """
        rows <- read.csv(file("stdin")); rows$start <- as.numeric(rows$start);
        took <- system.time(did::aggte(did::att_gt(
            "y", "period", "unit", "start", data = rows, control_group = "notyettreated",
            base_period = "universal", bstrap = FALSE, cband = FALSE), "dynamic"));
        cat(took[[1]] + took[[2]])
    """
    if not shutil.which("Rscript"):
        return np.nan
    command = ["Rscript", "-e", "library(did)", "-e", " ".join(script.split())]
    done = subprocess.run(command, input=frame.to_csv(), text=True, capture_output=True)
    return np.nan if done.returncode else float(done.stdout.split()[-1])


def speed() -> None:
    heading("Seconds", "estimator", "rows", "`treated`", "`event`", "nearest peer")
    # did2s builds a dense dummy for each unit, which would take 93 GiB for a million rows.
    for method, units, name, peer in [
        ("imputation", 5_000, "pyfixest's did2s", partial(pyfixest_time, estimator="did2s")),
        ("imputation", 100_000, "", None),
        ("sun-abraham", 100_000, "pyfixest", partial(pyfixest_time, estimator="saturated")),
        ("callaway-santanna", 100_000, "R's did", r_time),
    ]:
        rng, terms = np.random.default_rng(1), ("treated(start)", "event(start)")
        frame = panel(rng.choice(STARTS, units), rng)
        cells = [f"{least_time(partial(fit, frame, method, term), 3):.2f}" for term in terms]
        other = f"{peer(frame):.1f} ({name})" if peer else ""
        row([method, f"{len(frame):,}", *cells, other])


if __name__ == "__main__":
    for part in (accuracy, rejections, speed):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
