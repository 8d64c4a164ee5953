"""`%%simulate`."""

from typing import Any

from IPython.core.magic import Magics, cell_magic, magics_class, no_var_expand

from nbreg.errors import NbregError
from nbreg.language.parser import Parser
from nbreg.notebook.magics import check_name, running, shown


def _read_line(parser: Parser) -> tuple[Any, str]:
    """Read `n = 200, repeats = 1000, seed = 1 as NAME`, of which every part may be left out."""
    from nbreg.simulation.world import Settings

    settings, seen = Settings(), set()
    while not parser.done and not parser.sees("as"):
        first = parser.advance()
        parser.expect("=", "%%simulate n = 200, repeats = 1000, seed = 1")
        value = parser.number()
        if first.text in seen:
            raise NbregError(f"{first.text} is given twice. Keep one.", parser.span(first))
        seen.add(first.text)
        try:
            settings = settings.changed({first.text: value})
        except NbregError as error:
            raise NbregError(error.message, parser.span(first)) from None
        parser.accept(",")
    if not parser.accept("as"):
        return settings, ""
    if parser.done:
        raise parser.unexpected("a name for the result")
    check_name(parser.token.text, parser.span())
    return settings, parser.advance().text


@magics_class
class SimulateMagics(Magics):
    @no_var_expand
    @cell_magic
    def simulate(self, line: str, cell: str) -> Any:
        """Draw many samples from a world that you write down, and fit each.

        %%simulate n = 200, repeats = 1000, seed = 1 as s
        overlap = 2                                     # a constant
        ability = normal()                              # a variable, drawn for each row
        educ = 12 + overlap*ability + normal(0, 2)
        wage = 1 + 0.5*educ + ability + normal()
        "short": wage ~ educ                            # models and options, as in %%regress
        "long": wage ~ educ + ability
        truth: educ = 0.5                               # what the estimates should find
        explore                                         # sliders for n and each constant

        Draws       normal(mean, sd)   uniform(low, high)   bernoulli(p)   chi2(df)   t(df)
                    Arguments may be variables: normal(0, abs(x))
        Also        x > 0   exp(x)   cut(x, -1, 1)   mean(x, by=g)   lag(x)   @variable
                    n is the size of a sample, and row counts its rows from 1.
        Series      u = 0.5*lag(u) + normal()   walk = lag(walk) + normal()
        Options     se: robust   weights: 1/x^2   where: y > 0   reliability: x = @share
        Limits      n up to 1,000,000 and repeats up to 100,000

        In Python   s.tidy()   s.estimates   s.sample()   s.figure   s.update(n=50, overlap=0)
        """
        from nbreg.simulation import simulate

        with running(self.shell):
            settings, name = Parser.read(line, _read_line)
            result = simulate(f"\n{cell}", *settings)  # The magic's own line is line 1.
            return shown(self.shell, result, result.world.cell, name)
