"""Logit, probit and Poisson: the outcomes that they take, and why one may have no estimates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nbreg.design.design import Design
from nbreg.design.rows import Rows
from nbreg.design.sample import Sample
from nbreg.design.selection import Cause, Restriction
from nbreg.design.summary import Summary
from nbreg.display.numbers import text
from nbreg.engine import likelihoods
from nbreg.engine.blocked import Array
from nbreg.engine.glm import Glm, Index
from nbreg.engine.least_squares import Regression
from nbreg.engine.newton import Divergence
from nbreg.engine.responses import Response
from nbreg.errors import NbregError
from nbreg.estimators.base import Estimator, LikelihoodSolution, Task
from nbreg.estimators.likelihood import moving_terms, no_maximum
from nbreg.language.expressions import Expr
from nbreg.language.options import VcovSpec
from nbreg.language.terms import key_label
from nbreg.registry import Capability, capabilities


@dataclass(frozen=True, eq=False)
class GlmSolution(LikelihoodSolution):
    """This is the last of Newton's regressions, whose weights are the observed information."""

    glm: Glm
    index: Index

    @property
    def responses(self) -> Sequence[Response]:
        return [self.glm.likelihood.link]

    @property
    def effects(self) -> Sequence[Array]:
        return self.index.effects

    @property
    def total_weight(self) -> float:
        return self.glm.total_weight

    @property
    def is_perfect(self) -> bool:
        return bool(np.sqrt(self.ss_resid) <= 1e-10 * self.lengths[0])

    @cached_property
    def log_likelihoods(self) -> Array:
        return self.glm.log_likelihoods(self.index)

    def restricted(self, nearest: Array, free: Array) -> float:
        start = Index(self.index.slopes + self.r_inverse @ nearest, self.index.effects)
        return self.glm.restricted(start, self.r_inverse @ free)

    def residuals(self, rows: Rows) -> Array:
        glm = self.glm
        values = glm.problem.matrix.block(rows).values
        predictor = glm.linear_predictor(self.index, values, rows)
        return glm.outcome(values) - glm.likelihood.link.mean(predictor)


class _GeneralisedLinear(Estimator):
    """This estimator maximises a likelihood of one index by repeated weighted least squares."""

    likelihood: likelihoods.Likelihood
    provides = capabilities(
        "COEFFICIENTS SCORES LEVERAGE WEIGHTS FULL_COVARIANCE MEANS ONE_MEAN EXOGENOUS "
        "EXACT_REGRESSORS ADDED_TERMS LIKELIHOOD"
    )

    def check_outcome(self, outcome: Expr, summary: Summary) -> None:
        """Refuse an outcome with values that the distribution lacks: by default, negative ones."""
        check_count(self.spec.family, outcome, summary)

    def solve(self, task: Task) -> GlmSolution:
        task = task.for_likelihood()
        outcome, sample, weighting = task.design.outcome, task.sample, task.weighting
        self.check_outcome(outcome, summary := sample.summary(outcome))
        if summary.min == summary.max:
            raise task.constant_outcome()
        mean, total_weight = summary.mean, sample.n
        if weighting:

            def sums(rows: Rows) -> Array:
                weights = weighting.of(rows)
                return np.array([weights @ rows.numbers(outcome), weights.sum()])

            total, total_weight = sample.reduce(sums)
            mean = total / total_weight
        offset = task.design.offsets if task.design.offset else None
        glm = Glm(task.problem, self.likelihood, sample.n_rows, mean, total_weight, offset)
        start = task.checked(glm.start())
        try:
            last, index = glm.maximise(start)
        except Divergence as failure:
            alone = _separating_alone(sample, task.design, glm, start)
            terms = alone or moving_terms(task.design, start, *failure.step)
            event = outcome.label + (" = 0" if Capability.COUNTS in self.provides else "")
            is_separated, how = bool(alone) or failure.is_separated, "each" if alone else "together"
            raise no_maximum(self.spec.family, event, terms, is_separated, how) from None
        return last.extended(GlmSolution, glm=glm, index=index)


class Logit(_GeneralisedLinear):
    """The log-odds of a 0/1 outcome are linear in the regressors."""

    title, noun, likelihood = "Logit", "logit or probit", likelihoods.BERNOULLI_LOGIT
    equation, scale = "P({} = 1) = Λ({})", "in log-odds"
    reasons = {
        Capability.CAN_ABSORB: "their estimates would bias the slopes. Use dummies, C(x), if the "
        "groups are large, or a linear probability model."
    }

    def suited_to(self, sample: Sample) -> Estimator:
        return self if sample.summary(self.spec.formula.outcome).binary else _Fractional(self)

    def check_outcome(self, outcome: Expr, summary: Summary) -> None:
        if summary.min < 0 or summary.max > 1:
            raise NbregError(
                f"{self.spec.family} needs an outcome of 0 or 1, or a share between them, and "
                f"{outcome} has other values: it runs from {text(summary.min)} to "
                f"{text(summary.max)}. Write a condition, such as I({outcome} > "
                f"{summary.min:.3g}), or divide a percentage by 100.",
                outcome.at,
            )


class _Fractional(Logit):
    """A share has the mean of a logit or probit, and a variance that is left open."""

    def __init__(self, binary: Logit) -> None:
        super().__init__(binary.spec)
        self.title = f"Fractional {binary.title.lower()}"
        link = replace(binary.likelihood.link, of_share=True)
        self.likelihood = replace(binary.likelihood, link=link)
        self.equation = binary.equation.replace("P({} = 1)", "E({})")
        self.scale = f"changes in the {link.index_name} of the mean share"

    @property
    def se(self) -> VcovSpec:
        return VcovSpec("robust") if self.spec.se.is_implied else self.spec.se

    def hints(self) -> Iterator[str]:
        if self.se == VcovSpec():
            yield "Classical errors give a share the variance of a 0/1 outcome. Robust ones do not."


class Probit(Logit):
    """The probability of a 0/1 outcome is the normal distribution function of x'β."""

    title, likelihood = "Probit", likelihoods.BERNOULLI_PROBIT
    equation, scale = "P({} = 1) = Φ({})", "on the z scale, not changes in probability"


class Poisson(_GeneralisedLinear):
    """The log of the mean is linear in the regressors. The outcome need not be a whole number."""

    title, noun, likelihood = "Poisson", "a Poisson model", likelihoods.POISSON
    equation, scale = "E({}) = exp({})", "on the log of the mean"
    provides = _GeneralisedLinear.provides | {Capability.CAN_ABSORB, Capability.COUNTS}

    def restrictions(self) -> Sequence[Restriction]:
        formula = self.spec.formula
        return [_NotAlwaysZero(formula.outcome, effect.key) for effect in formula.effects]

    def hints(self) -> Iterator[str]:
        if self.se == VcovSpec():
            yield "Classical errors assume that the variance equals the mean. Robust ones do not."


def check_count(family: str, outcome: Expr, summary: Summary) -> None:
    """Refuse an outcome that is negative in some rows."""
    if summary.min < 0:
        raise NbregError(
            f"{family} needs an outcome of zero or more, and {outcome} is negative in some rows, "
            f"such as {text(summary.min)}. Mend them, or add where: {outcome} >= 0.",
            outcome.at,
        )


@dataclass(frozen=True)
class _NotAlwaysZero:
    """This rule drops the groups in which a count is always zero, whose effect would be -∞."""

    outcome: Expr
    key: Expr

    def __call__(self, sample: Sample) -> Sample:
        outcome, key, size = self.outcome, self.key, len(sample.groups(self.key))
        nonzero = sample.reduce(
            lambda rows: np.bincount(rows.codes(key)[rows.numbers(outcome) != 0], minlength=size)
        )
        cause = Cause(outcome.label, f"is zero throughout its {key_label(key)} group")
        return sample if nonzero.all() else sample.without([(key, nonzero == 0)], cause)


def _separating_alone(sample: Sample, design: Design, glm: Glm, start: Regression) -> list[str]:
    """Name the regressors on whose scale one kind of outcome ends before the other begins."""

    def extremes(rows: Rows) -> Array:
        side = glm.likelihood.side(rows.numbers(design.outcome))
        x = design.matrix(rows)
        kinds = (x[side >= 0], x[side <= 0])
        return np.array(
            [(s * part).max(axis=0, initial=-np.inf) for part in kinds for s in (1, -1)]
        )

    high_one, low_one, high_zero, low_zero = sample.reduce(extremes, lambda a, b: np.maximum(a, b))
    varies = np.maximum(high_one, high_zero) > -np.maximum(low_one, low_zero)
    apart = varies & ((high_zero <= -low_one) | (high_one <= -low_zero))
    return [design.columns[place].name for place in start.kept if apart[place]]
