"""How each estimator did over the samples."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress

import numpy as np
import pandas as pd

from nbreg.display import numbers
from nbreg.display.table import Cell, Row, Table
from nbreg.engine.blocked import Array
from nbreg.errors import count
from nbreg.simulation.repeats import Run
from nbreg.simulation.world import World
from nbreg.tables.estimates import precision

_COLUMNS = ("truth", "mean", "bias", "sd", "mean_std_error", "coverage", "significant", "samples")
_HEADINGS = ("Truth", "Mean", "Bias", "Std. dev.", "Mean std. error", "Coverage", "Significant")
_NEED_TRUTH = ("Truth", "Bias", "Coverage")


def summarise(runs: Sequence[Run]) -> pd.DataFrame:
    """Return the frame of `tidy`, with a row for each model and coefficient."""
    rows = {
        (run.name, name): _moments(run.values[name], truth)
        for run in runs
        for name, truth in run.truth.items()
    }
    index = pd.MultiIndex.from_tuples(rows, names=["model", "coefficient"])
    return pd.DataFrame(list(rows.values()), index, list(_COLUMNS))


def _moments(values: Array, truth: float) -> tuple[float, ...]:
    """Return one row of the summary. Each figure leaves out the samples that lack its inputs."""
    estimates = pd.Series(values[0])
    _, errors, low, high = values[:, np.isfinite(values[1])]
    covered = np.where(np.isnan(truth), np.nan, (low <= truth) & (truth <= high))
    averages = (pd.Series(series).mean() for series in (errors, covered, (low > 0) | (high < 0)))
    mean = estimates.mean()
    return truth, mean, mean - truth, estimates.std(), *averages, estimates.count()


def summary_table(world: World, runs: Sequence[Run]) -> Table:
    """Tabulate the summary. The columns that need a true value are left out if none is known."""
    frame, spec = summarise(runs), world.cell.specs[0]
    shown = [bool(world.truth) or heading not in _NEED_TRUTH for heading in _HEADINGS]

    def row(model: str, name: str, cells: Iterable[Cell]) -> Row:
        labels = [Cell(model), Cell(name)] if len(runs) > 1 else [Cell(name)]
        return [*labels, *compress(cells, shown)]

    sections = [
        [
            row("" if position else model, name, _cells(values, precision(spec, 3)))
            for position, ((_, name), *values) in enumerate(coefficients.itertuples())
        ]
        for model, coefficients in frame.groupby("model", sort=False)
    ]
    n, repeats, seed = world.settings
    knobs = "".join(f", {name} = {numbers.text(world.constants[name], 6)}" for name in world.knobs)
    return Table(
        [row("", "", map(Cell, _HEADINGS))],
        sections if len(frame) > len(sections) else [[section[0] for section in sections]],
        spec.title or f"{repeats:,} samples of {n:,} rows",
        f"Seed {seed}{knobs}",
        list(_notes(world, runs, frame)),
        [] if world.truth else ["For bias and coverage, add a line such as truth: x = 0.5."],
    )


def _cells(values: Sequence[float], digits: int) -> list[Cell]:
    """Return a summary's cells, rounded at the place of the standard deviation's last digit."""
    truth, mean, bias, sd, error, *shares, _ = values
    decimals = digits - 1 - int(np.floor(np.log10(sd))) if sd > 1e-9 * abs(mean) else digits
    decimals = numbers.decimals_in(digits, decimals)
    sized = [numbers.decimal(value, decimals) for value in (mean, bias, sd, error)]
    percents = [Cell(f"{s:.1%}", s) if np.isfinite(s) else Cell(numbers.MISSING) for s in shares]
    return [_truth_cell(truth, decimals, digits), *sized, *percents]


def _truth_cell(truth: float, decimals: int, digits: int) -> Cell:
    """Return the truth with its row's decimals, or with its own digits if those would lose some."""
    rounded = round(truth, max(decimals, 0))
    if not np.isfinite(truth) or math.isclose(rounded, truth):
        return numbers.decimal(truth, decimals)
    is_short = math.isclose(float(f"{truth:.6g}"), truth)
    return Cell(numbers.text(truth, 6 if is_short else digits), truth)


def _notes(world: World, runs: Sequence[Run], frame: pd.DataFrame) -> Iterator[str]:
    """Yield what the columns mean, and then each model with any samples that it lost."""
    repeats, levels = world.settings.repeats, {run.spec.level for run in runs}
    level = runs[0].spec.level
    intervals = f"{numbers.percent(level)} intervals" if len(levels) == 1 else "intervals"
    if world.truth:
        chance = 200 * np.sqrt(level * (1 - level) / repeats)
        yield (
            f"Coverage is the share of {intervals} that hold the truth; chance alone moves it by "
            f"about {chance:.1f} points either way. Significant is the share that leave out zero."
        )
    else:
        yield f"Significant is the share of {intervals} that leave out zero."
    for run in runs:
        model = [str(run.spec.formula), *run.spec.option_lines()]
        model = [line for line in model if not line.startswith(("title:", "digits:", "decimals:"))]
        yield ("" if run.name == model[0] else f"{run.name}: ") + "; ".join(model) + "."
        for name, reason in run.first.omitted.items() if run.first else ():
            if name not in run.values:
                yield f"{run.name} omits {name}: {reason}."
        if not run.truth and world.truth:
            yield f"{run.name} has no coefficient that the truth line names."
        if run.failures:
            yield (
                f"{run.name} could not be fitted to {count(run.failures, 'sample')}, which are "
                f"left out. In the first: {run.reason}"
            )
        for name in run.truth:
            if lost := repeats - run.failures - frame.loc[(run.name, name), "samples"]:
                yield f"{run.name} has no estimate of {name} in {count(int(lost), 'sample')}."
