"""A calculation that writes itself down: each step as a formula, in numbers, and as its value."""

import re

import pandas as pd

from nbreg.analysis.answers.answer import Answer
from nbreg.display import numbers
from nbreg.display.table import Equation, Paragraph, Part, Piece, Report
from nbreg.fitting import Fit
from nbreg.tables.estimates import digits_of

_SYMBOL = re.compile(r"\{(.*?)\}")
_FRACTION = re.compile(r"\[(.*?) / (.*?)\]")
_LEAST_DIGITS = 6  # with which a reader's own arithmetic comes to the table's four


class Working:
    """The steps so far. In a formula, {n} is the value of the symbol n and [a / b] a fraction."""

    def __init__(self, fit: Fit) -> None:
        self.fit = fit
        self._digits = max(_LEAST_DIGITS, int(digits_of(fit)) + 2)
        self._values: dict[str, float] = {"n": fit.n}
        self._steps: dict[str, tuple[str, float]] = {}
        self._parts: list[Part] = []
        if fit.is_weighted:
            self.say(
                "Every regression, mean and sum here has the weights, scaled to a mean of one."
            )

    def say(self, text: str, lead: str = "") -> None:
        """Add the sentences that explain the next steps."""
        self._parts.append(Paragraph(text, lead))

    def step(self, name: str, symbol: str, value: float, formula: str = "") -> float:
        """Write down a value, under its `name` in `tidy`, and return it."""
        self._values[symbol] = value
        in_symbols = _SYMBOL.sub(r"\1", formula)
        in_numbers = _SYMBOL.sub(lambda match: self._number(self._values[match[1]]), formula)
        sides = dict.fromkeys(filter(None, (in_symbols, in_numbers, self._number(value))))
        pieces = [Piece(symbol), *map(_side, sides)]
        self._parts.append(Equation(pieces))
        written = _FRACTION.sub(lambda match: Piece(match[1], match[2]).with_slash, in_symbols)
        self._steps[name] = f"{symbol} = {written}" if formula else symbol, float(value)
        return value

    def degrees_of_freedom(self) -> float:
        """Write down the residual degrees of freedom, and return them."""
        fit = self.fit
        counted = "fixed effects" if fit.solution.absorbed else "any intercept"
        self.say(f"The model has n {fit.sample.noun}s and k coefficients, counting {counted}.")
        self._values["k"] = fit.solution.rank
        return self.step("df_resid", "df", fit.n - fit.solution.rank, "{n} − {k}")

    def sum_of_squared_residuals(self) -> float:
        """Write down the sum of the squared residuals, and return it."""
        return self.step("ss_resid", "SSR", self.fit.statistics["ss_resid"], "Σû²")

    def answer(self) -> Answer:
        """Return the steps as the answer to a request."""
        frame = pd.DataFrame(self._steps.values(), list(self._steps), ["formula", "value"])
        return Answer(frame, lambda: Report(self._parts))

    def _number(self, value: float) -> str:
        return numbers.text(value, self._digits)


def _side(text: str) -> Piece:
    """Return an equals sign and one side of an equation, which has at most one fraction."""
    before, *fraction = _FRACTION.split(text)
    if not fraction:
        return Piece(text, before="= ")
    numerator, denominator, after = fraction
    return Piece(numerator, denominator, f"= {before}", after, is_fraction=True)
