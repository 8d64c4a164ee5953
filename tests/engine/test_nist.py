"""NIST's certified regressions, where NBREG_NIST names a nist.json that lists them.

Its cases have the form of tests/reference, with `digits`: those that R's lm gets right.
"""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nbreg

INDEX = os.environ.get("NBREG_NIST")


@pytest.mark.skipif(not INDEX, reason="NBREG_NIST does not name the NIST data")
def test_within_a_digit_and_a_half_of_lm():
    cases = json.loads(Path(INDEX).read_text(encoding="utf-8"))
    assert cases
    for case in cases:
        frame = pd.read_csv(Path(INDEX).parent / case["data"]["file"], dtype=str).map(float)
        table = nbreg.regress(case["cell"], frame).tidy()
        certified = pd.DataFrame(case["expect"]["tidy"]).T
        assert list(table.index) == list(certified.index), case["id"]
        error = (table[certified.columns] / certified - 1).abs().to_numpy().max()
        digits = -np.log10(max(error, 1e-15))
        print(f"{case['id']}: {digits:.1f} digits, lm {case['digits']}")
        assert digits >= case["digits"] - 1.5, case["id"]
