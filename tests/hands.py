"""Work an explorer's widgets in the kernel, as a browser would, and read what they show."""

import html
import re

import ipywidgets


def plain(markup):
    """The words of some HTML."""
    markup = re.sub(r"<style>.*?</style>|</?(?:span|u|b|mark)\b[^>]*>", "", markup, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def walk(widget):
    if "nbreg-hidden" not in widget._dom_classes:
        yield widget
        for child in getattr(widget, "children", ()):
            yield from walk(child)


class WidgetDriver:
    def __init__(self, explorer):
        self.explorer, self.root = explorer, explorer.widget

    def all(self, kind=ipywidgets.Widget):
        """The widgets in view, by their label."""
        found = (widget for widget in walk(self.root) if isinstance(widget, kind))
        return {plain(getattr(widget, "description", "")): widget for widget in found}

    def first(self, label):
        return next(w for w in walk(self.root) if plain(getattr(w, "description", "")) == label)

    def set(self, label, value):
        self.first(label).value = value

    def click(self, text, row=0):
        buttons = (w for w in walk(self.root) if isinstance(w, ipywidgets.Button))
        [button for button in buttons if button.description == text][row].click()

    def unfold(self):
        self.set("Outcome, weights, fixed effects, filter", True)

    def markup(self, name):
        return "".join(w.value for w in walk(self.root) if f"nbreg-{name}" in w._dom_classes)

    def read(self, name):
        return plain(self.markup(name))

    @property
    def cell(self):
        return html.unescape(self.markup("cell").removeprefix("<pre>").removesuffix("</pre>"))
