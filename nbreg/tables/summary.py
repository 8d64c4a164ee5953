"""What stands under the coefficients: the statistics of the fit."""

from nbreg.display import numbers
from nbreg.display.table import Cell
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
    """Statistics are not in the coefficients' units, so they do not share their decimal point."""
    cell.centred = True
    return cell


def _share(value: float, digits: int) -> Cell:
    tiny = 1e-12 < abs(value) < 10**-digits
    return numbers.number(value, 2) if tiny else numbers.decimal(value, digits)


def statistics(fit: Fit, digits: int, mean: bool) -> dict[str, Cell]:
    """By label, those that apply to the fit and that a paper's table has."""
    known, found = fit.statistics, {}
    if mean:
        found[MEAN] = numbers.number(fit.sample.summary(fit.design.outcome).mean, digits)
    found["N"] = numbers.count_cell(fit.n)
    if sizes := [
        numbers.count_cell(len(fit.sample.groups(way.key))) for way in fit.spec.se.clusters
    ]:
        found["Clusters"] = Cell(" / ".join(s.text for s in sizes)) if sizes[1:] else sizes[0]
    for key, label in _SHARES.items():
        if key in known:
            is_centred = fit.solution.spans_constant or key == "pseudo_r2"
            found[label if is_centred else f"{label} (uncentred)"] = _share(known[key], digits)
    if "log_likelihood" in known:
        found["Log likelihood"] = numbers.decimal(known["log_likelihood"], 1)
    return {label: centred(cell) for label, cell in found.items()}
