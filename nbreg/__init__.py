"""Regression analysis that lives in a Jupyter notebook. Start with `%load_ext nbreg`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nbreg.analysis.answers.answer import Answer as Answer
    from nbreg.analysis.plots.base import Plot as Plot
    from nbreg.comparison import Comparison as Comparison
    from nbreg.comparison import compare as compare
    from nbreg.description import describe as describe
    from nbreg.errors import NbregError as NbregError
    from nbreg.keywords import Options as Options
    from nbreg.language.spec import Spec as Spec
    from nbreg.model import Model as Model
    from nbreg.model import regress as regress
    from nbreg.pickling.records import restore as restore
    from nbreg.result import Result as Result
    from nbreg.simulation import Simulation as Simulation
    from nbreg.simulation import simulate as simulate
else:
    _MODULES = {
        "Answer": "analysis.answers.answer",
        "Comparison": "comparison",
        "Model": "model",
        "NbregError": "errors",
        "Options": "keywords",
        "Plot": "analysis.plots.base",
        "Result": "result",
        "Simulation": "simulation",
        "Spec": "language.spec",
        "compare": "comparison",
        "describe": "description",
        "regress": "model",
        "restore": "pickling.records",
        "simulate": "simulation",
    }
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> Any:
        """Import a public name when it is first used."""
        if name not in _MODULES:
            raise AttributeError(f"module 'nbreg' has no attribute {name!r}")
        return getattr(import_module(f"nbreg.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *__all__]


def load_ipython_extension(shell: Any) -> None:
    """Add the magics and Tab completion to a shell. `%load_ext nbreg` calls this."""
    from nbreg.notebook.extension import load

    load(shell)
