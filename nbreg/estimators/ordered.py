"""Ordered logit and probit, in which P(y ≤ j) = F(cut[j] − x'β)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from nbreg.design.coding import Regressor
from nbreg.design.rows import Rows
from nbreg.design.sample import Sample
from nbreg.engine.blocked import Array
from nbreg.engine.newton import Derivatives
from nbreg.engine.responses import LOGIT, PROBIT, Link, Response
from nbreg.errors import NbregError, listing
from nbreg.estimators.base import Estimator, Label, Solution, Task
from nbreg.estimators.likelihood import JOINT, NO_LEVERAGE, Distribution, Levels, maximise
from nbreg.inference.estimates import Estimates
from nbreg.language.terms import Term

MOST_LEVELS = 100
_FAR = 1e100  # It stands for the infinite thresholds at either end.
_DECAYS = {LOGIT: lambda z: np.tanh(z / 2), PROBIT: lambda z: z}  # −f′(z)/f(z) of the density f


class OrderedLogit(Estimator):
    """The outcome tells between which thresholds x'β plus a logistic error lies."""

    title, noun, link = "Ordered logit", "an ordered model", LOGIT
    equation, scale = "P({} > j) = Λ({} − cut[j])", "in log-odds of a higher level"
    takes_categories = True
    provides, reasons = JOINT, NO_LEVERAGE

    def added_rows(self, sample: Sample) -> list[str]:
        return [f"cut[{j}]" for j in range(1, len(sample.groups(self.spec.formula.outcome)))]

    def solve(self, task: Task) -> Solution:
        outcome, name = task.design.outcome, self.spec.family
        groups = task.sample.groups(outcome)
        if not task.design.intercept:
            raise NbregError(f"The thresholds of {name} are its intercepts. Take out the - 1.")
        levels = Levels.of(task, name, MOST_LEVELS)
        if not (groups.ordered or np.isfinite(groups.numbers).all()):
            raise NbregError(
                f"{outcome} is text, which does not say in what order {listing(levels.texts)} "
                "come. Code them as numbers, or make the column a pd.Categorical with its "
                "categories in order. If they have no order, use family: multinomial.",
                outcome.at,
            )
        return maximise(task, _Ordered(self.link, levels), name)


class OrderedProbit(OrderedLogit):
    """The error is standard normal."""

    title, link = "Ordered probit", PROBIT
    equation, scale = "P({} > j) = Φ({} − cut[j])", "on the z scale, not changes in probability"


def _distances(rank: Array | int, indexes: Array, ancillary: Array) -> tuple[Array, Array]:
    """Return the thresholds below and above a level, less the index.

    The index has an intercept, so the first threshold is zero and the others are `ancillary`.
    """
    thresholds = np.array([-_FAR, 0, *ancillary, _FAR])
    return thresholds[rank] - indexes[:, 0], thresholds[rank + 1] - indexes[:, 0]


def _between(link: Link, low: Array, high: Array) -> Array:
    """Return F(high) − F(low), from the tail in which it keeps its digits."""
    sign = np.where(low > 0, -1, 1)
    return sign * (link.mean(sign * high) - link.mean(sign * low))


def _gradient(rank: Array | int, below: Array, above: Array, thresholds: int) -> Array:
    """Return a gradient in the index and the free thresholds, from those in the two distances."""
    free = (below * (rank == j) + above * (rank == j - 1) for j in range(2, thresholds + 2))
    return np.array([-below - above, *free]).T


@dataclass(frozen=True, kw_only=True)
class _Probability(Response):
    """The probability of the level that has this `rank`."""

    link: Link
    rank: int

    def evaluate(self, indexes: Array, ancillary: Array) -> tuple[Array, Array]:
        (low, high), density = _distances(self.rank, indexes, ancillary), self.link.slope
        gradient = _gradient(self.rank, -density(low), density(high), len(ancillary))
        return _between(self.link, low, high), gradient


class _Ordered(Distribution):
    def __init__(self, link: Link, levels: Levels) -> None:
        self.link, self.decay, self.levels = link, _DECAYS[link], levels
        self.responses = [
            _Probability(
                kind="probability", index_name=link.index_name, level=level, link=link, rank=rank
            )
            for rank, level in enumerate(levels.texts)
        ]
        cuts = link.inverse(np.cumsum(levels.counts)[:-1] / levels.counts.sum())
        self.start = -cuts[:1], cuts[1:] - cuts[0]

    def derivatives(
        self, outcome: Array, indexes: Array, ancillary: Array, rows: Rows
    ) -> Derivatives:
        rank = outcome.astype(int)
        low, high = _distances(rank, indexes, ancillary)
        probability = _between(self.link, low, high)
        below, above = -self.link.slope(low) / probability, self.link.slope(high) / probability
        # These are minus the second derivatives in the lower distance, the upper one, and both.
        lower, upper = below * (below + self.decay(low)), above * (above + self.decay(high))
        both = below * above
        information = {(0, 0): lower + upper + 2 * both}
        for j in range(1, len(ancillary) + 1):
            is_upper, is_lower = rank == j, rank == j + 1
            information[0, j] = -(upper + both) * is_upper - (lower + both) * is_lower
            information[j, j] = upper * is_upper + lower * is_lower
            if j > 1:
                information[j - 1, j] = both * is_upper
        scores = _gradient(rank, below, above, len(ancillary))
        return Derivatives(np.log(probability), scores, information)

    def rows(self, columns: Sequence[Regressor]) -> Sequence[Regressor]:
        meanings = (
            f"This is the threshold that x′β plus the error passes between {lower} and {upper}."
            for lower, upper in pairwise(self.levels.texts)
        )
        cuts = (Regressor(f"cut[{j}]", Term(()), meaning=m) for j, m in enumerate(meanings, 1))
        return [*columns[1:], *cuts]

    def reported(self, parameters: Estimates) -> Estimates:
        """Drop the intercept, and take it from every threshold."""
        identity = np.eye(len(parameters.values))
        first_free = len(identity) - (len(self.levels.texts) - 2)
        cuts = np.vstack([0 * identity[0], identity[first_free:]]) - identity[0]
        change = np.vstack([identity[1:first_free], cuts])
        return parameters.transform([], change @ parameters.values, change)

    def notes(self, label: Label) -> Iterator[str]:
        yield f"The outcome's levels are, from the lowest, {listing(self.levels.texts, most=12)}."
        yield from self.levels.notes()
