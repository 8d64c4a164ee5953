"""What a model shows before it is fitted."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby

from nbreg.design.coding import Regressor
from nbreg.design.design import Design
from nbreg.design.sample import Sample
from nbreg.display.table import Cell, Paragraph, Part, Report, Row, Table
from nbreg.errors import count, listing
from nbreg.estimators import estimator_of
from nbreg.estimators.base import Estimator
from nbreg.fitting.columns import EmptyColumn, headings
from nbreg.fitting.fitter import Plan
from nbreg.language.spec import Spec
from nbreg.language.terms import Term
from nbreg.tables.naming import Naming, levels
from nbreg.tables.notes import design_notes

_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_WRITTEN_OUT = 4  # dummies of one term that the equation spells out
Block = list[tuple[str, Regressor]]
"""The columns of one term, each with its symbol."""


def model_report(plans: Sequence[Plan | EmptyColumn]) -> Report:
    """Show each formula's equation, its terms with their base groups, and its sample."""
    parts: list[Part] = []
    names = headings([plan.spec for plan in plans])
    for number, (plan, name) in enumerate(zip(plans, names, strict=True), 1):
        if isinstance(plan, EmptyColumn):
            parts.append(Paragraph(f"No model can be fitted for {name}. {plan.reason}"))
            continue
        spec, sample, _, design = plan
        assert design is not None
        naming, estimator = Naming(spec, [sample.source]), estimator_of(spec).suited_to(sample)
        symbols = (
            (f"β{str(subscript).translate(_LOWERED)}", column)
            for subscript, column in enumerate(design.columns, not design.intercept)
        )
        blocks = [list(run) for _, run in groupby(symbols, lambda pair: pair[1].term)]
        name = name or (f"({number})" if len(plans) > 1 else "")
        outcome = naming.of(design.outcome)
        rows = [*(_term_row(block, design, naming) for block in blocks), *_other_rows(spec, sample)]
        used = f"{sample.n_rows:,} of {count(sample.total, 'row')} of {sample.source.title}"
        lines = [f"se: {estimator.se}", *([f"weights: {spec.weights}"] if spec.weights else [])]
        settings = f"To be fitted with {listing(lines)}."
        notes = [f"Sample: {used}.", *design_notes(spec, design, sample), settings]
        parts += [
            Paragraph("", f"{name} {estimator.title} model of {outcome}, not yet fitted".strip()),
            Paragraph(_equation(estimator, design, blocks, naming)),
            Table([[Cell("Term"), Cell("Coefficient"), Cell("Kind")]], [rows], notes=notes),
        ]
    return Report(parts)


def as_factor(label: str) -> str:
    """Return a term's label as it follows a coefficient, with brackets around a sum."""
    depths = accumulate((character in "([") - (character in ")]") for character in label)
    outside = "".join(c for c, depth in zip(label, depths, strict=True) if depth <= 0)
    return f"({label})" if " − " in outside or " + " in outside else label


def _equation(estimator: Estimator, design: Design, blocks: Sequence[Block], naming: Naming) -> str:
    """Write the model's equation, with a long run of dummies cut to its first and last."""

    def summand(symbol: str, column: Regressor) -> str:
        if not column.term.factors:
            return symbol
        label = naming.term(column.term, levels(column, design), design.centres)
        return f"{symbol}·{as_factor(label)}"

    spec, summands = estimator.spec, []
    for block in blocks:
        written = [summand(*pair) for pair in block]
        summands += written if len(written) <= _WRITTEN_OUT else [written[0], "…", written[-1]]
    summands += [naming.of(offset) for offset in spec.formula.offsets]
    summands += [f"α[{naming.term(effect, {}, {})}]" for effect in spec.formula.effects]
    return estimator.equation.format(naming.of(design.outcome), " + ".join(summands))


def _term_row(block: Block, design: Design, naming: Naming) -> Row:
    """Return a term's row, with the symbols of its coefficients and its kind."""
    column, term = block[0][1], block[0][1].term
    label = naming.term(term, {}, design.centres)
    symbols = f"{block[0][0]} to {block[-1][0]}" if len(block) > 1 else block[0][0]
    endogenous = column in design.columns[len(design.columns) - design.endogenous :]
    return [
        Cell(label, hover=naming.hover(term.label or label, label, term.variables)),
        Cell(symbols),
        Cell(_kind(term, column, design) + (", instrumented" if endogenous else "")),
    ]


def _kind(term: Term, column: Regressor, design: Design) -> str:
    """Say whether a term is the constant, a number, a power, a product or a category."""
    if len(term.factors) != 1:
        return "product" if term.factors else "constant"
    if category := design.categories.get(term.factors[0]):
        base = f", base {category.texts[category.base]}" if category in design.contrasted else ""
        return f"category of {count(len(category.order), 'level')}{base}"
    return "power" if column.powers[0][1] > 1 else "number"


def _other_rows(spec: Spec, sample: Sample) -> Iterator[Row]:
    """Yield a row for each effect and each instrument."""
    formula = spec.formula
    for terms, symbol, kind in ((formula.effects, "α", "fixed"), (formula.random, "a", "random")):
        for term in terms:
            size = count(len(sample.groups(term.key)), "level")
            yield [Cell(term.label), Cell(symbol), Cell(f"{kind} effect of {size}")]
    for instrument in formula.instruments:
        yield [Cell(instrument.label), Cell(), Cell("instrument")]
