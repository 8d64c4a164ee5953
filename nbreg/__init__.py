"""Regression analysis that lives in a Jupyter notebook. Start with `%load_ext nbreg`."""

from typing import Any

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.plots.base import Plot
from nbreg.comparison import Comparison, compare
from nbreg.description import describe
from nbreg.errors import NbregError
from nbreg.keywords import Options
from nbreg.language.spec import Spec
from nbreg.model import Model, regress
from nbreg.pickling.records import restore
from nbreg.result import Result
from nbreg.simulation import Simulation, simulate

__all__ = [
    "Answer",
    "Comparison",
    "Model",
    "NbregError",
    "Options",
    "Plot",
    "Result",
    "Simulation",
    "Spec",
    "compare",
    "describe",
    "regress",
    "restore",
    "simulate",
]


def load_ipython_extension(shell: Any) -> None:
    """Add the magics and Tab completion to a shell. `%load_ext nbreg` calls this."""
    from nbreg.notebook.extension import load

    load(shell)
