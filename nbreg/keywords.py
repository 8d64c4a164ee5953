"""The options of a cell as typed Python keywords."""

from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter, signature
from typing import Any, Literal, TypedDict, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


class Options(TypedDict, total=False):
    """The keywords that `regress`, `Model`, `update` and `compare` take.

    Each takes the text of its line in a cell, or the natural Python value. None is the default.

    Args:
        se: The standard errors: "classical", "robust", "hc3", "cluster firm", "hac 4" and others.
        where: The condition that rows must meet: "age < 65".
        weights: An expression such as "1/inc"; "sampling w" for a survey; "frequency n" for
            counts of identical rows; or "fgls" to estimate the weights.
        center: The values at which other coefficients are read: {"educ": 12, "exper": "mean"}.
        base: The base group of each category: {"job": "clerk"}.
        reliability: The share of a regressor's variance that is not noise: {"educ": 0.8}.
        panel: The columns of the unit and of the time: "firm, year".
        time: The column of the time, for a single series.
        family: The kind of model: "linear", "logit", "probit", "poisson" and others.
        serial: "ar1" models the errors as an AR(1), by Prais and Winsten's estimator.
        did: The estimator for a staggered treatment: "imputation", "callaway-santanna",
            "callaway-santanna never" or "sun-abraham".
        limits: Where a Tobit's outcome is censored from below and above: (0, 100) or (None, 100).
        censored: The rows that a Tobit takes as censored from above at their value: "cens == 1".
        quantile: The quantile of the outcome to model, such as 0.5. Several give a column each.
        selection: Who is selected, and on what, for Heckman's two steps: "inlf ~ educ + kids".
        bandwidth: How far from the cutoff of a `jump` its lines reach: 5, or (5, 8) to give the
            bias correction its own. The default minimises the mean squared error.
        sample: "common" fits all formulas to the same rows, and "own" fits each to all it can use.
        by: The column whose groups each get a column of the table: "region", or "region, all".
        adjust: How p-values are adjusted over the columns: "holm", "bh" or "romano-wolf".
        draws: The number of draws for a bootstrap.
        seed: The seed of those draws.
        level: The confidence level, 0.95 by default.
        stars: The p-values that earn stars, or False for no stars.
        show: What the table has: "se", "t", "p", "ci", "mean", "effects" or "ratios".
        labels: The names that the table gives to variables: {"educ": "Schooling"}.
        keep: The only terms that the table shows.
        drop: The terms that the table leaves out.
        digits: The number of digits that the table shows.
        decimals: The number of decimals in every cell of the table, in place of `digits`.
        title: The title of the table.
        notes: Your own sentences under the table, or False for no notes at all.

    >>> shared: nbreg.Options = {"se": "robust", "level": 0.9}
    >>> nbreg.regress("wage ~ educ", "wage1", **shared)
    """

    se: str | None
    where: str | None
    weights: str | None
    center: str | Sequence[str] | Mapping[str, float | str] | None
    base: str | Mapping[str, object] | None
    reliability: str | Mapping[str, float] | None
    panel: str | Sequence[str] | None
    time: str | None
    family: str | None
    serial: Literal["ar1"] | None
    did: str | None
    limits: str | Sequence[float | None] | None
    censored: str | None
    quantile: float | str | Sequence[float] | None
    selection: str | None
    bandwidth: str | float | Sequence[float] | None
    sample: Literal["own", "common"] | None
    by: str | Sequence[str] | None
    adjust: Literal["holm", "bh", "romano-wolf"] | None
    draws: int | str | None
    seed: int | str | None
    level: float | str | None
    stars: str | float | Sequence[float] | Literal[False] | None
    show: str | Sequence[str] | None
    labels: str | Mapping[str, str] | None
    keep: str | Sequence[str] | None
    drop: str | Sequence[str] | None
    digits: int | str | None
    decimals: int | str | None
    title: str | None
    notes: str | Sequence[str] | Literal[False] | None


def lists_options(function: Function) -> Function:
    """Make `help`, Shift-Tab and Tab show each option in place of the function's `**options`."""
    written = signature(function)
    *leading, _ = written.parameters.values()
    options = [
        Parameter(key, Parameter.KEYWORD_ONLY, default=None) for key in Options.__annotations__
    ]
    vars(function)["__signature__"] = written.replace(parameters=[*leading, *options])
    return function
