"""The true values of a model's coefficients: from the `truth` line, or else from the world."""

from collections.abc import Collection, Mapping
from contextlib import suppress

import numpy as np

from nbreg.engine.blocked import Array
from nbreg.errors import NbregError, listing, suggest
from nbreg.fitting import Fit
from nbreg.language.expressions import is_call
from nbreg.language.functions import STATISTICS
from nbreg.simulation.draws import Draws
from nbreg.simulation.world import World

_ROWS = 2_000


def true_values(world: World, fit: Fit, names: Collection[str]) -> dict[str, float]:
    """Return those of the names that the truth line has or, without it, all slopes.

    A slope that the world does not settle is NaN.
    """
    if world.truth:
        by_key = {_key(name): name for name in names}
        stated = {_key(node.label): value for node, value in world.truth.items()}
        return {by_key[key]: value for key, value in stated.items() if key in by_key}
    slopes = dict.fromkeys([name for name in names if name != "Intercept"] or names, np.nan)
    with suppress(NbregError):  # A draw may not allow its arguments once a variable has moved.
        slopes |= _structural_slopes(world, fit)
    return slopes


def _structural_slopes(world: World, fit: Fit) -> dict[str, float]:
    """Change each variable with the luck held, and return slopes that give every row's response.

    A regressor that has no effect gets none, since it may be a measure of one that has.
    """
    spec, outcome = fit.spec, fit.design.outcome
    columns = [column for column in fit.columns if column.powers and not column.dummies]
    variables = {name for column in columns for name in column.term.variables}
    movable = [name for name in world.lines if name in variables - set(outcome.variables)]
    learns = any(is_call(part, STATISTICS) for node in spec.expressions for part in node.walk())
    if learns or spec.center or spec.formula.offsets or not (fit.is_linear and movable):
        return {}

    def values(draws: Draws) -> Array:
        products = (np.prod([draws.numbers(b) ** p for b, p in c.powers], axis=0) for c in columns)
        return np.column_stack([*products, draws.numbers(outcome)])

    drawn = world.draw(0, _ROWS).draws
    moved = (world.draw(0, _ROWS, {name: np.roll(drawn.numbers(name), 1)}) for name in movable)
    changes = np.vstack([values(source.draws) - values(drawn) for source in moved])
    changes = changes[np.isfinite(changes).all(axis=1)]
    lengths = np.linalg.norm(changes, axis=0)
    units = changes / np.where(lengths > 0, lengths, 1)
    slopes, misfit, _, _ = np.linalg.lstsq(units[:, :-1], units[:, -1], rcond=1e-8)
    if not misfit.size or misfit[0] > 1e-20:  # There is no misfit if the columns move together.
        return {}
    return {
        column.name: float(f"{slope * lengths[-1] / length:.10g}")
        for column, slope, length in zip(columns, slopes, lengths, strict=False)
        if abs(slope) > 1e-10
    }


def _key(name: str) -> frozenset[str]:
    """Return a key for a coefficient's name under which a:b is b:a, whatever the spaces."""
    return frozenset(name.replace(" ", "").split(":"))


def check_truth(world: World, names: Collection[str], omitted: Mapping[str, object]) -> None:
    """Refuse a truth line that has a coefficient which is not among these names."""
    for node in world.truth:
        if _key(node.label) in map(_key, names):
            continue
        if node.label in omitted:
            raise NbregError(f"{node} cannot be estimated: {omitted[node.label]}.", node.at)
        raise NbregError(
            f"No model has a coefficient {node}{suggest(node.label, names)} They have "
            f"{listing(names)}.",
            node.at,
        )
