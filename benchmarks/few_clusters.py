"""How often each method rejects a true null at 5%, with 12 unequal clusters of which 3 are treated.

Each sample draws the treated clusters anew. A third of the errors' variance is shared in a cluster.
"""

import numpy as np
import pandas as pd

import nbreg

SAMPLES, TREATED = 1000, 3
SIZES = [5, 6, 8, 10, 12, 15, 20, 25, 35, 50, 70, 100]
METHODS = ["wald", "bootstrap", "cr2", "jackknife", "wild", "permutation"]
DRAWS = {"permutation": 99}  # Each is a fit. The other methods make 999.


def rejections(rng: np.random.Generator) -> list[bool]:
    cluster = np.repeat(np.arange(len(SIZES)), SIZES)
    x, noise = rng.normal(size=(2, len(cluster)))
    shared = rng.normal(size=len(SIZES))[cluster] / np.sqrt(2)
    d = 1 * (rng.permutation(len(SIZES)) < TREATED)[cluster]
    data = pd.DataFrame({"g": cluster, "d": d, "x": x, "y": x + shared + noise})
    model = nbreg.regress("y ~ d + x", data, se="cluster g", seed=int(rng.integers(1, 10**6)))
    tests = (model.update(draws=DRAWS.get(m, 999)).test(f"d = 0 using {m}") for m in METHODS)
    return [test.tidy().p_value.iloc[0] <= 0.05 for test in tests]


if __name__ == "__main__":
    rng = np.random.default_rng(1)
    rates = np.mean([rejections(rng) for _ in range(SAMPLES)], axis=0)
    for method, rate in zip(METHODS, rates, strict=True):
        print(f"{method:12}{rate:6.1%} ± {np.sqrt(rate * (1 - rate) / SAMPLES):.1%}")
