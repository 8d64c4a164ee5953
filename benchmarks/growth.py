"""Time and memory of all that the registry lists, on some rows and on ten times as many.

Run: python benchmarks/growth.py [WORD ...], where the words pick the cases whose names hold one.
Each estimator is fitted with its default errors. Each kind of error and each request is put to the
first estimator that allows it. The number of firms grows with the rows, and errors are clustered by
firm. The methods for few clusters get 50 states.
"""

import gc
import sys
import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from timing import heading, milliseconds, row

import nbreg
from nbreg.language.cells import parse

sys.path.append(str(Path(__file__).parent.parent / "docs"))
import support

ROWS = 100_000
YEARS = 10
MOST_GROWTH = 12


def panel(rows: int) -> pd.DataFrame:
    """Return a panel in random order, with every column that the examples of `support` name."""
    random = np.random.default_rng(0)
    firms = rows // YEARS
    firm, year = np.divmod(np.arange(rows), YEARS)
    x, v, z, u, noise = random.normal(size=(5, rows))
    d = random.integers(0, 2, rows)
    index = 0.3 * x - 0.1 * x**2 + 0.4 * d - 0.2 * d * x + 0.3 * v
    columns = {
        **{"firm": firm, "year": year, "x": x, "v": v, "z": z, "d": d, "e": z + u / 2},
        "t": np.arange(rows),
        "region": firm % 4,
        "state": firm % 50,
        "w": random.integers(1, 4, rows),
        "law": 1 * (year >= random.choice([3, 5, 7, YEARS], firms)[firm]),
        "y": index + u + noise + random.normal(size=firms)[firm],
        "yes": 1 * (index + u > 0),
        "grade": np.digitize(index + u, [-0.5, 0.5]),
        "times": random.poisson(np.exp(index)),
    }
    return pd.DataFrame(columns).sample(frac=1, random_state=0, ignore_index=True)


def cases() -> Iterator[tuple[str, str]]:
    """Yield the name and the cell of every estimator, kind of error and request."""
    yield from (support.MODELS | support.STAGGERED).items()
    for feature in support.FEATURES:
        for name, cell in support.MODELS.items():
            if feature != "fixed effects" and support.allows(parse(cell).specs[0], feature):
                yield (
                    feature,
                    support.with_feature(name, feature).replace("firm using", "state using"),
                )
                break
    yield "across", f"{support.MODELS['least squares']}\nby: region\nacross: v"


def show(cell: str, data: pd.DataFrame) -> None:
    """Do all that a notebook does with a cell."""
    result = nbreg.regress(cell, data)
    (result.explore() if cell.endswith("explore") else result).to_html()


def cost(cell: str, data: pd.DataFrame) -> tuple[float, float]:
    """Return the least CPU time of up to five runs, and the MiB that one more run allocates."""
    times: list[float] = []
    while len(times) < 5 and (len(times) < 2 or sum(times) < 3):
        gc.collect()
        start = time.process_time()
        show(cell, data)
        times.append(time.process_time() - start)
    gc.collect()
    tracemalloc.start()
    show(cell, data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(times), peak / 2**20


def main(words: list[str]) -> None:
    small, large = panel(ROWS), panel(10 * ROWS)
    title = f"From {ROWS:,} rows to {10 * ROWS:,}"
    heading(title, "case", "ms", "then", "factor", "MiB", "then", "factor")
    over_the_limit = []
    for name, cell in cases():
        if words and not any(word in name for word in words):
            continue
        (seconds, mib), (more_seconds, more_mib) = cost(cell, small), cost(cell, large)
        factors = more_seconds / seconds, more_mib / mib
        times = milliseconds(seconds), milliseconds(more_seconds), f"{factors[0]:.1f}"
        row([name, *times, f"{mib:.1f}", f"{more_mib:.1f}", f"{factors[1]:.1f}"])
        if max(factors) > MOST_GROWTH:
            over_the_limit.append(name)
    print(f"\nOver {MOST_GROWTH} times the time or memory: {', '.join(over_the_limit) or 'none'}.")


if __name__ == "__main__":
    main(sys.argv[1:])
