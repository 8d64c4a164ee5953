"""The sentences under a table: what the reader must know to trust its numbers."""

from collections.abc import Iterator, Mapping

import numpy as np

from nbreg.data.design import Design
from nbreg.data.sample import Sample
from nbreg.display.numbers import text
from nbreg.errors import count, listing
from nbreg.fitting.fit import Fit
from nbreg.fitting.reliability import reliability_note
from nbreg.fitting.strength import strength
from nbreg.language.expressions import Expr
from nbreg.language.spec import Spec

FEW_CLUSTERS = 30


def notes(fit: Fit, shown: Mapping[Expr, str] | None = None) -> list[str]:
    """`shown` names the categories that a table has rows for. The others need no base group."""
    weights = fit.weighting.note if fit.weighting else ""
    design = design_notes(fit.spec, fit.design, fit.sample, shown)
    found = [fit.covariance.description, weights, *design, *_omitted(fit), *_warnings(fit)]
    return [note for note in found if note]


def design_notes(
    spec: Spec, design: Design, sample: Sample, shown: Mapping[Expr, str] | None = None
) -> list[str]:
    """What is known before fitting."""
    found = [reliability_note(spec)]
    names = {c.factor: c.name for c in design.contrasted} if shown is None else shown
    listed = (c for c in design.contrasted if c.factor in names)
    if bases := [f"{names[c.factor]} = {c.texts[c.base]}" for c in listed]:
        found.append(f"Base group{'s' * (len(bases) > 1)}: {'; '.join(bases)}.")
    if centres := centre_phrases(spec, design):
        found.append(f"Centred: {listing(centres, most=30)}.")
    if design.from_text:
        found.append(f"Text read as numbers: {listing(name.label for name in design.from_text)}.")
    return [
        n for n in (*found, sample.timeline.note if sample.timeline else "", sample.losses) if n
    ]


def centre_phrases(spec: Spec, design: Design) -> list[str]:
    """ "educ at 12", "exper at its mean, 17.02"."""
    return [
        f"{base.label} at {f'its {where} of ' if isinstance(where, str) else ''}"
        f"{text(design.centres[base], 4 if isinstance(where, str) else 10)}"
        for base, where in spec.center
    ]


def _omitted(fit: Fit) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in fit.omitted.items():
        by_reason.setdefault(reason, []).append(name)
    for reason, names in by_reason.items():
        each = "is omitted:" if len(names) == 1 else "are omitted. For each,"
        yield f"{listing(names)} {each} {reason}."


def _warnings(fit: Fit) -> Iterator[str]:
    covariance, absorbed = fit.covariance, fit.solution.absorbed
    yield fit.goodness.note
    if endogenous := fit.spec.formula.endogenous:
        instruments = listing(term.label for term in fit.spec.formula.instruments)
        yield f"Instruments for {listing(term.label for term in endogenous)}: {instruments}."
        yield strength(fit) if fit.first_stage.weak else ""
    if fit.solution.is_perfect:
        yield (
            f"The fit is perfect: {fit.design.outcome.label} is an exact function of the "
            "regressors, so there are no standard errors or p-values."
        )
    elif unknown := [
        fit.columns[at].name for at in np.flatnonzero(np.isnan(fit.estimates.std_errors))
    ]:
        yield f"A row of leverage one decides {listing(unknown)}, so there is no standard error."
    if covariance.clusters and covariance.clusters < FEW_CLUSTERS:
        yield (
            f"{covariance.cluster_name} has only {count(covariance.clusters, 'cluster')}, so the "
            "standard errors may be too small."
        )
    if fit.spec.family == "poisson" and fit.spec.se.kind == "classical":
        yield "Classical errors assume that the variance equals the mean. Robust ones do not."
    if covariance.indefinite:
        yield "The two-way covariance had negative eigenvalues, which were set to zero."
    if absorbed and absorbed.solver.components > 1:
        yield (
            f"The fixed effects fall into {absorbed.solver.components:,} disconnected groups, and "
            "can be compared only within each."
        )
