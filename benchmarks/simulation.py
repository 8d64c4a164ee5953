"""1,000 samples of 200 rows and two models: `simulate` against loops over statsmodels."""

import time

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

import nbreg

N, REPEATS, ROUNDS = 200, 1000, 2
FORMULAS = ("wage ~ educ", "wage ~ educ + ability")
WORLD = """
ability = normal()
educ = 12 + 2*ability + normal(0, 2)
wage = 1 + 0.5*educ + ability + normal()
truth: educ = 0.5
""" + "\n".join(FORMULAS)


def loop(formulas: bool) -> list:
    rng, found = np.random.default_rng(1), []
    for _ in range(REPEATS):
        ability = rng.normal(size=N)
        educ = 12 + 2 * ability + rng.normal(0, 2, N)
        wage = 1 + 0.5 * educ + ability + rng.normal(size=N)
        if formulas:
            data = pd.DataFrame({"ability": ability, "educ": educ, "wage": wage})
            models = [smf.ols(formula, data) for formula in FORMULAS]
        else:
            models = [sm.OLS(wage, sm.add_constant(x)) for x in (educ, np.c_[educ, ability])]
        found += [(fit.params, fit.bse, fit.conf_int()) for fit in (m.fit() for m in models)]
    return found


RUNS = {
    "statsmodels, formulas": lambda: loop(True),
    "statsmodels, arrays": lambda: loop(False),
    "nbreg": lambda: nbreg.simulate(WORLD, N, REPEATS).tidy(),
    "nbreg, hc3 (not batched)": lambda: nbreg.simulate(WORLD + "\nse: hc3", N, REPEATS).tidy(),
}

if __name__ == "__main__":
    best = dict.fromkeys(RUNS, np.inf)
    for _ in range(ROUNDS):
        for name, run in RUNS.items():
            start = time.process_time()
            run()
            best[name] = min(best[name], time.process_time() - start)
    for name, seconds in best.items():
        speed = best["statsmodels, formulas"] / seconds
        print(f"{name:26}{seconds:7.2f} s of CPU {speed:6.1f} times as fast as the first")
