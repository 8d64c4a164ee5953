"""A report as it goes into a paper, without what is meant for whoever sits at the notebook."""

from dataclasses import replace

from nbreg.display.numbers import MISSING
from nbreg.display.table import Cell, Equation, Paragraph, Part, Picture, Report, Table


def for_paper(report: Report) -> Report:
    """Return the report without its folded parts, lines to copy, advice and marks of change."""
    parts: list[Part] = []
    for part in report.parts:
        match part:
            case Table():
                parts.append(part.with_cells(_unmarked))
            case Equation() | Picture() | Paragraph(in_paper=None):
                parts.append(part)
            case Paragraph(in_paper=str(text)) if text:
                parts.append(Paragraph(text, part.lead))
    return Report(parts, report.title)


def _unmarked(cell: Cell) -> Cell:
    """Return the cell without its mark. A dash in a marked cell stands for what was taken out."""
    if not cell.changed:
        return cell
    return Cell() if cell.text == MISSING else replace(cell, changed=False)
