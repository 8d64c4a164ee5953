"""A small sample in unequal clusters, for the tests of the kinds of error."""

import numpy as np
import pandas as pd


def villages(clusters=8):
    """Return rows in clusters `g`, with homes nested in those and periods `t` that cross them."""
    rng = np.random.default_rng(3)
    g = np.repeat(np.arange(clusters), rng.integers(8, 30, clusters))
    n = len(g)
    x, u = rng.normal(size=(2, n)) + rng.normal(size=(2, clusters))[:, g] / 2
    z, home = rng.normal(size=n), 2 * g + np.arange(n) % 2
    return pd.DataFrame(
        {
            **{"g": g, "home": home, "t": rng.integers(0, 4, n), "x": x, "z": z, "y": x / 2 + u},
            **{"w": rng.uniform(0.2, 5, n), "by_home": 1.0 + home % 5, "f": rng.integers(1, 4, n)},
            "e": z + u / 2 + rng.normal(size=n) / 2,
            "yes": 1 * (x / 2 + u > 0),
            "times": rng.poisson(np.exp(1 + x / 4 + u / 2)),
            "grade": np.digitize(x / 2 + u, [-0.5, 0.5]),
            "treated": 1 * (g % 3 == 0),
        }
    )
