"""Estimates along a grid, as lines with bands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from nbreg.analysis.marginal.contrasts import is_dummy
from nbreg.analysis.marginal.variables import Cases, cases_of, category
from nbreg.data.evaluate import is_kind
from nbreg.display import numbers
from nbreg.display.figures import COLOURS, colour, legend
from nbreg.engine.tall import Array
from nbreg.fitting import Fit
from nbreg.inference.estimates import Estimates
from nbreg.language.expressions import Expr

MOST_CURVES = len(COLOURS)
_DASHES = ("-", "--", "-.", ":")


@dataclass(frozen=True, eq=False)
class Curve:
    """For each line's name, an estimate at each point of `grid`."""

    grid: Array
    lines: Mapping[str, Estimates]
    x_label: str
    y_label: str

    @classmethod
    def split(
        cls, grid: Array, found: Estimates, names: Sequence[str], x_label: str, y_label: str
    ) -> "Curve":
        """From estimates in which the line varies fastest."""
        size, step = len(found.values), len(names)
        lines = {name: found.take(range(at, size, step)) for at, name in enumerate(names)}
        return cls(grid, lines, x_label, y_label)

    def tidy(self) -> pd.DataFrame:
        """The estimate columns, and the place `x` on the axis."""
        return pd.concat([line.tidy().assign(x=self.grid) for line in self.lines.values()])

    @property
    def course(self) -> str:
        """Where the lines start and end, in words."""
        first, last = (numbers.text(x, 3) for x in self.grid[[0, -1]])
        return " ".join(
            f"{f'For {name} it' if len(self.lines) > 1 else 'It'} goes from "
            f"{numbers.text(line.values[0], 3)} at {first} to "
            f"{numbers.text(line.values[-1], 3)} at {last}."
            for name, line in self.lines.items()
        )

    def draw(self, panel: Any) -> None:
        keys = []
        for at, line in enumerate(self.lines.values()):
            panel.fill_between(self.grid, *line.interval, color=colour(at), alpha=0.2, linewidth=0)
            style = {"color": colour(at), "linestyle": _DASHES[at % len(_DASHES)], "linewidth": 1.8}
            keys += panel.plot(self.grid, line.values, **style)
        panel.set(xlabel=self.x_label, ylabel=self.y_label)
        if len(keys) > 1:
            legend(panel.figure, keys, list(self.lines))


def is_continuous(fit: Fit, node: Expr) -> bool:
    """Whether the model reads it as a number that is not just 0 or 1."""
    return not (category(fit, node) or _is_dates(fit, node) or is_dummy(fit, node))


def groups_of(fit: Fit, node: Expr) -> Cases:
    """A case for each level of a category or of a 0/1 variable. Dates have none."""
    if levels := category(fit, node):
        return cases_of(fit, node, [levels.texts[at] for at in levels.order])
    return Cases([]) if _is_dates(fit, node) else cases_of(fit, node, [0.0, 1.0])


def _is_dates(fit: Fit, node: Expr) -> bool:
    return is_kind(fit.sample.head.column(node), "Mm")
