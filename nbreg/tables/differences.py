"""How the columns of a comparison differ: a row for each setting, and notes that name columns."""

import re
from collections.abc import Iterator, Sequence

from nbreg.display import numbers
from nbreg.display.table import Cell, Row
from nbreg.errors import listing
from nbreg.fitting import Fit
from nbreg.fitting.notes import notes
from nbreg.language.expressions import Expr
from nbreg.language.spec import Spec
from nbreg.tables.estimates import letter
from nbreg.tables.naming import Naming, centre_text
from nbreg.tables.stacked import Body, brackets, under
from nbreg.tables.summary import estimator

_STOP = re.compile(r"(?<=[\w)\]]{2})\. (?=[A-Z\d])")
_ERRORS = {
    "classical": "Classical",
    "cluster": "Clustered",
    "hac": "Newey-West",
    "driscoll-kraay": "Driscoll-Kraay",
}


def columns_named(names: Sequence[str]) -> str:
    """ "columns 1 and 3", or the columns' own names."""
    bare = [name.strip("()") for name in names]
    if all(name.isdigit() for name in bare):
        return f"column{'s' * (len(bare) > 1)} {listing(bare, most=30)}"
    return listing(names, most=30)


def centres(fits: Sequence[Fit]) -> dict[Expr, list[float | None]]:
    """Where each column reads each centred variable; None if the column lacks it."""
    return {
        base: [
            fit.design.centres.get(base, 0.0) if base in fit.spec.formula.bases else None
            for fit in fits
        ]
        for base in dict.fromkeys(base for fit in fits for base in fit.design.centres)
    }


def shared_centres(fits: Sequence[Fit]) -> dict[Expr, float]:
    """The centres that all columns agree on, which the rows' labels can show."""
    found = {base: {c for c in own if c is not None} for base, own in centres(fits).items()}
    return {base: own.pop() for base, own in found.items() if len(own) == 1}


def _settings(fit: Fit, naming: Naming) -> dict[str, str]:
    spec, se = fit.spec, fit.spec.se
    weights = naming.of(spec.weights) if isinstance(spec.weights, Expr) else "Estimated"
    return {
        "Estimator": estimator(spec),
        "Data": fit.sample.source.title.partition(" (")[0],
        "Sample": " and ".join(map(naming.of, fit.sample.needs.conditions)) or "All",
        "Weights": weights if spec.weights else "None",
        "Standard errors": _ERRORS.get(se.kind, f"Robust ({se.kind.upper()})"),
        "Clustered by": ", ".join(naming.term(term, {}, {}) for term in se.clusters),
        "Lags": str(se.lags) if se.kind in ("hac", "driscoll-kraay") else "",
    }


def setting_rows(fits: Sequence[Fit], names: Sequence[str], naming: Naming) -> Iterator[Row]:
    """A row for each setting that is not the same in all columns, unless their names say it."""
    settings = [_settings(fit, naming) for fit in fits]
    for key in settings[0]:
        texts = [own[key] for own in settings]
        if len(set(texts)) > 1 and [t.lower() for t in texts] != [n.lower() for n in names]:
            yield [Cell(key), *map(Cell, texts)]
    shared = shared_centres(fits)
    for base, own in centres(fits).items():
        if base not in shared:
            cells = (Cell() if c is None else Cell(centre_text(c), c, centred=True) for c in own)
            yield [Cell(f"{naming.of(base)} centred at"), *cells]


def _errors(fits: Sequence[Fit], naming: Naming) -> str:
    """The sentence on errors that all columns share. Where they differ, rows tell them."""
    first = fits[0]
    if any(fit.spec.se != first.spec.se for fit in fits):
        return ""
    if clusters := first.spec.se.clusters:
        return f"Standard errors clustered by {listing(naming.term(c, {}, {}) for c in clusters)}."
    return first.covariance.description


def _legend(fits: Sequence[Fit], style: Spec) -> str:
    """ "Standard errors in parentheses and p-values in brackets"."""
    letters = dict.fromkeys(map(letter, fits))
    words = {
        "se": "standard errors",
        "t": f"{' or '.join(letters)} statistics",
        "p": "p-values",
        "ci": f"{numbers.percent(style.level)} intervals",
    }
    enclosed: dict[str, list[str]] = {}
    for place, kind in enumerate(under(style)):
        name = "parentheses" if brackets(kind, place) == "()" else "brackets"
        enclosed.setdefault(name, []).append(words[kind])
    return listing(f"{', then '.join(kinds)} in {name}" for name, kinds in enclosed.items())


def footer(body: Body, names: Sequence[str], what: str) -> list[str]:
    """The notes of all columns, each once. One that does not hold for all names its columns."""
    fits, naming = body.fits, body.naming
    categories = naming.categories(line.column for line in body.shown)
    estimators = {estimator(fit.spec) for fit in fits}
    subject = f"{estimators.pop()} {what}" if len(estimators) == 1 else what.capitalize()
    found = [f"{subject}, with {_legend(fits, naming.style)}.", _errors(fits, naming)]
    holders: dict[str, list[str]] = {}
    for fit, name in zip(fits, names, strict=True):
        for note in dict.fromkeys(notes(fit, categories)):
            if note != fit.covariance.description:
                holders.setdefault(note, []).append(name)
    for note, own in holders.items():
        where = f" ({columns_named(own)})" if len(own) < len(fits) else ""
        found.append(". ".join(part + where for part in _STOP.split(note.removesuffix("."))) + ".")
    return [note for note in found if note]


def sample_hint(fits: Sequence[Fit], names: Sequence[str]) -> Iterator[str]:
    """Which variables leave columns of the same data and filter with different rows."""
    alike: dict[object, list[tuple[Fit, str]]] = {}
    for fit, name in zip(fits, names, strict=True):
        sample = fit.sample
        key = sample.source.title, sample.total, sample.needs.conditions
        alike.setdefault(key, []).append((fit, name))
    culprits: dict[str, list[str]] = {}
    for group in alike.values():
        for fit, name in group:
            for cause in fit.sample.causes:
                if not all(cause in other.sample.causes for other, _ in group):
                    culprits.setdefault(str(cause), []).append(name)
    if culprits:
        what = "N differs" if len({fit.n for fit in fits}) > 1 else "The rows may differ"
        causes = listing(
            f"{cause} in rows of {columns_named(own)}" for cause, own in culprits.items()
        )
        yield f"{what} because {causes}. To fit all on the same rows, add the line sample: common."
