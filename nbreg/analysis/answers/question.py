"""The question that an answer came from, kept so that a pickle can ask it again."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nbreg.language.tokens import tokenize
from nbreg.language.variables import frozen, value_of
from nbreg.sources.source import Source


class Matrix(NamedTuple):
    """A frame of numbers, whose columns name coefficients."""

    rows: list[list[float]]
    columns: list[object]


class Question(NamedTuple):
    """A request with its arguments and `@name` values as they were when it was answered."""

    subject: Any
    """The Fit or the Comparison that was asked."""
    verb: str
    arguments: Sequence[object]
    keywords: Mapping[str, object]
    values: Mapping[str, object]

    @classmethod
    def of(
        cls, subject: Any, verb: str, arguments: Sequence[object], keywords: Mapping[str, object]
    ) -> "Question":
        """Copy a request that has been answered, so that later edits do not reach it."""
        texts = [text.strip() for text in arguments if isinstance(text, str) and "@" in text]
        tokens = [token for text in texts for token in tokenize(text, 0)]
        names = [token.text[1:] for token in tokens if token.kind == "variable"]
        values = {name: value_of(name, None) for name in names}
        return cls(subject, verb, list(map(_copied, arguments)), _copied(keywords), values)


def _copied(argument: Any) -> Any:
    """Return an argument as plain text and numbers, which the caller's edits do not reach."""
    if isinstance(argument, str):
        return str(argument)
    if argument is None or isinstance(argument, Source):
        return argument
    if isinstance(argument, Mapping):
        return {str(key): frozen(value, str(key)) for key, value in argument.items()}
    numbers = np.array(argument, float).tolist()
    if isinstance(argument, pd.DataFrame):
        return Matrix(numbers, argument.columns.tolist())
    return numbers
