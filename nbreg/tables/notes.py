"""The sentences under a table: what its reader must know, and what only its author must."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from nbreg.design.design import Design
from nbreg.design.sample import Sample
from nbreg.display.numbers import text
from nbreg.errors import count, grouped, listing
from nbreg.estimators import estimator_of
from nbreg.estimators.base import Estimator, Label
from nbreg.fitting import Fit
from nbreg.fitting.event_time import pooling_notes
from nbreg.fitting.negative_weights import negative_weights
from nbreg.fitting.other_errors import allows, refinements
from nbreg.language.expressions import Expr
from nbreg.language.options import VcovSpec
from nbreg.language.spec import Spec
from nbreg.registry import Capability
from nbreg.sources.columns import Labels
from nbreg.tables.dickey_fuller import dickey_fuller_hints
from nbreg.tables.idle_instruments import instrument_notes
from nbreg.tables.ratios import NO_RATIOS, lacks_ratios
from nbreg.tables.strength import strength
from nbreg.variance import variance_of
from nbreg.variance.base import FEW_CLUSTERS

_FEW_INFORMATIVE = 10


def notes(fit: Fit) -> list[str]:
    """Return all that there is to say of a fit, in the names that the user types."""
    counted = {w.name: f"{w.name} ({count(w.size, 'cluster')})" for w in fit.covariance.groups}
    return [
        fit.variance.sentence(lambda name: counted.get(name, name)),
        *weights_note(fit.spec, lambda node: node.label),
        *fgls_notes(fit),
        *design_notes(fit.spec, fit.design, fit.scored_sample),
        *method_notes(fit),
        *_warnings(fit),
    ]


def weights_note(spec: Spec, name: Callable[[Expr], str]) -> Iterator[str]:
    """Name the weights that the data gives, and their kind."""
    if spec.weights and spec.weight:
        yield f"Weighted by {name(spec.weight)} ({spec.weights.kind} weights)."


def fgls_notes(fit: Fit) -> Iterator[str]:
    """Describe weights that are estimated."""
    if fit.spec.weights and fit.weighting and fit.weighting.range:
        low, high = (text(end, 3) for end in fit.weighting.range)
        regressors = "ŷ and ŷ²" if fit.spec.weights.kind == "fgls fitted" else "the regressors"
        yield (
            f"Feasible GLS, with the variance fitted from log(û²) on {regressors}. The weights run "
            f"from {low} to {high} times their mean."
        )


def design_notes(spec: Spec, design: Design, sample: Sample) -> Iterator[str]:
    """Yield what is known before fitting."""
    categories = {category.factor: category.name for category in design.contrasted}
    yield from formula_notes(estimator_of(spec), design, categories, str, bool(spec.center))
    yield from _bookkeeping(design, sample)


def formula_notes(
    estimator: Estimator, design: Design, shown: Mapping[Expr, str], label: Label, centres: bool
) -> Iterator[str]:
    """Describe the method, any offset, the bases of the categories `shown`, and any `centres`."""
    spec = estimator.spec
    yield from estimator.notes(label)
    if offset := spec.formula.offset:
        is_linear = Capability.LINEAR in estimator.provides
        measures = " R² is that of the outcome less the offset." if is_linear else ""
        yield f"Offset: {label(offset.label)}, with a coefficient of one.{measures}"
    listed = (c for c in design.contrasted if c.factor in shown)
    if bases := [f"{shown[c.factor]} = {c.texts[c.base]}" for c in listed]:
        yield f"{'Base groups' if bases[1:] else 'Base group'}: {'; '.join(bases)}."
    if centres:
        yield f"Centred: {listing(centre_phrases(spec, design, label), most=30)}."


def method_notes(fit: Fit, label: Label = str) -> Iterator[str]:
    """Say what a paper's reader needs to know of the estimation. `label` rewords a name."""
    yield from instrument_notes(fit, label)
    yield from pooling_notes(fit)
    yield from fit.solution.notes(label)
    yield from fit.variance.notes(fit.covariance)
    if fit.solution.is_perfect:
        yield (
            f"The fit is perfect: {label(fit.design.outcome.label)} is an exact function of the "
            "regressors, so there are no standard errors or p-values."
        )
    elif not np.isnan(fit.covariance.matrix).all():  # If it is, the estimator has said why.
        for reason, names in _without_errors(fit).items():
            yield f"There is no standard error for {listing(map(label, names))}: {reason}."
    if fit.covariance.indefinite:
        yield (
            "The two-way covariance is not positive definite, so each standard error is the "
            "largest of its two-way and one-way errors."
        )


def _without_errors(fit: Fit) -> dict[str, list[str]]:
    """List the coefficients that have no standard error, by the reason."""
    names: dict[str, list[str]] = {}
    for place in np.flatnonzero(np.isnan(fit.estimates.std_errors)):
        contrast = fit.estimates.directions[1][[place]]
        decisive = next((way for way in fit.covariance.groups if way.decide(contrast)[0]), None)
        reason = "the residuals that bear on it are zero or cancel out"
        if decisive:
            reason = f"{decisive} decides it, and the residuals there cannot show its noise"
        names.setdefault(reason, []).append(fit.columns[place].name)
    return names


def hints(fit: Fit) -> list[str]:
    """Tell the author at the notebook what became of the data, and what to beware of."""
    return [*_bookkeeping(fit.design, fit.scored_sample), *_warnings(fit)]


def _bookkeeping(design: Design, sample: Sample) -> Iterator[str]:
    """Say which text was read as numbers, how time is counted, and which rows were lost."""
    columns = {name.label: sample.head.column(name) for name in design.from_text}
    if texts := [name for name, c in columns.items() if isinstance(c, Labels) and not c.spelt]:
        yield f"Text read as numbers: {listing(texts)}."
    if line := sample.timeline:
        yield from filter(None, (line.origin, line.note))
    yield from sample.losses


def centre_phrases(spec: Spec, design: Design, label: Label = str) -> list[str]:
    """Return a phrase for each centred variable, such as "exper at its mean of 17.02"."""
    return [
        f"{label(base.label)} at {f'its {where} of ' if isinstance(where, str) else ''}"
        f"{text(design.centres[base], 4 if isinstance(where, str) else 10)}"
        for base, where in spec.center
    ]


def _omitted(fit: Fit) -> Iterator[str]:
    """Yield a sentence for each reason why coefficients are omitted."""
    by_reason = grouped((str(omission), name) for name, omission in fit.omitted.items())
    for reason, names in by_reason.items():
        verb = "is omitted:" if len(names) == 1 else "are omitted. For each,"
        yield f"{listing(names)} {verb} {reason}."


def _few_groups(fit: Fit) -> Iterator[str]:
    """Warn where one or a few rows, clusters or periods are all that the errors can learn from."""
    estimates = fit.estimates
    contrasts, known = estimates.directions[1], np.isfinite(estimates.std_errors)
    for way in fit.covariance.groups:
        if way.decide(contrasts).any() and allows(fit, VcovSpec()):
            yield (
                f"A coefficient needs several {way.noun}s that inform it to have this kind of "
                "error. se: classical gives one, by assuming independent errors of one variance."
            )
        if way.notable is None or fit.variance.suits_few_clusters:
            continue
        # In a balanced design the count is whole, and must not fall below a limit by rounding.
        effective = way.notable.effective_groups(contrasts).round(6)
        if (few := known & (effective < min(_FEW_INFORMATIVE, way.size / 2))).any():
            low, high = np.rint([effective[few].min(), effective[few].max()]).astype(int)
            names = [name for name, is_few in zip(estimates.names, few, strict=True) if is_few]
            yield (
                f"In effect only {low if low == high else f'{low} to {high}'} of the "
                f"{count(way.size, way.noun)} of {way.name} inform {listing(names)}, so "
                f"{'its standard error' if len(names) == 1 else 'their standard errors'} may be "
                "too small."
            )
        if way is fit.covariance.clusters and (way.size < FEW_CLUSTERS or few.any()):
            yield from filter(None, [few_clusters(fit)])


def few_clusters(fit: Fit) -> str:
    """Warn of few clusters, and name the first method for them that the model can have."""
    way, sentences = fit.covariance.clusters, []
    if way and way.size < FEW_CLUSTERS:
        sentences.append(
            f"{way.name} has only {count(way.size, 'cluster')}, so the standard errors may be too "
            "small."
        )
    suited = (se for se in refinements(fit) if variance_of(se, fit.spec).suits_few_clusters)
    advice = [f"Write se: {se} to allow for that." for se in suited]
    return " ".join([*sentences, *advice[:1]])


def _uncentred(fit: Fit) -> str:
    """Give the two other measures of fit that programs report for a model with no constant."""
    solution = fit.solution
    outcome, total = solution.outcome[1:], solution.ss_about_mean
    fitted = outcome - (solution.r_factor @ solution.residual)[1:]
    squared = (fitted @ outcome) ** 2 / (fitted @ fitted) / total if fitted.any() else np.nan
    return (
        f"With no intercept R² is uncentred. The centred R² is {1 - solution.ss_resid / total:.3f}"
        f", and corr(y, ŷ)² is {squared:.3f}."
    ).replace("-", "−")


def _warnings(fit: Fit) -> Iterator[str]:
    """Yield what could mislead a reader of this fit."""
    absorbed = fit.solution.absorbed
    yield from _omitted(fit)
    if "r2" in fit.statistics and not fit.solution.spans_constant:
        yield _uncentred(fit)
    if fit.provides(Capability.FIRST_STAGE) and fit.first_stage.weak:
        yield strength(fit)
    if lacks_ratios(fit):
        yield NO_RATIOS
    yield from _few_groups(fit)
    if (weight := fit.spec.weight) and not fit.spec.counting_weights and fit.variance.is_classical:
        yield (
            f"These errors take {weight} as analytic weights, which say how precise each row is. "
            f"For a survey write weights: sampling {weight}, and for counts of identical rows "
            f"weights: frequency {weight}."
        )
    yield from fit.estimator.hints()
    yield from dickey_fuller_hints(fit)
    if (weights := negative_weights(fit)) and weights.negative:
        yield str(weights)
    if absorbed and absorbed.solver.components > 1:
        yield (
            f"The fixed effects fall into {absorbed.solver.components:,} disconnected groups, and "
            "can be compared only within each."
        )
