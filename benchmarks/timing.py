"""Interleaved timing, peak memory, and printing."""

import gc
import math
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path


def race(runners: Mapping[str, Callable[[], object]], seconds: float = 3) -> dict[str, float]:
    """The least wall time of each, in turns: up to 200 rounds, or until it has had `seconds`."""
    best, spent = dict.fromkeys(runners, math.inf), dict.fromkeys(runners, 0.0)
    for turn in range(200):
        for name, run in runners.items():
            if spent[name] > (seconds if turn >= 3 else 2 * seconds):
                continue
            # The last runner's threads spin for a while after it returns.
            pause = 0.15 if best[name] > 0.015 else 0
            time.sleep(pause)
            start = time.perf_counter()
            run()
            took = time.perf_counter() - start
            best[name], spent[name] = min(best[name], took), spent[name] + took + pause
    return best


def extra_memory(run: Callable[[], object], process: int | str = "self") -> float:
    """MiB by which a process's resident set peaks above where it began. Linux only, else NaN."""
    folder = Path(f"/proc/{process}")
    if not folder.exists():
        return math.nan

    def peak() -> float:
        line = next(x for x in (folder / "status").read_text().splitlines() if "VmHWM" in x)
        return int(line.split()[1]) / 1024

    gc.collect()
    (folder / "clear_refs").write_text("5")
    before = peak()
    run()
    return peak() - before


def heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(columns)
    row(["---"] + ["--:"] * (len(columns) - 1))


def row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.{int(seconds < 0.02)}f}"
