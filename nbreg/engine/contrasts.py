"""A regression on fixed effects and covariates, whose contrasts are weighted sums of the rows."""

from collections.abc import Callable, Sequence

import numpy as np

from nbreg.engine.blocked import Array, add_by_group
from nbreg.engine.crossed import Crossed
from nbreg.engine.qr import upper
from nbreg.engine.rank import Basis, independent

_ABSORBED = 1e-7  # the share of a column that may be left when the effects absorb it


class EffectsRegression:
    """Least squares on the `fitted` rows, which predicts the other rows too.

    `codes` has each row's level of each of two or more effects, and `covariates` a column each.
    """

    def __init__(
        self, codes: Sequence[Array], covariates: Array, weights: Array, fitted: Array | None = None
    ) -> None:
        rows = slice(None) if fitted is None else np.flatnonzero(fitted)
        self.codes = [code.astype(np.intp, copy=False) for code in codes]
        self.sizes = [int(code.max()) + 1 for code in codes]
        self.weights = weights if fitted is None else weights * fitted
        self.solver = Crossed([code[rows] for code in self.codes], self.sizes, weights[rows])
        self.centred = centred = covariates - covariates.mean(axis=0)
        self._noise = _ABSORBED * np.sqrt(weights @ np.square(centred))
        self._noise += 1e-13 * np.sqrt(weights @ np.square(covariates))
        self._covariate_tables = self._effects_of(centred)
        self._within = centred - self._spread(self._covariate_tables, slice(None))
        self.kept, _, self._inverse = self._basis(self.weights)
        """The places of the covariates that are not collinear."""
        self._q = self._within[:, self.kept] @ self._inverse

    @property
    def rank(self) -> int:
        return self.solver.rank + len(self.kept)

    def _basis(self, weights: Array) -> Basis:
        if not self._within.size:
            return Basis([], np.zeros((0, 0)), np.zeros((0, 0)))
        return independent(upper(self._within * np.sqrt(weights)[:, None]), self._noise)

    def unpredictable(self, weights: Array) -> list[int]:
        """List the covariates that are collinear in the fitted rows, but not in all rows."""
        if len(self.kept) == self._within.shape[1]:
            return []
        return [place for place in self._basis(weights).kept if place not in self.kept]

    def _spread(self, tables: Sequence[Array], rows: slice | Array) -> Array:
        parts = (table.take(code[rows], 0) for table, code in zip(tables, self.codes, strict=True))
        return sum(parts, np.zeros(()))

    def _effects_of(self, columns: Array) -> list[Array]:
        """Return each effect's coefficients in the regressions of these columns on the effects."""
        sums = [np.zeros((columns.shape[1], size)) for size in self.sizes]
        for total, code in zip(sums, self.codes, strict=True):
            add_by_group(total, code, columns * self.weights[:, None])
        sums = [total.T for total in sums]
        return self.solver.solve(sums) if columns.size else sums

    def residuals(self, outcome: Array) -> Array:
        """Return the outcome less its prediction, in all rows."""
        centred = outcome - outcome.mean()
        within = centred - self._spread(self._effects_of(centred[:, None]), slice(None))[:, 0]
        return within - self._q @ ((self.weights * within) @ self._q)

    def slopes(self, outcome: Array) -> Array:
        """Return the coefficients of the covariates that are kept."""
        return self._inverse @ ((self.weights * (outcome - outcome.mean())) @ self._q)

    def effects(self, outcome: Array) -> list[Array]:
        """Return each effect's coefficients. Only their contrasts are unique."""
        rest = outcome - outcome.mean() - self.centred[:, self.kept] @ self.slopes(outcome)
        return [table[:, 0] for table in self._effects_of(rest[:, None])]

    def slope_weights(self, places: Sequence[int], rows: slice | Array) -> Array:
        """Return the weight of these rows' outcomes in the coefficient of each covariate."""
        inverse = self._inverse[[self.kept.index(place) for place in places]]
        return (self._q[rows] * self.weights[rows, None]) @ inverse.T

    def contrast_weights(
        self, on_levels: Sequence[Array], on_covariates: Array
    ) -> Callable[[slice | Array], Array]:
        """Return what gives the weight of any rows' outcomes in contrasts of the coefficients.

        Each array has a column for each contrast: its multipliers of an effect's levels, or of
        the covariates less their means. The fitted rows must identify the contrasts.
        """
        tables = [np.ascontiguousarray(table) for table in self.solver.solve(on_levels)]
        pairs = zip(self._covariate_tables, on_levels, strict=True)
        left = on_covariates - sum(table.T @ multipliers for table, multipliers in pairs)
        on_basis = self._inverse.T @ left[self.kept]

        def of_rows(rows: slice | Array) -> Array:
            weights = self._spread(tables, rows)
            if self.kept:
                weights += self._q[rows] @ on_basis
            weights *= self.weights[rows, None]
            return weights

        return of_rows
