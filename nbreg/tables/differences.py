"""How the columns of a comparison differ: a row for each setting, and why N does."""

from collections.abc import Collection, Iterator, Sequence

from nbreg.display import numbers
from nbreg.display.table import Cell, Row
from nbreg.errors import as_sentence, grouped, listing
from nbreg.fitting import Fit
from nbreg.language.expressions import Expr
from nbreg.tables.estimates import letter
from nbreg.tables.footer import columns_named, shared_errors, unheaded_filters
from nbreg.tables.naming import Naming, centre_text
from nbreg.tables.stacked import brackets, under


def centres(fits: Sequence[Fit]) -> dict[Expr, list[float | None]]:
    """Return where each column centres each centred variable, or None if the column lacks it."""
    return {
        base: [
            fit.design.centres.get(base, 0.0) if base in fit.spec.formula.bases else None
            for fit in fits
        ]
        for base in dict.fromkeys(base for fit in fits for base in fit.design.centres)
    }


def shared_centres(fits: Sequence[Fit]) -> dict[Expr, float]:
    """Return the centres that all columns agree on, which the rows' labels can show."""
    distinct = {
        base: {c for c in values if c is not None} for base, values in centres(fits).items()
    }
    return {base: values.pop() for base, values in distinct.items() if len(values) == 1}


def _settings(fit: Fit, naming: Naming, filters: Sequence[Expr]) -> dict[str, str]:
    """Return how a model was fitted, as a text for each setting that may get a row."""
    spec, se = fit.spec, fit.variance.se
    weights = "Estimated" if spec.weights else "None"
    if spec.weights and spec.weight:
        weights = f"{naming.of(spec.weight)} ({spec.weights.kind})"
    return {
        "Estimator": fit.estimator.title,
        "Data": fit.sample.source.name,
        "Sample": naming.conditions(filters) or "All",
        "Weights": weights,
        "Standard errors": fit.variance.title,
        "Clustered by": ", ".join(naming.term(term, {}, {}) for term in se.clusters),
        "Lags": "" if se.lags is None else str(se.lags),
    }


def setting_rows(
    fits: Sequence[Fit], names: Sequence[str], naming: Naming, shared: Collection[Expr]
) -> Iterator[Row]:
    """Yield a row for each setting in which the columns differ, unless their names say it.

    The centres of the `shared` variables need none.
    """
    settings = [
        _settings(fit, naming, filters)
        for fit, filters in zip(fits, unheaded_filters(fits), strict=True)
    ]
    for key in settings[0]:
        texts = [column[key] for column in settings]
        if len(set(texts)) > 1 and [t.lower() for t in texts] != [n.lower() for n in names]:
            yield [Cell(key), *map(Cell, texts)]
    for base, values in centres(fits).items():
        if base not in shared:
            cells = (
                Cell(centre_text(c), c, centred=True) if c else Cell("" if c is None else "None")
                for c in values
            )
            yield [Cell(f"{naming.of(base)} centred at"), *cells]


def legend(fits: Sequence[Fit], naming: Naming, what: str) -> str:
    """Return the note that says what the estimates are, and what stands under them."""
    style, errors = naming.style, shared_errors(fits, naming)
    letters = dict.fromkeys(map(letter, fits))
    words = {
        "se": errors or "standard errors",
        "t": f"{' or '.join(letters)} statistics",
        "p": "p-values",
        "ci": f"{numbers.percent(style.level)} intervals",
        "adjusted": "adjusted p-values",
    }
    enclosed = grouped(
        ("parentheses" if brackets(kind, place) == "()" else "brackets", words[kind])
        for place, kind in enumerate(under(style))
    )
    below = listing(f"{', then '.join(kinds)} in {name}" for name, kinds in enclosed.items())
    estimators = {fit.estimator.title for fit in fits}
    subject = f"{estimators.pop()} {what}" if len(estimators) == 1 else what.capitalize()
    unsaid = "" if "se" in under(style) else as_sentence(errors)
    return f"{subject}, with {below}. {unsaid}".strip()


def sample_hint(fits: Sequence[Fit], names: Sequence[str]) -> Iterator[str]:
    """Say what leaves columns of the same data with different rows, unless filters alone do."""
    alike: dict[object, list[tuple[Fit, str]]] = {}
    for fit, name in zip(fits, names, strict=True):
        sample = fit.sample
        key = sample.source.title, sample.total, sample.needs.conditions
        alike.setdefault(key, []).append((fit, name))
    culprits: dict[str, dict[str, None]] = {}
    for group in alike.values():
        if all(fit.sample.has_rows_of(group[0][0].sample) for fit, _ in group):
            continue
        for fit, name in group:
            for cause in sorted(fit.sample.causes):
                if not all(cause in other.sample.causes for other, _ in group):
                    culprits.setdefault(cause.kind or cause.subject, {})[name] = None
    if not culprits:
        return
    for fit, name in zip(fits, names, strict=True):
        filters = set(fit.sample.needs.conditions) - {fit.spec.by and fit.spec.by.condition}
        if fit.sample.filtered and any(filters - set(f.sample.needs.conditions) for f in fits):
            culprits.setdefault("a filter", {})[name] = None
    lead = "N differs" if len({fit.n for fit in fits}) > 1 else "The rows may differ"
    causes = "; ".join(
        f"{what} ({columns_named(list(columns))})" for what, columns in culprits.items()
    )
    yield f"{lead} because of {causes}. To fit all on the same rows, use sample: common."
