"""A report in each format that is text."""

from nbreg.display.markdown import markdown
from nbreg.display.plain import text
from nbreg.display.tex import latex
from nbreg.display.web import html, notebook_html

__all__ = ["html", "latex", "markdown", "notebook_html", "text"]
