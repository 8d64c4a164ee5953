"""One sample of a world: its lines evaluated in order, with random draws."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from nbreg.design.unfiltered import Unfiltered
from nbreg.errors import NbregError
from nbreg.language.expressions import Call, Expr, Name
from nbreg.sources.columns import Array, Column
from nbreg.sources.frames import MemorySource
from nbreg.sources.source import Chunk

ROW = "row"
"""This column counts a sample's rows from 1. It is the time that `lag` follows."""
TITLE = "Simulation"


class Distribution(NamedTuple):
    """`draw(generator, n, *arguments)` samples it. `invalid` marks arguments against the `rule`."""

    usage: str
    defaults: tuple[float | None, ...]
    draw: Callable[..., Array]
    invalid: Callable[..., Any]
    rule: str


# Standard draws are scaled, so that the same seed gives the same luck when a constant moves.
DISTRIBUTIONS = {
    "normal": Distribution(
        "normal() or normal(mean, sd)",
        (0.0, 1.0),
        lambda generator, n, mean, sd: mean + sd * generator.standard_normal(n),
        lambda mean, sd: sd < 0,
        "A standard deviation cannot be negative",
    ),
    "uniform": Distribution(
        "uniform() or uniform(low, high)",
        (0.0, 1.0),
        lambda generator, n, low, high: low + (high - low) * generator.random(n),
        lambda low, high: high < low,
        "The low end cannot lie above the high end",
    ),
    "bernoulli": Distribution(
        "bernoulli(p)",
        (0.5,),
        lambda generator, n, p: np.heaviside(p - generator.random(n), 0.0),
        lambda p: (p < 0) | (p > 1),
        "A probability lies between 0 and 1",
    ),
    "chi2": Distribution(
        "chi2(df)",
        (None,),
        lambda generator, n, df: generator.chisquare(df, n),
        lambda df: df <= 0,
        "Degrees of freedom lie above 0",
    ),
    "t": Distribution(
        "t(df)",
        (None,),
        lambda generator, n, df: generator.standard_t(df, n),
        lambda df: df <= 0,
        "Degrees of freedom lie above 0",
    ),
}


class Draws(Unfiltered):
    """This holds the rows of one sample. Each call of a distribution draws anew for every row."""

    def __init__(self, n: int, constants: Mapping[str, float], generator: Generator) -> None:
        super().__init__(Chunk(n, {ROW: np.arange(1, n + 1)}), [Name(ROW)])
        self.constants, self.generator = constants, generator

    def stored(self, node: Expr) -> Column:
        if not isinstance(node, Name):
            # Not kept: lag(normal()) written twice is two draws.
            assert isinstance(node, Call)
            return self._shifted(node)
        if node.name in self.constants:
            return np.full(self.n, self.constants[node.name])
        return self.columns[node]

    def statistic(self, node: Call) -> Array:
        if (distribution := DISTRIBUTIONS.get(node.function)) is None:
            return super().statistic(node)
        arguments = [*map(self._operand, node.args), *distribution.defaults[len(node.args) :]]
        if node.args and np.any(distribution.invalid(*arguments)):
            message = f"{distribution.rule}. Mend the arguments of {distribution.usage}."
            raise NbregError(message, node.at)
        return distribution.draw(self.generator, self.n, *arguments)


class SimulatedSource(MemorySource):
    """This source offers a drawn sample as the data of a model."""

    name = TITLE

    def __init__(self, draws: Draws) -> None:
        super().__init__()
        self.draws = draws
        self.names = [*map(str, draws.constants), *(node.label for node in draws.columns)]

    def __len__(self) -> int:
        return self.draws.n

    def read(self, names: Collection[str]) -> Mapping[str, Column]:
        return {name: self.draws.stored(Name(name)) for name in names}

    def time_index(self) -> tuple[str, ...]:
        return (ROW,)
