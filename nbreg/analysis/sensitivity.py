"""`sensitivity`: how strong an unobserved variable must be to explain a coefficient away.

After Cinelli and Hazlett, "Making sense of sensitivity" (2020). A variable's strength is the pair
of its partial R² with the regressor and with the outcome.
"""

import numpy as np
import pandas as pd

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.answers.verdicts import size_text
from nbreg.analysis.coefficients.partialling import (
    others_phrase,
    read_slopes,
    unexplained_variation,
)
from nbreg.display import numbers
from nbreg.display.table import Cell, Paragraph, Part, Report, Table
from nbreg.engine.blocked import Array
from nbreg.errors import NbregError, listing
from nbreg.fitting import Fit
from nbreg.inference.distributions import t_critical
from nbreg.language.parser import Parser
from nbreg.tables.estimates import digits_of
from nbreg.tables.naming import naming_of, row_labels

_BENCHMARKS = 3


def sensitivity(fit: Fit, text: str) -> Answer:
    """Say which way an unobserved variable would bias a coefficient, and how strong it must be.

    With f = |t|/√df, `partial_r2` = f²/(1 + f²) and `robustness_value` = (√(f⁴ + 4f²) − f²)/2:
    a variable that explains this share of what is left of both regressor and outcome can take
    the estimate to zero. t is the classical one under any `se`, since these are identities of
    least squares. `robustness_value_alpha`, the share that takes away significance, needs
    classical errors and is otherwise missing.
    """
    places = Parser.read(text, lambda parser: read_slopes(parser, fit))
    if len(places) > 1:
        names = listing((fit.columns[position].name for position in places), "or")
        raise NbregError(f"sensitivity is about one coefficient. Name {names}.")
    if fit.solution.is_perfect or fit.df_resid < 2:
        raise NbregError("The model leaves nothing over for an unobserved variable to explain.")
    (place,) = places
    f = abs(_cohens_f(fit)[place])
    alpha = _to_insignificance(f, fit) if fit.variance.is_classical else np.nan
    row = {"estimate": fit.estimates.values[place], "partial_r2": f**2 / (1 + f**2)}
    row |= {"robustness_value": _robustness(f), "robustness_value_alpha": alpha}
    frame = pd.DataFrame([row], [fit.columns[place].name])
    return Answer(frame, lambda: _report(fit, place, row))


def _cohens_f(fit: Fit) -> Array:
    """Return Cohen's f for each coefficient, which is its classical t over √df."""
    return fit.estimates.values * np.sqrt(unexplained_variation(fit) / fit.statistics["ss_resid"])


def _robustness(f: float) -> float:
    """Return the robustness value (√(f⁴ + 4f²) − f²)/2, in a form that loses no digits."""
    return 2 * f / (f + np.hypot(f, 2))


def _to_insignificance(f: float, fit: Fit) -> float:
    """Return the share that a variable must explain to take away significance.

    Past f = 1/f*, the weakest such variable explains less of the outcome than of x.
    """
    df = fit.df_resid - 1
    critical = t_critical((1 - fit.spec.level) / 2, df) / np.sqrt(df)
    if f > max(critical, 1 / critical):
        return (f**2 - critical**2) / (1 + f**2)
    return _robustness(max(f - critical, 0))


def _bounds(fit: Fit, place: int) -> list[tuple[int, float, float, float]]:
    """Bound the bias from an unobserved variable that is as strong as each other regressor.

    A bound holds the regressor's place, the partial R² with x and with the outcome, and the bias.
    """
    (_, units), f = fit.estimates.directions, _cohens_f(fit)
    scale = np.sqrt(fit.statistics["ss_resid"] / unexplained_variation(fit)[place])
    focal, bounds = set(fit.columns[place].term.variables), []
    for other, shared in enumerate((units @ units[place]) ** 2):
        variables = set(fit.columns[other].term.variables)
        if variables and not variables & focal and shared < 0.5:
            with_x = shared / (1 - shared)
            with_y = min(f[other] ** 2 * (1 + with_x) / (1 - with_x), 1)
            bounds.append((other, with_x, with_y, scale * np.sqrt(with_y * with_x / (1 - with_x))))
    return sorted(bounds, key=lambda bound: -bound[3])[:_BENCHMARKS]


def _report(fit: Fit, place: int, row: dict[str, float]) -> Report:
    """Say which way the bias would go and how strong its cause must be, with benchmarks."""
    x, y = row_labels(fit, [place])[0].text, naming_of(fit).of(fit.design.outcome)
    estimate, alpha = row["estimate"], row["robustness_value_alpha"]
    strength = (
        f"To take the estimate of {numbers.text(estimate)} to zero, it must explain "
        f"{row['robustness_value']:.1%} of what {others_phrase(fit)} leave of {x}, and as much of "
        f"what the model leaves of {y}: the robustness value. "
    )
    at_level = f"at the {size_text(fit)} level"
    if alpha > 0:
        strength += f"With {alpha:.1%} of each it can take away significance {at_level}. "
    elif alpha == 0:
        strength += f"Even without it the estimate is not significant {at_level}. "
    strength += (
        f"If it explained all that is left of {y}, {row['partial_r2']:.1%} of {x} would do: the "
        "partial R²."
    )
    direction = (
        f"If it goes with {x} and {y} in the same direction, the estimate is too high; if in "
        "opposite directions, too low. If it is unrelated to either, there is no bias."
    )
    parts: list[Part] = [Paragraph(direction, "Which way"), Paragraph(strength, "How strong")]
    if bounds := _bounds(fit, place):
        parts.append(_benchmark_table(fit, estimate, bounds, x, y))
    return Report(parts, f"Could an unobserved variable explain the coefficient of {x}?")


def _benchmark_table(
    fit: Fit, estimate: float, bounds: list[tuple[int, float, float, float]], x: str, y: str
) -> Table:
    """Tabulate the worst estimate for a variable as strong as each of some regressors."""
    labels = row_labels(fit, [place for place, *_ in bounds])
    rows = [
        [
            label,
            *(Cell(f"{share:.1%}", share) for share in shares),
            numbers.number(estimate - np.sign(estimate) * bias, digits_of(fit)),
        ]
        for label, (_, *shares, bias) in zip(labels, bounds, strict=True)
    ]
    header = ["As strong as", f"Share of {x}", f"Share of {y}", "Estimate, at worst"]
    note = (
        "Cinelli and Hazlett's bounds for the regressors that would matter most. They do not say "
        "whether such a variable exists."
    )
    return Table([list(map(Cell, header))], [rows], notes=[note])
