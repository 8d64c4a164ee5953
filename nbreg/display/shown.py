"""What every displayed object inherits: it says what to show, and gets every format."""

from abc import ABC, abstractmethod

from nbreg.display import render
from nbreg.display.table import Report


class Shown(ABC):
    """Shows its `report()` in a notebook, a terminal or a file. A dataclass needs `repr=False`."""

    @abstractmethod
    def report(self) -> Report:
        """What is shown, with no markup."""

    def to_html(self) -> str:
        """A fragment of HTML that carries its own styles."""
        return render.html(self.report())

    def _repr_html_(self) -> str:
        return self.to_html()

    def __repr__(self) -> str:
        return render.text(self.report())
