"""`effect`: how the outcome changes with a variable, through every term that holds it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import pandas as pd

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.marginal.averages import (
    Move,
    average_moves,
    averaged_over,
    averaging_note,
    estimated,
    moved_offsets,
    touched,
)
from nbreg.analysis.marginal.contrasts import (
    base_name,
    is_dummy,
    move_of,
    read_steps,
    read_variable,
    stepping,
)
from nbreg.analysis.marginal.empty_cells import within_filled_cells
from nbreg.analysis.marginal.percentages import elasticity, on_log_scale, percent
from nbreg.analysis.marginal.predictions import for_each_outcome, outcome_names
from nbreg.analysis.marginal.responses import read_response
from nbreg.analysis.marginal.scales import meaning, outcome_phrase
from nbreg.analysis.marginal.stored_products import check_moves
from nbreg.analysis.marginal.subgroups import read_subgroup, subgroup_notes
from nbreg.analysis.marginal.variables import (
    Cases,
    category,
    holders,
    inputs,
    is_step,
    outside,
    read_cases,
)
from nbreg.display.table import Report
from nbreg.engine.responses import LINEAR
from nbreg.errors import NbregError, Span, listing
from nbreg.fitting import Fit
from nbreg.fitting.support import require_support
from nbreg.inference.estimates import Estimates, joined
from nbreg.language.expressions import Expr, Name, is_call
from nbreg.language.functions import SHIFTS, free_variables
from nbreg.language.parser import Parser
from nbreg.tables.estimates import estimates_table
from nbreg.tables.naming import naming_of

_DEFINITIONS = {
    ("percent", True): "Exact, as 100·(exp(effect) − 1) of the effect on the log. So are the ends "
    "of the interval, and the test is of that effect.",
    ("percent", False): "The average effect as a percentage of the average prediction, not the "
    "average of each row's percentage.",
    ("elasticity", True): "It is the average of each row's elasticity.",
    ("elasticity", False): "It is the elasticity of the average prediction (β·x̄/ȳ for a straight "
    "line), not the average of each row's elasticity.",
}
"""By the form, and whether x'β is a log. Other programs differ on what is averaged."""


def effect(fit: Fit, text: str = "") -> Answer:
    """Give the average effect of a variable through all its terms, or with no text of every one.

    "exper"                        the mean over rows of ∂ŷ/∂exper
    "female", "occupation"         the mean of ŷ(that group) − ŷ(the base group)
    "female at educ = [0, 12]"     with other variables set, in the data's own units
    "educ += 4, exper -= sd"       the mean of ŷ(after) − ŷ(before)
    "train where train == 1"       over those rows alone, which are picked before anything moves
    "female as percent"            100·(exp(effect) − 1) for a log outcome or Poisson, and else
                                   100·effect / the mean prediction
    "nox as elasticity"            the mean of x·∂ŷ/∂x, over the mean prediction unless ŷ is a log
    "educ on probability"          with another of the model's responses as ŷ

    ŷ is on the scale of the left-hand side, or of a family's mean. Averages follow any sampling or
    frequency weights, and standard errors are by the delta method. An exponential's interval has
    its ends transformed.
    """
    fit, text = read_response(fit, text)
    asked, cases, form = Parser.read(text, lambda parser: _read(parser, fit))
    if asked is None:
        return _every_effect(fit, cases)
    check_moves(fit, [*asked.moved, *cases.values])
    move, sizes = within_filled_cells(fit, asked)
    narrowed = {move.start.names[case]: n for case, n in sizes.items()}
    if not form:
        title = f"Effect on {outcome_phrase(fit)}"
    else:
        noun = outcome_phrase(fit) if fit.response_name else meaning(fit, fit.design.outcome).title
        title = f"Effect on {noun}, in %" if form == "percent" else f"Elasticity of {noun}"

    def tabulate(one: Fit) -> pd.DataFrame:
        if form == "percent":
            return percent(one, move)
        return (elasticity(one, move) if form else _absolute(one, [move])[0]).tidy()

    frame = for_each_outcome(fit, tabulate)
    notes = [
        *_population_notes(fit, cases, narrowed),
        *_notes(fit, move, form),
        *outside(fit, cases),
    ]
    hints = list(_hints(fit, form))
    return Answer(frame, lambda: Report([estimates_table(fit, frame, title, notes, hints=hints)]))


def _every_effect(fit: Fit, cases: Cases) -> Answer:
    """Give the average effect on the mean of every variable that has a coefficient left."""
    formula, kept = fit.spec.formula, set(fit.kept)
    absorbed = {name for term in formula.effects for name in term.variables}
    means = [base for base in fit.spec.formula.bases if is_call(base, ("mean",))]
    variables = [
        node
        for node in (*free_variables([*formula.factors, *formula.offsets], means), *means)
        if node not in absorbed
        and (kept.intersection(touched(fit, [node])) or moved_offsets(fit, [node]))
    ]
    if not variables:
        raise NbregError("The model has no regressor to give the effect of.")
    check_moves(fit, variables)
    filled = [within_filled_cells(fit, move_of(fit, node, cases)) for node in variables]
    moves, outcomes = [move for move, _ in filled], fit.by_outcome()
    by_move = zip(*(_absolute(one, moves) for one in outcomes), strict=True)
    parts, narrowed, remarks = [], dict[str, int](), []
    for (move, sizes), by_outcome in zip(filled, by_move, strict=True):
        narrowed |= {move.start.names[case]: n for case, n in sizes.items()}
        effects = zip(outcomes, by_outcome, strict=True)
        named = [replace(part, names=outcome_names(one, list(part.names))) for one, part in effects]
        parts += [part.take([case]) for case in range(len(move.start)) for part in named]
        remarks += [sizes.get(case) for case in range(len(move.start)) for _ in named]
    every = joined(parts)
    # A comparison shows no notes of this answer, so there a row says if it covers fewer rows.
    pairs = zip(every.names, remarks, strict=True)
    rows = replace(every, names=[f"{name} (in {n:,} rows)" if n else name for name, n in pairs])
    notes = [
        *_population_notes(fit, cases, narrowed),
        "A slope for a number; for a 0/1 variable or a category, the gap to the base group.",
    ]
    frame, title = every.tidy(), f"Average effects on {outcome_phrase(fit)}"
    return Answer(frame, lambda: Report([estimates_table(fit, frame, title, notes)]), rows)


def _population_notes(fit: Fit, cases: Cases, narrowed: Mapping[str, int]) -> Iterator[str]:
    """Say which rows the effects are for. `narrowed` counts those that empty cells leave."""
    yield from subgroup_notes(fit, cases.among)
    if narrowed:
        naming, variables = naming_of(fit), fit.spec.variables
        sizes = (f"{n:,} for {naming.case(name, variables).text}" for name, n in narrowed.items())
        yield (
            "Some cells of a product are empty, so an effect is only for the rows that can be "
            f"compared without them: {listing(sizes, most=12)}."
        )


def effect_at(fit: Fit, variable: Expr, cases: Cases) -> Estimates:
    """Return one variable's effect in each case, with a category's contrasts varying fastest."""
    check_moves(fit, [variable, *cases.values])
    return _absolute(fit, [move_of(fit, variable, cases)])[0]


def _absolute(fit: Fit, moves: Sequence[Move]) -> list[Estimates]:
    """Return each effect in the units of the outcome's mean, rather than in proportion to it."""
    if not fit.is_linear:
        require_support("effect on a family's mean", fit.spec)
    averages = average_moves(fit, moves, fit.response)
    return [estimated(fit, move, averages[move]) for move in moves]


def _read(parser: Parser, fit: Fit) -> tuple[Move | None, Cases, str]:
    """Read the move, if there is one, and then what follows `at`, `where` and `as` in any order."""
    if parser.done or (parser.sees("where") and Name("where") not in inputs(fit)):
        return None, Cases(among=read_subgroup(parser, fit)), ""
    for sign, then in pairwise(parser.tokens):
        if sign.text in ("*", "/") and then.text == "=":
            raise NbregError(
                "A change is written with += or -=. For a proportional one ask as elasticity, or "
                "set two values side by side: predict: x = [6, 12].",
                Span(parser.text, sign.start, then.end),
            )
    node = read_variable(parser, fit)
    steps = read_steps(parser, fit, node) if parser.sees("+=", "-=") else None
    if parser.sees(",", "="):
        raise _not_one_variable(parser, node)
    cases, form, among = Cases(), "", None
    while not parser.done:
        if not cases.values and parser.accept("at"):
            cases = _read_at(parser, fit, node)
        elif not form and parser.sees("as"):
            form = _read_form(parser)
        elif not among and parser.sees("where"):
            among = read_subgroup(parser, fit)
        else:
            raise parser.unexpected("at, where, as percent, as elasticity or the end of the line")
    cases = replace(cases, among=among)
    return stepping(fit, steps, cases) if steps else move_of(fit, node, cases), cases, form


def _not_one_variable(parser: Parser, node: Expr) -> NbregError:
    message = "An effect is of one variable. Write a line for each, or effect alone for them all."
    if parser.sees("="):
        value = parser.text[parser.token.end :].strip() or "..."
        message = (
            f"effect takes no equation. For the effect at that value write effect: {node} at "
            f"{node} = {value}, and for the outcome there predict: {node} = {value}."
        )
    return NbregError(message, parser.span())


def _read_at(parser: Parser, fit: Fit, node: Expr) -> Cases:
    if parser.sees("mean", "means") and parser.peek().text not in ("=", "("):
        numeric = [x for x in inputs(fit) if not category(fit, x)]
        means = ", ".join(f"{x} = mean" for x in numeric if x != node or not is_dummy(fit, x))
        fix = f" To set the means, write {node} at {means}." if means else ""
        raise NbregError(f"Without at, the effect is averaged over the rows.{fix}", parser.span())
    return read_cases(parser, fit)


def _read_form(parser: Parser) -> str:
    parser.expect("as")
    if form := parser.accept("percent", "percentage", "%", "elasticity"):
        return form if form == "elasticity" else "percent"
    raise parser.unexpected("percent or elasticity")


def _notes(fit: Fit, move: Move, form: str) -> Iterator[str]:
    logged = bool(form) and on_log_scale(fit)
    if form == "elasticity":
        yield f"The percentage change for a 1% rise in {meaning(fit, move.moved[0]).title}."
    elif move.along:
        yield f"The slope per unit of {naming_of(fit).of(move.along)}."
    for node in move.end:
        yield f"Against {naming_of(fit).case(base_name(fit, node), fit.spec.variables).text}."
    if form == "elasticity" and move.steps:
        yield "Over the whole step: the change in the log of one, over that in the other."
    elif form:
        yield _DEFINITIONS[form, logged]
    varying = averaged_over(
        fit, move, LINEAR if logged and fit.response.kind != "level" else fit.response
    )
    if varying:
        yield averaging_note(fit, varying, move.start)
    if move.along:
        steps = [b for b in holders(fit, move.along) if any(map(is_step, b.walk()))]
        if steps:
            yield f"It leaves out the jumps of {listing(steps)}: {move.along} += 1 counts them."
    lags = [
        node
        for node in inputs(fit)
        if is_call(node, SHIFTS) and node not in move.moved
        if any(name in move.moved for name in node.variables)
    ]
    if lags:
        yield f"This is the effect within the period, with {listing(lags)} held fixed."


def _hints(fit: Fit, form: str) -> Iterator[str]:
    outcome = fit.design.outcome
    described = outcome.label in fit.sample.source.labels or outcome in dict(fit.spec.labels)
    is_unknown = isinstance(outcome, Name) and not described
    if form and fit.is_linear and is_unknown and not on_log_scale(fit):
        yield f'If {outcome} is a log, say so with the line labels: {outcome} = "log(y)".'
