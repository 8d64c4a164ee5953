"""The magics `%%regress` and `%regress`, and what they share with `%%simulate`."""

import keyword
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import Any, NamedTuple

from IPython.core.magic import Magics, line_cell_magic, magics_class, no_var_expand

from nbreg.errors import NbregError, Span, brief_interrupt
from nbreg.language import variables
from nbreg.language.spec import CellSpec, Spec
from nbreg.model import regress

_LINE = re.compile(
    r"""\s*(?: "(?P<double>[^"]*)" | '(?P<single>[^']*)' | (?P<bare>(?!["'\#]).*?) )
        (?: \s+as(?: \s+(?P<name>[^\s:]+) | (?P<nameless>) ) )?
        \s*(?: (?::(?![\\/])(?P<formula>.*)) | (?<!\S)\#.* )?""",
    re.VERBOSE,
)


class Line(NamedTuple):
    """The line after the magic's name is `DATA [as NAME] [: FORMULA]`."""

    data: str
    name: str
    formula: str


def read_line(line: str) -> Line:
    """Read the magic's line. DATA is a name or a path, which may have a Windows drive's colon."""
    match = _LINE.fullmatch(line.strip())
    data = match and (match["double"] or match["single"] or match["bare"])
    if not match or not data or data.startswith("as ") or (match["bare"] and " ~" in data):
        raise NbregError(
            "Name the data first, and only the data: %%regress wage1 as m, with the formula on the "
            "next line, or %regress wage1: wage ~ educ. A path with spaces goes in quotes."
        )
    name = match["name"] or ""
    if match["nameless"] is not None:
        raise NbregError("A name for the result follows as: %%regress wage1 as m")
    if name:
        span = Span(match.string, *match.span("name"))
        check_name(name, span)
        if name == data:
            message = f"The result would replace the data {name}. Give it another name, such as m."
            raise NbregError(message, span)
    return Line(data, name, (match["formula"] or "").strip())


def lift_magic(lines: list[str]) -> list[str]:
    """Move one of nbreg's cell magics above the comments and blank lines that precede it.

    IPython knows a cell magic only on the first line. The lines below it keep their numbers.
    """
    above = list(takewhile(lambda line: line.strip()[:1] in ("", "#"), lines))
    rest = lines[len(above) :]
    if above and rest and re.match(r"%%(regress|simulate)\s", rest[0]):
        return [rest[0], *above, *rest[1:]]
    return lines


def check_name(name: str, span: Span) -> None:
    """Refuse a name for the result that no Python variable can have."""
    if not name.isidentifier() or keyword.iskeyword(name):
        raise NbregError(f"{name} cannot name a Python variable. Try m or model_1.", span)


@magics_class
class RegressMagics(Magics):
    @no_var_expand
    @line_cell_magic
    def regress(self, line: str, cell: str | None = None) -> Any:
        """Fit a regression. DATA is a variable, a file's path or a textbook data set.

        %%regress wage1 as m              or on one line: %regress wage1: wage ~ educ
        novice = exper < 10               # a named variable. Tab completes columns, keys and values
        log(wage) ~ novice*educ + exper + exper^2

        Formulas    a + b   a:b   a*b   x^2   log(x)   C(x)   cut(x, 10, 25)   I(a + b)   - 1
                    `net sales`   @variable   lag(x)   y ~ x | firm + year   y ~ x | educ ~ z
                    min(a, b)   max   clip(x, 0, 9)   fill(x, 0)   winsor(x, 0.01)   if(a > 0, a, b)
                    lag(x, 0:4)   d81..d87   starts_with("d8")   offset(log(pop))
                    In a panel:  y ~ x | random(firm)   treated(d)   event(d, -4, 4)   test: pre
                    Discontinuities:  y ~ jump(x, 0)   y ~ 1 | d ~ jump(x, 0)   bandwidth: 5, 8
                    Several formulas give a column each:  "OLS": y ~ x   and   . ~ . + tenure

        Options     se: robust | hc3 | cluster firm, year | hac 4 | driscoll-kraay 2
                    se: cluster firm using cr2 | wild | jackknife | bootstrap    se: bootstrap
                    where: age < 65       weights: 1/inc | fgls    center: educ = 12, exper
                    weights: sampling w | frequency n              se: cluster psu within stratum
                    base: job = "clerk"   panel: firm, year        time: year   serial: ar1
                    sample: common        reliability: educ = 0.8  family: logit | probit | poisson
                    family: tobit | negbin | multinomial | ordered logit | ordered probit
                    did: imputation | callaway-santanna | callaway-santanna never | sun-abraham
                    limits: 0, 100        censored: cens == 1      selection: inlf ~ educ + kids
                    quantile: 0.1, 0.9    draws: 999               seed: 1
                    level: 0.9            stars: 0.1, 0.05, 0.01   show: se | t | p | ci
                    digits: 4             decimals: 3              show: mean | effects | ratios
                    keep: educ            drop: Intercept          labels: educ = "Schooling"
                    title: Wages          notes: "Your sentence." | only "Your sentence." | none
        Columns     wage, hours ~ educ   by: region, all   across: educ   adjust: holm | romano-wolf

        Requests    describe   describe: age by train   explain   explore   influence   first_stage
                    test: a = b = 0   test: d = 0 using permutation within block   versus: y ~ z
                    estimate: a / (1 - b)   turning: exper   crossing: female over educ
                    predict: educ = 12    effect: female at educ = [12, 16] where age < 30
                    effect: educ on probability | uncensored | latent   (after family: tobit)
                    diagnose   diagnose: reset, breusch_godfrey 4   unit_root: gdp lags 1 trend
                    partial: educ   omit: IQ   sensitivity: educ   chow: female   collinearity
                    vary: educ over tenure, south + west   standardize   fixed_effects   equation
                    plot: residuals | fit | coefficients | effect educ | partial educ   derive: r2
        In Python   m.tidy()   m.glance()   m.test("educ = 0")   m.save("table.tex")
        """
        data, name, formula = read_line(line)
        if cell is None and not formula:
            raise NbregError(
                "A colon and the formula follow the data: %regress wage1: wage ~ educ. "
                "For a model on several lines, start the cell with %%regress."
            )
        with running(self.shell):
            # The magic's own line is line 1, with or without a formula.
            result = regress(formula if cell is None else f"{formula}\n{cell}", data)
            return shown(self.shell, result, result.spec, name)


@contextmanager
def running(shell: Any) -> Iterator[None]:
    """Give a magic's work the notebook's variables, and a brief report of an interrupt."""
    with brief_interrupt(), variables.namespace(shell.user_ns):
        yield


def shown(shell: Any, result: Any, cell: Spec | CellSpec, name: str) -> Any:
    """Return the result, or its explorer if the cell asks for one, and set the variable `name`."""
    holders: list[Spec | CellSpec] = [cell, *cell.specs] if isinstance(cell, CellSpec) else [cell]
    asked = [r for holder in holders for r in holder.requests if r.verb == "explore"]
    for request in asked:
        if request.text:
            raise NbregError("explore stands alone on its line, with nothing after it.", request.at)
    output = result.explore() if asked else result
    output.to_html()  # What cannot be shown must fail before a variable is set.
    if name:
        shell.user_ns[name] = result
    return output
