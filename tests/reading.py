"""Reading a table back from its HTML, as a user sees it."""

import lxml.html
import pytest


def page(shown):
    return lxml.html.fromstring(shown.to_html())


def grid(shown, table=0):
    """The text of every cell of a table's body."""
    rows = page(shown).xpath("//table")[table].xpath("tbody/tr")
    return [[cell.text_content().strip() for cell in row] for row in rows]


def by_label(shown, table=0):
    """Each labelled row's cells."""
    return {label: cells for label, *cells in grid(shown, table) if label}


def below(shown, label, steps=1):
    """The cells of the row that stands under the one with this label."""
    rows = grid(shown)
    return rows[[row[0] for row in rows].index(label) + steps][1:]


def number(text):
    """Equal to whatever rounds to the printed number."""
    digits = text.strip("()[]*").replace("−", "-").replace(",", "")
    return pytest.approx(float(digits), abs=0.5001 * 10.0 ** -len(digits.partition(".")[2]))
