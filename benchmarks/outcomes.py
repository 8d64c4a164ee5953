"""What five outcomes in one cell cost, against one, with two fixed effects on a million rows."""

from functools import partial

import numpy as np
import pandas as pd
from timing import race

import nbreg

ROWS = 1_000_000
OUTCOMES = ["y1", "y2", "y3", "y4", "y5"]


def main() -> None:
    draw = np.random.default_rng(0)
    data = pd.DataFrame({name: draw.normal(size=ROWS) for name in ["x1", "x2", "x3", *OUTCOMES]})
    data = data.assign(firm=draw.integers(0, 20_000, ROWS), day=draw.integers(0, 500, ROWS))
    with_gaps = data.copy()
    with_gaps.loc[::50, OUTCOMES] = np.nan
    for case, frame, se in [
        ("classical", data, "classical"),
        ("clustered", data, "cluster firm"),
        ("shared gaps", with_gaps, "classical"),
    ]:
        runners = {
            left: partial(nbreg.regress, f"{left} ~ x1 + x2 + x3 | firm + day", frame, se=se)
            for left in ("y1", ", ".join(OUTCOMES))
        }
        one, five = race(runners).values()
        print(f"{case:12} one {one:.3f} s   five {five:.3f} s   ratio {five / one:.2f}")


if __name__ == "__main__":
    main()
