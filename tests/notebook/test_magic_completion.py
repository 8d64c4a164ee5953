import pandas as pd
import pytest
from IPython.core import completer

pytestmark = pytest.mark.skipif(
    not hasattr(completer, "context_matcher"), reason="completion needs IPython 8.6"
)


def completed(shell, text):
    """Each last line that Tab offers."""
    with completer.provisionalcompleter():
        found = list(shell.Completer.completions(text, len(text)))
    return {(text[: c.start] + c.text).rpartition("\n")[2] for c in found}


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("%%regress wage1\nwage ~ ed", {"wage ~ educ"}),
        ("%%regress wage1 as m\nlog(wage) ~ educ:fem", {"log(wage) ~ educ:female"}),
        ("%%regress wage1\nwage ~ sq", {"wage ~ sqrt("}),
        ("%%regress wage1\nwage ~ educ\n    cen", {"    center: "}),
        ("%%regress wage1\nwage ~ educ\nexpl", {"explain", "explore"}),
        ("%%regress wage1\nwage ~ educ\nse: c", {"se: classical", "se: cluster"}),
        ("%%regress wage1\nwage ~ educ\nse: cluster num", {"se: cluster numdep"}),
        ("%%regress wage1\nwage ~ educ\ncenter: educ = med", {"center: educ = median"}),
        ("%%regress wage1\nwage ~ educ\nfamily: p", {"family: probit", "family: poisson"}),
        ("%%regress wage1\nwage ~ educ\nplot: r", {"plot: residuals"}),
        ("%%regress wage1\nwage ~ educ\nwhere: educ > @cut", {"where: educ > @cutoff"}),
        ("%%regress firms\ny ~ net", {"y ~ `net sales`"}),
        ("%%regress firms\ny ~ `net s", {"y ~ `net sales`"}),
        ("%%regress firms\ny ~ Sepal.L", {"y ~ Sepal.Length"}),
        ("%%regress firms.csv\ny ~ net", {"y ~ `net sales`"}),
        ("x = 1\n%regress wage1: wage ~ ed", {"%regress wage1: wage ~ educ"}),
        ("%%regress wagep", {"%%regress wagepan", "%%regress wageprc"}),
        ("%%regress nowhere\nwage ~ educ\nwei", {"weights: "}),
        ("cuto", {"cutoff"}),
    ],
)
def test_tab(shell, text, lines):
    firms = pd.DataFrame({"y": [1, 2], "net sales": [3, 4], "Sepal.Length": [5, 6]})
    firms.to_csv("firms.csv", index=False)
    shell.user_ns.update(firms=firms, cutoff=12)
    shell.Completer.use_jedi = False
    assert completed(shell, text) == lines
