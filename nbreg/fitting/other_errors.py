"""The kinds of error that a fitted model could have in place of its own."""

from collections.abc import Iterable
from dataclasses import replace

from nbreg.fitting.fit import Fit
from nbreg.fitting.support import obstacle
from nbreg.language.options import VcovSpec, methods_of
from nbreg.registry import VARIANCES
from nbreg.variance import variance_of


def allows(fit: Fit, se: VcovSpec) -> bool:
    """Tell whether the model provides all that this kind of error needs."""
    return not obstacle(f"se: {se.key}", fit.spec, variance_of(se, fit.spec).needs)


def refinements(fit: Fit) -> list[VcovSpec]:
    """List the methods that the model's errors can take. Each is for one plain way of clusters."""
    se = fit.variance.se
    methods = methods_of(se.kind) if len(se.clusters) == 1 and not se.strata else []
    return [other for m in methods if allows(fit, other := replace(se, method=m))]


def alternatives(fit: Fit, seen: Iterable[VcovSpec]) -> list[VcovSpec]:
    """List the kinds that the model allows, among those `seen` and those that name no column."""
    has_time = bool(fit.spec.time_index or fit.sample.source.time_index())
    plain = [VcovSpec(kind) for kind, entry in VARIANCES.items() if not entry.argument]
    timed = [kind for kind, entry in VARIANCES.items() if entry.takes_lags]
    lagged = [VcovSpec(kind, lags=lags) for kind in timed for lags in (1, 2, 4)]
    kinds = [*plain, *seen, replace(fit.variance.se, method=""), *refinements(fit), *lagged]
    return [se for se in dict.fromkeys(kinds) if (has_time or se.lags is None) and allows(fit, se)]
