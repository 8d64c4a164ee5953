"""An example of each estimator and feature, and the table of which go together."""

import re

from nbreg.fitting.support import obstacle
from nbreg.language.cells import parse
from nbreg.language.spec import Spec
from nbreg.registry import NEEDS, VARIANCES
from nbreg.variance import variance_of

RIGHT = "d*x + x^2 + v"
MODELS = {
    "least squares": f"y ~ {RIGHT}",
    "fixed effects": f"y ~ {RIGHT} | firm",
    "2SLS": f"y ~ {RIGHT} | e ~ z + z^2",
    "logit": f"yes ~ {RIGHT}\nfamily: logit",
    "probit": f"yes ~ {RIGHT}\nfamily: probit",
    "Poisson": f"times ~ {RIGHT}\nfamily: poisson",
    "ordered logit": f"grade ~ {RIGHT}\nfamily: ordered logit",
    "ordered probit": f"grade ~ {RIGHT}\nfamily: ordered probit",
    "random effects": f"y ~ {RIGHT} | random(firm)",
    "Prais-Winsten": f"y ~ {RIGHT}\nserial: ar1\npanel: firm, year",
    "multinomial": f"grade ~ {RIGHT}\nfamily: multinomial",
    "negative binomial": f"times^2 ~ {RIGHT}\nfamily: negbin",
    "Tobit": f"y ~ {RIGHT}\nfamily: tobit",
    "discontinuity": f"y ~ jump(z, 0) + {RIGHT}\nbandwidth: 1.5",
    "reliability": f"y ~ {RIGHT}\nreliability: v = 0.9",
    "quantile": f"y ~ {RIGHT}\nquantile: 0.4",
    "selection": f"y ~ {RIGHT}\nselection: e > 0 ~ x + z",
}
"""An example of each estimator. The tests run every pair of the table on these."""
STAGGERED = {
    f"did: {method}": f"y ~ event(law, -2, 2) + x\npanel: firm, year\ndid: {method}"
    for method in ("imputation", "sun-abraham", "callaway-santanna")
}
"""The same for the estimators that need a staggered treatment in the data."""
ARGUMENTS = {
    "weights": "w",
    "test": "d = d:x = 0",
    "estimate": "v / x",
    "chow": "v > 0",
    "versus": ". ~ . + w",
    "effect": "x",
    "turning": "x at d = 0",
    "crossing": "d over x",
    "predict": "x = 1",
    "partial": "v",
    "omit": "v",
    "derive": "v",
    "sensitivity": "v",
    "vary": "v over w, x^2",
    "unit_root": "x lags 1\ntime: t",
    "plot": "coefficients",
}
"""What follows the colon of a feature, in the examples above."""
FEATURES = [
    *(f"se: {kind}" for kind in VARIANCES),
    *(name for name in NEEDS if re.fullmatch(r"\w+|(plot|weights): \w+|fixed effects", name)),
]


def se_line(kind: str) -> str:
    """Return the line that asks for a kind of error of the registry."""
    name, using, method = kind.partition(" using ")
    return f"se: {name.split()[0]} {VARIANCES[kind].argument}{using}{method}"


def full(feature: str) -> str:
    """Return the lines of a cell that ask for a feature."""
    key, _, value = feature.partition(": ")
    if key == "se":
        return f"{se_line(value)}\npanel: firm, year\ndraws: 99"
    if value in ("effect", "partial"):
        return f"{feature} v"
    return f"{key}: {ARGUMENTS[key]}" if key in ARGUMENTS and not value else feature


def with_feature(name: str, feature: str) -> str:
    """Return the cell of a model and a feature. If both have a time index, the feature's holds."""
    model, lines = MODELS[name], full(feature)
    if "\npanel: " in lines or "\ntime: " in lines:
        model = model.replace("\npanel: firm, year", "")
    if name == "multinomial":  # Each coefficient belongs to an equation.
        lines = lines.replace(ARGUMENTS["estimate"], "2/v / 2/x").replace("v over", "2/v over")
    if name == "discontinuity":  # It has one coefficient.
        lines = re.sub("d = d:x|v / x|v(?= over)", "jump", lines)
    return f"{model}\n{lines}"


def allows(spec: Spec, feature: str) -> bool:
    """Tell whether a model can have a feature."""
    if feature.startswith("se: "):
        se = parse(f"y ~ x\n{se_line(feature.removeprefix('se: '))}").specs[0].se
        return not obstacle(feature, spec, variance_of(se, spec).needs)
    return not obstacle(feature, spec)


def table() -> str:
    """Return the table. Estimators share a column, and features a row, if they go alike."""
    columns: dict[tuple[bool, ...], list[str]] = {}
    for name, cell in (MODELS | STAGGERED).items():
        marks = tuple(allows(parse(cell).specs[0], feature) for feature in FEATURES)
        columns.setdefault(marks, []).append(name)
    rows: dict[tuple[bool, ...], list[str]] = {}
    for feature, *marks in zip(FEATURES, *columns, strict=True):
        rows.setdefault((feature.startswith("se: "), *marks), []).append(f"`{feature}`")
    lines = [["", *map(", ".join, columns.values())], ["---"] * (len(columns) + 1)]
    for (_, *marks), features in rows.items():
        lines.append([", ".join(features), *("yes" if mark else "no" for mark in marks)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
