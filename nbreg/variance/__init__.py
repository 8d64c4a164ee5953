"""A file for each kind of standard error. `registry` names them."""

from importlib import import_module

from nbreg.errors import NbregError
from nbreg.estimators import estimator_of
from nbreg.language.options import VcovSpec
from nbreg.language.spec import Spec
from nbreg.registry import VARIANCES, variant
from nbreg.variance.base import Variance


def variance_of(se: VcovSpec, spec: Spec) -> Variance:
    """Return the kind of error that `se` names, with the model's other options."""
    if se.key not in VARIANCES:
        raise NbregError(f"using {se.method} cannot go with strata: it ignores them. Take one out.")
    path = variant(f"se: {se.key}", estimator_of(spec).provides) or VARIANCES[se.key].path
    module, name = path.split(".")
    return getattr(import_module(f"{__name__}.{module}"), name)(se, spec)
