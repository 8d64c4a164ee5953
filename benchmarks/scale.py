"""Fit ten regressors with robust errors on more rows than are ever in memory, from Parquet.

python benchmarks/scale.py [--rows 2e6 2e7] [--no-dask]

The files, 88 bytes a row, go in a temporary folder. Peak memory is that of a whole fresh process.
"""

import argparse
import multiprocessing
import pickle
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from timing import heading, row

import nbreg
from nbreg.sources.dask import DaskSource

NAMES = [f"x{i}" for i in range(1, 11)]
CELL = f"y ~ {' + '.join(NAMES)}\nse: robust"
FILE_ROWS = 1_000_000
LIMIT_MIB = 400


def write(folder: Path, rows: int) -> None:
    """Every slope is one, and the errors' spread grows with x1."""
    folder.mkdir()
    for part, start in enumerate(range(0, rows, FILE_ROWS)):
        rng = np.random.default_rng(part)
        x = rng.normal(size=(min(FILE_ROWS, rows - start), len(NAMES)))
        y = x.sum(axis=1) + rng.normal(size=len(x)) * (1 + abs(x[:, 0]))
        pd.DataFrame(x, columns=NAMES).assign(y=y).to_parquet(folder / f"part.{part}.parquet")


def peak_mib() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**20


def timed_fit(data: object) -> tuple[pd.DataFrame, float, float]:
    start = time.perf_counter()
    table = nbreg.regress(CELL, data).tidy()
    return table, time.perf_counter() - start, peak_mib()


def from_parquet(folder: Path) -> tuple[pd.DataFrame, float, float]:
    import pyarrow.dataset  # noqa: F401  (so that the clock leaves the import out)

    return timed_fit(f"{folder}[stream]")


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


class Weighed(DaskSource):
    """Notes, for each pass, the most bytes that any partition's summary takes."""

    sizes: list[int]

    def fold(self, names, per_chunk, merge):
        def weighed(chunk):
            summary = per_chunk(chunk)
            return summary, len(pickle.dumps(summary))

        total, most = super().fold(
            names, weighed, lambda a, b: (merge(a[0], b[0]), max(a[1], b[1]))
        )
        self.sizes.append(most)
        return total


def on_dask(folders: dict[int, Path], expected: dict[int, pd.DataFrame]) -> None:
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    columns = ("partitions", "seconds", "peak MiB of a worker", "bytes from a partition, by pass")
    heading("Dask, two workers", "rows", *columns)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1") as cluster,
        Client(cluster) as client,
    ):
        timed_fit(dd.read_parquet(folders[min(folders)]))  # the workers import nbreg
        for rows, folder in folders.items():
            frame = dd.read_parquet(folder)
            table, seconds, _ = timed_fit(frame)
            pd.testing.assert_frame_equal(table, expected[rows], rtol=1e-9)
            worker = max(client.run(peak_mib).values())
            source = Weighed(frame, "weighed")
            source.sizes = []
            nbreg.regress(CELL, source)
            sizes = "; ".join(f"{size:,}" for size in source.sizes)
            row([f"{rows:,}", frame.npartitions, f"{seconds:.1f}", f"{worker:.0f}", sizes])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=float, default=[2e6, 6e6, 2e7])
    parser.add_argument("--no-dask", action="store_true")
    arguments = parser.parse_args()
    tables, peaks = {}, []
    with tempfile.TemporaryDirectory() as scratch:
        folders = {int(rows): Path(scratch, str(int(rows))) for rows in sorted(arguments.rows)}
        heading("Parquet, streamed", "rows", "seconds", "seconds per million rows", "peak MiB")
        for rows, folder in folders.items():
            in_fresh_process(write, folder, rows)  # a child's peak starts from its parent's
            tables[rows], seconds, peak = in_fresh_process(from_parquet, folder)
            slopes = tables[rows].loc[NAMES]
            assert (abs(slopes.estimate - 1) < 5 * slopes.std_error).all()
            peaks.append(peak)
            row([f"{rows:,}", f"{seconds:.2f}", f"{seconds / rows * 1e6:.3f}", f"{peak:.0f}"])
        if not arguments.no_dask:
            on_dask(folders, tables)
    if max(peaks) > LIMIT_MIB:
        sys.exit(f"Streaming took {max(peaks):.0f} MiB, and should stay under {LIMIT_MIB}.")


if __name__ == "__main__":
    main()
