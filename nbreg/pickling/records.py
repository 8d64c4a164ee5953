"""Models, results, comparisons, answers and simulations as records of plain data, and back.

Users keep these records for years. A change to what one holds takes a new `FORMAT`, and `restore`
goes on reading every earlier one.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.answers.question import Matrix, Question
from nbreg.comparison import Comparison
from nbreg.description import Description, without_formula
from nbreg.design.sample import Sample
from nbreg.design.stored_logs import log_twin
from nbreg.errors import NbregError
from nbreg.fitting import Fit, Fitter
from nbreg.fitting.fitter import Plan
from nbreg.language.cells import parse
from nbreg.language.expressions import Literal, Name
from nbreg.language.spec import CellSpec, Request, Spec
from nbreg.language.tokens import tokenize, unquote
from nbreg.language.variables import namespace
from nbreg.model import Model
from nbreg.pickling.arrays import Record
from nbreg.pickling.data import data_record, restore_data
from nbreg.result import Result
from nbreg.simulation import Simulation, simulate
from nbreg.sources.progress import working
from nbreg.sources.source import Source

FORMAT = 1
_LONGEST_LITERAL = 200  # A longer value stays a `@name`, because a cell's length has a limit.


@working()
def record_of(value: object) -> Record:
    """Return the record from which `restore` makes this value again."""
    writer = _Writer()
    content = writer.value(value)
    data = [data_record(source, names) for source, names in writer.columns.items()]
    return {"format": FORMAT, "data": data, "value": content}


def restore(record: Mapping[str, Any]) -> Model | Result | Comparison | Answer | Simulation:
    """Make a pickled model, result, comparison, answer or simulation again, for `pickle.load`.

    It fits the cell's text to the data again, and stops if a file has changed or gone.

    Args:
        record: The plain data in the pickle: its format's number, the cell's text, and the
            columns that are used, the file's path or the textbook data set's name.

    >>> import pickle
    >>> pickle.loads(pickle.dumps(m))
    """
    if record["format"] > FORMAT:
        raise NbregError("A later release of nbreg made this pickle. Upgrade nbreg to open it.")
    with working():
        fitters = [Fitter(restore_data(data)) for data in record["data"]]
        return _restore_value(record["value"], fitters)


restore.__module__ = "nbreg"  # Pickles name the public function, so this file is free to move.


class _Writer:
    """This writes the record of one value, and gathers the columns that it needs of each source."""

    def __init__(self) -> None:
        self.columns: dict[Source, list[str]] = defaultdict(list)

    def value(self, value: object, asked: Sequence[str] = ()) -> Record:
        """Return a value's record. `asked` are the columns that requests from outside it name."""
        if isinstance(value, Result):
            return self.value(value.fit, asked)
        if isinstance(value, Fit):
            companions = [_cell_record(spec) for spec in value.companions]
            model = self._model(value.spec, value.sample, asked, value.companions)
            return {"kind": "result", **model, "companions": companions}
        if isinstance(value, Model):
            return {"kind": "model", **self._cell(value._cell, value._plans[0].sample, ())}
        if isinstance(value, Comparison) and value._is_expanded:
            cell = self._cell(value.spec, value.results[0].fit.sample, asked)
            return {"kind": "columns", **cell, "table only": value._table_only}
        if isinstance(value, Comparison):
            asked = [*asked, *_named_by(value.spec.requests)]
            return {
                "kind": "comparison",
                "results": [self.value(result, asked) for result in value],
                "requests": _request_records(value.spec.requests),
                "table only": value._table_only,
            }
        if isinstance(value, Simulation):
            world = value.world
            cell = {"text": world.text, "values": dict(world.frozen)}
            return {"kind": "simulation", "settings": world.settings._asdict(), **cell}
        if isinstance(value, Description):
            return {
                "kind": "description",
                "data": self._data(value.source, [*value.columns, *_labelled(value.spec)]),
                "text": "\n".join(value._lines()),
                "requests": _request_records(value.spec.requests),
            }
        assert isinstance(value, Answer) and value._question
        return self._answer(value._question)

    def _cell(self, cell: CellSpec, sample: Sample, asked: Sequence[str]) -> Record:
        """Return the record of a cell as it was written. `sample` is that of any of its columns."""
        asked = [*asked, *_named_by(cell.requests)]
        models = [self._model(spec, sample, asked) for spec in cell.specs]
        return {"models": models, "requests": _request_records(cell.requests)}

    def _model(
        self, spec: Spec, sample: Sample, asked: Sequence[str], companions: Sequence[Spec] = ()
    ) -> Record:
        """Return the record of one model, and ask for all the columns that it may read."""
        names = [name.name for model in (spec, *companions) for name in model.variables]
        # That lwage is the log of wage decides what its effects in percent are.
        twins = [log_twin(sample, name) for name in names] if sample.source.in_memory else []
        names += [name.name for _, node in spec.definitions for name in node.variables]
        names += [node.label for node in spec.time_index]
        names += [*filter(None, twins), *_labelled(spec), *_named_by(spec.requests), *asked]
        return {
            "data": self._data(sample.source, names),
            "cell": _cell_record(spec),
            "requests": _request_records(spec.requests),
        }

    def _answer(self, question: Question) -> Record:
        texts = [text for text in question.arguments if isinstance(text, str)]
        asked = _named_by(Request(question.verb, text, question.values) for text in texts)
        subject = question.subject
        fits = [subject] if isinstance(subject, Fit) else subject._fits
        return {
            "kind": "answer",
            "of": self.value(subject, asked),
            "verb": question.verb,
            "arguments": [self._argument(argument, fits) for argument in question.arguments],
            "keywords": dict(question.keywords),
            "values": dict(question.values),
        }

    def _argument(self, argument: object, fits: Sequence[Fit]) -> Record:
        if isinstance(argument, Source):
            names = [name for fit in fits for name in _read_from_new_rows(fit)]
            return {"data": self._data(argument, names)}
        if isinstance(argument, Matrix):
            return {"rows": argument.rows, "columns": argument.columns}
        return {"value": argument}

    def _data(self, source: Source, names: Iterable[str]) -> int:
        """Ask for columns of a source, and return its position among the record's data."""
        self.columns[source] += names
        return list(self.columns).index(source)


def _labelled(spec: Spec) -> list[str]:
    return [name.name for node, _ in spec.labels for name in node.variables]


def _cell_record(spec: Spec) -> Record:
    """Return the cell of a model without its requests, and the `@name` values that it needs."""
    spec = replace(spec, requests=())
    text, values = str(spec), dict[str, object]()
    expressions = [*spec.expressions, *spec.filters]
    for node in (node for expression in expressions for node in expression.walk()):
        if isinstance(node, Literal) and len(written := str(node)) > _LONGEST_LITERAL:
            name = f"value_{len(values)}"
            text, values[name] = text.replace(written, f"@{name}"), node.value
    record = {"text": text, "values": values}
    if _restore_cell(record) != spec:
        raise NbregError(
            "This model cannot be pickled, because a cell cannot spell it exactly. Take any line "
            "breaks out of the names and the values that it uses."
        )
    return record


def _request_records(requests: Iterable[Request]) -> list[Record]:
    return [{"verb": r.verb, "text": r.text, "values": dict(r.values)} for r in requests]


def _named_by(requests: Iterable[Request]) -> list[str]:
    """List the words of these requests, and of their `@name` values, that may name columns."""
    names = []
    for request in requests:
        for token in tokenize(request.text.strip(), 0):
            if token.kind in ("name", "quoted"):
                names.append(unquote(token) if token.kind == "quoted" else token.text)
        for value in request.values.values():
            items = value if isinstance(value, tuple) else [value]
            names += [item for item in items if isinstance(item, str)]
    return names


def _read_from_new_rows(fit: Fit) -> Iterator[str]:
    """Yield the columns that a prediction may read. One may be called after a term: lag(x)."""
    _, *inputs = fit.spec.expressions
    for expression in (*inputs, *fit.sample.needs.index):
        for node in expression.walk():
            yield node.name if isinstance(node, Name) else node.label


def _restore_value(record: Record, fitters: Sequence[Fitter]) -> Any:
    """Make a value again from its record, with a fitter for each of the pickle's data."""
    match record["kind"]:
        case "result":
            fitter = fitters[record["data"]]
            companions = tuple(map(_restore_cell, record["companions"]))
            spec = _restore_spec(record)
            plan = Plan.of(spec, fitter.sample(*companions, model=spec), companions)
            return Result(fitter.carry_out([plan])[0], alone=False)
        case "model" | "columns":
            cell = CellSpec(tuple(map(_restore_spec, record["models"])), _restore_requests(record))
            if record["kind"] == "model":
                return Model(cell, fitters[0].source)
            return Comparison.of(cell, fitters[0], table_only=record["table only"])
        case "description":
            source = fitters[record["data"]].source
            spec = without_formula(record["text"], source, {})
            return Description(replace(spec, requests=_restore_requests(record)), source)
        case "comparison":
            results = [_restore_value(result, fitters) for result in record["results"]]
            return Comparison(results, _restore_requests(record), record["table only"])
        case "simulation":
            with namespace(record["values"]):
                return simulate(record["text"], **record["settings"])
    subject = _restore_value(record["of"], fitters)
    arguments = [_restore_argument(argument, fitters) for argument in record["arguments"]]
    with namespace(record["values"]):
        return getattr(subject, record["verb"])(*arguments, **record["keywords"])


def _restore_cell(record: Record) -> Spec:
    with namespace(record["values"]):
        return parse(record["text"]).specs[0]


def _restore_spec(record: Record) -> Spec:
    return replace(_restore_cell(record["cell"]), requests=_restore_requests(record))


def _restore_requests(record: Record) -> tuple[Request, ...]:
    return tuple(Request(r["verb"], r["text"], r["values"]) for r in record["requests"])


def _restore_argument(record: Record, fitters: Sequence[Fitter]) -> object:
    if "data" in record:
        return fitters[record["data"]].source
    if "rows" in record:
        return pd.DataFrame(record["rows"], columns=record["columns"])
    return record["value"]
