"""The table of one fit."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from nbreg.design.coding import Regressor
from nbreg.display import numbers
from nbreg.display.table import Cell, Code, Folded, Paragraph, Part, Report, Row, Table
from nbreg.errors import as_sentence, count, listing
from nbreg.fitting import Fit
from nbreg.registry import Capability
from nbreg.tables import footer
from nbreg.tables.estimates import digits_of, estimate_cells, estimate_header
from nbreg.tables.instruments import anderson_rubin_rows, instrument_rows
from nbreg.tables.naming import Naming, naming_of
from nbreg.tables.notes import hints
from nbreg.tables.ratios import ratio_kind, shown_estimates
from nbreg.tables.stacked import effect_rows
from nbreg.tables.summary import centred, labelled_rows, statistics


def result_report(fit: Fit, answers: Sequence[Report] = ()) -> Report:
    """Return the fit's table, its sums of squares folded away, and the answers to its requests."""
    parts: list[Part] = [result_table(fit)]
    adds_up = fit.provides(Capability.SUM_OF_SQUARES)
    if adds_up and "ss_model" in fit.statistics and not fit.covariance.clusters:
        parts.append(Folded("Sums of squares", [_sums_of_squares(fit)]))
    return Report(said_once([*parts, *(part for answer in answers for part in headed(answer))]))


def kept_effects(fit: Fit, names: Sequence[str], report: Report) -> Report:
    """Apply `keep` and `drop` to the report of average effects, whose rows have these names."""
    (table,), naming = report.parts, naming_of(fit)
    assert isinstance(table, Table)
    ranks = [naming.rank(row, fit.design) for row in effect_rows(fit, names)]
    body = table.body
    rows = [body[place] for place in _shown_places(ranks)]
    return Report([replace(table, sections=[rows])] if rows else [])


def _shown_places(ranks: Sequence[int | None]) -> list[int]:
    """Return the places of the rows that have a rank, in the order of their ranks."""
    order = sorted((rank, place) for place, rank in enumerate(ranks) if rank is not None)
    return [place for _, place in order]


def said_once(parts: Sequence[Part]) -> list[Part]:
    """Leave out of the answers under a model's table what that table's hints have said."""
    return [p for p in parts if not (isinstance(p, Paragraph | Code) and p.repeats_hint)]


def headed(report: Report, heading: str = "") -> list[Part]:
    """Return a report as parts of a longer one, with `heading` before its own title."""
    first = next(iter(report.parts), None)
    if heading and not report.title and isinstance(first, Table) and first.title:
        return [replace(first, title=f"{heading}: {first.title}"), *report.parts[1:]]
    lead = ": ".join(filter(None, (heading, report.title)))
    return [*([Paragraph("", lead)] if lead else []), *report.parts]


def result_table(fit: Fit) -> Table:
    """Tabulate each coefficient with its error, test and interval, then how well the model fits."""
    spec, source = fit.spec, fit.sample.source
    naming = naming_of(fit)
    ranks = [naming.rank(row, fit.design) for row in fit.rows]
    shown = [fit.rows[place] for place in _shown_places(ranks)]
    heading = f"{fit.estimator.title} regression of {naming.of(fit.design.outcome)}"
    described = naming.hover("", "", fit.design.outcome.variables)
    notes = [
        footer.scale_note(fit),
        as_sentence(footer.shared_errors([fit], naming)) if fit.kept else "",
        *footer.shared_settings([fit], naming),
        *footer.column_notes(fit, naming, naming.categories(shown)),
        footer.OMITTED if any(row.name in fit.omitted for row in shown) else "",
        *_unlisted(fit, naming, ranks),
    ]
    table = Table(
        [estimate_header(fit, name=ratio_kind(fit).capitalize() or "Estimate")],
        [*filter(None, [list(_coefficients(fit, naming, shown))]), _fit_rows(fit, naming)],
        spec.title or heading,
        heading if spec.title else "",
        source=source.title,
        hover=described,
    )
    return footer.footed(table, spec, notes, hints(fit))


def _coefficients(fit: Fit, naming: Naming, shown: Sequence[Regressor]) -> Iterator[Row]:
    columns = (column.tolist() for column in shown_estimates(fit).columns().values())
    by_name = dict(zip(fit.estimates.names, zip(*columns, strict=True), strict=True))
    for row in shown:
        label = naming.coefficient(row, fit.design, fit.design.centres)
        if row.name in fit.omitted:
            yield [label, Cell("omitted", hover=str(fit.omitted[row.name]))]
            continue
        yield [label, *estimate_cells(fit, by_name[row.name], fit.spec.stars)]
        if row is fit.columns[-1]:
            yield from anderson_rubin_rows(fit, digits_of(fit))


def _unlisted(fit: Fit, naming: Naming, ranks: Sequence[int | None]) -> Iterator[str]:
    """Name what is in the model and has no row."""
    if (effects := fit.spec.formula.effects) and fit.estimator.fits_effects:
        described = (
            f"{naming.term(effect, {}, {})} ({count(len(fit.sample.groups(effect.key)), 'level')})"
            for effect in effects
        )
        yield f"Fixed effects: {listing(described)}."
    if None in ranks:
        ranked = list(zip(fit.rows, ranks, strict=True))
        partly = {column.term for column, rank in ranked if rank is not None}
        hidden = dict.fromkeys(
            column.name
            if column.meaning or column.term in partly
            else naming.term(column.term, {}, {})
            for column, rank in ranked
            if rank is None
        )
        yield f"Not shown: {listing(hidden, most=20)}."


def _fit_rows(fit: Fit, naming: Naming) -> list[Row]:
    """Return the rows under the coefficients, which say how well the model fits."""
    digits = digits_of(fit)
    cells = statistics(fit, digits, "mean" in fit.spec.show)
    if "ss_resid" in fit.statistics:
        cells["Residual std. error"] = centred(numbers.number(fit.statistics["sigma"], digits))
    rows = [*labelled_rows([cells]), *instrument_rows([fit], naming, digits, interval=False)]
    if test := fit.overall:
        name = f"{test.method} {test.name}" if test.distribution == "chi2" else test.name
        label = Cell(name, hover="The test that all slopes are zero")
        value = centred(numbers.statistic_cell(test.value, digits))
        rows.append([label, value, Cell(), Cell(), numbers.p_cell(test.p_value, digits)])
    return rows


def _sums_of_squares(fit: Fit) -> Table:
    """Return the analysis of variance, with the model's, residual and total sums of squares."""
    goodness, digits = fit.statistics, numbers.decimals_in(digits_of(fit), max(digits_of(fit), 5))
    total = fit.n - fit.solution.spans_constant
    rows = [
        [
            Cell(label),
            numbers.number(goodness[key], digits),
            numbers.count_cell(df),
            numbers.number(goodness[key] / df if df else math.nan, digits),
        ]
        for label, key, df in (
            ("Model", "ss_model", total - fit.df_resid),
            ("Residual", "ss_resid", fit.df_resid),
            ("Total", "ss_total", total),
        )
    ]
    header = [*map(Cell, ("", "Sum of squares", "df", "Mean square"))]
    notes = ["The weights are scaled to a mean of one."] if fit.is_weighted else []
    return Table([header], [rows[:2], rows[2:]], notes=notes)
