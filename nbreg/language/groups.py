"""The option `by`, which fits a formula to each group of rows."""

from dataclasses import dataclass
from functools import reduce

from nbreg.errors import NbregError, count
from nbreg.language.expressions import Binary, Constant, Expr, Literal, write_constant
from nbreg.language.formula_checks import check_plain
from nbreg.language.parser import Parser


@dataclass(frozen=True)
class By:
    """This holds the variables that make the groups and, in one group's column, their values."""

    keys: tuple[Expr, ...]
    pooled: bool = False
    """Whether a column of all rows comes first."""
    levels: tuple[Constant, ...] = ()

    @property
    def condition(self) -> Expr | None:
        """Return what holds in the rows of the one group, if `levels` names one."""
        pairs = zip(self.keys, self.levels, strict=False)
        parts = [Binary("==", key, Literal(level, at=key.at), at=key.at) for key, level in pairs]
        return reduce(lambda left, right: Binary("and", left, right), parts) if parts else None

    def __str__(self) -> str:
        keys = ", ".join(f"({key})" if str(key).lower() == "all" else str(key) for key in self.keys)
        if self.levels:
            return f"{keys} only {', '.join(map(write_constant, self.levels))}"
        return f"{keys}, all" if self.pooled else keys


def read_by(parser: Parser) -> By:
    """Read `region`, `region, female`, `region, all` or `region only "north"`."""
    first = parser.token
    items = parser.separated(lambda: None if parser.accept("all") else parser.expression())
    keys = tuple(dict.fromkeys(item for item in items if item))
    if not keys or not all(key.variables for key in keys):
        message = "by names the column that makes the groups, as in by: region, all."
        raise NbregError(message, parser.span(first))
    for key in keys:
        check_plain(key)
    if None in items or not parser.accept("only"):
        return By(keys, None in items)
    levels = tuple(parser.separated(parser.value))
    if len(levels) != len(keys):
        raise NbregError(
            f"only names one group, by {count(len(keys), 'value')}. To keep several groups, add a "
            f"line such as where: {keys[0]} in [1, 2].",
            parser.span(first),
        )
    return By(keys, levels=levels)
