"""From a file to a table, against the reading library followed by the same fit."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv
import python_calamine
from timing import heading, milliseconds, race, row

import nbreg

MODEL = "y ~ " + " + ".join(f"x{i}" for i in range(10))


def frame_of(n: int) -> pd.DataFrame:
    """Ten regressors, an outcome, and an id both as a number and as text."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({f"x{i}": rng.normal(i, size=n) for i in range(10)})
    frame["y"], frame["g"] = frame.sum(axis=1) + rng.normal(size=n), rng.integers(0, 10**4, n)
    return frame.assign(s="id" + frame.g.astype(str))


def by_calamine(path: Path) -> pd.DataFrame:
    sheet = python_calamine.load_workbook(path).get_sheet_by_index(0, load_merged_cells=False)
    header, *rows = sheet.to_python()
    return pd.DataFrame(rows, columns=header)


def compare(case: str, model: str, path: Path, read: Callable[[Path], object]) -> None:
    runners = {
        "nbreg": lambda: nbreg.regress(model, path).to_html(),
        "library": lambda: nbreg.regress(model, read(path)).to_html(),
    }
    times = race(runners, seconds=6)
    row([case, *map(milliseconds, times.values()), f"{times['nbreg'] / times['library']:.2f}"])


def main() -> None:
    heading("From a file to a table", "case", "nbreg, ms", "library, then fit, ms", "ratio")
    with tempfile.TemporaryDirectory() as folder:
        text, book = Path(folder, "d.csv"), Path(folder, "d.xlsx")
        pyarrow.csv.write_csv(pyarrow.table(frame_of(10**6)), text)
        frame_of(50_000).to_excel(book, index=False)
        compare("CSV, 1e6 × 13", MODEL, text, pyarrow.csv.read_csv)
        compare(
            "the same, clustered by text", f"{MODEL}\nse: cluster s", text, pyarrow.csv.read_csv
        )
        compare("workbook, 5e4 × 13", MODEL, book, by_calamine)
        whole = np.random.default_rng(0).integers(1, 10**7, (2, 500_000))
        pyarrow.csv.write_csv(pyarrow.table(list(whole), ["y", "x"]), text)
        compare("CSV of whole numbers, 5e5 × 2", "y ~ x", text, pyarrow.csv.read_csv)


if __name__ == "__main__":
    main()
