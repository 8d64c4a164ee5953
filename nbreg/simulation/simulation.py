"""The Simulation, and `simulate`."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nbreg.display.displayable import Displayable
from nbreg.display.table import Report
from nbreg.errors import NbregError, count, listing
from nbreg.language import variables
from nbreg.public import Public
from nbreg.simulation.pictures import Limits, picture
from nbreg.simulation.repeats import FIELDS, run_all
from nbreg.simulation.summary import summarise, summary_table
from nbreg.simulation.world import Settings, World, read_world
from nbreg.sources.columns import Labels, level_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from nbreg.notebook.sliders import SimulationExplorer


class Simulation(Displayable, Public):
    """A simulation holds each model's estimates in each sample. `update` returns a new one.

    >>> s = nbreg.simulate("x = normal()\\ny = 2*x + normal()\\ny ~ x", repeats=100)
    """

    _internal = ("report", "report_within")

    def __init__(self, world: World) -> None:
        self.world = world
        self._runs = run_all(world)

    @property
    def cell(self) -> str:
        """Return the `%%simulate` cell that gives this simulation.

        >>> print(s.cell)
        """
        return f"%%simulate {self.world.settings}\n{self.world.text.strip(chr(10))}"

    def tidy(self) -> pd.DataFrame:
        """Return truth, mean, bias, sd, mean_std_error and coverage by model and coefficient.

        `coverage` is the share of intervals that hold the truth, `significant` the share that
        leave out zero, and `samples` the number in which the coefficient could be estimated.

        >>> s.tidy()["coverage"]
        """
        return summarise(self._runs)

    @property
    def estimates(self) -> pd.DataFrame:
        """Return estimate, std_error, conf_low and conf_high by model, coefficient and repeat.

        >>> s.estimates.head()
        """
        frames = {
            (run.name, name): pd.DataFrame(values.T, columns=list(FIELDS), copy=True)
            for run in self._runs
            for name, values in run.values.items()
        }
        return pd.concat(frames, names=["model", "coefficient", "repeat"]).sort_index()

    def sample(self, repeat: int = 0) -> pd.DataFrame:
        """Return the data of one repeat, counted from 0, with `row` as its index.

        >>> nbreg.regress("y ~ x", s.sample(3))
        """
        repeats = self.world.settings.repeats
        if not isinstance(repeat, int | np.integer) or not 0 <= repeat < repeats:
            raise NbregError(f"There are {count(repeats, 'sample')}, from 0 to {repeats - 1:,}.")
        used = {name.name for spec in self.world.cell.specs for name in spec.variables}
        source = self.world.draw(repeat)
        names = [name for name in source.names if name in used or name not in self.world.constants]
        columns = {name: _to_pandas(column) for name, column in source.read(names).items()}
        return pd.DataFrame(columns).set_index(source.time_index()[0])

    def update(self, **changes: float) -> "Simulation":
        """Simulate again with `changes` to n, repeats, seed or any constant of the world.

        >>> s.update(n=50, seed=2)
        """
        world = self.world
        knobs = {name: changes.pop(name) for name in world.knobs if name in changes}
        for name in changes.keys() - set(Settings._fields):
            known = listing([*Settings._fields, *world.knobs], "or", most=20)
            raise NbregError(f"update cannot change {name}. It takes {known}.")
        with variables.namespace(knobs):
            values = {name: variables.value_of(name, None) for name in knobs}
        with variables.namespace(world.frozen):
            return Simulation(read_world(world.rewritten(values), world.settings.changed(changes)))

    def explore(self) -> "SimulationExplorer":
        """Return the simulation under sliders for n and for each constant.

        >>> sliders = s.explore()
        """
        from nbreg.notebook.sliders import SimulationExplorer

        return SimulationExplorer(self)

    @property
    def figure(self) -> "Figure":
        """Return the matplotlib Figure of the sampling distributions and the samples' lines.

        >>> s.figure.suptitle("Sampling")
        """
        return picture(self.world, self._runs).draw()

    @cached_property
    def _report(self) -> Report:
        return self.report_within({})

    def report_within(self, limits: Limits) -> Report:
        """Return the report with axes that cover `limits`. Drawing it widens them as needed."""
        table = summary_table(self.world, self._runs)
        return Report([table, picture(self.world, self._runs, limits)])

    def report(self) -> Report:
        return self._report


def _to_pandas(column: Any) -> Any:
    if not isinstance(column, Labels):
        return column
    return pd.Categorical.from_codes(column.codes, [level_text(level) for level in column.levels])


def simulate(text: str, n: int = 200, repeats: int = 1000, seed: int = 1) -> Simulation:
    """Draw `repeats` samples of `n` rows from the world in `text`, and fit its models to each.

    `text` is the body of a `%%simulate` cell. The same seed gives the same samples.

    >>> nbreg.simulate('''
    ... x = normal()
    ... y = 1 + 2*x + normal()
    ... y ~ x
    ... truth: x = 2''', n=50)
    """
    settings = Settings().changed({"n": n, "repeats": repeats, "seed": seed})
    return Simulation(read_world(text, settings))
