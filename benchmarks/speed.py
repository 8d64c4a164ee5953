"""Race nbreg against statsmodels, pyfixest and R's fixest, and print Markdown tables.

python benchmarks/speed.py [SECTION ...] [--only WORD] [--chart FILE.png]

The section `headline` is a short run: the two robust races, and what each feature costs.
"""

import argparse
import ctypes
import math
import multiprocessing
import os
import subprocess
import sys
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial

import datasets
import numpy as np
import pandas as pd
from cases import CASES, TEN, Case
from chart import draw
from digits import digits
from extras import EXTRAS, Extra
from fixest import Fixest, find_rscript
from timing import extra_memory, heading, milliseconds, race, row

import nbreg


def runners(case: Case, r: Fixest | None) -> dict[str, Callable[[], pd.DataFrame]]:
    frame = case.data()
    found = {name: partial(run, frame) for name, run in {"nbreg": case.nbreg, **case.peers}.items()}
    if r and case.fixest:
        r.load(frame)
        found["fixest"] = partial(r.table, case.fixest)
    return found


def check_agreement(case: Case, tables: dict[str, pd.DataFrame]) -> None:
    """Within a hundredth of a standard error: the peers' iterative solvers stop near there."""
    ours = tables["nbreg"].loc[case.compared, ["estimate", "std_error"]]
    for name, table in tables.items():
        gap = (table.loc[case.compared, list(ours)] - ours).abs().max(axis=1) / ours.std_error
        if not gap.max() < 1e-2:
            sys.exit(f"{case.name}: {name} differs from nbreg by {gap.max():.2g} standard errors.")


def times(cases: list[Case], r: Fixest | None) -> dict[str, tuple[float, float]]:
    """For each case, how many times as fast nbreg is as the fastest Python peer, and as fixest."""
    columns = ("nbreg, ms", "fastest Python peer, ms", "ratio", "fixest, ms", "ratio")
    heading("Time", "case", *columns)
    ratios = {}
    for case in cases:
        each = runners(case, r)
        check_agreement(case, {name: run() for name, run in each.items()})
        best = race(each)
        peer = min(case.peers, key=best.__getitem__)
        ours, theirs = best["nbreg"], best.get("fixest", math.nan)
        ratios[case.name] = python, fixest = best[peer] / ours, theirs / ours
        cells = [milliseconds(ours), f"{peer} {milliseconds(best[peer])}", f"{python:.1f}"]
        cells += [milliseconds(theirs), f"{fixest:.1f}"] if "fixest" in best else "––"
        row([case.name, *cells])
    return ratios


def peak_of(place: int, name: str, rscript: str | None) -> float:
    """Run in a new process, so that no memory that was freed earlier is used again."""
    warnings.simplefilter("ignore")
    case, r = CASES[place], Fixest(rscript) if rscript and name == "fixest" else None
    if r:
        return extra_memory(runners(case, r)[name], r.process.pid)
    peers = {label.partition(" ")[0]: run for label, run in case.peers.items()}
    if not (run := {"nbreg": case.nbreg, **peers}.get(name)):
        return math.nan
    frame = case.data()
    run(frame.head(20_000))  # imports and first-call set-up are not the fit's
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)  # give back what making the data left free
    return extra_memory(partial(run, frame))


def memory(cases: list[Case], rscript: str | None) -> None:
    names = ["nbreg", "statsmodels", "pyfixest", *["fixest"] * bool(rscript)]
    heading("Extra memory, MiB", "case", *names)
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for case in cases:
            if case.name.startswith(("1e6", "1e4", "missing", "two effects, easy")):
                peaks = (pool.apply(peak_of, (CASES.index(case), name, rscript)) for name in names)
                row([case.name, *(f"{peak:,.0f}".replace("nan", "–") for peak in peaks)])


def costs(extras: list[Extra]) -> None:
    heading("Beside a plainer job", "case", "ms", "plainer, ms", "ratio", "MiB allocated")
    for extra in extras:
        frame = extra.data()
        jobs = {"measured": extra.measured(frame), "plain": extra.plain(frame)}
        cost, plain = race(jobs, 2).values()
        tracemalloc.start()
        jobs["measured"]()
        peak = tracemalloc.get_traced_memory()[1] >> 20
        tracemalloc.stop()
        row([extra.name, milliseconds(cost), milliseconds(plain), f"{cost / plain:.2f}", peak])


def growth() -> None:
    heading("Growth", "ten times the", "from, ms", "to, ms", "factor")
    robust, wide = f"y ~ {TEN}\nse: robust", f"y ~ {datasets.names(100)}\nse: robust"
    levels, clusters = f"y ~ {TEN} + c\nse: robust", f"y ~ {TEN}\nse: cluster g"
    effects = f"y ~ {datasets.names(5)} | a + b\nse: cluster a"
    tall, category, panel = datasets.tall, datasets.categories, datasets.panel
    pairs = {
        "rows: 1e5 to 1e6, robust": lambda: [(robust, tall(n)) for n in (10**5, 10**6)],
        "rows: 1e6 to 1e7, robust": lambda: [(robust, tall(n)) for n in (10**6, 10**7)],
        "rows: 1e5 to 1e6, two effects": lambda: [
            (effects, panel("easy", n)) for n in (10**4, 10**5)
        ],
        "columns: 10 to 100": lambda: [(robust, tall(200_000)), (wide, tall(200_000, 100))],
        "levels of a category: 20 to 200": lambda: [
            (levels, category(200_000, n)) for n in (20, 200)
        ],
        "clusters: 1e4 to 1e5": lambda: [(clusters, tall(clusters=n)) for n in (10**4, 10**5)],
    }
    for name, make in pairs.items():
        fits = {
            str(i): partial(lambda *a: nbreg.regress(*a).tidy(), *m) for i, m in enumerate(make())
        }
        small, large = race(fits, 2).values()
        row([name, milliseconds(small), milliseconds(large), f"{large / small:.1f}"])


_SHELL = """
import time
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
start = time.perf_counter()
{}
print(time.perf_counter() - start)
"""
_STARTS = (
    "import numpy, pandas, scipy.linalg, scipy.special, jinja2",
    "shell.run_line_magic('load_ext', 'nbreg')\n"
    "m = shell.run_cell_magic('regress', 'wage1', 'log(wage) ~ female*educ + exper\\nse: robust')\n"
    "m._repr_mimebundle_()",
)


def start() -> None:
    heading("Start", "in a new IPython shell", "the five imports, ms", "nbreg, ms", "ratio")
    commands = [[sys.executable, "-c", _SHELL.format(code)] for code in _STARTS]
    # An installed package has its bytecode, so let Python keep it.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    outputs = [[subprocess.check_output(c, env=env) for c in commands] for _ in range(15)]
    runs = [[float(output.split()[-1]) for output in both] for both in outputs]
    base, ours = np.median(runs, axis=0)
    cells = (milliseconds(base), milliseconds(ours), f"{ours / base:.2f}")
    row(["`%load_ext nbreg` and the first table", *cells])


def main() -> None:
    every = ["time", "memory", "extras", "growth", "start", "digits"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"some of: {', '.join(every)}, headline")
    parser.add_argument("--only", default="", help="the cases whose name holds this word")
    parser.add_argument("--chart", help="draw the ratios of time into this file")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    if not (rscript := find_rscript()):
        print("fixest is left out: no Rscript with fixest is on PATH or in RSCRIPT.")
    r = Fixest(rscript) if rscript else None
    cases = [case for case in CASES if args.only in case.name]
    extras = [extra for extra in EXTRAS if args.only in extra.name]
    robust = [case for case in cases if case.name in ("1e6 × 10, robust", "2e5 × 100, robust")]
    sections = {
        "headline": lambda: (times(robust, None), costs(extras)),
        "time": lambda: draw(times(cases, r), args.chart),
        "memory": lambda: memory(cases, rscript),
        "extras": lambda: costs(extras),
        "growth": growth,
        "start": start,
        "digits": lambda: digits(r),
    }
    for name in args.sections or every:
        sections[name]()


if __name__ == "__main__":
    main()
