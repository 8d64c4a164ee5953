"""What a feature costs, against a plainer job on the same data."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import datasets
import pandas as pd
from cases import table_of

import nbreg

Job = Callable[[pd.DataFrame], Callable[[], object]]
"""Does any work that is not to be timed, and returns the work that is."""


class Extra(NamedTuple):
    name: str
    data: Callable[[], pd.DataFrame]
    measured: Job
    plain: Job


def shown(*lines: str) -> Job:
    """The job of fitting a cell and writing its output."""
    return lambda frame: lambda: str(nbreg.regress("\n".join(lines), frame))


def _tidied(frame: pd.DataFrame) -> Callable[[], object]:
    """The job that the races time: the notes and the table of estimates."""
    return partial(table_of, _TEN, frame)


def _reading(frame: pd.DataFrame) -> Callable[[], object]:
    columns = [frame[name].to_numpy() for name in frame if name != "g"]
    return lambda: [column.sum() for column in columns]


def _term_taken_out(frame: pd.DataFrame) -> Callable[[], object]:
    wider = nbreg.regress(_TEN, frame)
    return lambda: str(wider.update(". ~ . - x9"))


def _five_outcomes(name: str, has_gaps: bool, se: str) -> Extra:
    right = f"x0 + x1 + x2 | firm + day\nse: {se}"
    return Extra(
        f"five outcomes on two effects, {name}, against one",
        partial(datasets.five_outcomes, has_gaps),
        shown(f"y0, y1, y2, y3, y4 ~ {right}"),
        shown(f"y0 ~ {right}"),
    )


def _timed(n: int, k: int) -> pd.DataFrame:
    frame = datasets.tall(n, k)
    return frame.assign(t=range(n), h=frame.index % 1000)


def _binary() -> pd.DataFrame:
    frame = datasets.categories(50_000, 200)
    return frame.assign(yes=(frame.y > frame.y.median()) * 1)


_TEN, _FIFTY = f"y ~ {datasets.names(10)}", f"y ~ {datasets.names(50)}"
_LOGIT = f"yes ~ {datasets.names(5)} + c\nfamily: logit"
_WIDE_LOGIT = f"yes ~ {datasets.names(200)}\nfamily: logit"
_NINE_CONTROLS = ", ".join(f"x{i}" for i in range(1, 10))
EXTRAS = [
    Extra(
        "1e6 × 10, classical, against reading the columns once", datasets.tall, _tidied, _reading
    ),
    Extra(
        "200 dummies, against absorbing them",
        partial(datasets.tall, 200_000, 3, 200),
        shown("y ~ x0 + x1 + x2 + C(g)"),
        shown("y ~ x0 + x1 + x2 | g"),
    ),
    _five_outcomes("classical", False, "classical"),
    _five_outcomes("clustered", False, "cluster firm"),
    _five_outcomes("with the same gaps", True, "classical"),
    Extra(
        "1e6 × 10 in 50 clusters: wild intervals, against plain ones",
        partial(datasets.tall, clusters=50),
        shown(_TEN, "se: cluster g using wild", "show: ci"),
        shown(_TEN, "se: cluster g", "show: ci"),
    ),
    Extra(
        "1e6 × 10: vary over nine controls, against one fit",
        datasets.tall,
        shown(_TEN, f"vary: x0 over {_NINE_CONTROLS}"),
        shown(_TEN),
    ),
    *(
        Extra(
            f"a logit with {name}: {request}, against the fit",
            data,
            shown(model, request),
            shown(model),
        )
        for name, data, model in (
            ("200 dummies", _binary, _LOGIT),
            ("200 separate 0/1 columns", datasets.separate_dummies, _WIDE_LOGIT),
        )
        for request in ("effect", "explain")
    ),
    Extra(
        "1e6 × 10: taking a term out, against one fit", datasets.tall, _term_taken_out, shown(_TEN)
    ),
    Extra(
        "1e6 × 52: hac 2, against clusters",
        partial(_timed, 10**6, 50),
        shown(_FIFTY, "se: hac 2", "time: t"),
        shown(_FIFTY, "se: cluster g"),
    ),
    Extra(
        "1e6 × 52: two ways of clusters, against one",
        partial(_timed, 10**6, 50),
        shown(_FIFTY, "se: cluster g, h"),
        shown(_FIFTY, "se: cluster g"),
    ),
    Extra(
        "1e5 × 10: hac 1000, against hac 2",
        partial(_timed, 10**5, 10),
        shown(_TEN, "se: hac 1000", "time: t"),
        shown(_TEN, "se: hac 2", "time: t"),
    ),
]
