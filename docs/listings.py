"""The tables of the manual that list what nbreg has. `generate.py` writes them into the pages.

The names come from the package. One that has no line here, or a line that has no name, is an error.
"""

import inspect
import re
from collections.abc import Iterable, Mapping, Sequence

from support import se_line
from support import table as support  # noqa: F401 (generate.py finds it by its name)

import nbreg
from nbreg.language.functions import USAGE
from nbreg.language.options import OPTIONS
from nbreg.registry import DID, FAMILIES, VARIANCES, VERBS
from nbreg.simulation.draws import DISTRIBUTIONS

OPTION_MEANINGS = {
    "se": "Chooses the [kind of standard error](#standard-errors).",
    "where": "Keeps only the rows that meet a condition.",
    "weights": "Weights the rows. Write `sampling w` for a survey, `frequency n` for counts of "
    "identical rows, or `fgls` to estimate the weights.",
    "center": "Sets the point at which the intercept and the main effects are read.",
    "base": "Chooses the group that a category's other groups are compared with.",
    "reliability": "Corrects for measurement error, given the share of variance that is not noise.",
    "panel": "Names the unit and the time of a panel.",
    "time": "Names the time of a single series. `time: rows` takes the order of the rows.",
    "family": "Chooses the [kind of model](#families).",
    "serial": "Models the errors as an AR(1), by Prais and Winsten's estimator.",
    "did": "Chooses the [estimator for a staggered treatment](#staggered-treatments).",
    "limits": "Sets where a Tobit's outcome is censored from below and from above.",
    "censored": "Marks the rows of a Tobit that are censored from above at their own value.",
    "quantile": "Models a quantile of the outcome. Several quantiles get a column each.",
    "selection": "Corrects for who is in the sample, by Heckman's two steps.",
    "bandwidth": "Sets how far from the cutoff the lines of a discontinuity reach.",
    "sample": "Fits all columns of a comparison to the same rows.",
    "by": "Fits the model to each group, in a column of its own.",
    "adjust": "Adjusts p-values over the columns, by `holm`, `bh` or `romano-wolf`.",
    "draws": "Sets the number of random draws of a bootstrap or a permutation test.",
    "seed": "Sets the seed of those draws.",
    "level": "Sets the confidence level, which is otherwise 0.95.",
    "stars": "Sets the p-values that earn stars. `stars: none` removes them.",
    "show": "Chooses `se`, `t`, `p` or `ci`, and adds `mean`, `effects` or `ratios`.",
    "labels": "Gives variables the names that the table shows.",
    "keep": "Shows only these terms. The model stays as it is.",
    "drop": "Hides these terms. The model stays as it is.",
    "digits": "Sets how many significant digits the table shows.",
    "decimals": "Shows this many decimals in every cell.",
    "title": "Sets the title of the table.",
    "notes": "Adds your own sentences under the table. `notes: none` removes all notes.",
}
ERROR_MEANINGS = {
    "classical": "The rows are independent and have one variance. This is the default.",
    "robust": "Each row has a variance of its own. This is HC1, and `hc1` is another name for it.",
    "hc0": "The same, with no correction for the number of coefficients.",
    "hc2": "The same, corrected for each row's leverage.",
    "hc3": "The same, with a stronger correction that suits small samples.",
    "bootstrap": "Rows are drawn with replacement, and the model is fitted to each draw.",
    "cluster": "Rows of one cluster may be correlated. `cluster firm, year` clusters two ways.",
    "cluster within": "A survey drew its units within strata.",
    "cluster using cr2": "There are few clusters: Bell and McCaffrey's errors.",
    "cluster using wild": "There are few clusters: p-values from the wild bootstrap.",
    "cluster using jackknife": "There are few clusters: each is left out in turn.",
    "cluster using bootstrap": "Whole clusters are drawn with replacement.",
    "hac": "Errors may be correlated over that many periods: Newey and West's errors.",
    "driscoll-kraay": "In a panel, errors may also be correlated between units.",
}
FAMILY_MEANINGS = {
    "linear": "It is any number. This is least squares, and the default.",
    "logit": "It is 0 or 1, or a share. The coefficients are log-odds.",
    "probit": "It is 0 or 1, or a share, and the latent error is normal.",
    "poisson": "It is a count, or any amount that is not negative.",
    "ordered logit": "It is one of several ranked answers.",
    "ordered probit": "It is one of several ranked answers, and the latent error is normal.",
    "multinomial": "It is one of several choices that have no order.",
    "negbin": "It is a count whose variance exceeds its mean.",
    "tobit": "It piles up at a limit, or is censored.",
}
DID_MEANINGS = {
    "imputation": "The untreated rows predict what the treated rows' outcomes would have been.",
    "callaway-santanna": "Each cohort is compared with the units that are not yet treated.",
    "callaway-santanna never": "Each cohort is compared with the units that are never treated.",
    "sun-abraham": "Each cohort gets its own effect in each period, and these are averaged.",
}
FUNCTION_MEANINGS = {
    "I": "Arithmetic or a condition as one term, as in `I(a + b)` and `I(x > 5)`.",
    "log": "The natural logarithm. `ln` is the same.",
    "log1p": "The logarithm of 1 + x.",
    "log10": "The logarithm to base ten.",
    "exp": "The exponential.",
    "sqrt": "The square root.",
    "abs": "The absolute value.",
    "floor": "The largest whole number that is not above x.",
    "asinh": "The inverse hyperbolic sine, which is like a logarithm but allows zero.",
    "year": "The year of a date.",
    "quarter": "The quarter of a date, from 1 to 4.",
    "month": "The month of a date, from 1 to 12.",
    "zscore": "x less its mean, in standard deviations of the sample.",
    "C": "x as categories, with a dummy for each but the base group.",
    "lower": "Text in lower case, as categories.",
    "lag": "The value in an earlier period. `lag(x, 0:4)` gives a term for each period.",
    "lead": "The value in a later period.",
    "diff": "The change since an earlier period.",
    "treated": "1 from a unit's first treated period on, and 0 before.",
    "event": "A dummy for each period before and since the treatment began.",
    "missing": "1 where x has no value, and 0 elsewhere.",
    "mean": "The mean of x over the sample, or within each group.",
    "min": "The smallest of the values in each row.",
    "max": "The largest of the values in each row.",
    "clip": "x, held between two bounds.",
    "fill": "x, or the second value where x is missing.",
    "winsor": "x, with that share of each tail pulled in.",
    "if": "a where the condition holds, and b elsewhere.",
    "offset": "A term whose coefficient is fixed at one.",
    "jump": "A regression discontinuity where x reaches the cutoff.",
    "starts_with": "A term for each column whose name starts so.",
    "cut": "Categories for the bands between the given values.",
    "group": "A category for each combination of the variables.",
}
DRAW_MEANINGS = {
    "normal": "A normal draw, which is standard unless you give its mean and standard deviation.",
    "uniform": "A uniform draw, between 0 and 1 unless you give its ends.",
    "bernoulli": "1 with probability p, and otherwise 0.",
    "chi2": "A chi-squared draw, which is skewed.",
    "t": "A draw from Student's t, which has heavy tails.",
}


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    cells = ([cell.replace("|", "\\|") for cell in line] for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in cells)


def _listed(heading: str, examples: Mapping[str, str], meanings: Mapping[str, str]) -> str:
    """Return a table with a row for each name: how it is written, and what it means."""
    assert set(examples) == set(meanings), f"Mend the lines for {set(examples) ^ set(meanings)}."
    return _table(["written", heading], ((f"`{examples[n]}`", meanings[n]) for n in examples))


def _summary(member: object) -> str:
    return (inspect.getdoc(member) or "").partition("\n")[0]


def options() -> str:
    """List the keys of options."""
    examples = {key: f"{key}: {option.example}" for key, option in OPTIONS.items()}
    return _listed("what it does", examples, OPTION_MEANINGS)


def errors() -> str:
    """List the values of `se`."""
    examples = {kind: " ".join(se_line(kind).split()) for kind in VARIANCES}
    return _listed("what it assumes or does", examples, ERROR_MEANINGS)


def families() -> str:
    """List the values of `family`."""
    return _listed("the outcome", {name: f"family: {name}" for name in FAMILIES}, FAMILY_MEANINGS)


def staggered() -> str:
    """List the values of `did`."""
    return _listed("how it compares", {name: f"did: {name}" for name in DID}, DID_MEANINGS)


def functions() -> str:
    """List the functions of formulas, each with the first call that its usage shows."""
    calls = {name: usage[: usage.index(")") + 1] for name, (*_, usage) in USAGE.items()}
    closed = {name: c + ")" * (c.count("(") - c.count(")")) for name, c in calls.items()}
    return _listed("what it gives", closed, FUNCTION_MEANINGS)


def draws() -> str:
    """List the distributions of a simulation."""
    usages = {name: kind.usage.split(" or ")[-1] for name, kind in DISTRIBUTIONS.items()}
    return _listed("what it gives", usages, DRAW_MEANINGS)


def requests() -> str:
    """List the requests, each with the example and the first sentence of its method's help."""
    rows = []
    for verb in VERBS:
        method = getattr(nbreg.Result, verb, None) or getattr(nbreg.Comparison, verb)
        example = re.search(rf'\.{verb}\("(.*?)"\)', inspect.getdoc(method) or "")
        rows.append((f"`{verb}: {example[1]}`" if example else f"`{verb}`", _summary(method)))
    return _table(["written", "what it does"], rows)


def _called(name: str, member: object) -> str:
    """Write a function with its parameters' names, and anything else by its name alone."""
    if not inspect.isfunction(member):
        return f"`{name}`"
    written = inspect.signature(inspect.unwrap(member), follow_wrapped=False).parameters.values()
    stars = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    names = [stars.get(parameter.kind, "") + parameter.name for parameter in written]
    if set(OPTIONS) <= set(names):
        names = [*names[: -len(OPTIONS)], "**options"]
    return f"`{name}({', '.join(name for name in names if name != 'self')})`"


def package() -> str:
    """List the names that `import nbreg` gives."""
    return _members(nbreg, sorted(nbreg.__all__, key=lambda name: name[0].isupper()))


def _members(owner: object, names: Iterable[str]) -> str:
    members = {name: getattr(owner, name) for name in names}
    rows = ((_called(name, member), _summary(member)) for name, member in members.items())
    return _table(["name", "what it is"], rows)


def _public(kind: type) -> list[str]:
    return [name for name in dir(kind) if not name.startswith("_")]


def _own_members(kind: type) -> str:
    """List what a class has beside the requests, and the exports that all classes have."""
    shared = {*_public(nbreg.Model)} & {*_public(nbreg.Answer)}
    return _members(kind, (name for name in _public(kind) if name not in {*shared, *VERBS}))


def exports() -> str:
    """List what every object that shows itself has."""
    return _members(nbreg.Model, (n for n in _public(nbreg.Model) if n in _public(nbreg.Answer)))


def result() -> str:
    """List the members of a Result."""
    return _own_members(nbreg.Result)


def comparison() -> str:
    """List the members of a Comparison."""
    return _own_members(nbreg.Comparison)


def model() -> str:
    """List the members of a Model."""
    return _own_members(nbreg.Model)


def plot() -> str:
    """List the members of a Plot."""
    return _own_members(nbreg.Plot)


def simulation() -> str:
    """List the members of a Simulation."""
    return _own_members(nbreg.Simulation)
