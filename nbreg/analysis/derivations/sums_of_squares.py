"""What follows from sums of squares: R², adjusted R² and the F test."""

from nbreg.analysis.coefficients.hypotheses import Hypothesis
from nbreg.analysis.coefficients.restricted import restricted_step
from nbreg.analysis.derivations.working import Working
from nbreg.errors import NbregError, listing
from nbreg.inference.distributions import Statistic


def derive_r2(working: Working) -> None:
    """Work out R² and adjusted R²."""
    fit = working.fit
    has_constant = fit.solution.spans_constant
    outcome = "the outcome less the offset" if fit.spec.formula.offsets else "the outcome"
    centre = "its mean" if has_constant else "zero, as the model has no intercept"
    working.say(
        f"SST is the variation of y, {outcome}, about {centre}. SSR is the part of it that is "
        "left in the residuals û.",
        "R²",
    )
    total = fit.statistics["ss_total"]
    working.step("ss_total", "SST", total, "Σ(y − ȳ)²" if has_constant else "Σy²")
    unexplained = working.sum_of_squared_residuals() / total
    working.step("r2", "R²", 1 - unexplained, "1 − [{SSR} / {SST}]")
    working.say("Each sum of squares is divided by its degrees of freedom.", "Adjusted R²")
    adjusted = 1 - unexplained * (fit.n - has_constant) / working.degrees_of_freedom()
    df_total = "({n} − 1)" if has_constant else "{n}"
    working.step("adj_r2", "adjusted R²", adjusted, "1 − [{SSR}/{df} / {SST}/" + df_total + "]")


def derive_f(working: Working, hypothesis: Hypothesis) -> None:
    """Work out the F test from the sums of squared residuals with and without the restrictions."""
    fit, restrictions = working.fit, hypothesis.restrictions
    if hypothesis.side or hypothesis.method not in ("", "f") or not hypothesis.is_linear:
        raise NbregError(
            "derive works out the F test of linear equalities, as in derive: a = b = 0. Ask test "
            "for this hypothesis."
        )
    if not fit.variance.is_classical:
        raise NbregError(
            "Two sums of squares give the F test only under classical errors, and this model has "
            f"{fit.variance.phrase()}. Ask test, or fit it with se: classical."
        )
    if fit.solution.is_perfect:
        raise NbregError("The fit is perfect, so there is no residual variance to divide by.")
    step = restricted_step(hypothesis.gap(fit)[0])[0]
    rise = float(step @ step) * fit.n / fit.solution.total_weight
    working.say(
        "The model leaves the sum of squared residuals SSR. Fitted to the same rows under the q "
        "restrictions, it leaves SSR₀.",
        f"The F test of {listing(restrictions, most=12)}",
    )
    ssr = working.sum_of_squared_residuals()
    working.step("ss_restricted", "SSR₀", ssr + rise)
    count = len(restrictions)
    working.step("restrictions", "q", count)
    df = working.degrees_of_freedom()
    working.say("F sets the loss of fit for each restriction against the error variance.")
    f = working.step(
        "statistic", "F", rise / count / (ssr / df), "[({SSR₀} − {SSR})/{q} / {SSR}/{df}]"
    )
    working.say(
        f"If the restrictions hold, F is a draw of X, which has an F distribution with {count} "
        f"and {df:,.0f} degrees of freedom."
        + (" With one restriction, F is the square of t." if count == 1 else "")
    )
    working.step("p_value", "p", Statistic(f, "F", count, df).p_value, "P(X > {F})")
