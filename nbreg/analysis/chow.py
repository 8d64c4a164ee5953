"""`chow`: whether groups of rows share one equation."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.answers.verdicts import lost_rows, one_test
from nbreg.analysis.specification.added_terms import as_terms, dummy, joint_test
from nbreg.design.coding import MAX_COLUMNS
from nbreg.errors import NbregError, count, listing
from nbreg.fitting import Fit
from nbreg.language.expressions import COMPARISON, Expr
from nbreg.language.formula_checks import check_plain
from nbreg.language.parser import Parser
from nbreg.language.terms import Formula, Term, unique, without_c

MOST_GROUPS = 100


def chow(fit: Fit, text: str) -> Answer:
    """Test whether groups share one equation ("year >= 1990"), or its slopes ("female slopes").

    It is the Wald test, with the model's errors, of a dummy for each group but the first and of
    its product with every regressor. With classical errors and G groups of k coefficients,
    F = ((ss_pooled - Σ ss_group)/((G - 1)·k)) / (Σ ss_group/(n - G·k)).
    Absorbed effects are shared by the groups. With "slopes" each group has its own.
    """
    key, slopes = Parser.read(text, _read)
    formula = fit.spec.formula
    if not fit.kept:
        raise NbregError("The model has fixed effects alone, and no coefficient to compare.")
    effects = formula.effects
    if slopes:
        effects = unique(Term(tuple(dict.fromkeys([*e.factors, key]))) for e in effects)
    terms = unique([*formula.terms, Term((key,))])
    pooled = fit.widened(replace(formula, terms=terms, effects=effects))
    _check_groups(pooled, key)
    separate, tested = _interacted(pooled, key, slopes)
    statistic = joint_test(
        pooled.refit(replace(separate, effects=effects), center=(), base=()), tested
    )
    if statistic is None:
        kind = "slope" if slopes else "coefficient"
        raise NbregError(f"The model has no {kind} that does not already differ by {key}.", key.at)
    what = "intercept and slopes" if fit.design.intercept else "coefficients"
    what = "slopes" if slopes else what
    null = f"the same {what} in every group of {key.label}"

    def notes() -> Iterator[str]:
        yield _sizes(pooled, key)
        if slopes:
            yield f"Each group has its own {'fixed effects' if effects else 'intercept'}."
        elif effects:
            yield "The groups share the fixed effects. With slopes, each has its own."
        yield from (pooled.variance.sentence(), lost_rows(fit, pooled))
        if fit.variance.is_classical and fit.is_linear:
            yield "This assumes one error variance in all groups; se: robust does not."

    finding = f"the groups differ in {'a slope' if slopes else 'at least one coefficient'}"
    name = f"Chow: {key.label}{' slopes' if slopes else ''}"
    return one_test(fit, statistic, "Chow test", null, finding, notes, name)


def _read(parser: Parser) -> tuple[Expr, bool]:
    key = without_c(parser.expression())
    check_plain(key)
    if not key.variables:
        raise NbregError("chow takes a column or a condition: chow: year >= 1990.", key.at)
    return key, bool(parser.accept("slopes"))


def _check_groups(fit: Fit, key: Expr) -> None:
    """Refuse groups that depend on the error, or that are too few, too many or too small."""
    formula, groups, k = fit.spec.formula, fit.sample.groups(key), len(fit.columns)
    exogenous = {name for term in formula.terms + formula.instruments for name in term.variables}
    decided = {name for term in formula.endogenous for name in term.variables}
    decided = (decided | set(formula.outcome.variables)) - exogenous
    if chosen := [name for name in key.variables if name in decided]:
        raise NbregError(
            f"Groups made from {chosen[0]} depend on the error, so their equations differ even if "
            "the model is right. Split by something that the model takes as given.",
            key.at,
        )
    if len(groups) < 2:
        raise NbregError(f"{key} has one value in the sample, so there is one group.", key.at)
    if len(groups) > MOST_GROUPS or len(groups) * k > min(MAX_COLUMNS, fit.n - 1):
        raise NbregError(
            f"{key} makes {len(groups):,} groups, too many for {count(k, 'coefficient')} each in "
            f"{count(fit.n, 'row')}. The limits are {MOST_GROUPS} groups and {MAX_COLUMNS:,} "
            "coefficients. Split in two by a condition, as in chow: year >= 1990.",
            key.at,
        )
    if groups.counts.min() <= k and not fit.variance.is_classical:
        raise NbregError(
            f"One group of {key} has {count(groups.counts.min(), 'row')} for "
            f"{count(k, 'coefficient')}, so it has no residuals for se: {fit.estimator.se} to use. "
            "Merge it with another, or use se: classical.",
            key.at,
        )


def _interacted(fit: Fit, key: Expr, slopes: bool) -> tuple[Formula, list[Term]]:
    """Return the formula with an equation for each group, and the terms that the null drops."""
    design = fit.design
    dummies = [dummy(key, place) for place in fit.sample.order(key)[1:]]

    def products(terms: Sequence[Term]) -> tuple[Term, ...]:
        return tuple(Term((d, *t.factors)) for d in dummies for t in terms if d not in t.factors)

    terms, instruments = as_terms(design.slopes), as_terms(design.instruments)
    first = len(terms) - design.endogenous
    exogenous, endogenous = terms[:first], terms[first:]
    intercept = design.intercept or slopes or bool(fit.spec.formula.effects)
    shifts = [term for term in products([Term(())]) if intercept and term not in exogenous]
    formula = Formula(
        design.outcome,
        unique([*exogenous, *shifts, *products(exogenous)]),
        intercept,
        endogenous=unique(endogenous + products(endogenous)),
        instruments=unique(instruments + products(instruments)),
        offsets=fit.spec.formula.offsets,
        random=fit.spec.random,
    )
    free = {*terms, *(shifts if slopes else ())}
    return formula, [term for term in formula.regressors if term not in free]


def _sizes(fit: Fit, key: Expr) -> str:
    """Write the note that lists the groups with their numbers of rows."""
    groups, condition = fit.sample.groups(key), key.precedence <= COMPARISON
    sizes = (
        f"{('false', 'true')[int(groups.numbers[level])] if condition else groups.texts[level]} "
        f"({count(groups.counts[level], fit.sample.noun)})"
        for level in fit.sample.order(key)
    )
    return f"Groups: {listing(sizes)}."
