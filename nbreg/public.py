"""What the objects that users hold share: pickling, and a short list of names under Tab."""

from abc import ABCMeta
from typing import Any, Self


class _PublicClass(ABCMeta):
    """IPython's simple completer lists the names of an object's class beside the object's own."""

    _internal: tuple[str, ...]

    def __dir__(cls) -> list[str]:
        return [name for name in super().__dir__() if name not in cls._internal]


class Public(metaclass=_PublicClass):
    """A public object never changes, and pickles as a call of `nbreg.restore` on plain data.

    The names in `_internal` serve nbreg's other layers, so Tab and `help` leave them out.
    """

    _internal: tuple[str, ...] = ("report",)

    def __dir__(self) -> list[str]:
        return [name for name in super().__dir__() if name not in self._internal]

    def __reduce__(self) -> tuple[Any, ...]:
        from nbreg.pickling.records import record_of, restore

        return restore, (record_of(self),)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self
