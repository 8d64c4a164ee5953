"""How long a real kernel takes over each of the explorer's actions, from the widget to the widgets.

The table is sent first, and the controls, the plot and the cell's text follow. The saved copy is
written once the user pauses, and has a row of its own. With --bare there is no kernel, so nothing
is sent. Run: python benchmarks/explorer.py [--bare]
"""

import asyncio
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from jupyter_client.manager import run_kernel
from timing import heading, row

import nbreg
from nbreg.notebook.saved_copy import SavedCopy

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from hands import WidgetDriver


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


def once(fit, control, value):
    """Milliseconds until the table is sent, and until all is, for one action on a new explorer."""
    explorer = fit().explore()  # A model that was explored before would reuse those fits.
    hands = WidgetDriver(explorer)
    hands.unfold()
    if control in ("Pin", "Undo", "Reset"):
        hands.set("Add regressor", "tenure")
        hands.set("exper^2", False)
    widget = hands.first(control)
    tabled = []
    explorer._view._table.observe(lambda change: tabled.append(time.perf_counter()), "value")
    time.sleep(0.03)  # the kernel is still sending the new widgets
    before, start = hands.cell, time.perf_counter()
    widget.click() if value is None else setattr(widget, "value", value)
    end = time.perf_counter()
    assert hands.cell != before and not hands.read("message"), hands.read("message")
    explorer.close()
    return 1000 * (tabled[0] - start), 1000 * (end - start)


def saving(result):
    explorer, start = result.explore(), time.perf_counter()
    list(SavedCopy()._outputs(explorer.report()))
    return 1000 * (time.perf_counter() - start)


def main():
    text = "log(wage) ~ female*educ + exper + exper^2{}\ntest: female = female:educ = 0"
    wider = text.format(" + x0 + x1 + x2 + x3 + x4")
    cases = [
        (partial(nbreg.regress, text.format(""), "wage1"), "log(tenure)", 25),
        (partial(nbreg.regress, wider, large()), "patchy", 7),
    ]
    for fit, patchy, repeats in cases:
        result = fit()
        columns = [f"{part}, {kind}" for part in ("table", "all") for kind in ("least", "median")]
        heading(f"{result.fit.n:,} rows, ms", "action", *columns)
        # The actions take turns, so that a slow spell of the machine falls on all alike.
        rounds = [[once(fit, *action[1:]) for action in actions(patchy)] for _ in range(repeats)]
        each = np.stack([np.min(rounds, 0), np.median(rounds, 0)], -1).reshape(-1, 4)
        for (name, *_), times in zip(actions(patchy), each, strict=True):
            row([name, *(f"{ms:.1f}" for ms in times)])
        saves = [saving(result) for _ in range(repeats)]
        row(["saved copy", "", "", f"{min(saves):.1f}", f"{np.median(saves):.1f}"])


async def bare():
    """In an event loop, as in a kernel."""
    main()


if __name__ == "__main__":
    if "--bare" in sys.argv:
        sys.exit(asyncio.run(bare()))
    with run_kernel(cwd=str(Path(__file__).parent)) as kernel:
        reply = kernel.execute_interactive("import explorer; explorer.main()")
    sys.exit(reply["content"]["status"] != "ok")
