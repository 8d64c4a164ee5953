"""The sentences under a table: what its reader must know, and what only its author must."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from nbreg.data.design import Design
from nbreg.data.sample import Sample
from nbreg.display.numbers import text
from nbreg.errors import count, listing
from nbreg.fitting.fit import Fit
from nbreg.fitting.reliability import reliability_note
from nbreg.fitting.strength import instrument_notes, strength
from nbreg.language.expressions import Expr
from nbreg.language.spec import Spec

FEW_CLUSTERS = 30


def notes(fit: Fit) -> list[str]:
    """All that there is to say of a fit, in the names that the user types."""
    found = [
        fit.covariance.description,
        fit.weighting.note if fit.weighting else "",
        *design_notes(fit.spec, fit.design, fit.sample),
        *method_notes(fit),
        *_warnings(fit),
    ]
    return [note for note in found if note]


def design_notes(spec: Spec, design: Design, sample: Sample) -> list[str]:
    """What is known before fitting."""
    bases = base_note(design, {c.factor: c.name for c in design.contrasted})
    centres = listing(centre_phrases(spec, design), most=30)
    found = [reliability_note(spec), bases, centres and f"Centred: {centres}."]
    return [note for note in (*found, *_bookkeeping(design, sample)) if note]


def base_note(design: Design, shown: Mapping[Expr, str]) -> str:
    """`shown` names the categories that a table has rows for. The others need no base group."""
    listed = (c for c in design.contrasted if c.factor in shown)
    bases = [f"{shown[c.factor]} = {c.texts[c.base]}" for c in listed]
    return f"Base group{'s' * (len(bases) > 1)}: {'; '.join(bases)}." if bases else ""


def method_notes(fit: Fit, label: Callable[[str], str] = str) -> Iterator[str]:
    """What a paper's reader needs to know of the estimation. `label` rewords a name."""
    yield from instrument_notes(fit, label)
    if fit.solution.is_perfect:
        yield (
            f"The fit is perfect: {label(fit.design.outcome.label)} is an exact function of the "
            "regressors, so there are no standard errors or p-values."
        )
    elif unknown := [
        label(fit.columns[at].name) for at in np.flatnonzero(np.isnan(fit.estimates.std_errors))
    ]:
        why = "it is zero by construction with this kind of errors"
        why = why if fit.covariance.blind is None else "a row of leverage one decides it"
        yield f"There is no standard error for {listing(unknown)}: {why}."
    if fit.covariance.indefinite:
        yield "The two-way covariance had negative eigenvalues, which were set to zero."


def hints(fit: Fit) -> list[str]:
    """For the author at the notebook: what became of the data, and what to beware of."""
    return [note for note in (*_bookkeeping(fit.design, fit.sample), *_warnings(fit)) if note]


def _bookkeeping(design: Design, sample: Sample) -> Iterator[str]:
    if design.from_text:
        yield f"Text read as numbers: {listing(name.label for name in design.from_text)}."
    if line := sample.timeline:
        yield f"{line.origin} {line.note}".strip()
    yield sample.losses


def centre_phrases(spec: Spec, design: Design, label: Callable[[str], str] = str) -> list[str]:
    """ "educ at 12", "exper at its mean, 17.02"."""
    return [
        f"{label(base.label)} at {f'its {where} of ' if isinstance(where, str) else ''}"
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
    yield from _omitted(fit)
    yield fit.goodness.note
    if fit.spec.formula.endogenous and fit.first_stage.weak:
        yield strength(fit)
    if covariance.clusters and covariance.clusters < FEW_CLUSTERS:
        yield (
            f"{covariance.cluster_name} has only {count(covariance.clusters, 'cluster')}, so the "
            "standard errors may be too small."
        )
    if fit.spec.family == "poisson" and fit.spec.se.kind == "classical":
        yield "Classical errors assume that the variance equals the mean. Robust ones do not."
    if absorbed and absorbed.solver.components > 1:
        yield (
            f"The fixed effects fall into {absorbed.solver.components:,} disconnected groups, and "
            "can be compared only within each."
        )
