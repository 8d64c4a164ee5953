"""What is known of columns from an earlier sample, for as long as those columns live.

That is which have no gap, and the values of one expression: mostly the outcome's log, which every
pass reads again. There is one for the whole process, so many results hold no more than one does.
Neither can hide an edit, since a source checks its columns' fingerprints before they are used.
"""

import weakref
from collections.abc import Mapping

import numpy as np

from nbreg.data.columns import Array, Column, Labels
from nbreg.data.evaluate import Scope, is_condition
from nbreg.language.expressions import Expr, Name, is_call
from nbreg.language.functions import SHIFTS

_kept: dict[Expr, tuple[dict[Name, weakref.ref], Array]] = {}
_complete = weakref.WeakValueDictionary[int, Array]()
_incomplete = weakref.WeakValueDictionary[int, Array]()
_WHOLE_WEIGHTS = np.random.default_rng(0).integers(2**51, 2**52, 1024) | 1
_WEIGHTS = _WHOLE_WEIGHTS / 2**52
_CACHED_ROWS = 8 * len(_WEIGHTS)


def is_complete(column: Column) -> bool:
    """A quick look that allocates nothing. A sum that overflows only costs the slow one."""
    if isinstance(column, Labels):
        return bool(column.codes.min(initial=0) >= 0)
    if column.dtype.kind != "f":
        return column.dtype.kind in "iu"
    if id(column) not in _complete:
        with np.errstate(all="ignore"):
            if id(column) in _incomplete or not np.isfinite(np.add.reduce(column)):
                return False
        _complete[id(column)] = column
    return True


def fingerprints(columns: Mapping[str, Column]) -> dict[str, bytes]:
    """For each column, sums that an edit changes, even one that only reorders its values.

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


def _fingerprint(values: Array, sums: Array) -> bytes:
    if np.isfinite(sums).all():
        _complete[id(values)] = values
        return sums.astype(float).tobytes() if sums.itemsize > 8 else sums.tobytes()
    _incomplete[id(values)] = values
    # A gap spoils those sums, so the bits are summed. There two changes of sign would cancel.
    bits = (values.astype(float) if values.itemsize > 8 else values).view(
        f"i{min(values.itemsize, 8)}"
    )
    return _weighted_sums(bits).tobytes() + np.packbits(np.signbit(values)).tobytes()


def _weighted_sums(values: Array) -> Array:
    """Not by BLAS, whose rounding may depend on its number of threads."""
    weights = _WEIGHTS
    if values.dtype.kind != "f":
        values, weights = values.view(f"i{values.itemsize}"), _WHOLE_WEIGHTS
    end = len(values) - len(values) % len(weights)
    sums = np.einsum("ij,j->i", values[:end].reshape(-1, len(weights)), weights)
    if end < len(values):
        sums = np.append(sums, np.einsum("j,j", values[end:], weights[: len(values) - end]))
    return sums


def recall(node: Expr, scope: Scope) -> Array | None:
    """The node's value in all rows of the scope, if it was kept for these very columns."""
    if kept := _kept.get(node):
        columns, values = kept
        if all(column() is scope.stored(name) for name, column in columns.items()):
            return values
    return None


def remember(node: Expr, scope: Scope) -> None:
    """Keep plain arithmetic on numbers. Anything else could fail in rows that are not wanted."""
    columns = {name: scope.stored(name) for name in node.variables}
    numeric = columns and all(isinstance(column, np.ndarray) for column in columns.values())
    plain = not any(is_condition(part) or is_call(part, SHIFTS) for part in node.walk())
    if numeric and plain and recall(node, scope) is None:
        _kept.clear()
        watched = {name: weakref.ref(c, lambda _: _kept.clear()) for name, c in columns.items()}
        _kept[node] = watched, scope.numbers(node)
