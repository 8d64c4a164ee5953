"""Regression analysis that lives in a Jupyter notebook. Start with `%load_ext nbreg`."""

from nbreg.comparison import Comparison, compare
from nbreg.errors import NbregError
from nbreg.language.spec import Spec
from nbreg.model import Model, regress
from nbreg.result import Result

__all__ = ["Comparison", "Model", "NbregError", "Result", "Spec", "compare", "regress"]
