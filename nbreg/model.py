"""The Model, before it is fitted, and `regress`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Unpack, cast

from nbreg.display.displayable import Displayable
from nbreg.display.table import Report
from nbreg.errors import NbregError
from nbreg.fitting import Fitter
from nbreg.fitting.columns import planned, splitting_options
from nbreg.fitting.fitter import Plan
from nbreg.keywords import Options, lists_options
from nbreg.language import variables
from nbreg.language.cells import NoFormulaError, parse, updated
from nbreg.language.column_names import matching_columns
from nbreg.language.spec import CellSpec, Spec
from nbreg.public import Public
from nbreg.result import Result, check_alone
from nbreg.sources.open import open_data
from nbreg.sources.progress import working
from nbreg.tables.naming import check_entries, shared_style


class Model(Displayable, Public):
    """A model on its sample, not yet fitted. It shows its terms and the rows that it would use.

    It keeps the data and the `@name` values as they are when it is made.

    Args:
        text: A formula, the whole body of a `%%regress` cell, or another model's `spec`.
        data: A frame, a file's path or the name of a textbook data set.
        **options: The cell's options as keywords. `help(nbreg.Options)` describes each.

    >>> model = nbreg.Model("wage ~ educ + C(numdep)", "wage1", se="robust")
    """

    @lists_options
    @working()
    def __init__(
        self, text: str | Spec | CellSpec, data: Any = None, **options: Unpack[Options]
    ) -> None:
        with matching_columns(lambda: open_data(data, (), variables.lookup).names):
            cell = (
                updated(text, "", options)
                if isinstance(text, Spec | CellSpec)
                else parse(text, options)
            )
        self._cell = cell
        if data is None:
            raise NbregError('Name the data too: regress("wage ~ educ", "wage1").')
        wanted = dict.fromkeys(name.name for spec in cell.specs for name in spec.variables)
        self._is_one = len(cell.specs) == 1 and not splitting_options(cell.specs[0])
        if self._is_one:
            check_alone(cell.specs[0])
        source = open_data(data, list(wanted), variables.lookup)
        self._fitter = Fitter(source)
        with matching_columns(lambda: source.names):
            self._columns = planned(cell.specs, self._fitter)
            self._plans = [column for column in self._columns if isinstance(column, Plan)]
            check_entries(shared_style(cell.specs), self._plans, [source])

    @property
    def spec(self) -> Spec | CellSpec:
        """The model as a value. It prints as the cell that makes it.

        >>> print(nbreg.Model("wage ~ educ", "wage1").spec)
        """
        return self._cell if len(self._cell.specs) > 1 else self._cell.specs[0]

    def fit(self) -> Result:
        """Fit the model, and return its Result, or for several columns their Comparison.

        >>> nbreg.Model("wage ~ educ", "wage1").fit()
        """
        with working():
            if self._is_one:
                return Result(self._fitter.carry_out(self._plans)[0])
            from nbreg.comparison import Comparison

            # A type checker cannot count a text's formulas, and most texts have one.
            return cast(Result, Comparison.of(self._cell, self._fitter, self._columns))

    def report(self) -> Report:
        from nbreg.tables.model import model_report

        return model_report(self._columns)

    def _data_files(self) -> Iterable[Path]:
        return self._fitter.source.files()


@lists_options
def regress(text: str | Spec | CellSpec, data: Any = None, **options: Unpack[Options]) -> Result:
    """Fit a model, and return its Result, or for several columns their Comparison.

    Args:
        text: A formula, the whole body of a `%%regress` cell, or another model's `spec`.
        data: A frame, a file's path or the name of a textbook data set.
        **options: The cell's options. The line `se: robust` is the keyword `se="robust"`.
            `help(nbreg.Options)` describes each.

    A type checker expects a Result. For several formulas, tell it with `typing.cast`. A
    cell with `describe` and no formula gives what `nbreg.describe` gives.

    >>> nbreg.regress("log(wage) ~ female*educ", "wage1", se="robust", center={"educ": 12})
    >>> both = nbreg.regress("wage ~ educ\\n. ~ . + exper", "wage1")
    """
    with working():
        try:
            return Model(text, data, **options).fit()
        except NoFormulaError as error:
            if not error.describes or data is None:
                raise
        from nbreg.description import Description, without_formula

        return cast(Result, Description(without_formula(str(text), data, options), data))
