"""Regression analysis that lives in a Jupyter notebook. Start with `%load_ext nbreg`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.plots.base import Plot
from nbreg.errors import NbregError
from nbreg.keywords import Options
from nbreg.language.spec import Spec
from nbreg.model import Model, regress
from nbreg.result import Result

_IMPORTED_WHEN_USED = {
    "Comparison": "comparison",
    "compare": "comparison",
    "describe": "description",
    "restore": "pickling.records",
    "Simulation": "simulation",
    "simulate": "simulation",
}
"""The public names that a first regression does without, each with its module."""

if TYPE_CHECKING:
    from nbreg.comparison import Comparison, compare
    from nbreg.description import describe
    from nbreg.pickling.records import restore
    from nbreg.simulation import Simulation, simulate
else:

    def __getattr__(name: str) -> Any:
        if name not in _IMPORTED_WHEN_USED:
            raise AttributeError(f"module 'nbreg' has no attribute {name!r}")
        return getattr(import_module(f"nbreg.{_IMPORTED_WHEN_USED[name]}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *_IMPORTED_WHEN_USED]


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
