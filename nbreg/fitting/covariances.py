"""Each kind of standard error: its meat, its small-sample scale and its degrees of freedom."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nbreg.data.sample import Sample
from nbreg.data.timeline import Timeline
from nbreg.engine import leverage, meats
from nbreg.engine.least_squares import Solution
from nbreg.engine.tall import Array, Grouping, gram
from nbreg.errors import NbregError, count, listing
from nbreg.inference.covariance import Covariance, Groups
from nbreg.language.expressions import Call, Computed, Expr
from nbreg.language.options import Errors
from nbreg.language.spec import Spec

_NO_VARIANCE = 1e-13  # of the residuals' own


def covariance(spec: Spec, sample: Sample, solution: Solution) -> Covariance:
    found = _KINDS[spec.se.kind](spec, sample, solution)
    df = np.inf if solution.asymptotic else found.df
    found = replace(found, df=df, floor=_NO_VARIANCE * solution.ss_resid / sample.n)
    return found.mapped(lambda matrix: matrix * np.nan) if solution.is_perfect else found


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
    scale = sample.n / df if kind == "hc1" else 1
    if kind in ("hc0", "hc1"):
        meat, preview = meats.heteroskedastic(solution, sample.n)
        decisive = leverage.decisive_rows(solution, preview, sample.n)
    else:
        meat, decisive = meats.leverage_adjusted(solution, 1 if kind == "hc2" else 2)
    return Covariance(meat * scale, df, description, [Groups("row", decisive)], scale=scale)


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
    sums, preview = meats.cluster_sums(solution, [*ways, *both])
    meat, *others = map(gram, sums)
    one_way = []
    if others:
        scales = (_cluster_scale(solution, sample, way.size, [way]) for way in ways)
        one_way = [part * scale for part, scale in zip((meat, others[0]), scales, strict=True)]
        meat = meat + others[0] - others[1]
    scale = _cluster_scale(solution, sample, size, ways)
    groups = [
        _groups(solution, "cluster", term.label, way, preview.scaled(sample.n), codes)
        for term, way, codes in zip(terms, ways, preview.codes, strict=False)
    ]
    each = (f"{t.label} ({count(w.size, 'cluster')})" for t, w in zip(terms, ways, strict=True))
    description = f"Standard errors clustered by {listing(each)}."
    return Covariance(meat * scale, size - 1, description, groups, one_way, scale=scale)


def _groups(
    solution: Solution, noun: str, name: str, way: Grouping, preview: Array | None, codes: Array
) -> Groups:
    notable = leverage.notable_directions(solution, way, preview, codes)
    decisive = leverage.decisive_directions(solution, way, notable)
    return Groups(noun, decisive, name, way.size, notable)


def _cluster_scale(solution: Solution, sample: Sample, size: int, ways: list[Grouping]) -> float:
    """G/(G-1) · (n-1)/(n-k). The effects nested in the clusters count as one constant in k."""
    n, k, effects = sample.n, solution.rank, solution.problem.effects
    nested = [e for e in effects if any(sample.is_nested(e.key, way.key) for way in ways)]
    if len(nested) == len(effects) > 0:
        k = len(solution.kept) + 1
    elif len(nested) == 1:
        k -= nested[0].size - 1
    elif nested:
        from nbreg.engine.crossed import Crossed

        codes = [sample.rows("Several fixed effects").codes(effect.key) for effect in nested]
        k -= Crossed(codes, [effect.size for effect in nested], None).rank - 1
    return size / (size - 1) * (n - 1) / (n - k)


def _newey_west(spec: Spec, sample: Sample, solution: Solution) -> Covariance:
    line, lags, df = _timeline(spec, sample), spec.se.lags, sample.n - solution.rank
    line.check_reach(lags, f"se: {spec.se}", sample.needs.index[-1])
    scores, preview = meats.all_scores(solution, sample.n)
    meat = meats.bartlett(scores, line.earlier, lags) * (sample.n / df)
    rows = Groups("row", leverage.decisive_rows(solution, preview, sample.n))
    description = f"Newey-West standard errors with {count(lags, 'lag')}."
    return Covariance(meat, df, description, [rows], scale=sample.n / df)


def _driscoll_kraay(spec: Spec, sample: Sample, solution: Solution) -> Covariance:
    line, lags, time = _timeline(spec, sample), spec.se.lags, sample.needs.index[-1]
    ticks, places = np.unique(line.ticks, return_inverse=True)
    periods = grouping(sample, Computed("period", lambda rows: places[rows.at]))
    (sums,), preview = meats.cluster_sums(solution, [periods])
    pooled = Timeline(np.zeros_like(ticks), ticks, line.note, line.stated, line.doubt)
    pooled.check_reach(lags, f"se: {spec.se}", time)
    meat = meats.bartlett(sums, pooled.earlier, lags)
    meat *= (scale := _cluster_scale(solution, sample, len(ticks), []))
    groups = _groups(
        solution, "period", time.label, periods, preview.scaled(sample.n), *preview.codes
    )
    description = f"Driscoll-Kraay standard errors with {count(lags, 'lag')}."
    return Covariance(meat, len(ticks) - 1, description, [groups], scale=scale)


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
