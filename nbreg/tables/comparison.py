"""The table of several fits."""

from collections.abc import Sequence

from nbreg.display.table import Report
from nbreg.fitting import Fit
from nbreg.tables.result import result_report


def comparison_report(fits: Sequence[Fit], names: Sequence[str]) -> Report:
    return Report([part for fit in fits for part in result_report(fit).parts])
