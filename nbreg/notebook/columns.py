"""The columns of the explorer's table, which are fitted again only as needed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from nbreg.errors import NbregError
from nbreg.fitting import Fit, Fitter
from nbreg.language.spec import Request, Spec
from nbreg.result import Result


class ExploredResult(Result):
    """This result remembers its answers, so that a column which stays costs nothing."""

    def __init__(self, fit: Fit, asked: dict[Request, Any] | None = None) -> None:
        self._asked = asked or {}
        super().__init__(fit)

    def reply(self, request: Request) -> Any:
        """Return the answer to a request, or the error that it gives."""
        if request not in self._asked:
            try:
                self._asked[request] = super().ask(request)
            except NbregError as error:
                self._asked[request] = error
        return self._asked[request]

    def ask(self, request: Request) -> Any:
        if isinstance(reply := self.reply(request), NbregError):
            raise reply
        return reply

    def asking(self, requests: Sequence[Request]) -> "ExploredResult":
        """Return this result with those of the requests that it can answer."""
        answered = tuple(r for r in requests if not isinstance(self.reply(r), NbregError))
        spec = replace(self.spec, requests=answered)
        return ExploredResult(replace(self.fit, spec=spec), self._asked)


def fitted_columns(
    specs: Sequence[Spec], fitter: Fitter, known: Sequence[ExploredResult]
) -> list[ExploredResult]:
    """Fit specs as a cell does. A `known` column that stays as it is keeps its answers."""

    def twins(spec: Spec) -> Iterator[ExploredResult]:
        same = (column for column in known if column.spec == spec)
        return (column for column in same if column.spec.key("solve") == spec.key("solve"))

    # A column on its own rows is not even planned again, which tells at every move of a slider.
    columns = [next(twins(spec), None) if spec.sample == "own" else None for spec in specs]
    places = [place for place, column in enumerate(columns) if column is None]
    for place, fit in zip(places, fitter.fit([specs[place] for place in places]), strict=True):
        unchanged = (column for column in twins(fit.spec) if column.fit.sample is fit.sample)
        columns[place] = next(unchanged, None) or ExploredResult(fit)
    return [column for column in columns if column]
