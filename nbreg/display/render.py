"""A report in each format that is text."""

from nbreg.display.plain import text
from nbreg.display.web import html

__all__ = ["html", "text"]
