"""How long the kernel takes over each of the explorer's actions, from the widget to the widgets.

That includes the fit, the table, the plot and the cell's text. The saved copy is written once the
user pauses, and has a row of its own. Run: python benchmarks/explorer.py [--cpu]
"""

import asyncio
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from timing import heading, row

import nbreg

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from hands import Hands

CLOCK = time.process_time if "--cpu" in sys.argv else time.perf_counter


def large(n=1_000_000):
    """Ten coefficients' worth of columns, and some to add."""
    draw = np.random.default_rng(1)
    frame = pd.DataFrame({f"x{j}": draw.normal(size=n) for j in range(5)})
    frame = frame.assign(
        educ=draw.integers(6, 19, n),
        exper=draw.integers(0, 40, n),
        female=draw.integers(0, 2, n),
        tenure=draw.gamma(2, 3, n),
        numdep=draw.integers(0, 1000, n),
        patchy=np.where(draw.random(n) < 0.1, np.nan, draw.normal(size=n)),
    )
    return frame.assign(wage=np.exp(0.08 * frame.educ + draw.normal(size=n)))


def actions(patchy):
    """The name of each, its control, and the value to set. None is a click."""
    return [
        ("recentre: drag", "Centre educ", 12.0),
        ("recentre: mean", "mean", None),
        ("recentre: median", "median", None),
        ("robust errors", "Robust SEs", True),
        ("HC3", "Kind of errors", "hc3"),
        ("cluster", "Cluster by", "numdep"),
        ("add a regressor", "Add regressor", "tenure"),
        ("add a product, with its slider", "Add regressor", "female*tenure"),
        ("add a regressor that costs rows", "Add regressor", patchy),
        ("take a term out", "exper^2", False),
        ("outcome in logs", "Outcome in logs", False),
        ("weights", "Weights", "wage"),
        ("fixed effects", "Fixed effects", "numdep"),
        ("filter", "Filter", "educ > 8"),
        ("pin", "Pin", None),
        ("undo", "Undo", None),
        ("reset", "Reset", None),
    ]


def once(result, control, value):
    """Milliseconds for one action on a fresh explorer."""
    explorer = result.explore()
    hands = Hands(explorer)
    hands.unfold()
    if control in ("Pin", "Undo", "Reset"):
        hands.set("Add regressor", "tenure")
        hands.set("exper^2", False)
    widget = hands.first(control)
    before, start = hands.cell, CLOCK()
    widget.click() if value is None else setattr(widget, "value", value)
    took = CLOCK() - start
    assert hands.cell != before and not hands.read("message"), hands.read("message")
    explorer.close()
    return 1000 * took


def saving(result):
    explorer, start = result.explore(), CLOCK()
    explorer._saved()
    return 1000 * (CLOCK() - start)


async def main():
    """In an event loop, as in a kernel."""
    text = "log(wage) ~ female*educ + exper + exper^2{}\ntest: female = female:educ = 0"
    cases = [
        (nbreg.regress(text.format(""), "wage1"), "log(tenure)", 25, (15, 15)),
        (nbreg.regress(text.format(" + x0 + x1 + x2 + x3 + x4"), large()), "patchy", 5, (15, 150)),
    ]
    for result, patchy, repeats, budgets in cases:
        heading(f"{result.fit.n:,} rows", "action", "median ms", "budget")
        for name, control, value in actions(patchy):
            took = statistics.median(once(result, control, value) for _ in range(repeats))
            budget = budgets[not name.startswith("recentre")]
            row([name, f"{took:.1f}", f"{budget}{' (over)' * (took > budget)}"])
        row(["saved copy", f"{statistics.median(saving(result) for _ in range(repeats)):.1f}", ""])


if __name__ == "__main__":
    asyncio.run(main())
