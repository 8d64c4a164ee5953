"""Repeated cross-sections: several rows in each period, and no unit."""

import numpy as np
import pandas as pd
import pytest

import nbreg

RNG = np.random.default_rng(21)
DATA = pd.DataFrame({"t": np.repeat(np.arange(1, 31), 6)})
DATA["x"] = RNG.normal(size=180) + np.repeat(RNG.normal(size=30), 6)
DATA["y"] = DATA.x + RNG.normal(size=180) + np.repeat(RNG.normal(size=30), 6)


def test_driscoll_kraay_needs_only_the_time():
    m = nbreg.regress("y ~ x", DATA, se="driscoll-kraay 2", time="t")
    assert m.se["x"] == pytest.approx(0.0996376048, rel=1e-6)  # fixest's DK(2) ~ t
    diagnosis = m.diagnose()
    assert "breusch_godfrey" not in diagnosis.tidy().index
    assert "More than one row has t = 1" in " ".join(repr(diagnosis).split())


@pytest.mark.parametrize("change", [". ~ lag(x)", ". ~ diff(x)", "se: hac 2"])
def test_what_pairs_rows_refuses_a_repeated_period(change):
    m = nbreg.regress("y ~ x", DATA, time="t")
    with pytest.raises(nbreg.NbregError, match="More than one row has t = 1"):
        m.update(change)
