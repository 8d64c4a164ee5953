"""Plain least squares on many small samples at once, where bookkeeping would cost the most.

The design and the QR are the engine's. Only the last small steps are taken for all samples
together, and a sample that is in any way unusual is left to the ordinary fit.
"""

from collections.abc import Sequence

import numpy as np

from nbreg.design.rows import Rows
from nbreg.engine.blocked import Array
from nbreg.engine.leverage import DECISIVE
from nbreg.engine.qr import upper
from nbreg.fitting import Fit
from nbreg.language.expressions import Expr, Name, is_call
from nbreg.language.functions import CATEGORIES, STATISTICS
from nbreg.registry import Capability
from nbreg.simulation.draws import SimulatedSource

_CLEAR = 1e-6
"""Each column must add this share of its length, far more than the engine asks to keep it."""


def is_plain(fit: Fit) -> bool:
    """Tell whether other samples differ from this one in their numbers alone."""
    spec, sample = fit.spec, fit.sample
    parts = [part for node in spec.expressions for part in node.walk()]
    numbers = all(
        isinstance(sample.head.column(p), np.ndarray) for p in parts if isinstance(p, Name)
    )
    learns = any(is_call(part, (*STATISTICS, *CATEGORIES)) for part in parts)
    learns |= any(isinstance(centre, str) for _, centre in spec.center)
    learns |= bool(spec.weights and spec.weights.kind != "analytic")
    selects = spec.where or sample.needs.index or len(fit.companions) > 1
    is_simple = fit.provides(Capability.LEAST_SQUARES) and fit.design.intercept and not fit.omitted
    has_simple_errors = fit.variance.is_classical or fit.variance.is_white
    return (
        numbers
        and is_simple
        and not spec.formula.offsets
        and has_simple_errors
        and not (learns or selects)
        and fit.n == sample.total
    )


@np.errstate(all="ignore")
def estimate(model: Fit, sources: Sequence[SimulatedSource]) -> tuple[Array, Array, Array]:
    """Fit `model` to each sample. Return which were ordinary, and their estimates and errors."""
    blocks, ordinary = _blocks(model, sources)
    (n, width), design = blocks.shape[1:], model.design
    triangles = np.array([upper(block.copy("F")) for block in blocks])
    lengths = np.hypot.reduce(triangles, axis=1)
    floor = np.maximum(_CLEAR * lengths, design.rounding * lengths[:, :1] / _CLEAR)
    ordinary &= (np.abs(triangles.diagonal(0, 1, 2)) > floor).all(axis=1) & (lengths < 1e100).all(1)
    blocks, triangles, k = blocks[ordinary], triangles[ordinary], width - 1
    root = np.linalg.inv(triangles[:, :k] @ design.reparameterization())
    target = triangles[:, :k, -1] + design.shift[-1] * triangles[:, :k, 0]
    values = np.einsum("sij,sj->si", root, target)
    sigma = np.abs(triangles[:, -1, -1:])
    if not model.variance.is_classical:
        q = blocks @ np.linalg.inv(triangles)  # its last column is the residuals over their length
        root = root @ (q[:, :, :k] * q[:, :, k:]).transpose(0, 2, 1)
        spread = np.square(q[:, :, :k]).sum(axis=2).max(axis=1) <= DECISIVE
        values, sigma, root = values[spread], sigma[spread], root[spread]
        ordinary[ordinary] = spread
    scale = 1 / (n - k) if model.variance.is_classical else model.covariance.scale
    return ordinary, values, sigma * np.sqrt(scale) * np.linalg.norm(root, axis=2)


def _blocks(model: Fit, sources: Sequence[SimulatedSource]) -> tuple[Array, Array]:
    """Return each sample's weighted working block, and whether all its rows would be kept."""
    needs, shape = model.sample.needs, (len(sources), len(sources[0]))
    columns: dict[Expr, Array] = {
        node: np.concatenate([source.draws.numbers(node) for source in sources])
        for node in needs.names
    }
    rows = Rows(model.sample, shape[0] * shape[1], columns.__getitem__)
    blocks = np.empty((rows.n, model.design.width), order="F")
    model.design.fill(rows, blocks)
    whole = rows.complete([*needs.stored, *needs.partial])
    if model.weighting:
        weights = model.weighting.of(rows)
        whole &= weights > 0
        blocks *= np.sqrt(weights)[:, None]
    return blocks.reshape(*shape, -1), np.logical_and.reduce(whole.reshape(shape), axis=1)
