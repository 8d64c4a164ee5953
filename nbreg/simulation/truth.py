"""The true values of a model's coefficients, which the `truth` line gives."""

from collections.abc import Collection, Mapping

import numpy as np

from nbreg.errors import NbregError, listing, suggest
from nbreg.simulation.world import World


def true_values(world: World, names: Collection[str]) -> dict[str, float]:
    """Return those of the names that the truth line has or, without it, all slopes as NaN."""
    if not world.truth:
        return dict.fromkeys([name for name in names if name != "Intercept"] or names, np.nan)
    by_key = {_key(name): name for name in names}
    stated = {_key(node.label): value for node, value in world.truth.items()}
    return {by_key[key]: value for key, value in stated.items() if key in by_key}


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
