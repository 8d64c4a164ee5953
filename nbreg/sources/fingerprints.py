"""Sums by which an edit to a column shows, for frames that are too large to copy."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from nbreg.sources.columns import Array, Column, Labels

_WHOLE_WEIGHTS = np.random.default_rng(0).integers(2**51, 2**52, 1024) | 1
_WEIGHTS = _WHOLE_WEIGHTS / 2**52
_CACHED_ROWS = 8 * len(_WEIGHTS)


class Fingerprint(NamedTuple):
    """A Fingerprint has a column's sums, and says if they show it to be numbers without a gap."""

    sums: bytes
    is_complete: bool


def fingerprints(columns: Mapping[str, Column]) -> dict[str, Fingerprint]:
    """Return sums for each column that an edit changes, even one that only reorders values.

    Each is over a run of rows, with a different weight for each row. They cost what the look for
    gaps does, and settle it too. Times with a zone are a copy, and have none.
    """
    stored = {name: c.codes if isinstance(c, Labels) else c for name, c in columns.items()}
    arrays = {name: values for name, values in stored.items() if isinstance(values, np.ndarray)}
    sums: dict[str, list[Array]] = {name: [] for name in arrays}
    n = max([1, *map(len, arrays.values())])
    # The columns of a row-major matrix are read together, so that memory is crossed only once.
    step = n if all(values.flags.contiguous for values in arrays.values()) else _CACHED_ROWS
    for start in range(0, n, step):
        for name, values in arrays.items():
            sums[name].append(_weighted_sums(values[start : start + step]))
    return {name: _fingerprint(arrays[name], np.concatenate(sums[name])) for name in arrays}


def _fingerprint(values: Array, sums: Array) -> Fingerprint:
    """Pack a column's sums, or sum its bits if a gap has spoilt them."""
    if np.isfinite(sums).all():
        packed = sums.astype(float).tobytes() if sums.itemsize > 8 else sums.tobytes()
        return Fingerprint(packed, values.dtype.kind == "f")
    # A gap spoils those sums, so the bits are summed. There two changes of sign would cancel.
    bits = (values.astype(float) if values.itemsize > 8 else values).view(
        f"i{min(values.itemsize, 8)}"
    )
    signs = np.packbits(np.signbit(values))
    return Fingerprint(_weighted_sums(bits).tobytes() + signs.tobytes(), False)


def _weighted_sums(values: Array) -> Array:
    """Return a weighted sum of each run of rows.

    BLAS is not used, as its rounding may depend on its number of threads.
    """
    weights = _WEIGHTS
    if values.dtype.kind != "f":
        values, weights = values.view(f"i{values.itemsize}"), _WHOLE_WEIGHTS
    end = len(values) - len(values) % len(weights)
    sums = np.einsum("ij,j->i", values[:end].reshape(-1, len(weights)), weights)
    if end < len(values):
        sums = np.append(sums, np.einsum("j,j", values[end:], weights[: len(values) - end]))
    return sums
