"""A small panel in which a law starts at three times, and its effect grows."""

import numpy as np
import pandas as pd


def staggered(firms=40, seed=0):
    rng = np.random.default_rng(seed)
    firm, period = np.divmod(np.arange(firms * 8), 8)
    year, start = 2001 + period, np.array([2003, 2005, 2007, np.nan])[firm % 4]
    law, (x, noise) = 1 * (year >= start), rng.normal(size=(2, len(firm)))
    size, level = rng.normal(size=(2, firms))[:, firm]
    effect = np.where(law, 1 + 0.5 * (year - start), 0)
    return pd.DataFrame(
        {
            **{"firm": firm, "region": firm // 3, "year": year, "start": start, "law": law},
            **{"x": x, "size": size, "w": rng.integers(1, 4, firms)[firm]},
            "y": effect + level + 0.2 * period * (1 + size / 2) + x / 2 + noise,
        }
    )
