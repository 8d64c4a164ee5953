"""Output that is live while its kernel runs, and still there in the saved notebook.

JupyterLab and Notebook get two outputs: the widgets, and a plain copy that is updated as they
change. The copy is what a notebook saves, and a style rule hides it while the widgets are right
above it. Other hosts would show both, so they get one output that holds either form.
"""

import asyncio
import html
from abc import abstractmethod
from collections.abc import Callable, Hashable
from importlib.resources import files
from typing import Any, TypeVar

import ipywidgets
from IPython import get_ipython
from IPython.display import display

from nbreg.display.bundles import blank_output
from nbreg.display.displayable import Displayable
from nbreg.errors import NbregError
from nbreg.language import variables
from nbreg.notebook import outputs
from nbreg.notebook.saved_copy import SavedCopy
from nbreg.sources.progress import Progress, working

W = TypeVar("W", bound=ipywidgets.Widget)

PAUSE = 0.2
"""Slow work is done after this many seconds of quiet."""
_WIDGET = "application/vnd.jupyter.widget-view+json"
_NOTE = "Run this cell to use the controls."
_RELOADED = "Since the page was reloaded, saving keeps the table as it was before."
_live_by_cell: dict[Hashable, list["Live"]] = {}


class WidgetFactory:
    """This makes widgets, and closes them all. They share a layout and styles."""

    def __init__(self) -> None:
        self._made: list[ipywidgets.Widget] = []
        self._shared: dict[type, ipywidgets.Widget] = {}

    def make(self, kind: type[W], classes: str = "", **traits: Any) -> W:
        """Return a widget with CSS `classes`, without traits that an older ipywidgets lacks."""
        known = kind.class_traits()
        for key in ("layout", "style"):
            if key in known:
                shared_kind = known[key].klass
                if shared_kind not in self._shared:
                    self._shared[shared_kind] = shared_kind()
                traits[key] = self._shared[shared_kind]
        traits["_dom_classes"] = tuple(classes.split())
        widget = kind(**{key: value for key, value in traits.items() if key in known})
        self._made.append(widget)
        return widget

    def box(self, classes: str, *children: ipywidgets.Widget) -> ipywidgets.Box:
        return self.make(ipywidgets.Box, classes, children=children)

    def close(self) -> None:
        for widget in (*reversed(self._made), *self._shared.values()):
            widget.close()


def label(text: str, hover: str = "") -> dict[str, Any]:
    """Return the traits that describe a widget by text which is neither markup nor mathematics."""
    title = f' title="{html.escape(hover)}"' if hover else ""
    span = f'<span class="mathjax_ignore tex2jax_ignore"{title}>{html.escape(text)}</span>'
    return {"description": span, "description_allow_html": True}


def reveal(widget: ipywidgets.DOMWidget, shown: bool) -> None:
    """Show or hide a widget."""
    (widget.remove_class if shown else widget.add_class)("nbreg-hidden")


def banner(text: str, role: str = "alert") -> str:
    """Return the HTML of a message, or "" if it has no text."""
    return text and f'<div role="{role}">{html.escape(text)}</div>'


def attempt(action: Callable[[], object], status: ipywidgets.HTML) -> str:
    """Do what a control asks, with a bar in `status` if it lasts, and return what went wrong.

    An exception that escaped would go to a log that nobody has open, and so would a cell's bar.
    """

    def show(progress: Progress) -> None:
        share = progress.steps[1] if progress.steps else progress.done
        done = "" if share is None else f' value="{share:.2f}"'
        status.value = f"<progress{done}></progress> Fitting"

    try:
        with variables.namespace(getattr(get_ipython(), "user_ns", {})), working() as progress:
            progress.listener = show
            action()
    except NbregError as error:
        return error.message
    except KeyboardInterrupt:
        return "Interrupted."
    except Exception as error:
        return f"Stopped by {error!r}."
    finally:
        if status.value.startswith("<progress"):
            status.value = ""
    return ""


class Live(Displayable):
    """Live output shows as widgets, and is saved as its `report()`.

    A subclass makes widgets by its factory, and calls `changed` after each change. They are closed
    when their cell runs again, and built anew if they are then asked for.
    """

    _way_to_save = "To save this one, write its values into the cell and run it."
    _kit: WidgetFactory | None = None
    _copy: SavedCopy | None = None
    _page: str | None = None
    _timer: asyncio.TimerHandle | None = None

    @abstractmethod
    def build(self, kit: WidgetFactory) -> ipywidgets.Widget:
        """Return the controls and what they show, made from this kit."""

    def settle(self) -> None:
        """Do the slow work that `changed` puts off until the user pauses."""

    @property
    def widget(self) -> ipywidgets.Box:
        """Return the controls and what they show as one widget, built when first needed."""
        if self._kit is None:
            kit = WidgetFactory()
            script = html.escape(_asset("live.js"))
            sheet = f'<style onload="{script}">{_asset("live.css")}</style>'
            style = kit.make(ipywidgets.HTML, "nbreg-hidden", value=sheet)
            self._unsaved = kit.make(ipywidgets.HTML, "nbreg-unsaved")
            classes = "nbreg-live mathjax_ignore tex2jax_ignore"
            self._root = kit.box(classes, style, self._unsaved, self.build(kit))
            self._kit = kit
            _close_with_cell(self)
        return self._root

    def changed(self) -> None:
        """Once the user pauses, `settle` and bring the saved copy up to date."""
        if self._page and _page(_kernel_request()) != self._page:
            self._unsaved.value = banner(f"{_RELOADED} {self._way_to_save}", "status")
        if self._timer:
            self._timer.cancel()
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            self._pause()
        else:
            self._timer = loop.call_later(PAUSE, self._pause)

    def _pause(self) -> None:
        self._timer = None
        self.settle()
        if failure := attempt(self._update_copy, self._unsaved):
            self._unsaved.value = banner(f"Saving will keep an earlier table. {failure}")

    def _update_copy(self) -> None:
        if self._copy:
            self._copy.send(self.report(), update=True)

    def close(self) -> None:
        """Let go of the widgets. The saved copy takes their place."""
        if self._timer:
            self._timer.cancel()
        if self._kit:
            self._kit.close()
        self._kit = self._timer = None

    def _ipython_display_(self) -> None:
        request = _kernel_request()
        if not request:  # a terminal
            outputs.show(self.report())
            return
        view = {_WIDGET: {"version_major": 2, "version_minor": 0, "model_id": self.widget.model_id}}
        if not _is_jupyter(request):
            display({**self._repr_mimebundle_(), **view}, raw=True)
            return
        note = f'<div class="nbreg-note" style="font-size:0.86em">{_NOTE}</div>'
        display({**blank_output().data, **view, "text/html": note}, raw=True)
        self._copy = self._copy or SavedCopy()
        self._page, self._unsaved.value = _page(request), ""
        self._copy.send(self.report())


def _asset(name: str) -> str:
    return (files("nbreg_templates") / name).read_text("utf-8")


def _kernel_request() -> dict[str, Any]:
    """Return the request that the kernel is working on, or {} where there is no kernel."""
    kernel = getattr(get_ipython(), "kernel", None)
    return kernel.get_parent() if kernel else {}


def _page(request: dict[str, Any]) -> str | None:
    """Return the id of the page that sent a request. A reloaded page has a new id.

    A request from nbclient or Voilà has none, since no page runs their cells or saves them.
    """
    if _is_unattended(request):
        return None
    return request.get("header", {}).get("session")


def _is_jupyter(request: dict[str, Any]) -> bool:
    """Recognise JupyterLab and Notebook by their deleted cells, and nbclient by having no stdin."""
    return "deletedCells" in request.get("metadata", {}) or _is_unattended(request)


def _is_unattended(request: dict[str, Any]) -> bool:
    return request.get("content", {}).get("allow_stdin") is False


def running_cell() -> Hashable:
    """Return the id of the running cell, or its text where the host gives no id."""
    request = _kernel_request()
    metadata = request.get("metadata", {})
    cell_id = metadata.get("cellId") or metadata.get("colab", {}).get("cell_id")
    return cell_id or request.get("content", {}).get("code")


def _close_with_cell(live: Live) -> None:
    if cell := running_cell():
        _live_by_cell.setdefault(cell, []).append(live)
        events = get_ipython().events
        if _close_stale not in events.callbacks["pre_run_cell"]:
            events.register("pre_run_cell", _close_stale)


def _close_stale(info: object) -> None:
    """Close what the cell about to run showed last time, and what deleted cells showed."""
    request = _kernel_request()
    for cell in (running_cell(), *request.get("metadata", {}).get("deletedCells", ())):
        for live in _live_by_cell.pop(cell, ()):
            live.close()
