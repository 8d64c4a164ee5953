"""Sparse positive semidefinite systems S x = b, such as the normal equations of dummies.

S is singular, and rounding leaves a part of b outside its range, so every method here has to
put up with both. `mass` is each level's total weight: the scale of the rounding error in S.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve, lapack
from scipy.sparse import csgraph
from scipy.sparse.linalg import splu

from nbreg.engine.qr import Array

Operator = Callable[[Array], Array]

MAX_STEPS = 10_000
_NULL = 1e-14  # x'Sx under this share of x' mass x is rounding
_PIVOT = 1e-12  # the same for a pivot, which gathers more of it
_RIDGE = 1e-11  # makes S definite, for a factor that serves only as a preconditioner
_FACTOR_WORK = 1e9  # operations that a sparse factorisation may take
_DENSE_SPEED = 20  # LAPACK's operations in the time of one of SuperLU's
_SMALL = 1000  # levels that are quick to factorise whatever their pattern
_ROUNDS = 40  # a round takes a third of every chain


def reciprocal(diagonal: Array, mass: Array) -> Array:
    """Return 1/diagonal, and zero for a level of which nothing but rounding is left."""
    return np.divide(1, diagonal, out=np.zeros(len(mass)), where=diagonal > _PIVOT * mass)


def dots(u: Array, v: Array) -> Array:
    """Return the inner product of each column of u with the same column of v."""
    return np.einsum("ij,ij->j", u, v)


def iterate(
    apply: Operator,
    precondition: Operator,
    mass: Array,
    b: Array,
    goal: Array,
    steps: int,
    gain: float = np.inf,
) -> Array | None:
    """Solve all columns by preconditioned conjugate residuals, or return None if steps run out.

    A column is done when r'M⁻¹r reaches its goal, or when what is left of it lies in the null
    space, where conjugate gradients would diverge. It also gives up at a step that leaves more
    than the share `gain` of a column's r'M⁻¹r.
    """
    x, p, sp = np.zeros_like(b), np.zeros_like(b), np.zeros_like(b)
    r, z = b.copy(), precondition(b)
    energy, left = np.ones(b.shape[1]), dots(r, z)
    active = left > goal
    for _ in range(steps):
        if not active.any():
            break
        sz = apply(z)
        energy, before = dots(z, sz), energy
        active &= energy > _NULL * (mass @ (z * z))
        turn = np.divide(energy, before, out=np.zeros(len(goal)), where=active)
        p *= turn
        p += z
        sp *= turn
        sp += sz
        msp = precondition(sp)
        step = np.divide(energy, dots(sp, msp), out=np.zeros(len(goal)), where=active)
        x += step * p
        r -= step * sp
        z -= step * msp
        left, before = dots(r, z), left
        active &= left > goal
        if (left[active] > gain * before[active]).any():
            break
    return None if active.any() else x


class Elimination:
    """This solves a badly connected system: thin levels exactly, and the remaining core by steps.

    The core is preconditioned by its own sparse factor where that is cheap, as on a chain or a
    ring. Failing that each `effect` (a sorted label for each level) gets the factor of its own
    block, or its diagonal where that too is costly, which is when it is well mixed.
    """

    def __init__(self, matrix: sparse.csr_array, mass: Array, effect: Array) -> None:
        self._rounds: list[tuple[Array, Array, sparse.csr_array]] = []
        # Levels such as years touch most others. They go last, and fill only their own rows.
        hub = np.diff(matrix.indptr) > 10 * np.sqrt(len(mass))
        random = np.random.default_rng(0)
        while len(mass) > _SMALL and len(self._rounds) < _ROUNDS:
            go = _thin(matrix, hub, random)
            if go.sum() < 5:
                break
            inverse, rest = reciprocal(matrix.diagonal()[go], mass[go]), matrix[~go]
            links = rest[:, go]
            shares = (links * inverse).T.tocsr()
            self._rounds.append((go, inverse[:, None], shares))
            matrix = rest[:, ~go] - links @ shares
            mass, hub, effect = mass[~go], hub[~go], effect[~go]
        self._core, self._mass = matrix, mass
        self._precondition = _preconditioner(matrix, mass, hub, effect)

    def solve(self, b: Array, goal: Array) -> Array | None:
        """Solve S x = b until the residual reaches `goal`, or return None if the steps run out."""
        eliminated = []
        for go, inverse, shares in self._rounds:
            eliminated.append(inverse * b[go])
            b = b[~go] - shares.T @ b[go]
        x = iterate(self._core.dot, self._precondition, self._mass, b, goal, MAX_STEPS)
        if x is None:
            return None
        for go, _, shares in reversed(self._rounds):
            full = np.empty((len(go), len(goal)))
            full[~go], full[go] = x, eliminated.pop() - shares @ x
            x = full
        return x


def _least_neighbour(matrix: sparse.csr_array, values: Array) -> Array:
    """Return, for each level, the least of `values` over itself and its neighbours."""
    least, linked = values.copy(), np.diff(matrix.indptr) > 0
    least[linked] = np.minimum.reduceat(values[matrix.indices], matrix.indptr[:-1][linked])
    return np.minimum(least, values)


def _thin(matrix: sparse.csr_array, hub: Array, random: np.random.Generator) -> Array:
    """Mark unlinked levels with at most three neighbours, whose elimination adds no entries."""
    entries = np.diff(matrix.indptr) - np.bincount(matrix[hub].indices, minlength=len(hub))
    thin = (entries <= 4) & ~hub
    lot = random.permutation(len(hub)) + len(hub) * ~thin
    return thin & (lot == _least_neighbour(matrix, lot))


def _factor_work(matrix: sparse.csr_array, hub: Array) -> float:
    """Bound the work of factorising by the squared envelope in Cuthill-McKee order."""
    if hub.all():
        return len(hub) ** 3 / 3
    body = matrix[~hub][:, ~hub] if hub.any() else matrix
    place = np.argsort(csgraph.reverse_cuthill_mckee(body, symmetric_mode=True))
    widths = place - _least_neighbour(body, place) + float(hub.sum())
    return float(widths @ widths) + float(hub.sum()) ** 3 / 3


def _preconditioner(matrix: sparse.csr_array, mass: Array, hub: Array, effect: Array) -> Operator:
    """Return the best approximate inverse of a matrix that is cheap to build."""
    inverse = reciprocal(matrix.diagonal(), mass)[:, None]
    parts = [slice(*ends) for ends in pairwise([0, *np.flatnonzero(np.diff(effect)) + 1, None])]
    sparse_work, dense_work = _factor_work(matrix, hub), len(mass) ** 3 / 3 / _DENSE_SPEED
    if min(sparse_work, dense_work) <= _FACTOR_WORK:
        # Tying down one level of each connected group spares the ridge the null vectors that we
        # know of, along which it would magnify rounding.
        tied = np.concatenate([_first_of_group(matrix[part, part]) for part in parts])
        definite = matrix + sparse.diags_array((tied + _RIDGE) * mass + (mass == 0))
        solve, live = _factorise(definite, dense=dense_work < sparse_work), inverse > 0
        return lambda r: live * solve(live * r)
    if len(parts) == 1:
        return lambda r: inverse * r
    blocks = [(_preconditioner(matrix[p, p], mass[p], hub[p], effect[p]), p) for p in parts]
    return lambda r: np.concatenate([block(r[part]) for block, part in blocks])


def _first_of_group(matrix: sparse.csr_array) -> Array:
    """Mark the first level of each connected group with a one."""
    group = csgraph.connected_components(matrix, directed=False)[1]
    return np.bincount(np.unique(group, return_index=True)[1], minlength=len(group))


def _factorise(definite: sparse.csr_array, dense: bool) -> Operator:
    """Return a function that solves a positive definite system."""
    if dense:
        factor = cho_factor(definite.toarray(order="F"), overwrite_a=True, check_finite=False)
        return lambda r: cho_solve(factor, r, check_finite=False)
    options = {"SymmetricMode": True}
    return splu(definite.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options).solve


def pivoted_cholesky(matrix: sparse.csr_array, mass: Array) -> tuple[Array, Array]:
    """Return a largest set of independent levels, and the dense upper factor of S on them."""
    scale = np.sqrt(reciprocal(mass, mass))
    dense = matrix.toarray(order="F")
    dense *= scale
    dense *= scale[:, None]
    tolerance = 100 * _PIVOT
    if dense.diagonal().max() <= tolerance:  # LAPACK takes any positive first pivot
        return np.arange(0), np.empty((0, 0))
    factor, order, rank, _ = lapack.dpstrf(dense, tol=tolerance, overwrite_a=True)
    free, factor = order[:rank] - 1, factor[:rank, :rank]
    factor /= scale[free]
    return free, factor
