"""The explorer's state and actions, with no widget in them.

The state is a cell. The table is that cell's comparison, so the two cannot disagree.
"""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any, NamedTuple

from nbreg.comparison import Comparison
from nbreg.display.table import Paragraph, Part, Table
from nbreg.errors import NbregError, count
from nbreg.fitting import Fit
from nbreg.language.expressions import Constant, Expr, quote_name
from nbreg.language.formulas import read_terms
from nbreg.language.parser import Parser
from nbreg.language.spec import CellSpec, Request, Spec
from nbreg.language.terms import Term
from nbreg.language.vocabulary import defining, ranging_over
from nbreg.notebook import edits
from nbreg.notebook.columns import ExploredResult, fitted_columns
from nbreg.notebook.freshness import Freshness
from nbreg.notebook.same_rows import common_rows_notice, gained_rows, lost_rows
from nbreg.replies import AS_ROWS
from nbreg.result import Result, answered

MAX_PINS = 20
_DRAG_PAUSE = 2.0  # seconds. The kernel is not told when the mouse lets go
_NOT_COMPARED = "adjust and across are left out here, since the explorer adds columns of its own."
_REFIT = "Run the model's cell again to use the new data. Undo then brings back your changes."


@dataclass(frozen=True)
class Step:
    """A step is what Undo goes back to.

    `spec` keeps the centre of a term that is out, for when it comes back. `offered` has the
    terms of each of `edits.PARTS` that have a tick box, in or out.
    """

    spec: Spec
    offered: Mapping[str, tuple[Term, ...]]
    pins: tuple[Spec, ...] = ()
    varies: bool = False
    """Whether a specification curve stands under the table."""


@dataclass(frozen=True)
class Screen:
    """A screen has the columns of a step. The last is the model as it stands."""

    columns: Sequence[ExploredResult]
    table: Table
    notice: str = ""


class Trail(NamedTuple):
    """A trail is the steps of an exploration and the models that it tried. It holds no data."""

    steps: Sequence[Step]
    tried: frozenset[object]


class Exploration:
    """This holds the changing model. An action that raises NbregError has changed nothing."""

    def __init__(self, result: Result, among: Comparison | None = None) -> None:
        self.source = result.fit.sample.source
        self._start, fits = result.spec, _written_fits(result, among)
        self._freshness = Freshness(self.source)
        self._explored = explored = fits.index(result.fit)
        of_all = among.spec.requests if among else ()
        asked, shared = answered(result.spec.requests), answered(of_all)
        self._shared = tuple(dict.fromkeys([*(r for r in asked if r.verb in AS_ROWS), *shared]))
        self._written_below = tuple(r for r in asked if r.verb not in AS_ROWS)
        self._unanswered: set[Request] = set()
        self._answered: tuple[Screen, Sequence[Part]] | None = None
        specs = [replace(f.spec, adjust="", requests=answered(f.spec.requests)) for f in fits]
        lines = [*of_all, *(request for fit in fits for request in fit.spec.requests)]
        self._compares = any(r.verb == "across" for r in lines) or any(f.spec.adjust for f in fits)
        start = replace(specs[explored], requests=())
        name = start.name or ("As written" if len(fits) == 1 else "")
        specs[explored] = replace(start, name=name)
        pairs = zip(fits, specs, strict=True)
        self._written = [ExploredResult(replace(fit, spec=spec)) for fit, spec in pairs]
        offered = {part: getattr(start.formula, part) for part in edits.PARTS}
        self._first = self.step = Step(replace(start, name=self._name("Now")), offered)
        self._history: list[Step] = []
        self.just_resumed = False
        self._recent = deque[ExploredResult](maxlen=4)  # Going back to these fits nothing.
        self._dragged: Expr | None = None
        self._drag_ends = 0.0
        self._tried = {edits.identity(spec) for spec in specs}
        self.screen = self._screen(self.step, ())

    # What there is to see

    @property
    def fit(self) -> Fit:
        """Return the fit of the model as it stands."""
        return self.screen.columns[-1].fit

    @property
    def written(self) -> Spec:
        return self._first.spec

    @property
    def result(self) -> Result:
        """Return the model as it stands, with those of the written requests that still apply."""
        now, start = self.screen.columns[-1], self._start
        applying = now.asking(answered(start.requests)).spec.requests
        spec = replace(now.spec, name=start.name, sample=start.sample, requests=applying)
        return Result(replace(now.fit, spec=spec))

    @property
    def curve_request(self) -> Request | None:
        """Return the `vary` line for the regressors tried, unless there is no control among them.

        It follows the first endogenous regressor, or else the first slope.
        """
        formula, columns = self.fit.spec.formula, self.fit.columns
        terms = (*formula.endogenous, *formula.terms)
        target = next((c for term in terms for c in columns if c.term == term), None)
        if target is None:
            return None
        tried = [
            term
            for term in self.step.offered["regressors"]
            if term not in self.written.formula.endogenous
            and not set(term.variables) & set(target.term.variables)
        ]
        controls = [" + ".join(map(str, terms)) for terms in edits.sharing_variables(tried)]
        name = str(target.term) if target.name == target.term.label else quote_name(target.name)
        return Request("vary", f"{name} over {', '.join(controls)}") if controls else None

    @property
    def _below_table(self) -> tuple[Request, ...]:
        """Return the requests whose answers stand under the table."""
        curve = self.curve_request if self.step.varies else None
        return tuple(dict.fromkeys([*self._written_below, *filter(None, [curve])]))

    @property
    def tally(self) -> str:
        """Say how many specifications have been seen. Neither Undo nor Reset takes one back."""
        return f"{count(len(self._tried), 'specification')} tried"

    @property
    def cell(self) -> str:
        """Return the cell that gives what is on screen."""
        *others, now = (column.spec for column in self.screen.columns)
        answerable = tuple(r for r in self._below_table if r not in self._unanswered)
        now = replace(now, requests=answerable)
        return f"%%regress {self.source.reference}\n{CellSpec((*others, now), self._shared)}"

    @property
    def trail(self) -> Trail:
        """Return the work so far, for another exploration of the same model to `resume`."""
        steps = [*self._history, self.step] if self.can_reset else list(self._history)
        return Trail(steps, frozenset(self._tried))

    def data_notice(self) -> str:
        """Say that the data has changed since the model was fitted, or return "" if it has not."""
        names = {name.name for column in self.screen.columns for name in column.spec.variables}
        if not self._freshness.has_changed(names):
            return ""
        return f"{self._data_changed} These numbers come from the data as it was. {_REFIT}"

    @property
    def _data_changed(self) -> str:
        return f"The data {self.source.reference} has changed since the model was fitted."

    def answers(self) -> Sequence[Part]:
        """Answer the requests that are no rows of the table, or say why one does not apply."""
        if not self._answered or self._answered[0] is not self.screen:
            self._answered = self.screen, self._answer()
        return self._answered[1]

    def _answer(self) -> Sequence[Part]:
        *others, now = self.screen.columns
        replies = {request: now.reply(request) for request in self._below_table}
        errors = {r: reply for r, reply in replies.items() if isinstance(reply, NbregError)}
        self._unanswered = set(errors)
        asked = [*self._below_table, *self._shared, *(r for c in others for r in c.spec.requests)]
        if all(request.verb in AS_ROWS for request in asked):
            return []
        comparison = Comparison([*others, now.asking(self._below_table)], self._shared)
        name = now.spec.name
        said = [f"{r} does not apply to {name}. {error.message}" for r, error in errors.items()]
        return [*comparison.report().parts[1:], *(Paragraph(text, in_paper="") for text in said)]

    # Actions

    def resume(self, trail: Trail) -> None:
        """Put earlier work within Undo's reach, unless this exploration has work of its own."""
        if not self._history:
            self._history, self.just_resumed = list(trail.steps), True
            self._tried |= trail.tried

    def add(self, text: str, part: str = "regressors") -> None:
        """Add the terms that `text` spells to one of `edits.PARTS`."""
        with defining(self.step.spec.definitions), ranging_over(lambda: self.source.names):
            terms, present = Parser.read(text, read_terms), getattr(self.step.spec.formula, part)
        if not terms:
            raise NbregError("Type a column's name, or a term such as log(sales) or female:educ.")
        if all(term in present for term in terms):
            raise NbregError(f"The model has {text.strip()} already.")
        self._set_terms(part, {*present, *terms}, edits.placed(self.step.offered[part], terms))

    def tick(self, term: Term, on: bool, part: str = "regressors") -> None:
        """Take a term out, or put it back in its place."""
        present = set(getattr(self.step.spec.formula, part))
        self._set_terms(part, present | {term} if on else present - {term}, self.step.offered[part])

    def _set_terms(self, part: str, chosen: set[Term], offered: tuple[Term, ...]) -> None:
        terms = [term for term in offered if term in chosen]
        spec = edits.with_terms(self.step.spec, part, terms, self.written.formula)
        self._go(replace(self.step, spec=spec, offered={**self.step.offered, part: offered}))

    def edit(self, change: Callable[[Spec, Any], Spec], value: object) -> None:
        """Go to the model that a change makes of the present one, given a control's value."""
        self._go(replace(self.step, spec=change(self.step.spec, value)))

    def set(self, key: str, text: object) -> None:
        """Set an option from the text of its line. No text is the default."""
        self.edit(Spec.with_options, {key: str(text).strip() or None})

    def centre(self, base: Expr, where: Constant, dragged: bool = False) -> None:
        """Centre at a number, "mean" or "median". A whole drag is one step for Undo."""
        step = replace(self.step, spec=edits.centred(self.step.spec, base, where))
        if step != self.step:
            goes_on = dragged and self._dragged == base and monotonic() < self._drag_ends
            self._go(step, remember=not goes_on)
            self._dragged, self._drag_ends = base if dragged else None, monotonic() + _DRAG_PAUSE

    def vary(self, on: bool) -> None:
        """Show or hide the specification curve."""
        self._go(replace(self.step, varies=on))

    def pin(self) -> None:
        """Keep the model as it stands as a column."""
        pins = self.step.pins
        if not self.can_pin:  # The second half of a double click comes before the button is off.
            return
        if len(pins) == MAX_PINS:
            raise NbregError(f"The table holds {MAX_PINS} pins. Remove one first.")
        numbers = [int(pin.name.removeprefix("Pin ")) for pin in pins]
        name = self._name("Pin", first_number=max(numbers, default=0) + 1)
        spec = replace(self.fit.spec, name=name, sample=self.written.sample)
        self._go(replace(self.step, pins=(*pins, spec)))

    def unpin(self, name: str) -> None:
        """Remove the pinned column with this name."""
        self._go(replace(self.step, pins=tuple(pin for pin in self.step.pins if pin.name != name)))

    @property
    def can_pin(self) -> bool:
        """Tell whether the model as it stands is not a column already."""
        kept = [*(column.spec for column in self._written), *self.step.pins]
        now = self.fit.spec
        return all(replace(s, name=now.name, sample=now.sample, requests=()) != now for s in kept)

    @property
    def can_undo(self) -> bool:
        return bool(self._history)

    def undo(self) -> None:
        if self._history:
            self._go(self._history[-1], remember=False)
            self._history.pop()

    @property
    def can_reset(self) -> bool:
        return self.step != self._first

    def reset(self) -> None:
        """Start over. This too can be undone."""
        self._go(self._first)

    def _go(self, step: Step, remember: bool = True) -> None:
        if remember and step == self.step:
            return
        self._check_columns(step.spec)
        shown = self.screen.columns
        self.screen = self._screen(step, [*self._recent, *shown])
        if self.fit.solution is not shown[-1].fit.solution:
            self._recent.append(shown[-1])
        if remember:
            self._history.append(self.step)
        self.step, self._dragged, self.just_resumed = step, None, False
        self._tried.add(edits.identity(step.spec))

    def _check_columns(self, spec: Spec) -> None:
        """Refuse a column that the snapshot lacks without denying that the user's data has it."""
        unknown = [name for name in spec.variables if not self.source.has(name.name)]
        if unknown and self.data_notice():
            raise NbregError(f"{self._data_changed} It had no column {unknown[0]} then. {_REFIT}")

    def _screen(self, step: Step, shown: Sequence[ExploredResult]) -> Screen:
        """Fit a step's columns, reusing those `shown`, and add one on the same rows if needed."""
        written = self._written[self._explored]
        known = [*reversed(shown), *self._written]
        fitter = written.fit.fitter
        now = edits.applicable(step.spec, [c for k in known for c in k.fit.design.categories])
        specs = [*(column.spec for column in self._written), *step.pins]
        sample, name, added = fitter.sample(now), self._name("Same rows"), len(specs)
        # Marks join two columns that have the same rows, so they show what the model changed.
        if same_rows := lost_rows(written, now, sample, name):
            specs += [same_rows.spec, replace(now, sample="common")]
            against = {added + 1: added}
        elif same_rows := gained_rows(written, now, sample, name):
            specs[self._explored] = replace(written.spec, sample="common")
            specs += [same_rows.spec, now]
            against = {added: self._explored}
        else:
            specs.append(now)
            against = {added: self._explored}
        columns = fitted_columns(specs, fitter, known)
        rows = [request for request in self._shared if request.verb in AS_ROWS]
        comparison = Comparison(columns, rows, True, against)
        kept = dict(zip(comparison.names[:added], columns, strict=False))
        notices = [same_rows.notice if same_rows else "", common_rows_notice(self._written, kept)]
        notices.append(_NOT_COMPARED if self._compares else "")
        return Screen(columns, comparison._table, " ".join(filter(None, notices)))

    def _name(self, stem: str, first_number: int = 0) -> str:
        """Return a name that no written column has, with a number if it needs or is given one."""
        names = {column.spec.name for column in self._written}
        numbers = range(first_number or 1, first_number + len(names) + 2)
        tries = (f"{stem} {n}" if first_number or n > 1 else stem for n in numbers)
        return next(name for name in tries if name not in names)


def _written_fits(result: Result, among: Comparison | None) -> list[Fit]:
    """Return the columns that stay. A common sample needs all the models that share it."""
    fit, sample = result.fit, result.fit.sample
    if among is not None:
        fits = [other.fit for other in among]
        if fit not in fits or any(other.sample.source is not sample.source for other in fits):
            raise NbregError(
                "These results were fitted apart, each to its own copy of the data. Write their "
                "formulas in one cell with the line explore, or explore one: m[0].explore()."
            )
        return fits
    sharing = fit.companions if fit.spec.sample == "common" else ()
    others = [spec for spec in sharing if edits.identity(spec) != edits.identity(fit.spec)]
    others = [replace(s, name="") if s.name == fit.spec.name else s for s in others]
    return [*fit.fitter.fit([replace(s, sample="common") for s in others], sharing), fit]
