"""Each kind of standard error: its meat, its small-sample scale and its degrees of freedom."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nbreg.data.sample import Sample
from nbreg.data.timeline import Timeline
from nbreg.engine import meats
from nbreg.engine.least_squares import Solution
from nbreg.engine.tall import Grouping, gram
from nbreg.errors import NbregError, count, listing
from nbreg.inference.estimates import Covariance
from nbreg.language.expressions import Call, Expr
from nbreg.language.options import Errors
from nbreg.language.spec import Spec

_NO_VARIANCE = 1e-13  # of the residuals' own


def covariance(spec: Spec, sample: Sample, solution: Solution) -> Covariance:
    found = _KINDS[spec.se.kind](spec, sample, solution)
    df = np.inf if solution.asymptotic else found.df
    found = replace(found, df=df, floor=_NO_VARIANCE * solution.ss_resid / sample.n)
    return replace(found, matrix=found.matrix * np.nan) if solution.is_perfect else found


def grouping(sample: Sample, key: Expr) -> Grouping:
    return Grouping(key, sample.groups(key).counts)


def _classical(spec: Spec, sample: Sample, solution: Solution) -> Covariance:
    if (variance := solution.variance(sample.n)) is None:
        return _robust(replace(spec, se=Errors("hc1")), sample, solution)
    matrix, df = np.eye(solution.to_q.shape[1]) * variance, sample.n - solution.rank
    return Covariance(matrix, df, "Classical standard errors.", scale=sample.n / df)


def _robust(spec: Spec, sample: Sample, solution: Solution) -> Covariance:
    df, kind = sample.n - solution.rank, spec.se.kind
    description = f"Heteroskedasticity-robust standard errors ({kind.upper()})."
    if kind in ("hc0", "hc1"):
        scale = sample.n / df if kind == "hc1" else 1
        return Covariance(meats.heteroskedastic(solution) * scale, df, description, scale=scale)
    meat, blind = meats.leverage_adjusted(solution, 1 if kind == "hc2" else 2)
    return Covariance(meat, df, description, blind=blind if blind.any() else None)


def _clustered(spec: Spec, sample: Sample, solution: Solution) -> Covariance:
    """Two ways: the sum of both, less that of their intersection, scaled by the smaller count."""
    terms = spec.se.clusters
    ways = [grouping(sample, term.key) for term in terms]
    size, name = min((way.size, term.label) for way, term in zip(ways, terms, strict=True))
    if size < 2:
        raise NbregError(
            f"{name} has one value in the sample, and clustering needs several. Use se: robust.",
            terms[0].factors[0].at,
        )
    both = [grouping(sample, Call("group", tuple(w.key for w in ways)))] if len(ways) > 1 else []
    sums = meats.cluster_sums(solution, *ways, *both)
    meat = sum(sign * gram(own) for sign, own in zip((1, 1, -1), sums, strict=False))
    assert isinstance(meat, np.ndarray)
    meat *= (scale := _cluster_scale(solution, sample, size, ways))
    extremes = np.linalg.eigvalsh(meat)[[0, -1]] if both else (0, 0)
    each = (f"{t.label} ({count(w.size, 'cluster')})" for t, w in zip(terms, ways, strict=True))
    description = f"Standard errors clustered by {listing(each)}."
    indefinite = bool(extremes[0] < -1e-10 * extremes[1])
    return Covariance(meat, size - 1, description, size, name, indefinite=indefinite, scale=scale)


def _cluster_scale(solution: Solution, sample: Sample, size: int, ways: list[Grouping]) -> float:
    """G/(G-1) · (n-1)/(n-k). Effects nested in the clusters cost no degrees of freedom."""
    n, k = sample.n, len(solution.kept)
    if effects := solution.problem.effects:
        free = [e for e in effects if not any(sample.is_nested(e.key, way.key) for way in ways)]
        k = min(k + 1 + sum(effect.size - 1 for effect in free), n - 1)
    return size / (size - 1) * (n - 1) / (n - k)


def _newey_west(spec: Spec, sample: Sample, solution: Solution) -> Covariance:
    line, lags, df = _timeline(spec, sample), spec.se.lags, sample.n - solution.rank
    line.check_reach(lags, f"se: {spec.se}", sample.needs.index[-1])
    scores = sample.collect(lambda rows: solution.scores(solution.tall.block(rows)), "se: hac")
    meat = meats.bartlett(scores, line.earlier, lags) * (sample.n / df)
    description = f"Newey-West standard errors with {count(lags, 'lag')}."
    return Covariance(meat, df, description, scale=sample.n / df)


def _driscoll_kraay(spec: Spec, sample: Sample, solution: Solution) -> Covariance:
    line, lags, time = _timeline(spec, sample), spec.se.lags, sample.needs.index[-1]
    periods = grouping(sample, time)
    ticks = np.empty(periods.size, np.int64)
    ticks[sample.rows("se: driscoll-kraay").codes(time)] = line.ticks
    distinct, places = np.unique(ticks, return_inverse=True)
    sums = np.zeros((len(distinct), solution.to_q.shape[1]))
    np.add.at(sums, places, meats.cluster_sums(solution, periods)[0])
    pooled = Timeline(np.zeros_like(distinct), distinct, line.note, line.stated)
    pooled.check_reach(lags, f"se: {spec.se}", time)
    meat = meats.bartlett(sums, pooled.earlier, lags)
    meat *= (scale := _cluster_scale(solution, sample, len(distinct), []))
    description = f"Driscoll-Kraay standard errors with {count(lags, 'lag')}."
    return Covariance(meat, len(distinct) - 1, description, scale=scale)


def _timeline(spec: Spec, sample: Sample) -> Timeline:
    line = sample.timeline
    assert line is not None
    if (span := int(np.ptp(line.ticks)) + 1) <= max(spec.se.lags, 1):
        raise NbregError(f"se: {spec.se} needs more periods than lags; the sample spans {span}.")
    return line


_KINDS: dict[str, Callable[[Spec, Sample, Solution], Covariance]] = {
    "classical": _classical,
    **dict.fromkeys(["hc0", "hc1", "hc2", "hc3"], _robust),
    "cluster": _clustered,
    "hac": _newey_west,
    "driscoll-kraay": _driscoll_kraay,
}
