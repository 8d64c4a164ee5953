"""The distribution of the Dickey-Fuller and Engle-Granger statistics in large samples.

The coefficients are from MacKinnon (1994), "Approximate asymptotic distribution functions for
unit-root and cointegration tests", Journal of Business and Economic Statistics 12, 167-176.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyder, polyval
from scipy import special

from nbreg.inference.distributions import Statistic
from nbreg.inference.estimates import Array

MOST_SERIES = 6

# For each number of deterministic terms, a row for each number of series. Φ⁻¹(p) is a quadratic
# in τ up to the row's first number, and a cubic above it. Their coefficients follow, lowest first.
_CURVES = (
    (  # none
        (-1.04, 0.6344, 1.2378, 0.032496, 0.4797, 0.93557, -0.06999, 0.033066),
        (-1.53, 1.9129, 1.3857, 0.035322, 1.5578, 0.8558, -0.2083, -0.033549),
        (-2.68, 2.7648, 1.4502, 0.034186, 2.2268, 0.68093, -0.32362, -0.054448),
        (-3.09, 3.4336, 1.4835, 0.0319, 2.7654, 0.64502, -0.30811, -0.044946),
        (-3.07, 4.0999, 1.5533, 0.0359, 3.2684, 0.68051, -0.26778, -0.034972),
        (-3.77, 4.5388, 1.5344, 0.029807, 3.7268, 0.7167, -0.23648, -0.028288),
    ),
    (  # a constant
        (-1.61, 2.1659, 1.4412, 0.038269, 1.7339, 0.93202, -0.12745, -0.010368),
        (-2.62, 2.92, 1.5012, 0.039796, 2.1945, 0.64695, -0.29198, -0.042377),
        (-3.13, 3.4699, 1.4856, 0.03164, 2.5893, 0.45168, -0.36529, -0.050074),
        (-3.47, 3.9673, 1.4777, 0.026315, 3.0387, 0.45452, -0.33666, -0.041921),
        (-3.78, 4.5509, 1.5338, 0.029545, 3.5049, 0.52098, -0.29158, -0.033468),
        (-3.93, 5.1399, 1.6036, 0.034445, 3.9489, 0.58933, -0.25359, -0.02721),
    ),
    (  # a constant and a trend
        (-2.89, 3.2512, 1.6047, 0.049588, 2.5261, 0.61654, -0.37956, -0.060285),
        (-3.19, 3.6646, 1.5419, 0.036448, 2.85, 0.5272, -0.36622, -0.051695),
        (-3.5, 4.0983, 1.5173, 0.029898, 3.221, 0.5255, -0.32685, -0.041501),
        (-3.65, 4.5844, 1.5338, 0.028796, 3.652, 0.59758, -0.27483, -0.032081),
        (-3.8, 5.0722, 1.5634, 0.029472, 4.0712, 0.66428, -0.23464, -0.02546),
        (-4.36, 5.53, 1.5914, 0.030392, 4.4735, 0.71757, -0.20681, -0.021196),
    ),
    (  # those and the trend's square
        (-3.21, 4.0003, 1.658, 0.048288, 3.0778, 0.49529, -0.41477, -0.059359),
        (-3.51, 4.3534, 1.6016, 0.037947, 3.4713, 0.5967, -0.32507, -0.042286),
        (-3.81, 4.7343, 1.5768, 0.032396, 3.8637, 0.67852, -0.26286, -0.031381),
        (-3.83, 5.214, 1.6077, 0.033449, 4.2736, 0.76199, -0.21534, -0.024026),
        (-4.12, 5.6481, 1.6274, 0.033455, 4.6679, 0.82618, -0.1822, -0.019147),
        (-4.63, 5.9296, 1.5929, 0.028223, 5.0009, 0.83735, -0.16994, -0.016928),
    ),
)


@dataclass(frozen=True)
class Tau(Statistic):
    """The t ratio of a series' last level in a regression of its change. Low values reject."""

    series: int = 1
    """The number of series that have a unit root under the null."""
    deterministic: int = 1
    """How many of a constant, a trend and its square the regression allows for."""

    @property
    def _curves(self) -> tuple[float, Array, Array]:
        """Return where the two polynomials join, and the coefficients of each."""
        joint, *coefficients = _CURVES[self.deterministic][self.series - 1]
        return joint, np.array(coefficients[:3]), np.array(coefficients[3:])

    @property
    def p_value(self) -> float:
        joint, low, high = self._curves
        # Far out in either tail the polynomials turn back, so p stays at its value there.
        turns = [root for root in _real_roots(polyder(high)) if root > joint]
        tau = np.clip(self.value, _real_roots(polyder(low))[0], min(turns, default=np.inf))
        return float(special.ndtr(polyval(tau, low if tau <= joint else high)))

    def critical(self, alpha: float) -> float:
        (joint, low, high), quantile = self._curves, special.ndtri(alpha)
        curve = low if quantile <= polyval(joint, low) else high
        roots = _real_roots(np.array([curve[0] - quantile, *curve[1:]]))
        return min(roots, key=lambda root: abs(root - joint))

    @property
    def name(self) -> str:
        return "τ"


def _real_roots(coefficients: Array) -> list[float]:
    return [float(root.real) for root in np.roots(coefficients[::-1]) if not root.imag]
