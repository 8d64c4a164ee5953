"""The true values of a model's coefficients: from the `truth` line, or else from the world."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from nbreg.design.coding import Regressor
from nbreg.engine.blocked import Array
from nbreg.errors import NbregError, listing, suggest
from nbreg.fitting import Fit
from nbreg.language.expressions import Name, is_call
from nbreg.language.functions import STATISTICS
from nbreg.language.terms import Term
from nbreg.simulation.draws import Draws
from nbreg.simulation.world import World

_LEAST_ROWS = 2_000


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
    """Return the slopes that give every row's response to a change in any regressor.

    A regressor that has no effect gets none, since it may be a measure of one that has.
    """
    spec = fit.spec
    learns = any(is_call(part, STATISTICS) for node in spec.expressions for part in node.walk())
    if learns or spec.center or spec.formula.offsets or not fit.is_linear:
        return {}
    columns = [column for column in fit.columns if column.powers and not column.dummies]
    # An R factor stands for its rows in least squares, and takes far less memory.
    factors = [np.linalg.qr(changes, "r") for changes in _changes(world, fit, columns)]
    changes = np.vstack([np.zeros(len(columns) + 1), *factors])
    lengths = np.linalg.norm(changes, axis=0)
    moved = np.flatnonzero(lengths[:-1])
    if not (moved.size and lengths[-1]):
        return {}
    slopes, misfit, _, _ = np.linalg.lstsq(
        changes[:, moved] / lengths[moved], changes[:, -1] / lengths[-1], rcond=1e-8
    )
    if not misfit.size or misfit[0] > 1e-20:  # There is no misfit if the columns move together.
        return {}
    return {
        columns[place].name: float(f"{slope * lengths[-1] / lengths[place]:.10g}")
        for place, slope in zip(moved, slopes, strict=True)
        if abs(slope) > 1e-10
    }


def _changes(world: World, fit: Fit, columns: Sequence[Regressor]) -> Iterator[Array]:
    """Shuffle each variable of `columns` in turn, and yield how they and the outcome change.

    The luck and the model's other variables are held. The samples have the world's own size, on
    which a slope may depend, and there are several, since a slope may also differ between them.
    """
    outcome, formula, n = fit.design.outcome, fit.spec.formula, world.settings.n

    def variables(terms: Iterable[Term]) -> list[Name]:
        used = {name for term in terms for name in term.variables} - set(outcome.variables)
        return [name for name in world.lines if name in used]

    def values(draws: Draws) -> Array:
        products = (np.prod([draws.numbers(b) ** p for b, p in c.powers], axis=0) for c in columns)
        return np.column_stack([*products, draws.numbers(outcome)])

    controls = variables([*(column.term for column in fit.columns), *formula.effects])
    generator = np.random.default_rng(0)
    for repeat in range(max(2, _LEAST_ROWS // n)):
        drawn = world.draw(repeat).draws
        held, before = {name: drawn.column(name) for name in controls}, values(drawn)
        for name in variables(column.term for column in columns):
            shuffled = {name: held[name][generator.permutation(n)]}
            changes = values(world.draw(repeat, held=held | shuffled).draws) - before
            yield changes[np.isfinite(changes).all(axis=1)]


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
