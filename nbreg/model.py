"""The Model, before it is fitted, and `regress`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nbreg.comparison import Comparison
from nbreg.display.displayable import Displayable
from nbreg.display.table import Report
from nbreg.errors import NbregError
from nbreg.fitting import Fitter
from nbreg.language import variables
from nbreg.language.cells import parse, with_options
from nbreg.language.spec import CellSpec, Spec
from nbreg.result import Result
from nbreg.sources.open import open_data
from nbreg.sources.progress import working
from nbreg.tables.model import model_report
from nbreg.tables.naming import check_entries, shared_style


class Model(Displayable):
    """A model on its sample, not yet fitted. It takes what `regress` takes.

    It keeps the data and the `@name` values as they are now: later edits do not reach it.
    """

    @working()
    def __init__(self, text: str | Spec | CellSpec, data: Any = None, **options: object) -> None:
        cell = (
            with_options(text, options)
            if isinstance(text, Spec | CellSpec)
            else parse(text, options)
        )
        self._cell = cell
        if data is None:
            raise NbregError('Name the data too: regress("wage ~ educ", "wage1").')
        wanted = dict.fromkeys(name.name for spec in cell.specs for name in spec.variables)
        self._fitter = Fitter(open_data(data, list(wanted), variables.lookup))
        self._plans = [plan.designed() for plan in self._fitter.plans(cell.specs)]
        designs = [plan.design for plan in self._plans if plan.design]
        check_entries(shared_style(cell.specs), designs, [self._fitter.source])

    @property
    def spec(self) -> Spec | CellSpec:
        """The model as a value. It prints as the cell that makes it."""
        return self._cell if len(self._plans) > 1 else self._cell.specs[0]

    @working()
    def fit(self) -> Any:
        """The Result, or for several formulas the Comparison."""
        alone = len(self._plans) == 1
        results = [Result(fit, alone) for fit in self._fitter.carry_out(self._plans)]
        return Comparison(results, self._cell.requests) if len(results) > 1 else results[0]

    def report(self) -> Report:
        return model_report(self._plans)

    def _data_files(self) -> Iterable[Path]:
        return self._fitter.source.files()


def regress(text: str | Spec | CellSpec, data: Any = None, **options: object) -> Any:
    """Fit a formula, or the whole body of a `%%regress` cell.

    `data` is a frame, a file's path or the name of a textbook data set. An option line
    `key: text` is the keyword `key="text"`. Several formulas give a Comparison, else a Result.

    >>> regress("log(wage) ~ female*educ", "wage1", se="robust", center={"educ": 12})
    """
    with working():
        return Model(text, data, **options).fit()
