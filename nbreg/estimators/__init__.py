"""A file for each estimator. `registry` names them, and each is imported when it is first used."""

from functools import cache
from importlib import import_module

from nbreg.errors import NbregError
from nbreg.estimators.base import Estimator
from nbreg.language.spec import Spec
from nbreg.registry import DID, FAMILIES, METHODS


def estimator_of(spec: Spec) -> Estimator:
    """Return the one estimator that a model calls for, by its family or by its other options."""
    paths = {name: path for name, path in METHODS.items() if getattr(spec, name)}
    paths |= {"did": DID[spec.did]} if spec.did else {}
    first, *others = (_load(path)(spec) for path in [FAMILIES[spec.family], *paths.values()])
    if not others:
        return first
    if spec.family == next(iter(FAMILIES)):  # the default gives way to any method
        first, *others = others
    if others:
        raise NbregError(f"{list(paths)[-1]} cannot go with {first.noun}: {others[-1].alone}")
    return first


@cache
def _load(path: str) -> type[Estimator]:
    module, name = path.split(".")
    return getattr(import_module(f"{__name__}.{module}"), name)
