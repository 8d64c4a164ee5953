"""The option `adjust`: each row's p-values, adjusted over the columns of a comparison."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from nbreg.engine.blocked import Array
from nbreg.errors import count, grouped
from nbreg.fitting import Fit
from nbreg.fitting.joint import Stack
from nbreg.inference import multiple
from nbreg.inference.estimates import Estimates
from nbreg.language.spec import Spec
from nbreg.tables.stacked import list_rows, row_identities

_MOST_VALUES = 2**25  # of the rows' influence that are held at once, which is 256 MiB
_METHODS = {
    "holm": "Holm's method",
    "bh": "Benjamini and Hochberg's method",
    "romano-wolf": "Romano and Wolf's method",
}
Family = list[tuple[int, int]]
"""The tests of one row, each as a column and a place among that column's estimates."""


def adjusted_p_values(
    fits: Sequence[Fit], effects: Mapping[int, Estimates], method: str
) -> list[Array]:
    """Return the adjusted p-values of each column's coefficients, or of its `effects`."""
    if not method:
        return []
    estimates = [effects.get(place, fit.estimates) for place, fit in enumerate(fits)]
    listed = [list_rows(fit, effects.get(place)) for place, fit in enumerate(fits)]
    by_row = grouped(
        (key, (column, entry[1]))
        for column, keys in enumerate(row_identities(fits, listed))
        for (_, entry), key in zip(listed[column], keys, strict=True)
        if not isinstance(entry, str) and np.isfinite(entry[0].p_values[entry[1]])
    )
    families = [family for family in by_row.values() if family[1:]]
    raw = [np.array([estimates[j].p_values[k] for j, k in family]) for family in families]
    if method == "romano-wolf":
        spec, pairs = fits[0].spec, zip(raw, _correlations(fits, estimates, families), strict=True)
        corrected = [multiple.romano_wolf(p, matrix, spec.draws, spec.seed) for p, matrix in pairs]
    else:
        correct = multiple.holm if method == "holm" else multiple.benjamini_hochberg
        corrected = list(map(correct, raw))
    adjusted = [part.p_values.copy() for part in estimates]
    for family, p_values in zip(families, corrected, strict=True):
        for (column, place), p_value in zip(family, p_values, strict=True):
            adjusted[column][place] = p_value
    return adjusted


def _correlations(
    fits: Sequence[Fit], estimates: Sequence[Estimates], families: Sequence[Family]
) -> Iterator[Array]:
    """Yield the correlations in each family. One pass serves as many as memory allows."""
    stack = Stack(fits, "adjust: romano-wolf")
    size = max(_MOST_VALUES // stack.size, 1)
    for start in range(0, len(families), size):
        places: list[list[int]] = [[] for _ in fits]
        sets = []
        for family in families[start : start + size]:
            sets.append(np.array([(column, len(places[column])) for column, _ in family]))
            for column, place in family:
                places[column].append(place)
        yield from stack.correlations(list(map(Estimates.take, estimates, places)), sets)


def adjustment_note(style: Spec, fits: Sequence[Fit]) -> str:
    """Say how the p-values are adjusted, and that the stars follow them."""
    draws = f", with {count(fits[0].spec.draws, 'draw')}" if style.adjust == "romano-wolf" else ""
    stars = " Stars follow them." if style.stars else ""
    method = _METHODS[style.adjust]
    return f"The p-values of each row are adjusted over its columns by {method}{draws}.{stars}"
