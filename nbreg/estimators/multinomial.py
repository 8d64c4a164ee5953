"""Multinomial logit, in which each level of the outcome but the base has an equation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nbreg.design.coding import MAX_COLUMNS, Regressor
from nbreg.design.rows import Rows
from nbreg.engine.blocked import Array
from nbreg.engine.newton import Derivatives
from nbreg.engine.responses import LOGIT, Response
from nbreg.errors import NbregError
from nbreg.estimators.base import Estimator, Label, Solution, Task
from nbreg.estimators.likelihood import JOINT, NO_LEVERAGE, Distribution, Levels, maximise

MOST_LEVELS = 50


class Multinomial(Estimator):
    """The log-odds of each level against the base level are linear in the regressors."""

    title, noun = "Multinomial logit", "a multinomial model"
    equation = "log(P({0} = j) / P({0} = base)) = {1}, with a β for each level j"
    scale = "in log-odds of each level against the base outcome"
    caveat = (
        "It compares one level with the base outcome. The effect on that level's probability "
        "depends on all the equations, and can have the other sign. The line effect gives it."
    )
    takes_categories = True
    provides, reasons = JOINT, NO_LEVERAGE

    def solve(self, task: Task) -> Solution:
        outcome, sample = task.design.outcome, task.sample
        levels = Levels.of(task, self.spec.family, MOST_LEVELS)
        if (size := (len(levels.texts) - 1) * len(task.design.columns)) > MAX_COLUMNS:
            raise NbregError(
                f"With {len(levels.texts)} levels of {outcome} the model has {size:,} "
                f"coefficients, and the limit is {MAX_COLUMNS:,}. Merge levels, or take out terms."
            )
        base, chosen = 0, dict(self.spec.base)
        if outcome in chosen:
            base = sample.order(outcome).index(
                sample.groups(outcome).find(chosen[outcome], outcome)
            )
        return maximise(task, _Multinomial(levels, base), "multinomial")


def _probabilities(indexes: Array) -> tuple[Array, Array]:
    """Return a row for the probability of each level but the base, and the log of the base's."""
    largest = np.maximum(indexes.T.max(axis=0), 0)
    odds = np.exp(indexes.T - largest)
    total = odds.sum(axis=0) + np.exp(-largest)
    return odds / total, -largest - np.log(total)


@dataclass(frozen=True, kw_only=True)
class _Probability(Response):
    """The probability of the level whose equation is in this `place`, or of the base for None."""

    place: int | None

    def evaluate(self, indexes: Array, ancillary: Array) -> tuple[Array, Array]:
        others, log_base = _probabilities(indexes)
        probability = np.exp(log_base) if self.place is None else others[self.place]
        marks = np.arange(len(others)) == self.place
        return probability, (marks - others.T) * probability[:, None]


class _Multinomial(Distribution):
    def __init__(self, levels: Levels, base: int) -> None:
        self.levels, self.base = levels, levels.texts[base]
        self.ranks = [rank for rank in range(len(levels.texts)) if rank != base]
        self.responses = [
            _Probability(
                kind="probability",
                index_name=LOGIT.index_name,
                level=level,
                against=self.base,
                place=None if rank == base else self.ranks.index(rank),
            )
            for rank, level in enumerate(levels.texts)
        ]
        self.start = np.log(levels.counts[self.ranks] / levels.counts[base]), np.zeros(0)

    def derivatives(
        self, outcome: Array, indexes: Array, ancillary: Array, rows: Rows
    ) -> Derivatives:
        others, log_base = _probabilities(indexes)
        is_seen = np.equal.outer(self.ranks, outcome)
        information = {
            (i, j): others[i] * ((i == j) - others[j])
            for j in range(len(others))
            for i in range(j + 1)
        }
        log_likelihood = log_base + (is_seen * indexes.T).sum(axis=0)
        return Derivatives(log_likelihood, (is_seen - others).T, information)

    def rows(self, columns: Sequence[Regressor]) -> Sequence[Regressor]:
        return [
            replace(column, name=f"{level}/{column.name}", equation=level)
            for level in (self.levels.texts[rank] for rank in self.ranks)
            for column in columns
        ]

    def notes(self, label: Label) -> Iterator[str]:
        yield f"The base outcome is {self.base}."
        yield from self.levels.notes()
