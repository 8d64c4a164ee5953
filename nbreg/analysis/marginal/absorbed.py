"""Predictions that include absorbed fixed effects. They have no standard errors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nbreg.analysis.marginal.averages import average
from nbreg.analysis.marginal.variables import Cases
from nbreg.design.rows import Rows
from nbreg.engine.absorb import absorb
from nbreg.engine.blocked import Array, BlockedMatrix, times
from nbreg.errors import NbregError, listing
from nbreg.fitting import Fit
from nbreg.language.functions import free_variables
from nbreg.sources.columns import as_labels

_TOLERANCE = 1e-5


@dataclass(eq=False)
class AbsorbedPredictor:
    """This predicts the mean outcome of rows whose levels the sample has.

    Some sums of coefficients and effects can change with no change in the fit, as where the
    effects absorb a regressor. Each such sum is a *probe*. In the sample a probe is an exact
    function of the levels, and a new row has a unique prediction only if it keeps to that function.
    """

    fit: Fit

    def means(self, rows: Rows) -> Array:
        """Return each row's mean, or NaN if it has a new level or no unique prediction."""
        codes, matrix = self._codes(rows), self.fit.design.matrix(rows)
        is_known = (np.array(codes) >= 0).all(axis=0) & ~self._breaches(matrix, codes).any(axis=1)
        return np.where(is_known, self._unchecked_means(rows, matrix, codes), np.nan)

    def averages(self, cases: Cases, varies: bool) -> Array:
        """Average the means for each case. Refuse levels that are new, and means not unique."""
        fit = self.fit

        def measure(rows: Rows, _: Array) -> list[Array]:
            codes, matrix = self._codes(rows), fit.design.matrix(rows)
            is_new, breaches = np.array(codes).T < 0, self._breaches(matrix, codes)
            return [self._unchecked_means(rows, matrix, codes), 1.0 * is_new, 1.0 * breaches]

        for effect in fit.spec.formula.effects:
            if not free_variables([effect.key], cases.values):
                cases.rows(fit).codes(effect.key)  # It names a level that the sample lacks.
        means, new, breached = average(fit, cases, measure, varies)
        effects = [effect.label for effect in fit.spec.formula.effects]
        if new.any():
            case, place = np.argwhere(new)[0]
            raise NbregError(
                f"With {cases.names[case]}, some rows would have a level of {effects[place]} that "
                "the sample lacks. Give all its variables, or pick the rows with where."
            )
        if breached[:, :-1].any():
            name = fit.design.columns[fit.omitted_places[np.argwhere(breached[:, :-1])[0, 1]]].name
            raise NbregError(
                f"The prediction depends on the coefficient of {name}, which is omitted: "
                f"{fit.omitted[name]}. Give values that go together as they do in the sample."
            )
        if breached.any():
            raise NbregError(
                f"No chain of rows in the sample links those levels of {listing(effects)}, so the "
                "sum of their effects is unknown. Give levels that are linked."
            )
        return means

    def _unchecked_means(self, rows: Rows, matrix: Array, codes: list[Array]) -> Array:
        index = times(matrix, self.fit.beta) + _sum_by_level(self.fit.fixed_effects, codes)
        index += self.fit.design.offsets(rows)
        return self.fit.response.evaluate(index[:, None], self.fit.ancillary)[0]

    def _codes(self, rows: Rows) -> list[Array]:
        keys = (effect.key for effect in self.fit.spec.formula.effects)
        return [self.fit.sample.groups(key).places(as_labels(rows.column(key))) for key in keys]

    @cached_property
    def _arbitrary_effects(self) -> list[Array]:
        """A value for each level. Their sum is the probe for levels that no rows link."""
        generator = np.random.default_rng(0)
        return [generator.normal(size=len(values)) for values in self.fit.fixed_effects]

    def _probes(self, matrix: Array, codes: list[Array]) -> Array:
        """Return a column for each omitted coefficient, and a last one for the levels."""
        omitted = times(matrix, self.fit.unidentified)
        return np.column_stack([omitted, _sum_by_level(self._arbitrary_effects, codes)])

    @cached_property
    def _probes_by_level(self) -> tuple[list[Array], Array]:
        """Each effect's part in each probe, and the probes' standard deviations."""
        fit, problem = self.fit, self.fit.solution.problem

        def fill(rows: Rows, out: Array) -> Array:
            codes = [rows.codes(effect.key) for effect in problem.effects]
            out[:, 0], out[:, 1:] = 1, self._probes(fit.design.matrix(rows), codes)
            return np.ones(rows.n)  # Any weights give the same exact fit.

        matrix = BlockedMatrix(fit.sample, len(fit.aliases) + 2, fill)
        absorbed = absorb(matrix, problem.effects, problem.all_rows)
        return list(absorbed.coefficients), np.sqrt(absorbed.between[1:] / absorbed.total_weight)

    def _breaches(self, matrix: Array, codes: list[Array]) -> Array:
        """Mark for each row and probe whether the row departs from the sample's pattern."""
        if len(codes) == 1 and not self.fit.aliases:
            return np.zeros((len(matrix), 1), bool)
        by_level, spreads = self._probes_by_level
        gaps = np.abs(self._probes(matrix, codes) - _sum_by_level(by_level, codes))
        sizes = np.pad(times(np.abs(matrix), np.abs(self.fit.unidentified)), [(0, 0), (0, 1)])
        return gaps > _TOLERANCE * (spreads + sizes / 10)


def _sum_by_level(tables: list[Array], codes: list[Array]) -> Array:
    """Add up for each row what the tables hold for its levels."""
    return np.sum([table[places] for table, places in zip(tables, codes, strict=True)], axis=0)
