"""`versus`: this model against a rival."""

from dataclasses import replace

import numpy as np

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.answers.verdicts import lost_rows, one_test, rejects, size_text, tests_table
from nbreg.analysis.specification.added_terms import as_terms, joint_test, with_terms
from nbreg.display import numbers
from nbreg.display.table import Paragraph, Part, Report
from nbreg.errors import NbregError, count, listing
from nbreg.fitting import Fit
from nbreg.fitting.support import require_support
from nbreg.inference.distributions import Statistic, tidy_tests
from nbreg.language.definitions import definition_line
from nbreg.language.expressions import Computed, is_call
from nbreg.language.formulas import read_formula
from nbreg.language.functions import SHIFTS
from nbreg.language.options import OPTIONS, VcovSpec
from nbreg.language.parser import Parser
from nbreg.language.terms import Term, unique
from nbreg.registry import FAMILY_OPTIONS, METHODS

_CONSTANT = Term((Computed("Intercept", lambda rows: np.ones(rows.n)),))
_VERDICTS = {
    (True, True): "Reject both models {}: each misses something that the other has.",
    (True, False): "Reject this model {}, but not the rival. The data favour the rival.",
    (False, True): "Reject the rival {}, but not this model. The data favour this model.",
    (False, False): "Reject neither model {}. These data cannot tell them apart.",
}


def versus(fit: Fit, text: str) -> Answer:
    """Test against a rival formula for the same outcome: "wage ~ educ", ". ~ . + tenure".

    Where the columns of one span those of the other, it is the Wald F of what the larger adds.
    Otherwise each model gets the other's fitted values as a regressor, and their t tests it
    (Davidson and MacKinnon). Both are fitted to the same rows, with this model's options.
    """
    current = fit.spec.formula
    formula = Parser.read(text, lambda parser: read_formula(parser, current))
    if formula.outcome != current.outcome:
        raise NbregError(
            f"The rival explains {formula.outcome}, and this model {current.outcome}. Models of "
            "different outcomes cannot be tested against each other. Give both the same one.",
            formula.outcome.at,
        )
    if set(formula.offsets) != set(current.offsets):
        raise NbregError(
            "The two models differ in their offsets. Give both the same. To test an offset, add "
            "it as a plain term too, and test that its coefficient is zero."
        )
    if formula.random != current.random:
        raise NbregError(
            "The two models differ in their random effects. Give both the same. For random "
            "effects against fixed effects or none, ask diagnose of the model that has them."
        )
    require_support("versus", replace(fit.spec, formula=formula))
    this = fit.widened(formula)
    rival = this.refit(formula, center=(), base=())
    small, large = sorted((this, rival), key=lambda model: model.solution.rank)
    notes = [this.variance.sentence(), _goodness(this, rival), lost_rows(fit, this)]
    if nested := _nested(small, large):
        return _nested_answer(small, large, nested, notes)
    return _davidson_mackinnon(this, rival, notes)


def rival_formula(fit: Fit, rival: Fit) -> str:
    """Return a fitted rival's formula, or refuse a rival with other data or options."""
    methods = [key for key in METHODS if key in OPTIONS]
    for key in ("where", "by", "weights", "family", *methods, *FAMILY_OPTIONS):
        if getattr(rival.spec, key) != getattr(fit.spec, key):
            raise NbregError(f"The two models differ in {key}. Give both the same.")
    spec, source = replace(rival.spec, se=VcovSpec()), fit.sample.source
    for name in (part for node in spec.expressions for part in node.walk() if part.alias):
        if (name.alias, name) not in fit.spec.definitions:
            line = definition_line(name.alias, name)
            raise NbregError(f"Only the rival has the line {line}. Give both models the same.")
    names = [name.name for name in replace(spec, panel=(), time=None).variables]
    nodes = [*spec.expressions, *spec.filters]
    if any(is_call(part, SHIFTS) for node in nodes for part in node.walk()):
        index = [node.label for node in rival.sample.needs.index]
        if index != ([node.label for node in fit.spec.time_index] or [*source.time_index()]):
            raise NbregError("The two models differ in panel or time. Give both the same.")
        names += [name for name in index if rival.sample.source.has(name)]
    if lacking := [name for name in names if not source.has(name)]:
        raise NbregError(
            f"The two models have different data: this model's has no {listing(lacking, 'or')}. "
            "Fit both to the same data."
        )
    if not source.holds(rival.sample.source, names):
        raise NbregError(
            "The two models have different data, or data that is read in parts and cannot be "
            "compared row for row. Fit both to the same data, or give the rival's formula."
        )
    return str(spec.formula)


def _nested(small: Fit, large: Fit) -> Statistic | None:
    """Test what `large` adds, or return None if `small` has something that `large` lacks."""
    inner, outer = small.spec.formula, large.spec.formula
    fewer, more = sorted((inner.effects, outer.effects), key=len)
    if not set(fewer) <= set(more):
        return None
    first = as_terms(small.design.slopes)
    constant = [_CONSTANT] if outer.intercept and not inner.intercept else []
    terms = unique([*first, *constant, *as_terms(large.design.slopes)])
    both = large.refit(replace(inner, terms=terms, effects=more), center=(), base=())
    if both.solution.rank > large.solution.rank:
        return None
    if not (added := large.solution.rank - small.solution.rank):
        raise NbregError("The rival is this model in other words: its fitted values are the same.")
    if len(more) == len(inner.effects):
        return joint_test(both, terms[len(unique(first)) :])
    require_support("versus with other fixed effects", large.spec)
    if not large.variance.is_classical or large.solution.is_perfect:
        raise NbregError(
            "Absorbed effects have no standard errors, so only the classical F on an imperfect "
            "fit can test them. Use se: classical, or write them as dummies: C(year)."
        )
    ratio = small.solution.ss_resid / large.solution.ss_resid
    return Statistic((ratio - 1) * large.df_resid / added, "F", added, large.df_resid)


def _davidson_mackinnon(this: Fit, rival: Fit, notes: list[str]) -> Answer:
    """Test each model by the t of the other's fitted values, added to it as a regressor."""
    require_support("versus with a rival that is not nested", this.spec)

    def against(model: Fit, other: Fit) -> Statistic:
        wider = with_terms(model, [fitted := Term((Computed("the other's ŷ", other.index),))])
        if (row := next((row for row in wider.columns if row.term == fitted), None)) is None:
            raise NbregError(f"The fitted values of {other.spec.formula} add nothing to test.")
        return wider.covariance.t_test(wider.estimate_of(row))

    tests = {"this": against(this, rival), "rival": against(rival, this)}
    rows = {"Null: this model": tests["this"], "Null: the rival": tests["rival"]}
    method = "Each model gets the other's fitted values. The alternative is that they matter."
    verdict = _VERDICTS[rejects(this, tests["this"]), rejects(this, tests["rival"])]
    parts: list[Part] = [
        Paragraph(str(this.spec.formula), "This model"),
        Paragraph(str(rival.spec.formula), "The rival"),
        tests_table(this, rows, "", [method, *notes]),
        Paragraph(verdict.format(f"at the {size_text(this)} level"), "Verdict"),
    ]
    return Answer(tidy_tests(tests), lambda: Report(parts, "Davidson-MacKinnon tests"))


def _goodness(this: Fit, rival: Fit) -> str:
    """Write the note that compares the two adjusted R², if they are comparable."""
    if (
        "adj_r2" not in this.statistics
        or this.solution.spans_constant != rival.solution.spans_constant
    ):
        return ""
    this_r2, rival_r2 = (numbers.fixed(model.statistics["adj_r2"], 3) for model in (this, rival))
    return f"Adjusted R² is {this_r2} for this model and {rival_r2} for the rival."


def _nested_answer(small: Fit, large: Fit, statistic: Statistic, notes: list[str]) -> Answer:
    """Answer with the test of the smaller model against the larger."""
    inner, outer = small.spec.formula, large.spec.formula
    added = [term.label for term in outer.terms if term not in inner.terms]
    added += [
        f"the {effect.label} effects" for effect in outer.effects if effect not in inner.effects
    ]
    finding = f"the {count(statistic.df1, 'restriction')} of the smaller model cannot stand"
    if added and set(inner.terms) <= set(outer.terms) and inner.intercept == outer.intercept:
        finding = f"adding {listing(added)} improves on the smaller model"
    null, notes = f"the smaller model, {inner}", [f"The larger model is {outer}.", *notes]
    title = "Test of nested models"
    return one_test(large, statistic, title, null, finding, lambda: notes, "nested")
