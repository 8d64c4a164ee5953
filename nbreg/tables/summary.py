"""What stands under the coefficients: the statistics of the fit."""

from collections.abc import Mapping, Sequence

from nbreg.display import numbers
from nbreg.display.table import Cell, Row
from nbreg.fitting import Fit

MEAN = "Mean of outcome"
LEADING = (MEAN, "N", "Clusters")
"""The statistics that describe the sample, which come before those of the fit."""
_SHARES = {
    "r2": "R²",
    "adj_r2": "Adjusted R²",
    "within_r2": "Within R²",
    "pseudo_r2": "Pseudo R²",
}


def centred(cell: Cell) -> Cell:
    """Centre a cell, as a statistic does not share the coefficients' units or decimal point."""
    cell.centred = True
    return cell


def labelled_rows(columns: Sequence[Mapping[str, Cell]]) -> list[Row]:
    """Return a row for each label under which some column has a cell."""
    labels = dict.fromkeys(label for cells in columns for label in cells)
    return [[Cell(label), *(cells.get(label, Cell()) for cells in columns)] for label in labels]


def _share(value: float, digits: int) -> Cell:
    """Format an R², with significant digits if it would otherwise round to zero."""
    tiny = 1e-12 < abs(value) < 10**-digits and not isinstance(digits, numbers.Decimals)
    return numbers.number(value, 2) if tiny else numbers.decimal(value, digits)


def statistics(fit: Fit, digits: int, mean: bool) -> dict[str, Cell]:
    """Return the statistics that a paper's table has for this fit, by their labels."""
    known, cells = fit.statistics, {}
    if mean:
        cells[MEAN] = numbers.number(fit.sample.summary(fit.design.outcome).mean, digits)
    cells["N"] = numbers.count_cell(int(known["n"]))
    if sizes := [numbers.count_cell(way.size) for way in fit.covariance.ways_of_clusters]:
        cells["Clusters"] = Cell(" / ".join(s.text for s in sizes)) if sizes[1:] else sizes[0]
    for key, label in _SHARES.items():
        if key in known:
            is_centred = fit.solution.spans_constant or key == "pseudo_r2"
            cells[label if is_centred else f"{label} (uncentred)"] = _share(known[key], digits)
    for key, label in fit.estimator.statistic_labels.items():
        value = known[key]
        is_count = isinstance(value, int)
        cells[label] = numbers.count_cell(value) if is_count else numbers.number(value, digits)
    if "log_likelihood" in known:
        cells["Log likelihood"] = numbers.decimal(
            known["log_likelihood"], numbers.decimals_in(digits, 1)
        )
    return {label: centred(cell) for label, cell in cells.items()}
