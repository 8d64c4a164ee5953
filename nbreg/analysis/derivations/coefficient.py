"""A coefficient by partialling out, then its standard error, test and interval."""

import numpy as np

from nbreg.analysis.coefficients.partialling import left_over
from nbreg.analysis.derivations.working import Working
from nbreg.design.rows import Rows
from nbreg.display import numbers
from nbreg.engine.blocked import Array
from nbreg.errors import listing
from nbreg.fitting import Fit
from nbreg.inference.covariance import Covariance
from nbreg.inference.distributions import t_critical, t_tail
from nbreg.tables.naming import naming_of, row_labels


def derive_coefficient(working: Working, place: int) -> None:
    """Work out the row of the table for this place of `fit.estimates`."""
    fit = working.fit
    labels = row_labels(fit, range(len(fit.columns)))
    name, outcome = labels[place].text, naming_of(fit).of(fit.design.outcome)
    regressor = name if fit.columns[place].term.factors else "a column of ones"
    outcome += " less the offset" if fit.spec.formula.offsets else ""
    rest = [
        label.text if column.term.factors else "a constant"
        for label, column in zip(labels, fit.columns, strict=True)
        if column != fit.columns[place]
    ]
    rest += [f"the {effect.label} fixed effects" for effect in fit.spec.formula.effects]
    how = f"There is nothing to partial out, so x̃ is {regressor} and ỹ is {outcome}."
    if rest:
        how = f"Regress {regressor} on {listing(rest)}, and call the residuals x̃. Do the same "
        how += f"for {outcome}, and call them ỹ."
    lead = f"The coefficient of {name}" if fit.columns[place].term.factors else "The intercept"
    working.say(f"{how} The coefficient is the slope of ỹ on x̃.", lead)
    products, squares = _partialled_sums(fit, place)
    working.step("sum_xy", "Σx̃ỹ", products)
    working.step("sum_xx", "Σx̃²", squares)
    estimate = working.step("estimate", "β̂", products / squares, "[{Σx̃ỹ} / {Σx̃²}]")
    if np.isnan(fit.estimates.std_errors[place]):
        working.say("The residuals cannot show the noise in it, so it has no standard error.")
    elif type(fit.covariance) is not Covariance:  # It has tests and intervals of its own.
        working.say(
            f"The rest of its row comes from {fit.variance.phrase()}, which have no short formula."
        )
    else:
        _test_and_interval(working, estimate, _standard_error(working, place, squares))


def _partialled_sums(fit: Fit, place: int) -> tuple[float, float]:
    """Return Σx̃ỹ and Σx̃², from a QR decomposition with the regressor after all the others."""
    columns = fit.r_factor
    outcome = fit.solution.parameters.slopes[0]
    reordered = np.column_stack([np.delete(columns, place, axis=1), columns[:, place], outcome])
    regressor_left, outcome_left = np.linalg.qr(reordered)[1][-1, -2:]
    scale = fit.n / fit.solution.total_weight
    return scale * regressor_left * outcome_left, scale * regressor_left**2


def _standard_error(working: Working, place: int, squares: float) -> float:
    """Work out the standard error from Σx̃², which is `squares`, and return it."""
    fit, lead = working.fit, "Its standard error"
    if fit.variance.is_classical:
        working.say("The residuals û of the whole model estimate the error variance.", lead)
        ssr, df = working.sum_of_squared_residuals(), working.degrees_of_freedom()
        sigma2 = working.step("sigma2", "σ̂²", ssr / df, "[{SSR} / {df}]")
        variance = working.step("variance", "Var", sigma2 / squares, "[{σ̂²} / {Σx̃²}]")
    elif fit.variance.is_white:
        working.say(
            f"With {fit.variance.phrase()}, each squared residual û² of the whole model stands for "
            "the variance of its own row's error."
            + (
                " Each x̃û is multiplied by its weight before it is squared."
                if fit.is_weighted
                else ""
            ),
            lead,
        )
        variance = working.step("sum_xxuu", "Σx̃²û²", _squared_scores(fit, place)) / squares**2
        formula = "[{Σx̃²û²} / ({Σx̃²})²]"
        if fit.covariance.scale != 1:
            correction = fit.n / working.degrees_of_freedom()
            working.say("The factor m makes up for residuals being smaller than the errors.")
            variance *= working.step("correction", "m", correction, "[{n} / {df}]")
            formula = "{m} × " + formula
        working.step("variance", "Var", variance, formula)
    else:
        working.say(
            f"The model has {fit.variance.phrase()}. This one is taken from the table, as only "
            "classical, HC0 and HC1 errors are worked out.",
            lead,
        )
        return working.step("std_error", "se", fit.estimates.std_errors[place])
    return working.step("std_error", "se", np.sqrt(variance), "√{Var}")


def _squared_scores(fit: Fit, place: int) -> float:
    """Return Σx̃²û² over the observations, which takes a pass over the data."""

    def total(rows: Rows) -> Array:
        scores = fit.weights(rows) * left_over(fit, place, rows)[:, 0] * fit.residuals(rows)
        return rows.total(scores**2) if fit.sample.needs.frequency else np.sum(scores**2)

    return float(fit.sample.reduce(total))


def _test_and_interval(working: Working, estimate: float, error: float) -> None:
    """Work out t, its p-value and the interval."""
    covariance, level = working.fit.covariance, working.fit.spec.level
    df, clusters = covariance.df, covariance.clusters
    reason = (
        ", one less than the number of clusters" if clusters and df == clusters.size - 1 else ""
    )
    working.say(
        f"If the true coefficient is zero, t is a draw of T, which has a t distribution with "
        f"{df:,.0f} degrees of freedom{reason}.",
        "Its test",
    )
    t = working.step("statistic", "t", estimate / error, "[{β̂} / {se}]")
    working.step("p_value", "p", float(2 * t_tail(abs(t), df)), "2 × P(T > |{t}|)")
    share = numbers.percent(level)
    working.say(f"T lies between −c and c with a probability of {share}.", f"Its {share} interval")
    critical = working.step("critical", "c", t_critical((1 - level) / 2, df))
    working.step("conf_low", "lower end", estimate - critical * error, "{β̂} − {c} × {se}")
    working.step("conf_high", "upper end", estimate + critical * error, "{β̂} + {c} × {se}")
