"""The requests of a cell as methods, which a Result and a Comparison share."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import wraps
from inspect import signature
from os import PathLike
from typing import TYPE_CHECKING, Any, Protocol, cast

from numpy.typing import ArrayLike

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.plots.base import Plot
from nbreg.errors import NbregError
from nbreg.keywords import Function
from nbreg.registry import REQUESTS

if TYPE_CHECKING:
    import pandas as pd

    from nbreg.result import Result

Text = str | Sequence[str]
"""What follows the request's colon in a cell. A list stands for its items with commas between."""


class Frame(Protocol):
    """A data frame of any library."""

    @property
    def columns(self) -> Any: ...


def _explaining_arguments(method: Function) -> Function:
    """Make a method answer arguments that it does not take with an error that says what to do."""
    verb, bind = method.__name__, signature(method).bind

    @wraps(method)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        try:
            bind(*arguments, **keywords)
        except TypeError as error:
            raise NbregError(
                f'{verb} takes the text of its line in a cell, as in m.effect("educ at exper = 3")'
                f": {error}. help(m.{verb}) shows what it reads."
            ) from None
        return method(*arguments, **keywords)

    return cast(Function, checked)


class Requests:
    """This has a method for each request, whose work a function in `analysis` does."""

    @abstractmethod
    def _answer(self, verb: str, /, *arguments: Any, **keywords: Any) -> Answer:
        """Answer the request of this name."""

    def test(self, null: "Text | ArrayLike", q: ArrayLike | None = None) -> Answer:
        """Test a null hypothesis: by t for one restriction, and by the Wald F for several.

        Args:
            null: "jc = univ", "a = b = 0", "a/b = 2", "educ <= 0", or a term such as "occupation".
                Add "using F", "using chi2", "using lm", "using wild" or "using permutation" to
                choose the test, and "against educ > 0" to name the alternative. A matrix R stands
                for R·b = q.
            q: The right-hand side that goes with a matrix. It is zero by default.

        >>> m.test("female = female:educ = 0")
        """
        return self._answer("test", null, q)

    def estimate(self, text: Text) -> Answer:
        """Estimate functions of the coefficients, with standard errors by the delta method.

        Args:
            text: The functions, with commas between. exper^2 and log(sales) name terms, and
                b[exper]^2 is the square of a coefficient.

        >>> m.estimate("educ - exper, 100*(exp(female) - 1)")
        """
        return self._answer("estimate", text)

    def chow(self, text: Text) -> Answer:
        """Test whether groups of rows share one equation, with the model's own errors.

        Args:
            text: A column or a condition that makes the groups: "female", "year >= 1990".
                "female slopes" lets the intercepts differ, and tests the slopes alone.

        >>> m.chow("married")
        """
        return self._answer("chow", text)

    def versus(self, text: "str | Result") -> Answer:
        """Test the model against a rival: by F if they are nested, else by Davidson and MacKinnon.

        Args:
            text: The rival's formula for the same outcome, or a result on the same data. Both
                models are fitted to the same rows, with this model's options.

        >>> m.versus(". ~ . + tenure")
        """
        return self._answer("versus", text)

    def effect(self, text: Text = "") -> Answer:
        """Estimate the average effect of a variable through all its terms.

        Args:
            text: One of the forms below. With no text, every variable has a row.

        "exper"                      the mean slope of the prediction
        "female", "occupation"       each group against the base group
        "female at educ = [0, 12]"   with other variables set, in the data's own units
        "educ += 4, exper -= sd"     the mean change in the prediction
        "train where train == 1"     averaged over those rows alone
        "female as percent"          in percent of the outcome
        "nox as elasticity"          in percent of the outcome, for one percent of the variable
        "educ on probability"        in a Tobit model, on the probability of not being censored;
                                     "on uncensored" is on the mean of the rows that are not

        >>> m.effect("female at educ = [12, 16]")
        """
        return self._answer("effect", text)

    def turning(self, text: Text) -> Answer:
        """Estimate where a quadratic turns, in the data's own units.

        Args:
            text: The variable: "exper", or "exper at female = [0, 1]" if it is in a product too.

        >>> m.turning("exper")
        """
        return self._answer("turning", text)

    def crossing(self, text: Text) -> Answer:
        """Estimate where the gap between groups is zero, in the data's own units.

        Args:
            text: The group, "over", and the variable along which the gap changes. "at" sets
                other variables.

        >>> m.crossing("female over educ")
        """
        return self._answer("crossing", text)

    def standardize(self) -> Answer:
        """Give each slope per standard deviation of its regressor, and as a beta coefficient.

        >>> m.standardize()
        """
        return self._answer("standardize")

    def predict(
        self,
        at: "Text | Mapping[str, object] | Frame | pd.Series | PathLike[str] | None" = None,
        /,
        **values: object,
    ) -> Answer:
        """Predict the mean outcome with its interval, and where it can, a single outcome.

        Args:
            at: Text such as "educ = 12, exper = [0, 10]", a mapping, or a frame with a row for
                each prediction. A variable that text or a mapping leaves out keeps its value in
                each row of the sample, and the predictions are averaged. Text may end in "where"
                and a condition, which picks the rows to average over.
            **values: The same values as keywords. `on="probability"` picks what is predicted, as
                "on probability" does in text, and in `effect`.

        For a log outcome, the column `level` has the prediction in the outcome's own units.

        >>> m.predict("educ = 12, exper = [0, 10]")
        """
        return self._answer("predict", at, **values)

    def partial(self, text: Text) -> Answer:
        """Reach a coefficient by partialling out the other regressors, and plot what is left.

        Args:
            text: One regressor or several: "educ", "educ, exper".

        >>> m.partial("educ")
        """
        return self._answer("partial", text)

    def omit(self, text: Text) -> Answer:
        """Show what leaving a variable out does to each coefficient: short = long + β·δ.

        Args:
            text: "exper" leaves out every term that holds it, "exper^2" that term alone, and
                "IQ, KWW" both variables.

        >>> m.omit("exper")
        """
        return self._answer("omit", text)

    def sensitivity(self, text: Text) -> Answer:
        """Show how strong an unobserved variable must be to explain a coefficient away.

        Args:
            text: The coefficient.

        >>> m.sensitivity("educ")
        """
        return self._answer("sensitivity", text)

    def vary(self, text: str) -> Plot:
        """Draw a specification curve: one coefficient under every subset of some controls.

        Args:
            text: The coefficient, "over", and up to 12 controls with commas between. Terms that
                + joins come and go together. `tidy()` has a row for each model.

        >>> m.vary("educ over tenure, married, south + west")
        """
        return cast(Plot, self._answer("vary", text))

    def equation(self) -> Answer:
        """Write the fitted equation as textbooks do, with the errors under the coefficients.

        It follows `labels`, `digits` and `keep`. `save` writes it for LaTeX or Word.

        >>> m.equation()
        """
        return self._answer("equation")

    def derive(self, text: str) -> Answer:
        """Work out a number of the table step by step: each formula, then this model's numbers.

        Args:
            text: A coefficient, "r2", "F", or a hypothesis for an F test, such as "a = b = 0".
                `tidy()` has each step's `formula` and `value`.

        >>> m.derive("educ")
        """
        return self._answer("derive", text)

    def collinearity(self) -> Answer:
        """Split each slope's classical variance into its parts, with its inflation factor (VIF).

        >>> m.collinearity()
        """
        return self._answer("collinearity")

    def diagnose(self, text: Text = "") -> Answer:
        """Run the specification tests that apply, each with a verdict and the line that answers it.

        They include Breusch-Pagan, White, RESET and Jarque-Bera, those of serial correlation with
        a time index, and those of instruments and random effects. A note says why one is left out.

        Args:
            text: The only tests to run, with any lags: "reset", "breusch_godfrey 4, arch 2".

        >>> m.diagnose()
        """
        return self._answer("diagnose", text)

    def unit_root(self, text: str) -> Answer:
        """Test a series for a unit root by Dickey-Fuller, or the residuals by Engle-Granger.

        Args:
            text: A series such as "log(gdp)", or "residuals". "lags 2" after it adds earlier
                changes to the test's regression, and "trend" allows for a linear trend.

        >>> nbreg.regress("inf ~ unem", "phillips", time="year").unit_root("inf lags 1")
        """
        return self._answer("unit_root", text)

    def influence(self) -> Answer:
        """Give each row's leverage, studentized residual and Cook's distance.

        The table shows the rows that move the fit most, and `tidy()` has them all.

        >>> m.influence().tidy()
        """
        return self._answer("influence")

    def first_stage(self) -> Answer:
        """Regress each endogenous regressor on the instruments and the exogenous regressors.

        >>> nbreg.regress("lwage ~ exper | educ ~ fatheduc", "mroz").first_stage()
        """
        return self._answer("first_stage")

    def fixed_effects(self, text: Text = "") -> Answer:
        """Give the coefficient of each level of the absorbed effects.

        Args:
            text: The effect to show. With no text, all are shown.

        >>> nbreg.regress("lwage ~ union | nr + year", "wagepan").fixed_effects("year")
        """
        return self._answer("fixed_effects", text)

    def describe(self, text: Text = "") -> Answer:
        """Summarise variables over the rows of the sample, or compare them between groups.

        Args:
            text: With none, the formula's variables and their correlations. "tenure, numdep"
                names others, and "educ, tenure by female" gives a balance table.

        >>> m.describe("educ, tenure by female")
        """
        return self._answer("describe", text)

    def explain(self) -> Answer:
        """Put each coefficient into a sentence, in the variables' labels and units.

        Logs are read as percentages, and a category against its base group. Intervals and other
        details are folded; `tidy()` has the columns `sentence` and `details`.

        >>> m.explain()
        """
        return self._answer("explain")

    def plot(self, text: Text = "fit") -> Plot:
        """Draw a picture. Its `.figure` is the matplotlib Figure, and `.save("a.png")` writes it.

        Args:
            text: One of the forms below.

        "fit"            the data with the fitted curve, or against the fitted values
        "residuals"      against the fitted values, with their normal Q-Q plot
        "coefficients"   with intervals, and over time for C(year)*treated with a base year
        "effect educ"    with its band. "effect female over educ" chooses the axis
        "partial educ"   what the other regressors leave of the outcome and of educ

        A comparison has one figure for "coefficients". For the others, take `m[0].plot().figure`.

        >>> m.plot("residuals")
        """
        return cast(Plot, self._answer("plot", text))


for _verb in REQUESTS.keys() & vars(Requests).keys():
    setattr(Requests, _verb, _explaining_arguments(getattr(Requests, _verb)))
