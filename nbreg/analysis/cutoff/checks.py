"""`diagnose`, for a regression discontinuity: is anything but the outcome different across it?"""

from collections.abc import Collection, Iterator

import numpy as np

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.answers.verdicts import rejects, statistic_cells, statistic_headings
from nbreg.display import numbers
from nbreg.display.table import Cell, Paragraph, Report, Table
from nbreg.engine.blocked import Array
from nbreg.engine.local import TooFewRowsError, Window, optimal_bandwidths, split, spread
from nbreg.errors import NbregError, listing
from nbreg.estimators.discontinuity import PURPOSE, AtCutoff
from nbreg.fitting import Fit
from nbreg.inference.distributions import Statistic, tidy_tests
from nbreg.tables.naming import naming_of
from nbreg.variance.bias_corrected import BiasCorrected

_MOST_SPREADS = 3
"""How far the histogram reaches. A long tail would hide how the density bends near the cutoff."""
_FEWEST_BINS = 7  # A quartic needs six, and the outermost is left out.


def diagnose(fit: Fit, text: str = "") -> Answer:
    """Test for bunching at the cutoff, and for a jump in each covariate."""
    solution, variance, naming = fit.solution, fit.variance, naming_of(fit)
    assert isinstance(solution, AtCutoff)
    assert isinstance(variance, BiasCorrected)
    if text:
        raise NbregError("For a regression discontinuity, diagnose stands alone on its line.")
    data, window, running = solution.data, solution.local.window, naming.of(solution.data.running)
    tests, described, notes = {}, {}, ["The statistics are z, corrected for bias."]
    try:
        statistic, ratio = _bunching(fit, solution, variance.clusters(fit.sample))
        tests["bunching"] = Statistic(statistic, "t", 1, np.inf)
        described["bunching"] = "Bunching", f"no jump in the density of {running}"
        notes.append(
            f"The density is {numbers.text(ratio, 3)} times as high just above the cutoff."
        )
    except TooFewRowsError:
        notes.append(f"No test of bunching: {running} has too few values near the cutoff.")
    for place in solution.local.kept:
        column = data.covariate_columns[place]
        jump = variance.jump(window, data.covariates[:, place], fit.sample)
        key, label = f"jump[{column.name}]", naming.coefficient(column, fit.design, {}).text
        tests[key] = Statistic(jump.statistic, "t", 1, np.inf)
        size = numbers.text(jump.estimate, 3)
        described[key] = label, f"no jump in {label}, estimated at {size}"

    def write() -> Report:
        header = [Cell(), Cell("Null hypothesis"), *statistic_headings(fit), Cell("Verdict")]
        rows = []
        for key, test in tests.items():
            verdict = Cell("rejected" if rejects(fit, test) else "not rejected")
            rows.append([*map(Cell, described[key]), *statistic_cells(fit, test), verdict])
        rejected = {key: described[key][0] for key, test in tests.items() if rejects(fit, test)}
        table = Table([header], [rows] if rows else [], "Diagnostics", notes=notes)
        return Report([table, *_findings(tests, rejected, running)])

    return Answer(tidy_tests(tests), write)


def _bunching(fit: Fit, solution: AtCutoff, clusters: Array | None) -> tuple[float, float]:
    """Return the z of the density's jump at the cutoff, and the ratio of its two heights there.

    As in McCrary (2008), lines are fitted to a fine histogram whose bins do not span the cutoff.
    The bandwidths and the correction for bias are those of any other jump.
    """
    below, above = sides = solution.data.sides
    gaps = np.concatenate([-below.distances, above.distances])
    places = np.concatenate([below.places, above.places])
    # Where x is rounded, every bin must hold the same number of its possible values.
    step, scale = np.diff(np.unique(gaps)).min(), spread(sides)
    step = max(step, scale * 1e-9)
    width = step * np.ceil(2 * scale / np.sqrt(fit.n) / step)
    # Bins start half a step below the first value that x can take from the cutoff on.
    start = above.distances[0] - step * np.floor(above.distances[0] / step + 0.01) - step / 2
    bins = np.floor((gaps - start) / width)
    reach = int(min(np.ceil(_MOST_SPREADS * scale / width), -bins.min(), bins.max() + 1))
    if reach < _FEWEST_BINS:
        raise TooFewRowsError("")
    bins = np.clip(bins + reach, 0, 2 * reach - 1).astype(int)
    rows = fit.sample.rows(PURPOSE)
    weights = np.ones(rows.n) if rows.weights is None else rows.weights[places]
    # The two outermost bins are left out: they hold all that is further off, or the data's end.
    heights = np.bincount(bins, weights)[1:-1]
    middles, ones = np.arange(1 - reach, reach - 1) + 0.5, np.ones(len(heights))
    histogram = split(start + width * middles, middles > 0, ones, ones)
    window = Window(histogram, optimal_bandwidths(histogram, heights))
    by_bin, limits = np.zeros(2 * reach), []
    for side, map_ in zip(window.sides, window.corrected_maps, strict=True):
        by_bin[side.places + 1] = side.sign * map_
        limits.append(max(map_ @ heights[side.places], 0.0))
    scores = weights * by_bin[bins]
    if clusters is None:
        variance = scores**2 @ (1 / np.concatenate([below.counts, above.counts]))
    else:
        variance = np.square(np.bincount(clusters[places], scores)).sum()
    with np.errstate(all="ignore"):
        return float(scores.sum() / np.sqrt(variance)), float(np.divide(limits[1], limits[0]))


def _findings(keys: Collection[str], rejected: dict[str, str], running: str) -> Iterator[Paragraph]:
    """Say what the tests mean. `rejected` has the label of each one that rejects."""
    if "bunching" in keys:
        text = (
            f"Rows seem to pile up on one side. If {running} can be steered across the cutoff, the "
            "two sides differ in more than the treatment. Heaps at round values can also do this."
            if "bunching" in rejected
            else "There is too little evidence that rows pile up on one side of the cutoff."
        )
        yield Paragraph(text, "Bunching", in_paper="")
    text = "To test that the two sides are alike, add variables that were fixed beforehand."
    if jumping := [label for key, label in rejected.items() if key != "bunching"]:
        text = (
            f"There is a jump in {listing(jumping)}. What was fixed beforehand should not jump, so "
            "the two sides may not be alike. Among many tests, a few reject by chance."
        )
    elif set(keys) - {"bunching"}:
        text = "No covariate is found to jump, at the model's bandwidths."
    yield Paragraph(text, "Covariates", in_paper="")
