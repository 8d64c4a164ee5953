"""Regression analysis that lives in a Jupyter notebook. Start with `%load_ext nbreg`."""

from typing import Any

from nbreg.comparison import Comparison, compare
from nbreg.errors import NbregError
from nbreg.language.spec import Spec
from nbreg.model import Model, regress
from nbreg.result import Result
from nbreg.simulation import Simulation, simulate

__all__ = [
    "Comparison",
    "Model",
    "NbregError",
    "Result",
    "Simulation",
    "Spec",
    "compare",
    "regress",
    "simulate",
]


def load_ipython_extension(shell: Any) -> None:
    """Called by `%load_ext nbreg`."""
    from nbreg.notebook.extension import load

    load(shell)
