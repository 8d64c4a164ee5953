"""The explorer: controls beside one table, which changes where it stands."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from html import escape
from pathlib import Path

import ipywidgets as widgets

from nbreg.comparison import Comparison
from nbreg.display import render
from nbreg.display.table import Code, Folded, Paragraph, Report
from nbreg.language.spec import Spec
from nbreg.notebook import controls
from nbreg.notebook.bandwidth import Bandwidth
from nbreg.notebook.centres import Centres
from nbreg.notebook.controls import Action, Control, Panel
from nbreg.notebook.exploration import Exploration, Trail
from nbreg.notebook.live import Live, WidgetFactory, attempt, banner, running_cell
from nbreg.result import Result

_trails: dict[tuple[Hashable, str], Trail] = {}
"""This holds the work of closed explorers, by their notebook cell and the text they began with."""


class Explorer(Live):
    """This sets a model beside what the controls have made of it, which is `result` and `spec`."""

    _way_to_save = "To save this one, run the cell again and click Undo, which brings it back."

    def __init__(self, result: Result, among: Comparison | None = None) -> None:
        self.state = Exploration(result, among)
        self._view: _View | None = None
        self._first_cell = self.state.cell
        self._shown_in: Hashable = None

    @property
    def result(self) -> Result:
        return self.state.result

    @property
    def spec(self) -> Spec:
        return self.result.spec

    @property
    def cell(self) -> str:
        """Return the `%%regress` cell that gives what is on screen."""
        self.state.answers()
        return self.state.cell

    def report(self) -> Report:
        screen = self.state.screen
        said = [screen.notice, self._view.centres.sentence if self._view else ""]
        cell = Folded(f"The cell for this table ({self.state.tally})", [Code(self.cell)])
        paragraphs = [Paragraph(text, in_paper="") for text in said if text]
        return Report([screen.table, *paragraphs, *self.state.answers(), cell])

    def _without_answers(self) -> Report:
        return Report([self.state.screen.table])

    def _data_files(self) -> Iterable[Path]:
        return self.state.source.files()

    def build(self, kit: WidgetFactory) -> widgets.Widget:
        self._shown_in = running_cell()
        if trail := _trails.pop((self._shown_in, self._first_cell), None):
            self.state.resume(trail)
        self._view = _View(self.state, kit, self.changed)
        return self._view.widget

    def close(self) -> None:
        """Let go of the widgets, and leave the work for the next run of the same cell."""
        if self._shown_in and self.state.trail.steps:
            _trails[self._shown_in, self._first_cell] = self.state.trail
        super().close()

    def settle(self) -> None:
        if self._view:
            self._view.settle()


class _View(Panel):
    """This lays out the controls and the table, and runs what the user asks of them."""

    def __init__(self, state: Exploration, kit: WidgetFactory, changed: Callable[[], None]) -> None:
        super().__init__(state, kit)
        self._changed, self._busy = changed, True
        self._speakers: set[Control] = set()
        self._drawn: object = None
        terms = controls.Terms(self, "regressors", "Add regressor", "a column, log(x), x^2 or a:b")
        terms.entry.add_class("nbreg-main")
        self.centres, self._toolbar = Centres(self), controls.Toolbar(self)
        quantile, errors = controls.Quantile(self), controls.StandardErrors(self)
        self._bandwidth, vary, fold = Bandwidth(self), controls.Vary(self), controls.Fold(self)
        knobs = quantile, self._bandwidth, errors, terms, vary, fold
        self._controls: Sequence[Control] = (self.centres, *knobs, self._toolbar)
        self._table, self._notice, self._outdated, self._cell, self._answers = (
            kit.make(widgets.HTML, f"nbreg-{name}")
            for name in ("table", "notice", "outdated", "cell", "answers")
        )
        left = *(control.widget for control in knobs), self._notice, self.centres.widget
        right = self._toolbar.widget, self._table, self._cell
        panes = kit.box(
            "nbreg-panes",
            kit.box("nbreg-stack nbreg-controls", *left),
            kit.box("nbreg-stack nbreg-results", *right),
        )
        self.widget = kit.box("nbreg-stack", self._outdated, panes, self._answers)
        self._show()
        self.settle()
        self._busy = False

    def act(self, control: Control, action: Action) -> None:
        if self._busy:  # `show` is setting a widget, not the user
            return
        self._busy = True
        try:
            while self._speakers:
                self._speakers.pop().say("")
            self._attempt(control, action)
            self._attempt(control, self._show)
        finally:
            self._busy = False
        self._changed()

    def _attempt(self, control: Control, action: Action) -> None:
        if trouble := attempt(action, self._toolbar.status):
            self._speakers.add(control)
            control.say(trouble)

    def _show(self) -> None:
        """Set all widgets to the state, and the table first so that nothing holds it back."""
        screen = self.state.screen
        if screen is not self._drawn:
            self._table.value, self._drawn = render.html(Report([screen.table])), screen
            self._notice.value = banner(screen.notice, "status")
        for control in self._controls:
            control.show()
        self._show_cell()

    def _show_cell(self) -> None:
        self._cell.value = f"<pre>{escape(self.state.cell)}</pre>"

    def settle(self) -> None:
        self._attempt(self._toolbar, self._show_outdated)
        self._attempt(self._toolbar, self._show_answers)
        self._attempt(self._bandwidth, self._bandwidth.draw)
        self._attempt(self.centres, self.centres.prepare)
        self._toolbar.show()

    def _show_outdated(self) -> None:
        self._outdated.value = banner(self.state.data_notice(), "status")

    def _show_answers(self) -> None:
        try:
            parts = self.state.answers()
        except BaseException:
            self._answers.value = ""  # those of an earlier model must not stand under this one
            raise
        self._answers.value = render.html(Report(parts)) if parts else ""
        self._show_cell()
