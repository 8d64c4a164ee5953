"""A live R process, so that runs of fixest can be interleaved with the Python ones."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pandas as pd

_LOOP = """
input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  cat(format(eval(parse(text = line)), digits = 17), "\\n")
  flush(stdout())
}
"""


def find_rscript() -> str | None:
    """The Rscript that RSCRIPT names or PATH has, if fixest is installed in it."""
    path = os.environ.get("RSCRIPT") or shutil.which("Rscript")
    works = (
        path and not subprocess.run([path, "-e", "library(fixest)"], capture_output=True).returncode
    )
    return path if works else None


class Fixest:
    def __init__(self, rscript: str) -> None:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([rscript, "-e", _LOOP], text=True, **pipes)
        self.ask(
            f"library(fixest); setFixest_nthreads({os.cpu_count()}); setFixest_notes(FALSE); 0"
        )

    def ask(self, code: str) -> list[str]:
        print(code, file=self.process.stdin, flush=True)
        if not (line := self.process.stdout.readline()):
            raise RuntimeError(f"R failed on: {code}")
        return line.split()

    def load(self, frame: pd.DataFrame) -> None:
        """Make the frame R's `d`, bit for bit."""
        self.ask("d <- list(); 0")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "column").as_posix()
            for name, column in frame.items():
                if column.dtype.kind in "if":
                    dtype, kind = (
                        ("i4", "integer") if column.dtype.kind == "i" else ("f8", "double")
                    )
                    column.to_numpy(dtype).tofile(path)
                    self.ask(f'd${name} <- readBin("{path}", "{kind}", {len(frame)}); 0')
                else:
                    column.to_csv(path, index=False, header=False)
                    self.ask(f'd${name} <- readLines("{path}"); 0')
        self.ask("d <- as.data.frame(d); invisible(gc()); 0")

    def table(self, call: str) -> pd.DataFrame:
        words = self.ask(f"t <- coeftable({call}); c(rownames(t), sprintf('%.17g', t[, 1:2]))")
        k = len(words) // 3
        columns = {"estimate": words[k : 2 * k], "std_error": words[2 * k :]}
        return pd.DataFrame(columns, words[:k]).astype(float)
